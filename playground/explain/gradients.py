"""The chain rule, one link at a time: a gradient as a sum over the outputs that it affects."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from playground import layers as L
from playground.explain.connections import connections_of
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
from playground.explain.elementwise import ActivationExplainer
from playground.explain.formulas import backward_formula
from playground.explain.losses import LossExplainer
from playground.explain.norms import NormExplainer
from playground.explain.traced_pass import Index, TracedPass, unravel
from playground.explain.values import broadcast_input
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec, PlannedNode
from playground.probes.inputs import preview_input
from playground.training import prediction
from playground.training.weights import to_numpy

_MAX_CONTRIBUTIONS = 4

NameDerivative = Callable[[Index, float], Factor | None]
"""Gives a name and a link to the local derivative of one output. None leaves out a plain 1."""


def derive_output_gradient(traced: TracedPass, path: NodePath, index: Index) -> Derivation:
    trace = traced.trace
    if len(consumers := trace.consumers(trace.outputs[path])) == 1:
        consumer, port = consumers[0]
        return derive_input_gradient(traced, traced.plan.nodes[consumer], port, index)

    def term(consumer: NodePath, port: int) -> Term:
        link = traced.subject(consumer, index, gradient=True, port=port)
        value = trace.gradients.wires[consumer, port][index].item()
        return product(Factor(f"from {traced.plan.qualified_name(consumer)}", value, link))

    caption = "Its wire forks, so the gradients that come back add up."
    return Derivation([equation("∂L/∂y", caption, *(term(*wire) for wire in consumers))])


def derive_input_gradient(
    traced: TracedPass, node: PlannedNode, port: int, index: Index
) -> Derivation:
    wire = traced.trace.wires[node.path, port]
    if node.bodies:
        return derive_output_gradient(traced, traced.trace.producer(wire), index)
    match node.layer:
        case L.Loss():
            derivation = LossExplainer(traced, node).gradient(index)
        case L.NormalizationLayer():
            derivation = NormExplainer(traced, node, index).gradient()
        case L.Activation():
            derivation = ActivationExplainer(traced, node, index).gradient()
        case _:
            derivation = _through_jacobian(traced, node, port, index)
    return replace(derivation, formula=backward_formula(node, training=traced.is_training))


def _through_jacobian(traced: TracedPass, node: PlannedNode, port: int, index: Index) -> Derivation:
    """The fallback for any layer: the chain rule over a column of its Jacobian."""
    column = traced.jacobian_column(node, traced.trace.wires[node.path, port], index)
    is_affected, name_derivative = column != 0, _labelled("∂y/∂x")
    caption = "the chain rule, over the outputs that it affects"
    if (connections := connections_of(node)) and (spec := traced.spec(node, "weight")):
        weights = connections.of_input(index[1:])
        is_affected[index[0]] |= weights >= 0
        caption = "∂L/∂y times the weight, over the outputs that it went into"

        def name_derivative(output: Index, value: float) -> Factor:
            if (flat := weights[output[1:]]) < 0:
                return Factor("Σ weight", value)
            return traced.weight(spec, unravel(flat, spec.shape))

    elif isinstance(node.layer, L.Multiply):
        caption = "∂L/∂y times the other input"

        def name_derivative(output: Index, value: float) -> Factor:
            return broadcast_input(traced, node, output, 1 - port)

    elif isinstance(node.layer, L.MaxPool2d):
        caption = "over the windows in which it was the largest"
    total = _chain_rule(traced, node, "∂L/∂x", caption, column, is_affected, name_derivative)
    name = traced.plan.qualified_name(node.path)
    return Derivation([total], "" if total.terms else f"No output of {name} depends on it.")


def derive_parameter_gradient(
    traced: TracedPass, spec: ParameterSpec, index: Index, *extra: Term
) -> Derivation:
    """`extra` is whatever the gradient holds besides the gradient of this batch's loss."""
    node = traced.plan.nodes[spec.path]
    column = traced.jacobian_column(node, traced.parameter(spec), index)
    symbol = "b" if spec.member == "bias" else "w"
    is_affected, name_derivative = column != 0, _labelled(f"∂y/∂{symbol}")
    caption = "the chain rule"
    if spec.member == "bias":
        caption = "∂L/∂y"
    elif node.layer.is_normalization:
        caption = "∂L/∂y times x_hat"

        def name_derivative(output: Index, value: float) -> Factor:
            return Factor("x_hat", value, traced.input(node, output).link)

    elif connections := connections_of(node):
        inputs, shape = connections.of_weight(index), node.inputs[0].shape
        is_affected, caption = np.broadcast_to(inputs >= 0, column.shape), "∂L/∂y times the input"

        def name_derivative(output: Index, value: float) -> Factor:
            return traced.input(node, (output[0], *unravel(inputs[output[1:]], shape)))

    caption += ", summed over samples and positions" if column.ndim > 2 else ", summed over samples"
    name = f"∂L/∂{symbol}"
    return Derivation(
        [_chain_rule(traced, node, name, caption, column, is_affected, name_derivative, *extra)],
        "" if is_affected.any() else "No output for this batch depends on it.",
        contributions=_contributions(traced, node, traced.gradients(node.path) * column),
        formula=backward_formula(node, l1=traced.plan.document.training.l1),
    )


def _labelled(label: str) -> NameDerivative:
    return lambda _, value: None if value == 1 else Factor(label, value)


def _chain_rule(
    traced: TracedPass, node: PlannedNode, name: str, caption: str, column: np.ndarray,
    is_affected: np.ndarray, name_derivative: NameDerivative, *extra: Term,
) -> Equation:  # fmt: skip
    """The sum, over the affected outputs, of each one's gradient times its entry in `column`."""
    outputs = np.flatnonzero(is_affected)
    values = (traced.gradients(node.path) * column).ravel()[outputs]

    def term(i: int) -> Term:
        output = unravel(outputs[i], column.shape)
        factors = traced.gradient(node.path, output), name_derivative(output, column[output])
        return product(*filter(None, factors), note=traced.sample_label(output[0]))

    return sum_equation(name, caption, values, term, *extra)


def _contributions(
    traced: TracedPass, node: PlannedNode, terms: np.ndarray
) -> list[SampleContribution]:
    """The samples that add most to a gradient, given the chain rule's term for each output."""
    trace, plan, sums = traced.trace, traced.plan, terms.reshape(len(terms), -1).sum(1)

    def contribution(row: int) -> SampleContribution:
        label = f"sample {row}"
        if plan.is_classification and trace.target.ndim == 1:
            label += f" ({prediction.class_names(plan)[trace.target[row].item()]})"
        strongest = row, *unravel(largest_indices(terms[row].ravel())[0], terms.shape[1:])
        link = traced.subject(node.path, strongest, gradient=True)
        preview = preview_input(traced.trainer, to_numpy(trace.x[row]))
        return SampleContribution(label, sums[row], preview, link)

    rows = largest_indices(sums)[:_MAX_CONTRIBUTIONS] if len(sums) > 1 else []
    return [contribution(row) for row in rows if sums[row]]
