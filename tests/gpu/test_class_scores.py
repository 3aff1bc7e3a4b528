"""Class weights and each class's scores on the GPU."""

import pytest

pytest.importorskip("playground.assets", reason="the project is not installed")

from playground import layers as L
from playground.probes.class_scores import ClassScoresProbe
from playground.training.trainer import Trainer
from tests.gpu.test_app import trained
from tests.playground.lopsided import Clusters, classifier
from tests.playground.probing import probe_result

LOSSES = L.CrossEntropyLoss(weight="balanced"), L.BCEWithLogitsLoss(pos_weight="balanced")


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_weighted_steps_never_wait_and_score_as_on_the_cpu(card, loss):
    document = classifier(Clusters(test=(2600, 90)), loss)
    trainer, before = Trainer(document, device="cuda"), card.waits
    trained(trainer, 10)
    assert card.waits == before
    on_cpu = trained(Trainer(document), 10)
    for score in ("estimate", "evaluate"):
        ours, expected = (getattr(x.evaluator, score)() for x in (trainer, on_cpu))
        assert ours.loss == pytest.approx(expected.loss, rel=1e-4)
        assert ours.classes.auc == pytest.approx(expected.classes.auc, rel=1e-3)
        assert ours.classes.f1 == pytest.approx(expected.classes.f1, rel=1e-3)
        assert probe_result(trainer, ClassScoresProbe()).scores.f1 == ours.classes.f1
