"""Runs that begin with imported weights, and BatchNorm that keeps its statistics."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from playground import layers as L
from playground.api.project import Project
from playground.data import Plane
from playground.interop.importing.records import ImportedModel
from playground.layers.norm import BatchNorm1d
from playground.model import blocks
from playground.model.document import Document
from playground.project.migration import rename_fields
from playground.training.diagnostics.health import Diagnosis
from playground.training.records import Phase
from playground.training.replay.log import LoadedWeights
from playground.training.work import run_to_end
from tests.playground.documents import chain
from tests.playground.training.sessions import STATEFUL


def weights_of(project):
    return project.session.trainer.runtime.weights()


def given_weights(document):
    """A `state_dict` for a document that no seed would give."""
    rng, drawn = np.random.default_rng(5), weights_of(Project.new(document))
    return {name: rng.uniform(1, 2, x.shape).astype(x.dtype) for name, x in drawn.items()}


GIVEN = given_weights(STATEFUL)


def imported(steps=0):
    project = Project.from_import(ImportedModel(STATEFUL, GIVEN))
    project.train(steps)
    return project


def assert_has_given(trainer):
    np.testing.assert_equal(list(trainer.runtime.weights().values()), list(GIVEN.values()))


def reopened(project, folder):
    project.save(folder / "p.playground")
    return Project.open(str(folder / "p.playground"))


def edited(project, **fields):
    return project.edit(replace(project.plan.document, **fields))


@pytest.mark.parametrize("steps", [0, 3])
def test_rewinding_and_reset_go_back_to_the_imported_weights(steps, tmp_path):
    project = reopened(imported(steps), tmp_path)
    run_to_end(project.seek(0))
    assert_has_given(project.session.trainer)
    for _ in range(2):
        project.reset()
        project = reopened(project, tmp_path)
        assert_has_given(project.session.trainer)
        project.train(2)


def test_a_saved_import_holds_its_weights_once_and_predicts_with_them(tmp_path):
    document = replace(STATEFUL, graph=STATEFUL.graph.with_layers({2: L.Linear(4000)}))
    weights = given_weights(document)
    Project.from_import(ImportedModel(document, weights)).save(path := tmp_path / "p.playground")
    assert path.stat().st_size < 1.2 * sum(x.nbytes for x in weights.values())
    np.testing.assert_equal(weights_of(Project.open_model(str(path))), weights)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_new_seed_keeps_imported_weights(by_hand):
    project = imported()
    if by_hand:
        project.run_phase(Phase.FORWARD)
    edited(project, training=replace(STATEFUL.training, seed=9))
    assert_has_given(project.session.trainer)
    project.train(2)
    assert_has_given(project.session.run.trainer_at(project.session.run.log.before_update(1)))


@pytest.mark.parametrize("steps", [0, 2])
def test_imported_weights_follow_layers_into_a_block(steps):
    project = imported(steps)
    project.edit(blocks.group(STATEFUL, None, [2, 3], "Stem"))
    project.reset()
    assert_has_given(project.session.trainer)


def test_imported_weights_outlast_an_unfinished_graph():
    project = imported(2)
    project.reset()
    project.run_phase(Phase.ZERO_GRAD)
    edited(project, graph=replace(STATEFUL.graph, wires=STATEFUL.graph.wires[1:]))
    project.edit(STATEFUL)
    assert_has_given(project.session.trainer)


@pytest.mark.parametrize("loads", [False, True])
def test_going_back_undoes_a_reset_unless_weights_have_been_loaded_since(loads):
    project = imported(1)
    project.reset()
    if loads:
        project.session.perform(LoadedWeights({name: 2 * x for name, x in GIVEN.items()}))
    project.switch_run(1)
    assert project.session.run_numbers == ({1, 2} if loads else {1})


def test_experiments_start_from_the_imported_weights():
    project, control = imported(3), imported(1)
    project.try_fixes(Diagnosis.NOT_FINITE)
    assert_has_given(project.experiment.trials[0].build_run().trainer)
    project.test_learning_rates()
    first = project.experiment.trials[0].advance(0)
    assert first.result.losses == (pytest.approx(control.session.trainer.monitor.loss),)


def test_a_layer_without_imported_weights_is_initialized_from_the_seed():
    some = dict(list(GIVEN.items())[:-2])
    weights = weights_of(Project.from_import(ImportedModel(STATEFUL, some)))
    np.testing.assert_equal(weights, weights_of(Project.new(STATEFUL)) | some)


@pytest.mark.parametrize(
    ("frozen", "choice", "updates"),
    [
        (False, "unless frozen", True),
        (True, "unless frozen", False),
        (True, "always", True),
        (False, "never", False),
    ],
)
def test_batch_norm_trains_as_pytorch_does_in_the_mode_that_its_settings_choose(
    frozen, choice, updates
):
    norm = BatchNorm1d(frozen=frozen, update_statistics=choice)
    graph = chain(L.Input(), L.Linear(3), norm, L.Linear(2), L.CrossEntropyLoss())
    document = Document(graph, data=Plane("moons", size=40))
    weights = given_weights(document)
    project = Project.from_import(ImportedModel(document, weights))
    batch = project.session.trainer.batch()
    net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 2))
    net.load_state_dict(
        dict(zip(net.state_dict(), map(torch.tensor, weights.values()), strict=True))
    )
    net[1].train(updates).requires_grad_(not frozen)
    x, y = (torch.tensor(batch[name].numpy()) for name in "xy")
    torch.nn.functional.cross_entropy(net(x), y).backward()
    torch.optim.SGD(net.parameters(), document.optimizer.lr, document.optimizer.momentum).step()
    project.train(1)
    for ours, theirs in zip(weights_of(project).values(), net.state_dict().values(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_batch_norm_of_format_1_updates_its_statistics_even_if_frozen(frozen):
    norm = BatchNorm1d.from_values(rename_fields("BatchNorm1d", {"frozen": frozen}))
    assert norm.uses_batch_statistics
    assert replace(norm, frozen=True).uses_batch_statistics == frozen
