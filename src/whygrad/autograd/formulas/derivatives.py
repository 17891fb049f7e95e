"""The installed torch's own derivatives.yaml, indexed by the name of the node that each entry generates."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import torch
import yaml

PATH = Path(str(files("torchgen"))) / "packaged" / "autograd" / "derivatives.yaml"
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Entry:
    operator: str  # with its overload: "mul.Tensor"
    differentiable: tuple[str, ...]  # the arguments that get a gradient, in the order of `next_functions`
    text: str
    lineno: int


@cache
def entries() -> dict[str, Entry]:
    """Torch numbers an operator's differentiable overloads in the order of the file: MulBackward0, MulBackward1."""
    source = PATH.read_text(encoding="utf-8")
    lines = source.splitlines()
    document = yaml.compose(source, YAML_LOADER)
    marks = document.value if document else []
    found = {}
    overloads: Counter[str] = Counter()
    for definition, mark in zip(yaml.load(source, YAML_LOADER), marks, strict=True):
        operator = definition["name"].partition("(")[0]
        arguments = [argument.name for argument in torch._C.parse_schema(definition["name"]).arguments]
        text = _without_trailing_comments(lines[mark.start_mark.line : mark.end_mark.line])
        for backend, formulas in definition.get("dispatch", {"Default": definition}).items():
            if differentiable := _differentiable(arguments, formulas):
                stem = node_stem(operator) + ("" if backend == "Default" else backend)
                found[f"{stem}{overloads[stem]}"] = Entry(operator, differentiable, text, mark.start_mark.line + 1)
                overloads[stem] += 1
    return found


def entry_of(node_name: str) -> Entry | None:
    """The copying twin of a view, and an operator's `_foreach_` form, are generated from the operator's entry."""
    foreach = re.fullmatch(r"Foreach(\w+Backward\d+)[A-Za-z]*", node_name)
    return entries().get(node_name) or entries().get(foreach[1] if foreach else node_name.removesuffix("_copy"))


def node_stem(operator: str) -> str:
    words = operator.partition(".")[0].split("_")
    return ("".join(word.title() for word in words) + "Backward").replace("ForwardBackward", "Backward")


def is_composite(operator: str) -> bool:
    """Whether torch runs it as other operators, which leave their own nodes."""
    try:
        return torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{operator}", "CompositeImplicitAutograd")
    except RuntimeError:  # no such operator
        return False


def _differentiable(arguments: list[str], formulas: dict[str, object]) -> tuple[str, ...]:
    with_formula = {
        name.strip()
        for names, formula in formulas.items()
        if names != "name" and str(formula).strip().lower() != "non_differentiable"
        for name in names.split(",")
    }
    return tuple(argument for argument in arguments if argument in with_formula)


def _without_trailing_comments(lines: list[str]) -> str:
    while not lines[-1].strip() or lines[-1].lstrip().startswith("#"):
        lines = lines[:-1]
    return "\n".join(lines)
