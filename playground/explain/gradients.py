"""The chain rule, one link at a time: a gradient as a sum over the outputs that it affects."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from playground import layers as L
from playground.data.source import INPUT_FIELD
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
from playground.model.document import NodePath
from playground.model.planning.planned import OutputPort, ParameterSpec, PlannedNode
from playground.probes.inputs import InputPreview, preview_input
from playground.training.weights import to_numpy

_MAX_CONTRIBUTIONS = 4

_ByOutput = dict[OutputPort, np.ndarray]
NameDerivative = Callable[[Index, float], Factor | None]
"""Gives a name and a link to the local derivative of one output. None leaves out a plain 1."""


def derive_output_gradient(traced: TracedPass, output: OutputPort, index: Index) -> Derivation:
    trace, node = traced.trace, traced.plan.nodes[output[0]]
    if isinstance(node.layer, L.Loss):
        weight = product(Factor("weight", node.layer.coefficient))
        return Derivation(
            [equation("∂L/∂y", "L is the sum of each loss times its weight.", weight)]
        )
    if len(consumers := trace.consumers(trace.outputs[output])) == 1:
        consumer, port = consumers[0]
        return derive_input_gradient(traced, traced.plan.nodes[consumer], port, index)

    def term(consumer: NodePath, port: int) -> Term:
        link = traced.subject((consumer, 0), index, gradient=True, port=port)
        value = trace.gradients.wires[consumer, port][index].item()
        return product(Factor(f"from {traced.plan.qualified_name(consumer)}", value, link))

    caption = "Its wire forks, so the gradients that come back add up."
    terms = (term(*wire) for wire in consumers)
    return Derivation([equation("∂L/∂y", caption if consumers else "Nothing uses it.", *terms)])


def derive_input_gradient(
    traced: TracedPass, node: PlannedNode, port: int, index: Index
) -> Derivation:
    wire = traced.trace.wires[node.path, port]
    if node.bodies:
        if inside := traced.trace.producer(wire):
            return derive_output_gradient(traced, inside, index)
        return Derivation([equation("∂L/∂x", "Nothing in the block uses it.")])
    match node.layer:
        case L.Loss() if port == 0 and not isinstance(node.layer, L.FormulaLayer):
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
    columns = traced.jacobian_columns(node, traced.trace.wires[node.path, port], index)
    affected, name_derivative = {key: x != 0 for key, x in columns.items()}, _labelled("∂y/∂x")
    caption = "the chain rule, over the outputs that it affects"
    if (connections := connections_of(node)) and (spec := traced.spec(node, "weight")):
        weights = connections.of_input(index[1:])
        affected[node.path, 0][index[0]] |= weights >= 0
        caption = "∂L/∂y times the weight, over the outputs that it went into"

        def name_derivative(output: Index, value: float) -> Factor:
            if (flat := weights[output[1:]]) < 0:
                return Factor("Σ weight", value)
            return traced.weight(spec, unravel(flat, spec.shape))

    elif isinstance(node.layer, L.Multiply):
        caption = "∂L/∂y times the other input"

        def name_derivative(output: Index, value: float) -> Factor:
            return traced.broadcast_input(node, output, 1 - port)

    elif isinstance(node.layer, L.MaximumLayer):
        caption = "over the windows in which it was the largest"
    total = _chain_rule(traced, "∂L/∂x", caption, columns, affected, name_derivative)
    name = traced.plan.qualified_name(node.path)
    if not node.layer.passes_gradient:
        return Derivation([total], f"{name} lets no gradient back.")
    return Derivation([total], "" if total.terms else f"No output of {name} depends on it.")


def derive_parameter_gradient(
    traced: TracedPass, spec: ParameterSpec, index: Index, *extra: Term
) -> Derivation:
    """`extra` is whatever the gradient holds besides the gradient of this batch's loss."""
    uses = [x for x in traced.plan.uses_of(spec) if (x.path, 0) in traced.trace.outputs]
    name, formula = (
        "∂L/∂b" if spec.member == "bias" else "∂L/∂w",
        backward_formula(uses[0], l1=traced.plan.document.training.l1),
    )
    parts = [_through_use(traced, use, spec, index, name) for use in uses]
    equations = [line for line, _ in parts]
    note = (
        "" if any(line.terms for line in equations) else "No output for this batch depends on it."
    )
    if len(uses) > 1:
        names = (f"{name} via {traced.plan.qualified_name(use.path)}" for use in uses)
        equations = [replace(line, name=each) for line, each in zip(equations, names, strict=True)]
        caption = f"It is tied, so the gradients of its {len(uses)} uses add up."
        equations.append(equation(name, caption, *(product(line.factor) for line in equations)))
    equations[-1] = replace(equations[-1], terms=(*equations[-1].terms, *extra))
    terms = {port: values for _, own in parts for port, values in own.items() if values.ndim}
    return Derivation(equations, note, contributions=_contributions(traced, terms), formula=formula)


def _through_use(
    traced: TracedPass, node: PlannedNode, spec: ParameterSpec, index: Index, name: str
) -> tuple[Equation, _ByOutput]:
    """One node's part of a parameter's gradient, and the chain rule's term for each output."""
    columns = traced.jacobian_columns(node, traced.parameter(spec), index)
    affected = {port: column != 0 for port, column in columns.items()}
    name_derivative, shape = _labelled(name.replace("∂L", "∂y")), columns[node.path, 0].shape
    caption = "the chain rule"
    if spec.member == "bias":
        caption = "∂L/∂y"
    elif node.layer.is_normalization:
        caption = "∂L/∂y times x_hat"

        def name_derivative(output: Index, value: float) -> Factor:
            return Factor("x_hat", value, traced.input(node, output).link)

    elif connections := connections_of(node):
        inputs, caption = connections.of_weight(index), "∂L/∂y times the input"
        affected[node.path, 0] = np.broadcast_to(inputs >= 0, shape)

        def name_derivative(output: Index, value: float) -> Factor:
            return traced.input(
                node, (output[0], *unravel(inputs[output[1:]], node.inputs[0].shape))
            )

    caption += ", summed over samples and positions" if len(shape) > 2 else ", summed over samples"
    terms = {port: traced.gradients(port) * column for port, column in columns.items()}
    return _chain_rule(traced, name, caption, columns, affected, name_derivative), terms


def _labelled(label: str) -> NameDerivative:
    return lambda _, value: None if value == 1 else Factor(label, value)


def _chain_rule(
    traced: TracedPass, name: str, caption: str, columns: _ByOutput, affected: _ByOutput,
    name_derivative: NameDerivative,
) -> Equation:  # fmt: skip
    """The sum, over the affected outputs, of each one's gradient times its entry in a column."""
    ports, flat = list(columns), [np.flatnonzero(mask) for mask in affected.values()]
    owners, indices = np.repeat(range(len(ports)), list(map(len, flat))), np.concatenate(flat)
    values = [
        (traced.gradients(x) * columns[x]).ravel()[i] for x, i in zip(ports, flat, strict=True)
    ]

    def term(i: int) -> Term:
        port = ports[owners[i]]
        output = unravel(indices[i], columns[port].shape)
        factors = traced.gradient(port, output), name_derivative(output, columns[port][output])
        return product(*filter(None, factors), note=traced.sample_label(output))

    return sum_equation(name, caption, np.concatenate(values), term)


def _contributions(traced: TracedPass, terms: _ByOutput) -> list[SampleContribution]:
    """The samples that add most to a gradient, given the chain rule's term for each output."""
    trace, head = traced.trace, traced.plan.head
    if trace.size == 1 or not terms:
        return []
    sums = np.sum([values.reshape(trace.size, -1).sum(1) for values in terms.values()], axis=0)

    def contribution(row: int) -> SampleContribution:
        label = f"sample {row}"
        if head and head.classes and not head.target.shape:
            label += f" ({head.classes[trace.batch[head.field][row].item()]})"
        port, values = max(terms.items(), key=lambda item: np.abs(item[1][row]).max())
        strongest = row, *unravel(largest_indices(values[row].ravel())[0], values.shape[1:])
        # A generator's samples come from noise, and have nothing to do with the batch's rows.
        reads_input = INPUT_FIELD in trace.graph.fields
        preview = (
            preview_input(traced.trainer, to_numpy(trace.x[row])) if reads_input else InputPreview()
        )
        return SampleContribution(
            label, sums[row], preview, traced.subject(port, strongest, gradient=True)
        )

    return [contribution(row) for row in largest_indices(sums)[:_MAX_CONTRIBUTIONS] if sums[row]]
