"""Dates as people write them: 2024-01-31T09:00Z, 31/01/2024, 1/31/24 9:00 AM, 31 Jan 2024."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from gpudt.reading.numbers import Clues
from gpudt.reading.options import DateOrder, ReadError, quoted
from gpudt.reading.source import connect

ORDERS: tuple[DateOrder, DateOrder] = ("day-first", "month-first")
YEAR_FIRST = r"^\d{4}([-/.]\d\d?[-/.]\d\d?([ T]\d.*)?|-\d\d)$"
# With points, a short year needs two-digit days and months, or version numbers would be dates.
YEAR_LAST = r"^(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d)(,? \d.*)?$"
MONTH_NAME = r"^(\d\d?[-/. ]+[A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d\d?)[-/., ]+(\d\d|\d{4})(,? \d.*)?$"
TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %f")


def parse(text: pa.Array, order: DateOrder) -> pa.Array:
    """Each cell's moment in UTC, or null."""
    shaped = pc.match_substring_regex(text, f"{YEAR_FIRST}|{YEAR_LAST}|{MONTH_NAME}")
    if not pc.any(shaped).as_py():
        return pa.nulls(len(text), pa.timestamp("us"))
    days = ["%d %m" if order == "day-first" else "%m %d", "%d %b", "%d %B", "%b %d", "%B %d"]
    year_last = [f"{day} {year}{time}" for day in days for year in ("%y", "%Y") for time in TIMES]
    year_first = ["%Y %m", *(f"%Y %m %d{time}" for time in TIMES)]
    query = """
        SELECT CASE WHEN regexp_matches(cell, '^\\d{4}')
            THEN coalesce(TRY_CAST(cell AS TIMESTAMPTZ)::TIMESTAMP, try_strptime(spaced, $1))
            ELSE try_strptime(spaced, $2) END
        FROM (SELECT cell, regexp_replace(cell, '[-/., ]+', ' ', 'g') AS spaced FROM cells)"""
    with connect() as database:
        database.register("cells", pa.table({"cell": pc.if_else(shaped, text, None)}))
        return (
            database.sql(query, params=[year_first, year_last]).to_arrow_table()[0].combine_chunks()
        )


def find_clues(text: pa.Array) -> Clues:
    """What the cells say about the order of day and month."""
    text = text.filter(pc.match_substring_regex(text, YEAR_LAST))
    day_first, month_first = (parse(text, order) for order in ORDERS)
    shown = {
        "day-first": pc.and_(day_first.is_valid(), month_first.is_null()),
        "month-first": pc.and_(month_first.is_valid(), day_first.is_null()),
        "either": pc.not_equal(day_first, month_first),
    }
    return {
        clue: cells[0].as_py() for clue, mask in shown.items() if len(cells := text.filter(mask))
    }


def date_order(name: str, clues: Mapping[str, Clues]) -> DateOrder:
    """A column's order, from its own cells or else from the other columns'."""
    own = clues.get(name, {})
    orders = [order for order in ORDERS if order in own]
    if len(orders) == 2:
        raise ReadError(
            f"Column {quoted(name)} has both day-first dates ({quoted(own['day-first'])}) and "
            f"month-first ones ({quoted(own['month-first'])}). Write them one way, or add --ignore."
        )
    orders = orders or [order for order in ORDERS if any(order in c for c in clues.values())]
    if "either" in own and len(orders) != 1:
        raise ReadError(
            f"The dates in column {quoted(name)}, such as {quoted(own['either'])}, are ambiguous: "
            "all fit both orders. Add --dates day-first or --dates month-first."
        )
    return (orders or ORDERS)[0]
