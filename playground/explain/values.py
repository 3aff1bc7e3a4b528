"""Explains how a node computed one of its outputs."""

import itertools
from dataclasses import replace
from math import prod

import numpy as np

import engine
from playground import layers as L
from playground.explain.connections import connections_of, has_connections
from playground.explain.custom import derive_formula
from playground.explain.derivation import (
    Derivation,
    Factor,
    Term,
    equation,
    largest_indices,
    product,
    sum_equation,
)
from playground.explain.elementwise import ActivationExplainer
from playground.explain.formulas import forward_formula
from playground.explain.losses import LossExplainer, log_sum_exp
from playground.explain.norms import NormExplainer
from playground.explain.traced_pass import Index, TracedPass, unravel
from playground.model.planning.planned import OutputPort, PlannedNode

_MAX_COMPARED = 16
"""A max-pooling window shows at most this many of its values."""


def derive_value(traced: TracedPass, port: OutputPort, index: Index) -> Derivation:
    trace, node, output = traced.trace, traced.plan.nodes[port[0]], traced.trace.outputs[port]
    if node.bodies:
        return _passed_on(traced.value(trace.producer(output) or port, index))
    if isinstance(node.layer, L.Input):
        if len(node.path) == 1:
            return _from_data(traced, node, index)
        wire = next((wire for wire, tensor in trace.wires.items() if tensor is output), None)
        if wire is None:  # A repeat is given the output of the one before.
            return _passed_on(traced.value(trace.producer(output) or port, index))
        return _passed_on(traced.input(traced.plan.nodes[wire[0]], index, wire[1]))
    formula = forward_formula(node, training=traced.is_training)
    return replace(_through_layer(traced, node, index, port), formula=formula)


def _through_layer(
    traced: TracedPass, node: PlannedNode, index: Index, port: OutputPort
) -> Derivation:
    """Choose an explainer by the layer's base class or traits. Any layer has sensitivities."""
    match node.layer:
        case L.Loss() as loss if loss.expressions()[0]:
            return LossExplainer(traced, node).value()
        case L.FormulaLayer(is_elementwise=True) as layer:
            return derive_formula(traced, node, index, layer)
        case L.Detach() | L.Generate():
            return Derivation([equation("y", node.layer.kind, product(traced.input(node, index)))])
        case L.SourceLayer():
            return _from_source(traced, node, index)
        case L.AddNoise() if port[1] == 0:
            return _noisy_sample(traced, node, index)
        case L.ClassToken():
            return _class_token(traced, node, index)
        case L.Activation():
            return ActivationExplainer(traced, node, index).value()
        case L.NormalizationLayer():
            return NormExplainer(traced, node, index).value()
        case _ if has_connections(node):
            return _dot_product(traced, node, index)
        case L.Layer(is_weighted_sum=True):
            return _weighted_sum(traced, node, index, port)
        case L.MaximumLayer() as layer:
            return _maximum(traced, node, index, layer)
        case L.Softmax() as softmax:
            return _softmax(traced, node, index, softmax.dim or node.output.feature_axis)
        case L.Embedding():
            return _embedding(traced, node, index)
        case L.PositionalEncoding():
            return _positional_encoding(traced, node, index)
        case L.Multiply():
            factors = (traced.broadcast_input(node, index, port) for port in (0, 1))
            return Derivation([equation("y", "Multiply", product(*factors))])
    return _sensitivities(traced, node, index, port)


def _passed_on(source: Factor) -> Derivation:
    return Derivation([equation("y", "A block hands values on as they are.", product(source))])


def _from_data(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    field = traced.plan.data.fields[str(node.sources[0])]
    if field.labels:
        label = field.labels[traced.trace.batch[field.name][index].item()]
        return Derivation(note=f"It is the id of {label!r}, from the data.")
    mean, std = (x[index[1]] if isinstance(x, tuple) else x for x in (field.mean, field.std))
    scaling = f", less {mean:.4g} and over {std:.4g}"
    is_scaled = (field.mean, field.std) != (0, 1)
    return Derivation(note=f"It comes from the data{scaling if is_scaled else ''}.")


def _from_source(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    if spec := traced.spec(node, "weight"):
        stored = unravel(int(np.ravel_multi_index(index[1:], node.output.shape)), spec.shape)
        return Derivation([equation("y", node.layer.kind, product(traced.weight(spec, stored)))])
    return Derivation(note=node.layer.help().summary)


def _noisy_sample(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    level = traced.value((node.path, 2), index[:1])
    kept = Factor("kept", traced.context(node).module.kept[int(level.value)].item())
    x, noise = traced.input(node, index), traced.value((node.path, 1), index)
    terms = (
        Term("√{0} × {1}", (kept, x), kept.value**0.5 * x.value),
        Term("√(1 − {0}) × {1}", (kept, noise), (1 - kept.value) ** 0.5 * noise.value),
    )
    caption = f"the input and the noise, mixed as level {level.value:g} has it"
    return Derivation([equation("y", caption, *terms)])


def _class_token(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    (row, step, feature), token = index, traced.spec(node, "weight")
    assert token
    source = (
        traced.input(node, (row, step - 1, feature)) if step else traced.weight(token, (0, feature))
    )
    return Derivation([equation("y", node.layer.kind, product(source))])


def _dot_product(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    connections, weight = connections_of(node), traced.spec(node, "weight")
    assert connections
    assert weight
    row, (weights, inputs) = index[0], connections.of_output(index[1:])
    x = traced.inputs(node)[row]
    values = traced.array(traced.parameter(weight).reshape(-1)[weights]) * x.ravel()[inputs]

    def term(i: int) -> Term:
        input = traced.input(node, (row, *unravel(inputs[i], x.shape)))
        return product(traced.weight(weight, unravel(weights[i], weight.shape)), input)

    bias, feature = traced.spec(node, "bias"), index[node.output.feature_axis]
    bias_terms = [product(traced.weight(bias, (feature,)))] if bias else []
    caption = "each weight times its input" + (", and the bias" if bias else "")
    field = None
    if isinstance(node.layer, L.SpatialLayer) and len(inputs):
        field = traced.receptive_field(node, row, inputs, inputs[largest_indices(values)[0]])
    total = sum_equation("y", caption, values, term, *bias_terms)
    return Derivation([total], receptive_field=field)


def _weighted_sum(
    traced: TracedPass, node: PlannedNode, index: Index, output: OutputPort
) -> Derivation:
    """Explain an output that is a sum of inputs. The Jacobian gives each input's factor."""
    if not traced.trace.outputs[output].is_floating_point():
        return _moved_id(traced, node, index, output[1])
    row, ports = index[0], range(len(node.sources))
    jacobians = [traced.jacobian_row(output, index, port)[row] for port in ports]
    inputs = [traced.inputs(node, port)[row] for port in ports]
    used = [(port, flat) for port in ports for flat in np.flatnonzero(jacobians[port]).tolist()]
    values = np.array([jacobians[port].item(flat) * inputs[port].item(flat) for port, flat in used])

    def term(i: int) -> Term:
        port, flat = used[i]
        input = traced.input(node, (row, *unravel(flat, inputs[port].shape)), port)
        scale = jacobians[port].item(flat)
        return product(input) if scale == 1 else product(Factor(f"{scale:.4g}", scale), input)

    equations, field = [sum_equation("y", node.layer.kind, values, term)], None
    if not used and isinstance(node.layer, L.Pad) and node.layer.fill:
        return Derivation(
            [equation("y", "It is padding.", product(Factor("value", node.layer.fill)))]
        )
    if not used:
        note = "No input reaches it: it is padding, or was dropped or silenced."
        return Derivation(equations, note)
    if isinstance(node.layer, L.SpatialLayer):
        indices = np.flatnonzero(jacobians[0])
        field = traced.receptive_field(node, row, indices, indices[0])
    return Derivation(equations, receptive_field=field)


def _moved_id(traced: TracedPass, node: PlannedNode, index: Index, output: int) -> Derivation:
    """Find where a token id came from. It has no gradient, so the layer is run on flat indices."""
    shape = node.inputs[0].shape
    # The indices are negative, to tell them from an id that the layer adds.
    moved = node.apply(traced.context(node), [-1 - engine.arange(prod(shape)).reshape(1, *shape)])
    if (flat := -1 - (moved[output] if node.output_count > 1 else moved)[0][index[1:]].item()) < 0:
        return Derivation(note="It is the id that stands for the start.")
    input = traced.input(node, (index[0], *unravel(flat, shape)))
    return Derivation([equation("y", node.layer.kind, product(input))])


def _maximum(
    traced: TracedPass, node: PlannedNode, index: Index, layer: L.MaximumLayer
) -> Derivation:
    x = traced.inputs(node)
    cells = itertools.product(index[:1], *layer.compared(node.inputs[0], index[1:]))
    window = sorted(cells, key=lambda cell: -np.nan_to_num(x[cell], nan=np.inf))
    factors = tuple(traced.input(node, cell) for cell in window[:_MAX_COMPARED])
    fields = ", ".join(f"{{{i}}}" for i in range(len(factors)))
    ellipsis = ", …" if len(window) > len(factors) else ""
    term = Term(f"max({fields}{ellipsis})", factors, factors[0].value)
    if not isinstance(layer, L.SpatialLayer):
        return Derivation([equation("y", "the largest along the axis", term)])
    indices = np.ravel_multi_index(tuple(np.transpose(window)[1:]), x.shape[1:])
    field = traced.receptive_field(node, index[0], indices, indices[0])
    return Derivation([equation("y", "the largest in its window", term)], receptive_field=field)


def _softmax(traced: TracedPass, node: PlannedNode, index: Index, axis: int) -> Derivation:
    logits = np.moveaxis(traced.inputs(node), axis, -1)[index[:axis] + index[axis + 1 :]]
    largest, x = Factor("largest", logits.max()), traced.input(node, index)
    exponentials = np.exp(logits - largest.value)

    def term(i: int) -> Term:
        logit = traced.input(node, (*index[:axis], i, *index[axis + 1 :]))
        return Term("exp({0} − {1})", (logit, largest), exponentials[i])

    total = sum_equation("Σ", "Subtracting the largest changes no ratio.", exponentials, term)
    log_probability, factors = x.value - log_sum_exp(logits).item(), (x, largest, total.factor)
    if node.layer.output_type is L.ValueType.LOG_PROBABILITIES:
        result = Term("{0} − {1} − ln({2})", factors, log_probability)
    else:
        result = Term("exp({0} − {1}) / {2}", factors, np.exp(log_probability))
    return Derivation([total, equation("y", node.layer.kind, result)])


def _embedding(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    table, token = traced.spec(node, "weight"), traced.input(node, index[:-1])
    assert table
    weight = traced.weight(table, (int(token.value), index[-1]))
    term = Term("{0}, since {1} is its row", (weight, token), weight.value)
    return Derivation([equation("y", "the row of its token", term)])


def _positional_encoding(traced: TracedPass, node: PlannedNode, index: Index) -> Derivation:
    if table := traced.spec(node, "weight"):
        encoding = product(traced.weight(table, index[1:]))
    else:
        _, step, feature = index
        wavelength = 10000 ** (feature // 2 * 2 / node.output.features)
        wave = np.cos if feature % 2 else np.sin
        encoding = Term(f"{wave.__name__}({step} / {wavelength:.7g})", (), wave(step / wavelength))
    caption = "the input, and the encoding of its position"
    return Derivation([equation("y", caption, product(traced.input(node, index)), encoding)])


def _sensitivities(
    traced: TracedPass, node: PlannedNode, index: Index, output: OutputPort
) -> Derivation:
    """The fallback for any layer: the inputs on which the output depends most."""
    terms: list[Term] = []
    for port in range(len(node.sources)):
        derivatives = traced.jacobian_row(output, index, port)
        for flat in largest_indices(derivatives.ravel()):
            cell = unravel(flat, derivatives.shape)
            if derivatives[cell] or not terms:
                terms.append(Term("{0}", (traced.input(node, cell, port),), derivatives[cell]))
    largest = [terms[i] for i in largest_indices(np.array([term.value for term in terms]))]
    return Derivation(note=node.layer.help().summary, sensitivities=largest)
