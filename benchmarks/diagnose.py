"""What `diagnose` costs beside a plain step and `detect_anomaly`, and how that grows with the graph.

python benchmarks/diagnose.py
"""

import multiprocessing
import os
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import psutil
import torch
import torch.nn.functional as F
from torch import nn

from whygrad import diagnose

ROUNDS = 15
TRANSFORMERS = [(4, 64, 8, 32), (4, 128, 8, 64), (6, 256, 8, 128)]  # layers, width, batch, tokens
LENGTHS = [1_000, 4_000, 16_000]


def language_model(layers: int, width: int) -> nn.Module:
    blocks = (nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True) for _ in range(layers))
    return nn.Sequential(nn.Embedding(1000, width), *blocks, nn.Linear(width, 1000))


def token_loss(model: nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())


def seconds(action: Callable[[], object]) -> float:
    """Of CPU time, which other programs on the machine disturb less than they do the clock."""
    start = time.process_time()
    action()
    return time.process_time() - start


def beside_anomaly_mode(layers: int, width: int, batch: int, length: int) -> None:
    model, tokens = language_model(layers, width), torch.randint(1000, (batch, length))

    def plain() -> None:
        token_loss(model, tokens).backward()
        model.zero_grad()

    def anomaly() -> None:
        with warnings.catch_warnings(action="ignore"), torch.autograd.detect_anomaly():
            plain()

    def diagnosed() -> None:
        assert not diagnose(token_loss, model=model, tokens=tokens).findings

    # They take turns, so that a busy spell of the machine falls on all three. The first round warms up.
    rounds = [[seconds(action) for action in (plain, anomaly, diagnosed)] for _ in range(ROUNDS + 1)][1:]
    base, *others = (statistics.median(column) for column in zip(*rounds, strict=True))
    title = f"{layers} layers, width {width}, {batch} x {length} tokens"
    print(f"{title:<38}{1000 * base:8.1f} ms" + "".join(f"{taken / base:14.2f} x" for taken in others))


def chain(x: torch.Tensor, length: int, faulty: bool) -> torch.Tensor:
    total = (x - x.min()).sqrt() if faulty else x
    for _ in range(length // 2):
        total = total + x.sin()
    return total.sum()


def peak_bytes() -> int:
    if psutil.WINDOWS:
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)


def cost_of_chain(length: int, faulty: bool) -> tuple[float, int]:
    x = torch.rand(256, requires_grad=True)
    assert bool(diagnose(chain, x=x, length=2, faulty=faulty).findings) == faulty
    before = psutil.Process().memory_info().rss
    return seconds(lambda: diagnose(chain, x=x, length=length, faulty=faulty)), peak_bytes() - before


def main() -> None:
    torch.manual_seed(0)
    load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    print(f"torch {torch.__version__}, {os.cpu_count()} cores, {torch.get_num_threads()} threads{load}")
    print(f"\n{f'Healthy transformer, median of {ROUNDS}':<38}{'plain step':>11}{'detect_anomaly':>16}{'diagnose':>16}")
    for size in TRANSFORMERS:
        beside_anomaly_mode(*size)
    print(f"\n{'Chain, each in a new process':<38}{'time':>11}{'per operation':>16}{'added memory':>16}")
    for faulty in (False, True):
        for length in LENGTHS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver" if psutil.POSIX else "spawn")) as pool:
                taken, added = pool.submit(cost_of_chain, length, faulty).result()
            title = f"{length:,} operations, {'NaN from the first' if faulty else 'healthy'}"
            print(f"{title:<38}{taken:9.2f} s{1e6 * taken / length:13.0f} µs{added / 2**20:12.0f} MiB")


if __name__ == "__main__":
    main()
