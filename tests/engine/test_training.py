import gc
import tracemalloc

import numpy as np
import pytest
import torch

import engine
from tests.engine.models import MODELS, mlp, steps
from tests.engine.oracle import assert_same


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_agrees_with_pytorch_after_100_steps(model):
    torch.manual_seed(0)
    (ours, *our_rest), (theirs, *their_rest) = model(engine), model(torch)
    start = {k: engine.tensor(v.numpy()) for k, v in theirs.double().state_dict().items()}
    ours.double().load_state_dict(start)
    runs = steps(engine, ours, *our_rest), steps(torch, theirs, *their_rest)
    losses = [[next(run).item() for _ in range(100)] for run in runs]
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-8)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for name, tensor in theirs.state_dict().items():
        assert_same(ours.state_dict()[name], tensor, name, rtol=0, atol=1e-8)
    assert not any(engine.equal(p, start[name]) for name, p in ours.named_parameters())
    x = our_rest[-1](np.random.default_rng(1))[0]
    results = ours.eval()(engine.from_numpy(x)), theirs.eval()(torch.from_numpy(x))
    assert_same(*results, rtol=0, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_training_leaves_nothing_for_the_cycle_collector(model, no_collector):
    net, *rest = model(engine)
    run = steps(engine, net.double(), *rest)
    next(run)
    gc.collect()
    next(run), next(run)
    assert gc.collect() == 0


@pytest.mark.slow
def test_memory_is_flat_over_1000_steps_without_the_cycle_collector(no_collector):
    net, *rest = mlp(engine)
    run, sizes = steps(engine, net.double(), *rest), []
    try:
        # CPython keeps up to 2,000 freed tuples of each length for reuse. Those lists fill first.
        for count in (2000, 10, 1000):
            for _ in range(count):
                next(run)
            tracemalloc.start()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    # One step's graph is over 10 kB, so keeping even one in a hundred would show.
    assert sizes[2] - sizes[1] < 50_000
