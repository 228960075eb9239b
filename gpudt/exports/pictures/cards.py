"""What a picture says about each node, and which nodes it has room for."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, field

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from gpudt.exports.branches import Among, Branches, Condition
from gpudt.exports.style import OTHER, PALETTE
from gpudt.exports.text import EMPTY, check_limit
from gpudt.exports.wording import Wording, count, percents, rounded
from gpudt.model import Model

Bar = list[tuple[float, str]]  # shares and their colours


@dataclass(eq=False)
class Card:
    """A node together with the branch that leads to it, or several folded branches."""

    title: str  # the condition, less the fallback rules that `Deck.footnote` states
    exact: str  # the condition in full
    rows: int
    summary: str
    bar: Bar
    colour: str
    depth: int
    answer: str = ""  # if rows stop here
    folded: str = ""  # what lies hidden below
    mean: float | None = None  # for regression
    children: list[Card] = field(default_factory=list)


class Deck:
    """The cards of one tree, parents before children. Branches with more rows unfold first."""

    def __init__(self, model: Model, max_depth: int | None, max_leaves: int | None) -> None:
        check_limit("max_depth", max_depth, 0)
        check_limit("max_leaves", max_leaves, 1)
        self.model, self.words, self._branches = model, Wording(model), Branches(model)
        tree = model.tree
        self._leaves = tree.gathered((tree.n_children == 0) * 1.0).astype(np.int64)
        self._coloured = np.sort(np.argsort(-tree.value[0], kind="stable")[: len(PALETTE)])
        self._spread = float(np.ptp(tree.value))
        self.cards = [self._card(0, "All rows", "All rows", 0)]
        self._unfold(len(tree) if max_depth is None else max_depth, max_leaves or 2 * len(tree))
        self.legend = self._colour_means() if model.classes is None else self._class_colours()

    def _colour_means(self) -> list[tuple[str, str]]:
        """Spread the colours over the means on show, and name the two ends."""
        means = {card: card.mean for card in self.cards if card.mean is not None}
        least, most = min(means.values()), max(means.values())
        for card, mean in means.items():
            position = (mean - least) / (most - least or 1)
            card.colour = to_hex(colormaps["viridis"](0.85 - 0.7 * position))
            card.bar = [(0.04 + 0.96 * position, card.colour)] if card.rows else []
        colours = {mean: card.colour for card, mean in means.items()}
        ends = {"lowest": least, "highest": most}
        return [(f"{end} mean, {self._mean(mean)}", colours[mean]) for end, mean in ends.items()]

    def _class_colours(self) -> list[tuple[str, str]]:
        names = [self.words.nouns[i] for i in self._coloured]
        others = [("other classes", OTHER)] * (len(self.words.classes) > len(names))
        return [*zip(names, PALETTE, strict=False), *others]

    @property
    def footnote(self) -> list[str]:
        tree = self.model.tree
        tests = tree.n_children > 0
        stops = tests & (tree.unseen < 0)
        rules = [
            ("follows the larger branch of a two-way test", tests & ~stops),
            ("gets the answer of the last box that it fits", stops),
        ]
        told = ", or ".join(rule for rule, used in rules if used.any())
        lines = ["Branch width shows training rows.", f"A value that no branch names {told}."]
        return lines if told else []

    def _unfold(self, max_depth: int, max_leaves: int) -> None:
        tree, room = self.model.tree, max_leaves - 1
        waiting: list[tuple[int, int, Card, dict[int, Condition]]] = [(0, 0, self.cards[0], {})]
        while waiting and room > 0:
            _, node, card, above = heapq.heappop(waiting)
            if self._branches.is_leaf(node) or card.depth >= max_depth:
                continue
            branches = [
                (condition, child)
                for condition, child in self._branches.of(node, above.get(tree.attribute[node]))
                if child != node or self._names_a_category(condition)
            ]
            hidden: list[int] = []
            if len(branches) > room + 1:
                if node and room < 3:
                    continue
                real = (child for _, child in branches if child != node)
                hidden = sorted(real, key=lambda child: -tree.rows[child])[room:]
                left_out = {node, *(hidden if len(hidden) > 1 else ())}
                branches = [branch for branch in branches if branch[1] not in left_out]
            for condition, child in branches:
                card.children.append(self._branch(card.depth + 1, node, condition, child))
                if child != node:
                    known = above | {condition.attribute: condition}
                    heapq.heappush(waiting, (-tree.rows[child], child, card.children[-1], known))
            if len(hidden) > 1:
                card.children.append(self._several(card.depth + 1, hidden))
            card.folded = ""
            self.cards += card.children
            room -= len(card.children) - 1

    def _names_a_category(self, condition: Condition) -> bool:
        categories = self.model.attributes[condition.attribute].categories
        return isinstance(condition, Among) and len(condition.codes) < len(categories)

    def _branch(self, depth: int, parent: int, condition: Condition, node: int) -> Card:
        title = self.words.brief(condition, parent)
        card = self._card(node, title, self.words.condition(condition), depth)
        if node == parent:
            card.rows, card.summary, card.bar, card.folded = 0, EMPTY, [], ""
            card.answer = self.answer(node)
        return card

    def _card(self, node: int, title: str, exact: str, depth: int) -> Card:
        tree = self.model.tree
        rows, mean = int(tree.rows[node]), None
        if self.model.classes is None:
            mean = float(tree.value[node, 0])
            about, colour, bar = f"mean {self._mean(mean)}", OTHER, Bar()
        else:
            shares = self.model.shares[node]
            about = f"{percents(shares.max(keepdims=True))[0]} {self.words.nouns[shares.argmax()]}"
            bar = list(zip(shares[self._coloured].tolist(), PALETTE, strict=False))
            colour = dict(zip(self._coloured, PALETTE, strict=False)).get(shares.argmax(), OTHER)
            bar.append((float(np.delete(shares, self._coloured).sum()), OTHER))
        bar = [part for part in bar if part[0] > 0]
        card = Card(title, exact, rows, f"{count(rows, 'row')} · {about}", bar, colour, depth)
        card.mean = mean
        if self._branches.is_leaf(node):
            card.answer = self.answer(node)
        else:
            card.folded = count(int(self._leaves[node]), "leaf", "leaves")
        return card

    def _several(self, depth: int, nodes: list[int]) -> Card:
        rows, title = int(self.model.tree.rows[nodes].sum()), f"{len(nodes):,} more branches"
        folded = count(int(self._leaves[nodes].sum()), "leaf", "leaves")
        return Card(title, title, rows, count(rows, "row"), [], OTHER, depth, folded=folded)

    def answer(self, node: int) -> str:
        """A node's prediction, rounded for reading."""
        if self.model.classes is None:
            return self._mean(float(self.model.answers[node]))
        return self.words.answers[node]

    def _mean(self, mean: float) -> str:
        return rounded(mean, self._spread)
