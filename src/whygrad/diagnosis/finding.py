"""What a rule is, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from whygrad.autograd.record import Source
from whygrad.diagnosis.run import Run

Level = Literal["problem", "note"]


@dataclass(frozen=True)
class Finding:
    """Text between backticks is code."""

    cause: str
    level: Level  # "problem" is surely wrong; "note" depends on what was meant
    source: Source | None
    title: str
    explanation: str
    evidence: tuple[str, ...]
    repair: str
    faint: bool = False  # a note that is more often meant than not, and so comes last

    @property
    def filename(self) -> str | None:
        return self.source.filename if self.source else None

    @property
    def lineno(self) -> int | None:
        return self.source.lineno if self.source else None


def level(sure: object) -> Level:
    return "problem" if sure else "note"


@dataclass(frozen=True)
class Rule:
    cause: str
    lesson: str
    rank: int  # among findings of one level, a cause that can lead to another has the lower rank
    looks_for: str
    find: Callable[[Run], Iterable[Finding]]
    explains: tuple[str, ...] = ()  # phrases of the errors that a finding of this rule accounts for
    explains_nan: bool = False
    leads_to: tuple[str, ...] = ()  # causes that only echo a problem of this one, if they are notes or on its line
