"""Ends an imported graph with losses that fit its outputs, and makes up data for them."""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod
from typing import Any

from playground import layers as L
from playground.data import RandomSamples
from playground.data.builtin.random_samples import RandomField
from playground.data.source import INPUT_FIELD, MAX_MASK_CLASSES, TARGET_FIELD
from playground.interop.importing.builder import sizes_text
from playground.interop.importing.cards import Card, UnsupportedError, Value, count_uses, needed_by
from playground.interop.importing.observation import Observation
from playground.interop.importing.rules.losses import LossValue
from playground.interop.importing.trace import Site
from playground.interop.importing.translation import Translation, refusal
from playground.interop.importing.views import BatchAxis, View
from playground.layers.base import numbered_ports

_MIN_RECONSTRUCTED = 32
"""A smaller flat output that is as large as the input is more likely to be classes."""


@dataclass(frozen=True)
class Result:
    """The value that stands for one output of the original. A loss has no batch."""

    value: Value
    batch: BatchAxis | None


@dataclass(frozen=True)
class Task:
    """The losses at the end of a graph, the data that they need, and what to compare."""

    losses: list[Card]
    data: RandomSamples
    results: list[Result]
    fields: list[str]
    """The field of the data that each input of the original takes."""


def make_task(observation: Observation, translation: Translation) -> Task:
    """Give each output a loss, unless it leads to another output, as a VAE's mean does."""
    cards, trace = translation.builder.cards, observation.traces[0]
    results = [_result(translation, index, observation) for index in trace.outputs]
    losses = list(dict.fromkeys(x.value.card for x in results if not x.batch))
    targets = {x.card: _field(x.spec) for x in (loss.inputs["target"] for loss in losses)}
    inputs = [card for card in translation.inputs if card not in targets]
    x = inputs[0].specs[0] if inputs else L.TensorSpec((1,))
    used = count_uses(needed_by([x.value.card for x in results], cards))
    for value in dict.fromkeys(x.value for x in results if x.batch and x.value not in used):
        if len(x.shape) == 3 and value.shape == (prod(x.shape),):
            value = translation.builder.add(L.Reshape(sizes_text(x.shape)), value)  # A decoder's.
        layer, target = _fitting_loss(value, x)
        losses.append(Card(layer, {"input": value}, (L.TensorSpec(()),), Site()))
        cards.append(losses[-1])
        shifted = (x.inputs["input"].card for x in cards if isinstance(x.layer, L.ShiftRight))
        forced = [x for x in shifted if x in inputs[1:] and _field(x.specs[0]) == target]
        if forced and not targets:  # Teacher forcing.
            targets[inputs.pop(inputs.index(forced[0]))] = _field(forced[0].specs[0])
        elif target or not targets:  # All data has a target, even if no loss reads it.
            cards.insert(0, Card(L.Input(), {}, (L.TensorSpec(()),), Site()))
            targets[cards[0]] = target or RandomField((1,))
            losses[-1].inputs |= {"target": cards[0].output} if target else {}
    fields = _name_fields(inputs, INPUT_FIELD) | _name_fields(targets, TARGET_FIELD)
    for loss in losses:
        loss.site = loss.site._replace(scopes=())
        if "target" in loss.inputs and fields[loss.inputs["target"].card] == TARGET_FIELD:
            del loss.inputs["target"]
    data = RandomSamples.of(
        [_field(x), *(_field(y.specs[0]) for y in inputs[1:])], list(targets.values())
    )
    return Task(losses, data, results, [fields[card] for card in translation.inputs])


def _name_fields(inputs: Collection[Card], stem: str) -> dict[Card, str]:
    """Let Input cards take the fields x, x2, …, or y, y2, …."""
    fields = dict(zip(inputs, numbered_ports(stem, len(inputs)), strict=True))
    for card, name in fields.items():
        card.layer = L.Input(None if name == INPUT_FIELD else name)
        card.label = "input" if name == INPUT_FIELD else name
    return fields


def _result(translation: Translation, index: int, observation: Observation) -> Result:
    result: Any = translation.results[index]
    if isinstance(result, LossValue):
        return Result(result.value, None)
    calls = (call for call in observation.traces[0].calls if index in call.outputs)
    site = next((call.site for call in calls), Site((), f"In {observation.title}"))
    if not (isinstance(result, View) and result.batch and not result.value.spec.vocab_size):
        problem = "forward returns something that no card gives as numbers for each sample"
        raise refusal(site, f"{problem}. Return only what a loss needs")
    b, axes = translation.builder, result.sample_axes
    b.site = Site((), site.location)
    axes = [axis for axis in axes if result.sizes[axis] > 1] if len(axes) > 3 else axes
    try:
        return Result(
            b.arrange(result, [*([axis] for axis in axes[:2]), axes[2:]][: len(axes) or 1]),
            result.batch,
        )
    except UnsupportedError as error:
        raise refusal(site, f"the output {error}") from None


def _field(spec: L.TensorSpec) -> RandomField:
    return RandomField(spec.shape, spec.vocab_size)


def _fitting_loss(value: Value, x: L.TensorSpec) -> tuple[L.Loss, RandomField | None]:
    """Guess a loss, and its target, from an output's shape and the last layer before it."""
    shape, card = value.shape, value.card
    while card.layer.output_type is None:
        (card,) = (each.card for each in card.inputs.values())
    value_type = card.layer.output_type
    kind: type[L.Loss] = {
        L.ValueType.LOG_PROBABILITIES: L.NLLLoss,
        L.ValueType.PROBABILITIES: L.BCELoss,
    }.get(value_type, L.CrossEntropyLoss)
    is_large = len(shape) > 1 or shape[0] >= _MIN_RECONSTRUCTED
    if shape == x.shape and is_large and not x.vocab_size and kind is not L.NLLLoss:
        return L.MSELoss(target="input"), None
    is_mask = len(shape) == 3 and shape[1:] == x.shape[1:] and shape[0] <= MAX_MASK_CLASSES
    count, *labels = shape if is_mask else shape[::-1]
    has_classes = is_mask or len(shape) == 1 or (len(shape) == 2 and x.vocab_size)
    if has_classes and (count > 1 or kind is L.BCELoss):
        return kind(), RandomField(tuple(labels), max(2, count))
    return L.MSELoss(), RandomField(shape)
