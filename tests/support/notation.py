"""Evaluates the mathematics that `formula` shows, character for character, so that a test can check it."""

import math
import re

import torch

_SYMBOLS = {"·": "*", "−": "-", "²": "**2", "³": "**3", "^": "**", "ᵀ": ".mT", "√": "sqrt", "≤": "<=", "≥": ">="}
_FROM_TORCH = "exp log sqrt sin cos tan sinh cosh tanh asin acos atan atan2 sigmoid sign round floor ceil trunc abs"


def evaluate(text, letters, dim=None):
    """`dim` is where Σ, Π, mean, largest and smallest run; None is everywhere."""
    code = re.sub(r"\|([^|]+)\|", r"abs(\1)", text)
    code = re.sub(r"(\w+) ([<≤]) (\w+) ([<≤]) (\w+)", r"(\1 \2 \3) & (\3 \4 \5)", code).replace(" = ", " == ")
    code = re.sub(r"(.+) where (.+), else (.+)", r"where(\2, \1, \3)", code)
    for symbol, python in _SYMBOLS.items():
        code = code.replace(symbol, python)
    return _tensor(eval(code, _functions(dim, letters), dict(letters)))


def _tensor(value):
    return value if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=torch.float64)


def _functions(dim, letters):
    def on_tensors(function):
        return lambda *values: function(*map(_tensor, values))

    def reduction(function):
        return lambda x: function(x.flatten(), 0) if dim is None else function(x, dim, keepdim=True)

    reductions = {"Σ": torch.sum, "Π": torch.prod, "mean": torch.mean, "largest": torch.amax, "smallest": torch.amin}
    return {
        **{name: on_tensors(getattr(torch, name)) for name in [*_FROM_TORCH.split(), "where", "outer"]},
        **{name: reduction(function) for name, function in reductions.items()},
        "max": on_tensors(torch.maximum),
        "min": on_tensors(torch.minimum),
        "Φ": torch.special.ndtr,
        "φ": lambda x: torch.exp(-(x**2) / 2) / math.sqrt(2 * math.pi),
        "onehot": lambda t: torch.nn.functional.one_hot(t, letters["x"].shape[-1]),
    }
