"""The CUDA kernel that sorts every split node's rows into its children, in one pass."""

import numpy as np
from numba import cuda

from gpudt_kernels.arrays import I32, I64
from gpudt_kernels.bins import CODES, Bins
from gpudt_kernels.cuda.counting import Pieces, raise_to
from gpudt_kernels.portable import at, atomic_add, smaller, whole
from gpudt_kernels.protocol import NONE, NUMERIC
from gpudt_kernels.routing import Choices, Window, category_branch, number_branch
from gpudt_kernels.rows import Level

PER_THREAD = 8  # rows


def partition(
    level: Level, bins: Bins, pieces: Pieces, choices: Choices, windows: I64, out: I32
) -> None:
    """A block ranks its rows within each child, then reserves room there with one atomic add.

    Blocks land in any order. No result depends on the order of a node's rows, and each block's
    stay together, which keeps later reads close.
    """
    counts, branch_of = cuda.shared.array(CODES, np.int32), cuda.shared.array(CODES, np.int32)
    piece, thread, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    node, first, end = pieces.node[piece], pieces.start[piece] + thread, pieces.stop[piece]
    attribute, start = choices.attribute[node], level.nodes.start[node]
    listed = choices.first[node]
    if attribute == NONE:
        return
    if not bins.n_bins[attribute]:
        for i in range(first, end, threads):
            branch = category_branch(level, node, choices, level.rows[i])
            out[start + atomic_add(choices.cursor, listed + branch, 1)] = level.rows[i]
        return
    for j in range(thread, choices.n_children[node], threads):
        counts[j] = 0
    for j in range(listed + thread, listed + choices.n_categories[node], threads):
        branch_of[choices.category[j] + 1] = choices.category_branch[j]
    cuda.syncthreads()

    numeric, value = level.cells.n_categories[attribute] == NUMERIC, choices.value[node]
    codes = at(bins.by_column, attribute * level.cells.n_rows)
    seen = Window(windows[2 * node], windows[2 * node + 1], -np.inf, np.inf)
    rows, branches = cuda.local.array(PER_THREAD, np.int32), cuda.local.array(PER_THREAD, np.int32)
    ranks = cuda.local.array(PER_THREAD, np.int32)
    for k in range(PER_THREAD):
        rows[k] = level.rows[smaller(first + k * threads, end - 1)]
        branches[k] = codes[rows[k]]
    for k in range(PER_THREAD):
        if first + k * threads < end:
            code, branch = whole(branches[k]), choices.missing[node]
            if code and numeric:
                branch, seen = number_branch(
                    level.cells, bins, attribute, value, rows[k], code, seen
                )
            elif code:
                branch = whole(branch_of[code])
            branches[k], ranks[k] = branch, atomic_add(counts, branch, 1)
    if seen.below > -np.inf:
        raise_to(choices.below, node, seen.below)
    if seen.above < np.inf:
        raise_to(choices.above, node, -seen.above)
    cuda.syncthreads()

    for j in range(thread, choices.n_children[node], threads):
        counts[j] = atomic_add(choices.cursor, listed + j, counts[j])
    cuda.syncthreads()
    for k in range(PER_THREAD):
        if first + k * threads < end:
            out[start + counts[branches[k]] + ranks[k]] = rows[k]
