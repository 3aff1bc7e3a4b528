"""Runs on the GPU. These need the project installed, for its examples, but not Qt."""

import copy
import json
import sys
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("playground.assets", reason="the project is not installed")

from playground import cli
from playground.api.project import Project
from playground.errors import UserError
from playground.experiments.trials import Trial
from playground.model.document import Document
from playground.model.named_settings import with_settings
from playground.probes.curves import CurvesProbe
from playground.probes.layer_statistics import GradientFlowProbe
from playground.probes.parameters import ParameterDetailProbe, ParameterRowsProbe
from playground.probes.sample import ThumbnailsProbe
from playground.project import examples, open_project, save_project
from playground.training import live_edits
from playground.training.replay.log import SavedRun
from playground.training.trainer import Trainer
from playground.training.work import run_to_end
from playground.worker.server import Server
from tests.gpu import standin
from tests.playground.experiments.in_process import in_slices_of_one_step
from tests.playground.local_worker import LocalWorker
from tests.playground.probing import probe_result

LENET = examples.load("lenet-fashion")
PROBES = (CurvesProbe(100), ParameterRowsProbe(), ThumbnailsProbe(), GradientFlowProbe())


def trained(trainer, steps):
    for _ in range(steps):
        trainer.step()
    return trainer


def assert_states_close(ours, theirs, **tolerance):
    assert ours.position == theirs.position
    for table in ("weights", "updates", "optimizer", "history"):
        mine, other = getattr(ours, table), getattr(theirs, table)
        assert mine.keys() == other.keys()
        for key in mine:
            np.testing.assert_allclose(mine[key], other[key], err_msg=key, **tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name", examples.names())
def test_an_example_trains_as_on_the_cpu(gpu, name):
    on_gpu, on_cpu = (trained(Trainer(examples.load(name), device=d), 3) for d in (gpu, "cpu"))
    assert on_gpu.monitor.train_loss() == pytest.approx(on_cpu.monitor.train_loss(), rel=1e-3)
    assert on_gpu.evaluator.evaluate().loss == pytest.approx(
        on_cpu.evaluator.evaluate().loss, rel=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", examples.names())
def test_a_step_never_waits(card, name):
    trainer, before = Trainer(examples.load(name), device="cuda"), card.waits
    trained(trainer, 2)
    assert card.waits == before
    assert len(trainer.state().history["loss/train"]) == 2


@pytest.mark.slow
def test_a_long_run_fetches_its_numbers_now_and_then(card):
    trainer, before = Trainer(examples.load("lenet-walkthrough"), device="cuda"), card.waits
    trained(trainer, 200)
    assert 1 <= card.waits - before <= 5


@pytest.mark.slow
def test_switching_device_keeps_everything(gpu, tmp_path):
    trainer = trained(Trainer(LENET), 3)
    before = trainer.state()
    live_edits.set_device(trainer, gpu)
    assert_states_close(trainer.state(), before, rtol=0)
    save_project(tmp_path / "run.playground", SavedRun(LENET, trained(trainer, 3).state()))
    live_edits.set_device(trainer, "cpu")
    reopened = Trainer(LENET, open_project(str(tmp_path / "run.playground")).state)
    assert_states_close(trained(trainer, 3).state(), trained(reopened, 3).state(), rtol=0)
    assert_states_close(trainer.state(), trained(Trainer(LENET), 9).state(), rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_only_small_results_come_back(card):
    nodes = [
        replace(node, layer=replace(node.layer, out_features=5000)) if node.name == "fc1" else node
        for node in LENET.graph.nodes
    ]
    wide = replace(LENET, graph=replace(LENET.graph, nodes=tuple(nodes)))
    on_gpu, on_cpu = (trained(Trainer(wide, device=device), 1) for device in ("cuda", "cpu"))
    spec = next(x for x in on_gpu.plan.parameters if x.name == "fc1.weight")
    probes, before = (*PROBES, ParameterDetailProbe(spec.key)), card.downloaded_bytes
    ours, theirs = (
        [probe_result(trainer, probe) for probe in probes][-1] for trainer in (on_gpu, on_cpu)
    )
    assert card.downloaded_bytes - before < 4 * np.prod(spec.shape) / 5
    assert ours.views["weight"].histogram.counts.sum() == np.prod(spec.shape)
    images = (detail.views["gradient"].image.values for detail in (ours, theirs))
    np.testing.assert_allclose(*images, atol=1e-6)
    norms = (
        [row.gradient_norm for row in probe_result(trainer, ParameterRowsProbe())]
        for trainer in (on_gpu, on_cpu)
    )
    np.testing.assert_allclose(*norms, rtol=1e-4)


@pytest.mark.slow
def test_divergence_is_reported_with_its_step(gpu):
    diverging = replace(LENET, optimizer=replace(LENET.optimizer, lr=1e6))

    def message(device):
        with pytest.raises(UserError, match="diverged") as caught:
            trained(Trainer(diverging, device=device), 100)
        return str(caught.value).partition("after")[2]

    assert message(gpu) == message("cpu")


@pytest.mark.slow
@pytest.mark.parametrize("steps_before", [0, 2])
def test_running_out_of_memory_anywhere_in_a_step_loses_nothing(card, steps_before):
    document = examples.load("lenet-walkthrough")
    expected = trained(Trainer(document, device="cuda"), steps_before + 2).state()
    failures = 0
    for room in range(0, 900_000, 30_000):
        (worker := LocalWorker()).call(Project.set_device, "cuda")
        assert worker.call(Server.new, document) is None
        worker.call(Server.set_running, True)
        trained(worker.trainer, steps_before).monitor.flush()
        card.capacity = card.used + room
        worker.work()
        card.capacity = float("inf")
        if not worker.server.is_training:
            (failure,) = worker.poll().notices
            failures += 1
            assert "GPU has run out of memory. Use a smaller batch" in failure.message
        trained(worker.trainer, steps_before + 2 - worker.trainer.position.step)
        state = replace(worker.trainer.state(), history=expected.history)
        assert_states_close(state, expected, rtol=0)
    assert 5 < failures < 30


def test_a_network_that_does_not_fit_stays_on_the_cpu(card):
    trainer = trained(Trainer(LENET), 1)
    card.capacity, before = card.used + 300_000, copy.deepcopy(trainer.state())
    with pytest.raises(UserError, match="GPU has run out of memory"):
        live_edits.set_device(trainer, "cuda")
    assert_states_close(trainer.state(), before, rtol=0)
    assert (trainer.device, trained(trainer, 1).position.step) == ("cpu", 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "request_",
    [
        (Project.step,),
        (Server.poll, PROBES),
        (Project.seek, 2),
        (Project.step_node, True),
        (Project.reset,),
        (Project.test_learning_rates,),
    ],
    ids=lambda request: request[0].__name__,
)
def test_a_replaced_project_frees_the_card_at_once(card, no_collector, request_):
    (worker := LocalWorker()).call(Project.set_device, "cuda")
    worker.call(Server.new, examples.load("lenet-walkthrough"))
    worker.train(5)
    worker.send(*request_)
    worker.work(5)
    assert card.used > 0
    worker.call(Server.new, Document())
    assert card.used == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", examples.names())
def test_a_trainer_with_unread_measurements_frees_the_card_at_once(card, no_collector, name):
    trainer = trained(Trainer(examples.load(name), device="cuda"), 1)
    assert card.used > 0
    del trainer
    assert card.used == 0


def test_the_command_line_trains_on_the_gpu(card, capsys):
    before = card.launches
    assert cli.main(["train", "lenet-walkthrough", "--steps=3", "--device=cuda", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["step"] == 3
    assert card.launches > before + 100


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda", "CuPy is not installed"), ("gpu", "'cuda'")]
)
def test_the_command_line_never_falls_back(fresh_gpu_check, monkeypatch, capsys, device, cause):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert cli.main(["train", "lenet-walkthrough", "--device", device, "--json"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, cause in printed.err) == ("", True)


@pytest.mark.slow
def test_a_run_can_be_seen_saved_and_moved_off_a_full_card(card, tmp_path):
    worker, path = LocalWorker(), tmp_path / "run.playground"
    worker.call(Project.set_device, "cuda")
    worker.call(Server.new, examples.load("lenet-walkthrough"))
    trained(worker.trainer, 101)
    card.capacity = 0
    assert worker.poll(*PROBES).snapshot.result_of(CurvesProbe).train_loss.steps[-1] >= 100
    assert worker.call(Project.save, path).step == 101
    assert worker.call(Project.set_device, "cpu") is None
    assert_states_close(worker.trainer.state(), open_project(str(path)).state, rtol=0)


class CUBLASError(RuntimeError):
    """As CuPy defines it, in a module that loads only where cuBLAS is installed."""

    def __init__(self, status):
        self.status = status


def failing(source, status):
    cuda = pytest.importorskip("cupy").cuda
    errors = {"runtime": cuda.runtime.CUDARuntimeError, "cuBLAS": CUBLASError}

    def fail(*args):
        raise errors[source](status)

    return fail


@pytest.mark.parametrize(
    ("source", "status", "is_full"),
    [("runtime", 2, True), ("cuBLAS", 3, True), ("runtime", 3, False), ("cuBLAS", 13, False)],
)
def test_cudas_own_lack_of_memory_pauses_the_run_too(monkeypatch, source, status, is_full):
    monkeypatch.setattr(Trainer, "step", failing(source, status))
    (worker := LocalWorker(examples.load("circle"))).train(1)
    assert ("Use a smaller batch" in worker.poll().notices[0].message) == is_full


def test_measurements_are_read_even_with_no_room_to_load_a_kernel(card, monkeypatch):
    trainer = trained(Trainer(examples.load("circle"), device="cuda"), 2)
    monkeypatch.setattr(standin.RawKernel, "__call__", failing("runtime", 2))
    assert len(trainer.state().history["loss/train"]) == 2


def test_cudas_own_lack_of_memory_leaves_a_network_on_the_cpu(card, monkeypatch):
    trainer, upload = trained(Trainer(LENET), 1), standin.asarray
    uploads = iter([upload, upload, failing("runtime", 2)])
    monkeypatch.setattr(standin, "asarray", lambda a, order: next(uploads)(a))
    with pytest.raises(UserError, match="GPU has run out of memory"):
        live_edits.set_device(trainer, "cuda")
    assert trained(trainer, 1).position.step == 2


def test_sharpness_and_the_landscape_are_as_on_the_cpu(gpu, monkeypatch):
    monkeypatch.setattr("playground.experiments.landscape._GRID_SIZES", (3,))
    document = with_settings(examples.load("circle"), {"training.sharpness": True})
    found = []
    for project in (Project.new(document, gpu), Project.new(document)):
        project.train(10)
        run_to_end(project.map_landscape())
        found.append(
            (project.session.trainer.state().history["sharpness"], project.landscape.losses)
        )
    for on_gpu, on_cpu in zip(*found, strict=True):
        np.testing.assert_allclose(on_gpu, on_cpu, rtol=2e-3)


def test_a_trial_in_slices_is_as_on_the_cpu(gpu):
    trials = (Trial(examples.load("circle"), steps=3, device=x) for x in (gpu, "cpu"))
    on_gpu, on_cpu = (in_slices_of_one_step(trial).result for trial in trials)
    assert on_gpu.losses == pytest.approx(on_cpu.losses, rel=1e-4)
    assert on_gpu.test_loss == pytest.approx(on_cpu.test_loss, rel=1e-4)
