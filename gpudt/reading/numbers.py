"""Numbers as people write them: 1,234.5, 1.234,5, $2.39, 12 kg, (7), 18:30."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from gpudt.reading.options import ReadError, quoted

Clues = dict[str, str]  # what a column shows of its notation, and a cell that shows it

CELL = (
    r"^(?P<open>\(?)(?P<sign>[-+]?)(?P<money>[A-Z]{0,2}\p{Sc} ?|)(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?|(?i:inf|infinity))(?P<exponent>[eE][-+]?\d+|)"
    r"(?P<last_sign>-?)(?P<unit> ?[%\p{Sc}]| ?°[CF]?| \pL[\pL/]{0,7}[23]?|)(?P<close>\)?)$"
)
CLOCK = r"^(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$"


def _notation(decimal: str, thousands: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in (thousands, " ", "'")]
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = "|".join([r"\d*", *grouped, lakhs])
    return rf"^(?:(?:{whole})(?:[{decimal}]\d*)?|(?i:inf|infinity))$"


NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}


def parse(text: pa.Array, decimal: str) -> pa.Array:
    """Each cell's value, or null. A time of day is its seconds.

    All must be in the column's commonest unit, except that money and zero need no sign of it.
    """
    part = _parts(text)
    valid = pc.and_(
        pc.match_substring_regex(part["digits"], NOTATIONS[decimal]),
        pc.equal(pc.binary_length(part["open"]), pc.binary_length(part["close"])),
    )
    digits = pc.replace_substring_regex(part["digits"], "[., ']".replace(decimal, ""), "")
    digits = _join(pc.replace_substring(digits, ",", "."), part["exponent"])
    values = pc.if_else(valid, digits, None).cast(pa.float64())
    signs = _join(part["open"], part["sign"], part["late_sign"], part["last_sign"])
    values = pc.if_else(pc.match_substring_regex(signs, "[-(]"), pc.negate(values), values)
    units = pc.utf8_trim_whitespace(_join(part["money"], part["unit"]))
    units = pc.replace_substring_regex(units, r"(\pL\pL)s$", r"\1")

    clock = pc.extract_regex(text, CLOCK)
    hours, minutes, seconds = (pc.utf8_lpad(x, 1, "0").cast(pa.float64()) for x in clock.flatten())
    time = pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds)
    values, units = pc.coalesce(values, time), pc.if_else(clock.is_valid(), ":", units)

    counts = units.filter(values.is_valid()).value_counts().to_pylist()
    ranked = [entry["values"] for entry in sorted(counts, key=lambda entry: -entry["counts"])]
    is_money = pc.match_substring_regex(pa.array(ranked, pa.string()), r"\p{Sc}").to_pylist()
    money = [unit for unit, yes in zip(ranked, is_money, strict=True) if yes][:1]
    allowed = ["", *money] if ranked[:1] in ([""], money) else ranked[:1]
    fits = pc.or_(pc.is_in(units, pa.array(allowed, pa.string())), pc.equal(values, 0))
    return pc.if_else(fits, values, None)


def find_clues(text: pa.Array) -> Clues:
    """What the cells say about the decimal mark."""
    text = text.filter(pc.match_substring_regex(text, "[.,]"))
    digits = _parts(text)["digits"]
    point, comma = (pc.match_substring_regex(digits, NOTATIONS[mark]) for mark in ".,")
    has_point, either = pc.match_substring(digits, "."), pc.and_(point, comma)
    shown = {
        ".": pc.and_not(point, comma),
        ",": pc.and_not(comma, point),
        "1.234,5": pc.and_(pc.and_not(comma, point), has_point),
        "1.234": pc.and_(either, has_point),
        "1,234": pc.and_not(either, has_point),
    }
    return {
        clue: cells[0].as_py() for clue, mask in shown.items() if len(cells := text.filter(mask))
    }


def decimal_mark(name: str, clues: Mapping[str, Clues]) -> str:
    """A column's decimal mark, from its own cells or else from the other columns'."""
    own = clues.get(name, {})
    in_file = {mark for other in clues.values() for mark in ".," if mark in other}
    if "." in own and "," in own:
        raise ReadError(
            f"Column {quoted(name)} has both decimal points ({quoted(own['.'])}) and decimal "
            f"commas ({quoted(own[','])}). Write them one way, or add --categorical or --ignore."
        )
    if "." in own or "1.234,5" in own:
        return "." if "." in own else ","
    if "1.234" in own and ("," in in_file or "1,234" in own):
        cell, reason = own["1.234"], ", as the file also has commas in its numbers"
    elif "1,234" in own and "," not in own and len(in_file) != 1:
        cell, reason = own["1,234"], ""
    else:
        return "," if "," in own or ("1,234" in own and in_file == {","}) else "."
    raise ReadError(
        f"{quoted(cell)} in column {quoted(name)} is ambiguous{reason}: the mark may separate "
        "decimals or thousands. Name the decimal mark with --decimal . or --decimal ,"
    )


def _parts(text: pa.Array) -> dict[str, pa.Array]:
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        # Full-width digits and no-break spaces become plain ones.
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[\u2212\u2013]", "-")
    parts = pc.extract_regex(text, CELL)
    return {field.name: part for field, part in zip(parts.type, parts.flatten(), strict=True)}


def _join(*texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*texts, "")
