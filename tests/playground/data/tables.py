"""Writing small tables, and putting them through the command line."""

import csv
import io
import json
import runpy
import sys
from pathlib import Path

import pytest

from playground import cli


def write(name, header, rows, separator=","):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([*([header] if header else []), *rows])
    return name


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


class Commands:
    def __init__(self, capsys, monkeypatch):
        self.capsys, self.monkeypatch, self.said = capsys, monkeypatch, ""

    def __call__(self, line):
        """The report. What went to standard error is in `said`."""
        status = cli.main([*line.split(), "--json"])
        out, self.said = self.capsys.readouterr()
        assert status == 0, self.said
        return json.loads(out)

    def refusal(self, line):
        assert cli.main(line.split()) == 2
        return self.capsys.readouterr().err

    def script(self, line):
        self.monkeypatch.setattr(sys, "argv", ["model.py", *line.split()])
        self.monkeypatch.setattr(sys, "path", list(sys.path))
        runpy.run_path("out/model.py", run_name="__main__")
        return self.capsys.readouterr().out

    def learn(self, data):
        """Train p.playground, and export it."""
        found = self(f"train --data {data} --save p.playground --force")
        self("export p.playground -o out")
        return found

    def predict(self, new):
        """The rows that the app writes, which must be those that the script prints."""
        self(f"predict p.playground {new} -o o.csv --force")
        rows = rows_of(Path("o.csv").read_bytes().decode())
        assert rows_of(self.script(f"--predict {new}")) == rows
        return rows

    def cannot_predict(self, new):
        """The message, which must be the same from both."""
        message = self.refusal(f"predict p.playground {new} -o o.csv --force")
        with pytest.raises(SystemExit, match="2"):
            self.script(f"--predict {new}")
        assert f"playground: {self.capsys.readouterr().err}" == message
        return message
