import os

import pytest

from playground.ui import style
from playground.ui.theme import Theme
from playground.ui.window import MainWindow
from tests.playground.ui.user import User

os.environ["QT_QPA_PLATFORM"] = "offscreen"


@pytest.fixture(scope="session")
def themed(qapp):
    style.apply(qapp, Theme())


@pytest.fixture
def launch(themed, qtbot, tmp_path, monkeypatch):
    """Opens real windows, each with a real worker, and sees that they leave nothing running."""
    monkeypatch.chdir(tmp_path)
    windows = []

    def launch(project="lenet-fashion"):
        window = MainWindow(Theme())
        windows.append(window)
        window.files.load(project)
        window.resize(1600, 1000)
        window.show()
        return User(window, qtbot)

    yield launch
    for window in windows:
        window.run.close()
        assert not window.run.client.alive
        window.hide()
        window.deleteLater()


@pytest.fixture
def user(launch):
    return launch()
