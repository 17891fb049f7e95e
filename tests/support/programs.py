"""Loads the programs in tests/diagnose/programs/: one file for each cause, and healthy.py.

A program is a public function. Its arguments are their defaults, or else the usual inputs of that name.
"""

import inspect
import runpy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

FOLDER = Path(__file__).parent.parent / "diagnose" / "programs"


def usual_inputs():
    torch.manual_seed(0)
    return dict(
        x=torch.randn(8, 4),
        y=torch.randn(8, 1),
        labels=torch.tensor([0, 2, 1, 1, 0, 2, 2, 0]),
        flags=torch.tensor([0.0, 1, 1, 0, 1, 0, 0, 1])[:, None],
        w=torch.randn(4, requires_grad=True),
        logits=torch.randn(8, 3, requires_grad=True),
        encoder=nn.Sequential(nn.Linear(4, 4), nn.Tanh()),
        classifier=nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3)),
        regressor=nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 1)),
    )


@dataclass(frozen=True)
class Program:
    cause: str  # or "healthy"
    function: Callable
    inputs: dict
    culprit: int | None  # the line that ends in "# culprit", in the function or in the helpers just above it

    def __str__(self):
        return f"{self.cause}:{self.function.__name__}"


def programs_in(path):
    usual, lines, previous = usual_inputs(), path.read_text().splitlines(), 0
    with warnings.catch_warnings(action="ignore"):  # some use what torch has deprecated, as their authors would
        defined = runpy.run_path(str(path))
    for name, function in defined.items():
        if inspect.isfunction(function) and function.__code__.co_filename == str(path) and not name.startswith("_"):
            body, start = inspect.getsourcelines(function)
            own, previous = range(previous, start + len(body) - 1), start + len(body) - 1
            parameters = inspect.signature(function).parameters
            inputs = {key: usual[key] if one.default is one.empty else one.default for key, one in parameters.items()}
            culprit = next((index + 1 for index in own if lines[index].endswith("# culprit")), None)
            yield Program(path.stem.replace("_", "-"), function, inputs, culprit)


def all_programs(folder=FOLDER):
    return [program for path in sorted(folder.glob("*.py")) for program in programs_in(path)]
