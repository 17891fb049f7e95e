"""What lesson 03 asks the learner to predict."""

import torch
import torch.nn.functional as F

from whygrad.lessons.sum_of_gradients.widgets import fit_a_line, three_gradients
from whygrad.widgets.prediction import Choice, Prediction


def _seen_by_a_hook_on_norm() -> list[list[float]]:
    logits = torch.zeros(1, 2, requires_grad=True)
    norm = logits.logsumexp(1, keepdim=True)
    return torch.autograd.grad(norm.expand_as(logits).sum(), norm)[0].tolist()


def _gradient_with_one_class() -> str:
    logits = torch.tensor([[-3.0], [0.5]], requires_grad=True)
    F.cross_entropy(logits, torch.tensor([0, 0])).backward()
    return "None" if logits.grad is None else "a gradient" if logits.grad.any() else "zero"


PREDICTIONS = (
    Prediction(
        name="gradient_of_the_difference",
        question="For the weights, `logits.sum()` has the gradient [1, 1], and `norm.sum()` has [0.5, 0.5]. "
        "What is the gradient of `(logits - norm).sum()`?",
        run=lambda: three_gradients(classes=2, first=0.0, second=0.0, rest=0.0).of_difference,
        choices=(
            Choice(
                "[0.5, 0.5]: the one less the other.",
                [0.5, 0.5],
                "The asker thought so, and gradients do subtract. But is this loss `logits.sum() - norm.sum()`?",
            ),
            Choice(
                "[1, 1]: `norm` only shifts the logits, and a shift has no gradient.",
                [1, 1],
                "A constant shift has none. But `norm` is computed from the logits, and moves when they do.",
            ),
            Choice("[0, 0].", [0, 0], "Yet 1 less 0.5 is not 0. Run the next cell, then find the missing half."),
        ),
    ),
    Prediction(
        name="hook_on_norm",
        question="We move the second hook to `norm`, and run the reply's backward again. What does that hook print?",
        run=_seen_by_a_hook_on_norm,
        choices=(
            Choice(
                "`[[1., 1.]]`, as the reply printed.",
                [[1, 1]],
                "A gradient has the shape of its tensor, and `norm` holds one number.",
            ),
            Choice("`[[2.]]`.", [[2]], "Each of the two copies receives a 1, and `norm` gets their sum."),
            Choice(
                "`[[1.]]`: both copies receive a 1.",
                [[1]],
                "They do. But raise `norm` a little and both copies rise, so their sum rises twice as fast.",
            ),
        ),
    ),
    Prediction(
        name="slope_after_the_accident",
        question="The data lie exactly on a line of slope 2. We train with `(model(x) - y).square().mean()` until that "
        "loss settles. What slope is learned?",
        run=lambda: round(fit_a_line(steps=40, slope=2.0, flattened=False)[-1].slope),
        choices=(
            Choice("0: a flat line.", 0, "The loss is not the one that it looks like. Check the shapes."),
            Choice(
                "2: a line can fit these points exactly.",
                2,
                "It can, if each output is compared with its own target. What shape has `model(x) - y`?",
            ),
            Choice(
                "It never trains: the shapes differ, so torch raises an error.",
                "an error",
                "That would be kinder. But (5, 1) and (5,) broadcast, as (1, 1) and (1, 2) did.",
            ),
        ),
    ),
    Prediction(
        name="gradient_with_one_class",
        question="A model has one output, so `logits` has the shape (N, 1), and every target is 0. "
        "What gradient does `F.cross_entropy` give the logits?",
        run=_gradient_with_one_class,
        choices=(
            Choice(
                "A negative one, which pushes each logit up.",
                "a gradient",
                "A logit only ever rises against the others in its row. What is the softmax of a single number?",
            ),
            Choice(
                "`None`.",
                "None",
                "The loss was computed from the logits, so backward does reach them. What does it bring?",
            ),
            Choice("Zero, whatever the logits.", "zero", "The only class has the probability 1, so the loss is 0."),
        ),
    ),
)
