"""NumPy's arrays, scalars and dtypes, built from the calls that stand for them in a pickle.

NumPy's own functions for this trust their arguments, so they are never called.
"""

from __future__ import annotations

import math
import re
import sys
from typing import Any

import numpy as np

from engine.backend import Array
from engine.serialization.containers import make_size
from engine.serialization.errors import LoadError
from engine.serialization.pickles import Call, Global

_PLAIN_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|c8|c16|[SU][0-9]{1,8}")
MAX_DIMENSIONS = 64


def build_dtype(call: Any) -> np.dtype[Any]:
    match call:
        case Call("numpy.dtype", (str(code), _, _), [], _) if not _PLAIN_DTYPE.fullmatch(code):
            kind = "Python objects" if code.startswith("O") else f"the dtype {code!r:.20}"
            raise LoadError(
                f"holds a NumPy array of {kind}, but only arrays of numbers or text are loaded. "
                "Convert it with astype() or tolist(), and save again."
            )
        case Call("numpy.dtype", (str(code), _, _), [], (3, "<" | ">" | "|" as order, None, *_)):
            return np.dtype(f"{order}{code}")
    raise ValueError("a NumPy dtype is malformed")


def build_array(call: Call) -> Any:
    match call.name.rpartition(".")[2], call.args, call.state:
        case "_reconstruct", (Global("numpy.ndarray"), *_), (1, shape, dtype, by_column, data):
            return _array(data, dtype, shape, "F" if by_column else "C")
        case "_frombuffer", (data, dtype, shape, "C" | "F" as order), None:
            return _array(data, dtype, shape, order)
        case "_frombuffer", (data, dtype, shape, "K", tuple(axes)), None:
            return _array(data, dtype, shape, "C").transpose(make_size(axes))
        case "scalar", (dtype, data), None:
            return _array(data, dtype, (), "C")[()]
    raise ValueError("a NumPy array is malformed")


def build_bytes(node: Any) -> bytes:
    """Bytes, in any of the ways that the versions of the pickle protocol write them."""
    match node:
        case bytes():
            return node
        case str():  # From Python 2.
            return node.encode("utf-8", "surrogateescape")
        case Call("builtins.bytes" | "builtins.bytearray", (), [], None):
            return b""
        case Call("_codecs.encode" | "builtins.bytearray", (str(text), "latin1" | "latin-1")):
            return text.encode("latin-1")
        case Call("builtins.bytearray", (bytes() | Call("_codecs.encode") as content,), [], None):
            return build_bytes(content)
    raise ValueError("bytes are malformed")


def _array(data: Any, dtype_call: Any, shape: Any, order: Any) -> Array:
    dtype, content = build_dtype(dtype_call), build_bytes(data)
    if len(shape) > MAX_DIMENSIONS or not all(0 <= size < 2**63 for size in make_size(shape)):
        raise ValueError("a NumPy array has an impossible shape")
    if not dtype.itemsize and not shape:  # An empty string.
        return np.zeros((), dtype)
    if math.prod(shape) * dtype.itemsize != len(content):
        raise ValueError("a NumPy array does not have the size of its shape")
    values = np.frombuffer(content, "uint8" if dtype.kind == "b" else dtype)
    array = values.astype(dtype.newbyteorder("="))
    if dtype.kind == "U" and array.view("uint32").max(initial=0) > sys.maxunicode:
        raise ValueError("a NumPy array of text holds something other than characters")
    return array.reshape(shape, order=order)
