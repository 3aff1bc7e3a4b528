"""Read the formats that name their own columns: JSON, JSON Lines, ARFF and Parquet."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from playground.data.readers.cells import clean_text
from playground.data.readers.files import open_text
from playground.data.readers.grid import SAMPLE_ROWS, RawTable, ReadContext, ReadOptions
from playground.errors import UserError


def read_json(path: Path, context: ReadContext) -> RawTable:
    """Read a list of records, alone or as the only list in an object, or one record per line."""
    with open_text(path, context.options.encoding) as file:
        text = file.read()
    try:
        records = _json_records(text)
        rows = [dict(flatten_record(record)) for record in records if isinstance(record, dict)]
    except RecursionError:
        raise UserError("Its JSON is nested too deeply.") from None
    if not rows or len(rows) < len(records) or not any(rows):
        raise UserError('Its JSON is not a list of records, such as [{"a": 1, "b": 2}, …].')
    names = list(dict.fromkeys(name for row in rows for name in row))
    context.check_cells(len(rows), len(names))
    columns = [_object_array([row.get(name) for row in rows]) for name in names]
    return _make_grid(names, columns, context)


def _json_records(text: str) -> list[Any]:
    decoder, values, non_space = json.JSONDecoder(), [], re.compile(r"\S")
    try:
        start = non_space.search(text)
        while start:
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
            start = non_space.search(text, end)
    except ValueError as error:
        raise UserError(f"Its JSON is damaged ({error}).") from None
    if len(values) != 1 or not isinstance(root := values[0], list | dict):
        return values
    if isinstance(root, list):
        return root
    lists = [i for i in root.values() if isinstance(i, list) and i and isinstance(i[0], dict)]
    nested = all(isinstance(item, list | dict) for item in root.values())
    return lists[0] if len(lists) == 1 else [] if nested else values


def flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Give each value in nested dictionaries its dotted name."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from flatten_record(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def read_arff(path: Path, context: ReadContext) -> RawTable:
    import arff

    with open_text(path, context.options.encoding) as file:
        # liac-arff has no date type, so dates are read as text and parsed later. It also
        # truncates attributes declared as integer, which in ARFF can be any number.
        declaration = r"""(?im)^([ \t]*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)"""
        text = re.sub(declaration + r"date\b.*", r"\1string", file.read())
        text = re.sub(declaration + r"integer\b.*", r"\1numeric", text)
    try:
        content = arff.loads(text.replace("\t", " "))
    except (arff.ArffException, ValueError, IndexError) as error:
        raise UserError(f"Its ARFF is damaged. {str(error).rstrip('.')}.") from None
    if not content["data"]:
        raise UserError("It has a header but no rows of data.")
    names = [name for name, _ in content["attributes"]]
    context.check_cells(len(content["data"]), len(names))
    grid = _make_grid(names, list(map(_object_array, zip(*content["data"], strict=True))), context)
    nominal = (clean_text(name) for name, kind in content["attributes"] if isinstance(kind, list))
    return replace(grid, categorical=tuple(nominal))


def read_parquet(path: Path, context: ReadContext) -> RawTable:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise UserError(
            "Parquet needs the extra called parquet. Run: pip install 'network-playground[parquet]'"
            ", or pip install pyarrow."
        ) from None

    def values(column: Any) -> np.ndarray:
        # When predicting, integers stay objects, so that ids keep every digit.
        is_integer = pa.types.is_integer(column.type) and not context.expected
        if is_integer or pa.types.is_float64(column.type):
            return np.asarray(column.to_numpy(), np.float64)
        if pa.types.is_float32(column.type) or pa.types.is_decimal(column.type):
            return np.asarray(column.cast(pa.string()).cast(pa.float64()).to_numpy())
        return _object_array(column.to_pylist())

    try:
        with parquet.ParquetFile(path) as file:
            context.check_cells(file.metadata.num_rows, file.metadata.num_columns)
            table = file.read().flatten()
        # pandas stores an index that has no name in this way.
        names = [re.sub(r"__index_level_\d+__", "", name) for name in table.column_names]
        kept = [i for i, name in enumerate(names) if name or pa.types.is_temporal(table[i].type)]
        if not (kept and table.num_rows):
            raise UserError("It is empty.")
        return _make_grid([names[i] for i in kept], [values(table[i]) for i in kept], context)
    except (pa.ArrowException, ValueError) as error:
        cause = str(error).rstrip(".")
        raise UserError(f"It is not a Parquet file, or it is damaged ({cause}).") from None


def _object_array(cells: Sequence[Any]) -> np.ndarray:
    """Build an object array. Nested values become text, as do booleans, which equal 1 and 0."""

    def plain(cell: Any) -> Any:
        nested = isinstance(cell, list | dict | bool) or (type(cell) is int and abs(cell) > 1e300)
        return json.dumps(cell, ensure_ascii=False, default=str) if nested else cell

    return np.fromiter(map(plain, cells), object, len(cells))


def _make_grid(names: list[str], values: list[np.ndarray], context: ReadContext) -> RawTable:
    sample = (cell for cells in values for cell in cells[:SAMPLE_ROWS] if isinstance(cell, str))
    decimal, remarks = context.decimal_for(map(clean_text, sample), ",")
    options = ReadOptions(decimal=decimal)
    return RawTable(list(map(clean_text, names)), values, options, tuple(remarks))
