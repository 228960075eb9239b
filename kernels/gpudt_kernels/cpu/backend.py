"""The host side of the CPU back end."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpudt_kernels import cache
from gpudt_kernels.arrays import F64, I32, I64, Array, offsets
from gpudt_kernels.bins import CODES, Bins, plan_bins
from gpudt_kernels.cpu import passes
from gpudt_kernels.cpu.grower import CpuGrower, Shared
from gpudt_kernels.cpu.runtime import run
from gpudt_kernels.protocol import Cells, Forest, Rules, Targets

BATCH_ROWS = 2_000_000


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

    @cached_property
    def shared(self) -> Shared:
        if not cache.holds("cpu", True):
            cache.announce("CPU")
        return Shared(self.cells, self.bins, self.threads)

    def plant(self, samples: Sequence[Array], targets: Targets, rules: Rules) -> CpuGrower:
        return CpuGrower(self.shared, samples, targets, rules)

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
