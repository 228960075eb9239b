"""An open file of any format: named columns whose rows come in batches."""

from __future__ import annotations

import glob
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa

BATCH_CELLS = 2**22


@dataclass
class Source:
    header: Sequence[str]  # as the file has it; "" where a column has no name
    batches: Callable[[], Iterator[pa.Table]]  # each call starts again; columns go by position
    notes: list[str] = field(default_factory=list)
    laid_out_by_hand: bool = True  # so it may have blank rows, spare columns and totals
    categorical: frozenset[int] = frozenset()  # positions that the file itself declares

    def __post_init__(self) -> None:
        names: dict[str, None] = {}
        for position, cell in enumerate(self.header, 1):
            name = unicodedata.normalize("NFC", cell).strip() or f"column{position}"
            while name in names:
                self.notes.append(f"Two columns are named {name!r}; one is now {name}_{position}.")
                name = f"{name}_{position}"
            names[name] = None
        self.names = list(names)

    def tables(self) -> Iterator[pa.Table]:
        return (batch.rename_columns(self.names) for batch in self.batches())


def connect() -> duckdb.DuckDBPyConnection:
    """A database that fetches nothing, prints nothing and spills no files."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return database


def literal(text: str) -> str:
    """Text in SQL. A query with bound parameters would be run whole, and not streamed."""
    return "'" + text.replace("'", "''") + "'"


def literal_path(path: Path) -> str:
    """A path that DuckDB cannot take for a URL or a pattern."""
    return literal(glob.escape(str(path.absolute())))


def stream(rows: duckdb.DuckDBPyRelation) -> Iterator[pa.Table]:
    for batch in rows.to_arrow_reader(max(BATCH_CELLS // len(rows.columns), 2048)):
        yield pa.Table.from_batches([batch])
