"""The exercises of lesson 04: their inputs, their truth, the mistakes that people make, and hints."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from whygrad.checking.exercise import Exercise, Mistake, Written

LESSON = "04_softmax_subset.ipynb#"


# lost_updates


def _lost(weights: Tensor, updates: Tensor) -> Tensor:
    """A sum rounds back to the weight when it gets less than half way to the weight's neighbour."""
    neighbours = weights.nextafter(updates.sign() * torch.inf)
    return (updates == 0) | (2 * updates.abs() < (neighbours - weights).abs())


LOST_UPDATES = Exercise(
    name="lost_updates",
    lesson=LESSON + "when-it-matters",
    cases=lambda: [
        dict(weights=tensor([3000.0, 0.001]), updates=tensor([1e-5, -1e-9])),
        dict(weights=tensor([1.5, -6.0, 0.0]), updates=tensor([2e-6, 1e-8, 1e-12])),
        dict(weights=tensor([1.5, -0.02, 40.0]).half(), updates=tensor([1e-4, 1e-4, -1e-3]).half()),
        dict(weights=tensor([1.0, 1.0, 2.0]), updates=tensor([4e-8, -4e-8, 0.0])),  # the gap halves just below 1
    ],
    expected=_lost,
    mistakes=(
        Mistake(
            id="epsilon-as-a-threshold",
            title="the update is compared with epsilon, whatever the size of the weight",
            explanation="Epsilon is the gap between neighbouring numbers at 1. What is the gap at 3000, or at 0.001?",
            like=lambda weights, updates: updates.abs() < torch.finfo(weights.dtype).eps,
            lesson=LESSON + "epsilon",
        ),
        Mistake(
            id="close-for-equal",
            title="a weight that moves only a little is counted as stuck",
            explanation="This is what `torch.isclose` says. A small move is still a move, and many of them add up.",
            like=lambda weights, updates: torch.isclose(weights + updates, weights),
        ),
        Mistake(
            id="added-in-float64",
            title="no update is ever lost, as if the sum were made in float64",
            explanation="Python's own numbers are float64 too. The weights are stored in their own dtype: add in that.",
            like=lambda weights, updates: weights.double() + updates == weights,
        ),
    ),
    hints=(
        "You need no formula for the gap between numbers. Torch can try the step for you.",
        "This is one of the rare places where `==` between floating-point numbers is the right test.",
        "Compute `weights + updates`, and compare it with what you had before.",
    ),
)


# student_gradient


def _student_gradient(student: Tensor, teacher: Tensor, kept: int, temperature: float) -> Tensor:
    target = (teacher[:, :kept] / temperature).softmax(1)
    return torch.autograd.grad(F.cross_entropy(student.requires_grad_()[:, :kept] / temperature, target), student)[0]


def _sliced_after_softmax(student: Tensor, teacher: Tensor, kept: int, temperature: float) -> Tensor:
    classes = student.shape[1]
    return _student_gradient(student, teacher, classes, temperature) * (torch.arange(classes) < kept)


STUDENT_GRADIENT = Exercise(
    name="student_gradient",
    lesson=LESSON + "exact-gradient",
    by_hand=True,
    cases=lambda: [
        dict(student=tensor([[1.0, -1.0, 2.0]]), teacher=tensor([[0.0, 2.0, -1.0]]), kept=2, temperature=2.0),
        dict(student=2 * torch.randn(2, 5), teacher=2 * torch.randn(2, 5), kept=3, temperature=4.0),
        dict(student=torch.randn(3, 2), teacher=torch.randn(3, 2), kept=2, temperature=0.5),
    ],
    expected=_student_gradient,
    mistakes=(
        Mistake(
            id="gradient-of-scaled",
            title="close, but the division by the temperature has no part in your gradient",
            explanation="`probs - target` belongs to `scaled`. One more step of the chain rule leads to `student`.",
            like=lambda student, teacher, kept, T: _student_gradient(student, teacher, kept, T) * T,
        ),
        Mistake(
            id="sum-for-mean",
            title="close, but this is the gradient of the sum of the rows' losses",
            explanation="The lesson had one row, so its `.mean()` did nothing. What does it do with several?",
            like=lambda student, *rest: _student_gradient(student, *rest) * len(student),
        ),
        Mistake(
            id="sliced-after-softmax",
            title="the softmax runs over all the classes, and the subset is taken afterwards",
            explanation="The loss slices first, so the kept probabilities add up to 1 among themselves.",
            like=_sliced_after_softmax,
            lesson=LESSON + "what-a-subset-changes",
        ),
        Mistake(
            id="dropped-columns-missing",
            title="the kept columns are right, but the dropped ones are missing",
            explanation="A gradient has the shape of its tensor. What does backward put where a slice took nothing?",
            like=lambda student, teacher, kept, T: _student_gradient(student, teacher, kept, T)[:, :kept],
        ),
    ),
    hints=(
        "The lesson gave the gradient of `scaled`, for one row. Work back from there to `student`.",
        "Three things lie between: the mean over the rows, the division by the temperature, and the slice.",
        "Start from `torch.zeros_like(student)`. Fill its first `kept` columns with `probs - target`, divided by the "
        "temperature and by the number of rows.",
    ),
)


# replay_log_softmax


def _through_log_softmax(log_probs: Tensor, incoming: Tensor) -> Tensor:
    logits = log_probs.requires_grad_()  # log-probabilities are logits for themselves
    return torch.autograd.grad((logits.log_softmax(1) * incoming).sum(), logits)[0]


REPLAY_LOG_SOFTMAX = Exercise(
    name="replay_log_softmax",
    lesson=LESSON + "formula",
    by_hand=True,
    cases=lambda: [
        dict(log_probs=tensor([[0.25, 0.75]]).log(), incoming=tensor([[2.0, -0.5]])),
        dict(log_probs=torch.randn(2, 3).log_softmax(1), incoming=tensor([[0.0, -1.0, 0.0], [0.5, 1.0, 3.0]])),
        dict(log_probs=torch.randn(3, 3).log_softmax(1), incoming=torch.randn(3, 3)),
    ],
    expected=_through_log_softmax,
    mistakes=(
        Mistake(
            id="exp-forgotten",
            title="log-probabilities stand where the probabilities belong",
            explanation="The node saved its result, which holds logs. Look again at what the formula does with it.",
            like=lambda log_probs, incoming: incoming - log_probs * incoming.sum(1, keepdim=True),
        ),
        Mistake(
            id="sum-over-the-batch",
            title="the sum runs over the whole batch",
            explanation="Each row has a softmax of its own, so it needs a sum of its own.",
            like=lambda log_probs, incoming: incoming - log_probs.exp() * incoming.sum(),
        ),
        Mistake(
            id="diagonal-only",
            title="each logit hears only from its own output",
            explanation="Every output of a row depends on every logit of that row. Those paths add up.",
            like=lambda log_probs, incoming: incoming * (1 - log_probs.exp()),
        ),
        Mistake(
            id="formula-of-softmax",
            title="this is the backward of `softmax`, which the lesson replayed",
            explanation="`log_softmax` has a node of its own, with another formula. Ask `formula` for that one.",
            like=lambda log_probs, g: log_probs.exp() * (g - (g * log_probs.exp()).sum(1, keepdim=True)),
        ),
    ),
    hints=(
        "Run `formula(torch.ones(1, 2, requires_grad=True).log_softmax(1))` in a new cell.",
        "In that formula, g is `incoming` and y is `log_probs`. The sum runs along each row.",
        "Subtract `log_probs.exp()` times the row's sum from `incoming`. `keepdim=True` keeps the sums as a column.",
    ),
)


# loss_with_the_rest


def _pooled_loss(student: Tensor, teacher: Tensor, kept: int) -> Tensor:
    """In float64, where the task's probabilities cannot underflow."""
    classes = student.shape[1]
    pool = F.one_hot(torch.arange(classes).clamp(max=kept)).double()
    probs, target = (logits.double().softmax(1) @ pool for logits in (student, teacher))
    return -(target * probs.log()).sum(1).mean().float()


def _loss_and_gradients(answer: Callable[..., Any], student: Tensor, teacher: Tensor, kept: int) -> dict[str, Any]:
    loss = answer(student.requires_grad_(), teacher, kept)
    if isinstance(loss, Tensor) and loss.requires_grad and loss.numel() == 1:
        loss.backward()
    return {"the loss": loss, "student.grad": student.grad}


def _rest_by_subtraction(student: Tensor, teacher: Tensor, kept: int) -> Tensor:
    probs, target = (logits.softmax(1)[:, :kept] for logits in (student, teacher))
    return -((target * probs.log()).sum(1) + (1 - target.sum(1)) * (1 - probs.sum(1)).log()).mean()


def _logits_pooled(student: Tensor, teacher: Tensor, kept: int, pool: Callable[..., Tensor]) -> Tensor:
    logits, target = (torch.column_stack([z[:, :kept], pool(z[:, kept:], 1)]) for z in (student, teacher))
    return F.cross_entropy(logits, target.softmax(1))


LOSS_WITH_THE_REST = Exercise(
    name="loss_with_the_rest",
    lesson=LESSON + "what-a-subset-changes",
    cases=lambda: [
        dict(student=tensor([[2.0, 1.0, -5.0, 0.0]]), teacher=tensor([[2.0, 1.0, 5.0, 0.5]]), kept=2),
        dict(student=tensor([[25.0, -3.0, 1.0, 0.0]]), teacher=tensor([[1.0, 0.5, -1.0, 2.0]]), kept=1),
        dict(student=torch.randn(2, 6), teacher=torch.randn(2, 6), kept=3),
    ],
    observe=_loss_and_gradients,
    expected=lambda **case: _loss_and_gradients(_pooled_loss, **case),
    mistakes=(
        Mistake(
            id="still-blind",
            title="this is still the loss over the kept classes alone",
            explanation="The dropped classes have to enter somewhere: as one more class, for student and teacher.",
            like=lambda student, teacher, kept: F.cross_entropy(student[:, :kept], teacher[:, :kept].softmax(1)),
        ),
        Mistake(
            id="logits-added",
            title="the dropped logits are added up, and not their probabilities",
            explanation="Adding logits multiplies what softmax makes of them. Which function adds after `exp`?",
            like=lambda student, teacher, kept: _logits_pooled(student, teacher, kept, torch.sum),
        ),
        Mistake(
            id="rest-by-subtraction",
            title="right until the student is confident, and then the rest is lost to rounding",
            explanation="A probability within half an epsilon of 1 is stored as 1, and 1 minus it is then exactly 0. "
            "Can you get the rest from the dropped classes themselves?",
            like=_rest_by_subtraction,
            lesson=LESSON + "epsilon",
        ),
    ),
    hints=(
        "Turn each row into `kept + 1` classes, in the same way for student and teacher. Then the loss is the old one.",
        "`1 - probs[:, :kept].sum(1)` is right on paper. What is it in float32 when the sum is 1 - 1e-10?",
        "The logit of the pooled class is `logits[:, kept:].logsumexp(1, keepdim=True)`. `torch.cat` joins it on.",
    ),
)


# real_entries


def _cancels_at_first(x: Tensor) -> Tensor:
    """y = 1e6 * x[0]; 0.3 * y + 0.6 * y - 0.9 * y + x[1] ** 2"""
    y = 1e6 * x[0]
    return 0.3 * y + 0.6 * y - 0.9 * y + x[1] ** 2


def _faint_but_real(x: Tensor) -> Tensor:
    """1e-20 * x[0] ** 2 - 3 * x[2]"""
    return 1e-20 * x[0] ** 2 - 3 * x[2]


def _cancels_in_float32_only(x: Tensor) -> Tensor:
    """x[0].exp() + 0.3 * x[1] + 0.5 * x[1] - 0.8 * x[1]"""
    return x[0].exp() + 0.3 * x[1] + 0.5 * x[1] - 0.8 * x[1]


def _gradient_in(dtype: torch.dtype, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    leaf = x.detach().to(dtype).requires_grad_()
    return torch.autograd.grad(function(leaf), leaf)[0].double()


def _keeps_its_size(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    ratio = _gradient_in(torch.float64, function, x) / _gradient_in(torch.float32, function, x)
    return (ratio > 0.5) & (ratio < 2)


REAL_ENTRIES = Exercise(
    name="real_entries",
    lesson=LESSON + "the-rule",
    cases=lambda: [
        dict(function=_cancels_at_first, x=tensor([0.5, -1.5])),
        dict(function=_faint_but_real, x=tensor([2.0, 1.0, -0.5])),
        dict(function=_cancels_in_float32_only, x=tensor([-60.0, 4.0])),
    ],
    expected=_keeps_its_size,
    mistakes=(
        Mistake(
            id="small-means-rounding",
            title="an entry is judged by its size in float32",
            explanation="A real gradient can be 1e-20, and a residue of large terms can be 0.06. No threshold parts "
            "them. What happens to each in float64?",
            like=lambda function, x: _gradient_in(torch.float32, function, x).abs() > 1e-6,
        ),
        Mistake(
            id="small-in-float64",
            title="an entry counts as real only if it is large in float64",
            explanation="That drops the residues, and every faint real gradient with them. Compare the two dtypes.",
            like=lambda function, x: _gradient_in(torch.float64, function, x).abs() > 1e-8,
        ),
        Mistake(
            id="float64-taken-as-exact",
            title="every entry that is not exactly zero counts as real",
            explanation="float64 rounds too. It leaves a smaller residue, and seldom none.",
            like=lambda function, x: _gradient_in(torch.float64, function, x) != 0,
        ),
        Mistake(
            id="zero-counted-as-real",
            title="close, but an entry that is zero in both dtypes counts as real",
            explanation="Zero agrees with zero, but there is no gradient there. The task asks for `False`.",
            like=lambda function, x: _keeps_its_size(function, x) | (_gradient_in(torch.float64, function, x) == 0),
        ),
    ),
    hints=(
        "Compute the gradient twice. Cast `x` before calling `function`: a cast afterwards brings no digits back.",
        "A real entry is nearly the same in both dtypes. Measure their difference against the entry's own size.",
        "Try `(single - double).abs() < 0.1 * double.abs()`. With `<`, an entry that is zero twice comes out `False`.",
    ),
)


# carried_step


def _hundred_steps(answer: Callable[..., Any], weights: Tensor, updates: Tensor) -> dict[str, Any]:
    carry = torch.zeros_like(weights)
    for _ in range(100):
        weights, carry = answer(weights, carry, updates.clone())
    return {"the weights after 100 steps": weights, "the carry's dtype": carry.dtype}


def _carry_only_grows(weights: Tensor, carry: Tensor, updates: Tensor) -> tuple[Tensor, Tensor]:
    return weights + (carry + updates), carry + updates


def _carry_forgets(weights: Tensor, carry: Tensor, updates: Tensor) -> tuple[Tensor, Tensor]:
    moved = weights + (carry + updates)
    return moved, updates - (moved - weights)


def _carry_emptied(weights: Tensor, carry: Tensor, updates: Tensor) -> tuple[Tensor, Tensor]:
    moved = weights + (carry + updates)
    return moved, (carry + updates) * (moved == weights)


CARRIED_STEP = Exercise(
    name="carried_step",
    lesson=LESSON + "rounding-noise",
    cases=lambda: [
        dict(weights=tensor([1.0, -3.0]).bfloat16(), updates=tensor([0.0015, 0.005]).bfloat16()),
        dict(weights=tensor([40.0, 0.5, -9.0]).bfloat16(), updates=tensor([-0.05, 0.02, -0.02]).bfloat16()),
    ],
    observe=_hundred_steps,
    expected=lambda weights, updates: {
        "the weights after 100 steps": (weights.double() + 100 * updates.double()).bfloat16(),
        "the carry's dtype": torch.bfloat16,
    },
    tolerance=0.02,
    scale=0,
    mistakes=(
        Mistake(
            id="updates-still-lost",
            title="the weights end where plain addition leaves them",
            explanation="Each small number that is added straight to a weight is rounded away. Let the small numbers "
            "meet each other first, and keep what did not fit.",
            like=lambda weights, carry, updates: (weights + updates, carry),
        ),
        Mistake(
            id="carry-never-spent",
            title="the carry only grows, so old updates are applied again and again",
            explanation="Whatever reached the weights has to leave the carry. How much did reach them?",
            like=_carry_only_grows,
        ),
        Mistake(
            id="carry-emptied",
            title="the whole carry is thrown away whenever a weight moves",
            explanation="A weight moves by a whole gap, which is more or less than it was owed. Keep the difference.",
            like=_carry_emptied,
        ),
        Mistake(
            id="old-carry-forgotten",
            title="the carry remembers only the latest update",
            explanation="What the weights were owed is the old carry plus the update. Start the new carry from that.",
            like=_carry_forgets,
        ),
    ),
    hints=(
        "Think of `carry` as what the weights are still owed. It is small, so small updates can be added to it.",
        "After `moved = weights + owed`, the difference `moved - weights` is what really arrived.",
        "Set `owed = carry + updates`. Return `moved`, and as the new carry `owed` less what really arrived.",
    ),
)

EXERCISES = (
    LOST_UPDATES,
    STUDENT_GRADIENT,
    REPLAY_LOG_SOFTMAX,
    LOSS_WITH_THE_REST,
    REAL_ENTRIES,
    CARRIED_STEP,
    Written(
        name="explain_the_flaky_test",
        hints=(
            "The exact gradient is zero. Compare 6e-08 with float32's epsilon, and recall the 1,000 rows.",
            "Take the two proposals in turn. What did `log_softmax` do to the counts, and what did float64 do?",
            "Say why `==` is the wrong test, what tolerance you would use, and how you would show that it is rounding.",
        ),
    ),
)
