import socket
import subprocess
import sys
import time

import psutil
from distributed import Client, LocalCluster

from tests.grader.classroom import FULL
from whygrader.execution import pools

WORKER = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]


def test_a_cluster_finishes_the_class_when_a_worker_is_killed(room, tmp_path):
    notebooks = {f"s{n}": room.handin().blank(*["halve"] * (n % 2)) for n in range(10)}
    room.hand_in(**{name: one.add("import time; time.sleep(0.5)", "why") for name, one in notebooks.items()})
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *WORKER]
        workers = [psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            grading = subprocess.Popen(room.command("grade", room.inbox, "--scheduler", cluster.scheduler_address))
            while not (any(room.root.glob("autograded/*")) and len(workers[0].children(recursive=True)) > 1):
                assert grading.poll() is None
                time.sleep(0.02)
            workers[0].kill()  # in the middle of a submission
            assert grading.wait(120) == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert room.scores() == {f"s{n}": FULL - 2 * (n % 2) for n in range(10)}


def test_a_scheduler_that_does_not_answer_is_named(room, monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        said = room.run("grade", room.hand_in(ada=room.handin()), "--scheduler", address, status=2)
    assert f"No Dask scheduler answers at {address}" in said
