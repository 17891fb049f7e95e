"""It takes no part in the result."""

from collections.abc import Iterator

from whygrad.autograd.record import Call, Value
from whygrad.diagnosis import words
from whygrad.diagnosis.cuts import cuts
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import NO_GRAPH, NONE_GRAD, NOT_IN_GRAPH, Run


def _dead_end(run: Run, leaves: list[Value]) -> Call | None:
    """The last call to compute something from these leaves."""
    behind, last = {value.index for leaf in leaves for value in run.states[leaf.tensor]}, None
    for call in run.calls:
        made = [value.index for value in run.outputs(call) if value.requires_grad and not value.is_leaf]
        if made and behind.intersection(call.inputs):
            behind.update(made)
            last = call
    return last


def find(run: Run) -> Iterator[Finding]:
    claimed = {leaf.tensor for cut in cuts(run) for leaf in cut.starved}
    unused = [leaf for first, leaf in run.starved.items() if first not in claimed and (leaf.name or run.record.error)]
    unused = [leaf for leaf in unused if not any(state.index in run.feeding for state in run.states[leaf.tensor])]
    if not unused:
        return
    who, last = words.listed(run.record, unused), _dead_end(run, unused)
    evidence = [f"no path leads from the loss to {who}"]
    if last:
        evidence.append(f"the result of {words.located(last)} depends on it, but never reaches the loss")
        repair = "Use that result: check that it is assigned, returned and added to the loss."
    else:
        evidence.append("no operation on the way to the loss was given it")
        repair = "Call the layer or use the tensor on the way to the loss. If it is left over, delete it."
    what = "Backward visits only what the loss was computed from, so its `.grad` stays None and it never learns."
    what += "" if run.nothing_learns else " That is right for a part that this step is not meant to train."
    source = last.source if last else run.first_use([])
    yield Finding(
        "unused", level(run.nothing_learns), source, f"The loss does not use {who}", what, tuple(evidence), repair
    )


RULE = Rule("unused", "06_cut_graphs", 14, "unused parameters", find, (*NO_GRAPH, NOT_IN_GRAPH, NONE_GRAD))
