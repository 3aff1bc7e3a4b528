"""Recognises attention, and `MultiheadAttention` around it. See `matching.py`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isclose
from operator import methodcaller
from typing import Any

import numpy as np

from engine import Tensor, nn
from engine.nn import functional as F
from playground.interop.importing.onnx.graph import Graph, Node, set_member
from playground.interop.importing.onnx.matching import replace_if_same, source_behind
from playground.interop.importing.onnx.shaping import REARRANGEMENTS, open_shape

_HIDDEN = -1e4
"""Models add this or less to the score of a key, for want of −inf."""


@dataclass(frozen=True)
class _Attend:
    """The function of an Attention node. ONNX has the keys transposed."""

    scale: float | None
    is_causal: bool

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, mask: Any = None) -> Tensor:
        return F.scaled_dot_product_attention(
            query, key.transpose(-2, -1), value, mask, is_causal=self.is_causal, scale=self.scale
        )


def _unscaled(graph: Graph, name: str) -> tuple[str, float]:
    """The value that `name` is a multiple of, and the factor."""
    factor = 1.0
    while (node := graph.producers.get(name)) and node.op in ("Mul", "Div"):
        a, b = (
            node.inputs if node.op == "Div" else sorted(node.inputs, key=graph.numbers.__contains__)
        )
        if not graph.numbers.get(b):
            break
        name, factor = a, factor * graph.numbers[b] ** (1 if node.op == "Mul" else -1)
    return name, factor


def _unmasked(graph: Graph, name: str) -> tuple[str, np.ndarray | None]:
    """The scores before any fixed mask, and the numbers that the mask adds to them."""
    node = graph.producers.get(name)
    if node is None or node.op not in ("Add", "Where"):
        return name, None
    scores = [name for name in node.inputs if name in graph.layouts]
    masks = [name for name in node.inputs if name in graph.arrays and not graph.sources[name]]
    if len(scores) != 1 or len(masks) != 1:
        return name, None
    mask = graph.arrays[masks[0]]
    if node.op == "Where":
        mask = np.where(mask == (scores[0] == node.inputs[2]), -inf, 0)
    return scores[0], np.where(mask <= _HIDDEN, -inf, mask).astype(np.float32)


def fuse_attention(graph: Graph, end: Node) -> None:
    """softmax(query × keyᵀ × scale + mask) × value."""
    if end.op != "MatMul" or not all(name in graph.layouts for name in end.inputs):
        return
    weights = end.inputs[0]
    if (guard := graph.producers.get(weights)) and guard.op == "Where":
        weights = guard.inputs[2]  # It replaces the NaN of a query that sees no key.
    softmax = graph.producers.get(weights)
    if softmax is None or softmax.op != "Softmax":
        return
    scores, mask = _unmasked(graph, softmax.inputs[0])
    scores, scale = _unscaled(graph, scores)
    product = graph.producers.get(scores)
    if not (product and product.op == "MatMul" and set(product.inputs) <= graph.layouts.keys()):
        return
    (query, query_scale), (key, key_scale) = (_unscaled(graph, name) for name in product.inputs)
    scale *= query_scale * key_scale
    is_usual = isclose(scale, graph.layouts[query].shape[-1] ** -0.5, rel_tol=1e-5)
    steps = graph.layouts[scores].shape[-2:]
    is_causal = mask is not None and bool((mask == np.triu(np.full(steps, -inf), 1)).all())
    starts = [query, key, end.inputs[1]]
    masks = [graph.add_array(mask)] if mask is not None and mask.any() and not is_causal else []
    function = _Attend(None if is_usual else scale, is_causal)
    node = Node("Attention", function, starts + masks, end.outputs, end.label, softmax.scope)
    replace_if_same(graph, end.outputs[0], starts, [node])


@dataclass(frozen=True)
class _CallMultihead:
    """The function of a MultiheadAttention node."""

    is_causal: bool

    def __call__(self, layer: nn.Module, query: Any, key: Any, value: Any, mask: Any = None) -> Any:
        hint = {"is_causal": True} if self.is_causal else {}
        return layer(query, key, value, need_weights=False, attn_mask=mask, **hint)[0]


def fuse_multihead_attention(graph: Graph, end: Node) -> None:
    """Attention between projections that have the names of `MultiheadAttention`'s."""
    if end.op != "Linear" or not _has_key(graph, end, "out_proj.weight"):
        return
    attention = graph.producers.get(source_behind(graph, end.inputs[0]))
    if attention is None or not isinstance(attention.function, _Attend):
        return
    ops = {*REARRANGEMENTS, "Slice", "Split"}
    found = (graph.producers.get(source_behind(graph, x, ops)) for x in attention.inputs[:3])
    projections = [node for node in found if node and node.op == "Linear"]
    if len(projections) < 3 or projections[0].scope != attention.scope:
        return
    if graph.weight_of(projections[0].members["weight"]).key.endswith(".weight"):
        return  # It is a Linear in its own right.
    starts = [node.inputs[0] for node in projections]
    layout, result = graph.layouts[starts[0]], graph.layouts[end.outputs[0]]
    head_size = graph.layouts[attention.inputs[0]].shape[-1]
    layer = _multihead_layer(projections, end, head_size, batch_first=layout.axis == 0)
    masks = [graph.arrays[name] for name in attention.inputs[3:]]
    steps = layout.shape[1 - min(layout.axis, 1)], graph.layouts[attention.inputs[1]].shape[-1]
    if attention.function.is_causal:
        masks = [np.triu(np.full(steps, -inf, np.float32), 1)]
    if layer is None or any(mask.size != np.prod(steps) for mask in masks):
        return
    inputs = starts + [graph.add_array(mask.reshape(steps)) for mask in masks]
    call = replace(
        attention,
        op="MultiheadAttention",
        function=_CallMultihead(attention.function.is_causal),
        inputs=inputs,
        outputs=[graph.new_name()],
        layer=layer,
        members={"out_proj.weight": end.members["weight"]},
    )
    reshape = methodcaller("reshape", open_shape(result.shape, result.axis))
    shaped = Node("Reshape", reshape, call.outputs, end.outputs, end.label, attention.scope)
    nodes = [replace(call, outputs=end.outputs)] if result == layout else [call, shaped]
    replace_if_same(graph, end.outputs[0], list(dict.fromkeys(starts)), nodes)


def _has_key(graph: Graph, node: Node, ending: str) -> bool:
    return graph.weight_of(node.members["weight"]).key.endswith(ending)


def _multihead_layer(
    projections: Sequence[Node], end: Node, head_size: int, batch_first: bool
) -> nn.Module | None:
    parts: list[Any] = [node.layer for node in dict.fromkeys(projections)]
    output: Any = end.layer
    size = output.out_features
    if size % head_size or sum(part.out_features for part in parts) != 3 * size:
        return None
    if {part.in_features for part in (*parts, output)} != {size}:
        return None
    has_bias = any(part.bias is not None for part in (*parts, output))
    layer = nn.MultiheadAttention(size, size // head_size, bias=has_bias, batch_first=batch_first)
    weights = [part.weight.detach().numpy() for part in parts]
    set_member(layer, "in_proj_weight", np.concatenate(weights))
    layer.out_proj.weight = output.weight
    if has_bias:
        set_member(layer, "in_proj_bias", np.concatenate(list(map(_bias, parts))))
        set_member(layer.out_proj, "bias", _bias(output))
    return layer.eval()


def _bias(linear: Any) -> np.ndarray:
    """An exporter may leave out a bias of zeros."""
    return np.zeros(linear.out_features) if linear.bias is None else linear.bias.detach().numpy()
