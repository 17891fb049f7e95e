"""Writes an operation the way a learner would: `w * x`, `logits[3]`, `softmax(logits, 0)`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from whygrad.autograd.diagrams.glimpse import Glimpse
from whygrad.autograd.formulas.derivatives import entry_of
from whygrad.autograd.record import Call, Ref

_LONGEST = 28
ELIDED = "…"
ABOVE = "↑"  # an operand with no short name, which the arrow from its card stands for
_INFIX = dict(add="+", sub="-", mul="*", div="/", truediv="/", pow="**", matmul="@", mm="@", bmm="@", mv="@")
_INFIX |= dict(gt=">", lt="<", ge=">=", le="<=", eq="==", ne="!=")
_TO_THE_END = 2**63 - 1

Namer = Callable[[int], str]


def of_call(call: Call, name_of: Namer) -> str:
    """`name_of` gives a value's name, or its own expression."""
    operands = [_argument(argument, name_of) for argument in call.args]
    if call.name in ("getitem", "setitem") and len(operands) > 1:
        index = operands[1][1:-1] if isinstance(call.args[1], tuple) else operands[1]
        written = f" = {operands[2]}" if call.name == "setitem" else ""
        return _shortest(lambda base, at: f"{_bracketed(base)}[{at}]{written}", [operands[0], index])
    if call.name in ("data", "grad", "T", "mT"):
        return f"{_bracketed(name_of(call.inputs[0]))}.{call.name}"
    # Settings such as dim=0 are in the node's details; here they would crowd out the operands.
    if call.name.removeprefix("r").removesuffix("_") not in _INFIX and call.name != "where" and call.inputs:
        operands = [name_of(value) for value in call.inputs]
    if "alpha" in call.kwargs or "rounding_mode" in call.kwargs:
        return _called(call.name, [*operands, ELIDED])
    return _written(call.name.removesuffix("()"), operands)


def of_node(node: str, operands: Sequence[str | None], saved: Mapping[str, Any]) -> str:
    """`operands` has a name for each edge that leads somewhere."""
    entry = entry_of(node)
    if entry is None:
        return _called(node.removesuffix("Backward"), [operand for operand in operands if operand])
    operator = entry.operator.partition(".")[0].strip("_").removesuffix("_forward").removeprefix("linalg_")
    named = dict(zip(entry.differentiable, operands, strict=False))
    if operator in ("select", "slice"):
        index = _index(saved)
        return _shortest(lambda base: f"{_bracketed(base)}[{index}]", [operands[0] or ABOVE])
    if (operator in _INFIX or operator == "rsub") and saved.get("alpha", 1) == 1 and "rounding_mode" not in saved:
        pair = ("self", dict(pow="exponent", mm="mat2", bmm="mat2", mv="vec").get(operator, "other"))
        return _written(operator, [named.get(side) or _constant(saved.get(side)) for side in pair])
    return _called(operator, [operand for operand in operands if operand])


def steady_length(text: str) -> int:
    """Counts every constant as five characters, so that a picture holds still while a slider changes one."""
    return len(re.sub(r"(?:^|(?<=[ (]))-?\d[\d.]*(?:e[+-]\d+)?(?![\w:\]])", "00000", text))


def _written(operator: str, operands: Sequence[str]) -> str:
    if operator not in _INFIX and operator.removeprefix("r") in _INFIX:
        operator, operands = operator[1:], operands[::-1]
    if operator in _INFIX and len(operands) == 2:
        return _shortest(lambda a, b: f"{_bracketed(a)} {_INFIX[operator]} {_bracketed(b)}", operands)
    if operator.removesuffix("_") in _INFIX and len(operands) == 2:
        return _shortest(lambda a, b: f"{a} {_INFIX[operator[:-1]]}= {b}", operands)
    return _called(operator, operands)


def _called(operator: str, operands: Sequence[str]) -> str:
    if operator == "neg" and operands:
        return _shortest(lambda a: f"-{_bracketed(a)}", operands[:1])
    shown = operands if len(operands) <= 3 else [*operands[:2], ELIDED]
    return _shortest(lambda *parts: f"{operator}({', '.join(parts)})", shown)


def _shortest(write: Callable[..., str], operands: Sequence[str]) -> str:
    """Leaves out the longest operands until it fits."""
    kept = list(operands)
    while steady_length(text := write(*kept)) > _LONGEST and max(map(len, kept), default=0) > 1:
        kept[kept.index(max(kept, key=len))] = ABOVE
    return text


def _bracketed(operand: str) -> str:
    depth = 0
    for character in operand:
        depth += (character in "([") - (character in ")]")
        if character == " " and not depth:
            return f"({operand})"
    return f"({operand})" if operand.startswith("-") and not operand[1:2].isdigit() else operand


def _argument(argument: Any, name_of: Namer) -> str:
    if isinstance(argument, Ref):
        return name_of(argument.value)
    if isinstance(argument, slice):
        ends = [
            "" if end is None else _argument(end, name_of) for end in (argument.start, argument.stop, argument.step)
        ]
        return ":".join(ends if ends[2] else ends[:2])
    if isinstance(argument, list | tuple):
        members = [_argument(member, name_of) for member in argument[:4]] + [ELIDED] * (len(argument) > 4)
        return f"[{', '.join(members)}]"
    return "..." if argument is Ellipsis else "None" if argument is None else _constant(argument)


def _constant(value: Any) -> str:
    if isinstance(value, Glimpse) and not value.shape and value.numbers:
        value = value.numbers[0]
    return str(value) if isinstance(value, bool) else f"{value:.6g}" if isinstance(value, int | float) else "?"


def _index(saved: Mapping[str, Any]) -> str:
    dim = saved.get("dim")
    if dim is None or dim < -1:
        return ELIDED
    before = "..., " if dim < 0 else ":, " * dim
    if "index" in saved:
        return f"{before}{saved['index']}"
    start, end, step = saved.get("start") or "", saved.get("end", _TO_THE_END), saved.get("step", 1)
    return f"{before}{start}:{'' if end == _TO_THE_END else end}{'' if step == 1 else f':{step}'}"
