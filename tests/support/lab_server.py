"""A JupyterLab server on a free loopback port, apart from the user's own Jupyter settings."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil

STOCK_LAB = (
    sys.executable,
    "-m",
    "jupyterlab",
    "--allow-root",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)
OPTIONS = ("--no-browser", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser")
FOLDERS = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_SETTINGS_DIR", "IPYTHONDIR")


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    settings: Path
    log: Path

    def request(self, path: str, method: str = "GET") -> bytes:
        request = Request(self.url + path, method=method, headers={"Authorization": f"token {self.token}"})
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return response.read()

    def end_sessions(self) -> None:
        for session in json.loads(self.request("api/sessions")):
            self.request(f"api/sessions/{session['id']}", "DELETE")


@contextmanager
def serve(folder: Path, command: Sequence[str] = STOCK_LAB) -> Iterator[Server]:
    """Run `command`, which takes JupyterLab's options, in `folder`."""
    with tempfile.TemporaryDirectory(prefix="whygrad-lab-") as temporary:
        home = Path(temporary)
        if "jupyterlab" in command:  # `whygrad start` has to do this itself
            settings = home / "JUPYTERLAB_SETTINGS_DIR"
            write_settings(settings, "apputils-extension/notification", {"fetchNews": "false"})
            write_settings(settings, "notebook-extension/tracker", {"windowingMode": "defer"})
        environment = os.environ | {name: str(home / name) for name in FOLDERS}
        with (home / "log").open("w") as log:
            process = psutil.Popen(
                [*command, *OPTIONS], cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            yield _await_server(process, home)
        finally:
            _end(process)


def write_settings(folder: Path, plugin: str, values: dict[str, object]) -> None:
    path = folder / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values))


def _await_server(process: psutil.Popen, home: Path) -> Server:
    deadline = time.monotonic() + 240
    while process.poll() is None and time.monotonic() < deadline:
        for path in (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"):
            with suppress(ValueError, OSError):  # half written, or not listening yet
                info = json.loads(path.read_text())
                server = Server(info["url"], info["token"], home / "JUPYTERLAB_SETTINGS_DIR", home / "log")
                server.request("api/status")
                return server
        time.sleep(0.2)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")


def _end(process: psutil.Popen) -> None:
    if process.poll() is not None:
        return
    family = [*process.children(recursive=True), process]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                stop(member)
        _, family = psutil.wait_procs(family, timeout=10)
