"""Single steps of the recurrent layers."""

from functools import partial
from typing import Any, ClassVar

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn.module import changed_settings
from engine.nn.recurrent import _Recurrent, _rnn_mode, _unwrap_state
from engine.ops.layers.recurrent import run_recurrence


class RNNCellBase(_Recurrent):
    """The base of the cells, each of which computes one step of a recurrent layer."""

    _repr_defaults: ClassVar[dict[str, object]] = {"bias": True}

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", input_size, device, dtype)
        if not bias:
            self.register_parameter("bias_ih", None)
            self.register_parameter("bias_hh", None)
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        """Return the next state, given one step's input and the state `hx`, by default zeros."""
        self._check_input(input, (1, 2), "(N, C) or (C,)")
        state = self._initial_state(hx, input, input.shape[:-1])
        run, weights = partial(run_recurrence, self.mode), self._weights("")
        if input.ndim == 2:
            return _unwrap_state(run(input[None], state, weights)[1])
        _, state = run(input[None, None], tuple(tensor[None] for tensor in state), weights)
        return _unwrap_state(tuple(tensor[0] for tensor in state))

    def extra_repr(self) -> str:
        return (
            f"{self.input_size}, {self.hidden_size}{changed_settings(self, **self._repr_defaults)}"
        )


class RNNCell(RNNCellBase):
    """One step of an `RNN`.

        h′ = tanh(W_ih x + b_ih + W_hh h + b_hh)

    Args:
        input_size: The number of features in a step of the input.
        hidden_size: The number of features in the hidden state, H.
        bias: Whether to learn the biases.
        nonlinearity: "tanh" or "relu".
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, input_size) or (input_size,). Output: h′, (N, H) or (H,).
    """

    _repr_defaults: ClassVar = {"bias": True, "nonlinearity": "tanh"}

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        self.mode, self.nonlinearity = _rnn_mode(nonlinearity), nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)


class LSTMCell(RNNCellBase):
    """One step of an `LSTM`. Its state is the pair (h, c).

        i, f, g, o = the four parts of W_ih x + b_ih + W_hh h + b_hh
        c′ = σ(f) · c + σ(i) · tanh(g)
        h′ = σ(o) · tanh(c′)

    Args:
        input_size: The number of features in a step of the input.
        hidden_size: The number of features in the hidden state, H.
        bias: Whether to learn the biases.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, input_size) or (input_size,). Output: (h′, c′), each (N, H) or (H,).
    """

    mode = "LSTM"


class GRUCell(RNNCellBase):
    """One step of a `GRU`.

        r_x, z_x, n_x = the three parts of W_ih x + b_ih
        r_h, z_h, n_h = the three parts of W_hh h + b_hh
        r = σ(r_x + r_h)    z = σ(z_x + z_h)    n = tanh(n_x + r · n_h)
        h′ = (1 − z) · n + z · h

    Args:
        input_size: The number of features in a step of the input.
        hidden_size: The number of features in the hidden state, H.
        bias: Whether to learn the biases.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, input_size) or (input_size,). Output: h′, (N, H) or (H,).
    """

    mode = "GRU"
