"""Weka's ARFF files, through liac-arff."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import arff
import pyarrow as pa

from gpudt.reading.delimited import open_text
from gpudt.reading.options import Options, ReadError, quoted
from gpudt.reading.source import Source

ATTRIBUTE = re.compile(r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\w*)(.*)""", re.IGNORECASE)
JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
JAVA_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S"}
JAVA_FIELDS |= {"SSS": "%f", "a": "%p", "Z": "%z"}


def open_arff(path: Path, options: Options) -> Source:
    date_formats: list[str | None] = []

    def restate(line: str) -> str:
        """liac-arff refuses dates, and cuts the fraction off a value declared an integer."""
        if not (match := ATTRIBUTE.match(line)):
            return line
        name, kind, rest = match[1], match[2].lower(), match[3].strip()
        date_formats.append(rest if kind == "date" else None)
        known = {"date": "string", "integer": "real", "real": "real", "numeric": "real"}
        return f"@attribute {name} {known.get(kind, kind + rest)}"

    with open_text(path, options) as text:
        try:
            content = arff.load(map(restate, text))
        except arff.ArffException as error:
            # Its messages are templates into which the file's own text has been pasted.
            fault = error.message.replace("%d", str(error.line), 1)
            raise ReadError(f"The file is not valid ARFF: {fault}") from None
    names, kinds = zip(*content["attributes"], strict=True)
    columns = [
        _column(name, [row[i] for row in content["data"]], kinds[i], date_formats[i])
        for i, name in enumerate(names)
    ]
    return Source(
        names,
        lambda: iter([pa.table(columns, names=names)]),
        laid_out_by_hand=False,
        categorical=frozenset(i for i, kind in enumerate(kinds) if isinstance(kind, list)),
    )


def _column(name: str, cells: Sequence[Any], kind: Any, date_format: str | None) -> pa.Array:
    if date_format is None:
        return pa.array(cells, pa.float64() if kind == "REAL" else pa.string())
    java = date_format[1:-1] if date_format[:1] in ("'", '"') else date_format
    pattern = re.sub(
        r"\\?'(.*?)\\?'|([a-zA-Z])\2*",
        lambda match: match[1] or JAVA_FIELDS.get(match[0], match[0]),
        java or "yyyy-MM-dd'T'HH:mm:ss",
    )
    try:
        moments = [cell and datetime.strptime(cell, pattern) for cell in cells]
    except (ValueError, re.error) as error:
        raise ReadError(f"Column {quoted(name)} is declared a date, but: {error}") from None
    return pa.array(moments, pa.timestamp("us"))
