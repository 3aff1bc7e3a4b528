"""Layers in which each step of a sequence chooses which other steps to read."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from playground.layers.base import (
    Family,
    ForwardContext,
    Layer,
    Shapes,
    TrainableLayer,
    nearest_divisor,
    weight_and_bias,
)
from playground.layers.calls import Argument, ConstructorCall
from playground.layers.dense import Linear
from playground.layers.fixes import InsertLayers, ReplaceLayer, ShapeError
from playground.layers.shaping import require_sequence
from playground.layers.tensor_spec import Shape, TensorSpec
from playground.schema import setting


class LearnedPositions(TrainableLayer):
    """Adds a learned vector for each step.

    Formula: y[t, c] = x[t, c] + W[t, c]
    Shapes: steps×features → the same
    Use: Before attention, which otherwise cannot tell one order of steps from another.
    """

    family = Family.ATTENTION
    stem = "positions"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return {"weight": x.shape}

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        return 0

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("Embedding", x.shape)

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x + use.module.weight


class SinusoidalPositions(Layer):
    """Adds a fixed pattern of sines and cosines for each step.

    Formula: y[t, c] = x[t, c] + (sin(t / 10000^(c / C)) if c is even,
        else cos(t / 10000^((c − 1) / C)))
    Shapes: steps×features → the same
    Use: In place of learned positions. It has no parameters.
    """

    family = Family.ATTENTION
    stem = "positions"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> None:
        return None

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x + use.lib.sinusoids(x)


def _under(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


@dataclass(frozen=True)
class Attention(TrainableLayer):
    family = Family.ATTENTION
    has_attention_maps = True

    nhead: int = setting(4, "Heads", "It must divide the features.", limits=(1, 1024))
    dropout: float = setting(0.0, "Dropout", "The share dropped in training.", limits=(0, 1))
    causal: bool = setting(False, "Causal", "Let no step see a later one.")
    bias: bool = setting(True, "Bias", "Add learned constants.")

    def caption(self) -> str:
        name = self.kind.removeprefix("Transformer") or self.kind
        return f"{name} · {self.nhead} head{'s' * (self.nhead > 1)}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        for port, each in enumerate((x, *others)):
            require_sequence(each, port)
        if others and others[0].features != x.features:
            fix = InsertLayers((Linear(x.features),), port=1)
            raise ShapeError(
                f"needs as many features in both inputs but gets {x} and {others[0]}.", fix
            )
        if x.features % self.nhead:
            heads = nearest_divisor(x.features, self.nhead)
            raise ShapeError(
                f"cannot share {x.features} features from {x.origin} among {self.nhead} heads.",
                ReplaceLayer(replace(self, nhead=heads), f"Set Heads to {heads}"),
            )
        return x.shape

    def stacked_matrices(self, member: str) -> int:
        return 3 if "in_proj" in member else 1

    def _attention(self, width: int) -> Shapes:
        inner = weight_and_bias((3 * width, width), self.bias * 3 * width, "in_proj_")
        return inner | weight_and_bias((width, width), self.bias * width, "out_proj.")

    def attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        """The number of queries and of keys in each attention that it holds."""
        return [(x.shape[0], other.shape[0])]

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        width, pairs = x.features, self.attention_sizes(x, (x, *others)[-1])
        return sum(
            2 * width * (width * (queries + keys) + queries * keys) for queries, keys in pairs
        )

    def _mask(self, use: ForwardContext, name: str, x: Any) -> dict[str, Any]:
        return {name: use.lib.causal_mask(x)} if self.causal else {}


class MultiheadAttention(Attention):
    """Each step takes a weighted mean of all steps: its own sequence's, or its second input's.

    Formula: y = out_proj(softmax(Q Kᵀ / √d) V);
        each head has Q, K and V of d features, Linear in the input
    Shapes: steps×features → the same
    Use: To let distant steps inform each other. Add positions before it.
    """

    stem = "attention"
    inputs = ("input", "context")
    optional_inputs = 1

    def caption(self) -> str:
        return f"Attention · {self.nhead} head{'s' * (self.nhead > 1)}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        shape = super().output_shape(x, *others)
        if self.causal and others and others[0].shape != shape:
            fix = ReplaceLayer(replace(self, causal=False), "Switch Causal off")
            raise ShapeError(
                f"is causal, which needs one length, but gets {x} and {others[0]}.", fix
            )
        return shape

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return self._attention(x.features)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind,
            x.features,
            self.nhead,
            dropout=self.dropout,
            bias=self.bias,
            batch_first=True,
        )

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        context, mask = (x, *others)[-1], self._mask(use, "attn_mask", x)
        return use.module(x, context, context, need_weights=False, **mask)[0]


@dataclass(frozen=True)
class TransformerEncoderLayer(Attention):
    """Self-attention and then a two-layer network, each with a skip connection and a LayerNorm.

    Formula: z = norm1(x + self_attn(x)); y = norm2(z + linear2(relu(linear1(z))))
    Shapes: steps×features → the same
    Use: The body of a transformer. Put an Embedding and positions before it.
    """

    stem = "encoder"

    dim_feedforward: int = setting(
        64, "Feed-forward", "The inner layer's size.", limits=(1, 65_536)
    )
    activation: str = setting("relu", "Activation", "Of the inner layer.", choices=("relu", "gelu"))
    norm_first: bool = setting(False, "Norm first", "Normalise before each part, not after it.")

    def _layer(self, width: int, decodes: bool = False) -> Shapes:
        shapes = _under("self_attn", self._attention(width))
        if decodes:
            shapes |= _under("multihead_attn", self._attention(width))
        shapes |= weight_and_bias(
            (self.dim_feedforward, width), self.bias * self.dim_feedforward, "linear1."
        )
        shapes |= weight_and_bias((width, self.dim_feedforward), self.bias * width, "linear2.")
        for number in range(1, 3 + decodes):
            shapes |= weight_and_bias((width,), self.bias * width, f"norm{number}.")
        return shapes

    def _stack(self, width: int, count: int, decodes: bool = False) -> Shapes:
        layers = (
            _under(f"layers.{number}", self._layer(width, decodes)) for number in range(count)
        )
        return {name: shape for layer in layers for name, shape in layer.items()}

    def _options(self) -> dict[str, Argument]:
        return {
            "dim_feedforward": self.dim_feedforward,
            "dropout": self.dropout,
            **({} if self.activation == "relu" else {"activation": self.activation}),
            "batch_first": True,
            "norm_first": self.norm_first,
            "bias": self.bias,
        }

    def feedforward_steps(self, x: TensorSpec, other: TensorSpec) -> int:
        """How many steps pass through a feed-forward network, in all its layers together."""
        return x.shape[0]

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return self._layer(x.features)

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        inner = prod(
            (2, self.feedforward_steps(x, (x, *others)[-1]), x.features, self.dim_feedforward)
        )
        return super().multiply_adds(x, *others) + inner

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, x.features, self.nhead, **self._options())

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.module(x, **self._mask(use, "src_mask", x))


class TransformerDecoderLayer(TransformerEncoderLayer):
    """An encoder layer that also attends to a second sequence, its memory.

    Formula: z = norm1(x + self_attn(x)); u = norm2(z + multihead_attn(z, memory));
        y = norm3(u + linear2(relu(linear1(u))))
    Shapes: steps×features, and a memory of as many features → steps×features
    Use: To write one sequence while reading another.
    """

    stem = "decoder"
    inputs = ("input", "memory")

    def attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        return super().attention_sizes(x, x) + super().attention_sizes(x, other)

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return self._layer(x.features, decodes=True)

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.module(x, *others, **self._mask(use, "tgt_mask", x))


@dataclass(frozen=True)
class _Stack(TransformerEncoderLayer):
    num_layers: int = setting(2, "Layers", "How many are stacked.", limits=(1, 128))

    def attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        return super().attention_sizes(x, other) * self.num_layers

    def feedforward_steps(self, x: TensorSpec, other: TensorSpec) -> int:
        return x.shape[0] * self.num_layers


class TransformerEncoder(_Stack):
    """Several TransformerEncoderLayers in a row. As in PyTorch, they all start alike.

    Formula: each layer is given the output of the one before
    Shapes: steps×features → the same
    Use: For a deeper transformer in one node.
    """

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return self._stack(x.features, self.num_layers)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        layer = ConstructorCall.of(
            "TransformerEncoderLayer", x.features, self.nhead, **self._options()
        )
        return ConstructorCall.of(
            self.kind, layer, num_layers=self.num_layers, enable_nested_tensor=False
        )

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.module(x, **self._mask(use, "mask", x))


class TransformerDecoder(_Stack, TransformerDecoderLayer):
    """Several TransformerDecoderLayers in a row. As in PyTorch, they all start alike.

    Formula: each layer is given the output of the one before, and the memory
    Shapes: steps×features, and a memory of as many features → steps×features
    Use: For a deeper decoder in one node.
    """

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return self._stack(x.features, self.num_layers, decodes=True)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        layer = ConstructorCall.of(
            "TransformerDecoderLayer", x.features, self.nhead, **self._options()
        )
        return ConstructorCall.of(self.kind, layer, num_layers=self.num_layers)


class Transformer(_Stack):
    """An encoder and a decoder, each of so many layers. Causal applies to the decoder.

    Formula: y = decoder(target, encoder(source))
    Shapes: a source and a target, each steps×features → the target's shape
    Use: For translating one sequence into another.
    """

    stem = "transformer"
    inputs = ("source", "target")

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        super().output_shape(x, *others)
        return others[0].shape

    def attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        each = super().attention_sizes
        return each(x, x) + each(other, other) + each(other, x)

    def feedforward_steps(self, x: TensorSpec, other: TensorSpec) -> int:
        return (x.shape[0] + other.shape[0]) * self.num_layers

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        width, shapes = x.features, Shapes()
        for half in ("encoder", "decoder"):
            layers = self._stack(width, self.num_layers, decodes=half == "decoder")
            shapes |= _under(half, layers | weight_and_bias((width,), self.bias * width, "norm."))
        return shapes

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, x.features, self.nhead, self.num_layers, self.num_layers, **self._options()
        )

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.module(x, *others, **self._mask(use, "tgt_mask", others[0]))
