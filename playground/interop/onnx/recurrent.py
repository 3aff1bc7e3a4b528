"""Lowerings of the recurrent layers. A cell is its layer, run for one step."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from playground import layers as L
from playground.interop.onnx.graph import ABSENT, Attribute, GraphBuilder, LoweringTable

Recurrent: TypeAlias = L.RNN | L.GRU | L.LSTM
Cell: TypeAlias = L.RNNCell | L.GRUCell | L.LSTMCell

_GATE_ORDERS = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}
"""PyTorch stacks a GRU's gates as r, z, n and an LSTM's as i, f, g, o. ONNX has z, r, n and
i, o, f, g."""


def _run(
    b: GraphBuilder, layer: Recurrent | Cell, x: str, suffixes: Sequence[str], state: str = ABSENT
) -> str:
    """T×N×C → T×directions×N×hidden. `suffixes` end the names of each direction's weights."""
    op = layer.kind.removesuffix("Cell")

    def stacked(member: str) -> NDArray[Any]:
        ways = np.stack([b.array(member + suffix) for suffix in suffixes])
        gates = np.split(ways, layer.gates, axis=1)
        return np.concatenate([gates[index] for index in _GATE_ORDERS[op]], axis=1)

    weights = b.constant("W", stacked("weight_ih")), b.constant("R", stacked("weight_hh"))
    bias = ABSENT
    if layer.bias:
        bias = b.constant("B", np.concatenate([stacked("bias_ih"), stacked("bias_hh")], axis=1))
    options: dict[str, Attribute] = {
        "hidden_size": layer.hidden_size,
        "direction": "bidirectional" if len(suffixes) == 2 else "forward",
    }
    if isinstance(layer, L.RNN | L.RNNCell):
        options["activations"] = [layer.nonlinearity.capitalize()] * len(suffixes)
    if op == "GRU":
        options["linear_before_reset"] = 1
    return b.op(op, x, *weights, bias, ABSENT, state, **options)


def _recurrent(b: GraphBuilder, layer: Recurrent, x: str) -> str:
    # The operators have a batch-first layout too, but ONNX Runtime does not run it.
    x, ways = b.transpose(x, 1, 0, 2), ("", "_reverse")[: 1 + layer.bidirectional]
    for depth in range(layer.num_layers):
        states = _run(b, layer, x, [f"_l{depth}{way}" for way in ways])
        x = b.reshape(b.transpose(states, 0, 2, 1, 3), 0, 0, b.output.features)
    return b.transpose(x, 1, 0, 2)


def _cell(b: GraphBuilder, layer: Cell, *inputs: str) -> str:
    x, *state = (b.op("Unsqueeze", each, b.integers("axes", [0])) for each in inputs)
    return b.op("Squeeze", _run(b, layer, x, [""], *state), b.integers("axes", [0, 1]))


LOWERINGS: LoweringTable = {
    L.RNN: _recurrent,
    L.GRU: _recurrent,
    L.LSTM: _recurrent,
    L.RNNCell: _cell,
    L.GRUCell: _cell,
    L.LSTMCell: _cell,
}
