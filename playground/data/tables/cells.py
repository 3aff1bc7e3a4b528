"""What the text in one cell means."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from playground.errors import UserError

MISSING = frozenset({
    "", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "?", "\\n", "#n/a", "#n/a n/a", "#na",
    "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
})  # fmt: skip
NO_NUMBER = frozenset({"none", "nil", "missing", "-", "--", "–", "—", ".", "..", "..."})
"""Missing among numbers or dates, but each may be a true value among categories."""

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_CURRENCY = "$€£¥₹"


def clean(text: str) -> str:
    """One spelling for what looks the same: no outer spaces, composed accents, plain digits."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return text.strip()


def is_blank(text: str) -> bool:
    return (lowered := text.lower()) in MISSING or lowered in NO_NUMBER


@cache
def _pattern(decimal: str) -> re.Pattern[str]:
    mark, group = re.escape(decimal), "[ '’" + (",]" if decimal == "." else ".]")
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+"
    digits = rf"(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?|inf|infinity"
    before = rf"(?P<before>[-+(]? ?[{_CURRENCY}]? ?-?)"
    unit = rf"(?P<unit> ?[%{_CURRENCY}]| [^\W\d][^\s)]{{0,7}}| ?°[CF]?)?"
    return re.compile(rf"{before}(?P<digits>{digits}){unit}(?P<after>[-)]?)", re.I)


def measurement(text: str, decimal: str) -> tuple[float, str] | None:
    """A number as people and spreadsheets write it, and its unit: 1,234.5 or (12) or 3 kg."""
    found = _pattern(decimal).fullmatch(text.replace("−", "-"))
    if not found or ("(" in found["before"]) != (found["after"] == ")"):
        return None
    digits = re.sub("[ '’,]" if decimal == "." else "[ '’.]", "", found["digits"]).replace(",", ".")
    negative = "-" in found["before"] or found["after"]
    return float(digits) * (-1 if negative else 1), (found["unit"] or "").strip()


def is_number(text: str) -> bool:
    """With either decimal mark."""
    plain = text.isascii() and text.replace(".", "", 1).isdecimal()
    return plain or bool(measurement(text, ".") or measurement(text, ","))


def spell(value: object, decimal: str = ".") -> str:
    """A cell that a library has already converted, as text again."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}".replace(".", decimal)
    return clean(str(value))


def decimal_mark(cells: Iterable[str], separator: str | None) -> tuple[str, str | None]:
    """The mark that these cells show, and a remark if that rests on a guess."""
    votes, doubtful = {".": 0, ",": 0}, dict[str, str]()
    for text in cells:
        point, comma = measurement(text, "."), measurement(text, ",")
        if point and comma and point != comma:
            doubtful.setdefault("," if "," in text else ".", text)
        elif bool(point) != bool(comma):
            votes["." if point else ","] += 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__), None
    if "," in doubtful and separator != ",":
        raise UserError(
            f"{doubtful[',']} could have a decimal comma or a thousands comma, and no other number "
            "settles it. Give the decimal mark (--decimal)."
        )
    example = doubtful.get(",") or (doubtful.get(".") if separator == ";" else None)
    return ".", example and f"Read {example} with a point as the decimal mark."
