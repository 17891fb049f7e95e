"""Runs a function on copies of its inputs, and records it."""

from collections.abc import Callable, Mapping
from typing import Any

from whygrad.autograd.record import Record


def record(function: Callable[..., Any], inputs: Mapping[str, Any], *, detailed: bool = True) -> Record:
    """Calls `function(**copies)`, then backward on its result."""
    raise NotImplementedError
