"""Finds a lesson's exercises, predictions, widgets and figures by name."""

from collections.abc import Iterator
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

from whygrad.lessons import LESSONS, Lesson

Part = Literal["exercises", "predictions", "widgets", "figures"]


def entries(lesson: Lesson, part: Part) -> tuple[Any, ...]:
    """What `lessons/<lesson>/<part>` lists under its own name in capitals, such as EXERCISES."""
    module = f"{lesson.package}.{part}"
    return tuple(getattr(import_module(module), part.upper())) if find_spec(module) else ()


def everything(part: Part) -> Iterator[tuple[Lesson, Any]]:
    return ((lesson, entry) for lesson in LESSONS.values() for entry in entries(lesson, part))


def find(part: Part, name: str) -> tuple[Lesson, Any]:
    names = []
    for lesson, entry in everything(part):
        if entry.name == name:
            return lesson, entry
        names.append(entry.name)
    near = get_close_matches(str(name), names)
    advice = (
        f"Did you mean {' or '.join(map(repr, near))}?" if near else f"Give a name in quotes, such as {names[0]!r}."
    )
    raise ValueError(f"None of the course's {part} is named {name!r}. {advice}")


def preload() -> None:
    """Imports every exercise, for a process that forks graders."""
    list(everything("exercises"))
