"""Programs whose first finding is `missing-create-graph`."""

import torch
import torch.nn.functional as F


def gradient_penalty(regressor, x):
    mixed = x.clone().requires_grad_()
    score = regressor(mixed)
    (slope,) = torch.autograd.grad(score.sum(), mixed, retain_graph=True)  # culprit
    return score.mean() + 10 * (slope.norm(dim=1) - 1).square().mean()


def second_derivative(w):
    (first,) = torch.autograd.grad((w**3).sum(), w)  # culprit
    return torch.autograd.grad(first.sum(), w)


def inner_step_of_meta_learning(w, x, rate=torch.tensor(0.1)):
    (slope,) = torch.autograd.grad((x[:4] @ w).square().mean(), w)  # culprit
    return (x[4:] @ (w - rate * slope)).square().mean()


def penalty_on_dot_grad(regressor, x, y):
    loss = F.mse_loss(regressor(x), y)
    loss.backward(retain_graph=True)  # culprit
    return loss + sum(p.grad.square().sum() for p in regressor.parameters())


def forces_from_an_energy(regressor, positions=torch.randn(8, 4, requires_grad=True), forces=torch.randn(8, 4)):
    energy = regressor(positions)
    predicted = -torch.autograd.grad(energy.sum(), positions)[0]  # culprit
    return energy.square().mean() + F.mse_loss(predicted, forces)


def only_the_last_derivative_lacks_it(regressor, points=torch.rand(8, 4, requires_grad=True)):
    u = regressor(points)
    (du,) = torch.autograd.grad(u.sum(), points, create_graph=True)
    (ddu,) = torch.autograd.grad(du[:, 0].sum(), points, retain_graph=True)  # culprit
    return (du[:, 1] - ddu[:, 0]).square().mean()


def gradient_matching(classifier, labels, guess=torch.randn(8, 4, requires_grad=True)):
    grads = torch.autograd.grad(F.cross_entropy(classifier(guess), labels), classifier.parameters())  # culprit
    return sum((g - 0.1).square().sum() for g in grads)


def flag_forced_on_the_gradient(regressor, points=torch.rand(8, 4, requires_grad=True)):
    (slope,) = torch.autograd.grad(regressor(points).sum(), points)  # culprit
    slope.requires_grad_()
    return slope.square().mean()


def hessian_trace(w):
    return torch.autograd.functional.hessian(lambda v: (v**4).sum(), w).trace()  # culprit


def r1_penalty_frees_the_graph(regressor, real=torch.randn(8, 4, requires_grad=True)):
    scores = regressor(real)
    (slope,) = torch.autograd.grad(scores.sum(), real)  # culprit
    return F.softplus(-scores).mean() + 5 * slope.square().sum(1).mean()


def learned_learning_rate_and_label(w, x, soft=torch.randn(8, requires_grad=True)):
    (slope,) = torch.autograd.grad((x @ w - soft).square().mean(), w, retain_graph=True)  # culprit
    return (x @ (w - 0.1 * slope)).square().mean()


def hessian_vector_product(w):
    (w**4).sum().backward(retain_graph=True)  # culprit
    return torch.autograd.grad(w.grad @ torch.ones(4), w)


def divergence_of_a_flow(encoder, z=torch.randn(8, 4, requires_grad=True)):
    out = encoder(z)
    trace = 0
    for i in range(4):
        trace = trace + torch.autograd.grad(out[:, i].sum(), z, retain_graph=True)[0][:, i]  # culprit
    return (0.5 * out.square().sum(1) + trace).mean()


def tangent_by_jvp(encoder, x):
    _, tangent = torch.autograd.functional.jvp(encoder, x, torch.ones_like(x))  # culprit
    return encoder(x).square().mean() + tangent.square().mean()


def attribution_loss(classifier, labels, image=torch.randn(8, 4, requires_grad=True)):
    out = classifier(image)
    out[:, 0].sum().backward(retain_graph=True)  # culprit
    heat = (image.grad * image).relu()
    classifier.zero_grad()
    return F.cross_entropy(out, labels) + heat[:, :2].mean()


def gradient_norm_balancing(encoder, x, weights=torch.ones(2, requires_grad=True)):
    out = encoder(x)
    losses = weights * out.sum(0)[:2]
    norms = [torch.autograd.grad(one, encoder[0].weight, retain_graph=True)[0].norm() for one in losses]  # culprit
    (norms[0] - norms[1]).abs().backward()


def eikonal_term(regressor, x):
    x.requires_grad_(True)
    distance = regressor(x)
    normal = torch.autograd.grad(distance, x, torch.ones_like(distance), retain_graph=True)[0]  # culprit
    return distance.abs().mean() + 0.1 * ((normal.norm(2, dim=-1) - 1) ** 2).mean()


def inner_steps_on_named_weights(regressor, x, y):
    fast = dict(regressor.named_parameters())
    for _ in range(2):
        inner = F.mse_loss(torch.func.functional_call(regressor, fast, x), y)
        grads = torch.autograd.grad(inner, list(fast.values()))  # culprit
        fast = {name: weight - 0.1 * g for (name, weight), g in zip(fast.items(), grads, strict=True)}
    return F.mse_loss(torch.func.functional_call(regressor, fast, -x), y)


def invariance_penalty(regressor, x, flags):
    scale = torch.ones((), requires_grad=True)
    loss = F.binary_cross_entropy_with_logits(regressor(x) * scale, flags)
    (slope,) = torch.autograd.grad(loss, scale, retain_graph=True)  # culprit
    return loss + 100 * slope**2


def hamiltonian_step(regressor, state=torch.randn(8, 4, requires_grad=True)):
    (slope,) = torch.autograd.grad(regressor(state).sum(), state)  # culprit
    return F.mse_loss(state + 0.1 * slope.flip(1), torch.zeros(8, 4))


def gradient_read_after_backward(w):
    (w**3).sum().backward()  # culprit
    return w.grad.square().sum()


def vector_jacobian_regulariser(encoder, x):
    out, pulled = torch.autograd.functional.vjp(encoder, x, torch.ones(8, 4))  # culprit
    return F.mse_loss(out, x) + pulled.square().mean()


def stress_from_a_potential(regressor, strain=torch.randn(8, 4, requires_grad=True), stress=torch.randn(8, 4)):
    energy = regressor(strain)
    (predicted,) = torch.autograd.grad(energy, strain, torch.ones_like(energy), retain_graph=True)  # culprit
    return F.l1_loss(predicted, stress) + energy.abs().mean()


def distilled_images(w, x, synthetic=torch.randn(2, 4, requires_grad=True)):
    (synthetic @ w).square().mean().backward()  # culprit
    return (x @ (w - 0.1 * w.grad)).square().mean()


def jacobian_norm(encoder, x):
    return encoder(x).mean() + torch.autograd.functional.jacobian(encoder, x[0]).norm()  # culprit
