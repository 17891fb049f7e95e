"""Who handed a file in, as Canvas and Moodle write it into its name."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from whygrader import storage

_MOODLE = re.compile(r"(?P<name>.*?)_(?P<number>\d+)_assignsubmission_(?:file|[a-z]+)_?(?P<file>.*)")
_CANVAS_ANONYMOUS = re.compile(r"(?i)(?:late_)?anon_(?:late_)?([a-z0-9]{5})_(?:late_)?(?:(\d+)_|(?=text\.|link\.))(.+)")
_CANVAS_IDS = re.compile(r"(?:^|(?<=_))(?=([1-9][0-9]*)_(?:([1-9][0-9]*)_(.+)|((?:text|link)\.html))$)")
_LONGEST_ID_BYTES = 100


@dataclass(frozen=True)
class Sender:
    student: str  # nbgrader's id, and the name of the student's folders
    name: str
    lms: str = ""  # "canvas" or "moodle"
    number: str = ""  # Canvas's user id, or Moodle's participant or group id


@dataclass(frozen=True)
class Label:
    sender: Sender
    file: str
    attempt: int = 0
    late: bool = False


def student_id(text: str) -> str:
    """Safe as a folder's name, in nbgrader's file patterns and in a spreadsheet. Different texts stay different."""
    safe = re.sub(r"""[<>:"/\\|?*\[\]{}#%\x00-\x1f]|^[-+=@.\s]|[.\s]$""", "_", text)
    safe = safe.encode()[:_LONGEST_ID_BYTES].decode(errors="ignore")
    return text if safe == text else f"{safe}_{storage.digest([text])[:6]}"


def named(name: str, lms: str = "", number: str = "") -> Sender:
    return Sender(student_id("_".join(filter(None, (name, number)))), name, lms, number)


def moodle_label(part: str) -> Label | None:
    found = _MOODLE.fullmatch(part)
    return Label(named(found["name"], "moodle", found["number"]), found["file"]) if found else None


def _canvas_readings(name: str) -> list[Label]:
    """More than one where the student's name ends in a number, or the file's name starts with one."""
    if found := _CANVAS_ANONYMOUS.fullmatch(name):
        is_late = "late_" in name[: found.start(3)].lower()
        return [Label(named("anon", "canvas", found[1]), found[3], int(found[2] or 0), is_late)]
    readings = []
    for found in _CANVAS_IDS.finditer(name):
        before = name[: found.start()]
        late = re.search(r"_(?:LATE|late)_$|^LATE_$", before)
        sender = named(before[: late.start() if late else -1], "canvas", found[1])
        readings.append(Label(sender, found[3] or found[4], int(found[2] or 0), bool(late)))
        if late:
            return readings[-1:]
    return readings


def canvas_labels(names: Iterable[str]) -> dict[str, Label]:
    """Of several readings it takes the one whose ids are as long as the others' in the download."""
    readings = {name: found for name in names if (found := _canvas_readings(name))}
    sure = [found[0] for found in readings.values() if len(found) == 1 and found[0].attempt]
    user_digits = statistics.median([len(label.sender.number) for label in sure] or [0])
    attempt_digits = statistics.median([len(str(label.attempt)) for label in sure] or [0])

    def oddness(label: Label) -> float:
        if not sure:
            return len(label.sender.number) < 3
        return abs(len(label.sender.number) - user_digits) + abs(len(str(label.attempt)) - attempt_digits)

    return {name: min(found, key=oddness) for name, found in readings.items()}
