"""The CPU kernels that sum up each node of a level."""

from gpudt_kernels.arrays import F64, I64
from gpudt_kernels.cpu.histograms import (
    AHEAD,
)
from gpudt_kernels.portable import (
    at,
    prefetch,
    whole,
)
from gpudt_kernels.protocol import SQUARES
from gpudt_kernels.rows import (
    Level,
    add,
    contribution,
    copy,
    fill,
    squares,
    target_range,
)


def tally(task: int, level: Level, tasks: I64, totals: I64, own: I64) -> None:
    """A task is a run of nodes. Sums build up in `own`, off other threads' cache lines."""
    rules, targets = level.rules, level.targets
    for node in range(tasks[task], tasks[task + 1]):
        rows, n_rows = at(level.rows, level.nodes.start[node]), level.nodes.size[node]
        fill(own, rules.stride, 0)
        if rules.criterion == SQUARES:
            under, over, weight, squared = 0, 0, 0, 0
            for i in range(n_rows):
                prefetch(targets.numbers, rows[i + AHEAD])
                side, amount, extra = contribution(level, node, rows[i])
                under, over, weight = (
                    under + (amount & (side - 1)),
                    over + (amount & -side),
                    weight + extra,
                )
                squared += squares(level, node, rows[i], amount)
            own[rules.width - 1], own[rules.width] = n_rows, squared
            own[0], own[1], own[2] = under, over, weight
        elif rules.n_classes == rules.width == 2:
            ones = 0
            for i in range(n_rows):
                ones += whole(targets.labels[rows[i]])
            own[0], own[1] = n_rows - ones, ones
        else:
            for i in range(n_rows):
                label, amount, extra = contribution(level, node, rows[i])
                add(own, rules.n_classes, rules.width, label, amount, extra)
        copy(at(totals, node * rules.stride), own, rules.stride)


def extremes(task: int, level: Level, tasks: I64, least: F64, greatest: F64, _: int) -> None:
    for node in range(tasks[task], tasks[task + 1]):
        start = level.nodes.start[node]
        least[node], greatest[node] = target_range(level, start, start + level.nodes.size[node], 1)
