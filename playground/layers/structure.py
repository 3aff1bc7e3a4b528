"""Nodes that give a graph its ends and its nesting. The planner resolves them itself."""

from dataclasses import dataclass

from playground.layers.base import Family, Layer
from playground.schema import setting


class Input(Layer):
    """Where each batch of the chosen data enters the network, or where a block gets its input.

    Formula: it hands on what it is given
    Shapes: nothing → one sample's shape
    Use: Once, at the start of every network.
    """

    family = Family.DATA
    inputs = ()


class Output(Layer):
    """What a block hands back to the graph around it.

    Formula: it hands on what it is given
    Shapes: any → the block's output
    Use: Once, at the end of every block.
    """

    family = Family.DATA
    in_palette = False
    outputs = ()


@dataclass(frozen=True)
class Block(Layer):
    """A graph used as one layer. Its uses and repeats share their structure but not their weights.

    Formula: each repeat is given the output of the one before
    Shapes: whatever its layers make of the input
    Use: To name a part of a network and use it again.
    """

    family = Family.BLOCK
    in_palette = False

    definition: str = setting("", "Block", "The name of the graph that this node stands for.")
    repeat: int = setting(1, "Repeat", "How many copies follow each other.", limits=(1, 1000))

    def caption(self) -> str:
        return f"{self.definition} ×{self.repeat}" if self.repeat > 1 else self.definition
