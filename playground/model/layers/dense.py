"""Layers in which every output has its own weight for every input."""

from dataclasses import dataclass, replace
from typing import Any

from playground.model.calls import Call
from playground.model.layers.activation import ReLU
from playground.model.layers.base import Family, Learned, Shapes, biased
from playground.model.layers.misfit import Become, Insert, Misfit
from playground.model.layers.shaping import require_flat
from playground.model.layers.signal import Meaning, Shape, Signal, format_shape
from playground.schema import ROWS, rows, setting


@dataclass(frozen=True)
class Linear(Learned):
    """Every output is a weighted sum of every input. A sequence is treated step by step.

    Formula: y = x Wᵀ + b
    Shapes: features → outputs, or steps×features → steps×outputs
    Use: Between activations for tables, and at the end of almost any network.
    """

    family = Family.DENSE
    stem = "fc"

    features: int | None = setting(
        10, "Outputs", "The number of neurons.", limits=(1, 1_000_000), automatic="as block input"
    )
    bias: bool = setting(True, "Bias", "Add a learned constant to each output.")
    typed: str | None = setting(
        None,
        "Typed start",
        "Weights to start from, with a row for each output. The biases then start at zero.",
        automatic="none",
        pattern=ROWS,
        last=True,
    )

    @property
    def beginning(self) -> str:
        return self.typed or self.start

    def prepare(self, lib: Any, module: Any) -> list[Any]:
        done = super().prepare(lib, module)
        return [*done, lib.start_from(module, rows(self.typed))] if self.typed else done

    def caption(self) -> str:
        return f"Linear {self.features or ''}".strip()

    def sized(self, width: int) -> "Linear":
        return self if self.features else replace(self, features=width)

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        if len(x.shape) > 2:
            require_flat(x)
        assert self.features
        if self.typed and [len(row) for row in rows(self.typed)] != [x.features] * self.features:
            wanted = format_shape((self.features, x.features))
            fix = Become(replace(self, typed=None), "Start at random")
            raise Misfit(f"has {wanted} weights, and its typed start has not.", fix)
        return (*x.shape[:-1], self.features)

    def advice(self, x: Signal, /, *others: Signal) -> Misfit | None:
        if not isinstance(x.maker, Linear):
            return None
        message = "follows another Linear, and the two can do no more than one. Insert ReLU."
        return Misfit(message, Insert((ReLU(),)))

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        outputs = self.shape(x)[-1]
        return biased((outputs, x.features), self.bias * outputs)

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of("Linear", x.features, self.features, bias=self.bias)


@dataclass(frozen=True)
class Embedding(Learned):
    """Looks up a learned vector for each token.

    Formula: y[t, c] = W[x[t], c]
    Shapes: steps of ids → steps×features
    Use: As the first layer for digits, letters or words.
    """

    family = Family.DENSE
    stem = "embed"
    takes_ids = True

    features: int = setting(32, "Features", "The length of each vector.", limits=(1, 65_536))
    padding_id: int | None = setting(
        None,
        "Padding id",
        "A token whose vector is not trained.",
        limits=(0, 10**7),
        automatic="none",
    )

    def caption(self) -> str:
        return f"Embedding {self.features}"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        if x.meaning is not Meaning.IDS:
            fix = Become(Linear(self.features), "Use Linear")
            raise Misfit(f"needs token ids but gets {x.meaning.value} from {x.origin}.", fix)
        if (self.padding_id or 0) >= x.vocabulary:
            fix = Become(replace(self, padding_id=None), "Use no padding id")
            raise Misfit(f"has a padding id beyond the data's {x.vocabulary} tokens.", fix)
        if len(x.shape) > 2:
            require_flat(x)
        return (*x.shape, self.features)

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return {"weight": (x.vocabulary, self.features)}

    def multiply_adds(self, x: Signal, /, *others: Signal) -> int:
        return 0

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of("Embedding", x.vocabulary, self.features, padding_idx=self.padding_id)
