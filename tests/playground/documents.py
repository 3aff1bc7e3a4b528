"""Small documents for tests, built with the same edits that the window uses."""

import os
from dataclasses import replace

from playground.data import RandomImage
from playground.layers import (
    AvgPool2d,
    Block,
    Conv2d,
    CrossEntropyLoss,
    Flatten,
    Input,
    Linear,
    MaxPool2d,
    MSELoss,
    Output,
    ReLU,
    Sigmoid,
    Tanh,
)
from playground.model import edits
from playground.model.document import Document, Graph, Port
from playground.model.optimizers import SGD

MUTATIONS = int(os.environ.get("MUTATIONS", "300"))
"""How many damaged files of each kind the tests try."""


def wire(graph, source, target, port="input"):
    return edits.connect(graph, Port(source, "output"), Port(target, port))


def chain(*layers):
    """The layers wired in a row, with ids from 1."""
    graph = Graph()
    for id, layer in enumerate(layers, 1):
        graph = edits.add(graph, layer, 200.0 * id, -0.5 * id)
        if id > 1:
            graph = edits.connect(graph, Port(id - 1, "output"), Port(id, layer.inputs[0]))
    return graph


def network(**nodes):
    """A graph with ids from 1. Each node is a layer, or a layer and what feeds it.

    A lone layer with inputs follows the node before. A source is "node" or "node.port", and feeds
    the next input port, or the one that it names first: "target=node". The name of an earlier node
    in place of a layer is a tied use of that node.
    """
    graph, ids = Graph(), {}
    for id, (name, spec) in enumerate(nodes.items(), 1):
        layer, *sources = spec if isinstance(spec, tuple) else (spec,)
        owner = ids[layer] if isinstance(layer, str) else None
        layer = graph.by_id[owner].layer if owner else layer
        graph = edits.rename(edits.add(graph, layer, 200.0 * id), id, name)
        graph = edits.tie(graph, id, owner) if owner else graph
        for index, source in enumerate(sources or (list(ids)[-1:] if layer.inputs else ())):
            port, _, source = source.rpartition("=")
            node, _, output = source.partition(".")
            start = Port(ids[node], output or graph.by_id[ids[node]].layer.outputs[0])
            graph = edits.connect(graph, start, Port(id, port or layer.inputs[index]))
        ids[name] = id
    return graph


def id_of(document, name):
    return next(node.id for node in document.graph.nodes if node.name == name)


def classifier(*layers, **fields):
    """A document with an Input, these layers, a Flatten, a Linear of ten outputs, and a loss."""
    return Document(chain(Input(), *layers, Flatten(), Linear(10), CrossEntropyLoss()), **fields)


def renamed(document, *names):
    """Give these names to the nodes that follow the Input."""
    graph = document.graph
    for id, name in enumerate(names, 2):
        graph = edits.rename(graph, id, name)
    return replace(document, graph=graph)


def every_setting():
    """A classifier of the basic image layers, with their main settings changed."""
    return classifier(
        Conv2d(out_channels=3, kernel_size=4, stride=2, padding=3, bias=False),
        Tanh(),
        MaxPool2d(kernel_size=3, stride=1, padding=1),
        Sigmoid(),
        AvgPool2d(kernel_size=4, stride=3, padding=2),
        ReLU(),
        Flatten(),
        Linear(out_features=7, bias=False),
        optimizer=SGD(lr=1e-05, momentum=0.5),
    )


def nested():
    """A classifier with a block used three times, twice inside another, and an empty block."""
    blocks = {
        "conv unit": chain(Input(), Conv2d(2, 3), ReLU(), Output()),
        "stage": chain(Input(), Block("conv unit"), Block("conv unit"), MaxPool2d(), Output()),
        "nothing": chain(Input(), Output()),
    }
    return classifier(Block("stage"), Block("conv unit"), Block("nothing"), blocks=blocks)


def reconstruction():
    graph = chain(Input(), Conv2d(2, 3, padding=1), Conv2d(1, 1), MSELoss(target="input"))
    return Document(graph)


def regression():
    graph = chain(Input(), Flatten(), Linear(10), MSELoss())
    return Document(graph, data=RandomImage(), optimizer=SGD(lr=0.001, momentum=0))
