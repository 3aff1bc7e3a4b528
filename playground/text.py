"""Wording that messages share."""


def format_count(count: int, noun: str) -> str:
    """A count with its noun: "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def elide(text: str, length: int) -> str:
    """Text of at most this length, with its middle left out if need be."""
    end = length // 4
    return text if len(text) <= length else f"{text[: length - end - 3]} … {text[-end:]}"
