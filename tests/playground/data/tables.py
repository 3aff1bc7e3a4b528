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


class CommandLine:
    def __init__(self, capsys, monkeypatch):
        self.capsys, self.monkeypatch, self.stderr = capsys, monkeypatch, ""

    def __call__(self, line):
        """Run a command, and return its JSON report. What went to standard error is in `stderr`."""
        status = cli.main([*line.split(), "--json"])
        out, self.stderr = self.capsys.readouterr()
        assert status == 0, self.stderr
        return json.loads(out)

    def error(self, line):
        assert cli.main(line.split()) == 2
        return self.capsys.readouterr().err

    def script(self, line):
        self.monkeypatch.setattr(sys, "argv", ["model.py", *line.split()])
        self.monkeypatch.setattr(sys, "path", list(sys.path))
        runpy.run_path("out/model.py", run_name="__main__")
        return self.capsys.readouterr().out

    def train_and_export(self, data):
        """Train p.playground, and export it."""
        result = self(f"train --data {data} --save p.playground --force")
        self("export p.playground -o out")
        return result

    def predict(self, new):
        """Return the rows that the app writes, and check that the script prints the same."""
        self(f"predict p.playground {new} -o o.csv --force")
        rows = rows_of(Path("o.csv").read_bytes().decode())
        assert rows_of(self.script(f"--predict {new}")) == rows
        return rows

    def predict_error(self, new):
        """Return the app's error message, and check that the script gives the same."""
        message = self.error(f"predict p.playground {new} -o o.csv --force")
        with pytest.raises(SystemExit, match="2"):
            self.script(f"--predict {new}")
        assert f"playground: {self.capsys.readouterr().err}" == message
        return message
