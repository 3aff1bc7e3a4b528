"""How a node made one of its outputs."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product as combinations
from math import prod
from types import UnionType

import numpy as np

import engine
from playground import layers as L
from playground.explain.connections import taps_of
from playground.explain.derivation import (
    Derivation,
    Factor,
    Term,
    equation,
    largest_indices,
    product,
    sum_equation,
)
from playground.explain.formulas import forward_formula
from playground.explain.functions import Function, function_of, leaky
from playground.explain.losses import LossExplainer, log_sum_exp
from playground.explain.norms import NORMS, NormExplainer
from playground.explain.traced_pass import Index, TracedPass, unravel
from playground.layers import Family, Layer
from playground.model.planning.plan import PlannedNode

Explainer = Callable[[TracedPass, PlannedNode, Index], Derivation]

_MOST_COMPARED = 16


def account_of_value(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    formula = forward_formula(step, training=seen.training) if step.sources else ""
    if isinstance(step.layer, L.Loss):
        return replace(LossExplainer(seen, step).value(), formula=formula)
    if (maker := seen.trace.producer(seen.trace.outputs[step.path])) != step.path:
        return _same_as(seen.value(maker, index))
    if isinstance(step.layer, L.Input) and len(step.path) > 1:
        block = next(
            path for (path, _), x in seen.trace.wires.items() if x is seen.trace.outputs[step.path]
        )
        return _same_as(seen.input(seen.plan.nodes[block], index))
    return replace(explainer_of(step.layer)(seen, step, index), formula=formula)


def explainer_of(layer: Layer) -> Explainer:
    for kinds, explainer in _BY_KIND:
        if isinstance(layer, kinds):
            return explainer
    return _BY_FAMILY[layer.family]


def _same_as(other: Factor) -> Derivation:
    return Derivation([equation("y", "A block hands values on as they are.", product(other))])


def _data(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    data = seen.plan.data
    if data.tokens:
        return Derivation(
            note=f"It is the id of {data.tokens[seen.trace.x[index].item()]!r}, from the data."
        )
    scaled = f", less {data.mean:.4g} and over {data.std:.4g}" * ((data.mean, data.std) != (0, 1))
    return Derivation(note=f"It comes from the data{scaled}.")


def _weighted_sum(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    taps, spec, bias = taps_of(step), seen.spec(step, "weight"), seen.spec(step, "bias")
    assert taps
    assert spec
    (weights, inputs), x = taps.into(index[1:]), seen.inputs(step)[index[0]]
    values = seen.array(seen.parameter(spec).reshape(-1)[weights]) * x.ravel()[inputs]

    def term(at: int) -> Term:
        given = seen.input(step, (index[0], *unravel(inputs[at], x.shape)))
        return product(seen.weight(spec, unravel(weights[at], spec.shape)), given)

    shift = [product(seen.weight(bias, (index[step.output.feature_axis],)))] if bias else []
    caption = "each weight times its input" + (", and the bias" if shift else "")
    working = sum_equation("y", caption, values, term, *shift)
    if isinstance(step.layer, L.Linear) or not len(inputs):
        return Derivation([working])
    return Derivation(
        [working],
        receptive_field=seen.field(step, index[0], inputs, inputs[largest_indices(values)[0]]),
    )


def _mixture(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    """For a layer whose output is a fixed sum of some of its inputs."""
    if seen.trace.outputs[step.path].dtype != seen.trace.loss.dtype:
        return _moved_id(seen, step, index)
    rows = [seen.row(step, index, port)[index[0]] for port in range(len(step.sources))]
    places = [
        (port, flat) for port, row in enumerate(rows) for flat in np.flatnonzero(row).tolist()
    ]
    inputs = [seen.inputs(step, port)[index[0]] for port in range(len(rows))]
    values = np.array([rows[port].item(flat) * inputs[port].item(flat) for port, flat in places])

    def term(at: int) -> Term:
        port, flat = places[at]
        given, share = (
            seen.input(step, (index[0], *unravel(flat, rows[port].shape)), port),
            rows[port].item(flat),
        )
        return product(given) if share == 1 else product(Factor(f"{share:.4g}", share), given)

    working, lit = sum_equation("y", step.layer.kind, values, term), np.flatnonzero(rows[0])
    if not places:
        return Derivation(
            [working], "No input reaches it: it is padding, or was dropped or silenced."
        )
    spatial = step.layer.family in (Family.POOLING, Family.RESIZING)
    return Derivation(
        [working], receptive_field=seen.field(step, index[0], lit, lit[0]) if spatial else None
    )


def _moved_id(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    """Ids have no gradient to trace them by, so the layer is run on their places."""
    shape, use = step.inputs[0].shape, seen.trainer.runtime.net.uses()[step.path]
    places = step.layer.forward(use, engine.arange(prod(shape)).reshape(1, *shape))
    given = seen.input(step, (index[0], *unravel(places[0][index[1:]].item(), shape)))
    return Derivation([equation("y", step.layer.kind, product(given))])


def _maximum(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    layer, x, axis = step.layer, seen.inputs(step), step.inputs[0].feature_axis
    assert isinstance(layer, L.MaxPool1d | L.MaxPool2d)

    def span(along: int) -> range:
        first = index[along] * (layer.stride or layer.kernel_size) - layer.padding
        return range(max(0, first), min(x.shape[along], first + layer.kernel_size))

    spans = ([at] if along in (0, axis) else span(along) for along, at in enumerate(index))
    window = sorted(combinations(*spans), key=lambda at: -np.nan_to_num(x[at], nan=np.inf))
    factors = tuple(seen.input(step, at) for at in window[:_MOST_COMPARED])
    places = [*(f"{{{at}}}" for at in range(len(factors))), *["…"] * (len(window) > len(factors))]
    term = Term(f"max({', '.join(places)})", factors, factors[0].value)
    lit = np.ravel_multi_index(tuple(np.transpose(window)[1:]), x.shape[1:])
    return Derivation(
        [equation("y", "the largest in its window", term)],
        receptive_field=seen.field(step, index[0], lit, lit[0]),
    )


def elementwise(
    seen: TracedPass, step: PlannedNode, index: Index
) -> tuple[Function, list[Factor]] | None:
    """An activation's function, and its factors: the input, and any slope that it has learned."""
    x = seen.input(step, index)
    if isinstance(step.layer, L.PReLU) and (spec := seen.spec(step, "weight")):
        slope = seen.weight(spec, (index[step.output.feature_axis] % spec.shape[0],))
        return leaky(slope.value, "{1}"), [x, slope]
    function = function_of(step.layer)
    return (function, [x]) if function else None


def _activation(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    found = elementwise(seen, step, index)
    assert found
    function, factors = found
    term = Term(
        function.pattern.replace("{x}", "{0}"),
        tuple(factors),
        function.value(np.float64(factors[0].value)),
    )
    return Derivation([equation("y", step.layer.kind, term)])


def _softmax(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    axis = step.layer.dim or step.output.feature_axis  # type: ignore[attr-defined]
    scores = np.moveaxis(seen.inputs(step), axis, -1)[index[:axis] + index[axis + 1 :]]
    top, x = Factor("largest", scores.max()), seen.input(step, index)

    def term(at: int) -> Term:
        other = seen.input(step, (*index[:axis], at, *index[axis + 1 :]))
        return Term("exp({0} − {1})", (other, top), np.exp(other.value - top.value))

    total = sum_equation(
        "Σ", "Taking the largest off changes no ratio.", np.exp(scores - top.value), term
    )
    logarithm, factors = x.value - float(log_sum_exp(scores)), (x, top, total.factor)
    if isinstance(step.layer, L.LogSoftmax):
        return Derivation(
            [total, equation("y", "LogSoftmax", Term("{0} − {1} − ln({2})", factors, logarithm))]
        )
    return Derivation(
        [total, equation("y", "Softmax", Term("exp({0} − {1}) / {2}", factors, np.exp(logarithm)))]
    )


def within(index: Index, shape: Index) -> Index:
    """Where an element comes from in an input that was broadcast."""
    return tuple(min(at, size - 1) for at, size in zip(index, shape, strict=True))


def _multiple(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    factors = (seen.input(step, within(index, seen.inputs(step, x).shape), x) for x in (0, 1))
    return Derivation([equation("y", "Multiply", product(*factors))])


def _looked_up(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    spec, id = seen.spec(step, "weight"), seen.input(step, index[:-1])
    assert spec
    weight = seen.weight(spec, (int(id.value), index[-1]))
    return Derivation(
        [
            equation(
                "y",
                "the row of its token",
                Term("{0}, since {1} is its row", (weight, id), weight.value),
            )
        ]
    )


def _positioned(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    if spec := seen.spec(step, "weight"):
        code = product(seen.weight(spec, index[1:]))
    else:
        (_, place, feature), width = index, step.output.features
        wavelength = 10000 ** (feature // 2 * 2 / width)
        wave = np.cos if feature % 2 else np.sin
        code = Term(f"{wave.__name__}({place} / {wavelength:.7g})", (), wave(place / wavelength))
    return Derivation(
        [
            equation(
                "y",
                "the input, and the code of its position",
                product(seen.input(step, index)),
                code,
            )
        ]
    )


def _sensitive(seen: TracedPass, step: PlannedNode, index: Index) -> Derivation:
    terms: list[Term] = []
    for port in range(len(step.sources)):
        slopes = seen.row(step, index, port)
        for flat in largest_indices(slopes.ravel()):
            at = unravel(flat, slopes.shape)
            given = seen.input(step, at, port)
            terms += [Term("{0}", (given,), slopes[at])] * bool(slopes[at] or not terms)
    note = step.layer.help().summary
    return Derivation(
        note=note,
        sensitivities=[terms[x] for x in largest_indices(np.array([y.value for y in terms]))],
    )


_BY_KIND: list[tuple[type | UnionType, Explainer]] = [
    (L.Embedding, _looked_up),
    (L.Softmax, _softmax),
    (L.MaxPool1d | L.MaxPool2d, _maximum),
    (NORMS, lambda seen, step, index: NormExplainer(seen, step, index).value()),
    (L.Multiply, _multiple),
    (L.LearnedPositions | L.SinusoidalPositions, _positioned),
]
_BY_FAMILY: dict[Family, Explainer] = {
    Family.DATA: _data,
    Family.ACTIVATION: _activation,
    **dict.fromkeys((Family.DENSE, Family.CONVOLUTION), _weighted_sum),
    **dict.fromkeys((Family.POOLING, Family.NORM, Family.SHAPE, Family.RESIZING), _mixture),
    **dict.fromkeys((Family.RECURRENT, Family.ATTENTION), _sensitive),
}
