"""One recurrent layer over a whole sequence, and backpropagation through its time steps.

Only what depends on the previous step is inside the loops. Everything else is done for all steps
at once, before or after. Arrays are batch-last, (T, features, N), so that at each step every gate
is one contiguous block. The formulas are in `ops/recurrent.py`.
"""

from typing import NamedTuple

from engine import backend, threads
from engine.backend import Array
from engine.kernels.primitives import gate, product


class Backward(NamedTuple):
    inputs: Array
    """The gradient of W_ih x + b_ih at each step."""
    hidden: Array
    """The gradient of W_hh h + b_hh at each step."""
    h: Array
    c: Array = None


class Unrolled:
    """Runs the forward pass when it is made, and keeps what the backward pass needs.

    `joined[t]` stacks x at step t, a row of ones, and the h before that step. One product with the
    weights and the bias side by side then gives all the gates.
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

    def backward(self, dy: Array, back: Array) -> Backward:
        """`back` is the transpose of W_hh."""
        raise NotImplementedError

    def split(self, gates: Array) -> Array:
        """(T, G·H, N) seen as (G, T, H, N)."""
        return gates.reshape(self.steps, -1, *self.states.shape[1:]).swapaxes(0, 1)

    def gradients(self, dy: Array, w_ih: Array, w_hh: Array, for_x: bool) -> list[Array]:
        """For the constructor's arguments, given the gradient of `states[1:]` as (T, N, H)."""
        with threads.blas_threads(1):
            found = self.backward(dy.transpose(0, 2, 1).copy(), w_hh.T.copy())
        inputs, joined = _columns(found.inputs), _columns(self.joined[: self.steps])
        if found.hidden is found.inputs:
            both = product(inputs, joined.T)
            of_x, of_h = both[:, : self.inputs + 1], both[:, self.inputs :]
        else:
            of_x = product(inputs, joined[: self.inputs + 1].T)
            of_h = product(_columns(found.hidden), joined[self.inputs :].T)
        return [
            product(inputs.T, w_ih).reshape(self.steps, dy.shape[1], -1) if for_x else None,
            found.h.T,
            None if found.c is None else found.c.T,
            *(part.copy() for part in (of_x[:, :-1], of_h[:, 1:], of_x[:, -1], of_h[:, 0])),
        ]


def _columns(steps: Array) -> Array:
    """(T, features, N) as a matrix with a column for each step of each sample."""
    return steps.swapaxes(0, 1).reshape(steps.shape[1], -1)


class Elman(Unrolled):
    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        weights = self.xp.concatenate([w_ih, b_ih + b_hh, w_hh], 1)
        for joined, h in zip(self.joined, self.states[1:], strict=False):
            self.activate(weights.dot(joined), h)

    def activate(self, z: Array, out: Array) -> None:
        self.xp.tanh(z, out=out)

    def chain(self, dh: Array, h: Array, out: Array) -> None:
        self.xp.multiply(dh, 1 - h * h, out=out)

    def backward(self, dy: Array, back: Array) -> Backward:
        dz, dh = self.xp.empty_like(dy), self.xp.zeros_like(dy[0])
        for step, direct, h in zip(dz[::-1], dy[::-1], self.states[:0:-1], strict=True):
            dh += direct
            self.chain(dh, h, step)
            dh = back.dot(step)
        return Backward(dz, dz, dh)


class ElmanRelu(Elman):
    def activate(self, z: Array, out: Array) -> None:
        self.xp.maximum(z, 0, out=out)

    def chain(self, dh: Array, h: Array, out: Array) -> None:
        gate(dh, ~(h <= 0), out)


class Lstm(Unrolled):
    extra_steps = 1

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        xp, (_, size, count) = self.xp, self.states.shape
        self.gates = xp.empty((self.steps, 4 * size, count), w_ih.dtype)
        self.cells = xp.empty((self.steps + 1, size, count), w_ih.dtype)
        self.cells[0], self.squashed = c.T, xp.empty_like(self.cells[1:])
        # σ(z) = ½ tanh(z / 2) + ½, so one tanh serves all four gates.
        gain = xp.full(self.gates.shape[1:], 0.5, w_ih.dtype)
        gain[2 * size : 3 * size] = 1
        offset, weights = 1 - gain, xp.concatenate([w_ih, b_ih + b_hh, w_hh], 1)
        weights *= gain[:, :1]
        c, written = self.cells[0], (self.cells[1:], self.squashed, self.states[1:])
        steps = zip(self.joined, self.gates, *self.split(self.gates), *written, strict=False)
        for joined, z, i, f, g, o, cell, squashed, h in steps:
            xp.tanh(xp.matmul(weights, joined, out=z), out=z)
            z *= gain
            z += offset
            c = xp.multiply(f, c, out=cell)
            c += i * g
            xp.multiply(o, xp.tanh(c, out=squashed), out=h)
        self.states[-1] = c

    def backward(self, dy: Array, back: Array) -> Backward:
        xp, (i, f, g, o) = self.xp, self.split(self.gates)
        # Each gate's gradient is a factor that is known already, times that step's dc or dh.
        dz = 1 - self.gates
        dz *= self.gates
        di, df, dg, do = parts = self.split(dz)
        di *= g
        df *= self.cells[:-1]
        xp.multiply(1 - g * g, i, out=dg)
        do *= self.squashed
        through = o - self.states[1:-1] * self.squashed  # o (1 − tanh² c)
        dh, dc = xp.zeros_like(dy[0]), dy[-1].copy()
        steps = (each[::-1] for each in (dy[:-1], through, f, parts[:3].swapaxes(0, 1), do, dz))
        for direct, h_to_c, forget, of_c, of_h, step in zip(*steps, strict=True):
            dh += direct
            dc += dh * h_to_c
            of_c *= dc
            of_h *= dh
            dc *= forget
            dh = back @ step
        return Backward(dz, dz, dh, dc)


class Gru(Unrolled):
    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        xp, h, two = self.xp, self.states, 2 * self.size
        self.gates = xp.concatenate([w_ih, b_ih], 1) @ self.joined[:-1, : self.inputs + 1]
        self.recalled, weights = xp.empty_like(self.gates), xp.concatenate([b_hh, w_hh], 1)
        r, z, n = self.split(self.gates)
        for t, (gates, recalled) in enumerate(zip(self.gates, self.recalled, strict=True)):
            xp.matmul(weights, self.joined[t, self.inputs :], out=recalled)
            both, new = gates[:two], n[t]
            both += recalled[:two]
            both *= 0.5
            xp.tanh(both, out=both)
            both *= 0.5
            both += 0.5
            new += r[t] * recalled[two:]
            xp.tanh(new, out=new)
            xp.add(new, z[t] * (h[t] - new), out=h[t + 1])

    def backward(self, dy: Array, back: Array) -> Backward:
        xp, (r, z, n) = self.xp, self.split(self.gates)
        # Each gate's gradient is a factor that is known already, times that step's dh.
        hidden, of_new = xp.empty_like(self.gates), (1 - z) * (1 - n * n)
        dr, dz, dn = parts = self.split(hidden)
        xp.multiply(of_new, r, out=dn)
        xp.multiply(dn * (1 - r), self.split(self.recalled)[2], out=dr)
        xp.multiply(self.states[:-1] - n, z * (1 - z), out=dz)
        dh = xp.zeros_like(dy[0])
        for t in reversed(range(self.steps)):
            dh += dy[t]
            step, new = parts[:, t], of_new[t]
            step *= dh
            new *= dh
            dh *= z[t]
            dh += back @ hidden[t]
        return Backward(xp.concatenate([hidden[:, : 2 * self.size], of_new], 1), hidden, dh)
