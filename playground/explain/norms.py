"""A norm layer at one element: the group that it is measured against, both ways."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground import layers as L
from playground.explain.derivation import (
    Derivation,
    Equation,
    Factor,
    Term,
    equation,
    product,
    sum_equation,
)
from playground.explain.traced_pass import Index, TracedPass, unravel
from playground.model.planning.plan import PlannedNode

NORMS = L.BatchNorm2d | L.LayerNorm | L.GroupNorm


class NormExplainer:
    def __init__(self, seen: TracedPass, step: PlannedNode, index: Index) -> None:
        self._seen, self._step, self._index = seen, step, index
        self._x, self._axis = seen.inputs(step), step.inputs[0].feature_axis
        self._centres = not isinstance(step.layer, L.RMSNorm)
        self._running = isinstance(step.layer, L.BatchNorm2d) and not seen.training
        self._group = np.flatnonzero(self._members())
        self._workings: list[Equation] = []
        self._mean, self._spread = self._statistics()

    def _members(self) -> NDArray[Any]:
        layer, index, axis = self._step.layer, self._index, self._axis
        where: list[Any] = [slice(None)] * len(index)
        if isinstance(layer, L.BatchNorm2d):
            where[axis] = index[axis]
        elif isinstance(layer, L.GroupNorm):
            size = self._x.shape[axis] // layer.num_groups
            first = index[axis] // size * size
            where[0], where[axis] = index[0], slice(first, first + size)
        else:
            where[:axis] = index[:axis]
        members = np.zeros(self._x.shape, bool)
        members[tuple(where)] = True
        return members

    def _over_group(
        self, name: str, caption: str, values: Any, pattern: str, *others: Any
    ) -> Factor:
        """A mean. Each of `others` gives a factor for a member's index."""
        count = len(self._group)

        def term(at: int) -> Term:
            index = unravel(self._group[at], self._x.shape)
            factors = tuple(each(index) for each in others)
            return Term(
                f"{pattern} / {count}", factors, values[at] / count, self._seen.sample(index[0])
            )

        self._workings.append(sum_equation(name, caption, values / count, term))
        return self._workings[-1].factor

    def _input(self, index: Index) -> Factor:
        return self._seen.input(self._step, index)

    def _statistics(self) -> tuple[Factor, Factor]:
        x, mean = self._x.ravel()[self._group], Factor("0", 0.0)
        if self._running:
            module = self._seen.trainer.runtime.net.uses()[self._step.path].module
            mean, variance = (
                Factor(name, getattr(module, name)[self._index[self._axis]].item())
                for name in ("running_mean", "running_var")
            )
        elif self._centres:
            mean = self._over_group("μ", "the mean of its group", x, "{0}", self._input)
            variance = self._over_group(
                "σ²", "the mean square about μ", (x - mean.value) ** 2, "({0} − {1})²",
                self._input, lambda _: mean,
            )  # fmt: skip
        else:
            variance = self._over_group("σ²", "the mean square", x**2, "{0}²", self._input)
        eps = self._step.layer.eps  # type: ignore[attr-defined]
        root = Term("√({0} + {1})", (variance, Factor("ε", eps)), np.sqrt(variance.value + eps))
        self._workings.append(equation("σ", "the divisor", root))
        return mean, self._workings[-1].factor

    def _affine(self, member: str, index: Index) -> list[Factor]:
        spec, axis = self._seen.spec(self._step, member), self._axis
        own = index[axis:] if isinstance(self._step.layer, L.LayerNorm) else (index[axis],)
        return [self._seen.weight(spec, own)] if spec else []

    def _normalised(self, index: Index) -> Factor:
        value = (self._x[index] - self._mean.value) / self._spread.value
        return Factor("x_hat", value, self._input(index).link)

    def value(self) -> Derivation:
        index = self._index
        x, value = self._input(index), self._normalised(index).value
        if self._centres:
            term = Term("({0} − {1}) / {2}", (x, self._mean, self._spread), value)
        else:
            term = Term("{0} / {1}", (x, self._spread), value)
        unit, shift = (
            equation("x_hat", "normalised", term),
            map(product, self._affine("bias", index)),
        )
        scaled = product(*self._affine("weight", index), unit.factor)
        y = equation("y", self._step.layer.kind, scaled, *shift)
        return Derivation([*self._workings, unit, y])

    def gradient(self) -> Derivation:
        """Each input also moves its group's mean and spread, and so every output of the group."""
        seen, step, index, spread = self._seen, self._step, self._index, self._spread
        self._workings = self._workings[-1:]

        def scaled(at: Index) -> Factor:
            gradient = seen.gradient(step.path, at)
            return Factor("g", product(gradient, *self._affine("weight", at)).value, gradient.link)

        own = product(seen.gradient(step.path, index), *self._affine("weight", index))
        self._workings.append(equation("g", "the gradient of x_hat", own))
        terms = [Term("{0} / {1}", (scaled(index), spread), own.value / spread.value)]
        if not self._running:
            g = (seen.gradients(step.path) * self._weights()).ravel()[self._group]
            units = (self._x.ravel()[self._group] - self._mean.value) / spread.value
            if self._centres:
                mean = self._over_group("mean g", "over its group", g, "{0}", scaled)
                terms.append(Term("−{0} / {1}", (mean, spread), -mean.value / spread.value))
            tilt = self._over_group(
                "mean g·x_hat", "over its group", g * units, "{0} × {1}", scaled, self._normalised
            )
            unit = self._normalised(index)
            terms.append(
                Term(
                    "−{0} × {1} / {2}",
                    (unit, tilt, spread),
                    -unit.value * tilt.value / spread.value,
                )
            )
        return Derivation(
            [*self._workings, equation("∂L/∂x", f"back through {step.layer.kind}", *terms)]
        )

    def _weights(self) -> Any:
        """Shaped to multiply the output."""
        if (spec := self._seen.spec(self._step, "weight")) is None:
            return 1
        weights = self._seen.array(self._seen.parameter(spec))
        return weights.reshape(*weights.shape, *[1] * (self._x.ndim - self._axis - weights.ndim))
