"""Submodules that load when they are first used, so that importing the engine stays quick."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType


def submodules(package: str, *names: str) -> Callable[[str], ModuleType]:
    """Make a package's `__getattr__`, which imports any of these submodules on first use.

    Assign it where `TYPE_CHECKING` is false, and import the same names where it is true. A type
    checker that saw a `__getattr__` would accept any misspelt name.
    """

    def load(name: str) -> ModuleType:
        if name not in names:
            message = f"module {package!r} has no attribute {name!r}"
            raise AttributeError(message, name=name, obj=sys.modules[package])
        return import_module(f"{package}.{name}")

    return load
