"""The exercises of lesson 03: their inputs, their truth, the mistakes that people make, and hints."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from whygrad.checking.exercise import Exercise, Mistake, Written

LESSON = "03_sum_of_gradients.ipynb#"


def _pulled_back(function: Callable[[Tensor], Tensor], x: Tensor, incoming: Tensor | float = 1.0) -> Tensor:
    leaf = x.detach().requires_grad_()
    return torch.autograd.grad((function(leaf) * incoming).sum(), leaf)[0]


# gradient_of_norm

GRADIENT_OF_NORM = Exercise(
    name="gradient_of_norm",
    lesson=LESSON + "the-rule",
    by_hand=True,
    cases=lambda: [
        dict(logits=tensor([1.0, 0.0, -1.0])),
        dict(logits=tensor([0.0, 3.0, -2.0, 1.0])),
        dict(logits=tensor([0.4, -0.9, 1.7, 0.0, 2.2])),
    ],
    expected=lambda logits: _pulled_back(lambda leaf: leaf - leaf.logsumexp(0), logits),
    mistakes=(
        Mistake(
            id="broadcast-counted-once",
            title="close, but the broadcast is missing",
            explanation="With K classes, `norm` is subtracted K times, and your result counts it once. What does "
            "backward do to a tensor that was used more than once?",
            like=lambda logits: _pulled_back(lambda leaf: leaf.sum() - leaf.logsumexp(0), logits),
        ),
        Mistake(
            id="always-zero",
            title="this is zero for any logits",
            explanation="The asker's zeros came from equal logits. It is the probabilities whose sum never changes, "
            "not their logs.",
            like=torch.zeros_like,
            lesson=LESSON + "constant-output",
        ),
        Mistake(
            id="direct-path-missing",
            title="this is only the path through `norm`",
            explanation="Each logit also stands in the sum itself. What does that path add?",
            like=lambda logits: _pulled_back(lambda leaf: leaf.detach() - leaf.logsumexp(0), logits),
        ),
        Mistake(
            id="two-classes-assumed",
            title="`norm` is counted twice, however many classes there are",
            explanation="Twice was right for the asker, who had two classes. How many have these logits?",
            like=lambda logits: _pulled_back(lambda leaf: leaf.sum() - 2 * leaf.logsumexp(0), logits),
        ),
    ),
    hints=(
        "Write the sum out for three classes. How often does `norm` appear?",
        "The loss is `logits.sum() - K * norm`, and the gradient of `norm` is the softmax of the logits.",
        "The first term gives 1 for each logit. From that, subtract `len(logits)` times `logits.softmax(0)`.",
    ),
)


# paired_squared_error


def _loss_and_gradient(answer: Callable[..., Any], outputs: Tensor, targets: Tensor) -> dict[str, Any]:
    loss = answer(outputs, targets)
    if not isinstance(loss, Tensor) or not loss.requires_grad:
        return {"the loss": loss, "the gradient for `outputs`": None}
    gradient = torch.autograd.grad(loss.sum(), outputs, allow_unused=True)[0]
    return {"the loss": loss.detach(), "the gradient for `outputs`": gradient}


def _paired(outputs: Tensor, targets: Tensor) -> Tensor:
    return F.mse_loss(outputs, targets.view_as(outputs))


PAIRED_SQUARED_ERROR = Exercise(
    name="paired_squared_error",
    lesson=LESSON + "broadcast",
    cases=lambda: [
        dict(outputs=tensor([[1.0], [4.0]], requires_grad=True), targets=tensor([0.0, 6.0])),
        dict(outputs=tensor([[0.5], [-1.0], [2.0]], requires_grad=True), targets=tensor([[1.0], [-3.0], [2.5]])),
        dict(outputs=tensor([2.0, 0.0, -1.5], requires_grad=True), targets=tensor([[3.0], [1.0], [-4.0]])),
        dict(outputs=tensor([1.0, -2.0, 0.3, 5.0], requires_grad=True), targets=tensor([0.0, -1.0, 2.0, 4.5])),
    ],
    observe=_loss_and_gradient,
    expected=lambda outputs, targets: _loss_and_gradient(_paired, outputs, targets),
    mistakes=(
        Mistake(
            id="every-pair-compared",
            title="when the shapes differ, every output is still compared with every target",
            explanation="(N, 1) against (N,) broadcasts to (N, N), in `F.mse_loss` too. Make the shapes equal first.",
            like=lambda outputs, targets: (outputs - targets).square().mean(),
        ),
        Mistake(
            id="only-outputs-flattened",
            title="it goes wrong when `targets` is a column",
            explanation="(N,) against (N, 1) is the same accident the other way round. Either input may be the column.",
            like=lambda outputs, targets: (outputs.flatten() - targets).square().mean(),
        ),
        Mistake(
            id="only-targets-made-a-column",
            title="it goes wrong when `outputs` is flat",
            explanation="A column of targets suits only a column of outputs. Give both the same shape.",
            like=lambda outputs, targets: (outputs - targets.view(-1, 1)).square().mean(),
        ),
        Mistake(
            id="sum-for-mean",
            title="the pairs are right, but their squared errors are summed",
            explanation="The loss is their mean.",
            like=lambda outputs, targets: _paired(outputs, targets) * len(outputs),
        ),
    ),
    hints=(
        "Print the shape of `outputs - targets` for a column of 3 and a flat tensor of 3.",
        "The difference should have N entries, whichever of the four pairs of shapes comes in.",
        "Call `.flatten()` on both before you subtract.",
    ),
)


# gradient_at_the_mean


def _at_the_mean(x: Tensor, weights: Tensor) -> Tensor:
    return _pulled_back(lambda mean: (x - mean).square(), x.mean(0), weights)


def _at_the_centred(x: Tensor, weights: Tensor) -> Tensor:
    return _pulled_back(torch.square, x - x.mean(0), weights)


GRADIENT_AT_THE_MEAN = Exercise(
    name="gradient_at_the_mean",
    lesson=LESSON + "hooks",
    cases=lambda: [
        dict(x=tensor([[1.0, 2.0], [3.0, -2.0]], requires_grad=True), weights=tensor([[1.0, 0.5], [2.0, 3.0]])),
        dict(x=tensor([[0.0], [4.0], [-1.0]], requires_grad=True), weights=tensor([[2.0], [1.0], [0.5]])),
        dict(x=torch.randn(4, 3, requires_grad=True), weights=torch.rand(4, 3)),
    ],
    expected=_at_the_mean,
    mistakes=(
        Mistake(
            id="hook-on-the-input",
            title="this is the gradient of `x`",
            explanation="A hook watches the tensor that it was registered on, whatever its label says. A gradient has "
            "the shape of its tensor: is this the shape of `mean`?",
            like=lambda x, weights: _pulled_back(lambda leaf: (leaf - leaf.mean(0)).square(), x, weights),
        ),
        Mistake(
            id="hook-on-the-difference",
            title="this is the gradient of `x - mean`",
            explanation="That is one step too early in backward: the minus sign and the broadcast are still to come.",
            like=_at_the_centred,
        ),
        Mistake(
            id="hook-on-the-stretched-copy",
            title="this is what each row's copy of `mean` receives",
            explanation="`mean` itself has one entry for each column. What becomes of the copies' gradients?",
            like=lambda x, weights: -_at_the_centred(x, weights),
            lesson=LESSON + "the-rule",
        ),
    ),
    hints=(
        "Compare the shape that the broken code returns with the shape of `mean`. Which tensor is hooked?",
        "Moving the hook to `x.mean(0)` is not enough: each call makes a new tensor, and the loss uses only one.",
        "Write `mean = x.mean(0)` once, register the hook on `mean`, and use that same `mean` in the loss.",
    ),
)


# jacobian_from_backward


def _jacobian(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return torch.stack([_pulled_back(function, x, one_hot) for one_hot in torch.eye(len(function(x)))])


def _products(x: Tensor) -> Tensor:
    """lambda x: x[0] * x"""
    return x[0] * x


def _differences(x: Tensor) -> Tensor:
    """lambda x: x[1:].square() - x[:-1]"""
    return x[1:].square() - x[:-1]


def _log_probs(x: Tensor) -> Tensor:
    """lambda x: x - x.logsumexp(0)"""
    return x - x.logsumexp(0)


JACOBIAN_FROM_BACKWARD = Exercise(
    name="jacobian_from_backward",
    lesson=LESSON + "vector-jacobian-product",
    cases=lambda: [
        dict(function=_products, x=tensor([2.0, 5.0])),
        dict(function=_differences, x=tensor([1.0, -2.0, 3.0])),
        dict(function=_log_probs, x=tensor([0.5, -1.0, 2.0, 0.0])),
    ],
    expected=_jacobian,
    mistakes=(
        Mistake(
            id="rows-accumulate",
            title="the first row is right, but each later row also holds those before it",
            explanation="`backward()` adds to `.grad`. Clear it between rows, or use `torch.autograd.grad`.",
            like=lambda function, x: _jacobian(function, x).cumsum(0),
            lesson="00_start_here.ipynb#accumulation",
        ),
        Mistake(
            id="one-grad-for-every-row",
            title="every row is the sum of all the rows",
            explanation="A vector of ones gives that sum. So does keeping `.grad` itself in a list: it is one tensor, "
            "and each backward adds to it in place.",
            like=lambda function, x: _jacobian(function, x).sum(0).expand(len(function(x)), -1),
        ),
        Mistake(
            id="rows-summed",
            title="this is the sum of the Jacobian's rows",
            explanation="One backward gives one vector-Jacobian product. Which vector picks out a single row?",
            like=_pulled_back,
        ),
        Mistake(
            id="transposed",
            title="the numbers are right, but rows and columns are swapped",
            explanation="Row `i` is the gradient of output `i`, so it has one entry for each input.",
            like=lambda function, x: _jacobian(function, x).T,
        ),
    ),
    hints=(
        "Row `i` is the gradient of one number, `function(x)[i]`. You need one backward for each output.",
        "Make a leaf from `x` first. Backward frees the graph, so call `function` again for each row.",
        "For each `i`, take `torch.autograd.grad(function(leaf)[i], leaf)[0]`. Then `torch.stack` the rows.",
    ),
)


# undo_broadcast


def _undone(incoming: Tensor, shape: tuple[int, ...]) -> Tensor:
    return _pulled_back(lambda leaf: leaf.expand_as(incoming), incoming.new_zeros(shape), incoming)


def _added_dimensions(incoming: Tensor, shape: tuple[int, ...]) -> int:
    return incoming.ndim - len(shape)


UNDO_BROADCAST = Exercise(
    name="undo_broadcast",
    lesson=LESSON + "the-rule",
    by_hand=True,
    forbidden=("sum_to_size",),
    cases=lambda: [
        dict(incoming=tensor([[1.0, 2.0, 4.0], [-3.0, 0.5, 8.0]]), shape=(2, 1)),
        dict(incoming=tensor([[1.0, 2.0, 4.0], [-3.0, 0.5, 8.0]]), shape=(3,)),
        dict(incoming=tensor([[1.0, 2.0, 4.0], [-3.0, 0.5, 8.0]]), shape=(2, 3)),
        dict(incoming=tensor([[1.0, 2.0, 4.0], [-3.0, 0.5, 8.0]]), shape=()),
        dict(incoming=torch.arange(12.0).view(2, 3, 2), shape=(1, 2)),
    ],
    expected=_undone,
    mistakes=(
        Mistake(
            id="mean-for-sum",
            title="the shape is right, but the copies' gradients are averaged",
            explanation="Each copy is a path to the loss. What does the chain rule do with several paths?",
            like=lambda incoming, shape: _undone(incoming, shape) * torch.Size(shape).numel() / incoming.numel(),
        ),
        Mistake(
            id="size-one-not-summed",
            title="added dimensions are summed, but stretched ones are not",
            explanation="Broadcasting also repeats a dimension of size 1, as it did the asker's `norm`.",
            like=lambda incoming, shape: _undone(incoming, incoming.shape[_added_dimensions(incoming, shape) :]),
        ),
        Mistake(
            id="size-one-dropped",
            title="the sums are right, but the dimensions of size 1 are gone",
            explanation="A gradient has exactly the shape of its tensor. What keeps a dimension that is summed over?",
            like=lambda incoming, shape: _undone(incoming, shape).squeeze(),
        ),
        Mistake(
            id="first-copy-taken",
            title="the shape is right, but only one copy's gradient is kept",
            explanation="The copies hold the same value, yet each has a gradient of its own, and all of them count.",
            like=lambda incoming, shape: incoming[(0,) * _added_dimensions(incoming, shape) + tuple(map(slice, shape))],
        ),
    ),
    hints=(
        "Broadcasting does two things: it adds dimensions on the left, and it repeats dimensions of size 1.",
        "Undo them in that order. Once the numbers of dimensions agree, `shape` lines up with what is left.",
        "Sum over dimension 0 while there are too many. Then sum, with `keepdim=True`, wherever `shape` has a 1.",
    ),
)


# backward_of_unit_rows


def _lengths(x: Tensor) -> Tensor:
    return x.norm(dim=1, keepdim=True)


def _through_the_length(x: Tensor, incoming: Tensor) -> Tensor:
    return _pulled_back(lambda leaf: x / _lengths(leaf), x, incoming)


def _one_sum_for_all_lengths(x: Tensor, incoming: Tensor) -> Tensor:
    at_lengths = _pulled_back(lambda lengths: x / lengths, _lengths(x), incoming)
    return incoming / _lengths(x) + _pulled_back(_lengths, x, at_lengths.sum())


BACKWARD_OF_UNIT_ROWS = Exercise(
    name="backward_of_unit_rows",
    lesson=LESSON + "vector-jacobian-product",
    by_hand=True,
    cases=lambda: [
        dict(x=tensor([[3.0, 4.0]]), incoming=tensor([[1.0, 2.0]])),
        dict(x=tensor([[1.0, -2.0, 2.0], [0.5, 0.0, -1.2]]), incoming=tensor([[0.3, 1.0, -1.0], [2.0, -0.5, 0.7]])),
        dict(x=torch.randn(4, 2), incoming=torch.randn(4, 2)),
    ],
    expected=lambda x, incoming: _pulled_back(F.normalize, x, incoming),
    mistakes=(
        Mistake(
            id="length-held-constant",
            title="this treats `length` as a constant",
            explanation="`length` is computed from `x` too, so there is a second path. What does `length` receive?",
            like=lambda x, incoming: incoming / _lengths(x),
        ),
        Mistake(
            id="broadcast-not-summed",
            title="close, but each entry hears only from its own output",
            explanation="That is the Jacobian's diagonal. `length` is broadcast along its row, so it receives a sum "
            "over the whole row.",
            like=lambda x, incoming: incoming / _lengths(x) * (1 - F.normalize(x).square()),
            lesson=LESSON + "the-rule",
        ),
        Mistake(
            id="summed-over-the-batch",
            title="it is right for one row, but with more the rows are mixed",
            explanation="Each row has a `length` of its own. Sum only along the dimension in which that was stretched.",
            like=_one_sum_for_all_lengths,
        ),
        Mistake(
            id="second-path-sign",
            title="close, but the path through `length` has the wrong sign",
            explanation="`length` divides. What is the slope of `1 / length`?",
            like=lambda x, incoming: incoming / _lengths(x) - _through_the_length(x, incoming),
        ),
    ),
    hints=(
        "`x` reaches the result by two paths: as the numerator, and through `length`. Work out each, then add them.",
        "Each copy of `length` receives `-incoming * x / length**2`, and `length` itself gets their sum along the row.",
        "The gradient of `length` for its own row is `x / length`. Multiply that by what `length` receives, and add "
        "`incoming / length`.",
    ),
)

EXERCISES = (
    GRADIENT_OF_NORM,
    PAIRED_SQUARED_ERROR,
    GRADIENT_AT_THE_MEAN,
    JACOBIAN_FROM_BACKWARD,
    UNDO_BROADCAST,
    BACKWARD_OF_UNIT_ROWS,
    Written(
        name="explain_the_still_scorer",
        hints=(
            "Write down the shape of `scores`. How many numbers does each softmax see?",
            "Work out `attention` for any scores that you like. Does it depend on them?",
            "Say what `attention` always is, why no learning rate or new start can help, and which `dim` was meant.",
        ),
    ),
)
