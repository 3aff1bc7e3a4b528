"""Recurrences. Each function runs one layer in one direction over a whole sequence.

They take an input (T, N, C) and a state of (N, H) tensors, and return the hidden state of every
step, (T, N, H), and the last state. The input's part of the gates does not depend on the state,
so one product gives it for all steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from engine.autograd.fused import Fused
from engine.autograd.op import with_settings
from engine.autograd.tracing import traceable
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.kernels.recurrent import Unrolled
from engine.ops.assembly import cat, stack
from engine.ops.products import check_same_dtype, linear

if TYPE_CHECKING:
    from engine import Tensor

State: TypeAlias = "tuple[Tensor, ...]"
"""(h,), or (h, c) for an LSTM."""


class Weights(NamedTuple):
    """The weights from the input (ih) and the hidden state (hh) to the gates, which are stacked."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None = None
    bias_hh: Tensor | None = None
    weight_hr: Tensor | None = None
    """The projection of an LSTM that has a `proj_size`."""


Recurrence: TypeAlias = "Callable[[Tensor, State, Weights], tuple[Tensor, State]]"


def rnn(input: Tensor, state: State, weights: Weights, relu: bool = False) -> tuple[Tensor, State]:
    """A plain RNN: h′ = tanh(Wᵢ x + bᵢ + Wₕ h + bₕ), or with ReLU in place of tanh."""
    (h,), outputs = state, []
    for from_input in linear(input, weights.weight_ih, weights.bias_ih):
        total = from_input + linear(h, weights.weight_hh, weights.bias_hh)
        h = total.relu() if relu else total.tanh()
        outputs.append(h)
    return stack(outputs), (h,)


def lstm(input: Tensor, state: State, weights: Weights) -> tuple[Tensor, State]:
    """An LSTM. With its input, forget, cell and output gates (i, f, g, o) = Wᵢ x + bᵢ + Wₕ h + bₕ:

    c′ = σ(f) c + σ(i) tanh(g)
    h′ = σ(o) tanh(c′)
    """
    (h, c), outputs = state, []
    for from_input in linear(input, weights.weight_ih, weights.bias_ih):
        i, f, g, o = (from_input + linear(h, weights.weight_hh, weights.bias_hh)).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        if weights.weight_hr is not None:
            h = linear(h, weights.weight_hr)
        outputs.append(h)
    return stack(outputs), (h, c)


def gru(input: Tensor, state: State, weights: Weights) -> tuple[Tensor, State]:
    """A GRU. With its gates (rᵢ, zᵢ, nᵢ) = Wᵢ x + bᵢ and (rₕ, zₕ, nₕ) = Wₕ h + bₕ:

    n = tanh(nᵢ + σ(rᵢ + rₕ) nₕ)
    h′ = n + σ(zᵢ + zₕ) (h − n)
    """
    (h,), outputs = state, []
    for from_input in linear(input, weights.weight_ih, weights.bias_ih):
        r_i, z_i, n_i = from_input.chunk(3, -1)
        r_h, z_h, n_h = linear(h, weights.weight_hh, weights.bias_hh).chunk(3, -1)
        n = (n_i + (r_i + r_h).sigmoid() * n_h).tanh()
        h = n + (z_i + z_h).sigmoid() * (h - n)
        outputs.append(h)
    return stack(outputs), (h,)


_IMPLEMENTATIONS: dict[str, tuple[Recurrence, str]] = {
    "RNN_TANH": (rnn, "Elman"),
    "RNN_RELU": (partial(rnn, relu=True), "ElmanRelu"),
    "LSTM": (lstm, "Lstm"),
    "GRU": (gru, "Gru"),
}
"""Each kind's definition, and the name of its kernel's class."""


@with_settings
class Recurrent(Fused):
    """A whole sequence as one op. It gives h at every step and then, for an LSTM, the last c."""

    kind: str

    def definition(self, input: Tensor, h: Tensor, c: Tensor | None, *weights: Tensor) -> Tensor:
        outputs, last = _IMPLEMENTATIONS[self.kind][0](
            input, (h,) if c is None else (h, c), Weights(*weights)
        )
        return outputs if c is None else cat([outputs, last[1][None]])

    def forward(self, xp: ArrayModule, *arrays: Array) -> Array:
        check_same_dtype(*arrays)
        self._check_shapes(*arrays)
        kernels = choice.recurrent(self.kind, arrays[0], arrays[4])
        self.memo = getattr(kernels, _IMPLEMENTATIONS[self.kind][1])(*arrays)
        return self.memo.outputs()

    def _check_shapes(self, x: Array, h: Array, c: Array, *weights: Array) -> None:
        """A layer has checked its input, but its weights may have been replaced."""
        size = h.shape[-1]
        rows = size * {"LSTM": 4, "GRU": 3}.get(self.kind, 1)
        expected = (rows, x.shape[-1]), (rows, size), (rows,), (rows,)
        for name, weight, shape in zip(Weights._fields, weights, expected, strict=False):
            if weight is not None and weight.shape != shape:
                raise ValueError(f"{name} must be {shape}, not {weight.shape}.")

    def gradients(self, dy: Array) -> Sequence[Array]:
        sequence: Unrolled = self.saved_memo()
        return sequence.gradients(dy, self.array(3), self.array(4), self.needs(0))


@traceable
def run_recurrence(
    kind: str, input: Tensor, state: State, weights: Weights
) -> tuple[Tensor, State]:
    """Compute the same as `rnn`, `lstm` or `gru`, with the fused op where it applies."""
    if weights.weight_hr is not None or not input.numel():
        return _IMPLEMENTATIONS[kind][0](input, state, weights)
    packed = Recurrent(kind)(input, state[0], state[1] if kind == "LSTM" else None, *weights[:4])
    # Copies, so that a write to the last state does not show in the outputs.
    if kind == "LSTM":
        return packed[:-1].clone(), (packed[-2].clone(), packed[-1].clone())
    return packed, (packed[-1].clone(),)


def run_over_batch(
    kind: str, input: Tensor, state: State, weights: Weights, reverse: bool
) -> tuple[Tensor, State]:
    """Run over (T, N, C) from the first step, or with `reverse` from the last."""
    output, state = run_recurrence(kind, input.flip(0) if reverse else input, state, weights)
    return output.flip(0) if reverse else output, state


def run_over_packed(
    kind: str, batch_sizes: list[int], data: Tensor, state: State, weights: Weights, reverse: bool
) -> tuple[Tensor, State]:
    """Run over packed sequences, (total length, C). See `nn/utils/rnn.py` for their layout.

    A stretch of steps in which no sequence ends is an ordinary batch of the longest sequences. The
    others keep their states meanwhile.
    """
    stretches = [(len(list(steps)), size) for size, steps in groupby(batch_sizes)]
    parts = data.split([steps * size for steps, size in stretches])
    batches = [part.unflatten(0, shape) for part, shape in zip(parts, stretches, strict=True)]
    outputs, order = [], -1 if reverse else 1
    for batch in batches[::order]:
        size = batch.shape[1]
        active = tuple(tensor[:size] for tensor in state)
        output, active = run_over_batch(kind, batch, active, weights, reverse)
        state = tuple(cat([new, old[size:]]) for new, old in zip(active, state, strict=True))
        outputs.append(output.flatten(0, 1))
    return cat(outputs[::order]), state
