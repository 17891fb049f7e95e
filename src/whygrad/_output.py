"""Shows a MIME bundle in a notebook, or its plain text anywhere else."""

import sys
from collections.abc import Mapping
from typing import Any


def in_notebook() -> bool:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None


def emit(bundle: Mapping[str, Any]) -> None:
    if in_notebook():
        from IPython.display import display

        display(dict(bundle), raw=True)
    else:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(bundle["text/plain"].encode(encoding, "replace").decode(encoding))
