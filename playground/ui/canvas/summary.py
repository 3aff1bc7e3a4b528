"""Collecting the text that a node's card shows."""

from string import digits

from playground.app.editor import Editor
from playground.data.source import INPUT_FIELD
from playground.layers import Block, Input, Layer, Loss, Output
from playground.model.blocks import block_names
from playground.model.document import Node, port_name
from playground.model.freezing import frozen_within
from playground.model.planning.planned import PlannedNode
from playground.text import format_count
from playground.ui.canvas.node import NodeSummary


def summarize_node(editor: Editor, node: Node) -> NodeSummary:
    """A node's name, caption and tags, with its problem or else its shape and size."""
    layer, planned = node.layer, editor.planned_node(node.id)
    group, index = editor.graph.tie_group(node.id), None
    if editor.objective_indices:
        index = editor.objective_indices.get((*editor.path, node.id))
    shape, parameters, message, blocking, button = None, 0, "", False, ""
    if problem := editor.main_problem(node.id):
        message, blocking = problem.message, problem.blocking
        button = problem.repair.label if problem.repair else ""
        if not button and len(layer.required_inputs) > 1 and (port := editor.missing_input(node)):
            button = f"Wire {port.name}…"
    elif planned and not isinstance(layer, Loss):
        shape, parameters = planned.output.shape, planned.cost.parameters
    caption = _caption(editor, layer, planned)
    if planned and frozen_within(editor.plan, [planned.path]) == {True}:
        caption = f"frozen · {caption}"
    return NodeSummary(
        node.name, layer, caption, shape, parameters, message, blocking, button,
        _unwired_rare_ports(editor, node) if layer.rare_ports else frozenset(),
        group[0].name if len(group) > 1 else "",
        None if index is None else (index, editor.document.objectives[index].name),
        _title(editor, node),
    )  # fmt: skip


def _title(editor: Editor, node: Node) -> str:
    """A node's name, with the last number of its repeats. A bare number has its block's too."""
    title, layer = node.name, node.layer
    if isinstance(layer, Block) and layer.has_siblings(title):
        title += "–" + layer.copy_name(title, layer.repeat - 1).removeprefix(title.rstrip(digits))
    if node.name.isdecimal() and (names := block_names(editor.document, editor.path)):
        return f"{names[-1]}.{title}"
    return title


def _caption(editor: Editor, layer: Layer, planned: PlannedNode | None) -> str:
    if planned and planned.bodies and planned.caption == planned.node.name:
        return format_count(len(list(planned.bodies[0].named_layers())), "layer")
    if not isinstance(layer, Input | Output):
        return planned.caption if planned else layer.caption()
    name = port_name(layer)
    if isinstance(layer, Input) and not (editor.path or editor.is_read_only):
        title = editor.plan.data.title
        return title if layer.field in (None, INPUT_FIELD) else f"{name} · {title}"
    return layer.kind if name == layer.kind.lower() else f"{layer.kind} · {name}"


def _unwired_rare_ports(editor: Editor, node: Node) -> frozenset[str]:
    leaving = (wire.source.name for wire in editor.graph.wires_from(node.id))
    return frozenset(node.layer.rare_ports).difference(editor.graph.wired_inputs(node.id), leaving)
