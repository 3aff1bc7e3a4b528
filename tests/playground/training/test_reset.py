"""Reset keeps the run that it ends, without filling the list of runs."""

from dataclasses import replace

import numpy as np
import pytest

from playground.errors import UserError
from playground.model.optimizers import Adam
from playground.model.planning import limits
from playground.probes.base import ProbeContext
from playground.probes.runs import RunOverlaysProbe
from playground.project import open_project, save_project
from playground.training.metrics.history import Pin
from playground.training.replay.log import LoadedWeights, WeightEdit
from playground.training.replay.session import MAX_SHORT_RUNS, SHORT_RUN_SECONDS, Session
from playground.training.work import run_to_end
from tests.playground.training.sessions import STATEFUL, started, state_bytes, train_and_reset


def plotted(session):
    return [
        overlay.name
        for overlay in RunOverlaysProbe(10).compute(ProbeContext(session.shown_trainer, session))
    ]


@pytest.mark.parametrize("rewound", [False, True])
def test_the_ended_run_is_hidden_saved_and_comes_back_whole(tmp_path, rewound):
    session = started(STATEFUL, 9)
    before = vars(session.trainer.state())
    run_to_end(session.seek(4 if rewound else 9))
    session.reset()
    np.testing.assert_equal(state_bytes(session.trainer), state_bytes(started(STATEFUL).trainer))
    save_project(tmp_path / "p.playground", *session.to_saved())
    session = Session(open_project(str(tmp_path / "p.playground")).runs)
    assert ([run.end.step for run in session.runs], plotted(session)) == ([9, 0], [])
    session.switch(1)
    np.testing.assert_equal(vars(session.trainer.state()), before)
    assert len(session.runs) == 1


def test_going_back_keeps_a_new_run_that_has_an_edit():
    train_and_reset(session := started(STATEFUL), 2)
    session.edit(replace(STATEFUL, optimizer=Adam(0.5)))
    session.switch(1)
    assert session.find(2).trainer.plan.document.optimizer.lr == 0.5


def test_a_weight_that_was_typed_before_any_step_is_kept_too():
    (session := started(STATEFUL)).perform(WeightEdit(Pin("2.weight", (0, 0)), 0.75))
    session.reset()
    assert session.find(1).trainer.runtime.weights()["fc1.weight"][0, 0] == 0.75


def test_fifty_presses_in_a_row_add_one_run():
    session = started(STATEFUL, 3)
    for _ in range(50):
        session.reset()
    assert [(run.name, run.end.step) for run in session.runs] == [("Run 1", 3), ("Run 2", 0)]


def test_of_fifty_short_runs_the_longest_and_the_latest_stay():
    session, lengths = started(STATEFUL), [4, 4, 4, 4, 1, 1, 1, 10] + [1] * 42
    for steps in lengths:
        train_and_reset(session, steps)
    assert len(session.runs) == MAX_SHORT_RUNS + 1
    assert sorted(run.end.step for run in session.runs) == [0, 1, 4, 4, 4, 10]
    assert (session.runs[-2].number, plotted(session)) == (50, [])


def test_a_run_that_was_long_named_or_plotted_is_never_dropped(tmp_path):
    session = started(STATEFUL)
    for number in range(1, 9):
        session.run.seconds = SHORT_RUN_SECONDS if number <= 6 else 0
        train_and_reset(session, 1)
    session.rename(7, "Mine")
    session.set_hidden(8, False)
    save_project(tmp_path / "p.playground", *session.to_saved())
    session = Session(open_project(str(tmp_path / "p.playground")).runs)
    for _ in range(20):
        train_and_reset(session, 2)
    assert [run.number for run in session.runs][:8] == list(range(1, 9))
    assert plotted(session) == ["Run 8"]


def test_with_no_room_for_another_run_reset_is_refused_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr("playground.training.replay.session.MAX_RUNS", 1)
    with pytest.raises(UserError, match="Delete one"):
        (session := started(STATEFUL, 2)).reset()
    assert session.run.end.step == 2


@pytest.mark.parametrize("loaded", [False, True])
def test_a_new_seed_before_the_first_step_keeps_the_weights_that_the_user_set(loaded):
    session, weights = started(STATEFUL), started(STATEFUL, 3).trainer.runtime.weights()
    if loaded:
        session.perform(LoadedWeights(weights))
    session.perform(WeightEdit(Pin("2.weight", (0, 0)), 0.75))
    for seed in (1, 2, 3):
        session.edit(document := replace(STATEFUL, training=replace(STATEFUL.training, seed=seed)))
    expected = weights if loaded else started(document).trainer.runtime.weights()
    expected["fc1.weight"][0, 0] = 0.75
    np.testing.assert_equal(session.trainer.runtime.weights(), expected)
    assert len(session.run.log.events) == (1 if loaded else 7)  # A load begins the log anew.


def test_a_short_run_with_user_weights_is_never_dropped():
    (session := started(STATEFUL)).perform(WeightEdit(Pin("2.weight", (0, 0)), 0.75))
    session.reset()
    for _ in range(10):
        train_and_reset(session, 2)
    assert [run.number for run in session.runs] == [1, 7, 8, 9, 10, 11, 12]


def test_large_short_runs_are_kept_by_their_size_and_the_latest_always(monkeypatch):
    session = started(STATEFUL)
    size = session.trainer.plan.memory.parameters
    for room, expected in ((2 * size, [4, 3, 1, 0]), (size - 1, [1, 0])):
        monkeypatch.setattr("playground.training.replay.session.SHORT_RUNS_BYTES", room)
        for steps in (4, 3, 2, 1):
            train_and_reset(session, steps)
        assert [run.end.step for run in session.runs] == expected


@pytest.mark.parametrize("add_run", [Session.reset, Session.branch])
@pytest.mark.parametrize("limit", ["file", "memory"])
def test_no_run_is_added_to_a_project_that_could_then_not_be_saved(monkeypatch, limit, add_run):
    memory = (session := started(STATEFUL, 2)).trainer.plan.memory
    if limit == "file":
        monkeypatch.setattr(limits, "MAX_STATE_BYTES", 2 * memory.parameters - 1)
    else:
        monkeypatch.setattr(limits, "machine_memory", lambda: (memory.while_saving + 1) / 0.8)
    with pytest.raises(UserError, match=r"With another run.*Delete one"):
        add_run(session)
    assert [run.end.step for run in session.runs] == [2]
    monkeypatch.undo()
    session.remove(1)
    np.testing.assert_equal(state_bytes(session.trainer), state_bytes(started(STATEFUL).trainer))
