import pytest

from tests.playground.data.tables import CommandLine


@pytest.fixture
def app(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsys, monkeypatch)
