"""Finds the learner's own line, and the module that is running, on Python's stack."""

import sys
import sysconfig
from functools import lru_cache
from pathlib import Path
from types import FrameType

import torch

_PACKAGE = Path(__file__).parent.parent
_MACHINERY = tuple(str(folder) for folder in (Path(torch.__file__).parent, _PACKAGE / "autograd"))
_LIBRARIES = (*{sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}, "<frozen")
_MODULE_CALL = torch.nn.Module._call_impl.__code__


@lru_cache(maxsize=4096)
def is_learners(filename: str, home: str | None = None) -> bool:
    """`home` is the file of the function under study, which is the learner's wherever it is installed."""
    if filename.startswith(_MACHINERY):
        return False
    return filename == home or not (filename.startswith(_LIBRARIES) or "site-packages" in filename)


def caller(base: FrameType, home: str | None) -> tuple[FrameType | None, torch.nn.Module | None]:
    """The innermost frame of the learner's code, and the innermost running module, above `base`."""
    own, module = None, None
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame is not base and (own is None or module is None):
        code = frame.f_code
        if code is _MODULE_CALL:
            if module is None:
                module = frame.f_locals["self"]
        elif own is None and is_learners(code.co_filename, home):
            own = frame
        frame = frame.f_back
    return own, module


def outermost(frame: FrameType, base: FrameType, home: str | None) -> FrameType:
    """The first frame of the learner's code that led to `frame`."""
    found, above = frame, frame.f_back
    while above is not None and above is not base:
        if is_learners(above.f_code.co_filename, home):
            found = above
        above = above.f_back
    return found
