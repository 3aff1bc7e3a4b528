"""An export removes the files of an earlier one, and no others."""

import errno
import hashlib
import json
import os
import runpy
import sys
from pathlib import Path

import pytest

from playground.cli import main
from playground.project import examples, save_project
from playground.training.replay.log import SavedRun
from playground.training.state import RunState

MANIFEST = Path("out/.exported.json")


@pytest.fixture(autouse=True)
def export(tmp_path, monkeypatch, capsys):
    """A function that runs the export command, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()

    def export(line, status=0):
        assert main(["export", *line.split()]) == status
        return "".join(capsys.readouterr())

    return export


def read_tree(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def file_names():
    return {path.name for path in Path("out").iterdir()} - {MANIFEST.name}


def write_manifest(*entries):
    """Write a manifest that lists these files as exported and unedited."""
    hashes = {x: hashlib.sha256(Path("out", x).read_bytes()).hexdigest() for x in entries}
    MANIFEST.write_text(json.dumps(hashes))


def test_what_only_the_earlier_export_wrote_is_removed(export):
    export("penguins -o out --to torch --notebook")
    output = export("lenet-walkthrough -o out")
    assert file_names() == {"model.py", "weights.safetensors", "data.npz"}
    assert "earlier export: model.ipynb, data.json, data.LICENSE.txt, table_reader.py." in output
    export("circle -o out --to onnx")
    assert file_names() == {"model.onnx"} == json.loads(MANIFEST.read_text()).keys()


def test_edited_files_and_the_users_own_are_left(export):
    export("circle -o out")
    for name in ("model.py", "data.json", "notes.txt"):
        Path("out", name).write_text("mine")
    output = json.loads(export("circle -o out --to onnx --force --json"))["earlier_files"]
    assert file_names() == {"model.onnx", "model.py", "data.json", "notes.txt"}
    assert (output["removed"], output["edited"]) == (
        ["weights.safetensors", "data.npz"],
        ["model.py"],
    )
    assert "because edited: model.py." in export("circle -o out --to onnx")


def test_a_manifest_cannot_remove_other_files_or_reach_outside_the_folder(export, tmp_path):
    for name in ("thesis.txt", "data.json", "out/notes.txt"):
        Path(name).write_text("mine")
    Path("out/data.npz").symlink_to(tmp_path / "thesis.txt")
    Path("out/up").symlink_to(tmp_path)
    write_manifest(
        "../data.json", str(tmp_path / "thesis.txt"), "notes.txt", "data.npz", "up/data.json"
    )
    export("circle -o out --to onnx")
    assert file_names() == {"model.onnx", "notes.txt", "data.npz", "up"}
    assert Path("thesis.txt").read_text() == Path("data.json").read_text() == "mine"
    assert "thesis" not in MANIFEST.read_text()


@pytest.mark.parametrize(
    "text", ["[" * 50_000, '{"data.npz": null}', '["data.npz"]', "\xff"], ids=len
)
def test_a_damaged_manifest_is_ignored(export, text):
    Path("out/data.npz").write_text("mine")
    MANIFEST.write_bytes(text.encode("latin-1"))
    export("circle -o out --to onnx")
    assert file_names() == {"model.onnx", "data.npz"}


def test_nothing_is_written_through_a_link(export, tmp_path):
    Path("thesis.txt").write_text("mine")
    Path("out/model.py").symlink_to(tmp_path / "thesis.txt")
    write_manifest("model.py")
    assert "--force" in export("circle -o out", status=2)
    MANIFEST.unlink()
    MANIFEST.symlink_to(tmp_path / "thesis.txt")
    export("circle -o out --force")
    assert Path("thesis.txt").read_text() == "mine"
    assert "class Net" in Path("out/model.py").read_text("utf-8")
    assert file_names() == {"model.py", "weights.safetensors", "data.npz"}


def test_a_path_through_a_folder_that_is_not_there_does_not_hide_an_edit(export):
    Path("out/model.py").write_text("mine")
    assert "--force" in export("circle -o new/../out", status=2)


def test_an_export_that_fails_removes_nothing(export):
    export("penguins -o out")
    Path("out/model.onnx").mkdir()
    before = read_tree()
    assert "Cannot export" in export("circle -o out --to onnx --force", status=2)
    assert read_tree() == before


def test_a_file_that_cannot_be_removed_is_named_and_tried_again(export, monkeypatch):
    def unlink(path, real=Path.unlink, **keywords):
        if path.name == "data.npz":
            raise PermissionError(errno.EACCES, "In use")
        real(path, **keywords)

    export("circle -o out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", unlink)
        output = export("circle -o out --to onnx")
    assert "Could not remove from an earlier export: data.npz." in output
    export("circle -o out --to onnx")
    assert file_names() == {"model.onnx"}


@pytest.mark.parametrize("name", ["model.py", "data.npz", ".exported.json", "model.onnx"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_project_is_never_replaced_or_removed(export, tmp_path, name, link):
    place = tmp_path / "out" / name
    project = tmp_path / "mine.playground" if link else place
    save_project(project, SavedRun(examples.load("circle"), RunState()))
    if link:
        link(project, place)
    if name == "model.onnx":  # A script's export does not write this one, but might remove it.
        write_manifest(name)
    before = read_tree()
    if (name, link) == ("model.onnx", os.symlink):
        export(f"{project.name} -o out --force")
        assert before[project.name] == place.read_bytes()
    else:
        output = export(f"{project.relative_to(tmp_path)} -o new/../out --force", status=2)
        assert "is the project that is being exported" in output
        assert read_tree() == before


@pytest.mark.parametrize("name", ["model.py", "data.npz"])
def test_the_script_does_not_save_weights_over_its_inputs(export, monkeypatch, name):
    export("circle -o out")
    before = read_tree()
    monkeypatch.setattr(sys, "argv", ["model.py", "--epochs", "0", "--save", f"out/{name}"])
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path("out/model.py", run_name="__main__")
    assert read_tree() == before
