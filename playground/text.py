"""Wording that messages share."""


def format_count(count: int, noun: str) -> str:
    """A count with its noun: "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
