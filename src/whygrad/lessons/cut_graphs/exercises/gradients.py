"""Runs backward on an answer's result, which may have no graph at all."""

from typing import Any

from torch import Tensor


def result_and_gradient(result: Any, name: str, leaf: Tensor, incoming: Tensor | float = 1.0) -> dict[str, Any]:
    if not isinstance(result, Tensor):
        return {"the result": result}
    # A result of the wrong shape is reported as that, not as a failure to multiply.
    if result.requires_grad and (isinstance(incoming, float) or incoming.shape == result.shape):
        (result * incoming).sum().backward()
    return {"the result": result.detach(), f"the gradient of `{name}`": leaf.grad}
