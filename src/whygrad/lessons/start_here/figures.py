"""The still figure of the primer."""

from collections.abc import Callable

import torch
from matplotlib.figure import Figure

from whygrad.drawing.figures import PAINT, StillFigure


def _secants(figure: Figure, function: Callable[[torch.Tensor], torch.Tensor], x: float, steps: list[float]) -> str:
    point = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    value = function(point)
    slope = torch.autograd.grad(value, point)[0].item()
    xs = x + 1.2 * max(steps) * torch.linspace(-1, 1, 100, dtype=torch.float64)
    titles = []
    for axes, step in zip(figure.subplots(1, len(steps), sharey=True, squeeze=False)[0], steps, strict=True):
        ends = torch.tensor([x - step, x + step], dtype=torch.float64)
        titles.append(f"h = {step:g}: slope {(function(ends).diff() / (2 * step)).item():.4g}")
        axes.plot(xs, function(xs), color=PAINT["value"], label="loss")
        axes.plot(xs, value.item() + slope * (xs - x), "--", color=PAINT["gradient"], label=f"autograd: {slope:.4g}")
        axes.plot(ends, function(ends), "o-", color=PAINT["reference"], label="two nudges")
        axes.set(title=titles[-1], xlabel="x")
    figure.axes[0].set_ylabel("loss")
    figure.axes[0].legend()
    return f"The line through two nudged points nears autograd's slope of {slope:.4g}. {'; '.join(titles)}."


FIGURES = (StillFigure(name="secants", draw=_secants, height=250),)
