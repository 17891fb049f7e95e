"""A graph as a learner sees it: a card for each tensor, a link for each use, and the moves of backward."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from whygrad.autograd.diagrams.glimpse import Glimpse
from whygrad.autograd.nodes import MOST_NODES

Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """A tensor, and the operation that made it."""

    kind: Literal["leaf", "result", "constant"]  # a constant does not require grad
    name: str | None = None
    expression: str = ""  # "softmax(logits)"
    node: str | None = None  # "SoftmaxBackward0"
    custom: type | None = None
    saved: Mapping[str, Any] = field(default_factory=dict)  # a Glimpse for each tensor
    shape: Shape | None = None
    value: Glimpse | None = None  # None where torch has not kept it
    grad: Glimpse | None = None  # .grad as it is now, or as a recorded run left it
    retained: bool = False
    unused: bool = False  # backward from the result never comes here
    behind_cut: bool = False  # unused only because no gradient passes a later operation
    cut: bool = False  # a constant made straight from a tensor that requires grad
    in_place: bool = False
    trouble: Literal["", "freed", "overwritten"] = ""  # what happened to the tensors that its node saved
    module: str | None = None
    line: str = ""  # of the learner's code

    @property
    def label(self) -> str:
        return self.name or self.expression or "unnamed"

    @property
    def keeps_grad(self) -> bool:
        return self.kind == "leaf" or self.retained


@dataclass(frozen=True, slots=True)
class Link:
    """Forward, from an operand's card to the result's."""

    source: int
    target: int
    position: int | None  # among the node's edges; None if no gradient goes back this way
    copies: int = 1  # how many times a broadcast repeats each element


@dataclass(frozen=True, slots=True)
class Delivery:
    """A gradient goes out along one edge."""

    position: int
    card: int
    gradient: Glimpse | None
    total: Glimpse | None  # all that has reached the card so far


@dataclass(frozen=True, slots=True)
class Move:
    """The engine runs one node."""

    sweep: int
    incoming: Mapping[int, Glimpse | None]  # by card: one for each output of the node
    deliveries: tuple[Delivery, ...]


@dataclass(frozen=True, slots=True)
class Sweep:
    """One call of backward or autograd.grad."""

    roots: tuple[int, ...]
    accumulates: bool
    held: Mapping[int, Glimpse]  # by card, the .grad that was there beforehand


@dataclass(frozen=True, kw_only=True)
class Diagram:
    cards: tuple[Card, ...]  # every link leads to a later card
    links: tuple[Link, ...]
    results: tuple[int, ...]
    notes: tuple[str, ...] = ()
    recorded: bool = False
    failed: bool = False  # backward raised an error, which the notes quote
    sweeps: tuple[Sweep, ...] = ()
    moves: tuple[Move, ...] = ()

    def moves_until(self, step: int) -> list[Move]:
        """The first `step` moves, less those of earlier sweeps."""
        done = self.moves[:step]
        return [move for move in done if move.sweep == done[-1].sweep]

    def sweep_at(self, step: int) -> Sweep | None:
        return self.sweeps[self.moves[min(max(step, 1), len(self.moves)) - 1].sweep] if self.moves else None

    def gradients(self, step: int) -> dict[int, Glimpse | None]:
        """By card, what has arrived after `step` moves."""
        arrived: dict[int, Glimpse | None] = {}
        for move in self.moves_until(step):
            arrived |= move.incoming
            arrived |= {delivery.card: delivery.total for delivery in move.deliveries}
        return arrived


def too_large() -> ValueError:
    return ValueError(
        f"This graph has more than {MOST_NODES:,} nodes, which is too many to draw. "
        "Draw a part of it: fewer layers, or fewer turns of the loop."
    )
