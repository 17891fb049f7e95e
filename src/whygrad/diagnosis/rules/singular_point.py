"""The derivative is infinite or undefined at the point where it was asked for."""

from collections.abc import Iterator

from whygrad.autograd.record import Call
from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import Run
from whygrad.diagnosis.sizes import peak
from whygrad.diagnosis.symptoms.blowups import blowup, blowup_evidence

_ILL_DEFINED = "ill-defined"
_ROOT = (
    "A root is infinitely steep at 0, and is not defined below it.",
    "Keep its input above zero: `(x + 1e-8).sqrt()`, or `x.clamp(min=1e-8)` first.",
)
_LOG = (
    "A logarithm is -inf at 0, and is not defined below it.",
    (
        "Use a form that starts from the logits, such as `log_softmax` or `logsigmoid`, or keep "
        "its input positive with `x.clamp(min=1e-8)`."
    ),
)
_DIVIDE = (
    "Dividing by zero has no value and no derivative.",
    "Keep the divisor away from zero, for example by adding `1e-8` to it.",
)
_ARC = (
    "It is infinitely steep at 1 and -1, and is not defined everywhere beyond them.",
    "Keep its input off those points, for example with `x.clamp(-1 + 1e-6, 1 - 1e-6)`.",
)
_POWER = (
    (
        "A power is infinitely steep at 0 if the exponent is below 1, and a fractional power "
        "of a negative number is not defined."
    ),
    "Keep the base above zero, for example with `x.clamp(min=1e-8)`.",
)
_FACTOR = (
    (
        "Its derivative divides by the matrix's singular values or by the gaps between "
        "them, and some of those are zero here."
    ),
    "Ask only for the values (`svdvals`, `eigvalsh`), or separate them by adding a small, uneven diagonal.",
)
_TARGET = (
    "It takes the logarithm of its target, which has no derivative at 0.",
    "Keep the target positive, for example as a `softmax`, or `.detach()` it if it should not learn.",
)
_TOO_FEW = (
    (
        "A mean divides by the number of entries, and a spread by one less. Here that is "
        "zero, or the entries are all equal."
    ),
    "Skip this term when there are too few entries. For a spread of equal ones, use `(x.var() + 1e-8).sqrt()`.",
)
_OTHER = (
    "Its value or its derivative is not defined for these inputs.",
    "Keep its inputs away from that point, or leave such cases out before this line.",
)
_BY_NAME = {
    name: advice
    for group, advice in {
        "sqrt sqrt_ rsqrt norm": _ROOT,
        "log log_ log2 log10 log1p xlogy logit": _LOG,
        "kl_div": _TARGET,
        "mean std var": _TOO_FEW,
        "div div_ rdiv reciprocal normalize cosine_similarity": _DIVIDE,
        "acos arccos asin arcsin atanh arctanh acosh arccosh": _ARC,
        "pow pow_ rpow": _POWER,
        "svd linalg_svd linalg_eigh linalg_eig linalg_qr pinverse linalg_pinv": _FACTOR,
    }.items()
    for name in group.split()
}


def _at(call: Call | None, sure: bool, outcome: str, evidence: tuple[str, ...]) -> Finding:
    what, repair = _BY_NAME.get(call.name, _OTHER) if call else _OTHER
    state = "has no finite derivative at this point" if sure else "is very near a point with no derivative"
    title = words.sentence(f"{words.operation(call)} {state}")
    return Finding("singular-point", level(sure), call and call.source, title, f"{what} {outcome}", evidence, repair)


def _near_misses(run: Run) -> Iterator[Finding]:
    """An epsilon can turn an infinite gradient into one that is merely enormous."""
    for flow in run.finished_flows[:1]:
        leaf = max(flow.peaks, key=flow.peaks.__getitem__, default=None)
        if leaf is None or not flow.is_finite or flow.peaks[leaf] < 1e5 * max(1, flow.loss):
            continue
        for step, sent in flow.towards_loss(flow.node_of(leaf)):
            call = flow.call_of(step)
            if call and call.name in _BY_NAME and peak(sent) > 1e5 * max(map(peak, step.incoming)):
                evidence = (
                    f"into {words.located(call)} goes {words.shown(run.record, run.inputs(call)[0])}",
                    (
                        f"the gradient of {words.named(run.record, run.values[leaf])} reaches "
                        f"{words.number(flow.peaks[leaf])}"
                    ),
                )
                yield _at(call, False, "The gradient is finite here, but enormous.", evidence)
                break


def find(run: Run) -> Iterator[Finding]:
    if run.raised(_ILL_DEFINED) and (node := run.record.backwards[-1].failed_node) is not None:
        yield _at(run.maker_of_node(node), True, "torch refuses to differentiate it.", ())
    found = blowup(run)
    if found is None:
        yield from _near_misses(run)
    elif found.kind == "singular":
        outcome = (
            "Forward already gives a bad value here."
            if found.value
            else "Forward looks fine; the trouble shows only in backward."
        )
        yield _at(found.call, True, outcome, blowup_evidence(run, found))
    elif found.kind == "input" and found.value and not (found.call and found.call.optimizer):
        title = words.sentence(f"{words.named(run.record, found.value)} holds NaN or inf from the start")
        what = "No derivative is defined there, and one bad entry spreads to every gradient that it touches."
        evidence = (words.shown(run.record, found.value), *blowup_evidence(run, found)[-1:])
        repair = (
            "Find where it came from. Replace missing values before any arithmetic, for "
            "example with `torch.nan_to_num`."
        )
        yield Finding("singular-point", "problem", run.first_use([found.value]), title, what, evidence, repair)


RULE = Rule(
    "singular-point", "07_nan_gradients", 8, "points with no derivative", find, (_ILL_DEFINED,), explains_nan=True
)
