"""Turning a list of samples into one batch."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from engine import backend, dtypes, ranges
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.ops.assembly import stack
from engine.ops.creation import as_tensor, tensor


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples along a new first dimension, field by field.

    Tensors, arrays and numbers become one tensor (float64 from Python floats), and strings are left
    as they are. So [(image, label), …] becomes [images, labels], and dicts become one dict.
    """
    if not len(batch):
        raise ValueError("default_collate needs at least one sample.")
    match first := batch[0]:
        case Tensor():
            return _stack(batch)
        case str() | bytes():
            return batch
        case np.ndarray():
            return _stack([as_tensor(item) for item in batch])
        case float():
            return tensor(batch, dtype=dtypes.float64)
        case int() | np.number() | np.bool_():
            return tensor(batch)
        case Mapping():
            return _same_container(
                first, {key: default_collate([x[key] for x in batch]) for key in first}
            )
        case Sequence():
            if len(lengths := sorted(set(map(len, batch)))) > 1:
                raise _ragged_error("length", lengths)
            return _same_container(
                first, [default_collate(field) for field in zip(*batch, strict=True)]
            )
    raise TypeError(
        "default_collate needs samples made of tensors, arrays, numbers, strings, dicts and lists, "
        f"but found {type(first).__name__}. Convert it in the dataset, or pass a collate_fn."
    )


def default_convert(data: Any) -> Any:
    """Convert the NumPy arrays and scalars in one sample to tensors, without adding a dimension."""
    match data:
        case np.ndarray() | np.generic() if data.dtype.kind in "biuf":
            return as_tensor(data)
        case Mapping():
            return _same_container(
                data, {key: default_convert(value) for key, value in data.items()}
            )
        case list() | tuple():
            return _same_container(data, [default_convert(item) for item in data])
    return data


def _stack(tensors: Sequence[Any]) -> Tensor:
    if not all(isinstance(x, Tensor) for x in tensors):
        types = sorted({type(x).__name__ for x in tensors})
        raise TypeError(f"default_collate needs samples of one type but got {', '.join(types)}.")
    arrays = [x._array for x in tensors]
    if len(shapes := sorted({x.shape for x in arrays})) > 1:
        raise _ragged_error("shape", shapes)
    if len({x.dtype for x in arrays}) > 1 or any(x.requires_grad for x in tensors):
        return stack(list(tensors))
    # With nothing to promote or record, no op has to run for each sample.
    batch = wrap(backend.common_module("default_collate", arrays).stack(arrays))
    return ranges.propagate(tensors, batch) if batch.is_cuda else batch


def _ragged_error(attribute: str, values: Sequence[Any]) -> RuntimeError:
    return RuntimeError(
        f"default_collate needs samples of one {attribute} but got {values[0]} and {values[-1]}. "
        "Resize or pad them, in the dataset or in a collate_fn."
    )


def _same_container(sample: Any, fields: Any) -> Any:
    """New fields in the sample's kind of container. As in PyTorch, a plain tuple gives a list."""
    if isinstance(sample, MutableMapping):
        duplicate = copy.copy(sample)
        duplicate.update(fields)
        return duplicate
    return type(sample)(*fields) if hasattr(sample, "_fields") else fields
