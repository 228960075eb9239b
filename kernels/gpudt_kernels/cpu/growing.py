"""The CPU kernels of one level.

Large nodes keep their histograms on the shelf, and threads share out their attributes. A small
node is one thread's task from count to partition, while its rows are in that thread's cache.
"""

from typing import NamedTuple

import numpy as np

from gpudt_kernels.arrays import F64, I32, I64, U16
from gpudt_kernels.bins import Bins
from gpudt_kernels.cpu.histograms import (
    Band,
    Layout,
    count,
    histogram_in,
    lay_out,
)
from gpudt_kernels.cpu.partition import partition_categories, partition_numbers
from gpudt_kernels.cpu.searching import Findings, needs_refining, refine, scan
from gpudt_kernels.portable import (
    at,
    inlined,
    larger,
    whole,
)
from gpudt_kernels.protocol import NONE, NUMERIC, SQUARES
from gpudt_kernels.routing import (
    Choices,
    choose_binary,
    choose_categories,
)
from gpudt_kernels.rows import (
    Level,
    Scratch,
    node_scorer,
)
from gpudt_kernels.scoring import Scorer, pair_gain, scorer, settle
from gpudt_kernels.search import (
    CUT,
    categories_of_bins,
    categories_of_rows,
    floor_of,
    load_cut,
    no_cut,
    pick,
    search_rows,
    store_cut,
)
from gpudt_kernels.shelf import Placing

TINY = 8  # rows; such a node is sorted, not counted


class Work(NamedTuple):
    """One thread's memory."""

    scratch: Scratch
    found: Findings
    layout: Layout
    slots: I64  # a band's histogram
    reach: F64
    counters: U16
    cursor: I64  # [code]
    channel: I64  # [class]
    totals: I64  # [width]


class Shelved(NamedTuple):
    """The histograms on the shelf, and the findings for each, by place."""

    placing: Placing
    slots: I64
    reach: F64
    found: Findings
    whole_table: I64  # its histogram
    by_omission: I64  # [node] 1 for a root that is quicker counted by the rows it lacks


@inlined
def shelved_band(
    level: Level, bins: Bins, shelved: Shelved, node: int, first: int, stop: int, work: Work
) -> Band:
    slot = (
        shelved.placing.place[node] * bins.first_slot[level.cells.n_attributes]
        + bins.first_slot[first]
    )
    band = Band(
        first,
        stop,
        work.layout,
        at(shelved.slots, slot * level.rules.width),
        at(shelved.reach, slot),
    )
    lay_out(level, bins, node, band, True)
    return band


@inlined
def counted_band(
    level: Level, bins: Bins, node: int, s: Scorer, first: int, stop: int, work: Work
) -> Band:
    band = Band(first, stop, work.layout, work.slots, work.reach)
    lay_out(level, bins, node, band, False)
    count(
        level, bins, node, s, at(level.rows, level.nodes.start[node]), s.rows, band, work.counters
    )
    return band


@inlined
def shelved_findings(level: Level, shelved: Shelved, node: int) -> Findings:
    place, found = shelved.placing.place[node], shelved.found
    first = place * level.cells.n_attributes
    return Findings(at(found.cuts, first * CUT), at(found.highest, first), at(found.floor, place))


@inlined
def list_omitted(rows: I32, n_rows: int, n_in_table: int, omitted: I32) -> bool:
    """List the table's rows that `rows` lacks; give up, with False, unless `rows` ascends."""
    n, expected = 0, 0
    for i in range(n_rows + 1):
        row = whole(rows[i]) if i < n_rows else n_in_table
        if row < expected or n + row - expected > n_in_table - n_rows:
            return False
        while expected < row:
            omitted[n] = expected
            n, expected = n + 1, expected + 1
        expected += 1
    return True


def scan_shelved(
    task: int,
    level: Level,
    bins: Bins,
    shelved: Shelved,
    growing: I64,
    bands: I64,
    n_bands: int,
    work: Work,
) -> None:
    """A task is one band of a counted node, and of the sibling that is subtracted from."""
    node, heir = shelved.placing.counted[task // n_bands], shelved.placing.heir[task // n_bands]
    first, stop = bands[task % n_bands], bands[task % n_bands + 1]
    own = shelved_band(level, bins, shelved, node, first, stop, work)
    size = (bins.first_slot[stop] - bins.first_slot[first]) * level.rules.width
    rows, n_rows = at(level.rows, level.nodes.start[node]), level.nodes.size[node]
    by_omission = shelved.by_omission[node] and list_omitted(
        rows, n_rows, level.cells.n_rows, work.scratch.items
    )
    if by_omission:
        rows, n_rows = work.scratch.items, level.cells.n_rows - n_rows
    count(level, bins, node, node_scorer(level, node), rows, n_rows, own, work.counters)
    if by_omission:
        everything = at(shelved.whole_table, bins.first_slot[first] * level.rules.width)
        for j in range(size):
            own.slots[j] = everything[j] - own.slots[j]
    if heir != NONE:
        rest = shelved_band(level, bins, shelved, heir, first, stop, work).slots
        for j in range(size):
            rest[j] -= own.slots[j]
    for one in (heir, node):
        if one != NONE and growing[one]:
            band = shelved_band(level, bins, shelved, one, first, stop, work)
            found = shelved_findings(level, shelved, one)
            scan(level, bins, one, node_scorer(level, one), band, found, work.scratch)


def refine_shelved(
    task: int,
    level: Level,
    bins: Bins,
    shelved: Shelved,
    work: Work,
) -> None:
    """A task is one attribute of a node."""
    n_attributes = level.cells.n_attributes
    node, a = shelved.placing.searched[task // n_attributes], task % n_attributes
    found = shelved_findings(level, shelved, node)
    if found.highest[a] >= 0:
        s = node_scorer(level, node)
        if needs_refining(s, found, a):
            band, codes = (
                shelved_band(level, bins, shelved, node, a, a + 1, work),
                at(bins.by_column, a * level.cells.n_rows),
            )
            refine(level, bins, node, s, band, a, codes, whole(1), found, work.scratch, work.cursor)


@inlined
def compact_scorer(level: Level, node: int, work: Work) -> Scorer:
    """A scorer without the classes that the node lacks. Deep nodes lack most."""
    rules, nodes = level.rules, level.nodes
    if rules.n_classes == 2:
        return node_scorer(level, node)
    totals, n_classes = at(nodes.totals, node * rules.stride), 0
    for c in range(rules.n_classes):
        work.channel[c], work.totals[n_classes] = n_classes, totals[c]
        n_classes += totals[c] > 0
    work.totals[n_classes] = totals[rules.width - 1]
    return scorer(
        rules, n_classes, work.channel, work.totals, nodes.size[node], 0.0, nodes.bit[node]
    )


@inlined
def search_tiny(level: Level, node: int, s: Scorer, work: Work) -> None:
    # Once a split parts the classes, or the only two rows, no later attribute can beat it.
    perfect = np.inf
    if s.n_classes == 2 and s.rules.criterion != SQUARES:
        perfect = settle(s, pair_gain(s, s.totals[0], 0))
    perfect = np.inf if s.rules.by_ratio else 0.0 if s.rows == 2 else perfect
    best = -np.inf
    for a in range(level.cells.n_attributes):
        cut = no_cut()
        if best < perfect:
            cut = search_rows(level, node, s, a, floor_of(s.rules, best, 0.0), work.scratch)
        store_cut(work.found.cuts, a, cut)
        best = larger(best, cut.score)


@inlined
def search_small(level: Level, bins: Bins, bands: I64, node: int, s: Scorer, work: Work) -> None:
    found, b = work.found, 0
    found.floor[0] = 0.0
    while bands[b] < level.cells.n_attributes:
        band = counted_band(level, bins, node, s, bands[b], bands[b + 1], work)
        scan(level, bins, node, s, band, found, work.scratch)
        for a in range(band.first, band.stop):
            if needs_refining(s, found, a):
                refine(
                    level,
                    bins,
                    node,
                    s,
                    band,
                    a,
                    at(bins.by_row, a),
                    bins.row_bytes,
                    found,
                    work.scratch,
                    work.cursor,
                )
        b += 1


def choose_and_partition(
    task: int,
    level: Level,
    bins: Bins,
    shelved: Shelved,
    tasks: I64,
    order: I64,
    bands: I64,
    choices: Choices,
    out: I32,
    work: Work,
) -> None:
    """A task is a run of the nodes listed in `order`."""
    for position in range(tasks[task], tasks[task + 1]):
        node = order[position]
        on_shelf = shelved.placing.place[node] != NONE
        s = node_scorer(level, node) if on_shelf else compact_scorer(level, node, work)
        cuts = work.found.cuts
        if on_shelf:
            cuts = shelved_findings(level, shelved, node).cuts
        elif s.rows <= TINY:
            search_tiny(level, node, s, work)
        else:
            search_small(level, bins, bands, node, s, work)
        a = pick(s.rules.by_ratio, cuts, level.cells.n_attributes)
        if a == NONE:
            continue
        if level.cells.n_categories[a] == NUMERIC:
            choose_binary(level, node, a, load_cut(cuts, a), choices)
            partition_numbers(level, bins, node, choices, out, work.scratch.items)
            continue
        if bins.n_bins[a]:
            if on_shelf:
                band = shelved_band(level, bins, shelved, node, a, a + 1, work)
            else:
                band = counted_band(level, bins, node, s, a, a + 1, work)
            k = categories_of_bins(s, histogram_in(bins, s, band, a), work.scratch)
        else:
            k = categories_of_rows(level, node, s, a, work.scratch)
        choose_categories(level, node, s, a, load_cut(cuts, a), k, work.scratch, choices)
        partition_categories(level, bins, node, choices, out, work.scratch.items, work.cursor)
