"""check, examples, hint, solution and progress."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from whygrad._folders import learner_folder, shipped_course, solutions_withheld
from whygrad._output import emit
from whygrad.checking import RESULT_TYPE, progress_file
from whygrad.checking.describe import kind
from whygrad.checking.exercise import Cases, Exercise, Written
from whygrad.checking.judge import Verdict, fresh_cases, judge
from whygrad.checking.worked_answer import worked_answer
from whygrad.drawing import progress_table
from whygrad.drawing.cards import Card, lab_link
from whygrad.lessons import LESSONS, catalogue

_outside: dict[str, Exercise] = {}  # so that hint("name") finds an instructor's own exercise
_hints_given: Counter[str] = Counter()


class NotPassed(AssertionError):
    """Takes the marks from an nbgrader test cell, and shows no source, which could be a hidden test."""

    def __init__(self, message: str, shown: str) -> None:
        super().__init__(message)
        self.shown = shown

    def _render_traceback_(self) -> list[str]:
        return [self.shown]


def _find(exercise: str | Exercise, outside: Mapping[str, Exercise]) -> Exercise | Written:
    if isinstance(exercise, Exercise):
        _outside[exercise.name] = exercise
        return exercise
    name = getattr(exercise, "__name__", exercise)  # forgives the function in place of its name
    if not isinstance(name, str):
        raise TypeError(f"Give the exercise's name in quotes, not {kind(name)}.")
    return outside.get(name) or catalogue.find("exercises", name)[1]


def _find_automatic(exercise: str | Exercise, outside: Mapping[str, Exercise]) -> Exercise:
    found = _find(exercise, outside)
    if isinstance(found, Written):
        raise ValueError(f'{found.name} is a written question. Compare your answer with solution("{found.name}").')
    return found


def _verdict(exercise: Exercise, answer: Any, hidden: Cases | None, namespace: Mapping[str, Any]) -> Verdict:
    answer = namespace.get(exercise.name) if answer is None else answer
    if answer is None:
        advice = f"Run the cell that defines `{exercise.name}`, and see that it ends with no error."
        return Verdict("not-attempted", "not defined yet", advice)
    if not callable(answer):
        advice = "Has a later line reused the name? Run the answer's cell again."
        return Verdict("error", f"it is {kind(answer)}, and should be a function", advice)
    try:
        return judge(exercise, answer, hidden)
    except KeyboardInterrupt:
        return Verdict("error", "the check was interrupted", "Run this cell again.")
    except Exception as error:
        # The message of an error in a hidden test could quote that test.
        cause = type(error).__name__ if hidden else f"{type(error).__name__}: {error}"
        advice = "Restart the kernel and run the cells again. If it stays, tell the author of the exercise."
        return Verdict("error", f"the check's own cases or reference failed ({cause})", advice)


def _card(exercise: Exercise, verdict: Verdict, lesson: str | None) -> Card:
    headline = f"{exercise.name}: {verdict.summary}."
    if verdict.outcome == "passed":
        return Card("leaf", f"✓ {headline}")
    closing = f'For a nudge, run `hint("{exercise.name}")`.' if exercise.hints else ""
    if verdict.outcome == "not-attempted":
        return Card("muted", f"○ {headline}", verdict.explanation, closing=closing)
    link = ("Reread this part of the lesson", f"../../notebooks/{lab_link(lesson)}") if lesson else None
    return Card("bad", f"✗ {headline}", verdict.explanation, verdict.evidence, link, closing)


def check(exercise: str | Exercise, answer: Callable[..., Any] | None = None, *, hidden: Cases | None = None) -> None:
    """Tries your answer to an exercise and says what it found. Raises AssertionError unless it passes.

    The answer is the function named as the exercise, unless one is given. `hidden` is a function that returns
    other cases to try in place of the visible ones; their values are never shown.
    """
    found = _find_automatic(exercise, {})  # no earlier cell may choose what a name is checked against
    verdict = _verdict(found, answer, hidden, sys._getframe(1).f_globals)
    mistake = verdict.mistake
    lesson = (mistake and mistake.lesson) or found.lesson
    card = _card(found, verdict, lesson)
    result = {
        "version": 1,
        "exercise": found.name,
        "outcome": verdict.outcome,
        "hidden": hidden is not None,
        "mistake": mistake and mistake.id,
        "summary": verdict.summary,
        "title": mistake and mistake.title,
        "lesson": lesson,
    }
    emit({**card.bundle(), RESULT_TYPE: result})

    run_by_nbgrader = os.environ.get("NBGRADER_EXECUTION")
    if run_by_nbgrader != "autograde" and hidden is None and verdict.outcome != "not-attempted":
        with suppress(OSError):  # the working folder may have been deleted
            progress_file.record(learner_folder(Path.cwd()), found.name, verdict.outcome == "passed")
    if verdict.outcome != "passed":
        # Validate shows the traceback alone; everywhere else the card stands right above it.
        shown = card.text() if run_by_nbgrader == "validate" else f"{found.name} is not passed yet."
        raise NotPassed(card.text(), shown)


def examples(name: str | Exercise) -> list[dict[str, Any]]:
    """Fresh copies of the inputs that `check` tries, to experiment with: `my_answer(**examples(name)[0])`."""
    return [dict(case) for case in fresh_cases(_find_automatic(name, _outside).cases)]


def _say(markdown: str) -> None:
    emit({"text/plain": markdown.replace("**", "", 2), "text/markdown": markdown})


def hint(name: str | Exercise) -> None:
    """Shows the next hint for an exercise. After the last, shows them all."""
    found = _find(name, _outside)
    hints = [f"**Hint {number} of {len(found.hints)}.** {text}" for number, text in enumerate(found.hints, 1)]
    given = _hints_given[found.name]
    _hints_given[found.name] += 1
    for text in hints[given : given + 1] or hints or [f"{found.name} has no hints."]:
        _say(text)


def solution(name: str | Exercise) -> None:
    """Shows a worked answer with its reasoning, or for a written question a model answer and its marking guide."""
    found = _find(name, _outside)
    lesson = next((lesson for lesson, entry in catalogue.everything("exercises") if entry is found), None)
    if solutions_withheld(learner_folder(Path.cwd())):
        _say(f'**Your instructor has turned solutions off for this assignment.** Try `hint("{found.name}")`.')
    elif lesson is None:
        _say(f"**whygrad has no solution for `{found.name}`.** It is your instructor's own exercise.")
    else:
        notebook = shipped_course() / "solutions" / lesson.id / str(lesson.exercise_file)
        _say(f"**A worked answer to `{found.name}`**\n\n{worked_answer(notebook, found.name)}")


def _standings(folder: Path) -> tuple[list[progress_table.Standing], str]:
    try:
        states, notice = progress_file.read(folder), ""
    except progress_file.UnreadableProgress as error:
        states, notice = {}, str(error)
    if not notice and (kept := progress_file.set_aside(folder)):
        notice = f"A damaged progress file was set aside as {kept[-1].name}. Run your checks again to refill this one."
    standings, is_release = [], (folder / "exercises").is_dir()
    for lesson in LESSONS.values():
        names = [entry.name for entry in catalogue.entries(lesson, "exercises") if isinstance(entry, Exercise)]
        if names and (not is_release or (folder / "exercises" / lesson.id).is_dir() or states.keys() & names):
            address = f"../exercises/{lesson.id}/{lesson.exercise_file}"
            standings.append(progress_table.Standing(lesson.id, address, {n: states.pop(n, "open") for n in names}))
    if states:
        standings.append(progress_table.Standing("other exercises", None, states))
    return standings, notice


def progress_text(folder: Path) -> str:
    return progress_table.progress_text(*_standings(learner_folder(folder)))


def progress() -> None:
    """Shows which exercises you have passed and tried, and which is next."""
    found = _standings(learner_folder(Path.cwd()))
    emit({"text/plain": progress_table.progress_text(*found), "text/html": progress_table.progress_html(*found)})
