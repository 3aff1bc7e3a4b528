"""Overhearing the call of a loss function, which is the only place where its target shows.

Replacing the functions would change their warnings, and what is pickled and compiled. So a profile
function listens, from a model's return until the loss is called, and for a few calls at most.
"""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import CodeType, FrameType
from typing import Any

from playground.attach.library import Library, detached

LOSS_KINDS = {
    "cross_entropy": "CrossEntropyLoss",
    "nll_loss": "NLLLoss",
    "mse_loss": "MSELoss",
    "l1_loss": "L1Loss",
    "smooth_l1_loss": "SmoothL1Loss",
    "huber_loss": "HuberLoss",
    "binary_cross_entropy": "BCELoss",
    "binary_cross_entropy_with_logits": "BCEWithLogitsLoss",
}
"""The layer that stands for each function of `nn.functional`."""
_MAX_EVENTS = 300


@dataclass
class LossCall:
    """A call of a loss function: the kind of layer, and all arguments but the scored input."""

    kind: str
    arguments: dict[str, Any]
    value: Any = None
    """The result, once the function has returned."""


@cache
def _kinds_by_code(functional: Any) -> dict[CodeType, str]:
    return {inspect.unwrap(getattr(functional, x)).__code__: LOSS_KINDS[x] for x in LOSS_KINDS}


class LossListener:
    """Reports the next call of a loss function, unless the script is using a profiler itself."""

    def __init__(self) -> None:
        self._profile: Callable[..., None] | None = None

    def start(self, library: Library, report: Callable[[LossCall], object]) -> None:
        self.stop()
        kinds, events_left = _kinds_by_code(library.module.nn.functional), _MAX_EVENTS
        heard: LossCall | None = None

        def profile(frame: FrameType, event: str, argument: Any) -> None:
            nonlocal events_left, heard
            events_left -= 1
            if frame.f_code in kinds and event == "call" and not heard:
                arguments = {k: v for k, v in frame.f_locals.items() if k != "input"}
                report(heard := LossCall(kinds[frame.f_code], arguments))
            elif frame.f_code in kinds and event == "return" and heard:
                heard.value = detached(argument) if isinstance(argument, library.Tensor) else None
                events_left = 0
            if events_left <= 0:
                sys.setprofile(None)

        if sys.getprofile() is None:
            library.never_compile(profile, nor_callees=True)
            self._profile = profile
            sys.setprofile(profile)

    def stop(self) -> None:
        if self._profile and sys.getprofile() is self._profile:
            sys.setprofile(None)
        self._profile = None
