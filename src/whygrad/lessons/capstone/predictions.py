"""What the capstone asks the learner to predict."""

from whygrad.lessons.capstone.widgets import train_with
from whygrad.widgets.prediction import Choice, Prediction


def _loss_with_a_cut() -> str:
    losses = train_with("graph-cut", 0.1).losses
    return "falls" if losses[-1] < 0.9 * losses[0] else "flat"


PREDICTIONS = (
    Prediction(
        name="loss_with_a_cut",
        question="A network's first layer is cut off from the graph, and never learns. What does the loss curve do?",
        run=_loss_with_a_cut,
        choices=(
            Choice("It falls.", "falls", "The last layer still learns what it can. A falling loss proves little."),
            Choice(
                "It stays flat.", "flat", "Only if nothing learned. The layer after the cut still has its gradient."
            ),
            Choice("There is none: backward raises an error.", "error", "Only if no parameter at all is reached."),
        ),
    ),
)
