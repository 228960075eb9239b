"""Which values take each branch. Every export reads the tree's tests through this module."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from gpudt.model import Model
from gpudt.tree import LEAF, STOP


class Range(NamedTuple):
    """The numbers or dates with `low < value <= high`."""

    attribute: int
    missing: bool  # whether a missing value passes too
    low: float | None  # None lets -inf pass; inf lets no number pass
    high: float


class Among(NamedTuple):
    """Some categories, or with `inverted` all others, unseen ones included."""

    attribute: int
    missing: bool
    codes: frozenset[int]
    inverted: bool


Condition = Range | Among
# A condition and the node whose answer or test comes next. At a multiway test, the values
# that have no child make one last branch, which is *empty*: it leads to the tested node itself.
Branch = tuple[Condition, int]


def both(above: Condition | None, below: Condition) -> Condition:
    """The values of one attribute that pass two conditions."""
    if above is None:
        return below
    missing = above.missing and below.missing
    if isinstance(above, Range) and isinstance(below, Range):
        lows = [low for low in (above.low, below.low) if low is not None]
        return Range(below.attribute, missing, max(lows, default=None), min(above.high, below.high))
    assert isinstance(above, Among) and isinstance(below, Among)
    if above.inverted:
        codes = below.codes | above.codes if below.inverted else below.codes - above.codes
    else:
        codes = above.codes - below.codes if below.inverted else above.codes & below.codes
    return Among(below.attribute, missing, codes, above.inverted and below.inverted)


class Branches:
    """The tests of one model."""

    def __init__(self, model: Model) -> None:
        self.tree = tree = model.tree
        # Lists, because reading an array one element at a time is several times slower.
        self.attribute: list[int] = tree.attribute.tolist()
        self._threshold: list[float] = tree.threshold.tolist()
        self._missing: list[int] = tree.missing.tolist()
        self._first: list[int] = tree.first_child.tolist()

    def is_leaf(self, node: int) -> bool:
        return self.attribute[node] == LEAF

    def of(self, node: int, above: Condition | None = None) -> list[Branch]:
        """A test's branches. Every value passes exactly one.

        Given the last condition `above` it on the same attribute, they leave out the categories
        and the missing values that cannot arrive.
        """
        attribute, threshold, first = self.attribute[node], self._threshold[node], self._first[node]
        if threshold != threshold:
            return [(both(above, among), child) for among, child in self._by_category(node)]
        missing = self._missing[node] if above is None or above.missing else STOP
        return [
            (Range(attribute, missing == 0, None, threshold), first),
            (Range(attribute, missing == 1, threshold, inf), first + 1),
        ]

    def walk(self) -> Iterator[tuple[int, Condition, int, bool, bool]]:
        """Every branch, depth first: depth, condition, node, whether it ends, whether it is last.

        The depth counts the tests above the branch's own.
        """
        attribute = self.attribute
        if self.is_leaf(0):
            return
        latest: dict[int, Condition | None] = {}
        stack = [(0, self.of(0)[::-1], latest.get(0))]
        while stack:
            parent, waiting, above = stack[-1]
            if not waiting:
                latest[attribute[parent]] = above
                stack.pop()
                continue
            condition, node = waiting.pop()
            ends = node == parent or attribute[node] == LEAF
            yield len(stack) - 1, condition, node, ends, not waiting
            if not ends:
                latest[condition.attribute] = condition
                above = latest.get(attribute[node])
                stack.append((node, self.of(node, above)[::-1], above))

    def _by_category(self, node: int) -> list[Branch]:
        tree, attribute, missing = self.tree, self.attribute[node], self._missing[node]
        listed = slice(*tree.category_start[node : node + 2])
        codes, unseen = tree.category[listed].tolist(), int(tree.unseen[node])
        groups: dict[int, list[int]] = {branch: [] for branch in range(tree.n_children[node])}
        for code, branch in zip(codes, tree.category_branch[listed].tolist(), strict=True):
            groups[branch].append(code)
        groups.setdefault(unseen, [])
        return [
            (
                Among(
                    attribute,
                    branch == missing,
                    frozenset(codes).difference(own) if branch == unseen else frozenset(own),
                    branch == unseen,
                ),
                node if branch == STOP else self._first[node] + branch,
            )
            for branch, own in groups.items()
        ]
