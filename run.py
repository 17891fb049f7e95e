"""Build the course's environment once, then work in it.

    python run.py [JupyterLab's options]    open your copy of the course, my-course/
    python run.py test [pytest's options]   run the tests
    python run.py COMMAND ...               run any command, such as: whygrad progress

The environment is kept in .environment/, which is safe to delete. Two variables steer the build:

    WHYGRAD_INSTALLER     micromamba, mamba, conda or venv (default: the first that is found)
    WHYGRAD_TORCH_INDEX   where venv looks first for a CPU build of torch on Linux
"""

# This file keeps to syntax that an old Python can read, so that it gets to say which Python is needed.
from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".environment"
CONDAS = ("micromamba", "mamba", "conda")
TORCH = "torch==2.13.0"  # the release that the saved lessons were run with
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
WINDOWS = sys.platform == "win32"


class BuildError(Exception):
    pass


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def activated(prefix: Path) -> dict[str, str]:
    """The variables under which commands, and the kernels that they start, use the environment at `prefix`."""
    folders = ["Scripts", "", "Library/bin"] if WINDOWS else ["bin"]
    variables = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX")
    }
    variables["PATH"] = os.pathsep.join([*(str(prefix / name) for name in folders), os.environ.get("PATH", os.defpath)])
    variables["VIRTUAL_ENV" if (prefix / "pyvenv.cfg").exists() else "CONDA_PREFIX"] = str(prefix)
    return {**variables, "PYTHONNOUSERSITE": "1", "JUPYTER_PREFER_ENV_PATH": "1"}


def python_of(prefix: Path) -> Path:
    if not WINDOWS:
        return prefix / "bin/python"
    return prefix / ("Scripts/python.exe" if (prefix / "pyvenv.cfg").exists() else "python.exe")


def fingerprint() -> str:
    """Changes when the environment must be built again. An environment cannot be moved, so its place counts."""
    import tomllib

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = [settings["project"].get(key) for key in ("dependencies", "optional-dependencies", "scripts")]
    wanted = (project, (ROOT / "environment.yml").read_text("utf-8").split(), TORCH, str(ROOT), sys.platform)
    return hashlib.sha256(repr(wanted).encode()).hexdigest()[:8]


def try_lock(file: IO[str]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextlib.contextmanager
def build_lock() -> Iterator[IO[str]]:
    """The system releases it when its holders end, however they end, so it is never stale."""
    with open(HOME / "lock", "a") as lock:
        if not try_lock(lock):
            say("Another run.py is building the environment. Waiting for it.")
            while not try_lock(lock):
                time.sleep(0.5)
        yield lock


class Build:
    def __init__(self, prefix: Path, lock: IO[str]) -> None:
        self.prefix, self.lock = prefix, lock

    def step(self, what: str, *command: str | Path) -> None:
        say(f"==> {what}")
        last_lines: deque[str] = deque(maxlen=12)
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env={**os.environ, "PYTHONNOUSERSITE": "1", "CONDA_ALWAYS_YES": "true"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            # An installer that outlives this process keeps the lock, so the next build cannot run into it.
            pass_fds=() if WINDOWS else [self.lock.fileno()],
        ) as process:
            try:
                for line in process.stdout or ():
                    say(line.rstrip())
                    last_lines.append(line)
            except KeyboardInterrupt:
                process.terminate()
                raise
        if process.returncode:
            raise BuildError(f"{what} failed with exit code {process.returncode}. It ended:\n\n{''.join(last_lines)}")

    def pip(self, what: str, *arguments: str) -> None:
        self.step(what, python_of(self.prefix), "-m", "pip", "install", "--disable-pip-version-check", *arguments)

    def with_conda(self, program: str) -> None:
        create = ["create", "--yes"] if Path(program).stem.lower() == "micromamba" else ["env", "create"]
        where = ["--prefix", str(self.prefix), "--file", "environment.yml"]
        self.step(f"Installing environment.yml with {Path(program).stem}", program, *create, *where)

    def with_venv(self, torch: str = TORCH) -> None:
        self.step("Making a virtual environment", sys.executable, "-m", "venv", self.prefix)
        # Only on Linux is pip's usual torch a CUDA build, of several GB.
        if sys.platform != "linux" or not self.cpu_torch(torch):
            self.pip("Installing torch", torch)
        self.install_course()

    def install_course(self) -> None:
        self.pip("Installing the course", "--editable", ".[cluster,test]")

    def cpu_torch(self, torch: str) -> bool:
        index = os.environ.get("WHYGRAD_TORCH_INDEX", TORCH_CPU_INDEX)
        try:
            self.pip("Installing a CPU build of torch", "--retries=1", "--timeout=15", "--index-url", index, torch)
        except BuildError:
            say(f"{index} gave no torch. Trying pip's own index, whose torch may be a CUDA build of several GB.")
            return False
        return True

    def run(self) -> None:
        conda = find_conda()
        if conda:
            self.with_conda(conda)
        else:
            self.with_venv()
        self.step("Trying it", python_of(self.prefix), "-c", "import jupyterlab, nbgrader, torch, whygrad")


def find_conda() -> str | None:
    """The program that builds from environment.yml, or None for venv and pip."""
    chosen = os.environ.get("WHYGRAD_INSTALLER")
    if not chosen:
        return next(filter(None, map(shutil.which, CONDAS)), None)
    if chosen != "venv" and not (chosen in CONDAS and shutil.which(chosen)):
        raise BuildError(f"WHYGRAD_INSTALLER is {chosen}. It must be venv, or one of {', '.join(CONDAS)} on PATH.")
    return None if chosen == "venv" else shutil.which(chosen)


def is_built(prefix: Path) -> bool:
    return (prefix / "built").exists() and python_of(prefix).exists()


def environment() -> Path:
    prefix = HOME / fingerprint()
    if is_built(prefix):
        return prefix
    HOME.mkdir(exist_ok=True)
    with build_lock() as lock:
        if is_built(prefix):
            return prefix
        outdated = [path for path in HOME.iterdir() if path.is_dir() and path != prefix]
        if prefix.exists():
            say("The last build is incomplete. Starting it afresh.")
            shutil.rmtree(prefix)
        elif outdated:
            say("The requirements have changed, or this folder has moved.")
        say(f"Building the environment in {HOME}. This happens once, and takes a few minutes.")
        Build(prefix, lock).run()
        (prefix / "built").touch()
        for path in outdated:
            shutil.rmtree(path, ignore_errors=True)
    return prefix


def become(command: Sequence[str], variables: dict[str, str]) -> int:
    program = shutil.which(command[0], path=variables["PATH"])
    if program is None:
        say(f"There is no command '{command[0]}' in the environment or on PATH. See: python run.py --help")
        return 127
    if WINDOWS:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command, which gets it too
        return subprocess.call([program, *command[1:]], env=variables)
    os.execve(program, [program, *command[1:]], variables)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        say(f"whygrad needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}.")
        return 1
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        variables = activated(environment())
    except KeyboardInterrupt:
        say("\nThe build was interrupted. Run the same command to start it again.")
        return 130
    except (BuildError, OSError, ValueError) as error:
        say(f"\nThe environment could not be built. {error}\n")
        say("Your work is untouched. Mend the cause (often the network or a full disk) and run the same command again.")
        say("To try another installer, see: python run.py --help")
        return 1
    if arguments[:1] == ["test"]:
        return become(["python", str(ROOT / "tools/run_tests.py"), *arguments[1:]], variables)
    if not arguments or arguments[0].startswith("-"):
        return become(["python", "-m", "whygrad", "start", str(ROOT / "my-course"), *arguments], variables)
    return become(arguments, variables)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
