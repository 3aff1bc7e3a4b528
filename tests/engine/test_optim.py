import numpy as np
import pytest
import torch

import engine
from tests.engine.oracle import assert_same
from tests.engine.table.notation import lines

OPTIMIZERS = lines("""
    SGD(params, 0.1); SGD(params, lr=0.05, momentum=0.9); SGD(params, 0.05, 0.9, nesterov=True)
    SGD(params, 0.05, 0.5, dampening=0.3, weight_decay=0.1); SGD(params, maximize=True)
    SGD([{"params": params[:1], "lr": 0.2}, {"params": params[1:]}], lr=0.01, momentum=0.9)
""")


def problem(library, constructor):
    """An optimizer of three parameters, the last of which never gets a gradient."""
    random = np.random.default_rng(0)
    shapes = [(3, 2), (), (2,)]
    params = [library.tensor(random.standard_normal(s), requires_grad=True) for s in shapes]
    return params, eval(f"optim.{constructor}", {"optim": library.optim, "params": params})


def train(params, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        ((params[0] * params[1] - 1).tanh() ** 2).sum().backward()
        optimizer.step()


@pytest.mark.parametrize("constructor", OPTIMIZERS)
def test_follows_pytorch(constructor):
    ours, theirs = (problem(library, constructor) for library in (engine, torch))
    train(*ours, 20)
    train(*theirs, 20)
    for mine, reference in zip(ours[0][:2], theirs[0], strict=False):
        assert_same(mine, reference)
        assert_same(mine.grad, reference.grad)
    assert_same(ours[0][2], theirs[0][2])


def test_a_step_spoils_a_graph_that_kept_the_old_weights():
    params, optimizer = problem(engine, "SGD(params, 0.1)")
    loss = (params[0] * params[1]).sum()
    loss.backward(retain_graph=True)
    optimizer.step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("constructor", "message"),
    [
        ("SGD([], 0.1)", "empty"),
        ("SGD(params[0], 0.1)", "in a list"),
        ("SGD(params, -1)", "lr must be at least 0"),
        ("SGD(params, 0.1, nesterov=True)", "Nesterov"),
        ("SGD([params[0] * 2], 0.1)", "non-leaf"),
        ("SGD(params + params, 0.1)", "listed twice"),
    ],
)
def test_bad_settings_are_named(constructor, message):
    with pytest.raises((TypeError, ValueError), match=message):
        problem(engine, constructor)
