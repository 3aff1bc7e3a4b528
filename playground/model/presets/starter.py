"""A sensible first network for any data, and making an existing network fit new data."""

from collections.abc import Sequence
from math import ceil

from playground import layers as L
from playground.data import DataDescription, Source
from playground.data.readers.texts import PADDING_ID
from playground.errors import UserError
from playground.model import blocks, edits
from playground.model.document import Document, Graph, Port, TrainingSettings
from playground.model.layout import placement
from playground.model.optimizers import AdamW
from playground.model.planning.planner import make_plan

_TARGET_STEPS = 1500
"""About how many steps a starter network should train for."""
_MAX_EPOCHS = 150
_MAX_REPAIRS = 12


def make_starter(source: Source) -> Document:
    """Make a document with a small network and training settings that suit the data."""
    data = source.describe()
    outputs = len(data.classes) or data.target_shape[-1]
    loss = L.CrossEntropyLoss() if data.classes else L.MSELoss()
    batch_size = 32 if data.train_size < 5000 else 64 if data.train_size < 200_000 else 256
    # Each position in a sequence of tokens is a sample of its own, so fewer steps will do.
    samples = _TARGET_STEPS * batch_size // (8 if data.tokens and not data.has_texts else 1)
    epochs = min(_MAX_EPOCHS, ceil(samples / data.train_size))
    if data.has_masks:
        graph, batch_size, epochs = (
            _u_net(data),
            16,
            min(_MAX_EPOCHS, ceil(600 * 16 / data.train_size)),
        )
    elif data.forecast:
        graph = _forecaster(data.forecast.horizon)
    elif data.has_texts:
        graph = _bag_of_words([L.Linear(outputs), loss])
    else:
        graph = _chain([L.Input(), *_hidden_layers(data), L.Linear(outputs), loss])
    # The description does not name the data: it stays when the data is replaced, and is exported.
    description = "A starter network."
    training = TrainingSettings(batch_size, epochs=epochs, early_stopping=data.validation_size > 0)
    return Document(graph, {}, source, AdamW(0.003), training, description)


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
        # Many columns with few rows soon overfit. Dropout would make a regression less precise.
        dropout = [L.Dropout(0.2)] if shape[0] > 2 and data.classes else []
        return [L.Linear(64), L.ReLU(), *dropout, L.Linear(64), L.ReLU(), *dropout]
    layers: list[L.Layer] = []
    size, channels = min(shape[1:]), 16
    while not layers or size > 7:
        convolution = L.Conv2d(channels, padding=None, bias=False)
        layers += [convolution, L.BatchNorm2d(), L.ReLU()]
        if size > 3:
            layers.append(L.MaxPool2d())
        size, channels = size // 2, min(2 * channels, 128)
    return [*layers, L.Flatten(), L.Dropout(0.3)]


def _forecaster(horizon: int) -> Graph:
    """A network that forecasts from the shape of a window, whatever its level and its spread."""
    hidden = [L.Flatten(), L.Linear(64), L.ReLU(), L.Linear(horizon)]
    graph = _chain([L.Input(), L.WindowNorm(), *hidden, L.WindowDenorm(), L.MSELoss()])
    return placement.tidy(edits.connect(graph, Port(1, "output"), Port(len(hidden) + 3, "window")))


def _bag_of_words(end: Sequence[L.Layer]) -> Graph:
    """A network that averages the vectors of a text's words, without its padding."""
    # Vectors start small. A rare word's is seldom trained, and would otherwise stay as noise.
    embedding = L.Embedding(32, PADDING_ID, init="Xavier normal")
    graph = _chain([L.Input(), embedding, L.MaskedMean(PADDING_ID), *end])
    return placement.tidy(edits.connect(graph, Port(1, "output"), Port(3, "ids")))


def _u_net(data: DataDescription) -> Graph:
    """A U-Net that halves the image up to twice, as far as its sides allow."""

    def stage(channels: int) -> list[L.Layer]:
        return [L.Conv2d(channels, padding=None, bias=False), L.BatchNorm2d(), L.ReLU()]

    depth = next(n for n in (2, 1, 0) if not any(side % 2**n for side in data.target_shape))
    layers, skips, joins = [L.Input(), *stage(8)], [], []
    for level in range(1, depth + 1):
        skips.append(len(layers))
        layers += [L.MaxPool2d(), *stage(8 << level)]
    for level in reversed(range(depth)):
        layers += [L.Upsample(), L.Concat()]
        joins.append((skips.pop(), len(layers)))
        layers += stage(8 << level)
    graph = _chain([*layers, L.Conv2d(len(data.classes), 1), L.CrossEntropyLoss()])
    for source, join in joins:
        graph = edits.connect(graph, Port(source, "output"), Port(join, "second"))
    return placement.tidy(graph)


def _chain(layers: Sequence[L.Layer]) -> Graph:
    graph = Graph()
    for id, layer in enumerate(layers, 1):
        graph = edits.add(graph, layer)
        if id > 1:
            graph = edits.connect(graph, Port(id - 1, "output"), graph.nodes[-1].input_port)
    return placement.tidy(graph)


def adapt_to_data(document: Document) -> tuple[Document, list[str]] | None:
    """Repair a network until it can train. Returns it with the repairs' labels, or else None."""
    graphs = (document.graph, *document.blocks.values())
    reads_tokens = any(
        isinstance(node.layer, L.Embedding) for graph in graphs for node in graph.nodes
    )
    if reads_tokens and not document.data.describe().tokens and not make_plan(document).program:
        return None  # Repairs could make it run on numbers, but as a network that nobody meant.
    if not document.trained_fields <= document.data.describe().fields.keys():
        return None  # Likewise: a Siamese network would compare each sample with itself.
    labels: list[str] = []
    for _ in range(_MAX_REPAIRS):
        plan = make_plan(document)
        # A warning counts too if it is on the loss: MSELoss can train on classes, but should not.
        ends = [loss.path for loss in plan.program.losses] if plan.program else []
        if labels:  # Another loss may change what a Generate node needs.
            ends += [x.path for x in plan.nodes.values() if isinstance(x.layer, L.Generate)]
        problems = [p for p in plan.problems if p.blocking or p.path in ends]
        repair = next((p.repair for p in problems if p.repair), None)
        if repair is None:
            if plan.program is None:
                return None
            return placement.tidy_document(document) if labels else document, labels
        try:
            document = blocks.check_nesting(repair.apply(document))
        except UserError:
            return None
        labels.append(repair.label)
    return None
