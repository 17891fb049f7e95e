"""The lessons, in order. Each has a package here with its exercises, predictions, widgets and figures."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules


@dataclass(frozen=True)
class Lesson:
    id: str  # the notebook's name, and the nbgrader assignment
    title: str
    question: str
    minutes: int
    exercise_file: str | None
    package: str


_found = (import_module(f"{__name__}.{module.name}").LESSON for module in iter_modules(__path__) if module.ispkg)
LESSONS: dict[str, Lesson] = {lesson.id: lesson for lesson in sorted(_found, key=lambda lesson: lesson.id)}
