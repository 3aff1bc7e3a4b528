"""The loss as a mean over a batch, and the first link of the chain rule."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground import layers as L
from playground.explain.derivation import Derivation, Factor, Term, equation, sum_equation
from playground.explain.functions import function_of
from playground.explain.traced_pass import Index, TracedPass, subscript, unravel
from playground.model.planning.plan import PlannedNode


def log_sum_exp(x: NDArray[Any], axis: int = -1) -> NDArray[Any]:
    return np.asarray(np.logaddexp.reduce(x, axis))


class LossExplainer:
    def __init__(self, seen: TracedPass, step: PlannedNode) -> None:
        self._seen, self._step, layer = seen, step, step.layer
        self._x, self._y = seen.inputs(step), seen.array(seen.trace.target)
        classes, width = step.inputs[1].vocab_size, self._x.shape[-1]
        if classes:
            self._y = (
                self._y[..., None] == np.arange(classes) if classes == width else self._y[..., None]
            )
        if isinstance(layer, L.CrossEntropyLoss):
            self._y = (1 - layer.label_smoothing) * self._y + layer.label_smoothing / classes
        self._y = self._y.astype(float)
        self._by_class = isinstance(layer, L.CrossEntropyLoss | L.NLLLoss | L.KLDivLoss)
        self._count = self._x.size // (width if self._by_class else 1)
        if isinstance(layer, L.KLDivLoss):
            self._count = len(self._x)
        self._function = function_of(layer)

    def _term(self, index: Index, *, slope: bool) -> Term:
        x, y = (
            self._seen.input(self._step, index),
            Factor(f"target{subscript(index[1:])}", self._y[index]),
        )
        factors: tuple[Factor, ...] = (x, y)
        if function := self._function:
            pattern = function.slope_pattern if slope else function.pattern
            value = (function.slope if slope else function.value)(self._x[index], y.value)
        else:
            total = float(log_sum_exp(self._x[index[:-1]]))
            factors += (Factor("ln Σ exp(scores)", total),)
            pattern = "(exp({x} − {2}) − {y})" if slope else "{y} × ({2} − {x})"
            value = np.exp(x.value - total) - y.value if slope else y.value * (total - x.value)
        pattern = pattern.replace("{x}", "{0}").replace("{y}", "{1}")
        pattern += f" / {self._count}" * (self._count > 1)
        return Term(pattern, factors, float(value) / self._count, self._seen.sample(index[0]))

    def value(self) -> Derivation:
        x, y = self._x, self._y
        each = self._function.value(x, y) if self._function else y * (log_sum_exp(x)[..., None] - x)
        counted = np.flatnonzero(y if self._by_class else np.ones(x.size))
        values = each.ravel()[counted] / self._count

        def term(at: int) -> Term:
            return self._term(unravel(counted[at], x.shape), slope=False)

        return Derivation([sum_equation("L", self._step.layer.kind, values, term)])

    def gradient(self, index: Index) -> Derivation:
        return Derivation(
            [equation("∂L/∂x", "the loss's own slope", self._term(index, slope=True))]
        )
