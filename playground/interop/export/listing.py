"""An export as text to read, with the node that each line belongs to."""

import numpy as np

from playground.errors import UserError
from playground.interop import onnx
from playground.interop.export.classes import NodeLocation
from playground.interop.export.options import ONNX, ExportOptions
from playground.interop.export.script import TrainingScript
from playground.model import blocks
from playground.model.planning.plan import Plan

_MAX_LISTED_PARAMETERS = 20_000_000


def code_listing(plan: Plan, target: str) -> tuple[str, dict[int, NodeLocation]]:
    if target == ONNX:
        return _onnx_graph(plan)
    script = TrainingScript(plan, ExportOptions(target))
    return script.text, script.owners


def _onnx_graph(plan: Plan) -> tuple[str, dict[int, NodeLocation]]:
    """A layer's operators come one after another, and the last gives its value."""
    if plan.parameter_count > _MAX_LISTED_PARAMETERS:
        raise UserError("The network is too large to list here, but it can be exported.")
    specs = (*plan.parameters, *plan.buffers)
    content = onnx.build_model(plan, {spec.name: np.ones(spec.shape, np.float32) for spec in specs})
    from onnx import helper, load_from_string

    model, paths = (
        load_from_string(content),
        {name: x for x, name in onnx.value_names(plan).items()},
    )
    lines = [f"# The operators of model.onnx, in opset {model.opset_import[0].version}."]
    owners: dict[int, NodeLocation] = {}
    first = len(lines)
    for node in model.graph.node:
        settings = (
            f"{x.name}={_format_attribute(helper.get_attribute_value(x))}" for x in node.attribute
        )
        results, arguments = (
            ", ".join(filter(None, node.output)),
            ", ".join([*node.input, *settings]),
        )
        line = f"{results} = {node.op_type}({arguments})"
        lines.append(" ".join(line.split()))
        if path := next(filter(None, map(paths.get, node.output)), None):
            around, id = blocks.split_path(path)
            owners |= dict.fromkeys(
                range(first, len(lines)), (blocks.resolve_path(plan.document, around)[1], id)
            )
            first = len(lines)
    return "\n".join(lines), owners


def _format_attribute(value: object) -> str:
    if isinstance(value, bytes):
        return f'"{value.decode()}"'
    return f"{value:g}" if isinstance(value, float) else str(value)
