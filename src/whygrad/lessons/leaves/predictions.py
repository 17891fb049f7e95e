"""What lesson 01 asks the learner to predict."""

import torch

from whygrad.widgets.prediction import Choice, Prediction


def _logits_and_loss() -> tuple[torch.Tensor, torch.Tensor]:
    logits = torch.tensor([0.0, 3.0, -2.0, 1.0], requires_grad=True)
    return logits, -logits.softmax(0)[3].log()


def _found_in(tensor: torch.Tensor) -> str:
    return "None" if tensor.grad is None else "a gradient" if tensor.grad.any() else "zero"


def _grad_of_an_entry() -> str:
    logits, loss = _logits_and_loss()
    logits.retain_grad()
    loss.backward()
    return _found_in(logits[0])


def _grad_of_a_retained_entry() -> str:
    logits, loss = _logits_and_loss()
    first = logits[0]
    first.retain_grad()
    loss.backward()
    return _found_in(first)


def _grad_of_scaled_weights() -> str:
    weights = torch.tensor([1.0, -2.0], requires_grad=True) * 0.01
    weights.square().sum().backward()
    return _found_in(weights)


PREDICTIONS = (
    Prediction(
        name="grad_of_an_entry",
        question="After `loss.backward()`, what is `logits[0].grad`?",
        run=_grad_of_an_entry,
        choices=(
            Choice(
                "The gradient of the first logit, thanks to `retain_grad()`.",
                "a gradient",
                "The asker thought so too. But `retain_grad()` was called on `logits`. Is `logits[0]` that tensor?",
            ),
            Choice(
                "Zero, since the loss reads only `probs[3]`.",
                "zero",
                "Softmax divides by a sum over all four logits, so each of them moves `probs[3]`.",
            ),
            Choice("`None`.", "None", "Yet the loss does depend on that logit. Run the next cell, then find out why."),
        ),
    ),
    Prediction(
        name="grad_of_a_retained_entry",
        question="We set `first = logits[0]` and call `first.retain_grad()` before backward. What is `first.grad`?",
        run=_grad_of_a_retained_entry,
        choices=(
            Choice(
                "The same as `logits.grad[0]`: it holds the same number.",
                "a gradient",
                "Backward follows operations, not equal numbers. Which operation took `first` as its input?",
            ),
            Choice("Still `None`.", "None", "`retain_grad()` keeps a gradient that arrives. None arrives at `first`."),
            Choice(
                "Zero, since the loss never used `first`.",
                "zero",
                "The right reason. But backward writes no zeros where it has not been: it leaves `.grad` as it was.",
            ),
        ),
    ),
    Prediction(
        name="grad_of_scaled_weights",
        question="`weights = torch.tensor([1.0, -2.0], requires_grad=True) * 0.01`. After backward, `weights.grad` is…",
        run=_grad_of_scaled_weights,
        choices=(
            Choice("`None`.", "None", "The name went to the product. The leaf is the tensor to the left of `*`."),
            Choice(
                "Its gradient: it was made with `requires_grad=True`.",
                "a gradient",
                "Two tensors are made on that line. Which of them gets the name `weights`?",
            ),
        ),
    ),
)
