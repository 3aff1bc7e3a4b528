from dataclasses import replace

import numpy as np
import pytest

from playground.model import edits
from playground.model import layers as L
from playground.model.document import Document
from playground.model.optimizers import SGD, Adam
from playground.model.planner import make_plan
from playground.project import examples
from playground.training.health import Ailment
from playground.training.log import Stored
from playground.training.run import Run
from playground.training.trainer import Diverged, Trainer
from tests.playground.documents import chain
from tests.playground.twins import trained

CIRCLE = examples.load("circle")


def seeded(name, seed):
    document = examples.load(name)
    return replace(document, training=replace(document.training, seed=seed))


def dense(activation, depth, optimizer, width=8, start="default"):
    layers = [x for _ in range(depth) for x in (L.Linear(width, start=start), activation())]
    graph = chain(L.Input(), *layers, L.Linear(2), L.CrossEntropyLoss())
    return Document(graph, data=CIRCLE.data, optimizer=optimizer, training=CIRCLE.training)


def ever_found(document, steps=None):
    trainer, found = Trainer(document), {}
    for _ in range(steps or trainer.steps_for(document.training.epochs)):
        trainer.step()
        found |= {each.ailment: trainer.plan.name(each.path) for each in trainer.findings}
    return found


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("name", "ailment", "layer"),
    [
        ("vanishing-gradients", Ailment.VANISHING, "fc1"),
        ("dead-relu", Ailment.DEAD, "relu"),
        ("overfitting", Ailment.OVERFITTING, "loss"),
    ],
)
def test_each_ailing_example_ends_with_its_own_finding_alone(name, ailment, layer, seed):
    trainer = trained(seeded(name, seed), 300)
    assert {each.ailment for each in trainer.findings} == {ailment}
    assert all(trainer.plan.name(each.path).startswith(layer) for each in trainer.findings)
    assert trainer.plan.document.graph.notes


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["circle", "xor", "spiral", "penguins", "ripples"])
def test_a_healthy_example_never_raises_an_alarm(name, seed):
    assert ever_found(seeded(name, seed)) == {}


@pytest.mark.parametrize("seed", [0, 2])
def test_a_tanh_that_overshoots_while_the_loss_falls_fast_raises_no_alarm(seed):
    assert ever_found(seeded("autoencoder", seed), 50) == {}


@pytest.mark.parametrize(
    ("document", "steps", "ailment"),
    [
        (dense(L.Tanh, 1, SGD(1e-6, 0)), 100, Ailment.RATE_TOO_LOW),
        (dense(L.LeakyReLU, 1, Adam(30)), 100, Ailment.RATE_TOO_HIGH),
        (dense(L.Tanh, 3, Adam(3)), 100, Ailment.SATURATED),
        (dense(L.LeakyReLU, 6, Adam(3), 32), 50, Ailment.EXPLODING),
        (dense(L.Tanh, 0, SGD(0.05, 0)), 600, Ailment.STALLED),
    ],
    ids=lambda value: value.name if isinstance(value, Ailment) else "",
)
def test_each_other_ailment_is_found(document, steps, ailment):
    assert ailment in ever_found(document, steps)


def diverge(run):
    with pytest.raises(Diverged) as caught:
        [run.step() for _ in range(1000)]
    return caught.value


def test_a_run_that_diverges_goes_back_to_its_last_good_weights_and_can_go_on():
    document = replace(examples.load("ripples"), optimizer=SGD(1000, 0))
    run = Run(Stored(document))
    error = diverge(run)
    good = trained(document, error.step - 1)
    np.testing.assert_equal(run.trainer.weights(), good.weights())
    assert all(np.isfinite(each).all() for each in good.weights().values())
    assert run.findings[0].ailment is Ailment.NOT_FINITE
    assert run.trainer.plan.name(run.findings[0].path) in str(error)
    run.edit(make_plan(replace(document, optimizer=SGD(0, 0))))
    run.step()
    assert all(each.ailment is not Ailment.NOT_FINITE for each in run.findings)


@pytest.mark.parametrize(
    ("first", "second", "culprit"),
    [(np.nan, 1, "weights of fc1"), (1, np.inf, "weights of fc2"), (1e30, 1e30, "output of fc2")],
)
def test_the_first_layer_to_give_a_nan_is_named(first, second, culprit):
    document = dense(L.ReLU, 2, SGD())
    run = Run(Stored(replace(document, graph=edits.rename(document.graph, 6, "last"))))
    run.trainer.ready.net.fc1.weight.data.fill_(first)
    run.trainer.ready.net.fc2.weight.data.fill_(second)
    assert culprit in str(diverge(run))
