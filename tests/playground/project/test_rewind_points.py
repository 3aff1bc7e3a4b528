"""The checkpoints that a file keeps, so that a rewind need not train again from step 0."""

import json
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from playground.cli import main
from playground.errors import UserError
from playground.model.optimizers import Adam
from playground.project import read_project, rewind_points, save_project
from playground.training.records import Phase
from playground.training.replay import run as runs
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.training.sessions import STATEFUL, started, state_bytes


@pytest.fixture(autouse=True)
def a_checkpoint_at_every_step(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runs, "_SECONDS_APART", 0)
    monkeypatch.setattr(runs, "_MAX_TIME_FRACTION", 1e9)


@pytest.fixture
def session():
    """Fifty steps, with an edit at step 20 and an update by hand after step 30."""
    session = started(STATEFUL, 20)
    session.edit(replace(STATEFUL, optimizer=Adam(0.1)))
    for step in range(20, 50):
        if step == 30:
            for phase in Phase:
                session.perform(phase)
        else:
            session.step()
    return session


@pytest.fixture
def path(session, tmp_path):
    save_project(path := tmp_path / "a.playground", *session.to_saved())
    return path


def saved_steps(path):
    return [[x.position.step for x in run.rewind_points] for run in read_project(path).runs]


def assert_rewinds_exactly(path, session):
    reopened = Session(read_project(path).runs)
    session.run.checkpoints.clear()
    for step in (45, 31, 30, 25, 20, 12, 3):
        for each in (session, reopened):
            run_to_end(each.seek(step))
        np.testing.assert_equal(state_bytes(reopened.trainer), state_bytes(session.trainer))


def rewrite(path, change):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def listing(**point):
    def change(members):
        listed = json.loads(members["runs.json"])
        listed[0]["log"]["rewind"][1] |= point
        members["runs.json"] = json.dumps(listed)

    return change


def test_the_first_rewind_starts_nearby_and_is_exact(path, session):
    assert saved_steps(path) == [[10, 20, 30, 40]]
    run = Session(read_project(path).runs).run
    assert [at.step for at, _ in run.replay(run.log.after_update(43))] == [40, 41, 42, 43]
    assert_rewinds_exactly(path, session)


def test_they_outlast_opening_and_saving_again_but_an_autosave_has_none(path, tmp_path):
    reopened = Session(read_project(path).runs)
    save_project(path, *reopened.to_saved())
    save_project(autosave := tmp_path / "auto", *reopened.to_saved(), autosave=True)
    assert (saved_steps(path), saved_steps(autosave)) == ([[10, 20, 30, 40]], [[]])


@pytest.mark.parametrize(
    ("room", "steps"), [(0, [[], []]), (1, [[25], []]), (5, [[10, 20, 30, 40], [25]])]
)
def test_the_open_run_has_the_budget_first(session, room, steps):
    (saved,) = session.to_saved()
    chosen = rewind_points.choose([saved, saved], room * saved.rewind_points[-1].size)
    assert [[x.position.step for x in run.rewind_points] for run in chosen] == steps


@pytest.mark.parametrize(
    "damage",
    [
        lambda members: members.pop("rewind/1/weights.safetensors"),
        lambda members: members.update({"rewind/1/optimizer.safetensors": b"not arrays"}),
        lambda members: members.update({"rewind/1/run.json": members["rewind/2/run.json"]}),
        lambda x: x.update({"rewind/1/weights.safetensors": x["rewind/1/history.safetensors"]}),
        listing(events=3),
        listing(events=10**9),
        listing(step=10**9),
    ],
)
def test_a_damaged_one_is_dropped_and_nothing_is_lost(path, session, damage):
    rewrite(path, damage)
    assert saved_steps(path) == [[10, 30, 40]]
    assert_rewinds_exactly(path, session)


def test_one_with_a_flipped_bit_is_dropped(path):
    with ZipFile(path) as archive:
        weights = archive.read("rewind/1/weights.safetensors")
    path.write_bytes(path.read_bytes().replace(weights, weights[:-1] + bytes([weights[-1] ^ 1])))
    assert saved_steps(path) == [[10, 30, 40]]


def test_a_mistyped_list_is_refused_by_its_location(path):
    rewrite(path, listing(step="ten"))
    with pytest.raises(UserError, match=r"log\.rewind\[1\]\.step must be a whole number"):
        read_project(path)


@pytest.mark.parametrize("name", ["circle", "penguins"])
def test_the_command_line_saves_them_too(name, tmp_path):
    assert main(f"train {name} --steps 50 --save a.playground".split()) == 0
    assert saved_steps(tmp_path / "a.playground") == [[10, 20, 30, 40]]


def test_none_is_kept_of_the_steps_on_a_table_that_was_replaced(tmp_path):
    for seed, name in enumerate(("old", "new")):
        rows = np.random.default_rng(seed).normal(size=(80, 3))
        np.savetxt(f"{name}.csv", rows, delimiter=",", header="a,b,y", comments="")
    file = tmp_path / "a.playground"
    assert main(f"train --data old.csv --steps 50 --save {file}".split()) == 0
    assert saved_steps(file) == [[10, 20, 30, 40]]
    assert main(f"train {file} --data new.csv --steps 25 --save {file}".split()) == 0
    assert saved_steps(file) == [[55, 60, 65, 70]]
    assert {x.position.events for x in read_project(file).runs[0].rewind_points} == {0}


def test_none_is_kept_of_a_run_on_images_that_the_file_lacks(tmp_path):
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(40, 8, 8))):
        (folder := tmp_path / "photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    assert main(["train", "--data", "photos", "--steps", "10", "--save", "a.playground"]) == 0
    with ZipFile(tmp_path / "a.playground") as archive:
        assert [name for name in archive.namelist() if "rewind" in name] == []
