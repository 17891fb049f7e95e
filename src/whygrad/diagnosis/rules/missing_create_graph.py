"""A gradient goes into the loss, but was computed without a graph of its own."""

from collections.abc import Iterator

from whygrad.diagnosis import words
from whygrad.diagnosis.cuts import consequence, cuts, landings
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import NO_GRAPH, NONE_GRAD, NOT_IN_GRAPH, Run

_TWICE = "marked with @once_differentiable"


def find(run: Run) -> Iterator[Finding]:
    if run.raised(_TWICE):
        custom = next((call for call in reversed(run.calls) if call.custom), None)
        what = (
            "Its backward is marked `@once_differentiable`, so the gradient that it gave has no graph to differentiate."
        )
        repair = "Remove the decorator, and write the backward in torch operations on the saved inputs."
        evidence = (f"a gradient that came through {words.located(custom)} is part of the loss",)
        yield Finding(
            "missing-create-graph",
            "problem",
            custom and custom.source,
            "This Function cannot be differentiated twice",
            what,
            evidence,
            repair,
        )
    for cut in cuts(run):
        if cut.kind != "gradient" or cut.after is None or not (landings(run, cut) or cut.after in run.losses):
            continue
        earlier = [one for one in run.record.backwards if one.call <= cut.call.index]
        if earlier and earlier[-1].create_graph:
            continue
        call = run.calls[earlier[-1].call] if earlier else cut.call
        what = "Without `create_graph=True` a gradient is plain numbers, and the loss treats it as a constant. "
        what += consequence(run, cut)
        sure = cut.whole_term or run.nothing_learns or run.raised("a second time")
        what += "" if sure else " That is right only for a first-order method."
        evidence = (
            f"the gradient from {words.located(call)} has no grad_fn: {words.entries(cut.after.data)}",
            f"it goes into the loss through {words.located(next(iter(run.onward(cut.after)), call))}",
        )
        title = "A gradient is part of the loss, but has no graph"
        repair = "Pass `create_graph=True` to the call that computes the gradient."
        yield Finding("missing-create-graph", level(sure), call.source, title, what, evidence, repair)


RULE = Rule(
    "missing-create-graph",
    "05_kl_div_target",
    3,
    "gradients used without their graph",
    find,
    (_TWICE, "a second time", *NO_GRAPH, NOT_IN_GRAPH, NONE_GRAD),
)
