"""Reads the cells out of a notebook, however an editor saved it. Nothing in it is trusted to have its proper type."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from whygrader.intake.files import MB, Unreadable

MOST_CELLS = 1000
MOST_SOURCE_MB = 10


@dataclass(frozen=True)
class Cell:
    kind: str  # code, markdown or raw
    source: str
    number: int  # its place in the student's notebook, from 1
    id: str = ""
    marks: dict[str, Any] = field(default_factory=dict, compare=False)  # nbgrader's metadata

    @property
    def grade_id(self) -> str:
        return _text(self.marks.get("grade_id"))

    @property
    def checksum(self) -> str:
        return _text(self.marks.get("checksum"))


@dataclass(frozen=True)
class Notebook:
    cells: list[Cell]
    attachments: dict[tuple[int, str], dict[str, Any]]  # pasted pictures, by the cell's number and their name
    oddity: str  # how it was saved, if Jupyter would not have saved it so


def _text(value: object) -> str:
    if isinstance(value, list):
        value = "".join(line for line in value if isinstance(line, str))
    if not isinstance(value, str):
        return ""
    return re.sub(r"\r\n?", "\n", value).encode("utf-8", "replace").decode()


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _decoded(content: bytes) -> tuple[str, str]:
    encoding = json.detect_encoding(content)
    with suppress(UnicodeError):
        oddity = {"utf-8": "", "utf-8-sig": "with a byte order mark"}.get(encoding, f"as {encoding.upper()}")
        return content.decode(encoding), oddity
    return content.decode("cp1252", "replace"), "in a Windows encoding"


def _cell(raw: dict[str, Any], number: int) -> Cell:
    metadata = _mapping(raw.get("metadata"))
    kind = {"code": "code", "markdown": "markdown", "heading": "markdown"}.get(_text(raw.get("cell_type")), "raw")
    source = _text(raw.get("source", raw.get("input")))
    return Cell(kind, source, number, _text(raw.get("id") or metadata.get("id")), _mapping(metadata.get("nbgrader")))


def read_cells(content: bytes) -> Notebook | None:
    """None for a file that is no notebook and does not start as one."""
    start = content[:4096].decode(json.detect_encoding(content), "replace")
    if not re.match(r'[^{<%\x00-\x08]{0,200}\{\s*"', start):
        return None
    text, oddity = _decoded(content)
    try:
        found, end = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        if re.search(r'"(cells|nbformat|cell_type)"', start):
            raise Unreadable("is damaged or cut short") from None
        return None
    if text[: text.index("{")].strip() or text[end:].strip():
        oddity = "with other text around it"
    cells = found.get("cells")
    if isinstance(sheets := found.get("worksheets"), list) and sheets:
        cells = _mapping(sheets[0]).get("cells")
    if not isinstance(cells, list):
        return None
    if len(cells) > MOST_CELLS:
        raise Unreadable(f"is past the limit of {MOST_CELLS} cells")
    numbered = list(enumerate(map(_mapping, cells), 1))
    read = [_cell(raw, number) for number, raw in numbered]
    if sum(len(cell.source) for cell in read) > MOST_SOURCE_MB * MB:
        raise Unreadable(f"is past the limit of {MOST_SOURCE_MB} MB of code and text")
    attachments = {
        (number, name): _mapping(picture)
        for number, raw in numbered
        for name, picture in _mapping(raw.get("attachments")).items()
    }
    return Notebook(read, attachments, oddity)
