"""How long `graph` takes on large graphs, beside a plain forward and backward of the same program.

python benchmarks/graph.py
"""

import os
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
from torch import nn

from whygrad import graph

REPEATS = 3


def transformer_loss(model: nn.Module, x: torch.Tensor) -> torch.Tensor:
    return model(x, x).square().mean()


def chain(x: torch.Tensor, length: int) -> torch.Tensor:
    for _ in range(length):
        x = x.sin()
    return x.sum()


def seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def display(*arguments: object, **inputs: object) -> None:
    """All that the kernel does before the browser can paint."""
    graph(*arguments, **inputs)._repr_mimebundle_()


def refusal(*arguments: object, **inputs: object) -> None:
    with suppress(ValueError):
        graph(*arguments, **inputs)
        raise AssertionError("This graph should have been refused.")


def measure(title: str, show: Callable[..., None], function: Callable[..., torch.Tensor], **inputs: object) -> None:
    plain = seconds(lambda: function(**inputs).backward())
    after_the_fact = seconds(partial(show, function(**inputs)))
    recorded = seconds(partial(show, function, **inputs))
    ratios = (f"{taken:6.2f} s ({taken / plain:4.1f} x)" for taken in (after_the_fact, recorded))
    print(f"{title:<38}{plain:8.2f} s   {'   '.join(ratios)}")


def main() -> None:
    torch.manual_seed(0)
    x = torch.ones(3, requires_grad=True)
    display(x.sum())  # the first call also imports the widgets and reads derivatives.yaml
    load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    print(f"torch {torch.__version__}, {os.cpu_count()} cores{load}; median of {REPEATS}")
    print(f"{'':<38}{'plain step':>10}   {'after the fact':>17}   {'recorded':>17}")
    model = nn.Transformer(d_model=256, dim_feedforward=1024, batch_first=True)
    measure("Transformer, 6 + 6 layers, width 256", display, transformer_loss, model=model, x=torch.randn(2, 32, 256))
    measure("Chain of 10,000 operations", display, chain, x=x, length=10_000)
    measure("Refusing a chain of 200,000", refusal, chain, x=x, length=200_000)


if __name__ == "__main__":
    main()
