"""The loss of lesson 09, with a right backward and the wrong ones that the lesson tries."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

BACKWARDS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "right": lambda incoming, x: incoming * x.tanh(),
    "forgetful": lambda incoming, x: x.tanh(),
    "unsigned": lambda incoming, x: incoming * x.abs().tanh(),
    "clipped": lambda incoming, x: incoming.clamp(-1, 1) * x.tanh(),
    "doubled": lambda incoming, x: incoming * 2 * x.tanh(),
    "constant slope": lambda incoming, x: incoming * x.detach().tanh(),
}


class _LogCosh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, backward: str) -> Tensor:
        ctx.save_for_backward(x)
        ctx.rule = BACKWARDS[backward]
        return x.cosh().log().sum()

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor, None]:
        return ctx.rule(*incoming, *ctx.saved_tensors), None


def log_cosh(x: Tensor, backward: str) -> Tensor:
    return _LogCosh.apply(x, backward)


def gradient(x: Tensor, backward: str, weight: float) -> Tensor:
    """What backward gives for the loss `weight * log_cosh(x)`."""
    leaf = x.detach().requires_grad_()
    return torch.autograd.grad(weight * log_cosh(leaf, backward), leaf)[0]


def passes_gradcheck(x: Tensor, backward: str, weight: float) -> bool:
    leaf = x.detach().double().requires_grad_()
    return torch.autograd.gradcheck(lambda x: weight * log_cosh(x, backward), leaf, raise_exception=False)
