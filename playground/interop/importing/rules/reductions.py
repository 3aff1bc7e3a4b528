"""Means, sums, extremes and norms along some axes of a sample."""

from functools import partial
from math import inf, prod
from typing import Any

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand
from playground.interop.importing.cards import UnsupportedError
from playground.interop.importing.rules.elementwise import formula
from playground.interop.importing.rules.registry import RULES, rule
from playground.interop.importing.views import MAX_RANK, View

Dims = Any
"""One dimension, several, or None for all."""


def _axes(x: View, dim: Dims) -> list[int]:
    dims = range(x.rank) if dim is None or not np.size(dim) else np.ravel(dim).tolist()
    return sorted(map(x.own_axis, dims))


def _count(x: View, dim: Dims) -> int:
    return prod(x.sizes[axis] for axis in _axes(x, dim))


def _reduce(b: Builder, x: View, dim: Dims, keepdim: bool, is_mean: bool) -> View:
    axes = _axes(x, dim)
    groups = x.groups(axes, [axis in axes for axis in range(x.rank)])
    reduced = [index for index, group in enumerate(groups, 1) if set(group) & set(axes)]
    value = b.arrange(x, groups)
    if reduced == [2, MAX_RANK]:
        value = b.add(L.AdaptiveAvgPool2d() if is_mean else L.AdaptiveMaxPool2d(), value)
    else:
        for index in reversed(reduced):
            value = b.add(L.Mean(index) if is_mean else L.Max(index), value)
    sizes = tuple(1 if axis in axes else size for axis, size in enumerate(x.sizes))
    result = View.of(value, groups, sizes, x.batch)
    return result if keepdim else result.drop(*axes)


def _numbers(b: Builder, input: Operand) -> View:
    x = b.view(input)
    return formula(b, "x", x=x) if x.value.spec.vocab_size else x


@rule("mean")
def mean(
    b: Builder, input: Operand, dim: Dims = None, keepdim: bool = False,
    *, dtype: object = None, axis: Dims = None, keepdims: bool = False,
) -> View:  # fmt: skip
    dim = axis if dim is None else dim
    return _reduce(b, _numbers(b, input), dim, keepdim or keepdims, is_mean=True)


@rule("sum")
def sum_(b: Builder, input: Operand, dim: Dims = None, *args: Any, **kwargs: Any) -> View:
    count = _count(x := b.view(input), kwargs.get("axis", dim))
    return formula(b, "x * count", x=mean(b, x, dim, *args, **kwargs), count=count)


@rule("amax")
def amax(b: Builder, input: Operand, dim: Dims = None, keepdim: bool = False) -> View:
    return _reduce(b, _numbers(b, input), dim, keepdim, is_mean=False)


@rule("amin")
def amin(b: Builder, input: Operand, dim: Dims = None, keepdim: bool = False) -> View:
    return formula(b, "-x", x=amax(b, formula(b, "-x", x=input), dim, keepdim))


def _extreme(
    name: str, b: Builder, input: Operand, dim: Any = None, keepdim: bool = False, other: Any = None
) -> Any:
    """`max` or `min`: of two tensors, or along an axis. The indices have no card."""
    other = other if dim is None or isinstance(dim, int) else dim
    if other is not None:
        return RULES[f"{name}imum"](b, input, other)
    values = RULES[f"a{name}"](b, input, dim, keepdim)
    return values if dim is None else (values, None)


RULES |= {name: partial(_extreme, name) for name in ("max", "min")}


@rule("var")
def var(
    b: Builder, input: Operand, dim: Dims = None, unbiased: bool = True, keepdim: bool = False,
    *, correction: float | None = None,
) -> View:  # fmt: skip
    count = _count(x := b.view(input), dim)
    squares = formula(b, "(x - center) ** 2", x=x, center=mean(b, x, dim, keepdim=True))
    factor = count / (count - (unbiased if correction is None else correction) or inf)
    return RULES["mul"](b, mean(b, squares, dim, keepdim), factor)  # type: ignore[no-any-return]


def _root(b: Builder, x: View, p: float) -> View:
    """A root whose gradient at 0 is 0, as that of PyTorch's norms is, and not NaN."""
    return formula(b, "sqrt(max(x, 1e-30))" if p == 2 else f"max(x, 1e-30) ** (1 / {p})", x=x)


@rule("std")
def std(b: Builder, *args: Any, **kwargs: Any) -> View:
    return _root(b, var(b, *args, **kwargs), 2)


@rule("norm")
def norm(
    b: Builder, input: Operand, p: Any = 2, dim: Dims = None, keepdim: bool = False,
    out: None = None, dtype: object = None,
) -> View:  # fmt: skip
    if (p := 2 if p in (None, "fro") else p) == inf:
        return amax(b, formula(b, "abs(x)", x=input), dim, keepdim)
    if isinstance(p, str) or p <= 0:
        raise UnsupportedError(f"has no card for p={p}")
    powers = formula(b, {1: "abs(x)", 2: "x ** 2"}.get(p, f"abs(x) ** {p}"), x=input)
    total = sum_(b, powers, dim, keepdim)
    return total if p == 1 else _root(b, total, p)


@rule("linalg_vector_norm vector_norm")
def vector_norm(b: Builder, x: Operand, ord: Any = 2, *args: Any, **kwargs: Any) -> View:
    return norm(b, x, ord, *args, **kwargs)


@rule("normalize")
def normalize(
    b: Builder, input: Operand, p: float = 2, dim: Dims = 1, eps: float = 1e-12, out: None = None
) -> View:
    return formula(b, "x / max(norm, eps)", x=input, norm=norm(b, input, p, dim, True), eps=eps)


@rule("cosine_similarity")
def cosine_similarity(
    b: Builder, x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-8
) -> View:
    first, second = (normalize(b, x, 2, dim, eps) for x in (x1, x2))
    return sum_(b, RULES["mul"](b, first, second), dim)


@rule("pairwise_distance")
def pairwise_distance(
    b: Builder, x1: Operand, x2: Operand, p: float = 2, eps: float = 1e-6, keepdim: bool = False
) -> View:
    return norm(b, formula(b, "x - y + eps", x=x1, y=x2, eps=eps), p, -1, keepdim)


@rule("logsumexp")
def logsumexp(b: Builder, input: Operand, dim: int, keepdim: bool = False) -> View:
    logs = RULES["log_softmax"](b, input, dim)
    return mean(b, formula(b, "x - y", x=input, y=logs), dim, keepdim)
