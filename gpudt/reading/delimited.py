"""CSV, TSV and their compressed forms, as text. DuckDB finds the delimiter and splits the lines."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from gpudt.reading.layout import HEAD, find_layout
from gpudt.reading.options import Options, ReadError, quoted
from gpudt.reading.source import Source, connect, literal, literal_path, stream

DIALECT = """header = false, quote = '"', escape = '"', comment = '', hive_partitioning = false"""
MAX_REJECTS = 100_000
FAULTS = {
    "MISSING COLUMNS": "has too few cells",
    "TOO MANY COLUMNS": "has too many cells",
    "UNQUOTED VALUE": "has a quotation mark that is not closed",
    "LINE SIZE OVER MAXIMUM": "is too long",
}


def open_text(path: Path, options: Options) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(str(path.absolute())), options.codec)


def open_delimited(path: Path, options: Options, cleanup: ExitStack) -> Source:
    scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="gpudt-")))
    with open_text(path, options) as text:
        lines = list(islice(_lines(text, options), (options.skip or 0) + HEAD))
        mixed_line_ends = isinstance(text.newlines, tuple)
    if any("\0" in line for line in lines[:1]):
        raise UnicodeError
    delimiter = options.separator or _sniff(lines[options.skip or 0 :], scratch / "head")
    head = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    header, first, notes = find_layout(head, options)

    # DuckDB reads UTF-8 with one kind of line end, plain or in gzip or zstd.
    foreign = options.codec != "utf-8-sig" or path.suffix in (".bz2", ".lz4")
    if foreign or mixed_line_ends or delimiter == " ":
        copy = scratch / "copy"
        with open_text(path, options) as text, copy.open("w", encoding="utf-8") as out:
            out.writelines(_lines(text, options))
        path = copy

    def batches() -> Iterator[pa.Table]:
        with connect() as database:
            columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(header)))
            query = f"""FROM read_csv({literal_path(path)}, delim = {literal(delimiter)},
                skip = {first:d}, columns = {{{columns}}}, {DIALECT}, auto_detect = false,
                store_rejects = true, rejects_limit = {MAX_REJECTS})"""
            yield from stream(database.sql(query))
            rejects = "SELECT line, error_type, csv_line FROM reject_errors ORDER BY line"
            _refuse_rejects(database.execute(rejects).fetchall(), delimiter, len(header))

    return Source(header, batches, notes)


def _lines(text: io.TextIOWrapper, options: Options) -> Iterator[str]:
    """With a space as the delimiter, any run of white space outside quotes is one."""
    if options.separator != " ":
        return text
    runs = re.compile(r'("[^"]*")|\s+')
    return (runs.sub(lambda match: match[1] or " ", line.strip()) + "\n" for line in text)


def _sniff(lines: list[str], sample: Path) -> str:
    # The sample may end inside a quoted cell, and what such cells hold is no evidence.
    unquoted = re.sub(r'"[^"]*"|"', "x", "".join(lines))
    lines = [line + "\n" for line in unquoted.split("\n") if line.strip()]
    if not lines:
        return ","
    sample.write_text("".join(lines), encoding="utf-8")
    with connect() as database:
        query = f"""SELECT Delimiter
            FROM sniff_csv({literal_path(sample)}, {DIALECT}, ignore_errors = true)"""
        [(delimiter,)] = database.execute(query).fetchall()
    later = lines[len(lines) // 2 :]
    # Decimal commas can outnumber the real delimiters.
    if delimiter == "," and not any(re.search(r"\D,|,\D", line) for line in later):
        delimiter = next((mark for mark in ";\t|" if all(mark in line for line in later)), ",")
    words = {len(line.split()) for line in lines}
    if not any(delimiter in line for line in later) and len(words) == 1 and words != {1}:
        raise ReadError(
            f"Each line reads as one cell, such as {quoted(lines[0].strip())}. Add "
            "--delimiter space if spaces separate the cells, or --delimiter comma if not."
        )
    return str(delimiter)


def _refuse_rejects(rejects: list[tuple[int, str, str]], delimiter: str, width: int) -> None:
    """Of the lines that DuckDB set aside, only blank ones may be lost."""
    for number, fault, line in rejects:
        if fault in ("INVALID ENCODING", "INVALID UNICODE"):
            raise UnicodeError
        if line.replace(delimiter, "").strip() or len(rejects) >= MAX_REJECTS:
            raise ReadError(
                f"Line {number:,} {FAULTS.get(fault, 'is not valid CSV')}: "
                f"{quoted(line.strip())}. The table has {width} columns, separated by "
                f"{delimiter!r}. Mend the line, or check --delimiter and --skip."
            )
