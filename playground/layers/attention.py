"""Layers in which each step of a sequence chooses which other steps to read."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar

from engine.kernels import sets
from playground.layers import positions  # noqa: F401 - Its layers come first in the palette.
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
from playground.layers.calls import ConstructorCall
from playground.layers.dense import Linear
from playground.layers.fixes import InsertLayers, ReplaceLayer, change_setting
from playground.layers.footprints import FLOAT_BYTES, BatchBytes, Footprint, batch_bytes
from playground.layers.formulas import Formulas, join_lines
from playground.layers.shapes import Shape, format_shape, nearest_divisor
from playground.layers.shaping import require_sequence
from playground.schema import setting

_CAUSAL_NOTE = "M is minus infinity for later steps, else 0"
_WITH_DROPOUT = Formulas("each step takes a weighted sum of steps, with dropout on the weights")


# PyTorch has two names for the number of heads. Each is declared in a base class of its own, so
# that it comes first among a layer's settings.
def _score_copies() -> int:
    """The arrays like the scores that the fused backward pass makes. Compiled, it needs none."""
    return 0 if sets.get_kernel_set() == sets.NUMBA else 2


@dataclass(frozen=True)
class _NumHeads(Layer, abstract=True):
    num_heads: int = setting(4, "Heads", "This must divide the features.", limits=(1, 1024))


@dataclass(frozen=True)
class AttentionLayer(TrainableLayer, abstract=True):
    """The base of layers that hold one or more multi-head attentions."""

    family = Family.ATTENTION
    has_attention_maps = True
    heads_setting: ClassVar[str] = "nhead"
    mask_keyword: ClassVar[str]
    """The keyword by which the layer's module takes a causal mask."""
    padding_keywords: ClassVar[tuple[str, ...]] = ()
    """For each of `keyword_inputs`, the keyword by which the module takes a padding mask."""
    keyword_note = "attention gives no weight to a step whose id is the padding id"
    dropout: float = setting(0.0, "Dropout", "The fraction dropped in training.", limits=(0, 1))
    causal: bool = setting(False, "Causal", "Let no step see a later one.")
    bias: bool = setting(True, "Bias", "Add learned constants.")
    padding_idx: int = setting(
        0, "Padding id", "If the sequence's ids are wired in, steps with this id are ignored.",
        limits=(0, 10**7), last=True,
    )  # fmt: skip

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

    def check_keyword(self, port: str, value: TensorSpec, *inputs: TensorSpec) -> None:
        # The last of these ports is for the last sequence.
        sequence = inputs[-1 if port == self.keyword_inputs[-1] else 0]
        if not value.vocab_size or value.shape != sequence.shape[:1]:
            needs = f"needs the {sequence.shape[0]} token ids of {sequence.origin} as {port}"
            raise ShapeError(f"{needs}, but gets {value.value_type.value}, {value}.")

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
            backward = max(
                backward, (1 if self.dropout else _score_copies()) * scores + projections // 2
            )
            inference = max(inference, scores + projections + 2 * mask)
        return Footprint(size.output, saved, forward, backward, inference)

    def _mask(self, ctx: ForwardContext, x: Any) -> dict[str, Any]:
        masks = {self.mask_keyword: ctx.lib.causal_mask(x)} if self.causal else {}
        for port, keyword in zip(self.keyword_inputs, self.padding_keywords, strict=True):
            if port in ctx.keywords:
                masks[keyword] = ctx.keywords[port] == self.padding_idx
        return masks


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
    inputs = ("input", "context", "ids")
    optional_inputs = 2
    keyword_inputs = ("ids",)
    padding_keywords = ("key_padding_mask",)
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
        settings, sizes = self.values() | {"batch_first": True}, (x.features, self.num_heads)
        return ConstructorCall.with_settings("MultiheadAttention", sizes, settings)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        context = (x, *others)[-1]
        return ctx.module(x, context, context, need_weights=False, **self._mask(ctx, x))[0]

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.dropout:
            return _WITH_DROPOUT
        formula = MultiheadAttention.help().formula
        if others:
            formula += " for Q and in the context for K and V"
        if self.causal:
            formula = formula.replace("√d)", "√d + M)")
            formula = join_lines(formula, _CAUSAL_NOTE)
        return Formulas(formula)


class CrossAttention(MultiheadAttention):
    """Each step takes a weighted mean of the steps of another sequence, its context.

    Formula: y = out_proj(softmax(Q Kᵀ / √d) V); each head has Q, K and V of d features,
        Linear in the input for Q and in the context for K and V
    Shapes: steps×features, and a context of as many features → steps×features
    Use: To let a decoder read what an encoder has made.
    """

    aliases = ("xattn", "encoder decoder attention")
    optional_inputs = 1


@dataclass(frozen=True)
class ScaledDotProductAttention(Layer):
    """Each query takes a weighted mean of the values, by how well it matches their keys.

    Formula: y = softmax(query keyᵀ / √d) value; d counts the features of a query
    Shapes: L×E, S×E and S×V → L×V. All three may have a first axis of heads.
    Use: To build attention from Linear layers of your own. It has no parameters.
    """

    family = Family.ATTENTION
    stem = "attention"
    aliases = ("sdpa", "flash attention")
    is_rare = True
    inputs = ("query", "key", "value", "mask")
    keyword_inputs = ("mask",)
    keyword_note = "the mask is added to the scores before the softmax"
    has_attention_maps = True

    causal: bool = setting(False, "Causal", "Let no step see a later one.")
    dropout: float = setting(0.0, "Dropout", "The fraction dropped in training.", limits=(0, 1))
    scale: float | None = setting(
        None, "Scale", "The factor on the scores.", limits=(0.0, 1e6), automatic="1 / √d"
    )

    def caption(self) -> str:
        return "Causal attention" if self.causal else "Attention"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        key, value = others
        for port, input in enumerate((x, key, value)):
            if len(input.shape) < 2:
                require_sequence(input, port)
        for name, other in (("key", key), ("value", value)):
            if len(other.shape) != len(x.shape) or other.shape[:-2] not in (x.shape[:-2], (1,)):
                needs = f"needs as many heads in its {name} as in its query"
                raise ShapeError(f"{needs}, but gets {other} and {x}.")
        if (width := x.shape[-1]) != key.shape[-1]:
            raise ShapeError(
                f"needs as many features in its key as in its query, but gets {key} and {x}.",
                InsertLayers((Linear(width),), port=1) if len(x.shape) == 2 else None,
            )
        if key.shape[-2] != value.shape[-2]:
            raise ShapeError(f"needs a value for each key, but gets {value} and {key}.")
        return (*x.shape[:-1], value.shape[-1])

    @staticmethod
    def _scores(query: TensorSpec, key: TensorSpec) -> Shape:
        return (*query.shape[:-1], key.shape[-2])

    def check_keyword(self, port: str, value: TensorSpec, *inputs: TensorSpec) -> None:
        scores = self._scores(*inputs[:2])
        if value.vocab_size:
            raise ShapeError(f"needs numbers as its mask but gets token ids from {value.origin}.")
        pairs = zip(value.shape, scores, strict=False)
        if len(value.shape) != len(scores) or any(size not in (1, full) for size, full in pairs):
            needs = f"needs a mask of {format_shape(scores)}, in which any size may be 1"
            raise ShapeError(f"{needs}, but gets {value}.")

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        key, value = others
        return prod(self._scores(x, key)) * (key.shape[-1] + value.shape[-1])

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        scores = batch_bytes(size.samples, self._scores(x, others[0]))
        gradients = size.input + sum(batch_bytes(size.samples, other.shape) for other in others)
        if self.dropout:  # The fused op has no dropout, so its plain definition runs.
            return Footprint(
                size.output, 3 * scores + size.input, scores, scores + gradients, scores
            )
        return Footprint(size.output, scores, 0, _score_copies() * scores + gradients, scores)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.with_settings("DotProductAttention", (), self.values())

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.module(x, *others, **ctx.keywords)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return _WITH_DROPOUT if self.dropout else self.eval_formulas(x, *others)

    def eval_formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        scale, notes = "/ √d", "d counts the features of a query"
        if self.scale is not None:
            scale, notes = f"· {self.scale:g}", ""
        mask, mask_note = (" + M", _CAUSAL_NOTE) if self.causal else ("", "")
        return Formulas(
            join_lines(f"y = softmax(query keyᵀ {scale}{mask}) value", notes, mask_note)
        )


class CausalMask(Layer):
    """Sets each query's scores for later steps so low that Softmax ignores them.

    Formula: a score is kept if its column is at most its row, and is otherwise minus ten thousand
    Shapes: steps×steps, perhaps with a first axis of heads → the same
    Use: Between the MatMul and the Softmax of a causal attention that you build by hand.
    """

    family = Family.ATTENTION
    stem = "mask"
    is_rare = True
    has_module = False
    memory = Footprint(1, backward=1, keeps_inputs=False)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if len(x.shape) < 2 or x.shape[-1] != x.shape[-2]:
            raise ShapeError(f"needs a score for each pair of steps, but gets {x}.")
        return x.shape

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        # Minus infinity would look like divergence, and leave the views without a scale.
        return ctx.lib.hide_later_steps(x)
