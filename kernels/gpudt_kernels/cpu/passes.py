"""The CPU kernels that pass over the table once: encoding, prediction, scoring given cuts."""

from gpudt_kernels.arrays import F64, I32, I64, U8
from gpudt_kernels.bins import Bins, category_code, number_code
from gpudt_kernels.forest import step_down
from gpudt_kernels.portable import at, larger, smaller, whole
from gpudt_kernels.protocol import NONE, NUMERIC, Cells, Forest, Rules
from gpudt_kernels.rows import cell, first_at_least, prefetch_cell
from gpudt_kernels.scoring import cut_score

BLOCK = 1024  # rows in a task
ABREAST = 32  # rows that descend side by side, so that their cache misses overlap


def encode(
    task: int,
    cells: Cells,
    bins: Bins,
    origin: F64,
    density: F64,
    hints: U8,
    n_hints: int,
    _: int,
) -> None:
    """`hints[attribute, i]` is the least code in the i-th of evenly spaced ranges of values."""
    first, stop = task * BLOCK, smaller((task + 1) * BLOCK, cells.n_rows)
    for a in range(cells.n_attributes):
        column, hint = at(bins.by_column, a * cells.n_rows), at(hints, a * (n_hints + 1))
        numeric, start, scale = cells.n_categories[a] == NUMERIC, origin[a], density[a]
        for row in range(first, stop):
            value = cell(cells, row, a)
            if numeric:
                i = whole(smaller(larger((value - start) * scale, 0.0), n_hints - 1.0))
                code = number_code(bins, a, value, whole(hint[i]), whole(hint[i + 1]))
            else:
                code = category_code(bins, a, value)
            column[row] = code
            bins.by_row[row * bins.row_bytes + a] = code


def descend(
    task: int,
    forest: Forest,
    cells: Cells,
    roots: I64,
    ends: I64,
    n_trees: int,
    rows: I32,
    stops: I32,
    lanes: I64,
) -> None:
    """`rows` holds the samples end to end, and `ends` where each one stops."""
    i, stop = task * BLOCK, smaller((task + 1) * BLOCK, ends[n_trees - 1])
    while i < stop:
        tree = first_at_least(ends, n_trees, i + 1)
        last, root, busy = smaller(stop, ends[tree]), roots[tree], 0
        while i < last or busy:
            while busy < ABREAST and i < last:
                stops[i], lanes[busy] = root, i
                prefetch_cell(cells, rows[i], forest.attribute[root])
                busy += forest.attribute[root] != NONE
                i += 1
            moving = 0
            for lane in range(busy):
                j = lanes[lane]
                node = whole(stops[j])
                child = step_down(forest, cells, node, rows[j])
                stops[j], lanes[moving] = child, j
                prefetch_cell(cells, rows[j], forest.attribute[child])
                moving += (child != node) & (forest.attribute[child] != NONE)
            busy = moving


def score_cuts(
    task: int, rules: Rules, totals: I64, left: I64, n: int, scores: F64, _: int
) -> None:
    for i in range(task * BLOCK, smaller((task + 1) * BLOCK, n)):
        scores[i] = cut_score(rules, totals, at(left, i * rules.width))
