"""The CPU kernel of one level. Its three steps are one kernel so that their code compiles once.

Large nodes keep their histograms on the shelf; small ones are counted afresh in the last step.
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
from gpudt_kernels.cpu.queue import Queue, add_children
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
SCAN, REFINE, SPLIT, STEPS = range(4)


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

    placing: Placing  # `searched` has each counted node and then its heir, or NONE for either
    slots: I64
    reach: F64
    found: Findings
    bands: I64
    n_bands: int
    whole_table: I64  # its histogram
    nearly_all: int  # rows; a root with so many is quicker counted by those it lacks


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


@inlined
def scan_shelved(level: Level, bins: Bins, shelved: Shelved, item: int, work: Work) -> None:
    """An item is one band of a counted node, and of the sibling that is subtracted from."""
    index, band_index = item // shelved.n_bands, item % shelved.n_bands
    node, heir = shelved.placing.counted[index], shelved.placing.heir[index]
    first, stop = shelved.bands[band_index], shelved.bands[band_index + 1]
    own = shelved_band(level, bins, shelved, node, first, stop, work)
    size = (bins.first_slot[stop] - bins.first_slot[first]) * level.rules.width
    rows, n_rows = at(level.rows, level.nodes.start[node]), level.nodes.size[node]
    by_omission = 0 < shelved.nearly_all <= n_rows <= level.cells.n_rows and list_omitted(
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
    for one in (shelved.placing.searched[2 * index + 1], shelved.placing.searched[2 * index]):
        if one != NONE:
            band = shelved_band(level, bins, shelved, one, first, stop, work)
            found = shelved_findings(level, shelved, one)
            scan(level, bins, one, node_scorer(level, one), band, found, work.scratch)


@inlined
def refine_shelved(level: Level, bins: Bins, shelved: Shelved, item: int, work: Work) -> None:
    """An item is one attribute of a searched node."""
    n_attributes = level.cells.n_attributes
    node, a = shelved.placing.searched[item // n_attributes], item % n_attributes
    if node == NONE:
        return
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
def search_tiny(level: Level, bins: Bins, node: int, s: Scorer, work: Work) -> None:
    # Once a split parts the classes, or the only two rows, no later attribute can beat it.
    perfect = np.inf
    if s.n_classes == 2 and s.rules.criterion != SQUARES:
        perfect = settle(s, pair_gain(s, s.totals[0], 0))
    perfect = np.inf if s.rules.by_ratio else 0.0 if s.rows == 2 else perfect
    best = -np.inf
    for a in range(level.cells.n_attributes):
        cut = no_cut()
        if best < perfect:
            cut = search_rows(level, bins, node, s, a, floor_of(s.rules, best, 0.0), work.scratch)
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


@inlined
def split_node(
    level: Level,
    bins: Bins,
    shelved: Shelved,
    bands: I64,
    node: int,
    choices: Choices,
    out: I32,
    work: Work,
) -> None:
    on_shelf = shelved.placing.place[node] != NONE
    s = node_scorer(level, node) if on_shelf else compact_scorer(level, node, work)
    cuts = work.found.cuts
    if on_shelf:
        cuts = shelved_findings(level, shelved, node).cuts
    elif s.rows <= TINY:
        search_tiny(level, bins, node, s, work)
    else:
        search_small(level, bins, bands, node, s, work)
    a = pick(s.rules.by_ratio, cuts, level.cells.n_attributes)
    if a == NONE:
        return
    codes, step = at(bins.by_row, a), bins.row_bytes  # counting has just read a small node's
    if on_shelf:
        codes, step = at(bins.by_column, a * level.cells.n_rows), 1
    if level.cells.n_categories[a] == NUMERIC:
        choose_binary(node, a, load_cut(cuts, a), choices)
        partition_numbers(level, bins, node, codes, step, choices, out)
        return
    if bins.n_bins[a]:
        if on_shelf:
            band = shelved_band(level, bins, shelved, node, a, a + 1, work)
        else:
            band = counted_band(level, bins, node, s, a, a + 1, work)
        k = categories_of_bins(s, histogram_in(bins, s, band, a), work.scratch)
    else:
        k = categories_of_rows(level, bins, node, s, a, work.scratch)
    choose_categories(node, s, a, load_cut(cuts, a), k, work.scratch, choices)
    partition_categories(level, bins, node, codes, step, choices, out, work.cursor)


def split_level(
    task: int,
    tasks: I64,
    level: Level,
    shelved: Shelved,
    queue: Queue,
    choices: Choices,
    bins: Bins,
    bands: I64,
    out: I32,
    work: Work,
) -> None:
    """`tasks` [task + 1, step] is where each task's items start in each of the three steps."""
    first, after = at(tasks, task * STEPS), at(tasks, (task + 1) * STEPS)
    for item in range(first[SCAN], after[SCAN]):
        scan_shelved(level, bins, shelved, item, work)
    for item in range(first[REFINE], after[REFINE]):
        refine_shelved(level, bins, shelved, item, work)
    position, stop = first[SPLIT], after[SPLIT]
    while position < stop:
        node = queue.order[position]
        if node != NONE:
            split_node(level, bins, shelved, bands, node, choices, out, work)
        if queue.levels and choices.n_children[node]:
            stop = add_children(level, node, choices, out, queue, stop, work.totals)
        position += 1
