"""What the op table does not reach in the GPU's own kernels."""

import numpy as np
import pytest
import torch

import engine
from engine.nn import functional as F
from engine.random import fast_seed
from tests.engine.oracle import assert_same


def results_and_gradients(t, device, expression, arrays):
    inputs = {name: t.tensor(x, device=device, requires_grad=True) for name, x in arrays.items()}
    y, *others = eval(f"[*{expression}]", {"F": t.nn.functional} | inputs)
    y.backward(t.arange(y.numel(), device=device).view(y.shape).to(y.dtype).sin())
    return [y, *others, *(x.grad for x in inputs.values())]


def assert_as_in_pytorch(gpu, expression, **arrays):
    ours = results_and_gradients(engine, gpu, expression, arrays)
    for a, b in zip(ours, results_and_gradients(torch, "cpu", expression, arrays), strict=True):
        assert_same(a, b)


@pytest.mark.parametrize("band_bytes", [1, 20_000, 2**28])
@pytest.mark.parametrize(
    "settings", ["1, 0, 1", "(2, 3), (3, 1), 1", "(3, 1), (0, 4), (2, 3)", "2, 2, 2"]
)
def test_convolution_in_bands_of_rows(gpu, monkeypatch, band_bytes, settings):
    monkeypatch.setattr("engine.kernels.gpu.convolution._BAND_BYTES", band_bytes)
    normal = np.random.default_rng(0).standard_normal
    x, w, b = normal((3, 4, 15, 11)), normal((6, 2, 3, 2)), normal(6)
    assert_as_in_pytorch(gpu, f"[F.conv2d(x, w, b, {settings}, 2)]", x=x, w=w, b=b)


@pytest.mark.parametrize("settings", ["2", "3, 2, 1", "(2, 3), 2, 1, (2, 1), True", "17, 1"])
def test_max_pooling_breaks_ties_as_pytorch_does(gpu, settings):
    choices, odds = [-np.inf, 0, 1, np.nan], [0.6, 0.2, 0.15, 0.05]
    x = np.random.default_rng(0).choice(choices, (2, 3, 17, 18), p=odds)
    assert_as_in_pytorch(gpu, f"F.max_pool2d(x, {settings}, return_indices=True)", x=x)


@pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])
def test_a_time_step_takes_two_launches_each_way(card, kind):
    def launches(steps):
        x, before = engine.ones(steps, 2, 3, device="cuda"), card.launches
        layer.zero_grad()
        layer(x)[0].sum().backward()
        return card.launches - before

    layer = getattr(engine.nn, kind)(3, 4, device="cuda")
    assert launches(15) - launches(5) == 4 * 10


def test_running_statistics_count_as_written(gpu):
    norm, x = engine.nn.BatchNorm1d(2, device=gpu), engine.eye(2, device=gpu, requires_grad=True)
    loss = (x * norm.running_var).sum()
    norm(x)
    with pytest.raises(RuntimeError, match=r"in.?place"):
        loss.backward()


@pytest.mark.parametrize("drawn_before", [0, 1])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (2,), (3,), (4,), (7, 11), (3, 20_001)])
def test_a_runs_dropout_is_the_same_on_both_devices(gpu, shape, drawn_before):
    def draw(device):
        fast_seed(5)
        engine.rand(drawn_before)  # An odd count leaves half a word over.
        masks = [F.dropout(engine.ones(shape, device=device), p) > 0 for p in (0.3, 0.9, 1)]
        return [mask.tolist() for mask in masks], engine.rand(3).tolist()

    with engine.random.fork_rng():
        assert draw(gpu) == draw("cpu")


def test_dropout_follows_the_seed_and_the_generators_state(gpu):
    def mask():
        return F.dropout(engine.ones(40_000, device=gpu), 0.25).cpu().numpy()

    engine.manual_seed(3)
    first, state, second = mask(), engine.get_rng_state(), mask()
    engine.set_rng_state(state)
    assert (mask() == second).all()
    engine.manual_seed(3)
    assert (mask() == first).all()
    assert np.unique(first).tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).mean() == pytest.approx(1 / 4, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(1 / 16, abs=0.01)


def test_channels_are_dropped_whole(gpu):
    engine.manual_seed(0)
    planes = F.dropout2d(engine.ones(8, 8, 3, 3, device=gpu)).flatten(2)
    assert set(planes.sum(2).flatten().tolist()) == {0, 18}


@pytest.mark.parametrize("seed", [engine.manual_seed, fast_seed])
def test_dropout_uploads_nothing_and_never_waits(card, seed):
    x, before = engine.ones(4, 4, 4, device="cuda"), (card.uploads, card.waits)
    with engine.random.fork_rng():
        seed(0)
        F.dropout(x), F.dropout1d(x), F.alpha_dropout(x, training=True)
    assert (card.uploads, card.waits) == before


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0.5, 1, 2, 3])
def test_simple_powers_are_as_in_pytorch_at_every_edge(gpu, exponent):
    x = [-np.inf, -3, -0.0, 0, 1e-3, 7, 1e15, np.inf, np.nan]
    assert_same(engine.tensor(x, device=gpu) ** exponent, torch.tensor(x) ** exponent, rtol=1e-6)


@pytest.mark.parametrize("dtype", [engine.float32, engine.float64])
@pytest.mark.parametrize(
    ("expression", "slope"), [("x.square()", 6), ("x**3", 27), ("x**-1", -1 / 9), ("x.norm()", 1)]
)
def test_simple_powers_avoid_the_general_pow(card, monkeypatch, expression, slope, dtype):
    monkeypatch.delattr(engine.backend.cupy, "power")
    x = engine.tensor([3.0], dtype=dtype, device="cuda", requires_grad=True)
    eval(expression).backward()
    assert x.grad.item() == pytest.approx(slope)
