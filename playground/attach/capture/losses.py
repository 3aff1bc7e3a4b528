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
from playground.attach.passes import Call, Pass
from playground.data.captured import CapturedField
from playground.data.source import TARGET_FIELD
from playground.errors import UserError
from playground.layers import helpers

_HEARD = ""
"""The key of the target that a loss function was called with."""
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 3e-2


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

    @classmethod
    def of(cls, done: Pass, chain: Sequence[Call]) -> Self:
        call, tensor_kind = chain[-1], chain[-1].library.Tensor
        used = [x for x in call.outputs if x.gradient is not None]
        scores = [x for x in call.outputs if not x.shape]
        output, targets, heard = (scores or call.outputs)[0], dict(done.targets), None
        arguments = call.loss.arguments if call.loss else {}
        if call.loss and isinstance(arguments["target"], tensor_kind):
            kind = cast(type[L.Loss], L.CATALOGUE[call.loss.kind])
            own = {x.name for x in kind.settings()} - {x.name for x in L.MSELoss.settings()}
            heard = kind.from_values({name: float(arguments[name]) for name in own})
            targets = {_HEARD: arguments["target"]}
        values, gradient = (
            None if x is None else np.array(to_array(x)) for x in (output.values, output.gradient)
        )
        return cls(
            next(len(x) for x in call.library.tensors_in(chain[0].arguments) if x.ndim), done.loss,
            values, None if gradient is None else gradient / done.scale,
            output.values is not None and output.values.element_size() < 4, heard,
            arguments.get("reduction") == "sum",
            {name: np.array(to_array(x)) for name, x in targets.items()}, len(used) > 1,
        )  # fmt: skip


class FittedLoss(NamedTuple):
    """A loss layer, its target for all the step's samples, and how they differ from the script's."""

    layer: L.Loss
    target: tuple[CapturedField, np.ndarray] | None
    notes: tuple[str, ...] = ()


class _Match(NamedTuple):
    layer: L.Loss
    key: str
    is_whole: bool = True
    """Whether the layer gives the script's whole loss, and not only the output's gradient."""


def weigh_own_loss(layer: L.Loss, batches: Sequence[ScoredBatch]) -> FittedLoss:
    """Scale a loss that the model computes itself, as the script did before its backward pass."""
    factors = [1.0 if x.gradient is None else float(x.gradient) for x in batches]
    last, notes = batches[-1], ()
    if last.output is not None and last.value is not None and isfinite(last.value):
        is_whole = isclose(factors[-1] * float(last.output), last.value, rel_tol=_HALF_TOLERANCE)
        notes = () if is_whole else (_FURTHER_TERMS,)
    return FittedLoss(_times(layer, sum(factors) * layer.coefficient), None, notes)


_FURTHER_TERMS = (
    "The script's loss has further terms, such as a penalty on the weights, which the project lacks."
)


def fit_loss(
    x: L.TensorSpec, batches: Sequence[ScoredBatch], earlier: ScoredBatch | None
) -> FittedLoss | None:
    """Find the loss of an output. A step that has blown up is taken to be like an `earlier` one."""
    last = batches[-1]
    is_telling = last.gradient is not None and bool(np.isfinite(last.gradient).all())
    match = _match(x, last) if is_telling else None
    if match is None and earlier and (not is_telling or earlier.heard == last.heard):
        match = _match(x, earlier)
        if match and earlier.is_summed:
            match = match._replace(layer=_times(match.layer, match.layer.coefficient * last.size / earlier.size))
    notes: tuple[str, ...] = ()
    if match is None and last.heard:
        count = last.targets[_HEARD].size if last.is_summed else 1
        match = _Match(_times(last.heard, count / (1 if last.is_summed else len(batches))), _HEARD)
        if is_telling:
            notes = (
                f"The script's loss is not plain {last.heard.kind} of the model's output, as it is "
                "here, so the updates differ. It may have class weights or further terms.",
            )
    if match is None or any(match.key not in batch.targets for batch in batches):
        return None
    if not match.is_whole or last.has_other_outputs:
        notes = notes or (_FURTHER_TERMS,)
    targets = [_as_target(match.layer, x, batch.targets[match.key], batch.size) for batch in batches]
    if targets[-1] is None or any(each is None or each[0] != targets[-1][0] for each in targets):
        return None
    values = np.concatenate([each[1] for each in targets if each])
    layer = _times(match.layer, match.layer.coefficient * len(batches))
    return FittedLoss(layer, (targets[-1][0], values), notes)


def _times(layer: L.Loss, coefficient: float) -> L.Loss:
    return replace(layer, coefficient=float(f"{coefficient:.5g}"))


def _guesses(batch: ScoredBatch) -> Iterator[tuple[L.Loss, str]]:
    layers = [cast(L.Loss, L.CATALOGUE[kind]()) for kind in LOSS_KINDS.values()]
    for layer in [batch.heard, *layers] if batch.heard else layers:
        yield from ((layer, key) for key in batch.targets)


def _match(x: L.TensorSpec, batch: ScoredBatch) -> _Match | None:
    if batch.output is None or batch.gradient is None:
        return None
    count = batch.output.size // prod(x.shape)
    output, gradient = (
        each.reshape(-1)[: count * prod(x.shape)].astype(np.float64)
        for each in (batch.output, batch.gradient)
    )
    tolerance = _HALF_TOLERANCE if batch.is_half else _TOLERANCE
    for layer, key in _guesses(batch) if count and gradient.any() else ():
        target = _as_target(layer, x, batch.targets[key], batch.size)
        tried = target and _differentiate(layer, x, output, target[0], target[1][:count])
        if tried and tried[1].any():
            value, ours = tried
            factor = float(ours @ gradient / (ours @ ours))
            if np.linalg.norm(gradient - factor * ours) <= tolerance * np.linalg.norm(gradient):
                factor *= batch.size / count
                factor = round(factor) if isclose(factor, round(factor), rel_tol=tolerance / 4) else factor
                is_known = count == batch.size and batch.value is not None
                is_whole = not is_known or isclose(factor * value, batch.value or 0, rel_tol=tolerance, abs_tol=1e-6)
                return _Match(_times(layer, factor), key, is_whole)
    return None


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
    value_type = L.ValueType.PROBABILITIES if field.has_unit_range else L.ValueType.NUMBERS
    y = L.TensorSpec(field.shape, L.ValueType.IDS if field.id_count else value_type, field.id_count)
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
