import sys

import pytest

from playground.data import cache
from tests.playground.app.harness import App


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Starts apps that share one folder of autosaves, and fails on any bug that they swallow."""
    monkeypatch.chdir(tmp_path)
    locks, bugs = set(), []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: bugs.append(error))

    def launch(project="xor"):
        app = App(tmp_path / "recovery", locks)
        app.run.connection.crashed.connect(lambda traceback: bugs.append(Exception(traceback)))
        app.files.load(str(project))
        app.recovery.offer()
        return app

    yield launch
    cache.set_folder(None)
    if bugs:
        raise bugs[0]


@pytest.fixture
def app(launch):
    (app := launch()).settle()
    return app
