import subprocess
import sys
from dataclasses import replace

from playground.explain.subjects import Weight
from playground.model.document import Graph
from playground.model.optimizers import SGD
from playground.probes.curves import Curves
from playground.project import examples
from playground.training.health import Ailment
from playground.training.history import Pin
from playground.training.views import Phase
from playground.worker import messages as m
from playground.worker.server import Server

LOOK = m.Look((Curves(100),))


def started(**changes):
    server = Server()
    server.handle(m.Start(replace(examples.load("lenet-walkthrough"), **changes)))
    return server


def test_messages_survive_being_cut_anywhere():
    sent, decoder = [m.SetRunning(True), m.Start(examples.load("lenet-mnist"))], m.Decoder()
    stream = b"".join(map(m.encode, sent))
    assert [
        got for at in range(0, len(stream), 7) for got in decoder.feed(stream[at : at + 7])
    ] == sent


def test_the_process_trains_answers_and_exits_when_its_input_closes():
    command = [sys.executable, "-m", "playground.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        decoder = m.Decoder()

        def ask(*commands):
            child.stdin.write(b"".join(map(m.encode, commands)))
            child.stdin.flush()
            while data := child.stdout.read1():
                if replies := decoder.feed(data):
                    return replies[0]
            raise AssertionError("the worker died")

        assert ask(m.Open("lenet-walkthrough"), m.SetRunning(True)).path is None
        while (frame := ask(LOOK)).snapshot.step < 5:
            assert frame.running
        frame = ask(m.SetRunning(False), LOOK)
        assert frame.snapshot.answer(Curves).train_loss.steps[:3].tolist() == [1, 2, 3]
        child.stdin.close()
        assert child.wait(30) == 0


def test_a_failed_open_keeps_the_run(tmp_path):
    server = started()
    server.work()
    failure = server.handle(m.Open(str(tmp_path / "gone.playground")))
    assert (failure.command, "gone.playground" in failure.message) == (m.Open, True)
    assert server.handle(LOOK).snapshot.step == 1


def test_a_running_server_waits_while_the_graph_is_unfinished():
    server = started()
    document = server.trainer.plan.document
    server.handle(m.SetRunning(True))
    server.handle(m.Edit(replace(document, graph=Graph())))
    assert not server.has_work
    assert server.handle(LOOK).running
    server.handle(m.Edit(document))
    assert server.has_work
    server.handle(m.RunPhase(Phase.FORWARD))
    assert not server.has_work


def test_divergence_pauses_and_reset_starts_a_new_run():
    server = started(optimizer=SGD(1000, 0))
    server.handle(m.SetRunning(True))
    failure = next(filter(None, (server.work() for _ in range(50))))
    assert "diverged" in failure.message
    before = server.handle(LOOK)
    server.handle(m.Reset())
    after = server.handle(LOOK)
    assert (before.running, after.snapshot.step) == (False, 0)


def test_a_slow_run_rests_between_steps_and_a_paused_one_until_it_is_told(monkeypatch):
    monkeypatch.setattr("playground.worker.server.monotonic", lambda: now)
    server, now = started(), 100.0
    server.handle(m.SetSpeed(4))
    assert server.rest is None
    server.handle(m.SetRunning(True))
    for _ in range(9):
        now += server.rest
        server.work()
    assert 101.8 < now <= 102
    server.handle(m.SetSpeed(None))
    assert server.rest == 0


def explaining(steps):
    """A server in the middle of explaining a weight."""
    server = Server()
    server.handle(m.Start(examples.load("circle")))
    for _ in range(steps):
        server.work()
    server.handle(m.Explain(Weight(Pin(server.trainer.plan.parameters[0].key, (0, 0)))))
    return server


def steps_shown(server):
    shown = [server.handle(LOOK).snapshot.step]
    while server.rest is not None:
        server.work()
        shown.append(server.handle(LOOK).snapshot.step)
    return shown


def test_a_drag_that_has_to_wait_goes_straight_to_its_last_place():
    server = explaining(20)
    for step in range(19, 1, -1):
        server.handle(m.Seek(step))
    shown = steps_shown(server)
    assert (shown[-1], set(shown) <= {20, 0, 1, 2}) == (2, True)


def test_another_project_does_not_wait_for_the_old_one_to_rewind():
    server = explaining(20)
    server.handle(m.Seek(10))
    server.handle(m.Start(examples.load("ripples")))
    assert steps_shown(server) == [0]


def test_a_trial_that_cannot_be_adopted_gives_the_window_its_document_back(monkeypatch):
    monkeypatch.setattr("playground.debugging.session.MOST_RUNS", 1)
    server = started()
    document = server.trainer.plan.document
    server.handle(m.TryFixes(Ailment.DEAD))
    assert "Delete one" in server.handle(m.Adopt(1)).message
    assert server.handle(LOOK).news[1] == document


def test_the_first_frame_after_a_drag_has_left_the_old_step():
    server = started()
    for _ in range(5):
        server.work()
    server.handle(m.Seek(2))
    assert server.handle(LOOK).snapshot.step <= 2
