"""Save a notebook, top to bottom, as JupyterLab shows it in a laptop's window. Exits with 1 if a cell raised."""

import argparse
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support.lab import THEMES, course_copy, open_lab


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebook", type=Path)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--theme", choices=[*THEMES, "both"], default="light")
    parser.add_argument("--no-run", action="store_true", help="as a fresh clone shows it: untrusted, with no kernel")
    options = parser.parse_args()
    if not options.notebook.is_file():
        parser.error(f"{options.notebook} is not a file")
    options.out_dir.mkdir(parents=True, exist_ok=True)
    themes = list(THEMES) if options.theme == "both" else [options.theme]

    with course_copy() as course, open_lab(course) as lab:
        (course / "notebooks").mkdir(exist_ok=True)
        path = f"notebooks/{options.notebook.name}"
        shutil.copyfile(options.notebook, course / path)
        with lab.notebook(path, themes[0], kernel=not options.no_run) as notebook:
            if not options.no_run:
                notebook.run_all()
            for theme in themes:
                notebook.set_theme(theme)
                print(*notebook.save_pages(options.out_dir / f"{options.notebook.stem}-{theme}"), sep="\n")
            errors = notebook.errors()
    print(*errors or ["No cell raised."], sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
