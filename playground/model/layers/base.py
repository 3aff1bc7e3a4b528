"""What every entry in the layer catalogue provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import ClassVar

from playground.schema import Record, Value

Shape = tuple[int, ...]


def format_shape(shape: Shape) -> str:
    return "×".join(map(str, shape)) or "scalar"


class Family(Enum):
    """The sections of the palette, in order."""

    DATA = "Data"
    DENSE = "Dense"
    CONVOLUTION = "Convolution"
    ACTIVATION = "Activation"
    POOLING = "Pooling"
    SHAPE = "Shape"
    LOSS = "Loss"


@dataclass(frozen=True)
class Signal:
    """What a wire carries for one sample, and the name of the node that it comes from."""

    shape: Shape
    dtype: str = "float32"
    origin: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{format_shape(self.shape)} from {self.origin}"


@dataclass(frozen=True)
class Call:
    """A constructor in `engine.nn` or `engine.optim`. The runner calls it; exports print it."""

    name: str
    args: tuple[Value, ...] = ()
    kwargs: Mapping[str, Value] = field(default_factory=dict)


def changed(**pairs: tuple[Value, Value]) -> dict[str, Value]:
    """Of keyword arguments given as (value, the engine's default), those that must be passed."""
    return {name: value for name, (value, default) in pairs.items() if value != default}


class Misfit(Exception):
    """A layer cannot take its input. The message follows the node's name in a sentence."""


@dataclass(frozen=True)
class Layer(Record):
    """A kind of node, and its settings. The class's name identifies it in project files.

    A subclass's docstring is its help text. The defaults describe a layer that keeps its input's
    shape, has no parameters and stands for the `engine.nn` class of the same name.
    """

    family: ClassVar[Family]
    stem: ClassVar[str]
    """New nodes are named with this and a number."""
    inputs: ClassVar[tuple[str, ...]] = ("input",)
    outputs: ClassVar[tuple[str, ...]] = ("output",)

    @property
    def kind(self) -> str:
        return type(self).__name__

    def caption(self) -> str:
        """The line under a node's name."""
        return self.kind

    def output(self, x: Signal) -> Signal:
        """The shape rule. Raises `Misfit`."""
        return x

    def parameters(self, x: Signal) -> dict[str, Shape]:
        return {}

    def call(self, x: Signal) -> Call:
        return Call(self.kind)
