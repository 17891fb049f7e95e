"""Gives the copy of a non-leaf tensor its original's past, with copies of the leaves in place of the leaves."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils.checkpoint import CheckpointFunction

from whygrad.autograd.nodes import custom_class, engine_order, output_shapes, saved_by, upstream


class Past(torch.autograd.Function):
    """Calls the original's nodes directly, since the engine would fire their hooks, fill `.grad` and free them."""

    @staticmethod
    def forward(ctx: Any, make: Callable[[], torch.Tensor], history: "_History", *leaves: torch.Tensor) -> torch.Tensor:
        ctx.history = history
        ctx.shown_name = type(history.root).__name__
        if any(isinstance(item, torch.Tensor) for node in history.nodes for item in saved_by(node).values()):
            ctx.save_for_backward(torch.empty(0))  # so that a second backward fails, as it would on the original
            ctx.frees = True
        return make()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if hasattr(ctx, "frees"):
            _ = ctx.saved_tensors
        with torch.no_grad():
            return None, None, *ctx.history.leaf_gradients(gradient)


class _History:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.root, self.output_nr = tensor.grad_fn, tensor.output_nr
        everything = list(upstream([self.root]))
        self.leaves = [node for node in everything if hasattr(node, "variable") and not custom_class(node)]
        self.nodes = engine_order(set(everything) - set(self.leaves))

    def leaf_gradients(self, gradient: torch.Tensor) -> list[torch.Tensor | None]:
        arrived: dict[tuple[Any, int], torch.Tensor] = {(self.root, self.output_nr): gradient}
        for node in self.nodes:
            incoming = [arrived.pop((node, slot), None) for slot in range(len(output_shapes(node)))]
            # A reentrant checkpoint would start the engine on the original parameters.
            if custom_class(node) is CheckpointFunction or all(one is None for one in incoming):
                continue
            for edge, outgoing in zip(node.next_functions, _run(node, incoming), strict=False):
                if edge[0] is not None and outgoing is not None:
                    expected = edge[0]._input_metadata[edge[1]]
                    outgoing = outgoing.sum_to_size(tuple(expected.shape)).to(expected.dtype)
                    arrived[edge] = arrived[edge] + outgoing if edge in arrived else outgoing
        return [arrived.get((leaf, 0)) for leaf in self.leaves]


def _run(node: Any, incoming: list[torch.Tensor | None]) -> tuple[Any, ...]:
    if not custom_class(node):
        return _as_tuple(node(*incoming))
    pairs = zip(incoming, node._input_metadata, strict=True)
    outgoing = node.apply(*(torch.zeros(kind.shape, dtype=kind.dtype) if one is None else one for one, kind in pairs))
    # A custom backward answers for every argument, but only tensors have edges.
    wanted = iter(one for one, needed in zip(_as_tuple(outgoing), node.needs_input_grad, strict=False) if needed)
    return tuple(None if following is None else next(wanted) for following, _ in node.next_functions)


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def with_past(
    data: torch.Tensor, original: torch.Tensor, copy_leaf: Callable[[torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    history = _History(original)
    return Past.apply(data.detach, history, *(copy_leaf(node.variable) for node in history.leaves))
