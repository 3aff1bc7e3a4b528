"""What the distributions share in handling their parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Any, TypeVar

import engine
from engine import shapes
from engine._tensor import Tensor
from engine.autograd.mode import enable_grad

__all__ = ["broadcast_all", "clamp_probs", "lazy_property"]

T = TypeVar("T")


class lazy_property(cached_property[T]):
    """A property that is computed once. It is recorded, even if first read under `no_grad`."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(enable_grad()(function))


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Return tensors of one shape. Numbers take the first tensor's dtype and device."""
    for value in values:
        if not isinstance(value, Tensor | Real):
            raise ValueError(
                f"A distribution needs tensors or numbers, not {type(value).__name__}."
            )
    given = [value for value in values if isinstance(value, Tensor)]
    like = given[0] if given else engine.empty(())
    tensors = [x if isinstance(x, Tensor) else like.new_tensor(x) for x in values]
    shape = shapes.broadcast("A distribution", *(x.shape for x in tensors))
    return tuple(x if x.shape == shape else x.expand(shape) for x in tensors)


def given_one(distribution: object, **alternatives: T | None) -> T:
    """Return the only one of some alternative parameters that was given."""
    given = [value for value in alternatives.values() if value is not None]
    if len(given) != 1:
        raise ValueError(
            f"{type(distribution).__name__} needs exactly one of {' and '.join(alternatives)}, but "
            f"got {len(given)}."
        )
    return given[0]


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities a rounding error away from 0 and 1, so that logarithms are finite."""
    eps = engine.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def sum_rightmost(value: Tensor, count: int) -> Tensor:
    return value.sum(tuple(range(-count, 0))) if count else value
