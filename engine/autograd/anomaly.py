"""Finding the op that made the first NaN."""

from __future__ import annotations

import traceback
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.autograd.graph import AutogradNode, ancestors
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor

enabled = False

_ENGINE = Path(__file__).parent.parent


class _Origin(NamedTuple):
    """Where an op was called, and whether it made a NaN from inputs that had none."""

    op: str
    line: str
    made_nan: bool


_origins: weakref.WeakKeyDictionary[AutogradNode, _Origin] = weakref.WeakKeyDictionary()


def is_anomaly_enabled() -> bool:
    """Return whether `detect_anomaly` is switched on."""
    return enabled


class set_detect_anomaly:
    """Switches anomaly detection on or off at once. In a `with`, it switches back afterwards.

    Args:
        mode: Whether to detect anomalies. See `detect_anomaly`.
        check_nan: False switches detection off, since NaN is all that it checks for.
    """

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        global enabled
        self._previous, enabled = enabled, mode and check_nan

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        global enabled
        enabled = self._previous


class detect_anomaly(set_detect_anomaly):
    """A context in which a backward pass that meets a NaN raises, naming the op and its line.

    It checks every result and every gradient, so it is slow. `check_nan=False` switches it off.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        super().__init__(True, self._check_nan)


def _has_nan(arrays: Iterable[Array]) -> bool:
    return any(array is not None and bool((array != array).any()) for array in arrays)


def record_origin(
    node: AutogradNode, op: str, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    """Remember which line of the user's ran an op, and whether it made NaN out of numbers."""
    stack = traceback.extract_stack()
    frame = next((f for f in reversed(stack) if _ENGINE not in Path(f.filename).parents), stack[0])
    line = f'File "{frame.filename}", line {frame.lineno}: {frame.line}'
    _origins[node] = _Origin(op, line, _has_nan(outputs) and not _has_nan(inputs))


def check_result(node: AutogradNode, result: Tensor) -> None:
    if _has_nan([result._array]):
        _raise_if_forward_made_nan(node)


def check_gradients(node: AutogradNode, grads: Sequence[Tensor | None]) -> None:
    for index, (edge, grad) in enumerate(zip(node.edges, grads, strict=False)):
        if edge is not None and _has_nan([getattr(grad, "_array", None)]):
            _raise_if_forward_made_nan(node)
            origin = _origins.get(node)
            raise RuntimeError(
                f"Function '{node.name()}' returned nan values in its gradient for input {index}."
                + (f" It is the backward of {origin.op}, at\n  {origin.line}" if origin else "")
            )


def _raise_if_forward_made_nan(node: AutogradNode) -> None:
    for ancestor in ancestors([node]):
        if (origin := _origins.get(ancestor)) and origin.made_nan:
            raise RuntimeError(
                f"The first nan values came from {origin.op} ('{ancestor.name()}'), in the forward "
                f"pass, at\n  {origin.line}"
            )
