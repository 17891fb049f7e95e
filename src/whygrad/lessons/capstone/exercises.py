"""The capstone's programs: what each is audited against, the half repairs that people hand in, and hints."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from whygrad.checking.exercise import Case, Exercise, Mistake, Written
from whygrad.lessons.capstone import problems
from whygrad.lessons.capstone.audit import SOUND, Audit, Loss, descend

METHOD = "10_capstone.ipynb#four-questions"
CAUSES = "10_capstone.ipynb#causes"
_PRINT_GRADIENTS = "Run one step, and print `.grad` for each of `model.named_parameters()`. "


def _trains(loss: Loss, rate: float, causes: set[str], clear: bool = True) -> Callable[..., Any]:
    return lambda model, x, y, steps: (descend(loss, rate, model, x, y, steps, clear), causes)


def _still_wrong(loss: Loss, rate: float, explanation: str) -> Mistake:
    return Mistake(
        id="another-loss",
        title="the gradients are finite, but they are not those of the stated loss",
        explanation=explanation,
        like=_trains(loss, rate, set()),
    )


def _still_nan(explanation: str) -> Mistake:
    return Mistake(
        id="nan-still-made",
        title="backward still sends NaN or inf to the parameters",
        explanation=f"Cleaning `.grad` afterwards would not bring the lost numbers back. {explanation}",
        like=_trains(lambda model, x, y: torch.nan * next(model.parameters()).sum(), 0.1, set()),
    )


def _program(name: str, data: Callable[[], Case], audit: Audit, mistakes: Sequence[Mistake], *hints: str) -> Exercise:
    sound = audit.losses[0], audit.rate
    naming = [
        Mistake(
            id="cause-not-there",
            title="it trains well, but you name a cause that the program did not have",
            explanation="Name a cause only if you saw its evidence in the gradients, and spell it as the table does.",
            like=_trains(*sound, {*audit.causes, "overflow"}),
            lesson=CAUSES,
        ),
        Mistake(
            id="cause-not-named",
            title="it is repaired, but a cause is not named",
            explanation="List every change that the repair needed, and find each in the table of causes.",
            like=_trains(*sound, set()),
            lesson=CAUSES,
        ),
    ]
    return Exercise(
        name=name,
        lesson=METHOD,
        cases=lambda: [data()],
        observe=audit.observe,
        expected=lambda **_: SOUND,
        mistakes=(*mistakes, *naming[: 2 if audit.causes else 1]),
        hints=hints,
    )


def _head_only(model: Any, x: Tensor, y: Tensor) -> Tensor:
    return F.cross_entropy(model[2](model[:2](x).detach()), y)


def _rounded(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return problems.count_error(lambda x: model(x).round(), x, y)  # type: ignore[arg-type]


EXERCISES = (
    _program(
        "house_prices",
        problems.houses,
        Audit([problems.price_error], 0.1, {"broadcast"}),
        [
            _still_wrong(
                lambda model, x, y: (model(x) - y).square().mean(),
                0.1,
                "There should be one error for each house. How many does your loss average?",
            )
        ],
        "Train it, then look at its predictions. How much do they differ from house to house?",
        "Print the shape of every tensor that goes into the loss, and of `errors`.",
        "A column minus a row is a square matrix. Give the predictions and the prices the same shape.",
    ),
    _program(
        "inside_the_ring",
        problems.ring,
        Audit([problems.cross_entropy], 1.0, {"graph-cut"}),
        [
            Mistake(
                id="layer-left-out",
                title="a parameter still gets no gradient",
                explanation="Switching `requires_grad` on again makes a new leaf; it does not join up a graph.",
                like=_trains(_head_only, 1.0, set()),
            )
        ],
        _PRINT_GRADIENTS + "Are they all there?",
        "Follow `grad_fn` back from the loss. Where does the trail end?",
        "`.data` gives the values without their history. Apply `tanh` to the layer's own output.",
    ),
    _program(
        "map_of_towns",
        problems.towns,
        Audit([problems.map_error], 2.0, {"singular-point"}),
        [_still_nan("Which operation is evaluated where it has no finite slope?")],
        "The first loss is finite and the second is not. What happened in between?",
        "Keep the gradient of `squared` with `retain_grad()`. Which entries are not finite?",
        "A town's distance to itself is `sqrt(0)`. Keep zero away from `sqrt`, or use a function that handles it.",
    ),
    _program(
        "three_flowers",
        problems.flowers,
        Audit([problems.cross_entropy], 0.5, {"stale-grad", "loss-misuse"}),
        [
            Mistake(
                id="gradients-pile-up",
                title="each step's `.grad` holds more than that step's gradient",
                explanation="What is in `.grad` just before the second backward?",
                like=_trains(problems.cross_entropy, 0.5, set(), clear=False),
            ),
            _still_wrong(
                lambda model, x, y: F.cross_entropy(model(x).softmax(1), y),
                0.5,
                "Work out one flower's loss by hand, and compare it with what the program computes.",
            ),
        ],
        "At the second step, compare `.grad` with `torch.autograd.grad` of that step's loss.",
        "There is more than one fault. What does `F.cross_entropy` expect to be given?",
        "Clear the gradients at every step, and remember that `F.cross_entropy` takes a softmax itself.",
    ),
    _program(
        "survey_answers",
        problems.survey,
        Audit([problems.cross_entropy], 0.5, set()),
        [
            _still_wrong(
                lambda model, x, y: F.cross_entropy(model(x).softmax(1), y),
                0.5,
                "Compare your gradient, and the original program's, with that of `F.cross_entropy`.",
            )
        ],
        "A loss that stalls is a symptom, not a cause. Put the four questions to it.",
        "Compare one step's gradients with those of `F.cross_entropy(model(x), y)`.",
        "Subtracting a constant from every logit changes no probability. And how well could any model do on this data?",
    ),
    _program(
        "fast_softplus",
        problems.wave,
        Audit([problems.squared_error], 0.1, {"wrong-backward"}),
        [
            _still_wrong(
                lambda model, x, y: model(x).mean(),
                0.01,
                "Test the activation alone with `torch.autograd.gradcheck`, in float64.",
            )
        ],
        "Every gradient is there and finite. Is each right? Ask finite differences, layer by layer.",
        "The last layer's gradient is right and the first layer's is not. What lies between them?",
        "A backward returns the local slope times the incoming gradient.",
    ),
    _program(
        "spring_energy",
        problems.spring,
        Audit([problems.force_error], 0.2, {"missing-create-graph"}),
        [
            _still_wrong(
                lambda model, x, y: problems.force_error(model, x, y, create_graph=False),
                0.2,
                "The loss has two terms. Take the gradient of each alone.",
            )
        ],
        "The loss has two terms. Print each at every step: which one falls?",
        "Print `force.requires_grad`. Can the parameters change the first term, as far as autograd knows?",
        "`force` is itself a gradient. To differentiate it again, its own computation must be recorded.",
    ),
    _program(
        "bird_counts",
        problems.birds,
        Audit([problems.count_error, problems.straight_through_count_error], 0.3, {"non-differentiable", "masked-nan"}),
        [
            Mistake(
                id="no-slope",
                title="every gradient is exactly zero",
                explanation="Nudge a weight a little. Does your loss move at all?",
                like=_trains(_rounded, 0.3, set()),
            ),
            _still_nan("The loss is finite. What does backward multiply by zero?"),
        ],
        _PRINT_GRADIENTS + "Which operation is flat almost everywhere?",
        "Mending the first fault uncovers a second, which it had hidden. Put the four questions again.",
        "Train on the unrounded counts, and take the missing counts out before any arithmetic is done with them.",
    ),
    Written(
        name="write_the_reply",
        hints=(
            "A good reply lets the reader see the cause for themselves.",
            "Give one experiment whose result would have been different, had you been wrong.",
            "Name the program, then give the symptom, the experiment and its result, the mechanism, and the repair.",
        ),
    ),
)
