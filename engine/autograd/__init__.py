"""Automatic differentiation. Read `graph`, `op`, `backprop` and `views`, in that order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine import lazy
from engine.autograd.anomaly import detect_anomaly, set_detect_anomaly
from engine.autograd.backprop import backward, grad
from engine.autograd.function import Function
from engine.autograd.gradcheck import gradcheck, gradgradcheck
from engine.autograd.mode import enable_grad, inference_mode, no_grad, set_grad_enabled

if TYPE_CHECKING:
    from engine import Tensor
    from engine.autograd import functional, profiler
else:
    __getattr__ = lazy.submodules(__name__, "functional", "profiler")

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "profiler",
    "set_detect_anomaly",
    "set_grad_enabled",
]


def Variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    """Return `data.detach().requires_grad_(requires_grad)`. Older tutorials use this name."""
    return data.detach().requires_grad_(requires_grad)
