"""Gives a flat graph of cards the structure of the original: its names, its blocks and its repeats.

Each call of a submodule becomes a block if that keeps the weights' names, which follow from the
names of the nodes around them. Otherwise its cards stay outside, under dotted names.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from playground import layers as L
from playground.interop.importing.cards import Card, Value
from playground.interop.importing.trace import Scope
from playground.layers.base import MAX_PORTS, numbered_ports
from playground.layers.identifiers import is_attribute_path
from playground.model import edits
from playground.model.blocks import MAX_NESTING
from playground.model.document import Graph, Node, NodePath, Port, Wire


@dataclass(eq=False)
class _Item:
    """A card, or a use of a block: what will be one node."""

    layer: L.Layer
    name: str
    """Its full name in the original, or empty for a function without weights."""
    owner: str
    """The full name of its weights, if it has any."""
    inputs: dict[str, Value]
    outputs: list[Value]
    paths: dict[Card | str, NodePath] = field(default_factory=dict)
    """Where each card and each module lies, below the node's own path."""


@dataclass(frozen=True)
class Nested:
    """The main graph and the blocks' definitions, with the path of each card and each module."""

    graph: Graph
    blocks: dict[str, Graph]
    paths: dict[Card | str, NodePath]


def nest(cards: Sequence[Card]) -> Nested:
    nester = _Nester(cards)
    graph, paths = _make_graph(nester.items(cards, 0), "")
    return Nested(graph, nester.blocks, paths)


class _Nester:
    def __init__(self, cards: Sequence[Card]) -> None:
        self.blocks: dict[str, Graph] = {}
        self._definitions: dict[tuple[str, Graph], str] = {}
        self._users: dict[Value, list[Card]] = defaultdict(list)
        self._calls: dict[str, dict[Scope, list[Card]]] = defaultdict(lambda: defaultdict(list))
        """The cards within each call of each module."""
        self._weighted: dict[str, set[Card]] = defaultdict(set)
        """The cards whose weights each module has, wherever they run."""
        for card in cards:
            for value in card.inputs.values():
                self._users[value].append(card)
            for scope in card.site.scopes:
                self._calls[scope.name][scope].append(card)
            for module in _with_parents([card.owner]):
                self._weighted[module].add(card)

    def items(self, cards: Sequence[Card], depth: int) -> list[_Item]:
        """The nodes for some cards, which share their first `depth` scopes."""
        groups: dict[Scope | Card, list[Card]] = defaultdict(list)
        for card in cards:
            groups[card.site.scopes[depth] if card.site.scopes[depth:] else card].append(card)
        items: list[_Item] = []
        for key, group in groups.items():
            if isinstance(key, Card):
                items.append(_card_item(key))
                continue
            inner = self.items(group, depth + 1)
            if len(inner) > 1 and depth < MAX_NESTING and self._can_be_block(key.name):
                inner = [self._block_item(key, group, inner)]
            elif len(group) == 1:
                inner[0].name = inner[0].name or key.name
                inner[0].paths[key.name] = ()
            items += inner
        return self._fold(items)

    def _boundary(self, cards: Sequence[Card]) -> tuple[list[Value], list[Value]]:
        """The values that enter some cards, and those that leave them."""
        inside = set(cards)
        inputs = (x for card in cards for x in card.inputs.values() if x.card not in inside)
        outputs = (Value(card, port) for card in cards for port in range(len(card.specs)))
        leaving = [x for x in outputs if not inside.issuperset(self._users.get(x, ()))]
        return list(dict.fromkeys(inputs)), leaving

    def _can_be_block(self, module: str) -> bool:
        calls = list(self._calls[module].values())
        weighted = {card for cards in calls for card in cards if card.owner}
        if weighted != self._weighted[module] or any(card.owner == module for card in weighted):
            return False
        if not all(is_attribute_path(x.owner.removeprefix(f"{module}.")) for x in weighted):
            return False
        if any(isinstance(card.layer, L.Loss) for cards in calls for card in cards):
            return False
        if any(len(side) > MAX_PORTS for cards in calls for side in self._boundary(cards)):
            return False
        # Calls that share weights become tied blocks, which must be alike.
        return not weighted or len(calls) == 1 or len(set(map(self._signature, calls))) == 1

    def _signature(self, cards: list[Card]) -> object:
        inputs, outputs = self._boundary(cards)
        numbers: dict[object, int] = {x: i for i, x in enumerate([*cards, *inputs])}

        def number(value: Value) -> object:
            return numbers.get(value) or (numbers[value.card], value.port)

        rows = ((x.layer, x.owner, x.specs, tuple(map(number, x.inputs.values()))) for x in cards)
        return *rows, *map(number, outputs), *(value.spec for value in inputs)

    def _block_item(self, scope: Scope, cards: Sequence[Card], items: list[_Item]) -> _Item:
        inputs, outputs = self._boundary(cards)
        ports = numbered_ports("input", len(inputs)), numbered_ports("output", len(outputs))
        starts = (
            _Item(L.Input(None if port == "input" else port), port, "", {}, [value])
            for port, value in zip(ports[0], inputs, strict=True)
        )
        ends = (
            _Item(L.Output(None if port == "output" else port), port, "", {"input": value}, [])
            for port, value in zip(ports[1], outputs, strict=True)
        )
        body, paths = _make_graph([*starts, *items, *ends], f"{scope.name}.")
        layer = L.Block(self._define(_block_title(scope), body)).with_ports(*ports)
        owner = scope.name if any(item.owner for item in items) else ""
        wired = dict(zip(ports[0], inputs, strict=True))
        return _Item(layer, scope.name, owner, wired, outputs, paths | {scope.name: ()})

    def _define(self, title: str, body: Graph) -> str:
        if (title, body) not in self._definitions:
            name = self._definitions[title, body] = edits.unique_name(title, self.blocks, " ")
            self.blocks[name] = body
        return self._definitions[title, body]

    def _fold(self, items: list[_Item]) -> list[_Item]:
        """Make one repeated block of equal ones that follow each other, in wiring and in name."""
        folded: list[_Item] = []
        for item in items:
            last = next((x for x in reversed(folded) if isinstance(x.layer, L.Block)), None)
            if (
                last
                and isinstance(layer := last.layer, L.Block)
                and self._repeats(last, layer, item)
            ):
                last.paths |= {key: (-layer.repeat, *path) for key, path in item.paths.items()}
                last.layer = replace(layer, repeat=layer.repeat + 1, numbered=True)
                last.outputs = item.outputs
            else:
                folded.append(item)
        return folded

    def _repeats(self, last: _Item, layer: L.Block, item: _Item) -> bool:
        longer = replace(layer, repeat=min(layer.repeat + 1, 1000), numbered=True)
        if item.layer != replace(layer, repeat=1, numbered=False) or longer == layer:
            return False
        given = [*last.outputs, *list(last.inputs.values())[len(last.outputs) :]]
        return (
            item.name == longer.copy_name(last.name, layer.repeat)
            and longer.has_siblings(last.name)
            and list(item.inputs.values()) == given
            and all(
                x in item.paths or x in last.paths for y in last.outputs for x in self._users[y]
            )
            and all(len(self._calls[x.name]) == 1 for x in (last, item))
        )


def _card_item(card: Card) -> _Item:
    outputs = [Value(card, port) for port in range(len(card.layer.outputs))]
    paths: dict[Card | str, NodePath] = {card: (), **({card.owner: ()} if card.owner else {})}
    return _Item(card.layer, card.label or card.owner, card.owner, card.inputs, outputs, paths)


def _block_title(scope: Scope) -> str:
    """A module's class, or for a mere container its own name."""
    own = scope.name.rpartition(".")[2]
    is_container = scope.kind in ("Sequential", "Module") and not own.isdigit()
    return (own if is_container else scope.kind.lstrip("_") or scope.kind)[: edits.MAX_NAME_LENGTH]


def _make_graph(items: Sequence[_Item], prefix: str) -> tuple[Graph, dict[Card | str, NodePath]]:
    """A graph of items, whose names lose the `prefix` of the block around them."""
    ports: dict[Value, Port] = {}
    owners: dict[str, int] = {}
    nodes: list[Node] = []
    paths: dict[Card | str, NodePath] = {}
    names = _name_items(items, prefix)
    for id, item in enumerate(items, 1):
        tie = owners.setdefault(item.owner, id) if item.owner else id
        nodes.append(Node(id, names[item], item.layer, tie=None if tie == id else tie))
        ports |= {
            x: Port(id, port) for x, port in zip(item.outputs, item.layer.outputs, strict=True)
        }
        paths = {key: (id, *path) for key, path in item.paths.items()} | paths
    wires = (
        Wire(ports[value], Port(id, port))
        for id, item in enumerate(items, 1)
        for port, value in item.inputs.items()
    )
    return Graph(tuple(nodes), tuple(wires), len(nodes) + 1), paths


def _name_items(items: Sequence[_Item], prefix: str) -> dict[_Item, str]:
    """Name those that own weights first, since only the others' names are free to change."""
    names: dict[_Item, str] = {}
    taken: set[str] = set()
    for item in sorted(
        items, key=lambda item: (not item.owner or item.owner != item.name, not item.name)
    ):
        is_inside = item.name.startswith(prefix)
        name = item.name.removeprefix(prefix) if is_inside else item.name.rpartition(".")[2]
        if isinstance(layer := item.layer, L.Block) and layer.numbered and name.endswith(".0"):
            siblings = (x for x in items if x is not item and x.name.startswith(item.name[:-1]))
            if not any(siblings):
                name, item.layer = name[:-2], replace(layer, numbered=False)
        if not (item.owner or (is_attribute_path(name) and len(name) < edits.MAX_NAME_LENGTH)):
            is_single = isinstance(layer, L.Input | L.Loss | L.Flatten)
            name = layer.stem if is_single else f"{layer.stem}1"
        is_owner = item.owner == item.name and item.owner not in {x.owner for x in names}
        # A tied node holds no module, so its name may begin those of others.
        while name in (names.values() if item.owner else taken) and not (item.owner and is_owner):
            name = edits.unique_name(name, taken, "_" if item.name else "")
        names[item] = name
        members = item.layer.member_names(name) if isinstance(item.layer, L.Block) else (name,)
        taken.update(_with_parents(members))
    return names


def _with_parents(names: Iterable[str]) -> set[str]:
    return {name[: dot.start()] for name in names for dot in re.finditer(r"\.|$", name)}
