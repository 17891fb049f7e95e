"""Reads a live grad_fn without disturbing it."""

import gc
import sys
from collections.abc import Container, Iterable, Iterator
from enum import Enum
from functools import cache
from types import FrameType
from typing import Any

import torch

# In a picture. torch frees by recursion the nodes that Python has looked at, and a chain of 50,000 overflows its stack.
MOST_NODES = 20_000
_SHOWS_HOOKS = hasattr(torch._C._autograd.SavedTensor, "unpack_hook")


class Unreadable(Enum):
    FREED = "freed"
    OVERWRITTEN = "overwritten"
    PACKED = "packed"


def upstream(roots: Iterable[Any], known: Container[Any] = ()) -> Iterator[Any]:
    """Each node that the roots lead to, once, stopping at `known` ones."""
    seen: set[Any] = set()
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node is not None and node not in seen and node not in known:
            seen.add(node)
            yield node
            stack += [following for following, _ in node.next_functions]


def custom_class(node: Any) -> type | None:
    return getattr(node, "_forward_cls", None)


def output_shapes(node: Any) -> tuple[tuple[int, ...], ...]:
    try:
        return tuple(tuple(metadata.shape) for metadata in node._input_metadata)
    except RuntimeError:  # a nested tensor has no one shape
        return ()


def engine_order(nodes: Iterable[Any]) -> list[Any]:
    """Later operations come first, and that is also an order in which each node follows all that feed it."""
    return sorted(nodes, key=lambda node: node._sequence_nr(), reverse=True)


@cache
def _saved_names(kind: type) -> tuple[str, ...]:
    return tuple(name.removeprefix("_saved_") for name in dir(kind) if name.startswith("_saved_"))


class _HookCalled(BaseException):
    pass


def _without_hooks(node: Any, attribute: str) -> Any:
    """Older torch does not say that a tensor is packed, so its hook is stopped before its first line."""

    def stop(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_back is here:
            raise _HookCalled

    here, profiler, collecting = sys._getframe(), sys.getprofile(), gc.isenabled()
    gc.disable()  # a finalizer is a call too
    sys.setprofile(stop)
    try:
        return getattr(node, attribute)
    finally:
        sys.setprofile(profiler)
        if collecting:
            gc.enable()


def _read(node: Any, name: str, attribute: str) -> Any:
    def detached(item: Any) -> Any:
        if isinstance(item, tuple):
            return tuple(map(detached, item))
        return item.detach() if isinstance(item, torch.Tensor) else item

    try:
        raw = getattr(node, f"_raw_saved_{name}", None)
        # Unpacking runs a hook, and that of a checkpoint runs the learner's forward again.
        if any(getattr(one, "unpack_hook", None) for one in (raw if isinstance(raw, tuple) else (raw,))):
            return Unreadable.PACKED
        return detached(getattr(node, attribute) if _SHOWS_HOOKS or raw is None else _without_hooks(node, attribute))
    except _HookCalled:
        return Unreadable.PACKED
    except RuntimeError as error:
        return Unreadable.OVERWRITTEN if "inplace" in str(error) else Unreadable.FREED


def saved_by(node: Any) -> dict[str, Any]:
    """What it keeps for backward, by torch's names: detached tensors, settings, or why one is `Unreadable`."""
    if custom_class(node):
        tensors = _read(node, "tensors", "saved_tensors")
        if isinstance(tensors, Unreadable):
            return {"saved_tensors": tensors}
        saved = {f"saved_tensors[{position}]": tensor for position, tensor in enumerate(tensors)}
    else:
        saved = {name: _read(node, name, f"_saved_{name}") for name in _saved_names(node.__class__)}
    return {name: item for name, item in saved.items() if item is not None}


def is_spoiled(node: Any) -> bool:
    return any(item is Unreadable.FREED or item is Unreadable.OVERWRITTEN for item in saved_by(node).values())
