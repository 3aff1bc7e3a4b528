"""Nodes that give a graph its ends and its nesting. The planner resolves them itself."""

from dataclasses import dataclass

from playground.model.layers.base import Family, Layer
from playground.schema import setting


@dataclass(frozen=True)
class Input(Layer):
    """Where each batch of the chosen data enters the network."""

    family = Family.DATA
    stem = "input"
    inputs = ()


@dataclass(frozen=True)
class Output(Layer):
    """What a block hands back to the graph around it."""

    family = Family.DATA
    stem = "output"
    outputs = ()


@dataclass(frozen=True)
class Block(Layer):
    """A graph used as one layer. Instances share their structure but not their weights."""

    family = Family.SHAPE
    stem = "block"

    definition: str = setting("", "Block", "The name of the graph that this node stands for.")

    def caption(self) -> str:
        return self.definition
