"""Reading a whole file into a typed table."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from gpudt.reading import layout
from gpudt.reading.cells import Cells
from gpudt.reading.formats import open_source
from gpudt.reading.kinds import Kind, type_columns
from gpudt.reading.options import DateOrder, Options, ReadError, find_name, find_names, quoted

Columns = Sequence[str | int] | str | int
MANY = 100  # so many numbers or dates are not categories, even if the file stores them as text


@dataclass
class Untyped:
    """A file's cells, before any column has a kind."""

    names: list[str]  # every column of the file, so that positions hold
    cells: dict[str, Cells]  # without the spare columns
    stored_as_text: list[str]
    options: Options
    notes: list[str]

    def find(self, wanted: Columns) -> list[str]:
        names = find_names([wanted] if isinstance(wanted, str | int) else wanted, self.names)
        return [name for name in names if name in self.cells]

    def find_one(self, wanted: str) -> str:
        if (name := find_name(wanted, self.names)) not in self.cells:
            raise ReadError(f"Column {quoted(name)} is empty, or holds only row numbers.")
        return name

    def typed(self, ignore: Columns, categorical: Columns, numeric: Columns) -> pa.Table:
        ignored, labels, numbers = (set(self.find(x)) for x in (ignore, categorical, numeric))
        if both := labels & numbers:
            raise ReadError(f"Column {quoted(min(both))} cannot be --categorical and --numeric.")
        labels |= {name for name in self.stored_as_text if len(self.cells[name].written) <= MANY}
        declared: dict[str, Kind] = dict.fromkeys(labels, "category")
        declared.update(dict.fromkeys(numbers, "number"))
        kept = [cells for name, cells in self.cells.items() if name not in ignored]
        table, notes = type_columns(kept, declared, self.options)
        self.notes += notes
        return table


@contextmanager
def open_untyped(path: Path, options: Options) -> Iterator[Untyped]:
    with open_source(path, options) as source:
        batches = list(source.tables())
        table, notes = pa.concat_tables(batches) if batches else pa.table({}), source.notes
        if source.laid_out_by_hand and len(table):
            table, trimmed = layout.trim(table, source.header)
            notes = notes + trimmed
        if not len(table):
            raise ReadError("The file has a header but no rows.")
        cells = {
            name: Cells(name, column, options.missing)
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        text = [source.names[position] for position in source.categorical]
        yield Untyped(source.names, cells, text, options, notes)


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    header_rows: int = 1,
    skip: int | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    decimal: str | None = None,
    dates: DateOrder | None = None,
    sheet: str | int | None = None,
    missing: Sequence[str | float] | str | float = (),
    ignore: Columns = (),
    categorical: Columns = (),
    numeric: Columns = (),
) -> pa.Table:
    """Read a local CSV, TSV, Parquet, spreadsheet or ARFF file as the command line does.

    The result is an Arrow table of numbers, dates and categories, with nulls for missing cells.
    A file that cannot be read without guessing raises a `ValueError`. Its message names a
    command-line option; the parameter of the same name does the same here.

    Parameters
    ----------
    header
        Whether the first row holds names. None takes it for names unless it looks like data.
    header_rows
        The rows that the header takes. The first holds the names.
    skip
        The rows above the header. None skips titles and blank rows.
    encoding
        Any text encoding that Python knows.
    delimiter
        One character, "tab", or "space" for runs of white space. None detects it.
    decimal, dates
        "." or ","; "day-first" or "month-first". None follows the evidence in the file.
    sheet
        A workbook's sheet, by name or position from 1. None takes the first with a table.
    missing
        More values that mean "no value", in every column.
    ignore, categorical, numeric
        Columns, by name or position from 1, to leave out or to read as that kind.
    """
    markers = [missing] if isinstance(missing, str | int | float) else missing
    options = Options(
        header, header_rows, skip, encoding, delimiter, decimal, dates, sheet, [*map(str, markers)]
    )
    with open_untyped(Path(path).expanduser(), options) as file:
        return file.typed(ignore, categorical, numeric)
