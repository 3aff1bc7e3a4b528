"""Turns a model's traced calls into a flat graph of cards, one call at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from playground import layers as L
from playground.errors import UserError
from playground.interop.importing.builder import Builder, Extent, SharedWeightError, Weight
from playground.interop.importing.cards import Card, UnsupportedError
from playground.interop.importing.observation import Observation
from playground.interop.importing.records import ImportRefused
from playground.interop.importing.rules import find_rule
from playground.interop.importing.rules.elementwise import formula
from playground.interop.importing.trace import (
    OVERWRITTEN,
    Call,
    CallTrace,
    Ref,
    Site,
    leaves,
    map_leaves,
)
from playground.interop.importing.views import MIXES_SAMPLES, BatchAxis, View


@dataclass(frozen=True)
class Translation:
    """A builder that has all the cards, and what each tensor of the trace has become."""

    builder: Builder
    inputs: list[Card]
    results: dict[int, Any]


def refusal(site: Site, problem: str) -> ImportRefused:
    return ImportRefused(f"{site.location}: {problem}.")


def first_difference(first: CallTrace, second: CallTrace) -> Call | None:
    """The first call that one pass needed and the other did not make, if they differ."""
    calls = ([trace.calls[index] for index in trace.needed_calls()] for trace in (first, second))
    for ours, theirs in zip_longest(*calls):
        if not (ours and theirs) or (ours.name, ours.site.location) != (
            theirs.name,
            theirs.site.location,
        ):
            return ours or theirs
    return None


def translate(observation: Observation) -> Translation:
    """Raises `ImportRefused` at the first call that no card can stand for."""
    small, large = observation.traces
    if len(small.tensors) != len(large.tensors) or first_difference(small, large):
        call = first_difference(small, large) or small.calls[-1]
        raise refusal(call.site, "forward takes another path from here for another batch size")
    loose: set[Weight] = set()
    while True:
        try:
            return _Translator(observation, loose).run()
        except SharedWeightError as error:
            assert not loose.issuperset(error.weights)
            loose.update(error.weights)


class _Translator:
    def __init__(self, observation: Observation, loose: set[Weight]) -> None:
        self._observation, (self._small, self._large) = observation, observation.traces
        self._results: dict[int, Any] = {
            index: Weight(names, self._small.tensors[index].shape)
            for index, names in self._small.state.items()
        }
        weights = {name: x for x in self._results.values() for name in x.names}
        self._b = Builder(weights, observation.state.keys(), observation.parameters, loose)

    def run(self) -> Translation:
        inputs = [self._add_input(index) for index in range(len(self._observation.inputs))]
        for index in self._small.needed_calls():
            call = self._small.calls[index]
            try:
                self._convert(call, self._large.calls[index])
            except UnsupportedError as error:
                raise refusal(call.site, f"{_title(call)} {error}") from error
        return Translation(self._b, inputs, self._results)

    def _add_input(self, index: int) -> Card:
        input, count = self._observation.inputs[index], self._observation.id_counts[index]
        spec = (
            L.TensorSpec(input.shape, L.ValueType.IDS, count)
            if count
            else L.TensorSpec(input.shape or (1,))
        )
        self._b.cards.append(card := Card(L.Input(), {}, (spec,), Site()))
        sizes, batch = input.batch_shape(1), BatchAxis(input.batch_axis)
        self._results[index] = View.of(card.output, [range(len(sizes))], sizes, batch)
        return card

    def _convert(self, call: Call, twin: Call) -> None:
        b = self._b
        if call.name == OVERWRITTEN:
            problem = "this writes in place to a view of a tensor that is used afterwards"
            raise refusal(call.site, f"{problem}. Make a new tensor, as torch.cat does")
        if (rule := find_rule(call.name)) is None:
            raise UnsupportedError("has no card, and cannot be written as a formula")
        b.site, b.extents = call.site, [self._extent(index) for index in call.outputs]
        arrays = (x for x in leaves((twin.args, twin.kwargs)) if isinstance(x, np.ndarray))

        def resolve(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return _for_one_sample(value, next(arrays))
            return self._operand(value.index) if type(value) is Ref else value

        args, kwargs = map_leaves(resolve, (call.args, call.kwargs))
        try:
            result = rule(b, *args, **kwargs)
        except (TypeError, ValueError, AttributeError, IndexError, UserError) as error:
            # PyTorch's functions take many more kinds of argument than the rules name.
            raise UnsupportedError(f"has arguments that no card takes ({error!s:.200})") from error
        results = result if type(result) in (list, tuple) else [result]
        for index, extent, each in zip(call.outputs, b.extents, results, strict=True):
            self._results[index] = self._checked(each, extent, self._small.tensors[index].kind)

    def _operand(self, index: int) -> Any:
        if (result := self._results[index]) is None:
            call = next(call for call in self._small.calls if index in call.outputs)
            number = call.outputs.index(index) + 1
            raise refusal(call.site, f"{_title(call)} has a card, but no port for result {number}")
        return result

    def _checked(self, result: Any, extent: Extent, kind: str) -> Any:
        """A rule's result, provided that it has the shape and the type that the call gave."""
        if not isinstance(result, View):
            return result
        if not result.batch and result.rank == len(extent.sizes):
            result = result.repeat(*extent)
        if (result.sizes, result.batch and result.batch.axis) != extent:
            raise UnsupportedError(MIXES_SAMPLES)
        if kind == "b":
            self._b.booleans.add(result)
        is_cast = kind == "f" and result.value.spec.vocab_size
        return formula(self._b, "x", x=result) if is_cast else result

    def _extent(self, index: int) -> Extent:
        small, large = (trace.tensors[index].shape for trace in (self._small, self._large))
        if small == large:
            return Extent(small, None)
        axis = _batch_axis(small, large, self._small.batch_size, self._large.batch_size)
        return Extent(
            (*small[:axis], small[axis] // self._small.batch_size, *small[axis + 1 :]), axis
        )


def _batch_axis(small: Sequence[int], large: Sequence[int], few: int, many: int) -> int:
    """The one axis whose size is in proportion to the batch's."""
    axes = [axis for axis, (a, b) in enumerate(zip_longest(small, large)) if a != b]
    if len(axes) > 1 or len(small) != len(large):
        raise UnsupportedError(MIXES_SAMPLES)
    if small[axis := axes[0]] % few or small[axis] * many != large[axis] * few:
        raise UnsupportedError(MIXES_SAMPLES)
    return axis


def _for_one_sample(small: np.ndarray, large: np.ndarray) -> np.ndarray:
    """A constant from both traces. Along an axis that grows with the batch, it must repeat."""
    if small.ndim == large.ndim:
        pairs = zip(small.shape, large.shape, strict=True)
        first = small[tuple(slice(None if a == b else 1) for a, b in pairs)]
        if all((first == array).all() for array in (small, large)):
            return np.asarray(first)
    raise UnsupportedError("uses a tensor that differs between samples, but comes from no input")


def _title(call: Call) -> str:
    names = {"getitem": "indexing", "setitem": "assigning to a part of a tensor"}
    return names.get(name := call.name.strip("_") if "__" in call.name else call.name, name)
