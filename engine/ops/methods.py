"""Which functions are also methods and operators of `Tensor`. Nothing is defined here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from engine import dtypes
from engine.ops import (
    activation,
    arithmetic,
    assembly,
    comparison,
    conversion,
    creation,
    exponential,
    extremes,
    gather,
    indexing,
    products,
    random,
    reduction,
    rounding,
    selection,
    softmax,
    statistics,
    trigonometry,
    views,
    writes,
)
from engine.ops.writes import in_place, in_place_view

if TYPE_CHECKING:
    from engine import Tensor


def _operator(function: Callable[..., Tensor], swap: bool = False) -> Callable[[Any, Any], Tensor]:
    def method(self: Any, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        return function(other, self) if swap else function(self, other)

    return method


def _operator_pair(
    function: Callable[..., Tensor],
) -> tuple[Callable[[Any, Any], Tensor], ...]:
    return _operator(function), _operator(function, swap=True)


def _with_in_place(function: Callable[..., Tensor]) -> tuple[Callable[..., Tensor], ...]:
    return function, in_place(function)


class Methods:
    """The mathematical methods and operators of `Tensor`."""

    __slots__ = ()

    add, add_ = _with_in_place(arithmetic.add)
    sub, sub_ = _with_in_place(arithmetic.sub)
    mul, mul_ = _with_in_place(arithmetic.mul)
    div, div_ = _with_in_place(arithmetic.div)
    pow, pow_ = _with_in_place(arithmetic.pow)
    neg, neg_ = _with_in_place(arithmetic.neg)
    abs, abs_ = _with_in_place(arithmetic.abs)
    sign, sign_ = _with_in_place(arithmetic.sign)
    reciprocal, reciprocal_ = _with_in_place(arithmetic.reciprocal)
    square, square_ = _with_in_place(arithmetic.square)
    lerp, lerp_ = _with_in_place(arithmetic.lerp)
    addcmul, addcmul_ = _with_in_place(arithmetic.addcmul)
    addcdiv, addcdiv_ = _with_in_place(arithmetic.addcdiv)

    floor, floor_ = _with_in_place(rounding.floor)
    ceil, ceil_ = _with_in_place(rounding.ceil)
    trunc, trunc_ = _with_in_place(rounding.trunc)
    round, round_ = _with_in_place(rounding.round)
    floor_divide, floor_divide_ = _with_in_place(rounding.floor_divide)
    remainder, remainder_ = _with_in_place(rounding.remainder)

    sqrt, sqrt_ = _with_in_place(exponential.sqrt)
    rsqrt, rsqrt_ = _with_in_place(exponential.rsqrt)
    exp, exp_ = _with_in_place(exponential.exp)
    expm1, expm1_ = _with_in_place(exponential.expm1)
    log, log_ = _with_in_place(exponential.log)
    log1p, log1p_ = _with_in_place(exponential.log1p)
    log2, log2_ = _with_in_place(exponential.log2)
    log10, log10_ = _with_in_place(exponential.log10)
    erf, erf_ = _with_in_place(exponential.erf)

    sin, sin_ = _with_in_place(trigonometry.sin)
    cos, cos_ = _with_in_place(trigonometry.cos)
    tan, tan_ = _with_in_place(trigonometry.tan)
    asin, asin_ = _with_in_place(trigonometry.asin)
    acos, acos_ = _with_in_place(trigonometry.acos)
    atan, atan_ = _with_in_place(trigonometry.atan)
    atan2, atan2_ = _with_in_place(trigonometry.atan2)
    sinh, sinh_ = _with_in_place(trigonometry.sinh)
    cosh, cosh_ = _with_in_place(trigonometry.cosh)

    relu, relu_ = _with_in_place(activation.relu)
    tanh, tanh_ = _with_in_place(activation.tanh)
    sigmoid, sigmoid_ = _with_in_place(activation.sigmoid)
    log_softmax = softmax.log_softmax
    softmax = softmax.softmax

    masked_fill, masked_fill_ = _with_in_place(selection.masked_fill)
    clamp, clamp_ = _with_in_place(selection.clamp)
    clamp_min, clamp_min_ = _with_in_place(selection.clamp_min)
    clamp_max, clamp_max_ = _with_in_place(selection.clamp_max)
    nan_to_num, nan_to_num_ = _with_in_place(selection.nan_to_num)
    clip, clip_ = clamp, clamp_
    maximum = selection.maximum
    minimum = selection.minimum
    where = selection.where_method

    eq, eq_ = _with_in_place(comparison.eq)
    ne, ne_ = _with_in_place(comparison.ne)
    lt, lt_ = _with_in_place(comparison.lt)
    le, le_ = _with_in_place(comparison.le)
    gt, gt_ = _with_in_place(comparison.gt)
    ge, ge_ = _with_in_place(comparison.ge)
    logical_not, logical_not_ = _with_in_place(comparison.logical_not)
    logical_and, logical_and_ = _with_in_place(comparison.logical_and)
    logical_or, logical_or_ = _with_in_place(comparison.logical_or)
    logical_xor, logical_xor_ = _with_in_place(comparison.logical_xor)
    isnan = comparison.isnan
    isinf = comparison.isinf
    isfinite = comparison.isfinite
    isclose = comparison.isclose
    allclose = comparison.allclose
    equal = comparison.equal

    sum = reduction.sum
    mean = reduction.mean
    prod = reduction.prod
    logsumexp = reduction.logsumexp
    count_nonzero = reduction.count_nonzero
    any = reduction.any
    all = reduction.all
    cumsum, cumsum_ = _with_in_place(reduction.cumsum)
    sum_to_size = reduction.sum_to_size

    var = statistics.var
    std = statistics.std
    norm = statistics.norm

    max = extremes.max
    min = extremes.min
    amax = extremes.amax
    amin = extremes.amin
    argmax = extremes.argmax
    argmin = extremes.argmin
    sort = extremes.sort
    argsort = extremes.argsort
    topk = extremes.topk

    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    addmm, addmm_ = _with_in_place(products.addmm)

    view = views.view
    view_as = views.view_as
    reshape = views.reshape
    reshape_as = views.reshape_as
    flatten = views.flatten
    squeeze, squeeze_ = views.squeeze, in_place_view(views.squeeze)
    unsqueeze, unsqueeze_ = views.unsqueeze, in_place_view(views.unsqueeze)
    transpose, transpose_ = views.transpose, in_place_view(views.transpose)
    t, t_ = views.t, in_place_view(views.t)
    permute = views.permute
    expand = views.expand
    expand_as = views.expand_as
    narrow = views.narrow
    split = views.split_method
    chunk = views.chunk
    unbind = views.unbind
    select = views.select
    unflatten = views.unflatten
    movedim = views.movedim
    T = property(views.reverse_dims)
    mT = property(views.transpose_matrices)

    repeat = assembly.repeat
    repeat_interleave = assembly.repeat_interleave
    flip = assembly.flip
    roll = assembly.roll
    diag = assembly.diag
    tril, tril_ = _with_in_place(assembly.tril)
    triu, triu_ = _with_in_place(assembly.triu)

    index_select = gather.index_select
    masked_select = gather.masked_select
    nonzero = gather.nonzero
    bincount = gather.bincount
    take = gather.take
    scatter, scatter_ = _with_in_place(gather.scatter)
    scatter_add, scatter_add_ = _with_in_place(gather.scatter_add)
    gather = gather.gather

    copy_ = writes.copy_
    fill_ = writes.fill_
    zero_ = writes.zero_
    uniform_ = random.uniform_
    normal_ = random.normal_
    random_ = random.random_
    exponential_ = random.exponential_
    cauchy_ = random.cauchy_
    geometric_ = random.geometric_
    log_normal_ = random.log_normal_
    bernoulli = random.bernoulli
    bernoulli_ = random.bernoulli_
    multinomial = random.multinomial

    new_tensor = creation.new_variant(creation.tensor)
    new_empty = creation.new_variant(creation.empty)
    new_zeros = creation.new_variant(creation.zeros)
    new_ones = creation.new_variant(creation.ones)
    new_full = creation.new_variant(creation.full)

    clone = conversion.clone
    contiguous = conversion.contiguous
    to = conversion.to
    cpu = conversion.cpu
    cuda = conversion.cuda
    type = conversion.tensor_type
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
    __pos__ = conversion.to
    __abs__ = arithmetic.abs
    __invert__ = comparison.bitwise_not
    __add__, __radd__ = _operator_pair(arithmetic.add)
    __sub__, __rsub__ = _operator_pair(arithmetic.sub)
    __mul__, __rmul__ = _operator_pair(arithmetic.mul)
    __truediv__, __rtruediv__ = _operator_pair(arithmetic.div)
    __floordiv__, __rfloordiv__ = _operator_pair(rounding.floor_divide)
    __mod__, __rmod__ = _operator_pair(rounding.remainder)
    __pow__, __rpow__ = _operator_pair(arithmetic.pow)
    __matmul__, __rmatmul__ = _operator_pair(products.matmul)
    __and__, __rand__ = _operator_pair(comparison.bitwise_and)
    __or__, __ror__ = _operator_pair(comparison.bitwise_or)
    __xor__, __rxor__ = _operator_pair(comparison.bitwise_xor)
    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = add_, sub_, mul_, div_, pow_
    __ifloordiv__, __imod__ = floor_divide_, remainder_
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
