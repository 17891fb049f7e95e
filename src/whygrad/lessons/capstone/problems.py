"""The generated data and untrained model of each capstone program, and the loss that it is meant to minimise."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from whygrad.checking.exercise import Case


def houses() -> Case:
    x = torch.randn(40, 3)
    return dict(model=nn.Linear(3, 1), x=x, y=1 + x @ torch.tensor([2.0, -1.0, 0.5]) + 0.1 * torch.randn(40), steps=40)


def price_error(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(model(x), y[:, None])


def ring() -> Case:
    x = torch.randn(80, 2)
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 2))
    return dict(model=model, x=x, y=(x.norm(dim=1) > 1.2).long(), steps=150)


def cross_entropy(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return F.cross_entropy(model(x), y)


def towns() -> Case:
    places = 2 * torch.randn(8, 2)
    return dict(model=nn.Embedding(8, 2), x=torch.arange(8), y=torch.cdist(places, places), steps=80)


def map_error(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(torch.cdist(model(x), model(x)), y)


def flowers() -> Case:
    y = torch.arange(60) % 3
    centres = torch.tensor([[1.5, 0.0], [-0.5, 1.2], [-0.8, -1.0]])
    return dict(model=nn.Linear(2, 3), x=centres[y] + torch.randn(60, 2), y=y, steps=60)


def survey() -> Case:
    x = torch.randn(90, 4)
    y = torch.multinomial((0.6 * x[:, :3]).softmax(1), 1)[:, 0]
    return dict(model=nn.Linear(4, 3), x=x, y=y, steps=60)


def wave() -> Case:
    x = torch.linspace(-2, 2, 40)[:, None]
    model = nn.Sequential(nn.Linear(1, 8), nn.Softplus(), nn.Linear(8, 1))
    return dict(model=model, x=x, y=x.square() - 1, steps=120)


def squared_error(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(model(x), y)


def spring() -> Case:
    x = torch.linspace(-1.5, 1.5, 30)[:, None]
    model = nn.Sequential(nn.Linear(1, 8), nn.Softplus(), nn.Linear(8, 1))
    return dict(model=model, x=x, y=-1.5 * x + 0.05 * torch.randn(30, 1), steps=100)


def force_error(model: nn.Module, x: Tensor, y: Tensor, create_graph: bool = True) -> Tensor:
    x = x.detach().requires_grad_()
    (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=create_graph)
    return F.mse_loss(-slope, y) + 0.1 * model(torch.zeros(1, 1)).square().sum()


def birds() -> Case:
    x = torch.randn(40, 2)
    y = (6 + x @ torch.tensor([[2.0, -1.0, 0.5], [0.5, 1.5, -2.0]])).round().clamp(min=0)
    return dict(model=nn.Linear(2, 3), x=x, y=y.masked_fill(torch.rand(40, 3) < 0.2, torch.nan), steps=50)


def count_error(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(model(x)[~y.isnan()], y[~y.isnan()])


def straight_through_count_error(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    counts = model(x)[~y.isnan()]
    return F.mse_loss(counts + (counts.round() - counts).detach(), y[~y.isnan()])
