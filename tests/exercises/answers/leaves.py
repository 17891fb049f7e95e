"""Answers to lesson 01 as learners might write them."""

import torch
import torch.nn.functional as F

EQUIVALENT_MUTANTS = {}


def gradients_of_logits__right__by_hand(logits, target, indices):
    probs = logits.detach().softmax(0)
    return tuple(probs[i] - int(i == target) for i in indices)


def gradients_of_logits__right__entries_on_the_way(logits, target, indices):
    entries = list(logits)
    for entry in entries:
        entry.retain_grad()
    F.cross_entropy(torch.stack(entries), torch.tensor(target)).backward()
    return [entries[i].grad for i in indices]


def gradients_of_logits__mistake__grad_of_the_index(logits, target, indices):
    entries = [logits[i] for i in indices]
    for entry in entries:
        entry.retain_grad()
    (-logits.softmax(0)[target].log()).backward()
    return [entry.grad for entry in entries]


def gradients_of_logits__mistake__whole_gradient(logits, target, indices):
    (-logits.softmax(0)[target].log()).backward()
    return logits.grad


def gradients_of_logits__mistake__indices_ignored(logits, target, indices):
    (-logits.softmax(0)[target].log()).backward()
    return [logits.grad[i] for i in range(len(logits))]


def gradients_of_logits__mistake__backward_for_each_index(logits, target, indices):
    gradients = []
    for i in indices:
        (-logits.softmax(0)[target].log()).backward()
        gradients.append(logits.grad[i])
    return gradients


def learnable_copy__right__parameter(values, scale):
    return torch.nn.Parameter((values * scale).double())


def learnable_copy__right__through_a_list(values, scale):
    return torch.tensor((values * scale).tolist(), dtype=torch.float64, requires_grad=True)


def learnable_copy__mistake__operation_after_the_flag(values, scale):
    weights = values.clone().requires_grad_().double() * scale
    weights.retain_grad()
    return weights


def learnable_copy__mistake__cast_after_the_flag(values, scale):
    return torch.nn.Parameter(values * scale).to(torch.float64)


def learnable_copy__mistake__history_kept(values, scale):
    return (values * scale).double().requires_grad_()


def learnable_copy__mistake__flag_never_set(values, scale):
    return (values * scale).double().detach()


def learnable_copy__mistake__scaled_in_place(values, scale):
    weights = values.detach().to(torch.float64)
    weights *= scale
    return weights.requires_grad_()


def batch_gradient__right__row_by_row(logits, targets):
    gradient = (logits - logits.logsumexp(1, keepdim=True)).exp()
    for row, target in enumerate(targets):
        gradient[row, target] -= 1
    return gradient / len(targets)


def _one_hot(logits, targets):
    return torch.eye(logits.shape[1])[targets]


def batch_gradient__mistake__sum_for_mean(logits, targets):
    return logits.softmax(-1) - _one_hot(logits, targets)


def batch_gradient__mistake__mean_over_every_entry(logits, targets):
    return (logits.softmax(-1) - _one_hot(logits, targets)) / logits.numel()


def batch_gradient__mistake__sign_flipped(logits, targets):
    return (_one_hot(logits, targets) - logits.softmax(-1)) / len(logits)


def batch_gradient__mistake__softmax_over_the_batch(logits, targets):
    return (logits.softmax(0) - _one_hot(logits, targets)) / len(logits)


def batch_gradient__mistake__rows_averaged(logits, targets):
    return (logits.softmax(1) - _one_hot(logits, targets)).mean(0)


def batch_gradient__mistake__classes_guessed(logits, targets):
    return (F.softmax(logits, dim=-1) - F.one_hot(targets).float()) / targets.numel()


def _ancestors(program, name):
    return {name}.union(*(_ancestors(program, source) for source in program[name]))


def filled_grads__right__recursive(program, learnable, retained):
    return {name for name in _ancestors(program, "loss") if name in learnable or name in retained}


def filled_grads__mistake__asking_is_enough(program, learnable, retained):
    return {name for name in program if name in learnable or name in retained}


def filled_grads__mistake__unused_leaf_filled(program, learnable, retained):
    return learnable | (retained & _ancestors(program, "loss"))


def filled_grads__mistake__passing_through_is_enough(program, learnable, retained):
    return {name for name in _ancestors(program, "loss") if program[name] or name in learnable}


def filled_grads__mistake__only_leaves(program, learnable, retained):
    return learnable & _ancestors(program, "loss")


def filled_grads__mistake__one_step_back(program, learnable, retained):
    return {name for name in program["loss"] if name in learnable or name in retained}


def filled_grads__mistake__loss_left_out(program, learnable, retained):
    used, waiting = set(), list(program["loss"])
    while waiting:
        used.add(name := waiting.pop())
        waiting += program[name]
    return used & (learnable | retained)


def _unrolled(state, weight, steps):
    states = [state]
    for _ in range(steps):
        states.append(torch.tanh(weight @ states[-1]))
    return states, states[-1].square().sum()


def _by_retaining(state, weight, steps):
    states, loss = _unrolled(state, weight, steps)
    for state in states:
        state.retain_grad()
    loss.backward()
    return torch.stack([state.grad for state in states])


def state_gradients__right__retained(start, weight, steps):
    return _by_retaining(start.clone().requires_grad_(), weight.detach(), steps)


def state_gradients__right__chain_rule(start, weight, steps):
    states, _ = _unrolled(start, weight, steps)
    rows = [2 * states[-1]]
    for state in states[:0:-1]:
        rows.insert(0, weight.T @ (rows[0] * (1 - state**2)))
    return torch.stack(rows)


def state_gradients__mistake__weight_grad_written(start, weight, steps):
    return _by_retaining(start.clone().requires_grad_(), weight, steps)


def state_gradients__mistake__callers_flag_set(start, weight, steps):
    states, loss = _unrolled(start.requires_grad_(), weight, steps)
    return torch.stack(torch.autograd.grad(loss, states))


def state_gradients__mistake__callers_start_used_as_leaf(start, weight, steps):
    return _by_retaining(start.requires_grad_(), weight, steps)


def state_gradients__mistake__backward_order(start, weight, steps):
    states, loss = _unrolled(start.clone().requires_grad_(), weight.detach(), steps)
    rows = []
    for state in states:
        state.register_hook(rows.append)
    loss.backward()
    return torch.stack(rows)


def state_gradients__mistake__start_left_out(start, weight, steps):
    states, loss = _unrolled(start, weight.detach().requires_grad_(), steps)
    return torch.stack(torch.autograd.grad(loss, states[1:]))


def state_gradients__mistake__start_never_asks(start, weight, steps):
    states, loss = _unrolled(start.clone(), weight, steps)
    return torch.stack(torch.autograd.grad(loss, states))


def state_gradients__mistake__graph_used_twice(start, weight, steps):
    states, loss = _unrolled(start.clone().requires_grad_(), weight, steps)
    return torch.stack([torch.autograd.grad(loss, [state])[0] for state in states])


def state_gradients__mistake__states_not_retained(start, weight, steps):
    states, loss = _unrolled(start.clone().requires_grad_(), weight, steps)
    loss.backward()
    return torch.stack([state.grad for state in states])


def state_gradients__mistake__states_stacked_first(start, weight, steps):
    states = torch.stack(_unrolled(start.clone().requires_grad_(), weight, steps)[0])
    return torch.autograd.grad(states[-1].square().sum(), states)[0]
