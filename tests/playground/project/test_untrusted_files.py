import json
import random
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import safetensors.numpy

from playground.data import opening
from playground.data.readers.fields import INPUT
from playground.errors import UserError
from playground.project import PartlyCorruptError, open_project, save_project
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.breakpoints import (
    FindingBreakpoint,
    StepBreakpoint,
    ThresholdBreakpoint,
    WatchedQuantity,
)
from playground.training.replay.log import LoadedWeights, WeightEdit
from playground.training.replay.recorded_step import NodeStop
from playground.training.replay.session import Session
from playground.training.state import TABLES
from playground.training.work import run_to_end
from tests.playground.documents import MUTATIONS
from tests.playground.project.test_archive import open_error, rewrite

RUNS = Path(__file__).with_name("version-1-runs.playground")
ODD_VALUES = None, True, -1, 0, 1, 2, 7, 0.5, 1e300, 2**70, "", "2.weight", "<b>", [], [9, 9], {}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("NETWORK_PLAYGROUND_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "theirs.playground").write_bytes(RUNS.read_bytes())
    return path


def test_version_1_with_runs_events_and_a_table_opens_intact_and_trains_on(path):
    runs = open_project(str(path)).runs
    summaries = [(run.name, run.number, run.state.position.step) for run in runs]
    assert summaries == [("Größer", 2, 7), ("Run 1", 1, 8)]
    weight_edit, loaded, edit, phase = runs[0].log.events
    assert [event.step for event in runs[0].log.events] == [2, 3, 4, 7]
    assert (weight_edit.action, phase.action) == (
        WeightEdit(Pin("2.weight", (1, 1)), 0.75),
        Phase.FORWARD,
    )
    assert isinstance(loaded.action, LoadedWeights)
    assert (runs[0].log.document.optimizer.lr, edit.action.optimizer.lr) == (0.01, 0.02)
    with ZipFile(path) as archive:
        for run, folder in zip(runs, ("", "runs/1/"), strict=True):
            for table in TABLES:
                arrays = safetensors.numpy.load(archive.read(f"{folder}{table}.safetensors"))
                np.testing.assert_equal(getattr(run.state, table), arrays)
    session = Session(runs)
    assert runs[0].document.data.load().x_train.shape == (32, 4)
    session.switch(1)
    session.step()
    run_to_end(session.seek(2))
    assert (session.position.step, session.run.end.step) == (2, 9)


def json_slots(value):
    """Yield every (container, key) in a JSON value, at any depth."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from json_slots(value[key])


def mutated(name, content, rng):
    """A member's content with one random change."""
    if name.endswith(".json"):
        parent, key = rng.choice(list(json_slots(root := json.loads(content))))
        if rng.random() < 0.15:
            del parent[key]
        else:
            parent[key] = rng.choice(ODD_VALUES)
        return json.dumps(root)
    if not (arrays := safetensors.numpy.load(content)) or rng.random() < 0.2:
        return content[: rng.randrange(len(content))]
    array = arrays.pop(key := rng.choice(sorted(arrays)))
    others = array.ravel()[1:], array.astype(np.int8), np.zeros_like(array), array[None]
    changed = {rng.choice([key, key, f"x{key}"]): rng.choice(others)}
    return safetensors.numpy.save(arrays | rng.choice([changed, changed, {}]))


def save_with_all_that_version_2_adds(path):
    session = Session(open_project(str(path)).runs[:1])
    session.trainer.monitor.history.set_pins([Pin("2.weight", (0, 1))])
    rows = "".join(f"{n},{n % 3},{n % 5},{n * n % 7},{'ab'[n % 2]}\n" for n in range(20))
    (table := path.with_name("other.csv")).write_text(f"p,q,r,s,t\n{rows}")
    data = opening.open_data(opening.OpenDataRequest(table)).source
    data = replace(
        data, fields=tuple(replace(x, role=INPUT) for x in data.fields[:4]) + data.fields[4:]
    )
    session.edit(replace(session.trainer.plan.document, data=data.fit()))
    session.step()
    session.reset()
    session.step()
    points = (
        StepBreakpoint(3),
        NodeStop(Phase.FORWARD, (2,)),
        ThresholdBreakpoint(WatchedQuantity.LOSS, True, 9.0),
        FindingBreakpoint(),
    )
    save_project(path, *session.to_saved(), breakpoints=points)
    assert open_project(str(path)).runs[1].origin


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("version", [1, 2])
def test_a_mutated_project_either_trains_and_rewinds_or_is_refused_clearly(path, version):
    if version == 2:
        save_with_all_that_version_2_adds(path)
    original = path.read_bytes()
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    weights, worked = [3 if name.endswith(".json") else 1 for name in members], 0
    for seed in range(MUTATIONS):
        rng = random.Random(seed)
        [name] = rng.choices(list(members), weights)
        path.write_bytes(original)
        rewrite(path, name, mutated(name, members[name], rng))
        try:
            session = Session(open_project(str(path)).runs)
            for run in list(session.runs):
                session.switch(run.number)
                session.step()
                run_to_end(session.seek(min(5, session.position.step - 1)))
            worked += 1
        except UserError as error:
            assert str(error).endswith((".", "?")), (seed, name)
        except Exception as error:
            error.add_note(f"Seed {seed} changed {name}.")
            raise
    print(f"{worked} of {MUTATIONS} worked.")
    assert 0.05 < worked / MUTATIONS < 0.6


@pytest.mark.parametrize("name", ["weights.safetensors", "history.safetensors", "runs.json"])
def test_the_graph_survives_damage_to_other_members(path, name):
    document = open_project(str(path)).document
    rewrite(path, name, b"")
    with pytest.raises(PartlyCorruptError) as caught:
        open_project(str(path))
    assert caught.value.document == document


@pytest.mark.parametrize("name", ["document.json", "run.json", "runs.json"])
def test_deep_nesting_is_refused(path, name):
    rewrite(path, name, "[" * 100_000 + "]" * 100_000)
    assert name in open_error(path)


def test_a_members_name_is_never_used_as_a_path(path, monkeypatch):
    (inner := path.parent / "inner").mkdir()
    monkeypatch.chdir(inner)
    rewrite(path, "../escaped.txt", "text")
    open_project(str(path))
    assert {child.name for child in path.parent.iterdir()} == {path.name, "inner"}
