"""Reading a safetensors file, and the structure that `save` records in one.

See Note [The file format].
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from engine import dtypes, storage
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.backend import Array
from engine.nn import Parameter
from engine.ops.creation import wrap_strided
from engine.serialization.containers import MAPPINGS, SETS, make_mapping, make_set, make_size
from engine.serialization.elements import NUMPY_NAMES, SAFETENSORS_NAMES, decode, tensor_dtype
from engine.serialization.errors import LoadError
from engine.serialization.locations import MapLocation, restore_location, stored_device
from engine.serialization.saving import LATEST_VERSION, METADATA, is_covered


def read_safetensors(content: bytes, map_location: MapLocation) -> Any:
    """What `save` was given, or a dict of all the tensors if something else wrote the file."""
    import safetensors

    try:
        stored = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    metadata = header.pop(METADATA, None) or {}
    unpacker = _Unpacker(stored, map_location)
    if "engine" not in metadata:
        return {key: unpacker.tensor(key, "cpu") for key in header}
    structure = json.loads(metadata["engine"])
    if structure["version"] > LATEST_VERSION:
        raise LoadError("was saved by a newer release. Upgrade to load it.")
    unpacker.share(structure.get("shared", []), structure.get("same", {}))
    return unpacker.unpack(structure["value"])


class _Unpacker:
    """Rebuilds an object from JSON and named arrays."""

    def __init__(self, stored: dict[str, Any], map_location: MapLocation) -> None:
        self.stored, self.map_location = stored, map_location
        """Each array is taken out when it is used, so that no file can have one copied often."""
        self.same: dict[str, str] = {}
        self.loaded: dict[str, Tensor] = {}
        self.shared: dict[str, tuple[Array, Tensor, storage.Placement]] = {}
        """For each tensor that shares memory: its values, the host's block, and where in it."""
        self.moved: dict[Tensor, Tensor] = {}

    def share(self, blocks: list[Any], same: dict[str, str]) -> None:
        self.same = same
        for size, placements in blocks:
            arrays = {name: self.take(name) for name in placements}
            if not is_covered(size, [*arrays.values()]):
                raise ValueError("shared memory does not match its tensors")
            dtype = dtypes.from_numpy(next(iter(arrays.values())).dtype)
            block = wrap(np.zeros(size // dtype.itemsize, dtype._numpy))
            for name, array in arrays.items():
                placement = storage.Placement(*placements[name])
                placement.view(block._array, array.shape, array.dtype)[...] = array
                self.shared[name] = array, block, placement

    def unpack(self, packed: Any) -> Any:
        match packed:
            case None | int() | float() | str():
                return packed
            case list():
                return [self.unpack(item) for item in packed]
        [(kind, content)] = packed.items()
        match kind, content:
            case "tuple", list():
                return tuple(self.unpack(content))
            case "size", list():
                return make_size(content)
            case _, list() if kind in MAPPINGS:
                return make_mapping(MAPPINGS[kind], self.unpack(content))
            case _, list() if kind in SETS:
                return make_set(SETS[kind], self.unpack(content))
            case "float", str():
                return float(content)
            case "complex", [_, _]:
                return complex(*self.unpack(content))
            case "scalar", [name, int() | float() | {"float": _} as x] if name in NUMPY_NAMES:
                with np.errstate(all="ignore"):
                    return np.dtype(name).type(self.unpack(x))
            case "dtype", str():
                return tensor_dtype(content)
            case "device", str():
                return stored_device(content)
            case "array", str():
                return self.take(content, widen=False)
            case "bytes" | "bytearray", str():
                return (bytes if kind == "bytes" else bytearray)(self.stored.pop(content)["data"])
            case "tensor" | "parameter", [str(name), str(device), bool(requires_grad)]:
                return self.leaf(name, device, requires_grad, kind == "parameter")
        raise ValueError(f"unknown entry {packed!r:.60}")

    def take(self, name: str, widen: bool = True) -> Array:
        """A stored array: in a dtype that a tensor can have or, unless `widen`, that NumPy has."""
        entry = self.stored.pop(name)
        element_type = SAFETENSORS_NAMES.get(entry["dtype"], entry["dtype"])
        if not widen and element_type in NUMPY_NAMES:
            return np.frombuffer(entry["data"], element_type).reshape(entry["shape"])
        return decode(entry["data"], element_type).reshape(entry["shape"])

    def leaf(self, name: str, device: str, requires_grad: bool, is_parameter: bool) -> Tensor:
        if name in self.same:
            return self.loaded[self.same[name]]
        tensor = self.tensor(name, device)
        if requires_grad and not tensor.is_floating_point():
            raise ValueError("a tensor of integers requires grad")
        self.loaded[name] = Parameter(tensor, False) if is_parameter else tensor
        return self.loaded[name].requires_grad_(requires_grad)

    def tensor(self, name: str, device: str) -> Tensor:
        if name not in self.shared:
            return restore_location(wrap(self.take(name)), device, self.map_location)
        array, block, placement = self.shared.pop(name)
        if block not in self.moved:
            self.moved[block] = restore_location(block, device, self.map_location)
        if (moved := self.moved[block]).dtype is not block.dtype or moved.shape != block.shape:
            # A `map_location` function has done more than move it.
            return restore_location(wrap(array), device, self.map_location)
        tensor = wrap_strided(placement.view(moved._array, array.shape, array.dtype))
        tensor._version = moved._version
        return tensor
