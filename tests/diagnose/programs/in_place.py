"""Programs whose first finding is `in-place`."""

import torch
import torch.nn.functional as F
from torch import nn


def residual_added_in_place(encoder, x):
    out = encoder(x)
    out += x  # culprit
    return out.sum()


def dropout_in_place_after_relu(x, layer=nn.Linear(4, 4)):
    hidden = layer(x).relu()
    hidden = F.dropout(hidden, 0.5, inplace=True)  # culprit
    return hidden.sum()


def state_written_row_by_row(w):
    states = torch.ones(3, 4)
    for t in range(2):
        states[t + 1] = states[t] * w  # culprit
    return states.sum()


def normalised_in_place(encoder, x):
    features = encoder(x) * 2
    features /= features.norm(dim=1, keepdim=True)  # culprit
    return features[:, 0].sum()


def update_outside_no_grad(w, x):
    (x @ w).sum().backward()
    w -= 0.1 * w.grad  # culprit


def queue_updated_before_backward(encoder, x, queue=torch.randn(4, 16)):
    q = encoder(x)
    loss = (q @ queue).logsumexp(1).mean()
    with torch.no_grad():
        queue[:, :8] = q.T  # culprit
    return loss


def weights_clipped_through_data(regressor, x, y):
    loss = F.mse_loss(regressor(x), y)
    regressor[2].weight.data.clamp_(-0.01, 0.01)  # culprit
    return loss


def mask_reused_in_a_loop(logits):
    taken, total = torch.zeros(8, 3, dtype=torch.bool), 0
    for step in range(2):
        total = total + logits.masked_fill(taken, -1e9).log_softmax(1)[:, step].sum()
        taken[:, step] = True  # culprit
    return total


def chunk_scaled_in_place(encoder, x):
    first, second = encoder(x).chunk(2, dim=1)
    first *= 0.5  # culprit
    return (first * second).sum()


def embedding_with_max_norm(table=nn.Embedding(5, 4, max_norm=0.5), probe=torch.randn(4, requires_grad=True)):
    scores = table.weight @ probe
    rows = table(torch.tensor([1, 2]))  # culprit
    return scores.sum() + rows.sum()


def labels_shifted_after_the_loss(logits, labels):
    loss = F.cross_entropy(logits, labels)
    labels += 1  # culprit
    return loss


def squeezed_in_place(encoder, x):
    out = encoder(x)
    out.unsqueeze_(0)  # culprit
    return out.sum()


def relu_in_place_after_sigmoid(x, net=nn.Sequential(nn.Linear(4, 4), nn.Sigmoid(), nn.ReLU(inplace=True))):
    return net(x).sum()  # culprit


def probabilities_masked_by_assignment(logits):
    p = logits.softmax(1)
    p[:, 0] = 0  # culprit
    return p.square().sum()


def boxes_decoded_in_place(encoder, x):
    boxes = encoder(x) + 0
    boxes[:, 2:] = boxes[:, 2:] * boxes[:, :2]  # culprit
    return boxes.sum()


def critic_steps_before_the_actor(encoder, regressor, x, y):
    optimizer = torch.optim.Adam(regressor.parameters())
    actor_loss = -regressor(encoder(x)).mean()
    F.mse_loss(regressor(x), y).backward()
    optimizer.step()  # culprit
    actor_loss.backward()


def retained_graph_after_a_step(regressor, x, y):
    optimizer = torch.optim.SGD(regressor.parameters(), lr=0.1)
    loss = F.mse_loss(regressor(x), y)
    for _ in range(2):
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        optimizer.step()  # culprit


def slice_of_a_parameter_assigned(w):
    w[0] = 1.0  # culprit
    return w.sum()


def input_buffer_refilled(regressor, x):
    batch = x.clone()
    first = regressor(batch).sum()
    batch.normal_()  # culprit
    return first + regressor(batch).sum()


def result_written_with_out(w, x):
    out = torch.empty(8)
    torch.mv(x, w, out=out)  # culprit
    return out.sum()


def weights_loaded_between_forward_and_backward(regressor, x):
    loss = regressor(x).sum()
    regressor.load_state_dict({name: 2 * value for name, value in regressor.state_dict().items()})  # culprit
    return loss


def detached_copy_edited_for_display(logits):
    p = logits.sigmoid()
    shown = p.detach()
    shown *= 255  # culprit
    return p.sum()


def running_statistics_in_the_graph(x, norm=nn.BatchNorm1d(4)):
    first = norm.eval()(x).square().sum()
    norm.running_var.mul_(0.9)  # culprit
    return first


def normalisation_transform_in_place(encoder, x):
    image = encoder(x)
    image.sub_(0.5).div_(0.2)  # culprit
    return image.sum()


def diagonal_filled_after_exp(encoder, x):
    z = encoder(x)
    similarity = (z @ z.T).exp()
    similarity.fill_diagonal_(0)  # culprit
    return similarity.sum(1).log().mean()


def hidden_states_list_in_one_tensor(x, cell=nn.GRUCell(4, 4)):
    states = torch.zeros(2, 8, 4)
    for layer in range(2):
        states[layer] = cell(x, states[layer])  # culprit
    return states.sum()


def parameter_clamped_in_forward(logits, labels, scale=nn.Parameter(torch.ones(()))):
    scale.clamp_(0, 4)  # culprit
    return F.cross_entropy(logits * scale, labels)


def memory_bank_updated(encoder, x, bank=torch.randn(8, 4)):
    z = encoder(x)
    scores = z @ bank.T
    bank.index_copy_(0, torch.arange(8), z.detach())  # culprit
    return scores.logsumexp(1).mean()


def cache_written_for_each_token(x, project=nn.Linear(4, 4)):
    cache, total = torch.zeros(3, 4), 0
    for t in range(3):
        cache[t] = project(x[t])  # culprit
        total = total + (cache[: t + 1] @ project(x[t])).sum()
    return total


def module_called_twice_with_a_scaled_weight(x, layer=nn.Linear(4, 4)):
    for _ in range(3):
        with torch.no_grad():
            layer.weight /= layer.weight.norm()  # culprit
        x = layer(x)
    return x.sum()


def gate_multiplied_in_place(encoder, x, gate=nn.Linear(4, 4)):
    g = gate(x).sigmoid()
    g *= encoder(x)  # culprit
    return g.sum()


def rotary_halves_written_back(encoder, x, angle=torch.tensor(0.3, requires_grad=True)):
    q = encoder(x).clone()
    q[:, :2] = q[:, :2] * angle.cos() - q[:, 2:] * angle.sin()  # culprit
    return q.sum()


def codebook_averaged_before_backward(encoder, x, codes=nn.Embedding(5, 4)):
    scores = encoder(x) @ codes.weight.T
    codes.weight.detach().mul_(0.99)  # culprit
    return scores.logsumexp(1).mean()
