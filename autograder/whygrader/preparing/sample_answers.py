"""What the made-up class writes when it does not know, the commonest first."""

WRONG = {
    "gradients_of_logits": (
        """
def gradients_of_logits(logits, target, indices):
    picked = [logits[i] for i in indices]
    for logit in picked:
        logit.retain_grad()
    F.cross_entropy(logits, torch.tensor(target)).backward()
    return [logit.grad for logit in picked]""",
        """
def gradients_of_logits(logits, target, indices):
    F.cross_entropy(logits, torch.tensor(target)).backward()
    return logits.grad""",
    ),
    "learnable_copy": (
        "def learnable_copy(values, scale):\n    return (scale * values.double()).requires_grad_()",
        "def learnable_copy(values, scale):\n    return scale * values.detach().double()",
    ),
    "batch_gradient": (
        "def batch_gradient(logits, targets):\n    return logits.softmax(1) - F.one_hot(targets, logits.shape[1])",
        "def batch_gradient(logits, targets):\n    return logits.softmax(1) - targets",
    ),
    "filled_grads": ("def filled_grads(program, learnable, retained):\n    return learnable | retained",),
    "state_gradients": (
        """
def state_gradients(start, weight, steps):
    states = [start.clone().requires_grad_()]
    for _ in range(steps):
        states.append(torch.tanh(weight @ states[-1]))
        states[-1].retain_grad()
    states[-1].square().sum().backward()
    return torch.stack([state.grad for state in states])""",
    ),
}

WRITTEN = (
    "It does affect the loss. `row` is a side branch that the loss never used, so look at `embeddings.grad[7]`.",
    "`row` is not a leaf, so it has no gradient.",
    "Right: a gradient of `None` means that it has no effect.",
)
