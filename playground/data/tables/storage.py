"""A table's columns as a holding, whole or cut down to what training uses."""

from collections.abc import Sequence

import numpy as np

from playground.data import cache
from playground.data.readers.columns import Column
from playground.data.readers.fields import TARGET, TableField


def encode(columns: Sequence[Column]) -> bytes:
    about = [[each.name, each.decimal, each.levels] for each in columns]
    arrays = {str(at): each.values for at, each in enumerate(columns) if each.is_stored}
    return cache.encode(arrays | {"about": cache.pack_json(about)})


def decode(arrays: cache.Arrays) -> list[Column]:
    try:
        rows = len(next(array for key, array in arrays.items() if key != "about"))
        columns = [
            Column(name, arrays[str(at)], tuple(levels), mark)
            if str(at) in arrays
            else _omitted_column(name, rows)
            for at, (name, mark, levels) in enumerate(cache.unpack_json(arrays["about"]))
        ]
        if not all(each.is_valid(rows) for each in columns):
            raise ValueError
    except (KeyError, TypeError, ValueError, RecursionError, StopIteration):
        raise cache.corrupt_data_error() from None
    return columns


def trim_columns(columns: Sequence[Column], uses: Sequence[Sequence[TableField]]) -> list[Column]:
    """Only the columns that are among one of `uses`, and in them the rows that have a target.

    The other rows stay, empty, so that every row keeps its number.
    """
    count, by_name = len(columns[0]), {each.name: each for each in columns}
    names, rows = set[str](), np.zeros(count, bool)
    for fields in uses:
        names |= {each.name for each in fields}
        targets = (by_name[x.name].with_missing(x.missing) for x in fields if x.role == TARGET)
        rows |= np.all([each.filled for each in targets], axis=0)
    return [
        x.keep_only(rows) if x.name in names else _omitted_column(x.name, count) for x in columns
    ]


def _omitted_column(name: str, rows: int) -> Column:
    return Column(name, np.broadcast_to(np.nan, rows), is_stored=False)
