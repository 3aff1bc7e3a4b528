"""Translates RNN, GRU and LSTM nodes, and joins those that were one layer.

ONNX has a node for each layer of a stack, and our own export has one for each direction too.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from operator import itemgetter
from typing import Any

import numpy as np

import engine
from engine import Tensor, nn
from playground.interop.importing.onnx.context import NodeContext, Translation
from playground.interop.importing.onnx.graph import OpGraph, OpNode, Unsupported, set_member
from playground.interop.importing.onnx.matching import computes, replace_if_same, source_behind
from playground.interop.importing.onnx.shaping import REARRANGEMENTS
from playground.interop.onnx.nn_lowerings import GATE_ORDERS

_ACTIVATIONS = {"GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"], "RNN": ["Tanh"]}


def _run(layer: nn.Module, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
    """Takes and gives the steps first, as ONNX does. The states follow, as separate values."""
    output, last = layer(x, state if len(state) > 1 else state[0]) if state else layer(x)
    return output, *(last if isinstance(last, tuple) else (last,))


def _new_layer(kind: str, inputs: int, size: int, activation: str, **options: Any) -> Any:
    if kind.startswith("RNN"):
        options["nonlinearity"] = activation
    return getattr(nn, kind)(inputs, size, **options)


def _translate(node: NodeContext) -> None:
    kind, weights = node.op, node.array("W")
    steps, directions, size = node.shape()[0], len(weights), node.array("R").shape[-1]
    _check_settings(node, directions)
    activation = node.setting("activations", ["Tanh"])[0].lower()
    options = {"bias": "B" in node.ports, "bidirectional": directions == 2}
    layer = _new_layer(kind, weights.shape[-1], size, activation, **options)
    arrays = {"weight_ih": weights, "weight_hh": node.array("R")}
    if "B" in node.ports:
        arrays["bias_ih"], arrays["bias_hh"] = np.split(node.array("B"), 2, axis=1)
    order = np.argsort(GATE_ORDERS[kind])
    for member, array in arrays.items():
        for stacked, suffix in zip(array, ("_l0", "_l0_reverse"), strict=False):
            gates = stacked.reshape(len(order), size, *stacked.shape[1:])
            set_member(layer, member + suffix, gates[order].reshape(stacked.shape))
    outputs = [*node.outputs, "", ""][: 3 if kind == "LSTM" else 2]
    inputs = [node.inputs[0], *_initial_state(node, directions, size)]
    call = node.add(_run, inputs, ["", *outputs[1:]], op="Recurrent", layer=layer)
    call.members = {"weight_ih_l0": node.ports["W"]}
    node.add(
        lambda y: y.reshape(steps, -1, directions, size).permute(0, 2, 1, 3),
        *(call.outputs[:1], outputs[:1]),
        op="Transpose",
    )


def _check_settings(node: NodeContext, directions: int) -> None:
    if node.layout and node.layout.axis == 0:
        raise Unsupported(
            "is given the batch as its steps. If the model takes the steps first, export it with "
            'a dynamic second axis named "batch".'
        )
    node.require_batch_axis(1)
    for name, default in {"layout": 0, "input_forget": 0, "clip": None, "P": None}.items():
        node.require(name, default)
    node.require("direction", "forward", "bidirectional")
    relu = [["Relu"] * directions] if node.op == "RNN" else []
    node.require("activations", _ACTIVATIONS[node.op] * directions, *relu)
    node.require("sequence_lens", None, [node.shape()[0]] * node.shape()[1])
    if node.op == "GRU" and not node.setting("linear_before_reset"):
        raise Unsupported("applies its reset gate before the weights, unlike PyTorch's GRU.")


def _initial_state(node: NodeContext, directions: int, size: int) -> list[str]:
    """The values that the state starts as, or none if it starts as zeros."""
    graph = node.graph
    names = [node.ports.get(x, "") for x in ("initial_h", "initial_c")[: 1 + (node.op == "LSTM")]]
    if not any(name in graph.layouts or (name and graph.arrays[name].any()) for name in names):
        return []
    zeros = graph.add_array(np.zeros((directions, 1, size), np.float32))
    state = []
    for name in names:
        if name in graph.layouts:
            state.append(node.step("Reshape", lambda h: h.reshape(directions, -1, size), name))
        else:
            inputs = [node.for_one_sample(name or zeros, -2), node.inputs[0]]
            state += node.add(lambda h, x: h.expand(-1, x.shape[1], -1), inputs, [""]).outputs
    return state


def join_recurrent_layers(graph: OpGraph) -> None:
    """Make one layer of the nodes that are its two directions, and then of a stack's."""
    for pair in pairwise([node for node in graph.nodes if node.op == "Recurrent"]):
        _join_directions(graph, *pair)
    graph.prune()
    stacks: dict[OpNode, list[OpNode]] = {}
    for node in (node for node in graph.nodes if node.op == "Recurrent"):
        below = graph.producers.get(source_behind(graph, node.inputs[0]))
        if below in stacks and _stacks_on(graph, node, below):
            stacks[node] = [*stacks.pop(below), node]
        else:
            stacks[node] = [node]
    for stack in stacks.values():
        if len(stack) > 1:
            suffixes = [f"_l{index}" for index in range(len(stack))]
            options = {"num_layers": len(stack), "bidirectional": _settings(stack[0])[3]}
            _add_joined(graph, stack, suffixes, stack[-1].outputs[0], **options)
    graph.prune()
    for node in graph.nodes:
        if node.op == "Recurrent" and _was_cell(graph, node):
            node.layer, node.function = _as_cell(node.layer), _run_cell


def _was_cell(graph: OpGraph, node: OpNode) -> bool:
    """Whether a layer's own module gave its input an axis of one step."""
    layer: Any = node.layer
    before = graph.producers.get(node.inputs[0])
    is_one_step = graph.layouts[node.inputs[0]].shape[0] == layer.num_layers == 1
    is_own = bool(before and before.op == "Reshape" and node.scope and before.scope == node.scope)
    return is_one_step and is_own and not layer.bidirectional


def _as_cell(layer: Any) -> Any:
    kind, _, activation = layer.mode.partition("_")
    sizes = layer.input_size, layer.hidden_size
    cell = _new_layer(f"{kind}Cell", *sizes, activation.lower(), bias=layer.bias)
    for name, parameter in layer.named_parameters():
        setattr(cell, name.removesuffix("_l0"), parameter)
    return cell


def _run_cell(cell: nn.Module, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
    """Like `_run`, for one step."""
    rows = tuple(part[0] for part in state)
    result = cell(x[0], rows if len(rows) > 1 else rows[0]) if rows else cell(x[0])
    last = [part[None] for part in (result if isinstance(result, tuple) else (result,))]
    return last[0], *last


def _settings(node: OpNode) -> tuple[Any, ...]:
    layer: Any = node.layer
    return layer.mode, layer.hidden_size, layer.bias, layer.bidirectional, len(node.inputs)


def _joined_layer(parts: Sequence[Any], suffixes: Sequence[str], options: dict[str, Any]) -> Any:
    """A layer with the parts' weights, each with its suffix in place of "_l0"."""
    first = parts[0]
    kind, _, activation = first.mode.partition("_")
    sizes = first.input_size, first.hidden_size
    layer = _new_layer(kind, *sizes, activation.lower(), bias=first.bias, **options)
    for part, suffix in zip(parts, suffixes, strict=True):
        for name, parameter in part.named_parameters():
            setattr(layer, name.replace("_l0", suffix), parameter)
    return layer


def _join_directions(graph: OpGraph, forward: OpNode, backward: OpNode) -> None:
    start, (_, size, _, is_bidirectional, _) = forward.inputs[0], _settings(forward)
    if forward.scope != backward.scope or _settings(forward) != _settings(backward):
        return
    if is_bidirectional or backward.inputs[0] == start:
        return
    if not computes(graph, backward.inputs[0], [start], lambda given: given[start].flip(0)):
        return
    pair = forward, backward
    joined = _add_joined(graph, pair, ("_l0", "_l0_reverse"), graph.new_name(), bidirectional=True)
    halves = lambda y: y[..., :size], lambda y: y[..., size:].flip(0)
    for part, half in zip(pair, halves, strict=True):
        node = OpNode("Slice", half, joined.outputs[:1], part.outputs[:1], part.label, part.scope)
        graph.replace(joined, [node])
    _undo_joins(graph, joined.outputs[0], backward.outputs[0])


def _stacks_on(graph: OpGraph, node: OpNode, below: OpNode) -> bool:
    if not node.scope or node.scope != below.scope or _settings(node) != _settings(below):
        return False
    name, start = node.inputs[0], below.outputs[0]
    link = graph.region([name], [start], 8)
    if link is None or any(len(graph.consumers[step.inputs[0]]) > 1 for step in [*link, node]):
        return False
    return computes(graph, name, [start], lambda given: given[start])


def _add_joined(
    graph: OpGraph, parts: Sequence[OpNode], suffixes: Sequence[str], output: str, **options: Any
) -> OpNode:
    """Add a node whose layer has the parts' weights. Its states are theirs, one after another."""
    label, scope = parts[0].label, parts[0].scope
    joins = [
        OpNode("Concat", lambda *x: engine.cat(x), list(states), [graph.new_name()], label, scope)
        for states in zip(*(part.inputs[1:] for part in parts), strict=True)
    ]
    joined = replace(
        parts[0],
        inputs=[parts[0].inputs[0], *(join.outputs[0] for join in joins)],
        outputs=[output, *(graph.new_name() for _ in parts[0].outputs[1:])],
        layer=_joined_layer([part.layer for part in parts], suffixes, options),
    )
    for node in (*joins, joined):
        graph.measure(node)
    graph.replace(parts[-1], [*joins, joined])
    for index, (join, state) in enumerate(zip_longest(joins, joined.outputs[1:]), 1):
        if join:
            _undo_split(graph, join)
        rows = graph.layouts[parts[0].outputs[index]].shape[0]
        for row, part in enumerate(parts):
            take = itemgetter(slice(row * rows, (row + 1) * rows))
            graph.replace(
                joined, [OpNode("Slice", take, [state], [part.outputs[index]], label, scope)]
            )
        _undo_joins(graph, state, parts[-1].outputs[index])
    return joined


def _undo_split(graph: OpGraph, join: OpNode) -> None:
    """Bypass a Concat of all the slices of one value."""
    whole = join.inputs[0]
    while (node := graph.producers.get(whole)) and node.op in (*REARRANGEMENTS, "Slice"):
        whole = node.inputs[0]
        if whole in graph.layouts and _bypass(graph, join, whole):
            return


def _undo_joins(graph: OpGraph, whole: str, part: str) -> None:
    """Bypass each Concat that puts `whole` together again from this and its other parts."""
    for node in list(graph.consumers[part]):
        if node.op in REARRANGEMENTS:
            _undo_joins(graph, whole, node.outputs[0])
        elif node.op == "Concat":
            _bypass(graph, node, whole)


def _bypass(graph: OpGraph, join: OpNode, whole: str) -> bool:
    same = OpNode("Reshape", lambda x: x, [whole], join.outputs, join.label, join.scope)
    return replace_if_same(graph, join.outputs[0], [whole], [same])


RECURRENT: dict[str, Translation] = dict.fromkeys(_ACTIVATIONS, _translate)
