"""Every value sits on a flat part of a function."""

import math
from collections.abc import Iterator

from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import Run
from whygrad.diagnosis.symptoms.silences import Silence, gain, is_penalty, silence_evidence, silences

_REPAIRS = {
    "Relu": (
        "Start with inputs on both sides of zero (check the bias and the learning rate), "
        "or use `leaky_relu` or `softplus`."
    ),
    "Sigmoid": (
        "Bring its inputs near zero by scaling the data or the weights. Before a loss, use the `with_logits` form."
    ),
    "Tanh": "Bring its inputs near zero by scaling the data or the weights.",
    "Softmax": "Bring the scores closer together: scale them down, or raise the temperature.",
}
_GENERAL = "Start inside the range where it has a slope, or use a smooth bound such as `sigmoid` or `softplus`."


def _finding(run: Run, silence: Silence) -> Finding | None:
    call, name = silence.call, silence.flow.name_of(silence.step)
    penalty = is_penalty(run, call) and name not in ("Sigmoid", "Tanh", "Softmax")
    content = silence.flow.loss < 1e-3  # nothing is left to learn
    if not silence.leaves and (
        penalty or content or silence.step.incoming[0] is None or silence.step.incoming[0].numel() < 4
    ):
        return None
    passed = gain(silence.step)
    several = any(one is not None and one.numel() > 1 for one in silence.step.incoming)
    sure = silence.leaves and passed < 1e-5 and not content and not penalty and (several or silence.total)
    amount = "nothing" if passed == 0 or passed > 0.1 else f"only {words.number(passed)} of the gradient"
    what = f"Where a function is flat, its derivative is zero or nearly so, and backward lets {amount} through. "
    if penalty:
        what += "That is right for a margin or a limit that is already met."
    else:
        what += "What comes before it cannot learn by this path."
        what += " The loss is near zero, so there may be nothing left to learn." if content else ""
    title = (
        f"{'Every' if passed < 1e-3 or passed > 0.1 else 'Nearly every'} value is on a "
        f"flat part of {words.operation(call)}"
    )
    faint = not silence.leaves or 1e-3 < passed < 0.1
    return Finding(
        "saturated",
        level(sure),
        call and call.source,
        title,
        what,
        silence_evidence(run, silence),
        _REPAIRS.get(name, _GENERAL),
        faint,
    )


def _fading(run: Run) -> Iterator[Finding]:
    """No one layer is flat, but each takes its share."""
    for flow in run.finished_flows[:1]:
        sizes = {leaf: size for leaf, size in flow.peaks.items() if size > 0}
        if not sizes or not flow.is_finite or min(sizes.values()) > 1e-6 * max(sizes.values()):
            continue
        leaf = min(sizes, key=sizes.__getitem__)
        squashes = [
            step for step, _ in flow.towards_loss(flow.node_of(leaf)) if flow.name_of(step) in ("Sigmoid", "Tanh")
        ]
        if len(squashes) >= 4 and math.prod(map(gain, squashes)) < 1e-4 and (call := flow.call_of(squashes[-1])):
            evidence = (
                f"the gradient of {words.named(run.record, run.values[leaf])} is at most {words.number(sizes[leaf])}, "
                f"against {words.number(max(sizes.values()))} elsewhere",
            )
            what = f"It passes {len(squashes)} of them on its way, and each lets only a fraction through."
            repair = "Use `relu` or `gelu`, or add skip connections or normalisation."
            yield Finding(
                "saturated",
                "note",
                call.source,
                f"The gradient fades through {words.operation(call)}",
                what,
                evidence,
                repair,
            )


def find(run: Run) -> Iterator[Finding]:
    found = [one for silence in silences(run) if silence.kind == "flat" and (one := _finding(run, silence))]
    yield from sorted(found, key=lambda one: (one.level != "problem", one.faint))[:1] or _fading(run)


RULE = Rule("saturated", "07_nan_gradients", 10, "flat activations", find)
