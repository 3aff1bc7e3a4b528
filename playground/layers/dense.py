"""Layers in which every output has its own weight for every input."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

from playground.layers.activation import ReLU
from playground.layers.base import (
    Family,
    ForwardContext,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
    weight_and_bias,
)
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import InsertLayers, ReplaceLayer, change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import Formulas, brackets, join_lines, remove_biases
from playground.layers.shapes import Shape, ValueType, format_shape
from playground.layers.shaping import require_flat
from playground.schema import MATRIX_PATTERN, parse_matrix, setting


@dataclass(frozen=True)
class Linear(TrainableLayer):
    """Every output is a weighted sum of every input. A sequence is treated step by step.

    Formula: y = x Wᵀ + b
    Shapes: features → out_features, or steps×features → steps×out_features
    Use: Between activations for tables, and at the end of almost any network.
    """

    family = Family.DENSE
    stem = "fc"
    aliases = ("dense", "fully connected")

    out_features: int | None = setting(
        10, "Output features", "The number of neurons.", limits=(1, 1_000_000),
        automatic="as block input",
    )  # fmt: skip
    bias: bool = setting(True, "Bias", "Add a learned constant to each output.")
    initial_weights: str | None = setting(
        None, "Initial weights",
        "Weights to start from, with a row for each output. The biases then start at zero.",
        automatic="none", pattern=MATRIX_PATTERN, last=True,
    )  # fmt: skip

    @property
    def init_key(self) -> str:
        return self.initial_weights or self.init

    def set_up(self, lib: Any, module: Any) -> list[Any]:
        expressions = super().set_up(lib, module)
        if self.initial_weights:
            expressions.append(lib.set_weights(module, parse_matrix(self.initial_weights)))
        return expressions

    def caption(self) -> str:
        return f"Linear {self.out_features or ''}".strip()

    def with_default_size(self, width: int) -> Self:
        return self if self.out_features else replace(self, out_features=width)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if len(x.shape) > 2:
            require_flat(x)
        assert self.out_features
        typed = self.initial_weights
        if typed and [len(row) for row in parse_matrix(typed)] != [x.features] * self.out_features:
            needed = format_shape((self.out_features, x.features))
            fix = ReplaceLayer(replace(self, initial_weights=None), "Initialize at random")
            message = f"has {needed} weights, but its initial weights have another shape."
            raise ShapeError(message, fix)
        return (*x.shape[:-1], self.out_features)

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        if not isinstance(x.producer, Linear):
            return None
        message = "follows another Linear, and the two can do no more than one. Insert ReLU."
        return ShapeError(message, InsertLayers((ReLU(),)))

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return weight_and_bias((self.output_shape(x)[-1], x.features), self.bias)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(size.output, backward=size.input)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(x.features, self.out_features)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        is_flat = len(x.shape) == 1
        weight = "∂L/∂W = (∂L/∂y)ᵀ x" if is_flat else "∂L/∂W[o, c] = Σ ∂L/∂y[n, t, o] · x[n, t, c]"
        return Formulas(
            "" if self.bias else remove_biases(self.help().formula),
            "∂L/∂x = (∂L/∂y) W",
            join_lines(weight, "∂L/∂b = Σ ∂L/∂y" if self.bias else ""),
        )


@dataclass(frozen=True)
class Embedding(TrainableLayer):
    """Looks up a learned vector for each token.

    Formula: y[t, c] = W[x[t], c]
    Shapes: steps of ids → steps×embedding_dim
    Use: As the first layer for digits, letters or words.
    """

    family = Family.DENSE
    stem = "embed"
    takes_ids = True

    embedding_dim: int = setting(
        32, "Embedding size", "The length of each vector.", limits=(1, 65_536)
    )
    padding_idx: int | None = setting(
        None, "Padding id", "A token whose vector is not trained.", limits=(0, 10**7),
        automatic="none",
    )  # fmt: skip
    num_embeddings: int | None = setting(
        None, "Rows", "The number of vectors, if that is more than the data has tokens.",
        limits=(1, 10**7), automatic="as tokens", rare=True,
    )  # fmt: skip
    decodes: bool = setting(
        False, "Decodes",
        "Given vectors in place of ids, score each against every row. A node that is tied to "
        "this one is then a language model's output layer.",
        rare=True,
    )  # fmt: skip

    def caption(self) -> str:
        return f"Embedding {self.embedding_dim}"

    def caption_for(self, x: TensorSpec) -> str:
        return f"Decode to {self._rows(x)}" if self.is_decoding(x) else self.caption()

    def is_decoding(self, x: TensorSpec) -> bool:
        """Whether the layer computes x Wᵀ for this input, as a Linear layer does."""
        return self.decodes and x.value_type is not ValueType.IDS

    def _rows(self, x: TensorSpec) -> int:
        return self.num_embeddings or x.vocab_size

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if x.value_type is not ValueType.IDS and not self.decodes:
            fix = ReplaceLayer(Linear(self.embedding_dim), "Use Linear")
            raise ShapeError(f"needs token ids but gets {x.value_type.value} from {x.origin}.", fix)
        if not (rows := self._rows(x)):
            raise ShapeError("gives a score for each token, so set Rows to the number of tokens.")
        if rows < x.vocab_size:
            message = f"has {rows:,} rows, but {x.origin} gives {x.vocab_size:,} different tokens."
            raise ShapeError(message, change_setting(self, "num_embeddings", x.vocab_size))
        if (self.padding_idx or 0) >= rows:
            fix = ReplaceLayer(replace(self, padding_idx=None), "Use no padding id")
            owner = "its" if self.num_embeddings else "the data's"
            raise ShapeError(f"has a padding id beyond {owner} {rows} tokens.", fix)
        if len(x.shape) > 2:
            require_flat(x)
        if not self.is_decoding(x):
            return (*x.shape, self.embedding_dim)
        if x.features != self.embedding_dim:
            message = f"decodes vectors of {self.embedding_dim} features but gets {x}."
            raise ShapeError(message, InsertLayers((Linear(self.embedding_dim),)))
        return (*x.shape[:-1], rows)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": (self._rows(x), self.embedding_dim)}

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return prod(x.shape) * self._rows(x) if self.is_decoding(x) else 0

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(size.output, backward=size.input if self.is_decoding(x) else size.output)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(self._rows(x), self.embedding_dim)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        if self.is_decoding(ctx.inputs[0]):
            return ctx.lib.nn.functional.linear(x, ctx.module.weight)
        return ctx.module(x)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.is_decoding(x):
            return Linear(bias=False).formulas(x)
        steps = "tu"[: len(x.shape)]
        forward = f"y{brackets(*steps, 'c')} = W[x{brackets(*steps)}, c]"
        weight = f"∂L/∂W[x{brackets('n', *steps)}, c] += ∂L/∂y{brackets('n', *steps, 'c')}"
        padding = "" if self.padding_idx is None else f"∂L/∂W[{self.padding_idx}, c] = 0"
        return Formulas(forward, parameters=join_lines(weight, padding))
