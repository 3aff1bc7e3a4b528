"""Which functions are also methods and operators of `Tensor`. Nothing is defined here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from engine import dtypes
from engine.ops import (
    activation,
    arithmetic,
    comparison,
    conversion,
    creation,
    extremes,
    indexing,
    products,
    random,
    reduction,
    selection,
    transcendental,
    views,
    writes,
)
from engine.ops.writes import in_place, rebinding

if TYPE_CHECKING:
    from engine import Tensor


def _operator(function: Callable[..., Tensor], swap: bool = False) -> Callable[[Any, Any], Tensor]:
    def method(self: Any, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        return function(other, self) if swap else function(self, other)

    return method


def _both_ways(function: Callable[..., Tensor]) -> tuple[Callable[[Any, Any], Tensor], ...]:
    return _operator(function), _operator(function, swap=True)


def _and_in_place(function: Callable[..., Tensor]) -> tuple[Callable[..., Tensor], ...]:
    return function, in_place(function)


class Methods:
    __slots__ = ()

    add, add_ = _and_in_place(arithmetic.add)
    sub, sub_ = _and_in_place(arithmetic.sub)
    mul, mul_ = _and_in_place(arithmetic.mul)
    div, div_ = _and_in_place(arithmetic.div)
    pow, pow_ = _and_in_place(arithmetic.pow)
    neg, neg_ = _and_in_place(arithmetic.neg)
    abs, abs_ = _and_in_place(arithmetic.abs)
    sign, sign_ = _and_in_place(arithmetic.sign)

    sqrt, sqrt_ = _and_in_place(transcendental.sqrt)
    exp, exp_ = _and_in_place(transcendental.exp)
    log, log_ = _and_in_place(transcendental.log)

    relu, relu_ = _and_in_place(activation.relu)
    tanh, tanh_ = _and_in_place(activation.tanh)
    sigmoid, sigmoid_ = _and_in_place(activation.sigmoid)
    softmax = activation.softmax
    log_softmax = activation.log_softmax

    masked_fill, masked_fill_ = _and_in_place(selection.masked_fill)

    eq, eq_ = _and_in_place(comparison.eq)
    ne, ne_ = _and_in_place(comparison.ne)
    lt, lt_ = _and_in_place(comparison.lt)
    le, le_ = _and_in_place(comparison.le)
    gt, gt_ = _and_in_place(comparison.gt)
    ge, ge_ = _and_in_place(comparison.ge)
    logical_not, logical_not_ = _and_in_place(comparison.logical_not)
    isnan = comparison.isnan
    equal = comparison.equal

    sum = reduction.sum
    mean = reduction.mean
    sum_to_size = reduction.sum_to_size

    max = extremes.max
    min = extremes.min
    amax = extremes.amax
    amin = extremes.amin
    argmax = extremes.argmax
    argmin = extremes.argmin

    matmul = products.matmul
    mm = products.mm

    view = views.view
    view_as = views.view_as
    reshape = views.reshape
    reshape_as = views.reshape_as
    flatten = views.flatten
    squeeze, squeeze_ = views.squeeze, rebinding(views.squeeze)
    unsqueeze, unsqueeze_ = views.unsqueeze, rebinding(views.unsqueeze)
    transpose, transpose_ = views.transpose, rebinding(views.transpose)
    t, t_ = views.t, rebinding(views.t)
    permute = views.permute
    expand = views.expand
    expand_as = views.expand_as
    narrow = views.narrow
    split = views.split
    T = property(views.reverse_dims)
    mT = property(views.transpose_matrices)

    take = indexing.take

    copy_ = writes.copy_
    fill_ = writes.fill_
    zero_ = writes.zero_
    uniform_ = random.uniform_
    normal_ = random.normal_

    new_tensor = creation.new(creation.tensor)
    new_empty = creation.new(creation.empty)
    new_zeros = creation.new(creation.zeros)
    new_ones = creation.new(creation.ones)
    new_full = creation.new(creation.full)

    clone = conversion.clone
    contiguous = conversion.contiguous
    to = conversion.to
    cpu = conversion.cpu
    cuda = conversion.cuda
    type_as = conversion.type_as
    float = conversion.cast_to(dtypes.float32)
    double = conversion.cast_to(dtypes.float64)
    long = conversion.cast_to(dtypes.int64)
    int = conversion.cast_to(dtypes.int32)
    byte = conversion.cast_to(dtypes.uint8)
    bool = conversion.cast_to(dtypes.bool)

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem
    __neg__ = arithmetic.neg
    __abs__ = arithmetic.abs
    __invert__ = comparison.bitwise_not
    __add__, __radd__ = _both_ways(arithmetic.add)
    __sub__, __rsub__ = _both_ways(arithmetic.sub)
    __mul__, __rmul__ = _both_ways(arithmetic.mul)
    __truediv__, __rtruediv__ = _both_ways(arithmetic.div)
    __pow__, __rpow__ = _both_ways(arithmetic.pow)
    __matmul__, __rmatmul__ = _both_ways(products.matmul)
    __and__, __rand__ = _both_ways(comparison.bitwise_and)
    __or__, __ror__ = _both_ways(comparison.bitwise_or)
    __xor__, __rxor__ = _both_ways(comparison.bitwise_xor)
    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = add_, sub_, mul_, div_, pow_
    __iand__ = in_place(comparison.bitwise_and)
    __ior__ = in_place(comparison.bitwise_or)
    __ixor__ = in_place(comparison.bitwise_xor)
    __eq__ = _operator(comparison.eq)  # type: ignore[assignment]
    __ne__ = _operator(comparison.ne)  # type: ignore[assignment]
    __lt__ = _operator(comparison.lt)
    __le__ = _operator(comparison.le)
    __gt__ = _operator(comparison.gt)
    __ge__ = _operator(comparison.ge)


_OPERANDS = (Methods, float, int, np.ndarray, np.generic)
