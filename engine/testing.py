"""The comparison that exercises and unit tests make."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import engine

__all__ = ["assert_close"]

_TOLERANCES = {engine.float32: (1.3e-6, 1e-5), engine.float64: (1e-7, 1e-7)}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    msg: str | None = None,
) -> None:
    """Raise AssertionError unless |actual − expected| ≤ atol + rtol · |expected| everywhere.

    Args:
        actual, expected: Tensors, arrays or numbers; or lists, tuples or dicts of them.
        rtol, atol: By default 1.3e-6 and 1e-5 for float32, 1e-7 for float64, and otherwise 0.
        msg: The error's text, in place of a description of the difference.
    """
    options = {name: x for name, x in locals().items() if name not in ("actual", "expected")}
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close needs both rtol and atol, or neither.")
    if isinstance(expected, Mapping | list | tuple):
        ours, theirs = (
            x if isinstance(x, Mapping) else dict(enumerate(x)) for x in (actual, expected)
        )
        if ours.keys() != theirs.keys():
            raise AssertionError(msg or f"The keys differ: {list(ours)} and {list(theirs)}.")
        for key in theirs:
            assert_close(ours[key], theirs[key], **options)
        return
    a, b = (engine.as_tensor(x if engine.is_tensor(x) else np.array(x)) for x in (actual, expected))
    checked = {"shape": True, "device": check_device, "dtype": check_dtype}
    for name in filter(checked.get, checked):
        if getattr(a, name) != getattr(b, name):
            raise AssertionError(
                msg or f"The {name}s differ: {getattr(a, name)} and {getattr(b, name)}."
            )
    if rtol is None or atol is None:
        rtol, atol = map(max, *(_TOLERANCES.get(x.dtype, (0, 0)) for x in (a, b)))
    a, b = (x.detach().cpu().to(engine.promote_types(a.dtype, b.dtype)) for x in (a, b))
    if wrong := (~a.isclose(b, rtol, atol, equal_nan)).sum().item():
        largest = (a.double() - b.double()).abs().max().item()
        found = f"{wrong} of {a.numel()} elements are not close. They differ by up to {largest}."
        raise AssertionError(msg or found)
