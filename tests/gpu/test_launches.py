"""How many launches a step of a run takes. Uploads count too."""

from dataclasses import replace

import pytest

pytest.importorskip("playground.assets", reason="the project is not installed")

from playground.model.named_settings import with_settings
from playground.project import examples
from playground.training.metrics import measurements
from playground.training.trainer import Trainer

PLAIN, WITH_NORMS, WITH_HEALTH_CHECK = 101, 104, 200


@pytest.fixture(autouse=True)
def no_test_scores(monkeypatch):
    """Leave out scoring the test set, which has a budget of its own."""
    monkeypatch.setattr("playground.training.trainer.Monitor._record_scores", lambda self: None)


def launches_at(card, document, steps):
    (trainer := Trainer(document, device="cuda")).step()  # The first makes the optimizer's state.
    counts = []
    for step in steps:
        trainer.context.position, before = replace(trainer.position, step=step - 1), card.launches
        trainer.step()
        counts.append(card.launches - before)
    return counts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "counted_with_cupy"),
    [
        ("lenet-fashion", 60, [57, 60, 112]),
        ("lstm-adding", 200, [140, 143, 144]),
        ("resnet-fashion", 400, [202, 206, 344]),
    ],
)
def test_a_step_takes_the_launches_that_the_manual_gives(card, name, target, counted_with_cupy):
    counts = launches_at(card, examples.load(name), (PLAIN, WITH_NORMS, WITH_HEALTH_CHECK))
    assert counts[0] <= target
    assert counts == counted_with_cupy


@pytest.mark.slow
def test_statistics_add_at_most_a_quarter_even_while_every_step_has_them(card):
    document = examples.load("lenet-fashion")
    (plain,) = launches_at(card, document, [PLAIN])
    assert all(measurements.norms_are_due(step) for step in range(1, 101))
    trainer, before = Trainer(document, device="cuda"), card.launches
    for _ in range(100):
        trainer.step()
    trainer.monitor.flush()
    assert card.launches - before <= 1.25 * plain * 100


@pytest.mark.parametrize(("setting", "extra"), [("clip_value", 2), ("clip_norm", 10)])
def test_clipping_takes_few_launches(card, setting, extra):
    document = examples.load("lenet-walkthrough")
    clipped = with_settings(document, {f"training.{setting}": 0.1})
    (without,), (with_,) = (launches_at(card, x, [PLAIN]) for x in (document, clipped))
    assert 0 < with_ - without <= extra
