import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest

from playground.api.project import Project
from playground.explain.subjects import ParameterSubject
from playground.model.document import Graph
from playground.model.optimizers import SGD
from playground.probes.curves import CurvesProbe
from playground.probes.parameters import ParameterRowsProbe
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.worker.protocol import (
    Cancelled,
    Decoder,
    NewRun,
    Request,
    TrainingFailure,
    encode,
)
from playground.worker.server import Server
from tests.playground.local_worker import LocalWorker


def started(**changes):
    return LocalWorker(replace(examples.load("lenet-walkthrough"), **changes))


def test_messages_survive_being_cut_anywhere():
    sent = [Request(1, Project.seek, (3,)), Request(2, Server.new, (examples.load("lenet-mnist"),))]
    stream, decoder = b"".join(map(encode, sent)), Decoder()
    pieces = (stream[start : start + 7] for start in range(0, len(stream), 7))
    assert [message for piece in pieces for message in decoder.feed(piece)] == sent


@pytest.mark.slow
def test_the_process_trains_answers_and_exits_when_its_input_closes():
    command = [sys.executable, "-m", "playground.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        decoder, ids = Decoder(), count(1)

        def call(method, *args):
            child.stdin.write(encode(Request(id := next(ids), method, args)))
            child.stdin.flush()
            while data := child.stdout.read1():
                if replies := decoder.feed(data):
                    assert [reply.id for reply in replies] == [id]
                    return replies[0].result
            raise AssertionError("the worker died")

        assert call(Server.open, "lenet-walkthrough").path is None
        call(Server.set_running, True)
        while (frame := call(Server.poll)).snapshot.step < 5:
            assert frame.is_running
        call(Server.set_running, False)
        frame = call(Server.poll, (CurvesProbe(100),))
        assert frame.snapshot.result_of(CurvesProbe).train_loss.steps[:3].tolist() == [1, 2, 3]
        child.stdin.close()
        assert child.wait(30) == 0


def test_a_failed_open_keeps_the_run(tmp_path):
    (worker := started()).train(1)
    assert "gone.playground" in worker.call(Server.open, str(tmp_path / "gone.playground")).message
    assert worker.poll().snapshot.step == 1


def test_a_running_server_waits_while_the_graph_is_unfinished():
    worker = started()
    document = worker.trainer.plan.document
    worker.call(Server.set_running, True)
    worker.call(Project.edit, replace(document, graph=Graph()))
    assert not worker.server.is_training
    assert worker.poll().is_running
    worker.call(Project.edit, document)
    assert worker.server.is_training
    worker.call(Project.run_phase, Phase.FORWARD)
    assert not worker.server.is_training


def test_divergence_pauses_and_reset_starts_a_new_run():
    worker = started(optimizer=SGD(1000, 0))
    worker.call(Server.set_running, True)
    worker.work(50)
    (failure,) = (before := worker.poll()).notices
    assert (type(failure), "diverged" in failure.message) == (TrainingFailure, True)
    worker.call(Project.reset)
    after = worker.poll()
    assert (before.is_running, after.snapshot.step) == (False, 0)
    assert after.notices == (NewRun("", is_reset=True, dropped=0),)


def test_a_slow_run_waits_between_steps_and_a_paused_one_until_a_request_comes(monkeypatch):
    monkeypatch.setattr("playground.worker.server.monotonic", lambda: now)
    worker, now = started(), 100.0
    worker.call(Server.set_speed, 4)
    assert worker.server.idle_seconds is None
    worker.call(Server.set_running, True)
    for _ in range(9):
        now += worker.server.idle_seconds
        worker.work()
    assert 101.8 < now <= 102
    worker.call(Server.set_speed, None)
    assert worker.server.idle_seconds == 0


def test_a_paced_run_spends_its_idle_time_on_the_views(monkeypatch):
    monkeypatch.setattr("playground.worker.server.monotonic", lambda: now)
    worker, now, probe = started(), 100.0, ParameterRowsProbe()
    worker.server._probe_scheduler.time_fraction = 1e-12
    worker.call(Server.set_speed, 4)
    worker.call(Server.set_running, True)
    answered = []
    for _ in range(4):
        now += worker.server.idle_seconds
        worker.work()
        answered.append(probe in worker.server.poll((probe,)).snapshot.results)
    assert answered == [True] * 4
    now += 1
    worker.work()
    now += 1  # It is behind, and has no time to spare.
    assert probe not in worker.server.poll((probe,)).snapshot.results


def explaining(steps):
    """A worker in the middle of explaining a weight."""
    (worker := LocalWorker(examples.load("circle"))).train(steps)
    worker.send(
        Project.explain, ParameterSubject(Pin(worker.trainer.plan.parameters[0].key, (0, 0)))
    )
    return worker


def steps_shown(worker):
    shown = [worker.poll().snapshot.step]
    while worker.server.idle_seconds is not None:
        worker.work()
        shown.append(worker.poll().snapshot.step)
    return shown


def test_a_drag_that_has_to_wait_goes_straight_to_its_last_place():
    worker = explaining(20)
    *superseded, last = [worker.send(Project.seek, step) for step in range(19, 1, -1)]
    shown = steps_shown(worker)
    assert (shown[-1], set(shown) <= {20, 0, 1, 2}) == (2, True)
    assert {worker.results[id] for id in superseded} == {Cancelled()}
    assert worker.results[last] is None


def test_another_project_does_not_wait_for_the_old_one_to_rewind():
    worker = explaining(20)
    worker.send(Project.seek, 10)
    last = worker.send(Server.new, examples.load("ripples"))
    assert worker.results.keys() == set(range(1, last + 1))
    assert steps_shown(worker) == [0]


def test_the_first_frame_after_a_drag_has_left_the_old_step():
    (worker := started()).train(5)
    worker.send(Project.seek, 2)
    assert worker.poll().snapshot.step <= 2
