"""The model of lesson 08: a sine wave whose speed is learned."""

import torch
import torch.nn.functional as F
from torch import Tensor

START, TRUE_SPEED, RATE = 0.5, 0.9, 0.2


def new_speed(value: float = START) -> Tensor:
    return torch.tensor(value, requires_grad=True)


def table_for(speed: Tensor) -> Tensor:
    return (speed * torch.tensor([1.0, 2.0, 3.0])).sin()


def loss_of(table: Tensor) -> Tensor:
    return F.mse_loss(table, table_for(torch.tensor(TRUE_SPEED)))


def update(speed: Tensor, rate: float = RATE) -> None:
    """A step of SGD, without the seconds that torch.optim takes to load."""
    if speed.grad is not None:
        with torch.no_grad():
            speed -= rate * speed.grad
