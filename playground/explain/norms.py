"""Explains one element of a normalization layer, forward and backward."""

from collections.abc import Callable
from typing import Any

import numpy as np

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
from playground.layers import BatchNorm2d, NormalizationLayer
from playground.model.planning.planned import PlannedNode


class NormExplainer:
    """Works out the mean and deviation of one element's group, and then its value or gradient."""

    def __init__(self, traced: TracedPass, node: PlannedNode, index: Index) -> None:
        assert isinstance(node.layer, NormalizationLayer)
        self._traced, self._node, self._index, self._layer = traced, node, index, node.layer
        self._x, self._axis = traced.inputs(node), node.inputs[0].feature_axis
        self._uses_running_stats = isinstance(node.layer, BatchNorm2d) and not (
            traced.is_training and node.layer.uses_batch_statistics
        )
        is_member = np.zeros(self._x.shape, bool)
        is_member[node.layer.group(node.inputs[0], index)] = True
        self._group = np.flatnonzero(is_member)
        self._equations: list[Equation] = []
        self._mean, self._std = self._statistics()

    def _add(self, line: Equation) -> Factor:
        self._equations.append(line)
        return line.factor

    def _group_mean(
        self, name: str, caption: str, values: np.ndarray, pattern: str,
        *factors: Callable[[Index], Factor],
    ) -> Factor:  # fmt: skip
        """Add the equation of a mean over the group. `factors` fill in a member's pattern."""
        count = len(self._group)

        def term(member: int) -> Term:
            index = unravel(self._group[member], self._x.shape)
            filled, note = tuple(f(index) for f in factors), self._traced.sample_label(index)
            return Term(f"{pattern} / {count}", filled, values[member] / count, note)

        return self._add(sum_equation(name, caption, values / count, term))

    def _input(self, index: Index) -> Factor:
        return self._traced.input(self._node, index)

    def _statistics(self) -> tuple[Factor, Factor]:
        """The mean that is subtracted, and the standard deviation that is divided by."""
        x, mean = self._x.ravel()[self._group], Factor("0", 0.0)
        if self._uses_running_stats:
            module, channel = self._traced.context(self._node).module, self._index[self._axis]
            mean = Factor("running_mean", module.running_mean[channel].item())
            variance = Factor("running_var", module.running_var[channel].item())
        elif self._layer.subtracts_mean:
            mean = self._group_mean("μ", "the mean of its group", x, "{0}", self._input)
            variance = self._group_mean(
                "σ²", "the mean square about μ", (x - mean.value) ** 2, "({0} − {1})²",
                self._input, lambda _: mean,
            )  # fmt: skip
        else:
            variance = self._group_mean("σ²", "the mean square", x**2, "{0}²", self._input)
        eps = Factor("ε", self._layer.eps)
        root = Term("√({0} + {1})", (variance, eps), np.sqrt(variance.value + eps.value))
        return mean, self._add(equation("σ", "the divisor", root))

    def _affine(self, name: str, index: Index) -> list[Factor]:
        """The element's weight or bias, in a list that is empty if the layer has none."""
        spec = self._traced.spec(self._node, name)
        return [self._traced.weight(spec, index[self._axis :][: len(spec.shape)])] if spec else []

    def _x_hat(self, index: Index) -> Factor:
        value = (self._x[index] - self._mean.value) / self._std.value
        return Factor("x_hat", value, self._input(index).link)

    def value(self) -> Derivation:
        index = self._index
        x, value = self._input(index), self._x_hat(index).value
        if self._layer.subtracts_mean:
            term = Term("({0} − {1}) / {2}", (x, self._mean, self._std), value)
        else:
            term = Term("{0} / {1}", (x, self._std), value)
        x_hat = self._add(equation("x_hat", "normalized", term))
        scaled, shift = product(*self._affine("weight", index), x_hat), self._affine("bias", index)
        self._add(equation("y", self._layer.kind, scaled, *map(product, shift)))
        return Derivation(self._equations)

    def gradient(self) -> Derivation:
        """An input also moves its group's mean and deviation, and so every output of the group."""
        traced, port, index, std = self._traced, (self._node.path, 0), self._index, self._std
        del self._equations[:-1]

        def g_term(member: Index) -> Term:
            return product(traced.gradient(port, member), *self._affine("weight", member))

        def g(member: Index) -> Factor:
            term = g_term(member)
            return Factor("g", term.value, term.factors[0].link)

        self._add(equation("g", "the gradient of x_hat", g_term(index)))
        terms = [Term("{0} / {1}", (g(index), std), g(index).value / std.value)]
        if not self._uses_running_stats:
            gs = (traced.gradients(port) * self._weights()).ravel()[self._group]
            x_hats = (self._x.ravel()[self._group] - self._mean.value) / std.value
            if self._layer.subtracts_mean:
                mean = self._group_mean("mean g", "over its group", gs, "{0}", g)
                terms.append(Term("−{0} / {1}", (mean, std), -mean.value / std.value))
            mean = self._group_mean(
                "mean g·x_hat", "over its group", gs * x_hats, "{0} × {1}", g, self._x_hat
            )
            x_hat = self._x_hat(index)
            value = -x_hat.value * mean.value / std.value
            terms.append(Term("−{0} × {1} / {2}", (x_hat, mean, std), value))
        self._add(equation("∂L/∂x", f"back through {self._layer.kind}", *terms))
        return Derivation(self._equations)

    def _weights(self) -> Any:
        """The layer's scale, shaped to broadcast against its output. It is 1 if there is none."""
        if (spec := self._traced.spec(self._node, "weight")) is None:
            return 1
        weights = self._traced.array(self._traced.parameter(spec))
        return weights.reshape(*weights.shape, *[1] * (self._x.ndim - self._axis - weights.ndim))
