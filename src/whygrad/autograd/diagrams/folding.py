"""Folds a large diagram into a few groups. Each is a stretch of the forward order, so no link ever points back."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from whygrad.autograd.diagrams.diagram import Diagram

_MOST_UNFOLDED, _MOST_IN_A_FOLD = 30, 60
_MOST_GROUPS = 14
_ENDS, _STRETCHES = 3, 6


@dataclass(frozen=True)
class Group:
    cards: tuple[int, ...]
    title: str = ""  # of a fold
    outside: bool = False  # of the fold that is open

    @property
    def folded(self) -> bool:
        return len(self.cards) > 1


def fold(diagram: Diagram, opened: Group | None = None) -> tuple[Group, ...]:
    """With `opened`, that fold's contents, between one fold for all before it and one for all after."""
    everything = range(len(diagram.cards))
    if opened:
        inside, targets = set(opened.cards), {link.target for link in diagram.links}
        later = {card for card in everything[opened.cards[0] :] if card in targets or card > opened.cards[-1]} - inside
        before = Group(
            tuple(card for card in everything if card not in inside and card not in later), "all before", True
        )
        groups = [
            before,
            *_grouped(diagram, opened.cards, _MOST_IN_A_FOLD),
            Group(tuple(sorted(later)), "all after", True),
        ]
        return tuple(group for group in groups if group.cards)
    landmarks = _landmarks(diagram) if len(everything) > _MOST_UNFOLDED else set()
    rest = _grouped(diagram, [card for card in everything if card not in landmarks], _MOST_UNFOLDED)
    return tuple(sorted([*(Group((card,)) for card in landmarks), *rest], key=lambda group: group.cards[-1]))


def _landmarks(diagram: Diagram) -> set[int]:
    """The learner's inputs and results stay in sight. With links on one side only, they cannot close a cycle."""
    sources, targets = {link.source for link in diagram.links}, {link.target for link in diagram.links}
    inputs = [n for n, card in enumerate(diagram.cards) if card.name and not card.module and n not in targets]
    return {*inputs[:3], *[result for result in diagram.results if result not in sources][:3]}


def _grouped(diagram: Diagram, cards: Sequence[int], most_unfolded: int) -> list[Group]:
    """By module, as deep as stays readable; failing that, in stretches."""
    groups = [Group((card,)) for card in cards]
    if len(cards) <= most_unfolded:
        return groups
    paths = _module_paths(diagram, cards)
    for depth in range(max(map(len, paths)), 0, -1):
        runs = groupby(zip(cards, paths, strict=True), key=lambda pair: ".".join(pair[1][:depth]))
        coarser = [Group(tuple(card for card, _ in run), title) for title, run in runs]
        if len(coarser) < 3 or max(len(group.cards) for group in coarser) > 0.9 * len(cards):
            break
        groups = coarser
        if len(groups) <= _MOST_GROUPS:
            return groups
    return _stretches(diagram, groups)


def _module_paths(diagram: Diagram, cards: Sequence[int]) -> list[list[str]]:
    modules = [diagram.cards[card].module or "" for card in cards]
    if not diagram.recorded:  # only parameters know their module, so an operation goes with the last of them
        for position in range(1, len(modules)):
            modules[position] = modules[position] or modules[position - 1]
    return [module.split(".") if module else [] for module in modules]


def _stretches(diagram: Diagram, groups: list[Group]) -> list[Group]:
    """Keeps both ends, and cuts the middle into stretches of about one length, where the fewest links cross."""
    change = [0] * (len(diagram.cards) + 1)
    for link in diagram.links:
        change[link.source + 1] += 1
        change[link.target + 1] -= 1
    crossing = list(accumulate(change))
    middle = groups[_ENDS:-_ENDS]
    count = min(_STRETCHES, len(middle) // 4)
    pitch = len(middle) // count
    cuts = [
        min(
            range(near - pitch // 3, near + pitch // 3 + 1),
            key=lambda at: (crossing[middle[at].cards[0]], abs(at - near)),
        )
        for near in range(pitch, pitch * count, pitch)
    ]
    stretches = []
    for start, stop in pairwise([0, *cuts, len(middle)]):
        first, last = middle[start].title, middle[stop - 1].title
        cards = tuple(card for group in middle[start:stop] for card in group.cards)
        stretches.append(Group(cards, f"{first} to {last}" if first and last else ""))
    return [*groups[:_ENDS], *stretches, *groups[-_ENDS:]]
