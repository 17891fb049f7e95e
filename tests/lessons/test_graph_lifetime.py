"""The claims of lesson 08."""

import pytest
import torch

from tests.support.lessons import numbers_in, saved_output
from whygrad.lessons.graph_lifetime.widgets.clearing import train
from whygrad.lessons.graph_lifetime.widgets.overwriting import EDITS, OPERATIONS, overwrite
from whygrad.lessons.graph_lifetime.widgets.two_steps import run_until


def shown(cell):
    return saved_output("08_graph_lifetime", cell)


def test_only_a_graph_with_saved_tensors_fails_the_second_time():
    for cell in "reproduce", "twice":
        assert ["a second" in line for line in shown(cell).splitlines()] == [False, True]
    assert "freed" in shown("peek") and "[freed-graph]" in shown("diagnose")


def test_retain_graph_silences_the_error_and_repeats_the_first_gradient():
    assert numbers_in(shown("train")) == [0.145, 1.23, 0, 0.9]
    first = run_until("backward 1", "kept")
    kept, retained, rebuilt = (run_until("backward 2", loop) for loop in ("kept", "retained", "rebuilt"))
    assert kept.failed and [len(nodes) for nodes in kept.steps] == [3, 1]
    assert retained.grad == first.grad != retained.true_grad
    assert rebuilt.grad == pytest.approx(rebuilt.true_grad)
    one, other = numbers_in(shown("honest-retain"))
    assert one < 0 < other


def test_each_edit_shows_what_the_prose_says():
    assert ["inplace operation" in line for line in shown("edit").splitlines()] == [False, True]
    assert [line[-1] for line in shown("versions").splitlines()] == ["0", "1", "2"]
    assert "inplace operation" in shown("step-is-in-place")
    assert "leaf Variable" in shown("edit-a-leaf") and numbers_in(shown("edit-a-leaf")) == [0.4]


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("target", ["h", "y"])
def test_writing_to_a_saved_tensor_raises_except_through_data(operation, target):
    runs = [overwrite(operation, target, edit, 1.0) for edit in EDITS]
    fates = ["raises" if run.grad is None else "right" if run.grad == run.true_grad else "wrong" for run in runs]
    saved = (operation, target) in {("h.exp()", "y"), ("h.sin()", "h")}
    assert fates == (["raises"] * 3 + ["wrong", "right", "right"] if saved else ["right"] * 6)


def test_even_adding_zero_raises():
    assert overwrite("h.exp()", "y", "{t} += {c}", 0.0).grad is None


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.25])
def test_where_the_gradient_is_cleared_decides_whether_the_speed_settles(rate):
    assert max(abs(speed - 0.9) for speed in train("never", rate).speeds[-10:]) > 0.3
    assert set(train("between backward and step", rate).speeds) == {0.5}
    assert train("before backward", rate).speeds == train("after step", rate).speeds
    assert train("after step", rate).speeds[-1] == pytest.approx(0.9, abs=0.02)


def test_pieces_add_up_to_the_whole():
    assert numbers_in(shown("pieces")) == [-0.1925, -0.1925]


@pytest.mark.parametrize("name", ["tanh", "sqrt", "relu"])
def test_of_the_learners_four_operations_only_log_survives_the_edit(name):
    y = getattr(torch.tensor([0.5, 2.0], requires_grad=True), name)()
    with pytest.raises(RuntimeError, match="inplace"):
        y.add_(1).sum().backward()
    assert shown("your-turn") == "'no error'"
