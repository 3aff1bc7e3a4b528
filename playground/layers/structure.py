"""Nodes that give a graph its ends and its nesting. The planner resolves them itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from string import digits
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
    numbered: bool = setting(
        False, "Count from name",
        "Number the repeats on from the end of the name: layer1, layer2. Otherwise they are "
        "layer1.0, layer1.1.",
    )  # fmt: skip

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.input_ports.split(_SEPARATOR)) if self.input_ports else ()

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.output_ports.split(_SEPARATOR))

    def with_ports(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> "Block":
        input_ports, output_ports = map(_SEPARATOR.join, (inputs, outputs))
        return replace(self, input_ports=input_ports, output_ports=output_ports)

    def has_siblings(self, name: str) -> bool:
        """Whether the repeats of a node with this name lie beside each other, and not below it."""
        return self.numbered and self.repeat > 1 and name.endswith(tuple(digits))

    def copy_name(self, name: str, index: int) -> str:
        """The name of one repeat of a node with this name."""
        if not self.has_siblings(name):
            return f"{name}.{index}" if self.repeat > 1 else name
        stem = name.rstrip(digits)
        first = name[len(stem) :]
        return stem + str(int(first) + index).zfill(len(first))

    def member_names(self, name: str) -> tuple[str, ...]:
        """The names that a node with this name takes up in its graph."""
        count = self.repeat if self.has_siblings(name) else 0
        return tuple(self.copy_name(name, index) for index in range(count)) or (name,)

    def caption(self) -> str:
        return f"{self.definition} ×{self.repeat}" if self.repeat > 1 else self.definition
