"""Many trees from one table: any samples, folds, and learning curves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from gpudt.estimators import DecisionTree
from gpudt.experiment import Experiment, Progress, Task, Variant, collect, fitted, settings_of
from gpudt.folds import Folds, row_numbers, stratified_ranks
from gpudt.learner import Learner, Problem
from gpudt.metrics import is_several, make_metrics
from gpudt.results import CrossValidation, LearningCurve
from gpudt.settings import is_whole
from gpudt_kernels.arrays import I64, to_host

Item = TypeVar("Item")


def fit_many(
    estimator: DecisionTree,
    X: Any,
    y: Any,
    samples: Iterable[Any],
    *,
    sample_weight: Any = None,
    progress: Progress | None = None,
) -> list[DecisionTree]:
    """Fit one copy of `estimator` to each array of row numbers, all in one batch.

    Each equals the estimator that `fit` gives on those rows alone. Rows may repeat.
    """
    settings = settings_of(estimator)
    problem = Problem.read(settings, X, y, sample_weight)
    checked = [row_numbers(sample, len(problem.table)) for sample in samples]
    if not checked:
        return []
    learner = Learner(settings, problem, sum(map(len, checked)))
    estimators = (
        fitted(learner, estimator, learner.prune(grown), sample)
        for batch in learner.batches(checked, lambda sample: len(sample) * learner.copies)
        for sample, grown in zip(
            batch, learner.grow(list(map(learner.xp.asarray, batch))), strict=True
        )
    )
    return watched(estimators, len(checked), progress)


def cross_validate(
    estimator: DecisionTree,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    return_estimator: bool = False,
    progress: Progress | None = None,
) -> CrossValidation:
    """Score `estimator` on rows that it has not seen, training all folds as one batch.

    Parameters
    ----------
    cv
        A number of stratified, shuffled folds, "loo", a scikit-learn splitter, or a list of
        (train, test) row arrays. The estimator's `random_state` seeds the shuffle.
    scoring
        A scikit-learn scorer or its name, or a list or dict of them. The default is accuracy,
        or R squared for regression.
    groups
        One label a row. A group stays in one fold, in the inner folds of `prune="cv"` too.
    sample_weight
        Weights for training and for scoring.
    progress
        Called with the samples done and the samples in all.
    """
    settings = settings_of(estimator)
    problem = Problem.read(settings, X, y, sample_weight, groups)
    metrics = make_metrics(scoring, problem, X)
    learner = Learner(settings, problem, rows_in_folds(problem, cv))
    folds = learner.folds(cv, groups=problem.groups)
    experiment = Experiment(
        [Variant(estimator, settings)], metrics, keep_estimators=return_estimator
    )
    outcomes = [
        one
        for (one,) in watched(experiment.run(learner, tasks_of(folds, learner)), folds.n, progress)
    ]
    scores = collect(metrics, [outcomes])
    return CrossValidation(
        by_metric={name: table[0] for name, table in scores.test.items()},
        pooled=scores.pooled,
        several=is_several(scoring),
        estimators=[one.estimator for one in outcomes] if return_estimator else None,
        problem=problem,
        trials=[one.trial for one in outcomes],
    )


def learning_curve(
    estimator: DecisionTree,
    X: Any,
    y: Any,
    *,
    train_sizes: Any = 10,
    cv: Any = 10,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    progress: Progress | None = None,
) -> LearningCurve:
    """Score against training-set size, training all folds and sizes as one batch.

    `train_sizes` is a count of evenly spaced sizes, or a list of shares (floats up to 1) or of
    row counts. A fold's samples are shuffled, stratified and nested: each holds the smaller ones.
    The other parameters are those of `cross_validate`.
    """
    settings = settings_of(estimator)
    problem = Problem.read(settings, X, y, sample_weight, groups)
    metrics = make_metrics(scoring, problem, X)
    n_sizes = train_sizes if is_whole(train_sizes) else np.size(train_sizes)
    learner = Learner(settings, problem, rows_in_folds(problem, cv) * (n_sizes + 1) // 2)
    folds = learner.folds(cv, groups=problem.groups)
    sizes = _sizes(train_sizes, min(len(folds.train(k)) for k in range(folds.n)))

    def tasks() -> Iterator[Task]:
        for k, (train, test) in enumerate(tasks_of(folds, learner)):
            labels = None if learner.labels is None else learner.labels[train]
            # Not the folds' own seed, whose order would favour particular folds.
            ranks = stratified_ranks(learner.xp, len(train), labels, learner.seed + k + 1)
            yield from (Task(train[ranks < size], test) for size in sizes.tolist())

    experiment = Experiment([Variant(estimator, settings)], metrics, train_scores=True)
    outcomes = [
        one for (one,) in watched(experiment.run(learner, tasks()), folds.n * len(sizes), progress)
    ]
    scores = collect(metrics, [outcomes[i :: len(sizes)] for i in range(len(sizes))])
    return LearningCurve(scores, is_several(scoring), sizes)


def tasks_of(folds: Folds, learner: Learner) -> Iterator[Task]:
    place = to_host if learner.xp is np else learner.xp.asarray
    return (Task(place(folds.train(k)), place(folds.test(k))) for k in range(folds.n))


def rows_in_folds(problem: Problem, cv: Any) -> int:
    """About how many rows the folds train on, before there is a device to make them on."""
    n_rows = len(problem.table)
    n_folds = n_rows if isinstance(cv, str) else len(cv) if isinstance(cv, list) else cv
    n_folds = getattr(cv, "n_splits", n_folds)
    return n_rows * (min(int(n_folds), n_rows) if is_whole(n_folds) else 10)


def watched(items: Iterable[Item], total: int, progress: Progress | None) -> list[Item]:
    done: list[Item] = []
    report = progress or (lambda *_: None)
    report(0, total)
    for item in items:
        done.append(item)
        report(len(done), total)
    return done


def _sizes(train_sizes: Any, most: int) -> I64:
    if is_whole(train_sizes) and train_sizes > 0:
        train_sizes = np.linspace(0, 1, min(train_sizes, most) + 1)[1:]
    sizes = np.asarray(train_sizes)
    if sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "fiu" and sizes.min() > 0:
        if sizes.dtype.kind == "f" and sizes.max() <= 1:
            sizes = np.maximum(np.rint(sizes * most), 1)
        if sizes.max() <= most and (sizes == np.floor(sizes)).all():
            return np.unique(sizes).astype(np.int64)
    raise ValueError(
        "train_sizes must be a count, a list of shares up to 1.0, or a list of row counts up to "
        f"{most:,} (the smallest training fold); got {train_sizes!r}."
    )
