"""SIMD vectors of `LANES` floats: moving them to and from memory, and NumPy's functions of them.

LLVM turns these into the instructions of whichever processor it finds.
"""

import math
from typing import Any

from llvmlite import ir

from engine.kernels.compiled.tracing import (
    BYTE,
    FEATURES,
    FLOAT,
    INT,
    INT32,
    LANES,
    VECTOR,
    Bytes,
    Floats,
    Ints,
    Symbol,
    Vector,
    builder,
    call,
    common_type,
    convert,
    helper,
    inline,
    variable,
    when,
)

AHEAD = 1024
"""How many floats ahead a pass over memory prefetches. Unaided, a core asks for too few."""

_INTS, _BYTES = ir.VectorType(INT32, LANES), ir.VectorType(BYTE, LANES)
_HAS_QUICK_MASKS = "avx512bw" in FEATURES


@helper
def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // LANES) * LANES


# Memory


@inline
def is_given(pointer: Any) -> bool:
    """Whether a pointer came from an array, and not from None."""
    return Symbol(builder().ptrtoint(pointer.value, INT)) != 0  # type: ignore[no-any-return]


@inline
def no_array() -> Floats:
    """The pointer that None gives."""
    return Symbol(FLOAT.as_pointer()(None))


@inline
def as_ints(pointer: Floats) -> Ints:
    """The same memory, as integers that each take the room of two floats."""
    return Symbol(builder().bitcast(pointer.value, INT.as_pointer()))


def _access(pointer: Any, kind: ir.VectorType, count: Any, value: ir.Value = None) -> ir.Value:
    """Load a vector, or store `value`. Lanes from `count` on touch no memory, and load as 0."""
    address = builder().bitcast(pointer.value, kind.as_pointer())

    def whole() -> ir.Value:
        if value is None:
            return builder().load(address, align=1)
        builder().store(value, address, align=1)
        return value

    def part() -> ir.Value:
        lanes = Symbol(_INTS(list(range(LANES))))
        mask, size = (lanes < minimum(count, LANES)).value, "i8" if kind == _BYTES else "f32"
        if value is None:
            name = f"masked.load.v{LANES}{size}.p0"
            return call(name, kind, address, INT32(1), mask, kind(None)).value
        call(f"masked.store.v{LANES}{size}.p0", ir.VoidType(), value, address, INT32(1), mask)
        return value

    if count is None:
        return whole()
    if _HAS_QUICK_MASKS:
        return part()
    result = variable(Symbol(kind(None)), kind)
    with when(count >= LANES):
        result[0] = Symbol(whole())
    with when((count > 0) & (count < LANES)):
        result[0] = Symbol(part())
    return result[0].value


@inline
def load(pointer: Floats, count: int) -> Vector:
    """The next `count` floats, or as many as fit. Other lanes are 0."""
    return Symbol(_access(pointer, VECTOR, count))


@inline
def store(pointer: Floats, vector: Vector, count: int) -> None:
    """Write the first `count` lanes, or all of them."""
    _access(pointer, VECTOR, count, convert(vector, VECTOR))


@inline
def load_all(pointer: Floats) -> Vector:
    return Symbol(_access(pointer, VECTOR, None))


@inline
def store_all(pointer: Floats, vector: Vector) -> None:
    _access(pointer, VECTOR, None, convert(vector, VECTOR))


@inline
def load_bytes(pointer: Bytes, count: int) -> Vector:
    """`load`, from unsigned bytes."""
    return Symbol(builder().uitofp(_access(pointer, _BYTES, count), VECTOR))


@inline
def store_bytes(pointer: Bytes, vector: Vector, count: int) -> None:
    """`store`, for whole numbers from 0 to 255."""
    _access(pointer, _BYTES, count, builder().trunc(builder().fptosi(vector.value, _INTS), _BYTES))


@inline
def prefetch(pointer: Floats) -> None:
    """Start to bring a line into the second cache. Any address is harmless."""
    call("prefetch.p0", ir.VoidType(), pointer.value, INT32(0), INT32(2), INT32(1))


@helper
def prefetch_range(pointer: Floats, start: int, stop: int) -> None:
    for i in range(start, stop, 16):
        prefetch(pointer + i)


# Lanes


@inline
def full(value: float) -> Vector:
    return Symbol(convert(value, VECTOR))


@inline
def first_lanes(vector: Vector, count: int, fill: float) -> Vector:
    """The vector with `fill` in every lane from `count` on."""
    return where(Symbol(_INTS(list(range(LANES)))) < minimum(count, LANES), vector, fill)


def shuffle(a: Vector, b: Vector, lanes: list[int]) -> Vector:
    """These lanes of `a` and `b` put end to end."""
    return Symbol(builder().shuffle_vector(a.value, b.value, _INTS(lanes)))


def _across_lanes(combine: Any, vector: Vector) -> Vector:
    for bit in reversed(range(LANES.bit_length() - 1)):
        partners = [lane ^ (1 << bit) for lane in range(LANES)]
        vector = combine(vector, shuffle(vector, vector, partners))
    return vector


@inline
def lane_sum(vector: Vector) -> Vector:
    """The sum of the lanes, in every lane."""
    return _across_lanes(lambda a, b: a + b, vector)


@inline
def lane_max(vector: Vector) -> Vector:
    """The largest lane, in every lane."""
    return _across_lanes(maximum, vector)


# NumPy's functions


def where(condition: Any, a: Any, b: Any) -> Any:
    is_vector = isinstance(condition.value.type, ir.VectorType)
    kind = VECTOR if is_vector else common_type(a, b)
    return Symbol(builder().select(condition.value, convert(a, kind), convert(b, kind)))


def minimum(a: Any, b: Any) -> Any:
    """The smaller of the two, or `a` if either is NaN."""
    return where(a > b, b, a)


@inline
def maximum(a: Vector, b: Vector) -> Vector:
    """The larger of the two, or NaN if either is."""
    return where((a > b) | (a != a), a, b)


def _unary(name: str, x: Vector, *others: Vector) -> Vector:
    return call(f"{name}.v{LANES}f32", VECTOR, x.value, *(other.value for other in others))


@inline
def sqrt(x: Vector) -> Vector:
    return _unary("sqrt", x)


def _polynomial(x: Vector, coefficients: list[float]) -> Vector:
    """c₀ + c₁ x + c₂ x² + …"""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _split_exponential(x: Vector) -> tuple[Vector, Any]:
    """Write exp(x) as (1 + fraction) · 2ⁿ. Return the fraction, and n as an exponent's bits."""
    # Adding this leaves no bits for a fraction, so it rounds, and n is in the lowest bits.
    rounder, ln2_high = 1.5 * 2**23, 355 / 512
    shifted = x * math.log2(math.e) + rounder
    n = shifted - rounder
    rest = x - n * ln2_high - n * (math.log(2) - ln2_high)  # The first product is exact.
    series = _polynomial(rest, [1 / math.factorial(power) for power in range(2, 8)])
    exponent = builder().shl(builder().bitcast(shifted.value, _INTS), convert(23, _INTS))
    return rest * rest * series + rest, exponent


def _scale(x: Vector, exponent: Any) -> Vector:
    bits = builder().add(builder().bitcast(x.value, _INTS), exponent)
    return Symbol(builder().bitcast(bits, VECTOR))


@inline
def exp(x: Vector) -> Vector:
    """Results below the smallest normal float are 0, since subnormal ones are slow to use."""
    fraction, exponent = _split_exponential(x)
    inside = where(x < -87.33, 0, _scale(1 + fraction, exponent))
    return where(x <= 88.72283, inside, x + math.inf)


@inline
def tanh(x: Vector) -> Vector:
    """e / (e + 2), where e = exp(2 |x|) − 1 is found without cancellation."""
    fraction, exponent = _split_exponential(2 * minimum(_unary("fabs", x), 10))
    power = _scale(full(1), exponent)
    e = power * fraction + (power - 1)
    return _unary("copysign", e / (e + 2), x)


def erf(x: Vector) -> Vector:
    """Formula 7.1.26 of Abramowitz and Stegun. Its error, 1.5e-7, is absolute, not relative."""
    t = 1 / (1 + 0.3275911 * _unary("fabs", x))
    series = _polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    return _unary("copysign", 1 - t * series * exp(-(x * x)), x)


@inline
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(-x))
