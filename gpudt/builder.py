"""The level-wise builder: one tree per sample of rows, all grown together on any back end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpudt import limits
from gpudt.assembly import Layer, assemble
from gpudt.measures import Contents
from gpudt.settings import Settings
from gpudt.table import Table
from gpudt.tree import Tree
from gpudt.weights import Scale
from gpudt_kernels.arrays import F64, I64, Array, Flags, offsets
from gpudt_kernels.protocol import NONE, SQUARES, Backend, Grower, Nodes, Rules, Splits, Targets

# Given the level above and this one, which of this one's nodes are still worth growing.
Filter = Callable[[Layer, Nodes, Contents], Flags]


class Plan(NamedTuple):
    """What all the trees of a batch share."""

    table: Table
    targets: Targets
    rules: Rules
    settings: Settings


def grow(
    backend: Backend,
    plan: Plan,
    samples: Sequence[Array],
    scales: Sequence[Scale],
    filters: Sequence[Filter] = (),
) -> list[Tree]:
    """Grow one unpruned tree per sample of rows, all of them a level at a time."""
    settings = plan.settings
    fewest = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
    unit = np.array([scale.unit for scale in scales])
    heaviest = np.array([scale.heaviest for scale in scales])
    grower = backend.plant(samples, plan.targets, plan.rules)
    nodes = _roots(samples, scales)
    layers: list[Layer] = []
    n_nodes = 0
    # A tree that may grow in full has a leaf for each class, so we can refuse before any work.
    unlimited = not (settings.max_depth is not None or settings.max_leaf_nodes) and fewest == 2
    limits.refuse_nodes(2 * plan.rules.n_classes * unlimited, plan.rules.stride)
    while len(nodes.size):
        n_nodes += len(nodes.size)
        limits.refuse_nodes(n_nodes, plan.rules.stride)
        if plan.rules.criterion == SQUARES:
            nodes, contents, impure = _describe_numbers(grower, nodes, unit, heaviest)
        else:
            nodes, contents, impure = _describe_classes(grower, nodes, unit, plan.rules.n_classes)
        if settings.criterion != "adjusted_gain":
            nodes = nodes._replace(bit=np.zeros(len(impure)))
        growing = impure & (nodes.size >= fewest) & (len(layers) != settings.max_depth)
        for keeps in filters if layers else ():
            growing &= keeps(layers[-1], nodes, contents)
        splits = grower.split(nodes, growing) if growing.any() else _no_splits(len(growing))
        layers.append(Layer(nodes.tree, contents, splits))
        nodes = _children(nodes, splits)
    return assemble(layers, plan.table.attributes, settings.splits == "multiway")


def _nodes(start: I64, size: I64, tree: I64, parent: I64, units: F64) -> Nodes:
    zeros = np.zeros(len(size))
    return Nodes(start, size, tree, parent, units, size[:0], zeros, zeros, zeros, zeros)


def _roots(samples: Sequence[Array], scales: Sequence[Scale]) -> Nodes:
    size = np.array([len(sample) for sample in samples])
    units = np.concatenate([scale.by_class / scale.unit for scale in scales])
    return _nodes(offsets(size)[:-1], size, np.arange(len(size)), np.full(len(size), NONE), units)


def _children(nodes: Nodes, splits: Splits) -> Nodes:
    parent = np.repeat(np.arange(len(nodes.size)), splits.n_children)
    shift = nodes.start - offsets(nodes.size * (splits.n_children > 0))[:-1]
    start = offsets(splits.child_size)[:-1] + shift[parent]
    return _nodes(start, splits.child_size, nodes.tree[parent], parent, nodes.units)


def _no_splits(n: int) -> Splits:
    none, zeros, blank = np.full(n, NONE), np.zeros(n, np.int64), np.full(n, np.nan)
    nothing = np.empty(0, np.int32)
    return Splits(none, blank, blank, none, zeros, zeros, nothing, nothing, zeros[:0])


def _describe_classes(
    grower: Grower, nodes: Nodes, unit: F64, n_classes: int
) -> tuple[Nodes, Contents, Flags]:
    totals = grower.tally(nodes)
    by_class = np.ascontiguousarray(totals[:, :n_classes].T)
    weight, unit = by_class.sum(axis=0), unit[nodes.tree]
    contents = Contents(
        nodes.size, weight * unit, totals[:, :n_classes] * unit[:, None], nodes.span
    )
    nodes = nodes._replace(totals=totals.ravel(), bit=weight / nodes.size)
    return nodes, contents, by_class.max(axis=0) < weight


def _describe_numbers(
    grower: Grower, nodes: Nodes, unit: F64, heaviest: F64
) -> tuple[Nodes, Contents, Flags]:
    """Centre and scale each node's targets alone, so that no outlier elsewhere blurs them."""
    least, greatest = grower.extremes(nodes)
    exponent = np.frexp(greatest - least)[1].clip(-900, None)

    def scaled(centre: F64, weight: Array) -> Nodes:
        # Powers of two keep whole targets whole; sums stay under 2**52.
        scale = np.ldexp(1.0, 52 - exponent - np.frexp(weight)[1])
        return nodes._replace(
            centre=centre, scale=scale, span=np.maximum((greatest - least) * scale, 1)
        )

    nodes = scaled(least, nodes.size * heaviest[nodes.tree])
    _, over, weight = grower.tally(nodes).T[:3]
    step = np.ldexp(1.0, exponent - 24)
    nodes = scaled(least + np.floor(over / weight / nodes.scale / step) * step, weight)
    totals = grower.tally(nodes)
    drift = (totals[:, 1] - totals[:, 0]) / weight
    error = np.maximum(totals[:, -1] * nodes.span - drift * drift * weight, 0)
    mean, unit = nodes.centre + drift / nodes.scale, unit[nodes.tree]
    contents = Contents(
        nodes.size, weight * unit, mean[:, None], error / nodes.scale / nodes.scale * unit
    )
    nodes = nodes._replace(totals=totals.ravel(), bit=2 * np.log(2) * error / nodes.size)
    return nodes, contents, least < greatest
