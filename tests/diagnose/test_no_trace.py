import copy
import random
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import optimizer as optimizers

from whygrad import diagnose


def world():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))
    optimizer = torch.optim.Adam(model.parameters())
    leaf = torch.randn(5, 3, requires_grad=True)
    model(leaf).sum().backward()
    optimizer.step()
    return dict(model=model, optimizer=optimizer, leaf=leaf, scaled=leaf.exp(), data={"x": torch.ones(3)}, log=[])


def snapshot(model, optimizer, leaf, scaled, data, log):
    tensors = [*model.parameters(), *model.buffers(), leaf, scaled, data["x"]]
    tensors += [tensor for state in optimizer.state.values() for tensor in state.values()]
    return dict(
        values=[(one.tolist(), one.requires_grad, one._version) for one in tensors],
        grads=[one.grad.tolist() for one in (*model.parameters(), leaf)],
        rest=(list(log), list(data), model.training, optimizer.param_groups[0]["lr"]),
        random=(torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
        modes=(torch.is_grad_enabled(), torch.is_anomaly_enabled(), torch.get_default_dtype(), list(warnings.filters)),
        torch=(len(optimizers._global_optimizer_pre_hooks), torch._C._len_torch_function_stack()),
        patched=(vars(nn.Parameter)["__new__"], sorted(vars(type(torch.autograd.Variable)))),
    )


def meddle(model, optimizer, leaf, scaled, data, log):
    optimizer.zero_grad()
    loss = model(scaled).square().mean()
    # The number that comes back makes diagnose call this function several times.
    (loss + loss.item() * random.random() + np.random.rand()).backward()
    optimizer.step()
    optimizer.param_groups[0]["lr"] = 1.0
    model.eval().requires_grad_(False)
    leaf.grad.zero_()
    data["x"].add_(1)
    data["more"] = log.append(loss)
    torch.autograd.set_detect_anomaly(True)
    torch.set_default_dtype(torch.float64)
    torch.set_grad_enabled(False)


@pytest.mark.parametrize("error", [None, KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad])
def test_everything_is_as_before_however_the_function_ends(error, mode):
    def function(**inputs):
        meddle(**inputs)
        if error:
            raise error

    inputs = world()
    with mode():
        before = snapshot(**inputs)
        with pytest.raises(error) if error else nullcontext():
            assert "1 optimizer step" in " ".join(repr(diagnose(function, **inputs)).split())
        assert snapshot(**inputs) == before
    inputs["scaled"].sum().backward()  # its graph has not been freed


def test_the_snapshot_sees_a_plain_call():
    inputs = world()
    before = snapshot(**inputs)
    with torch.autograd.set_detect_anomaly(False), torch.enable_grad():
        meddle(**inputs)
        after = snapshot(**inputs)
        torch.set_default_dtype(torch.float32)
    assert [key for key in before if before[key] == after[key]] == ["torch", "patched"]


def test_everything_is_as_before_after_an_error_from_autograd():
    def overwrites(model, scaled, **_):
        return model(scaled).exp().add_(1).sum()

    inputs = world()
    before = snapshot(**inputs)
    assert diagnose(overwrites, **inputs).findings[0].cause == "in-place"
    assert snapshot(**inputs) == before


def test_hooks_on_the_original_tensors_do_not_fire():
    leaf, fired = torch.ones(2, requires_grad=True), []
    doubled = 2 * leaf
    for tensor in (leaf, doubled):
        tensor.register_hook(fired.append)
    diagnose(lambda leaf, doubled: (leaf * doubled).sum(), leaf=leaf, doubled=doubled)
    assert fired == []


def test_a_module_given_as_the_function_is_copied_too():
    norm = nn.BatchNorm1d(2)
    before = copy.deepcopy(norm.state_dict())
    diagnose(norm, input=torch.randn(4, 2))
    torch.testing.assert_close(norm.state_dict(), before)
    assert norm.weight.grad is None


def test_a_closure_is_not_copied_but_gets_no_gradient_from_diagnoses_own_backward():
    weight, calls = torch.ones(2, requires_grad=True), []

    def loss():
        calls.append(1)
        return weight.square().sum()

    assert diagnose(loss).findings == ()
    assert calls == [1] and weight.grad is None


def test_what_the_function_prints_shows_once_though_it_runs_again(capsys):
    calls = []

    def loss(w):
        calls.append(print("step"))
        return w.sum() + w.square().sum().item()

    diagnose(loss, w=torch.ones(2, requires_grad=True))
    assert len(calls) > 1 and capsys.readouterr().out == "step\n"
