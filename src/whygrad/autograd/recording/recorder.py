"""Runs a function on copies of its inputs, and records it."""

import inspect
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from whygrad.autograd.nodes import upstream
from whygrad.autograd.record import Record
from whygrad.autograd.recording.copies import Copies
from whygrad.autograd.recording.tape import tensors_in
from whygrad.autograd.recording.watcher import Tamper, Watcher


@contextmanager
def undisturbed() -> Iterator[Callable[[], None]]:
    """Turns gradients on and warnings off, and afterwards puts back the random state and torch's settings.

    It gives a function that puts the random state back sooner.
    """
    states: list[tuple[Any, Any]] = [(torch.set_rng_state, torch.get_rng_state()), (random.setstate, random.getstate())]
    if numpy_random := sys.modules.get("numpy.random"):
        states.append((numpy_random.set_state, numpy_random.get_state()))
    if torch.cuda.is_initialized():
        states.append((torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))

    def rewind() -> None:
        for restore, state in states:
            restore(state)

    with ExitStack() as stack:
        stack.callback(rewind)
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.enter_context(torch.autograd.set_detect_anomaly(False))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        yield rewind


def record(
    function: Callable[..., Any],
    inputs: Mapping[str, Any],
    *,
    detailed: bool = True,
    backward: bool = True,
    prepare: Callable[[Copies], None] | None = None,
    tamper: Tamper | None = None,
) -> Record:
    """Calls `function(**copies)`, then backward on its result. What the function raises is in the record.

    For experiments, `prepare` may change the copies beforehand, and `tamper` what each call of torch returns.
    """
    with undisturbed():
        copies = Copies(inputs)
        function = copies.of(function, "", "attribute")  # it may be a module, or a method of one
        if prepare:
            prepare(copies)
        code = getattr(inspect.unwrap(function), "__code__", None)
        watcher = Watcher(code.co_filename if code else None, detailed=detailed, tamper=tamper)
        watcher.scopes.append(getattr(function, "__globals__", {}))
        watcher.tape.module_paths |= {key: path for key, (_, path) in copies.modules.items()}
        for tensor, path, role in copies.tensors.values():
            watcher.tape.label(tensor, path, role)
        returned, error = None, None
        with ExitStack() as afterwards:
            try:
                with watcher.watching():
                    returned = function(**copies.inputs)
                    if backward and not watcher.stopped:
                        _backward_on(returned, watcher, copies, afterwards)
            except Exception as raised:
                error = raised
            return watcher.finish(returned, error)


def _backward_on(returned: Any, watcher: Watcher, copies: Copies, afterwards: ExitStack) -> None:
    with torch._C.DisableTorchFunction():
        roots = [tensor for tensor in tensors_in(returned) if tensor.requires_grad]
        ones = [torch.ones_like(root) for root in roots]
        # The recorder's own backward should leave nothing in the `.grad` of a closure's or a global's leaves.
        for node in upstream(root.grad_fn for root in roots):
            if (leaf := watcher.tape.leaf_of(node)) and id(leaf.tensor) not in copies.tensors and leaf.tensor.is_leaf:
                grad = leaf.tensor.grad
                afterwards.callback(setattr, leaf.tensor, "grad", grad)
                leaf.tensor.grad = None if grad is None else grad.clone()
    if roots:
        watcher.automatic = True
        torch.autograd.backward(roots, ones)
