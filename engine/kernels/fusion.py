"""Elementwise arithmetic that a GPU does in one launch. Small steps are bound by launches."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.gpu.batching import Call, run_batched

_MAX_ARGUMENTS = 32  # A kernel's arguments must fit in 4 kB.

_waiting: ContextVar[list[Call] | None] = ContextVar("waiting", default=None)
"""The calls that `batched` has put off."""


def one_kernel(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `rule(xp, *arguments)` into a function of the arguments, the first of which is an array.

    NumPy runs the rule as it stands. CuPy traces it once for each combination of dtypes, and
    compiles what it saw. So a rule may use only operators and ufuncs, may branch only on whether
    an argument is None, and may write only to arguments that have the whole broadcast shape.
    """

    @wraps(rule)
    def run(*arguments: Array) -> Any:
        xp = np if backend.cupy is None else backend.module_of(arguments[0])
        if xp is np or len(arguments) > _MAX_ARGUMENTS:
            return rule(xp, *arguments)
        if (waiting := _waiting.get()) is None:
            return _compiled(xp, rule)(*arguments)
        return waiting.append(Call(rule, arguments))

    return run


def batched(work: Callable[[], object]) -> None:
    """Do `work`, and put off its calls of rules on a GPU until the end, to launch them together.

    So those rules must work in place, and `work` must not read what they write. They may use
    arithmetic and the functions in `gpu/translation.py`.
    """
    if backend.cupy is None:
        work()
        return
    calls: list[Call] = []
    token = _waiting.set(calls)
    try:
        work()
    finally:
        _waiting.reset(token)
        for rule, arguments in run_batched(calls):
            _compiled(backend.cupy, rule)(*arguments)


@cache
def _compiled(xp: ArrayModule, rule: Callable[..., Any]) -> Any:
    def kernel(*arguments: Array) -> Any:
        return rule(xp, *arguments)

    return xp.fuse(kernel_name=f"engine_{rule.__name__.strip('_')}")(kernel)
