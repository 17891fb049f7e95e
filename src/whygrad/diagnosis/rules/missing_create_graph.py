"""A gradient goes into the loss, but was computed without a graph of its own."""

from collections.abc import Iterator

from whygrad.autograd.record import Call, Value
from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import NO_GRAPH, NONE_GRAD, NOT_IN_GRAPH, Run
from whygrad.diagnosis.symptoms.cuts import Cut, consequence, cuts, landings

_TWICE = "marked with @once_differentiable"


def _only_restarts(run: Run, cut: Cut) -> bool:
    """As in `(w - rate * gradient).detach()`: descent by hand, which nothing differentiates."""
    met = [value for call in landings(run, cut) for value in run.outputs(call)]
    return bool(met) and all(
        value.requires_grad and not value.is_leaf and value.node not in run.reached for value in met
    )


def _once_differentiable(run: Run) -> Finding:
    custom = next((call for call in reversed(run.calls) if call.custom), None)
    title = "This Function cannot be differentiated twice"
    what = "Its backward is marked `@once_differentiable`, so the gradient that it gave has no graph to differentiate."
    evidence = (f"a gradient that came through {words.located(custom)} is part of the loss",)
    repair = "Remove the decorator, and write the backward in torch operations on the saved inputs."
    return Finding("missing-create-graph", "problem", custom and custom.source, title, what, evidence, repair)


def _without_graph(run: Run, cut: Cut, gradient: Value, call: Call) -> Finding:
    # What a function computes from `.grad` after its last backward may be only a measure.
    is_last = call.name == "backward" and run.flows[-1].backward.call == call.index
    sure = (cut.whole_term or run.nothing_learns or run.raised("a second time")) and not is_last
    title = "A gradient is part of the loss, but has no graph"
    what = "Without `create_graph=True` a gradient is plain numbers, and the loss treats it as a constant. "
    what += consequence(run, cut)
    what += "" if sure else " That is right for a first-order method, or for a number that you only look at."
    landing = min(landings(run, cut), key=lambda one: one.index, default=call)
    evidence = (
        f"the gradient from {words.located(call)} has no grad_fn: {words.entries(gradient.data)}",
        f"it goes into the loss through {words.located(landing)}",
    )
    repair = "Pass `create_graph=True` to the call that computes the gradient."
    return Finding("missing-create-graph", level(sure), call.source, title, what, evidence, repair)


def find(run: Run) -> Iterator[Finding]:
    if run.raised(_TWICE):
        yield _once_differentiable(run)
    for cut in cuts(run):
        if cut.kind != "gradient" or cut.after is None or not (landings(run, cut) or cut.after in run.losses):
            continue
        made_by = next((one for one in reversed(run.record.backwards) if one.call <= cut.call.index), None)
        if not (made_by and made_by.create_graph) and not _only_restarts(run, cut):
            yield _without_graph(run, cut, cut.after, run.calls[made_by.call] if made_by else cut.call)


RULE = Rule(
    "missing-create-graph",
    "05_kl_div_target",
    3,
    "gradients used without their graph",
    find,
    (_TWICE, "a second time", *NO_GRAPH, NOT_IN_GRAPH, NONE_GRAD),
    leads_to=("freed-graph", "stale-grad"),
)
