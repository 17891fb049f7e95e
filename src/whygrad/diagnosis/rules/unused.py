"""It takes no part in the result."""

from collections.abc import Iterator

from whygrad.autograd.record import Call, Value
from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import NO_GRAPH, NONE_GRAD, NOT_IN_GRAPH, Run
from whygrad.diagnosis.symptoms.cuts import cuts
from whygrad.diagnosis.symptoms.silences import silence_evidence, silences


def _dead_end(run: Run, leaves: list[Value]) -> Call | None:
    """The last call to compute something from these leaves."""
    behind, last = {value.index for leaf in leaves for value in run.states[leaf.tensor]}, None
    for call in run.calls:
        made = [value.index for value in run.outputs(call) if value.requires_grad and not value.is_leaf]
        if made and behind.intersection(call.inputs):
            behind.update(made)
            last = call
    return last


def _left_out(run: Run) -> Iterator[Finding]:
    for silence in silences(run):
        if silence.kind == "left-out":
            title = f"The loss does not use {words.listed(run.record, silence.leaves)}"
            what = (
                "What it computes goes into a larger tensor, but the loss reads only other parts of that tensor. "
                "So its gradient is zero, and it never learns."
            )
            repair = "Check the indices and slices between this line and the loss, and any later assignment."
            source = silence.call and silence.call.source
            yield Finding(
                "unused", level(silence.total), source, title, what, silence_evidence(run, silence)[1:], repair
            )


def _linear_in(run: Run, leaves: list[Value]) -> Iterator[Finding]:
    """They went into a first derivative, whose own graph does not lead back to them."""
    for call in run.calls_to_loss("autograd.grad"):
        if asked := [leaf for leaf in leaves if leaf.index in call.inputs]:
            who = words.listed(run.record, asked)
            what = (
                f"What was differentiated is linear in {who}, so the second derivative is zero "
                "and torch builds no path for it."
            )
            evidence = (f"the gradient from {words.located(call)} has a graph, but no path in it leads to {who}",)
            repair = (
                "If zero is what you expect, pass `materialize_grads=True`. If not, put a "
                "curved function such as `tanh` in."
            )
            yield Finding("unused", "problem", call.source, f"This gradient does not use {who}", what, evidence, repair)


def _never_used(run: Run, unused: list[Value]) -> Finding:
    who, last, maker = words.listed(run.record, unused), _dead_end(run, unused), run.maker(unused[0])
    evidence = [f"no path leads from the loss to {who}"]
    if maker and not unused[0].is_leaf and not last:
        evidence.append(f"{words.located(maker)} made a new tensor, and nothing was computed from that one")
        repair = "Ask for the gradient of the tensor that the forward pass used, and index or reshape the answer."
    elif last:
        evidence.append(f"the result of {words.located(last)} depends on it, but never reaches the loss")
        repair = "Use that result: check that it is assigned, returned and added to the loss."
    else:
        evidence.append("no operation on the way to the loss was given it")
        repair = "Call the layer or use the tensor on the way to the loss. If it is left over, delete it."
    sure = run.nothing_learns or run.raised(NOT_IN_GRAPH)
    what = "Backward visits only what the loss was computed from, so nothing else gets a gradient."
    what += "" if sure else " That is right for a part that this step is not meant to train."
    source = last.source if last else run.first_use([])
    return Finding("unused", level(sure), source, f"The loss does not use {who}", what, tuple(evidence), repair)


def find(run: Run) -> Iterator[Finding]:
    yield from _left_out(run)
    claimed = {leaf.tensor for cut in cuts(run) for leaf in cut.starved}
    starved = [leaf for first, leaf in run.starved.items() if first not in claimed and (leaf.name or run.record.error)]
    if run.raised(NOT_IN_GRAPH):
        yield from _linear_in(run, starved)
    if unused := [leaf for leaf in starved if not any(one.index in run.feeding for one in run.states[leaf.tensor])]:
        yield _never_used(run, unused)


RULE = Rule("unused", "06_cut_graphs", 14, "unused parameters", find, (*NO_GRAPH, NOT_IN_GRAPH, NONE_GRAD))
