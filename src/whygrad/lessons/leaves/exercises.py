"""The exercises of lesson 01: their inputs, their truth, the mistakes that people make, and hints."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from whygrad.checking.exercise import Case, Exercise, Mistake, Written

LESSON = "01_leaves.ipynb#"


# gradients_of_logits


def _logit_gradient(logits: Tensor, target: int) -> Tensor:
    return torch.autograd.grad(F.cross_entropy(logits, tensor(target)), logits)[0]


GRADIENTS_OF_LOGITS = Exercise(
    name="gradients_of_logits",
    lesson=LESSON + "indexing-makes-a-tensor",
    cases=lambda: [
        dict(logits=tensor([1.0, -1.0, 0.5], requires_grad=True), target=0, indices=[2, 0]),
        dict(logits=tensor([0.0, 3.0, -2.0, 1.0], requires_grad=True), target=3, indices=[0, 1, 2, 3]),
        dict(logits=tensor([0.3, -0.7, 2.0, 1.1, -1.5], requires_grad=True), target=2, indices=[4]),
    ],
    expected=lambda logits, target, indices: list(_logit_gradient(logits, target)[indices]),
    mistakes=(
        Mistake(
            id="grad-of-the-index",
            title="every entry is None, as the `.grad` of an indexed tensor is",
            explanation="`logits[i]` is a new tensor that the loss never used, so no gradient reaches it, even with "
            "`retain_grad()`. Which tensor did the loss use?",
            like=lambda logits, target, indices: [None] * len(indices),
            lesson=LESSON + "side-branch",
        ),
        Mistake(
            id="whole-gradient",
            title="this is the whole gradient, as one tensor",
            explanation="You found the right tensor. Now pick the entries that `indices` asks for, into a list.",
            like=lambda logits, target, indices: _logit_gradient(logits, target),
        ),
        Mistake(
            id="indices-ignored",
            title="the gradients are right, but `indices` is ignored",
            explanation="Return one entry for each index, in the order in which they are asked for.",
            like=lambda logits, target, indices: list(_logit_gradient(logits, target)),
        ),
    ),
    hints=(
        "The backward pass in the broken code works. Print `logits.grad` after it.",
        "`logits[i].grad` indexes first and asks for a gradient second. Try the other order.",
        "Keep the first two lines, and build the list from `logits.grad[i]`.",
    ),
)


# learnable_copy


def _is_learnable(answer: Callable[..., Any], values: Tensor, scale: float) -> dict[str, Any]:
    before = values.detach().clone(), values.requires_grad
    weights = answer(values, scale)
    if not isinstance(weights, Tensor):
        return {"the result": weights}
    return {
        "the result": weights.detach(),
        "result.requires_grad": weights.requires_grad,
        "result.is_leaf": weights.is_leaf,
        "`values` is as it was": torch.equal(values, before[0]) and values.requires_grad == before[1],
    }


LEARNABLE_COPY = Exercise(
    name="learnable_copy",
    lesson=LESSON + "non-leaf",
    cases=lambda: [
        dict(values=tensor([1.0, -2.0]), scale=0.25),
        dict(values=tensor([0.5, 4.0, -3.0], requires_grad=True), scale=2.0),
        dict(values=tensor([[1.5, 0.0], [-1.0, 8.0]], dtype=torch.float64), scale=0.5),
    ],
    observe=_is_learnable,
    expected=lambda values, scale: {
        "the result": values.detach().double() * scale,
        "result.requires_grad": True,
        "result.is_leaf": True,
        "`values` is as it was": True,
    },
    tolerance=1e-6,  # scaling before the cast rounds to float32, which is as good an answer
    mistakes=(
        Mistake(
            id="operation-after-the-flag",
            title="the values are right, but the result is not a leaf",
            explanation="An operation came after `requires_grad` was switched on. `retain_grad()` cannot mend that: "
            "an optimizer needs a leaf. What has to come last?",
            like=lambda values, scale: values.detach().clone().requires_grad_().double() * scale,
        ),
        Mistake(
            id="cast-after-the-flag",
            title="the result is a leaf only when nothing has to be converted",
            explanation="`.double()` is an operation like any other, unless the tensor is float64 already.",
            like=lambda values, scale: (values.detach() * scale).requires_grad_().double(),
        ),
        Mistake(
            id="history-kept",
            title="the result is a leaf only when `values` has no `requires_grad`",
            explanation="When `values` requires grad, your result is computed from it and has a `grad_fn`. "
            "`requires_grad_()` does not remove that. What does?",
            like=lambda values, scale: (values.double() * scale).requires_grad_(),
        ),
        Mistake(
            id="flag-never-set",
            title="the result is a leaf, but it does not require grad",
            explanation="`detach()` drops the history and switches `requires_grad` off. Switch it on again.",
            like=lambda values, scale: values.detach().double() * scale,
            lesson=LESSON + "no-requires-grad",
        ),
    ),
    hints=(
        "Print the `grad_fn` of what the broken code returns. A leaf has none.",
        "Do all the arithmetic and the cast first, and ask for a gradient last.",
        "`values` may have a history of its own. Start from `values.detach()`, and end on `.requires_grad_()`.",
    ),
)


# batch_gradient


def _batch_gradient(logits: Tensor, targets: Tensor) -> Tensor:
    return torch.autograd.grad(F.cross_entropy(logits.requires_grad_(), targets), logits)[0]


BATCH_GRADIENT = Exercise(
    name="batch_gradient",
    lesson=LESSON + "the-gradient-was-there",
    by_hand=True,
    cases=lambda: [
        dict(logits=tensor([[1.0, 0.0, -1.0], [0.5, 2.0, 0.0]]), targets=tensor([2, 1])),
        dict(logits=tensor([[0.0, 3.0], [-2.0, 1.0], [0.7, 0.2], [1.5, -0.5]]), targets=tensor([1, 1, 0, 1])),
        dict(logits=tensor([[0.2, 1.0, -0.4, 2.0], [1.0, -1.0, 0.3, 0.0]]), targets=tensor([0, 0])),
    ],
    expected=_batch_gradient,
    mistakes=(
        Mistake(
            id="sum-for-mean",
            title="close, but this is the gradient of the sum of the rows' losses",
            explanation="The loss is their mean. What does dividing a loss by a number do to its gradient?",
            like=lambda logits, targets: _batch_gradient(logits, targets) * len(logits),
        ),
        Mistake(
            id="mean-over-every-entry",
            title="close, but it is divided by the number of logits",
            explanation="The mean is over the losses, and there is one loss for each row.",
            like=lambda logits, targets: _batch_gradient(logits, targets) / logits.shape[1],
        ),
        Mistake(
            id="sign-flipped",
            title="every sign is the wrong way round",
            explanation="Raising the true class's logit lowers the loss, so its gradient is negative.",
            like=lambda logits, targets: -_batch_gradient(logits, targets),
        ),
        Mistake(
            id="softmax-over-the-batch",
            title="the softmax runs down the batch",
            explanation="Each row is one example, and its probabilities should add up to 1. Which `dim` is that?",
            like=lambda logits, targets: (
                _batch_gradient(logits, targets) + (logits.softmax(0) - logits.softmax(1)) / len(logits)
            ),
        ),
    ),
    hints=(
        "Start with one row. The lesson compared `logits.grad` with something built from `probs`.",
        "Each row's own loss has the gradient `probs - one_hot`. The mean gives each row a share of the loss.",
        "Use `logits.softmax(1)` and `F.one_hot(targets, logits.shape[1])`, then divide by the number of rows.",
    ),
)


# filled_grads


def _filled_by_torch(program: dict[str, list[str]], learnable: set[str], retained: set[str]) -> set[str]:
    tensors: dict[str, Tensor] = {}
    for name, inputs in program.items():
        made = [tensors[source] for source in inputs]
        tensors[name] = torch.stack(made).sum() if made else tensor(1.0, requires_grad=name in learnable)
        if name in retained:
            tensors[name].retain_grad()
    tensors["loss"].backward()
    return {name for name, made in tensors.items() if made.grad is not None}


def _every_tensor_on_the_way(program: dict[str, list[str]], learnable: set[str], retained: set[str]) -> set[str]:
    tracked = set(learnable)
    for name, inputs in program.items():
        tracked |= {name} if tracked.intersection(inputs) else set()
    return _filled_by_torch(program, learnable, tracked)


def _programs() -> list[Case]:
    return [
        dict(program={"w": [], "x": [], "y": ["w", "x"], "loss": ["y"]}, learnable={"w"}, retained=set()),
        dict(
            program={"w": [], "side": ["w"], "y": ["w"], "loss": ["y"]},
            learnable={"w"},
            retained={"side", "y"},
        ),
        dict(
            program={"a": [], "b": [], "c": ["a"], "d": ["c"], "e": ["b", "c"], "loss": ["c", "d"]},
            learnable={"a", "b"},
            retained={"d", "loss"},
        ),
    ]


FILLED_GRADS = Exercise(
    name="filled_grads",
    lesson=LESSON + "the-rule",
    by_hand=True,
    cases=_programs,
    expected=_filled_by_torch,
    mistakes=(
        Mistake(
            id="asking-is-enough",
            title="this is every tensor that asked for a gradient",
            explanation="Asking is one condition of two. A gradient must also arrive. Where does backward go?",
            like=lambda program, learnable, retained: learnable | retained,
            lesson=LESSON + "side-branch",
        ),
        Mistake(
            id="unused-leaf-filled",
            title="a leaf that the loss never used is counted",
            explanation="Backward reaches only what the loss was computed from. That holds for leaves too.",
            like=lambda program, learnable, retained: learnable | _filled_by_torch(program, learnable, retained),
            lesson=LESSON + "side-branch",
        ),
        Mistake(
            id="passing-through-is-enough",
            title="this is every tensor that backward passes through",
            explanation="A result of an operation hands its gradient on and drops it, unless it was told otherwise.",
            like=_every_tensor_on_the_way,
        ),
        Mistake(
            id="only-leaves",
            title="the retained tensors are missing",
            explanation="A tensor on the way to the loss keeps its gradient after `retain_grad()`, as a leaf does.",
            like=lambda program, learnable, retained: _filled_by_torch(program, learnable, set()),
            lesson=LESSON + "retain-grad",
        ),
    ),
    hints=(
        "A `.grad` fills in when two things are both true. The lesson's rule names them.",
        'First find every name that "loss" was computed from, directly or through others. "loss" itself counts.',
        'Start from `used = {"loss"}` and walk `reversed(program)`, adding the inputs of each name that is in `used`. '
        "Then keep those that asked for a gradient.",
    ),
)


# state_gradients


def _state_gradients(start: Tensor, weight: Tensor, steps: int) -> Tensor:
    """Runs the rest of the recurrence from each state in turn."""
    gradients: list[Tensor] = []
    weight = weight.detach()
    for remaining in range(steps, -1, -1):
        state = leaf = start.detach().requires_grad_()
        for _ in range(remaining):
            state = torch.tanh(weight @ state)
        gradients += torch.autograd.grad(state.square().sum(), leaf)
        start = torch.tanh(weight @ start)
    return torch.stack(gradients)


def _leaves_no_trace(answer: Callable[..., Any], start: Tensor, weight: Tensor, steps: int) -> dict[str, Any]:
    flags = start.requires_grad, weight.requires_grad
    return {
        "the result": answer(start, weight, steps),
        "no `.grad` of an input was written": start.grad is None and weight.grad is None,
        "no `requires_grad` of an input changed": flags == (start.requires_grad, weight.requires_grad),
    }


def _weight_grad_written(start: Tensor, weight: Tensor, steps: int) -> Tensor:
    if weight.requires_grad and steps:
        weight.sum().backward()
    return _state_gradients(start, weight, steps)


def _start_flag_set(start: Tensor, weight: Tensor, steps: int) -> Tensor:
    return _state_gradients(start.requires_grad_(), weight, steps)


def _start_flag_set_and_backward(start: Tensor, weight: Tensor, steps: int) -> Tensor:
    start.requires_grad_().sum().backward()
    return _weight_grad_written(start, weight, steps)


STATE_GRADIENTS = Exercise(
    name="state_gradients",
    lesson=LESSON + "retain-grad",
    cases=lambda: [
        dict(start=tensor([0.5, -1.0]), weight=tensor([[0.9, -0.4], [0.3, 0.7]], requires_grad=True), steps=2),
        dict(start=tensor([1.0, 0.2]), weight=tensor([[0.5, 1.1], [-0.8, 0.6]]), steps=4),
        dict(start=tensor([0.3, -0.6, 0.9]), weight=(0.7 * torch.randn(3, 3)).requires_grad_(), steps=3),
    ],
    observe=_leaves_no_trace,
    expected=lambda start, weight, steps: {
        "the result": _state_gradients(start, weight, steps),
        "no `.grad` of an input was written": True,
        "no `requires_grad` of an input changed": True,
    },
    mistakes=(
        Mistake(
            id="weight-grad-written",
            title="the gradients are right, but `weight.grad` was written on the way",
            explanation="`backward()` adds to every leaf that it reaches, so the next optimizer step would use this "
            "too. Which call returns gradients and writes none?",
            like=_weight_grad_written,
        ),
        Mistake(
            id="callers-flag-set",
            title="the gradients are right, but the caller's `start` now requires grad",
            explanation="`requires_grad_()` changes the tensor that it is called on. Make a leaf of your own first.",
            like=_start_flag_set,
            lesson=LESSON + "no-requires-grad",
        ),
        Mistake(
            id="callers-start-used-as-leaf",
            title="the gradients are right, but the caller's `start` was made to collect one",
            explanation="`requires_grad_()` changes the tensor that it is called on, and `backward()` then writes to "
            "every leaf that it reaches. Work on leaves of your own.",
            like=_start_flag_set_and_backward,
            lesson=LESSON + "no-requires-grad",
        ),
        Mistake(
            id="backward-order",
            title="the rows are in the order of backward, last state first",
            explanation="Hooks fire from the loss towards the start. Row 0 should belong to `start`.",
            like=lambda start, weight, steps: _state_gradients(start, weight, steps).flip(0),
        ),
        Mistake(
            id="start-left-out",
            title="the row for `start` is missing",
            explanation="There are `steps + 1` states. `start` does not require grad, so use a copy that does.",
            like=lambda start, weight, steps: _state_gradients(start, weight, steps)[1:],
            lesson=LESSON + "no-requires-grad",
        ),
    ),
    hints=(
        "The loop gives the name `state` to a new tensor each time. Keep each of them in a list as it is made.",
        "`torch.stack(states)` is a side branch: the loss never used it. Stack the gradients, not the states.",
        "Begin the list with `start.detach().requires_grad_()`. `torch.autograd.grad(loss, states)` then returns one "
        "gradient for each state, and writes to no leaf.",
    ),
)

EXERCISES = (
    GRADIENTS_OF_LOGITS,
    LEARNABLE_COPY,
    BATCH_GRADIENT,
    FILLED_GRADS,
    STATE_GRADIENTS,
    Written(
        name="explain_the_row",
        hints=(
            "List the operations that lead from `embeddings` to `loss`. Is `row` an input of any of them?",
            "`retain_grad()` keeps a gradient that arrives. Sharing memory does not make one arrive.",
            "Say what kind of tensor `row` is, why backward never visits it, and which expression holds the numbers.",
        ),
    ),
)
