"""Exported scripts and notebooks, used outside the app."""

import runpy
import socket
import subprocess
import sys
from dataclasses import replace

import nbformat
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch

from playground import layers as L
from playground.cli import main
from playground.data import Plane
from playground.errors import UserError
from playground.interop.export.options import TORCH, ExportOptions
from playground.interop.weights import read_weights
from playground.model.document import TrainingSettings
from playground.project import examples, open_project
from playground.training.replay.log import SavedRun
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground import general_cases
from tests.playground.general_cases import with_objectives
from tests.playground.interop.scripts import export_project
from tests.playground.pytorch_reference import trained

_RUN_WITHOUT_THE_APP = (
    "import runpy, sys; sys.modules.update(engine=None, playground=None); sys.argv.pop(0); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


TWO_OBJECTIVES = with_objectives(
    general_cases.document(
        Plane(), x=L.Input(), fc=L.Linear(2), classes=L.CrossEntropyLoss(), act=(L.Tanh(), "fc"),
        fc2=L.Linear(2), copy=L.MSELoss("input"),
    ),
    ("first", "classes", ""), ("second", "copy", ""),
)  # fmt: skip


def export(document, folder, steps, **options):
    trainer = trained(document, steps)
    export_project(folder, trainer.plan, trainer.runtime.weights(), ExportOptions(TORCH, **options))
    return trainer, runpy.run_path(str(folder / "model.py"))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "steps"), [("lenet-fashion", 40), ("penguins", 3)])
def test_without_this_project_the_script_gives_the_apps_accuracy_and_trains_further(
    name, steps, tmp_path
):
    trainer, _ = export(examples.load(name), tmp_path, steps)
    command = [
        sys.executable,
        "-c",
        _RUN_WITHOUT_THE_APP,
        tmp_path / "model.py",
        "--trained",
        "--epochs",
        "1",
    ]
    before, after = (
        float(x.split()[-1][:-1]) for x in subprocess.check_output(command, text=True).splitlines()
    )
    assert before == round(100 * trainer.evaluator.evaluate().accuracy, 1) < after


@pytest.mark.slow
def test_weights_load_strictly_and_come_back_after_fine_tuning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trainer, script = export(examples.load("resnet-fashion"), tmp_path, 1)
    net = script["Net"]()
    net.load_state_dict(safetensors.torch.load_file("weights.safetensors"))
    x, y, x_test, _ = script["load_data"]()
    script["train_step"](net, *script["set_up_training"](net), x[:8], y[:8])
    safetensors.torch.save_file(net.state_dict(), "tuned.safetensors")
    assert (
        main(
            [
                "train",
                "resnet-fashion",
                "--weights",
                "tuned.safetensors",
                "--steps",
                "2",
                "--save",
                "back",
            ]
        )
        == 0
    )
    session = Session(open_project("./back").runs)
    for _ in range(2):
        run_to_end(session.previous_stop())
        run_to_end(session.seek(session.position.step))
    run_to_end(session.next_stop())
    expected = net.eval()(x_test[:4]).detach()
    np.testing.assert_allclose(
        session.trainer.runtime.predict(x_test[:4].numpy()), expected, atol=1e-4
    )
    assert not np.allclose(trainer.runtime.predict(x_test[:4].numpy()), expected, atol=1e-4)


def test_weights_that_do_not_fit_are_listed_and_change_nothing(tmp_path):
    session = Session([SavedRun(examples.load("circle"))])
    before, file = session.trainer.runtime.weights(), tmp_path / "other.safetensors"
    wrong = {
        "fc1.weight": np.ones((5, 2)),
        "fc1.bias": np.full(4, np.nan),
        "fc2.bias": np.ones(2),
        "head": np.ones(3),
    }
    safetensors.numpy.save_file(wrong, file)
    with pytest.raises(UserError) as caught:
        session.perform(read_weights(file))
    for message in (
        "fc2.weight (2×4) is missing",
        "fc1.weight is 5×2, not 4×2",
        "head (3) is not in",
        "fc1.bias is not finite",
    ):
        assert message in str(caught.value)
    np.testing.assert_equal(session.trainer.runtime.weights(), before)
    assert session.run.log.events == ()


def test_the_notebook_is_valid_and_runs_from_top_to_bottom(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    document = replace(
        examples.load("penguins"),
        description="<b>x</b>\n# no",
        training=TrainingSettings(32, epochs=1),
    )
    trainer, _ = export(document, tmp_path, 3, notebook=True, distributed=True)
    notebook, scope = nbformat.read("model.ipynb", 4), {}
    nbformat.validate(notebook)
    assert r"\<b\>x" in notebook.cells[0].source
    for cell in notebook.cells:
        exec(cell.source if cell.cell_type == "code" else "", scope)
    first, _, last = capsys.readouterr().out.splitlines()
    assert first.endswith(f"{trainer.evaluator.evaluate().accuracy:.1%}")
    assert last.startswith("epoch 1")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The loopback interface is named for Linux.")
@pytest.mark.parametrize(
    "document", [examples.load("circle"), TWO_OBJECTIVES], ids=["plain", "objectives"]
)
def test_two_processes_match_one_with_the_same_total_batch(document, tmp_path, monkeypatch):
    """Batches of 33 split unevenly, and the penalty and clipping must not be counted twice."""
    training = TrainingSettings(33, epochs=2, l1=1e-3, clip_norm=0.3)
    _, script = export(replace(document, training=training), tmp_path, 0, distributed=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    command = [sys.executable, *launch.split(), tmp_path / "model.py", "--save", tmp_path / "two"]
    log = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert log.count("epoch 2") == 1
    one, start = script["fit"]().state_dict(), script["fit"](0).state_dict()
    for name, two in safetensors.torch.load_file(tmp_path / "two").items():
        np.testing.assert_allclose(two, one[name], atol=1e-5)
        assert (two - start[name]).abs().max() > 1e-3


def test_the_parallel_wrapper_is_freed_before_its_process_group(tmp_path, monkeypatch):
    """Otherwise it joins Gloo's threads while it holds the GIL, which they may be waiting for."""
    _, script = export(examples.load("circle"), tmp_path, 0, distributed=True)
    order = []

    class Wrapper:
        def __del__(self):
            order.append("wrapper")

    monkeypatch.setattr("torch.nn.parallel.DistributedDataParallel", lambda _: Wrapper())
    monkeypatch.setattr("torch.distributed.init_process_group", lambda _: None)
    monkeypatch.setattr("torch.distributed.destroy_process_group", lambda: order.append("group"))
    script["fit"].__globals__["PROCESSES"] = 2
    script["fit"](0)
    assert order == ["wrapper", "group"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vae", "gan", "diffusion", "lstm states", "three tasks"])
def test_the_script_of_a_general_graph_scores_trains_and_samples_on_its_own(name, tmp_path):
    trainer, _ = export(general_cases.GRAPHS[name], tmp_path, 2)
    program, scores = trainer.plan.program, trainer.evaluator.evaluate()
    command = [
        sys.executable,
        "-c",
        _RUN_WITHOUT_THE_APP,
        tmp_path / "model.py",
        "--trained",
        "--epochs",
        "30",
    ]
    command += ["--samples", tmp_path / "new.npz"] if program.sampler else []
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(log) == 31 and log[-1].startswith("epoch 30: train loss")
    if program.sampler:
        with np.load(tmp_path / "new.npz") as file:
            assert len(np.unique(file["x"], axis=0)) == 1000
    else:
        assert (
            log[0]
            == f"before training: test loss {scores.loss:.4g}, accuracy {scores.accuracy:.1%}"
        )


@pytest.mark.parametrize("name", ["mine.npz", "mine", "nowhere/new.npz"])
def test_a_script_refuses_before_training_to_write_samples_over_a_file_or_nowhere(name, tmp_path):
    export(general_cases.GRAPHS["gan"], tmp_path, 0)
    (tmp_path / "mine.npz").write_text("mine")
    command = [sys.executable, tmp_path / "model.py", "--samples", tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "") and "needs a new .npz file" in done.stderr
    assert (tmp_path / "mine.npz").read_text() == "mine"
