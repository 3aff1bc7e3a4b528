import io

import numpy as np
import pytest
import torch

import engine
from tests.engine.oracle import assert_same
from tests.engine.table.notation import lines
from tests.engine.test_optim import from_pytorch

LOSSES = {
    "valley": lambda a, b: (100 * (b - a**2) ** 2 + (1 - a) ** 2).sum(),
    "far bowl": lambda a, b: ((a - 300) ** 2).sum() * 1e-3 + (b.cosh() * 1e-2).sum(),
    "waves": lambda a, b: ((5 * a).sin() * (3 * b).cos() + 0.1 * (a * a + b * b)).sum(),
    "kink": lambda a, b: ((a - 0.3).abs() + (b * b + 0.01).sqrt() + 0.05 * a * a).sum(),
}
SETTINGS = lines("""
    lr=0.1, max_iter=5; lr=0.3, max_iter=9, max_eval=4, history_size=2; lr=0.5, max_iter=1
    max_iter=4, line_search_fn="strong_wolfe"; max_iter=1, line_search_fn="strong_wolfe"
    lr=30, max_iter=3, max_eval=25, history_size=3, line_search_fn="strong_wolfe"
    lr=1e-3, max_iter=3, max_eval=25, line_search_fn="strong_wolfe"
    lr=0.2, max_iter=6, tolerance_change=0.01; max_iter=3, tolerance_grad=0.7
""")


class Run:
    """LBFGS on two parameters and an unused one, with the loss of every call of the closure."""

    def __init__(self, library, settings, loss=LOSSES["valley"], dtype="float64"):
        values = [[-1.2, 0.5], [[1.0, -0.4]], 2.0]
        self.params = [library.tensor(np.array(x, dtype), requires_grad=True) for x in values]
        self.optimizer = library.optim.LBFGS(self.params, **eval(f"dict({settings})"))
        self.loss, self.losses = loss, []

    def closure(self):
        self.optimizer.zero_grad()
        (loss := self.loss(*self.params[:2])).backward()
        self.losses.append(loss.item())
        return loss

    def train(self, steps):
        self.returned = [self.optimizer.step(self.closure).item() for _ in range(steps)]
        return self


def assert_same_run(ours, theirs, tolerance=1e-7):
    np.testing.assert_allclose(ours.losses, theirs.losses, tolerance, tolerance)
    np.testing.assert_allclose(ours.returned, theirs.returned, tolerance, tolerance)
    for mine, reference in zip(ours.params, theirs.params, strict=True):
        assert_same(mine, reference, rtol=tolerance, atol=tolerance)
    mine, reference = (run.optimizer.state[run.params[0]] for run in (ours, theirs))
    assert mine.keys() - {"al"} == reference.keys() - {"al"}  # PyTorch's scratch space.
    assert (mine["n_iter"], mine["func_evals"]) == (reference["n_iter"], reference["func_evals"])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("settings", SETTINGS)
def test_tries_the_points_that_pytorch_tries(settings, loss):
    assert_same_run(*(Run(t, settings, LOSSES[loss]).train(3) for t in (engine, torch)))


def test_follows_pytorch_in_float32():
    runs = (Run(t, SETTINGS[3], dtype="float32").train(2) for t in (engine, torch))
    assert_same_run(*runs, tolerance=1e-4)


def test_a_line_search_along_a_straight_line_runs_to_its_limit():
    runs = (Run(t, SETTINGS[3], lambda a, b: (a + b).sum()).train(1) for t in (engine, torch))
    assert_same_run(*runs)


def test_finds_the_bottom_of_rosenbrocks_valley_and_then_stays():
    run = Run(engine, "max_iter=200, line_search_fn='strong_wolfe', tolerance_change=0").train(1)
    np.testing.assert_allclose(run.params[0].tolist(), [1, 1], atol=1e-6)
    calls = len(run.losses)
    assert len(run.train(1).losses) == calls + 1


@pytest.mark.parametrize("writer", [engine, torch], ids=["ours", "pytorchs"])
@pytest.mark.parametrize("settings", [SETTINGS[1], SETTINGS[3]])
def test_resumes_from_a_file(writer, settings):
    old, new, theirs = (
        Run(t, text) for t, text in [(writer, settings), (engine, ""), (torch, settings)]
    )
    old.train(2), theirs.train(2).losses.clear()
    engine.save(from_pytorch([old.params, old.optimizer.state_dict()]), file := io.BytesIO())
    params, state = engine.load(io.BytesIO(file.getvalue()))
    for mine, source in zip(new.params, params, strict=True):
        mine.data.copy_(source.detach())
    new.optimizer.load_state_dict(state)
    assert_same_run(new.train(2), theirs.train(2))


def test_the_history_follows_the_parameters_dtype():
    cast = Run(engine, SETTINGS[0], dtype="float32").train(1)
    for parameter in cast.params:
        parameter.data = parameter.data.double()
    assert_same_run(cast.train(1), Run(torch, SETTINGS[0]).train(1).train(1), tolerance=1e-4)
