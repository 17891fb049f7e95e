"""Still figures, drawn by matplotlib on their own white card so that they read in either theme."""

import io
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from whygrad.drawing.compose import FULL_WIDTH
from whygrad.drawing.palette import COLOURS

PAINT = {name: light for name, (light, _) in COLOURS.items()}
_STYLE = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": PAINT["muted"],
    "axes.labelcolor": PAINT["muted"],
    "xtick.color": PAINT["muted"],
    "ytick.color": PAINT["muted"],
    "text.color": PAINT["ink"],
    "legend.frameon": False,
}


@dataclass(frozen=True, kw_only=True)
class StillFigure:
    """`draw(figure, **data)` fills an empty matplotlib figure and returns its text alternative."""

    name: str
    draw: Callable[..., str]
    height: int = 280

    def bundle(self, **data: Any) -> dict[str, str]:
        png = io.BytesIO()
        with style.context(["default", _STYLE]):
            figure = Figure(figsize=(FULL_WIDTH / 100, self.height / 100), layout="constrained")
            alt = self.draw(figure, **data)
            figure.savefig(png, format="png", dpi=150, metadata={"Software": None})
        encoded = b64encode(png.getvalue()).decode()
        # JupyterLab gives a bare PNG no text alternative.
        image = f'<img src="data:image/png;base64,{encoded}" alt="{escape(alt)}" width="{FULL_WIDTH}">'
        return {"text/plain": alt, "text/html": image, "image/png": encoded}
