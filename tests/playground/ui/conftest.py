import os

import pytest
from PySide6.QtCore import QEvent, QSettings

from playground.project import examples
from playground.ui.preferences import Preferences
from playground.ui.shell import errors
from playground.ui.shell.window import MainWindow
from playground.ui.theme import style
from playground.ui.theme.schemes import DARK, Theme
from tests.playground.ui.user import PATIENCE_MS, User

os.environ["QT_QPA_PLATFORM"] = "offscreen"


@pytest.fixture(scope="session")
def themed(qapp):
    style.apply(qapp, Theme())


@pytest.fixture
def launch(themed, qapp, qtbot, tmp_path, monkeypatch):
    """Opens real windows, each with a real worker, and sees that they leave nothing running."""
    monkeypatch.chdir(tmp_path)
    # On a busy machine, any pause could bring up the offer to stop, which takes the keyboard.
    monkeypatch.setattr(errors, "STOP_MS", PATIENCE_MS)
    windows = []

    def launch(project="lenet-fashion", preferences=None, autosaves=None, *, staged=False):
        """Unless it is `staged`, an example opens as any project does: on Network, flat out."""
        window = MainWindow(Theme(), preferences, autosaves)
        windows.append(window)
        if project in examples.names() and not staged:
            window.files.begin(examples.load(project), project)
        else:
            window.files.load(project)
        window.resize(1600, 1000)
        window.show()
        return User(window, qtbot)

    yield launch
    for window in windows:
        window.shut_down()
        assert not window.worker.is_alive
        window.hide()
        window.deleteLater()
    # A message box that is still open would keep the next test's window from the keyboard.
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    # The style sheet is the application's, and would carry over into the next test.
    if any(window.theme.scheme is not DARK for window in windows):
        style.apply_colours(qapp, Theme())
    assert [fault for window in windows for fault in window.error_reporter.tracebacks] == []


@pytest.fixture
def stored(tmp_path):
    """Opens a file of preferences, as each start of the app does with the user's own."""
    path = str(tmp_path / "settings.ini")
    return lambda: Preferences(QSettings(path, QSettings.Format.IniFormat))


@pytest.fixture
def user(launch):
    return launch()
