"""Elementwise arithmetic that a GPU does in one launch. Small steps are bound by launches."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule

_MAX_ARGUMENTS = 32  # A kernel's arguments must fit in 4 kB.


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
        return _compiled(xp, rule)(*arguments)

    return run


@cache
def _compiled(xp: ArrayModule, rule: Callable[..., Any]) -> Any:
    def kernel(*arguments: Array) -> Any:
        return rule(xp, *arguments)

    return xp.fuse(kernel_name=f"engine_{rule.__name__.strip('_')}")(kernel)
