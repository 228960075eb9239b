"""A tree learner by brute force, from the definitions. It imports nothing from the product.

A column is a list: text makes it categorical, and None is a missing value. Sums are fractions and
logarithms have 50 digits, so scores that are equal on paper compare as equal.
"""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from functools import cache
from typing import NamedTuple

DIGITS = Context(prec=50)
TINY = Fraction(1, 10**30)


@cache
def ln(x):
    return Fraction(DIGITS.ln(DIGITS.divide(x.numerator, x.denominator)))


@cache
def phi(x):
    """x log2 x, on a grid far finer than TINY that keeps sums cheap."""
    return Fraction(round(x * ln(x) / ln(2) * 10**40), 10**40) if x else 0


def first_best(items, score):
    best = max(map(score, items))
    return next(item for item in items if score(item) >= best - TINY)


def exact(number):
    """The decimal that prints, so that 0.1 + 0.2 is 0.3."""
    fraction = Fraction(str(number))
    return fraction.numerator if fraction.denominator == 1 else fraction


class Split(NamedTuple):
    attribute: int
    branches: list  # the rows of each
    score: Fraction


@dataclass
class Node:
    rows: list
    attribute: int | None = None
    children: list = field(default_factory=list)

    def breadth_first(self):
        nodes = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes


class Oracle:
    def __init__(
        self,
        columns,
        y,
        weights=None,
        *,
        regression=False,
        criterion="adjusted_gain",
        splits="binary",
        max_depth=None,
        min_samples_split=2,
        min_samples_leaf=1,
    ):
        self.columns, self.regression = columns, regression
        self.y = [exact(target) for target in y] if regression else list(y)
        self.weights = [1] * len(y) if weights is None else [exact(w) for w in weights]
        self.criterion, self.multiway = criterion, splits == "multiway"
        self.max_depth, self.min_split = max_depth, min_samples_split
        self.min_leaf = min_samples_leaf

    def grow(self, rows=None, depth=0):
        rows = [r for r in (range(len(self.y)) if rows is None else rows) if self.weights[r]]
        if len(self.counts(rows)) == 1 or len(rows) < self.min_split or depth == self.max_depth:
            return Node(rows)
        if (split := self.best_split(rows)) is None:
            return Node(rows)
        return Node(rows, split.attribute, [self.grow(b, depth + 1) for b in split.branches])

    def best_split(self, rows):
        splits = [s for a in range(len(self.columns)) if (s := self.best_split_on(a, rows))]
        if not splits:
            return None
        if self.criterion != "gain_ratio":
            return first_best(splits, lambda s: s.score)
        average = sum(s.score for s in splits) / len(splits)
        return first_best(
            [s for s in splits if s.score >= average - TINY],
            lambda s: s.score / self.split_entropy(s.branches),
        )

    def best_split_on(self, attribute, rows):
        splits = [
            Split(attribute, branches, self.score(rows, branches))
            for branches in self.candidates(attribute, rows)
            if len(branches) > 1 and min(map(len, branches)) >= self.min_leaf
        ]
        if not splits:
            return None
        best = first_best(splits, lambda s: s.score)
        return best._replace(score=best.score - self.charge(best, rows))

    def candidates(self, attribute, rows):
        """Every split on one attribute, in the order that breaks ties."""
        column = self.columns[attribute]
        values = sorted({column[r] for r in rows} - {None})
        groups = [[r for r in rows if column[r] == value] for value in values]
        missing = [r for r in rows if column[r] is None]
        categorical = bool(values) and isinstance(values[0], str)
        if categorical and self.multiway:
            yield groups + [missing] * bool(missing)
            return
        for order in self.orders(groups, rows) if categorical else [groups]:
            for cut in range(1, len(order) + 1):
                left, right = ([r for g in side for r in g] for side in (order[:cut], order[cut:]))
                yield [left, right + missing]
                if missing:
                    yield [left + missing, right]

    def orders(self, groups, rows):
        if self.regression:
            return [sorted(groups, key=self.mean)]
        classes = sorted(self.counts(rows))
        return [
            sorted(groups, key=lambda group: Fraction(self.counts(group)[c], self.weight(group)))
            for c in (classes[1:] if len(classes) == 2 else classes)
        ]

    def score(self, rows, branches):
        if self.criterion == "chi2":
            return self.chi_square(rows, branches)
        return self.impurity(rows) - sum(map(self.impurity, branches))

    def charge(self, split, rows):
        labels = {x for r in rows if isinstance(x := self.columns[split.attribute][r], str)}
        if self.criterion != "adjusted_gain" or not labels:
            return 0
        k = len(split.branches) if self.multiway else len(labels)
        bits = max(k - 2, 0) + max(k - len(rows) // 2 - 8, 0)
        if self.regression:
            return bits * 2 * ln(2) * self.impurity(rows) / len(rows)
        bits *= len(self.counts(rows)) - 1 if self.multiway else 1
        return bits * Fraction(self.weight(rows), len(rows))

    def impurity(self, rows):
        """Weight times squared error, Gini impurity or entropy."""
        weight = self.weight(rows)
        counts = self.counts(rows)
        if self.regression:
            total = sum(w * y for y, w in counts.items())
            return sum(w * y * y for y, w in counts.items()) - Fraction(total * total, weight)
        if self.criterion in ("gini", "chi2"):
            return weight - Fraction(sum(c * c for c in counts.values()), weight)
        return phi(weight) - sum(map(phi, counts.values()))

    def split_entropy(self, branches):
        sizes = [self.weight(branch) for branch in branches]
        return phi(sum(sizes)) - sum(map(phi, sizes))

    def chi_square(self, rows, branches):
        statistic, totals, weight = 0, self.counts(rows), self.weight(rows)
        for branch in branches:
            observed, share = self.counts(branch), Fraction(self.weight(branch), weight)
            statistic += sum(
                (observed[c] - t * share) ** 2 / (t * share) for c, t in totals.items()
            )
        return statistic

    def counts(self, rows):
        """The weight of each distinct target."""
        counts = Counter()
        for r in rows:
            counts[self.y[r]] += self.weights[r]
        return counts

    def weight(self, rows):
        return sum(self.weights[r] for r in rows)

    def mean(self, rows):
        return Fraction(sum(self.weights[r] * self.y[r] for r in rows), self.weight(rows))

    def answer(self, rows):
        counts = self.counts(rows)
        return self.mean(rows) if self.regression else max(sorted(counts), key=counts.get)
