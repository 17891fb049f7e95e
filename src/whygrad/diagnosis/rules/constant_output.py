"""The result does not depend on it, mathematically."""

from collections.abc import Iterator

from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.residues import hides_constant, residues
from whygrad.diagnosis.run import Run
from whygrad.diagnosis.silences import Silence, silence_evidence, silences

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
        what = "It compares each entry with the others along one dimension. With only one there, the result is always the same."
        evidence = (f"its input has the shape {words.shape(run.inputs(call)[0])}", *evidence[1:])
        repair = (
            "Check `dim`. For one score with a yes-or-no answer, use `sigmoid` or `binary_cross_entropy_with_logits`."
        )
        sure = silence.leaves or call.name == "cross_entropy"
    elif silence.kind == "deadlock":
        title, sure = f"Both factors of {words.operation(call)} are zero", False
        what = "While one factor is zero the product does not depend on the other, so neither ever gets a gradient."
        repair = "Start at least one of them at random values."
    else:
        title, what, repair = f"The loss does not depend on {words.listed(run.record, silence.leaves)}", _WHAT, _REPAIR
        evidence += (_STILL_ZERO,)
    return Finding(
        "constant-output", level(sure), call and call.source, title, what, evidence, repair, not silence.leaves
    )


def find(run: Run) -> Iterator[Finding]:
    yield from (_from_silence(run, one) for one in silences(run) if one.kind in ("lone", "constant", "deadlock"))
    for residue in residues(run):
        if hides_constant(run, residue):
            who = words.listed(run.record, residue.leaves)
            evidence = (
                f"the gradient of {who} is at most {words.number(residue.size)}, which is only rounding",
                f"it cancels in the backward of {words.located(residue.call)}",
                _STILL_ZERO,
            )
            sure = len(residue.leaves) == len(residue.flow.peaks)
            source = residue.call and residue.call.source
            yield Finding(
                "constant-output", level(sure), source, f"The loss does not depend on {who}", _WHAT, evidence, _REPAIR
            )


RULE = Rule("constant-output", "03_sum_of_gradients", 9, "results that cannot change", find)
