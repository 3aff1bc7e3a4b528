"""The allow-list: each name that a PyTorch file may use, and what is built in its place.

See Note [Pickles are only described]. Nothing here looks a name up in a module.
"""

from __future__ import annotations

import math
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.nn import Parameter
from engine.ops.creation import wrap_strided
from engine.serialization import elements
from engine.serialization.containers import make_mapping, make_set, make_size
from engine.serialization.errors import LoadError, limit_error
from engine.serialization.locations import MapLocation, restore_location, stored_device
from engine.serialization.numpy_objects import MAX_DIMENSIONS, build_array, build_bytes, build_dtype
from engine.serialization.pickles import Call, Global, PersistentId
from engine.storage import Placement

T = TypeVar("T")

MAX_REPEATED_ELEMENTS = 2**31
"""How many more elements than its storage a tensor may have, as after `expand`."""

_STORAGE_TYPES = {
    "torch.BoolStorage": "bool", "torch.ByteStorage": "uint8", "torch.CharStorage": "int8",
    "torch.ShortStorage": "int16", "torch.IntStorage": "int32", "torch.LongStorage": "int64",
    "torch.HalfStorage": "float16", "torch.BFloat16Storage": "bfloat16",
    "torch.FloatStorage": "float32", "torch.DoubleStorage": "float64",
    "torch.storage.UntypedStorage": "uint8",
}  # fmt: skip
_DTYPES = {f"torch.{name}": name for name in elements.SAFETENSORS_NAMES.values()}
_MAPPINGS: dict[str, type[dict[Any, Any]]] = {
    "builtins.dict": dict, "collections.OrderedDict": OrderedDict, "collections.Counter": Counter,
}  # fmt: skip


class Storage(NamedTuple):
    """A flat block of elements, kept outside the pickle. Every tensor is a view of one."""

    key: str
    element_type: str
    location: str
    size: int
    start: int = 0
    """Before PyTorch 0.4, a storage could be a part of another, from this element on."""

    @staticmethod
    def of(reference: Any) -> Storage:
        match reference:
            case PersistentId(("storage", Global(kind), str(key), str(location), int(size), *view)):
                whole = Storage(key, _STORAGE_TYPES[kind], location, size)
                match view:
                    case [] | [None]:
                        return whole
                    case [(_, int(start), _)] if start >= 0:
                        return whole._replace(start=start)
        raise ValueError("a reference to a storage is malformed")

    @property
    def nbytes(self) -> int:
        return self.size * elements.stored_dtype(self.element_type).itemsize


class Builder:
    """Builds the values that a parsed pickle describes.

    Args:
        read: Returns a storage's bytes, after checking that the file has that many.
        big_endian: Whether those bytes have the most significant first.
        map_location: As for `load`.
    """

    def __init__(
        self,
        read: Callable[[Storage], bytes | memoryview],
        big_endian: bool,
        map_location: MapLocation,
    ) -> None:
        self.read, self.big_endian, self.map_location = read, big_endian, map_location
        self.built: dict[int, Any] = {}
        self.blocks: dict[tuple[str, str], Tensor] = {}

    def build(self, node: Any) -> Any:
        match node:
            case None | int() | float() | str() | bytes():
                return node
            case _ if id(node) in self.built:
                pass
            case list() | tuple():
                self.built[id(node)] = type(node)([self.build(item) for item in node])
            case Call(name) if name in _BUILDERS:
                self.built[id(node)] = _BUILDERS[name](self, node)
            case Global(name) if name in _DTYPES:
                return elements.tensor_dtype(_DTYPES[name])
            case Global(name) | Call(name):
                raise LoadError(f"holds {name} itself, which is not data. Save it as text.")
            case _:
                raise LoadError("holds a storage without a tensor. Save the tensor instead.")
        return self.built[id(node)]

    def mapping(self, call: Call) -> Any:
        items = [self.build(item) for item in call.items]
        pairs = list(zip(items[::2], items[1::2], strict=True))
        match call.args:
            case (Call("builtins.dict") as first,):  # As a Counter is written.
                pairs[:0] = self.build(first).items()
            case (list(first),):  # As Python 2 wrote an OrderedDict.
                pairs[:0] = [self.build(pair) for pair in first]
            case (_, *_):
                raise ValueError("a dict is malformed")
        return self.with_attributes(make_mapping(_MAPPINGS[call.name], pairs), call.state)

    def plain_value(self, call: Call) -> Any:
        match call:
            case Call("builtins.set" | "builtins.frozenset", () | (list(),), items, None):
                members = [self.build(x) for part in (*call.args, items) for x in part]
                return make_set(set if call.name == "builtins.set" else frozenset, members)
            case Call("builtins.complex", (float(real), float(imaginary)), [], None):
                return complex(real, imaginary)
            case Call("torch.Size", (tuple(sizes),), [], None):
                return make_size(sizes)
            case Call("torch.device", (str(kind),), [], None):
                return stored_device(kind)
            case Call("torch.device", (str(kind), int(index)), [], None):
                return stored_device(f"{kind}:{index}")
        raise ValueError(f"{call.name} has the wrong arguments")

    def tensor(self, call: Call) -> Tensor:
        if call.items or call.state is not None:
            raise ValueError("a tensor is filled like a container")
        # The arguments that are passed over are hooks, which PyTorch always saves empty.
        match call.name.rpartition(".")[2], *call.args:
            case "_rebuild_tensor", *view:
                return self.view(*view)
            case "_rebuild_tensor_v2", *view, bool(requires_grad), _:
                return _requiring_grad(self.view(*view), requires_grad)
            case "_rebuild_tensor_v3", *view, bool(requires_grad), _, Global(dtype):
                return _requiring_grad(self.view(*view, dtype=_DTYPES[dtype]), requires_grad)
            case "_rebuild_tensor_v2", *_, bool(), _, Call("builtins.dict"):
                raise LoadError("holds a lazily negated tensor. Save its resolve_neg() instead.")
            case "_rebuild_parameter" | "Parameter", Call() as data, bool(requires_grad), *_:
                return _requiring_grad(Parameter(self.build(data), False), requires_grad)
            case "_rebuild_parameter_with_state", Call() as data, bool(requires_grad), _, state:
                parameter = _requiring_grad(Parameter(self.build(data), False), requires_grad)
                return self.with_attributes(parameter, state)
            case "_rebuild_from_type_v2", Global(name), Global("torch.Tensor"), tuple(args), state:
                return self.with_attributes(self.tensor(Call(name, args)), state)
        raise ValueError(f"{call.name} has the wrong arguments")

    def view(
        self, reference: Any, offset: Any, shape: Any, strides: Any, *, dtype: str = ""
    ) -> Tensor:
        """A tensor on its storage's memory. Only storages are converted or moved, never tensors."""
        storage = Storage.of(reference)
        block = self.block(storage, dtype or storage.element_type)
        array, numbers = block._array, make_size((offset, *shape, *strides))
        if len(shape) > MAX_DIMENSIONS or not all(0 <= number < 2**63 for number in numbers):
            raise ValueError("a tensor has an impossible shape, stride or offset")
        if math.prod(size or 1 for size in shape) > array.size + MAX_REPEATED_ELEMENTS:
            raise limit_error(
                f"a tensor has over {MAX_REPEATED_ELEMENTS:,} more elements than data"
            )
        if 0 in shape:
            return wrap(array[:0].reshape(shape))
        step = array.itemsize
        placement = Placement((storage.start + offset) * step, tuple(n * step for n in strides))
        tensor = wrap_strided(placement.view(array, tuple(shape), array.dtype))
        tensor._version = block._version
        return tensor

    def block(self, storage: Storage, element_type: str) -> Tensor:
        if (key := (storage.key, element_type)) not in self.blocks:
            on_host = wrap(elements.decode(self.read(storage), element_type, self.big_endian))
            block = restore_location(on_host, storage.location, self.map_location)
            if not isinstance(block, Tensor) or block.shape != on_host.shape:
                raise RuntimeError("map_location must return the storage that it gets, or None.")
            self.blocks[key] = block.contiguous()
        return self.blocks[key]

    def with_attributes(self, target: T, state: Any) -> T:
        """Give a tensor or a dict its attributes, such as a state dict's `_metadata`."""
        for name, value in ({} if state is None else self.build(state)).items():
            # One named `items` would hide a method, and `__array_interface__` is a raw address.
            if name.startswith("__") or hasattr(target, name):
                raise LoadError(f"sets the attribute {name!r:.40}. Save its data without that.")
            vars(target)[name] = value
        return target


def _requiring_grad(tensor: Tensor, requires_grad: bool) -> Tensor:
    if requires_grad and not tensor.is_floating_point():
        raise ValueError("a tensor of integers requires grad")
    return tensor.requires_grad_(requires_grad)


_ALLOWED_CALLS: dict[Callable[[Builder, Call], Any], list[str]] = {
    Builder.mapping: [*_MAPPINGS],
    Builder.plain_value: [
        "builtins.set", "builtins.frozenset", "builtins.complex", "torch.Size", "torch.device",
    ],
    Builder.tensor: [
        "torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2",
        "torch._utils._rebuild_tensor_v3", "torch._tensor._rebuild_from_type_v2",
        "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state",
        "torch.nn.parameter.Parameter",
    ],
    lambda _, call: build_bytes(call): ["builtins.bytes", "_codecs.encode"],
    lambda _, call: bytearray(build_bytes(call)): ["builtins.bytearray"],
    lambda _, call: build_dtype(call): ["numpy.dtype"],
    lambda _, call: build_array(call): [
        "numpy._core.multiarray._reconstruct", "numpy._core.multiarray.scalar",
        "numpy._core.numeric._frombuffer",
    ],
}  # fmt: skip
_BUILDERS = {name: builder for builder, names in _ALLOWED_CALLS.items() for name in names}
ALLOWED_NAMES = frozenset([*_BUILDERS, *_STORAGE_TYPES, *_DTYPES, "torch.Tensor", "numpy.ndarray"])
