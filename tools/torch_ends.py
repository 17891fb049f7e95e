"""Test the course on the oldest and the newest torch that pyproject.toml declares.

    python tools/torch_ends.py [--torch 2.8] [--under DIR] [--build-only] [pytest's arguments]

Each release gets an environment, DIR/torch-RELEASE, which is kept for the next run.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import run

PYTHON_FOR_TORCH = {"2.8": "3.11", "2.14": "3.13"}


def build(prefix: Path, torch: str) -> None:
    with open(prefix.with_name(f"{prefix.name}.lock"), "a") as lock:
        if not run.try_lock(lock):
            raise run.BuildError(f"{prefix} is being built by another run.")
        shutil.rmtree(prefix, ignore_errors=True)
        builder = run.Build(prefix, lock)
        if conda := run.find_conda():
            packages = [f"python={PYTHON_FOR_TORCH[torch]}", f"pytorch-cpu={torch}", "pip"]
            channels = ["--override-channels", "--channel", "conda-forge"]
            builder.step(
                f"Installing torch {torch}", conda, "create", "--yes", "--prefix", prefix, *channels, *packages
            )
            builder.install_course()
        else:
            builder.with_venv(f"torch=={torch}.*")
    (prefix / "built").touch()


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--torch", choices=PYTHON_FOR_TORCH, help="only this end")
    parser.add_argument("--under", type=Path, default=run.HOME / "torch-ends")
    parser.add_argument("--build-only", action="store_true")
    options, for_pytest = parser.parse_known_args()
    options.under.mkdir(parents=True, exist_ok=True)
    failed = []
    for torch in [options.torch] if options.torch else PYTHON_FOR_TORCH:
        prefix = options.under.resolve() / f"torch-{torch}"
        if not run.is_built(prefix):
            build(prefix, torch)
        python, variables = run.python_of(prefix), run.activated(prefix)
        subprocess.run([python, "-c", "import torch; print('torch', torch.__version__)"], env=variables, check=True)
        tests = [str(python), str(run.ROOT / "tools/run_tests.py"), *(for_pytest or ["--ignore=tests/browser"])]
        if not options.build_only and subprocess.run(tests, env=variables).returncode:
            failed.append(torch)
    if failed:
        print(f"Tests failed on torch {' and '.join(failed)}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
