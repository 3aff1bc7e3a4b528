"""From the arrays, tensors and tables that a script has to the data that a project takes."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from playground.cli.report import print_notice
from playground.data import Source, new_samples
from playground.data.readers.new_rows import TableReader
from playground.data.source import INPUT_FIELD
from playground.errors import UserError


def to_array(values: Any) -> np.ndarray:
    """Convert a tensor of either library, on any device, or whatever NumPy converts."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    try:
        return np.asarray(values)
    except ValueError:
        raise UserError("The samples must all have the same shape.") from None


def read_samples(
    source: Source, fields: Sequence[str], inputs: Sequence[Any]
) -> dict[str, np.ndarray]:
    """Convert new samples to their stored form. `inputs` is a path, or a batch for each field."""
    fields = sorted({INPUT_FIELD, *fields}, key=list(source.describe().fields).index)
    if len(inputs) == 1 and isinstance(inputs[0], str | os.PathLike):
        return _read_file(source, fields, Path(inputs[0]))
    if len(inputs) == 1 and isinstance(reader := source.reader(), TableReader):
        with tempfile.TemporaryDirectory() as folder:
            _write_table(reader, inputs[0], path := Path(folder, "rows.csv"))
            try:
                return _read_file(source, fields, path)
            except UserError as error:
                raise UserError(str(error).replace(path.name, "the table")) from None
    if len(inputs) != len(fields):
        expected = ", ".join(source.describe().fields[name].summary for name in fields)
        raise UserError(f"The network takes a batch for each of {expected}, but got {len(inputs)}.")
    return new_samples.convert_arrays(source, dict(zip(fields, map(to_array, inputs), strict=True)))


def _read_file(source: Source, fields: Sequence[str], path: Path) -> dict[str, np.ndarray]:
    samples = new_samples.read_inputs(source, path)
    print_notice(*samples.notes)
    return {INPUT_FIELD: samples.x} | new_samples.read_fields(source, path, fields)


def _write_table(reader: TableReader, rows: Any, path: Path) -> None:
    """Write rows as a file, whose reader matches columns and parses cells as in training."""
    import pandas as pd

    names = [field.name for field in reader.inputs]
    try:
        table = pd.DataFrame(to_array(rows) if hasattr(rows, "detach") else rows)
        if isinstance(table.columns, pd.RangeIndex):
            table.columns = names
    except ValueError:
        raise UserError(f"The network takes rows with the columns {', '.join(names)}.") from None
    table.to_csv(path, index=False)
