"""Backward rules in ordinary mathematics, as rules.yaml states them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import torch
import yaml

from whygrad.autograd.formulas.derivatives import YAML_LOADER


@dataclass(frozen=True)
class Rule:
    forward: str
    backward: Mapping[str, str]  # by letter
    letters: Mapping[str, str] = field(default_factory=lambda: {"self": "x"})  # by torch's name for the argument
    when: Mapping[str, Any] = field(default_factory=dict)
    case: str = ""
    says: str = ""

    def holds_for(self, saved: Mapping[str, Any]) -> bool:
        """A setting that the node did not save cannot contradict the rule."""
        return all(_same(saved.get(setting, wanted), wanted) for setting, wanted in self.when.items())


@cache
def rules() -> dict[str, tuple[Rule, ...]]:
    """By operator, the commonest case first."""
    found: dict[str, tuple[Rule, ...]] = {}
    for fields in yaml.load((files(__package__) / "rules.yaml").read_text(encoding="utf-8"), YAML_LOADER):
        for operator in fields.pop("of").split():
            found[operator] = (*found.get(operator, ()), Rule(**fields))
    return found


@cache
def broadcasting_arguments(operator: str) -> frozenset[str]:
    """The arguments that the operator stretches to the shape of its result."""
    name, _, overload = operator.partition(".")
    if name in ("expand", "addmm", "addmv", "baddbmm"):
        return frozenset({"self"})
    function = getattr(getattr(torch.ops.aten, name), overload or "default")
    if torch.Tag.pointwise not in function.tags and name not in ("rsub", "masked_fill", "where"):
        return frozenset()
    return frozenset(argument.name for argument in function._schema.arguments)


def _same(actual: Any, wanted: Any) -> bool:
    return actual is None if wanted is None else actual == wanted
