"""Intercepts the calls that torch reports to no `TorchFunctionMode`, though each can start or end a graph."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol
from unittest.mock import patch

import torch
from torch import nn
from torch.autograd.function import BackwardCFunction, Function, _SingleLevelFunction


class Listener(Protocol):
    def report(self, name: str, func: Any, args: Any, kwargs: Any) -> Any: ...

    def custom(
        self, cls: Any, run: Any, args: Any, kwargs: Any, node: Any = None, grad_enabled: bool = True
    ) -> Any: ...

    def unrecorded(self, func: Any, args: Any) -> Any: ...


def _reporting(listener: Listener, name: str, func: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: listener.report(name, func, args, kwargs)


def _around_apply(listener: Listener) -> Any:
    """Patched below `Function`, so that an alias made earlier, `relu = MyRelu.apply`, comes here too."""
    outer = getattr(_SingleLevelFunction.__dict__.get("apply"), "__func__", None)

    def apply(cls: Any, *args: Any, **kwargs: Any) -> Any:
        run = outer.__get__(cls) if outer else super(_SingleLevelFunction, cls).apply
        return listener.custom(cls, run, args, kwargs)

    return patch.object(_SingleLevelFunction, "apply", classmethod(apply))


def _for_one_call(cls: Any, name: str, stand_in: Callable[..., Any]) -> None:
    original = getattr(cls, name)

    def once(*args: Any, **kwargs: Any) -> Any:
        patched.stop()
        return stand_in(original, args, kwargs)

    patched = patch.object(cls, name, staticmethod(once))
    patched.start()


def _around_forward(listener: Listener) -> Any:
    """From torch 2.14, `apply` is all C++. It makes the node and then looks up `forward`, which leaves a way in."""

    def on_new_node(node: Any) -> None:
        cls, grad_enabled = node._forward_cls, torch.is_grad_enabled()

        def forward(original: Any, args: Any, kwargs: Any) -> Any:
            given = args[1:] if args and args[0] is node else args
            result = listener.custom(cls, lambda *_, **__: original(*args, **kwargs), given, kwargs, node, grad_enabled)
            if cls.setup_context is not Function.setup_context:
                _for_one_call(cls, "setup_context", lambda original, args, _: listener.unrecorded(original, args))
            return result

        _for_one_call(cls, "forward", forward)

    return patch.object(BackwardCFunction, "__init__", on_new_node)


@contextmanager
def intercepted(listener: Listener) -> Iterator[None]:
    parameter = _reporting(listener, "Parameter", nn.Parameter.__new__)
    variable = _reporting(listener, "Variable", type.__call__)
    backward = inspect.unwrap(torch.autograd.backward)
    with ExitStack() as stack:
        stack.enter_context(patch.object(nn.Parameter, "__new__", staticmethod(parameter)))
        stack.enter_context(patch.object(type(torch.autograd.Variable), "__call__", variable))
        stack.enter_context((_around_apply if inspect.ismethod(Function.apply) else _around_forward)(listener))
        if "handle_torch_function" not in backward.__code__.co_names:  # as in torch 2.8
            stack.enter_context(patch.object(torch.autograd, "backward", _reporting(listener, "backward", backward)))
        yield
