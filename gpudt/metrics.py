"""Scoring trees on rows that have already descended them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from gpudt.learner import Problem
from gpudt.tree import Tree
from gpudt_kernels.arrays import F64, I32, Array, offsets

SklearnScorer = type(get_scorer("accuracy"))
# Like accuracy, these are means over rows, so that even one row defines them.
ROW_LOSSES = {"neg_mean_squared_error": np.square, "neg_mean_absolute_error": np.abs}


class Trial(NamedTuple):
    """A tree, some rows, and the node at which each of them stops."""

    tree: Tree
    rows: I32
    stops: I32


class _Answers(BaseEstimator):  # type: ignore[misc]
    """What a scikit-learn scorer takes for an estimator. Its `X` is the nodes that rows stop at."""

    def __init__(self, value: F64, classes_: Array = None) -> None:
        self.value, self.classes_ = value, classes_


class _Classes(ClassifierMixin, _Answers):  # type: ignore[misc]
    def predict(self, stops: I32) -> Array:
        return self.classes_[self.value.argmax(axis=1)[stops]]

    def predict_proba(self, stops: I32) -> F64:
        return np.asarray((self.value / self.value.sum(axis=1, keepdims=True))[stops])


class _Means(RegressorMixin, _Answers):  # type: ignore[misc]
    def predict(self, stops: I32) -> F64:
        return np.asarray(self.value[stops, 0])


def answers(problem: Problem, trials: Sequence[Trial]) -> tuple[_Answers, I32, I32]:
    """Trials as one: what their nodes answer, with every class of the table; rows; stops."""
    value = np.concatenate([trial.tree.value for trial in trials])
    roots = offsets([len(trial.tree) for trial in trials]).tolist()
    stops = np.concatenate([t.stops + root for t, root in zip(trials, roots, strict=False)])
    classes = problem.target.classes
    stand_in = _Means(value) if classes is None else _Classes(value, classes)
    return stand_in, np.concatenate([trial.rows for trial in trials]), stops


class Metric:
    """One way to score; higher is better."""

    def __init__(self, scoring: Any, problem: Problem, X: Any) -> None:
        self.problem, self.X = problem, X
        regression = problem.target.classes is None
        self.is_default = scoring is None or scoring == ("r2" if regression else "accuracy")
        scoring = ("r2" if regression else "accuracy") if scoring is None else scoring
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be a scikit-learn scorer or its name; got {scoring!r}.")
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        self.scorer = get_scorer(scoring)
        self.loss = ROW_LOSSES.get(scoring) if regression and isinstance(scoring, str) else None
        # Any other callable may look at the estimator or at X, so it gets the real ones.
        self.needs_estimator = not isinstance(self.scorer, SklearnScorer)

    def on_training_rows(self, tree: Tree) -> float:
        """The default score of a tree on its own sample, read from its leaves."""
        leaves = tree.n_children == 0
        if self.problem.target.classes is not None:
            return float(tree.value[leaves].max(axis=1).sum() / tree.weight[leaves].sum())
        return float(1 - tree.squared_error[leaves].sum() / (tree.squared_error[0] or 1))

    def on_trial(self, trial: Trial, estimator: Callable[[], Any]) -> float:
        """NaN where the rows do not define the score, as one class does not define AUC."""
        target, weights = self.problem.target, self._weights(trial.rows)
        if weights and not weights["sample_weight"].any():
            return np.nan
        if self.needs_estimator:
            X = _safe_indexing(self.X, trial.rows)
            return float(self.scorer(estimator(), X, target.at(trial.rows), **weights))
        if weights and len(trial.rows) == 1:
            return np.nan  # its weight would cancel out
        if self.loss is not None:
            losses = self.loss(trial.tree.value[trial.stops, 0] - target.numbers[trial.rows])
            return -float(np.average(losses, weights=weights.get("sample_weight")))
        if self.is_default and target.classes is not None:
            answer = trial.tree.value.argmax(axis=1).astype(np.uint16)
            right = answer.take(trial.stops) == target.labels.take(trial.rows)
            return float(
                np.average(right, weights=weights["sample_weight"])
                if weights
                else np.count_nonzero(right) / len(right)
            )
        if len(trial.rows) == 1 or (self.is_default and self._all_equal(trial.rows)):
            return np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("error", UndefinedMetricWarning)
            try:
                return self.pooled([trial])
            except (ValueError, UndefinedMetricWarning):
                return np.nan  # a real fault raises again when the folds are pooled

    def pooled(self, trials: Sequence[Trial]) -> float:
        stand_in, rows, stops = answers(self.problem, trials)
        return float(
            self.scorer(stand_in, stops, self.problem.target.at(rows), **self._weights(rows))
        )

    def _all_equal(self, rows: I32) -> bool:
        """Whether R squared would divide by zero, for which scikit-learn substitutes 0 or 1."""
        weights = self.problem.weights
        counted = rows if weights is None else rows[weights[rows] > 0]
        return not np.ptp(self.problem.target.numbers[counted])

    def _weights(self, rows: I32) -> dict[str, F64]:
        weights = self.problem.weights
        return {} if weights is None else {"sample_weight": weights[rows]}


def make_metrics(scoring: Any, problem: Problem, X: Any) -> dict[str, Metric]:
    if not is_several(scoring):
        metric = Metric(scoring, problem, X)
        return {metric.name: metric}
    if not scoring:
        raise ValueError("scoring is empty.")
    if isinstance(scoring, Mapping):
        return {name: Metric(one, problem, X) for name, one in scoring.items()}
    metrics = [
        Metric(one, problem, X)
        for one in (sorted(scoring) if isinstance(scoring, set) else scoring)
    ]
    named = {metric.name: metric for metric in metrics}
    if len(named) < len(metrics):
        raise ValueError("Two scorers share a name. Pass scoring as a dict from name to scorer.")
    return named


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)
