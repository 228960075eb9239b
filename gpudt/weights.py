"""Row and class weights, as whole units so that their sums do not depend on thread order."""

from __future__ import annotations

from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpudt.target import Target, check_heaviest
from gpudt_kernels.arrays import F64, Array, to_host


class Scale(NamedTuple):
    """How one sample's weights become whole numbers. Only that sample's rows decide it."""

    unit: float  # the weight of one unit
    by_class: F64  # [class] the class weights
    heaviest: float  # the most units that a row has


class Weights:
    def __init__(self, target: Target, by_row: F64 | None, class_weight: Any) -> None:
        self.target, self.by_row = target, by_row
        self.balanced = isinstance(class_weight, str)
        self.by_class = np.ones(target.n_classes or 2)
        if class_weight is not None and not self.balanced:
            self._set_classes(class_weight)
        self.in_use = by_row is not None or class_weight is not None
        self.counted = None  # [row] whether it has any weight, where some rows have none
        if not self.by_class.all() or (by_row is not None and not by_row.all()):
            self.counted = self.of(slice(None), self.by_class) > 0

    def _set_classes(self, class_weight: Any) -> None:
        assert self.target.classes is not None
        position = {label: i for i, label in enumerate(self.target.classes.tolist())}
        # A class may be absent from a fold, but a misspelt one leaves a real class unnamed too.
        unknown = [label for label in class_weight if label not in position]
        if unknown and not position.keys() <= class_weight.keys():
            raise ValueError(
                f"class_weight names {unknown[0]!r}, which is not a class of y "
                f"({list(position)[:8]})."
            )
        for label, weight in class_weight.items():
            if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
                raise ValueError(f"class_weight must be finite and not negative; got {weight!r}.")
            if label in position:
                self.by_class[position[label]] = weight
        check_heaviest("class_weight", self.by_class.max())

    def of(self, rows: Array, by_class: F64) -> F64:
        """The weight of each of `rows`."""
        classes = 1.0 if self.target.classes is None else by_class[self.target.labels[rows]]
        return np.asarray(classes if self.by_row is None else self.by_row[rows] * classes)

    def keep(self, sample: Array, xp: Any) -> Array:
        """`sample` without its rows of weight 0."""
        return sample if self.counted is None else sample[xp.asarray(self.counted[to_host(sample)])]

    def scale(self, sample: Array) -> Scale:
        if not self.in_use:
            return Scale(1.0, self.by_class, 1.0)
        rows, by_class = to_host(sample), self.by_class
        if self.balanced:
            totals = np.bincount(self.target.labels[rows], self.of(rows, by_class), len(by_class))
            present = totals > 0
            by_class = present * totals[present].mean() / np.where(present, totals, 1)
        weights = self.of(rows, by_class)
        unit = _unit(weights)
        return Scale(unit, by_class, np.ceil(weights.max() / unit))


def _unit(weights: F64) -> float:
    """A common divisor if there is a handy one, which makes weights equal to repeated rows."""
    unit, heaviest = float(weights.min()), float(weights.max())
    while heaviest * len(weights) < unit * 2.0**40:
        multiples = weights / unit
        uneven = multiples[np.abs(multiples - np.rint(multiples)) > multiples * 2.0**-48]
        if not len(uneven):
            return unit
        least = float(uneven.min())
        fraction = Fraction(least).limit_denominator(1000)
        if fraction.denominator == 1 or abs(fraction - least) > least * 2.0**-48:
            break
        unit /= fraction.denominator
    # A sample then holds under 2**50 units, and regression's sums still fit.
    return max(heaviest / 2.0 ** min(40, 49 - len(weights).bit_length()), 1e-300)
