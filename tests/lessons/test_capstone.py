"""The claims of the capstone, and that its programs are as broken as they are said to be."""

import pytest
import torch

from tests.support.assignments import TASKS
from tests.support.lessons import numbers_in, saved_output
from whygrad import examples
from whygrad.lessons.capstone.widgets import train_with

PROGRAMS = [task for task in TASKS if task.lesson.id == "10_capstone"]


def _given(task):
    namespace = {"torch": torch, "F": torch.nn.functional}
    exec(task.source("given"), namespace)
    return namespace[f"program_{PROGRAMS.index(task) + 1}"]


@pytest.mark.parametrize("task", PROGRAMS, ids=lambda task: task.name)
def test_naming_the_causes_without_a_repair_passes_only_for_the_sound_program(task):
    program, (_, causes) = _given(task), task.solution()(**examples(task.name)[0])
    assert task.earns_points(lambda *inputs: (program(*inputs), causes)) == (task.name == "survey_answers")


def test_the_sound_program_earns_nothing_until_the_learner_says_so():
    (task,) = (task for task in PROGRAMS if task.name == "survey_answers")
    assert not task.earns_points(_given(task))


def test_the_worked_example_is_dead_and_its_repair_learns():
    first, last = numbers_in(saved_output("10_capstone", "train"))
    assert first == last
    after_relu, before_relu, score = numbers_in(saved_output("10_capstone", "walk"))
    assert after_relu > 0 and before_relu == 0 and score < 0
    *_, first, last = numbers_in(saved_output("10_capstone", "repaired"))
    assert last < first / 100
    by_backward, by_nudging = numbers_in(saved_output("10_capstone", "last-questions"))
    assert by_backward == by_nudging != 0


@pytest.mark.parametrize("rate", [0.01, 0.03, 0.1, 0.2])
def test_each_planted_fault_shows_what_its_caption_says(rate):
    cut, dead, singular, broadcast, stale = (
        train_with(fault, rate) for fault in ("graph-cut", "saturated", "singular-point", "broadcast", "stale-grad")
    )
    assert cut.sizes[0] is None and cut.losses[-1] < cut.losses[0] / 3
    assert dead.sizes == [0, 0]
    assert singular.losses[0] == singular.healthy_losses[0] and torch.tensor(singular.sizes[0]).isnan()
    assert all(0 < size != healthy for size, healthy in zip(broadcast.sizes, broadcast.healthy_sizes, strict=True))
    assert stale.sizes == stale.healthy_sizes and stale.losses[2:] != stale.healthy_losses[2:]


def test_stale_gradients_at_first_look_like_an_improvement_at_a_small_rate():
    run = train_with("stale-grad", 0.01)
    assert all(stale < healthy for stale, healthy in zip(run.losses[2:10], run.healthy_losses[2:10], strict=True))
