"""Makes a traced call as the check needs it: on the CPU, in float64, and with nothing dropped."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from playground.interop.importing.trace import FLOAT32_EPS

DROPOUTS = frozenset({"dropout", "dropout1d", "dropout2d"})


def compute_repeatably(
    lib: Any, name: str, function: Any, args: Any, kwargs: Mapping[str, Any]
) -> Any:
    """Make a call, with the mean of any random mask in place of the mask."""
    if name in DROPOUTS:
        is_in_place = kwargs.get("inplace", args[3:] == (True,))
        return args[0] if is_in_place else args[0].clone()
    if name == "bernoulli_" and args[0].is_floating_point():
        return args[0].fill_(args[1] if args[1:] else kwargs.get("p", 0.5))
    if name == "bernoulli":
        return args[0].double().clone()
    if name == "scaled_dot_product_attention":
        args, kwargs = (*args[:4], 0.0, *args[5:]) if args[4:] else args, dict(kwargs)
        kwargs.pop("dropout_p", None)
    if name == "rms_norm" and (args[3] if args[3:] else kwargs.get("eps")) is None:
        # The default depends on the dtype.
        args, kwargs = args[:3], {**kwargs, "eps": FLOAT32_EPS}
    if name in ("float", "half", "bfloat16"):
        return args[0].double()
    if name == "cuda":
        return args[0]
    kwargs = {key: _replacement(lib, x) for key, x in kwargs.items()}
    return function(*(_replacement(lib, x) for x in args), **kwargs)


@contextmanager
def float32_limits(lib: Any) -> Iterator[None]:
    """Let `finfo(x.dtype).eps` be that of float32, in which the model and its import will run."""
    finfo = lib.finfo
    lib.finfo = lambda dtype=lib.float64: finfo(lib.float32 if dtype is lib.float64 else dtype)
    try:
        yield
    finally:
        lib.finfo = finfo


def _replacement(lib: Any, argument: Any) -> Any:
    """float64 for any narrower float type, and the CPU for any other device."""
    if any(argument is dtype for dtype in (lib.float32, lib.float16, lib.bfloat16)):
        return lib.float64
    is_gpu = isinstance(argument, str | lib.device) and re.match(r"(cuda|mps)\b", str(argument))
    return "cpu" if is_gpu else argument
