"""A large test set is scored on a sample while training, and long work can be cancelled."""

from dataclasses import replace

import numpy as np
import pytest

from playground import layers as L
from playground.api.project import Project
from playground.data import TextSource
from playground.interop.export import folder
from playground.interop.export.options import ExportOptions
from playground.model.document import Document
from playground.model.planning import plan
from playground.probes.parameters import ParameterRowsProbe
from playground.probes.results import ConfusionCellProbe, ConfusionProbe, MistakesProbe
from playground.probes.sample import ThumbnailsProbe
from playground.project import examples
from playground.training.batches import BatchLoader
from playground.training.metrics import history, scoring
from playground.training.trainer import Trainer
from playground.worker.protocol import Cancelled
from playground.worker.server import Server
from tests.playground.documents import chain
from tests.playground.interop.scripts import export_project
from tests.playground.local_worker import LocalWorker
from tests.playground.probing import probe_result


@pytest.fixture
def document(tmp_path):
    """Its test set has 2,999 windows of 32 characters."""
    letters = np.random.default_rng(0).choice(list("abc"), 192_000, p=[0.5, 0.3, 0.2])
    (tmp_path / "long.txt").write_text("".join(letters))
    text = replace(TextSource.read(tmp_path / "long.txt", None), test_fraction=0.5)
    return Document(chain(L.Input(), L.Embedding(), L.Linear(3), L.CrossEntropyLoss()), data=text)


def by_hand(trainer, rows):
    x, y = (each.numpy() for each in trainer.data.test(rows).values())
    return np.mean(trainer.runtime.predict(x).argmax(-1) == y), np.mean(y == 0)


def test_scheduled_scores_are_of_one_fixed_sample_and_say_so(document, monkeypatch):
    read, usual = [], BatchLoader.test
    monkeypatch.setattr(BatchLoader, "test", lambda x, rows: read.extend(rows) or usual(x, rows))
    trainer = Trainer(document)
    for _ in range(10):
        trainer.step()
    monkeypatch.undo()
    assert read[:1000] == read[1000:] and len(set(read)) == 1000 and max(read) > 2900
    scores = trainer.evaluator.scores
    assert (scores.accuracy, scores.baseline) == pytest.approx(by_hand(trainer, read[:1000]))
    assert trainer.monitor.history.latest(history.TEST_ACCURACY, 10) == scores.accuracy
    assert "fixed sample of 1,000" in scores.describe()[-1]
    whole = trainer.evaluator.evaluate()
    assert (whole.accuracy, whole.baseline) == pytest.approx(by_hand(trainer, slice(None)))
    assert whole.sample_size is None


def test_the_results_are_of_that_sample_too(document):
    trainer = Trainer(document)
    matrix, rows = probe_result(trainer, ConfusionProbe()), trainer.data.test_rows(1000)
    right = matrix.counts[matrix.actual == matrix.predicted].sum()
    assert (matrix.samples, right / 32_000) == (1000, trainer.evaluator.estimate().accuracy)
    for probe in (MistakesProbe(400), ConfusionCellProbe(0, int(matrix.predicted[0]), 400)):
        assert {case.index for case in probe_result(trainer, probe).samples} & set(
            rows[rows > 1000]
        )
        assert {case.index for case in probe_result(trainer, probe).samples} <= set(rows)


@pytest.mark.parametrize("context", [2, 32, 1024])
def test_the_sample_is_no_more_work_for_a_longer_context(document, context):
    data = replace(document.data, context=context).describe()
    assert scoring.sample_size(data) * context <= 32_000 < data.test_size * context


def paused(document):
    worker = LocalWorker(document)
    snapshot = worker.poll().snapshot
    assert (snapshot.scores.sample_size, snapshot.task.title) == (1000, "Scoring the test set")
    worker.work()
    return worker


def test_on_pausing_the_whole_set_is_scored_between_commands(document):
    snapshot = paused(document).finish().snapshot
    assert (snapshot.scores, snapshot.task) == (Trainer(document).evaluator.evaluate(), None)


def test_that_can_be_cancelled_and_does_not_begin_again(document):
    (worker := paused(document)).call(Server.cancel)
    snapshot = worker.poll().snapshot
    assert (snapshot.scores.sample_size, snapshot.task, worker.server.idle_seconds) == (
        1000,
        None,
        None,
    )


def test_it_never_holds_up_training_nor_mixes_two_sets_of_weights(document):
    (worker := paused(document)).call(Server.set_running, True)
    worker.work()
    worker.call(Server.set_running, False)
    assert worker.trainer.position.step == 1
    assert worker.finish().snapshot.scores.sample_size == 1000
    assert worker.finish().snapshot.scores == worker.trainer.copy().evaluator.evaluate()


@pytest.mark.parametrize("title", ["Predicting", "Exporting"])
def test_predicting_and_exporting_can_be_cancelled_and_then_write_nothing(
    document, tmp_path, title
):
    (tmp_path / "prompts.txt").write_text("ab\n" * 3)
    out = tmp_path / "out"
    predict, export = (
        (Project.predict, tmp_path / "prompts.txt", out),
        (Project.export, out, ExportOptions()),
    )
    id = (worker := paused(document)).send(*(predict if title == "Predicting" else export))
    worker.work()
    assert worker.poll().snapshot.task.title == title
    worker.call(Server.cancel)
    assert worker.results[id] == Cancelled()
    worker.finish()
    assert not out.exists()


def test_data_that_is_exported_in_parts_is_whole(document, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_CHUNK_BYTES", 2**16)
    trainer = Trainer(document)
    export_project(tmp_path / "out", trainer.plan, trainer.runtime.weights(), ExportOptions())
    assert trainer.data.dataset.x_train.nbytes > folder._CHUNK_BYTES
    with np.load(tmp_path / "out" / "data.npz") as written:
        stored = trainer.data.dataset.arrays()
        np.testing.assert_equal(dict(written), {x: stored[x] for x in stored if "keys" not in x})


@pytest.fixture
def costly(monkeypatch):
    """A small network that counts as a large one."""
    monkeypatch.setattr(plan, "_COSTLY_MULTIPLY_ADDS", 0)
    return LocalWorker(examples.load("xor"))


def test_a_costly_network_fills_one_view_in_a_frame_and_is_scored_afterwards(costly):
    probes = ConfusionProbe(), ParameterRowsProbe(), ThumbnailsProbe()
    first = costly.poll(*probes).snapshot
    assert first.results.keys() == {probes[1], probes[2]} and first.scores is None
    assert not first.task.can_cancel and costly.server.idle_seconds is None
    second = costly.poll(*probes).snapshot
    assert second.results.keys() == {probes[0]} and second.task.title == "Scoring the test set"
    while costly.server.idle_seconds is not None:
        costly.work()
    last = costly.poll(*probes).snapshot
    assert last.results.keys() == {probes[1]} and last.task is None
    assert last.scores == Trainer(examples.load("xor")).evaluator.evaluate()


def test_scores_of_a_costly_network_never_mix_two_sets_of_weights(costly):
    expected = Project.open("xor")
    pin = history.Pin(expected.plan.parameters[-1].key, (0,))
    expected.set_weight(pin, 5.0)
    costly.poll()
    costly.work()
    costly.call(Project.set_weight, pin, 5.0)
    costly.poll()
    assert costly.finish().snapshot.scores == expected.session.trainer.evaluator.evaluate()


def test_cancelled_scoring_of_a_costly_network_does_not_start_again(costly):
    costly.poll()
    costly.call(Server.cancel)
    assert costly.poll().snapshot.task is None


@pytest.mark.parametrize(("side", "count"), [(64, 2000), (128, 500), (224, 256)])
def test_fewer_large_images_are_scored_while_training(document, side, count):
    data = replace(document.data.describe(), input_shape=(3, side, side), tokens=())
    assert scoring.sample_size(data) == count
