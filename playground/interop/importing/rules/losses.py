"""Losses that a model computes inside `forward`, against one of its inputs."""

from functools import partial
from typing import Any, NamedTuple

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, make_layer
from playground.interop.importing.cards import UnsupportedError, Value
from playground.interop.importing.rules.registry import RULES, require_defaults
from playground.interop.importing.views import View


class LossValue(NamedTuple):
    """The result of a loss, which nothing can use but the caller of `forward`."""

    value: Value


def _add_loss(b: Builder, layer: L.Layer, x: Value, target: Value) -> LossValue:
    if not isinstance(target.card.layer, L.Input):
        raise UnsupportedError("has a target that is not one of the inputs, unchanged")
    return LossValue(b.add(layer, x, target))


def _as_shaped(b: Builder, x: View, target: View, classes: L.Shape) -> Value:
    """Lay a prediction out as its target is on its wire, with any classes last."""
    shape, order = target.value.shape, target.factors(range(target.rank))
    if len(order) > 1 or (target.batch and target.batch.outer > 1) or x.batch != target.batch:
        raise UnsupportedError("has a target that is not one of the inputs, unchanged")
    sizes = (1, *shape, *classes)
    x, groups = b.reshape(x, sizes, 0), [[axis] for axis in range(1, len(sizes))]
    is_mask = bool(classes) and len(shape) == 2
    return b.arrange(x, [groups[-1], *groups[:-1]] if is_mask else groups)


def _label_loss(
    kind: type[L.Layer], b: Builder, input: Operand, target: Operand, weight: Any = None,
    size_average: Any = None, ignore_index: int = -100, reduce: Any = None,
    reduction: str = "mean", label_smoothing: float = 0.0,
) -> LossValue:  # fmt: skip
    require_defaults(weight=weight, reduction=reduction != "mean", ignore_index=ignore_index >= 0)
    x, y = b.view(input), b.view(target)
    if not y.value.spec.vocab_size:
        raise UnsupportedError("has probabilities as its target, where its card takes labels")
    scores = _as_shaped(b, x.permute([0, *range(2, x.rank), 1]), y, x.sizes[1:2])
    layer = make_layer(kind, **({"label_smoothing": label_smoothing} if label_smoothing else {}))
    return _add_loss(b, layer, scores, y.value)


def _regression_loss(
    kind: type[L.Layer], b: Builder, input: Operand, target: Operand, size_average: Any = None,
    reduce: Any = None, reduction: str = "mean", weight: Any = None,
) -> LossValue:  # fmt: skip
    require_defaults(weight=weight, reduction=reduction != "mean")
    y = b.view(target)
    return _add_loss(b, kind(), _as_shaped(b, b.view(input), y, ()), y.value)


RULES |= {
    "cross_entropy": partial(_label_loss, L.CrossEntropyLoss),
    "nll_loss": partial(_label_loss, L.NLLLoss),
    "mse_loss": partial(_regression_loss, L.MSELoss),
    "l1_loss": partial(_regression_loss, L.L1Loss),
}
