"""The value and the derivative of any activation function, from the engine, in float64."""

from copy import deepcopy

import engine
from engine import Tensor
from playground.explain.derivation import Derivation, Factor, Term, equation, formula_term
from playground.explain.traced_pass import Index, TracedPass
from playground.layers import Activation
from playground.model.planning.planned import PlannedNode


def evaluate(traced: TracedPass, node: PlannedNode, x: Tensor) -> tuple[Tensor, Tensor]:
    """An elementwise layer's outputs and derivatives at `x`."""
    ctx, x = traced.context(node), x.detach().double().requires_grad_()
    if ctx.module is not None:
        ctx = ctx._replace(module=deepcopy(ctx.module).double())
    y = node.layer.forward(ctx, x)
    return y.detach(), engine.autograd.grad(y.sum(), x)[0]


class ActivationExplainer:
    """Explains one element of an activation function, by filling numbers into its formulas."""

    def __init__(self, traced: TracedPass, node: PlannedNode, index: Index) -> None:
        assert isinstance(node.layer, Activation)
        self._traced, self._node, self._index, self._layer = traced, node, index, node.layer
        self._symbols = {"x": traced.input(node, index)}
        if spec := traced.spec(node, "weight"):
            feature = index[node.output.feature_axis]
            self._symbols["a"] = traced.weight(spec, (feature % spec.shape[0],))
        sample = traced.trace.wires[node.path, 0][index[0]][None]
        self._value, self._derivative = (
            result[0][index[1:]].item() for result in evaluate(traced, node, sample)
        )

    def value(self) -> Derivation:
        formula = self._layer.fill_in(self._layer.expressions()[0])
        term = formula_term(formula, self._symbols, self._value)
        return Derivation([equation("y", self._layer.kind, term)])

    def slope(self) -> Term | None:
        """The derivative, if the layer has a formula for it."""
        formula = self._layer.fill_in(self._layer.expressions()[1])
        return formula_term(formula, self._symbols, self._derivative) if formula else None

    def gradient(self) -> Derivation:
        upstream = self._traced.gradient((self._node.path, 0), self._index)
        formula, symbols = self._layer.fill_in(self._layer.expressions()[1]), self._symbols
        if not formula:
            formula, symbols = "d", {"d": Factor("∂y/∂x", self._derivative)}
        symbols = symbols | {"upstream": upstream}
        term = formula_term(f"upstream · {formula}", symbols, upstream.value * self._derivative)
        caption = f"∂L/∂y times the derivative of {self._layer.kind}"
        return Derivation([equation("∂L/∂x", caption, term)])
