"""From samples of one table's rows to their pruned trees, in batches that fit the device."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpudt import cv_pruning, devices, pruning
from gpudt.builder import Filter, Plan, grow
from gpudt.cv_pruning import InnerTree
from gpudt.filters import AlongPath, WithinLimits
from gpudt.folds import Folds, make_folds
from gpudt.model import Model
from gpudt.settings import Settings, is_whole, seed_of
from gpudt.table import Table, make_table
from gpudt.target import Target, make_groups, make_target, make_weights
from gpudt.tree import Tree, join
from gpudt.weights import Weights
from gpudt_kernels.arrays import F64, I32, Array, offsets, to_host
from gpudt_kernels.protocol import Targets
from gpudt_kernels.scoring import make_rules

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Problem:
    """A caller's data, checked."""

    table: Table
    target: Target
    weights: F64 | None
    groups: Array | None

    @classmethod
    def read(
        cls, settings: Settings, X: Any, y: Any, weights: Any = None, groups: Any = None
    ) -> Problem:
        table = make_table(X, settings.categorical_features)
        target = make_target(y, len(table), settings.regression)
        return cls(
            table, target, make_weights(weights, len(table)), make_groups(groups, len(table))
        )

    def model(self, tree: Tree, sample: Array | None = None) -> Model:
        """The model of a tree, which knows only the classes and categories of its `sample`."""
        attributes, classes = list(self.table.attributes), self.target.classes
        if classes is not None and not (present := tree.value[0] > 0).all():
            tree, classes = replace(tree, value=tree.value[:, present]), classes[present]
        if sample is not None:
            category, tested = tree.category.copy(), np.repeat(tree.attribute, tree.n_categories)
            for index, attribute in enumerate(attributes):
                if attribute.kind == "category":
                    codes = self.table.values[sample, index]
                    seen = np.flatnonzero(np.bincount(codes[~np.isnan(codes)].astype(np.int64)))
                    category[tested == index] = seen.searchsorted(category[tested == index])
                    labels = tuple(attribute.categories[code] for code in seen.tolist())
                    attributes[index] = replace(attribute, categories=labels)
            tree = replace(tree, category=category)
        return Model(tree, tuple(attributes), self.table.named, self.target.name, classes)


class Grown(NamedTuple):
    """A sample's unpruned tree, and its inner folds' trees if pruning needs them."""

    tree: Tree
    inner: list[InnerTree]


class Learner:
    def __init__(self, settings: Settings, problem: Problem, rows_trained: int) -> None:
        """`rows_trained` is about how many rows all the samples will hold; it picks the device."""
        self.settings, self.problem = settings, problem
        self.seed = seed_of(settings.random_state)
        table, target = problem.table, problem.target
        self.weights = Weights(target, problem.weights, settings.class_weight)
        self.nested = settings.pruning == "cv"
        self.copies = (settings.cv if is_whole(settings.cv) else 5) if self.nested else 1
        rules = make_rules(
            settings.formula,
            target.n_classes,
            by_ratio=settings.criterion == "gain_ratio",
            multiway=settings.splits == "multiway",
            min_leaf=int(settings.min_samples_leaf),
            weighted=self.weights.in_use,
        )
        by_row = (
            np.ones(len(table) * rules.weighted) if problem.weights is None else problem.weights
        )
        self.plan = Plan(table, Targets(target.labels, target.numbers, by_row), rules, settings)
        work = devices.training_work(
            table, rows_trained * self.copies, rules.width, settings.max_depth
        )
        self.backend = devices.open_backend(settings.device, table, settings.n_jobs, work)
        self.xp = self.backend.xp

    @cached_property
    def labels(self) -> Array | None:
        """The class codes, where samples are made."""
        return None if self.settings.regression else self.xp.asarray(self.problem.target.labels)

    def folds(self, cv: Any, sample: Array | None = None, groups: Array | None = None) -> Folds:
        """Folds of the whole table, or of positions in `sample`."""
        rows = slice(None) if sample is None else sample
        labels = None if self.labels is None else self.labels[rows]
        n_rows = len(self.problem.table if sample is None else sample)
        return make_folds(
            self.xp,
            cv,
            n_rows,
            labels,
            groups,
            self.seed,
            lambda: self.problem.target.at(to_host(rows)),
        )

    def batches(self, items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
        """Take items, each standing for `size` rows of training, as many at a time as fit."""
        batch: list[Item] = []
        room = capacity = self.backend.capacity()
        for item in items:
            if batch and size(item) > room:
                yield batch
                batch, room = [], capacity
            batch.append(item)
            room -= size(item)
        yield batch

    def grow(
        self, samples: Sequence[Array], only_for: Sequence[Array] | None = None
    ) -> list[Grown]:
        """Grow each sample's trees. With `only_for`, a tree need be right for that one row only."""
        jobs = (job for i, sample in enumerate(samples) for job in self._jobs(i, sample))
        grown: list[Grown] = []
        for batch in self.batches(jobs, lambda job: len(job[1])):
            owners, rows, held_out = zip(*batch, strict=True)
            filters: list[Filter] = []
            if self.settings.max_leaf_nodes or self.settings.min_impurity_decrease:
                filters.append(WithinLimits(self.plan, len(rows)))
            if only_for is not None:
                filters.append(AlongPath(self.backend, self.plan, [only_for[i] for i in owners]))
            scales = [self.weights.scale(sample) for sample in rows]
            trees = grow(self.backend, self.plan, rows, scales, filters)
            inner = [i for i, held in enumerate(held_out) if held is not None]
            stops = iter(self.descend([trees[i] for i in inner], [held_out[i] for i in inner]))
            for tree, held, scale in zip(trees, map(to_host, held_out), scales, strict=True):
                if held is None:
                    grown.append(Grown(tree, []))
                else:
                    weights = self.weights.of(held, scale.by_class) if self.weights.in_use else None
                    grown[-1].inner.append(
                        cv_pruning.tally(tree, self.problem.target, held, weights, next(stops))
                    )
        return grown

    def prune(self, grown: Grown, settings: Settings | None = None) -> Tree:
        """The tree for `settings`, whose limits must lie within those it was grown under."""
        settings, n_attributes = settings or self.settings, len(self.problem.table.attributes)
        tree = grown.tree.cut(pruning.within_limits(grown.tree, settings, n_attributes))
        if settings.pruning == "chi2":
            tree = tree.cut(pruning.chi_square(tree, settings, n_attributes))
        elif settings.pruning == "pessimistic":
            tree = tree.cut(pruning.pessimistic(tree, settings.confidence))
        elif settings.pruning == "cv":
            inner = [
                x.cut(pruning.within_limits(x.tree, settings, n_attributes)) for x in grown.inner
            ]
            tree = tree.cut(cv_pruning.choose(tree, inner, settings.regression))
        return tree.cut(pruning.cost_complexity(tree, settings)) if settings.ccp_alpha else tree

    def fit_all(self) -> Model:
        """The model of the whole table."""
        rows = self.xp.arange(len(self.problem.table), dtype=np.int32)
        tree = self.prune(self.grow([rows])[0])
        return self.problem.model(tree) if self.weights.counted is None else self.model(tree, rows)

    def model(self, tree: Tree, sample: Array) -> Model:
        return self.problem.model(tree, self.weights.keep(to_host(sample), np))

    def descend(self, trees: Sequence[Tree], samples: Sequence[Array]) -> list[I32]:
        """For each tree, the node at which each row of its sample stops."""
        if not trees:
            return []
        stops = self.backend.descend(*join(trees), samples)
        return np.split(stops, offsets([len(sample) for sample in samples])[1:-1])

    def _jobs(self, owner: int, sample: Array) -> Iterator[tuple[int, Array, Array | None]]:
        """The sample itself, then each inner fold's training and held-out rows."""
        kept, cv = self.weights.keep(sample, self.xp), self.settings.cv
        if not len(kept):
            raise ValueError("Every row of a training sample has weight zero.")
        yield owner, kept, None
        if not self.nested:
            return
        own = isinstance(cv, str) or is_whole(cv)
        sample = kept if own else sample  # a caller's folds count the rows of weight 0
        groups = self._inner_groups(sample) if own or self.problem.groups is not None else None
        if own:
            n_units = len(sample) if groups is None else len(np.unique(groups))
            if n_units < 2:
                return
            cv = n_units if isinstance(cv, str) else min(cv, n_units)
        folds = self.folds(cv, sample, groups)
        for k in range(folds.n):
            train, test = (
                self.weights.keep(sample[part(k)], self.xp) for part in (folds.train, folds.test)
            )
            if len(train) and len(test):
                yield owner, train, test

    def _inner_groups(self, sample: Array) -> Array | None:
        """What must stay in one inner fold: a caller's groups, or else a repeated row."""
        if self.problem.groups is not None:
            return self.problem.groups[to_host(sample)]
        if (sample[1:] > sample[:-1]).all() or len(self.xp.unique(sample)) == len(sample):
            return None
        return to_host(sample)
