"""An ordinary Jupyter kernel for each notebook, for systems where a process that holds torch cannot fork safely."""

import ast
import os
import queue
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from whygrader.execution import caps
from whygrader.execution.forks import WORKER_ENVIRONMENT
from whygrader.execution.job import CellRun, Settings, Step, Stop
from whygrader.execution.outputs import Outputs

_START_SECONDS = 300
_GUARD = "get_ipython().whygrader_guard"
# The student's files come last on the path, so that a whygrad.py among them is not taken for the package.
_PREPARE = f"""
import os as _os, sys as _sys
_sys.path[:] = [entry for entry in _sys.path if entry not in ("", _os.getcwd())]
from whygrader.execution.guard import Guard as _Guard
{_GUARD} = _Guard(globals())
{_GUARD}.begin()
_sys.path.append(_os.getcwd())
"""


class Kernels:
    root = None
    is_alive = True
    unprotected = "it needs Linux" if sys.platform != "linux" else "the course's settings turn forking off"

    def __init__(self) -> None:
        self._open: set[Kernel] = set()

    def open(self, folder: Path, settings: Settings) -> "Kernel":
        return Kernel(folder, settings, self._open)

    def close(self) -> None:
        for kernel in list(self._open):
            kernel.kill()


class Kernel:
    def __init__(self, folder: Path, settings: Settings, register: set["Kernel"]) -> None:
        self._folder, self._settings, self._register = folder, settings, register
        self._family: set[psutil.Process] = set()
        self._memory_mb: int | None = None
        # With no folders to search, the only kernel is this interpreter, whatever the notebook names.
        self._manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self._manager.start_kernel(
            cwd=str(folder),
            env=os.environ | WORKER_ENVIRONMENT | {"PYTHONSAFEPATH": "1"},
            extra_arguments=["--HistoryManager.enabled=False"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._process = psutil.Process(getattr(self._manager.provisioner, "pid"))  # noqa: B009
        register.add(self)
        self._client = self._manager.blocking_client()
        self._client.start_channels()
        try:
            self._client.wait_for_ready(_START_SECONDS)
            prepared = self._execute(_PREPARE, _START_SECONDS)
            if prepared.stopped or any(output["output_type"] == "error" for output in prepared.outputs):
                raise OSError("a kernel could not import torch and whygrad")
        except BaseException:
            self.close()
            raise
        self._memory_mb = settings.memory_mb + self._process.memory_info().rss // caps.MB

    def run(self, step: Step) -> CellRun:
        seconds = self._settings.seconds
        before = self._execute(f"{_GUARD}.before{step.role, step.protected, step.resets_switches}", seconds + 10)
        if before.lost_process:
            return before
        run = self._execute(step.source, seconds)
        with suppress(LookupError, ValueError, SyntaxError, TypeError):
            run.restored = list(map(str, ast.literal_eval(before.outputs[-1]["data"]["text/plain"])))
        if not run.lost_process and step.role != "student":
            run.lost_process = self._execute(f"{_GUARD}.after()", seconds + 10).lost_process
        return run

    def _execute(self, source: str, seconds: float) -> CellRun:
        outputs = Outputs()
        request = self._client.execute(source, store_history=False, allow_stdin=False, stop_on_error=False)
        stopped = self._collect(request, outputs, seconds)
        lost = stopped is not None
        if stopped == "time":
            self._manager.interrupt_kernel()
            lost = self._collect(request, outputs, caps.INTERRUPT_SECONDS) is not None
        if not lost and (reason := self._watch()):
            stopped, lost = reason, True
        if not lost:
            self._add_unshown_error(request, outputs)
        return CellRun(outputs.kept, stopped=stopped, lost_process=lost)

    def _add_unshown_error(self, request: str, outputs: Outputs) -> None:
        with suppress(queue.Empty):
            while (reply := self._client.get_shell_msg(timeout=5))["parent_header"]["msg_id"] != request:
                pass
            if reply["content"]["status"] == "error" and all(kept["output_type"] != "error" for kept in outputs.kept):
                outputs.add(
                    {"output_type": "error", "ename": "Error", "evalue": "", "traceback": []} | reply["content"]
                )

    def _collect(self, request: str, outputs: Outputs, seconds: float) -> Stop | None:
        watched = time.monotonic()
        deadline = watched + seconds
        while (now := time.monotonic()) < deadline:
            if now - watched > 4 * caps.TICK_SECONDS:
                watched = now
                if reason := self._watch():
                    return reason
            with suppress(queue.Empty):
                message = self._client.get_iopub_msg(timeout=caps.TICK_SECONDS)
                if message["parent_header"].get("msg_id") == request:
                    if message["content"].get("execution_state") == "idle":
                        return None
                    outputs.add({**message["content"], "output_type": message["msg_type"]})
        return "time"

    def _watch(self) -> Stop | None:
        if not self._manager.is_alive():
            return "crash"
        with suppress(psutil.Error):
            self._family = {*filter(psutil.Process.is_running, self._family), *self._process.children(recursive=True)}
        return caps.exceeded([process.pid for process in (self._process, *self._family)], self._folder, self._memory_mb)

    def kill(self) -> None:
        for process in (*self._family, self._process):
            with suppress(psutil.Error):
                process.kill()

    def close(self) -> None:
        self._register.discard(self)
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)
        self.kill()
