"""Dicts, sets and sizes, built from items that came from a file and may be anything."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import Any

from engine.serialization.errors import limit_error
from engine.shapes import Size

MAX_EQUAL_HASHES = 100

MAPPINGS: dict[str, type[dict[Any, Any]]] = {
    "ordered_dict": OrderedDict, "counter": Counter, "dict": dict,
}  # fmt: skip
SETS: dict[str, type[set[Any] | frozenset[Any]]] = {"set": set, "frozenset": frozenset}


def make_mapping(kind: type[dict[Any, Any]], pairs: list[Any]) -> dict[Any, Any]:
    _check_hashes(key for key, _ in pairs)
    return kind(dict(pairs))  # A Counter would count the pairs themselves.


def make_set(kind: type[set[Any] | frozenset[Any]], items: list[Any]) -> Any:
    _check_hashes(items)
    return kind(items)


def make_size(items: Any) -> Size:
    if not all(type(item) is int for item in items):
        raise ValueError("a size is not made of integers")
    return Size(items)


def _check_hashes(keys: Iterable[Any]) -> None:
    """Numbers can be chosen to have one hash, and a dict of them takes quadratic time to fill."""
    if max(Counter(map(hash, keys)).values(), default=0) > MAX_EQUAL_HASHES:
        raise limit_error(
            f"more than {MAX_EQUAL_HASHES} keys of one dict or set have the same hash"
        )
