"""The host side of the CPU back end: memory, and the sharing out of each level."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpudt_kernels import cache
from gpudt_kernels.arrays import F64, I32, I64, Array, Flags, aligned, offsets
from gpudt_kernels.bins import CODES, Bins, plan_bands, plan_bins
from gpudt_kernels.cpu import growing, passes
from gpudt_kernels.cpu.growing import Shelved, Work
from gpudt_kernels.cpu.histograms import AHEAD, RUN, Findings, Layout
from gpudt_kernels.cpu.lanes import LANES
from gpudt_kernels.cpu.runtime import WORTH_SHARING, run
from gpudt_kernels.cpu.totals import extremes, tally
from gpudt_kernels.protocol import NUMERIC, SQUARES, Cells, Forest, Nodes, Rules, Splits, Targets
from gpudt_kernels.routing import Chooser
from gpudt_kernels.rows import Level, Scratch
from gpudt_kernels.search import CUT
from gpudt_kernels.shelf import Shelf

BATCH_ROWS = 2_000_000
SHELF_BYTES = 128 << 20
BAND_CELLS = 1 << 15  # a band's histogram should stay in cache
SHELF_ROWS = 3000  # from about here, subtracting a histogram beats counting it


class CpuBackend:
    xp = np

    def __init__(self, cells: Cells, threads: int) -> None:
        self.cells, self.threads = cells, threads

    @cached_property
    def bins(self) -> Bins:
        cells, bins = self.cells, plan_bins(np, self.cells)
        size = cells.n_rows * cells.n_attributes
        hints = _hints(bins, min(max(cells.n_rows // 32, 1), 4096))
        run(
            passes.encode,
            _blocks(cells.n_rows),
            3 * size,
            (cells, bins, *hints),
            range(self.threads),
        )
        return bins

    @property
    def capacity(self) -> int:
        return BATCH_ROWS

    def plant(self, samples: Sequence[Array], targets: Targets, rules: Rules) -> "CpuGrower":
        return CpuGrower(self, samples, targets, rules)

    def descend(self, forest: Forest, roots: I64, samples: Sequence[Array]) -> I32:
        sizes = [len(sample) for sample in samples]
        rows = np.concatenate(samples, dtype=np.int32)
        stops = np.empty(len(rows), np.int32)
        args = (forest, self.cells, roots, offsets(sizes)[1:], len(roots), rows, stops)
        lanes = [np.empty(passes.ABREAST + 16, np.int64) for _ in range(self.threads)]
        run(passes.descend, _blocks(len(rows)), 40 * len(rows), args, lanes)
        if roots.any():
            stops -= np.repeat(roots.astype(np.int32), sizes)
        return stops

    def score(self, rules: Rules, totals: I64, left: I64) -> F64:
        scores = np.empty(len(left))
        args = (rules, totals, left.ravel(), len(left), scores)
        run(passes.score_cuts, _blocks(len(left)), 10 * left.size, args, range(self.threads))
        return scores


class CpuGrower:
    def __init__(
        self, backend: CpuBackend, samples: Sequence[Array], targets: Targets, rules: Rules
    ) -> None:
        if not cache.holds("cpu", True):
            cache.announce("CPU")
        self.backend, self.targets, self.rules = backend, targets, rules
        cells, first_slot = backend.cells, backend.bins.first_slot
        self.rows = np.concatenate([*samples, np.zeros(AHEAD, np.int32)], dtype=np.int32)
        self.spare = np.empty(len(self.rows), np.int32)
        self.chooser = Chooser(np, len(self.rows), bool((cells.n_categories != NUMERIC).any()))
        self.bands = plan_bands(first_slot, BAND_CELLS // rules.width, LANES)
        per_thread = min(-(-cells.n_attributes // backend.threads), LANES)
        self.thread_bands = plan_bands(first_slot, BAND_CELLS // rules.width, per_thread)

        n_slots = int(first_slot[-1])
        self.shelf_rows = max(
            SHELF_ROWS * rules.width * n_slots // (2 * CODES * cells.n_attributes), 256
        )
        n_places = min(
            2 * (len(self.rows) // self.shelf_rows),
            SHELF_BYTES // (8 * n_slots * (rules.width + 1)),
        )
        self.shelf = Shelf(np, n_places, n_slots * rules.width)
        self.reach, self.found = np.empty(n_places * n_slots), self._findings(n_places)
        n_threads = (
            backend.threads if len(self.rows) * cells.n_attributes * 4 >= WORTH_SHARING else 1
        )
        self.work = [self._work(max(map(len, samples))) for _ in range(n_threads)]

    def _findings(self, n: int) -> Findings:
        size = n * self.backend.cells.n_attributes
        return Findings(np.empty(size * CUT), np.empty(size), np.empty(n + 16))

    def _work(self, n_rows: int) -> Work:
        # Pages that a thread never touches cost nothing, so each array can allow for the worst.
        # The padding keeps one thread's small arrays off another's cache lines.
        width, n_slots = (
            self.rules.width,
            int(np.diff(self.backend.bins.first_slot[self.bands]).max()),
        )
        k = min(max(int(self.backend.cells.n_categories.max()), 0), n_rows) + 16

        def empty(length: int, dtype: type = np.int64) -> Array:
            return np.empty(length + 2 * AHEAD, dtype)

        keys, spare_keys = (empty(n_rows, np.float64) for _ in range(2))
        items, spare_items, buckets = (empty(n_rows, np.int32) for _ in range(3))
        base, top = empty(LANES, np.uint8), empty(LANES, np.uint8)
        shift, bias = aligned(np, 2 * LANES, np.int32).reshape(2, -1)
        return Work(
            Scratch(
                keys,
                items,
                spare_keys,
                spare_items,
                buckets,
                empty(k, np.int32),
                empty(k * width),
                empty(width),
            ),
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
        return Level(self.rules, self.backend.cells, self.targets, nodes, self.rows)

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

    def split(self, nodes: Nodes, is_growing: Flags) -> Splits:
        backend, n_attributes = self.backend, self.backend.cells.n_attributes
        table = (self._level(nodes), backend.bins)
        large = is_growing & (nodes.size >= self.shelf_rows)
        # Regression rescales each node's targets, so a parent's sums are of no use to a child.
        placing = self.shelf.arrange(
            nodes, is_growing, large, inherit=self.rules.criterion != SQUARES
        )
        shelved = Shelved(placing, self.shelf.histograms, self.reach, self.found)
        if len(placing.counted):
            self.found.floor[:] = 0
            sizes = nodes.size[placing.counted]
            uneven = sizes.max() * len(self.work) * 2 > sizes.sum()
            bands = self.thread_bands if uneven else self.bands
            cost = int(nodes.size[placing.searched].sum()) * n_attributes * self.rules.width // 4
            args: tuple[object, ...] = (
                *table,
                shelved,
                is_growing.astype(np.int64),
                bands,
                len(bands) - 1,
            )
            run(growing.scan_shelved, len(sizes) * (len(bands) - 1), cost, args, self.work)
            run(
                growing.refine_shelved,
                len(placing.searched) * n_attributes,
                cost // 2,
                (*table, shelved),
                self.work,
            )

        order = np.flatnonzero(is_growing)
        tasks, cost = self._tasks(
            (nodes.size * np.where(placing.place < 0, n_attributes * self.rules.width, 2))[order]
        )
        choices = self.chooser.start(len(is_growing))
        args = (*table, shelved, tasks, order, self.bands, choices, self.spare)
        run(growing.choose_and_partition, len(tasks) - 1, cost, args, self.work)
        self.rows, self.spare = self.spare, self.rows
        return self.chooser.finish(nodes)


def _blocks(n: int) -> int:
    return -(-n // passes.BLOCK)


def _hints(bins: Bins, n: int) -> tuple[F64, F64, Array, int]:
    """Cut each attribute's range into `n` even parts, and note the codes that each can hold."""
    edges = bins.edges.reshape(-1, CODES)[:, 1:]
    finite = np.isfinite(edges)
    with np.errstate(all="ignore"):
        origin = np.where(finite, edges, np.inf).min(axis=1)
        density = (n - 2) / (np.where(finite, edges, -np.inf).max(axis=1) - origin)
        usable = (density > 0) & np.isfinite(density)
        origin, density = np.where(usable, origin, 0), np.where(usable, density, 0)
        # The kernel's own monotone formula, so a part's values lie above all earlier parts' edges.
        part = np.fmin(np.fmax((edges - origin[:, None]) * density[:, None], 0), n - 1).astype(
            np.int64
        )
    cells = (np.arange(len(edges))[:, None] * (n + 1) + part + 1)[
        np.arange(1, CODES) < bins.n_bins[:, None]
    ]
    earlier = np.bincount(cells, minlength=len(edges) * (n + 1)).reshape(-1, n + 1).cumsum(axis=1)
    return origin, density, (earlier + 1).astype(np.uint8).ravel(), n
