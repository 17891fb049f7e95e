"""Answers to lesson 03 as learners might write them."""

import torch
import torch.nn.functional as F

EQUIVALENT_MUTANTS = {
    # `x` has no history, and the task does not forbid setting its flag.
    "jacobian_from_backward": ["x.detach() -> x"],
}


def gradient_of_norm__right__rows_of_the_jacobian(logits):
    return (torch.eye(len(logits)) - logits.exp() / logits.exp().sum()).sum(0)


def gradient_of_norm__mistake__broadcast_counted_once(logits):
    return 1 - logits.softmax(0)


def gradient_of_norm__mistake__always_zero(logits):
    return torch.zeros(len(logits))


def gradient_of_norm__mistake__direct_path_missing(logits):
    return -len(logits) * logits.softmax(0)


def gradient_of_norm__mistake__two_classes_assumed(logits):
    return 1 - 2 * logits.softmax(0)


def gradient_of_norm__mistake__norm_alone(logits):
    return logits.exp() / logits.exp().sum()


def paired_squared_error__right__columns(outputs, targets):
    return F.mse_loss(outputs.reshape(-1, 1), targets.reshape(-1, 1))


def paired_squared_error__right__squeezed(outputs, targets):
    return ((outputs.squeeze() - targets.squeeze()) ** 2).mean()


def paired_squared_error__mistake__every_pair_compared(outputs, targets):
    return F.mse_loss(outputs, targets)


def paired_squared_error__mistake__only_outputs_flattened(outputs, targets):
    return F.mse_loss(outputs.squeeze(-1), targets)


def paired_squared_error__mistake__only_targets_made_a_column(outputs, targets):
    return ((outputs - targets.reshape(len(targets), 1)) ** 2).mean()


def paired_squared_error__mistake__sum_for_mean(outputs, targets):
    return (outputs.view(-1) - targets.view(-1)).pow(2).sum()


def paired_squared_error__mistake__outputs_always_squeezed(outputs, targets):
    return F.mse_loss(outputs.squeeze(1), targets)


def paired_squared_error__mistake__targets_always_unsqueezed(outputs, targets):
    return ((outputs - targets[:, None]) ** 2).mean()


def _retained(watched, centred, weights):
    watched.retain_grad()
    (weights * centred**2).sum().backward()
    return watched.grad


def gradient_at_the_mean__right__by_hand(x, weights):
    return -2 * (weights * (x - x.mean(0))).sum(0)


def gradient_at_the_mean__right__retained(x, weights):
    mean = x.mean(0)
    return _retained(mean, x - mean, weights)


def gradient_at_the_mean__mistake__hook_on_the_input(x, weights):
    return _retained(x, x - x.mean(0), weights)


def gradient_at_the_mean__mistake__hook_on_the_difference(x, weights):
    centred = x - x.mean(0)
    return _retained(centred, centred, weights)


def gradient_at_the_mean__mistake__hook_on_the_stretched_copy(x, weights):
    mean = x.mean(0).expand_as(x)
    return _retained(mean, x - mean, weights)


def gradient_at_the_mean__mistake__hook_on_a_second_mean(x, weights):
    seen = {}
    x.mean(0).register_hook(lambda gradient: seen.update(mean=gradient))
    (weights * (x - x.mean(0)).square()).sum().backward()
    return seen["mean"]


def gradient_at_the_mean__mistake__no_gradient_kept(x, weights):
    return _retained(x.mean(0), x - x.mean(0), weights)


def _grads(function, x, keep):
    rows = []
    for output in function(x.requires_grad_()):
        output.backward(retain_graph=True)
        rows.append(keep(x))
    return torch.stack(rows)


def jacobian_from_backward__right__grad_cleared(function, x):
    def take(leaf):
        row, leaf.grad = leaf.grad, None
        return row

    return _grads(function, x, take)


def jacobian_from_backward__mistake__rows_accumulate(function, x):
    return _grads(function, x, lambda leaf: leaf.grad.clone())


def jacobian_from_backward__mistake__one_grad_for_every_row(function, x):
    return _grads(function, x, lambda leaf: leaf.grad)


def jacobian_from_backward__mistake__rows_summed(function, x):
    function(x.requires_grad_()).sum().backward()
    return x.grad


def jacobian_from_backward__mistake__transposed(function, x):
    outputs = function(x.requires_grad_())
    return torch.stack([torch.autograd.grad(output, x, retain_graph=True)[0] for output in outputs], dim=1)


def jacobian_from_backward__right__all_rows_in_one_call(function, x):
    outputs = function(x.requires_grad_())
    return torch.autograd.grad(outputs, x, torch.eye(len(outputs)), is_grads_batched=True)[0]


def jacobian_from_backward__mistake__rows_zeroed(function, x):
    return _grads(function, x, lambda leaf: leaf.grad.zero_())


def jacobian_from_backward__mistake__graph_used_twice(function, x):
    rows = []
    for output in function(x.requires_grad_()):
        x.grad = None
        output.backward()
        rows.append(x.grad)
    return torch.stack(rows)


def jacobian_from_backward__mistake__x_never_asks(function, x):
    function(x)[0].backward()
    return x.grad


def jacobian_from_backward__mistake__ready_made(function, x):
    return torch.func.jacrev(function)(x)


def _reduced(incoming, shape, reduce):
    padded = (1,) * (incoming.ndim - len(shape)) + shape
    for dim in (dim for dim, size in enumerate(padded) if size == 1):
        incoming = reduce(incoming, dim)
    return incoming.reshape(shape)


def undo_broadcast__right__by_where_each_copy_came_from(incoming, shape):
    count = torch.Size(shape).numel()
    sources = torch.arange(count).view(shape).expand_as(incoming)
    return torch.zeros(count).index_add(0, sources.flatten(), incoming.flatten()).view(shape)


def undo_broadcast__mistake__mean_for_sum(incoming, shape):
    return _reduced(incoming, shape, lambda values, dim: values.mean(dim, keepdim=True))


def undo_broadcast__mistake__size_one_not_summed(incoming, shape):
    for _ in range(incoming.ndim - len(shape)):
        incoming = incoming.sum(0)
    return incoming


def undo_broadcast__mistake__size_one_dropped(incoming, shape):
    for dim in range(-len(shape), 0):
        if shape[dim] == 1:
            incoming = incoming.sum(dim)
    while incoming.ndim > sum(size != 1 for size in shape):
        incoming = incoming.sum(0)
    return incoming


def undo_broadcast__mistake__first_copy_taken(incoming, shape):
    return _reduced(incoming, shape, lambda values, dim: values.narrow(dim, 0, 1))


def undo_broadcast__mistake__empty_list_sums_all(incoming, shape):
    padded = (1,) * (incoming.ndim - len(shape)) + shape
    return incoming.sum([dim for dim, size in enumerate(padded) if size == 1], keepdim=True).view(shape)


def backward_of_unit_rows__right__a_jacobian_for_each_row(x, incoming):
    jacobians = [torch.eye(len(row)) / row.norm() - torch.outer(row, row) / row.norm() ** 3 for row in x]
    return torch.stack([v @ jacobian for v, jacobian in zip(incoming, jacobians, strict=True)])


def _length(x):
    return (x * x).sum(1, keepdim=True) ** 0.5


def backward_of_unit_rows__mistake__length_held_constant(x, incoming):
    return incoming / _length(x)


def backward_of_unit_rows__mistake__broadcast_not_summed(x, incoming):
    return incoming / _length(x) - incoming * x * x / _length(x) ** 3


def backward_of_unit_rows__mistake__summed_over_the_batch(x, incoming):
    return incoming / _length(x) - (incoming * x / _length(x) ** 2).sum() * x / _length(x)


def backward_of_unit_rows__mistake__second_path_sign(x, incoming):
    return incoming / _length(x) + (incoming * x).sum(1, keepdim=True) * x / _length(x) ** 3


def backward_of_unit_rows__mistake__slope_of_the_length(x, incoming):
    return incoming / _length(x) - x * (incoming * x).sum(1, keepdim=True) / _length(x) ** 2
