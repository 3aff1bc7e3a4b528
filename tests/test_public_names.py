"""Everything that the manual shows keeps working. `public_names.txt` lists it, and only grows."""

import argparse
import inspect
import json
import pkgutil
from pathlib import Path

import pytest

from playground.cli import main
from playground.cli.arguments import make_parser

PINNED = Path(__file__).with_name("public_names.txt").read_text("utf-8").splitlines()

JSON_KEYS = {
    "data table.csv": "rows task targets columns classes notes split sizes.train sizes.validation "
    "sizes.test",
    "summary xor": "memory memory_parts.parameters memory_parts.activations "
    "memory_parts.checkpoints memory_parts.data memory_parts.runtime",
    "train --data table.csv --steps 1 --save table.playground": "notes saved test_samples "
    "metrics.balanced_accuracy metrics.recall metrics.precision metrics.auc",
    "sweep xor --vary optimizer.lr=0.1 --steps 1": "runs choices best.settings best.seed "
    "best.validation_loss best.test_loss best.spread best.within_spread",
}
"""For each command, the keys of its `--json` output that the manual shows."""


def is_defined(line):
    """Whether a line such as `engine.sum(input, dim, *, dtype)` is true."""
    name, _, arguments = line.removesuffix(")").partition("(")
    parent_name, _, attribute = name.rpartition(".")
    try:
        parent = pkgutil.resolve_name(parent_name)
        value = getattr(parent, attribute)
    except (ImportError, AttributeError):
        return False
    if inspect.ismodule(parent) and attribute not in parent.__all__:
        return False
    if not arguments:
        return True
    function = value.__init__ if inspect.isclass(value) else value
    parameters = list(inspect.signature(function).parameters.values())
    is_function = inspect.isfunction(inspect.getattr_static(parent, attribute, None))
    if inspect.isclass(value) or (inspect.isclass(parent) and is_function):
        del parameters[0]  # self
    positional, _, keywords = (part.replace(",", " ").split() for part in arguments.partition("*"))
    by_position = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    return (
        len(positional) <= len(by_position)
        and all(pin in ("_", actual) for pin, actual in zip(positional, by_position, strict=False))
        and set(keywords) <= {p.name for p in parameters}
    )


def commands_and_flags(parser, command="playground"):
    for action in parser._actions:
        for flag in action.option_strings:
            yield f"{command} {flag}"
            yield from (f"{command} {flag}={choice}" for choice in action.choices or ())
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from commands_and_flags(subparser, f"{command} {name}")


def test_no_name_or_argument_of_the_engine_has_gone():
    lines = [line for line in PINNED if line.startswith("engine")]
    assert len(lines) > 700
    assert [line for line in lines if not is_defined(line)] == []


def test_no_name_or_argument_of_the_python_functions_has_gone():
    lines = [line for line in PINNED if line.startswith("playground.")]
    assert "playground.open(project, *, device)" in lines
    assert [line for line in lines if not is_defined(line)] == []


@pytest.mark.parametrize(
    "line",
    [
        "engine.gone", "engine.gone.too", "engine.Tensor.gone", "engine.backend",
        "engine.sum(dim, input)", "engine.Tensor.sum(dim, keepdim, dtype)",
        "engine.nn.Linear(in_features, *, gone)",
    ],
)  # fmt: skip
def test_a_missing_name_or_a_moved_argument_is_noticed(line):
    assert not is_defined(line)


def test_no_command_or_flag_has_gone():
    lines = [line.split() for line in PINNED if line.startswith("playground ")]
    pinned = {f"playground {command} {flag}" for _, command, *flags in lines for flag in flags}
    assert "playground export --to=onnx" in pinned
    assert sorted(pinned - set(commands_and_flags(make_parser()))) == []


@pytest.mark.parametrize("command", JSON_KEYS)
def test_no_json_key_has_gone(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{n * 7 % 90},{'ab'[n % 2]}\n" for n in range(60))
    Path("table.csv").write_text(f"area,label\n{rows}", "utf-8")
    assert main([*command.split(), "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    nested = (f"{key}.{x}" for key in output if isinstance(output[key], dict) for x in output[key])
    assert sorted(set(JSON_KEYS[command].split()) - {*output, *nested}) == []
