"""The result does not depend on it, mathematically."""

from collections.abc import Iterator

from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import NO_GRAPH, Run
from whygrad.diagnosis.symptoms.cuts import cuts
from whygrad.diagnosis.symptoms.residues import Residue, hides_constant, residues
from whygrad.diagnosis.symptoms.silences import Silence, silence_evidence, silences

_STILL_ZERO = "replayed in float64 from other values, the gradient is still zero"
_WHAT = (
    "The graph is whole and the gradient is correct: whatever the values are, this computation cancels their effect."
)
_REPAIR = (
    "Look for a sum or a mean of something normalised, a factor of zero, or a value that is subtracted from itself."
)


def _from_silence(run: Run, silence: Silence) -> Finding:
    call, evidence = silence.call, silence_evidence(run, silence)
    sure: object = silence.total
    if silence.kind == "lone" and call:
        title = words.sentence(f"{words.operation(call)} runs over a single element")
        what = (
            "It compares each entry with the others along one dimension. With only one "
            "there, the result is always the same."
        )
        evidence = (f"its input has the shape {words.shape(run.inputs(call)[0])}", *evidence[1:])
        repair = (
            "Check `dim`. For one score with a yes-or-no answer, use `sigmoid` or `binary_cross_entropy_with_logits`."
        )
        sure = silence.leaves or call.name == "cross_entropy"
    elif silence.kind == "deadlock":
        title, sure = f"Both factors of {words.operation(call)} are zero", False
        what = "While one factor is zero the product does not depend on the other, so neither ever gets a gradient."
        repair = "Start at least one of them at random values."
    elif silence.kind == "empty":
        title, sure = "An empty selection passes on no gradient", False
        what = (
            "A tensor here has no entries, so no number reaches the loss by this path. That is "
            "right for a batch with no such case."
        )
        repair = "Check the mask or the slice."
    else:
        title, what, repair = f"The loss does not depend on {words.listed(run.record, silence.leaves)}", _WHAT, _REPAIR
        evidence += (_STILL_ZERO,)
    # One redundant parameter, such as a bias that both sides of a difference share, does no harm.
    spare = silence.kind == "constant" and all(map(run.is_bias, silence.leaves))
    faint = bool(spare or not silence.leaves)
    return Finding("constant-output", level(sure), call and call.source, title, what, evidence, repair, faint)


def _from_residue(run: Run, residue: Residue) -> Finding:
    who = words.listed(run.record, residue.leaves)
    evidence = (
        f"the gradient of {who} is at most {words.number(residue.size)}, which is only rounding",
        f"it cancels in the backward of {words.located(residue.call)}",
        _STILL_ZERO,
    )
    sure, source = len(residue.leaves) == len(residue.flow.peaks), residue.call and residue.call.source
    return Finding(
        "constant-output", level(sure), source, f"The loss does not depend on {who}", _WHAT, evidence, _REPAIR
    )


def _constant_gradient(run: Run) -> Iterator[Finding]:
    """The slope of a straight line has no graph even with `create_graph=True`, so it cannot be differentiated."""
    with_graph = {backward.call for backward in run.record.backwards if backward.create_graph}
    for cut in cuts(run) if run.raised(*NO_GRAPH) else ():
        if cut.kind == "gradient" and cut.call.index in with_graph and cut.after:
            what = "What was differentiated is linear, so its gradient depends on nothing, and has no graph."
            evidence = (f"despite `create_graph=True`, the gradient has no grad_fn: {words.entries(cut.after.data)}",)
            repair = "The second derivative is zero. If it should not be, put a curved function such as `tanh` in."
            yield Finding(
                "constant-output", "problem", cut.call.source, "This gradient is a constant", what, evidence, repair
            )


def find(run: Run) -> Iterator[Finding]:
    yield from _constant_gradient(run)
    yield from (_from_silence(run, one) for one in silences(run) if one.kind in ("lone", "empty", "deadlock"))
    found = [(one.call, _from_silence(run, one)) for one in silences(run) if one.kind == "constant"]
    found += [(one.call, _from_residue(run, one)) for one in residues(run) if hides_constant(run, one)]
    # A result that is always zero also silences the weights that it is multiplied by, so the first one is the cause.
    found.sort(key=lambda pair: (pair[1].faint, pair[0].index if pair[0] else 0))
    yield from (finding for _, finding in found[:1])


RULE = Rule("constant-output", "03_sum_of_gradients", 9, "results that cannot change", find, NO_GRAPH)
