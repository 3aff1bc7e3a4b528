"""Optimizers, schedules and penalties, and what edits do to a run."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import engine
from playground import layers as L
from playground.model import blocks, edits
from playground.model import optimizers as O
from playground.model import schedules as S
from playground.model.document import TrainingSettings
from playground.probes.curves import CurvesProbe
from playground.project import open_project, save_project
from playground.training import live_edits
from playground.training.replay.log import SavedRun
from playground.training.trainer import Trainer
from tests.playground.interop.scripts import constructions, load_script, train_epoch
from tests.playground.layer_cases import flat, image
from tests.playground.probing import all_probe_results, probe_result

PLAIN = flat()
OPTIMIZERS = [
    O.SGD(0.05, 0.5, 0.1, True),
    O.Adam(0.01, 0.8, 0.9, 1e-3, 0.1, True),
    O.AdamW(0.01, 0.8, 0.9, 1e-3, 0.1, True),
    O.RMSprop(0.01, 0.9, 1e-3, 0.1, 0.5, True),
    O.Adagrad(0.05, 0.1, 0.1, 1e-3),
]
SCHEDULES = [
    S.ConstantSchedule(),
    S.StepLR(2, 0.3, total_steps=7),
    S.MultiStepLR("2, 5", 0.3, total_steps=7),
    S.MultiStepLR("3"),
    S.ExponentialLR(0.7, total_steps=7),
    S.CosineAnnealingLR(0.1, T_max=7),
    S.OneCycleLR(0.4, total_steps=7),
    S.OneCycleLR(total_steps=1),
    S.LambdaLR(3, total_steps=7),
]


def trained(trainer, steps):
    for _ in range(steps):
        trainer.step()
    return trainer


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


def test_every_optimizer_and_schedule_that_is_offered_is_the_engines_and_is_tested():
    for_scripts = {"Optimizer", "lr_scheduler", "Adadelta", "Adamax", "LBFGS", "NAdam", "RAdam"}
    assert set(engine.optim.__all__) - for_scripts == O.OPTIMIZERS.keys()
    assert S.SCHEDULES.keys() - set(engine.optim.lr_scheduler.__all__) == {"Constant"}
    assert {item.kind for item in OPTIMIZERS + SCHEDULES} == {*O.OPTIMIZERS, *S.SCHEDULES}


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        *({"optimizer": item} for item in OPTIMIZERS),
        *({"optimizer": O.SGD(0.05), "schedule": item} for item in SCHEDULES),
        {"optimizer": O.SGD(0.05), "training": TrainingSettings(8, l1=0.05)},
        {"optimizer": O.SGD(0.05), "training": TrainingSettings(8, clip_value=0.2, clip_norm=0.5)},
    ],
    ids=str,
)
def test_the_app_trains_as_its_script_does_in_pytorch(changes):
    trainer = Trainer(replace(PLAIN, **changes))
    script, net = load_script(trainer, torch)
    objects = constructions(script, net)
    x, y = (torch.tensor(item.numpy()) for item in trainer.data.train().values())
    for step in range(14):
        assert trainer.plan.lr_at(step) == pytest.approx(objects[1].param_groups[0]["lr"], rel=1e-9)
        train_epoch(script, net, objects, x, y)
        trainer.step()
    for name, array in trainer.runtime.weights().items():
        np.testing.assert_allclose(array, net.state_dict()[name], 1e-4, 1e-5, err_msg=name)
    state = next(iter(objects[1].state.values()))
    assert len(trainer.plan.document.optimizer.buffers) == len(state.keys() - {"step"})


def test_a_schedule_lasts_the_projects_epochs_and_then_holds():
    plan = Trainer(
        replace(PLAIN, schedule=S.ExponentialLR(0.5), training=TrainingSettings(4, epochs=2))
    ).plan
    assert [plan.lr_at(step) / plan.lr_at(0) for step in (3, 4, 1000)] == [0.125] * 3


def test_the_gradient_that_is_shown_is_the_one_before_clipping():
    unclipped, clipped = (
        trained(Trainer(replace(PLAIN, training=TrainingSettings(8, clip_norm=limit))), 1)
        for limit in (None, 1e-3)
    )
    assert_same(unclipped.state().gradients, clipped.state().gradients)


STATEFUL = replace(
    flat(L.BatchNorm1d(), L.Dropout()),
    optimizer=O.Adam(0.01),
    schedule=S.CosineAnnealingLR(),
    training=TrainingSettings(3),
)


def test_saving_and_probing_change_nothing(tmp_path):
    watched = Trainer(STATEFUL)
    for _ in range(4):
        watched.evaluator.evaluate()
        all_probe_results(watched)
        engine.rand(3)
        watched.step()
    save_project(tmp_path / "run.playground", SavedRun(STATEFUL, watched.state()))
    resumed = trained(Trainer(STATEFUL, open_project(str(tmp_path / "run.playground")).state), 8)
    unwatched = trained(Trainer(STATEFUL), 12)
    assert unwatched.runtime.weights()["bn1.num_batches_tracked"] == 12
    assert_same(resumed.runtime.weights(), unwatched.runtime.weights())
    assert_same(resumed.state().history, unwatched.state().history)


def test_dropout_differs_from_step_to_step():
    trainer = trained(Trainer(replace(flat(L.Dropout()), optimizer=O.SGD(0))), 3)
    losses = trainer.monitor.history["loss/train"].table[:, 3]
    assert np.abs(np.diff(losses)).min() > 1e-4


def configure(trainer, id, **settings):
    document = trainer.plan.document
    layer = replace(document.graph.by_id[id].layer, **settings)
    live_edits.set_document(
        trainer, replace(document, graph=edits.set_layer(document.graph, id, layer))
    )


def test_a_frozen_layer_stays_as_it_is_until_it_is_unfrozen():
    trainer = trained(Trainer(PLAIN), 2)
    before = trainer.runtime.weights()
    configure(trainer, 3, frozen=True)
    after = trained(trainer, 2).runtime.weights()
    assert [(before[name] == after[name]).all() for name in before] == [True, True, False, False]
    configure(trainer, 3, frozen=False)
    assert (trained(trainer, 1).runtime.weights()["fc1.weight"] != before["fc1.weight"]).all()


def test_a_choice_of_init_applies_at_once_only_to_an_untrained_layer():
    fresh, used = Trainer(PLAIN), trained(Trainer(PLAIN), 1)
    for trainer in (fresh, used):
        configure(trainer, 3, init="zeros")
    assert [item.runtime.weights()["fc1.weight"].any() for item in (fresh, used)] == [False, True]


def test_another_optimizer_keeps_the_weights_and_starts_its_own_state():
    trainer = trained(Trainer(PLAIN), 2)
    before = trainer.runtime.weights()
    live_edits.set_document(trainer, replace(PLAIN, optimizer=O.RMSprop(momentum=0.5)))
    assert_same(trainer.runtime.weights(), before)
    assert not trainer.state().optimizer


def test_grouping_and_ungrouping_keep_a_run_going():
    document = image(L.BatchNorm2d(), L.Tanh(), L.Conv2d(2))
    trainer = trained(Trainer(document), 2)
    grouped = blocks.group(document, None, [3, 4, 5], "stage")
    live_edits.set_document(trainer, grouped)
    assert "block1.conv2.weight" in trained(trainer, 2).runtime.weights()
    live_edits.set_document(trainer, blocks.ungroup(grouped, None, grouped.graph.nodes[-1].id))
    assert_same(
        trained(trainer, 2).runtime.weights(), trained(Trainer(document), 6).runtime.weights()
    )
    curves = probe_result(trainer, CurvesProbe(100)).gradient_norm
    assert len(curves["conv2"].steps) == 6


def test_repeating_a_block_keeps_the_first_copy_and_names_the_rest_as_pytorch_does():
    trainer = trained(Trainer(image(L.Block("Residual"))), 1)
    first = trainer.runtime.weights()["block1.conv1.weight"]
    configure(trainer, 3, repeat=2)
    assert (trainer.runtime.weights()["block1.0.conv1.weight"] == first).all()
    assert (trainer.runtime.weights()["block1.1.conv1.weight"] != first).all()
