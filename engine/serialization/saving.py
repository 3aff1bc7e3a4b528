"""`save`: writing tensors, and the plain data around them, as a safetensors file.

Note [The file format]. Every later release must read what this one writes. A file is a safetensors
file. Each tensor is stored under the keys that lead to it, joined by dots ("model.fc.weight"), with
"'" added until the name is free; so any safetensors reader can read a flat state dict. The metadata
entry "engine" holds the JSON {"version": 1, "value": V}, where V is one of

    null, a boolean, a number or a string      itself
    [V, …]                                     a list
    {"tuple": [V, …]}                          a tuple; likewise "size", for a Size
    {"dict": [[V, V], …]}                      keys and values in order; likewise "ordered_dict"
    {"float": "nan" | "inf" | "-inf"}
    {"dtype": "float32"}, {"device": "cpu"}
    {"array": name}                            a NumPy array
    {"tensor": [name, device, requires_grad]}  a tensor; likewise "parameter"

A file has version 2 if it uses any of these, which version 1 lacks:

    {"counter": [[V, V], …]}                   a Counter
    {"set": [V, …]}                            a set; likewise "frozenset"
    {"bytes": name}                            bytes, stored as uint8; likewise "bytearray"
    {"complex": [V, V]}
    {"scalar": ["float32", V]}                 a NumPy scalar

Tensors that share memory are still each stored whole. The JSON then also has "shared", a list of
blocks of memory: [[size, {name: [offset, strides], …}], …], in bytes. If one tensor is stored under
several names, "same" gives the first name for each of the others. A reader may ignore both.

A file without that entry is read as a dict of all its tensors.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from engine import backend, dtypes, storage
from engine._tensor import Tensor
from engine.backend import Array
from engine.nn import Module, Parameter
from engine.serialization.containers import MAPPINGS, SETS
from engine.serialization.elements import NUMPY_NAMES
from engine.shapes import Size
from engine.utils.files import write_file

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

LATEST_VERSION = 2
METADATA = "__metadata__"
_NEW_IN_VERSION_2 = {"counter", "set", "frozenset", "bytes", "bytearray", "complex", "scalar"}


def save(
    obj: Any,
    f: File,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Write tensors and plain data to a safetensors file.

    Args:
        obj: A state dict, or any nest of dicts, lists, tuples, sets, tensors, NumPy arrays,
            numbers, strings and bytes. A whole model is refused: save its `state_dict()`.
        f: A path or a binary file. If saving to a path fails, the old file is kept.
        pickle_module, pickle_protocol: Accepted and ignored, as are the arguments after them. The
            file is never a pickle.
    """
    import safetensors.numpy

    if not isinstance(f, str | os.PathLike) and not hasattr(f, "write"):
        raise TypeError(f"save(obj, f) needs a path or a file as f, not {type(f).__name__}.")
    packer = _Packer()
    try:
        value = packer.pack(obj, ())
    except RecursionError:
        raise ValueError(
            "save cannot store a container that contains itself, or is nested so deeply."
        ) from None
    structure = json.dumps({"version": packer.version, "value": value, **packer.sharing()})
    content = safetensors.numpy.save(packer.arrays, {"engine": structure})
    if isinstance(f, str | os.PathLike):
        write_file(Path(f), lambda file: file.write(content))
    else:
        f.write(content)
        if hasattr(f, "flush"):  # Scripts read a file back without having closed it.
            f.flush()


class _Packer:
    """Splits an object into JSON and named arrays. See Note [The file format]."""

    def __init__(self) -> None:
        self.version = 1
        self.arrays: dict[str, Array] = {}
        self.tensors: dict[str, Tensor] = {}

    def sharing(self) -> dict[str, Any]:
        first: dict[int, str] = {}
        same = {name: first.setdefault(id(tensor), name) for name, tensor in self.tensors.items()}
        arrays = {name: self.tensors[name]._array for name in first.values()}
        shared = [
            (size, placements)
            for size, placements in storage.overlapping(arrays)
            if is_covered(size, [arrays[name] for name in placements])
        ]
        same = {name: other for name, other in same.items() if name != other}
        return {key: value for key, value in (("shared", shared), ("same", same)) if value}

    def pack(self, value: Any, keys: tuple[Any, ...]) -> Any:
        packed = self.describe(value, keys)
        if isinstance(packed, dict) and packed.keys() & _NEW_IN_VERSION_2:
            self.version = 2
        return packed

    def describe(self, value: Any, keys: tuple[Any, ...]) -> Any:
        match value:
            case np.generic() if value.dtype.name in NUMPY_NAMES:
                return {"scalar": [value.dtype.name, self.pack(value.item(), keys)]}
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | int() | float() | str():
                return value
            case _ if isinstance(value, complex | np.complexfloating):
                return {"complex": [self.pack(float(x), keys) for x in (value.real, value.imag)]}
            case bytes() | bytearray():
                kind = "bytes" if isinstance(value, bytes) else "bytearray"
                return {kind: self.store(np.frombuffer(value, "uint8"), keys)}
            case Tensor():
                kind = "parameter" if isinstance(value, Parameter) else "tensor"
                name = self.store(backend.to_host(value._array), keys)
                self.tensors[name] = value
                return {kind: [name, str(value.device), value.requires_grad]}
            case np.ndarray() if value.dtype.name in NUMPY_NAMES and not hasattr(value, "mask"):
                return {"array": self.store(value, keys)}
            case Size():
                return {"size": list(value)}
            case list() | tuple() | set() | frozenset():
                items = [self.pack(item, (*keys, index)) for index, item in enumerate(value)]
                return items if isinstance(value, list) else {_kind(value, SETS, "tuple"): items}
            case Mapping():
                pairs = [[self.pack(k, keys), self.pack(v, (*keys, k))] for k, v in value.items()]
                return {_kind(value, MAPPINGS, "dict"): pairs}
            case dtypes.dtype():
                return {"dtype": value._name}
            case backend.device():
                return {"device": str(value)}
        raise _unsavable_error(value, keys)

    def store(self, array: Array, keys: tuple[Any, ...]) -> str:
        name = ".".join(map(str, keys)) if keys else "tensor"
        while name in self.arrays or name == METADATA:
            name += "'"
        # safetensors writes memory as it lies, whatever the strides say.
        self.arrays[name] = np.asarray(array, order="C")
        return name


def _kind(container: Any, kinds: Mapping[str, type], default: str) -> str:
    return next((name for name, kind in kinds.items() if isinstance(container, kind)), default)


def is_covered(size: int, arrays: list[Array]) -> bool:
    """Whether a block is no larger than its tensors. A small file must not claim much memory."""
    return size <= sum(array.nbytes for array in arrays) and len({x.dtype for x in arrays}) == 1


def _unsavable_error(value: Any, keys: tuple[Any, ...]) -> TypeError:
    is_array = type(value) is np.ndarray
    description = f"an array of {value.dtype}" if is_array else type(value).__name__
    location = " at " + "".join(f"[{key!r}]" for key in keys) if keys else ""
    if isinstance(value, Module):
        advice = (
            "Save its weights with torch.save(model.state_dict(), path). To load them, build the "
            "model again and call model.load_state_dict(torch.load(path))."
        )
    elif type(value).__module__.partition(".")[0] == "torch":
        advice = "It is PyTorch's own, not the engine's. Save it with PyTorch."
    elif hasattr(value, "state_dict"):
        advice = "Save its state_dict(), and later pass that to load_state_dict() of a new one."
    elif type(value).__name__.endswith("Namespace"):
        advice = "Save vars() of it, which is a dict."
    else:
        advice = "Convert it to tensors, numbers, strings, lists, tuples or dicts."
    return TypeError(
        f"save stores only data, never code, and cannot store {description}{location}. {advice}"
    )
