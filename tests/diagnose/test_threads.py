"""The five questions that the course starts from."""

import torch
import torch.nn.functional as F
from torch import nn

from whygrad import diagnose


def found(function, **inputs):
    return [(finding.cause, finding.level) for finding in diagnose(function, **inputs).findings]


def test_the_grad_of_an_indexed_leaf_is_non_leaf():
    def asked(logits):
        logits.retain_grad()
        (-logits.softmax(0)[3].log()).backward()
        return [logits[i].grad for i in range(4)]

    assert found(asked, logits=torch.tensor([0.0, 3, -2, 1], requires_grad=True)) == [("non-leaf", "problem")]


def test_a_hand_written_log_softmax_is_overflow():
    def asked(x):
        return -(x.exp() / x.exp().sum(-1, keepdim=True)).log()[range(len(x)), 0].mean()

    for row in ([-100.0, 100.0], [-60.0, 48.1084]):
        assert found(asked, x=torch.tensor([row], requires_grad=True)) == [("overflow", "problem")]


def test_the_sum_of_logits_minus_their_norm_is_correct_code():
    def asked(layer):
        logits = layer(torch.ones(1, 1))
        return (logits - logits.logsumexp(1, keepdim=True)).sum()

    layer = nn.Linear(1, 2, bias=False)
    nn.init.zeros_(layer.weight)
    report = diagnose(asked, layer=layer)
    assert report.findings == ()
    assert "exactly zero here, though not at nearby values" in repr(report)


def test_softmax_over_a_subset_is_a_note_on_rounding():
    def asked(student, teacher):
        return -(teacher[:, :2].softmax(1) * student[:, :2].softmax(1).log()).sum(1).mean()

    # Whether one row leaves a residue depends on the CPU. Of this many, some always do.
    teacher = 3 * torch.randn(64, 10, generator=torch.Generator().manual_seed(0))
    assert found(asked, student=teacher.clone().requires_grad_(), teacher=teacher) == [("rounding-noise", "note")]


def test_learning_a_label_is_healthy_through_kl_div_and_a_note_through_l1():
    def asked(label, inner_loss):
        logits = torch.tensor([[1.0, 2, 3, 4]], requires_grad=True)
        inner = inner_loss(logits.log_softmax(1), label, reduction="sum")
        (gradient,) = torch.autograd.grad(inner, logits, create_graph=True)
        return F.cross_entropy(logits - gradient, torch.tensor([1]))

    label = torch.tensor([[0.1, 0.1, 0.7, 0.1]], requires_grad=True)
    assert found(asked, label=label, inner_loss=F.kl_div) == []
    assert found(asked, label=label, inner_loss=F.l1_loss) == [("non-differentiable", "note")]
