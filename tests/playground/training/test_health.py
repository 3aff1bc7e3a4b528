"""The health check finds what is wrong with a run, and reports nothing about a healthy one."""

from dataclasses import replace

import numpy as np
import pytest

from playground import layers as L
from playground.api.project import Project
from playground.errors import DivergenceError
from playground.model import edits
from playground.model.document import Document
from playground.model.optimizers import SGD, Adam
from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.training import live_edits
from playground.training.diagnostics.health import Diagnosis, diagnose
from playground.training.metrics import history
from playground.training.metrics.history import History
from playground.training.metrics.measurements import record_scores
from playground.training.records import Scores, TargetRmse
from playground.training.replay.log import SavedRun
from playground.training.replay.run import Run
from playground.training.trainer import Trainer
from tests.playground.documents import chain
from tests.playground.pytorch_reference import trained

CIRCLE = examples.load("circle")


def seeded(name, seed):
    document = examples.load(name)
    return replace(document, training=replace(document.training, seed=seed))


def dense(activation, depth, optimizer, width=8, init="default"):
    layers = [x for _ in range(depth) for x in (L.Linear(width, init=init), activation())]
    graph = chain(L.Input(), *layers, L.Linear(2), L.CrossEntropyLoss())
    return Document(graph, data=CIRCLE.data, optimizer=optimizer, training=CIRCLE.training)


def ever_found(document, steps=None):
    """Train, and return every diagnosis that was made on the way, with its layer's name."""
    trainer, layers = Trainer(document), {}
    for _ in range(steps or document.training.epochs * trainer.plan.steps_per_epoch):
        trainer.step()
        layers |= {
            finding.diagnosis: trainer.plan.qualified_name(finding.path)
            for finding in trainer.monitor.findings
        }
    return layers


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("name", "diagnosis", "layer"),
    [
        ("vanishing-gradients", Diagnosis.VANISHING, "fc1"),
        ("dead-relu", Diagnosis.DEAD, "relu"),
        ("overfitting", Diagnosis.OVERFITTING, "loss"),
    ],
)
def test_each_unhealthy_example_ends_with_its_own_finding_alone(name, diagnosis, layer, seed):
    trainer = trained(seeded(name, seed), 300)
    assert {finding.diagnosis for finding in trainer.monitor.findings} == {diagnosis}
    assert all(
        trainer.plan.qualified_name(finding.path).startswith(layer)
        for finding in trainer.monitor.findings
    )
    assert trainer.plan.document.graph.notes


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["circle", "xor", "spiral", "penguins", "ripples"])
def test_a_healthy_example_has_no_findings(name, seed):
    assert ever_found(seeded(name, seed)) == {}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2])
def test_a_tanh_that_overshoots_while_the_loss_falls_fast_is_not_reported(seed):
    assert ever_found(seeded("autoencoder", seed), 50) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("document", "steps", "diagnosis"),
    [
        (dense(L.Tanh, 1, SGD(1e-6, 0)), 100, Diagnosis.RATE_TOO_LOW),
        (dense(L.LeakyReLU, 1, Adam(30)), 100, Diagnosis.RATE_TOO_HIGH),
        (dense(L.Tanh, 3, Adam(3)), 100, Diagnosis.SATURATED),
        (dense(L.LeakyReLU, 6, Adam(3), 32), 50, Diagnosis.EXPLODING),
        (dense(L.Tanh, 0, SGD(0.05, 0)), 600, Diagnosis.STALLED),
    ],
    ids=lambda value: value.name if isinstance(value, Diagnosis) else "",
)
def test_each_other_diagnosis_is_found(document, steps, diagnosis):
    assert diagnosis in ever_found(document, steps)


def evidence(document, scores, losses, layers=None):
    """Return the evidence of the one finding at step 600 of a history whose series repeat."""
    recorded = History({}, {})
    for score in scores:
        record_scores(recorded, score)
    for name, values in {history.TRAIN_LOSS: losses, **(layers or {})}.items():
        for step in range(1, 601):
            recorded[name].append(step, values[step % len(values)])
    (finding,) = diagnose(make_plan(document), recorded, 600)
    return finding.evidence


@pytest.mark.parametrize(
    ("example", "scores", "words"),
    [
        ("lenet-mnist", (0.4, 0.1), "the test accuracy was 40.0%, against 10.0% for the majority"),
        ("circle", (0.3, 0.55), "the test accuracy was 30.0%, against 55.0% for the majority"),
        ("circle", (0.5, 1.0), "the test accuracy was 50.0%, no better than the majority"),
        ("ripples", (None, None, (TargetRmse("", 3, 2),)), "its squared test error was 2.25 times"),
    ],
)
def test_a_stalled_loss_gives_the_scores_and_no_judgement(example, scores, words):
    text = evidence(examples.load(example), [Scores(580, 1.7, *scores)], [1.5, 1.7])
    assert text.startswith("The training loss averaged 1.6 over the last 250 steps, and 1.6 over")
    assert f"At step 580 {words}" in text


def test_a_low_learning_rate_is_reported_with_averages_and_names_each_loss():
    layers = {history.layer_key(history.UPDATE, (2,)): [0, 2.8e-6]}
    layers[history.layer_key(history.GRADIENT, (2,))] = [1]
    assert evidence(CIRCLE, [Scores(0, 0.9, 0.5, 0.5)], [0.7, 0.9], layers) == (
        "Over the last 150 steps the training loss averaged 0.8; the test loss was 0.9 before "
        "training. The layer that moved most, fc1, moved by 1.4e-06 of its size in an average step."
    )


def test_overfitting_quotes_test_losses_that_were_recorded_at_the_steps_that_it_names():
    losses = [0.7, 0.5, 0.2, 0.4, 0.9, 1.1, 1.5]
    scores = [Scores(100 * i, loss, 0.9, 0.5) for i, loss in enumerate(losses)]
    assert "from 0.2 at step 200 to 1.5 at step 600" in evidence(CIRCLE, scores, [0.01])


@pytest.mark.parametrize(
    ("activation", "kind"), [(L.Tanh, history.SATURATED), (L.ReLU, history.DEAD)]
)
def test_nearly_all_is_not_rounded_up_to_all(activation, kind):
    document, layers = dense(activation, 1, SGD()), {history.layer_key(kind, (3,)): [0.996]}
    assert evidence(document, [Scores(0, 0.7, 0.5, 0.5)], [0.7], layers).startswith("99% of the")


def test_widening_a_dead_layer_does_not_change_what_was_found_in_it():
    trainer = trained(examples.load("dead-relu"), 50)
    before, document = trainer.monitor.findings, trainer.plan.document
    source = trainer.plan.nodes[before[0].path].wired[0][0]
    wider = replace(document.graph.by_id[source].layer, out_features=100)
    live_edits.set_document(
        trainer, replace(document, graph=edits.set_layer(document.graph, source, wider))
    )
    assert trainer.monitor.findings == before


def diverge(run):
    with pytest.raises(DivergenceError) as caught:
        [run.step() for _ in range(1000)]
    return caught.value


def test_a_run_that_diverges_goes_back_to_its_last_good_weights_and_can_go_on():
    document = replace(examples.load("ripples"), optimizer=SGD(1000, 0))
    run = Run(SavedRun(document))
    error = diverge(run)
    good = trained(document, error.step - 1)
    np.testing.assert_equal(run.trainer.runtime.weights(), good.runtime.weights())
    assert all(np.isfinite(array).all() for array in good.runtime.weights().values())
    assert run.findings[0].diagnosis is Diagnosis.NOT_FINITE
    assert run.trainer.plan.qualified_name(run.findings[0].path) in str(error)
    run.edit(make_plan(replace(document, optimizer=SGD(0, 0))))
    run.step()
    assert all(finding.diagnosis is not Diagnosis.NOT_FINITE for finding in run.findings)


@pytest.mark.parametrize(
    ("first", "second", "culprit"),
    [(np.nan, 1, "weights of fc1"), (1, np.inf, "weights of fc2"), (1e30, 1e30, "output of fc2")],
)
def test_the_first_layer_to_give_a_nan_is_named(first, second, culprit):
    document = dense(L.ReLU, 2, SGD())
    run = Run(SavedRun(replace(document, graph=edits.rename(document.graph, 6, "last"))))
    run.trainer.runtime.net.fc1.weight.data.fill_(first)
    run.trainer.runtime.net.fc2.weight.data.fill_(second)
    assert culprit in str(diverge(run))


@pytest.mark.slow
def test_a_loss_that_has_reached_zero_has_not_stalled():
    (project := Project.open("loss-landscape")).train(1000)
    assert project.session.run.train_loss() < 1e-9
    assert project.session.run.findings == ()
