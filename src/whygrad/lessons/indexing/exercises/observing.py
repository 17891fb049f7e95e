"""Observes an answer's value together with the gradient that it sends back."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def value_and_gradient(answer: Callable[..., Any], **case: Any) -> dict[str, Any]:
    """The gradient is for the first input. A result that is not finite has failed already, and gets none."""
    name, leaf = next(iter(case.items()))
    result = answer(*case.values())
    if not isinstance(result, Tensor) or not result.isfinite().all():
        return {"the result": result}
    weighted = (result.flatten() * torch.arange(1, result.numel() + 1)).sum()
    gradient = torch.autograd.grad(weighted, leaf, allow_unused=True)[0] if result.requires_grad else None
    return {"the result": result.detach(), f"the gradient that it sends back to `{name}`": gradient}
