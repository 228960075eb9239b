"""The host side of one batch on the CPU: memory, and the sharing out of each level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpudt_kernels.arrays import F64, I64, Array, Flags, aligned, offsets
from gpudt_kernels.bins import CODES, Bins, plan_bands
from gpudt_kernels.cpu.growing import (
    Shelved,
    Work,
    choose_and_partition,
    refine_shelved,
    scan_shelved,
)
from gpudt_kernels.cpu.histograms import AHEAD, RUN, Layout
from gpudt_kernels.cpu.lanes import LANES
from gpudt_kernels.cpu.runtime import WORTH_SHARING, run
from gpudt_kernels.cpu.searching import Findings
from gpudt_kernels.cpu.totals import extremes, tally
from gpudt_kernels.protocol import (
    NONE,
    NUMERIC,
    Cells,
    Nodes,
    Rules,
    Splits,
    Targets,
)
from gpudt_kernels.routing import Chooser
from gpudt_kernels.rows import Level, Scratch
from gpudt_kernels.search import CUT
from gpudt_kernels.shelf import Placing, Shelf, can_inherit

SHELF_BYTES = 128 << 20
SHELF_ROWS = 3000  # from about here, subtracting a histogram of full size beats counting it
BAND_CELLS = 1 << 15  # a band's histogram should stay in cache
NOTHING = np.empty(0, np.int64)


@dataclass
class Shared:
    """What the batches of one table and target have in common."""

    cells: Cells
    bins: Bins
    threads: int
    whole_table: I64 | None = None  # its histogram, once some batch has wanted it


class CpuGrower:
    def __init__(
        self, shared: Shared, samples: Sequence[Array], targets: Targets, rules: Rules
    ) -> None:
        self.shared, self.targets, self.rules = shared, targets, rules
        cells, first_slot, width = shared.cells, shared.bins.first_slot, rules.width
        self.rows = np.concatenate([*samples, np.zeros(AHEAD, np.int32)], dtype=np.int32)
        self.spare = np.empty(len(self.rows), np.int32)
        self.chooser = Chooser(np, len(self.rows), bool((cells.n_categories != NUMERIC).any()))
        self.bands = plan_bands(first_slot, BAND_CELLS // width, LANES)
        per_thread = min(-(-cells.n_attributes // shared.threads), LANES)
        self.thread_bands = plan_bands(first_slot, BAND_CELLS // width, per_thread)

        n_slots = int(first_slot[-1])
        self.shelf_rows = max(SHELF_ROWS * width * n_slots // (2 * CODES * cells.n_attributes), 256)
        affordable = SHELF_BYTES // (8 * n_slots * (width + 1))
        n_places = min(2 * (len(self.rows) // self.shelf_rows), affordable)
        self.shelf = Shelf(np, n_places, n_slots * width)
        self.reach, self.found = np.empty(n_places * n_slots), self._findings(n_places)
        worth_it = len(self.rows) * cells.n_attributes * 4 >= WORTH_SHARING
        self.work = [
            self._work(max(map(len, samples))) for _ in range(shared.threads if worth_it else 1)
        ]

    def _findings(self, n: int) -> Findings:
        size = n * self.shared.cells.n_attributes
        return Findings(np.empty(size * CUT), np.empty(size), np.empty(n + 16))

    def _work(self, n_rows: int) -> Work:
        """Pages that a thread never touches cost nothing, so each array allows for the worst."""
        width = self.rules.width
        n_slots = int(np.diff(self.shared.bins.first_slot[self.bands]).max())
        k = min(max(int(self.shared.cells.n_categories.max()), 0), n_rows) + 1

        def empty(length: int, dtype: type = np.int64) -> Array:
            # The padding is for looking ahead, and keeps threads off each other's cache lines.
            return np.empty(length + 2 * AHEAD, dtype)

        keys, spare_keys = (empty(n_rows, np.float64) for _ in range(2))
        items, spare_items, buckets = (empty(n_rows, np.int32) for _ in range(3))
        by_category = (empty(k, np.int32), empty(k * width))
        base, top = empty(LANES, np.uint8), empty(LANES, np.uint8)
        shift, bias = aligned(np, 2 * LANES, np.int32).reshape(2, -1)
        return Work(
            Scratch(keys, items, spare_keys, spare_items, buckets, *by_category, empty(width)),
            self._findings(1),
            Layout(base, top, shift, bias, empty(LANES + 1), aligned(np, RUN * LANES, np.int32)),
            slots=empty(n_slots * width),
            reach=empty(n_slots, np.float64),
            counters=np.zeros(n_slots * width + 32, np.uint16),
            cursor=empty(CODES),
            channel=empty(width),
            totals=empty(width),
        )

    def _level(self, nodes: Nodes) -> Level:
        return Level(self.rules, self.shared.cells, self.targets, nodes, self.rows)

    def _tasks(self, sizes: I64) -> tuple[I64, int]:
        """Where runs of nodes start, enough of them to keep the threads even; and their cost."""
        if len(self.work) == 1:
            return np.array([0, len(sizes)]), int(sizes.sum())
        ends = offsets(sizes)
        n_tasks = max(16 * len(self.work), ends[-1] >> 16)
        return ends.searchsorted(np.arange(n_tasks + 1) * ends[-1] // n_tasks), int(ends[-1])

    def extremes(self, nodes: Nodes) -> tuple[F64, F64]:
        (tasks, n_rows), (least, greatest) = self._tasks(nodes.size), np.empty((2, len(nodes.size)))
        args = (self._level(nodes), tasks, least, greatest)
        run(extremes, len(tasks) - 1, n_rows, args, range(len(self.work)))
        return least, greatest

    def tally(self, nodes: Nodes) -> I64:
        tasks, n_rows = self._tasks(nodes.size)
        totals = np.zeros((len(nodes.size), self.rules.stride), np.int64)
        args = (self._level(nodes), tasks, totals.ravel())
        run(tally, len(tasks) - 1, 2 * n_rows, args, [work.totals for work in self.work])
        return totals

    def split(self, nodes: Nodes, growing: Flags) -> Splits:
        level, n_attributes = self._level(nodes), self.shared.cells.n_attributes
        large = growing & (nodes.size >= self.shelf_rows)
        placing = self.shelf.arrange(nodes, growing, large, inherit=can_inherit(self.rules))
        shelved = Shelved(placing, self.shelf.histograms, self.reach, self.found, NOTHING, NOTHING)
        if len(placing.counted):
            cost = self._scan(level, self._share_roots(level, shelved), growing)
            args = (level, self.shared.bins, shelved)
            run(refine_shelved, len(placing.searched) * n_attributes, cost // 2, args, self.work)

        order = np.flatnonzero(growing)
        row_cost = np.where(placing.place == NONE, n_attributes * self.rules.width, 2)
        tasks, cost = self._tasks((nodes.size * row_cost)[order])
        outputs = (self.chooser.start(len(growing)), self.spare)
        inputs = (level, self.shared.bins, shelved, tasks, order, self.bands)
        run(choose_and_partition, len(tasks) - 1, cost, inputs + outputs, self.work)
        self.rows, self.spare = self.spare, self.rows
        return self.chooser.finish(nodes)

    def _scan(self, level: Level, shelved: Shelved, growing: Flags) -> int:
        """Count and scan the nodes on the shelf, and return what that cost."""
        self.found.floor[:] = 0
        sizes = level.nodes.size[shelved.placing.counted]
        bands = self.thread_bands if sizes.max() * len(self.work) * 2 > sizes.sum() else self.bands
        n_rows = int(level.nodes.size[shelved.placing.place != NONE].sum())
        cost = n_rows * level.cells.n_attributes * self.rules.width // 4
        args = (level, self.shared.bins, shelved, growing.astype(np.int64), bands, len(bands) - 1)
        run(scan_shelved, len(sizes) * (len(bands) - 1), cost, args, self.work)
        return cost

    def _share_roots(self, level: Level, shelved: Shelved) -> Shelved:
        """A fold's histogram is the table's, less that of the few rows it leaves out."""
        nodes, n_rows, shared = level.nodes, level.cells.n_rows, self.shared
        unweighted = self.rules.width == self.rules.n_classes  # else each tree has its own units
        nearly_all = (nodes.parent == NONE) & (3 * nodes.size > 2 * n_rows) & (nodes.size <= n_rows)
        none = shelved._replace(by_omission=np.zeros(len(nearly_all), np.int64))
        if not unweighted or nearly_all.sum() < (2 if shared.whole_table is None else 1):
            return none
        if shared.whole_table is None:
            first, rows = np.zeros(1, np.int64), np.arange(n_rows + AHEAD, dtype=np.int32)
            table = level._replace(
                nodes=nodes._replace(start=first, size=first + n_rows), rows=rows
            )
            alone = Placing(first, first, first + NONE, NOTHING)
            self._scan(table, none._replace(placing=alone), np.zeros(1, np.bool_))
            shared.whole_table = self.shelf.histograms[: self.shelf.size].copy()
        return shelved._replace(
            whole_table=shared.whole_table, by_omission=nearly_all.astype(np.int64)
        )
