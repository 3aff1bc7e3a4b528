"""Finding the loss layer and the target that give the gradient which a script's model got.

A script may scale its loss, or write it out by hand. So every guess, even a function that was heard
being called, is tried on the model's real output, and must give a multiple of its real gradient.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose, isfinite, prod
from typing import Any, NamedTuple, Self, cast

import numpy as np

import engine
from playground import layers as L
from playground.attach.library import to_array
from playground.attach.losses import LOSS_KINDS
from playground.attach.passes import ModuleCall, Pass
from playground.data.captured import CapturedField
from playground.data.source import TARGET_FIELD
from playground.errors import UserError
from playground.layers import helpers
from playground.layers.class_weights import format_weights

_HEARD = ""
"""The key of the target that a loss function was called with."""
_WEIGHTS = {"weight", "pos_weight"}
_SETTLED_LOSS = 1e-3
"""Below this, rounding in float32 may be much of a loss's gradient."""
_FURTHER_TERMS = (
    "The script's loss has further terms, such as a penalty on the weights, so the updates differ."
)
_SEPARATE_MEANS = (
    "The script takes a weighted mean over each part of its batch, and not over the whole, so the "
    "updates differ."
)


@dataclass(frozen=True)
class ScoredBatch:
    """What is known of the loss in one backward pass."""

    size: int
    value: float | None
    output: np.ndarray | None
    """The first samples of the output that got a gradient. The loss, if the model computed it."""
    gradient: np.ndarray | None
    is_half: bool
    heard: L.Loss | None
    is_summed: bool
    targets: Mapping[str, np.ndarray]
    has_other_outputs: bool

    @property
    def tolerance(self) -> float:
        return 3e-2 if self.is_half else 1e-3

    @classmethod
    def of(cls, done: Pass, chain: Sequence[ModuleCall]) -> Self:
        call, tensor_kind = chain[-1], chain[-1].library.Tensor
        scores = [x for x in call.outputs if not x.shape]
        output, targets, heard = (scores or call.outputs)[0], dict(done.targets), None
        arguments = call.loss.arguments if call.loss else {}
        if call.loss and isinstance(arguments["target"], tensor_kind):
            kind = cast(type[L.Loss], L.CATALOGUE[call.loss.kind])
            own = kind().values().keys() - L.MSELoss().values().keys()
            heard = kind.from_values({name: float(arguments[name]) for name in own - _WEIGHTS})
            for name in own & _WEIGHTS:
                heard = _with_weights(heard, name, arguments.get(name))
            targets = {_HEARD: arguments["target"]}
        values, gradient = (
            None if x is None else np.array(to_array(x)) for x in (output.values, output.gradient)
        )
        return cls(
            size=next(len(x) for x in call.library.tensors_in(chain[0].arguments) if x.ndim),
            value=done.loss,
            output=values,
            gradient=None if gradient is None else gradient / done.scale,
            is_half=output.values is not None and output.values.element_size() < 4,
            heard=heard,
            is_summed=arguments.get("reduction") == "sum",
            targets={name: np.array(to_array(x)) for name, x in targets.items()},
            has_other_outputs=sum(x.gradient is not None for x in call.outputs) > 1,
        )


def _with_weights(layer: L.Loss, name: str, weights: Any) -> L.Loss:
    """Give a layer a script's class weights, if its setting can hold them."""
    values = np.empty(0) if weights is None else np.array(to_array(weights))
    if values.ndim > 1 or not values.size or values.min() <= 0:
        return layer
    try:
        return layer.from_values(layer.values() | {name: format_weights(values.reshape(-1))})
    except UserError:
        return layer


class FittedLoss(NamedTuple):
    """A loss layer, its target for the whole step, and how they differ from the script's."""

    layer: L.Loss
    target: tuple[CapturedField, np.ndarray] | None
    notes: tuple[str, ...] = ()


class _Match(NamedTuple):
    """The loss layer of one pass, the key of its target, and how it differs from the script's."""

    layer: L.Loss
    key: str
    note: str = ""


def weigh_own_loss(layer: L.Loss, batches: Sequence[ScoredBatch]) -> FittedLoss:
    """Scale a loss that the model computes itself, as the script did before its backward pass."""
    factors = [1.0 if x.gradient is None else float(x.gradient) for x in batches]
    last, is_whole = batches[-1], not batches[-1].has_other_outputs
    if last.output is not None and last.value is not None and isfinite(last.value):
        is_whole &= isclose(factors[-1] * float(last.output), last.value, rel_tol=last.tolerance)
    return FittedLoss(_times(layer, sum(factors)), None, () if is_whole else (_FURTHER_TERMS,))


def fit_loss(
    x: L.TensorSpec, batches: Sequence[ScoredBatch], earlier: ScoredBatch | None
) -> FittedLoss | None:
    """Find the loss of an output, and join the targets of a step's passes."""
    match = _best_match(x, batches, earlier)
    if match is None or any(match.key not in batch.targets for batch in batches):
        return None
    targets = [_as_target(match.layer, x, each.targets[match.key], each.size) for each in batches]
    found = [each for each in targets if each]
    if len(found) < len(batches):
        return None
    note = match.note or (_FURTHER_TERMS if batches[-1].has_other_outputs else "")
    if batches[1:] and match.layer.values().get("weight"):
        note = note or _SEPARATE_MEANS
    target = found[-1][0], np.concatenate([values for _, values in found])
    return FittedLoss(_times(match.layer, len(batches)), target, (note,) if note else ())


def _best_match(
    x: L.TensorSpec, batches: Sequence[ScoredBatch], earlier: ScoredBatch | None
) -> _Match | None:
    """A pass that has blown up tells nothing, and is taken to be like an `earlier` one."""
    last = batches[-1]
    is_telling = last.gradient is not None and bool(np.isfinite(last.gradient).all())
    if is_telling and (match := _match(x, last)):
        return match
    is_settled = not is_telling or abs(last.value or 0) < _SETTLED_LOSS
    if is_settled and earlier and (match := _match(x, earlier)):
        growth = last.size / earlier.size if earlier.is_summed else 1
        return match._replace(layer=_times(match.layer, growth))
    if last.heard is None:
        return None
    factor = last.targets[_HEARD].size if last.is_summed else 1 / len(batches)
    note = (
        f"The script's loss is not plain {last.heard.kind} of the model's output, as it is here, "
        "so the updates differ. It may have class weights of 0, ignored labels or further terms."
    )
    return _Match(_times(last.heard, factor), _HEARD, note if is_telling else "")


def _times(layer: L.Loss, factor: float) -> L.Loss:
    return replace(layer, coefficient=float(f"{layer.coefficient * factor:.5g}"))


def _guesses(batch: ScoredBatch) -> Iterator[tuple[L.Loss, str]]:
    layers = [cast(L.Loss, L.CATALOGUE[kind]()) for kind in LOSS_KINDS.values()]
    for layer in [batch.heard, *layers] if batch.heard else layers:
        yield from ((layer, key) for key in batch.targets)


def _match(x: L.TensorSpec, batch: ScoredBatch) -> _Match | None:
    """Find a layer whose gradient, on the samples that were kept, is a multiple of the script's."""
    if batch.output is None or batch.gradient is None:
        return None
    count = min(batch.size, batch.output.size // prod(x.shape))
    output, gradient = (
        each.reshape(-1)[: count * prod(x.shape)].astype(np.float64)
        for each in (batch.output, batch.gradient)
    )
    for layer, key in _guesses(batch) if gradient.any() else ():
        target = _as_target(layer, x, batch.targets[key], batch.size)
        tried = target and _differentiate(layer, x, output, target[0], target[1][:count])
        if target and tried and (factor := _multiple(gradient, tried[1], batch.tolerance)):
            sizes = _sample_sizes(layer, x, *target)
            factor = _tidy(float(factor * sizes.sum() / sizes[:count].sum()), batch.tolerance)
            total = batch.value if count == batch.size else None
            is_whole = total is None or isclose(factor * tried[0], total, rel_tol=batch.tolerance)
            return _Match(_times(layer, factor), key, "" if is_whole else _FURTHER_TERMS)
    return None


def _sample_sizes(
    layer: L.Loss, x: L.TensorSpec, field: CapturedField, target: np.ndarray
) -> np.ndarray:
    """How much each sample counts in a layer's mean."""
    weights = layer.label_weights(x, _target_spec(field))
    return (
        np.take(weights, target).reshape(len(target), -1).sum(1)
        if weights
        else np.ones(len(target))
    )


def _target_spec(field: CapturedField) -> L.TensorSpec:
    value_type = L.ValueType.PROBABILITIES if field.has_unit_range else L.ValueType.NUMBERS
    return L.TensorSpec(
        field.shape, L.ValueType.IDS if field.id_count else value_type, field.id_count
    )


def _multiple(values: np.ndarray, unit: np.ndarray, tolerance: float) -> float | None:
    """The number that `unit` must be multiplied by to give `values`, if there is one."""
    factor = float(unit @ values / (unit @ unit))
    error = np.linalg.norm(values - factor * unit)
    return factor if error <= tolerance * np.linalg.norm(values) else None


def _tidy(factor: float, tolerance: float) -> float:
    """Take a factor that is nearly a whole number for that number."""
    return round(factor) if isclose(factor, round(factor), rel_tol=tolerance / 4) else factor


def _as_target(
    layer: L.Loss, x: L.TensorSpec, values: np.ndarray, size: int
) -> tuple[CapturedField, np.ndarray] | None:
    """Arrange values as a layer's target for an output, if they can be that."""
    if layer.target_types == (L.ValueType.IDS,):
        count, *shape = x.shape if len(x.shape) == 3 else x.shape[::-1]
        if values.dtype.kind == "f" or values.size != size * prod(shape):
            return None
        # A label that the script ignores has to be some class. The gradients then differ.
        labels = values.reshape(size, *shape).clip(0, count - 1)
        return CapturedField(TARGET_FIELD, tuple(shape), count), labels
    if values.size != size * prod(x.shape):
        return None
    is_binary = isinstance(layer, L.BCEWithLogitsLoss)
    if is_binary and not ((values >= 0) & (values <= 1)).all():
        return None
    return CapturedField(TARGET_FIELD, x.shape, 0, is_binary), values.reshape(size, *x.shape)


def _differentiate(
    layer: L.Loss, x: L.TensorSpec, output: np.ndarray, field: CapturedField, target: np.ndarray
) -> tuple[float, np.ndarray] | None:
    """A layer's value and its gradient, or None if it cannot take this output."""
    y = _target_spec(field)
    given = engine.tensor(output.reshape(-1, *x.shape), requires_grad=True)
    labels = engine.tensor(target.astype(np.int64 if field.id_count else np.float64))
    try:
        layer.output_shape(x, y)
        call = layer.constructor(x, y)
        context = L.ForwardContext(call and call.build(), helpers, (x, y))
        value: Any = layer.forward(context, given, labels)
    except (L.ShapeError, UserError, RuntimeError):
        return None
    return value.item(), engine.autograd.grad(value, given)[0].numpy().reshape(-1)
