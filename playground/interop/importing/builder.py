"""Adds cards to a flat graph, and puts values in the order that each needs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import prod
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from playground import layers as L
from playground.errors import UserError
from playground.interop.importing.cards import Card, UnsupportedError, Value
from playground.interop.importing.trace import Site
from playground.interop.importing.views import (
    MAX_RANK,
    AxisFactor,
    Groups,
    View,
    coalesce,
    row_major,
)
from playground.layers import Layer, Shape
from playground.layers.constants import MAX_VALUES
from playground.layers.sources import NO_INPUT
from playground.model.planning.planner import check_ids


class Extent(NamedTuple):
    """A traced tensor's sizes for one sample, and the axis that grows with the batch."""

    sizes: Shape
    batch_axis: int | None


@dataclass(frozen=True)
class Weight:
    """A parameter or a buffer of the original, as it is in the `state_dict`."""

    names: tuple[str, ...]
    shape: Shape


@dataclass(frozen=True)
class Transposed:
    """A weight matrix with its axes swapped, which is how a Linear layer uses its own."""

    weight: Weight


class SharedWeightError(Exception):
    """Some weights cannot belong to one card: they are used in two ways, or partly frozen."""

    def __init__(self, weights: Collection[Weight]) -> None:
        self.weights = weights


Operand = View | Weight | Transposed | np.ndarray | float
"""A tensor argument of a call. An array is a constant, in which any batch axis has size 1."""


class Builder:
    """The cards so far. `site` and `extents` are those of the call that is being converted."""

    def __init__(
        self,
        weights: Mapping[str, Weight],
        state_names: Collection[str],
        trainable: Mapping[str, bool],
        loose: Collection[Weight],
    ) -> None:
        """`loose` are the weights that must each have a Parameter card."""
        self.weights, self.state_names = weights, state_names
        self.booleans: set[View] = set()
        self.cards: list[Card] = []
        self.site, self.extents = Site(), list[Extent]()
        self.trainable, self._loose = trainable, loose
        self.owners: dict[Weight, Card] = {}
        """The first card that has each weight."""
        self.origins: dict[object, Any] = {}
        """What a rule has noted about its card or its view, for a later rule."""
        self._known: dict[object, Value] = {}

    def add(
        self,
        layer: Layer,
        *inputs: Value,
        site: Site | None = None,
        ports: Mapping[str, Value] = MappingProxyType({}),
    ) -> Value:
        """Add a card, and return its first output. `ports` are its keyword inputs."""
        specs = [replace(value.spec, origin="the layer before") for value in inputs] or [NO_INPUT]
        try:
            check_ids(layer, specs)
            outputs = layer.output_specs(*specs)
            for port, value in ports.items():
                layer.check_keyword(port, value.spec, *specs)
        except L.ShapeError as error:
            problem = str(error).split(". ")[0].rstrip(".")
            raise UnsupportedError(f"would be a {layer.kind} card, which {problem}") from None
        wired = dict(zip(layer.inputs, inputs, strict=False)) | dict(ports)
        self.cards.append(Card(layer, wired, outputs, site or self.site))
        return self.cards[-1].output

    def add_once(self, layer: Layer, *inputs: Value, site: Site | None = None) -> Value:
        """Add a card, unless an equal one has these inputs already."""
        if (key := (layer, inputs or self.site.scopes)) not in self._known:
            self._known[key] = self.add(layer, *inputs, site=site)
        return self._known[key]

    def apply(self, layer: Layer, x: View, groups: Groups | None = None) -> View:
        """Add a card with one input, whose output has the same axes, perhaps with other sizes."""
        groups = x.groups() if groups is None else groups
        return self.like(x, groups, self.add(layer, self.arrange(x, groups)))

    def like(self, x: View, groups: Groups, value: Value) -> View:
        """The view of a value that was computed from `x` as it is in these groups."""
        sizes = list(x.sizes)
        for group, size in zip(groups, value.shape, strict=True):
            if len(group) == 1:
                sizes[group[0]] = size
        return View.of(value, groups, tuple(sizes), x.batch)

    # Laying out. See Note [Lazy views] in views.py.

    def arrange(self, x: View, groups: Groups) -> Value:
        """A value that holds `x` with these axes."""
        shape = tuple(prod(x.sizes[axis] for axis in group) for group in groups)
        factors = x.factors(axis for group in groups for axis in group)
        if all(factor.stride for factor in factors):
            return self._lay_out(x.value, factors, shape, x.site)
        own = [x.factors(group) for group in groups]
        stored = coalesce(factor for factor in factors if factor.stride)
        if all(len(each) <= 1 for each in own):  # Whole axes repeat, as in broadcasting.
            compact = tuple(each[0].size if each and each[0].stride else 1 for each in own)
            return self._repeat(self._lay_out(x.value, stored, compact, x.site), shape, x.site)
        before, after = 1, prod(x.value.shape)
        value = self._lay_out(x.value, stored, (after,), x.site)
        for size, stride in factors:
            if stride:
                after //= size
            else:
                value = self._lay_out(value, [], (before, 1, after), x.site)
                value = self._repeat(value, (before, size, after), x.site)
            before *= size
        return self._lay_out(value, [], shape, x.site)

    def _repeat(self, value: Value, shape: Shape, site: Site | None) -> Value:
        zeros = self.add(L.Constant(0.0, sizes_text(shape)), site=site)
        return self.add(L.Add(), value, zeros, site=site)

    def _lay_out(
        self, value: Value, factors: Sequence[AxisFactor], shape: Shape, site: Site | None
    ) -> Value:
        if len(factors) <= 1:
            if value.shape == shape:
                return value
            layer = L.Flatten() if len(shape) == 1 else L.Reshape(sizes_text(shape))
            return self.add_once(layer, value, site=site)
        own = row_major(value.shape)
        for order in permutations(range(len(own))):
            moved = [own[axis] for axis in order]
            if tuple(x.size for x in moved) == shape and coalesce(moved) == factors:
                dims = sizes_text([axis + 1 for axis in order])
                return self.add_once(L.Permute(dims), value, site=site)
        stored = sorted(factors, key=lambda factor: -factor.stride)
        split, order = [x.size for x in stored], tuple(stored.index(x) + 1 for x in factors)
        return self.add_once(L.Rearrange(*map(sizes_text, (split, order, shape))), value, site=site)

    def reshape(self, x: View, sizes: Shape, batch_axis: int | None) -> View:
        if (view := x.reshape(sizes, batch_axis)) is None:
            flat = [list(range(x.rank))]
            view = View.of(self.arrange(x, flat), flat, x.sizes, x.batch).reshape(sizes, batch_axis)
        if view is None:
            raise UnsupportedError("cuts a sample in a way that depends on the batch")
        return view

    # Weights and constants

    def view(self, operand: Operand) -> View:
        """An operand as a value on a wire. A weight or a constant gets a card of its own."""
        if isinstance(operand, View):
            return operand
        if isinstance(operand, Weight):
            return self._parameter(operand)
        if isinstance(operand, Transposed):
            return self._parameter(operand.weight).permute((1, 0))
        if not isinstance(operand, np.ndarray | float | int):
            raise UnsupportedError("gets a loss or a random mask, which no card can take")
        array = np.asarray(operand, np.float32)
        if (array == array.flat[0]).all() and abs(array.flat[0]) <= 10**9:
            shape = _wire_shape(array.shape)
            value = self.add(L.Constant(float(array.flat[0]), sizes_text(shape)))
            return _whole(value, array.shape)
        compact = _without_repeats(array)
        if compact.size > MAX_VALUES:
            raise UnsupportedError(
                f"uses a constant of {compact.size:,} values, and a card holds "
                f"{MAX_VALUES:,}. Register it as a buffer"
            )
        value = self.add_once(L.ConstantTensor.of(compact.reshape(_wire_shape(compact.shape))))
        return _whole(value, compact.shape).repeat(array.shape)

    def _parameter(self, weight: Weight) -> View:
        name, shape = weight.names[0], _wire_shape(weight.shape)
        stored = None if shape == weight.shape else sizes_text(weight.shape) or "scalar"
        settings = {"shape": sizes_text(shape), "stored_shape": stored}
        layer = (
            L.Parameter.from_values(settings | {"frozen": not self.trainable[name]})
            if name in self.trainable
            else L.Buffer.from_values(settings)
        )
        if (owner := self.owners.get(weight)) and owner.owner != name:
            raise SharedWeightError([x for x, card in self.owners.items() if card is owner])
        # Only a module that has the weight can be the block around its card.
        scopes = tuple(x for x in self.site.scopes if name.startswith(f"{x.name}."))
        if (key := (weight, scopes)) not in self._known:
            value = self._known[key] = self.add(layer, site=self.site._replace(scopes=scopes))
            value.card.owner = name
            self.owners.setdefault(weight, value.card)
        return _whole(self._known[key], weight.shape)

    def owner_of(self, **members: object) -> str | None:
        """The module that has these weights under these names, if a card can stand for it."""
        given = {name: x for name, x in members.items() if x is not None}
        if not all(isinstance(x, Weight) and x not in self._loose for x in given.values()):
            return None
        prefixes = [
            [x.removesuffix(f".{member}") for x in weight.names if x.endswith(f".{member}")]  # type: ignore[attr-defined]
            for member, weight in given.items()
        ]
        common = [x for x in prefixes[0] if all(x in other for other in prefixes)] if given else []
        known = {self.owners[x].owner for x in given.values() if x in self.owners}
        running = {scope.name for scope in self.site.scopes}
        return max(common, key=lambda x: (x in known, x in running), default=None if given else "")

    def own(self, value: Value, owner: str, *members: Weight | None) -> None:
        """Give a card its weights. It is frozen if all its parameters are."""
        card, weights = value.card, [x for x in members if x is not None]
        flags = [self.trainable[x.names[0]] for x in weights if x.names[0] in self.trainable]
        card.owner = owner
        if any(flags) and not all(flags):
            if isinstance(card.layer, L.Linear | L.LayerNorm | L.GroupNorm):
                raise SharedWeightError(weights)
            raise UnsupportedError(
                f"has one card for {owner}, of which only a part is frozen. Freeze all or none"
            )
        if flags and not any(flags):
            card.layer = replace(card.layer, frozen=True)  # type: ignore[call-arg]
        for weight in weights:
            first = self.owners.setdefault(weight, card)
            if (first.owner, first.layer) != (owner, card.layer):
                shared = [x for x, each in self.owners.items() if each is first]
                raise SharedWeightError([*weights, *shared])


def make_layer(kind: type[Layer], **settings: Any) -> Layer:
    """A layer with settings from the original, which may be beyond what its card allows."""
    try:
        return kind.from_values(settings)
    except UserError as error:
        raise UnsupportedError(f"would be a {kind.__name__} card, but {str(error)[:-1]}") from None


def sizes_text(sizes: Sequence[int]) -> str:
    return ", ".join(map(str, sizes))


def _wire_shape(shape: Shape) -> Shape:
    """A shape that a wire can have, for a tensor without a batch."""
    while len(shape) > 1 and shape[0] == 1:
        shape = shape[1:]
    return (
        (*shape[: MAX_RANK - 1], prod(shape[MAX_RANK - 1 :])) if shape[MAX_RANK:] else shape or (1,)
    )


def _whole(value: Value, shape: Shape) -> View:
    return View.of(value, [range(len(shape))], shape, None)


def _without_repeats(array: np.ndarray) -> np.ndarray:
    for axis in range(array.ndim):
        first = array.take([0], axis)
        array = first if (array == first).all() else array
    return array
