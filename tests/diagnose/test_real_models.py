"""Quiet on healthy networks, and right about one fault planted deep inside each."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from whygrad import diagnose

DEPTH, WIDTH, CLASSES = 6, 16, 11


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        convolutions = [nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False) for _ in range(2)]
        first = convolutions[0], nn.BatchNorm2d(WIDTH), nn.ReLU(inplace=True), nn.Dropout2d(0.1)
        self.branch = nn.Sequential(*first, convolutions[1], nn.BatchNorm2d(WIDTH))

    def forward(self, x):
        out = self.branch(x)
        out += x
        return out.relu_()


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.dropout = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True), nn.Dropout(0.1)

    def forward(self, x):
        return x + self.dropout(self.lstm(x)[0])


class Attention(nn.TransformerEncoderLayer):
    def __init__(self):
        super().__init__(WIDTH, 2, 32, activation="gelu", batch_first=True, norm_first=True)

    def forward(self, x):
        return super().forward(x, nn.Transformer.generate_square_subsequent_mask(x.shape[1]), is_causal=True)


class Network(nn.Module):
    """The token models tie their output weights to their embedding."""

    def __init__(self, block, checkpointing=None):
        super().__init__()
        self.checkpointing, self.sees_images = checkpointing, block is Residual
        self.stem = nn.Conv2d(3, WIDTH, 3) if self.sees_images else nn.Embedding(CLASSES, WIDTH)
        self.blocks = nn.ModuleList(block() for _ in range(DEPTH))
        self.head = nn.Linear(WIDTH, CLASSES)
        if not self.sees_images:
            self.head.weight = self.stem.weight

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = block(x) if self.checkpointing is None else checkpoint(block, x, use_reentrant=self.checkpointing)
        return self.head(x.mean((2, 3)) if self.sees_images else x.mean(1))


def loss_of(model, x, labels, autocast=False):
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        return F.cross_entropy(model(x), labels)


def train(model, **batch):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        loss_of(model, **batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


def inputs_for(block, **options):
    torch.manual_seed(0)
    x = torch.randn(4, 3, 7, 7) if block is Residual else torch.randint(CLASSES, (4, 6))
    return dict(model=Network(block, **options), x=x, labels=torch.randint(CLASSES, (4,)))


@pytest.fixture(autouse=True)
def without_onednn(monkeypatch):
    """Not every CPU has its bfloat16 kernels."""
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)


BLOCKS = pytest.mark.parametrize("block", [Residual, Recurrent, Attention])


@BLOCKS
@pytest.mark.parametrize("checkpointing", [None, False, True])
@pytest.mark.parametrize("autocast", [False, True])
def test_a_healthy_model_gets_no_finding(block, checkpointing, autocast):
    report = diagnose(loss_of, **inputs_for(block, checkpointing=checkpointing), autocast=autocast)
    assert report.findings == ()
    assert "Found nothing wrong" in repr(report) and "Could not" not in repr(report)


@BLOCKS
def test_a_healthy_training_loop_gets_no_finding(block):
    assert diagnose(train, **inputs_for(block)).findings == ()


class HalfGradient(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: 2 * x)
    backward = staticmethod(lambda ctx, gradient: gradient)


FAULTS = {
    "graph-cut": lambda x: x.detach(),
    "non-differentiable": lambda x: (4 * x).round() / 4,
    "saturated": lambda x: (x - 100).relu() + torch.randn_like(x),
    "singular-point": lambda x: x + (0 * x).sqrt(),
    "masked-nan": lambda x: torch.where(x > 0.5, (x - 0.5).sqrt(), x),
    "overflow": lambda x: (200 * x).exp().log1p(),
    "in-place": lambda x: x.tanh().add_(1),
    "constant-output": lambda x: x[..., None].softmax(-1)[..., 0] * torch.randn_like(x),
    "wrong-backward": HalfGradient.apply,
}


@BLOCKS
@pytest.mark.parametrize(
    ("cause", "setting"),
    # A checkpoint computes the overwritten value again, so there it does no harm.
    [pair for pair in product(FAULTS, ["plain", "autocast", "checkpoint"]) if pair != ("in-place", "checkpoint")],
)
def test_a_fault_deep_inside_is_one_finding_on_its_line(block, cause, setting):
    inputs = inputs_for(block, checkpointing=False if setting == "checkpoint" else None)
    inputs["model"].blocks[DEPTH // 2].register_forward_hook(lambda module, given, out: FAULTS[cause](out))
    (finding,) = diagnose(loss_of, **inputs, autocast=setting == "autocast").findings
    guilty = HalfGradient.backward if cause == "wrong-backward" else FAULTS[cause]
    assert (finding.cause, finding.filename, finding.lineno) == (cause, __file__, guilty.__code__.co_firstlineno)


@BLOCKS
def test_one_frozen_block_is_one_note_that_names_it(block):
    inputs = inputs_for(block)
    inputs["model"].blocks[2].requires_grad_(False)
    (finding,) = diagnose(loss_of, **inputs).findings
    assert (finding.cause, finding.level) == ("no-requires-grad", "note")
    assert "model.blocks.2." in finding.title
