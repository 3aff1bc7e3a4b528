"""Recognises attention, and `MultiheadAttention` around it. See `matching.py`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, isclose, prod
from operator import methodcaller
from typing import Any

import numpy as np

from engine import Tensor, nn
from engine.nn import functional as F
from playground.interop.importing.onnx.context import NodeContext
from playground.interop.importing.onnx.graph import Layout, OpGraph, OpNode, Unsupported, set_member
from playground.interop.importing.onnx.matching import replace_if_same, source_behind
from playground.interop.importing.onnx.shaping import REARRANGEMENTS, open_shape
from playground.layers import Shape

_HIDDEN = -1e4
"""Models add this or less to the score of a key, for want of −inf."""


@dataclass(frozen=True)
class _Attend:
    """The function of an Attention node. It takes the keys transposed."""

    scale: float | None
    is_causal: bool

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, mask: Any = None) -> Tensor:
        return F.scaled_dot_product_attention(
            query, key.transpose(-2, -1), value, mask, is_causal=self.is_causal, scale=self.scale
        )


def translate_attention(node: NodeContext) -> None:
    """The operator of opset 23."""
    for name, default in {"softcap": 0, "past_key": None, "nonpad_kv_seqlen": None}.items():
        node.require(name, default)
    if len(node.shape()) != 4 or node.shape(0)[1] != node.shape(1)[1]:
        raise Unsupported("must have an axis for the heads, and as many for keys as for queries.")
    query, key, value = node.inputs[:3]
    masks = [node.ports["attn_mask"]] if "attn_mask" in node.ports else []
    if masks and masks[0] in node.graph.arrays:
        mask = node.graph.arrays[node.for_one_sample(masks[0], -4)]
        if mask.dtype == bool:
            masks = [node.graph.add_array(np.where(mask, 0, -inf))]
    transposed = node.step("Transpose", methodcaller("transpose", -2, -1), key)
    scale = _unless_usual(node.setting("scale"), node.shape()[-1])
    function = _Attend(scale, bool(node.setting("is_causal")))
    node.add(function, [query, transposed, value, *masks], node.outputs[:1])


def _unless_usual(scale: float | None, width: int) -> float | None:
    return None if scale is None or isclose(scale, width**-0.5, rel_tol=1e-5) else scale


def _unscaled(graph: OpGraph, name: str) -> tuple[str, float]:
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


def _unmasked(graph: OpGraph, name: str) -> tuple[str, list[str]]:
    """The scores before any mask, and the numbers that the mask adds to them, if there is one."""
    node = graph.producers.get(name)
    if node is None or node.op not in ("Add", "Where"):
        return name, []
    scores = [name for name in node.inputs if name in graph.layouts]
    if node.op == "Add" and (len(scores) == 2 or any(graph.sources[x] for x in node.inputs)):
        return node.inputs[0], node.inputs[1:]
    masks = [name for name in node.inputs if name in graph.arrays]
    if len(scores) != 1 or len(masks) != 1:
        return name, []
    mask = graph.arrays[masks[0]]
    if node.op == "Where":
        mask = np.where(mask == (scores[0] == node.inputs[2]), -inf, 0)
    return scores[0], [graph.add_array(np.where(mask <= _HIDDEN, -inf, mask))] if mask.any() else []


def _causal_mask(steps: Shape) -> np.ndarray:
    return np.triu(np.full(steps, -inf, np.float32), 1)


def _unguarded(graph: OpGraph, name: str) -> str:
    """The value before any Where that replaces the NaN of a query that sees no key."""
    guard = graph.producers.get(name)
    return guard.inputs[2] if guard and guard.op == "Where" else name


def fuse_attention(graph: OpGraph, end: OpNode) -> None:
    """softmax(query × keyᵀ × scale + mask) × value."""
    if end.op != "MatMul" or not all(name in graph.layouts for name in end.inputs):
        return
    softmax = graph.producers.get(_unguarded(graph, end.inputs[0]))
    if softmax is None or softmax.op != "Softmax":
        return
    scores, masks = _unmasked(graph, softmax.inputs[0])
    scores, scale = _unscaled(graph, scores)
    product = graph.producers.get(scores)
    if not (product and product.op == "MatMul" and set(product.inputs) <= graph.layouts.keys()):
        return
    (query, query_scale), (key, key_scale) = (_unscaled(graph, name) for name in product.inputs)
    causal = _causal_mask(graph.layouts[scores].shape[-2:])
    is_causal = any(x in graph.arrays and (graph.arrays[x] == causal).all() for x in masks)
    inputs = [query, key, end.inputs[1], *([] if is_causal else masks)]
    width = graph.layouts[query].shape[-1]
    function = _Attend(_unless_usual(scale * query_scale * key_scale, width), is_causal)
    node = OpNode("Attention", function, inputs, end.outputs, end.label, softmax.scope)
    replace_if_same(graph, end.outputs[0], [x for x in inputs if x in graph.layouts], [node])


@dataclass(frozen=True)
class _CallMultihead:
    """The function of a MultiheadAttention node, whose inputs end with masks."""

    keywords: tuple[str, ...]
    is_causal: bool

    def __call__(self, layer: nn.Module, *inputs: Tensor) -> Any:
        masks = dict(zip(self.keywords, inputs[3:], strict=True))
        return layer(*inputs[:3], need_weights=False, is_causal=self.is_causal, **masks)[0]


def fuse_multihead_attention(graph: OpGraph, end: OpNode) -> None:
    """Attention between projections that have the names of `MultiheadAttention`'s."""
    if end.op != "Linear" or not _has_key(graph, end, "out_proj.weight"):
        return
    attention = graph.producers.get(_unguarded(graph, source_behind(graph, end.inputs[0])))
    if attention is None or not isinstance(attention.function, _Attend):
        return
    ops = {*REARRANGEMENTS, "Slice", "Split"}
    found = (graph.producers.get(source_behind(graph, x, ops)) for x in attention.inputs[:3])
    projections = [node for node in found if node and node.op == "Linear"]
    if len(projections) < 3 or projections[0].scope != attention.scope:
        return
    sources = [node.inputs[0] for node in projections]
    layout, result = graph.layouts[sources[0]], graph.layouts[end.outputs[0]]
    *_, queries, width = graph.layouts[attention.inputs[0]].shape
    layer = _multihead_layer(projections, end, width, batch_first=layout.axis == 0)
    if layer is None or _has_key(graph, projections[0], ".weight"):
        return
    steps = queries, graph.layouts[attention.inputs[1]].shape[-1]
    for masks, is_causal in _possible_masks(graph, attention, steps):
        function, inputs = _CallMultihead(tuple(masks), is_causal), [*sources, *masks.values()]
        call = replace(attention, op="MultiheadAttention", function=function, inputs=inputs)
        call.layer, call.members = layer, {"out_proj.weight": end.members["weight"]}
        nodes = [call]
        if result != layout:
            call.outputs = [graph.new_name()]
            reshape = methodcaller("reshape", open_shape(result.shape, result.axis))
            nodes.append(OpNode("Reshape", reshape, call.outputs, [], end.label, attention.scope))
        nodes[-1].outputs = end.outputs
        if replace_if_same(graph, end.outputs[0], [x for x in inputs if x in graph.layouts], nodes):
            return


def _possible_masks(
    graph: OpGraph, attention: OpNode, steps: Shape
) -> Iterator[tuple[dict[str, str], bool]]:
    """The masks that the layer may have been given, by keyword, and whether they are causal."""
    causal = {"attn_mask": graph.add_array(_causal_mask(steps) < 0)}
    if len(attention.inputs) == 3:
        yield from (({}, False), (causal, True))
    elif (name := attention.inputs[3]) in graph.arrays:
        if graph.arrays[name].size == prod(steps) and not graph.sources[name]:
            yield {"attn_mask": graph.add_array(graph.arrays[name].reshape(steps))}, False
    else:
        padding = Layout((1, steps[1]), "bool", 0)
        for node in graph.region([name], graph.inputs, len(graph.nodes)) or ():
            if graph.layouts[node.outputs[0]] == padding:
                masks = {"key_padding_mask": node.outputs[0]}
                yield from ((masks, False), (masks | causal, True))


def _has_key(graph: OpGraph, node: OpNode, ending: str) -> bool:
    return graph.weight_of(node.members["weight"]).key.endswith(ending)


def _multihead_layer(
    projections: Sequence[OpNode], end: OpNode, head_size: int, batch_first: bool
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
