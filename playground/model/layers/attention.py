"""Layers in which each step of a sequence chooses which other steps to read."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from playground.model.calls import Argument, Call
from playground.model.layers.base import (
    Family,
    Layer,
    Learned,
    Shapes,
    Use,
    biased,
    nearest_divisor,
)
from playground.model.layers.dense import Linear
from playground.model.layers.misfit import Become, Insert, Misfit
from playground.model.layers.shaping import require_sequence
from playground.model.layers.signal import Shape, Signal
from playground.schema import setting


class LearnedPositions(Learned):
    """Adds a learned vector for each step.

    Formula: y[t, c] = x[t, c] + W[t, c]
    Shapes: steps×features → the same
    Use: Before attention, which otherwise cannot tell one order of steps from another.
    """

    family = Family.ATTENTION
    stem = "positions"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        require_sequence(x)
        return x.shape

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return {"weight": x.shape}

    def multiply_adds(self, x: Signal, /, *others: Signal) -> int:
        return 0

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call("Embedding", x.shape)

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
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

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        require_sequence(x)
        return x.shape

    def call(self, x: Signal, /, *others: Signal) -> None:
        return None

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return x + use.lib.sinusoids(x)


def _under(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


@dataclass(frozen=True)
class Attending(Learned):
    family = Family.ATTENTION

    heads: int = setting(4, "Heads", "It must divide the features.", limits=(1, 1024))
    dropout: float = setting(0.0, "Dropout", "The share dropped in training.", limits=(0, 1))
    causal: bool = setting(False, "Causal", "Let no step see a later one.")
    bias: bool = setting(True, "Bias", "Add learned constants.")

    def caption(self) -> str:
        name = self.kind.removeprefix("Transformer") or self.kind
        return f"{name} · {self.heads} head{'s' * (self.heads > 1)}"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        for port, each in enumerate((x, *others)):
            require_sequence(each, port)
        if others and others[0].features != x.features:
            fix = Insert((Linear(x.features),), port=1)
            raise Misfit(
                f"needs as many features in both inputs but gets {x} and {others[0]}.", fix
            )
        if x.features % self.heads:
            heads = nearest_divisor(x.features, self.heads)
            raise Misfit(
                f"cannot share {x.features} features from {x.origin} among {self.heads} heads.",
                Become(replace(self, heads=heads), f"Set Heads to {heads}"),
            )
        return x.shape

    def stacked(self, member: str) -> int:
        return 3 if "in_proj" in member else 1

    def _attention(self, width: int) -> Shapes:
        inner = biased((3 * width, width), self.bias * 3 * width, "in_proj_")
        return inner | biased((width, width), self.bias * width, "out_proj.")

    def attentions(self, x: Signal, other: Signal) -> list[tuple[int, int]]:
        """The number of queries and of keys in each attention that it holds."""
        return [(x.shape[0], other.shape[0])]

    def multiply_adds(self, x: Signal, /, *others: Signal) -> int:
        width, pairs = x.features, self.attentions(x, (x, *others)[-1])
        return sum(
            2 * width * (width * (queries + keys) + queries * keys) for queries, keys in pairs
        )

    def _mask(self, use: Use, name: str, x: Any) -> dict[str, Any]:
        return {name: use.lib.causal_mask(x)} if self.causal else {}


class MultiheadAttention(Attending):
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
        return f"Attention · {self.heads} head{'s' * (self.heads > 1)}"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        shape = super().shape(x, *others)
        if self.causal and others and others[0].shape != shape:
            fix = Become(replace(self, causal=False), "Switch Causal off")
            raise Misfit(f"is causal, which needs one length, but gets {x} and {others[0]}.", fix)
        return shape

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return self._attention(x.features)

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(
            self.kind,
            x.features,
            self.heads,
            dropout=self.dropout,
            bias=self.bias,
            batch_first=True,
        )

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        context, mask = (x, *others)[-1], self._mask(use, "attn_mask", x)
        return use.module(x, context, context, need_weights=False, **mask)[0]


@dataclass(frozen=True)
class TransformerEncoderLayer(Attending):
    """Self-attention and then a two-layer network, each with a skip connection and a LayerNorm.

    Formula: z = norm1(x + self_attn(x)); y = norm2(z + linear2(relu(linear1(z))))
    Shapes: steps×features → the same
    Use: The body of a transformer. Put an Embedding and positions before it.
    """

    stem = "encoder"

    feed_forward: int = setting(64, "Feed-forward", "The inner layer's size.", limits=(1, 65_536))
    activation: str = setting("relu", "Activation", "Of the inner layer.", choices=("relu", "gelu"))
    norm_first: bool = setting(False, "Norm first", "Normalise before each part, not after it.")

    def _layer(self, width: int, decodes: bool = False) -> Shapes:
        shapes = _under("self_attn", self._attention(width))
        if decodes:
            shapes |= _under("multihead_attn", self._attention(width))
        shapes |= biased((self.feed_forward, width), self.bias * self.feed_forward, "linear1.")
        shapes |= biased((width, self.feed_forward), self.bias * width, "linear2.")
        for number in range(1, 3 + decodes):
            shapes |= biased((width,), self.bias * width, f"norm{number}.")
        return shapes

    def _stack(self, width: int, count: int, decodes: bool = False) -> Shapes:
        layers = (
            _under(f"layers.{number}", self._layer(width, decodes)) for number in range(count)
        )
        return {name: shape for layer in layers for name, shape in layer.items()}

    def _options(self) -> dict[str, Argument]:
        return {
            "dim_feedforward": self.feed_forward,
            "dropout": self.dropout,
            **({} if self.activation == "relu" else {"activation": self.activation}),
            "batch_first": True,
            "norm_first": self.norm_first,
            "bias": self.bias,
        }

    def fed_forward(self, x: Signal, other: Signal) -> int:
        """How many steps pass through a feed-forward network, in all its layers together."""
        return x.shape[0]

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return self._layer(x.features)

    def multiply_adds(self, x: Signal, /, *others: Signal) -> int:
        inner = prod((2, self.fed_forward(x, (x, *others)[-1]), x.features, self.feed_forward))
        return super().multiply_adds(x, *others) + inner

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(self.kind, x.features, self.heads, **self._options())

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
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

    def attentions(self, x: Signal, other: Signal) -> list[tuple[int, int]]:
        return super().attentions(x, x) + super().attentions(x, other)

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return self._layer(x.features, decodes=True)

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return use.module(x, *others, **self._mask(use, "tgt_mask", x))


@dataclass(frozen=True)
class _Stack(TransformerEncoderLayer):
    layers: int = setting(2, "Layers", "How many are stacked.", limits=(1, 128))

    def attentions(self, x: Signal, other: Signal) -> list[tuple[int, int]]:
        return super().attentions(x, other) * self.layers

    def fed_forward(self, x: Signal, other: Signal) -> int:
        return x.shape[0] * self.layers


class TransformerEncoder(_Stack):
    """Several TransformerEncoderLayers in a row. As in PyTorch, they all start alike.

    Formula: each layer is given the output of the one before
    Shapes: steps×features → the same
    Use: For a deeper transformer in one node.
    """

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return self._stack(x.features, self.layers)

    def call(self, x: Signal, /, *others: Signal) -> Call:
        layer = Call.of("TransformerEncoderLayer", x.features, self.heads, **self._options())
        return Call.of(self.kind, layer, num_layers=self.layers, enable_nested_tensor=False)

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return use.module(x, **self._mask(use, "mask", x))


class TransformerDecoder(_Stack, TransformerDecoderLayer):
    """Several TransformerDecoderLayers in a row. As in PyTorch, they all start alike.

    Formula: each layer is given the output of the one before, and the memory
    Shapes: steps×features, and a memory of as many features → steps×features
    Use: For a deeper decoder in one node.
    """

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return self._stack(x.features, self.layers, decodes=True)

    def call(self, x: Signal, /, *others: Signal) -> Call:
        layer = Call.of("TransformerDecoderLayer", x.features, self.heads, **self._options())
        return Call.of(self.kind, layer, num_layers=self.layers)


class Transformer(_Stack):
    """An encoder and a decoder, each of so many layers. Causal applies to the decoder.

    Formula: y = decoder(target, encoder(source))
    Shapes: a source and a target, each steps×features → the target's shape
    Use: For translating one sequence into another.
    """

    stem = "transformer"
    inputs = ("source", "target")

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        super().shape(x, *others)
        return others[0].shape

    def attentions(self, x: Signal, other: Signal) -> list[tuple[int, int]]:
        each = super().attentions
        return each(x, x) + each(other, other) + each(other, x)

    def fed_forward(self, x: Signal, other: Signal) -> int:
        return (x.shape[0] + other.shape[0]) * self.layers

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        width, shapes = x.features, Shapes()
        for half in ("encoder", "decoder"):
            layers = self._stack(width, self.layers, decodes=half == "decoder")
            shapes |= _under(half, layers | biased((width,), self.bias * width, "norm."))
        return shapes

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(
            self.kind, x.features, self.heads, self.layers, self.layers, **self._options()
        )

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return use.module(x, *others, **self._mask(use, "tgt_mask", others[0]))
