"""Graphs with branches, and ways to read a graph by its names."""

from playground import layers as L
from playground.model import edits
from playground.model.document import Port
from tests.playground.documents import chain


def with_skips(length, skips):
    """A chain with ids from 1, in which each key of `skips` is an Add also fed by its value."""
    middle = (L.Add() if id in skips else L.ReLU() for id in range(2, length + 1))
    graph = chain(L.Input(), *middle)
    for target, source in skips.items():
        graph = edits.connect(graph, Port(source, "output"), Port(target, "second"))
    return graph


def feeders(graph):
    """The names of each node's predecessors, by the node's name."""
    return {n.name: [graph.by_id[id].name for id in graph.predecessors(n.id)] for n in graph.nodes}


def flow(graph):
    """Join the names in topological order, checking that each node is fed by the one before."""
    order = graph.topological_order()
    assert [graph.predecessors(id)[:1] for id in order] == [(), *((id,) for id in order[:-1])]
    return " ".join(graph.by_id[id].name for id in order)


def places(graph):
    """Each node's position, by its name."""
    return {node.name: (node.x, node.y) for node in graph.nodes}


def overlaps(graph):
    """The pairs of nodes whose cards overlap."""
    return [
        (a.name, b.name)
        for a in graph.nodes
        for b in graph.nodes
        if a.id < b.id and abs(a.x - b.x) < 144 and abs(a.y - b.y) < 126
    ]
