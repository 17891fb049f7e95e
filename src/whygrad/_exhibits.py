"""explore, predict and figure: what the lessons show."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from whygrad._output import emit
from whygrad.checking.clean_state import clean_state
from whygrad.drawing.svg import Picture
from whygrad.lessons import catalogue
from whygrad.widgets.explorer import Explorer, ExplorerView
from whygrad.widgets.live import live_bundle
from whygrad.widgets.prediction import PredictionView


def run_apart(function: Callable[..., Any], **values: Any) -> Any:
    """Whatever the learner has switched on, and with torch's warnings about the very thing shown kept quiet."""
    with clean_state(), warnings.catch_warnings(action="ignore"):
        return function(**values)


def render(explorer: Explorer, /, **values: Any) -> Picture:
    return explorer.draw(run_apart(explorer.compute, **values))


def explore(name: str) -> None:
    """Shows one of the lessons' widgets."""
    _, explorer = catalogue.find("widgets", name)
    view = ExplorerView(explorer, partial(render, explorer))
    emit(live_bundle(view, view.shown.still()))


def predict(name: str) -> None:
    """Asks you to commit to an answer before the lesson shows it."""
    _, prediction = catalogue.find("predictions", name)
    emit(live_bundle(PredictionView(prediction, partial(run_apart, prediction.run)), prediction.still()))


def figure(name: str, /, **data: Any) -> None:
    """Draws one of the lessons' still figures from the data that you give it."""
    emit(catalogue.find("figures", name)[1].picture(**data).still())
