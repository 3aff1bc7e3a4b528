"""Functions that some layers need beside `nn`. Exported scripts get a copy of those they use.

So these keep to the API that the engine shares with PyTorch, and to a script's 88 columns.
"""

from collections.abc import Callable

import engine as t
from engine import nn


def causal_mask(x: t.Tensor) -> t.Tensor:
    """True above the diagonal, so that no step of a sequence sees a later one."""
    steps = x.size(1)
    return t.ones(steps, steps, dtype=t.bool, device=x.device).triu(1)


def sinusoids(x: t.Tensor) -> t.Tensor:
    """For each step of a sequence, sines and cosines of many wavelengths."""
    steps, width = x.shape[1:]
    step = t.arange(steps, dtype=x.dtype, device=x.device).unsqueeze(1)
    column = t.arange(width, dtype=x.dtype, device=x.device)
    angle = step / 10000 ** ((column - column % 2) / width)
    return t.where(column % 2 == 0, angle.sin(), angle.cos())


def initialise(layer: nn.Module, fill: Callable[[t.Tensor], object]) -> None:
    """Start a layer's weights with `fill`, and its biases at zero."""
    has_matrices = any(weight.dim() > 1 for weight in layer.parameters())
    for name, weight in layer.named_parameters():
        if "bias" in name:
            nn.init.zeros_(weight)
        elif weight.dim() > 1 or not has_matrices:
            fill(weight)


def vary(x: t.Tensor, flip: bool, shift: int) -> t.Tensor:
    """Mirror images at random, and move each by up to `shift` pixels."""
    if flip:
        x = t.where(t.rand(len(x), 1, 1, 1, device=x.device) < 0.5, x.flip(3), x)
    if shift:
        height, width = x.shape[2:]
        padded = nn.functional.pad(x, (shift,) * 4, mode="replicate")
        corners = t.randint(2 * shift + 1, (len(x), 2)).tolist()
        parts = [padded[n, :, top:, left:] for n, (top, left) in enumerate(corners)]
        x = t.stack([part[:, :height, :width] for part in parts])
    return x


def start_from(layer: nn.Linear, rows: list[list[float]]) -> None:
    """Start a layer with these weights, and with no bias."""
    layer.weight.data.copy_(t.tensor(rows))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def silence(x: t.Tensor, units: list[int], axis: int) -> t.Tensor:
    """Set some features or channels to zero."""
    silent = t.zeros(x.size(axis), dtype=t.bool, device=x.device)
    silent[units] = True
    return x.masked_fill(silent.reshape(-1, *[1] * (x.dim() - axis - 1)), 0)
