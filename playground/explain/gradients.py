"""The chain rule, one link at a time: a gradient as a sum over what its number went into."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground import layers as L
from playground.explain.connections import taps_of
from playground.explain.derivation import (
    Derivation,
    Equation,
    Factor,
    SampleContribution,
    Term,
    equation,
    largest_indices,
    product,
    sum_equation,
)
from playground.explain.formulas import backward_formula
from playground.explain.losses import LossExplainer
from playground.explain.norms import NORMS, NormExplainer
from playground.explain.traced_pass import Index, TracedPass, unravel
from playground.explain.values import elementwise, within
from playground.layers import Family
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec, PlannedNode
from playground.probes import inputs
from playground.training import prediction
from playground.training.weights import to_numpy

_MOST_SHARES = 4

Slope = Callable[[Index, float], Factor | None]
"""Names how far one output moves with the number in question. None for a plain 1."""


def account_of_output(seen: TracedPass, path: NodePath, index: Index) -> Derivation:
    trace = seen.trace
    if len(takers := trace.consumers(trace.outputs[path])) == 1:
        return account_of_wire(seen, seen.plan.nodes[takers[0][0]], takers[0][1], index)

    def term(taker: NodePath, port: int) -> Term:
        link = seen.subject(taker, index, gradient=True, port=port)
        value = trace.gradients.wires[taker, port][index].item()
        return product(Factor(f"from {seen.plan.qualified_name(taker)}", value, link))

    caption = "Its wire forks, so the gradients that come back add up."
    return Derivation([equation("∂L/∂y", caption, *(term(*each) for each in takers))])


def account_of_wire(seen: TracedPass, step: PlannedNode, port: int, index: Index) -> Derivation:
    if step.bodies:
        return account_of_output(
            seen, seen.trace.producer(seen.trace.wires[step.path, port]), index
        )
    account = _through_layer(seen, step, port, index)
    return replace(account, formula=backward_formula(step, training=seen.training))


def _through_layer(seen: TracedPass, step: PlannedNode, port: int, index: Index) -> Derivation:
    layer, wire = step.layer, seen.trace.wires[step.path, port]
    if isinstance(layer, L.Loss):
        return LossExplainer(seen, step).gradient(index)
    if isinstance(layer, NORMS):
        return NormExplainer(seen, step, index).gradient()
    if layer.family is Family.ACTIVATION and (found := elementwise(seen, step, index)):
        (function, factors), above = found, seen.gradient(step.path, index)
        pattern = f"{{{len(factors)}}} × {function.slope_pattern.replace('{x}', '{0}')}"
        value = above.value * function.slope(np.float64(factors[0].value))
        return Derivation(
            [
                equation(
                    "∂L/∂x",
                    f"∂L/∂y times the slope of {layer.kind}",
                    Term(pattern, (*factors, above), value),
                )
            ]
        )
    column = seen.column(step, wire, index)
    caption, slope, reached = _input_slopes(seen, step, port, index, column != 0)
    working = _chained(seen, step, "∂L/∂x", caption, column, reached, slope)
    name = seen.plan.qualified_name(step.path)
    return Derivation([working], "" if working.terms else f"No output of {name} moves with it.")


def _input_slopes(
    seen: TracedPass, step: PlannedNode, port: int, index: Index, reached: NDArray[Any]
) -> tuple[str, Slope, NDArray[Any]]:
    if (taps := taps_of(step)) and (spec := seen.spec(step, "weight")):
        met = taps.of_input(index[1:])
        reached[index[0]] |= met >= 0

        def weight(at: Index, value: float) -> Factor:
            flat = met[at[1:]]
            return (
                Factor("Σ weight", value)
                if flat < 0
                else seen.weight(spec, unravel(flat, spec.shape))
            )

        return "∂L/∂y times the weight, over the outputs that it went into", weight, reached
    if isinstance(step.layer, L.Multiply):
        shape = seen.inputs(step, 1 - port).shape
        return (
            "∂L/∂y times the other input",
            lambda at, _: seen.input(step, within(at, shape), 1 - port),
            reached,
        )
    if isinstance(step.layer, L.MaxPool1d | L.MaxPool2d):
        return "over the windows in which it was the largest", _plain("∂y/∂x"), reached
    return "the chain rule, over the outputs that it moves", _plain("∂y/∂x"), reached


def _plain(label: str) -> Slope:
    return lambda _, value: None if value == 1 else Factor(label, value)


def _chained(
    seen: TracedPass,
    step: PlannedNode,
    name: str,
    caption: str,
    column: NDArray[Any],
    reached: NDArray[Any],
    slope: Slope,
    *extra: Term,
) -> Equation:
    places = np.flatnonzero(reached)
    values = (seen.gradients(step.path) * column).ravel()[places]

    def term(at: int) -> Term:
        index = unravel(places[at], column.shape)
        factors = filter(None, [seen.gradient(step.path, index), slope(index, column[index])])
        return product(*factors, about=seen.sample(index[0]))

    return sum_equation(name, caption, values, term, *extra)


def account_of_parameter(
    seen: TracedPass, spec: ParameterSpec, index: Index, *extra: Term
) -> Derivation:
    """`extra` is whatever the gradient holds besides this batch's loss."""
    step = seen.plan.nodes[spec.path]
    column = seen.column(step, seen.parameter(spec), index)
    symbol = "b" if spec.member == "bias" else "w"
    reached, caption, slope = column != 0, "the chain rule", _plain(f"∂y/∂{symbol}")
    if spec.member == "bias":
        caption = "∂L/∂y"
    elif isinstance(step.layer, NORMS):
        caption, slope = (
            "∂L/∂y times x_hat",
            lambda at, value: Factor("x_hat", value, seen.input(step, at).link),
        )
    elif taps := taps_of(step):
        met, shape = taps.of_weight(index), step.inputs[0].shape
        reached, caption = np.broadcast_to(met >= 0, column.shape), "∂L/∂y times the input"

        def slope(at: Index, value: float) -> Factor:
            return seen.input(step, (at[0], *unravel(met[at[1:]], shape)))

    caption = f"{caption}, summed over samples" + " and positions" * (column.ndim > 2)
    working = _chained(seen, step, f"∂L/∂{symbol}", caption, column, reached, slope, *extra)
    note = "" if reached.any() else "No output for this batch moves with it."
    shares = _shares(seen, step, seen.gradients(step.path) * column)
    formula = backward_formula(step, l1=seen.plan.document.training.l1)
    return Derivation([working], note, contributions=shares, formula=formula)


def _shares(seen: TracedPass, step: PlannedNode, terms: NDArray[Any]) -> list[SampleContribution]:
    trace, plan, sums = seen.trace, seen.plan, terms.reshape(len(terms), -1).sum(1)

    def share(row: int) -> SampleContribution:
        label = f"sample {row}"
        if plan.is_classification and trace.target.ndim == 1:
            label += f" ({prediction.class_names(plan)[trace.target[row].item()]})"
        strongest = row, *unravel(largest_indices(terms[row].ravel())[0], terms.shape[1:])
        link = seen.subject(step.path, strongest, gradient=True)
        return SampleContribution(
            label, sums[row], inputs.preview_input(seen.trainer, to_numpy(trace.x[row])), link
        )

    return [
        share(row) for row in largest_indices(sums)[:_MOST_SHARES] if sums[row] and len(sums) > 1
    ]
