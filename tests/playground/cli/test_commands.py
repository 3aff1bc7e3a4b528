import gc
import io
import json
import math
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import safetensors.numpy

from playground.cli import main
from playground.interop.export import syntax
from playground.layers import Input, Linear
from playground.layers.calls import ConstructorCall
from playground.model.document import Document
from playground.project import examples, open_project, save_project
from playground.training.metrics.evaluator import Evaluator
from playground.training.records import Scores
from playground.training.replay.log import SavedRun
from playground.training.replay.run import Run
from playground.training.state import RunState
from playground.training.trainer import Trainer
from tests.playground import documents
from tests.playground.training.sessions import STATEFUL


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with a few projects in it."""
    monkeypatch.chdir(tmp_path)
    projects = {
        "small": documents.classifier(),
        "unfinished": Document(documents.chain(Input(), Linear())),
    }
    for name, document in projects.items():
        save_project(tmp_path / f"{name}.playground", SavedRun(document, RunState()))
    (tmp_path / "empty.playground").touch()
    return tmp_path


def test_examples_are_listed_one_a_line_name_first(run):
    names = examples.names()
    assert [line.split()[0] for line in run("examples").splitlines()] == names
    assert [each["name"] for each in run("examples --json")["examples"]] == names


def test_a_summary_gives_layers_shapes_and_parameters(run):
    text = " ".join(run("summary lenet-fashion").split())
    assert "conv2 Conv2d 16 · 5×5 16×10×10 2,416 240,000 858 kB conv2.weight 16×6×5×5," in text
    assert "61,706 parameters" in text
    assert run("summary small.playground --json")["parameters"] == [
        {"name": "fc1.weight", "shape": [10, 784]},
        {"name": "fc1.bias", "shape": [10]},
    ]


def test_a_summary_of_an_unfinished_graph_gives_its_problems(run):
    assert "Problem: fc1 needs a flat input" in run("summary unfinished.playground")
    assert len(run("summary unfinished.playground --json")["problems"]) == 2


def test_a_name_cannot_send_codes_to_the_terminal(run, folder):
    save_project(
        folder / "odd", SavedRun(documents.renamed(documents.classifier(), "\x1b[2J"), RunState())
    )
    assert "\\x1b[2J" in run("summary odd")


def test_a_summary_survives_a_terminal_that_has_only_ascii(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["summary", "small.playground"]) == 0
    assert b"7,850 parameters" in terminal.buffer.getvalue()


@pytest.mark.slow
def test_lenet_learns_fashion(run):
    result = run("train lenet-fashion --epochs 3 --json")
    assert result["step"] == 3 * math.ceil(6000 / 64)
    assert result["test_accuracy"] > 0.7
    assert result["train_loss"] < 1 and result["seconds"] > 0


@pytest.mark.slow
def test_the_walkthrough_fits_its_image_at_its_own_length(run):
    result = run("train lenet-walkthrough --json")
    assert (result["step"], result["test_accuracy"]) == (500, None)
    assert result["test_loss"] < 0.01


def test_the_scores_are_the_saved_weights_on_the_whole_test_set(run):
    result = run("train small.playground --steps 7 --save out.playground --json")
    project = open_project("out.playground")
    data, weights = project.document.data.load(), project.state.weights
    x = (data.x_test.reshape(1000, -1) - 72.85) / 90.19
    scores = x @ weights["3.weight"].T + weights["3.bias"]
    losses = np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(1000), data.y_test]
    assert result["test_loss"] == pytest.approx(losses.mean(), rel=1e-4)
    assert result["test_accuracy"] == pytest.approx((scores.argmax(axis=1) == data.y_test).mean())


def test_training_in_two_sittings_equals_training_in_one(run):
    run("train small.playground --steps 90 --seed 3 --save half.playground")
    resumed = run("train half.playground --steps 10 --json")
    straight = run("train small.playground --steps 100 --seed 3 --json")
    assert resumed | {"seconds": 0} == straight | {"seconds": 0}


def test_the_seed_changes_the_run(run):
    first, second = (run(f"train small.playground --steps 1 --seed {s} --json") for s in (1, 2))
    assert first["test_loss"] != second["test_loss"]


def test_a_new_seed_replaces_saved_weights_only_before_the_first_step(run):
    def loss(line):
        return run(f"train {line} --steps 0 --json")["test_loss"]

    untrained = loss("small.playground --save untrained")
    assert loss("untrained --seed 3") == loss("small.playground --seed 3") != untrained
    run("train small.playground --steps 1 --save trained")
    assert loss("trained --seed 3") == loss("trained")


@pytest.mark.parametrize("length", ["--steps 0", "--epochs 0"])
def test_a_length_of_zero_only_scores(run, length):
    result = run(f"train small.playground {length} --json")
    assert (result["step"], result["train_loss"]) == (0, None)


def test_json_has_null_for_a_score_that_is_not_a_number(run, monkeypatch):
    monkeypatch.setattr(Evaluator, "estimate", lambda self: Scores(0, math.nan, 0.1, 0.1))
    assert run("train small.playground --steps 0 --json")["test_loss"] is None


def test_a_place_that_cannot_be_saved_to_is_found_before_training(refusal, monkeypatch):
    monkeypatch.setattr(Trainer, "step", lambda self: pytest.fail("it trained"))
    assert "Cannot save" in refusal("train small.playground --save absent/out.playground")


def test_export_writes_the_trained_weights(run):
    run("train small.playground --steps 2 --save out.playground")
    assert "step 2" in run("export out.playground -o out --to engine")
    np.testing.assert_array_equal(
        safetensors.numpy.load_file("out/weights.safetensors")["fc1.weight"],
        open_project("out.playground").state.weights["3.weight"],
    )


def test_export_replaces_an_edited_script_only_when_forced(run, refusal, folder):
    export, script = "export lenet-walkthrough -o out", folder / "out" / "model.py"
    run(export)
    run(export)
    script.write_text("# mine")
    assert "--force" in refusal(export)
    assert script.read_text() == "# mine"
    run(f"{export} --force")
    assert "class Net" in script.read_text()


@pytest.mark.parametrize("name", ["data.npz", "weights.safetensors"])
def test_export_spares_a_users_own_file_of_the_same_name(refusal, folder, name):
    (folder / name).write_text("mine")
    assert f"{name} already exists" in refusal("export lenet-walkthrough -o .")
    assert (folder / name).read_text() == "mine"


@pytest.mark.parametrize("line", ["{}", "summary {}", "train {} --json", "export {} -o out"])
@pytest.mark.parametrize(
    ("project", "reason"),
    [
        ("lenet", "Examples: neuron, xor"),
        ("absent.playground", "Cannot open absent.playground"),
        ("empty.playground", "damaged"),
    ],
)
def test_a_bad_project_gets_one_line_and_status_2(refusal, line, project, reason):
    assert reason in refusal(line.format(project))


@pytest.mark.parametrize("line", ["train {} --save out", "train {} --steps 0", "export {} -o out"])
def test_an_unfinished_graph_is_refused_with_its_problems(refusal, folder, line):
    assert "Insert Flatten" in refusal(line.format("unfinished.playground"))
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train small.playground --steps -1", "whole number"),
        ("train small.playground --steps 1 --epochs 1", "not allowed with"),
        ("export small.playground", "required"),
        ("export small.playground -o out --to keras", "invalid choice"),
        ("trian small.playground", "invalid choice"),
    ],
)
def test_wrong_arguments_get_status_2(line, reason, capsys):
    with pytest.raises(SystemExit) as exit:
        main(line.split())
    assert exit.value.code == 2
    assert reason in capsys.readouterr().err


def test_version_names_the_release(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"Network Playground {version('network-playground')}\n"


def test_ctrl_c_ends_without_a_traceback(monkeypatch, capsys):
    def interrupt(self, recorder):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "step", interrupt)
    assert main(["train", "small.playground"]) == 130
    assert capsys.readouterr().err == "playground: interrupted\n"


@pytest.mark.parametrize("words", [[], ["lenet-mnist"], ["small.playground"]])
def test_without_a_command_the_window_opens_on_the_project(words, monkeypatch):
    opened = []
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setattr("playground.ui.shell.application.open_window", opened.append)
    monkeypatch.setattr("playground.ui.shell.application.run", lambda window: 5)
    assert main(words) == 5
    assert opened == (words or [None])
    assert gc.isenabled()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_gets_a_message(refusal, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in refusal("")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="DISPLAY is X11's")
@pytest.mark.parametrize("platform", ["xcb", "misspelt"])
def test_a_display_that_qt_cannot_use_gets_one_line_and_status_2(platform):
    environment = os.environ | {"DISPLAY": "broken", "QT_QPA_PLATFORM": platform}
    command = [sys.executable, "-m", "playground"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "The window cannot open" in result.stderr


@pytest.mark.slow
def test_a_reader_that_has_gone_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "playground", "examples"]
    with os.fdopen(writer, "w") as pipe:
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.slow
def test_a_headless_command_imports_neither_qt_nor_pytorch():
    train = ["-m", "playground", "train", "small.playground", "--steps", "1", "--json"]
    command = [sys.executable, "-X", "importtime", *train]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"engine", "PySide6", "torch"} == {"engine"}
    assert json.loads(result.stdout)["step"] == 1


def test_n_steps_a_save_and_m_more_are_n_plus_m_steps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_project(tmp_path / "start", SavedRun(STATEFUL))
    for arguments in (
        "start --steps 5 --save half",
        "half --steps 6 --save resumed",
        "start --steps 11 --save straight",
    ):
        assert main(["train", *arguments.split()]) == 0
    assert open_project("half").state.position.offset
    np.testing.assert_equal(*(vars(open_project(name).state) for name in ("resumed", "straight")))


@pytest.mark.slow
def test_a_verified_export_shows_its_differences_and_a_mismatch_exits_with_1(
    run, monkeypatch, capsys
):
    assert "Verified" in run("export circle -o out --to onnx --verify")
    monkeypatch.setattr(
        syntax,
        "constructor_call",
        lambda call, *first, spell=syntax.constructor_call: spell(
            ConstructorCall("Sigmoid") if call.name == "Tanh" else call, *first
        ),
    )
    assert main(["export", "circle", "-o", "out", "--verify", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["verification"]["layer"] == "tanh1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_what_was_trained_and_that_resumes_exactly(number, run, monkeypatch):
    step = Run.step

    def interrupted(self, recorder):
        if self.trainer.position.step == 3:
            signal.raise_signal(number)
        step(self, recorder)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "step", interrupted)
        assert main(["train", "xor", "--steps=50", "--save=cut.playground"]) == 130
    assert open_project("cut.playground").state.position.step == 4
    run("train cut.playground --steps 6 --save cut.playground")
    run("train xor --steps 10 --save whole.playground")
    cut, whole = (open_project(f"{name}.playground").state.weights for name in ("cut", "whole"))
    np.testing.assert_equal(cut, whole)
