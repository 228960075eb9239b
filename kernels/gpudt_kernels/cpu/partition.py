"""Sorting one node's rows into its children, on the CPU. Each child's rows stay in order."""

import numpy as np

from gpudt_kernels.arrays import I32, I64, U8, Array
from gpudt_kernels.bins import CODES, Bins
from gpudt_kernels.cpu.histograms import AHEAD
from gpudt_kernels.portable import at, bits, inlined, ordered, portable, prefetch, smaller, whole
from gpudt_kernels.routing import Choices, Window, category_branch, number_branch
from gpudt_kernels.rows import Level, first_at_least

DENSE = 128  # rows; with so many, the bins beside a cut are seldom empty


@portable
def partition_numbers(
    level: Level, bins: Bins, node: int, codes: U8, step: int, choices: Choices, out: I32
) -> None:
    """`codes[row * step]` is a row's code."""
    attribute, value = choices.attribute[node], choices.value[node]
    start, n_rows = level.nodes.start[node], level.nodes.size[node]
    rows, cursor = at(level.rows, start), at(choices.cursor, choices.first[node])
    edges = at(bins.edges, attribute * CODES + 1)
    low = 1 + first_at_least(edges, bins.n_bins[attribute] - 1, value)
    # Each row in the window costs a read of the table, so first try the cut's bin and the next.
    narrow = n_rows >= DENSE and value < np.inf and bins.mixed[attribute * CODES + low] != 0
    turn = whole(choices.missing[node] == 1)  # makes missing values' code the highest
    while True:
        seen = Window(whole(1), whole(CODES - 1), -np.inf, np.inf)
        if narrow:
            seen = Window(low, smaller(low + 1, CODES - 1), -np.inf, np.inf)
        left, right = start, start + cursor[1]
        for i in range(n_rows):
            prefetch(codes, whole(rows[i + AHEAD]) * step)
            code = ((whole(codes[whole(rows[i]) * step]) - turn) & (CODES - 1)) + turn
            branch, seen = number_branch(level.cells, bins, attribute, value, rows[i], code, seen)
            left, right = place(rows[i], branch, out, left, right)
        if not narrow or (seen.below > -np.inf and seen.above < np.inf):
            break
        narrow = False
    cursor[0], cursor[1] = cursor[1], n_rows
    choices.below[node], choices.above[node] = ordered(bits(seen.below)), ordered(bits(-seen.above))


@portable
def partition_categories(
    level: Level,
    bins: Bins,
    node: int,
    codes: U8,
    step: int,
    choices: Choices,
    out: I32,
    branches: I64,
) -> None:
    start, n_rows, first = level.nodes.start[node], level.nodes.size[node], choices.first[node]
    rows, cursor = at(level.rows, start), at(choices.cursor, first)
    coded = bins.n_bins[choices.attribute[node]] > 0
    branches[0] = choices.missing[node]
    for j in range(first, first + choices.n_categories[node] * coded):
        branches[choices.category[j] + 1] = choices.category_branch[j]
    if coded and choices.n_children[node] == 2:
        left, right = start, start + cursor[1]
        for i in range(n_rows):
            prefetch(codes, whole(rows[i + AHEAD]) * step)
            left, right = place(rows[i], branches[codes[whole(rows[i]) * step]], out, left, right)
        cursor[0], cursor[1] = cursor[1], n_rows
        return
    for i in range(n_rows):
        row = rows[i]
        code = codes[whole(row) * step]
        branch = branches[code] if coded else category_branch(level, node, choices, row)
        out[start + cursor[branch]] = row
        cursor[branch] += 1


@inlined
def place(row: Array, branch: Array, out: I32, left: Array, right: Array) -> tuple[Array, Array]:
    out[left + ((right - left) & -branch)] = row  # a jump would mispredict
    return left + 1 - branch, right + branch
