"""What lesson 07 asks the learner to predict."""

from collections.abc import Callable

import torch
from torch import Tensor

from whygrad.drawing.numbers import number
from whygrad.widgets.prediction import Choice, Prediction


def _gradient(function: Callable[[Tensor], Tensor], *point: float) -> str:
    x = torch.tensor(point, requires_grad=True)
    return ", ".join(map(number, torch.autograd.grad(function(x).sum(), x)[0].tolist()))


def _compress(x: Tensor) -> Tensor:
    return torch.where(x > 1, 1 + x.log(), x)


PREDICTIONS = (
    Prediction(
        name="gradient_under_where",
        question="At `x = 0`, `where` picks the second branch, plain `x`. What is the gradient there?",
        run=lambda: _gradient(_compress, 0.0),
        choices=(
            Choice(
                "1, the slope of the branch that was picked.",
                "1",
                "The asker expected that too, and as mathematics it is right. It is not what backward returns.",
            ),
            Choice(
                "`inf`, the slope of `log` at 0.",
                "inf",
                "That slope is involved, but it does not arrive unchanged. What is it multiplied by?",
            ),
            Choice("`nan`.", "NaN", "And yet every value of `y` is finite. Run the next cell, then find out why."),
        ),
    ),
    Prediction(
        name="log_of_a_negative",
        question="At `x = -1` it looks worse: `log(-1)` is NaN already in forward. What is the gradient of `compress`?",
        run=lambda: _gradient(_compress, -1.0),
        choices=(
            Choice(
                "`nan`: one NaN anywhere in the graph spoils it.",
                "NaN",
                "Only a NaN that backward uses. Look at the formula again: does it use the result of `log`?",
            ),
            Choice("1, which is right.", "1", "The formula divides the incoming 0 by -1, and never reads the NaN."),
            Choice(
                "0, since `log` is not defined there.",
                "0",
                "The `log` branch does send back 0. The other branch still sends its share.",
            ),
        ),
    ),
    Prediction(
        name="length_of_nothing",
        question="`v` is `[0, 0]`, and `length = v.square().sum().sqrt()`. What is the gradient of `v`?",
        run=lambda: _gradient(lambda v: v.square().sum().sqrt(), 0.0, 0.0),
        choices=(
            Choice("`[nan, nan]`.", "NaN, NaN", "`sqrt` sends back inf, and the slope of the square is 0."),
            Choice(
                "`[0, 0]`, since the length is at its minimum.",
                "0, 0",
                "A smooth minimum has slope 0, but this one is the tip of a cone. Apply the chain rule step by step.",
            ),
            Choice(
                "`[inf, inf]`, since `sqrt` is vertical at 0.",
                "inf, inf",
                "It is, and that inf then goes back through the square. What is the slope of a square at 0?",
            ),
        ),
    ),
    Prediction(
        name="identity_from_two_relus",
        question="`x.relu() - (-x).relu()` equals `x` for every `x`. What is its gradient at `x = 0`?",
        run=lambda: _gradient(lambda x: x.relu() - (-x).relu(), 0.0),
        choices=(
            Choice(
                "1, since the function is just `x`.",
                "1",
                "That is its true slope. But backward never sees the whole function, only one operation at a time.",
            ),
            Choice(
                "`nan`, since `relu` has no slope there.",
                "NaN",
                "It has none, but torch picks a number all the same. Which number did it pick above?",
            ),
            Choice("0.", "0", "Each `relu` answers 0 for its own kink, and backward adds the two answers."),
        ),
    ),
)
