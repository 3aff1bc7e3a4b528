"""Explains a typed formula, by putting numbers in place of its names."""

from copy import deepcopy

import numpy as np

from playground.explain.derivation import Derivation, Term, equation, sum_equation
from playground.explain.traced_pass import Index, TracedPass, to_float64, unravel
from playground.layers import FormulaLayer, Loss, expressions
from playground.model.planning.planned import PlannedNode
from playground.training.weights import to_numpy


def derive_formula(
    traced: TracedPass, node: PlannedNode, index: Index, layer: FormulaLayer
) -> Derivation:
    """Explain one output of an elementwise formula or, for a loss, the mean of its terms."""
    ctx, inputs = traced.context(node), map(to_float64, traced.trace.inputs(node))
    if ctx.module is not None:
        ctx = ctx._replace(module=deepcopy(ctx.module).double())
    values, specs = to_numpy(layer.evaluate(ctx, *inputs)), traced.plan.parameters_of(node)
    names = (*node.ports, *(spec.member for spec in specs))
    fields = {name: f"{{{number}}}" for number, name in enumerate(names)}
    pattern = expressions.typeset(layer.tree, fields).replace("·", "×")

    def term(element: Index, count: int = 1) -> Term:
        factors = [traced.broadcast_input(node, element, port) for port in range(len(node.ports))]
        factors += [traced.weight(spec, (0,)) for spec in specs]
        text, note = (
            (f"({pattern}) / {count}", traced.sample_label(element)) if count > 1 else (pattern, "")
        )
        return Term(text, tuple(factors), float(values[element]) / count, note)

    if not isinstance(layer, Loss):
        return Derivation([equation("y", layer.kind, term(index))])
    count = len(values) if layer.summed else values.size
    terms = np.ravel(values) / count
    return Derivation(
        [sum_equation("L", layer.kind, terms, lambda i: term(unravel(i, values.shape), count))]
    )
