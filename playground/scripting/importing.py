"""From the shapes, batches and data that a script gives to an imported model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from playground.cli.report import print_notice, progress_bar
from playground.cli.sources import data_path
from playground.data import BUILT_IN, DataField, Source
from playground.data.builtin import standard_sets
from playground.data.captured import CapturedField
from playground.data.opening import OpenDataRequest, open_data
from playground.data.preparation import prepared_like
from playground.data.prepared import PreparedArrays
from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.errors import UserError
from playground.interop.importing.conversion import import_module
from playground.interop.importing.fitting import fit_to_data
from playground.interop.importing.records import ImportedModel, InputSpec, parse_input
from playground.layers import BCEWithLogitsLoss, MSELoss
from playground.model import edits
from playground.scripting.arrays import to_array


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


def import_with_data(module: Any, input: Any, data: Any) -> ImportedModel:
    """Import a module. Without `input`, the data's own samples give the shapes."""
    if isinstance(data, list | tuple) and len(data) > 1:
        arrays = list(map(to_array, data))
        specs = to_input_specs(arrays[:-1] if input is None else input)
        return _with_arrays(import_module(module, specs), arrays)
    if input is None and data is None:
        raise UserError("Give one sample's shape, such as (3, 32, 32), or an example batch.")
    if input is None:
        samples = (source := _read_data(data)).describe()
        specs = [InputSpec(samples.input_shape, "int64" if samples.tokens else "float32")]
        return import_module(module, specs, source)
    imported = import_module(module, to_input_specs(input))
    if data is None:
        return imported
    return fit_to_data(imported, _read_data(data, imported.document.data))


def _read_data(data: object, like: Source | None = None) -> Source:
    """Read data by its name or path, prepared as `like` is."""
    if not isinstance(data, str | os.PathLike):
        raise UserError(f"data is a path, a name or (x, y), not a {type(data).__name__}.")
    with progress_bar() as progress:
        if (name := os.fspath(data)) in BUILT_IN:
            source = BUILT_IN[name]
        else:
            path = data_path(name) or standard_sets.download(name, progress)
            source = open_data(OpenDataRequest(path), progress).source
        source = (prepared_like(source, like) if like else source).fit(progress)
    print_notice(*source.remarks())
    return source


def _with_arrays(imported: ImportedModel, arrays: Sequence[np.ndarray]) -> ImportedModel:
    """Give a model an array for each input, and then the targets, in place of random samples."""
    document = imported.document
    fields = document.data.describe().fields
    names = [*(name for name in fields if name.startswith(INPUT_FIELD)), TARGET_FIELD]
    if len(arrays) != len(names):
        raise UserError(f"The model needs data as ({', '.join(names)}), not {len(arrays)} arrays.")
    if len({x.shape[:1] for x in arrays}) > 1 or not (arrays[0].ndim and len(arrays[0])):
        shapes = ", ".join(str(x.shape) for x in arrays)
        raise UserError(f"The arrays need the same number of samples, but have {shapes}.")
    parts = dict(_as_field(fields[name], x) for name, x in zip(names, arrays, strict=True))
    if list(parts)[-1].id_count == 2 and fields[TARGET_FIELD].shape == (1,):
        # One output for two classes is a logit. A repair would add a layer that the module lacks.
        for node in (x for x in document.graph.nodes if isinstance(x.layer, MSELoss)):
            graph = edits.set_layer(document.graph, node.id, BCEWithLogitsLoss())
            imported = replace(imported, document=document.with_graph(None, graph))
    return fit_to_data(imported, PreparedArrays.split(parts))


def _as_field(expected: DataField, values: np.ndarray) -> tuple[CapturedField, np.ndarray]:
    """Describe an array. Ids keep their values, so they index the model's own rows or outputs."""
    name, is_target = expected.name, expected.name == TARGET_FIELD
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise UserError(f"{name} must hold finite numbers, and no text, NaN or infinity.")
    has_ids = values.dtype.kind != "f" and (is_target or bool(expected.labels))
    if has_ids and is_target and values.size == len(values):
        values = values.reshape(-1)
    elif not has_ids and values.ndim == 1:
        values = values[:, None]
    if not has_ids:
        is_unit = bool(values.min() >= 0 and values.max() <= 1)
        return CapturedField(name, values.shape[1:], 0, is_unit), values
    if values.min() < 0:
        raise UserError(f"{name} holds ids or classes, which count from 0, but has {values.min()}.")
    count = max(len(expected.labels), int(values.max()) + 1, 2)
    return CapturedField(name, values.shape[1:], count), values
