"""One CPU thread's work on a band of attributes at one node: count, scan, refine."""

from typing import NamedTuple

import numpy as np

from gpudt_kernels.arrays import F64, I32, I64, U8, U16
from gpudt_kernels.bins import CODES, Bins, coded_value, histogram_of
from gpudt_kernels.cpu.lanes import LANES, find_slots, widen_range
from gpudt_kernels.portable import at, inlined, larger, portable, prefetch, smaller, whole
from gpudt_kernels.protocol import NUMERIC, SQUARES
from gpudt_kernels.rows import (
    Level,
    Scratch,
    add,
    add_row,
    contribution,
    copy,
    fill,
    prefetch_cell,
    sort,
)
from gpudt_kernels.scoring import Scorer, bound, gain, rows_of
from gpudt_kernels.search import (
    Cut,
    Histogram,
    categories_of_bins,
    load_cut,
    n_sides,
    no_cut,
    probe,
    scan_bins,
    scan_categories,
    scan_sorted,
    search_rows,
    store_cut,
)

AHEAD = 32  # rows between a prefetch and its use
RUN = 8  # rows whose slots are found before any is counted
FLUSH = 65528  # rows that 16-bit counters can take
STRIDE = 32  # sorted rows bounded at once
ROWS_PER_BIN = 2  # in a small node


class Layout(NamedTuple):
    """How a band's histogram is laid out, by lane: an attribute's position in the band."""

    base: U8  # bin 1 starts at the code after this
    top: U8  # the highest code
    shift: I32  # a bin holds 1 << shift codes
    bias: I32  # see `find_slots`
    first_slot: I64  # [lane + 1]
    found: I32  # [RUN, lane] where the rows in hand are counted


class Findings(NamedTuple):
    """What is known so far about one node."""

    cuts: F64  # [attribute, CUT]
    highest: F64  # [attribute] the most that a cut inside a bin might score
    floor: F64  # [1] threads may overwrite each other here: any of their values is a floor


class Band(NamedTuple):
    """The histogram of the attributes `first` to `stop - 1`, at most `LANES` of them."""

    first: int
    stop: int
    layout: Layout
    slots: I64  # [slot, width]
    reach: F64  # [slot]


@portable
def lay_out(level: Level, bins: Bins, node: int, band: Band, in_full: bool) -> None:
    """Give the band all the table's bins, or else few, spread over the codes that the node has."""
    layout, n_rows, most = band.layout, level.nodes.size[node], CODES
    fill(layout.base, LANES, CODES - 1)
    fill(layout.top, LANES, 0)
    if not in_full:
        most = larger(n_rows // ROWS_PER_BIN, 16)
        rows = at(level.rows, level.nodes.start[node])
        for i in range(n_rows):
            prefetch(bins.by_row, whole(rows[i + AHEAD]) * bins.row_bytes + band.first)
            widen_range(
                at(bins.by_row, whole(rows[i]) * bins.row_bytes + band.first),
                layout.base,
                layout.top,
            )
    slot = 0
    for lane in range(band.stop - band.first):
        top = bins.n_bins[band.first + lane] if in_full else whole(layout.top[lane])
        base, shift = 0, 0
        if not in_full and level.cells.n_categories[band.first + lane] == NUMERIC:
            base = smaller(whole(layout.base[lane]), top)
            while top - base > most << shift:
                shift += 1
        layout.base[lane], layout.top[lane], layout.shift[lane] = base, top, shift
        layout.first_slot[lane], layout.bias[lane] = slot, ((slot + 1) << shift) - 1 - base
        slot = ((top + layout.bias[lane]) >> shift) + 1
    layout.first_slot[band.stop - band.first] = slot


@inlined
def slot_of(band: Band, attribute: int) -> int:
    return band.layout.first_slot[attribute - band.first]


@inlined
def histogram_in(bins: Bins, s: Scorer, band: Band, attribute: int) -> Histogram:
    layout, lane = band.layout, attribute - band.first
    slots = at(band.slots, layout.first_slot[lane] * s.width)
    return histogram_of(
        bins,
        attribute,
        slots,
        whole(layout.base[lane]),
        whole(layout.top[lane]),
        whole(layout.shift[lane]),
    )


@portable
def count(level: Level, bins: Bins, node: int, s: Scorer, band: Band, counters: U16) -> None:
    """Fill the band's cumulative histogram. `counters` is all zeros before and after."""
    rows, width, layout, slots = (
        at(level.rows, level.nodes.start[node]),
        s.width,
        band.layout,
        band.slots,
    )
    n_lanes, size = band.stop - band.first, slot_of(band, band.stop) * width
    # Unweighted rows go to narrow counters, which keep a whole band in the first-level cache.
    narrow, targets = width == s.n_classes, level.targets
    fill(slots, size, 0)
    for start in range(0, s.rows, RUN):
        n = smaller(RUN, s.rows - start)
        for i in range(n):
            soon = whole(rows[start + i + AHEAD])
            prefetch(bins.by_row, soon * bins.row_bytes + band.first)
            prefetch(targets.labels, soon)
            if not narrow:
                prefetch(
                    targets.numbers if level.rules.criterion == SQUARES else targets.weights, soon
                )
            codes = at(bins.by_row, whole(rows[start + i]) * bins.row_bytes + band.first)
            find_slots(
                codes, layout.base, layout.bias, layout.shift, at(layout.found, i * LANES), width
            )
        for i in range(n):
            found = at(layout.found, i * LANES)
            if narrow:
                own = at(counters, s.channel[targets.labels[rows[start + i]]])
                for lane in range(n_lanes):
                    own[found[lane]] += 1
            else:
                label, amount, extra = contribution(level, node, rows[start + i])
                channel = s.channel[label]
                for lane in range(n_lanes):
                    add(at(slots, found[lane]), s.n_classes, width, channel, amount, extra)
        if narrow and (start + n == s.rows or (start + n) % FLUSH == 0):
            for j in range(size):
                slots[j] += counters[j]
            fill(counters, size, 0)
    for lane in range(n_lanes):
        first, stop = layout.first_slot[lane] * width, layout.first_slot[lane + 1] * width
        if width == 2:
            zeros, ones = 0, 0
            for j in range(first, stop, 2):
                zeros, ones = zeros + slots[j], ones + slots[j + 1]
                slots[j], slots[j + 1] = zeros, ones
        else:
            for j in range(first + width, stop):
                slots[j] += slots[j - width]


@inlined
def floor_for(s: Scorer, found: Findings, own: float) -> float:
    """Gain ratio needs every attribute's own best cut, so there another's sets no floor."""
    return larger(own, 0.0 if s.rules.by_ratio else found.floor[0])


@inlined
def raise_floor(found: Findings, score: float) -> None:
    if score > found.floor[0]:
        found.floor[0] = score


@portable
def scan(
    level: Level, bins: Bins, node: int, s: Scorer, band: Band, found: Findings, scratch: Scratch
) -> None:
    """Find each attribute's best split, short of cuts inside bins."""
    for a in range(band.first, band.stop):
        found.highest[a] = 0.0
        if level.cells.n_categories[a] == NUMERIC:
            found.highest[a] = probe(s, histogram_in(bins, s, band, a))
            raise_floor(found, found.highest[a])
    for a in range(band.first, band.stop):
        histogram, floor = histogram_in(bins, s, band, a), floor_for(s, found, found.highest[a])
        cut, highest = no_cut(), -1.0
        if level.cells.n_categories[a] == NUMERIC:
            if histogram.n_bins > 1 or histogram.mixed[1] or rows_of(s, histogram.slots):
                cut, highest = scan_bins(s, histogram, floor, at(band.reach, slot_of(band, a)))
        elif bins.n_bins[a]:
            cut = scan_categories(s, categories_of_bins(s, histogram, scratch), floor, scratch)
        else:
            cut = search_rows(level, node, s, a, floor, scratch)
        store_cut(found.cuts, a, cut)
        found.highest[a] = highest
        raise_floor(found, cut.score)


@inlined
def needs_refining(s: Scorer, found: Findings, attribute: int) -> bool:
    return found.highest[attribute] >= floor_for(s, found, load_cut(found.cuts, attribute).score)


@inlined
def scan_in_strides(
    level: Level,
    node: int,
    s: Scorer,
    best: Cut,
    floor: float,
    values: F64,
    rows: I32,
    n: int,
    scratch: Scratch,
    missing: I64,
) -> Cut:
    """`scan_sorted` from `scratch.running`, skipping runs of rows that their bound rules out."""
    left, ahead = scratch.running, scratch.stats
    for first in range(0, n - 1, STRIDE):
        size, most = smaller(STRIDE, n - 1 - first), np.inf
        if size > STRIDE // 2:
            copy(ahead, left, s.width)
            for i in range(first, first + size):
                prefetch(level.targets.labels, rows[i + STRIDE])
                add_row(level, node, s, ahead, rows[i])
            most = 0.0
            for side in range(n_sides(s, missing)):
                less = s.rules.zeros if side else missing
                ends = larger(gain(s, left, less), gain(s, ahead, less))
                most = larger(most, larger(ends, bound(s, left, ahead, less)) + s.slack)
        if most < larger(floor, best.score):
            copy(left, ahead, s.width)
        else:
            best = scan_sorted(
                level,
                node,
                s,
                best,
                floor,
                at(values, first),
                at(rows, first),
                size + 1,
                left,
                missing,
            )
    return best


@portable
def refine(
    level: Level,
    bins: Bins,
    node: int,
    s: Scorer,
    band: Band,
    attribute: int,
    codes: U8,
    step: int,
    found: Findings,
    scratch: Scratch,
    cursor: I64,
) -> None:
    """Gather and sort the rows of the bins that survive; `codes[row * step]` is a row's code."""
    histogram, best = histogram_in(bins, s, band, attribute), load_cut(found.cuts, attribute)
    reach, slots = at(band.reach, slot_of(band, attribute)), histogram.slots
    floor, n = floor_for(s, found, best.score), 0
    cursor[0] = -1
    for b in range(1, histogram.n_bins + 1):
        cursor[b] = -1
        if reach[b] >= floor:
            cursor[b] = n
            n += rows_of(s, at(slots, b * s.width)) - rows_of(s, at(slots, (b - 1) * s.width))
    rows, shift = at(level.rows, level.nodes.start[node]), histogram.shift
    base, n = whole(band.layout.base[attribute - band.first]), 0
    bias = (1 << shift) - 1 - base
    for i in range(s.rows):
        prefetch(codes, whole(rows[i + AHEAD]) * step)
        scratch.spare_items[n] = rows[i]  # kept only if it survives: a branch would mispredict
        n += cursor[(larger(whole(codes[whole(rows[i]) * step]), base) + bias) >> shift] >= 0
    for i in range(n):
        row, soon = whole(scratch.spare_items[i]), whole(scratch.spare_items[i + AHEAD])
        prefetch(codes, soon * step)
        prefetch_cell(level.cells, soon, attribute)
        code = whole(codes[row * step])
        j = cursor[(code + bias) >> shift]
        cursor[(code + bias) >> shift] = j + 1
        scratch.keys[j], scratch.items[j] = (
            coded_value(level.cells, bins, attribute, row, code),
            row,
        )
    start = 0
    for b in range(1, histogram.n_bins + 1):
        if cursor[b] >= 0:
            values, items, size = (
                at(scratch.keys, start),
                at(scratch.items, start),
                cursor[b] - start,
            )
            start = cursor[b]
            if reach[b] >= best.score:
                sort(values, items, size, scratch)
                copy(scratch.running, at(slots, (b - 1) * s.width), s.width)
                best = scan_in_strides(
                    level, node, s, best, floor, values, items, size, scratch, slots
                )
    store_cut(found.cuts, attribute, best)
    raise_floor(found, best.score)
