"""Why is my PyTorch gradient None, zero, tiny, NaN or wrong?

The names in `__all__` are public. Every submodule is private.
"""

import sys as _sys
from importlib import import_module as _import_module
from typing import Any as _Any

# Loaded on first use, so that checking an exercise pays for no drawing and a command's --help for no torch.
_HOMES = {
    "Exercise": "checking.exercise",
    "Mistake": "checking.exercise",
    "check": "_tutor",
    "diagnose": "_diagnose",
    "examples": "_tutor",
    "explore": "_exhibits",
    "figure": "_exhibits",
    "formula": "_formula",
    "graph": "_graph",
    "hint": "_tutor",
    "jacobian": "_jacobian",
    "predict": "_exhibits",
    "progress": "_tutor",
    "solution": "_tutor",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> _Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whygrad' has no attribute {name!r}")
    return getattr(_import_module(f"whygrad.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: _Any) -> None:
    """Registers %%diagnose. Importing whygrad in a notebook does so too."""

    def diagnose(line: str, cell: str) -> _Any:
        """Run this cell once, and explain what is wrong with its gradients."""
        return _import_module("whygrad._diagnose").diagnose_cell(shell, line, cell)

    shell.register_magic_function(diagnose, "cell")


if "IPython" in _sys.modules and (_shell := _sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
