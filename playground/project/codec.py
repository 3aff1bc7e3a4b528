"""A document as versioned JSON. Whatever `decode` returns is safe to plan, edit and draw."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, replace
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta, structs

from playground.data import SOURCES, Source
from playground.errors import UserError
from playground.layers import CATALOGUE
from playground.model import blocks
from playground.model.document import (
    CanvasNote,
    Document,
    ExtraEntry,
    Graph,
    Node,
    Objective,
    Port,
    TrainingSettings,
    Wire,
)
from playground.model.edits import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from playground.model.objectives import MAX_OBJECTIVES
from playground.model.optimizers import OPTIMIZERS
from playground.model.schedules import SCHEDULES
from playground.project import migration, paths, validation
from playground.project.validation import JsonLocation, Positive, StrictStruct
from playground.schema import Record

FILE = "document.json"
FORMAT = "network-playground"
VERSION = 2

MAX_COORDINATE = 10**9
_MAX_EXTRA_ELEMENTS = 2**30

_ROOT = JsonLocation(FILE)
_R = TypeVar("_R", bound=Record)
_Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


class NewerFormatError(UserError):
    """The file is probably sound, but a later release wrote it."""


class _RecordJson(StrictStruct):
    kind: str
    settings: dict[str, Any]
    """Defaults are written too, so that a release can change one without changing old projects."""


class _SourceJson(_RecordJson, omit_defaults=True):
    found: dict[str, Any] = msgspec.field(default_factory=dict)
    """The fields that are not settings: what was found in the data when it was read."""


_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]


class _NodeJson(StrictStruct, omit_defaults=True):
    id: Positive
    name: _Name
    x: _Coordinate
    y: _Coordinate
    layer: _RecordJson
    tie: Positive | None = None


class _NoteJson(StrictStruct):
    id: Positive
    text: Annotated[str, Meta(max_length=MAX_NOTE_LENGTH)]
    x: _Coordinate
    y: _Coordinate


class _PortJson(StrictStruct):
    node: Positive
    port: str


class _WireJson(StrictStruct):
    source: _PortJson
    target: _PortJson


class _GraphJson(StrictStruct):
    next_id: Positive
    nodes: list[_NodeJson]
    wires: list[_WireJson]
    notes: Sequence[_NoteJson] = ()


class _ObjectiveJson(StrictStruct):
    name: _Name
    losses: Sequence[Positive] = ()
    layers: Sequence[Positive] = ()
    optimizer: _RecordJson | None = None


_Key = Annotated[str, Meta(min_length=1, max_length=1000)]


class _ExtraEntryJson(StrictStruct, omit_defaults=True):
    name: _Key
    shape: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=32)] = ()
    dtype: Literal["float32", "int64", "bool"] = "float32"
    alias_of: _Key | None = None


class _DocumentJson(StrictStruct, kw_only=True):
    format: str
    version: Positive
    description: str
    data: _SourceJson
    optimizer: _RecordJson
    schedule: _RecordJson = msgspec.field(default_factory=lambda: _RecordJson("Constant", {}))
    training: dict[str, Any]
    objectives: Annotated[Sequence[_ObjectiveJson], Meta(max_length=MAX_OBJECTIVES)] = ()
    graph: _GraphJson
    blocks: dict[str, Any]
    """Graphs. They are converted one by one, because msgspec's errors do not name a dict's key."""
    extra_state: Sequence[_ExtraEntryJson] = ()


class _HeaderJson(msgspec.Struct):
    """The keys that every version of the format has."""

    format: str
    version: Positive


def encode(document: Document, folder: Path | None = None) -> bytes:
    """Encode a document for a file in `folder`.

    Without a folder the data's path is written in full, so the result is not for sharing.
    """
    stored = _DocumentJson(
        format=FORMAT,
        version=VERSION,
        description=document.description,
        data=_encode_source(document.data, folder),
        optimizer=_encode_record(document.optimizer),
        schedule=_encode_record(document.schedule),
        training=document.training.values(),
        objectives=[
            _ObjectiveJson(
                x.name, x.losses, x.layers, _encode_record(x.optimizer) if x.optimizer else None
            )
            for x in document.objectives
        ],
        graph=_encode_graph(document.graph),
        blocks={name: _encode_graph(graph) for name, graph in document.blocks.items()},
        extra_state=[_ExtraEntryJson(*astuple(entry)) for entry in document.extra_state],
    )
    return validation.dumps(stored, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"


def _encode_record(record: Record) -> _RecordJson:
    return _RecordJson(record.kind, record.values())


def _encode_source(source: Source, folder: Path | None) -> _SourceJson:
    found = {name: value for name, value in asdict(source).items() if name not in source.values()}
    if not found["validating"]:  # So that built-in data needs no more than its settings.
        del found["validating"]
    if folder and "path" in found:
        found["path"] = paths.encode(found["path"], folder)
    return _SourceJson(source.kind, source.values(), found)


def _encode_graph(graph: Graph) -> _GraphJson:
    nodes = [_NodeJson(n.id, n.name, n.x, n.y, _encode_record(n.layer), n.tie) for n in graph.nodes]
    wires = [
        _WireJson(*(_PortJson(port.node, port.name) for port in (wire.source, wire.target)))
        for wire in graph.wires
    ]
    notes = [_NoteJson(*astuple(note)) for note in graph.notes]
    return _GraphJson(graph.next_id, nodes, wires, notes)


def read_version(content: bytes) -> int:
    """Return a document's format version. Raises `NewerFormatError` or `CorruptFileError`."""
    return _check_header(validation.loads(content, _HeaderJson, _ROOT))


def _check_header(header: _HeaderJson) -> int:
    if header.format != FORMAT:
        raise (_ROOT / "format").error(f"must be {FORMAT!r}.")
    if header.version > VERSION:
        raise NewerFormatError(
            f"It is in format version {header.version}, and this release reads up to version "
            f"{VERSION}. Update Network Playground."
        )
    return header.version


def decode(content: bytes, folder: Path | None = None) -> Document:
    """Decode a document of any version so far, from a file in `folder`.

    Raises `NewerFormatError` or `CorruptFileError`.
    """
    value = validation.loads(content, Any, _ROOT)
    version = _check_header(validation.convert(value, _HeaderJson, _ROOT))
    stored: _DocumentJson = validation.convert(value, _DocumentJson, _ROOT)
    bodies: dict[str, _GraphJson] = {
        name: validation.convert(body, _GraphJson, _ROOT / "blocks" / name)
        for name, body in stored.blocks.items()
    }
    if version == 1:
        layers = [node.layer for graph in (stored.graph, *bodies.values()) for node in graph.nodes]
        for record in (stored.data, stored.optimizer, stored.schedule, *layers):
            record.settings = migration.rename_fields(record.kind, record.settings)
        stored.data.found = migration.rename_fields(stored.data.kind, stored.data.found)
    with (_ROOT / "training").checking():
        training = TrainingSettings.from_values(stored.training)
    document = Document(
        graph=_decode_graph(stored.graph, _ROOT / "graph"),
        blocks={name: _decode_graph(bodies[name], _ROOT / "blocks" / name) for name in bodies},
        data=_decode_source(stored.data, folder, _ROOT / "data"),
        optimizer=_decode_record(stored.optimizer, OPTIMIZERS, _ROOT / "optimizer"),
        schedule=_decode_record(stored.schedule, SCHEDULES, _ROOT / "schedule"),
        training=training,
        description=stored.description,
        objectives=_decode_objectives(stored.objectives, _ROOT / "objectives"),
        extra_state=_decode_extra_state(stored.extra_state, _ROOT / "extra_state"),
    )
    with _ROOT.checking():
        if version == 1:
            document = migration.upgrade_document(document)
        return blocks.check_nesting(document)


def _decode_record(stored: _RecordJson, kinds: Mapping[str, type[_R]], where: JsonLocation) -> _R:
    if stored.kind not in kinds:
        raise (where / "kind").error(f"is {stored.kind!r:.40}, which this release does not have.")
    with (where / "settings").checking():
        return kinds[stored.kind].from_values(stored.settings)


def _decode_objectives(
    stored: Sequence[_ObjectiveJson], where: JsonLocation
) -> tuple[Objective, ...]:
    if len(stored) == 1:
        raise where.error("must be empty, or have at least two that take turns.")
    decoded, taken = list[Objective](), set[object]()
    for index, each in enumerate(stored):
        for item in (each.name, *each.losses, *each.layers):
            if item in taken:
                raise (where / index).error(f"repeats {item!r}, which belongs to one objective.")
            taken.add(item)
        optimizer = None
        if each.optimizer:
            optimizer = _decode_record(each.optimizer, OPTIMIZERS, where / index / "optimizer")
        decoded.append(Objective(each.name, tuple(each.losses), tuple(each.layers), optimizer))
    return tuple(decoded)


def _decode_extra_state(
    stored: Sequence[_ExtraEntryJson], where: JsonLocation
) -> tuple[ExtraEntry, ...]:
    entries: dict[str, ExtraEntry] = {}
    for index, entry in enumerate(stored):
        if entry.name in entries:
            raise (where / index).error(f"repeats the name {entry.name!r:.40}.")
        entries[entry.name] = ExtraEntry(*structs.astuple(entry))
    sizes = (prod(filter(None, x.shape)) for x in stored if x.alias_of is None)
    if sum(sizes) > _MAX_EXTRA_ELEMENTS:
        raise where.error(f"describes more than {_MAX_EXTRA_ELEMENTS:,} numbers.")
    return tuple(entries.values())


def _decode_source(stored: _SourceJson, folder: Path | None, where: JsonLocation) -> Source:
    source, found = _decode_record(stored, SOURCES, where), stored.found
    if folder and isinstance(found.get("path"), list):
        candidates = validation.convert(found["path"], list[str], where / "found" / "path")
        found["path"] = paths.decode(candidates, folder)
    if misplaced := found.keys() & source.values():
        raise (where / "found").error(f"has an unknown key, {min(misplaced)!r}.")
    validation.convert(found, validation.strict_schema(type(source)), where / "found")
    with (where / "found").checking():
        hints = get_type_hints(type(source))
        source = replace(source, **{key: msgspec.convert(found[key], hints[key]) for key in found})
    data = source.describe()
    if min(data.train_size, data.test_size, *data.input_shape) < 1 or not np.min(data.std) > 0:
        raise where.error("has a size or a scale of 0.")
    return source


def _decode_graph(stored: _GraphJson, where: JsonLocation) -> Graph:
    _check_ids(stored, where)
    nodes: dict[str, Node] = {}
    for index, node in enumerate(stored.nodes):
        if node.name in nodes:
            raise (where / "nodes" / index).error(f"repeats the name {node.name!r}.")
        layer = _decode_record(node.layer, CATALOGUE, where / "nodes" / index / "layer")
        nodes[node.name] = Node(node.id, node.name, layer, node.x, node.y, node.tie)
    notes = tuple(CanvasNote(*structs.astuple(note)) for note in stored.notes)
    graph = Graph(tuple(nodes.values()), (), stored.next_id, notes)
    _check_ties(graph, where / "nodes")
    graph = replace(graph, wires=_decode_wires(stored.wires, graph.by_id, where / "wires"))
    try:
        TopologicalSorter({id: graph.predecessors(id) for id in graph.by_id}).prepare()
    except CycleError as cycle:
        raise where.error(f"has a loop through {graph.by_id[cycle.args[1][0]].name!r}.") from None
    return graph


def _check_ids(stored: _GraphJson, where: JsonLocation) -> None:
    taken: set[int] = set()
    for key in ("nodes", "notes"):
        for index, id in enumerate(item.id for item in getattr(stored, key)):
            if id >= stored.next_id:
                complaint = f"is {id}, but must be below next_id, {stored.next_id}."
                raise (where / key / index / "id").error(complaint)
            if id in taken:
                raise (where / key / index).error(f"repeats the id {id}.")
            taken.add(id)


def _check_ties(graph: Graph, where: JsonLocation) -> None:
    for index, node in enumerate(graph.nodes):
        if node.tie is None:
            continue
        owner = graph.by_id.get(node.tie)
        if node.tie >= graph.next_id or (owner and owner.tie is not None):
            raise (where / index / "tie").error("must be the id of a node that is not tied itself.")
        if node.layer != (first := graph.tie_group(node.id)[0]).layer:
            raise (where / index).error(f"is tied to {first.name!r}, so must have the same layer.")


def _decode_wires(
    stored: list[_WireJson], nodes: Mapping[int, Node], where: JsonLocation
) -> tuple[Wire, ...]:
    wires: dict[Port, Wire] = {}
    for index, wire in enumerate(stored):
        source = _decode_port(wire.source, "output", nodes, where / index / "source")
        target = _decode_port(wire.target, "input", nodes, where / index / "target")
        if target in wires:
            name = nodes[target.node].name
            raise (where / index).error(f"is a second wire into one port of {name!r}.")
        wires[target] = Wire(source, target)
    return tuple(wires.values())


def _decode_port(
    stored: _PortJson, direction: str, nodes: Mapping[int, Node], where: JsonLocation
) -> Port:
    if (node := nodes.get(stored.node)) is None:
        raise where.error(f"is on node {stored.node}, which does not exist.")
    if stored.port not in (node.layer.inputs if direction == "input" else node.layer.outputs):
        raise where.error(f"is wrong: {node.name!r} has no {direction} called {stored.port!r:.40}.")
    return Port(stored.node, stored.port)
