"""One CPU thread's work on a band of attributes at one node: count, scan, refine."""

from typing import NamedTuple

from gpudt_kernels.arrays import F64, I64, U8, U16
from gpudt_kernels.bins import Bins, histogram_of
from gpudt_kernels.portable import at, inlined, larger, portable, prefetch, smaller, whole
from gpudt_kernels.protocol import NUMERIC, SQUARES
from gpudt_kernels.rows import Level, Scratch, add, cell, contribution, copy, fill, sort
from gpudt_kernels.scoring import Scorer, rows_of
from gpudt_kernels.search import (
    Histogram,
    categories_of_bins,
    load_cut,
    probe,
    scan_bins,
    scan_categories,
    scan_sorted,
    search_rows,
    store_cut,
)

AHEAD = 12  # rows between a prefetch and its use
FLUSH = 65535  # rows that 16-bit counters can take


class Layout(NamedTuple):
    """How a node's histogram is laid out. Small nodes merge the bins of numbers."""

    shift: I64  # [attribute] a slot holds 1 << shift codes
    bias: I64  # [attribute] a code's slot is (code + bias) >> shift
    first_slot: I64  # [attribute + 1]


class Findings(NamedTuple):
    """What is known so far about one node."""

    cuts: F64  # [attribute, CUT]
    highest: F64  # [attribute] the most that a cut inside a bin might score
    floor: F64  # [1] threads may overwrite each other here: any of their values is a floor


class Band(NamedTuple):
    """The histogram of the attributes `first` to `stop - 1`."""

    first: int
    stop: int
    layout: Layout
    slots: I64  # [slot, width]
    reach: F64  # [slot]


@inlined
def slot_of(band: Band, attribute: int) -> int:
    return band.layout.first_slot[attribute] - band.layout.first_slot[band.first]


@inlined
def histogram_in(bins: Bins, s: Scorer, band: Band, attribute: int) -> Histogram:
    first = slot_of(band, attribute)
    n_bins, shift = slot_of(band, attribute + 1) - first - 1, band.layout.shift[attribute]
    return histogram_of(bins, attribute, at(band.slots, first * s.width), n_bins, shift)


@portable
def count(level: Level, bins: Bins, node: int, s: Scorer, band: Band, counters: U16) -> None:
    """Fill the band's cumulative histogram. `counters` is all zeros before and after."""
    rows, width = at(level.rows, level.nodes.start[node]), s.width
    shift, bias, slots = band.layout.shift, band.layout.bias, band.slots
    origin, size = band.layout.first_slot[band.first] * width, slot_of(band, band.stop) * width
    fill(slots, size, 0)
    for start in range(0, s.rows, FLUSH):
        for i in range(start, smaller(start + FLUSH, s.rows)):
            soon, row = whole(rows[i + AHEAD]), whole(rows[i])
            prefetch(bins.by_row, soon * bins.row_bytes + band.first)
            codes = at(bins.by_row, row * bins.row_bytes)
            if width == s.n_classes:
                # Narrow counters keep a whole band in the first-level cache.
                prefetch(level.targets.labels, soon)
                offset = s.channel[level.targets.labels[row]] - origin
                for a in range(band.first, band.stop):
                    counters[((whole(codes[a]) + bias[a]) >> shift[a]) * width + offset] += 1
            else:
                prefetch(
                    level.targets.numbers
                    if level.rules.criterion == SQUARES
                    else level.targets.weights,
                    soon,
                )
                label, amount, extra = contribution(level, node, row)
                channel = s.channel[label]
                for a in range(band.first, band.stop):
                    stats = at(slots, ((whole(codes[a]) + bias[a]) >> shift[a]) * width - origin)
                    add(stats, s.n_classes, width, channel, amount, extra)
        if width == s.n_classes:
            for j in range(size):
                slots[j] += counters[j]
            fill(counters, size, 0)
    for a in range(band.first, band.stop):
        own = at(slots, slot_of(band, a) * width)
        length = (slot_of(band, a + 1) - slot_of(band, a)) * width
        if width == 2:
            first, second = 0, 0
            for j in range(0, length, 2):
                first, second = first + own[j], second + own[j + 1]
                own[j], own[j + 1] = first, second
        else:
            for j in range(width, length):
                own[j] += own[j - width]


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
        highest = -1.0
        if level.cells.n_categories[a] == NUMERIC:
            cut, highest = scan_bins(s, histogram, floor, at(band.reach, slot_of(band, a)))
        elif histogram.n_bins:
            cut = scan_categories(s, categories_of_bins(s, histogram, scratch), floor, scratch)
        else:
            cut = search_rows(level, node, s, a, floor, scratch)
        store_cut(found.cuts, a, cut)
        found.highest[a] = highest
        raise_floor(found, cut.score)


@inlined
def needs_refining(s: Scorer, found: Findings, attribute: int) -> bool:
    return found.highest[attribute] >= floor_for(s, found, load_cut(found.cuts, attribute).score)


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
    bias = (1 << shift) - 1
    for i in range(s.rows):
        b = (whole(codes[whole(rows[i]) * step]) + bias) >> shift
        if cursor[b] >= 0:
            scratch.items[cursor[b]] = rows[i]
            cursor[b] += 1
    for i in range(n):
        scratch.keys[i] = cell(level.cells, scratch.items[i], attribute)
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
                best = scan_sorted(
                    level, node, s, best, floor, values, items, size, scratch.running, slots
                )
    store_cut(found.cuts, attribute, best)
    raise_floor(found, best.score)
