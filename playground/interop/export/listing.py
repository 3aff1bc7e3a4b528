"""An export as text to read, with the node that each line belongs to."""

import numpy as np

from playground.errors import UserError
from playground.interop import onnx
from playground.interop.export.classes import NodeLocation
from playground.interop.export.options import ONNX, ExportOptions
from playground.interop.export.script import TrainingScript
from playground.interop.onnx.names import value_names
from playground.model import blocks
from playground.model.planning.plan import Plan

_MAX_LISTED_PARAMETERS = 20_000_000


def code_listing(plan: Plan, target: str) -> tuple[str, dict[int, NodeLocation]]:
    """The text that the Code panel shows for a target, and the node that owns each line."""
    if target == ONNX:
        return _onnx_graph(plan)
    script = TrainingScript(plan, ExportOptions(target))
    return script.text, script.owners


def _onnx_graph(plan: Plan) -> tuple[str, dict[int, NodeLocation]]:
    """A line for each ONNX node. A layer's nodes are consecutive, and the last gives its output."""
    if plan.parameter_count > _MAX_LISTED_PARAMETERS:
        raise UserError("The network is too large to list here, but it can be exported.")
    specs = (*plan.parameters, *plan.buffers)
    content = onnx.build_model(plan, {spec.name: np.ones(spec.shape, np.float32) for spec in specs})
    from onnx import helper, load_from_string

    model = load_from_string(content)
    paths = {name: path for (path, _), name in value_names(plan).items()}
    lines = [f"# The operators of model.onnx, in opset {model.opset_import[0].version}."]
    owners: dict[int, NodeLocation] = {}
    first = len(lines)
    for node in model.graph.node:
        values = {field.name: helper.get_attribute_value(field) for field in node.attribute}
        attributes = (f"{name}={_format_attribute(value)}" for name, value in values.items())
        line = f"{', '.join(node.output)} = {node.op_type}({', '.join([*node.input, *attributes])})"
        lines.append(" ".join(line.split()))
        if path := next(filter(None, map(paths.get, node.output)), None):
            block_path, id = blocks.split_path(path)
            scope = blocks.resolve_path(plan.document, block_path)[1]
            owners |= dict.fromkeys(range(first, len(lines)), (scope, id))
            first = len(lines)
    return "\n".join(lines), owners


def _format_attribute(value: object) -> str:
    if isinstance(value, bytes):
        return f'"{value.decode()}"'
    return f"{value:g}" if isinstance(value, float) else str(value)
