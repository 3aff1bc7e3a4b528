import json

import pytest

from playground.cli import main


@pytest.fixture
def run(capsys):
    def run(line):
        assert main(line.split()) == 0
        output = capsys.readouterr().out
        return json.loads(output, parse_constant=pytest.fail) if "--json" in line else output

    return run


@pytest.fixture
def refusal(capsys):
    def refusal(line):
        assert main(line.split()) == 2
        output, error = capsys.readouterr()
        assert (output, error.count("\n")) == ("", 1)
        return error

    return refusal
