"""`argmax`, `round`, a comparison or an integer cast stands between the loss and what should learn."""

from collections.abc import Iterator

from whygrad.autograd.record import Call
from whygrad.diagnosis import words
from whygrad.diagnosis.cuts import consequence, cut_evidence, cuts
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import NO_GRAPH, NONE_GRAD, NOT_IN_GRAPH, Run
from whygrad.diagnosis.silences import Silence, is_penalty, silence_evidence, silences
from whygrad.diagnosis.sizes import mass

_REFUSALS = ("derivative for", "only Tensors of floating point", "Only Tensors of floating point")
_REPAIR = (
    "Train on a smooth stand-in, such as `softmax` for `argmax` or `sigmoid` for a threshold, and keep the hard version "
    "for measuring. If forward must be hard, go straight through: `x + (hard - x).detach()`."
)


def _title(call: Call | None) -> str:
    return words.sentence(f"{words.operation(call)} has no useful derivative")


def find(run: Run) -> Iterator[Finding]:
    if run.failed and run.raised(*_REFUSALS):
        node = run.record.backwards[-1].failed_node if run.record.backwards else None
        made = None if node is None else run.record.nodes[node].call
        call = run.failed if made is None else run.calls[made]
        what = (
            "torch has no derivative for it."
            if made is not None
            else "Only floating-point tensors can have a gradient."
        )
        repair = _REPAIR if made is not None else "Make it a float first: write `1.0` for `1`, or call `.float()`."
        title = _title(call) if made is not None else "Whole numbers have no gradient"
        kinds = ", ".join(words.dtype_name(value.data) for value in run.inputs(call)) or "whole numbers"
        yield Finding(
            "non-differentiable",
            "problem",
            call.source,
            title,
            what,
            (f"{words.located(call)} was given {kinds}",),
            repair,
        )
    for cut in cuts(run):
        if cut.kind == "discrete" and (cut.starved or cut.whole_term):
            what = (
                "It gives whole numbers or truth values. A small change of its input does not move them, so torch ends "
            )
            what += f"the graph here. {consequence(run, cut)}"
            sure = cut.starved and run.nothing_learns
            title = (
                _title(cut.call)
                if cut.call.name not in ("max", "min", "topk", "sort")
                else f"The indices from {words.operation(cut.call)} have no derivative"
            )
            yield Finding(
                "non-differentiable", level(sure), cut.call.source, title, what, cut_evidence(run, cut), _REPAIR
            )
    for silence in silences(run):
        if silence.kind == "staircase" and (
            silence.leaves or is_penalty(run, silence.call) or _input_gets_nothing(silence)
        ):
            call, name = silence.call, silence.flow.name_of(silence.step)
            what = "Its result does not change when its input changes a little, so its derivative is zero and backward sends on only zeros."
            title, repair = _title(call), _REPAIR
            if name in ("Normal", "Bernoulli", "Poisson"):
                what = "A random draw passes no gradient to the numbers that shape its distribution."
                repair = "Draw the noise apart, as in `mean + std * torch.randn_like(std)`, or use a distribution's `rsample`."
            elif call and call.name == "autograd.grad":
                title = "This gradient is a sign, and a sign has no useful derivative"
                what += " The zeros are correct: the gradient of `abs` or of an L1 loss is +1 or -1."
                repair = "If the second derivative matters, use a loss that curves, such as `mse_loss`."
            sure = silence.total and not (call and call.name == "autograd.grad")
            yield Finding(
                "non-differentiable",
                level(sure),
                call and call.source,
                title,
                what,
                silence_evidence(run, silence),
                repair,
                not silence.leaves,
            )


def _input_gets_nothing(silence: Silence) -> bool:
    """In `sign(x) * x.abs()` or a straight-through estimator, the input has another way to the loss."""
    steps = [silence.flow.steps.get(edge.node) for edge in silence.flow.record.nodes[silence.step.node].edges if edge]
    return not any(mass(*step.incoming) for step in steps if step) and not (
        silence.call and silence.call.name == "autograd.grad"
    )


RULE = Rule(
    "non-differentiable",
    "06_cut_graphs",
    11,
    "steps with no derivative",
    find,
    (*_REFUSALS, *NO_GRAPH, NOT_IN_GRAPH, NONE_GRAD),
)
