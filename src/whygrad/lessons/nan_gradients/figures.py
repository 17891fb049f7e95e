"""The still figure of lesson 07."""

from collections.abc import Callable, Mapping

import torch
from matplotlib.figure import Figure
from torch import Tensor

from whygrad.drawing.figures import PAINT, StillFigure


def _slopes_at_kinks(figure: Figure, functions: Mapping[str, Callable[[Tensor], Tensor]]) -> str:
    x, titles = torch.linspace(-1, 1, 201), []
    panels = figure.subplots(1, len(functions), sharey=True, squeeze=False)[0]
    for axes, (name, function) in zip(panels, functions.items(), strict=True):
        zero = torch.zeros((), requires_grad=True)
        height = function(zero)
        slope = torch.autograd.grad(height, zero)[0].item()
        titles.append(f"{name}: slope {slope:g}")
        axes.plot(x, function(x), color=PAINT["value"], linewidth=2.5, label="the function")
        axes.plot(x, height.item() + slope * x, "--", color=PAINT["gradient"], label="the slope that torch picks at 0")
        axes.plot(0, height.item(), "o", color=PAINT["gradient"])
        axes.set(title=titles[-1], xlabel="x", xticks=(-1, 0, 1))
    panels[0].set_ylabel("value")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return f"Each function, and the line that torch takes for its tangent at 0. {'; '.join(titles)}."


FIGURES = (StillFigure(name="slopes_at_kinks", draw=_slopes_at_kinks, height=250),)
