"""Layers that read a sequence step by step, and carry a state from each step to the next."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from playground.layers.base import Family, ForwardContext, Shapes, TrainableLayer
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, ShapeError
from playground.layers.shaping import require_flat, require_sequence
from playground.layers.tensor_spec import Shape, TensorSpec
from playground.schema import Value, setting


@dataclass(frozen=True)
class _Stateful(TrainableLayer):
    family = Family.RECURRENT
    gates: ClassVar[int] = 1

    hidden_size: int = setting(32, "Hidden", "The size of the state.", limits=(1, 65_536))
    bias: bool = setting(True, "Bias", "Add learned constants.")

    def caption(self) -> str:
        return f"{self.kind} {self.hidden_size}"

    def stacked_matrices(self, member: str) -> int:
        return self.gates

    def _weights(self, inputs: int, suffix: str = "") -> Shapes:
        rows = self.gates * self.hidden_size
        shapes: Shapes = {"weight_ih": (rows, inputs), "weight_hh": (rows, self.hidden_size)}
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        return {name + suffix: shape for name, shape in shapes.items()}

    def _options(self) -> dict[str, Value]:
        return {"bias": self.bias}


@dataclass(frozen=True)
class _Elman(_Stateful):
    nonlinearity: str = setting("tanh", "Activation", "Bends the state.", choices=("tanh", "relu"))

    def _options(self) -> dict[str, Value]:
        return super()._options() | {"nonlinearity": self.nonlinearity}


@dataclass(frozen=True)
class Recurrent(_Stateful):
    is_recurrent = True

    num_layers: int = setting(1, "Layers", "How many are stacked.", limits=(1, 64))
    dropout: float = setting(0.0, "Dropout", "Between stacked layers.", limits=(0, 1))
    bidirectional: bool = setting(False, "Both ways", "Also read backwards, and join the two.")

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape[0], self.hidden_size * (1 + self.bidirectional)

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        shapes: Shapes = {}
        for layer in range(self.num_layers):
            for way in ("", "_reverse")[: 1 + self.bidirectional]:
                shapes |= self._weights(
                    self.output_shape(x)[1] if layer else x.features, f"_l{layer}{way}"
                )
        return shapes

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, x.features, self.hidden_size, num_layers=self.num_layers, **self._options(),
            batch_first=True, dropout=self.dropout if self.num_layers > 1 else 0.0,
            bidirectional=self.bidirectional,
        )  # fmt: skip

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.module(x)[0]


@dataclass(frozen=True)
class RNN(_Elman, Recurrent):
    """The simplest recurrent layer: each state is a Linear layer of the input and the last state.

    Formula: hₜ = tanh(xₜ Wᵀ + b + hₜ₋₁ Uᵀ + b′)
    Shapes: steps×features → steps×hidden
    Use: For short sequences, or to watch gradients vanish over long ones.
    """

    stem = "rnn"


class GRU(Recurrent):
    """A recurrent layer with two gates, which decide what to recall and what to replace.

    Formula: r, z, n = split(xₜ Wᵀ + b); r′, z′, n′ = split(hₜ₋₁ Uᵀ + b′); keep = σ(z + z′);
        hₜ = (1 − keep) · tanh(n + σ(r + r′) · n′) + keep · hₜ₋₁
    Shapes: steps×features → steps×hidden
    Use: In place of an LSTM. It is a quarter smaller and often as good.
    """

    stem = "gru"
    gates = 3


class LSTM(Recurrent):
    """A recurrent layer with a memory cell, which gates write to, erase and read.

    Formula: i, f, g, o = split(xₜ Wᵀ + b + hₜ₋₁ Uᵀ + b′); cₜ = σ(f) · cₜ₋₁ + σ(i) · tanh(g);
        hₜ = σ(o) · tanh(cₜ)
    Shapes: steps×features → steps×hidden
    Use: When something must be remembered over many steps. Follow it with LastStep.
    """

    stem = "lstm"
    gates = 4


class RecurrentCell(_Stateful):
    stem = "cell"
    inputs = ("input", "state")
    optional_inputs = 1

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        for port, each in enumerate((x, *others)):
            require_flat(each, port)
        if others and (size := others[0].features) != self.hidden_size:
            fix = ReplaceLayer(
                replace(self, hidden_size=min(size, 65_536)), f"Set Hidden to {size}"
            )
            raise ShapeError(f"has a state of {self.hidden_size} but is given {others[0]}.", fix)
        return (self.hidden_size,)

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return self._weights(x.features)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, x.features, self.hidden_size, **self._options())


@dataclass(frozen=True)
class RNNCell(_Elman, RecurrentCell):
    """One step of an RNN. With its second input unwired, the state starts at zero.

    Formula: y = tanh(x Wᵀ + b + h Uᵀ + b′)
    Shapes: features, and hidden → hidden
    Use: To look at a single step. For a whole sequence use RNN.
    """


class GRUCell(RecurrentCell):
    """One step of a GRU. With its second input unwired, the state starts at zero.

    Formula: r, z, n = split(x Wᵀ + b); r′, z′, n′ = split(h Uᵀ + b′); keep = σ(z + z′);
        y = (1 − keep) · tanh(n + σ(r + r′) · n′) + keep · h
    Shapes: features, and hidden → hidden
    Use: To look at a single step, or to merge two branches through gates.
    """

    gates = 3


class LSTMCell(RecurrentCell):
    """One step of an LSTM, from an empty memory cell. Its second input, if wired, is h.

    Formula: i, f, g, o = split(x Wᵀ + b + h Uᵀ + b′); y = σ(o) · tanh(σ(i) · tanh(g))
    Shapes: features, and hidden → hidden
    Use: To look at a single step. For a whole sequence use LSTM.
    """

    gates = 4

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        state = [(h, use.lib.engine.zeros_like(h)) for h in others]
        return use.module(x, *state)[0]
