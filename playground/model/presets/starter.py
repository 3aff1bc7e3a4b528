"""A sensible first network for any data, and making an existing network fit new data."""

from collections.abc import Sequence
from math import ceil

from playground import layers as L
from playground.data import DataDescription, Source
from playground.errors import UserError
from playground.model import blocks, edits
from playground.model.document import Document, Graph, Port, TrainingSettings
from playground.model.layout import placement
from playground.model.optimizers import AdamW
from playground.model.planning.planner import make_plan

_TARGET_STEPS = 1500
"""About how long it should train."""
_MAX_EPOCHS = 150
_MAX_REPAIRS = 12


def make_starter(source: Source) -> Document:
    data = source.describe()
    outputs = len(data.classes) or data.target_shape[-1]
    loss = L.CrossEntropyLoss() if data.classes else L.MSELoss()
    batch = 32 if data.train_size < 5000 else 64 if data.train_size < 200_000 else 256
    samples = (
        _TARGET_STEPS * batch // (8 if data.tokens else 1)
    )  # Each step of a sequence is a sample.
    epochs = min(_MAX_EPOCHS, ceil(samples / data.train_size))
    graph = _chain([L.Input(), *_hidden_layers(data), L.Linear(outputs), loss])
    # It does not name the data: a description stays when the data is replaced, and is exported.
    about = "A starter network."
    training = TrainingSettings(batch, epochs=epochs, early_stopping=data.validation_size > 0)
    return Document(graph, {}, source, AdamW(0.003), training, about)


def _hidden_layers(data: DataDescription) -> list[L.Layer]:
    shape = data.input_shape
    if data.tokens:
        encoder = L.TransformerEncoderLayer(
            causal=data.is_autoregressive, dim_feedforward=128, norm_first=True
        )
        return [L.Embedding(64), L.LearnedPositions(), encoder, encoder, L.LayerNorm()]
    if len(shape) == 2:
        return [L.LSTM(64), L.LastStep()]
    if len(shape) == 1:
        # Many columns for few rows are soon learned by heart. Dropout would blur a regression.
        dropout = [L.Dropout(0.2)] * (shape[0] > 2 and bool(data.classes))
        return [L.Linear(64), L.ReLU(), *dropout, L.Linear(64), L.ReLU(), *dropout]
    layers: list[L.Layer] = []
    side, channels = min(shape[1:]), 16
    while not layers or side > 7:
        convolution = L.Conv2d(channels, padding=None, bias=False)
        layers += [convolution, L.BatchNorm2d(), L.ReLU(), *[L.MaxPool2d()] * (side > 3)]
        side, channels = side // 2, min(2 * channels, 128)
    return [*layers, L.Flatten(), L.Dropout(0.3)]


def _chain(layers: Sequence[L.Layer]) -> Graph:
    graph = Graph()
    for id, layer in enumerate(layers, 1):
        graph = edits.add(graph, layer)
        if id > 1:
            graph = edits.connect(graph, Port(id - 1, "output"), Port(id, "input"))
    return placement.tidy(graph)


def adapt_to_data(document: Document) -> tuple[Document, list[str]] | None:
    """The document after the repairs that let it train, and their labels; None if none do."""
    graphs = (document.graph, *document.blocks.values())
    reads_tokens = any(node.layer.takes_ids for graph in graphs for node in graph.nodes)
    if reads_tokens and not document.data.describe().tokens and not make_plan(document).program:
        return None  # Repairs could make it run on numbers, but as a network that nobody meant.
    labels: list[str] = []
    for _ in range(_MAX_REPAIRS):
        plan = make_plan(document)
        # Advice counts too if it is on the loss: MSELoss can train on classes, but should not.
        on_loss = plan.program.loss.path if plan.program else None
        wanted = [each for each in plan.problems if each.blocking or each.path == on_loss]
        repair = next((each.repair for each in wanted if each.repair), None)
        if repair is None:
            return (
                (placement.tidy_document(document) if labels else document, labels)
                if plan.program
                else None
            )
        try:
            document = blocks.check_nesting(repair.apply(document))
        except UserError:
            return None
        labels.append(repair.label)
    return None
