"""Serialise a table's columns for the cache, whole or trimmed to what training uses."""

from collections.abc import Sequence

import numpy as np

from playground.data import cache
from playground.data.readers.columns import Column, by_name
from playground.data.readers.fields import TARGET, TableField


def encode(columns: Sequence[Column]) -> bytes:
    metadata = [[column.name, column.decimal, column.levels] for column in columns]
    arrays = {str(i): column.values for i, column in enumerate(columns) if column.is_stored}
    return cache.encode(arrays | {"about": cache.pack_json(metadata)})


def decode(arrays: cache.Arrays) -> list[Column]:
    """Rebuild columns from cached arrays. Raises a UserError if they are corrupt."""
    try:
        rows = len(next(array for key, array in arrays.items() if key != "about"))
        columns = [
            Column(name, arrays[str(i)], tuple(levels), mark)
            if str(i) in arrays
            else _omitted(name, rows)
            for i, (name, mark, levels) in enumerate(cache.unpack_json(arrays["about"]))
        ]
        if not all(column.is_valid(rows) for column in columns):
            raise ValueError
    except (KeyError, TypeError, ValueError, RecursionError, StopIteration):
        raise cache.corrupt_data_error() from None
    return columns


def encode_trimmed(columns: Sequence[Column], uses: Sequence[Sequence[TableField]]) -> bytes:
    """Encode only the columns named in one of `uses`, and in them the rows with a target.

    The other rows are emptied but not removed, so that every row keeps its index.
    """
    count, named = len(columns[0]), by_name(columns)
    used, rows = {field.name for fields in uses for field in fields}, np.zeros(count, bool)
    for fields in uses:
        targets = (named[f.name].with_missing(f.missing) for f in fields if f.role == TARGET)
        rows |= np.all([column.filled for column in targets], axis=0)
    kept = (c.keep_only(rows) if c.name in used else _omitted(c.name, count) for c in columns)
    return encode(list(kept))


def _omitted(name: str, rows: int) -> Column:
    return Column(name, np.broadcast_to(np.nan, rows), is_stored=False)
