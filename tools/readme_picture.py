"""Takes the README's screenshot: lesson 3 in JupyterLab, part of the way through backward."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support.lab import REPOSITORY, course_copy, open_lab


def main() -> None:
    with (
        course_copy() as course,
        open_lab(course) as lab,
        lab.notebook("notebooks/03_sum_of_gradients.ipynb") as lesson,
    ):
        lesson.run_all()
        page = lesson.page
        page.evaluate("jupyterapp.shell.collapseLeft()")
        page.set_viewport_size({"width": 1180, "height": 720})
        graph = page.locator(".wg-graph").first
        graph.get_by_role("slider").fill("3")
        graph.get_by_text("Step 3:").wait_for()
        graph.evaluate("node => node.closest('.jp-Cell').scrollIntoView()")
        page.wait_for_timeout(1000)
        page.screenshot(path=REPOSITORY / "docs/screenshot.png")


if __name__ == "__main__":
    main()
