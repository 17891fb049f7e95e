"""The exercises of lesson 02: their inputs, their truth, the mistakes that people make, and hints."""

from collections.abc import Callable
from functools import partial
from math import inf, isfinite, nan
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from whygrad.checking.exercise import Exercise, Mistake, Written

LESSON = "02_indexing.ipynb#"


def _value_and_gradient(answer: Callable[..., Any], **case: Any) -> dict[str, Any]:
    """The gradient is for the first input. A result that is not finite has failed already, and gets none."""
    name, leaf = next(iter(case.items()))
    result = answer(*case.values())
    if not isinstance(result, Tensor) or not result.isfinite().all():
        return {"the result": result}
    weighted = (result.flatten() * torch.arange(1, result.numel() + 1)).sum()
    gradient = torch.autograd.grad(weighted, leaf, allow_unused=True)[0] if result.requires_grad else None
    return {"the result": result.detach(), f"the gradient that it sends back to `{name}`": gradient}


# positions_not_finite


def _positions_where(test: Callable[[float], bool], values: Tensor) -> list[list[int]]:
    return [[i, j] for i, row in enumerate(values.tolist()) for j, value in enumerate(row) if test(value)]


POSITIONS_NOT_FINITE = Exercise(
    name="positions_not_finite",
    lesson=LESSON + "hidden-inf",
    cases=lambda: [
        dict(values=tensor([[0.5, -inf], [nan, inf]])),
        dict(values=tensor([[1.0, -2.0, 3e38], [0.0, 4.0, -1e-40]])),
        dict(values=tensor([[-1.0, 2.0, nan], [3.0, 0.0, 1.5], [-inf, 7.0, -4.0]])),
    ],
    expected=partial(_positions_where, lambda value: not isfinite(value)),
    mistakes=(
        Mistake(
            id="only-nan",
            title="it finds NaN, but neither inf nor -inf",
            explanation="An infinity is not a NaN. A search for NaN alone would have missed the asker's entry.",
            like=partial(_positions_where, lambda value: value != value),
        ),
        Mistake(
            id="only-infinities",
            title="it finds the infinities, but no NaN",
            explanation="NaN is not infinite, and it equals nothing, not even itself. Ask which entries are finite.",
            like=partial(_positions_where, lambda value: abs(value) == inf),
        ),
        Mistake(
            id="minus-inf-missed",
            title="it misses -inf",
            explanation="-inf does not equal inf, and it is the one that the log of zero gives.",
            like=partial(_positions_where, lambda value: value != value or value == inf),
        ),
    ),
    hints=(
        "There are three kinds of value to find: inf, -inf and NaN. One tensor method tells them from all others.",
        "`values.isfinite()` is a mask, and `~` turns a mask round.",
        "`mask.nonzero()` has one row of indices for each True. End with `.tolist()`.",
    ),
)


# gradient_of_picks


def _gradient_of_picks(size: int, indices: Tensor, incoming: Tensor) -> Tensor:
    x = torch.zeros(size, requires_grad=True)
    return torch.autograd.grad((x[indices] * incoming).sum(), x)[0]


def _last_pick_wins(size: int, indices: Tensor, incoming: Tensor) -> Tensor:
    gradient = torch.zeros(size)
    for index, value in zip(indices, incoming, strict=True):
        gradient[index] = value
    return gradient


GRADIENT_OF_PICKS = Exercise(
    name="gradient_of_picks",
    lesson=LESSON + "backward-of-indexing",
    by_hand=True,
    cases=lambda: [
        dict(size=3, indices=tensor([2, 0]), incoming=tensor([0.5, -3.0])),
        dict(size=4, indices=tensor([1, 3, 1]), incoming=tensor([2.0, -1.0, 5.0])),
        dict(size=6, indices=tensor([4, 4, 0, 4, 2]), incoming=tensor([1.0, 0.25, -2.0, 3.0, 7.0])),
    ],
    expected=_gradient_of_picks,
    mistakes=(
        Mistake(
            id="repeats-overwritten",
            title="an entry that was picked twice keeps only its last gradient",
            explanation="Each pick is a path, and paths add. Beware that `gradient[indices] += incoming` also writes "
            "each position only once.",
            like=_last_pick_wins,
        ),
        Mistake(
            id="incoming-ignored",
            title="this counts the picks, and ignores `incoming`",
            explanation="That is right only when every incoming gradient is 1, as it is for `x[indices].sum()`.",
            like=lambda size, indices, incoming: _gradient_of_picks(size, indices, torch.ones_like(incoming)),
        ),
        Mistake(
            id="not-sent-back",
            title="this is the gradient of `picked`, not of `x`",
            explanation="A gradient has the shape of its own tensor. Which entry of `x` did each pick come from?",
            like=lambda size, indices, incoming: incoming,
        ),
    ),
    hints=(
        "The result has `size` entries. What do those that were never picked get?",
        "`incoming[n]` belongs to `x[indices[n]]`. If an index comes twice, both of its gradients count.",
        "Start from `torch.zeros(size)`, and add one pick at a time in a loop. `index_add` does that in one call.",
    ),
)


# mean_nll


def _log_probs(*rows: list[float]) -> Tensor:
    return tensor(rows).log_softmax(1).requires_grad_()


MEAN_NLL = Exercise(
    name="mean_nll",
    lesson=LESSON + "a-node-for-each-index",
    forbidden=("nll_loss", "cross_entropy"),
    cases=lambda: [
        dict(log_probs=_log_probs([1.0, -1.0], [0.0, 3.0]), targets=tensor([1, 0])),
        dict(log_probs=_log_probs([0.5, -inf, 2.0], [1.0, 0.0, -1.0]), targets=tensor([2, 0])),
        dict(log_probs=_log_probs([0.0, 1.0, 3.0], [2.0, -1.0, 0.0], [0.4, 0.9, -2.0]), targets=tensor([2, 2, 1])),
    ],
    observe=_value_and_gradient,
    expected=partial(_value_and_gradient, F.nll_loss),
    mistakes=(
        Mistake(
            id="every-target-in-every-row",
            title="every row is scored on every row's target",
            explanation="`log_probs[:, targets]` takes whole columns, N by N entries. You want N: row 0 with target 0, "
            "row 1 with target 1, and so on.",
            like=lambda log_probs, targets: -log_probs[:, targets].mean(),
        ),
        Mistake(
            id="multiplied-by-a-mask",
            title="it gives NaN when a class that is not the target has -inf",
            explanation="Multiplying by zero does not remove an entry: 0 * -inf is NaN. Indexing never reads it.",
            like=lambda log_probs, targets: -(log_probs * F.one_hot(targets, log_probs.shape[1])).sum(1).mean(),
        ),
        Mistake(
            id="picks-copied-out",
            title="the value is right, but no gradient can flow back from it",
            explanation="`torch.tensor([...])` and `.item()` keep the numbers and drop the `grad_fn`. Indexing and "
            "`torch.stack` keep both.",
            like=lambda log_probs, targets: F.nll_loss(log_probs.detach(), targets),
        ),
        Mistake(
            id="sum-for-mean",
            title="the right entries are picked, but they are summed",
            explanation="The loss is their mean.",
            like=partial(F.nll_loss, reduction="sum"),
        ),
    ),
    hints=(
        "Print the shape of `log_probs[:, targets]`. How many numbers should the mean be over?",
        "Two integer tensors in one index are read in pairs: `y[[0, 1], [3, 0]]` is `y[0, 3]` and `y[1, 0]`.",
        "Put `torch.arange(len(targets))` in place of the colon.",
    ),
)


# fate_of_logits


def _verdict(log_probs: Tensor) -> str:
    return "nan" if log_probs.isnan().any() else "-inf" if log_probs.isinf().any() else "finite"


def _fate(logits: list[float], dtype: torch.dtype) -> str:
    exps = tensor(logits, dtype=dtype).exp()
    return _verdict((exps / exps.sum()).log())


def _fate_of_the_exps(logits: list[float], dtype: torch.dtype) -> str:
    if _fate(logits, dtype) == "nan":
        return "nan"
    return _verdict(tensor(logits, dtype=dtype).exp().log())


def _fate_with_no_zero_over_zero(logits: list[float], dtype: torch.dtype) -> str:
    return _fate(logits, dtype) if tensor(logits, dtype=dtype).exp().any() else "-inf"


def _fate_of_the_gap(logits: list[float], dtype: torch.dtype) -> str:
    return "nan" if _fate(logits, dtype) == "nan" else _fate([logit - max(logits) for logit in logits], dtype)


FATE_OF_LOGITS = Exercise(
    name="fate_of_logits",
    lesson=LESSON + "overflow",
    by_hand=True,
    forbidden=("exp", "exp_", "softmax"),
    cases=lambda: [
        dict(logits=[-30.0, 40.0], dtype=torch.float32),
        dict(logits=[1.0, 95.0], dtype=torch.float32),
        dict(logits=[-60.0, 50.0], dtype=torch.float32),
        dict(logits=[-130.0, -120.0], dtype=torch.float32),
        dict(logits=[-110.0, -40.0], dtype=torch.float32),
        dict(logits=[2.0, 14.0, 9.0], dtype=torch.float16),
        dict(logits=[-300.0, 10.0, 200.0], dtype=torch.float64),
    ],
    expected=_fate,
    mistakes=(
        Mistake(
            id="gap-ignored",
            title="it follows each `exp`, but not the division",
            explanation="Two numbers in range can have a quotient that is not. That was the asker's -inf. Roughly how "
            "large is the smallest probability?",
            like=_fate_of_the_exps,
        ),
        Mistake(
            id="zero-over-zero-missed",
            title="it says -inf where every `exp` underflows",
            explanation="Then their sum is zero as well. What does the division give?",
            like=_fate_with_no_zero_over_zero,
        ),
        Mistake(
            id="only-the-gap",
            title="it follows the gap, but misses a single `exp` that underflows",
            explanation="The hand-written version takes `exp` of each logit as it stands. Once that is zero, no "
            "division brings it back, however small the gap.",
            like=_fate_of_the_gap,
        ),
    ),
    hints=(
        "NaN comes from inf / inf or from 0 / 0. -inf comes from the log of 0. When does each happen?",
        "Only the largest and the smallest logit matter. The smallest probability is about `exp(smallest - largest)`.",
        "It is NaN when the largest logit is outside the limits, on either side. Otherwise it is -inf when the "
        "smallest logit, or the smallest less the largest, is below the lower limit.",
    ),
)


# safe_log_softmax


def _log_of_quotient(logits: Tensor) -> Tensor:
    return (logits.exp() / logits.exp().sum(1, keepdim=True)).log()


def _less_log_of_sum(logits: Tensor) -> Tensor:
    return logits - logits.exp().sum(1, keepdim=True).log()


SAFE_LOG_SOFTMAX = Exercise(
    name="safe_log_softmax",
    lesson=LESSON + "stay-in-logs",
    forbidden=("log_softmax", "softmax", "logsumexp", "logcumsumexp", "logaddexp", "cross_entropy"),
    cases=lambda: [
        dict(logits=tensor([[-100.0, 100.0]], requires_grad=True)),
        dict(logits=tensor([[1.0, 0.0, -2.0]], requires_grad=True)),
        dict(logits=tensor([[300.0, 301.0, 298.0], [-200.0, -203.0, -199.5]], requires_grad=True)),
    ],
    observe=_value_and_gradient,
    expected=partial(_value_and_gradient, lambda logits: logits.log_softmax(1)),
    tolerance=1e-3,  # adding the maximum back before subtracting it is sound, and rounds at the size of the logits
    mistakes=(
        Mistake(
            id="probabilities-formed",
            title="nothing overflows now, but a probability still underflows to zero",
            explanation="Subtracting the maximum leaves the gaps as they were. Can you write the log of a quotient "
            "without ever forming the quotient?",
            like=lambda logits: _log_of_quotient(logits - logits.amax(1, keepdim=True)),
        ),
        Mistake(
            id="no-shift",
            title="the division is gone, but `exp` still leaves the dtype's range",
            explanation="Softmax does not change when one number is subtracted from a whole row. Which number would "
            "make every `exp` at most 1?",
            like=_less_log_of_sum,
        ),
        Mistake(
            id="one-maximum-for-all-rows",
            title="one maximum is used for the whole batch",
            explanation="In a row far below it, every `exp` underflows, and the sum is zero. Each row needs its own.",
            like=lambda logits: _less_log_of_sum(logits - logits.max()),
        ),
        Mistake(
            id="still-the-askers-formula",
            title="this breaks just where the asker's version does",
            explanation="`exp` of a large logit is inf, and inf / inf is NaN. Shift the logits before any `exp`.",
            like=_log_of_quotient,
        ),
    ),
    hints=(
        "Two things must go: `exp` of a large number, and `log` of a tiny one. Adding 1e-8 only swaps a wrong "
        "infinity for a wrong number.",
        "Subtract each row's maximum. The sum of the row's `exp`s then lies between 1 and the number of classes.",
        "With `shifted = logits - logits.amax(1, keepdim=True)`, return `shifted` less the log of that sum.",
    ),
)


# log_prob_of_not


def _others(values: Tensor, target: int) -> Tensor:
    return values[torch.arange(len(values)) != target]


LOG_PROB_OF_NOT = Exercise(
    name="log_prob_of_not",
    lesson=LESSON + "stay-in-logs",
    cases=lambda: [
        dict(logits=tensor([1.0, -0.5, 2.0], requires_grad=True), target=0),
        dict(logits=tensor([-3.0, 47.0, 1.0], requires_grad=True), target=1),
        dict(logits=tensor([-20.0, -22.0, 0.5, 1500.0], requires_grad=True), target=3),
        dict(logits=tensor([200.0, -90.0, 199.0, 3.0], requires_grad=True), target=2),
    ],
    observe=_value_and_gradient,
    expected=partial(_value_and_gradient, lambda logits, target: _others(logits.log_softmax(0), target).logsumexp(0)),
    tolerance=1e-3,  # a difference of two logsumexps rounds at the size of the logits
    mistakes=(
        Mistake(
            id="one-minus-the-probability",
            title="it gives -inf as soon as the model is confident",
            explanation="The target's probability rounds to exactly 1, and what was left of `1 - p` is gone before "
            "`log` or `log1p` sees it. Which classes hold that remainder?",
            like=lambda logits, target: (1 - logits.softmax(0)[target]).log(),
        ),
        Mistake(
            id="other-probabilities-summed",
            title="close, but the other classes' probabilities underflow before they are added",
            explanation="Adding up the others is the right idea. Can you add them without leaving the logs?",
            like=lambda logits, target: _others(logits.softmax(0), target).sum().log(),
        ),
        Mistake(
            id="target-set-to-zero",
            title="the target's logit is set to zero, which does not leave it out",
            explanation="`exp(0)` is 1, so it still counts in the sum. Index it away, or use a logit whose `exp` is 0.",
            like=lambda logits, target: logits.index_fill(0, tensor(target), 0).logsumexp(0) - logits.logsumexp(0),
        ),
    ),
    hints=(
        "`1 - p` is also the sum of the probabilities of all the other classes.",
        "So it is one sum of `exp`s divided by another. The log of such a sum has a safe function of its own.",
        "Take `logsumexp` of the logits without the target, and subtract `logsumexp` of them all. The mask "
        "`torch.arange(len(logits)) != target` picks the others.",
    ),
)

EXERCISES = (
    POSITIONS_NOT_FINITE,
    GRADIENT_OF_PICKS,
    MEAN_NLL,
    FATE_OF_LOGITS,
    SAFE_LOG_SOFTMAX,
    LOG_PROB_OF_NOT,
    Written(
        name="explain_the_epsilon",
        hints=(
            "Work out the loss for an example whose true class has the probability 0. What should it have been?",
            "Softmax's backward multiplies by the probabilities. What reaches the logits when the true class's is 0?",
            "Say what happens to the loss and to the gradient of the worst examples, then name a function that never "
            "forms the probability.",
        ),
    ),
)
