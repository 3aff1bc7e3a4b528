"""Layers in which every output has its own weight for every input."""

from dataclasses import dataclass, replace
from typing import Any

from playground.layers.activation import ReLU
from playground.layers.base import Family, Shapes, TrainableLayer, weight_and_bias
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import InsertLayers, ReplaceLayer, ShapeError
from playground.layers.shaping import require_flat
from playground.layers.tensor_spec import Shape, TensorSpec, ValueType, format_shape
from playground.schema import MATRIX_PATTERN, parse_matrix, setting


@dataclass(frozen=True)
class Linear(TrainableLayer):
    """Every output is a weighted sum of every input. A sequence is treated step by step.

    Formula: y = x Wᵀ + b
    Shapes: features → outputs, or steps×features → steps×outputs
    Use: Between activations for tables, and at the end of almost any network.
    """

    family = Family.DENSE
    stem = "fc"

    out_features: int | None = setting(
        10, "Outputs", "The number of neurons.", limits=(1, 1_000_000), automatic="as block input"
    )
    bias: bool = setting(True, "Bias", "Add a learned constant to each output.")
    initial_weights: str | None = setting(
        None,
        "Typed start",
        "Weights to start from, with a row for each output. The biases then start at zero.",
        automatic="none",
        pattern=MATRIX_PATTERN,
        last=True,
    )

    @property
    def init_key(self) -> str:
        return self.initial_weights or self.init

    def set_up(self, lib: Any, module: Any) -> list[Any]:
        done = super().set_up(lib, module)
        return (
            [*done, lib.start_from(module, parse_matrix(self.initial_weights))]
            if self.initial_weights
            else done
        )

    def caption(self) -> str:
        return f"Linear {self.out_features or ''}".strip()

    def with_default_size(self, width: int) -> "Linear":
        return self if self.out_features else replace(self, out_features=width)

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        if len(x.shape) > 2:
            require_flat(x)
        assert self.out_features
        if (
            self.initial_weights
            and [len(row) for row in parse_matrix(self.initial_weights)]
            != [x.features] * self.out_features
        ):
            wanted = format_shape((self.out_features, x.features))
            fix = ReplaceLayer(replace(self, initial_weights=None), "Start at random")
            raise ShapeError(f"has {wanted} weights, and its typed start has not.", fix)
        return (*x.shape[:-1], self.out_features)

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        if not isinstance(x.producer, Linear):
            return None
        message = "follows another Linear, and the two can do no more than one. Insert ReLU."
        return ShapeError(message, InsertLayers((ReLU(),)))

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        outputs = self.output_shape(x)[-1]
        return weight_and_bias((outputs, x.features), self.bias * outputs)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of("Linear", x.features, self.out_features, bias=self.bias)


@dataclass(frozen=True)
class Embedding(TrainableLayer):
    """Looks up a learned vector for each token.

    Formula: y[t, c] = W[x[t], c]
    Shapes: steps of ids → steps×features
    Use: As the first layer for digits, letters or words.
    """

    family = Family.DENSE
    stem = "embed"
    takes_ids = True

    embedding_dim: int = setting(32, "Features", "The length of each vector.", limits=(1, 65_536))
    padding_idx: int | None = setting(
        None,
        "Padding id",
        "A token whose vector is not trained.",
        limits=(0, 10**7),
        automatic="none",
    )

    def caption(self) -> str:
        return f"Embedding {self.embedding_dim}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        if x.value_type is not ValueType.IDS:
            fix = ReplaceLayer(Linear(self.embedding_dim), "Use Linear")
            raise ShapeError(f"needs token ids but gets {x.value_type.value} from {x.origin}.", fix)
        if (self.padding_idx or 0) >= x.vocab_size:
            fix = ReplaceLayer(replace(self, padding_idx=None), "Use no padding id")
            raise ShapeError(f"has a padding id beyond the data's {x.vocab_size} tokens.", fix)
        if len(x.shape) > 2:
            require_flat(x)
        return (*x.shape, self.embedding_dim)

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return {"weight": (x.vocab_size, self.embedding_dim)}

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        return 0

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(
            "Embedding", x.vocab_size, self.embedding_dim, padding_idx=self.padding_idx
        )
