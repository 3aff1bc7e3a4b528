"""`kernels/recurrent.py` for a GPU. Each time step, either way, is a product and one launch."""

from engine.backend import Array, ArrayModule
from engine.kernels import recurrent
from engine.kernels.fusion import one_kernel
from engine.kernels.recurrent import GateGradients, Unrolled


def _sigmoid(xp: ArrayModule, z: Array) -> Array:
    return 1 / (1 + xp.exp(-z))


@one_kernel
def _tanh_step_back(xp: ArrayModule, dz: Array, dh: Array, dy: Array, h: Array) -> None:
    dz[...] = (dh + dy) * (1 - h * h)


@one_kernel
def _relu_step_back(xp: ArrayModule, dz: Array, dh: Array, dy: Array, h: Array) -> None:
    dz[...] = xp.where(h <= 0, 0, dh + dy)


class Elman(recurrent.Elman):
    """A plain RNN with tanh."""

    step_back = staticmethod(_tanh_step_back)

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        dz, dh = self.xp.empty_like(dy), self.xp.zeros_like(dy[0])
        for t in reversed(range(self.steps)):
            self.step_back(dz[t], dh, dy[t], self.states[t + 1])
            dh = w_hh_t.dot(dz[t])
        return GateGradients(dz, dz, dh)


class ElmanRelu(Elman, recurrent.ElmanRelu):
    """A plain RNN with ReLU."""

    step_back = staticmethod(_relu_step_back)


@one_kernel
def _lstm_step(
    xp: ArrayModule, i: Array, f: Array, g: Array, o: Array, old_c: Array, c: Array, h: Array
) -> None:
    """Activate the gates in place, and write the new state."""
    for gate in (i, f, o):
        gate[...] = _sigmoid(xp, gate)
    g[...] = xp.tanh(g)
    c[...] = f * old_c + i * g
    h[...] = o * xp.tanh(c)


@one_kernel
def _lstm_step_back(
    xp: ArrayModule, di: Array, df: Array, dg: Array, do: Array, i: Array, f: Array, g: Array,
    o: Array, old_c: Array, c: Array, dc: Array, dh: Array, dy: Array,
) -> None:  # fmt: skip
    """Write the gradients of the gates before activation, and take dc back by one step."""
    dh, tanh_c = dh + dy, xp.tanh(c)
    dc += dh * o * (1 - tanh_c * tanh_c)
    di[...] = dc * g * i * (1 - i)
    df[...] = dc * old_c * f * (1 - f)
    dg[...] = dc * i * (1 - g * g)
    do[...] = dh * tanh_c * o * (1 - o)
    dc *= f


class Lstm(Unrolled):
    """An LSTM, whose gates lie in the order input, forget, cell, output."""

    extra_steps = 1

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        xp, (_, size, count) = self.xp, self.states.shape
        self.gates = xp.empty((self.steps, 4 * size, count), w_ih.dtype)
        cells = self.cells = xp.empty((self.steps + 1, size, count), w_ih.dtype)
        cells[0] = c.T
        weights, gates = xp.concatenate([w_ih, b_ih + b_hh, w_hh], 1), self.split(self.gates)
        for t in range(self.steps):
            xp.matmul(weights, self.joined[t], out=self.gates[t])
            _lstm_step(*gates[:, t], cells[t], cells[t + 1], self.states[t + 1])
        self.states[-1] = cells[-1]

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        dz, dh, dc = self.xp.empty_like(self.gates), self.xp.zeros_like(dy[0]), dy[-1].copy()
        parts, gates = self.split(dz), self.split(self.gates)
        for t in reversed(range(self.steps)):
            _lstm_step_back(*parts[:, t], *gates[:, t], *self.cells[t : t + 2], dc, dh, dy[t])
            dh = w_hh_t.dot(dz[t])
        return GateGradients(dz, dz, dh, dc)


@one_kernel
def _gru_step(
    xp: ArrayModule, r: Array, z: Array, n: Array, r_h: Array, z_h: Array, n_h: Array,
    old_h: Array, h: Array,
) -> None:  # fmt: skip
    """Turn the input's part of each gate into the whole gate, and write the new state."""
    r[...] = _sigmoid(xp, r + r_h)
    z[...] = _sigmoid(xp, z + z_h)
    n[...] = xp.tanh(n + r * n_h)
    h[...] = n + z * (old_h - n)


@one_kernel
def _gru_step_back(
    xp: ArrayModule, dr: Array, dz: Array, dn: Array, dr_h: Array, dz_h: Array, dn_h: Array,
    r: Array, z: Array, n: Array, n_h: Array, old_h: Array, dh: Array, via_gates: Array, dy: Array,
) -> None:  # fmt: skip
    """Write the gradients of both parts of each gate. `dh` keeps what bypasses the gates."""
    dh += via_gates + dy
    dn[...] = dh * (1 - z) * (1 - n * n)
    dn_h[...] = dn * r
    dr[...] = dr_h[...] = dn_h * n_h * (1 - r)
    dz[...] = dz_h[...] = dh * (old_h - n) * z * (1 - z)
    dh *= z


class Gru(Unrolled):
    """A GRU, whose gates lie in the order reset, update, new."""

    def forward(self, c: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> None:
        xp = self.xp
        self.gates = xp.concatenate([w_ih, b_ih], 1) @ self.joined[:-1, : self.inputs + 1]
        self.hidden_gates, weights = xp.empty_like(self.gates), xp.concatenate([b_hh, w_hh], 1)
        gates, hidden_gates = self.split(self.gates), self.split(self.hidden_gates)
        for t in range(self.steps):
            xp.matmul(weights, self.joined[t, self.inputs :], out=self.hidden_gates[t])
            _gru_step(*gates[:, t], *hidden_gates[:, t], *self.states[t : t + 2])

    def backward(self, dy: Array, w_hh_t: Array) -> GateGradients:
        inputs, hidden = self.xp.empty_like(self.gates), self.xp.empty_like(self.gates)
        dh, via_gates = self.xp.zeros_like(dy[0]), self.xp.zeros_like(dy[0])
        gates, n_h = self.split(self.gates), self.split(self.hidden_gates)[2]
        d_inputs, d_hidden = self.split(inputs), self.split(hidden)
        for t in reversed(range(self.steps)):
            saved = *gates[:, t], n_h[t], self.states[t]
            _gru_step_back(*d_inputs[:, t], *d_hidden[:, t], *saved, dh, via_gates, dy[t])
            via_gates = w_hh_t.dot(hidden[t])
        return GateGradients(inputs, hidden, dh + via_gates)
