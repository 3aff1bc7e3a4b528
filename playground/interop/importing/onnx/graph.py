"""An imported ONNX graph, as calls of the engine's functions and layers.

Note [Any batch size]. A file's sizes may be fixed for one batch size, often 1, and a project needs
them all. So the file is read at one batch size, where all its shape arithmetic gives constants.
Each value that depends on the inputs has a `Layout`, which says where the batch lies in it, and
each node is translated so that it leaves that size open.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile
from math import prod
from typing import Any

import numpy as np

import engine
from engine import Tensor, nn
from playground.layers import Shape

Scope = tuple[str, ...]
"""The path of the module that ran a node, as the exporter recorded it."""


class Unsupported(Exception):
    """A node cannot be imported. The message goes on from the node's name."""


@dataclass(frozen=True)
class Layout:
    """The shape and dtype of a value that depends on the inputs. See Note [Any batch size]."""

    shape: Shape
    """The shape for a batch of one."""
    dtype: str
    axis: int
    """The axis that grows with the batch."""
    outer: int = 1
    """The size that is merged into that axis before the batch: T, in an axis of T × N."""

    def shape_at(self, batch_size: int) -> Shape:
        return tuple(
            n * batch_size if axis == self.axis else n for axis, n in enumerate(self.shape)
        )

    @property
    def is_merged(self) -> bool:
        return self.shape[self.axis] > 1

    @property
    def elements_before_batch(self) -> int:
        return prod(self.shape[: self.axis]) * self.outer

    def batch_first(self, x: Tensor) -> Tensor:
        """Rearrange such a value so that its first axis is the batch alone."""
        before, after = list(self.shape[: self.axis]), list(self.shape[self.axis + 1 :])
        if self.is_merged:
            inner = self.shape[self.axis] // self.outer
            before += [self.outer] if self.outer > 1 else []
            x = x.reshape(*before, -1, *([inner] if inner > 1 else []), *after)
        axis = len(before)
        return x.permute(axis, *range(axis), *range(axis + 1, x.dim())) if axis else x


@dataclass(frozen=True)
class Initializer:
    """What the file tells of a stored tensor that was a parameter or a buffer."""

    key: str = ""
    """Its key in the original `state_dict`, if that is known."""
    is_original: bool = False
    """Whether it still has that key and its values. An exporter may transpose or combine it."""
    is_buffer: bool | None = None
    is_copy: bool = False
    """Whether it is not the original, but has its values, or its first rows."""


@dataclass(eq=False)
class OpNode:
    """One call. A layer's function takes the layer, and then the inputs."""

    op: str
    function: Callable[..., Any]
    inputs: list[str]
    outputs: list[str]
    label: str
    """How messages name the node of the file that it comes from."""
    scope: Scope | None
    layer: nn.Module | None = None
    members: dict[str, str] = field(default_factory=dict)
    """The value that each of the layer's parameters was made from."""

    def run(self, inputs: Sequence[Any]) -> dict[str, Tensor]:
        results = self.function(*([] if self.layer is None else [self.layer]), *inputs)
        results = results if isinstance(results, tuple | list) else [results]
        return dict(zip(self.outputs, results, strict=False))


def common_scope(scopes: Iterable[Scope]) -> Scope:
    """The innermost module that all these are within."""
    levels = takewhile(lambda parts: len(set(parts)) == 1, zip(*scopes, strict=False))
    return tuple(parts[0] for parts in levels)


def to_tensor(array: np.ndarray) -> Tensor:
    """A copy of an array, as float32, int64 or bool."""
    dtype = {"i": np.int64, "u": np.int64, "b": np.bool_}.get(array.dtype.kind, np.float32)
    return engine.from_numpy(np.array(array, dtype, order="C"))


def set_member(layer: nn.Module, name: str, array: np.ndarray) -> None:
    """Give values to one of a layer's parameters or buffers."""
    tensor, present = to_tensor(array), getattr(layer, name)
    if present is not None and present.shape != tensor.shape:
        raise Unsupported(f"needs a {name} of shape {tuple(present.shape)}, not {array.shape}.")
    setattr(layer, name, tensor if name.startswith("running_") else nn.Parameter(tensor))


class OpGraph:
    """Nodes in running order, and what is known of each value, by its name."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size
        """The batch size at which the file is read."""
        self.nodes: list[OpNode] = []
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.layouts: dict[str, Layout] = {}
        """The values that depend on the inputs."""
        self.arrays: dict[str, np.ndarray] = {}
        """All other tensors. A node computes those that depend on weights."""
        self.numbers: dict[str, float] = {}
        """Constants that are passed as plain numbers."""
        self.weights: dict[str, Initializer] = {}
        self.sources: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
        """The weights that each array depends on."""
        self.producers: dict[str, OpNode] = {}
        self.consumers: defaultdict[str, list[OpNode]] = defaultdict(list)
        self._counter = count()

    def new_name(self) -> str:
        return f"\0{next(self._counter)}"

    def add_array(
        self, array: np.ndarray, weight: Initializer | None = None, name: str = ""
    ) -> str:
        name = name or self.new_name()
        self.arrays[name] = array
        if weight:
            self.weights[name], self.sources[name] = weight, frozenset([name])
        return name

    def add_number(self, number: float) -> str:
        self.numbers[name := self.new_name()] = number
        return name

    def source_of(self, name: str) -> str | None:
        """The weight that an array is, or is a rearrangement or a part of."""
        sources = self.sources[name]
        return next(iter(sources)) if len(sources) == 1 else None

    def weight_of(self, name: str) -> Initializer:
        return self.weights.get(self.source_of(name) or "", Initializer())

    def constant(self, name: str) -> Any:
        return self.numbers[name] if name in self.numbers else to_tensor(self.arrays[name])

    def link(self, node: OpNode) -> None:
        """Make a node the producer of its outputs, in place of any other."""
        self.producers |= dict.fromkeys(node.outputs, node)
        for name in node.inputs:
            self.consumers[name].append(node)

    def measure(self, node: OpNode, outer: int | None = None) -> None:
        """Find the layouts of a node's outputs, by running it on one sample and on two."""
        layouts = {name: self.layouts[name] for name in node.inputs if name in self.layouts}
        if not layouts:
            return
        values = {name: self.constant(name) for name in node.inputs if name not in layouts}
        results = []
        for size in (1, 2):
            for name, layout in layouts.items():
                values[name] = engine.from_numpy(np.zeros(layout.shape_at(size), layout.dtype))
            results.append(node.run([values[name] for name in node.inputs]))
        outer = outer or max(layout.outer for layout in layouts.values())
        for name, one in results[0].items():
            dtype, two = one.numpy().dtype.name, tuple(results[1][name].shape)
            options = (Layout(tuple(one.shape), dtype, axis, outer) for axis in range(one.dim()))
            found = next((option for option in options if option.shape_at(2) == two), None)
            if found is None:
                raise Unsupported("mixes the samples of a batch.")
            self.layouts[name] = found

    def region(self, ends: Iterable[str], starts: Iterable[str], limit: int) -> list[OpNode] | None:
        """The nodes that compute `ends` from `starts` alone, in order, if at most `limit` do."""
        known, nodes, pending = set(starts), [], list(ends)
        entered: set[OpNode] = set()
        while pending:
            if (name := pending[-1]) in known or name not in self.layouts:
                known.add(pending.pop())
            elif (node := self.producers.get(name)) is None or len(entered) > limit:
                return None
            elif node in entered:
                nodes.append(node)
                known.update(node.outputs)
            else:
                entered.add(node)
                pending += [name for name in node.inputs if name not in known]
        return nodes

    def evaluate(self, nodes: Iterable[OpNode], given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = dict(given)
        for node in nodes:
            values |= node.run(
                [values[x] if x in values else self.constant(x) for x in node.inputs]
            )
        return values

    def replace(self, old: OpNode, new: Sequence[OpNode]) -> None:
        """Put nodes where `old` is. They take over the values that they name as outputs."""
        place = self.nodes.index(old)
        self.nodes[place:place] = new
        for node in new:
            self.link(node)

    def prune(self) -> None:
        """Drop the nodes that no output needs, and move any that comes before its inputs."""
        needed: dict[OpNode, set[OpNode]] = {}
        pending = [self.producers[name] for name in self.outputs if name in self.producers]
        while pending:
            if (node := pending.pop()) not in needed:
                needed[node] = {self.producers[x] for x in node.inputs if x in self.producers}
                pending += needed[node]
        old, self.nodes = [node for node in self.nodes if node in needed], []
        places = {node: place for place, node in enumerate(old)}
        self.consumers.clear()
        for node in old:
            for name in node.inputs:
                self.consumers[name].append(node)
        ready = [places[node] for node in old if not needed[node]]
        while ready:
            self.nodes.append(node := old[heapq.heappop(ready)])
            for later in {later for name in node.outputs for later in self.consumers[name]}:
                if node in needed[later]:
                    needed[later].remove(node)
                    if not needed[later]:
                        heapq.heappush(ready, places[later])
