"""Programs whose first finding is `loss-misuse`."""

import torch
import torch.nn.functional as F
from torch import nn


def softmax_before_cross_entropy(classifier, x, labels):
    return nn.CrossEntropyLoss()(classifier(x).softmax(1), labels)  # culprit


def scores_into_nll(classifier, x, labels):
    return F.nll_loss(classifier(x), labels)  # culprit


def probabilities_into_nll(classifier, x, labels):
    return F.nll_loss(F.softmax(classifier(x), 1), labels)  # culprit


def log_target_not_declared(logits, teacher=torch.randn(8, 3)):
    return F.kl_div(logits.log_softmax(1), teacher.log_softmax(1), reduction="batchmean")  # culprit


def sigmoid_before_cross_entropy(classifier, x, labels):
    return F.cross_entropy(classifier(x).sigmoid(), labels)  # culprit


def log_softmax_over_the_batch(classifier, x, labels):
    return F.nll_loss(classifier(x).log_softmax(0), labels)  # culprit


def mask_of_255(regressor, x, flags):
    return F.binary_cross_entropy_with_logits(regressor(x), 255 * flags)  # culprit


def probabilities_as_categorical_logits(classifier, x, labels):
    policy = torch.distributions.Categorical(logits=classifier(x).softmax(-1))  # culprit
    return -policy.log_prob(labels).mean()


def averaged_probabilities_into_cross_entropy(classifier, x, labels):
    p = (classifier(x).softmax(1) + classifier(-x).softmax(1)) / 2
    return F.cross_entropy(p, labels)  # culprit


def scores_into_ctc(scores=torch.randn(6, 2, 4, requires_grad=True)):
    return F.ctc_loss(scores, torch.tensor([[1, 2], [3, 1]]), (6, 6), (2, 2))  # culprit


def upsampled_sigmoid_into_logit_loss(maps=torch.randn(2, 1, 2, 2, requires_grad=True)):
    p = F.interpolate(maps.sigmoid(), scale_factor=2.0)
    return F.binary_cross_entropy_with_logits(p, torch.ones_like(p))  # culprit


def kl_arguments_swapped(logits, teacher=torch.randn(8, 3)):
    return F.kl_div(teacher.softmax(1), logits.log_softmax(1), reduction="batchmean")  # culprit


def model_ends_in_softmax(x, labels, net=nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=1))):
    out = net(x)
    return F.cross_entropy(out, labels)  # culprit


def softmax_twice_in_distillation(classifier, x, teacher=torch.randn(8, 3).softmax(1)):
    p = classifier(x).softmax(1)
    return F.kl_div(F.log_softmax(p / 2, 1), teacher, reduction="batchmean")  # culprit


def teacher_scores_as_target(logits, teacher=torch.randn(8, 3)):
    return F.cross_entropy(logits, teacher)  # culprit


def signs_as_binary_labels(regressor, x, flags):
    return nn.BCEWithLogitsLoss()(regressor(x), 2 * flags - 1)  # culprit


def log_variance_as_variance(classifier, x):
    mean, log_variance, target = classifier(x).unbind(1)
    return F.kl_div(mean, log_variance.softmax(0), reduction="sum")  # culprit


def prediction_and_target_swapped(regressor, x, flags):
    return F.binary_cross_entropy(flags, regressor(x).sigmoid())  # culprit


def per_token_classes_on_the_last_axis(scores=torch.randn(2, 3, 3, requires_grad=True)):
    return F.nll_loss(scores.log_softmax(-1), torch.tensor([[0, 1, 2], [2, 1, 0]]))  # culprit


def zero_one_labels_for_cosine_loss(encoder, x, flags):
    return F.cosine_embedding_loss(encoder(x), x, flags[:, 0])  # culprit


def sigmoid_twice(regressor, x, flags):
    p = regressor(x).sigmoid()
    return F.binary_cross_entropy(torch.sigmoid(p), flags)  # culprit


def log_sigmoid_into_logit_loss(regressor, x, flags):
    return F.binary_cross_entropy_with_logits(F.logsigmoid(regressor(x)), flags)  # culprit


def weighted_nll_on_scores(classifier, x, labels, weights=torch.rand(8)):
    return (F.nll_loss(classifier(x), labels, reduction="none") * weights).mean()  # culprit


def focal_loss_on_probabilities(classifier, x, labels):
    losses = F.cross_entropy(classifier(x).softmax(1), labels, reduction="none")  # culprit
    return ((1 - (-losses).exp()) ** 2 * losses).mean()


def probabilities_into_gumbel_softmax(logits):
    return F.gumbel_softmax(logits.softmax(1))[:, 0].sum()  # culprit


def negative_scores_into_nll(encoder, x, labels, prototypes=torch.randn(3, 4)):
    return F.nll_loss(-torch.cdist(encoder(x), prototypes), labels)  # culprit


def softmax_over_the_batch_as_target(logits, teacher=torch.randn(8, 3)):
    return F.kl_div(logits.log_softmax(0), teacher.softmax(1), reduction="batchmean")  # culprit


def relu_and_softmax_in_the_model(classifier, x, labels):
    p = F.softmax(classifier(x).relu(), dim=-1)
    return F.cross_entropy(p.view(-1, 3), labels.view(-1), ignore_index=0)  # culprit


def exponential_of_log_softmax(classifier, x, labels):
    return F.cross_entropy(classifier(x).log_softmax(1).exp(), labels)  # culprit


def both_sides_in_probabilities(logits, teacher=torch.randn(8, 3)):
    return nn.KLDivLoss(reduction="batchmean")(F.softmax(logits / 4, 1), F.softmax(teacher / 4, 1)) * 16  # culprit


def raw_features_into_kl(encoder, x):
    return F.kl_div(encoder(x), x.softmax(1), reduction="batchmean")  # culprit


def softmax_into_binary_logit_loss(classifier, x, labels):
    return F.binary_cross_entropy_with_logits(classifier(x).softmax(1), F.one_hot(labels).float())  # culprit


def class_indices_as_floats(regressor, x, labels):
    return F.cross_entropy(regressor(x)[:, 0], labels.float())  # culprit


def probabilities_into_ctc(scores=torch.randn(2, 6, 4, requires_grad=True)):
    return nn.CTCLoss()(scores.softmax(2).transpose(0, 1), torch.tensor([[1, 2], [3, 1]]), (6, 6), (2, 2))  # culprit


def bernoulli_logits_given_probabilities(regressor, x, flags):
    return -torch.distributions.Bernoulli(logits=regressor(x).sigmoid()).log_prob(flags).mean()  # culprit


def sigmoid_scaled_by_hand(regressor, x, flags):
    p = 1 / (1 + torch.exp(-regressor(x)))
    return F.binary_cross_entropy_with_logits(p, flags)  # culprit


def weighted_sum_of_sigmoids(classifier, x, flags):
    p = 0.5 * classifier(x)[:, :1].sigmoid() + 0.5 * classifier(x)[:, 1:2].sigmoid()
    return F.binary_cross_entropy_with_logits(p, flags)  # culprit


def rate_into_a_poisson_loss(classifier, x, y):
    return F.poisson_nll_loss(classifier(x)[:, :1].exp(), y.abs())  # culprit


def tanh_and_softmax_then_label_smoothing(classifier, x, labels):
    return F.cross_entropy(classifier(x).tanh().softmax(-1) + 1e-8, labels, label_smoothing=0.1)  # culprit


def log_target_given_probabilities(logits, teacher=torch.randn(8, 3)):
    return F.kl_div(logits.log_softmax(1), teacher.softmax(1), log_target=True, reduction="batchmean")  # culprit


def class_scores_into_hand_written_entropy(classifier, x, labels):
    return F.nll_loss(classifier(x).sigmoid(), labels)  # culprit
