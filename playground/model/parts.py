"""The parts of a document that are each one `Record`: how to get one, and how to put it back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from typing import Any

from playground.layers import CATALOGUE, Layer
from playground.model import blocks, edits, objectives, optimizers
from playground.model.document import Document, Node, Scope
from playground.model.editing import palette, replacement
from playground.model.schedules import SCHEDULES
from playground.schema import Record


@dataclass(frozen=True)
class DocumentPart:
    """A part of a `Document` that is one `Record`, such as the optimizer."""

    title: str
    get: Callable[[Document], Record]
    put: Callable[[Document, Any], Document]
    kinds: Mapping[type[Record], str] = field(default_factory=dict)
    """The title of each class that the record may have. Empty if there is no choice."""
    switch: Callable[[Any, Any], Record] = lambda record, kind: kind()
    """Converts the current record to another kind."""
    node: tuple[Scope, int] | None = None
    """The graph and the id of the node, if the part is a layer."""


def _field(name: str) -> tuple[Callable[[Document], Record], Callable[[Document, Any], Document]]:
    return attrgetter(name), lambda document, record: replace(document, **{name: record})


OPTIMIZER = DocumentPart(
    "Optimizer",
    *_field("optimizer"),
    {kind: name for name, kind in optimizers.OPTIMIZERS.items()},
    optimizers.switch_optimizer,
)
SCHEDULE = DocumentPart(
    "Schedule", *_field("schedule"), {kind: kind.title for kind in SCHEDULES.values()}
)
RUN = DocumentPart("Run", *_field("training"))
DATA = DocumentPart("Data", *_field("data"))


def objective_optimizer(index: int) -> DocumentPart:
    """An objective's own optimizer. Its widgets outlive it, and then change nothing."""

    def own(document: Document) -> optimizers.Optimizer | None:
        return document.objectives[index].optimizer if index < len(document.objectives) else None

    def put(document: Document, record: optimizers.Optimizer) -> Document:
        return objectives.set_optimizer(document, index, record) if own(document) else document

    return replace(
        OPTIMIZER, title="Objective's optimizer", get=lambda x: own(x) or x.optimizer, put=put
    )


def layer_of(scope: Scope, node: Node) -> DocumentPart:
    """A node's layer, which may become any other that has an input."""

    def get(document: Document) -> Layer:
        return document.graph_of(scope).by_id[node.id].layer

    def put(document: Document, layer: Layer) -> Document:
        # Its name stays, whatever its kind: that is how its settings are addressed.
        return blocks.edit(document, scope, lambda graph: edits.set_layer(graph, node.id, layer))

    kinds = _replacements(node.layer.kind)
    return DocumentPart(node.name, get, put, kinds, _switch_layer, (scope, node.id))


@cache
def _replacements(kind: str) -> dict[type[Record], str]:
    """Empty for a layer that could not be put back, such as an Input or a block."""
    kinds = palette.replacements_for(CATALOGUE[kind])
    return {other: other.__name__ for other in kinds} if CATALOGUE[kind] in kinds else {}


def _switch_layer(layer: Layer, kind: type[Layer]) -> Layer:
    """Change to another kind of layer, with the settings that the two have in common."""
    return replacement.with_settings_of(layer, kind())
