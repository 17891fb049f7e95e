"""A deep graph that was looked at can still be freed. Each case has its own process, since a failure is a crash."""

import subprocess
import sys

import pytest

PROGRAM = """
import gc, torch
from whygrad import diagnose, graph

def chain(x):
    for _ in range(60_000):
        x = x * 1.0
    return x.sum()

x = torch.ones(3, requires_grad=True)
try:
    print({call})
except ValueError as error:
    print(error)
gc.collect()
"""


@pytest.mark.parametrize(
    ("call", "words"),
    [("graph(chain(x))", "too many"), ("graph(chain, x=x)", "too many"), ("diagnose(chain, x=x)", "nothing wrong")],
)
def test_a_chain_of_60_000_operations_does_not_overflow_the_stack(call, words):
    assert words in subprocess.check_output([sys.executable, "-X", "utf8", "-c", PROGRAM.format(call=call)]).decode()
