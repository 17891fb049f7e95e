"""Programs whose first finding is `broadcast`."""

import torch
import torch.nn.functional as F
from torch import nn


def squared_error_by_hand(regressor, x, y):
    error = regressor(x) - y.flatten()  # culprit
    return (error**2).mean()


def sample_weights_as_a_column(classifier, x, labels, weights=torch.rand(8, 1)):
    losses = F.cross_entropy(classifier(x), labels, reduction="none")
    return (losses * weights).mean()  # culprit


def temporal_difference_target(classifier, x, labels, rewards=torch.randn(8), done=torch.zeros(8, 1)):
    q = classifier(x).gather(1, labels[:, None])
    with torch.no_grad():
        target = rewards + 0.9 * (1 - done) * classifier(x).max(1, keepdim=True).values  # culprit
    return F.smooth_l1_loss(q, target)


def policy_gradient(classifier, x, labels, advantages=torch.randn(8)):
    log_probs = classifier(x).log_softmax(1).gather(1, labels.unsqueeze(1))
    return -(log_probs * advantages).mean()  # culprit


def dice_with_a_channel_axis(maps=torch.randn(3, 1, 5, 5, requires_grad=True), truth=torch.rand(3, 5, 5).round()):
    p = maps.sigmoid()
    overlap = (p * truth).sum()  # culprit
    return 1 - 2 * overlap / (p.sum() + truth.sum())


def keepdim_forgotten(scores=torch.randn(4, 4, requires_grad=True)):
    e = scores.exp()
    p = e / e.sum(dim=1)  # culprit
    return -p[:, 0].log().mean()


def row_against_column(regressor, x, y):
    return (regressor(x) - y.view(1, -1)).abs().mean()  # culprit


def cross_entropy_by_hand(regressor, x, flags):
    p, t = regressor(x).sigmoid(), flags.squeeze()
    return -(t * p.log() + (1 - t) * (1 - p).log()).mean()  # culprit


def log_prob_of_flat_targets(regressor, x, y):
    return -torch.distributions.Normal(regressor(x), 1.0).log_prob(y[:, 0]).mean()  # culprit


def one_target_for_three_outputs(classifier, x, y):
    return F.mse_loss(classifier(x), y)  # culprit


def physics_residual(regressor, points=torch.rand(8, 4, requires_grad=True)):
    u = regressor(points)
    (slope,) = torch.autograd.grad(u.sum(), points, create_graph=True)
    residual = slope[:, 0] + u  # culprit
    return residual.square().mean()


def value_loss_against_returns(regressor, x, returns=torch.randn(8)):
    advantage = returns - regressor(x)  # culprit
    return 0.5 * advantage.pow(2).mean()


def probability_ratio(classifier, x, old=torch.randn(8, 1), advantages=torch.randn(8, 1)):
    new = classifier(x).log_softmax(1)[:, 0]
    ratio = (new - old).exp()  # culprit
    return -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()


def focal_weights_as_a_column(classifier, x, labels, alpha=torch.rand(3, 1)):
    log_p = classifier(x).log_softmax(1).gather(1, labels[:, None]).view(-1)
    return -(alpha[labels] * log_p).mean()  # culprit


def mask_with_a_trailing_axis(losses=torch.rand(2, 5, requires_grad=True), mask=torch.ones(2, 5, 1).tril()):
    return (losses.view(-1) * mask.view(-1, 1)).sum() / mask.sum()  # culprit


def depth_maps_with_and_without_channel(depth=torch.rand(2, 1, 4, 4, requires_grad=True), truth=torch.rand(2, 4, 4)):
    gap = torch.log(depth + 1) - torch.log(truth + 1)  # culprit
    return torch.sqrt(gap.square().mean() - 0.5 * gap.mean() ** 2)


def contrastive_labels_as_a_column(encoder, x, flags):
    distance = F.pairwise_distance(encoder(x), encoder(x.flip(0)))
    return (flags * distance**2 + (1 - flags) * F.relu(1 - distance) ** 2).mean()  # culprit


def target_unsqueezed_once_too_often(regressor, x, y):
    return F.mse_loss(regressor(x), y.unsqueeze(1))  # culprit


def all_steps_against_the_last_target(x, y, rnn=nn.GRU(4, 1, batch_first=True)):
    out, _ = rnn(x[:, None].expand(8, 3, 4))
    return F.l1_loss(out, y[:, None])  # culprit


def mask_applied_after_the_mean(classifier, x, labels, flags):
    loss = F.cross_entropy(classifier(x), labels)
    return (loss * flags).sum() / flags.sum()  # culprit


def rows_divided_by_their_norms(features=torch.randn(5, 5, requires_grad=True)):
    unit = features / torch.norm(features, p=2, dim=1)  # culprit
    return unit[0].sum()


def hinge_with_flat_signs(regressor, x, signs=torch.tensor([1.0, -1] * 4)):
    return torch.clamp(1 - regressor(x) * signs, min=0).mean()  # culprit


def relative_error(regressor, x, sizes=torch.rand(8) + 1):
    return ((sizes - regressor(x)) / sizes).abs().mean()  # culprit


def summed_per_row_then_averaged(regressor, x, y):
    return (regressor(x).squeeze() - y).square().sum(-1).mean()  # culprit


def q_values_against_flat_targets(classifier, x, labels, targets=torch.randn(8)):
    chosen = classifier(x).gather(1, labels.view(-1, 1))
    return F.huber_loss(chosen, targets)  # culprit


def priority_weights_in_replay(regressor, x, y, weights=torch.rand(8)):
    errors = (regressor(x) - y).pow(2)
    return (errors * weights).mean()  # culprit


def entropy_bonus_in_an_actor_loss(classifier, regressor, x):
    log_p = classifier(x).log_softmax(1)[:, 0]
    return (0.2 * log_p - regressor(x)).mean()  # culprit


def bias_embeddings_not_squeezed(labels, y, users=nn.Embedding(3, 4), bias=nn.Embedding(3, 1)):
    scores = users(labels).sum(1) + bias(labels)  # culprit
    return F.mse_loss(scores, y)


def elbo_terms_of_different_shapes(encoder, x):
    z = encoder(x)
    reconstruction, divergence = (z - x).square().sum(1), z.square().sum(1, keepdim=True)
    return (reconstruction + divergence).mean()  # culprit


def gaussian_likelihood(regressor, x, targets=torch.randn(8)):
    return F.gaussian_nll_loss(regressor(x), targets, torch.ones(8, 1))  # culprit


def sequence_outputs_with_a_last_axis(out=torch.randn(5, 5, 1, requires_grad=True), truth=torch.randn(5, 5)):
    return (out - truth).square().mean()  # culprit


def one_sequence_against_flat_targets(out=torch.randn(1, 6, 1, requires_grad=True), truth=torch.randn(6)):
    return torch.sqrt(torch.mean((truth - out) ** 2))  # culprit


def per_sample_weights_on_the_class_axis(scores=torch.randn(3, 3, requires_grad=True), truth=torch.rand(3, 3)):
    weights = truth.sum(1)
    return (F.mse_loss(scores, truth, reduction="none") / weights).mean()  # culprit


def distance_by_norm(regressor, x, targets=torch.randn(8)):
    return torch.norm(regressor(x) - targets)  # culprit


def poisson_counts(regressor, x, counts=torch.arange(8.0)):
    rate = regressor(x)
    return (rate.exp() - counts * rate).mean()  # culprit


def baseline_subtracted(classifier, regressor, x, returns=torch.randn(8)):
    advantage = returns - regressor(x).detach()  # culprit
    return -(classifier(x).log_softmax(1)[:, 0] * advantage).mean()


def smooth_l1_with_a_leading_axis(out=torch.randn(4, 1, 2, requires_grad=True), truth=torch.randn(4, 2)):
    return F.smooth_l1_loss(out, truth)  # culprit
