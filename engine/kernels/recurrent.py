"""One recurrent layer over a whole sequence, and backpropagation through its time steps.

Only what depends on the previous step is inside the loops. Everything else is done for all steps
at once, before or after. Arrays are batch-last, (T, features, N), so that at each step every gate
is one contiguous block. The formulas are in `ops/layers/recurrent.py`.
"""

from typing import NamedTuple

from engine import backend, threads
from engine.backend import Array
from engine.kernels.primitives import product, zero_unless


class GateGradients(NamedTuple):
    """What the backward loop finds: the gates' gradients, and those of the initial h and c."""

    inputs: Array
    """The gradient of W_ih x + b_ih at each step."""
    hidden: Array
    """The gradient of W_hh h + b_hh at each step."""
    h: Array
    c: Array = None


class Unrolled:
    """A recurrent layer, unrolled in time. Its constructor runs the forward pass.

    It keeps what the backward pass needs. `joined[t]` stacks x at step t, a row of ones, and the h
    before that step. One product with the weights and the bias side by side then gives all the
    gates.
    """

    extra_steps = 0

    def __init__(
        self, x: Array, h: Array, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array
    ) -> None:
        xp = self.xp = backend.module_of(x)
        (self.steps, count, self.inputs), self.size = x.shape, w_hh.shape[1]
        rows = self.inputs + 1 + self.size
        self.joined = xp.empty((self.steps + 1 + self.extra_steps, rows, count), x.dtype)
        self.joined[: self.steps, : self.inputs] = x.transpose(0, 2, 1)
        self.joined[:, self.inputs] = 1
        self.states = self.joined[:, self.inputs + 1 :]
        """h after each number of steps. An LSTM has one more at the end, for its last c."""
        self.states[0] = h.T
        if b_ih is None:
            b_ih = b_hh = xp.zeros(len(w_ih), x.dtype)
        with threads.blas_threads(1):
            self.forward(c, w_ih, w_hh, b_ih[:, None], b_hh[:, None])

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        raise NotImplementedError

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        """Run back through the steps. `w_hh_t` is the transpose of W_hh."""
        raise NotImplementedError

    def outputs(self) -> Array:
        """A new array of `states[1:]`, as (T, N, H)."""
        return self.states[1:].transpose(0, 2, 1).copy()

    def split(self, gates: Array) -> Array:
        """View (T, G·H, N) as (G, T, H, N): one array for each gate."""
        return gates.reshape(self.steps, -1, *self.states.shape[1:]).swapaxes(0, 1)

    def gradients(self, dy: Array, w_ih: Array, w_hh: Array, needs_dx: bool) -> list[Array]:
        """The gradients of the constructor's arguments, given that of `outputs()`."""
        with threads.blas_threads(1):
            grads = self.backward(dy.transpose(0, 2, 1).copy(), w_hh.T.copy())
        inputs, joined = _columns(grads.inputs), _columns(self.joined[: self.steps])
        if grads.hidden is grads.inputs:
            dw = product(inputs, joined.T)
            dw_x, dw_h = dw[:, : self.inputs + 1], dw[:, self.inputs :]
        else:
            dw_x = product(inputs, joined[: self.inputs + 1].T)
            dw_h = product(_columns(grads.hidden), joined[self.inputs :].T)
        return [
            product(inputs.T, w_ih).reshape(self.steps, dy.shape[1], -1) if needs_dx else None,
            grads.h.T,
            None if grads.c is None else grads.c.T,
            *(part.copy() for part in (dw_x[:, :-1], dw_h[:, 1:], dw_x[:, -1], dw_h[:, 0])),
        ]


def _columns(steps: Array) -> Array:
    """(T, features, N) as a matrix with a column for each step of each sample."""
    return steps.swapaxes(0, 1).reshape(steps.shape[1], -1)


class Elman(Unrolled):
    """A plain RNN with tanh."""

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        weights = self.xp.concatenate([w_ih, b_ih + b_hh, w_hh], 1)
        for joined, h in zip(self.joined, self.states[1:], strict=False):
            self.activate(weights.dot(joined), h)

    def activate(self, z: Array, out: Array) -> None:
        self.xp.tanh(z, out=out)

    def activation_gradient(self, dh: Array, h: Array, out: Array) -> None:
        self.xp.multiply(dh, 1 - h * h, out=out)

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        dz, dh = self.xp.empty_like(dy), self.xp.zeros_like(dy[0])
        for step, dy_step, h in zip(dz[::-1], dy[::-1], self.states[:0:-1], strict=True):
            dh += dy_step
            self.activation_gradient(dh, h, step)
            dh = w_hh_t.dot(step)
        return GateGradients(dz, dz, dh)


class ElmanRelu(Elman):
    """A plain RNN with ReLU."""

    def activate(self, z: Array, out: Array) -> None:
        self.xp.maximum(z, 0, out=out)

    def activation_gradient(self, dh: Array, h: Array, out: Array) -> None:
        zero_unless(dh, ~(h <= 0), out)


class Lstm(Unrolled):
    """An LSTM, whose gates lie in the order input, forget, cell, output."""

    extra_steps = 1

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        xp, (_, size, count) = self.xp, self.states.shape
        self.gates = xp.empty((self.steps, 4 * size, count), w_ih.dtype)
        self.cells = xp.empty((self.steps + 1, size, count), w_ih.dtype)
        self.cells[0], self.tanh_c = c.T, xp.empty_like(self.cells[1:])
        # σ(z) = ½ tanh(z / 2) + ½, so one tanh serves all four gates.
        gain = xp.full(self.gates.shape[1:], 0.5, w_ih.dtype)
        gain[2 * size : 3 * size] = 1
        offset, weights = 1 - gain, xp.concatenate([w_ih, b_ih + b_hh, w_hh], 1)
        weights *= gain[:, :1]
        c, written = self.cells[0], (self.cells[1:], self.tanh_c, self.states[1:])
        steps = zip(self.joined, self.gates, *self.split(self.gates), *written, strict=False)
        for joined, z, i, f, g, o, cell, tanh_c, h in steps:
            xp.tanh(xp.matmul(weights, joined, out=z), out=z)
            z *= gain
            z += offset
            c = xp.multiply(f, c, out=cell)
            c += i * g
            xp.multiply(o, xp.tanh(c, out=tanh_c), out=h)
        self.states[-1] = c

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        xp, (i, f, g, o) = self.xp, self.split(self.gates)
        # Each gate's gradient is a factor that is known already, times that step's dc or dh.
        dz = 1 - self.gates
        dz *= self.gates
        di, df, dg, do = parts = self.split(dz)
        di *= g
        df *= self.cells[:-1]
        xp.multiply(1 - g * g, i, out=dg)
        do *= self.tanh_c
        dc_by_dh = o - self.states[1:-1] * self.tanh_c  # o (1 − tanh² c)
        dh, dc = xp.zeros_like(dy[0]), dy[-1].copy()
        steps = (array[::-1] for array in (dy[:-1], dc_by_dh, f, parts[:3].swapaxes(0, 1), do, dz))
        for dy_step, dc_by_dh_step, forget, d_ifg, d_o, step in zip(*steps, strict=True):
            dh += dy_step
            dc += dh * dc_by_dh_step
            d_ifg *= dc
            d_o *= dh
            dc *= forget
            dh = w_hh_t @ step
        return GateGradients(dz, dz, dh, dc)


class Gru(Unrolled):
    """A GRU, whose gates lie in the order reset, update, new."""

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        xp, h, n_start = self.xp, self.states, 2 * self.size
        self.gates = xp.concatenate([w_ih, b_ih], 1) @ self.joined[:-1, : self.inputs + 1]
        self.hidden_gates, weights = xp.empty_like(self.gates), xp.concatenate([b_hh, w_hh], 1)
        r, z, n = self.split(self.gates)
        for t, (gates, hidden_gates) in enumerate(zip(self.gates, self.hidden_gates, strict=True)):
            xp.matmul(weights, self.joined[t, self.inputs :], out=hidden_gates)
            r_and_z, new = gates[:n_start], n[t]
            r_and_z += hidden_gates[:n_start]
            r_and_z *= 0.5
            xp.tanh(r_and_z, out=r_and_z)
            r_and_z *= 0.5
            r_and_z += 0.5
            new += r[t] * hidden_gates[n_start:]
            xp.tanh(new, out=new)
            xp.add(new, z[t] * (h[t] - new), out=h[t + 1])

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        xp, (r, z, n) = self.xp, self.split(self.gates)
        # Each gate's gradient is a factor that is known already, times that step's dh.
        hidden, dn_input = xp.empty_like(self.gates), (1 - z) * (1 - n * n)
        dr, dz, dn = parts = self.split(hidden)
        xp.multiply(dn_input, r, out=dn)
        xp.multiply(dn * (1 - r), self.split(self.hidden_gates)[2], out=dr)
        xp.multiply(self.states[:-1] - n, z * (1 - z), out=dz)
        dh = xp.zeros_like(dy[0])
        for t in reversed(range(self.steps)):
            dh += dy[t]
            step, new = parts[:, t], dn_input[t]
            step *= dh
            new *= dh
            dh *= z[t]
            dh += w_hh_t @ hidden[t]
        return GateGradients(xp.concatenate([hidden[:, : 2 * self.size], dn_input], 1), hidden, dh)
