"""Activations and losses, element by element: each value and slope, spelt out and worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from math import erf, pi, sqrt
from typing import Any

import numpy as np

from playground import layers as L
from playground.layers import Layer


@dataclass(frozen=True)
class Function:
    """In the patterns, {x} is the input and {y} a loss's target."""

    pattern: str
    value: Callable[..., Any]
    slope_pattern: str
    slope: Callable[..., Any]


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def leaky(slope: float, spelt: str) -> Function:
    return Function(
        f"max({{x}}, 0) + {spelt} × min({{x}}, 0)", lambda x: x if x > 0 else slope * x,
        f"(1 if {{x}} > 0, else {spelt})", lambda x: 1 if x > 0 else slope,
    )  # fmt: skip


def _elu(layer: L.ELU) -> Function:
    a = layer.alpha
    return Function(
        f"({{x}} if {{x}} > 0, else {a:g} × (exp({{x}}) − 1))",
        lambda x: x if x > 0 else a * np.expm1(x),
        f"(1 if {{x}} > 0, else {a:g} × exp({{x}}))",
        lambda x: 1 if x > 0 else a * np.exp(x),
    )


def _gelu(layer: L.GELU) -> Function:
    """Φ is the normal distribution's integral, or the curve of tanh that stands in for it."""

    def integral(x: float) -> tuple[float, float]:
        if layer.approximate == "none":
            return (1 + erf(x / sqrt(2))) / 2, np.exp(-x * x / 2) / sqrt(2 * pi)
        tanh = np.tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x))
        return (1 + tanh) / 2, (1 - tanh * tanh) * sqrt(2 / pi) * (1 + 0.134145 * x * x) / 2

    share, density = "Φ({x})", "Φ′({x})"
    if layer.approximate != "none":
        inner = "(√(2 / π) × ({x} + 0.044715 × {x}³))"
        share = f"(1 + tanh{inner}) / 2"
        density = f"(1 − tanh²{inner}) × (1 + 0.134145 × {{x}}²) / √(2 × π)"
    return Function(
        f"{{x}} × {share}", lambda x: x * integral(x)[0],
        f"({share} + {{x}} × {density})", lambda x: integral(x)[0] + x * integral(x)[1],
    )  # fmt: skip


def _softplus(layer: L.Softplus) -> Function:
    b = layer.beta
    return Function(
        f"ln(1 + exp({b:g} × {{x}})) / {b:g}", lambda x: np.logaddexp(0, b * x) / b,
        f"σ({b:g} × {{x}})", lambda x: _sigmoid(b * x),
    )  # fmt: skip


def _rounded_off(knee: float, scale: float) -> Function:
    """Square within `knee` of the target, and straight beyond, where its slope is `scale`."""

    def value(x: Any, y: Any) -> Any:
        away = np.abs(x - y)
        return scale * np.where(away < knee, away * away / (2 * knee or 1), away - knee / 2)

    def slope(x: Any, y: Any) -> Any:
        return scale * (np.clip((x - y) / knee, -1, 1) if knee else np.sign(x - y))

    if not knee:
        return Function("|{x} − {y}|", value, "sign({x} − {y})", slope)
    times, away = "" if scale == 1 else f"{scale:g} × ", "|{x} − {y}|"
    return Function(
        f"{times}({away}² / {2 * knee:g} if {away} < {knee:g}, else {away} − {knee / 2:g})", value,
        f"{times}clip(({{x}} − {{y}}) / {knee:g}, −1, 1)", slope,
    )  # fmt: skip


def _log(x: Any) -> Any:
    return np.maximum(np.log(x), -100)  # As the engine and PyTorch have it.


_FUNCTIONS: dict[type[Layer], Callable[[Any], Function]] = {
    L.ReLU: lambda _: Function(
        "max({x}, 0)", lambda x: np.maximum(x, 0), "(1 if {x} > 0, else 0)", lambda x: float(x > 0)
    ),
    L.LeakyReLU: lambda layer: leaky(layer.negative_slope, f"{layer.negative_slope:g}"),
    L.ELU: _elu,
    L.GELU: _gelu,
    L.SiLU: lambda _: Function(
        "{x} × σ({x})", lambda x: x * _sigmoid(x),
        "σ({x}) × (1 + {x} × (1 − σ({x})))", lambda x: _sigmoid(x) * (1 + x * (1 - _sigmoid(x))),
    ),
    L.Softplus: _softplus,
    L.Tanh: lambda _: Function(
        "tanh({x})", np.tanh, "(1 − tanh²({x}))", lambda x: 1 - np.tanh(x) ** 2
    ),
    L.Sigmoid: lambda _: Function(
        "1 / (1 + exp(−{x}))", _sigmoid,
        "σ({x}) × (1 − σ({x}))", lambda x: _sigmoid(x) * _sigmoid(-x)
    ),
    L.MSELoss: lambda _: Function(
        "({x} − {y})²", lambda x, y: (x - y) ** 2, "2 × ({x} − {y})", lambda x, y: 2 * (x - y)
    ),
    L.L1Loss: lambda _: _rounded_off(0, 1),
    L.SmoothL1Loss: lambda layer: _rounded_off(layer.beta, 1),
    L.HuberLoss: lambda layer: _rounded_off(layer.delta, layer.delta),
    L.BCELoss: lambda _: Function(
        "−({y} × ln({x}) + (1 − {y}) × ln(1 − {x}))",
        lambda x, y: -y * _log(x) - (1 - y) * _log(1 - x),
        "({x} − {y}) / ({x} × (1 − {x}))", lambda x, y: (x - y) / np.maximum(x * (1 - x), 1e-12),
    ),
    L.BCEWithLogitsLoss: lambda _: Function(
        "(ln(1 + exp({x})) − {y} × {x})", lambda x, y: np.logaddexp(0, x) - y * x,
        "(σ({x}) − {y})", lambda x, y: _sigmoid(x) - y,
    ),
    **dict.fromkeys(
        (L.NLLLoss, L.KLDivLoss),
        lambda _: Function("−{y} × {x}", lambda x, y: -y * x, "−{y}", lambda x, y: -y),
    ),
}  # fmt: skip


def function_of(layer: Layer) -> Function | None:
    return make(layer) if (make := _FUNCTIONS.get(type(layer))) else None
