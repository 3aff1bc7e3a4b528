"""Replaces runs of cards with the one card that a person would have drawn."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from playground import layers as L
from playground.errors import UserError
from playground.interop.importing.builder import sizes_text
from playground.interop.importing.cards import Card, Value, count_uses, needed_by
from playground.layers.base import MAX_PORTS
from playground.layers.sources import TensorLayer

_PORTS = "xyzuvwab"
_EXPRESSIONS: dict[type[L.Layer], str] = {
    L.Add: "first + second",
    L.Multiply: "first * second",
    L.Tanh: "tanh(input)",
    L.Sigmoid: "sigmoid(input)",
}
"""The layers that may become a part of a Formula."""


def simplify(cards: Sequence[Card], ends: Sequence[Card], outputs: Iterable[Value]) -> list[Card]:
    """Let cards do the work of those before them, and return the ones that are still needed.

    The `outputs` of the original stay as they are, to be compared with it.
    """
    cards = needed_by(ends, cards)
    uses, owners = count_uses(cards), Counter(card.owner for card in cards)
    uses.update(outputs)
    for card in cards:
        only = [value.card for value in card.inputs.values() if uses[value] == 1]
        for before in only:
            is_alone = not before.owner or owners[before.owner] == 1
            if is_alone and any(
                x(card, before) for x in (_reshape_source, _add_positions, _use_weight)
            ):
                break
            if before.site == card.site and not _use_silu(card, before):
                _join_formulas(card, before)
    return needed_by(ends, cards)


def _take_over(card: Card, before: Card, layer: L.Layer, **inputs: Value) -> bool:
    card.layer, card.inputs, card.owner = layer, inputs, before.owner
    return True


def _reshape_source(card: Card, before: Card) -> bool:
    """A weight or a constant can have any shape itself."""
    source, shape = before.layer, sizes_text(card.specs[0].shape) if card.specs else ""
    if not isinstance(card.layer, L.Reshape | L.Flatten):
        return False
    if isinstance(source, TensorLayer):
        stored = sizes_text(source.tensor_shape) or "scalar"
        source = replace(source, stored_shape=None if stored == shape else stored)
    elif not isinstance(source, L.Constant | L.ConstantTensor):
        return False
    card.site = before.site
    return _take_over(card, before, replace(source, shape=shape))


def _add_positions(card: Card, before: Card) -> bool:
    """A table of positions is first added to zeros, since its use is not yet known."""
    if not (isinstance(card.layer, L.Add) and isinstance(before.layer, L.LearnedPositions)):
        return False
    (other,) = (value for value in card.inputs.values() if value.card is not before)
    is_table = before.inputs["input"].card.layer == L.Constant(0.0, sizes_text(other.shape))
    return is_table and _take_over(card, before, before.layer, input=other)


def _use_weight(card: Card, before: Card) -> bool:
    """A module's `weight` that is added to a sequence, or put before it, has a layer of its own."""
    weight, others = before.layer, [x for x in card.inputs.values() if x.card is not before]
    if not (isinstance(weight, L.Parameter) and before.owner.endswith(".weight") and others):
        return False
    shape = others[0].shape
    layer: type[L.TrainableLayer] | None = None
    if card.layer == L.Add() and weight.tensor_shape == shape:
        layer = L.LearnedPositions
    elif card.layer == L.Concat(1) and card.inputs["first"].card is before:
        layer = L.ClassToken if weight.tensor_shape == (1, *shape[1:]) else None
    if layer is None or len(shape) != 2:
        return False
    before.owner = before.owner.removesuffix(".weight")
    return _take_over(card, before, layer(frozen=weight.frozen), input=others[0])


def _use_silu(card: Card, before: Card) -> bool:
    is_gate = isinstance(card.layer, L.Multiply) and isinstance(before.layer, L.Sigmoid)
    is_silu = is_gate and before.inputs["input"] in card.inputs.values()
    return is_silu and _take_over(card, before, L.SiLU(), **before.inputs)


def _expression(layer: L.Layer) -> str:
    return layer.expression if isinstance(layer, L.Formula) else _EXPRESSIONS.get(type(layer), "")


def _join_formulas(card: Card, before: Card) -> None:
    """Write one line's arithmetic as one Formula, if a part of it needs one anyway."""
    layers = card.layer, before.layer
    if not (all(map(_expression, layers)) and any(isinstance(x, L.Formula) for x in layers)):
        return
    values = [x for x in (*before.inputs.values(), *card.inputs.values()) if x.card is not before]
    if len(values := list(dict.fromkeys(values))) > MAX_PORTS:
        return
    names = dict(zip(values, _PORTS, strict=False))

    def write(each: Card) -> str:
        def operand(name: re.Match[str]) -> str:
            value = each.inputs.get(name[0])
            return name[0] if value is None else names.get(value) or f"({write(before)})"

        return re.sub(r"\b[a-z_]\w*", operand, _expression(each.layer))

    with suppress(UserError):  # It would be too long.
        card.layer = L.Formula(ast.unparse(ast.parse(write(card))))
        card.inputs = {name: value for value, name in names.items()}
