"""The loop behind every evaluation: grow a batch, cut it, let held-out rows descend, score."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from gpudt.estimators import DecisionTree
from gpudt.learner import Learner
from gpudt.metrics import Metric, Trial
from gpudt.settings import Settings
from gpudt.tree import Tree
from gpudt_kernels.arrays import F64, Array, to_host

Progress = Callable[[int, int], None]  # samples done, samples in all


class Task(NamedTuple):
    train: Array
    test: Array


class Variant(NamedTuple):
    """One way to cut each grown tree."""

    estimator: DecisionTree  # unfitted
    settings: Settings


class Outcome(NamedTuple):
    """One variant of one task."""

    trial: Trial
    test_scores: list[float]  # by metric
    train_scores: list[float]  # by metric, if asked for
    estimator: DecisionTree | None


class Experiment(NamedTuple):
    variants: Sequence[Variant]
    metrics: dict[str, Metric]
    train_scores: bool = False
    keep_estimators: bool = False

    def run(self, learner: Learner, tasks: Iterable[Task]) -> Iterator[list[Outcome]]:
        """For each task, the outcome of each variant."""
        for batch in learner.batches(tasks, lambda task: len(task.train) * learner.copies):
            trains, tests = zip(*batch, strict=True)
            grown = learner.grow(trains, tests if self._paths_suffice(tests) else None)
            held_out = [to_host(test) for test in tests]
            outcomes = []
            for variant in self.variants:
                trees = [learner.prune(one, variant.settings) for one in grown]
                trials = map(Trial, trees, held_out, learner.descend(trees, tests))
                outcomes.append(list(map(partial(self._judge, learner, variant), trials, trains)))
            yield from map(list, zip(*outcomes, strict=True))

    def _paths_suffice(self, tests: Sequence[Array]) -> bool:
        """Whether nothing will look at a tree beyond the path of its one held-out row."""
        return not (
            self.train_scores
            or self.keep_estimators
            or any(len(test) > 1 for test in tests)
            or any(metric.needs_estimator for metric in self.metrics.values())
            or any(s.pruning or s.ccp_alpha or s.max_leaf_nodes for _, s in self.variants)
        )

    def _judge(self, learner: Learner, variant: Variant, trial: Trial, train: Array) -> Outcome:
        estimator = partial(fitted, learner, variant.estimator, trial.tree, train)
        metrics = self.metrics.values()
        test_scores = [metric.on_trial(trial, estimator) for metric in metrics]
        train_scores = []
        if self.train_scores:
            if all(m.is_default for m in metrics) and variant.settings.class_weight is None:
                train_scores = [metric.on_training_rows(trial.tree) for metric in metrics]
            else:
                own = Trial(trial.tree, to_host(train), *learner.descend([trial.tree], [train]))
                train_scores = [metric.on_trial(own, estimator) for metric in metrics]
        return Outcome(
            trial, test_scores, train_scores, estimator() if self.keep_estimators else None
        )


class Scores(NamedTuple):
    """Arrays by metric name, each [setting, fold]."""

    train: dict[str, F64]
    test: dict[str, F64]
    pooled: set[str]  # metrics that some fold did not define


def collect(metrics: dict[str, Metric], outcomes: Sequence[Sequence[Outcome]]) -> Scores:
    """Tabulate outcomes [setting][fold]. Where a fold has no score, all get the pooled one."""
    scores = Scores({}, {}, set())
    for index, (name, metric) in enumerate(metrics.items()):
        scores.test[name] = np.array([[one.test_scores[index] for one in row] for row in outcomes])
        if outcomes[0][0].train_scores:
            scores.train[name] = np.array(
                [[one.train_scores[index] for one in row] for row in outcomes]
            )
        for row, by_fold in zip(outcomes, scores.test[name], strict=True):
            if np.isnan(by_fold).any() and not metric.needs_estimator:
                by_fold[:] = metric.pooled([one.trial for one in row])
                scores.pooled.add(name)
    return scores


def fitted(learner: Learner, estimator: DecisionTree, tree: Tree, sample: Array) -> DecisionTree:
    copy: DecisionTree = clone(estimator)
    return copy._adopt(learner.model(tree, sample))


def settings_of(estimator: Any) -> Settings:
    if not isinstance(estimator, DecisionTree):
        raise TypeError(
            "The first argument must be a gpudt.DecisionTreeClassifier or DecisionTreeRegressor; "
            f"got {estimator!r}."
        )
    return estimator._settings()
