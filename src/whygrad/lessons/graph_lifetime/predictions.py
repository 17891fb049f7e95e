"""What lesson 08 asks the learner to predict."""

import torch

from whygrad.lessons.graph_lifetime.wave import loss_of, new_speed, table_for, update
from whygrad.widgets.prediction import Choice, Prediction


def _second_step(retain_graph: bool) -> str:
    speed, losses = new_speed(), []
    table = table_for(speed)
    for _ in range(2):
        speed.grad = None
        losses.append(loss_of(table))
        try:
            losses[-1].backward(retain_graph=retain_graph)
        except RuntimeError:
            return "error"
        update(speed)
    return "no gradient" if speed.grad is None else "stuck" if losses[0] == losses[1] else "learns"


def _survive_an_edit() -> tuple[str, ...]:
    survivors = []
    for name in ("sin", "exp"):
        y = getattr(torch.tensor([0.5, -1.0], requires_grad=True), name)()
        y += 1
        try:
            y.sum().backward()
        except RuntimeError:
            continue
        survivors.append(name)
    return tuple(survivors)


PREDICTIONS = (
    Prediction(
        name="second_step_with_a_kept_table",
        question="Each step computes a new `loss` and calls backward on it once. What happens in step 2?",
        run=lambda: _second_step(retain_graph=False),
        choices=(
            Choice(
                "It trains as step 1 did: a new loss has a new graph.",
                "learns",
                "The node that made `loss` is new. Is everything between it and `speed` new too?",
            ),
            Choice("Backward raises an error.", "error", "Yet no loss is used twice. Something else is."),
            Choice(
                "Backward runs, and leaves `speed.grad` at `None`.",
                "no gradient",
                "That would need a cut graph. `table` still has its `grad_fn`, so backward sets out along it.",
            ),
        ),
    ),
    Prediction(
        name="second_step_with_retain_graph",
        question="We keep the table and write `loss.backward(retain_graph=True)`. What happens over 20 steps?",
        run=lambda: _second_step(retain_graph=True),
        choices=(
            Choice(
                "The loss falls, at the price of some memory.",
                "learns",
                "That is how the message reads. But which line would put the new `speed` into `table`?",
            ),
            Choice(
                "Another error, since `speed` has changed.",
                "error",
                "That does happen when a node has saved the parameter. The slope of `speed * times` is `times`, so "
                "here none has.",
            ),
            Choice("No error, and the loss never changes.", "stuck", "And `speed`? Watch it in the next cells."),
        ),
    ),
    Prediction(
        name="edit_after_sin_or_exp",
        question="We compute `y = x.sin()` or `y = x.exp()`, then `y += 1`, then `y.sum().backward()`. Which works?",
        run=_survive_an_edit,
        choices=(
            Choice("Only `sin`.", ("sin",), "Write down the two slopes. Which of them is `y` itself?"),
            Choice(
                "Both: adding 1 changes no slope.",
                ("sin", "exp"),
                "On paper it changes none. But `+=` writes over `y`. Could a node still need the old values?",
            ),
            Choice(
                "Neither: autograd forbids in-place operations.",
                (),
                "Torch records them like any other. It objects here only if a node needs what was overwritten.",
            ),
        ),
    ),
)
