"""Seeded random networks with branches, blocks, ties, noise, several losses and awkward names."""

import random
from dataclasses import replace

from playground import layers as L
from playground.data import AddingTask, Plane, RandomImage, ReversingTask
from playground.errors import UserError
from playground.model import blocks, edits, objectives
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


_GENERAL = [
    L.Split(), L.Split(3, dim=1), L.Detach(), L.AddNoise(7), L.LSTM(4), L.GRU(4, num_layers=2),
    L.Formula("a * sigmoid(k * b) + min(a, 0)", "k=0.7"), L.Formula("x / sqrt(mean(x²) + 1)"),
    L.Formula("softplus(u) - cos(v) * erf(w)"), L.MatMul(transpose=True),
]  # fmt: skip
_LOSSES = [
    L.FormulaLoss("x ** 2", coefficient=0.1),
    L.FormulaLoss("softplus(c * x)", "c=0.5", summed=True),
    L.MSELoss(coefficient=0.5),
    L.SmoothL1Loss(summed=True),
]


def _random_port(rng, graph, ids):
    node = graph.by_id[rng.choice([id for id in ids if graph.by_id[id].layer.outputs])]
    return Port(node.id, rng.choice(node.layer.outputs))


def _add_side_input(rng, document, like):
    """Add a node without inputs: a field of the data, or values of the shape of a port's."""
    shape = L.format_shape(make_plan(document).spec_at((), like).shape or (1,))
    layer = rng.choice(
        [L.Input(), L.Input("y"), L.Noise(shape), L.Parameter(shape), L.Constant(0.5, shape)]
    )
    return edits.add(document.graph, layer)


def _add_node(rng, document, layer, first, is_general):
    """Add a node that `first` feeds. Its other inputs are earlier values, or else new sources."""
    graph, sources = document.graph, [first]
    for _ in layer.inputs[
        1 : 2 if isinstance(layer, L.Loss) else len(layer.inputs) - len(layer.keyword_inputs)
    ]:
        if is_general and rng.random() < 0.5:
            graph = _add_side_input(rng, replace(document, graph=graph), first)
            sources.append(graph.nodes[-1].output_port)
        else:
            sources.append(_random_port(rng, graph, range(2, graph.next_id)))
    new, graph = graph.next_id, edits.add(graph, layer)
    for port, source in zip(layer.inputs, sources, strict=False):
        graph = edits.connect(graph, source, Port(new, port))
    return graph


def _if_it_fits(document, graph):
    """The document with another graph, or unchanged if the shapes of its last node do not fit."""
    plan = make_plan(grown := replace(document, graph=graph))
    planned = plan.nodes.get((graph.nodes[-1].id,))
    is_mistied = any("is tied to" in problem.message for problem in plan.problems)
    return grown if planned and planned.cost.memory < 3e6 and not is_mistied else document


def _add_random_layer(rng, document, is_general):
    graph, merges = document.graph, [L.Add(), L.Concat(), L.Multiply()] * 12
    layer = rng.choice([*_LAYERS, *merges, *(_GENERAL * 8 if is_general else ())])
    owner = rng.choice([node for node in graph.nodes if edits.can_tie(node.layer)])
    is_tied = is_general and owner.layer.inputs and rng.random() < 0.3
    first = _random_port(rng, graph, [graph.nodes[-1].id])
    graph = _add_node(rng, document, owner.layer if is_tied else layer, first, is_general)
    return _if_it_fits(
        document, edits.tie(graph, graph.nodes[-1].id, owner.id) if is_tied else graph
    )


def _add_losses(rng, document, end):
    """Add further losses, and perhaps an objective for them, with some of the layers."""
    first = document.graph.next_id
    for layer in rng.sample(_LOSSES, rng.randint(1, 3)):
        source = _random_port(rng, document.graph, range(2, end))
        document = _if_it_fits(document, _add_node(rng, document, layer, source, True))
    if rng.random() < 0.5:
        document = objectives.add(document)
        for node in document.graph.nodes:
            is_loss = isinstance(node.layer, L.Loss)
            if is_loss or edits.can_tie(node.layer):
                index = node.id >= first if is_loss else rng.randrange(2)
                document = objectives.assign(document, node.id, index)
        document = objectives.set_optimizer(document, 1, rng.choice([None, *OPTIMIZERS]))
        document = objectives.rename(document, 1, rng.choice(NAMES))
    return document


def _random_candidate(rng, is_general):
    data, first = rng.choice(_STARTS)
    training = TrainingSettings(4, l1=rng.choice([0, 1e-3]), clip_norm=rng.choice([None, 0.5]))
    document = Document(
        chain(L.Input(), *first), {block.name: block.body for block in BUILTIN_BLOCKS}, data,
        rng.choice(OPTIMIZERS), training, schedule=rng.choice(SCHEDULES),
    )  # fmt: skip
    for _ in range(rng.randint(6, 20)):
        document = _add_random_layer(rng, document, is_general)
    graph, loss = document.graph, L.CrossEntropyLoss() if data.describe().classes else L.MSELoss()
    end = graph.next_id
    graph = edits.connect(edits.add(graph, loss), Port(end - 1, "output"), Port(end, "input"))
    for id, name in zip(range(2, end), rng.sample(NAMES, len(NAMES)), strict=False):
        graph = edits.rename(graph, id, name) if name not in graph.names else graph
    document, start = repaired(replace(document, graph=graph)), rng.randrange(2, end)
    document = _add_losses(rng, document, end) if is_general else document
    ids = range(start, min(end, start + rng.randint(1, 4)))
    return blocks.group(document, None, ids, rng.choice(NAMES))


def random_document(seed):
    """Three seeds in four may give several inputs, outputs, losses and objectives, and ties."""
    rng = random.Random(seed)
    while True:
        try:
            if make_plan(document := _random_candidate(rng, seed % 4 > 0)).program:
                return document
        except (UserError, AssertionError):
            continue  # Those layers cannot be grouped, or nothing repairs their end.
