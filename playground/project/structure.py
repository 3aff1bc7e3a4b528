"""Frozen dataclasses from JSON, by their type hints. `dataclasses.asdict` is the way there."""

import dataclasses
import sys
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from playground.errors import UserError
from playground.project.entry import Entry

_hints = cache(get_type_hints)


def build(entry: Entry, kind: Any, **known: object) -> Any:
    """`kind` is made of text, numbers, flags, tuples and dataclasses. `known` are more fields."""
    if get_origin(kind) is tuple:
        return tuple(build(each, get_args(kind)[0]) for each in entry.elements())
    if kind is str:
        return entry.text()
    if kind is bool:
        return entry.flag()
    if kind is int:
        return entry.integer(0)
    if kind is float:
        return entry.number(-sys.float_info.max, sys.float_info.max)
    fields = {each.name: each for each in dataclasses.fields(kind) if each.name not in known}
    entry.only(*fields)
    # A setting checks itself. Any other field that has no default must be there.
    wanted = (
        n for n, f in fields.items() if n in entry.mapping() or f.default is dataclasses.MISSING
    )
    values = {
        n: entry[n].value if fields[n].metadata else build(entry[n], _hints(kind)[n])
        for n in wanted
    }
    try:
        return kind(**known, **values)
    except UserError as error:
        raise entry.damage(f"is not valid: {error}") from None
