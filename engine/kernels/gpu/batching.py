"""Working on many arrays in one launch, wherever in memory they lie.

The arrays are neither moved nor joined, so all their aliases stay valid.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from engine import backend
from engine.backend import Array
from engine.kernels.gpu.launch import BLOCK_SIZE, Arguments, Kernel
from engine.kernels.gpu.translation import Operand, Translation, translate

# Every array of a launch gets as many threads as the largest, so these limit the idle ones.
_MAX_THREADS, _MAX_SUMMING_THREADS = 2**16, 2**14
_TERMS_PER_THREAD = 64


class Call(NamedTuple):
    """A call of an in-place `one_kernel` rule, whose first argument has the whole shape."""

    rule: Callable[..., Any]
    arguments: tuple[Any, ...]


def run_batched(calls: Sequence[Call]) -> Sequence[Call]:
    """Make the calls of each rule together. Return those that must be made singly, in order."""
    translations = [translate(rule, tuple(map(_kind, arguments))) for rule, arguments in calls]
    if _share_written_memory(calls, translations):
        return calls
    groups: defaultdict[Kernel, list[Arguments]] = defaultdict(list)
    remaining = []
    for call, (kernel, _) in zip(calls, translations, strict=True):
        if (flat := _flatten(call.arguments)) is None:
            remaining.append(call)
        else:
            groups[kernel].append(flat)
    for kernel, group in groups.items():
        kernel.run_all(min(max(flat["a0"].size for flat in group), _MAX_THREADS), group)
    return remaining


def _is_array(value: Any) -> bool:
    return isinstance(value, backend.cupy.ndarray)


def _kind(value: Any) -> Operand | type | None:
    if _is_array(value):
        return Operand(value.dtype, not value.ndim)
    return None if value is None else float


def _flatten(arguments: Sequence[Any]) -> Arguments | None:
    """A call's arguments for its kernel, or None if an array cannot be viewed as a vector."""
    flat = {}
    for position, value in enumerate(arguments):
        if _is_array(value):
            is_vector = value.ndim == 1 or value.flags.c_contiguous
            if not is_vector or value.shape not in ((), arguments[0].shape):
                return None
            flat[f"a{position}"] = value if value.ndim == 1 else value.reshape(-1)
        elif value is not None:
            flat[f"a{position}"] = float(value)
    return flat


def _share_written_memory(calls: Iterable[Call], translations: Iterable[Translation]) -> bool:
    """Whether an array that is written overlaps another, so that the order of the calls matters."""
    spans = [
        (*_bounds(value), position in translation.written)
        for call, translation in zip(calls, translations, strict=True)
        for position, value in enumerate(call.arguments)
        if _is_array(value) and value.size
    ]
    end_of_any = end_of_written = 0
    for start, end, is_written in sorted(spans):
        if start < (end_of_any if is_written else end_of_written):
            return True
        end_of_any = max(end_of_any, end)
        end_of_written = end if is_written else end_of_written
    return False


def _bounds(array: Array) -> tuple[int, int]:
    """The lowest address of an array's memory, and the first one past it."""
    start = array.data.ptr
    if array.flags.c_contiguous:
        return start, start + array.nbytes
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    below, above = sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches)
    return start + below, start + above + array.itemsize


_sum_squares = Kernel(
    "sum_squares",
    """
    double sum = 0;
    FOR_EACH(i, x.shape[0]) {
        const double value = has_origin ? x(i) - origin(i) : x(i);
        sum += value * value;
    }
    partial_sums(thread) = sum;
    """,
)


def squared_distances(pairs: Sequence[tuple[Array, Array]]) -> Array:
    """Σ (x − origin)² for each pair (x, origin), added in float64. An origin of None is zero."""
    threads = min(max(x.size for x, _ in pairs) // _TERMS_PER_THREAD + 1, _MAX_SUMMING_THREADS)
    threads += -threads % BLOCK_SIZE
    partial_sums, calls = backend.cupy.empty((len(pairs), threads), "float64"), []
    for (x, origin), row in zip(pairs, partial_sums, strict=True):
        flat, has_origin = x.reshape(-1), int(origin is not None)
        origin = origin.reshape(-1) if has_origin else flat
        calls.append({"x": flat, "origin": origin, "has_origin": has_origin, "partial_sums": row})
    _sum_squares.run_all(threads, calls)
    return partial_sums.sum(1)
