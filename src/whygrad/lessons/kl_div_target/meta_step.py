"""The thread's inner step and outer loss, for the widgets and predictions of lesson 05."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

InnerLoss = Callable[[Tensor, Tensor], Tensor]
THREAD_LOGITS = (1.0, 2.0, 3.0, 4.0)
THREAD_LABEL = (0.1, 0.1, 0.7, 0.1)
TRUE_CLASS = 1


class OldKL(torch.autograd.Function):
    """Our stand-in for `F.kl_div` in torch 1.1, whose gradient for `log_probs` took the label for a constant."""

    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, label: Tensor) -> Tensor:
        ctx.save_for_backward(log_probs, label)
        return F.kl_div(log_probs, label, reduction="sum")

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, label = ctx.saved_tensors
        # At a zero label the old torch gave 0, where today's gives NaN.
        for_label = torch.where(label > 0, label.log() + 1 - log_probs, 0)
        return -(label.detach() + 0 * label) * incoming[0], for_label * incoming[0]


INNER_LOSSES: dict[str, InnerLoss] = {
    "F.kl_div": lambda log_probs, label: F.kl_div(log_probs, label, reduction="sum"),
    "KL by hand": lambda log_probs, label: (label * (label.log() - log_probs)).sum(1).mean(),
    "F.l1_loss": lambda log_probs, label: F.l1_loss(log_probs, label, reduction="sum"),
    "F.mse_loss": lambda log_probs, label: F.mse_loss(log_probs, label, reduction="sum"),
}


def inner_loss_named(name: str, old: bool) -> InnerLoss:
    return OldKL.apply if old and name == "F.kl_div" else INNER_LOSSES[name]


def thread_log_probs(dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor([THREAD_LOGITS], dtype=dtype).log_softmax(1)


def outer_loss(inner_loss: InnerLoss, label: Tensor, rate: float = 1.0) -> Tensor:
    logits = torch.tensor([THREAD_LOGITS], dtype=label.dtype, requires_grad=True)
    (grad,) = torch.autograd.grad(inner_loss(logits.log_softmax(1), label), logits, create_graph=True)
    return F.cross_entropy(logits - rate * grad, torch.tensor([TRUE_CLASS]))


def meta_gradient(inner_loss: InnerLoss, label: Tensor, rate: float = 1.0) -> Tensor:
    leaf = label.detach().requires_grad_()
    return torch.autograd.grad(outer_loss(inner_loss, leaf, rate), leaf)[0]


def finite_differences(inner_loss: InnerLoss, label: Tensor, rate: float = 1.0) -> Tensor:
    step = 1e-6
    nudges = step * torch.eye(label.shape[1], dtype=torch.float64)
    up, down = ([outer_loss(inner_loss, label + sign * nudge, rate) for nudge in nudges] for sign in (1, -1))
    return (torch.stack(up) - torch.stack(down)).detach()[None] / (2 * step)
