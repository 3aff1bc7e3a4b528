"""Recurrent layers. The formulas are in `ops/layers/recurrent.py`."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.naming import type_name
from engine.nn import functional as F
from engine.nn import init
from engine.nn.module import Module, changed_settings
from engine.nn.parameter import Parameter
from engine.nn.utils.rnn import PackedSequence
from engine.ops.assembly import cat, stack
from engine.ops.creation import empty
from engine.ops.layers.dropout import check_probability
from engine.ops.layers.recurrent import State, Weights, run_over_batch, run_over_packed
from engine.shapes import Shape

_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "LSTM": 4, "GRU": 3}


def _rnn_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"An RNN's nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}.")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Module):
    """The base of recurrent layers and cells: sets of weights, named by suffix, and a state."""

    mode: str
    proj_size = 0

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        if min(input_size, hidden_size) < 1:
            raise ValueError(
                f"{type(self).__name__} needs an input_size and a hidden_size of at least 1 but "
                f"got {input_size} and {hidden_size}."
            )
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    @property
    def _output_size(self) -> int:
        return self.proj_size or self.hidden_size

    def _add_weights(
        self, suffix: str, inputs: int, device: DeviceLike, dtype: dtypes.dtype | None
    ) -> None:
        gates = _GATES[self.mode] * self.hidden_size
        sizes: dict[str, Shape] = {
            "weight_ih": (gates, inputs),
            "weight_hh": (gates, self._output_size),
        }
        if self.bias:
            sizes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
        if self.proj_size:
            sizes["weight_hr"] = (self.proj_size, self.hidden_size)
        for name, shape in sizes.items():
            setattr(self, name + suffix, Parameter(empty(shape, device=device, dtype=dtype)))

    def _weights(self, suffix: str) -> Weights:
        weights: list[Any] = [getattr(self, name + suffix, None) for name in Weights._fields]
        return Weights(*weights)

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly from ±1/√hidden_size."""
        bound = self.hidden_size**-0.5
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_input(self, input: Tensor, dims: Shape, layouts: str) -> None:
        name, dtype = type(self).__name__, next(self.parameters()).dtype
        if not isinstance(input, Tensor):
            raise TypeError(f"{name} needs a tensor but got {type_name(input)}.")
        if input.ndim not in dims or input.shape[-1] != self.input_size:
            raise RuntimeError(
                f"{name} needs an input of {layouts}, where C is its input_size, "
                f"{self.input_size}, but got {tuple(input.shape)}."
            )
        if input.dtype is not dtype:
            raise RuntimeError(
                f"{name} has weights of {dtype} but got an input of {input.dtype}. Convert one "
                "with .float() or .double()."
            )

    def _initial_state(self, hx: Any, input: Tensor, leading: Shape) -> State:
        """The given state as a tuple, or zeros. Each part has the shape (*leading, its size)."""
        name, sizes = type(self).__name__, {"h": (*leading, self._output_size)}
        if self.mode == "LSTM":
            sizes["c"] = (*leading, self.hidden_size)
        if hx is None:
            return tuple(input.new_zeros(shape) for shape in sizes.values())
        state = tuple(hx) if isinstance(hx, tuple | list) else (hx,)
        if len(state) != len(sizes) or not all(isinstance(tensor, Tensor) for tensor in state):
            expected = "a pair of tensors, (h, c)" if self.mode == "LSTM" else "one tensor"
            raise TypeError(f"{name} needs its state as {expected}.")
        for given, (part, shape) in zip(state, sizes.items(), strict=True):
            if given.shape != shape or given.dtype is not input.dtype:
                raise RuntimeError(
                    f"{name} got an input of shape {tuple(input.shape)}, so its state {part} must "
                    f"be {input.dtype} of shape {shape}, not {given.dtype} of {tuple(given.shape)}."
                )
        return state


def _unwrap_state(state: State) -> Any:
    return state[0] if len(state) == 1 else state


def _reorder(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(tensor.index_select(1, order) for tensor in state)


class RNNBase(_Recurrent):
    """The base of `RNN`, `LSTM` and `GRU`: a stack of recurrent layers, in one direction or two."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.num_layers, self.batch_first = num_layers, batch_first
        self.dropout, self.bidirectional, self.proj_size = float(dropout), bidirectional, proj_size
        self._check_settings()
        for layer in range(num_layers):
            suffixes = self._suffixes(layer)
            inputs = len(suffixes) * self._output_size if layer else input_size
            for suffix in suffixes:
                self._add_weights(suffix, inputs, device, dtype)
        self.reset_parameters()

    def _check_settings(self) -> None:
        name = type(self).__name__
        if self.num_layers < 1:
            raise ValueError(f"{name} needs at least 1 layer but got {self.num_layers}.")
        if self.proj_size and not (self.mode == "LSTM" and 0 < self.proj_size < self.hidden_size):
            raise ValueError(
                f"{name} got proj_size {self.proj_size}. Only an LSTM has one, and it must be "
                "positive and less than hidden_size."
            )
        if check_probability(name, self.dropout) and self.num_layers == 1:
            warnings.warn(
                f"{name}'s dropout acts between layers, so with num_layers=1 it does nothing.",
                stacklevel=3,
            )

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    @property
    def _state_count(self) -> int:
        return self.num_layers * (2 if self.bidirectional else 1)

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """Return the top layer's output at every step, and every layer's last state.

        `hx` is the initial state, by default zeros. `batch_first` does not apply to states. A
        `PackedSequence` gives a packed output, and the state at each sequence's own last step.
        """
        if isinstance(input, PackedSequence):
            return self._forward_packed(input, hx)
        layout = "(N, T, C)" if self.batch_first else "(T, N, C)"
        self._check_input(input, (2, 3), f"{layout} or (T, C)")
        is_batch_first = self.batch_first and input.ndim == 3
        sequence = input.transpose(0, 1) if is_batch_first else input
        if not len(sequence):
            raise RuntimeError(
                f"{type(self).__name__} needs at least 1 step but got {tuple(input.shape)}."
            )
        state = self._initial_state(hx, input, (self._state_count, *sequence.shape[1:-1]))
        if input.ndim == 2:
            output, state = self._run(sequence[:, None], tuple(tensor[:, None] for tensor in state))
            return output[:, 0], _unwrap_state(tuple(tensor[:, 0] for tensor in state))
        output, state = self._run(sequence, state)
        return output.transpose(0, 1) if is_batch_first else output, _unwrap_state(state)

    def _forward_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, Any]:
        """The packed batch is sorted by length, but the states are in the caller's order."""
        self._check_input(input.data, (2,), "packed steps, (total length, C)")
        sizes = input.batch_sizes.tolist()
        state = self._initial_state(hx, input.data, (self._state_count, sizes[0]))
        run = partial(run_over_packed, self.mode, sizes)
        data, state = self._run(input.data, _reorder(state, input.sorted_indices), run)
        return input._replace(data=data), _unwrap_state(_reorder(state, input.unsorted_indices))

    def _run(
        self, sequence: Tensor, state: State, run: Callable[..., tuple[Tensor, State]] | None = None
    ) -> tuple[Tensor, State]:
        """Run all layers and directions. By default, `run` takes a batch of (T, N, C)."""
        run = run or partial(run_over_batch, self.mode)
        initial_states, final_states = zip(*state, strict=True), []
        for layer in range(self.num_layers):
            if layer:
                sequence = F.dropout(sequence, self.dropout, self.training)
            outputs = []
            for suffix in self._suffixes(layer):
                weights, reverse = self._weights(suffix), suffix.endswith("reverse")
                output, final_state = run(sequence, next(initial_states), weights, reverse)
                outputs.append(output)
                final_states.append(final_state)
            sequence = cat(outputs, -1) if self.bidirectional else outputs[0]
        return sequence, tuple(stack(parts) for parts in zip(*final_states, strict=True))

    def flatten_parameters(self) -> None:
        """Do nothing. In PyTorch this is a hint about memory, and tutorials call it."""

    def extra_repr(self) -> str:
        defaults = {"proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False}
        settings = changed_settings(self, **defaults, dropout=0, bidirectional=False)
        return f"{self.input_size}, {self.hidden_size}{settings}"


class RNN(RNNBase):
    """A plain (Elman) recurrent layer. At each step:

        h′ = tanh(W_ih x + b_ih + W_hh h + b_hh)

    Args:
        input_size: The number of features in a step of the input.
        hidden_size: The number of features in the hidden state, H.
        num_layers: How many layers are stacked. Each reads the outputs of the one below.
        nonlinearity: "tanh" or "relu".
        bias: Whether to learn the biases.
        batch_first: Whether the input and the output are (N, T, …) instead of (T, N, …).
        dropout: The dropout probability between layers, in training.
        bidirectional: Whether each layer also reads the sequence backward. D is then 2, else 1.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (T, N, input_size), or (T, input_size) for one sequence.
        Output: (output, h), where output is (T, N, D · H) and h is (D · num_layers, N, H).
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self.mode, self.nonlinearity = _rnn_mode(nonlinearity), nonlinearity
        super().__init__(input_size, hidden_size, num_layers, *args, **kwargs)


class LSTM(RNNBase):
    """A long short-term memory layer. Input, forget and output gates control a cell state c.

        i, f, g, o = the four parts of W_ih x + b_ih + W_hh h + b_hh
        c′ = σ(f) · c + σ(i) · tanh(g)
        h′ = σ(o) · tanh(c′)

    Args:
        input_size: The number of features in a step of the input.
        hidden_size: The number of features in the hidden state, H.
        num_layers: How many layers are stacked. Each reads the outputs of the one below.
        bias: Whether to learn the biases.
        batch_first: Whether the input and the output are (N, T, …) instead of (T, N, …).
        dropout: The dropout probability between layers, in training.
        bidirectional: Whether each layer also reads the sequence backward. D is then 2, else 1.
        proj_size: If above 0, h′ is projected to this size, which replaces H in output and h.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (T, N, input_size), or (T, input_size) for one sequence.
        Output: (output, (h, c)), where output is (T, N, D · H), and h and c are each
            (D · num_layers, N, H).
    """

    mode = "LSTM"


class GRU(RNNBase):
    """A gated recurrent unit layer. An update gate z mixes the old state with a candidate n.

        r_x, z_x, n_x = the three parts of W_ih x + b_ih
        r_h, z_h, n_h = the three parts of W_hh h + b_hh
        r = σ(r_x + r_h)    z = σ(z_x + z_h)    n = tanh(n_x + r · n_h)
        h′ = (1 − z) · n + z · h

    Args:
        input_size: The number of features in a step of the input.
        hidden_size: The number of features in the hidden state, H.
        num_layers: How many layers are stacked. Each reads the outputs of the one below.
        bias: Whether to learn the biases.
        batch_first: Whether the input and the output are (N, T, …) instead of (T, N, …).
        dropout: The dropout probability between layers, in training.
        bidirectional: Whether each layer also reads the sequence backward. D is then 2, else 1.
        proj_size: Must be 0. Only an LSTM has a projection.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (T, N, input_size), or (T, input_size) for one sequence.
        Output: (output, h), where output is (T, N, D · H) and h is (D · num_layers, N, H).
    """

    mode = "GRU"
