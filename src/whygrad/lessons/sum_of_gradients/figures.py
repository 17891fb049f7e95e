"""The still figures of lesson 03."""

import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from whygrad.drawing.figures import PAINT, StillFigure


def _every_pair(figure: Figure, outputs: torch.Tensor, targets: torch.Tensor) -> str:
    outputs = outputs.detach().flatten()
    errors, count = (outputs[:, None] - targets).square(), len(targets)
    shades = (errors / (2 * errors.max()).clamp(min=1e-30)).tolist()
    meant = torch.eye(count, dtype=torch.bool)
    panels = {f"Meant: {count} pairs": meant, f"Computed: all {count**2} pairs": torch.ones_like(meant)}
    titles = []
    for axes, (name, counted) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
        for i, j in counted.nonzero().tolist():
            axes.add_patch(Rectangle((j - 0.5, i - 0.5), 1, 1, facecolor=PAINT["value"], alpha=shades[i][j]))
            axes.text(j, i, f"{errors[i, j]:.3g}", ha="center", va="center")
        for n in range(count):
            axes.add_patch(Rectangle((n - 0.5, n - 0.5), 1, 1, fill=False, edgecolor=PAINT["ink"], clip_on=False))
        axes.set_xticks(range(count), [f"{value:.3g}" for value in targets])
        axes.set_yticks(range(count), [f"{value:.3g}" for value in outputs])
        titles.append(f"{name}, mean {errors[counted].mean():.3g}")
        axes.set(xlabel="target", ylabel="output", title=titles[-1])
    return f"Squared errors of outputs against targets. {'. '.join(titles)}."


FIGURES = (StillFigure(name="every_pair", draw=_every_pair, height=260),)
