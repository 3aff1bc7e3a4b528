"""Layers in which each step of a sequence chooses which other steps to read."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from playground.layers.base import (
    Family,
    ForwardContext,
    Layer,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
    weight_and_bias,
)
from playground.layers.calls import Argument, ConstructorCall
from playground.layers.dense import Linear
from playground.layers.fixes import InsertLayers, ReplaceLayer, change_setting
from playground.layers.footprints import FLOAT_BYTES, BatchBytes, Footprint
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape, nearest_divisor
from playground.layers.shaping import require_sequence
from playground.schema import setting


class PositionalEncoding(Layer, abstract=True):
    """The base of layers that add a different vector to each step of a sequence."""

    family = Family.ATTENTION
    stem = "positions"
    memory = Footprint(1, keeps_inputs=False)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0


class LearnedPositions(TrainableLayer, PositionalEncoding):
    """Adds a learned vector for each step.

    Formula: y[t, c] = x[t, c] + W[t, c]
    Shapes: steps×features → the same
    Use: Before attention, which otherwise cannot tell one order of steps from another.
    """

    aliases = ("positional embedding",)
    fixed_formulas = Formulas(backward="∂L/∂x = ∂L/∂y", parameters="∂L/∂W = Σ ∂L/∂y")

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": x.shape}

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("Embedding", x.shape)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x + ctx.module.weight


class SinusoidalPositions(PositionalEncoding):
    """Adds a fixed pattern of sines and cosines for each step.

    Formula: y[t, c] = x[t, c] + (sin(t / 10000^(c / C)) if c is even,
        else cos(t / 10000^((c − 1) / C)))
    Shapes: steps×features → the same
    Use: In place of learned positions. It has no parameters.
    """

    aliases = ("positional encoding",)
    has_module = False
    fixed_formulas = Formulas(backward="∂L/∂x = ∂L/∂y")

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x + ctx.lib.sinusoids(x)


def _prefixed(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


# PyTorch has two names for the number of heads. Each is declared in a base class of its own, so
# that it comes first among a layer's settings.
@dataclass(frozen=True)
class _NumHeads(Layer, abstract=True):
    num_heads: int = setting(4, "Heads", "This must divide the features.", limits=(1, 1024))


@dataclass(frozen=True)
class _NHead(Layer, abstract=True):
    nhead: int = setting(4, "Heads", "This must divide the features.", limits=(1, 1024))


@dataclass(frozen=True)
class AttentionLayer(TrainableLayer, abstract=True):
    """The base of layers that hold one or more multi-head attentions."""

    family = Family.ATTENTION
    has_attention_maps = True
    heads_setting: ClassVar[str] = "nhead"
    mask_keyword: ClassVar[str]
    """The keyword by which the layer's module takes a causal mask."""

    dropout: float = setting(0.0, "Dropout", "The fraction dropped in training.", limits=(0, 1))
    causal: bool = setting(False, "Causal", "Let no step see a later one.")
    bias: bool = setting(True, "Bias", "Add learned constants.")

    @property
    def heads(self) -> int:
        return int(getattr(self, self.heads_setting))

    def caption(self) -> str:
        name = self.kind.removeprefix("Multihead").removeprefix("Transformer") or self.kind
        return f"{name} · {self.heads} {'head' if self.heads == 1 else 'heads'}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        for port, input in enumerate((x, *others)):
            require_sequence(input, port)
        if others and others[0].features != x.features:
            message = f"needs as many features in both inputs but gets {x} and {others[0]}."
            raise ShapeError(message, InsertLayers((Linear(x.features),), port=1))
        if x.features % self.heads:
            raise ShapeError(
                f"cannot share {x.features} features from {x.origin} among {self.heads} heads.",
                change_setting(self, self.heads_setting, nearest_divisor(x.features, self.heads)),
            )
        return x.shape

    def stacked_matrices(self, name: str) -> int:
        return 3 if "in_proj" in name else 1

    def _attention_shapes(self, width: int) -> Shapes:
        projections = weight_and_bias((3 * width, width), self.bias, "in_proj_")
        return projections | weight_and_bias((width, width), self.bias, "out_proj.")

    def _attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        """The numbers of queries and of keys in each attention. `other` is the last input."""
        return [(x.shape[0], other.shape[0])]

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        width, sizes = x.features, self._attention_sizes(x, (x, *others)[-1])
        return 2 * width * sum(width * (queries + keys) + queries * keys for queries, keys in sizes)

    def _attention_memory(
        self, size: BatchBytes, x: TensorSpec, other: TensorSpec, copies: int
    ) -> Footprint:
        """The attentions' footprint, when `copies` copies of each one's output are saved."""
        step = size.samples * x.features * FLOAT_BYTES
        saved, forward, backward, inference = -size.output, 0, 0, 0
        for queries, keys in self._attention_sizes(x, other):
            scores = size.samples * self.heads * queries * keys * FLOAT_BYTES
            mask = queries * keys * FLOAT_BYTES if self.causal else 0
            projections = 2 * step * (queries + keys)
            saved += projections + copies * step * queries + mask + scores
            if self.dropout:  # The fused op has no dropout, so its plain definition runs.
                saved += 2 * scores + step * queries
                forward = max(forward, scores)
            backward = max(backward, (1 if self.dropout else 2) * scores + projections // 2)
            inference = max(inference, scores + projections + 2 * mask)
        return Footprint(size.output, saved, forward, backward, inference)

    def _mask(self, ctx: ForwardContext, x: Any) -> dict[str, Any]:
        return {self.mask_keyword: ctx.lib.causal_mask(x)} if self.causal else {}


@dataclass(frozen=True)
class MultiheadAttention(AttentionLayer, _NumHeads):
    """Each step takes a weighted mean of all steps: its own sequence's, or its second input's.

    Formula: y = out_proj(softmax(Q Kᵀ / √d) V);
        each head has Q, K and V of d features, Linear in the input
    Shapes: steps×features → the same
    Use: To let distant steps inform each other. Add positions before it.
    """

    stem = "attention"
    aliases = ("mha", "self attention")
    inputs = ("input", "context")
    optional_inputs = 1
    heads_setting = "num_heads"
    mask_keyword = "attn_mask"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        shape = super().output_shape(x, *others)
        if self.causal and others and others[0].shape != shape:
            message = f"is causal, which needs one length, but gets {x} and {others[0]}."
            fix = ReplaceLayer(replace(self, causal=False), "Switch Causal off")
            raise ShapeError(message, fix)
        return shape

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return self._attention_shapes(x.features)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return self._attention_memory(size, x, (x, *others)[-1], copies=1)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(x.features, self.num_heads, batch_first=True)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        context = (x, *others)[-1]
        return ctx.module(x, context, context, need_weights=False, **self._mask(ctx, x))[0]

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.dropout:
            return Formulas("each step takes a weighted sum of steps, with dropout on the weights")
        formula = self.help().formula
        if others:
            formula += " for Q and in the context for K and V"
        if self.causal:
            formula = formula.replace("√d)", "√d + M)")
            formula += "; M is minus infinity for later steps, else 0"
        return Formulas(formula)


@dataclass(frozen=True)
class TransformerEncoderLayer(AttentionLayer, _NHead):
    """Self-attention and then a two-layer network, each with a skip connection and a LayerNorm.

    Formula: z = norm1(x + self_attn(x)); y = norm2(z + linear2(relu(linear1(z))))
    Shapes: steps×features → the same
    Use: The body of a transformer. Put an Embedding and positions before it.
    """

    stem = "encoder"
    mask_keyword = "src_mask"

    dim_feedforward: int = setting(
        64, "Feed-forward size", "The inner layer's size.", limits=(1, 65_536)
    )
    activation: str = setting(
        "relu", "Activation", "The inner layer's activation.", choices=("relu", "gelu")
    )
    norm_first: bool = setting(False, "Norm first", "Normalize before each part, not after it.")

    def _layer_shapes(self, width: int, is_decoder: bool) -> Shapes:
        shapes = _prefixed("self_attn", self._attention_shapes(width))
        if is_decoder:
            shapes |= _prefixed("multihead_attn", self._attention_shapes(width))
        shapes |= weight_and_bias((self.dim_feedforward, width), self.bias, "linear1.")
        shapes |= weight_and_bias((width, self.dim_feedforward), self.bias, "linear2.")
        for number in (1, 2, 3) if is_decoder else (1, 2):
            shapes |= weight_and_bias((width,), self.bias, f"norm{number}.")
        return shapes

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return self._layer_shapes(x.features, is_decoder="memory" in self.inputs)

    def _feedforward_steps(self, x: TensorSpec, other: TensorSpec) -> int:
        """How many steps pass through a feed-forward network, summed over all layers."""
        return x.shape[0]

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        steps = self._feedforward_steps(x, (x, *others)[-1])
        return super().multiply_adds(x, *others) + 2 * steps * x.features * self.dim_feedforward

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        other, is_gelu = (x, *others)[-1], self.activation == "gelu"
        # Around each part of the layer, a norm saves its input and output, and so does a dropout.
        outer_copies = 4 if self.dropout else 2
        inner_copies = (2 if is_gelu else 1) + (2 if self.dropout else 0)
        outer, inner = (size.samples * n * FLOAT_BYTES for n in (x.features, self.dim_feedforward))
        saved = self._feedforward_steps(x, other) * (inner_copies * inner + outer_copies * outer)
        scratch = (4 if is_gelu else 2) * inner * max(x.shape[0], other.shape[0])
        attention = self._attention_memory(size, x, other, outer_copies)
        return Footprint(
            size.output, attention.saved + saved, max(attention.forward, scratch // 2),
            max(attention.backward, scratch), max(attention.inference, scratch) + size.output,
        )  # fmt: skip

    def _transformer_call(self, name: str, x: TensorSpec, *args: Argument) -> ConstructorCall:
        settings = self.values() | {"batch_first": True}
        if self.activation == "relu":  # The default is the function, which does not equal its name.
            del settings["activation"]
        return ConstructorCall.with_settings(name, (x.features, self.nhead, *args), settings)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._transformer_call(self.kind, x)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.module(x, *others, **self._mask(ctx, x))

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.dropout:
            words = "attention and then a small network, each with dropout, a skip and a norm"
            return Formulas(words)
        if not self.norm_first:
            return Formulas(self.help().formula.replace("relu", self.activation))
        parts = ["self_attn({})", "multihead_attn({}, memory)"][: len(self.inputs)]
        parts.append(f"linear2({self.activation}(linear1({{}})))")
        names = [*"xzu"[: len(parts)], "y"]
        lines = (
            f"{names[i + 1]} = {names[i]} + {part.format(f'norm{i + 1}({names[i]})')}"
            for i, part in enumerate(parts)
        )
        return Formulas("; ".join(lines))


class TransformerDecoderLayer(TransformerEncoderLayer):
    """An encoder layer that also attends to a second sequence, its memory.

    Formula: z = norm1(x + self_attn(x)); u = norm2(z + multihead_attn(z, memory));
        y = norm3(u + linear2(relu(linear1(u))))
    Shapes: steps×features, and a memory of as many features → steps×features
    Use: To write one sequence while reading another.
    """

    stem = "decoder"
    inputs = ("input", "memory")
    mask_keyword = "tgt_mask"

    def _attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        return super()._attention_sizes(x, x) + super()._attention_sizes(x, other)


@dataclass(frozen=True)
class _Stack(TransformerEncoderLayer, abstract=True):
    """The base of layers that hold several transformer layers in a row."""

    num_layers: int = setting(2, "Layers", "How many layers are stacked.", limits=(1, 128))

    def _layer_shapes(self, width: int, is_decoder: bool) -> Shapes:
        shapes, one_layer = Shapes(), super()._layer_shapes(width, is_decoder)
        for number in range(self.num_layers):
            shapes |= _prefixed(f"layers.{number}", one_layer)
        return shapes

    def _attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        return super()._attention_sizes(x, other) * self.num_layers

    def _feedforward_steps(self, x: TensorSpec, other: TensorSpec) -> int:
        return x.shape[0] * self.num_layers

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        layer = self._transformer_call(f"{self.kind}Layer", x)
        return self._call(layer, enable_nested_tensor=False)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return Formulas()


class TransformerEncoder(_Stack):
    """Several TransformerEncoderLayers in a row. As in PyTorch, their initial weights are equal.

    Formula: each layer is given the output of the one before
    Shapes: steps×features → the same
    Use: For a deeper transformer in one node.
    """

    mask_keyword = "mask"


class TransformerDecoder(_Stack, TransformerDecoderLayer):
    """Several TransformerDecoderLayers in a row. As in PyTorch, their initial weights are equal.

    Formula: each layer is given the output of the one before, and the memory
    Shapes: steps×features, and a memory of as many features → steps×features
    Use: For a deeper decoder in one node.
    """


class Transformer(_Stack):
    """An encoder and a decoder, each with the given number of layers. Causal is for the decoder.

    Formula: y = decoder(target, encoder(source))
    Shapes: a source and a target, each steps×features → the target's shape
    Use: For translating one sequence into another.
    """

    stem = "transformer"
    inputs = ("source", "target")
    mask_keyword = "tgt_mask"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        super().output_shape(x, *others)
        return others[0].shape

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        shapes, norm = Shapes(), weight_and_bias((x.features,), self.bias, "norm.")
        for half in ("encoder", "decoder"):
            shapes |= _prefixed(half, self._layer_shapes(x.features, half == "decoder") | norm)
        return shapes

    def _attention_sizes(self, x: TensorSpec, other: TensorSpec) -> list[tuple[int, int]]:
        sizes = super()._attention_sizes
        return sizes(x, x) + sizes(other, other) + sizes(other, x)

    def _feedforward_steps(self, x: TensorSpec, other: TensorSpec) -> int:
        return (x.shape[0] + other.shape[0]) * self.num_layers

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._transformer_call(self.kind, x, self.num_layers, self.num_layers)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.module(x, *others, **self._mask(ctx, others[0]))

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        words = "the decoder reads the encoder's output, both with dropout"
        return Formulas(words if self.dropout else "")
