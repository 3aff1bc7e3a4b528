"""Recognises a layer in a group of nodes by what they compute.

Exporters write one layer in many ways, which change between versions. So a few marks of a layer
only suggest it, and it replaces the nodes if both give the same results on random inputs.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from engine import Tensor
from playground.interop.importing.onnx.graph import OpGraph, OpNode, Unsupported, to_tensor
from playground.interop.importing.onnx.shaping import REARRANGEMENTS

ELEMENTWISE = frozenset({
    "Add", "Sub", "Mul", "Div", "Pow", "Neg", "Log", "Erf", "Tanh", "Sigmoid", "Softplus",
    "HardSigmoid", "Clip",
})  # fmt: skip
"""The operators that activations are written with."""
_ELEMENTWISE_SIZE = 1024
_MAX_NODES = 64
_SCALES = (1.0, 1e-3, 5.0)
"""Small inputs show a norm's epsilon, and large ones the tails of an activation."""


def source_behind(graph: OpGraph, name: str, ops: Collection[str] = REARRANGEMENTS) -> str:
    """The value that a chain of these operators makes a value from."""
    while (node := graph.producers.get(name)) and node.op in ops:
        name = node.inputs[0]
    return name


def only_consumer(graph: OpGraph, name: str) -> OpNode | None:
    consumers = graph.consumers[name]
    return consumers[0] if len(consumers) == 1 and name not in graph.outputs else None


def computes(
    graph: OpGraph,
    end: str,
    starts: Sequence[str],
    function: Callable[[Mapping[str, Tensor]], Tensor],
) -> bool:
    """Whether the graph makes `end` from `starts` as `function` does."""
    if (region := graph.region([end], starts, _MAX_NODES)) is None:
        return False
    random, is_elementwise = np.random.default_rng(0), all(x.op in ELEMENTWISE for x in region)
    for scale in _SCALES:
        given = {}
        for name in starts:
            layout = graph.layouts[name]
            shape = (_ELEMENTWISE_SIZE,) if is_elementwise and region else layout.shape_at(2)
            values: np.ndarray = scale * random.standard_normal(shape, np.float32)
            if layout.dtype == "bool":  # A mask must leave some key to attend to.
                values = (values > 0) & (np.arange(values.shape[-1]) > 0)
            given[name] = to_tensor(values.astype(layout.dtype))
        expected = graph.evaluate(region, given)[end].numpy()
        try:
            actual = function(given).numpy()
        except (RuntimeError, ValueError, IndexError):
            return False
        tolerance = 1e-4 * np.abs(expected).max()
        if actual.shape != expected.shape or not np.abs(actual - expected).max() <= tolerance:
            return False
    return True


def replace_if_same(
    graph: OpGraph, end: str, starts: Sequence[str], nodes: Sequence[OpNode]
) -> bool:
    """Let new nodes compute `end` from `starts`, if they give what the present ones do."""
    if not computes(graph, end, starts, lambda given: graph.evaluate(nodes, given)[end]):
        return False
    layout = graph.layouts[end]
    try:
        for node in nodes:
            graph.measure(node)
    except Unsupported:
        return False
    finally:
        graph.layouts[end] = layout
    graph.replace(graph.producers[end], nodes)
    return True
