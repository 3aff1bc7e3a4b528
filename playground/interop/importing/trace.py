"""The record of one forward pass, as plain data that needs neither the model nor its library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from playground.layers import Shape

FLOAT32_EPS = 2.0**-23
OVERWRITTEN = "overwritten"
"""The name of a call that stands for a write to a tensor through another view of its memory."""


@dataclass(frozen=True)
class Ref:
    """A tensor that comes from an input, the `state_dict` or noise: its index in a trace."""

    index: int


class Scope(NamedTuple):
    """One call of a submodule."""

    number: int
    name: str
    """The module's name in `named_modules()`."""
    kind: str
    """The name of its class."""


class Site(NamedTuple):
    """Where something happened: the modules that were running, and the line of the user's code."""

    scopes: tuple[Scope, ...] = ()
    location: str = ""


@dataclass(frozen=True)
class Call:
    """One call of a function, a method or a whole module.

    A tensor among the arguments is a `Ref` or, if it is a constant, an array. The first argument
    of a whole module is its settings.
    """

    name: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    outputs: tuple[int, ...]
    site: Site


class TensorInfo(NamedTuple):
    """What a trace keeps of a tensor."""

    shape: Shape
    kind: str
    """As in NumPy: "f", "i" or "b"."""
    magnitude: float
    """The sum of the magnitudes, which tells whether two tensors agree whatever their layouts."""


@dataclass
class CallTrace:
    """The calls of one forward pass. The first tensors are the inputs."""

    batch_size: int
    tensors: list[TensorInfo] = field(default_factory=list)
    state: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """The names of each tensor that is in the `state_dict`. A shared one has several."""
    calls: list[Call] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    doubts: list[tuple[Site, str]] = field(default_factory=list)
    """What the calls may not capture. If the import then disagrees, this is the likely cause."""

    def needed_calls(self, output_count: int | None = None) -> list[int]:
        """The indices of the calls that the outputs, or the first few of them, depend on."""
        wanted, needed = set(self.outputs[:output_count]), []
        for index, call in reversed(list(enumerate(self.calls))):
            if not wanted.isdisjoint(call.outputs):
                needed.append(index)
                wanted.update(x.index for x in leaves((call.args, call.kwargs)) if type(x) is Ref)
        return needed[::-1]


def leaves(value: Any) -> list[Any]:
    """All that lies within nested tuples, lists, dicts and slices, in order."""
    found: list[Any] = []
    map_leaves(found.append, value)
    return found


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested tuples, lists, dicts and slices, with all within them changed."""
    if isinstance(value, list | tuple):
        parts = [map_leaves(change, part) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    if isinstance(value, Mapping):
        return {key: map_leaves(change, part) for key, part in value.items()}
    if isinstance(value, slice):
        return slice(*map_leaves(change, (value.start, value.stop, value.step)))
    return change(value)


def fixed_noise(number: int, shape: Shape, is_uniform: bool) -> np.ndarray:
    """What a model and its import both get for their draw of this number, while being compared."""
    rng = np.random.default_rng(number)
    return rng.random(shape) if is_uniform else rng.standard_normal(shape)
