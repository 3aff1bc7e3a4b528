"""The window's state and its snapshot keep up with the worker, however messages are timed."""

import random
from dataclasses import replace

import pytest

from playground.api.project import Project
from playground.app.controller import UNRESPONSIVE_MS
from playground.app.state import WorkerState
from playground.explain.subjects import ParameterSubject
from playground.model.document import Graph
from playground.model.optimizers import SGD
from playground.probes.curves import CurvesProbe
from playground.project import examples, open_project, save_project
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.breakpoints import StepBreakpoint
from playground.worker.protocol import Cancelled, NewRun
from playground.worker.server import Server


def record(signal):
    signal.connect((emitted := []).append)
    return emitted


def polls(app):
    return [request for request in app.worker.sent if request.method is Server.poll]


def test_the_state_follows_training_pausing_and_opening(app, tmp_path):
    save_project(path := tmp_path / "a.playground", *open_project("circle").runs)
    states = [app.run.state]
    app.run.state_changed.connect(lambda: states.append(app.run.state))
    app.train(1)
    app.run.toggle()
    app.files.load(str(path))
    app.run.toggle()  # It is ignored while a project opens.
    app.settle()
    names = [
        state.name for state, last in zip(states, [None, *states], strict=False) if state != last
    ]
    assert names == ["PAUSED", "RUNNING", "PAUSED", "RUNNING", "OPENING", "PAUSED"]
    assert not app.worker.server.is_training


def test_after_a_failed_open_the_old_run_trains_on_with_the_edits_made_meanwhile(app):
    app.run.toggle()
    app.files.load("gone.playground")
    app.set_batch_size(7)
    assert "could not be opened" in app.answer("OK")
    app.settle()
    assert app.run.state is WorkerState.RUNNING
    assert app.worker.server.project.plan.document.training.batch_size == 7


def test_an_edit_made_while_a_project_opens_does_not_land_on_that_project(app, tmp_path):
    save_project(path := tmp_path / "a.playground", *open_project("circle").runs)
    app.files.load(str(path))
    app.set_batch_size(7)
    app.settle()
    assert app.worker.server.project.plan.document == examples.load("circle")
    assert app.editor.document == examples.load("circle")


def test_each_reply_goes_to_the_callback_of_its_own_request(app):
    app.train(3)
    key, outcomes = app.editor.plan.parameters[0].key, []
    subjects = [ParameterSubject(Pin(key, (row, 0))) for row in (0, 1)]
    for subject in subjects:
        app.run.request(Project.explain, subject, on_result=outcomes.append)
    app.run.request(Project.seek, 1, on_result=outcomes.append, on_failure=outcomes.append)
    app.run.seek(2)
    app.settle()
    assert outcomes[0] == Cancelled()
    assert [explanation.subject.element for explanation in outcomes[1:]] == [
        subject.element for subject in subjects
    ]
    assert (app.step, app.toasts) == (2, [])


def test_only_one_poll_is_pending_and_a_silent_worker_counts_as_unresponsive(app):
    before = len(polls(app))
    app.run.toggle()
    for _ in range(10):
        assert not app.run.is_unresponsive
        app.wait(UNRESPONSIVE_MS // 10)
    app.wait(UNRESPONSIVE_MS // 10)
    assert (len(polls(app)) - before, app.run.is_unresponsive) == (1, True)
    app.tick()
    assert not app.run.is_unresponsive


def test_a_paused_app_polls_only_for_a_new_probe(app):
    app.train(1)
    before = len(polls(app))
    app.files.about_to_save.emit()
    for _ in range(100):
        app.tick()
    assert app.worker.sent[-1].method is Project.autosave
    assert len(polls(app)) == before
    for view in ("one", "another"):
        app.run.watch(view, CurvesProbe(100))
    for _ in range(10):
        app.tick()
    assert [poll.args for poll in polls(app)[before:]] == [((CurvesProbe(100),),)]
    assert app.run.snapshot.result_of(CurvesProbe).train_loss.steps[-1] == app.step


def test_a_frame_from_before_a_new_project_is_never_shown(app):
    app.run.toggle()
    app.until(lambda: app.step > 2)
    app.wait(100)
    app.worker.serve()
    assert app.worker.replies
    app.files.load("circle")
    steps = []
    app.run.updated.connect(lambda: steps.append(app.step))
    app.settle()
    assert set(steps) == {0}


def test_skips_add_up_before_the_worker_has_answered(app):
    app.train(5)
    end = app.step
    for _ in range(3):
        app.run.skip(-1)
    app.settle()
    assert app.step == end - 3


def test_rewinding_shows_that_steps_document_and_modifies_nothing(app, tmp_path):
    app.train(2)
    first, _ = app.batch_size, app.set_batch_size(7)
    app.train(2)
    app.save_as(tmp_path / "a.playground")
    app.run.seek(1)
    app.settle()
    assert (app.batch_size, app.files.document.training.batch_size) == (first, 7)
    assert not app.files.is_modified


def test_an_edit_that_the_worker_refuses_gives_the_editor_its_document_back(app, monkeypatch):
    monkeypatch.setattr("playground.training.replay.session.MAX_RUNS", 1)
    document = app.editor.document
    app.run.start_experiment(Project.try_fixes, Diagnosis.DEAD)
    app.run.adopt_trial(1, replace(document, optimizer=SGD(0.123)))
    app.settle()
    assert "Delete one" in app.toasts[-1]
    assert app.editor.document == document


def test_a_breakpoint_pauses_and_says_why(app):
    reasons = record(app.run.paused)
    app.focus.toggle_breakpoint(StepBreakpoint(3))
    app.run.toggle()
    app.until(lambda: reasons)
    assert (reasons, app.step, app.run.state) == (["Paused at step 3."], 3, WorkerState.PAUSED)


def test_divergence_pauses_and_says_why(launch):
    failures = record((app := launch("lenet-walkthrough")).run.training_failed)
    app.editor.commit(replace(app.editor.document, optimizer=SGD(1000, 0)))
    app.run.toggle()
    app.until(lambda: failures)
    assert "diverged" in failures[0]
    assert app.run.state is WorkerState.PAUSED


def test_each_new_run_is_announced_once(app):
    notices = record(app.run.run_added)
    app.train(3)
    app.run.seek(1)
    app.train(1)
    for _ in range(3):
        app.run.reset()
    app.settle()
    assert notices == [NewRun("", False, 0), NewRun("", True, 0)]


def test_a_notice_about_the_last_project_does_not_reach_the_next(app):
    app.train(1)
    notices = record(app.run.run_added)
    app.wait(100)
    app.run.reset()
    app.worker.serve()
    app.files.load("circle")
    app.settle()
    assert (notices, app.files.is_modified) == ([], False)


def test_a_run_waits_while_the_graph_is_unfinished_and_cannot_start_then(app):
    app.run.toggle()
    app.editor.commit(replace(app.editor.document, graph=Graph()))
    app.settle()
    assert (app.run.is_running, app.run.is_training) == (True, False)
    app.run.toggle()
    app.run.toggle()
    assert app.toasts[-1].startswith("The network is not finished.")
    assert app.run.state is WorkerState.PAUSED


def test_a_replacement_worker_gets_the_settings(app):
    app.run.configure(Server.set_checkpoint_budget, 1234)
    app.worker.kill()
    app.settle()
    assert app.worker.server.project.session.budget == 1234


def test_a_worker_that_never_answered_is_not_restarted_until_it_is_needed(launch):
    (app := launch()).worker.kill()
    assert not app.worker.is_alive
    app.train(1)
    assert app.step > 0


@pytest.mark.parametrize("seed", range(12))
def test_any_commands_with_any_timing_end_with_the_window_and_the_worker_agreeing(app, seed):
    rng, run, worker = random.Random(seed), app.run, app.worker
    actions = [
        run.toggle, run.toggle, run.reset, app.editor.undo,
        lambda: run.skip(rng.randint(-4, 3)),
        lambda: run.run_phase(rng.choice(list(Phase))),
        lambda: run.step_node(forward=rng.random() < 0.7),
        lambda: run.request(Server.cancel),
        lambda: app.set_batch_size(rng.randint(2, 9)),
        lambda: app.files.load(rng.choice(["xor", "gone.playground"])),
    ]  # fmt: skip
    timing = [worker.serve, worker.deliver, lambda: app.wait(20)]
    for _ in range(40):
        rng.choice(actions)()
        for _ in range(rng.randrange(8)):
            rng.choice(timing)()
    app.settle()
    assert run.is_running == worker.server.is_training
    if run.is_running:
        run.toggle()
        app.settle()
    session = worker.server.project.session
    assert app.editor.document == session.trainer.plan.document
    assert run.snapshot.location.position == session.position
    assert run.connection.has_finished_through(worker.sent[-1].id - 1)
