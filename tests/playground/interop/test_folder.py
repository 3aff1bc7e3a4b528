import errno
import os
import re
import runpy
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import safetensors.numpy

import engine
from playground.errors import UserError
from playground.interop.export import folder as folders
from playground.interop.export.options import ExportOptions
from playground.layers import Conv2d, ReLU, Tanh
from playground.model.document import Document
from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.training.trainer import Trainer
from tests.playground import documents
from tests.playground.documents import classifier, renamed
from tests.playground.interop import scripts


def export_project(folder, plan, weights):
    scripts.export_project(folder, plan, weights, ExportOptions())


def awkward_names():
    document = classifier(Conv2d(2), ReLU(), Conv2d(2), Tanh(), Conv2d(2))
    return renamed(document, "class", "forward", "2 fc", "2-fc", "größe", "training", "ﬁn.al")


PLAIN_EXAMPLES = [x for x in examples.names() if make_plan(examples.load(x)).program.is_plain]
BUILDERS = {name: partial(examples.load, name) for name in PLAIN_EXAMPLES} | {
    "every setting": documents.every_setting,
    "nested": documents.nested,
    "reconstruction": documents.reconstruction,
    "awkward names": awkward_names,
}


def export_after(steps, document, folder):
    trainer = Trainer(document)
    for _ in range(steps):
        trainer.step()
    export_project(folder, trainer.plan, trainer.runtime.weights())
    return trainer


def run_script(folder, *arguments):
    """Run a script in a new process from another directory. Returns its log and test losses."""
    command = [sys.executable, folder / "model.py", *arguments]
    log = subprocess.check_output(command, cwd=folder.parent, text=True)
    return log, [float(loss) for loss in re.findall(r"test loss ([^,\s]+)", log)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module", params=BUILDERS)
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return folder, export_after(3, BUILDERS[request.param](), folder)


@pytest.mark.slow
def test_the_script_loads_the_apps_data_bit_for_bit(exported):
    folder, trainer = exported
    data = trainer.plan.document.data.load()
    x_train, x_test = map(trainer.plan.data.prepare, (data.x_train, data.x_test))
    reconstructs = trainer.plan.reconstructs
    y_train, y_test = (x_train, x_test) if reconstructs else (data.y_train, data.y_test)
    loaded = runpy.run_path(str(folder / "model.py"))["load_data"]()
    for tensor, expected in zip(loaded, (x_train, y_train, x_test, y_test), strict=True):
        np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.mark.slow
def test_with_its_weights_the_script_gives_the_apps_outputs(exported):
    folder, trainer = exported
    script = runpy.run_path(str(folder / "model.py"))
    net, x = script["Net"](), script["load_data"]()[2][:16]
    script["load_weights"](net)
    expected = trainer.runtime.node_outputs({"x": x})[trainer.plan.head.port]
    with engine.no_grad():
        np.testing.assert_array_equal(net.eval()(x).numpy(), expected.numpy())


def test_importing_the_script_prints_and_reads_nothing(exported, tmp_path, capsys):
    assert "Net" in runpy.run_path(shutil.copy(exported[0] / "model.py", tmp_path))
    assert capsys.readouterr().out == ""


@pytest.mark.slow
@pytest.mark.parametrize(("name", "epochs"), [("lenet-mnist", 2), ("lenet-walkthrough", 300)])
def test_the_script_trains_in_a_fresh_process_from_another_directory(name, epochs, tmp_path):
    export_after(0, examples.load(name), tmp_path / "out")
    _, losses = run_script(tmp_path / "out", "--epochs", str(epochs))
    assert len(losses) == 1 + epochs
    assert losses[-1] < losses[0] / 3


@pytest.mark.slow
def test_started_from_the_weights_it_prints_the_apps_scores(tmp_path):
    scores = export_after(20, classifier(), tmp_path / "out").evaluator.evaluate()
    log, losses = run_script(tmp_path / "out", "--trained", "--epochs", "0")
    assert losses == [pytest.approx(scores.loss, rel=1e-3)]
    assert f"accuracy {scores.accuracy:.1%}" in log


def test_the_folder_holds_the_script_unscrambled_weights_and_the_data_with_its_licence(tmp_path):
    transposed = np.arange(6, dtype=np.float32).reshape(2, 3).T
    export_project(tmp_path, make_plan(classifier()), {"w": transposed})
    files = contents(tmp_path)
    assert set(files) == {
        "model.py",
        "weights.safetensors",
        "data.npz",
        "data.json",
        "image_reader.py",
        "data.LICENSE.txt",
        ".exported.json",
    }
    weights = safetensors.numpy.load(files["weights.safetensors"])
    assert weights["w"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert b"Zalando" in files["data.LICENSE.txt"]


def test_an_unfinished_graph_writes_nothing(tmp_path):
    with pytest.raises(UserError, match="not finished"):
        export_project(tmp_path / "out", make_plan(Document()), {})
    assert not contents(tmp_path)


@pytest.mark.parametrize("subfolder", [".", "new/deeper"])
def test_a_disk_that_fills_half_way_leaves_everything_as_it_was(subfolder, tmp_path, monkeypatch):
    export_project(tmp_path, make_plan(documents.regression()), {})
    before, syncs_left = contents(tmp_path), [None, None]

    def sync(descriptor):
        if not syncs_left:
            raise OSError(errno.ENOSPC, "No space left on device")
        syncs_left.pop()

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(UserError, match=r"Cannot export to .*No space left"):
        export_project(tmp_path / subfolder, make_plan(classifier()), {})
    assert contents(tmp_path) == before


def test_a_file_in_the_folders_place_is_kept(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(UserError, match="Cannot export"):
        export_project(tmp_path / "out", make_plan(documents.regression()), {})
    assert contents(tmp_path) == {"out": b"mine"}


def test_only_files_that_were_edited_since_an_export_conflict(tmp_path):
    other = make_plan(classifier())
    export_project(tmp_path, make_plan(documents.regression()), {})
    assert folders.conflicting_files(tmp_path, other, ExportOptions("torch")) == []
    for name in ("weights.safetensors", "model.onnx"):
        (tmp_path / name).write_text("mine")
    assert folders.conflicting_files(tmp_path, other, ExportOptions()) == [
        tmp_path / "weights.safetensors"
    ]
