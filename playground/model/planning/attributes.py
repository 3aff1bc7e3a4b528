"""Where each node's module lies in the module of its graph. This decides `state_dict`'s keys."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import Enum, auto

from playground import layers as L
from playground.layers.identifiers import is_attribute_path, to_identifier
from playground.model.document import Graph, Node

# The public attributes of Linear and the convolutions, which a member below one must not replace.
_LAYER_ATTRIBUTES = frozenset({
    "bias", "dilation", "groups", "in_channels", "in_features", "kernel_size", "out_channels",
    "out_features", "output_padding", "padding", "padding_mode", "reset_parameters", "stride",
    "transposed", "weight",
})  # fmt: skip


class _Member(Enum):
    """What a node puts into its graph's module."""

    NOTHING = auto()
    PARENT = auto()
    """A module that may have the members of other nodes below it."""
    LEAF = auto()
    BLOCK = auto()


def assign_attributes(graph: Graph, used: Collection[int]) -> dict[int, str]:
    """Give each node a unique attribute path: its name if it can, and otherwise an identifier.

    If two clash, the one that trains goes first, and then the earlier.
    """
    holders: dict[int, Node] = {}
    for node in sorted(graph.nodes, key=lambda x: (x.id not in used, x.tie is not None)):
        holders.setdefault(node.weights_id, node)
    tree, attributes = _AttributeTree(), {}
    for node in sorted(graph.nodes, key=lambda x: x.id not in used):
        layer, member = node.layer, _member_of(node.layer, holders[node.weights_id] is node)
        for name in _candidates(node.name):
            paths = layer.member_names(name) if isinstance(layer, L.Block) else (name,)
            if all(tree.has_room(path, member) for path in paths):
                break
        for path in paths:
            tree.add(path, member)
        attributes[node.id] = name
    return attributes


def _candidates(name: str) -> Iterator[str]:
    if is_attribute_path(name):
        yield name
    name = to_identifier(name)
    while True:
        yield name
        name += "_"


def _member_of(layer: L.Layer, holds_weights: bool) -> _Member:
    if isinstance(layer, L.Block):
        return _Member.BLOCK
    if isinstance(layer, L.FormulaLayer):
        return _Member.LEAF if layer.scalars and holds_weights else _Member.NOTHING
    if isinstance(layer, L.Input | L.Output) or not (layer.has_module and holds_weights):
        return _Member.NOTHING
    return _Member.PARENT if isinstance(layer, L.Linear | L.ConvolutionLayer) else _Member.LEAF


class _AttributeTree:
    """The paths that have been given out."""

    def __init__(self) -> None:
        self._members: dict[str, _Member] = {}
        self._below: dict[str, set[tuple[str, _Member]]] = defaultdict(set)
        """For each start of a path, the parts that follow it, and the members they lead to."""

    def add(self, path: str, member: _Member) -> None:
        self._members[path] = member
        for parent, child in _ancestors(path):
            self._below[parent].add((child, member))

    def has_room(self, path: str, member: _Member) -> bool:
        above = ((self._members.get(x, _Member.NOTHING), child) for x, child in _ancestors(path))
        return (
            path not in self._members
            and all(_can_hold(outer, child, member) for outer, child in above)
            and all(_can_hold(member, *below) for below in self._below.get(path, ()))
        )


def _ancestors(path: str) -> Iterator[tuple[str, str]]:
    """Each start of a path, longest first, with the part that follows it."""
    while "." in path:
        path, _, child = path.rpartition(".")
        yield path, child


def _can_hold(outer: _Member, child: str, inner: _Member) -> bool:
    if outer is _Member.BLOCK:
        return False
    if _Member.NOTHING in (outer, inner):
        return True
    return outer is _Member.PARENT and child not in _LAYER_ATTRIBUTES and child[0] != "_"
