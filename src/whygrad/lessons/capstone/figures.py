"""The loss curves of a program before and after its repair."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from whygrad.drawing.figures import PAINT, StillFigure
from whygrad.drawing.numbers import number


def _loss_curves(figure: Figure, before: Sequence[float], after: Sequence[float] = ()) -> str:
    axes, words = figure.subplots(), []
    curves = (("before", before, PAINT["cut"], "--"), ("after", after, PAINT["value"], "-"))
    for label, given, colour, dashes in curves:
        losses = [float(loss) for loss in given]
        if not losses:
            continue
        axes.plot(losses, dashes, color=colour, linewidth=2, label=label, marker="o", markevery=[0])
        lost = [step for step, loss in enumerate(losses) if not math.isfinite(loss)]
        if lost:
            note = f"{label}: {number(losses[lost[0]])} from step {lost[0]}"
            axes.axvspan(lost[0], lost[-1], color=PAINT["bad"], alpha=0.08, hatch="//", label=note)
        subject = f"{label.capitalize()}, the loss" if len(after) else "The loss"
        words.append(f"{subject} goes from {number(losses[0])} to {number(losses[-1])}.")
    axes.set(xlabel="step", ylabel="loss", title=" ".join(words))
    low, high = axes.get_ylim()
    axes.set_ylim(min(0, low), high + 0.05 * abs(high))
    axes.legend()
    return " ".join(words)


FIGURES = (StillFigure(name="loss_curves", draw=_loss_curves, height=230),)
