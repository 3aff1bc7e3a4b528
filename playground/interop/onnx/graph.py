"""An ONNX graph as plain records, and the means by which one layer adds to it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playground.layers import Layer, TensorSpec
from playground.training.state import Arrays

Attribute: TypeAlias = int | float | str | Sequence[int] | Sequence[str]

ABSENT = ""
"""How ONNX spells an optional input that is not given."""


@dataclass(frozen=True)
class OnnxNode:
    """It has one output, which shares its name."""

    name: str
    op: str
    inputs: tuple[str, ...]
    attributes: dict[str, Attribute] = field(default_factory=dict)


@dataclass
class OnnxGraph:
    nodes: list[OnnxNode] = field(default_factory=list)
    initializers: Arrays = field(default_factory=dict)
    signals: dict[str, TensorSpec] = field(default_factory=dict)
    """The shapes and types of the graph's two ends, and of each layer's output."""
    _uses: Counter[str] = field(default_factory=Counter)

    def fresh(self, name: str) -> str:
        """The name itself the first time, and then name_2, name_3, …."""
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name]}"

    def maker(self, value: str) -> str | None:
        """The last operator that did more to a value than rearrange it."""
        for node in reversed(self.nodes):
            if node.name == value:
                if node.op not in ("Flatten", "Identity", "Reshape", "Transpose"):
                    return node.op
                value = node.inputs[0]
        return None

    def call_it(self, value: str, name: str, signal: TensorSpec) -> str:
        """Make a value known by this name. One that is already known by another keeps that too."""
        if value in self.signals:
            self.nodes.append(OnnxNode(name, "Identity", (value,)))
        else:
            assert self.nodes[-1].name == value
            self.nodes[-1] = replace(self.nodes[-1], name=name)
        self.signals[name] = signal
        return name


@dataclass(frozen=True)
class GraphBuilder:
    """Adds the nodes of one layer, or of a module within it. Values are passed by name."""

    graph: OnnxGraph
    weights: Arrays
    module: str
    """As in `named_modules()`."""
    scope: str
    inputs: tuple[TensorSpec, ...]
    output: TensorSpec

    @property
    def input(self) -> TensorSpec:
        return self.inputs[0]

    def within(self, member: str) -> "GraphBuilder":
        return replace(self, module=f"{self.module}.{member}", scope=f"{self.scope}/{member}")

    def op(self, op: str, /, *inputs: str, **attributes: Attribute) -> str:
        while inputs[-1] == ABSENT:
            inputs = inputs[:-1]
        name = self.graph.fresh(f"{self.scope}/{op}")
        self.graph.nodes.append(OnnxNode(name, op, inputs, attributes))
        return name

    def array(self, member: str) -> NDArray[np.float32]:
        return np.asarray(self.weights[f"{self.module}.{member}"], np.float32)

    def weight(self, member: str) -> str:
        """A parameter or a buffer as it is, under its own key."""
        key = f"{self.module}.{member}"
        self.graph.initializers[key] = self.array(member)
        return key

    def weight_if(self, present: bool, member: str) -> str:
        return self.weight(member) if present else ABSENT

    def constant(self, label: str, values: ArrayLike, dtype: type = np.float32) -> str:
        name = self.graph.fresh(f"{self.scope}/{label}")
        self.graph.initializers[name] = np.asarray(values, dtype)
        return name

    def integers(self, label: str, values: ArrayLike) -> str:
        return self.constant(label, values, np.int64)

    def reshape(self, x: str, *sizes: int) -> str:
        """A size of 0 stays what it was, which is how the batch is left open."""
        return self.op("Reshape", x, self.integers("shape", sizes))

    def transpose(self, x: str, *axes: int) -> str:
        return self.op("Transpose", x, perm=axes)

    def swap_if_sequence(self, x: str) -> str:
        """Between our N×T×C and the N×C×T of ONNX's windows and norms, in either direction."""
        return self.transpose(x, 0, 2, 1) if len(self.input.shape) == 2 else x

    def per_feature(self, vector: str) -> str:
        """Shaped so that it broadcasts along the input's features or channels."""
        return self.reshape(vector, -1, 1, 1) if len(self.input.shape) == 3 else vector


Lowering: TypeAlias = Callable[..., str]
"""Takes a builder, the layer and a value for each wired input, and returns the output's value."""

LoweringTable: TypeAlias = dict[type[Layer], Lowering]


def single(op: str) -> Lowering:
    """For a layer that is one operator with no attributes."""

    def lowering(b: GraphBuilder, layer: Any, *inputs: str) -> str:
        return b.op(op, *inputs)

    return lowering
