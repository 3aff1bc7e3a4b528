"""Layers that read a sequence step by step, and carry a state from each step to the next."""

from dataclasses import dataclass
from typing import Any, ClassVar

from engine.kernels import sets
from playground.layers.base import (
    Family,
    ForwardContext,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
)
from playground.layers.calls import ConstructorCall
from playground.layers.dense import Linear
from playground.layers.fixes import InsertLayers, change_setting
from playground.layers.footprints import FLOAT_BYTES, BatchBytes, Footprint
from playground.layers.formulas import Formulas, remove_biases
from playground.layers.shapes import Shape
from playground.layers.shaping import require_flat, require_sequence
from playground.schema import setting

_MAX_HIDDEN_SIZE = 65_536
_MEMORY_BY_GATES = {1: (1, 3), 3: (7, 13), 4: (7, 10)}
"""What an RNN, a GRU and an LSTM save, and what their backward pass takes, in hidden states."""
_COMPILED_LSTM_MEMORY = (6, 5)


def _memory(gates: int) -> tuple[int, int]:
    is_compiled = gates == 4 and sets.get_kernel_set() == sets.NUMBA
    return _COMPILED_LSTM_MEMORY if is_compiled else _MEMORY_BY_GATES[gates]


@dataclass(frozen=True)
class _Stateful(TrainableLayer, abstract=True):
    """The base of recurrent layers and of their single-step cells."""

    family = Family.RECURRENT
    gates: ClassVar[int] = 1

    hidden_size: int = setting(
        32, "Hidden size", "The size of the state.", limits=(1, _MAX_HIDDEN_SIZE)
    )
    bias: bool = setting(True, "Bias", "Add learned constants.")

    def caption(self) -> str:
        return f"{self.kind} {self.hidden_size}"

    def stacked_matrices(self, name: str) -> int:
        return self.gates

    def _cell_shapes(self, inputs: int, suffix: str = "") -> Shapes:
        rows = self.gates * self.hidden_size
        shapes: Shapes = {"weight_ih": (rows, inputs), "weight_hh": (rows, self.hidden_size)}
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        return {name + suffix: shape for name, shape in shapes.items()}

    def _weight_bytes(self, x: TensorSpec) -> int:
        return self.gates * self.hidden_size * (x.features + self.hidden_size) * FLOAT_BYTES

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return Formulas(self.help().formula if self.bias else remove_biases(self.help().formula))


@dataclass(frozen=True)
class _Elman(_Stateful, abstract=True):
    """The base of RNN and RNNCell, which have a choice of activation and no gates."""

    nonlinearity: str = setting(
        "tanh", "Activation", "The function that is applied to the state.", choices=("tanh", "relu")
    )

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return Formulas(super().formulas(x).forward.replace("tanh", self.nonlinearity))


@dataclass(frozen=True)
class RecurrentLayer(_Stateful, abstract=True):
    """The base of layers that run a cell over every step of a sequence."""

    is_recurrent = True
    keyword_inputs: ClassVar[tuple[str, ...]] = ("h0",)
    optional_outputs: ClassVar[tuple[str, ...]] = ("h_n",)
    keyword_note = "the state starts as the wired one"
    num_layers: int = setting(1, "Layers", "How many layers are stacked.", limits=(1, 64))
    dropout: float = setting(0.0, "Dropout", "Dropout between stacked layers.", limits=(0, 1))
    bidirectional: bool = setting(False, "Bidirectional", "Also read backwards, and join the two.")

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape[0], self.hidden_size * self._directions

    @property
    def _state_shape(self) -> Shape:
        """A state on a wire is flat: that of each layer and direction, end to end."""
        return (self.num_layers * self._directions * self.hidden_size,)

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        states = (TensorSpec(self._state_shape) for _ in self.optional_outputs)
        return TensorSpec(self.output_shape(x)), *states

    def check_keyword(self, port: str, value: TensorSpec, *inputs: TensorSpec) -> None:
        (size,), index = self._state_shape, self.inputs.index(port)
        if value.vocab_size:
            raise ShapeError(f"needs numbers as {port} but gets token ids from {value.origin}.")
        require_flat(value, index)
        if value.shape != self._state_shape:
            message = f"needs {size:,} values as {port} but gets {value}."
            raise ShapeError(
                message, InsertLayers((Linear(size),), index) if size < 10**6 else None
            )

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        shapes: Shapes = {}
        for layer in range(self.num_layers):
            inputs = self.output_shape(x)[1] if layer else x.features
            for direction in ("", "_reverse")[: self._directions]:
                shapes |= self._cell_shapes(inputs, f"_l{layer}{direction}")
        return shapes

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        (states, gradients), weights = _memory(self.gates), self._weight_bytes(x)
        state = size.output // self._directions
        inputs = [size.input] + [size.output] * (self.num_layers - 1)
        # Each direction joins a copy of its input to its states, and the second reverses another.
        copies = 2 * self._directions - 1
        saved = sum(copies * input + states * size.output for input in inputs)
        saved += (3 if self.dropout else 1) * sum(inputs[1:])
        forward = copies * state + weights
        backward = 2 * max(inputs) + (gradients + copies - 1) * state + 2 * weights
        inference = max(inputs) + states * state + forward
        return Footprint(size.output, saved, forward, backward, inference)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        dropout = self.dropout if self.num_layers > 1 else 0.0
        return self._call(x.features, self.hidden_size, batch_first=True, dropout=dropout)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        state = self._initial_state(ctx)
        result = ctx.module(x) if state is None else ctx.module(x, state)
        return ctx.lib.with_final_state(result) if ctx.output_count > 1 else result[0]

    def _initial_state(self, ctx: ForwardContext) -> Any:
        """The wired state, in which a part that is not wired is zero."""
        if not ctx.keywords:
            return None
        wired, *_ = ctx.keywords.values()
        rows = (
            ctx.keywords[port] if port in ctx.keywords else ctx.lib.engine.zeros_like(wired)
            for port in self.keyword_inputs
        )
        parts = tuple(ctx.lib.initial_state(row, self.hidden_size) for row in rows)
        return parts if len(parts) > 1 else parts[0]

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.num_layers > 1:
            return Formulas("each layer reads the states of the one before")
        if self.bidirectional:
            words = "the states of a pass forwards and a pass backwards are joined at each step"
            return Formulas(words)
        return super().formulas(x)


class LSTM(RecurrentLayer):
    """A recurrent layer with a memory cell, which gates write to, erase and read.

    Formula: i, f, g, o = split(xₜ Wᵀ + b + hₜ₋₁ Uᵀ + b′); cₜ = σ(f) · cₜ₋₁ + σ(i) · tanh(g);
        hₜ = σ(o) · tanh(cₜ)
    Shapes: steps×features → steps×hidden_size
    Use: When something must be remembered over many steps. Follow it with LastStep.
    """

    gates = 4
    keyword_inputs = ("h0", "c0")
    optional_outputs = ("h_n", "c_n")


class GRU(RecurrentLayer):
    """A recurrent layer with two gates, which decide what to recall and what to replace.

    Formula: r, z, n = split(xₜ Wᵀ + b); r′, z′, n′ = split(hₜ₋₁ Uᵀ + b′); keep = σ(z + z′);
        hₜ = (1 − keep) · tanh(n + σ(r + r′) · n′) + keep · hₜ₋₁
    Shapes: steps×features → steps×hidden_size
    Use: In place of an LSTM. It is a quarter smaller and often as good.
    """

    gates = 3


@dataclass(frozen=True)
class RNN(_Elman, RecurrentLayer):
    """The simplest recurrent layer: each state is a Linear layer of the input and the last state.

    Formula: hₜ = tanh(xₜ Wᵀ + b + hₜ₋₁ Uᵀ + b′)
    Shapes: steps×features → steps×hidden_size
    Use: For short sequences, or to watch gradients vanish over long ones.
    """


class RecurrentCell(_Stateful, abstract=True):
    """The base of layers that run one step of a recurrent layer, from a state that may be wired."""

    stem = "cell"
    inputs = ("input", "state")
    optional_inputs = 1

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        for port, input in enumerate((x, *others)):
            require_flat(input, port)
        if others and (size := others[0].features) != self.hidden_size:
            fix = change_setting(self, "hidden_size", min(size, _MAX_HIDDEN_SIZE))
            raise ShapeError(f"has a state of {self.hidden_size} but is given {others[0]}.", fix)
        return (self.hidden_size,)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return self._cell_shapes(x.features)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        (states, gradients), weights = _MEMORY_BY_GATES[self.gates], self._weight_bytes(x)
        # One step is saved, with the states before and after it.
        saved = 2 * size.input + (states + self.gates + 1) * size.output
        forward = 2 * self.gates * size.output + weights
        backward = size.input + gradients * size.output + weights
        return Footprint(size.output, saved, forward, backward, saved + forward)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(x.features, self.hidden_size)


class LSTMCell(RecurrentCell):
    """One step of an LSTM, from an empty memory cell. Its second input, if wired, is h.

    Formula: i, f, g, o = split(x Wᵀ + b + h Uᵀ + b′); y = σ(o) · tanh(σ(i) · tanh(g))
    Shapes: features, and hidden_size → hidden_size
    Use: To inspect a single step. For a whole sequence use LSTM.
    """

    gates = 4

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        state = [(h, ctx.lib.engine.zeros_like(h)) for h in others]
        return ctx.module(x, *state)[0]


class GRUCell(RecurrentCell):
    """One step of a GRU. With its second input unwired, the state starts at zero.

    Formula: r, z, n = split(x Wᵀ + b); r′, z′, n′ = split(h Uᵀ + b′); keep = σ(z + z′);
        y = (1 − keep) · tanh(n + σ(r + r′) · n′) + keep · h
    Shapes: features, and hidden_size → hidden_size
    Use: To inspect a single step, or to merge two branches through gates.
    """

    gates = 3


@dataclass(frozen=True)
class RNNCell(_Elman, RecurrentCell):
    """One step of an RNN. With its second input unwired, the state starts at zero.

    Formula: y = tanh(x Wᵀ + b + h Uᵀ + b′)
    Shapes: features, and hidden_size → hidden_size
    Use: To inspect a single step. For a whole sequence use RNN.
    """
