import numpy as np
import pytest
import torch

import engine
from engine import nn
from tests.engine.oracle import array_of, assert_same
from tests.engine.table.notation import lines


def filled(call, shape):
    for t in (engine, torch):
        t.manual_seed(0)
        x = t.nn.Parameter(t.full(shape, 9.0))
        assert eval(f"t.nn.init.{call}") is x
        assert x.is_leaf and x.requires_grad
        yield x


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        *((call, (3, 2)) for call in ("zeros_(x)", "ones_(x)", "constant_(x, 0.3)", "eye_(x)")),
        ("dirac_(x)", (2, 3, 4)),
        ("dirac_(x, 2)", (6, 2, 3, 2)),
        ("orthogonal_(x)", (0, 3)),
        ("xavier_uniform_(x)", (0, 3)),
    ],
)
def test_fixed_values_are_pytorchs(call, shape):
    assert_same(*filled(call, shape))


@pytest.mark.parametrize(
    "call",
    lines("""
    uniform_(x); uniform_(x, -3, 1); normal_(x); normal_(x, 2, 0.1); trunc_normal_(x, std=0.02)
    trunc_normal_(x, 1, 2, 0, 5); trunc_normal_(x, 0, 1, 1.5, 3); xavier_uniform_(x)
    xavier_uniform_(x, 2); xavier_normal_(x, gain=3); kaiming_uniform_(x); kaiming_uniform_(x, 2)
    kaiming_normal_(x, mode="fan_out", nonlinearity="relu"); kaiming_normal_(x, 1, "fan_in", "tanh")
    orthogonal_(x, 2)
    """),
)
def test_random_values_have_pytorchs_distribution(call):
    ours, theirs = map(array_of, filled(call, (400, 50, 3, 2)))
    levels = np.linspace(0.01, 0.99, 15)
    quantiles = (np.quantile(values, levels) for values in (ours, theirs))
    np.testing.assert_allclose(*quantiles, atol=0.04 * theirs.std())
    assert ours.dtype == theirs.dtype


def test_gains_are_pytorchs():
    names = ["linear", "conv2d", "conv_transpose1d", "sigmoid", "tanh", "relu", "selu"]
    for case in [*zip(names), ("leaky_relu",), ("leaky_relu", 0.2), ("leaky_relu", 0)]:
        assert nn.init.calculate_gain(*case) == torch.nn.init.calculate_gain(*case)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (4, 2, 2)])
def test_orthogonal_rows_or_columns(shape):
    x = nn.init.orthogonal_(engine.empty(shape), 2).flatten(1).numpy()
    gram = x @ x.T if len(x) < x.shape[1] else x.T @ x
    np.testing.assert_allclose(gram, 4 * np.eye(len(gram)), atol=1e-5)


def test_sparse_zeroes_a_fraction_of_each_column():
    zero = nn.init.sparse_(engine.empty(10, 50), 0.25) == 0
    assert zero.sum(0).tolist() == [3] * 50
    assert not zero.all(1).any()


def test_a_truncated_normal_can_lie_far_out():
    x = nn.init.trunc_normal_(engine.empty(1000), a=10, b=11)
    assert x.min() >= 10 and x.mean().item() == pytest.approx(10.1, abs=0.01)


def test_a_generator_leaves_the_global_stream_alone():
    before = engine.get_rng_state()
    a, b = (nn.init.kaiming_normal_(engine.empty(3, 3), generator=engine.Generator()) for _ in "ab")
    assert engine.equal(a, b) and engine.equal(before, engine.get_rng_state())


def test_fans_are_counted_as_pytorch_counts_them():
    assert nn.init._calculate_fan_in_and_fan_out(engine.empty(6, 4, 3, 2)) == (24, 36)
