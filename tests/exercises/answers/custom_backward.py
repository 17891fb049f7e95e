"""Answers to lesson 09 as learners might write them."""

import math

import torch
import torch.nn.functional as F

_GAP = "(backward(x, incoming) - truth).norm()"
EQUIVALENT_MUTANTS = {
    "backward_is_right": [
        "2 -> 3",  # a probe that starts at 3 is as good
        f"{_GAP} > 0.0001 * truth.norm() -> {_GAP} >= 0.0001 * truth.norm()",  # no gap lies on the threshold
    ],
}


def forgetful_chain__right__up_to_the_first(factors, forgetful):
    return math.prod(factors[: min(forgetful) + 1] if forgetful else factors)


def forgetful_chain__mistake__true_gradient(factors, forgetful):
    return torch.tensor(factors).prod()


def forgetful_chain__mistake__own_factor_lost(factors, forgetful):
    return math.prod(factors) / math.prod(factors[position] for position in forgetful)


def forgetful_chain__mistake__wrong_side_lost(factors, forgetful):
    gradient = 1
    for position, factor in enumerate(factors):
        gradient = factor if position in forgetful else gradient * factor
    return gradient


def forgetful_chain__mistake__only_one_forgets(factors, forgetful):
    return math.prod(factors[: sorted(forgetful)[-1] + 1] if forgetful else factors)


def forgetful_chain__mistake__positions_reversed(factors, forgetful):
    gradient = 1
    for position, factor in enumerate(reversed(factors)):
        gradient = factor if position in forgetful else gradient * factor
    return gradient


def _apply(forward, backward, *inputs):
    """`backward` is given the incoming gradient, the result and the inputs."""

    class Mine(torch.autograd.Function):
        @staticmethod
        def forward(*inputs):
            return forward(*inputs)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(output, *inputs)

        @staticmethod
        def backward(ctx, incoming):
            return backward(incoming, *ctx.saved_tensors)

    return Mine.apply(*inputs)


def own_softsign__right__from_the_result(x):
    return _apply(F.softsign, lambda g, y, x: g * (1 - y.abs()).square(), x)


def own_softsign__mistake__incoming_ignored(x):
    return _apply(F.softsign, lambda g, y, x: 1 / (1 + x.abs()) ** 2, x)


def own_softsign__mistake__negative_side_wrong(x):
    return _apply(F.softsign, lambda g, y, x: g / (1 + x) ** 2, x)


def own_softsign__mistake__both_faults_remain(x):
    return _apply(F.softsign, lambda g, y, x: 1 / (1 + x) ** 2, x)


def own_softsign__mistake__sign_flipped(x):
    return _apply(F.softsign, lambda g, y, x: g * x.sign() / (1 + x.abs()) ** 2, x)


def own_softsign__mistake__no_function_of_your_own(x):
    return x / (1 + x.abs())


def best_step__right__ternary_search(value, third, dtype):
    def error(step):
        return abs(third) * step**2 / 6 + torch.finfo(dtype).eps * abs(value) / step

    low, high = 1e-12, 100.0
    for _ in range(100):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if error(left) < error(right) else (left, high)
    return low


def best_step__mistake__errors_made_equal(value, third, dtype):
    return math.cbrt(6 * torch.finfo(dtype).eps * abs(value / third))


def best_step__mistake__square_root(value, third, dtype):
    return math.sqrt(3 * torch.finfo(dtype).eps * abs(value / third))


def best_step__mistake__rule_of_thumb(value, third, dtype):
    return math.cbrt(torch.finfo(dtype).eps)


def best_step__mistake__exponent_not_bracketed(value, third, dtype):
    return (3 * torch.finfo(dtype).eps * abs(value / third)) ** 1 / 3


def own_softplus__right__from_the_result(x):
    return _apply(F.softplus, lambda g, y, x: g * (1 - (-y).exp()), x)


def own_softplus__mistake__slope_is_a_constant(x):
    class Softplus(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = x.sigmoid()
            return F.softplus(x)

        @staticmethod
        def backward(ctx, incoming):
            return incoming * ctx.slope

    return Softplus.apply(x)


def own_softplus__mistake__backward_not_recorded(x):
    return _apply(F.softplus, torch.autograd.function.once_differentiable(lambda g, y, x: g * x.sigmoid()), x)


def own_softplus__mistake__incoming_ignored(x):
    return _apply(F.softplus, lambda g, y, x: x.exp() / (1 + x.exp()), x)


def own_softplus__mistake__second_derivative_returned(x):
    return _apply(F.softplus, lambda g, y, x: g * x.exp() / (1 + x.exp()) ** 2, x)


def own_softplus__mistake__no_function_of_your_own(x):
    return x.exp().log1p()


def _set_length(backward, x, length):
    return _apply(lambda x, length: x * (length / x.square().sum().sqrt()), backward, x, length)


def _jacobian(x, length):
    return length * (torch.eye(len(x)) / x.norm() - torch.outer(x, x) / x.norm() ** 3)


def set_length__right__whole_jacobian(x, length):
    return _set_length(lambda g, y, x, length: (g @ _jacobian(x, length), g * x / x.norm()), x, length)


def set_length__mistake__norm_taken_for_a_constant(x, length):
    return _set_length(lambda g, y, x, length: (g * length / x.norm(), g @ y / length), x, length)


def set_length__mistake__diagonal_only(x, length):
    return _set_length(lambda g, y, x, length: (g * _jacobian(x, length).diag(), g @ y / length), x, length)


def set_length__mistake__length_left_out(x, length):
    return _set_length(lambda g, y, x, length: (g @ _jacobian(x, length), None), x, length)


def set_length__mistake__length_ignores_incoming(x, length):
    return _set_length(lambda g, y, x, length: (g @ _jacobian(x, length), x / x.norm()), x, length)


def set_length__mistake__length_not_a_factor(x, length):
    return _set_length(lambda g, y, x, length: (g @ _jacobian(x, 1), g @ y / length), x, length)


def set_length__mistake__no_function_of_your_own(x, length):
    return length * x / x.norm()


def _matches(forward, backward, x, probes, atol=0.0):
    for incoming in probes:
        nudges = 1e-5 * torch.eye(len(x)).double()
        numeric = torch.stack([(forward(x + h) - forward(x - h)) @ incoming / (2 * h.sum()) for h in nudges])
        if not torch.allclose(backward(x, incoming), numeric, rtol=1e-3, atol=atol + 1e-6 * numeric.abs().max().item()):
            return False
    return True


def _random(forward, x):
    return 10 * torch.randn(8, len(forward(x))).double()


def _one_hot(forward, x):
    return torch.eye(len(forward(x))).double()


def backward_is_right__right__random_trials(forward, backward, x):
    return _matches(forward, backward, x, _random(forward, x))


def backward_is_right__mistake__incoming_all_ones(forward, backward, x):
    return _matches(forward, backward, x, [torch.ones_like(forward(x))])


def backward_is_right__mistake__incoming_zeros_and_ones(forward, backward, x):
    return _matches(forward, backward, x, _one_hot(forward, x))


def backward_is_right__mistake__incoming_never_negative(forward, backward, x):
    return _matches(forward, backward, x, _random(forward, x).abs())


def backward_is_right__mistake__absolute_tolerance(forward, backward, x):
    return _matches(forward, backward, x, _random(forward, x), atol=1e-6)


def backward_is_right__mistake__as_blind_as_gradcheck(forward, backward, x):
    return _matches(forward, backward, x, _one_hot(forward, x), atol=1e-5)


def backward_is_right__mistake__never_negative_and_absolute(forward, backward, x):
    return _matches(forward, backward, x, _random(forward, x).abs(), atol=1e-6)
