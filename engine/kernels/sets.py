"""The CPU's kernel sets: "numpy" alone, or "numba", which adds the kernels of `compiled/`."""

import os
import sys
import threading
import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

NUMPY, NUMBA = "numpy", "numba"

COMPILING = "Compiling faster kernels for this computer. Each takes a few seconds, and only once."


class _Override(threading.local):
    name = ""


_default, _override, _is_broken = "", _Override(), False


def get_kernel_set() -> str:
    """Return the CPU's kernel set: by default ENGINE_KERNELS, or "numba" if that is installed."""
    return NUMPY if _is_broken else _override.name or _default or _choose_default()


def _choose_default() -> str:
    set_kernel_set(os.environ.get("ENGINE_KERNELS") or (NUMBA if _is_installed() else NUMPY))
    return _default


def set_kernel_set(name: str) -> None:
    """Choose the CPU's kernels: "numpy" alone, or "numba", which adds faster, compiled ones.

    The two round differently, so a run repeats bit for bit only on the same set.
    """
    global _default
    if name not in (NUMPY, NUMBA):
        raise RuntimeError(f"The kernel set, or ENGINE_KERNELS, is numpy or numba, not {name!r}.")
    if name == NUMBA and (_is_broken or not _is_installed()):
        raise RuntimeError(
            "The kernel set numba needs a working Numba. Install network-playground with its fast "
            "extra."
        )
    _default = name


def usable(name: str) -> str:
    """This kernel set; or NumPy's, if Numba cannot be had or the user has turned it off."""
    return NUMPY if _is_broken or (_default or _choose_default()) == NUMPY else name


@cache
def _is_installed() -> bool:
    return find_spec("numba") is not None


class using:
    """Use a kernel set in this thread for a block, if it is `usable`."""

    def __init__(self, name: str) -> None:
        self._name = usable(name)

    def __enter__(self) -> None:
        self._before, _override.name = _override.name, self._name

    def __exit__(self, *exception: object) -> None:
        _override.name = self._before


@cache
def compiled_module(name: str) -> Any:
    """Import a module of `compiled/`. If Numba does not load, give None, and do without it."""
    global _is_broken
    try:
        return import_module(f"engine.kernels.compiled.{name}")
    except Exception as error:  # An import that Ctrl-C has cut short can fail in any way.
        warnings.warn(f"Numba cannot be used, so training is slower: {error}", stacklevel=1)
        _is_broken = True
        return None


@cache
def _print_once() -> None:
    if sys.stderr is not None:
        print(COMPILING, file=sys.stderr, flush=True)


on_compile: Callable[[], object] = _print_once
"""Called as a kernel is compiled, to explain the pause. An application may replace it."""
