"""`playground import`, and finding the model that its source names."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from playground.api.project import Project
from playground.errors import UserError
from playground.interop.export.options import ENGINE, TORCH, ExportOptions
from playground.interop.importing.records import ImportRequest, InputSpec, parse_input
from playground.interop.importing.sources import import_source, list_models
from playground.training.work import run_to_end

MODEL = """
import argparse
import torch
from torch import nn

print("hello")
OPTIONS = argparse.ArgumentParser().parse_args()

class Wide(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, width), nn.ReLU())
        self.head = nn.Linear(width, 5)

    def forward(self, x):
        return self.head(self.body(x))

class Net(Wide):
    def __init__(self, width=4):
        super().__init__(width)

def make():
    return Wide(3)

def accuracy():
    return 1.0

ready = make()

if __name__ == "__main__":
    raise SystemExit("trained")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A folder with the model. Importing in this process may change all of these."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["playground"])
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my model.py").write_text(MODEL)
    return tmp_path


def load(source, weights=None):
    return import_source(ImportRequest(source, (InputSpec((2,)),), weights))


def command(*arguments, code="pass"):
    program = f"import sys; {code}; from playground.cli import main; sys.exit(main())"
    line = [sys.executable, "-c", program, "import", *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_weights_go_in_train_and_go_back_into_the_users_class(folder, run):
    exec(MODEL.split("OPTIONS")[0] + MODEL.split("parse_args()")[1], script := {"__name__": "m"})
    torch.save((net := script["Net"]()).state_dict(), "net.pt")
    line = "my model.py:Net", "--input", "2", "--weights", "net.pt", "-o", "a.playground", "--json"
    done = command(*line)
    assert done.stderr == "hello\n" and json.loads(done.stdout)["parameter_count"] == 37
    run("export a.playground -o before")
    torch.testing.assert_close(load_file("before/weights.safetensors"), dict(net.state_dict()))
    run("train a.playground --steps 2 --save a.playground")
    run("export a.playground -o after")
    old = net.head.weight.clone()
    net.load_state_dict(load_file("after/weights.safetensors"))
    assert not torch.equal(net.head.weight, old)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os; os._exit(0)", "ended without an answer"),
        (MODEL.replace("self.head(self.body(x))", "x if x.sum() else -x"), "bad.py, line 16: this"),
    ],
    ids=["exit", "branch"],
)
def test_a_failed_import_saves_nothing(folder, code, message):
    (folder / "bad.py").write_text(code)
    done = command("bad.py:Net", "--input", "2", "-o", "a.playground")
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert not (folder / "a.playground").exists()


def test_an_existing_file_is_not_replaced_and_nothing_runs(folder, refusal):
    (folder / "a.playground").write_text("mine")
    assert "--force" in refusal("import missing.py:Net --input 2 -o a.playground")
    assert (folder / "a.playground").read_text() == "mine"


@pytest.mark.slow
def test_without_pytorch_the_model_runs_on_the_engine():
    program = (
        "import sys; sys.modules['torch'] = None\n"
        "from playground.interop.importing.sources import import_source\n"
        "from playground.interop.importing.records import ImportRequest, InputSpec\n"
        "print(import_source(ImportRequest('my model.py:make', (InputSpec((2,)),))).notes[0])"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "Checked against the original on the engine" in output


@pytest.mark.parametrize(("name", "width"), [("Net", 4), ("make", 3), ("ready", 3)])
def test_a_name_is_a_class_a_function_or_a_module(name, width):
    assert load(f"my model.py:{name}").weights["head.weight"].shape == (5, width)


def test_a_file_in_a_package_and_the_package_itself_can_be_named(folder):
    (package := folder / "zoo_of_models").mkdir()
    (package / "__init__.py").write_text("")
    (package / "parts.py").write_text(MODEL)
    (package / "big.py").write_text("from .parts import Wide\ndef big():\n    return Wide(9)\n")
    for source in ("zoo_of_models/big.py:big", "zoo_of_models.big:big"):
        assert load(source).weights["body.0.bias"].shape == (9,)


def test_the_models_of_a_file_are_listed_without_running_it(folder, capsys):
    assert list_models(folder / "my model.py") == ["ready", "make", "Net"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("my model.py", r"my model\.py:NAME\. It has ready, make, Net\."),
        ("my model.py:Nett", "defines no 'Nett'. It has ready"),
        ("my model.py:Wide", "Wide needs arguments .*'width'"),
        ("my model.py:accuracy", "must be an nn.Module, not a float"),
        ("gone.py:Net", "Cannot read gone.py"),
        ("no_such_package.models:Net", "No module named 'no_such_package'"),
        ("net.pt", "A model is FILE.py:NAME"),
    ],
)
def test_a_wrong_source_is_explained(source, message):
    with pytest.raises(UserError, match=message):
        load(source)


@pytest.mark.parametrize(
    ("code", "message"),
    [("x = (", "not valid Python.*line 1"), ("\n1 / 0", r"bad\.py, line 2: ZeroDivisionError")],
)
def test_an_error_in_the_file_gives_its_line(folder, code, message):
    (folder / "bad.py").write_text(code)
    with pytest.raises(UserError, match=message):
        load("bad.py:Net")


def test_weights_that_do_not_fit_are_listed(folder):
    torch.save({"head.weight": torch.zeros(2, 4), "other": torch.zeros(1)}, "w.pt")
    with pytest.raises(UserError, match=r"other is not in.*body.0.weight is missing.*\(2, 4\)"):
        load("my model.py:Net", folder / "w.pt")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3x32x32", InputSpec((3, 32, 32))),
        ("3 × 8", InputSpec((3, 8))),
        ("64:int64", InputSpec((64,), "int64")),
        ("labels=scalar:int64", InputSpec((), "int64", "labels")),
    ],
)
def test_an_input_is_a_shape_and_perhaps_a_type(text, expected):
    assert parse_input(text) == expected


@pytest.mark.parametrize("text", ["", "3x", "0x4", "8:int8", "1x3x32x32", "99999x99999"])
def test_a_wrong_input_is_refused(text):
    with pytest.raises(UserError, match=r"one sample|at most"):
        parse_input(text)


@pytest.mark.parametrize(
    ("example", "target"),
    [
        ("lenet-fashion", TORCH), ("resnet-fashion", ENGINE), ("unet-shapes", TORCH),
        ("lstm-adding", ENGINE), ("counting", TORCH), ("seq2seq-sort", ENGINE), ("spiral", TORCH),
    ],
)  # fmt: skip
def test_an_export_comes_back_with_the_same_layers_and_weights(folder, example, target):
    project = Project.open(example)
    weights = run_to_end(project.export(folder / "out", ExportOptions(target))).weights
    fields = (project.plan.data.fields[x] for x in project.plan.program.inference_arguments)
    inputs = tuple(InputSpec(x.shape, "int64" if x.labels else "float32") for x in fields)
    result = import_source(
        ImportRequest("out/model.py:Net", inputs, folder / "out" / "weights.safetensors")
    )
    np.testing.assert_equal(result.weights, weights)
    ours, theirs = (x.document.graph.nodes for x in (result, project.plan))
    assert sorted(x.layer.kind for x in ours) == sorted(x.layer.kind for x in theirs)


def test_an_exported_generator_needs_no_input(folder):
    weights = run_to_end(Project.open("gan").export(folder / "out", ExportOptions(TORCH))).weights
    result = import_source(ImportRequest("out/model.py:Net"))
    assert result.weights.keys() == weights.keys() and "does not use" in result.notes[1]
    with pytest.raises(UserError, match="Give the shape of one sample"):
        import_source(ImportRequest("my model.py:Net"))


def test_a_checkpoint_of_a_wrapper_around_the_model_is_taken(folder):
    weights = load("my model.py:Net").weights
    wrapped = {f"model.{name}": torch.tensor(x + 1) for name, x in weights.items()}
    torch.save({"epoch": 3, "state_dict": wrapped}, "last.ckpt")
    result = load("my model.py:Net", folder / "last.ckpt")
    np.testing.assert_equal(result.weights, {name: x + 1 for name, x in weights.items()})
