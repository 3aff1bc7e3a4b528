"""Which functions are operators and elementwise methods of `Tensor`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.naming import is_from_pytorch, type_name
from engine.ops import (
    activation,
    arithmetic,
    comparison,
    conversion,
    exponential,
    products,
    rounding,
    selection,
    special,
    trigonometry,
)
from engine.ops.writes import with_in_place

if TYPE_CHECKING:
    from engine import Tensor


def _operator(function: Callable[..., Tensor], swap: bool = False) -> Callable[[Any, Any], Tensor]:
    def method(self: Any, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            if is_from_pytorch(other):
                raise TypeError(f"{function.__name__} cannot take {type_name(other)}.")
            return NotImplemented  # type: ignore[no-any-return]
        return function(other, self) if swap else function(self, other)

    return method


def _operator_pair(
    function: Callable[..., Tensor],
) -> tuple[Callable[[Any, Any], Tensor], ...]:
    return _operator(function), _operator(function, swap=True)


class Operators:
    """The operators of `Tensor`, and its methods that treat each element alone."""

    __slots__ = ()

    add, add_ = with_in_place(arithmetic.add)
    sub, sub_ = with_in_place(arithmetic.sub)
    mul, mul_ = with_in_place(arithmetic.mul)
    div, div_ = with_in_place(arithmetic.div)
    pow, pow_ = with_in_place(arithmetic.pow)
    neg, neg_ = with_in_place(arithmetic.neg)
    abs, abs_ = with_in_place(arithmetic.abs)
    sign, sign_ = with_in_place(arithmetic.sign)
    reciprocal, reciprocal_ = with_in_place(arithmetic.reciprocal)
    square, square_ = with_in_place(arithmetic.square)
    lerp, lerp_ = with_in_place(arithmetic.lerp)
    addcmul, addcmul_ = with_in_place(arithmetic.addcmul)
    addcdiv, addcdiv_ = with_in_place(arithmetic.addcdiv)
    float_power = arithmetic.float_power
    subtract, multiply, divide, true_divide = sub, mul, div, div
    negative, absolute, sgn = neg, abs, sign

    floor, floor_ = with_in_place(rounding.floor)
    ceil, ceil_ = with_in_place(rounding.ceil)
    trunc, trunc_ = with_in_place(rounding.trunc)
    round, round_ = with_in_place(rounding.round)
    floor_divide, floor_divide_ = with_in_place(rounding.floor_divide)
    remainder, remainder_ = with_in_place(rounding.remainder)
    fmod, fmod_ = with_in_place(rounding.fmod)
    frac, frac_ = with_in_place(rounding.frac)

    sqrt, sqrt_ = with_in_place(exponential.sqrt)
    rsqrt, rsqrt_ = with_in_place(exponential.rsqrt)
    exp, exp_ = with_in_place(exponential.exp)
    expm1, expm1_ = with_in_place(exponential.expm1)
    log, log_ = with_in_place(exponential.log)
    log1p, log1p_ = with_in_place(exponential.log1p)
    log2, log2_ = with_in_place(exponential.log2)
    log10, log10_ = with_in_place(exponential.log10)
    exp2, exp2_ = with_in_place(exponential.exp2)
    logit, logit_ = with_in_place(exponential.logit)
    xlogy, xlogy_ = with_in_place(exponential.xlogy)
    ldexp, ldexp_ = with_in_place(exponential.ldexp)
    logaddexp = exponential.logaddexp
    logaddexp2 = exponential.logaddexp2

    erf, erf_ = with_in_place(special.erf)
    erfc, erfc_ = with_in_place(special.erfc)
    erfinv, erfinv_ = with_in_place(special.erfinv)
    lgamma, lgamma_ = with_in_place(special.lgamma)
    digamma, digamma_ = with_in_place(special.digamma)
    mvlgamma, mvlgamma_ = with_in_place(special.mvlgamma)

    sin, sin_ = with_in_place(trigonometry.sin)
    cos, cos_ = with_in_place(trigonometry.cos)
    tan, tan_ = with_in_place(trigonometry.tan)
    asin, asin_ = with_in_place(trigonometry.asin)
    acos, acos_ = with_in_place(trigonometry.acos)
    atan, atan_ = with_in_place(trigonometry.atan)
    atan2, atan2_ = with_in_place(trigonometry.atan2)
    sinh, sinh_ = with_in_place(trigonometry.sinh)
    cosh, cosh_ = with_in_place(trigonometry.cosh)
    asinh, asinh_ = with_in_place(trigonometry.asinh)
    acosh, acosh_ = with_in_place(trigonometry.acosh)
    atanh, atanh_ = with_in_place(trigonometry.atanh)
    hypot, hypot_ = with_in_place(trigonometry.hypot)
    sinc, sinc_ = with_in_place(trigonometry.sinc)
    deg2rad, deg2rad_ = with_in_place(trigonometry.deg2rad)
    rad2deg, rad2deg_ = with_in_place(trigonometry.rad2deg)
    arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2

    relu, relu_ = with_in_place(activation.relu)
    tanh, tanh_ = with_in_place(activation.tanh)
    sigmoid, sigmoid_ = with_in_place(activation.sigmoid)

    masked_fill, masked_fill_ = with_in_place(selection.masked_fill)
    clamp, clamp_ = with_in_place(selection.clamp)
    clamp_min, clamp_min_ = with_in_place(selection.clamp_min)
    clamp_max, clamp_max_ = with_in_place(selection.clamp_max)
    nan_to_num, nan_to_num_ = with_in_place(selection.nan_to_num)
    clip, clip_ = clamp, clamp_
    maximum = selection.maximum
    minimum = selection.minimum
    fmax = selection.fmax
    fmin = selection.fmin
    copysign = selection.copysign
    heaviside = selection.heaviside
    where = selection.where_method

    eq, eq_ = with_in_place(comparison.eq)
    ne, ne_ = with_in_place(comparison.ne)
    lt, lt_ = with_in_place(comparison.lt)
    le, le_ = with_in_place(comparison.le)
    gt, gt_ = with_in_place(comparison.gt)
    ge, ge_ = with_in_place(comparison.ge)
    logical_not, logical_not_ = with_in_place(comparison.logical_not)
    logical_and, logical_and_ = with_in_place(comparison.logical_and)
    logical_or, logical_or_ = with_in_place(comparison.logical_or)
    logical_xor, logical_xor_ = with_in_place(comparison.logical_xor)
    bitwise_not, bitwise_not_ = with_in_place(comparison.bitwise_not)
    bitwise_and, bitwise_and_ = with_in_place(comparison.bitwise_and)
    bitwise_or, bitwise_or_ = with_in_place(comparison.bitwise_or)
    bitwise_xor, bitwise_xor_ = with_in_place(comparison.bitwise_xor)
    not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge
    signbit = comparison.signbit
    isposinf = comparison.isposinf
    isneginf = comparison.isneginf
    isnan = comparison.isnan
    isinf = comparison.isinf
    isfinite = comparison.isfinite
    isclose = comparison.isclose
    allclose = comparison.allclose
    equal = comparison.equal

    __neg__ = arithmetic.neg
    __pos__ = conversion.to
    __abs__ = arithmetic.abs
    __invert__ = comparison.bitwise_not
    # As in PyTorch's graphs, the tensor is the first input of `2 + x` and of `2 * x`.
    __add__ = __radd__ = _operator(arithmetic.add)
    __mul__ = __rmul__ = _operator(arithmetic.mul)
    __sub__, __rsub__ = _operator_pair(arithmetic.sub)
    __truediv__, __rtruediv__ = _operator_pair(arithmetic.div)
    __floordiv__, __rfloordiv__ = _operator_pair(rounding.floor_divide)
    __mod__, __rmod__ = _operator_pair(rounding.remainder)
    __pow__, __rpow__ = _operator_pair(arithmetic.pow)
    __matmul__, __rmatmul__ = _operator_pair(products.matmul)
    __and__, __rand__ = _operator_pair(comparison.bitwise_and)
    __or__, __ror__ = _operator_pair(comparison.bitwise_or)
    __xor__, __rxor__ = _operator_pair(comparison.bitwise_xor)
    __lshift__, __rlshift__ = _operator_pair(comparison.bitwise_left_shift)
    __rshift__, __rrshift__ = _operator_pair(comparison.bitwise_right_shift)
    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = add_, sub_, mul_, div_, pow_
    __ifloordiv__, __imod__ = floor_divide_, remainder_
    __iand__, __ior__, __ixor__ = bitwise_and_, bitwise_or_, bitwise_xor_
    __eq__ = _operator(comparison.eq)  # type: ignore[assignment]
    __ne__ = _operator(comparison.ne)  # type: ignore[assignment]
    __lt__ = _operator(comparison.lt)
    __le__ = _operator(comparison.le)
    __gt__ = _operator(comparison.gt)
    __ge__ = _operator(comparison.ge)


_OPERANDS = (Operators, float, int, np.ndarray, np.generic)
