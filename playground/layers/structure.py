"""Nodes that give a graph its ends and its nesting. The planner resolves them itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from playground.layers.base import Family, ForwardContext, Layer
from playground.schema import NAME_PATTERN, setting

_SEPARATOR = ", "


@dataclass(frozen=True)
class Input(Layer):
    """Where a field of the chosen data enters the network, or where a block gets an input.

    Formula: it hands on what it is given
    Shapes: nothing → one sample's shape
    Use: At the start of a network. Add more for further fields, such as the labels.
    """

    family = Family.DATA
    inputs = ()

    field: str | None = setting(
        None, "Field", "The part of each sample to take. In a block, the name of the port.",
        automatic="first", pattern=NAME_PATTERN,
    )  # fmt: skip

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x


@dataclass(frozen=True)
class Output(Layer):
    """What a block hands back to the graph around it.

    Formula: it hands on what it is given
    Shapes: any → one of the block's outputs
    Use: At the end of a block, once for each output.
    """

    family = Family.DATA
    in_palette = False
    outputs = ()

    port: str | None = setting(
        None, "Port", "The name of the block's port.", automatic="output", pattern=NAME_PATTERN
    )


@dataclass(frozen=True)
class Block(Layer):
    """A graph used as one layer. Its repeats, and its uses unless tied, have their own weights.

    Formula: each repeat is given the outputs of the one before, and any further inputs unchanged
    Shapes: whatever its layers make of the inputs
    Use: To name a part of a network and use it again.
    """

    family = Family.BLOCK
    in_palette = False

    definition: str = setting("", "Block", "The name of the graph that this node stands for.")
    repeat: int = setting(1, "Repeat", "How many copies follow each other.", limits=(1, 1000))
    input_ports: str = setting("input", "Inputs", "These follow the graph's Input nodes.")
    output_ports: str = setting("output", "Outputs", "These follow the graph's Output nodes.")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.input_ports.split(_SEPARATOR)) if self.input_ports else ()

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.output_ports.split(_SEPARATOR))

    def with_ports(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> "Block":
        return Block(self.definition, self.repeat, *map(_SEPARATOR.join, (inputs, outputs)))

    def caption(self) -> str:
        return f"{self.definition} ×{self.repeat}" if self.repeat > 1 else self.definition
