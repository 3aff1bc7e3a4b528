"""What programs may rely on. `public_names.txt` is only ever added to."""

import argparse
import importlib
import inspect
import pkgutil
from pathlib import Path

import engine
from playground.cli.arguments import make_parser

PINNED = Path(__file__).with_name("public_names.txt")


def describe(name, thing):
    """The name, and a line for each argument: its place, or * if it can only be named."""
    yield name
    if inspect.isfunction(thing):
        for at, each in enumerate(inspect.signature(thing).parameters.values()):
            if each.name != "self" and not each.name.startswith("_"):
                place = "*" if each.kind is each.KEYWORD_ONLY else at
                yield f"{name} {place} {each.name}"


def members(kind):
    """Its own, and those of ancestors that are private themselves."""
    public = {id(getattr(module, x)) for module in modules() for x in module.__all__}
    for ancestor in kind.__mro__:
        own = ancestor is kind or id(ancestor) not in public
        if own and ancestor.__module__.startswith("engine"):
            yield from (x for x in vars(ancestor) if not x.startswith("_") or x == "__init__")


def modules():
    names = ["engine", *(x.name for x in pkgutil.walk_packages(engine.__path__, "engine."))]
    return [x for x in map(importlib.import_module, names) if hasattr(x, "__all__")]


def engine_names():
    for module in modules():
        for name in module.__all__:
            thing, full = getattr(module, name), f"{module.__name__}.{name}"
            yield from describe(full, thing)
            for member in members(thing) if inspect.isclass(thing) else ():
                yield from describe(f"{full}.{member}", getattr(thing, member))


def flags(parser, command="playground"):
    yield command
    for action in parser._actions:
        yield from (f"{command} {flag}" for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, sub in action.choices.items():
                yield from flags(sub, f"{command} {name}")
        elif action.option_strings:
            yield from (f"{command} {action.option_strings[-1]} {x}" for x in action.choices or ())


def test_no_public_name_argument_or_flag_has_gone_and_new_ones_are_pinned():
    found, pinned = {*engine_names(), *flags(make_parser())}, set()
    for line in PINNED.read_text("utf-8").splitlines():
        name, _, parts = line.partition(": ")
        pinned |= {name, *(f"{name} {part}" for part in parts.split(", ") if part)}
    assert sorted(pinned - found) == []
    assert sorted(found - pinned) == []
