"""Seeded random networks with branches, blocks and awkward names."""

import random
from dataclasses import replace

from playground import layers as L
from playground.data import AddingTask, Plane, RandomImage, ReversingTask
from playground.errors import UserError
from playground.model import blocks, edits
from playground.model.document import Document, Port, TrainingSettings
from playground.model.planning.planner import make_plan
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS
from tests.playground.documents import chain
from tests.playground.layer_cases import CASES, repaired
from tests.playground.training.test_settings import OPTIMIZERS, SCHEDULES

NAMES = [
    "class", "forward", "training", "2 fc", "größe", "x", "input", "output", "torch", "self", "層",
    'a"b', "it's", "a.b", "{0}", "_", "None", "width", "weight", "#", "a" * 60,
]  # fmt: skip
_LAYERS = sorted(
    {
        node.layer
        for case in CASES.values()
        for node in case.graph.nodes
        if node.layer.inputs and node.layer.outputs
    },
    key=repr,
)
_STARTS = [
    (RandomImage(), [L.Conv2d(4, 5, 3)]),
    (AddingTask(length=6, size=8), [L.Linear(8)]),
    (ReversingTask(length=4, size=8), [L.Embedding(8)]),
    (Plane("blobs", size=40), [L.Linear(8)]),
]


def _add_random_layer(rng, document):
    """The document with one more layer, or unchanged if that layer's shapes do not fit."""
    graph, layer = document.graph, rng.choice([*_LAYERS, *[L.Add(), L.Concat(), L.Multiply()] * 12])
    new, graph = graph.next_id, edits.add(graph, layer)
    for port, source in zip(layer.inputs, (new - 1, rng.randrange(2, new)), strict=False):
        graph = edits.connect(graph, Port(source, "output"), Port(new, port))
    grown = replace(document, graph=graph)
    planned = make_plan(grown).nodes.get((new,))
    return grown if planned and planned.cost.memory < 3e6 else document


def _random_candidate(rng):
    data, first = rng.choice(_STARTS)
    training = TrainingSettings(4, l1=rng.choice([0, 1e-3]), clip_norm=rng.choice([None, 0.5]))
    document = Document(
        chain(L.Input(), *first), {block.name: block.body for block in BUILTIN_BLOCKS}, data,
        rng.choice(OPTIMIZERS), training, schedule=rng.choice(SCHEDULES),
    )  # fmt: skip
    for _ in range(rng.randint(6, 20)):
        document = _add_random_layer(rng, document)
    graph, loss = document.graph, L.CrossEntropyLoss() if data.describe().classes else L.MSELoss()
    end = graph.next_id
    graph = edits.connect(edits.add(graph, loss), Port(end - 1, "output"), Port(end, "input"))
    for id, name in zip(range(2, end), rng.sample(NAMES, len(NAMES)), strict=False):
        graph = edits.rename(graph, id, name) if name not in graph.names else graph
    document, start = repaired(replace(document, graph=graph)), rng.randrange(2, end)
    ids = range(start, min(end, start + rng.randint(1, 4)))
    return blocks.group(document, None, ids, rng.choice(NAMES))


def random_document(seed):
    rng = random.Random(seed)
    while True:
        try:
            if make_plan(document := _random_candidate(rng)).program:
                return document
        except (UserError, AssertionError):
            continue  # Those layers cannot be grouped, or nothing repairs their end.
