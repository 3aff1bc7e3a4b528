"""Optimizers, distributions, Jacobians and checkpoints on the GPU, against PyTorch on the CPU."""

import pytest
import torch

import engine
from engine.utils.checkpoint import checkpoint
from tests.engine import test_distributions as distributions
from tests.engine.oracle import assert_same


def on_both(run, gpu):
    for ours, theirs in zip(run(engine, gpu), run(torch, "cpu"), strict=True):
        assert ours.is_cuda
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    "constructor",
    [
        "Adadelta(p, weight_decay=0.1)", "Adamax(p, 0.1, weight_decay=0.1)",
        "NAdam(p, 0.1, weight_decay=0.1)", "RAdam(p, 0.1, (0.9, 0.9), 1e-8, 0.1, True)",
        "LBFGS(p, 0.1, 2)", "LBFGS(p, 0.1, 1, 5, line_search_fn='strong_wolfe')",
    ],
)  # fmt: skip
def test_optimizer_agrees_with_pytorch(gpu, constructor):
    def train(t, device):
        values = ([1.0, -2.0, 3.0], 0.5)
        p = [t.tensor(x, dtype=t.float64, device=device, requires_grad=True) for x in values]
        optimizer = eval(constructor, vars(t.optim) | {"p": p})

        def closure():
            optimizer.zero_grad()
            (loss := ((p[0] * p[1]).sin() + p[0] ** 2).sum()).backward()
            return loss

        for _ in range(7):
            optimizer.step(closure)
            optimizer.load_state_dict(optimizer.state_dict())
        return p

    on_both(train, gpu)


@pytest.mark.slow
@pytest.mark.parametrize("distribution", distributions.DISTRIBUTIONS)
def test_distribution_agrees_with_pytorch(gpu, distribution):
    for query in distributions.QUERIES:
        distributions.compare(f"(lambda d: {query})({distribution})", "float32", gpu)


@pytest.mark.parametrize("pair", distributions.PAIRS)
def test_kl_divergence_agrees_with_pytorch(gpu, pair):
    distributions.compare(f"kl_divergence({pair})", "float64", gpu)


def test_jacobians_and_their_products_agree_with_pytorch(gpu):
    def run(t, device):
        A, x = t.autograd.functional, t.tensor([0.5, -1.0, 2.0], device=device)
        yield from A.jacobian(lambda x, y: x.softmax(0), (x, x))
        yield A.hessian(lambda x: x.logsumexp(0), x)
        yield from A.jvp(t.sin, x, x) + A.hvp(lambda x: (x**3).sum(), x, x)

    on_both(run, gpu)


def test_a_checkpoint_repeats_its_dropout(gpu):
    engine.manual_seed(0)
    x = engine.ones(32, device=gpu, requires_grad=True)
    y = checkpoint(engine.nn.Dropout(), x, use_reentrant=False)
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()
    assert set(y.tolist()) == {0, 2}
