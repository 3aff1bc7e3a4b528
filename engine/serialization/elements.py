"""The element types that files hold, and how their bytes become arrays that a tensor can use."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine import dtypes
from engine.backend import Array
from engine.serialization.errors import LoadError

SAFETENSORS_NAMES = {
    "BOOL": "bool", "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "F16": "float16", "F32": "float32", "F64": "float64",
    "BF16": "bfloat16", "F8_E5M2": "float8_e5m2", "F8_E4M3": "float8_e4m3fn",
}  # fmt: skip
"""The element types of safetensors, and PyTorch's names for them."""
_BIT_PATTERNS = {"bfloat16": "uint16", "float8_e5m2": "uint8", "float8_e4m3fn": "uint8"}
"""Types that NumPy lacks, each with the integer of its size."""
NUMPY_NAMES = set(SAFETENSORS_NAMES.values()) - _BIT_PATTERNS.keys()
_WIDER = dict.fromkeys(["float16", *_BIT_PATTERNS], "float32") | {
    "uint16": "int32",
    "uint32": "int64",
}
"""Types that a tensor cannot have, each with one that holds all its values exactly."""


def tensor_dtype(name: str) -> dtypes.dtype:
    """The dtype that elements of this type are loaded as."""
    if name not in SAFETENSORS_NAMES.values() or name == "uint64":
        raise LoadError(
            f"holds {name:.40} values. Convert them to float32 or int64, and save again."
        )
    return dtypes.from_numpy(np.dtype(_WIDER.get(name, name)))


def stored_dtype(name: str) -> np.dtype[Any]:
    """A NumPy dtype with the size of this element type."""
    return np.dtype(_BIT_PATTERNS.get(name, name))


def decode(data: bytes | memoryview, name: str, big_endian: bool = False) -> Array:
    """A new, flat array of `tensor_dtype(name)`, with as many elements as the bytes hold."""
    dtype = tensor_dtype(name)._numpy
    stored = stored_dtype(name).newbyteorder(">" if big_endian else "<")
    values: Array = np.frombuffer(data, stored, len(data) // stored.itemsize)
    if name == "bool":  # NumPy miscounts a boolean whose byte is not 0 or 1.
        values = values.view("uint8")
    elif name == "bfloat16":  # The upper half of a float32.
        values = (values.astype("uint32") << 16).view("float32")
    elif name == "float8_e5m2":  # The upper half of a float16.
        values = (values.astype("uint16") << 8).view("float16")
    elif name == "float8_e4m3fn":
        values = _e4m3_values()[values]
    with np.errstate(invalid="ignore"):  # Some NaNs signal when they are converted.
        return values.astype(dtype)


def _e4m3_values() -> Array:
    """The number for each byte: a sign, four bits of exponent and three of fraction."""
    exponent, fraction = np.divmod(np.arange(128), 8)
    positive = np.where(exponent, 8 + fraction, 2 * fraction) * 2.0 ** (exponent - 10)
    positive[-1] = np.nan
    return np.concatenate([positive, -positive]).astype("float32")
