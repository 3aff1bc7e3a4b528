import io
import warnings

import numpy as np
import pytest
import torch

import engine
from engine.optim.lr_scheduler import OneCycleLR, StepLR
from tests.engine.table.notation import lines

STEPS = 20
SCHEDULES = lines("""
    StepLR(o, 3); StepLR(o, 1, 0.5); MultiStepLR(o, [0, 9, 4, 4], 0.5); ExponentialLR(o, 0.9)
    CosineAnnealingLR(o, 20); CosineAnnealingLR(o, 6, 0.01); CosineAnnealingLR(o, 1)
    LambdaLR(o, lambda t: 1 / (t + 2)); LambdaLR(o, [lambda t: t / 5, lambda t: 0.9**t])
    OneCycleLR(o, 1.0, 20); OneCycleLR(o, [1.0, 0.3], epochs=3, steps_per_epoch=7, pct_start=0.45)
    OneCycleLR(o, 0.5, 23, anneal_strategy="linear", base_momentum=[0.5, 0.6], div_factor=4)
    OneCycleLR(o, 0.5, 22, three_phase=True, final_div_factor=10, max_momentum=0.99)
    OneCycleLR(o, 0.5, 20, cycle_momentum=False, pct_start=0.0)
    OneCycleLR(o, 0.5, 21, pct_start=1.0); OneCycleLR(o, 0.5, 20, pct_start=0.7, three_phase=True)
""")
CHAINS = lines("""
    ExponentialLR(o, 0.9), StepLR(o, 4); CosineAnnealingLR(o, 7, 0.001), MultiStepLR(o, [3, 7])
    LambdaLR(o, lambda t: t + 1), ExponentialLR(o, 0.5)
""")


def optimizer_of(library, kind="SGD"):
    a, b = (library.zeros(1, requires_grad=True) for _ in range(2))
    return getattr(library.optim, kind)([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=0.1)


def schedules_of(library, text, optimizer):
    return eval(f"[{text}]", vars(library.optim.lr_scheduler) | {"o": optimizer})


def run_schedules(optimizer, schedules, steps):
    """Every number that a schedule may set or report, at the start and after each step."""
    rows = []
    for step in range(steps + 1):
        for schedule in schedules if step else ():
            optimizer.step()
            schedule.step()
        row = [*schedules[-1].get_last_lr(), schedules[-1].last_epoch]
        for group in optimizer.param_groups:
            row += [group["lr"], group["initial_lr"], *group.get("betas", [group.get("momentum")])]
        rows.append(row)
    return rows


def assert_agree(run):
    np.testing.assert_allclose(run(engine), run(torch), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("text", SCHEDULES + CHAINS)
def test_follows_pytorch(text, kind):
    def run(library):
        optimizer = optimizer_of(library, kind)
        return run_schedules(optimizer, schedules_of(library, text, optimizer), STEPS)

    assert_agree(run)


@pytest.mark.parametrize("done", [0, 6])
@pytest.mark.parametrize("text", SCHEDULES)
def test_resumes_from_a_file(text, done):
    first, second, theirs = (optimizer_of(library) for library in (engine, engine, torch))
    (old,), (new,) = (schedules_of(engine, text, item) for item in (first, second))
    run_schedules(first, [old], done)
    engine.save([first.state_dict(), old.state_dict()], file := io.BytesIO())
    for item, state in zip((second, new), engine.load(io.BytesIO(file.getvalue())), strict=True):
        item.load_state_dict(state)
    expected = run_schedules(theirs, schedules_of(torch, text, theirs), STEPS)[done:]
    np.testing.assert_allclose(run_schedules(second, [new], STEPS - done), expected, 1e-12, 1e-15)


@pytest.mark.parametrize("text", SCHEDULES)
def test_resumes_by_last_epoch_as_pytorch_does(text):
    def run(library):
        optimizer = optimizer_of(library)
        run_schedules(optimizer, schedules_of(library, text, optimizer), 5)
        return run_schedules(
            optimizer, schedules_of(library, f"{text[:-1]}, last_epoch=5)", optimizer), 9
        )

    assert_agree(run)


def test_a_users_own_schedule_works():
    def run(library):
        class Warmup(library.optim.lr_scheduler.LRScheduler):
            def get_lr(self):
                return [base * min(1, self._step_count / 4) for base in self.base_lrs]

        optimizer = optimizer_of(library)
        return run_schedules(optimizer, [Warmup(optimizer)], 6)

    assert_agree(run)


def test_a_callable_objects_attributes_are_restored():
    class Factor:
        def __init__(self, value):
            self.value = value

        def __call__(self, epoch):
            return self.value

    old, new = (engine.optim.lr_scheduler.LambdaLR(optimizer_of(engine), Factor(v)) for v in (2, 3))
    new.load_state_dict(old.state_dict())
    assert new.get_lr() == [0.2, 1.0]


def test_a_rise_of_one_step_starts_at_the_peak():
    assert OneCycleLR(optimizer_of(engine), 2.0, 10, pct_start=0.1).get_last_lr() == [2, 2]


def test_stepping_before_the_optimizer_warns():
    optimizer = optimizer_of(engine)
    with pytest.warns(UserWarning, match="before the optimizer"):
        StepLR(optimizer, 2).step()
    with warnings.catch_warnings(action="error"):
        run_schedules(optimizer, [StepLR(optimizer, 2)], 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("StepLR(None, 3)", "needs an optimizer but got NoneType"),
        ("StepLR(o, 0)", "step_size must be above 0"),
        ("StepLR(o, 3, last_epoch=4)", "needs an initial_lr"),
        ("StepLR(o, 3).step(0.25)", "without an argument"),
        ("CosineAnnealingLR(o, 0)", "T_max must be above 0"),
        ("LambdaLR(o, [abs])", "each of the 2 parameter groups, but got 1"),
        ("OneCycleLR(o, 1, epochs=3)", "both epochs and steps_per_epoch"),
        ("OneCycleLR(o, 1, 2.5)", "whole"),
        ("OneCycleLR(o, 1, 9, pct_start=30)", "between 0 and 1"),
        ("OneCycleLR(o, 1, 9, anneal_strategy='exp')", "'cos' or 'linear'"),
        ("OneCycleLR(o, 1, 9)", "Adagrad has no momentum"),
        ("OneCycleLR(o, 1, 19, cycle_momentum=False)", "made for 19 steps"),
    ],
)
def test_bad_settings_are_named(text, message):
    optimizer = optimizer_of(engine, "Adagrad")
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        run_schedules(optimizer, schedules_of(engine, text, optimizer), STEPS)
