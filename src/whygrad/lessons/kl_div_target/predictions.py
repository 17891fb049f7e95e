"""What lesson 05 asks the learner to predict."""

import torch
import torch.nn.functional as F

from whygrad.lessons.kl_div_target.meta_step import (
    INNER_LOSSES,
    THREAD_LABEL,
    OldKL,
    finite_differences,
    meta_gradient,
    thread_log_probs,
)
from whygrad.widgets.prediction import Choice, Prediction


def _label_after_a_plain_grad() -> str:
    weight, label = (torch.tensor(value, requires_grad=True) for value in (1.0, 3.0))
    (grad,) = torch.autograd.grad((weight - label) ** 2, weight)
    try:
        ((weight - 0.1 * grad - 2) ** 2).backward()
    except RuntimeError:
        return "an error"
    return "None" if label.grad is None else "a gradient"


def _kl_div_today() -> str:
    label = torch.tensor([THREAD_LABEL])
    try:
        built_in, by_hand = (meta_gradient(INNER_LOSSES[name], label) for name in ("F.kl_div", "KL by hand"))
    except RuntimeError:
        return "an error"
    return "the same" if torch.allclose(built_in, by_hand) else "other numbers" if built_in.any() else "zeros"


def _gradcheck_passes() -> bool:
    inputs = thread_log_probs(torch.float64), torch.tensor([THREAD_LABEL], dtype=torch.float64)
    return torch.autograd.gradcheck(OldKL.apply, [x.requires_grad_() for x in inputs], raise_exception=False)


def _l1_by_finite_differences() -> str:
    slopes = finite_differences(INNER_LOSSES["F.l1_loss"], torch.tensor([THREAD_LABEL], dtype=torch.float64))
    return "NaN" if slopes.isnan().any() else "a gradient" if slopes.any() else "zeros"


def _kl_div_of_probabilities() -> str:
    label = torch.tensor([THREAD_LABEL])
    try:
        loss = F.kl_div(label, label, reduction="batchmean")
    except (RuntimeError, ValueError):
        return "an error"
    return "negative" if loss < 0 else "positive" if loss > 0 else "zero"


PREDICTIONS = (
    Prediction(
        name="label_after_one_step",
        question="`label` requires grad, and `outer` changes with it. After `outer.backward()`, what is `label.grad`?",
        run=_label_after_a_plain_grad,
        choices=(
            Choice(
                "The slope of `outer`: torch records every operation.",
                "a gradient",
                "Every operation of forward. But `grad` was computed by backward. Is backward recorded too?",
            ),
            Choice(
                "`None`.", "None", "And with no warning. The only way from `label` to `outer` leads through `grad`."
            ),
            Choice(
                "Backward raises an error, since the first graph was already used.",
                "an error",
                "It would, if it went there again. It finds no way back into that graph, and so never tries.",
            ),
        ),
    ),
    Prediction(
        name="kl_div_today",
        question="We swap the hand-written KL for `F.kl_div`, on today's torch. What is the meta-gradient?",
        run=_kl_div_today,
        choices=(
            Choice("The same four numbers.", "the same", "The asker's zeros are gone. That leaves a cold case."),
            Choice("Zeros, as the asker got.", "zeros", "So it was on the asker's torch. It has been mended since."),
            Choice(
                "An error: the target of a loss cannot have a gradient.",
                "an error",
                "The forum's answer thought so too. To autograd, a target is an input like any other.",
            ),
        ),
    ),
    Prediction(
        name="gradcheck_on_the_stand_in",
        question="The stand-in gives a wrong meta-gradient. Does `gradcheck` catch it?",
        run=_gradcheck_passes,
        choices=(
            Choice(
                "Yes: it checks every input, and the label's gradient is wrong.",
                False,
                "The label's ordinary gradient is right. It is the slope of a gradient that is wrong.",
            ),
            Choice("No, it passes.", True, "`gradcheck` looks at the values that backward returns, and all are right."),
        ),
    ),
    Prediction(
        name="l1_by_finite_differences",
        question="With the L1 loss, autograd's meta-gradient is zero even today. What do finite differences give?",
        run=_l1_by_finite_differences,
        choices=(
            Choice(
                "Something other than zero: it is the same bug.",
                "a gradient",
                "The asker put the two together as well. But does a small change of label change L1's step at all?",
            ),
            Choice(
                "NaN, since `abs` has no derivative.",
                "NaN",
                "It lacks one only at its corner, and no entry here is near that.",
            ),
            Choice("Zeros.", "zeros", "This time autograd is right. One symptom has two causes."),
        ),
    ),
    Prediction(
        name="kl_div_of_probabilities",
        question="The model's `probs` equal the label exactly. What does `F.kl_div(probs, label)` give?",
        run=_kl_div_of_probabilities,
        choices=(
            Choice(
                "Zero: the two are the same.",
                "zero",
                "Their divergence is zero. But `F.kl_div` takes its first argument to hold logs already.",
            ),
            Choice("A negative number.", "negative", "No divergence is negative, so this is a sign worth knowing."),
            Choice(
                "An error: the first argument should hold logs.",
                "an error",
                "It should. But a tensor does not say what its numbers mean, and torch does not check.",
            ),
        ),
    ),
)
