"""Functions that some layers need beside `nn`. Exported scripts get a copy of those they use.

They therefore keep to the API that the engine shares with PyTorch, and to a script's 88 columns.
"""

from collections.abc import Callable

import engine
from engine import nn


def causal_mask(x: engine.Tensor) -> engine.Tensor:
    """A mask that is true above the diagonal, so that no step sees a later one."""
    steps = x.size(1)
    return engine.ones(steps, steps, dtype=engine.bool, device=x.device).triu(1)


def sinusoids(x: engine.Tensor) -> engine.Tensor:
    """The positional encoding of a sequence: sines and cosines of many wavelengths."""
    steps, width = x.shape[1:]
    step = engine.arange(steps, dtype=x.dtype, device=x.device).unsqueeze(1)
    column = engine.arange(width, dtype=x.dtype, device=x.device)
    angle = step / 10000 ** ((column - column % 2) / width)
    return engine.where(column % 2 == 0, angle.sin(), angle.cos())


def initialize(layer: nn.Module, fill: Callable[[engine.Tensor], object]) -> None:
    """Initialize a layer's weights with `fill`, and its biases to zero."""
    has_matrices = any(weight.dim() > 1 for weight in layer.parameters())
    for name, weight in layer.named_parameters():
        if "bias" in name:
            nn.init.zeros_(weight)
        elif weight.dim() > 1 or not has_matrices:
            fill(weight)


def augment(x: engine.Tensor, flip: bool, shift: int) -> engine.Tensor:
    """Mirror images at random, and move each by up to `shift` pixels."""
    if flip:
        mirrored = engine.rand(len(x), 1, 1, 1, device=x.device) < 0.5
        x = engine.where(mirrored, x.flip(3), x)
    if shift:
        height, width = x.shape[2:]
        padded = nn.functional.pad(x, (shift,) * 4, mode="replicate")
        corners = engine.randint(2 * shift + 1, (len(x), 2)).tolist()
        parts = [padded[n, :, top:, left:] for n, (top, left) in enumerate(corners)]
        x = engine.stack([part[:, :height, :width] for part in parts])
    return x


def set_weights(layer: nn.Linear, rows: list[list[float]]) -> None:
    """Set a layer's weights to these rows, and its bias to zero."""
    layer.weight.data.copy_(engine.tensor(rows))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def silence(x: engine.Tensor, units: list[int], axis: int) -> engine.Tensor:
    """Set some features or channels to zero."""
    silent = engine.zeros(x.size(axis), dtype=engine.bool, device=x.device)
    silent[units] = True
    return x.masked_fill(silent.reshape(-1, *[1] * (x.dim() - axis - 1)), 0)
