"""The default pruning: inner folds choose how far to cut."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpudt.measures import decrease, errors, impurity, over_classes
from gpudt.pruning import TIE_BITS, strengths
from gpudt.target import Target
from gpudt.tree import Tree
from gpudt_kernels.arrays import F64, I32, Array, Flags
from gpudt_kernels.protocol import ENTROPY

# Unless a cut removes this share of a single leaf's errors, as none does with a rare class,
# errors cannot tell the cuts apart and the quality of the probabilities decides.
TELLING = 0.05


class InnerTree(NamedTuple):
    """A tree grown without one inner fold, and what that fold's rows say about it."""

    tree: Tree
    held: F64  # [node, class] weight passing through; for regression [node, 2], see `tally`

    def cut(self, splits: Flags) -> InnerTree:
        tree = self.tree.cut(splits)
        return self if tree is self.tree else InnerTree(tree, self.held[self.tree.reached(splits)])


def tally(tree: Tree, target: Target, rows: Array, weights: F64 | None, stops: I32) -> InnerTree:
    """Rows descend once; these sums then score every cut."""
    n = len(tree)
    if target.classes is not None:
        index = stops.astype(np.int64) * target.n_classes + target.labels[rows]
        held = np.bincount(index, weights, n * target.n_classes).reshape(n, -1)
    else:
        excess = (target.numbers[rows] - tree.value[0, 0]) * (1 if weights is None else weights)
        held = np.stack([np.bincount(stops, weights, n), np.bincount(stops, excess, n)], axis=1)
    return InnerTree(tree, tree.gathered(held.astype(np.float64)))


def choose(tree: Tree, inner: Sequence[InnerTree], regression: bool) -> Flags:
    """The cut of `tree` whose strength does best on the inner folds."""
    if not inner or len(tree) == 1:
        return tree.n_children > 0
    changes = [(_number_changes if regression else _class_changes)(fold) for fold in inner]
    tie = (tree.squared_error[0] if regression else tree.weight[0]) * 2.0**-TIE_BITS or 1

    def cuts(family: Callable[[Tree], F64]) -> tuple[F64, F64, F64]:
        """Strengths; their values, highest first; and each value's held-out losses, less a leaf's."""
        strength = family(tree)
        steps = np.unique(strength)
        # Between two neighbouring strengths the cut is the same; try the middle of each range.
        prices = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
        folds = zip(inner, changes, strict=True)
        losses = np.sum([_above(family(x.tree), change, prices) for x, change in folds], axis=0)
        return strength, steps[::-1], np.rint(losses[:, ::-1] / tie)

    if not regression:
        strength, steps, (mistakes, brier) = cuts(_by_errors)
        # On noise some large tree wins on errors by luck, but its Brier score gives it away.
        best = np.lexsort((brier, mistakes, brier > 0))[0]
        baseline = sum(x.held[0].sum() - x.held[0, x.tree.value[0].argmax()] for x in inner)
        if -mistakes[best] > np.rint(TELLING * baseline / tie):
            return np.asarray(strength > steps[best])
    strength, steps, losses = cuts(_by_squared_error if regression else _by_entropy)
    return np.asarray(strength > steps[losses[-1].argmin()])


def _by_errors(tree: Tree) -> F64:
    # A large leaf's training errors fall further by chance, so splitting it costs more.
    size = np.sqrt(np.sqrt(tree.weight / tree.weight[0]))
    return strengths(tree, decrease(tree, errors(tree)), size)


def _by_entropy(tree: Tree) -> F64:
    return strengths(tree, decrease(tree, impurity(tree, ENTROPY)))


def _by_squared_error(tree: Tree) -> F64:
    return strengths(tree, decrease(tree, tree.squared_error))


def _above(strength: F64, amounts: F64, prices: F64) -> F64:
    """[amount, price] the sums of `amounts` over the nodes stronger than each ascending price."""
    survived = np.searchsorted(prices, strength)
    sums = [np.bincount(survived, amount, len(prices) + 1) for amount in amounts]
    return np.cumsum(np.array(sums)[:, :0:-1], axis=1)[:, ::-1]


def _class_changes(fold: InnerTree) -> F64:
    """[2, node] what its split adds to the held-out errors and to the Brier score."""
    tree, held = fold
    answer, shares = tree.value.argmax(axis=1), tree.value / tree.weight[:, None]
    nodes, purity = np.arange(len(tree)), over_classes(shares * shares)
    mistakes = held[nodes, answer[tree.parent]] - held[nodes, answer]
    brier = over_classes(held) * (purity - purity[tree.parent])
    brier -= 2 * over_classes(held * (shares - shares[tree.parent]))
    return np.array([tree.over_children(mistakes), tree.over_children(brier)])


def _number_changes(fold: InnerTree) -> F64:
    """[1, node] what its split adds to the held-out squared error."""
    tree, (weight, excess) = fold.tree, fold.held.T
    own = tree.value[:, 0] - tree.value[0, 0]
    above = own[tree.parent]
    return tree.over_children((own - above) * (weight * (own + above) - 2 * excess))[None]
