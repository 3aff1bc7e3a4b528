"""One operation on each of many tensors, which a GPU does in one launch. None is recorded."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

from engine import backend
from engine._tensor import Tensor
from engine.autograd import no_grad
from engine.autograd.graph import wrap
from engine.autograd.views import check_writable
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import batched, one_kernel
from engine.kernels.gpu import batching


def are_on_gpu(tensors: Sequence[Tensor]) -> bool:
    return backend.cupy is not None and bool(tensors) and all(x.is_cuda for x in tensors)


@one_kernel
def _copy(xp: ArrayModule, out: Array, x: Array) -> None:
    out[...] = x


@one_kernel
def _subtract(xp: ArrayModule, out: Array, a: Array, b: Array) -> None:
    out[...] = a - b


@one_kernel
def _multiply(xp: ArrayModule, x: Array, factor: Array) -> None:
    x *= factor


@one_kernel
def _clamp(xp: ArrayModule, x: Array, low: float, high: float) -> None:
    x[...] = xp.minimum(xp.maximum(x, low), high)


def _call_all(rule: Callable[..., object], calls: Iterable[Sequence[Any]]) -> None:
    batched(lambda: [rule(*arguments) for arguments in calls])


def _into_new(rule: Callable[..., None], *operands: Sequence[Tensor]) -> list[Tensor]:
    arrays = [[tensor._array for tensor in tensors] for tensors in operands]
    results = [backend.cupy.empty(x.shape, x.dtype) for x in arrays[0]]
    _call_all(rule, zip(results, *arrays, strict=True))
    return [wrap(result) for result in results]


def _in_place(op: str, rule: Callable[..., None], tensors: Sequence[Tensor], *rest: Any) -> None:
    for tensor in tensors:
        check_writable(op, tensor, recorded=False)
    _call_all(rule, [(tensor._array, *rest) for tensor in tensors])
    for tensor in tensors:
        tensor._version.count += 1


def clone(tensors: Sequence[Tensor]) -> list[Tensor]:
    if are_on_gpu(tensors):
        return _into_new(_copy, tensors)
    return [tensor.detach().clone() for tensor in tensors]


def sub(tensors: Sequence[Tensor], others: Sequence[Tensor]) -> list[Tensor]:
    """Subtract from each tensor another of its shape, dtype and device."""
    if are_on_gpu(tensors):
        return _into_new(_subtract, tensors, others)
    return [a.detach() - b.detach() for a, b in zip(tensors, others, strict=True)]


def mul_(tensors: Sequence[Tensor], factor: Tensor) -> None:
    """Multiply each tensor, in place, by one without dimensions."""
    with no_grad():
        if are_on_gpu([factor, *tensors]):
            _in_place("mul_", _multiply, tensors, factor._array)
        else:
            for tensor in tensors:
                tensor.mul_(factor.to(tensor.device))


def clamp_(tensors: Sequence[Tensor], low: float, high: float) -> None:
    with no_grad():
        if are_on_gpu(tensors):
            _in_place("clamp_", _clamp, tensors, float(low), float(high))
        else:
            for tensor in tensors:
                tensor.clamp_(low, high)


def join_as_float64(tensors: Sequence[Tensor]) -> Tensor:
    """The elements of tensors on the GPU, one after another in a vector."""
    ends = list(accumulate(tensor.numel() for tensor in tensors))
    joined = backend.cupy.empty(ends[-1], "float64")
    pairs = zip(tensors, ends, strict=True)
    _call_all(_copy, [(joined[end - x.numel() : end], x._array.reshape(-1)) for x, end in pairs])
    return wrap(joined)


def squared_distances(pairs: Sequence[tuple[Tensor, Tensor | None]]) -> Tensor:
    """Σ (a − b)² for each pair (a, b) on the GPU, as a vector of float64. None stands for zero."""
    arrays = [(a._array, None if b is None else b._array) for a, b in pairs]
    return wrap(batching.squared_distances(arrays))
