"""Progress bars go to a terminal alone."""

import io
import sys

import pytest
from tqdm import tqdm

from playground.cli import main, report


class Stream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize(
    "line",
    ["train circle --steps 5", "sweep circle --vary optimizer.lr=0.1,0.2 --steps 5 --jobs 1"],
)
def test_a_bar_is_drawn_only_on_a_terminal(line, is_terminal, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    monkeypatch.setattr(sys, "stderr", errors := Stream(is_terminal))
    assert main(line.split()) == 0
    assert ("\r" in errors.getvalue(), "%|" in errors.getvalue()) == (is_terminal, is_terminal)
