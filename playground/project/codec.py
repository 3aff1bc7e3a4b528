"""A document as versioned JSON. Whatever `decode` returns is safe to plan, edit and draw."""

import json
from collections.abc import Container, Mapping
from dataclasses import asdict, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TypeVar

from playground.data import SOURCES, Source
from playground.errors import UserError
from playground.layers import CATALOGUE
from playground.model import blocks
from playground.model.document import (
    CanvasNote,
    Document,
    Graph,
    Node,
    Port,
    TrainingSettings,
    Wire,
)
from playground.model.edits import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from playground.model.optimizers import OPTIMIZERS
from playground.model.schedules import SCHEDULES
from playground.project import migration, paths, structure
from playground.project.entry import Entry
from playground.schema import Record

FILE = "document.json"
FORMAT = "network-playground"
VERSION = 2

MAX_COORDINATE = 10**9

_R = TypeVar("_R", bound=Record)


class NewerFormatError(UserError):
    """The file is probably sound, but a later release wrote it."""


def encode(document: Document, folder: Path | None = None) -> bytes:
    """For a file in `folder`. Without one, a path is written as it is, and is not for sharing."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "description": document.description,
        "data": _encode_data(document.data, folder),
        "optimizer": _encode_choice(document.optimizer.kind, document.optimizer),
        "schedule": _encode_choice(document.schedule.kind, document.schedule),
        "training": document.training.values(),
        "graph": _encode_graph(document.graph),
        "blocks": {name: _encode_graph(graph) for name, graph in document.blocks.items()},
    }
    return json.dumps(content, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"


def _encode_choice(kind: str, record: Record) -> dict[str, object]:
    # Defaults are written too, so that a release can change one without changing old projects.
    return {"kind": kind, "settings": record.values()}


def _encode_data(source: Source, folder: Path | None) -> dict[str, object]:
    found = {name: value for name, value in asdict(source).items() if name not in source.values()}
    if not found["validating"]:  # So that built-in data needs no more than its settings.
        del found["validating"]
    if folder and "path" in found:
        found["path"] = paths.encode(found["path"], folder)
    return _encode_choice(source.kind, source) | ({"found": found} if found else {})


def _encode_graph(graph: Graph) -> dict[str, object]:
    nodes = [
        {"id": node.id, "name": node.name, "x": node.x, "y": node.y}
        | {"layer": _encode_choice(node.layer.kind, node.layer)}
        for node in graph.nodes
    ]
    wires = [
        {
            "source": {"node": wire.source.node, "port": wire.source.name},
            "target": {"node": wire.target.node, "port": wire.target.name},
        }
        for wire in graph.wires
    ]
    notes = [asdict(note) for note in graph.notes]
    return {"next_id": graph.next_id, "nodes": nodes, "wires": wires, "notes": notes}


def decode(content: bytes, folder: Path | None = None) -> Document:
    """From a file in `folder`, of any version so far. Raises `NewerFormat` or `Damage`."""
    root = Entry.parse(content, FILE)
    if root["format"].value != FORMAT:
        raise root["format"].damage(f"must be {FORMAT!r}.")
    if (version := root["version"].integer(1)) > VERSION:
        raise NewerFormatError(
            f"It is in format version {version}, and this release reads up to version {VERSION}. "
            "Update Network Playground."
        )
    if version == 1:
        migration.rename_settings(root.value)
    root.only(
        "format", "version", "description", "data", "optimizer", "schedule", "training", "graph",
        "blocks",
    )  # fmt: skip
    document = Document(
        graph=_graph(root["graph"]),
        blocks={name: _graph(root["blocks"][name]) for name in root["blocks"].mapping()},
        data=_data(root["data"], folder),
        optimizer=_choice(root["optimizer"], OPTIMIZERS),
        schedule=_choice(root.get("schedule", {"kind": "Constant", "settings": {}}), SCHEDULES),
        training=_record(root["training"], TrainingSettings),
        description=root["description"].text(),
    )
    try:
        return blocks.check_nesting(
            migration.upgrade_document(document) if version == 1 else document
        )
    except UserError as error:
        raise root.damage(f"is not valid: {error}") from None


def _record(entry: Entry, kind: type[_R]) -> _R:
    values = entry.mapping()
    try:
        return kind.from_values(values)
    except UserError as error:
        raise entry.damage(f"is not valid: {error}") from None


def _choice(entry: Entry, kinds: Mapping[str, type[_R]], *others: str) -> _R:
    entry.only("kind", "settings", *others)
    if (kind := entry["kind"].text()) not in kinds:
        raise entry["kind"].damage(f"is {kind!r:.40}, which this release does not have.")
    return _record(entry["settings"], kinds[kind])


def _data(entry: Entry, folder: Path | None) -> Source:
    chosen, found = _choice(entry, SOURCES, "found"), entry.get("found", {})
    if folder and isinstance(found.get("path", "").value, list):
        path = paths.decode([each.text() for each in found["path"].elements()], folder)
        found = replace(found, value=found.mapping() | {"path": path})
    source: Source = structure.build(found, type(chosen), **chosen.values())
    data = source.describe()
    if min(data.train_size, data.test_size, *data.input_shape) < 1 or not data.std > 0:
        raise entry.damage("has a size or a scale of 0.")
    return source


def _graph(entry: Entry) -> Graph:
    entry.only("next_id", "nodes", "wires", "notes")
    next_id = entry["next_id"].integer(1)
    nodes = _nodes(entry["nodes"], next_id)
    notes = _notes(entry.get("notes", []), next_id, nodes)
    graph = Graph(tuple(nodes.values()), _wires(entry["wires"], nodes), next_id, notes)
    try:
        TopologicalSorter({id: graph.predecessors(id) for id in nodes}).prepare()
    except CycleError as cycle:
        raise entry.damage(f"has a loop through {nodes[cycle.args[1][0]].name!r}.") from None
    return graph


def _nodes(entries: Entry, next_id: int) -> dict[int, Node]:
    nodes: dict[int, Node] = {}
    names: set[str] = set()
    for entry in entries.elements():
        entry.only("id", "name", "x", "y", "layer")
        id, name = _new_id(entry, next_id, nodes), entry["name"].text()
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise entry["name"].damage(f"needs 1 to {MAX_NAME_LENGTH} characters.")
        if name in names:
            raise entry.damage(f"repeats the name {name!r}.")
        nodes[id] = Node(id, name, _choice(entry["layer"], CATALOGUE), *_position(entry))
        names.add(name)
    return nodes


def _notes(entries: Entry, next_id: int, nodes: Mapping[int, Node]) -> tuple[CanvasNote, ...]:
    notes, taken = [], set(nodes)
    for entry in entries.elements():
        entry.only("id", "text", "x", "y")
        taken.add(id := _new_id(entry, next_id, taken))
        if len(text := entry["text"].text()) > MAX_NOTE_LENGTH:
            raise entry["text"].damage(f"has more than {MAX_NOTE_LENGTH:,} characters.")
        notes.append(CanvasNote(id, text, *_position(entry)))
    return tuple(notes)


def _new_id(entry: Entry, next_id: int, taken: Container[int]) -> int:
    if (id := entry["id"].integer(1)) >= next_id:
        raise entry["id"].damage(f"is {id}, but must be below next_id, {next_id}.")
    if id in taken:
        raise entry.damage(f"repeats the id {id}.")
    return id


def _position(entry: Entry) -> tuple[float, float]:
    x, y = (entry[axis].number(-MAX_COORDINATE, MAX_COORDINATE) for axis in "xy")
    return x, y


def _wires(entries: Entry, nodes: Mapping[int, Node]) -> tuple[Wire, ...]:
    wires: dict[Port, Wire] = {}
    for entry in entries.elements():
        entry.only("source", "target")
        source = _port(entry["source"], nodes, is_input=False)
        target = _port(entry["target"], nodes, is_input=True)
        if target in wires:
            raise entry.damage(f"is a second wire into one port of {nodes[target.node].name!r}.")
        wires[target] = Wire(source, target)
    return tuple(wires.values())


def _port(entry: Entry, nodes: Mapping[int, Node], *, is_input: bool) -> Port:
    entry.only("node", "port")
    port = Port(entry["node"].integer(1), entry["port"].text())
    if (node := nodes.get(port.node)) is None:
        raise entry.damage(f"is on node {port.node}, which does not exist.")
    if port.name not in (node.layer.inputs if is_input else node.layer.outputs):
        side = "input" if is_input else "output"
        raise entry.damage(f"is wrong: {node.name!r} has no {side} called {port.name!r:.40}.")
    return port
