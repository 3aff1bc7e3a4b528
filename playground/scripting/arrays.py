"""From the arrays, tensors and tables that a script has to the data that a project takes."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from playground.cli.report import print_notice, progress_bar
from playground.cli.sources import data_path
from playground.data import BUILT_IN, ArraySource, Source, new_samples
from playground.data.builtin import standard_sets
from playground.data.opening import OpenDataRequest, open_data
from playground.data.preparation import prepared_like
from playground.data.readers.new_rows import TableReader
from playground.data.source import INPUT_FIELD, ValueScale
from playground.data.split_source import CLASSIFICATION, REGRESSION
from playground.errors import UserError
from playground.interop.importing.records import InputSpec, parse_input


class ExampleBatch(Protocol):
    """An array or a tensor, of any library."""

    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def dtype(self) -> object: ...


ModelInput = str | Sequence[int] | ExampleBatch


def to_input_specs(given: Any) -> list[InputSpec]:
    """Interpret one `ModelInput`, a sequence of them, or a mapping from keywords to them."""
    if isinstance(given, Mapping):
        return [replace(_to_input_spec(x), keyword=name) for name, x in given.items()]
    is_several = isinstance(given, list | tuple) and not _is_shape(given)
    return list(map(_to_input_spec, given if is_several else [given]))


def _is_shape(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(x, Integral) for x in given)


def _to_input_spec(given: Any) -> InputSpec:
    if isinstance(given, str | Integral):
        return parse_input(str(given))
    if _is_shape(given):
        return parse_input("x".join(map(str, given)) or "scalar")
    if not (hasattr(given, "dtype") and len(given.shape)):
        raise UserError(
            'An input is a shape such as (3, 32, 32), text such as "64:int64", or an example '
            f"batch, not {given!r:.60}."
        )
    spec, dtype = _to_input_spec(tuple(given.shape[1:])), str(given.dtype)
    if "float" not in dtype and "int" not in dtype:
        raise UserError(f"An input holds floats or integer ids, not {dtype}.")
    return replace(spec, dtype="int64") if "int" in dtype else spec


def to_source(data: Any, like: Source | None = None) -> Source:
    """Read data by its name or path, prepared as `like` is, or take inputs and targets."""
    if isinstance(data, str | os.PathLike):
        with progress_bar() as progress:
            if (name := os.fspath(data)) in BUILT_IN:
                source = BUILT_IN[name]
            else:
                path = data_path(name) or standard_sets.download(name, progress)
                source = open_data(OpenDataRequest(path), progress).source
            source = (prepared_like(source, like) if like else source).fit(progress)
    elif isinstance(data, list | tuple) and len(data) == 2:
        source = _from_arrays(*map(to_array, data))
    else:
        raise UserError(f"data is a path, a name or (x, y), not a {type(data).__name__}.")
    print_notice(*source.remarks())
    return source


def _from_arrays(x: np.ndarray, y: np.ndarray) -> Source:
    """The caller's own code has prepared these for the module, so they are not standardised."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "Arrays.npz"), x=x, y=y)
        try:
            source = replace(ArraySource.read(path), title=path.stem)
        except UserError as error:
            raise UserError(str(error).replace(path.name, "the data")) from None
    if y.size == len(y) and y.dtype.kind in "iuf":  # As PyTorch's losses tell them apart.
        source = replace(source, task=REGRESSION if y.dtype.kind == "f" else CLASSIFICATION)
    source = source.fit()
    features, targets = (
        tuple(ValueScale(scale.name) for scale in scales)
        for scales in (source.features, source.targets)
    )
    features = source.features if x.dtype == np.uint8 else features
    return replace(source, features=features, targets=targets, frozen=True)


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
    if len(inputs) == 1 and isinstance(source.reader(), TableReader):
        with tempfile.TemporaryDirectory() as folder:
            _write_table(source, inputs[0], path := Path(folder, "rows.csv"))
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


def _write_table(source: Source, rows: Any, path: Path) -> None:
    """Write rows as a file, whose reader matches columns and parses cells as in training."""
    import pandas as pd

    names = source.input_names()
    try:
        table = pd.DataFrame(to_array(rows) if hasattr(rows, "detach") else rows)
        if isinstance(table.columns, pd.RangeIndex):
            table.columns = names
    except ValueError:
        raise UserError(f"The network takes rows with the columns {', '.join(names)}.") from None
    table.to_csv(path, index=False)
