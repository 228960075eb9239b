"""Sorting one node's rows into its children, on the CPU."""

import numpy as np

from gpudt_kernels.arrays import I32, I64, Array
from gpudt_kernels.bins import CODES, Bins
from gpudt_kernels.cpu.histograms import AHEAD
from gpudt_kernels.portable import (
    at,
    bits,
    inlined,
    ordered,
    portable,
    prefetch,
    whole,
)
from gpudt_kernels.routing import (
    Choices,
    Window,
    category_branch,
    number_branch,
)
from gpudt_kernels.rows import Level, copy


@portable
def partition_numbers(
    level: Level, bins: Bins, node: int, choices: Choices, out: I32, spare: I32
) -> None:
    """Copy the node's rows to `out`, the left child's first, each child's still ascending."""
    start, attribute, value = level.nodes.start[node], choices.attribute[node], choices.value[node]
    codes = at(bins.by_column, attribute * level.cells.n_rows)
    left, right = start, 0
    if_missing, n_missing = whole(choices.missing[node] != 0), 0
    seen = Window(whole(1), whole(CODES - 1), -np.inf, np.inf)
    for i in range(start, start + level.nodes.size[node]):
        row = level.rows[i]
        prefetch(codes, level.rows[i + AHEAD])
        code = whole(codes[row])
        branch, seen = number_branch(level.cells, bins, attribute, value, row, code, seen)
        branch |= if_missing & whole(code == 0)
        n_missing += whole(code == 0)
        left, right = place(row, branch, out, spare, left, right)
    join_sides(choices, start, out, spare, left, right)
    choices.below[node], choices.above[node] = ordered(bits(seen.below)), ordered(bits(-seen.above))
    if n_missing:
        choices.missing[node] = if_missing


@portable
def partition_categories(
    level: Level, bins: Bins, node: int, choices: Choices, out: I32, spare: I32, branches: I64
) -> None:
    start, attribute = level.nodes.start[node], choices.attribute[node]
    codes, coded = at(bins.by_column, attribute * level.cells.n_rows), bins.n_bins[attribute] > 0
    branches[0] = choices.missing[node]
    for j in range(start, start + choices.n_categories[node] * coded):
        branches[choices.category[j] + 1] = choices.category_branch[j]
    binary, left, right = choices.n_children[node] == 2, start, 0
    for i in range(start, start + level.nodes.size[node]):
        row = level.rows[i]
        prefetch(codes, level.rows[i + AHEAD])
        branch = branches[codes[row]] if coded else category_branch(level, node, choices, row)
        if binary:
            left, right = place(row, branch, out, spare, left, right)
        else:
            out[start + choices.cursor[start + branch]] = row
            choices.cursor[start + branch] += 1
    if binary:
        join_sides(choices, start, out, spare, left, right)


@inlined
def place(
    row: Array, branch: Array, out: I32, spare: I32, left: Array, right: int
) -> tuple[Array, int]:
    out[left] = spare[right] = row  # one of the two is kept: a jump would mispredict
    return left + 1 - branch, right + branch


@inlined
def join_sides(
    choices: Choices, start: Array, out: I32, spare: I32, left: Array, right: int
) -> None:
    copy(at(out, left), spare, right)
    choices.cursor[start], choices.cursor[start + 1] = left - start, left - start + right
