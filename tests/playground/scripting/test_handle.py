import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

import engine
import playground
from playground import UserError
from playground.api.project import Project
from playground.cli import main
from playground.project import read_project


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def houses():
    rows = "".join(
        f"{20 + n * 7 % 90},{'ab'[n % 2]},{900.5 + 31 * (n * 7 % 90)}\n" for n in range(80)
    )
    Path("houses.csv").write_text(f"area,zone,price\n{rows}", "utf-8")
    main(["train", "--data", "houses.csv", "--steps", "20", "--save", "houses.playground"])
    return playground.open(Path("houses.playground"))


@pytest.mark.slow
def test_importing_loads_nothing_and_working_loads_neither_qt_nor_pytorch():
    code = """
import sys
import time, playground
assert "numpy" not in sys.modules
project = playground.open("xor")
project.train(1), project.predict([[0, 1]]), project.history(), project.save("a.playground")
assert type(project.state_dict().popitem()[1]).__module__.startswith("engine")
assert not {"PySide6", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_training_in_parts_gives_the_scores_of_the_command(capsys):
    main(["train", "xor", "--steps", "30", "--json"])
    expected = json.loads(capsys.readouterr().out)
    project = playground.open("xor")
    project.train(10)
    result = project.train(20)
    for name in ("step", "train_loss", "test_loss", "test_accuracy"):
        assert getattr(result, name) == expected[name]
    assert repr(result).startswith("Step 30: train loss")
    assert "'xor'" in repr(project) and "step 30" in repr(project)
    steps, losses = project.history()["train_loss"]
    assert steps.tolist() == list(range(1, 31)) and np.isfinite(losses).all()


@pytest.mark.parametrize("length", [{"steps": -1}, {"epochs": 0.5}, {"steps": 1, "epochs": 1}])
def test_a_wrong_length_is_refused(length):
    with pytest.raises(UserError, match=r"[Ss]teps"):
        playground.open("xor").train(**length)


def test_an_interrupt_lets_the_step_finish(monkeypatch):
    project, whole = playground.open("xor"), playground.open("xor")
    train = Project.train

    def interrupted(self, steps, *, after_step, **options):
        return train(self, steps, after_step=lambda: signal.raise_signal(signal.SIGINT), **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Project, "train", interrupted)
        project.train(100)
    assert project.step == 1
    assert project.train(4) == whole.train(5)


def test_the_exported_class_takes_the_weights_and_predicts_the_same():
    project = playground.open("xor")
    project.train(20)
    scope = {"__name__": "model", "__file__": str(script := project.export("out", "torch"))}
    exec(script.read_text("utf-8"), scope)
    net, x = scope["Net"](), torch.tensor([[0.5, 0.5], [0.5, -0.5], [-1, 0.2]])
    net.load_state_dict(project.state_dict())
    np.testing.assert_allclose(project.predict(x), net(x).detach(), atol=1e-6)
    probabilities = project.predict(x.tolist(), kind="probabilities")
    assert probabilities.shape == (3, 2)
    likeliest = [project.classes[index] for index in probabilities.argmax(1)]
    assert project.predict(x.numpy(), kind="classes").tolist() == likeliest


def test_the_weights_are_a_copy():
    project = playground.open("xor")
    before = project.predict([[1, 1]])
    for tensor in project.state_dict(engine).values():
        tensor.zero_()
    assert (project.predict([[1, 1]]) == before).all()


def test_rows_in_any_form_are_predicted_in_the_targets_units(houses):
    table = pd.DataFrame({"zone": ["a", "b"], "area": [30, 100.5]})
    table.to_csv("new.csv", index=False)
    main(["predict", "houses.playground", "new.csv", "-o", "out.csv"])
    rows = csv.DictReader(Path("out.csv").read_text("utf-8").splitlines())
    expected = [[float(row["prediction"])] for row in rows]
    for new in ("new.csv", table, table.to_dict("records"), [[30, "a"], [100.5, "b"]]):
        np.testing.assert_allclose(houses.predict(new), expected, rtol=1e-5)
    with pytest.raises(UserError, match="columns area, zone"):
        houses.predict([[1, 2, 3]])
    with pytest.raises(UserError, match="no column called zone"):
        houses.predict(table[["area"]].assign(other=1))
    with pytest.raises(UserError, match="has no classes"):
        houses.predict(table, kind="classes")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([np.zeros((1, 28, 27))], r"takes \(1, 28, 28\)"),
        ([np.full((1, 1, 28, 28), np.nan)], "NaN"),
        ([[[1, 2], [3]]], "same shape"),
        ([], "a batch for each of x"),
        (["missing.png"], "missing.png"),
    ],
)
def test_samples_that_do_not_fit_are_refused(inputs, message):
    with pytest.raises(UserError, match=message):
        playground.open("lenet-fashion").predict(*inputs)


def test_saving_replaces_only_the_projects_own_unchanged_file():
    project, other = playground.open("xor"), Path("other.playground")
    other.write_text("mine")
    with pytest.raises(UserError, match="no file yet"):
        project.save()
    with pytest.raises(UserError, match="already exists"):
        project.save(other)
    assert other.read_text() == "mine"
    project.save("a.playground")
    project.train(3)
    second = playground.open(project.save())
    second.train(2)
    second.save("./a.playground")
    with pytest.raises(UserError, match="changed by something else"):
        project.save()
    assert playground.open("a.playground").step == 5
    assert playground.open(project.save(other, force=True)).step == 3


def test_exporting_keeps_an_edited_file():
    project = playground.open("xor")
    project.export("out")
    project.export("out").write_text("mine")
    with pytest.raises(UserError, match="force=True"):
        project.export("out")
    assert Path("out/model.py").read_text() == "mine"
    assert "class Net" in project.export("out", force=True).read_text("utf-8")
    with pytest.raises(UserError, match="engine, torch, onnx"):
        project.export("out", "keras")


@pytest.mark.slow
def test_a_window_that_cannot_open_says_why(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "none-such")
    with pytest.raises(UserError, match=r"The window cannot open.*none-such"):
        playground.open("xor").show()


@pytest.mark.slow
def test_the_window_has_a_copy_with_the_run(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("Elsewhere the window would use the user's own preferences and autosaves.")
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    project, before = playground.open("xor"), set(psutil.Process().children())
    project.train(7)
    project.show()
    (window,) = set(psutil.Process().children()) - before
    try:
        for _ in range(1500):
            if autosaves := list(tmp_path.rglob("runs-*.playground")):
                break
            time.sleep(0.02)
    finally:
        window.kill()
    assert read_project(autosaves[0], autosave=True).state.position.step == 7


def test_a_series_is_continued_from_rows_as_from_their_file(tmp_path):
    (project := playground.open("forecasting")).train(5)
    rows = [[f"{2030 + n // 12}-{1 + n % 12:02}", 500 + n * 7 % 40] for n in range(48)]
    (path := tmp_path / "a.csv").write_text(
        "month,sales\n" + "".join(f"{a},{b}\n" for a, b in rows)
    )
    np.testing.assert_equal(project.predict(rows), project.predict(path))
    assert project.predict(rows).shape == (1, 6)
