"""The memory that each layer's kernels take for one batch on the CPU, from shapes alone.

The multiples below count the arrays that the engine's ops make. For every layer,
`tests/playground/model/test_memory.py` compares them with what is really allocated.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from engine.kernels.convolution import workspace
from engine.kernels.windows import Window
from playground import layers as L
from playground.layers import Layer, TensorSpec
from playground.layers.attention import Attention
from playground.layers.convolution import Convolution
from playground.layers.pooling import Pool
from playground.layers.recurrent import Recurrent, RecurrentCell

FLOAT_BYTES = 4
_MAX_BYTES = 2**60
"""Beyond any machine. Repeated blocks can ask for more than a float can count."""


class Footprint(NamedTuple):
    """In bytes."""

    output: float
    saved: float = 0
    """What it keeps for the backward pass, other than its inputs and its output."""
    forward: float = 0
    """The most that the forward pass takes for a moment, beside those."""
    backward: float = 0
    """The most that the backward pass takes, with the gradients of the inputs."""
    inference: float = 0
    """The most that it takes beside its output in evaluation mode, where nothing is saved."""
    keeps_inputs: bool = True
    keeps_output: bool = False

    @property
    def total(self) -> int:
        """Its output, that output's gradient, and what it saves."""
        return round(2 * self.output + self.saved)

    @property
    def no_grad_peak(self) -> float:
        """The most that it takes beside its output in training mode, if no gradient is wanted."""
        return max(self.forward, min(self.inference, self.saved + self.forward))

    def scaled(self, size: float) -> "Footprint":
        return Footprint(
            self.output * size, self.saved * size, self.forward * size, self.backward * size,
            self.inference * size, self.keeps_inputs, self.keeps_output,
        )  # fmt: skip


_OF_OUTPUT = {"keeps_inputs": False, "keeps_output": True}
_PER_VALUE: dict[type[Layer], Footprint] = {
    Layer: Footprint(1, 0, 1.25, 2.25, 1.25),
    L.ReLU: Footprint(1, 0, 0, 1, 0, **_OF_OUTPUT),
    L.Tanh: Footprint(1, 0, 0, 2, 0, **_OF_OUTPUT),
    L.Sigmoid: Footprint(1, 0, 1, 1, 1, **_OF_OUTPUT),
    L.Softmax: Footprint(1, 0, 1, 2, 1, **_OF_OUTPUT),
    L.PReLU: Footprint(1, 0, 1.25, 3.25, 1.25),
    L.Softplus: Footprint(1, 0, 2.25, 3.25, 2.25),
    L.SiLU: Footprint(1, 0, 1, 4, 1),
    L.GELU: Footprint(1, 0, 2, 5, 2),
    L.BatchNorm2d: Footprint(1, 0, 0, 1, 2),
    L.BatchNorm1d: Footprint(1, 0, 1, 1, 3),
    L.LayerNorm: Footprint(1, 0, 0, 2, 0),
    L.GroupNorm: Footprint(1, 1, 0, 2, 1),
    L.RMSNorm: Footprint(1, 1, 0, 2, 1),
    L.Dropout: Footprint(1, 1, 0.25, 1, -1),
    L.Dropout2d: Footprint(1, 0, 0, 1, -1),
    L.Silence: Footprint(1, 0, 0, 1),
    L.Identity: Footprint(0),
    L.Add: Footprint(1, keeps_inputs=False),
    L.Concat: Footprint(1, 0, 0, 1, keeps_inputs=False),
    L.Multiply: Footprint(1, 0, 0, 2),
    L.LearnedPositions: Footprint(1, keeps_inputs=False),
    L.SinusoidalPositions: Footprint(1, keeps_inputs=False),
    L.Embedding: Footprint(1, 0, 0, 1),
    L.ZeroPad2d: Footprint(1, 0, 0, 1, keeps_inputs=False),
    **dict.fromkeys(
        (L.ReflectionPad2d, L.ReplicationPad2d, L.CircularPad2d), Footprint(1, 1, 0, 2, 1)
    ),
    # A view would do for these, were it not for Note [Private layouts] in `engine/layout.py`.
    **dict.fromkeys(
        (L.Flatten, L.Unflatten, L.Reshape, L.Permute), Footprint(1, keeps_inputs=False)
    ),
    L.Loss: Footprint(0, 1, 3, 3, 4),
    L.CrossEntropyLoss: Footprint(0, 1.25, 3.5, 2, 4.75),
    L.NLLLoss: Footprint(0, 0.5, 1, 3.5, 1),
    L.MSELoss: Footprint(0, 1, 1, 3, 2, keeps_inputs=False),
    L.HuberLoss: Footprint(0, 1, 4.25, 2, 5.25, keeps_inputs=False),
    L.SmoothL1Loss: Footprint(0, 2, 3.25, 2, 5.25, keeps_inputs=False),
    L.BCEWithLogitsLoss: Footprint(0, 4, 4, 3, 6),
    L.BCELoss: Footprint(0, 0, 4.25, 3, 4.25),
}
"""In values for each one of the output, or of a loss's input. A layer has its nearest class's."""


def batch_bytes(batch: int, shape: L.Shape) -> int:
    return max(0, min(batch * prod(shape) * FLOAT_BYTES, _MAX_BYTES))


@lru_cache(maxsize=4096)
def footprint(layer: Layer, batch: int, *inputs: TensorSpec) -> Footprint:
    x = inputs[0]
    given, made = batch_bytes(batch, x.shape), batch_bytes(batch, layer.output_shape(*inputs))
    if not given or _MAX_BYTES in (given, made, batch_bytes(batch, inputs[-1].shape)):
        return Footprint(made)
    match layer:
        case Convolution():
            return _convolution(layer, batch, x, given, made)
        case Attention():
            return _attention(layer, batch, x, inputs[-1], made)
        case Recurrent() | RecurrentCell():
            return _recurrence(layer, x, given, made)
        case Pool():
            padded = given * prod(1 + 2 * layer.padding / side for side in layer.spatial_shape(x))
            scratch = (padded if layer.padding else 0) + made / 2
            saved = made / 4 if isinstance(layer, L.MaxPool2d | L.MaxPool1d) else made
            return Footprint(made, saved, scratch, padded + 1.5 * made, scratch, keeps_inputs=False)
        case L.AdaptiveAvgPool2d() if any(
            side % layer.output_size for side in layer.spatial_shape(x)
        ):
            return Footprint(made, 2 * given + 3 * made, given, 1.5 * given, 3 * (given + made))
        case L.AdaptiveAvgPool2d() if layer.output_size > 1:
            return Footprint(made, 0, given / 4, 2 * given, given / 4, keeps_inputs=False)
        case L.AdaptiveAvgPool2d() | L.Mean():
            # Its input's gradient is a broadcast view.
            return Footprint(made, 0, made, made, made, keeps_inputs=False)
        case L.LastStep():
            return Footprint(0, backward=2 * given)
        case L.Linear():
            return Footprint(made, backward=given)
        case L.Upsample(mode="bilinear"):
            halfway = made / layer.scale_factor
            return Footprint(made, 2 * made + 3 * halfway, 2 * made, made, 2 * made + halfway)
        case L.Upsample():
            return Footprint(made, made / layer.scale_factor, 0, made, made / layer.scale_factor)
        case L.Dropout(p=0):
            return Footprint(0)
        case Layer(output_type=None) if len(x.shape) == 1:  # Rearranging a flat input gives a view.
            return Footprint(0)
    usual = next(_PER_VALUE[kind] for kind in type(layer).__mro__ if kind in _PER_VALUE)
    if isinstance(layer, L.Loss):  # Its output stands for the target. Labels are int64.
        target = batch_bytes(batch, inputs[1].shape) * (2 if inputs[1].vocab_size else 1)
        return usual.scaled(given)._replace(output=target)
    return usual.scaled(made)


def _convolution(layer: Convolution, batch: int, x: TensorSpec, given: int, made: int) -> Footprint:
    def pair(value: int, neutral: int = 1) -> tuple[int, int]:
        """The engine takes a sequence for an image of one row."""
        return value if layer.dims == 2 else neutral, value

    window = Window(
        pair(layer.kernel_size),
        pair(layer.stride),
        pair(layer.effective_padding, 0),
        pair(layer.dilation),
    )
    y = TensorSpec(layer.output_shape(x))
    transposed = isinstance(layer, L.ConvTranspose2d)
    source, target = (y, x) if transposed else (x, y)
    images = (batch, source.features, *(1, *layer.spatial_shape(source))[-2:])
    work = workspace(images, target.features, window, layer.groups, FLOAT_BYTES)
    if transposed:
        forward = max(work.input_gradient, made if layer.bias else 0)
        return Footprint(
            made, 0, forward, given + max(work.convolve, work.weight_gradient), forward
        )
    assert isinstance(layer, L.Conv2d)
    # Any border but zeros is made by padding each axis in turn, and both copies are saved.
    copies = 0 if layer.padding_mode == "zeros" else layer.dims
    padded = (
        copies
        * given
        * prod(1 + 2 * layer.effective_padding / side for side in layer.spatial_shape(x))
    )
    backward = given + max(work.input_gradient, work.weight_gradient)
    return Footprint(made, padded, work.convolve, backward, work.convolve + padded / layer.dims)


def _attention(
    layer: Attention, batch: int, x: TensorSpec, other: TensorSpec, made: int
) -> Footprint:
    step = batch * x.features * FLOAT_BYTES
    feeds = isinstance(layer, L.TransformerEncoderLayer)
    # Around each part of a transformer layer: a norm's input and output, and a dropout's two.
    around = (4 if layer.dropout else 2) if feeds else 1
    saved, forward, backward, inference = -made, 0, 0, 0
    for queries, keys in layer.attention_sizes(x, other):
        scores = batch * layer.nhead * queries * keys * FLOAT_BYTES
        mask = queries * keys * FLOAT_BYTES if layer.causal else 0
        projections = 2 * step * (queries + keys)
        saved += projections + around * step * queries + mask + scores
        if layer.dropout:  # The fused op has none, so the plain definition runs.
            saved += 2 * scores + step * queries
            forward = max(forward, scores)
        backward = max(backward, (1 if layer.dropout else 2) * scores + projections // 2)
        inference = max(inference, scores + projections + 2 * mask)
    if isinstance(layer, L.TransformerEncoderLayer):
        neuron, gelu = batch * layer.dim_feedforward * FLOAT_BYTES, layer.activation == "gelu"
        copies = (2 if gelu else 1) + (2 if layer.dropout else 0)
        saved += layer.feedforward_steps(x, other) * (copies * neuron + around * step)
        scratch = (4 if gelu else 2) * neuron * max(x.shape[0], other.shape[0])
        forward, backward = max(forward, scratch // 2), max(backward, scratch)
        inference = max(inference, scratch) + made
    return Footprint(made, saved, forward, backward, inference)


_BY_GATES = {1: (1, 3), 3: (7, 13), 4: (7, 10)}
"""Hidden states' worth that an RNN, a GRU and an LSTM save, and that their backward pass takes."""


def _recurrence(
    layer: Recurrent | RecurrentCell, x: TensorSpec, given: int, made: int
) -> Footprint:
    states, gradients = _BY_GATES[layer.gates]
    weights = layer.gates * layer.hidden_size * (x.features + layer.hidden_size) * FLOAT_BYTES
    if isinstance(layer, RecurrentCell):  # One step, and the states before and after it.
        saved = 2 * given + (states + layer.gates + 1) * made
        forward = 2 * layer.gates * made + weights
        return Footprint(made, saved, forward, given + gradients * made + weights, saved + forward)
    ways = 2 if layer.bidirectional else 1
    state, inputs = made // ways, [given] + [made] * (layer.num_layers - 1)
    # Each way joins a copy of its input to its states, and the second reverses another.
    saved = sum((2 * ways - 1) * each + states * made for each in inputs)
    between = (3 if layer.dropout else 1) * sum(inputs[1:])
    forward = (2 * ways - 1) * state + weights
    backward = 2 * max(inputs) + (gradients + 2 * ways - 2) * state + 2 * weights
    return Footprint(
        made, saved + between, forward, backward, max(inputs) + states * state + forward
    )
