"""Deciding whether each column is a number, a date or a category."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudt.reading import dates, numbers
from gpudt.reading.cells import Cells, StrayCell, is_date
from gpudt.reading.options import Options, ReadError, quoted

Kind = Literal["number", "date", "category"]
UNUSABLE = (pa.types.is_nested, pa.types.is_binary, pa.types.is_interval)
FEW = 10  # so few distinct values make sound categories, even if most are numbers


def type_columns(
    columns: Sequence[Cells], declared: Mapping[str, Kind], options: Options
) -> tuple[pa.Table, list[str]]:
    """The typed table, and notes on readings that the user may not expect."""
    # Arrow releases the interpreter lock, so columns are typed side by side.
    pool = ThreadPoolExecutor(pa.cpu_count())
    try:
        kinds = list(pool.map(lambda c: declared.get(c.name) or _guess(c), columns))
        notation = Notation(options)
        if any(k != "category" and c.plain is None for c, k in zip(columns, kinds, strict=True)):
            list(pool.map(notation.learn, columns, kinds))
        typed = list(pool.map(lambda c, k: _narrow(c, notation.convert(c, k)), columns, kinds))
    except StrayCell as stray:
        advice = " For a column of labels add --categorical, and to leave it out --ignore."
        if stray.row <= 2:
            advice += f" If the row belongs to the header, add --header-rows {stray.row + 1}."
        raise ReadError(f"{stray}{advice}") from None
    finally:
        pool.shutdown(cancel_futures=True)
    notes = [
        note
        for cells, kind in zip(columns, kinds, strict=True)
        if kind == "category" and cells.is_text
        for note in _notes(cells, cells.name in declared)
    ]
    return pa.table(typed, names=[cells.name for cells in columns]), notes


class Notation:
    """How a file writes numbers and dates. Any column may settle a doubt about another."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.clues: dict[str, numbers.Clues] = {}

    def learn(self, cells: Cells, kind: Kind) -> None:
        if kind == "number" and not self.options.decimal:
            self.clues[cells.name] = cells.number_clues() | self.clues.get(cells.name, {})
        if kind == "date" and not self.options.dates:
            self.clues[cells.name] = cells.date_clues() | self.clues.get(cells.name, {})

    def convert(self, cells: Cells, kind: Kind) -> pa.ChunkedArray:
        name, clues = cells.name, self.clues
        if kind == "number":
            return cells.as_numbers(self.options.decimal or numbers.decimal_mark(name, clues))
        if kind == "date":
            return cells.as_dates(self.options.dates or dates.date_order(name, clues))
        if any(test(cells.column.type) for test in UNUSABLE):
            raise ReadError(
                f"Column {quoted(name)} has type {cells.column.type}, which a tree cannot split. "
                "Leave it out with --ignore."
            )
        return cells.column if pa.types.is_boolean(cells.column.type) else cells.as_categories()


def _guess(cells: Cells) -> Kind:
    if cells.plain is not None:
        return "category" if cells.is_text and _are_codes(cells) else "number"
    if not cells.is_text:
        kind = cells.column.type
        return "date" if is_date(kind) else "number" if pa.types.is_time(kind) else "category"
    text = cells.quantities
    if not pc.any(pc.match_substring_regex(text, r"\pN")).as_py():
        return "category"
    as_numbers = pc.coalesce(*(numbers.parse(text, mark) for mark in ".,"))
    if _mostly(cells, as_numbers):
        return "category" if _zero_padded(text.filter(as_numbers.is_valid())) else "number"
    as_dates = pc.coalesce(*(dates.parse(text, order) for order in dates.ORDERS))
    return "date" if _mostly(cells, as_dates) else "category"


def _mostly(cells: Cells, parsed: pa.Array) -> bool:
    """Whether the cells that did not parse are slips, to be refused, and not signs of labels.

    Ticket numbers, a quarter of them with letters, are labels. So are 2, 3, 4 and "5 or more".
    """
    strays, values = cells.strays(parsed), parsed.drop_null()
    n_stray = int(cells.counts[strays].sum())
    n_parsed = int(cells.counts[parsed.is_valid().to_numpy(zero_copy_only=False)].sum())
    if not n_stray:
        return n_parsed > 0
    measured = not pa.types.is_floating(values.type) or not _whole(values)
    if len(values) > FEW or (measured and n_parsed > n_stray):
        return n_parsed >= 9 * n_stray or int(strays.sum()) <= 3
    return n_stray == 1 and len(values) > 3


def _are_codes(cells: Cells) -> bool:
    """Postcodes and the like: whole numbers, some with a leading zero that must not be lost."""
    assert cells.plain is not None
    if not all(map(_whole, cells.plain.chunks)):
        return False
    trimmed = (pc.ascii_ltrim_whitespace(chunk) for chunk in cells.column.chunks)
    return any(_zero_padded(t.filter(pc.starts_with(t, "0")).unique()) for t in trimmed)


def _zero_padded(text: pa.Array) -> bool:
    padded = pc.any(pc.match_substring_regex(text, r"^0\d+\s*$")).as_py()
    return bool(padded and not pc.any(pc.match_substring_regex(text, "[.,:]")).as_py())


def _whole(values: pa.Array | pa.ChunkedArray) -> bool:
    return not pc.any(pc.less(pc.floor(values), values)).as_py()


def _narrow(cells: Cells, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers as integers, so that the class 1 is not 1.0; whole days as dates."""
    if values.type == pa.float64() and all(map(_whole, values.chunks)):
        if all(abs(extreme or 0) < 2**53 for extreme in pc.min_max(values).as_py().values()):
            return values.cast(pa.int64(), safe=False)
        if cells.is_text:  # floats would merge such long whole numbers
            with suppress(pa.ArrowInvalid):
                exact = cells.spread(cells.quantities.cast(pa.int64()))
                return pc.if_else(values.is_valid(), exact, None)
    elif cells.is_text and pa.types.is_timestamp(values.type):
        days = values.cast(pa.date32())
        return days if days.cast(values.type).equals(values) else values
    return values


def _notes(cells: Cells, declared: bool) -> list[str]:
    name, labels, notes = quoted(cells.name), cells.labels.drop_null().unique(), []
    digits = labels.filter(pc.match_substring_regex(labels, r"^-?\d+([.,]\d+)?$"))
    if not declared and 2 * len(digits) > len(labels):
        if _zero_padded(digits):
            notes.append(f"{name} has leading zeros and is read as categories; see --numeric.")
        elif len(digits) > FEW:
            notes.append(f"{name} mixes numbers and text, and is read as categories.")
    if pc.any(pc.equal(labels, "NA")).as_py():
        notes.append(f"'NA' in {name} is read as a category; --missing NA makes it missing.")
    folded = pc.utf8_lower(labels)
    if len(folded.unique()) < len(labels):
        counts = folded.value_counts()
        twice = counts.field("values")[int(np.argmax(counts.field("counts")))]
        first, second = labels.filter(pc.equal(folded, twice)).to_pylist()[:2]
        notes.append(f"{quoted(first)} and {quoted(second)} in {name} are different categories.")
    return notes
