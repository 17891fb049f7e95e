"""The widgets of the primer."""

from dataclasses import dataclass

import torch

from whygrad.drawing.axes import Axis
from whygrad.drawing.bars import Bars, bars
from whygrad.drawing.compose import above, beside, caption
from whygrad.drawing.curves import Curve, curves
from whygrad.drawing.numbers import number
from whygrad.drawing.svg import Picture
from whygrad.widgets.controls import Options, Slider
from whygrad.widgets.explorer import Explorer

_RESET = "Back to the lesson's values"
_XS = [n / 10 for n in range(-25, 26)]


@dataclass(frozen=True)
class Paths:
    x: float
    loss: float
    losses: list[float]
    through_a: float
    through_b: float
    slope: float


def _loss(x_for_a: torch.Tensor, x_for_b: torch.Tensor) -> torch.Tensor:
    return (3 * x_for_a) * x_for_b**2


def follow_paths(x: float, counted: tuple[str, ...]) -> Paths:
    copies = {path: torch.tensor(x, requires_grad=True) for path in "ab"}
    loss = _loss(*copies.values())
    shares = dict(zip("ab", map(float, torch.autograd.grad(loss, list(copies.values()))), strict=True))
    losses = _loss(torch.tensor(_XS), torch.tensor(_XS)).tolist()
    return Paths(x, loss.item(), losses, shares["a"], shares["b"], sum(shares[path] for path in counted))


def draw_paths(paths: Paths) -> Picture:
    total = paths.through_a + paths.through_b
    if paths.slope == total:
        verdict = caption(f"A slope of {number(paths.slope)} follows the curve: this is the gradient.")
    else:
        verdict = caption(f"A slope of {number(paths.slope)} cuts across the curve: a path is missing.", "cut")
    near = [x for x in _XS if abs(x - paths.x) < 0.85 and abs(paths.loss + paths.slope * (x - paths.x)) <= 50]
    tangent = Curve("slope", near, [paths.loss + paths.slope * (x - paths.x) for x in near], "gradient", dashed=True)
    point = Curve("", [paths.x], [paths.loss], "value", dots=True)
    shares = Bars("gradient", [paths.through_a, paths.through_b, total], "gradient")
    return above(
        verdict,
        beside(
            curves(
                "The loss, and the slope at x",
                Axis("x", -2.5, 2.5),
                Axis("loss", -50, 50),
                Curve("loss", _XS, paths.losses, "value"),
                tangent,
                point,
            ),
            bars("The two paths add", "path", ["through a", "through b", "both"], Axis("gradient", 0, 60), shares),
        ),
    )


@dataclass(frozen=True)
class Classified:
    target: int
    probs: list[float]
    loss: float
    gradient: list[float]


def classify(target: int, **entries: float) -> Classified:
    logits = torch.tensor(list(entries.values()), requires_grad=True)
    probs = logits.softmax(0)
    loss = -probs[target].log()
    return Classified(target, probs.tolist(), loss.item(), torch.autograd.grad(loss, logits)[0].tolist())


def draw_classified(run: Classified) -> Picture:
    classes = [f"{n} (true)" if n == run.target else str(n) for n in range(len(run.probs))]
    probs, gradient = Bars("probs", run.probs, "value"), Bars("gradient", run.gradient, "gradient")
    return above(
        caption(f"The true class has probability {number(run.probs[run.target])}, so the loss is {number(run.loss)}."),
        beside(
            bars("The probabilities add up to 1", "class", classes, Axis("probs", 0, 1), probs),
            bars("The gradient is probs - one_hot", "class", classes, Axis("logits.grad", -1, 1), gradient),
        ),
    )


WIDGETS = (
    Explorer(
        name="two_paths",
        controls={
            "x": Slider("x", 2.0, -2.4, 2.4),
            "counted": Options("count the path", ("a", "b"), {"both": ("a", "b"), "only a": ("a",), "only b": ("b",)}),
        },
        compute=follow_paths,
        draw=draw_paths,
        reset=_RESET,
    ),
    Explorer(
        name="cross_entropy",
        controls={
            **{f"logit_{n}": Slider(f"logits[{n}]", value, -5, 5) for n, value in enumerate((2.0, -1.0, 0.5))},
            "target": Options("true class", 2, {str(n): n for n in range(3)}),
        },
        compute=classify,
        draw=draw_classified,
        reset=_RESET,
    ),
)
