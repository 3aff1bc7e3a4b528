import pytest

from tests.playground.data.tables import Commands


@pytest.fixture
def app(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Commands(capsys, monkeypatch)
