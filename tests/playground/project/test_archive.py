import errno
import os
import stat
from dataclasses import fields, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_LZMA, ZipFile

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from playground.errors import UserError
from playground.layers import AvgPool2d
from playground.model import edits
from playground.model.document import Document
from playground.project import archive, check_savable, open_project, save_project
from playground.training.records import Phase
from playground.training.replay.log import SavedRun
from playground.training.state import Position, RunState
from tests.playground.documents import classifier

DOCUMENT = classifier(AvgPool2d(14))
TRANSPOSED = np.arange(40, dtype=np.float32).reshape(4, 10).T
STATE = RunState(
    position=Position(step=7, epoch=1, offset=128),
    weights={"4.weight": TRANSPOSED, "4.bias": np.full(10, np.nan, np.float32)},
    gradients={"4.weight": TRANSPOSED + 1},
    updates={"4.weight": TRANSPOSED + 2},
    optimizer={"4.weight/momentum_buffer": TRANSPOSED + 3, "4.bias/step": np.array(7, "float32")},
    buffers={"9.running_mean": TRANSPOSED[0], "9.num_batches_tracked": np.array(7)},
    history={"loss": np.arange(10.0).reshape(2, 5), "empty": np.empty((0, 5))},
    spreads={"4.weight/gradient": np.arange(20.0).reshape(2, 10)},
    phase=Phase.FORWARD,
    loss=0.25,
    forwarded=True,
)


@pytest.fixture
def path(tmp_path):
    save_project(tmp_path / "net.playground", SavedRun(DOCUMENT, STATE))
    return tmp_path / "net.playground"


def rewrite(path, name, content, method=ZIP_DEFLATED):
    """Replace one member, or with None remove it."""
    with ZipFile(path) as old:
        members = {member: old.read(member) for member in old.namelist()} | {name: content}
    with ZipFile(path, "w", method) as new:
        for member, value in members.items():
            if value is not None:
                new.writestr(member, value)


def open_error(path):
    """The reason that opening this file is refused with."""
    with pytest.raises(UserError) as caught:
        open_project(str(path))
    assert str(caught.value).startswith(f"Cannot open {path}. ")
    return str(caught.value).removeprefix(f"Cannot open {path}. ")


def assert_intact(project):
    assert project.document == DOCUMENT
    np.testing.assert_equal(vars(project.state), vars(STATE))


def test_everything_in_a_run_survives_saving(path):
    assert all(getattr(STATE, f.name) != getattr(RunState(), f.name) for f in fields(RunState))
    project = open_project(str(path))
    assert_intact(project)
    assert project.path == path


def test_a_file_of_format_version_1_opens_intact():
    assert_intact(open_project(str(Path(__file__).with_name("version-1.playground"))))


def test_a_file_that_was_unzipped_and_zipped_again_with_extras_opens(path):
    rewrite(path, ".DS_Store", b"\0")
    assert_intact(open_project(str(path)))


def test_a_missing_file_and_a_folder_give_the_systems_reason(tmp_path):
    assert open_error(tmp_path / "none.playground") == f"{os.strerror(errno.ENOENT)}."
    assert open_error(tmp_path) in {
        f"{os.strerror(code)}." for code in (errno.EISDIR, errno.EACCES)
    }


@pytest.mark.parametrize("length", [0, 3, 500, -1])
def test_an_empty_or_truncated_file_is_refused(path, length):
    path.write_bytes(path.read_bytes()[:length])
    assert open_error(path) == "It is not a project file, or it is damaged or incomplete."


@pytest.mark.slow
def test_a_change_to_any_byte_is_refused_or_harmless(path):
    original = path.read_bytes()
    for index in range(len(original)):
        damaged = bytearray(original)
        damaged[index] ^= 1 << index % 8
        path.write_bytes(damaged)
        try:
            assert_intact(open_project(str(path)))
        except UserError as error:
            assert "damaged" in str(error) or "the limit" in str(error), index


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("document.json", None, "document.json is missing from it."),
        ("weights.safetensors", None, "weights.safetensors is missing from it."),
        ("updates.safetensors", b"", "updates.safetensors does not hold readable arrays."),
        (
            "weights.safetensors",
            safetensors.torch.save({"4.bias": torch.zeros(10, dtype=torch.bfloat16)}),
            "weights.safetensors does not hold readable arrays.",
        ),
        ("run.json", b'{"step": 1, "epoch": 0}', "run.json has no 'offset'."),
        ("run.json", b'{"step": -1, "epoch": 0, "offset": 0}', "In run.json, step must be from 0"),
    ],
)
def test_a_missing_or_unreadable_member_is_named(path, name, content, message):
    rewrite(path, name, content)
    assert open_error(path).startswith(f"It is damaged. {message}")


@pytest.mark.parametrize(
    ("table", "key", "array", "message"),
    [
        ("weights", "4.weight", TRANSPOSED.T, "fc1.weight must be 10×4 float32, not 4×10 float32"),
        ("weights", "4.bias", np.zeros(10), "fc1.bias must be 10 float32, not 10 float64"),
        ("gradients", "4.bias", TRANSPOSED.T, "gradient of fc1.bias"),
        ("updates", "4.bias", TRANSPOSED.T, "update of fc1.bias"),
        ("optimizer", "4.bias/momentum_buffer", TRANSPOSED.T, "optimizer state of fc1.bias"),
        ("history", "loss", np.zeros(5), "'loss' must be rows×5 float64, not 5 float64"),
        ("history", "loss", np.zeros((2, 5), np.float32), "not 2×5 float32"),
        ("history", "loss", np.zeros((2, 5)), "impossible step or count"),
        ("history", "loss", np.full((2, 5), np.inf), "impossible step or count"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(path, table, key, array, message):
    rewrite(path, f"{table}.safetensors", safetensors.numpy.save({key: array}))
    assert message in open_error(path)


def test_an_unfinished_graph_keeps_weights_that_do_not_fit_it_now(path):
    unfinished = Document(edits.remove(classifier(AvgPool2d(7)).graph, [5]))
    save_project(path, SavedRun(unfinished, STATE))
    np.testing.assert_equal(open_project(str(path)).state.weights, STATE.weights)
    rewrite(path, "gradients.safetensors", safetensors.numpy.save({"4.bias": TRANSPOSED.T}))
    assert "The gradient of '4.bias' must be 10 float32, not 4×10" in open_error(path)


def test_a_newer_file_asks_for_an_update(path):
    rewrite(path, "document.json", b'{"format": "network-playground", "version": 99}')
    rewrite(path, "run.json", None)
    assert open_error(path).startswith("It is in format version 99")


def test_a_file_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100_000)
    rewrite(path, "weights.safetensors", bytes(100_000))
    assert path.stat().st_size < 10_000
    assert open_error(path).endswith("the limit is 100,000.")


def test_json_has_a_lower_limit(path):
    rewrite(path, "document.json", b" " * (16 * 2**20 + 1))
    assert open_error(path) == "Its document.json has 16,777,217 bytes; the limit is 16,777,216."


def test_compression_that_cannot_be_held_to_the_limit_is_refused(path):
    rewrite(path, "note", b"", ZIP_LZMA)
    assert "a method other than deflate" in open_error(path)


def test_a_full_disk_leaves_the_old_file_and_no_temporary_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(UserError, match=r"Cannot save .*net\.playground\. No space left"):
        save_project(path, SavedRun(Document(), RunState()))
    assert list(path.parent.iterdir()) == [path]
    assert_intact(open_project(str(path)))


def test_a_project_that_could_not_be_opened_again_is_not_saved(path):
    with pytest.raises(UserError, match=r"Cannot save .*fc1\.bias"):
        save_project(path, SavedRun(DOCUMENT, replace(STATE, weights={"4.bias": TRANSPOSED})))
    assert_intact(open_project(str(path)))


@pytest.mark.parametrize("name", ["absent/net.playground", "net.playground/inner", "."])
def test_the_early_check_says_what_saving_would(path, name):
    with pytest.raises(UserError) as early:
        check_savable(path.parent / name)
    with pytest.raises(UserError) as late:
        save_project(path.parent / name, SavedRun(DOCUMENT, STATE))
    assert str(early.value) == str(late.value)


def test_the_early_check_changes_nothing(path):
    check_savable(path)
    check_savable(path.with_name("new.playground"))
    assert list(path.parent.iterdir()) == [path]
    assert_intact(open_project(str(path)))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_saving_follows_a_link_and_keeps_permissions(path):
    link = path.with_name("link.playground")
    link.symlink_to(path)
    path.chmod(0o640)
    save_project(link, SavedRun(Document(), RunState()))
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert open_project(str(path)).document == Document()
