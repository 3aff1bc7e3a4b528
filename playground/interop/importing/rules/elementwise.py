"""Arithmetic, activations and comparisons. What has no card of its own becomes a Formula.

A boolean tensor is a wire of ones and zeros.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isnan, prod
from typing import Any, NamedTuple

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, make_layer
from playground.interop.importing.cards import UnsupportedError, Value
from playground.interop.importing.rules.registry import RULES, require_defaults, rule
from playground.interop.importing.views import MIXES_SAMPLES, View

_LARGEST = 1e30
"""Stands for infinity, which a formula cannot hold. Softmax gives it a weight of exactly 0."""


class Scaled(NamedTuple):
    """Notes that a view is another times a number."""

    source: View
    factor: float


class RandomMask(NamedTuple):
    """A tensor whose values are `scale` with probability `keep`, and otherwise 0."""

    sizes: L.Shape
    batch_axis: int | None
    keep: float
    draw: object
    """Tells one draw from another."""
    scale: float = 1.0


class IsPadding(NamedTuple):
    """Notes that a mask is true where some ids have one value."""

    ids: View
    id: int


def as_number(operand: Any) -> float | None:
    """The operand, if it is a number or a constant of a single value."""
    if isinstance(operand, np.ndarray) and operand.size == 1:
        operand = operand.item()
    return float(operand) if isinstance(operand, int | float) else None


def broadcast(b: Builder, make: Callable[..., Value], *operands: Operand) -> View:
    """Lay operands out alike, in the order that the largest has, and give them to `make`."""
    views = [_with_axis(b, b.view(operand)) for operand in operands]
    views = [view.with_rank(max(x.rank for x in views)) for view in views]
    full = tuple(map(max, zip(*(view.sizes for view in views), strict=True)))
    batches = {view.batch for view in views} - {None}
    if len(batches) > 1:
        raise UnsupportedError(MIXES_SAMPLES)
    batch, views = next(iter(batches), None), [view.without_repeats() for view in views]
    sizes = tuple(map(max, zip(*(view.sizes for view in views), strict=True)))
    leader = max(views, key=lambda view: (bool(view.batch), prod(view.sizes)))
    kinds = [tuple(view.sizes[axis] == 1 for view in views) for axis in range(len(sizes))]
    groups = leader.groups((axis for axis, size in enumerate(sizes) if size > 1), kinds)
    value = make(*(b.arrange(view, groups) for view in views))
    return View.of(value, groups, sizes, batch).repeat(full)


def _with_axis(b: Builder, x: View) -> View:
    """A single id has no axis to lay out, so it first becomes a number."""
    if x.value.shape:
        return x
    zero = b.add_once(L.Constant(0.0, "1"))
    return replace(x, value=b.add_once(L.Formula("x + zero"), x.value, zero))


def formula(b: Builder, template: str, **operands: Any) -> View:
    """A Formula card. The template's names are those of the operands; numbers are written in."""
    numbers = {name: x for name, y in operands.items() if (x := as_number(y)) is not None}
    tensors = {
        name: _with_axis(b, b.view(x)) for name, x in operands.items() if name not in numbers
    }
    if all(view.value.spec.vocab_size for view in tensors.values()):
        # A formula turns ids into numbers of the type of another input.
        name = next(iter(numbers), "zero")
        template = template if numbers else f"({template}) + zero"
        tensors[name] = b.view(numbers.pop(name, 0.0))
    written = {name: _write(number) for name, number in numbers.items()}
    text = re.sub(r"\b[a-z_]\w*", lambda name: written.get(name[0], name[0]), template)
    layer = make_layer(L.Formula, expression=text)
    result = broadcast(b, partial(b.add, layer), *(tensors[name] for name in layer.inputs))
    return result.with_rank(max(np.ndim(operands[name]) for name in numbers)) if numbers else result


def _write(number: float) -> str:
    if isnan(number):
        raise UnsupportedError("uses NaN")
    text = repr(min(max(number, -_LARGEST), _LARGEST)).removesuffix(".0")
    return f"({text})" if number < 0 else text


def _merge(b: Builder, layer: L.Layer, sign: str, x: Any, y: Any) -> View:
    """An Add or a Multiply if both are tensors of numbers, and otherwise a Formula."""
    is_plain = (
        as_number(z) is None and not (isinstance(z, View) and z.value.spec.vocab_size)
        for z in (x, y)
    )
    if all(is_plain):
        return broadcast(b, partial(b.add, layer), x, y)
    x, y = (y, x) if as_number(x) is not None else (x, y)
    return formula(
        b, "y * x" if sign == "*" and as_number(y) is not None else f"x {sign} y", x=x, y=y
    )


def _changes_nothing(x: Any, y: Any, neutral: float) -> bool:
    if not (isinstance(x, View) and isinstance(y, int | float | np.ndarray)):
        return False
    pairs = zip(np.shape(y)[::-1], x.sizes[::-1], strict=False)
    fits = np.ndim(y) <= x.rank and all(size <= own for size, own in pairs)
    return fits and bool(np.all(np.equal(y, neutral)))


@rule("add")
def add(b: Builder, input: Any, other: Any, *, alpha: float = 1) -> View:
    other = other if alpha == 1 else mul(b, other, alpha)
    for x, y in ((input, other), (other, input)):
        if _changes_nothing(x, y, 0):
            return x  # type: ignore[no-any-return]
        if isinstance(y, np.ndarray) and _is_causal(x, np.isneginf(y) | (y < -1e8), y != 0):
            return _mask_later_steps(b, x)
    return _merge(b, L.Add(), "+", input, other)


@rule("sub subtract")
def sub(b: Builder, input: Any, other: Any, *, alpha: float = 1) -> View:
    return formula(b, "x - y", x=input, y=other if alpha == 1 else mul(b, other, alpha))


@rule("rsub")
def rsub(b: Builder, input: Any, other: Any) -> View:
    return sub(b, other, input)


@rule("mul multiply")
def mul(b: Builder, input: Any, other: Any) -> Any:
    for x, y in ((input, other), (other, input)):
        if isinstance(y, RandomMask):
            return RULES["masked"](b, x, y)
        if _changes_nothing(x, y, 1):
            return x
    x, y = (other, input) if as_number(input) is not None else (input, other)
    return _note_scaling(b, _merge(b, L.Multiply(), "*", x, y), x, as_number(y))


@rule("div truediv divide true_divide")
def div(b: Builder, input: Any, other: Any, *, rounding_mode: str | None = None) -> Any:
    require_defaults(rounding_mode=rounding_mode)
    number = as_number(other)
    if isinstance(input, RandomMask) and number:
        return input._replace(scale=input.scale / number)
    if _changes_nothing(input, other, 1):
        return input
    return _note_scaling(b, formula(b, "x / y", x=input, y=other), input, number and 1 / number)


@rule("rdiv")
def rdiv(b: Builder, input: Any, other: Any) -> Any:
    return div(b, other, input)


def _note_scaling(b: Builder, result: View, source: Any, factor: float | None) -> View:
    if factor and isinstance(source, View):
        b.origins[result] = Scaled(source, factor)
    return result


@rule("clamp clip")
def clamp(b: Builder, input: Operand, min: Any = None, max: Any = None) -> View:
    if (as_number(min), as_number(max)) == (0, 6):
        return b.apply(L.ReLU6(), b.view(input))
    template = "x" if min is None else "max(x, low)"
    bounds = {name: x for name, x in (("low", min), ("high", max)) if x is not None}
    return formula(b, template if max is None else f"min({template}, high)", x=input, **bounds)


@rule("hardtanh")
def hardtanh(
    b: Builder, input: Operand, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> View:
    return clamp(b, input, min_val, max_val)


@rule("eq")
def eq(b: Builder, input: Any, other: Any) -> View:
    result = formula(b, "where(abs(x - y) > 0, 0, 1)", x=input, y=other)
    if (id := as_number(other)) is not None and b.view(input).value.spec.vocab_size:
        b.origins[result] = IsPadding(input, int(id))
    return result


@rule("where")
def where(b: Builder, condition: Any, input: Any, other: Any) -> View:
    return formula(b, "where(mask > 0, x, y)", mask=condition, x=input, y=other)


@rule("masked_fill")
def masked_fill(b: Builder, input: Any, mask: Any, value: Any) -> View:
    if (as_number(value) or 0) < -1e8 and isinstance(mask, np.ndarray) and _is_causal(input, mask):
        return _mask_later_steps(b, input)
    return where(b, mask, value, input)


def hides_later_steps(mask: np.ndarray) -> bool:
    """Whether a mask is true just above the diagonal of its last two axes, which are square."""
    is_square = mask.ndim > 1 and mask.shape[-1] == mask.shape[-2] > 1
    return is_square and bool((mask == ~np.tri(mask.shape[-1], dtype=bool)).all())


def _is_causal(x: Any, *masks: np.ndarray) -> bool:
    fits = isinstance(x, View) and x.rank >= masks[0].ndim and x.sizes[-2:] == masks[0].shape[-2:]
    return fits and all(map(hides_later_steps, masks))


def _mask_later_steps(b: Builder, x: View) -> View:
    last = [[x.own_axis(-2)], [x.own_axis(-1)]]
    leading = [axis for axis in x.sample_axes if [axis] not in last]
    return b.apply(L.CausalMask(), x, [leading, *last] if leading else last)


@rule("softmax")
def softmax(
    b: Builder, input: Operand, dim: int | None = None, *_: Any,
    kind: type[L.Layer] = L.Softmax, _stacklevel: int = 3, dtype: object = None,
) -> View:  # fmt: skip
    x = b.view(input)
    axis = x.own_axis(int(x.rank not in (1, 3)) if dim is None else dim)
    groups = x.groups([axis])
    value, dim = b.arrange(x, groups), groups.index([axis]) + 1
    layer = make_layer(kind, dim=None if dim == value.spec.feature_axis else dim)
    return b.like(x, groups, b.add(layer, value))


@rule("softplus")
def softplus(b: Builder, input: Operand, beta: float = 1, threshold: float = 20) -> View:
    require_defaults(threshold=threshold < 15)  # Beyond that, it changes nothing in float32.
    return b.apply(make_layer(L.Softplus, beta=beta), b.view(input))


def _activation(kind: type[L.Layer]) -> Callable[..., View]:
    """The rule for a function that is a layer, and whose further arguments are its settings."""
    names = [setting.name for setting in kind.settings()]

    def convert(b: Builder, input: Operand, *args: Any, **kwargs: Any) -> View:
        settings = dict(zip(names, args, strict=False)) | kwargs
        settings = {name: settings[name] for name in names if name in settings}
        return b.apply(make_layer(kind, **settings), b.view(input))

    return convert


def _formula(template: str, *names: str, **defaults: float) -> Callable[..., View]:
    """The rule for a function whose arguments, after x, have these names."""

    def convert(b: Builder, input: Any, *args: Any, inplace: bool = False, **kwargs: Any) -> View:
        given = dict(zip((*names, *defaults), args, strict=False)) | kwargs
        require_defaults(**dict.fromkeys(given.keys() - {*names, *defaults}, True))
        return formula(b, template, x=input, **(defaults | given))

    return convert


RULES |= {
    "log_softmax": partial(softmax, kind=L.LogSoftmax),
    "clamp_min": clamp,
    "clamp_max": lambda b, input, max: clamp(b, input, None, max),
    "leaky_relu": _activation(L.LeakyReLU),
    **{x: _formula(f"{x}(x)") for x in ("exp", "log", "sqrt", "abs", "sign", "sin", "cos", "erf")},
    "neg": _formula("-x"),
    "square": _formula("x ** 2"),
    "pow": _formula("x ** exponent", "exponent"),
    "rsqrt": _formula("1 / sqrt(x)"),
    "reciprocal": _formula("1 / x"),
    "log1p": _formula("log(1 + x)"),
    "log2": _formula("log(x) / log(2)"),
    "log10": _formula("log(x) / log(10)"),
    "expm1": _formula("exp(x) - 1"),
    "tan": _formula("sin(x) / cos(x)"),
    "softsign": _formula("x / (1 + abs(x))"),
    "tanhshrink": _formula("x - tanh(x)"),
    "logsigmoid": _formula("-softplus(-x)"),
    "log_sigmoid": _formula("-softplus(-x)"),
    "hardsigmoid": _formula("min(max(x + 3, 0), 6) / 6"),
    "selu": _formula("1.0507009873554805 * (relu(x) + 1.6732632423543772 * (exp(-relu(-x)) - 1))"),
    "celu": _formula("relu(x) + alpha * (exp(-relu(-x) / alpha) - 1)", alpha=1),
    "threshold": _formula("where(x > threshold, x, value)", "threshold", "value"),
    "maximum": _formula("max(x, other)", "other"),
    "minimum": _formula("min(x, other)", "other"),
    "lerp": _formula("x + weight * (end - x)", "end", "weight"),
    "addcmul": _formula("x + value * tensor1 * tensor2", "tensor1", "tensor2", value=1),
    "ne": _formula("where(abs(x - other) > 0, 1, 0)", "other"),
    **{
        name: _formula(f"where(x {sign} other, 1, 0)", "other")
        for name, sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="))
    },
    **dict.fromkeys(("invert", "logical_not"), _formula("1 - x")),
    **dict.fromkeys(("and", "logical_and"), _formula("x * other", "other")),
    **dict.fromkeys(("or", "logical_or"), _formula("max(x, other)", "other")),
}
for _name, _kind in L.CATALOGUE.items():
    if issubclass(_kind, L.Activation) and not issubclass(_kind, L.TrainableLayer):
        RULES.setdefault(_name.lower(), _activation(_kind))
