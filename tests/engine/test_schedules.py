import inspect
import io
import warnings

import numpy as np
import pytest
import torch

import engine
from engine.optim.lr_scheduler import OneCycleLR, StepLR
from tests.engine.table.notation import lines

# PyTorch, too, warns when a SequentialLR starts a ChainedScheduler.
pytestmark = pytest.mark.filterwarnings("ignore:.*before.*optimizer")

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
    LinearLR(o); LinearLR(o, 1.0, 0.0, 12); LinearLR(o, 0.01, total_iters=6); ConstantLR(o)
    ConstantLR(o, 0.5, 6); PolynomialLR(o); PolynomialLR(o, 14, 2.5)
    MultiplicativeLR(o, lambda t: 0.9); MultiplicativeLR(o, [lambda t: 1 / (t + 1), lambda t: 2])
    CosineAnnealingWarmRestarts(o, 4); CosineAnnealingWarmRestarts(o, 2, 3, 0.01)
    CyclicLR(o, 0.01, 0.1, 3); CyclicLR(o, [0.1, 0.2], [1, 2], 2, 5, "triangular2")
    CyclicLR(o, 0.1, 1, 4, mode="exp_range", gamma=0.9, base_momentum=[0.5, 0.6])
    CyclicLR(o, 0.1, 1, 3, 1, scale_fn=lambda cycle: 1 / cycle, cycle_momentum=False)
    CyclicLR(o, 0.1, 1, 3, scale_fn=lambda t: 1 / (t + 1), scale_mode="iterations")
""")
COMBINATIONS = lines("""
    ChainedScheduler([ConstantLR(o, 0.1, 2), ExponentialLR(o, 0.9)], o)
    SequentialLR(o, [LinearLR(o, 0.1), CosineAnnealingLR(o, 15)], [5])
    SequentialLR(o, [ConstantLR(o), ExponentialLR(o, 0.9), LinearLR(o, 1, 0.1)], [3, 12])
    SequentialLR(o, [LinearLR(o), StepLR(o, 2)], [0]); SequentialLR(o, [StepLR(o, 2)], [])
    ChainedScheduler([SequentialLR(o, [LinearLR(o), StepLR(o, 2)], [4]), ExponentialLR(o, 0.9)])
    SequentialLR(o, [ChainedScheduler([LinearLR(o), StepLR(o, 2)]), PolynomialLR(o, 9)], [8])
""")
PLATEAUS = lines("""
    ReduceLROnPlateau(o, patience=2); ReduceLROnPlateau(o, "max", 0.5, 1, 0.2)
    ReduceLROnPlateau(o, "min", 0.5, 0, 0.3, "abs", 2); ReduceLROnPlateau(o, patience=0, eps=1e-3)
    ReduceLROnPlateau(o, "max", 0.2, 1, 0.3, "abs", min_lr=[0.01, 0.2])
""")
METRICS = [3, 2.5, 2.6, 2.49, 2.7, 2.9, 3.3, 1, 1, 1, 1, np.nan, 4.1, 4.2, 0.5, -1, -1.1, -1, 0, 0]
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
            is_plateau = type(schedule).__name__ == "ReduceLROnPlateau"
            schedule.step(*([METRICS[schedule.last_epoch]] if is_plateau else []))
        row = [*schedules[-1].get_last_lr(), getattr(schedules[-1], "last_epoch", 0)]
        for group in optimizer.param_groups:
            row += [group["lr"], group.get("initial_lr", 0)]
            row += group.get("betas", [group.get("momentum")])
        rows.append(row)
    return rows


def assert_agree(run):
    np.testing.assert_allclose(run(engine), run(torch), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("text", SCHEDULES + CHAINS + COMBINATIONS + PLATEAUS)
def test_follows_pytorch(text, kind):
    def run(library):
        optimizer = optimizer_of(library, kind)
        return run_schedules(optimizer, schedules_of(library, text, optimizer), STEPS)

    assert_agree(run)


@pytest.mark.parametrize("done", [0, 6])
@pytest.mark.parametrize("text", SCHEDULES + COMBINATIONS + PLATEAUS)
@pytest.mark.parametrize("writer", [engine, torch], ids=["ours", "pytorchs"])
def test_resumes_from_a_file(writer, text, done):
    first, second, theirs = (optimizer_of(library) for library in (writer, engine, torch))
    (old,), (new,) = schedules_of(writer, text, first), schedules_of(engine, text, second)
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


@pytest.mark.parametrize("text", SCHEDULES)
@pytest.mark.parametrize("order", ["{}, LinearLR(o, 0.2, 0.7)", "LinearLR(o, 0.2, 0.7), {}"])
def test_any_schedule_can_come_first_or_second_in_a_sequence(order, text):
    def run(library):
        optimizer, sequence = optimizer_of(library), f"SequentialLR(o, [{order.format(text)}], [7])"
        return run_schedules(optimizer, schedules_of(library, sequence, optimizer), STEPS)

    assert_agree(run)


@pytest.mark.parametrize("text", SCHEDULES + COMBINATIONS + PLATEAUS)
def test_has_pytorchs_arguments_and_state_dict_keys(text):
    def describe(library):
        (schedule,) = schedules_of(library, text, optimizer_of(library))
        arguments = inspect.signature(type(schedule)).parameters.values()
        keys = schedule.state_dict().keys() - {"_get_lr_called_within_step"}
        return [(item.name, item.kind, item.default) for item in arguments], keys

    assert describe(engine) == describe(torch)


@pytest.mark.parametrize("multiplier", [1, 2, 3])
def test_warm_restarts_take_fractions_of_an_epoch(multiplier):
    def run(library):
        text = f"CosineAnnealingWarmRestarts(o, 2, {multiplier})"
        (schedule,) = schedules_of(library, text, optimizer_of(library))
        for epoch in [*np.arange(0, 30, 0.25), 1.5, None, None, None]:
            schedule.step(epoch)
            yield [*schedule.get_last_lr(), schedule.last_epoch]

    assert_agree(lambda library: list(run(library)))


def test_a_plateau_of_a_tensor_also_reduces_a_group_that_was_added():
    optimizer = optimizer_of(engine)
    schedule = engine.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0)
    optimizer.add_param_group({"params": engine.zeros(1, requires_grad=True), "lr": 4})
    for _ in range(2):
        schedule.step(engine.tensor(1.0, requires_grad=True))
    assert schedule.get_last_lr() == [0.05, 0.25, 2]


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
        ("LinearLR(o, 0)", "start_factor must be above 0"),
        ("ConstantLR(o, 2)", "factor must be between 0 and 1"),
        ("CosineAnnealingWarmRestarts(o, 2.5)", "positive whole numbers"),
        ("CosineAnnealingWarmRestarts(o, 2).step(-1)", "at least 0"),
        ("CyclicLR(o, 0.1, 1, mode='sine')", "mode must be"),
        ("ReduceLROnPlateau(o, 'lowest')", "'min' or 'max'"),
        ("ReduceLROnPlateau(o, factor=1)", "factor must be below 1"),
        ("ChainedScheduler([])", "at least one"),
        ("ChainedScheduler([ReduceLROnPlateau(o)])", "Step it separately"),
        ("ChainedScheduler([StepLR(o, 1)], type(o)(o.param_groups))", "scheduler 0 has another"),
        ("SequentialLR(o, [StepLR(o, 1)], [3])", "1 schedulers and 1 milestones"),
        ("SequentialLR(o, [StepLR(o, 1), ChainedScheduler([StepLR(o, 1)])], [3])", "the first"),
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
    with pytest.raises((TypeError, ValueError, KeyError, NotImplementedError), match=message):
        run_schedules(optimizer, schedules_of(engine, text, optimizer), STEPS)
