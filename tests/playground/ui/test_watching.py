"""The window on a script. The script runs on a thread here, and takes a step when it is let."""

import gc
import os
import pickle
import threading
from queue import SimpleQueue

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtWidgets import QAbstractButton

import engine
from engine import nn
from playground.api.project import Project
from playground.app.autosave_store import AutosaveStore
from playground.app.script import ScriptState
from playground.attach.server import ScriptServer
from playground.attach.watcher import Watcher
from playground.project import read_project
from playground.project.autosave import Autosave
from playground.ui.preferences import Preferences
from playground.ui.shell.qt_services import try_lock
from playground.ui.theme.schemes import Theme
from playground.ui.watch.pipe import ScriptPipe
from playground.ui.watch.window import WatchWindow
from playground.ui.widgets.menus import list_commands
from playground.worker.protocol import encode, read_messages, write_all
from tests.playground.ui.user import User

LR = 0.1


class Net(nn.Module):
    def __init__(self, branches):
        super().__init__()
        self.hidden, self.act, self.out = nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3)
        self.branches = branches

    def forward(self, x):
        x = self.act(self.hidden(x))
        return self.out(x * 2 if self.branches and x.sum() > 1e9 else x)


class Script:
    """A training loop on a thread, with the script's end of the pipe."""

    def __init__(self, ending, *, zeroes=True, branches=False, hears=True):
        engine.manual_seed(0)
        self.model, self.zeroes, self.ending = Net(branches), zeroes, ending
        self.x, self.y = engine.randn(8, 4), engine.randint(3, (8,))
        self.optimizer = engine.optim.SGD(self.model.parameters(), lr=LR, momentum=0.5)
        (self.window_reads, self._writing), (self._reading, self.window_writes) = (
            os.pipe(),
            os.pipe(),
        )
        self.watcher, self._inbox, self._stop = (
            Watcher("train.py"),
            SimpleQueue(),
            threading.Event(),
        )
        send = lambda reply: write_all(self._writing, encode(reply))  # noqa: E731
        self.server = ScriptServer(self.watcher, self._inbox, send)
        self.watcher.between_steps = self.server.between_steps
        self.steps = None
        self._thread = threading.Thread(target=self._train)
        if hears:
            threading.Thread(target=self._read, daemon=True).start()

    def start(self):
        self._thread.start()

    def _read(self):
        for request in read_messages(self._reading):
            self._inbox.put(request)

    def _train(self):
        self.watcher.start()
        while not self._stop.wait(0.01):
            if self.watcher.step == self.steps:
                continue
            if self.zeroes:
                self.optimizer.zero_grad()
            nn.functional.cross_entropy(self.model(self.x), self.y).backward()
            self.optimizer.step()
        self.watcher.finish()

    def end(self, error=None, *, is_killed=False):
        if not self._stop.is_set():
            self._stop.set()
            self._inbox.put(None)
            if self._thread.ident:
                self._thread.join()
            if not is_killed:
                self.ending.write_bytes(pickle.dumps(self.server.end(error)))
            os.close(self._writing)

    def weight(self, name):
        return self.model.get_parameter(name).detach().numpy().copy()


@pytest.fixture
def watch(themed, qapp, qtbot, tmp_path, tmp_path_factory, monkeypatch, no_collector):
    """As in the app, no thread but the window's may collect garbage, since that holds widgets."""
    monkeypatch.setattr("playground.app.script.ScriptController._poll_ms", 10)
    monkeypatch.setattr("playground.app.script._OVERDUE_MS", 200)
    made = []

    def watch(*, starts=True, **options):
        script, launched = Script(tmp_path_factory.mktemp("script") / "ending", **options), []
        pipe = ScriptPipe(script.window_reads, script.window_writes, script.ending)
        window = WatchWindow(
            "train.py", pipe, Theme(), Preferences(), tmp_path,
            lambda folder, _: launched.append(folder),
        )  # fmt: skip
        made.append((script, window))
        window.resize(1366, 740)
        window.show()
        pipe.start()
        user = User(window, qtbot)
        user.launched = launched
        if starts:
            script.start()
            user.wait_until(lambda: window.inspector.table.values)
        return user, script

    yield watch
    for script, window in made:
        script.end(is_killed=True)
        qtbot.waitUntil(lambda window=window: window.run.has_ended)
        window.run.close()
        window.hide()
        window.deleteLater()
        assert window.error_reporter.tracebacks == []
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


def hold(user, key="F5"):
    user.press(key)
    user.wait_until(lambda: user.window.run.script_state is ScriptState.PAUSED)


def end(user, script, *args, **options):
    script.end(*args, **options)
    user.wait_until(lambda: user.window.run.has_ended)


def buttons(widget):
    shown = (x for x in widget.findChildren(QAbstractButton) if x.isVisible())
    return {x.text().replace("&", "") for x in shown}


def shown(user, name, part):
    """Select a parameter, and read one of its pictures in the inspector."""
    spec = next(x for x in user.window.editor.plan.parameters if x.name == name)
    user.window.focus.set(parameter=spec.key)
    detail = user.window.inspector.detail
    user.wait_until(lambda: detail.name.text() == name)
    return getattr(detail, f"{part}_column").view.image.values


def test_one_step_shows_the_scripts_own_weight_gradient_update_and_activations(watch):
    user, script = watch()
    hold(user)
    step, before = script.watcher.step, script.weight("out.weight")
    hidden = script.x.numpy() @ script.weight("hidden.weight").T + script.weight("hidden.bias")
    hold(user, "F9")
    assert script.watcher.step == user.snapshot.step == step + 1
    assert user.window.windowTitle().startswith("train.py (paused)")
    after = script.weight("out.weight")
    np.testing.assert_array_equal(shown(user, "out.weight", "weight"), after)
    np.testing.assert_array_equal(
        shown(user, "out.weight", "gradient"), script.model.out.weight.grad
    )
    np.testing.assert_allclose(shown(user, "out.weight", "update"), after - before, atol=1e-7)

    row = next(
        x for x in user.window.inspector.table.values.values() if x.spec.name == "out.weight"
    )
    assert row.gradient_norm == pytest.approx(np.linalg.norm(script.model.out.weight.grad))
    ratio = np.linalg.norm(after - before) / np.linalg.norm(before)
    assert row.update_ratio == pytest.approx(ratio, rel=1e-4)

    user.window.central.sample.setValue(5)
    user.click(user.card("act"))
    maps = user.window.inspector.maps
    user.wait_until(lambda: maps.result)
    image = maps.result.images[0]
    np.testing.assert_allclose(image.values[image.index >= 0], np.tanh(hidden[5]), atol=1e-6)
    user.press("F5")
    user.wait_until(lambda: user.snapshot.step > step + 3)


def test_nothing_can_be_edited_and_what_needs_a_trainer_is_hidden(watch):
    user, _ = watch(zeroes=False)
    window, document = user.window, user.window.editor.document
    user.wait_until(lambda: user.item("hidden").finding == "No zero_grad")
    assert buttons(window.health) == {"Show"}
    assert list(window.central.pages) == ["Network", "Layers", "Weights"]
    titles = {command.title for command in list_commands(window.menuBar())}
    assert not titles & {"Delete", "Undo", "Reset", "Add Layer…", "Snap to Grid", "Slower"}
    corner = user.item("out").box[:2]
    user.drag(user.card("out"), user.card("out") + QPoint(40, 40))
    user.double_click(user.card("out"))
    user.press("Del", "A")
    assert window.editor.document is document and user.item("out").box[:2] == corner
    assert not window.canvas.prompts.field.isVisible()


def test_the_last_state_can_be_browsed_after_the_script_has_failed(watch):
    user, script = watch()
    end(user, script, ValueError("<b>bad</b>"))
    window = user.window
    assert window.heading.ending.text() == "The script failed. ValueError: <b>bad</b>"
    assert not buttons(window.heading) & {"Pause", "Resume", "One Step"}
    np.testing.assert_array_equal(shown(user, "out.weight", "weight"), script.weight("out.weight"))
    user.press("Alt+3")
    user.wait_until(lambda: window.central.weights.part.findText("momentum_buffer") >= 0)
    user.press("Alt+2")
    user.wait_until(lambda: window.central.layers.gradients.result)


def test_a_killed_script_leaves_what_it_last_sent(watch):
    user, script = watch()
    hold(user)
    end(user, script, is_killed=True)
    assert "was killed" in user.window.heading.ending.text()
    assert not buttons(user.window.heading)
    np.testing.assert_array_equal(shown(user, "out.weight", "weight"), script.weight("out.weight"))


def test_a_script_that_stopped_stepping_before_it_was_asked_can_be_browsed(watch):
    user, script = watch(starts=False, hears=False)
    script.steps = 1
    script.start()
    user.wait_until(lambda: user.window.inspector.table.values)
    np.testing.assert_array_equal(shown(user, "out.weight", "weight"), script.weight("out.weight"))
    assert user.window.run.script_state is ScriptState.RUNNING


def test_before_the_first_step_there_are_no_empty_panels(watch):
    user, script = watch(starts=False)
    window = user.window
    assert window.heading.state.text() == "Starting"
    assert not any(x.isVisible() for x in (window.health, window.plots, window.inspector))
    end(user, script)
    assert window.waiting.text().startswith("train.py ended before any training step.")


def test_an_outline_says_why_and_offers_no_capture(watch):
    user, _ = watch(branches=True)
    user.wait_until(lambda: "test_watching.py, line" in user.window.heading.outline.text())
    assert buttons(user.window.heading) == {"Pause", "One Step"}


def captured(folder):
    autosave = Autosave(folder)
    project = Project(read_project(autosave.latest_runs(autosave.read()), autosave=True))
    return project.session.trainer.runtime.weights()


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_capture_has_the_present_weights(watch, has_ended):
    user, script = watch()
    end(user, script) if has_ended else hold(user)
    user.click_button("Capture", within=user.window.heading)
    user.wait_until(lambda: user.launched)
    np.testing.assert_array_equal(
        captured(*user.launched)["out.weight"], script.weight("out.weight")
    )
    assert has_ended or user.window.run.script_state is ScriptState.PAUSED


def test_the_first_nan_is_offered_and_closing_does_not_lose_it(watch, tmp_path):
    user, script = watch()
    hold(user)
    before, script.x = script.weight("out.weight"), script.x * engine.nan
    with np.errstate(all="ignore"):
        hold(user, "F9")
    assert "Open the Capture" in buttons(user.window.heading)
    assert len(list(tmp_path.glob("window-*/"))) == 1  # It would survive a crash.
    user.press("Ctrl+Q")
    assert "before you close" in user.answer("Open")
    user.wait_until(user.window.isHidden)
    np.testing.assert_array_equal(captured(*user.launched)["out.weight"], before)
    assert [
        x.autosave.folder for x in AutosaveStore(tmp_path, try_lock).abandoned()
    ] == user.launched
