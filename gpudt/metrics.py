"""Scoring trees on rows that have already descended them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import _safe_indexing

from gpudt.learner import Learner
from gpudt.measures import plurality
from gpudt.problem import Problem
from gpudt.tree import Tree
from gpudt_kernels.arrays import F64, I32, Array, offsets, to_host

# Like accuracy, these are means over rows, so that even one row defines them.
ROW_LOSSES = {"neg_mean_squared_error": np.square, "neg_mean_absolute_error": np.abs}


@dataclass(frozen=True)
class Trial:
    """A tree, some rows, and the node at which each stops. The last two may be on the GPU."""

    tree: Tree
    rows: Array
    stops: Array

    def on_host(self) -> Trial:
        return Trial(self.tree, to_host(self.rows), to_host(self.stops))

    def __reduce__(self) -> tuple[Any, ...]:
        return Trial, tuple(vars(self.on_host()).values())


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
    trials = [trial.on_host() for trial in trials]
    value = np.concatenate([trial.tree.value for trial in trials])
    roots = offsets([len(trial.tree) for trial in trials]).tolist()
    stops = np.concatenate([t.stops + root for t, root in zip(trials, roots, strict=False)])
    classes = problem.target.classes
    stand_in = _Means(value) if classes is None else _Classes(value, classes)
    return stand_in, np.concatenate([trial.rows for trial in trials]), stops


class Metric:
    """One way to score; higher is better."""

    def __init__(self, scoring: Any, regression: bool) -> None:
        default = "r2" if regression else "accuracy"
        scoring = default if scoring is None else scoring
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be a scikit-learn scorer or its name; got {scoring!r}.")
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        self.scoring, self.is_default = scoring, scoring == default
        self.loss = ROW_LOSSES.get(scoring) if regression and isinstance(scoring, str) else None
        # Any other callable may look at the estimator or at X, so it gets the real ones.
        self.needs_estimator = not (
            self.is_default or isinstance(self.scorer, type(_scorer(default)))
        )

    @cached_property
    def scorer(self) -> Any:
        return _scorer(self.scoring)

    def on_training_rows(self, tree: Tree, regression: bool) -> float:
        """The default score of a tree on its own sample, read from its leaves."""
        leaves = tree.n_children == 0
        if regression:
            return float(1 - tree.squared_error[leaves].sum() / (tree.squared_error[0] or 1))
        return float(plurality(tree)[leaves].sum() / tree.weight[leaves].sum())

    def on_trial(self, learner: Learner, trial: Trial, estimator: Callable[[], Any]) -> float:
        """NaN where the rows do not define the score, as one class does not define AUC."""
        problem, target = learner.problem, learner.problem.target
        if self.is_default and learner.labels is not None and problem.weights is None:
            answer = learner.xp.asarray(trial.tree.value.argmax(axis=1).astype(np.uint16))
            right = answer.take(trial.stops) == learner.labels.take(trial.rows)
            return int(learner.xp.count_nonzero(right)) / len(right)
        trial = trial.on_host()
        weights = _weights(problem, trial.rows)
        if weights and not weights["sample_weight"].any():
            return np.nan
        if self.needs_estimator:
            X = _safe_indexing(problem.X, trial.rows)
            return float(self.scorer(estimator(), X, target.at(trial.rows), **weights))
        if self.loss is not None and not (weights and len(trial.rows) == 1):
            losses = self.loss(trial.tree.value[trial.stops, 0] - target.numbers[trial.rows])
            return -float(np.average(losses, weights=weights.get("sample_weight")))
        if len(trial.rows) == 1 or (self.name == "r2" and _all_equal(problem, trial.rows)):
            return np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("error", UndefinedMetricWarning)
            try:
                return self.pooled(problem, [trial])
            except (ValueError, UndefinedMetricWarning):
                return np.nan  # a real fault raises again when the folds are pooled

    def pooled(self, problem: Problem, trials: Sequence[Trial]) -> float:
        stand_in, rows, stops = answers(problem, trials)
        try:
            return float(
                self.scorer(stand_in, stops, problem.target.at(rows), **_weights(problem, rows))
            )
        except AttributeError as error:
            raise ValueError(
                f"The score {self.name!r} does not apply to this task: {error}"
            ) from None


def _scorer(scoring: Any) -> Any:
    from sklearn.metrics import get_scorer  # slow to import, and plain accuracy does without it

    return get_scorer(scoring)


def _all_equal(problem: Problem, rows: I32) -> bool:
    """Whether R squared would divide by zero, for which scikit-learn substitutes 0 or 1."""
    counted = rows if problem.weights is None else rows[problem.weights[rows] > 0]
    return problem.target.classes is None and not np.ptp(problem.target.numbers[counted])


def _weights(problem: Problem, rows: I32) -> dict[str, F64]:
    return {} if problem.weights is None else {"sample_weight": problem.weights[rows]}


def make_metrics(scoring: Any, regression: bool) -> dict[str, Metric]:
    if isinstance(scoring, Mapping) and scoring:
        return {name: Metric(one, regression) for name, one in scoring.items()}
    listed = (
        sorted(scoring)
        if isinstance(scoring, set)
        else scoring
        if is_several(scoring)
        else [scoring]
    )
    if not listed:
        raise ValueError("scoring is empty.")
    named = {metric.name: metric for metric in (Metric(one, regression) for one in listed)}
    if len(named) < len(listed):
        raise ValueError("Two scorers share a name. Pass scoring as a dict from name to scorer.")
    return named


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)
