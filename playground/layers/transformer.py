"""Transformer layers: attention and a small network, alone or stacked."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from playground.layers.attention import AttentionLayer
from playground.layers.base import (
    ForwardContext,
    Layer,
    Shapes,
    TensorSpec,
    weight_and_bias,
)
from playground.layers.calls import Argument, ConstructorCall
from playground.layers.footprints import FLOAT_BYTES, BatchBytes, Footprint
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape
from playground.schema import setting


def _prefixed(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


@dataclass(frozen=True)
class _NHead(Layer, abstract=True):
    nhead: int = setting(4, "Heads", "This must divide the features.", limits=(1, 1024))


@dataclass(frozen=True)
class TransformerEncoderLayer(AttentionLayer, _NHead):
    """Self-attention and then a two-layer network, each with a skip connection and a LayerNorm.

    Formula: z = norm1(x + self_attn(x)); y = norm2(z + linear2(relu(linear1(z))))
    Shapes: steps×features → the same
    Use: The body of a transformer. Put an Embedding and positions before it.
    """

    stem = "encoder"
    mask_keyword = "src_mask"
    keyword_inputs: ClassVar[tuple[str, ...]] = ("ids",)
    padding_keywords: ClassVar[tuple[str, ...]] = ("src_key_padding_mask",)
    dim_feedforward: int = setting(
        64, "Feed-forward size", "The inner layer's size.", limits=(1, 65_536)
    )
    activation: str = setting(
        "relu", "Activation", "The inner layer's activation.", choices=("relu", "gelu")
    )
    norm_first: bool = setting(False, "Norm first", "Normalize before each part, not after it.")
    layer_norm_eps: float = setting(
        1e-5, "Norm epsilon", "Keeps each norm's divisor above zero.", limits=(1e-12, 1), last=True
    )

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
        parts = ["self_attn({})", "multihead_attn({}, memory)"][: 1 + len(others)]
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
    Use: To write one sequence while reading another. Make it causal, after a ShiftRight.
    """

    stem = "decoder"
    inputs = ("input", "memory", "ids", "memory_ids")
    mask_keyword = "tgt_mask"
    keyword_inputs = ("ids", "memory_ids")
    padding_keywords = ("tgt_key_padding_mask", "memory_key_padding_mask")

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


@dataclass(frozen=True)
class Transformer(_Stack):
    """An encoder and a decoder, each with the given number of layers. Causal is for the decoder.

    Formula: y = decoder(target, encoder(source))
    Shapes: a source and a target, each steps×features → the target's shape
    Use: For translating one sequence into another.
    """

    stem = "transformer"
    inputs = ("source", "target")
    # With a padding mask, PyTorch's encoder gives other values in testing, which ONNX cannot.
    keyword_inputs = padding_keywords = ()
    padding_idx: int = field(default=0, init=False)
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
