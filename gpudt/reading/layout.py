"""Finding the table in a sheet of text: where it starts, and which rows and columns are spare."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudt.reading.cells import MISSING, MISSING_QUANTITY
from gpudt.reading.options import Options, ReadError, listed, quoted

Row = Sequence[str]
HEAD = 200  # the rows that are looked at
NUMBER = re.compile(r"[-+$€£]?[.,]?\d[\d.,]*(e[-+]?\d+)?%?", re.IGNORECASE)
ORANGE_ROLES = {"", "class", "meta", "ignore", "weight"}
TOTALS = {"total", "totals", "grand total", "sum"}


class Layout(NamedTuple):
    header: list[str]
    first: int  # the rows above the data
    notes: list[str]


def find_layout(head: Sequence[Row], options: Options) -> Layout:
    """Place the header among a file's first rows."""
    rows = {
        index: [cell.strip() for cell in row]
        for index, row in enumerate(head)
        if index >= (options.skip or 0) and any(cell.strip() for cell in row)
    }
    if not rows:
        raise ReadError(
            "The file has no rows" + " after those of --skip" * bool(options.skip) + "."
        )
    # Titles are at the top, so the later rows have the table's shape.
    later = list(rows.values())[len(rows) // 2 :]
    widths = Counter(len(row) for row in rows.values() if len(row) > 1 or row in later)
    width = widths.most_common(1)[0][0]
    used = sorted({i for row in later for i, cell in enumerate(row[:width]) if cell}) or [0]
    tops = (
        i for i, row in rows.items() if not _is_title(row, i + 1 not in rows, width, used, options)
    )
    top = min(rows) if options.skip is not None else next(tops, min(rows))
    if options.skip is None and options.header is not False:
        top = _header_after_gap(rows, top, width)
    titles = [next(filter(None, row)) for index, row in rows.items() if index < top]
    notes = [f"Skipped above the table: {listed(titles, 3)}."] if titles else []
    if options.header is False:
        return Layout([""] * width, top, notes)

    header, first = rows[top], top + options.header_rows
    if any(header[width:]) or len(header) <= used[-1]:
        raise ReadError(
            f"Line {top + 1} should be the header, but has {len(header)} cells where the rows "
            f"have {width}. Name every column, or use --skip or --delimiter."
        )
    roles = set(rows.get(top + 2, []))
    if options.header_rows == 1 and "class" in roles and roles <= ORANGE_ROLES and len(roles) > 1:
        first = top + 3
        notes.append("Skipped the two lines of types and roles below the header.")
    header = [*header, *[""] * width][:width]
    body = [row for index, row in rows.items() if index >= first and len(row) == width]
    if options.header is None and _looks_like_data(header, body):
        raise ReadError(
            f"Line {top + 1} looks like data, not names: {listed(header, 4)}. "
            "Add --no-header, or --header if these are the names."
        )
    return Layout(header, first, notes)


def _is_title(row: Row, above_gap: bool, width: int, used: Sequence[int], options: Options) -> bool:
    filled = [i for i, cell in enumerate(row) if cell]
    if len(row) != width and (row[0].startswith("#") or (above_gap and len(row) <= used[-1])):
        return True
    if options.header is False and len(row) == width:
        return False
    # A header may leave its first cell empty, above the row labels.
    return 2 * len(filled) <= len(used) and filled != used[1:]


def _header_after_gap(rows: Mapping[int, Row], top: int, width: int) -> int:
    """A title as wide as the table shows by what follows: a gap, then names above numbers."""
    below = next((i for i in rows if i > top and i - 1 not in rows), top)
    if len(rows[below]) != width or not all(map(_has_value, rows[below][1:])):
        return top
    numeric = _numeric([row for i, row in rows.items() if i > below and len(row) == width])
    above = [row[k] for i, row in rows.items() if top < i <= below for k in numeric if k < len(row)]
    return below if numeric and not any(map(NUMBER.fullmatch, above)) else top


def _looks_like_data(header: Row, body: Sequence[Row]) -> bool:
    named = [k for k, name in enumerate(header) if _has_value(name)]
    above_numbers = [header[k] for k in _numeric(body) if _has_value(header[k])]
    if not above_numbers:
        return 2 * sum(any(row[k] == header[k] for row in body) for k in named) > len(named)
    counted = above_numbers == list(map(str, range(len(above_numbers)))) and len(above_numbers) > 2
    return all(map(NUMBER.fullmatch, above_numbers)) and not counted


def _numeric(body: Sequence[Row]) -> list[int]:
    """The positions of the columns that hold only numbers."""
    columns = (list(filter(_has_value, cells)) for cells in zip(*body, strict=True))
    return [k for k, cells in enumerate(columns) if cells and all(map(NUMBER.fullmatch, cells))]


def _has_value(cell: str) -> bool:
    return cell not in MISSING and cell.lower() not in MISSING_QUANTITY


def filled_rows(table: pa.Table) -> np.ndarray:
    """[row] whether any cell holds something."""
    filled = np.zeros(len(table), np.bool_)
    for column in table.columns:
        if filled.all():
            break
        if pa.types.is_string(column.type):
            filled |= pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False).to_numpy()
        else:
            filled |= column.is_valid().to_numpy()
    return filled


def without_blank_end(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Drop the empty rows after the last that holds something, and keep those between."""
    held: list[pa.Table] = []
    for table in tables:
        if len(filled := np.flatnonzero(filled_rows(table))):
            yield from held
            yield table.slice(0, filled[-1] + 1)
            held, table = [], table.slice(filled[-1] + 1)
        if len(table):
            held.append(table)


def trim(table: pa.Table, header: Row) -> tuple[pa.Table, list[str]]:
    """Drop blank rows, spare columns, row numbers and a totals row, with notes on the last two."""
    filled, notes = filled_rows(table), []
    table = table if filled.all() else table.filter(filled)
    spare = [
        name
        for name, cell in zip(table.column_names, header, strict=True)
        if not cell.strip(",; ") and _all_match(table[name], r"^[,;\s]*$")
    ]
    # In a file sorted by class, the row numbers that pandas and R write give the answer away.
    if header[0] == "" and any(header) and table.column_names[0] not in spare:
        first = table.column(0)
        if _all_match(first, r"^\d+$") and len(first.unique()) == len(first):
            spare.append(table.column_names[0])
            notes.append("Left out the first column, which has no name and holds row numbers.")
    table = table.drop_columns(spare)
    if (label := _total_label(table)) is not None:
        table = table.slice(0, len(table) - 1)
        notes.append(f"Left out the last row, {quoted(label)}.")
    return table, notes


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return all(
        pc.all(pc.match_substring_regex(chunk.cast(pa.string()), pattern), min_count=0).as_py()
        for chunk in column.chunks
    )


def _total_label(table: pa.Table) -> str | None:
    """The word that marks the last row as a total: it is new, and only numbers follow it."""
    if len(table) < 3:
        return None
    last = [str(column[-1].as_py() or "").strip() for column in table.columns]
    label, *rest = [cell for cell in last if cell] or [""]
    if label.rstrip(":").casefold() not in TOTALS or not rest:
        return None
    column = table.column(last.index(label))
    alone = pc.sum(pc.equal(column, column[-1])).as_py() == 1
    return label if alone and all(map(NUMBER.fullmatch, rest)) else None
