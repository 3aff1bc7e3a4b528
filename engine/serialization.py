"""Saving tensors, and the dicts and lists around them. Loading a file never runs code from it.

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

Tensors that share memory are still each stored whole. The JSON then also has "shared", a list of
blocks of memory: [[size, {name: [offset, strides], …}], …], in bytes. If one tensor is stored under
several names, "same" gives the first name for each of the others. A reader may ignore both.

A file without that entry is read as a dict of all its tensors.
"""

from __future__ import annotations

import json
import math
import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from engine import backend, dtypes, storage
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.backend import Array, DeviceLike
from engine.nn import Parameter
from engine.ops.creation import wrap_strided
from engine.shapes import Size
from engine.utils.files import write_file

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
MapLocation: TypeAlias = DeviceLike | Mapping[str, str] | Callable[[Tensor, str], Tensor | None]

_VERSION = 1
_METADATA = "__metadata__"
_PARSE_ERRORS = AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError
_SAFETENSORS_DTYPES = {
    "BOOL": "bool", "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "F16": "float16", "F32": "float32", "F64": "float64",
}  # fmt: skip
"""The element types of safetensors, and NumPy's names for them."""
_WIDER_DTYPES = {
    "float16": "float32", "int8": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64",
}  # fmt: skip
"""Types that a tensor cannot have, each with one that holds all its values exactly."""


def save(obj: Any, f: File) -> None:
    """Write tensors and plain data to a safetensors file.

    Args:
        obj: A state dict, or any nest of dicts, lists, tuples, tensors, numbers and strings.
        f: A path or a binary file. If saving to a path fails, the old file is kept.
    """
    import safetensors.numpy

    if not isinstance(f, str | os.PathLike) and not hasattr(f, "write"):
        raise TypeError(f"save(obj, f) needs a path or a file as f, not {type(f).__name__}.")
    packer = _Packer()
    structure = json.dumps({"version": _VERSION, "value": packer.pack(obj, ()), **packer.sharing()})
    content = safetensors.numpy.save(packer.arrays, {"engine": structure})
    if isinstance(f, str | os.PathLike):
        write_file(Path(f), lambda file: file.write(content))
    else:
        f.write(content)


def load(
    f: File,
    map_location: MapLocation = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Read what `save` wrote, or any other safetensors file. It never runs code from the file.

    Args:
        f: A path or a binary file.
        map_location: Where tensors go, by default the device that they were saved from: a device, a
            dict from old device names to new, or a function of a CPU tensor and its old device's
            name.
        weights_only, mmap: Accepted and ignored. A file holds only data, and is read whole.
    """
    import safetensors

    name, content = _read(f)
    try:
        stored = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise _unreadable_error(name, content, error) from None
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    metadata = header.pop(_METADATA, None) or {}
    unpacker = _Unpacker(name, stored, map_location)
    if "engine" not in metadata:
        return {key: unpacker.tensor(key, "cpu") for key in header}
    try:
        structure = json.loads(metadata["engine"])
        if structure["version"] > _VERSION:
            raise RuntimeError(f"{name} was saved by a newer release. Upgrade to load it.")
        unpacker.share(structure.get("shared", []), structure.get("same", {}))
        return unpacker.unpack(structure["value"])
    except _PARSE_ERRORS as error:
        raise _unreadable_error(name, content, error) from error


def _read(f: File) -> tuple[str, bytes]:
    """Return a name for the file in messages, and its content."""
    if isinstance(f, str | os.PathLike):
        return str(Path(f)), Path(f).read_bytes()
    if not hasattr(f, "read") or not isinstance(f.read(0), bytes):
        raise TypeError(f"load needs a path or a file opened with 'rb', not {type(f).__name__}.")
    name, content = str(getattr(f, "name", "The file")), f.read()
    if not content:
        raise RuntimeError(f"{name} has nothing left to read. After writing it, call seek(0).")
    return name, content


def _unreadable_error(name: str, content: bytes, error: Exception) -> RuntimeError:
    # These bytes can also begin the length of a safetensors header, but "{" always follows that.
    if content.startswith((b"PK\x03\x04", b"\x80")) and content[8:9] != b"{":
        return RuntimeError(
            f"{name} looks like a PyTorch pickle, which can run code and is never loaded here. In "
            "PyTorch, save the state dict with safetensors.torch.save_file(state_dict, path)."
        )
    return RuntimeError(f"{name} is damaged, or was not written by save ({error}).")


class _Packer:
    """Splits an object into JSON and named arrays. See Note [The file format]."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.tensors: dict[str, Tensor] = {}

    def sharing(self) -> dict[str, Any]:
        first: dict[int, str] = {}
        same = {name: first.setdefault(id(tensor), name) for name, tensor in self.tensors.items()}
        arrays = {name: self.tensors[name]._array for name in first.values()}
        shared = [
            (size, placements)
            for size, placements in storage.overlapping(arrays)
            if _is_covered(size, [arrays[name] for name in placements])
        ]
        same = {name: other for name, other in same.items() if name != other}
        return {key: value for key, value in (("shared", shared), ("same", same)) if value}

    def pack(self, value: Any, keys: tuple[Any, ...]) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        match value:
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | int() | float() | str():
                return value
            case Tensor():
                kind = "parameter" if isinstance(value, Parameter) else "tensor"
                name = self.store(backend.to_host(value._array), keys)
                self.tensors[name] = value
                return {kind: [name, str(value.device), value.requires_grad]}
            case np.ndarray() if value.dtype.name in _SAFETENSORS_DTYPES.values():
                return {"array": self.store(value, keys)}
            case Size():
                return {"size": list(value)}
            case list() | tuple():
                items = [self.pack(item, (*keys, index)) for index, item in enumerate(value)]
                return items if isinstance(value, list) else {"tuple": items}
            case Mapping():
                pairs = [[self.pack(k, keys), self.pack(v, (*keys, k))] for k, v in value.items()]
                return {"ordered_dict" if isinstance(value, OrderedDict) else "dict": pairs}
            case dtypes.dtype():
                return {"dtype": value._name}
            case backend.device():
                return {"device": str(value)}
        raise _unsavable_error(value, keys)

    def store(self, array: Array, keys: tuple[Any, ...]) -> str:
        name = ".".join(map(str, keys)) if keys else "tensor"
        while name in self.arrays or name == _METADATA:
            name += "'"
        # safetensors writes memory as it lies, whatever the strides say.
        self.arrays[name] = np.asarray(array, order="C")
        return name


def _is_covered(size: int, arrays: list[Array]) -> bool:
    """Whether a block is no larger than its tensors. A small file must not claim much memory."""
    return size <= sum(array.nbytes for array in arrays) and len({x.dtype for x in arrays}) == 1


def _unsavable_error(value: Any, keys: tuple[Any, ...]) -> TypeError:
    description = (
        f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
    )
    location = " at " + "".join(f"[{key!r}]" for key in keys) if keys else ""
    advice = (
        "Save its state_dict(), and later pass that to load_state_dict() of a new one."
        if hasattr(value, "state_dict")
        else "Convert it to tensors, numbers, strings, lists, tuples or dicts."
    )
    return TypeError(
        f"save stores only data, never code, and cannot store {description}{location}. {advice}"
    )


class _Unpacker:
    """Rebuilds an object from JSON and named arrays. See Note [The file format]."""

    def __init__(self, file: str, stored: dict[str, Any], map_location: MapLocation) -> None:
        self.file, self.stored, self.map_location = file, stored, map_location
        self.same: dict[str, str] = {}
        self.loaded: dict[str, Tensor] = {}
        self.placements: dict[str, tuple[Tensor, storage.Placement]] = {}
        """For each tensor that shares memory: the block, on the host, and where in it."""
        self.moved: dict[Tensor, Tensor] = {}

    def share(self, blocks: list[Any], same: dict[str, str]) -> None:
        self.same = same
        for size, placements in blocks:
            arrays = {name: self.array(name) for name in placements}
            if (
                not _is_covered(size, [*arrays.values()])
                or placements.keys() & self.placements.keys()
            ):
                raise ValueError("shared memory does not match its tensors")
            dtype = dtypes.from_numpy(next(iter(arrays.values())).dtype)
            block = wrap(np.zeros(size // dtype.itemsize, dtype._numpy))
            for name, array in arrays.items():
                placement = storage.Placement(*placements[name])
                placement.view(block._array, array.shape, array.dtype)[...] = array
                self.placements[name] = block, placement

    def unpack(self, packed: Any) -> Any:
        match packed:
            case None | int() | float() | str():
                return packed
            case list():
                return [self.unpack(item) for item in packed]
            case {"tuple": items}:
                return tuple(self.unpack(items))
            case {"size": items}:
                return Size(items)
            case {"dict": pairs}:
                return dict(self.unpack(pairs))
            case {"ordered_dict": pairs}:
                return OrderedDict(self.unpack(pairs))
            case {"float": text}:
                return float(text)
            case {"dtype": name}:
                return dtypes.from_numpy(np.dtype(name))
            case {"device": name}:
                return backend.device(name)
            case {"array": name}:
                return self.array(name)
            case {"tensor": [name, *_]} | {"parameter": [name, *_]} if name in self.same:
                return self.loaded[self.same[name]]
            case {"tensor": [name, device, requires_grad]}:
                self.loaded[name] = self.tensor(name, device).requires_grad_(requires_grad)
                return self.loaded[name]
            case {"parameter": [name, device, requires_grad]}:
                self.loaded[name] = Parameter(self.tensor(name, device), requires_grad)
                return self.loaded[name]
        raise ValueError(f"unknown entry {packed!r:.60}")

    def array(self, name: str) -> Array:
        type_code, shape, data = (self.stored[name][field] for field in ("dtype", "shape", "data"))
        if type_code == "BF16":  # The upper half of a float32.
            return (np.frombuffer(data, "uint16").astype("uint32") << 16).view("f4").reshape(shape)
        if type_code not in _SAFETENSORS_DTYPES:
            raise RuntimeError(
                f"{name} in {self.file} holds {type_code} values. Save it as float32."
            )
        return np.frombuffer(data, _SAFETENSORS_DTYPES[type_code]).reshape(shape)

    def tensor(self, name: str, device: str) -> Tensor:
        array = self.array(name)
        if name not in self.placements:
            dtype = dtypes.from_numpy(np.dtype(_WIDER_DTYPES.get(array.dtype.name, array.dtype)))
            return self.to_device(wrap(array.astype(dtype._numpy)), device)
        block, placement = self.placements[name]
        if block not in self.moved:
            self.moved[block] = self.to_device(block, device)
        if (moved := self.moved[block]).dtype is not block.dtype or moved.shape != block.shape:
            # A `map_location` function has done more than move it.
            return self.to_device(wrap(array.copy()), device)
        tensor = wrap_strided(placement.view(moved._array, array.shape, array.dtype))
        tensor._version = moved._version
        return tensor

    def to_device(self, tensor: Tensor, device: str) -> Tensor:
        map_location = self.map_location
        if callable(map_location):
            if (placed := map_location(tensor, device)) is not None:
                return placed
        elif isinstance(map_location, Mapping):
            device = map_location.get(device, device)
        elif map_location is not None:
            return tensor.to(backend.device(map_location))
        if backend.device(device).type == "cuda" and (problem := backend.gpu_problem()):
            raise RuntimeError(
                f"{self.file} has tensors for {device}. Load it with map_location='cpu'. {problem}"
            )
        return tensor.to(device)
