"""What the text in one cell means."""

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
"""Missing among numbers or dates, but each may be a true value among categories."""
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
"""The unit of a time of day or a duration, whose value is in seconds."""

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_TIME = re.compile(
    r"(?:(-?\d{1,6}) days?,? \+?)?(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])m)?",
    re.I,
)


def clean_text(text: str) -> str:
    """One spelling for what looks the same: no outer spaces, composed accents, plain digits."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return text.strip()


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case and spacing."""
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
    """A number as people and spreadsheets write it, and its unit: 1,234.5, ($12), 3 kg or 1:30."""
    found = _number_pattern(decimal).fullmatch(text.replace("−", "-"))
    if not found or ("(" in found["before"]) != (found["after"] == ")"):
        return _parse_time(text)
    digits = re.sub("[ '’,]" if decimal == "." else "[ '’.]", "", found["digits"]).replace(",", ".")
    negative, unit = "-" in found["before"] or found["after"], found["unit"] or found["currency"]
    return float(digits) * (-1 if negative else 1), (unit or "").strip()


def _parse_time(text: str) -> tuple[float, str] | None:
    if ":" not in text or not (found := _TIME.fullmatch(text)):
        return None
    days, sign, hours, minutes, seconds, half = found.groups("")
    hour = int(hours) % 12 + (12 if half in "pP" else 0) if half else int(hours)
    total = 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".") or 0)
    return 86_400 * int(days or 0) + (-total if sign else total), TIME_UNIT


def is_number(text: str) -> bool:
    """With either decimal mark."""
    plain = text.isascii() and text.replace(".", "", 1).isdecimal()
    return plain or bool(parse_number(text, ".") or parse_number(text, ","))


def as_text(value: object, decimal: str = ".") -> str:
    """A cell that a library has already converted, as text again."""
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 2**53
        text = f"{value:.0f}" if whole else f"{value:.15g}".replace(".", decimal)
        return "" if math.isnan(value) else text
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours}:{(datetime.min + rest).isoformat()[14:]}"
    return "" if value is None else str(value)


def clean_cell(value: object, decimal: str = ".") -> str:
    return clean_text(as_text(value, decimal))


def detect_decimal_mark(cells: Iterable[str]) -> tuple[str | None, list[str]]:
    """The decimal mark that these cells show, if any; and those that could be read with either."""
    votes, doubtful = {".": 0, ",": 0}, []
    for text in cells:
        point, comma = parse_number(text, "."), parse_number(text, ",")
        if point and comma and point != comma:
            doubtful.append(text)
        elif bool(point) != bool(comma):
            votes["." if point else ","] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None, doubtful


def choose_decimal_mark(
    cells: Iterable[str], separator: str, usual: str | None
) -> tuple[str, list[str]]:
    """The mark of a table that has these cells, and a remark if that rests on a guess."""
    mark, doubtful = detect_decimal_mark(cells)
    if mark := mark or usual:
        return mark, []
    commas = [text for text in doubtful if "," in text]
    if commas and separator != ",":
        raise ambiguous_mark_error(commas[0])
    # Semicolons come from lands with a decimal comma, where 37.000 is a round number.
    if separator == ";" and (rounded := [text for text in doubtful if ".000" in text]):
        raise ambiguous_mark_error(rounded[0])
    guessed = commas or (doubtful if separator == ";" else [])
    return ".", [f"Read {example} with a point as the decimal mark." for example in guessed[:1]]


def ambiguous_mark_error(text: str, where: str = "") -> UserError:
    mark = "comma" if "," in text else "point"
    return UserError(
        f"{where}{text} could have a decimal {mark} or a thousands {mark}, and no other number "
        "settles it. Give the decimal mark (--decimal)."
    )
