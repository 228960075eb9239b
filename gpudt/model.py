"""A tree together with the names that make it readable."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpudt.tree import Tree
from gpudt_kernels.arrays import F64

Label = str | bool | int | float
Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Attribute:
    """One column. A date is held as seconds since 1970 (UTC), a category as its position."""

    name: str  # "x0", "x1", ... where the table had no names
    kind: Kind
    categories: tuple[Label, ...] = ()  # sorted, and all of one type


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fitted estimator knows."""

    tree: Tree
    attributes: tuple[Attribute, ...]
    named: bool  # whether columns are matched by name, and not by position
    target: str  # the target's name, or "y"
    classes: NDArray[Any] | None  # sorted labels; None for regression

    @cached_property
    def all_numbers(self) -> bool:
        return all(attribute.kind == "number" for attribute in self.attributes)

    @cached_property
    def answers(self) -> NDArray[Any]:
        """[node] the prediction for a row that ends there."""
        if self.classes is None:
            return self.tree.value[:, 0]
        return np.asarray(self.classes[self.tree.value.argmax(axis=1)])

    @cached_property
    def shares(self) -> F64:
        """[node, class] the class frequencies."""
        return self.tree.value / self.tree.weight[:, None]
