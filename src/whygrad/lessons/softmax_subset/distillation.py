"""The thread's loss, for the widgets and predictions of lesson 04."""

import torch
from torch import Tensor

# The first two, halved, give the thread's digits. The other two are ours.
THREAD_LOGITS = (9.232321, 1.7646251, 3.0, -1.0)


def scaled_gradient(student: Tensor, teacher: Tensor, kept: int, temperature: float, fused: bool = False) -> Tensor:
    """The gradient for `student[:, :kept] / temperature`. Each row gets what it would get in a batch of its own."""
    scaled = (student[:, :kept] / temperature).requires_grad_()
    target = (teacher[:, :kept] / temperature).softmax(1)
    log_probs = scaled.log_softmax(1) if fused else scaled.softmax(1).log()
    return torch.autograd.grad(-(target * log_probs).sum(), scaled)[0]
