"""Where the shipped course and the learner's copy of it are."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

SETTINGS_FILE = "whygrad.toml"


def shipped_course() -> Path:
    """The folder that holds notebooks/, exercises/ and solutions/: inside a wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "course" if (package / "course").is_dir() else package.parent.parent


def course_files(folder: Path) -> Iterator[tuple[Path, bytes]]:
    """Each file below `folder` by its relative name, without checkpoints, caches and other hidden files."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith((".", "__")) for part in name.parts):
            yield name, path.read_bytes()


def learner_folder(start: Path) -> Path:
    """The root of the copy or release that `start` is in, or `start` for a notebook that stands alone."""
    start = start.resolve()
    for folder in (start, *start.parents[:2]):
        if (folder / SETTINGS_FILE).is_file() or all((folder / name).is_dir() for name in ("notebooks", "exercises")):
            return folder
    return start


def solutions_withheld(folder: Path) -> bool:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        return False
    try:
        allowed = tomllib.loads(path.read_text("utf-8-sig")).get("solutions", True)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read ({error}). It should hold one line: solutions = false") from None
    if not isinstance(allowed, bool):
        raise ValueError(f"{path} says solutions = {allowed!r}. Write true or false, without quotes.")
    return not allowed
