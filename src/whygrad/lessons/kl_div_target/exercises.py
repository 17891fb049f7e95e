"""The exercises of lesson 05: their inputs, their truth, the mistakes that people make, and hints."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor
from torch.autograd import grad

from whygrad.checking.exercise import Exercise, Mistake, Written

LESSON = "05_kl_div_target.ipynb#"


def _loss_and_gradients(*learned: str) -> Callable[..., dict[str, Any]]:
    """Observes an answer's loss, and what backward from it leaves in the inputs that are named."""

    def observe(answer: Callable[..., Any], **case: Tensor) -> dict[str, Any]:
        for name in learned:
            case[name].requires_grad_()
        loss = answer(*case.values())
        if isinstance(loss, Tensor) and loss.requires_grad and loss.numel() == 1 and not loss.isnan():
            loss.backward()
        return {"the loss": loss} | {f"{name}.grad": case[name].grad for name in learned}

    return observe


def _slopes(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Central differences in float64, with the dimensions of `x` last."""
    nudges = 1e-6 * torch.eye(x.numel(), dtype=torch.float64).reshape(-1, *x.shape)
    slopes = torch.stack([function(x.double() + h) - function(x.double() - h) for h in nudges], -1).detach() / 2e-6
    return slopes.reshape(slopes.shape[:-1] + x.shape).to(x.dtype)


# soft_label_loss


def _mean_divergence(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels) + torch.xlogy(labels, labels).sum(1).mean()


_observe_logits = _loss_and_gradients("logits")

SOFT_LABEL_LOSS = Exercise(
    name="soft_label_loss",
    lesson=LESSON + "loss-misuse",
    cases=lambda: [
        dict(logits=tensor([[1.0, -1.0, 0.5]]), labels=tensor([[0.2, 0.7, 0.1]])),
        dict(logits=tensor([[0.0, 2.0, -1.0], [1.5, 0.3, 0.0]]), labels=tensor([[0.0, 0.4, 0.6], [0.5, 0.2, 0.3]])),
    ],
    observe=_observe_logits,
    expected=partial(_observe_logits, _mean_divergence),
    mistakes=(
        Mistake(
            id="both-faults-left",
            title="this is still the broken loss",
            explanation="Look at what `F.kl_div` wants as its first argument, and at what it divides by.",
            like=lambda logits, labels: F.kl_div(logits.softmax(1), labels),
        ),
        Mistake(
            id="probs-for-log-probs",
            title="the mean is right, but the model's probabilities stand where their logs belong",
            explanation="`F.kl_div` takes the log of its second argument only. The first must come as logs.",
            like=lambda logits, labels: F.kl_div(logits.softmax(1), labels, reduction="batchmean"),
        ),
        Mistake(
            id="mean-over-every-entry",
            title="close, but the mean runs over the classes too",
            explanation="A divergence is a sum over the classes. Which `reduction` divides by the rows alone?",
            like=lambda logits, labels: _mean_divergence(logits, labels) / logits.shape[1],
        ),
        Mistake(
            id="sum-for-mean",
            title="close, but the rows' divergences are added and not averaged",
            explanation='The lesson had one row, so "sum" was enough. Which `reduction` divides by the rows?',
            like=lambda logits, labels: _mean_divergence(logits, labels) * len(logits),
        ),
        Mistake(
            id="zero-times-log-zero",
            title="right, until a label holds a zero",
            explanation="0 times `log(0)` is NaN, where the divergence counts 0. `F.kl_div` and `torch.xlogy` know.",
            like=lambda logits, labels: F.cross_entropy(logits, labels) + (labels * labels.log()).sum(1).mean(),
            lesson=LESSON + "zero-target",
        ),
    ),
    hints=(
        "Try the broken loss with `labels = logits.softmax(1)`. It should give 0. Read its warning too.",
        "One fault is in the first argument, and the other is an argument that is missing.",
        'Pass `logits.log_softmax(1)`, and `reduction="batchmean"`.',
    ),
)


# smooth_loss


def _penalised(weight: Tensor, x: Tensor, through: Callable[[Tensor], Tensor] = lambda slope: slope) -> Tensor:
    """With the slope worked out by hand, so that one backward pass is enough."""
    score = torch.tanh(weight @ x)
    return (score - 1) ** 2 + through((1 - score**2) * weight).square().sum()


def _weight_slope_penalised(weight: Tensor, x: Tensor) -> Tensor:
    score = torch.tanh(weight @ x)
    return (score - 1) ** 2 + ((1 - score**2) * x).square().sum()


def _penalised_after_backward(weight: Tensor, x: Tensor) -> Tensor:
    torch.tanh(weight @ x).backward()
    return _penalised(weight, x)


_observe_weight = _loss_and_gradients("weight")

SMOOTH_LOSS = Exercise(
    name="smooth_loss",
    lesson=LESSON + "missing-create-graph",
    cases=lambda: [
        dict(weight=tensor([0.8, -0.3]), x=tensor([0.5, 2.0])),
        dict(weight=tensor([-1.0, 0.4, 0.7]), x=tensor([0.2, 1.5, -0.3])),
    ],
    observe=_observe_weight,
    expected=partial(_observe_weight, _penalised),
    mistakes=(
        Mistake(
            id="missing-create-graph",
            title="the loss is right, but its penalty sends no gradient to `weight`",
            explanation="`slope` has no `grad_fn`, so the penalty is a constant. `retain_graph` keeps forward's graph. "
            "What records backward's?",
            like=partial(_penalised, through=Tensor.detach),
        ),
        Mistake(
            id="first-backward-left-behind",
            title="the loss is right, but `weight.grad` also holds the gradient of `score`",
            explanation="`score.backward()` adds to every leaf that it reaches. `torch.autograd.grad` writes to none.",
            like=_penalised_after_backward,
        ),
        Mistake(
            id="slope-for-the-weight",
            title="the penalty is on the gradient for `weight`",
            explanation="The model should change slowly with its input. Keep differentiating with respect to `x`.",
            like=_weight_slope_penalised,
        ),
    ),
    hints=(
        "Print `slope` inside the broken function. Does it have a `grad_fn`?",
        "The loss is computed from a gradient, and is then differentiated. So the first backward must be recorded.",
        "`retain_graph=True` is the wrong switch. Use `create_graph=True`.",
    ),
)


# label_meta_gradient


def _stepped(logits: Tensor, label: Tensor, rate: float) -> Tensor:
    leaf = logits.to(label.dtype).detach().requires_grad_()
    return logits - rate * grad(F.cross_entropy(leaf, label), leaf)[0]  # KL less a term without the logits


def _label_meta_gradient(logits: Tensor, label: Tensor, true_class: int, rate: float) -> Tensor:
    return _slopes(lambda nudged: -_stepped(logits, nudged, rate).log_softmax(0)[true_class], label)


def _outer_gradient(logits: Tensor, true_class: int) -> Tensor:
    return logits.softmax(0) - torch.eye(len(logits))[true_class]


LABEL_META_GRADIENT = Exercise(
    name="label_meta_gradient",
    lesson=LESSON + "the-rule",
    by_hand=True,
    cases=lambda: [
        dict(logits=tensor([1.0, -0.5, 0.0]), label=tensor([0.2, 0.5, 0.3]), true_class=2, rate=0.5),
        dict(logits=tensor([1.0, 2.0, 3.0, 4.0]), label=tensor([0.1, 0.1, 0.7, 0.1]), true_class=1, rate=1.0),
        dict(logits=tensor([0.3, 2.0, -1.0, 0.8]), label=tensor([0.6, 0.1, 0.1, 0.2]), true_class=0, rate=2.0),
    ],
    expected=_label_meta_gradient,
    mistakes=(
        Mistake(
            id="sum-taken-as-constant",
            title="close, but every entry is off by the same amount",
            explanation="`probs - label` is the inner gradient only while the label adds up to 1, and nudging one "
            "entry breaks that. Differentiate `probs * label.sum() - label`.",
            like=lambda logits, label, true, rate: rate * _outer_gradient(_stepped(logits, label, rate), true),
        ),
        Mistake(
            id="sign-flipped",
            title="every sign is the wrong way round",
            explanation="The step subtracts the gradient, and the gradient subtracts the label. Count the minus signs.",
            like=lambda *case: -_label_meta_gradient(*case),
        ),
        Mistake(
            id="rate-forgotten",
            title="close, but the factor `rate` is missing",
            explanation="The label reaches the stepped logits only through `rate * grad`.",
            like=lambda logits, label, true, rate: _label_meta_gradient(logits, label, true, rate) / rate,
        ),
        Mistake(
            id="outer-gradient-before-the-step",
            title="the outer loss's gradient is taken at the logits before the step",
            explanation="The outer loss sees the stepped logits, so its `probs - one_hot` needs their softmax.",
            like=lambda logits, label, true, rate: (
                rate * (_outer_gradient(logits, true) - _outer_gradient(logits, true) @ logits.softmax(0))
            ),
        ),
    ),
    hints=(
        "Go forward by hand to `stepped`. Then go back: from the outer loss to `stepped`, to `grad`, to `label`.",
        "The gradient for `stepped` is its softmax less `one_hot`. Times `-rate`, that is the gradient for `grad`.",
        "Call the gradient for `grad` g. Entry j of the label enters every entry of `grad` through the sum, and "
        "entry j once more with a minus sign. So it gets `(g * probs).sum() - g[j]`.",
    ),
)


# mixed_derivatives


def _product_loss(x: Tensor, y: Tensor) -> Tensor:
    """x[0] ** 2 * y[1] + 3 * x[1] * y[1] - x[0] * y[0].exp()"""
    return x[0] ** 2 * y[1] + 3 * x[1] * y[1] - x[0] * y[0].exp()


def _squared_error(x: Tensor, y: Tensor) -> Tensor:
    """(x[0] * x[1] - x[2] - y[0] * y[1]) ** 2"""
    return (x[0] * x[1] - x[2] - y[0] * y[1]) ** 2


def _separate_loss(x: Tensor, y: Tensor) -> Tensor:
    """x.square().sum() + y.exp().sum()"""
    return x.square().sum() + y.exp().sum()


def _mixed(loss: Callable[..., Tensor], x: Tensor, y: Tensor) -> Tensor:
    leaf = x.double().requires_grad_()
    return _slopes(lambda nudged: grad(loss(leaf, nudged), leaf)[0], y)


def _mixed_if_connected(loss: Callable[..., Tensor], x: Tensor, y: Tensor, create_graph: bool = True) -> Tensor:
    (first,) = grad(loss(x.requires_grad_(), y.requires_grad_()), x, create_graph=create_graph)
    return torch.stack([grad(entry, y, retain_graph=True)[0] for entry in first])


MIXED_DERIVATIVES = Exercise(
    name="mixed_derivatives",
    lesson=LESSON + "the-rule",
    cases=lambda: [
        dict(loss=_product_loss, x=tensor([2.0, -1.0]), y=tensor([0.5, 1.5])),
        dict(loss=_squared_error, x=tensor([1.0, -2.0, 0.5]), y=tensor([0.3, 2.0])),
        dict(loss=_separate_loss, x=tensor([1.0, 3.0]), y=tensor([-1.0, 0.2, 0.7])),
    ],
    expected=_mixed,
    mistakes=(
        Mistake(
            id="missing-create-graph",
            title="the first gradient has no graph, so it cannot be differentiated",
            explanation="Torch complains that a tensor does not require grad. That tensor is the gradient for `x`.",
            like=partial(_mixed_if_connected, create_graph=False),
            lesson=LESSON + "missing-create-graph",
        ),
        Mistake(
            id="unused-raises",
            title="right, until the gradient for `x` does not involve `y`",
            explanation="Autograd then finds no way to `y`, and raises. The true answer is zeros. Look at the "
            "arguments of `torch.autograd.grad`.",
            like=_mixed_if_connected,
        ),
        Mistake(
            id="transposed",
            title="rows and columns are swapped",
            explanation="Row i belongs to entry i of the gradient for `x`, and column j to `y[j]`.",
            like=lambda loss, x, y: _mixed(loss, x, y).T,
        ),
        Mistake(
            id="rows-summed",
            title="this is the sum of the rows",
            explanation="One backward pass gives one weighted sum of the rows. Run one for each entry of the gradient.",
            like=lambda loss, x, y: _mixed(loss, x, y).sum(0),
        ),
    ),
    hints=(
        "Make both inputs require grad, and get the gradient for `x` in a way that can be differentiated again.",
        "Each entry of that gradient is one number. Its gradient for `y` is one row. `retain_graph=True` lets you "
        "go back through the same graph for the next row.",
        "`torch.autograd.grad(entry, y, retain_graph=True, materialize_grads=True)` gives zeros where `y` was unused.",
    ),
)


# jensen_shannon


def _through_probabilities(first: Tensor, second: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
    """In float64, where the task's probabilities cannot underflow."""
    both = torch.stack([first, second]).to(dtype).softmax(-1)
    return (both * (both.log() - both.mean(0).log())).sum(1).mean().float()


def _halfway_logs(first: Tensor, second: Tensor) -> Tensor:
    logs = torch.stack([first, second]).log_softmax(-1)
    return (logs.exp() * (logs - logs.mean(0))).sum(1).mean()


def _from_the_middle(first: Tensor, second: Tensor) -> Tensor:
    both = torch.stack([first, second]).double().softmax(-1)
    return (both.mean(0) * (both.mean(0) / both).log()).sum(1).mean().float()


def _through_kl_div(first: Tensor, second: Tensor) -> Tensor:
    both = torch.stack([first, second]).softmax(-1)
    return F.kl_div(both.mean(0).log().expand_as(both), both, reduction="batchmean")


_observe_both = _loss_and_gradients("first", "second")

JENSEN_SHANNON = Exercise(
    name="jensen_shannon",
    lesson=LESSON + "zero-target",
    cases=lambda: [
        dict(first=tensor([1.0, -1.0, 0.5]), second=tensor([0.0, 2.0, -0.5])),
        dict(first=tensor([1.0, -150.0, 0.0]), second=tensor([-0.5, 0.3, 1.0])),
        dict(first=tensor([0.0, 2.0, -200.0, 1.0]), second=tensor([1.5, -1.0, -180.0, 0.0])),
    ],
    observe=_observe_both,
    expected=partial(_observe_both, _through_probabilities),
    mistakes=(
        Mistake(
            id="zero-times-log-zero",
            title="right, until a probability underflows to 0 and the loss becomes NaN",
            explanation="The log of that 0 is -inf, and 0 times -inf is NaN. `log_softmax` keeps the log finite.",
            like=partial(_through_probabilities, dtype=torch.float32),
        ),
        Mistake(
            id="zero-target",
            title="right, until a target underflows to 0 and its gradient becomes NaN",
            explanation="`F.kl_div` guards its value against a zero target, but not the target's gradient. Keep all "
            "three distributions as logs.",
            like=_through_kl_div,
        ),
        Mistake(
            id="logs-averaged",
            title="the middle is the mean of the logs, and not of the probabilities",
            explanation="The log of a mean is not the mean of the logs. Which function adds two numbers given as logs?",
            like=_halfway_logs,
        ),
        Mistake(
            id="arguments-swapped",
            title="each divergence runs the wrong way, with the middle as its label",
            explanation="`F.kl_div` takes its arguments in the other order from the notation: KL(p, m) has p second.",
            like=_from_the_middle,
            lesson=LESSON + "loss-misuse",
        ),
    ),
    hints=(
        "Both sides are targets that learn, so neither may pass through a probability of 0 and then a log.",
        "Start from the two `log_softmax`. `torch.logaddexp(a, b)` is `log(exp(a) + exp(b))`, and never underflows.",
        "`log_m = torch.logaddexp(log_p, log_q) - math.log(2)`. "
        "Then KL(p, m) is `(log_p.exp() * (log_p - log_m)).sum()`.",
    ),
)


# decay_gradient


def _training_loss(weights: Tensor) -> Tensor:
    """(weights[0] * weights[1] - 2) ** 2 + weights[0] ** 2"""
    return (weights[0] * weights[1] - 2) ** 2 + weights[0] ** 2


def _validation_loss(weights: Tensor) -> Tensor:
    """(weights[0] - 0.5) ** 2 + weights[1].exp()"""
    return (weights[0] - 0.5) ** 2 + weights[1].exp()


def _gradient_at(loss: Callable[[Tensor], Tensor], weights: Tensor) -> Tensor:
    leaf = weights.detach().requires_grad_()
    return grad(loss(leaf), leaf)[0]


def _trained(train: Callable[..., Tensor], weights: Tensor, decay: Tensor, rate: float, steps: int) -> Tensor:
    """No gradient of `train` is recorded."""
    for _ in range(steps):
        weights = weights * (1 - rate * decay) - rate * _gradient_at(train, weights)
    return weights


def _decay_gradient(
    train: Callable[..., Tensor], validate: Callable[..., Tensor], start: Tensor, decay: Tensor, rate: float, steps: int
) -> Tensor:
    return _slopes(lambda nudged: validate(_trained(train, start.double(), nudged, rate, steps)), decay)


def _unrecorded(
    train: Callable[..., Tensor], validate: Callable[..., Tensor], start: Tensor, decay: Tensor, rate: float, steps: int
) -> Tensor:
    return grad(validate(_trained(train, start, decay.requires_grad_(), rate, steps)), decay)[0]


def _last_step_only(
    train: Callable[..., Tensor], validate: Callable[..., Tensor], start: Tensor, decay: Tensor, rate: float, steps: int
) -> Tensor:
    return _decay_gradient(train, validate, _trained(train, start, decay, rate, steps - 1), decay, rate, 1)


DECAY_GRADIENT = Exercise(
    name="decay_gradient",
    lesson=LESSON + "missing-create-graph",
    cases=lambda: [
        dict(train=_training_loss, validate=_validation_loss, start=tensor(start), decay=tensor(decay), **run)
        for start, decay, run in (
            ([1.0, 0.5], 0.3, dict(rate=0.1, steps=1)),
            ([1.0, 0.5], 0.3, dict(rate=0.1, steps=2)),
            ([-0.8, 1.2], 0.05, dict(rate=0.15, steps=5)),
        )
    ],
    expected=_decay_gradient,
    mistakes=(
        Mistake(
            id="missing-create-graph",
            title="right for one step, but after that each training gradient is taken for a constant",
            explanation="`decay` moves the weights, and the moved weights have another training gradient. That path "
            "exists only if the inner backward passes are recorded.",
            like=_unrecorded,
        ),
        Mistake(
            id="last-step-only",
            title="only the last step is differentiated",
            explanation="A `detach()` between the steps, usual in a training loop, hides what `decay` did earlier.",
            like=_last_step_only,
        ),
        Mistake(
            id="training-loss-differentiated",
            title="this is the slope of the training loss at the end",
            explanation="`train` drives the steps, and `validate` judges the result.",
            like=lambda train, validate, *rest: _decay_gradient(train, train, *rest),
        ),
    ),
    hints=(
        "Write the loop as one long forward pass from `decay` to the validation loss, and differentiate once.",
        "An optimizer changes weights in place and unrecorded, so write the step yourself: `weights = weights - ...`.",
        "Make `start` and `decay` require grad once, before the loop. Inside it, use "
        "`torch.autograd.grad(train(weights), weights, create_graph=True)`, and never detach.",
    ),
)

EXERCISES = (
    SOFT_LABEL_LOSS,
    SMOOTH_LOSS,
    LABEL_META_GRADIENT,
    MIXED_DERIVATIVES,
    JENSEN_SHANNON,
    DECAY_GRADIENT,
    Written(
        name="explain_the_zero",
        hints=(
            "Which derivatives does `gradcheck` compare, and which one does a meta-gradient need?",
            "The lesson met two zeros, the stand-in's and L1's. Only one of them was wrong.",
            "Name one experiment that does not rely on a second backward pass, and say what each outcome would mean.",
        ),
    ),
)
