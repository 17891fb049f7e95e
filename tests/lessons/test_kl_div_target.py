"""The claims of lesson 05."""

import pytest
import torch
import torch.nn.functional as F

from tests.support.lessons import numbers_in, saved_output
from whygrad.lessons.kl_div_target.meta_step import INNER_LOSSES, THREAD_LABEL
from whygrad.lessons.kl_div_target.widgets import learn_label, measure_slopes

META = [-0.2615, -1.1997, 0.1304, 0.1274]
ORDINARY = [2.1376, 1.1376, 2.0835, -0.8624]  # torch 1.1.0 gives these too, and zeros for META


def shown(cell):
    return saved_output("05_kl_div_target", cell)


def slopes(inner, old=False, label=THREAD_LABEL):
    return measure_slopes(inner, old, 1.0, **{f"label_{n}": entry for n, entry in enumerate(label)})


def test_one_weight_gets_its_meta_gradient_only_with_create_graph():
    assert shown("plain").split() == ["autograd:", "None", "nudging:", "-0.24"]
    assert ["grad_fn" in line for line in shown("create-graph").splitlines()] == [False, True]
    assert "value 3; .grad -0.24" in shown("graph-of-step") and shown("by-hand") == "-0.24"
    assert "[missing-create-graph]" in shown("diagnose-plain")


def test_the_thread_is_reproduced_and_healthy_today():
    assert numbers_in(shown("kl-by-hand")) == numbers_in(shown("kl-div")) == META
    assert numbers_in(shown("first-derivative")) == [0.69974, *ORDINARY] * 2
    assert shown("diagnose").startswith("✓")


def test_the_stand_in_has_both_first_derivatives_and_lacks_the_mixed_one():
    assert numbers_in(shown("old-zeros")) == [*ORDINARY, 0, 0, 0, 0]
    assert [word for word in shown("run-checks").split() if word in ("True", "False")] == ["True"] * 3 + ["False"]
    old = slopes("F.kl_div", old=True)
    assert old.meta == [0] * 4
    assert (old.ordinary, old.finite) == (pytest.approx(ORDINARY, abs=1e-4), pytest.approx(META, abs=1e-4))
    assert "F.kl_div: slope -1, autograd -1; OldKL: slope -1, autograd 0; L1: slope 0, autograd 0" in shown("two-zeros")


@pytest.mark.parametrize("inner", INNER_LOSSES)
@pytest.mark.parametrize("label", [THREAD_LABEL, (1.0, 0.05, 0.3, 0.6)])
def test_todays_meta_gradients_agree_with_finite_differences_and_only_l1s_are_zero(inner, label):
    run = slopes(inner, label=label)
    assert run.meta == pytest.approx(run.finite, abs=1e-6)
    assert any(run.meta) == (inner != "F.l1_loss")


def test_a_raw_label_leaves_the_simplex_and_a_softmax_converges():
    assert min(learn_label(1, True, "F.kl_div", False, 1.0).labels[1]) < 0
    assert learn_label(100, False, "F.kl_div", False, 1.0).labels[100][1] == pytest.approx(0.991, abs=5e-4)
    assert numbers_in(shown("learn"))[1] == 0.9911


def test_the_two_traps():
    inner, ordinary, meta = shown("zero-label").splitlines()
    assert (numbers_in(inner), ordinary.count("nan"), len(numbers_in(meta))) == ([1.1293], 2, 4)
    assert numbers_in(shown("misuse")) == [-1.4604, 0]


def test_a_log_target_is_safe_from_log_softmax_and_not_from_the_log_of_a_zero():
    logits = torch.tensor([-200.0, 0.5, 1.0], requires_grad=True)
    log_probs = torch.tensor([1.0, 2.0, 3.0]).log_softmax(0)
    safe, unsafe = (
        F.kl_div(log_probs, target, reduction="sum", log_target=True)
        for target in (logits.log_softmax(0), logits.softmax(0).log())
    )
    assert torch.autograd.grad(safe, logits)[0].isfinite().all() and unsafe.isnan()


def test_backward_adds_two_boxes_to_the_graph_of_one_step():
    assert shown("graph-of-step").count("unseen") == 2
