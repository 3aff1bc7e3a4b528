"""Kernels in CUDA C++, for what `cupy.fuse` cannot say: computed indices, and many arrays at once.

A kernel is only a body. Its arguments are given by name, and declared from their values:

    an array         a view: x(i, j) is an element, whatever the strides, and x.shape[0] a size
    an int, a float  long long, double
    a pair of ints   pair.y and pair.x

`T` is the element type of the first argument. A thread knows its number, `thread`, out of
`threads`, and `FOR_EACH(i, count)` gives it its share of the indices below `count`. Threads never
wait for each other, which lets the tests run a kernel on the CPU one thread after another.
"""

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from engine import backend
from engine.backend import ArrayModule

Arguments: TypeAlias = Mapping[str, Any]
_Signature: TypeAlias = tuple[tuple[str, Any], ...]
"""Each argument's name, with its type or, for an array, its dtype and number of dimensions."""

BLOCK_SIZE = 256
_MAX_BLOCKS = 4096  # Enough to fill any GPU. Beyond it, each thread takes more indices.
_MAX_ARGUMENT_BYTES = 4096  # CUDA's limit.

_C_TYPES = {
    "b1": "bool", "i1": "signed char", "i2": "short", "i4": "int", "i8": "long long",
    "u1": "unsigned char", "u2": "unsigned short", "u4": "unsigned int",
    "u8": "unsigned long long", "f4": "float", "f8": "double",
}  # fmt: skip
_PLAIN_TYPES = {int: ("long long", "q"), float: ("double", "d"), tuple: ("Pair", "2q")}
"""The type in C++, and the format for `struct`. All fields have 8 bytes, so there is no padding."""

_PRELUDE = """
typedef long long Index;
struct Pair { Index y, x; };

template <typename Element, int N> struct View {
    Element* data;
    Index shape[N], strides[N];

    template <typename... Indices> __device__ Element& operator()(Indices... indices) const {
        static_assert(sizeof...(Indices) == N, "one index for each dimension");
        const Index at[] = {indices...};
        Index offset = 0;
        for (int dim = 0; dim < N; ++dim) offset += at[dim] * strides[dim];
        return data[offset];
    }
};

// Take the innermost coordinate off a flat index.
__device__ inline Index peel(Index& flat, Index size) {
    const Index coordinate = flat % size;
    flat /= size;
    return coordinate;
}

#define FOR_EACH(i, count) for (Index i = thread; i < (count); i += threads)
"""


def c_type(dtype: np.dtype[Any]) -> str:
    return _C_TYPES[dtype.str[1:]]


@dataclass(frozen=True)
class Kernel:
    """A kernel's body, and any `helpers` that it calls. Each signature is compiled on first use."""

    name: str
    body: str
    helpers: str = ""

    def __call__(self, threads: int, /, **arguments: Any) -> None:
        """Launch about `threads` threads: rounded up to whole blocks, and no more than help."""
        self.run_all(threads, [arguments])

    def run_all(self, threads: int, calls: Sequence[Arguments]) -> None:
        """Make several calls, in no particular order, with as many in each launch as fit.

        The calls travel as the launch's own argument, so nothing is uploaded.
        """
        groups: defaultdict[_Signature, list[Arguments]] = defaultdict(list)
        for call in calls if threads else ():
            groups[tuple([(name, _kind(value)) for name, value in call.items()])].append(call)
        blocks = min(-(-threads // BLOCK_SIZE), _MAX_BLOCKS)
        for signature, group in groups.items():
            layout = _layout(signature)
            capacity = _MAX_ARGUMENT_BYTES // layout.size if len(calls) > 1 else 1
            compiled = _compiled(backend.cupy, self, signature, capacity)
            for start in range(0, len(group), capacity):
                rows = [layout.pack(*_fields(call)) for call in group[start : start + capacity]]
                table = b"".join(rows).ljust(capacity * layout.size, b"\0")
                # CuPy passes a NumPy array of one element by value.
                by_value = np.frombuffer(table, f"V{len(table)}")
                compiled((blocks, len(rows)), (BLOCK_SIZE,), (by_value,))


def _kind(value: Any) -> Any:
    return type(value) if type(value) in _PLAIN_TYPES else (value.dtype, value.ndim)


def _fields(call: Arguments) -> list[float]:
    fields: list[float] = []
    for value in call.values():
        if type(value) not in _PLAIN_TYPES:
            fields += value.data.ptr, *value.shape, *[n // value.itemsize for n in value.strides]
        else:
            fields += value if type(value) is tuple else (value,)
    return fields


def _declaration(kind: Any) -> tuple[str, str]:
    if kind in _PLAIN_TYPES:
        return _PLAIN_TYPES[kind]
    dtype, ndim = kind
    return f"View<{c_type(dtype)}, {ndim}>", f"Q{2 * ndim}q"


@cache
def _layout(signature: _Signature) -> struct.Struct:
    return struct.Struct("=" + "".join(_declaration(kind)[1] for _, kind in signature))


@cache
def _compiled(xp: ArrayModule, kernel: Kernel, signature: _Signature, capacity: int) -> Any:
    fields = " ".join(f"{_declaration(kind)[0]} {name};" for name, kind in signature)
    loads = " ".join(
        f"const auto {name} = table.calls[blockIdx.y].{name};" for name, _ in signature
    )
    first_dtype, _ = signature[0][1]
    source = f"""{_PRELUDE}
typedef {c_type(first_dtype)} T;
{kernel.helpers}
struct Call {{ {fields} }};
struct Table {{ Call calls[{capacity}]; }};

extern "C" __global__ void engine_{kernel.name}(const Table table) {{
    const Index thread = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    const Index threads = Index(gridDim.x) * blockDim.x;
    {loads}
    {kernel.body}
}}
"""
    return xp.RawKernel(source, f"engine_{kernel.name}")
