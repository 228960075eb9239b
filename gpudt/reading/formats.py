"""Opening a file in the format that its name gives."""

from __future__ import annotations

import csv
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from gpudt.reading.delimited import open_delimited
from gpudt.reading.options import Options, ReadError
from gpudt.reading.source import Source, connect, literal_path, stream
from gpudt.reading.weka import open_arff
from gpudt.reading.workbook import open_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNREAD = (".zip", ".xz", ".7z", ".tar", ".json", ".jsonl", ".feather", ".pkl", ".npy", ".pdf")


@contextmanager
def open_source(path: Path, options: Options) -> Iterator[Source]:
    """Open a file. Whatever goes wrong while it is read becomes a `ReadError` that names it."""
    try:
        with ExitStack() as cleanup:
            try:
                source = _open(path, options, cleanup)
            except OSError as error:
                raise ReadError(f"{error.strerror or error}.") from None
            yield source
    except UnicodeError:
        raise ReadError(
            f"{path}: The file is not {options.encoding} text. Name its encoding with "
            "--encoding: cp1252 is usual for Excel's CSV, and utf-16 for its Unicode text."
        ) from None
    except (ReadError, duckdb.Error, pa.ArrowException, csv.Error) as error:
        raise ReadError(f"{path}: {str(error).splitlines()[0]}") from None


def _open(path: Path, options: Options, cleanup: ExitStack) -> Source:
    with path.open("rb") as file:
        if not path.is_file():  # a pipe can be read only once
            path = Path(cleanup.enter_context(TemporaryDirectory(prefix="gpudt-"))) / path.name
            with path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return open_workbook(path, options)
    if options.sheet is not None:
        raise ReadError("--sheet applies only to workbooks.")
    if suffix in UNREAD:
        raise ReadError(
            f"gpudt does not read {suffix} files. It reads CSV and TSV (plain, .gz, .bz2 or "
            ".zst), Parquet, Excel and OpenDocument workbooks, and ARFF."
        )
    if suffix in (".parquet", ".pq"):
        return _open_parquet(path)
    if ".arff" in (part.lower() for part in path.suffixes[-2:]) and suffix != ".csv":
        return open_arff(path, options)
    return open_delimited(path, options, cleanup)


def _open_parquet(path: Path) -> Source:
    query = f"FROM read_parquet({literal_path(path)}, hive_partitioning = false)"
    with connect() as database:
        columns = database.execute(f"DESCRIBE {query}").fetchall()
    # pandas saves its index as a column, which is not an attribute.
    kept = [i for i, (name, *_) in enumerate(columns) if not name.startswith("__index_level_")]

    def batches() -> Iterator[pa.Table]:
        with connect() as database:
            for batch in stream(database.sql(query)):
                yield batch.select(kept)

    text = frozenset(place for place, i in enumerate(kept) if columns[i][1] == "VARCHAR")
    return Source([columns[i][0] for i in kept], batches, laid_out_by_hand=False, categorical=text)
