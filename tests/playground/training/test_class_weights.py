"""Losses with class weights, against PyTorch and scikit-learn."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight
from torch.nn import functional as F

from playground import layers as L
from playground.api.project import Project
from playground.data import Plane
from playground.data.builtin.plane import PaintedPoint
from playground.errors import UserError
from playground.explain.subjects import ActivationSubject
from playground.model import edits
from playground.model.planning.planner import make_plan
from playground.project import examples, read_project, save_project
from playground.training.replay.log import SavedRun
from tests.playground.documents import network
from tests.playground.explain.test_terms import assert_adds_up, start_session
from tests.playground.interop.scripts import load_script
from tests.playground.interop.test_verification import assert_verifies
from tests.playground.lopsided import Clusters, classifier
from tests.playground.pytorch_reference import torch_net, trained

TWO, THREE = Clusters(), Clusters((200, 100, 10), (290, 150, 16), (200, 100, 5))
BALANCED = torch.tensor(
    compute_class_weight("balanced", classes=np.arange(3), y=THREE.load().y_train)
).float()


def _ones_for(labels):
    return labels[:, None].float()


CASES = {
    "cross-entropy": (
        classifier(THREE, L.CrossEntropyLoss(weight="balanced")),
        lambda x, y: F.cross_entropy(x, y, BALANCED),
    ),
    "with smoothing": (
        classifier(THREE, L.CrossEntropyLoss(label_smoothing=0.2, weight="1, 0.5 7")),
        lambda x, y: F.cross_entropy(x, y, torch.tensor([1, 0.5, 7]), label_smoothing=0.2),
    ),
    "nll": (
        classifier(THREE, L.LogSoftmax(), L.NLLLoss(weight="balanced")),
        lambda x, y: F.nll_loss(x, y, BALANCED),
    ),
    "one logit": (
        classifier(TWO, L.BCEWithLogitsLoss(pos_weight="balanced"), outputs=1),
        lambda x, y: F.binary_cross_entropy_with_logits(
            x, _ones_for(y), pos_weight=torch.tensor(9)
        ),
    ),
    "a logit for each class": (
        classifier(THREE, L.BCEWithLogitsLoss(pos_weight="balanced")),
        lambda x, y: F.binary_cross_entropy_with_logits(
            x, F.one_hot(y, 3).float(), pos_weight=torch.tensor([110 / 200, 210 / 100, 30])
        ),
    ),
    "one probability": (
        classifier(TWO, L.Sigmoid(), L.BCELoss(pos_weight="4"), outputs=1),
        lambda x, y: F.binary_cross_entropy(x, _ones_for(y), 1 + 3 * _ones_for(y)),
    ),
}
WIRED = replace(
    classifier(THREE),
    graph=network(
        x=L.Input(), fc=L.Linear(3), y=L.Input(field="y"),
        loss=(L.CrossEntropyLoss(weight="balanced"), "fc", "target=y"),
    ),
)  # fmt: skip


def pytorch_loss(trainer, loss, batch):
    x, y = (torch.tensor(batch[name].numpy()) for name in "xy")
    return loss(torch_net(trainer)(x), y).item()


@pytest.mark.parametrize("name", [*CASES, "wired"])
def test_scoring_in_batches_gives_pytorchs_loss_of_all_samples_at_once(name, monkeypatch):
    document, loss = CASES.get(name, (WIRED, CASES["cross-entropy"][1]))
    trainer = trained(document, 5)
    monkeypatch.setattr(type(trainer.plan), "eval_batch_size", 7)
    scores, data = trainer.evaluator.evaluate(), trainer.data
    expected = [pytorch_loss(trainer, loss, x) for x in (data.test(), data.validation())]
    assert [scores.loss, scores.validation_loss] == pytest.approx(expected, rel=1e-5)
    step = pytorch_loss(trainer, loss, trainer.batch())
    assert trainer.next_losses()[0].item() == pytest.approx(step, rel=1e-5)

    script, net = load_script(trainer, torch)
    x, y = (torch.tensor(data.test()[name].numpy()) for name in "xy")
    training = script["set_up_training"](net)
    arguments = (training[0], x, y) if name in CASES else (training, [x, y])
    printed = re.match(r"test loss ([\d.]+)", script["evaluate"](net, *arguments, "cpu"))[1]
    assert float(printed) == pytest.approx(expected[0], rel=1e-3)
    assert all(key.startswith("fc") for key in (*net.state_dict(), *trainer.runtime.weights()))


def test_a_weighted_loss_beside_a_plain_one_is_scored_by_its_own_weights(monkeypatch):
    graph = network(
        x=L.Input(), fc=L.Linear(3), plain=L.CrossEntropyLoss(),
        weighted=(L.CrossEntropyLoss(weight="balanced"), "fc"),
    )  # fmt: skip
    trainer = trained(replace(classifier(THREE), graph=graph), 5)
    monkeypatch.setattr(type(trainer.plan), "eval_batch_size", 7)
    losses = F.cross_entropy, CASES["cross-entropy"][1]
    expected = [pytorch_loss(trainer, loss, trainer.data.test()) for loss in losses]
    assert list(trainer.evaluator.evaluate().losses.values()) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_explain_adds_up_with_balanced_weights(name):
    session = start_session(CASES[name][0], 1)
    path = session.trainer.plan.head.loss.path
    value = assert_adds_up(session, ActivationSubject(path, ()))
    labels = [x.label for x in value.derivation.equations[0].terms[0].factors]
    assert any("weight[" in label for label in labels)
    for sample in range(4):
        assert_adds_up(session, ActivationSubject(path, (sample, 0), True, 0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss", [L.CrossEntropyLoss(weight="balanced"), L.BCEWithLogitsLoss(pos_weight="balanced")]
)
def test_the_weighted_example_is_saved_and_verifies(loss, tmp_path):
    document = examples.load("rare-class")
    document = replace(document, graph=edits.set_layer(document.graph, 7, loss))
    assert_verifies(document, tmp_path / "export", 3)
    save_project(
        path := tmp_path / "a.playground", SavedRun(document, trained(document, 3).state())
    )
    (project := Project(read_project(path))).train(2)
    expected = trained(document, 5).runtime.weights()
    np.testing.assert_equal(project.session.trainer.runtime.weights(), expected)


@pytest.mark.parametrize(
    ("data", "loss", "message"),
    [
        (
            THREE,
            L.CrossEntropyLoss(weight="1, 2"),
            "has 2 weights, but needs 3: one for each class",
        ),
        (THREE, L.CrossEntropyLoss(weight="1, 0, 2"), "has a weight of 0. Each must be above 0"),
        (THREE, L.BCEWithLogitsLoss(pos_weight="1, 2"), "needs 3: one for each output"),
        (Clusters(records_counts=False), L.CrossEntropyLoss(weight="balanced"), "Type numbers"),
    ],
)
def test_weights_that_do_not_fit_are_a_problem_of_the_loss(data, loss, message):
    (problem,) = make_plan(classifier(data, loss)).problems
    assert problem.blocking and message in problem.message


def test_a_word_other_than_balanced_is_refused():
    with pytest.raises(UserError, match="Class weights must be balanced, or up to 64 numbers"):
        L.CrossEntropyLoss(weight="auto")


def test_a_planes_class_sizes_follow_painting_and_erasing():
    plane = Plane("rare").erase(1, 1, 0.6).paint(PaintedPoint(0, 0, 1), PaintedPoint(0, 1, 5))
    assert plane.describe().class_counts == tuple(np.bincount(plane.load().y_train))
