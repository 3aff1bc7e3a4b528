"""What each phase of a step, and the chain rule, lights in the graph that is open."""

from collections.abc import Collection
from dataclasses import dataclass

from playground.app.editor import Editor
from playground.explain.subjects import Highlight
from playground.layers import Output
from playground.model.document import NodePath, Wire
from playground.model.layout.timetable import Timetable
from playground.training.records import Phase
from playground.training.replay.recorded_step import NodeStop


@dataclass(frozen=True)
class Pulse:
    """One phase on its way through the open graph."""

    phase: Phase
    timetable: Timetable
    marked: frozenset[int] = frozenset()
    """The cards whose weights it gives a gradient, or moves."""


def phase_pulse(
    editor: Editor, phase: Phase, weights: Collection[NodePath], objective: int = 0
) -> Pulse:
    """A whole phase of one objective's turn, which changes `weights`."""
    plan, graph = editor.plan, editor.graph
    changed = (path for path, node in plan.nodes.items() if node.weights_path in weights)
    ids = marked = _cards_of(editor, list(changed))
    wires: list[Wire] = []
    if phase is not Phase.UPDATE:
        turn = plan.require_program().objectives[objective]
        nodes = turn.backward_nodes if phase is Phase.BACKWARD else turn.graph.walk()
        ids = _cards_of(editor, [node.path for node in nodes])
        # A block's Outputs do not run: they only hand on what they are given.
        outputs = (node.id for node in graph.nodes if isinstance(node.layer, Output))
        ids |= {id for id in outputs if ids.intersection(graph.predecessors(id))}
        wires = _wires_into(editor, ids, phase, objective)
    timetable = Timetable.through(graph, ids, wires, is_backward=phase is Phase.BACKWARD)
    return Pulse(phase, timetable, marked)


def stop_pulse(editor: Editor, stop: NodeStop) -> Pulse:
    """One stop: values arrive on a node's wires, or gradients leave by them."""
    ids = _cards_of(editor, [stop.path])
    is_inside = len(stop.path) > len(editor.path) + 1
    crosses = not is_inside and stop.phase is not Phase.UPDATE
    wires = _wires_into(editor, ids, stop.phase, stop.objective) if crosses else []
    is_backward = stop.phase is Phase.BACKWARD
    return Pulse(stop.phase, Timetable.through(editor.graph, ids, wires, is_backward=is_backward))


def highlighted(editor: Editor, highlight: Highlight) -> tuple[frozenset[int], list[Wire]]:
    """The cards that are on a chain rule's way or hold a part of it, and the wires between them."""
    ids = _cards_of(editor, highlight.nodes)
    return ids, [w for w in editor.graph.wires if w.source.node in ids and w.target.node in ids]


def _cards_of(editor: Editor, paths: Collection[NodePath]) -> frozenset[int]:
    """The ids of the open graph's nodes that are at these paths, or are blocks around them."""
    depth = len(editor.path)
    ids = (path[depth] for path in paths if len(path) > depth and path[:depth] == editor.path)
    return frozenset(ids).intersection(editor.graph.by_id)


def _wires_into(editor: Editor, ids: Collection[int], phase: Phase, objective: int) -> list[Wire]:
    """The wires into some nodes, and for Backward only those that a gradient goes back along."""
    graph = editor.graph
    wires = [wire for wire in graph.wires if wire.target.node in ids]
    if phase is not Phase.BACKWARD:
        return wires
    turn = editor.plan.require_program().objectives[objective]
    reached = _cards_of(editor, [node.path for node in turn.backward_nodes])
    return [
        wire
        for wire in wires
        if wire.source.node in reached and graph.by_id[wire.target.node].layer.passes_gradient
    ]
