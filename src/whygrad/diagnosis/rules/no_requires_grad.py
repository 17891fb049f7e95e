"""It never asked for a gradient, or was frozen."""

from collections.abc import Iterator

from whygrad.autograd.record import Call, Value
from whygrad.diagnosis import words
from whygrad.diagnosis.finding import Finding, Rule, level
from whygrad.diagnosis.run import ASKS_FOR_GRADIENT, NO_GRAPH, NONE_GRAD, Run
from whygrad.diagnosis.sizes import finite, is_discrete
from whygrad.diagnosis.symptoms.escapes import escapes

_CANNOT_ASK = "differentiated Tensors does not require grad"
_ASK = "Call `.requires_grad_()` on it before the forward pass. Inside a module, wrap it in `nn.Parameter`."


def _freezer(run: Run, value: Value) -> Call | None:
    call = run.maker(value)
    return call if call and run.values[value.tensor].requires_grad and not call.written else None


def _finding(
    run: Run, values: list[Value], sure: object, title: str, what: str, repair: str, faint: bool = False
) -> Finding:
    freezer = next(filter(None, (_freezer(run, value) for value in values)), None)
    evidence = [f"`requires_grad` is False for {words.listed(run.record, values)}"] if values else []
    evidence += [f"it was switched off at {words.place(freezer.source)}"] if freezer else []
    if run.losses and not any(loss.requires_grad for loss in run.losses):
        evidence.append("the loss does not require a gradient, so backward cannot start")
    source = freezer.source if freezer else run.first_use(values)
    return Finding("no-requires-grad", level(sure), source, words.sentence(title), what, tuple(evidence), repair, faint)


def _never_asked(run: Run) -> list[Value]:
    """Tensors whose gradient the code plainly expects."""
    start = min((backward.call for backward in run.record.backwards), default=len(run.calls))
    expected = [run.inputs(call)[0] for call in run.calls[start:] if call.name == "grad" and not call.outputs]
    expected += [run.unwatchable] if run.unwatchable and not run.parents(run.unwatchable) else []
    expected = [value for value in expected if value.role != "parameter" and value.index in run.feeding]
    if run.failed and run.raised(_CANNOT_ASK):
        expected += run.inputs(run.failed)[len(run.record.backwards[-1].roots) :][:1]
    late = [run.states[first][0] for first in run.starved]  # asked only after it had been used
    expected += [value for value in late if any(call.name not in ASKS_FOR_GRADIENT for call in run.onward(value))]
    return [value for value in expected if not value.requires_grad and value.index not in run.moving]


def find(run: Run) -> Iterator[Finding]:
    sources = [run.values[index] for index in sorted(run.feeding)]
    idle = [value for value in sources if not value.requires_grad and not is_discrete(value.data)]
    frozen = [
        value for value in idle if value.role == "parameter" or value.tensor in run.optimized or _freezer(run, value)
    ]
    frozen = [value for value in frozen if not run.is_reached(value.tensor)]
    dead = bool(run.losses) and not any(loss.index in run.moving for loss in run.losses) and not escapes(run)
    if asked := _never_asked(run):
        title = f"{words.listed(run.record, asked)} did not ask for a gradient"
        what = "torch records an operation only if one of its inputs requires a gradient at the moment when it runs."
        yield _finding(run, asked, True, title, what, _ASK)
    elif frozen:
        thawed = all(run.states[value.tensor][-1].requires_grad for value in frozen)
        count = len({value.tensor for value in frozen})
        title = f"{words.listed(run.record, frozen)} {'is' if count == 1 else 'are'} frozen"
        what = "A frozen parameter takes part in the forward pass but gets no gradient, so it will never change. "
        what += "Nothing else here can learn." if dead else "That is right if you froze it on purpose."
        if dead or (not thawed and any(call.grad_enabled for value in frozen for call in run.onward(value))):
            yield _finding(
                run,
                frozen,
                dead,
                title,
                what,
                "If it should learn, call `.requires_grad_(True)` on it or on its module.",
            )
    elif dead and not run.starved:
        given = [value for value in idle if value.name and not run.parents(value)]
        what = "torch builds a graph only from tensors that ask for one, and nothing that goes into the loss does."
        yield _finding(
            run,
            given,
            not run.record.backwards[:-1],
            "Nothing requires a gradient",
            what,
            "Find the tensor that should learn. " + _ASK,
        )
    elif loose := [value for value in idle if _acts_as_weight(run, value)]:
        title = f"{words.listed(run.record, loose)} is a plain tensor, not a parameter"
        yield _finding(
            run,
            loose,
            False,
            title,
            "It is used like a weight, but gets no gradient. That is right for a constant.",
            _ASK,
            True,
        )


def _acts_as_weight(run: Run, value: Value) -> bool:
    if value.role in ("attribute", "argument") and not value.data.any():
        # Adding zeros has a point only if they are going to change.
        return all(call.name in ("add", "linear") for call in run.onward(value)) and run.is_bias(value)
    if value.role != "attribute":
        return False
    is_mask = bool(((value.data == 0) | (value.data == 1)).all()) and value.data.sum() < value.data.numel()
    return not is_mask and finite(value.data) and any(call.module is not None for call in run.onward(value))


RULE = Rule("no-requires-grad", "01_leaves", 17, "frozen tensors", find, (*NO_GRAPH, NONE_GRAD))
