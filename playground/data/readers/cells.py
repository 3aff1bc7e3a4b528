"""Parse the text of a single cell."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache

from playground.errors import UserError

MISSING_WORDS = frozenset({
    "", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "?", "\\n", "#n/a", "#n/a n/a", "#na",
    "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
})  # fmt: skip
MISSING_NUMBER_WORDS = frozenset({"none", "nil", "missing", "-", "--", "–", "—", ".", "..", "..."})
"""Text that means missing among numbers or dates, but may be a real category."""
BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux", "falso"), False),
}
_NINES = [10.0**digits - 1 for digits in range(2, 10)]
MINUS_NINES = [-x for x in (*_NINES, 99.9, 99.99, 999.9, 999.25, 999.99, 9999.9, 9999.99)]
MISSING_CODES = frozenset({
    *MINUS_NINES, *_NINES, -9, -200, -888, -8888, -32767, -32768, 999.9, 9999.9, 32767, 65535,
})  # fmt: skip
"""Numbers that by convention may stand for a missing value."""
CURRENCIES = tuple("$€£¥₹")
TIME_UNIT = "h:mm:ss"
"""The unit of a time of day or a duration. Its value is in seconds."""

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_TIME = re.compile(
    r"(?:(-?\d{1,6}) days?,? \+?)?(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])m)?",
    re.I,
)


def clean_text(text: str) -> str:
    """Normalise text so that lookalikes are equal: apply NFKC, and strip outer spaces."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return text.strip()


def name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in letter case and spacing."""
    return " ".join(clean_text(name).casefold().split())


def is_blank(text: str) -> bool:
    return (lowered := text.lower()) in MISSING_WORDS or lowered in MISSING_NUMBER_WORDS


@cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    mark, group = re.escape(decimal), "[ '’" + (",]" if decimal == "." else ".]")
    whole, signs = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+", "".join(CURRENCIES)
    digits = rf"(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?|inf|infinity"
    before = rf"(?P<before>[-+(]? ?(?P<currency>[{signs}])? ?-?)"
    unit = rf"(?P<unit> ?[%{signs}]| [^\W\d][^\s)]{{0,7}}| ?°[CF]?)?"
    return re.compile(rf"{before}(?P<digits>{digits}){unit}(?P<after>[-)]?)", re.I)


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """Parse text such as 1,234.5, ($12), 3 kg or 1:30 as (value, unit), or return None."""
    match = _number_pattern(decimal).fullmatch(text.replace("−", "-"))
    if not match or ("(" in match["before"]) != (match["after"] == ")"):
        return _parse_time(text)
    digits = re.sub("[ '’,]" if decimal == "." else "[ '’.]", "", match["digits"]).replace(",", ".")
    negative, unit = "-" in match["before"] or match["after"], match["unit"] or match["currency"]
    return float(digits) * (-1 if negative else 1), (unit or "").strip()


def _parse_time(text: str) -> tuple[float, str] | None:
    if ":" not in text or not (match := _TIME.fullmatch(text)):
        return None
    days, sign, hours, minutes, seconds, am_pm = match.groups("")
    hour = int(hours) % 12 + (12 if am_pm in "pP" else 0) if am_pm else int(hours)
    total = 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".") or 0)
    return 86_400 * int(days or 0) + (-total if sign else total), TIME_UNIT


def is_number(text: str) -> bool:
    """Return whether text is a number with either decimal mark."""
    plain = text.isascii() and text.replace(".", "", 1).isdecimal()
    return plain or bool(parse_number(text, ".") or parse_number(text, ","))


def as_text(value: object, decimal: str = ".") -> str:
    """Convert a cell that a library has already parsed back to text."""
    if isinstance(value, float):
        is_integer = value.is_integer() and abs(value) < 2**53
        text = f"{value:.0f}" if is_integer else f"{value:.15g}".replace(".", decimal)
        return "" if math.isnan(value) else text
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours}:{(datetime.min + rest).isoformat()[14:]}"
    return "" if value is None else str(value)


def clean_cell(value: object, decimal: str = ".") -> str:
    return clean_text(as_text(value, decimal))


def detect_decimal_mark(cells: Iterable[str]) -> tuple[str | None, list[str]]:
    """Return the decimal mark that the cells show, if any, and the cells that allow either."""
    votes, ambiguous = {".": 0, ",": 0}, []
    for text in cells:
        point, comma = parse_number(text, "."), parse_number(text, ",")
        if point and comma and point != comma:
            ambiguous.append(text)
        elif bool(point) != bool(comma):
            votes["." if point else ","] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None, ambiguous


def ambiguous_mark_error(text: str, where: str = "") -> UserError:
    mark = "comma" if "," in text else "point"
    return UserError(
        f"{where}{text} could have a decimal {mark} or a thousands {mark}, and no other number "
        "settles it. Give the decimal mark (--decimal)."
    )
