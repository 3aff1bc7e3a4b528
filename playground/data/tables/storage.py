"""Serialise a table's columns for the cache, whole or trimmed to what training uses."""

from collections.abc import Sequence

import numpy as np

from playground.data import cache
from playground.data.readers.columns import Column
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
            else _omitted_column(name, rows)
            for i, (name, mark, levels) in enumerate(cache.unpack_json(arrays["about"]))
        ]
        if not all(column.is_valid(rows) for column in columns):
            raise ValueError
    except (KeyError, TypeError, ValueError, RecursionError, StopIteration):
        raise cache.corrupt_data_error() from None
    return columns


def trim_columns(columns: Sequence[Column], uses: Sequence[Sequence[TableField]]) -> list[Column]:
    """Keep only the columns named in one of `uses`, and in them the rows that have a target.

    The other rows are emptied but not removed, so that every row keeps its index.
    """
    count, by_name = len(columns[0]), {column.name: column for column in columns}
    names, rows = set[str](), np.zeros(count, bool)
    for fields in uses:
        names |= {field.name for field in fields}
        targets = (
            by_name[field.name].with_missing(field.missing)
            for field in fields
            if field.role == TARGET
        )
        rows |= np.all([target.filled for target in targets], axis=0)
    return [
        column.keep_only(rows) if column.name in names else _omitted_column(column.name, count)
        for column in columns
    ]


def _omitted_column(name: str, rows: int) -> Column:
    return Column(name, np.broadcast_to(np.nan, rows), is_stored=False)
