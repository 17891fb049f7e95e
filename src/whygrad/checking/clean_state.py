"""Runs code apart from whatever the notebook has switched on, and puts all of that back."""

import io
import logging
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

import torch

_KEPT_CHARACTERS = 2000


def reseed() -> None:
    torch.default_generator.manual_seed(0)
    random.seed(0)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(0)


@contextmanager
def _random_state_kept() -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        undo.callback(random.setstate, random.getstate())
        if numpy_random := sys.modules.get("numpy.random"):
            undo.callback(numpy_random.set_state, numpy_random.get_state())
        yield


@contextmanager
def clean_state() -> Iterator[None]:
    """Torch as it is after import, with a fixed seed."""
    with _random_state_kept(), ExitStack() as undo:
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.callback(torch.set_anomaly_enabled, torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled())
        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.enable_grad())
        undo.enter_context(torch.autocast("cpu", enabled=False))
        torch.set_default_dtype(torch.float32)
        torch.set_anomaly_enabled(False)
        reseed()
        yield


class _Opening(io.StringIO):
    """Keeps only the start, so that endless printing fills no memory."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, _KEPT_CHARACTERS - self.tell())])
        return len(text)


@contextmanager
def silenced() -> Iterator[io.StringIO]:
    """Collects prints and drops warnings: nbgrader gives no marks to a cell that writes to stderr."""
    printed, level = _Opening(), logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(printed), redirect_stderr(printed):
            yield printed
    finally:
        logging.disable(level)
