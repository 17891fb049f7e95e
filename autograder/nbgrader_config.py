"""Stock nbgrader on this repository. Run its commands from this folder: see docs/nbgrader.md."""

from pathlib import Path

from whygrader.stock import configure, holds_answers

here = Path(__file__).resolve().parent
c = get_config()  # noqa: F821
configure(c, here)
c.CourseDirectory.source_directory = str(Path("..", "solutions"))
c.CourseDirectory.release_directory = str(Path("..", "exercises"))
# exercises/ is committed, and nbgrader would skip it and leave the assignment out of the gradebook.
c.GenerateAssignment.force = not holds_answers(here.parent / "exercises")
