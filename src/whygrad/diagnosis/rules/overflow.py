"""An intermediate value left its dtype's range, above or below."""

from collections.abc import Iterator

import torch

from whygrad.autograd.record import Call
from whygrad.diagnosis import words
from whygrad.diagnosis.blowups import blowup, blowup_evidence
from whygrad.diagnosis.finding import Finding, Rule
from whygrad.diagnosis.flow import Flow
from whygrad.diagnosis.run import Run
from whygrad.diagnosis.silences import silence_evidence, silences
from whygrad.diagnosis.sizes import finite, peak

_STABLE = {
    "softmax": "Use `log_softmax` or `cross_entropy`, which never form the tiny probabilities.",
    "sigmoid": "Use `logsigmoid` or `binary_cross_entropy_with_logits`, which never form the tiny probabilities.",
    "prod": "Add logarithms instead of multiplying the factors.",
    "cumprod": "Add logarithms with `cumsum` instead of multiplying the factors.",
}
_LOG_SPACE = (
    "Stay in logarithms: use `log_softmax`, `logsumexp` or `softplus`, or subtract the largest value before `exp`."
)


def _repair(run: Run, call: Call | None, data: torch.Tensor) -> str:
    feeders = [run.maker(one) for one in run.inputs(call)] if call else []
    if data.dtype == torch.float16:
        return "float16 has a very narrow range. Do this step in float32 (`x.float()`), or use bfloat16."
    if any(one and one.name.startswith("exp") and not one.name.startswith("expand") for one in (call, *feeders)):
        return _LOG_SPACE
    general = "Keep the numbers nearer to 1: scale the inputs, work with logarithms, or lower the learning rate."
    return _STABLE.get(call.name, general) if call else general


def _finding(
    run: Run, flow: Flow, call: Call | None, data: torch.Tensor, side: str, what: str, evidence: tuple[str, ...]
) -> Finding:
    limits, dtype = torch.finfo(data.dtype), words.dtype_name(data)
    limit = f"{dtype} ends at {words.number(limits.max)}"
    if side == "small":
        limit = f"{dtype} rounds anything below about {words.number(limits.tiny * limits.eps / 2 or 5e-324)} to zero"
    if flow.precise and finite(*flow.precise.gradients.values()):
        largest = max(map(peak, flow.precise.gradients.values()), default=0)
        evidence += (f"replayed in float64, the gradient is finite, with entries up to {words.number(largest)}",)
    title = words.sentence(f"{what} is too {side} for {dtype}")
    became = "inf" if side == "large" else "exactly 0"
    explanation = f"The true value is an ordinary number, but {limit}. It became {became}, and what was computed from it is wrong."
    return Finding("overflow", "problem", call and call.source, title, explanation, evidence, _repair(run, call, data))


def find(run: Run) -> Iterator[Finding]:
    found = blowup(run)
    if found and found.kind == "range":
        evidence = blowup_evidence(run, found)
        if found.victim:
            evidence = (*evidence[:-1], f"{words.located(found.victim)} then meets that zero", evidence[-1])
        if found.value:
            side = "small" if found.victim else "large"
            yield _finding(
                run,
                found.flow,
                found.call,
                found.value.data,
                side,
                f"a value in {words.operation(found.call)}",
                evidence,
            )
        elif found.step:
            sent = next(one for one in found.step.outgoing if one is not None)
            yield _finding(
                run,
                found.flow,
                found.call,
                sent,
                "large",
                f"the gradient through {words.operation(found.call)}",
                evidence,
            )
    for silence in silences(run):
        if silence.kind == "underflow":
            data = (
                silence.value.data if silence.value else next(one for one in silence.step.outgoing if one is not None)
            )
            what = f"{'a value in' if silence.value else 'the gradient through'} {words.operation(silence.call)}"
            side = "small" if finite(data) else "large"
            yield _finding(run, silence.flow, silence.call, data, side, what, silence_evidence(run, silence))


RULE = Rule("overflow", "02_indexing", 6, "overflow and underflow", find, explains_nan=True)
