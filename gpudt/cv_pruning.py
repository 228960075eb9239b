"""The default pruning: inner folds choose how far to cut."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpudt.measures import decrease, errors, impurity, over_classes
from gpudt.pruning import TIE_BITS, strengths
from gpudt.target import Target
from gpudt.tree import Tree
from gpudt_kernels.arrays import F64, I32, Array, Flags
from gpudt_kernels.protocol import ENTROPY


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
    families = [_families(grown, regression) for grown in (tree, *(fold.tree for fold in inner))]
    candidates = []
    for family, (strength, *inner_strengths) in enumerate(zip(*families, strict=True)):
        # Between two neighbouring strengths the cut is the same; try the middle of each range.
        steps = np.unique(strength)
        prices = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
        losses = sum(_above(*fold, prices) for fold in zip(inner_strengths, changes, strict=True))
        leaves = _above(strength, np.maximum(tree.n_children - 1.0, 0)[None], steps)
        candidates.append(np.vstack([losses, leaves, np.full(len(steps), family), steps]))
    mistakes, brier, leaves, family_of, price = np.hstack(candidates)
    scale = (tree.squared_error[0] if regression else tree.weight[0]) * 2.0**-TIE_BITS or 1
    best = np.lexsort((leaves, np.rint(brier / scale), np.rint(mistakes / scale)))[0]
    return np.asarray(families[0][int(family_of[best])] > price[best])


def _families(tree: Tree, regression: bool) -> list[F64]:
    losses = [tree.squared_error] if regression else [errors(tree), impurity(tree, ENTROPY)]
    return [strengths(tree, decrease(tree, loss)) for loss in losses]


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
    """The same for regression, where squared error stands for both."""
    tree, (weight, excess) = fold.tree, fold.held.T
    own = tree.value[:, 0] - tree.value[0, 0]
    above = own[tree.parent]
    return np.tile(
        tree.over_children((own - above) * (weight * (own + above) - 2 * excess)), (2, 1)
    )
