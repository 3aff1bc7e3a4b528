"""A pretrained network is given other data: a new head, and perhaps the rest frozen."""

from dataclasses import replace

import numpy as np
import pytest

from engine.autograd import profiler
from playground import layers as L
from playground.api.project import Project
from playground.data import CountingText, FashionMnist, Mnist, Penguins, Plane, ReversingTask
from playground.data.builtin.random_samples import RandomSamples
from playground.errors import UserError
from playground.interop.importing.fitting import fit_to_data
from playground.interop.importing.records import ImportedModel
from playground.model import freezing
from playground.model.document import Document, TrainingSettings
from playground.model.planning.planner import make_plan
from playground.model.presets.fine_tuning import fit_pretrained, with_head_repairs
from playground.project import codec
from tests.playground.documents import chain, network
from tests.playground.training.test_pretrained import given_weights, weights_of

DIGITS, CLOTHES, NOISE = Mnist(8), FashionMnist(8), RandomSamples("1x8x8")


class ThreeKinds(FashionMnist):
    description = replace(FashionMnist.description, classes=("a", "b", "c"))

    def load(self):
        data = super().load()
        return replace(data, y_train=data.y_train % 3, y_test=data.y_test % 3)


def document_of(*layers, loss=None, **blocks):
    graph = chain(L.Input(), L.Conv2d(4, 3), L.BatchNorm2d(), *layers, loss or L.CrossEntropyLoss())
    bodies = {name: chain(L.Input(), *body, L.Output()) for name, body in blocks.items()}
    return Document(graph, bodies, DIGITS, training=TrainingSettings(8))


POOL = L.AdaptiveAvgPool2d(1), L.Flatten()
PLAIN = document_of(*POOL, L.Linear(10))
HEADS = {
    "plain": (PLAIN, "fc1"),
    "in nested blocks": (
        document_of(*POOL, L.Block("outer"), outer=[L.Linear(6), L.ReLU(), L.Block("inner")],
                    inner=[L.Dropout(), L.Linear(10)]),
        "block1.block1.fc1",
    ),
    "a convolution": (
        document_of(L.Block("end"), L.Flatten(), end=[L.Conv2d(10, 1), L.ReLU(), POOL[0]]),
        "block1.conv1",
    ),
    "before LogSoftmax": (
        document_of(*POOL, L.Linear(10), L.Block("log"), loss=L.NLLLoss(), log=[L.LogSoftmax()]),
        "fc1",
    ),
    "in a shared block": (
        document_of(*POOL, L.Block("unit"), L.ReLU(), L.Block("unit"), unit=[L.Linear(10)]),
        "block2.fc1",
    ),
}  # fmt: skip


def pretrained(document):
    return Project.from_import(ImportedModel(document, given_weights(document)))


def changed(before, after):
    """The layers that have any other weights, or that are new."""
    names = (name for name, x in after.items() if not np.array_equal(x, before.get(name)))
    return {name.rpartition(".")[0] for name in names}


@pytest.mark.parametrize("data", [ThreeKinds(8), CLOTHES], ids=["fewer", "as many"])
@pytest.mark.parametrize("kind", HEADS)
def test_other_classes_get_a_fresh_head_and_only_that_learns_if_the_rest_is_frozen(kind, data):
    document, head = HEADS[kind]
    project, fitted = pretrained(document), fit_pretrained(document, data)
    before, count = weights_of(project), len(data.describe().classes)
    assert fitted.changes == (f"Replace {head} with a new head of {count} outputs",)
    assert project.edit(fitted.frozen()) is None
    fresh = weights_of(project)
    assert fresh.keys() == before.keys()
    assert len(fresh[f"{head}.weight"]) == count
    assert max(fresh[f"{head}.weight"].max(), fresh[f"{head}.bias"].max()) < 1  # None is given.
    assert changed(before, fresh) == {head}
    project.train(2)
    assert changed(fresh, weights_of(project)) == {head}
    project.reset()
    np.testing.assert_equal(weights_of(project), fresh)
    project.edit(document)
    np.testing.assert_equal(weights_of(project), before)


@pytest.mark.parametrize(("old", "new"), [(NOISE, CLOTHES), (DIGITS, Mnist(12))])
def test_the_head_stays_for_the_same_classes_or_for_as_many_as_random_samples_had(old, new):
    fitted = fit_pretrained(replace(PLAIN, data=old), new)
    assert (fitted.document, fitted.changes) == (replace(PLAIN, data=new), ())


@pytest.mark.parametrize("data", [ThreeKinds(8), CLOTHES], ids=["fewer", "as many"])
def test_a_last_layer_that_is_repeated_stays_and_gets_a_head_after_it(data):
    document = document_of(*POOL, L.Linear(10), L.Block("unit", 2), unit=[L.Linear(10)])
    project = pretrained(document)
    before = weights_of(project)
    project.edit(fit_pretrained(document, data).frozen())
    project.train(1)
    assert changed(before, weights_of(project)) == {"fc2"}


def test_a_loss_for_numbers_is_replaced_but_a_softmax_before_the_loss_is_left_to_be_seen():
    numbers = replace(document_of(*POOL, L.Linear(10), loss=L.MSELoss()), data=NOISE)
    assert fit_pretrained(numbers, DIGITS).changes == ("Use CrossEntropyLoss",)
    flawed = replace(document_of(*POOL, L.Linear(10), L.Softmax()), data=NOISE)
    assert fit_pretrained(flawed, DIGITS).document.graph == flawed.graph


def test_a_layer_whose_input_changes_size_starts_afresh_and_is_not_frozen():
    project, fitted = pretrained(PLAIN), fit_pretrained(PLAIN, Mnist(8, channels="colour"))
    assert fitted.changes == ("Initialize conv1 afresh, at its new size",)
    project.edit(fitted.frozen())
    assert weights_of(project)["conv1.weight"].max() < 1
    assert {x.layer for x in project.plan.parameters if not x.frozen} == {"conv1", "fc1"}


def test_other_tokens_replace_an_embedding_and_the_head_that_is_tied_to_it():
    old, text = ReversingTask(), CountingText()
    embedding = L.Embedding(4, num_embeddings=len(old.describe().tokens), decodes=True)
    graph = network(
        x=L.Input(), wte=embedding, mix=L.Linear(4), head="wte", loss=L.CrossEntropyLoss()
    )
    project = pretrained(document := Document(graph, data=old))
    before = weights_of(project)
    project.edit(fit_pretrained(document, text).document)
    assert changed(before, after := weights_of(project)) == {"wte"}
    assert after["wte.weight"].shape == (len(text.describe().tokens), 4)
    assert not np.isin(after["wte.weight"], before["wte.weight"]).any()


def test_the_repair_on_the_canvas_replaces_a_head_inside_a_block():
    document, head = HEADS["in nested blocks"]
    project = pretrained(document)
    before, unfit = weights_of(project), replace(document, data=ThreeKinds(8))
    project.edit(unfit)
    [problem] = with_head_repairs(project.plan).problems
    project.edit(problem.repair.apply(unfit))
    assert changed(before, after := weights_of(project)) == {head}
    assert after[f"{head}.weight"].max() < 1


def test_an_import_is_fitted_to_data_or_refused_with_the_reason():
    imported = ImportedModel(PLAIN, given_weights(PLAIN), modules={"fc1": (6,), "conv1": (2,)})
    fitted = fit_to_data(imported, CLOTHES, freeze=True)
    assert imported.weights.keys() - fitted.weights.keys() == {"fc1.weight", "fc1.bias"}
    plan = make_plan(fitted.document)
    assert [plan.qualified_name(path) for path in fitted.modules.values()] == ["fc1", "conv1"]
    assert [x.name for x in plan.parameters if not x.frozen] == ["fc1.weight", "fc1.bias"]
    with pytest.raises(UserError, match="It takes samples of 1×8×8, and those are 2"):
        fit_to_data(imported, Plane())


def test_steps_on_random_samples_are_left_behind_and_steps_on_other_data_are_not():
    for old, is_left in ((NOISE, True), (DIGITS, False)):
        project = pretrained(document := replace(PLAIN, data=old))
        before = weights_of(project)
        project.train(2)
        reason = project.edit(fit_pretrained(document, CLOTHES).document)
        assert (reason is not None, project.session.position.step == 0) == (is_left, is_left)
        assert (changed(before, weights_of(project)) == set()) == is_left


def test_a_new_split_starts_again_from_the_pretrained_weights_only_once_it_would_leak():
    data = Penguins().fit()
    graph = chain(L.Input(), L.Linear(3), L.CrossEntropyLoss())
    project = pretrained(document := Document(graph, data=data))
    before = weights_of(project)
    assert project.edit(replace(document, data=replace(data, seed=1).fit())) is None
    project.train(2)
    assert "a new run starts from the pretrained weights" in project.edit(document)
    np.testing.assert_equal(weights_of(project), before)


def test_a_run_from_scratch_has_the_seeds_weights_and_none_frozen():
    project = pretrained(fit_pretrained(PLAIN, DIGITS).frozen())
    project.reset(from_scratch=True)
    assert project.plan.document == PLAIN
    np.testing.assert_equal(weights_of(project), weights_of(Project.new(PLAIN)))
    assert [run.is_pretrained for run in project.session.runs] == [True, False]


def test_no_gradient_is_computed_in_a_frozen_backbone():
    def backward_ops(document):
        trainer = pretrained(document).session.trainer
        with profiler.profile() as recorded:
            trainer.forward()
            trainer.backward()
        return " ".join(x.key for x in recorded.key_averages()).lower()

    assert "convolutionbackward" in backward_ops(PLAIN)
    assert "convolutionbackward" not in backward_ops(fit_pretrained(PLAIN, DIGITS).frozen())


def test_freezing_one_use_of_a_block_leaves_the_others_and_unfreezing_joins_them_again():
    unit, stage = [L.Conv2d(4, 1)], [L.Block("unit"), L.Block("unit", 2)]
    document = document_of(
        L.Block("stage"), L.Block("stage"), *POOL, L.Linear(10), unit=unit, stage=stage
    )
    frozen = freezing.set_frozen(document, [(5, 3)], True)
    plan = make_plan(frozen)
    assert {x.layer for x in plan.parameters if x.frozen} == {
        "block2.block2.0.conv1",
        "block2.block2.1.conv1",
    }
    assert [x.key for x in plan.parameters] == [x.key for x in make_plan(document).parameters]
    states = [freezing.frozen_within(plan, [path]) for path in ((4,), (5,), (5, 3), (6,))]
    assert states == [{False}, {False, True}, {True}, set()]
    assert codec.decode(codec.encode(frozen, None)) == frozen
    assert freezing.set_frozen(frozen, [(5,)], False) == document
