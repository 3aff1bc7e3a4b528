"""Decides where each layer and weight of a graph lies in the module tree, and so its name.

A weight that has kept its key keeps its place. Any other is named for the module that used it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from engine import nn
from playground.interop.importing.onnx.exporters import Exporter
from playground.interop.importing.onnx.graph import OpGraph, OpNode, Scope, common_scope
from playground.layers.identifiers import to_identifier

_MAX_MERGED_SIZE = 1024
"""The largest weights that PyTorch's exporter merges because they are equal."""
_MAX_DEPTH = 16
_PLAIN_MODULE = nn.Module()
_STEMS = {"Linear": "fc", "BatchNorm": "bn", "ConvTranspose": "deconv", "Embedding": "embed"}
_FREE_STEMS = {"Add": "offset", "Mul": "scale", "Concat": "token"}
_FOLLOWS_LAYER = frozenset({"Activation", "Add", "Clip", "Relu", "LeakyRelu", "Sigmoid", "Tanh"})


@dataclass
class Names:
    """The path of each layer and weight, and of the modules around each node."""

    layers: dict[OpNode, Scope] = field(default_factory=dict)
    weights: dict[str, Scope] = field(default_factory=dict)
    """The weights that no layer holds, by the name of their value."""
    blocks: dict[OpNode, list[Scope]] = field(default_factory=dict)
    """The outermost comes first."""


def choose_names(graph: OpGraph, exporter: Exporter) -> Names:
    """Nodes that were calls of one module are also given one layer, and tied weights are tied."""
    return _Namer(graph, exporter).names


def _prefixes(path: Scope) -> Iterator[Scope]:
    return (path[:end] for end in range(1, len(path) + 1))


def _as_path(parts: Scope | list[str]) -> Scope:
    is_safe = re.compile(r"\d+(_\d+)?|_?[A-Za-z]\w*", re.ASCII).fullmatch
    return tuple(
        part if is_safe(part) and not hasattr(_PLAIN_MODULE, part) else to_identifier(part)
        for part in parts
    )


def _state(layer: Any) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in layer.state_dict().values()]


def _are_alike(a: Any, b: Any) -> bool:
    return repr(a) == repr(b) and all(map(np.array_equal, _state(a), _state(b)))


class _Namer:
    def __init__(self, graph: OpGraph, exporter: Exporter) -> None:
        self._graph, self._exporter, self.names = graph, exporter, Names()
        self._layer_nodes = [node for node in graph.nodes if node.layer is not None]
        self._paths: dict[Scope, Scope] = {}
        """The path of each scope that is known to differ from it, or to equal it."""
        self._owners: dict[Scope, OpNode | str] = {}
        self._users: defaultdict[str, set[Scope | None]] = defaultdict(set)
        for node in self._layer_nodes:
            for name in node.members.values():
                self._users[graph.weight_of(name).key].add(node.scope)
        keyed = {node: path for node in self._layer_nodes if (path := self._keyed_path(node))}
        self._fill_scopes(keyed)
        self._match_scopes(keyed)
        free = self._free_weights()
        for name in free:
            if (weight := graph.weights[name]).is_original or weight.is_copy:
                self._place_weight(name, _as_path(weight.key.split(".")))
        for node, path in keyed.items():
            self._place_layer(node, path)
        self._place_other_layers()
        for name, node in free.items():
            if name not in self.names.weights:
                parent = self._path(node.scope or ())
                self._place_weight(name, self._numbered(parent, _FREE_STEMS.get(node.op, "param")))
        self._tie_weights()
        self._find_blocks()

    def _keyed_path(self, node: OpNode) -> Scope | None:
        """The path of a layer that the key of one of its weights gives."""
        for member, name in node.members.items():
            key = self._graph.weight_of(name).key
            if self._exporter.merges_equal_weights and len(self._users[key]) > 1:
                continue
            if key == member or key.endswith(f".{member}"):
                return _as_path(key.split(".")[: -len(member.split("."))]) or None
        return None

    # Scopes

    def _fill_scopes(self, keyed: dict[OpNode, Scope]) -> None:
        """A node without a scope goes with its neighbours, and a layer where its key says."""
        nodes = self._graph.nodes
        has_scopes = any(node.scope for node in nodes)
        for node in nodes:
            node.scope = (
                keyed.get(node) if node.scope is None else _as_path(node.scope[:_MAX_DEPTH])
            )
        following: dict[OpNode, Scope] = {}
        scope: Scope = ()
        for node in reversed(nodes):
            following[node] = scope = scope if node.scope is None else node.scope
        scope = ()
        for node in nodes:
            if node.scope is None:
                before = self._graph.producers.get(node.inputs[0])
                if not has_scopes and before and node.op in _FOLLOWS_LAYER:
                    node.scope = (before.scope or ())[: -1 if before in keyed else None]
                else:
                    node.scope = common_scope([scope, following[node]])
            scope = node.scope

    def _match_scopes(self, keyed: dict[OpNode, Scope]) -> None:
        """A scope lacks the containers that were never called, and may count a module's calls."""
        renamed: dict[Scope, Scope] = {}
        for node, path in keyed.items():
            scope = node.scope or ()
            ends: list[int] = []
            for part in scope:
                start = ends[-1] if ends else 0
                if part in path[start:]:
                    ends.append(path.index(part, start) + 1)
            if len(ends) == len(scope):
                self._paths |= zip(_prefixes(scope), (path[:end] for end in ends), strict=True)
            elif len(scope) == len(path) and not self._exporter.merges_equal_weights:
                renamed |= zip(_prefixes(scope), _prefixes(path), strict=True)
        self._paths = renamed | self._paths
        scopes = {prefix for node in self._graph.nodes for prefix in _prefixes(node.scope or ())}
        for scope in sorted(scopes - self._paths.keys(), key=len):
            first = self._exporter.first_call(scope)
            if first != scope and first in scopes:
                self._paths[scope] = self._path(first)

    def _path(self, scope: Scope) -> Scope:
        if scope in self._paths or not scope:
            return self._paths.get(scope, ())
        return (*self._path(scope[:-1]), scope[-1])

    # Layers and weights

    def _free_weights(self) -> dict[str, OpNode]:
        """The weights that are inputs of nodes, each with the first to use it."""
        pairs = ((name, node) for node in self._graph.nodes[::-1] for name in node.inputs)
        return dict(reversed({x: node for x, node in pairs if x in self._graph.weights}.items()))

    def _is_free(self, path: Scope) -> bool:
        """Whether a path is unused, and does not pass through a weight."""
        for prefix in _prefixes(path[:-1]):
            owner = self._owners.get(prefix)
            if isinstance(owner, str) or (owner and hasattr(owner.layer, path[len(prefix)])):
                return False
        return path not in self._owners

    def _place_weight(self, name: str, path: Scope) -> None:
        if self._is_free(path) and not any(x[: len(path)] == path for x in self._owners):
            self._owners[path], self.names.weights[name] = name, path

    def _place_layer(self, node: OpNode, path: Scope) -> bool:
        owner = self._owners.get(path)
        if isinstance(owner, OpNode) and _are_alike(owner.layer, node.layer):
            node.layer = owner.layer
        elif not self._is_free(path) or any(
            weight[: len(path)] == path and hasattr(node.layer, weight[len(path)])
            for weight in self.names.weights.values()
        ):
            return False
        self._owners.setdefault(path, node)
        self.names.layers[node] = path
        return True

    def _place_other_layers(self) -> None:
        """A layer has its scope's name if it is the only one there, and else a numbered one."""
        counts = Counter(x for node in self._layer_nodes for x in _prefixes(node.scope or ()))
        for node in self._layer_nodes:
            if node in self.names.layers:
                continue
            scope = node.scope or ()
            path = self._path(scope)
            is_alone = counts[scope] == 1 or self._is_called_again(node)
            paths = [path, (*path[:-1], scope[-1])] if scope and is_alone else []
            if not any(self._place_layer(node, option) for option in paths):
                kind = re.sub(r"\dd$", "", type(node.layer).__name__)
                self._place_layer(node, self._numbered(path, _STEMS.get(kind, kind.lower())))

    def _is_called_again(self, node: OpNode) -> bool:
        """Whether all the layers in a node's scope are calls of one, with the same weights."""
        scope = node.scope or ()
        others = (x for x in self._layer_nodes if (x.scope or ())[: len(scope)] == scope)
        return all(x.scope == scope and x.members == node.members for x in others)

    def _numbered(self, parent: Scope, stem: str) -> Scope:
        while parent and (parent in self._owners or not self._is_free(parent)):
            parent = parent[:-1]
        taken = {path[: len(parent) + 1] for path in self._owners}
        return next(path for n in count(1) if (path := (*parent, f"{stem}{n}")) not in taken)

    def _tie_weights(self) -> None:
        """Share a matrix that the file shares, or that is a copy of an embedding's table."""
        seen: dict[object, Any] = {}
        layers: list[tuple[OpNode, Any]] = [(x, x.layer) for x in self._layer_nodes]
        tables = [layer.weight for _, layer in layers if isinstance(layer, nn.Embedding)]
        least = _MAX_MERGED_SIZE if self._exporter.merges_equal_weights else 1
        for node, layer in layers:
            if "weight" not in node.members or not np.ptp(values := layer.weight.detach().numpy()):
                continue
            others = [*tables] if node.op == "Linear" else []
            if values.size > least:
                others.append(
                    seen.setdefault(self._graph.source_of(node.members["weight"]), layer.weight)
                )
            same = (other for other in others if np.array_equal(other.detach().numpy(), values))
            layer.weight = next(same, layer.weight)

    def _find_blocks(self) -> None:
        layers = set(self.names.layers.values())
        for node in self._graph.nodes:
            blocks, own = [], self.names.layers.get(node)
            for scope in _prefixes(node.scope or ()):
                path = self._path(scope)
                if path in layers or not self._is_free(path) or (own and own[: len(path)] != path):
                    break
                blocks.append(path)
            self.names.blocks[node] = blocks
