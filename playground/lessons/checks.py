"""Judges what a student has done and typed. Nothing here is evaluated as Python."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Self

import numpy as np

import engine
from playground.errors import UserError
from playground.layers import TensorSpec, expressions
from playground.lessons import handwriting
from playground.lessons.quantities import Value, words

_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le, ">=": operator.ge, "==": math.isclose, "<": operator.lt, ">": operator.gt,
    "!=": lambda a, b: not math.isclose(a, b),
}  # fmt: skip
_CONDITION = re.compile(rf"([^<>=!]+)({'|'.join(_OPERATORS)})([^<>=!]+)")
_POINTS, _MIN_POINTS, _RANGE = 64, 8, 3.0
_LIBRARY = SimpleNamespace(engine=engine, nn=engine.nn)


@dataclass(frozen=True)
class Condition:
    """A comparison of a quantity with a number or a word, such as "test_accuracy >= 0.95"."""

    quantity: str
    comparison: str
    wanted: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _CONDITION.fullmatch(text)) or not all(map(str.strip, match.groups())):
            raise UserError(f'{text!r:.80} is not a comparison, such as "step >= 100".')
        return cls(*map(str.strip, match.groups()))

    @property
    def number(self) -> float | None:
        try:
            return float(self.wanted)
        except ValueError:
            return None

    def holds(self, value: Value) -> bool:
        if value is None:
            return False
        if isinstance(value, frozenset):
            return self.comparison == ("==" if words(self.wanted) <= value else "!=")
        if self.number is None:
            return self.comparison == "!="
        return bool(_OPERATORS[self.comparison](value, self.number))


def read_number(text: str) -> float:
    """Read a typed number, which may be left as arithmetic: "2 * (0.8 - 0.3)"."""
    if not isinstance(value := handwriting.parse(text, has_names=False), float):
        raise UserError("Give a number, or arithmetic on numbers alone.")
    return value


class Derivative:
    """The derivative of a formula by one of its names, as autograd finds it at seeded points."""

    def __init__(self, formula: str, by: str) -> None:
        expression = expressions.parse(formula)
        self._names = [name for name in expressions.names_in(expression) if name != "e"]
        if by not in self._names:
            raise UserError(f"{formula!r:.80} has no {by!r:.20} to be differentiated by.")
        points = np.random.default_rng(0).uniform(-_RANGE, _RANGE, (len(self._names), _POINTS, 1))
        self._points = dict(zip(self._names, map(engine.from_numpy, points.round(3)), strict=True))
        variable = self._points[by].requires_grad_()
        with np.errstate(all="ignore"), engine.enable_grad():
            y = self._evaluate(expression, self._points)
            slope = engine.zeros_like(variable)
            if y.requires_grad:
                (slope,) = engine.autograd.grad(y.sum(), variable, materialize_grads=True)
        self._slopes, self._y = slope.numpy().ravel(), y.detach()
        self._is_defined = np.isfinite(self._slopes) & np.isfinite(self._y.numpy().ravel())
        if self._is_defined.sum() < _MIN_POINTS:
            raise UserError(
                f"{formula!r:.80} has no derivative between −{_RANGE:g} and {_RANGE:g}."
            )

    def _evaluate(
        self, expression: expressions.Expression, values: dict[str, engine.Tensor]
    ) -> engine.Tensor:
        like = self._points[self._names[0]]
        values = {"e": engine.full_like(like, math.e), **values}
        if unknown := [name for name in expressions.names_in(expression) if name not in values]:
            known = ", ".join(name for name in values if name != "e")
            raise UserError(f"{unknown[0]!r:.20} means nothing here. Use {known} and numbers.")
        bound, _ = expressions.bind(expression, dict.fromkeys(values, TensorSpec((1,))))
        result: engine.Tensor = engine.zeros_like(like) + expressions.evaluate(
            bound, values, _LIBRARY
        )
        return result

    def find_mistake(self, typed: str) -> str | None:
        """Say where a typed derivative differs from autograd's, if anywhere. `y` is the formula."""
        with np.errstate(all="ignore"), engine.no_grad():
            own = self._evaluate(
                handwriting.parse(typed, has_names=True), {"y": self._y, **self._points}
            )
        values = own.numpy().ravel()
        wrong = np.flatnonzero(self._is_defined & ~np.isclose(values, self._slopes, 1e-6, 1e-9))
        if not len(wrong):
            return None
        i = int(wrong[0])
        where = " and ".join(f"{name} = {x[i].item():g}" for name, x in self._points.items())
        return f"At {where}, yours gives {values[i]:.6g}, and autograd {self._slopes[i]:.6g}."
