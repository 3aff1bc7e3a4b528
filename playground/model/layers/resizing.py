"""Layers that enlarge an image."""

from dataclasses import dataclass, replace

from playground.model.calls import Call
from playground.model.layers.base import Family
from playground.model.layers.misfit import Become, Misfit
from playground.model.layers.signal import Shape, Signal
from playground.model.layers.windows import PADDING, Spatial
from playground.schema import setting


@dataclass(frozen=True)
class Upsample(Spatial):
    """Enlarges an image by repeating or blending its pixels.

    Formula: y[c, i, j] = x[c, ⌊i / factor⌋, ⌊j / factor⌋]
    Shapes: C×H×W → C×(factor·H)×(factor·W)
    Use: Before a convolution in a decoder. It leaves no chequered pattern.
    """

    family = Family.RESIZING
    stem = "up"

    factor: int = setting(2, "Factor", "How many times larger.", limits=(1, 64))
    mode: str = setting("nearest", "Mode", "Repeat or blend.", choices=("nearest", "bilinear"))

    def caption(self) -> str:
        return f"Upsample ×{self.factor}"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        return self.joined(x.features, tuple(size * self.factor for size in self.extent(x)))

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(self.kind, scale_factor=self.factor, mode=self.mode)


@dataclass(frozen=True)
class ZeroPad2d(Spatial):
    """Surrounds an image with zeros.

    Formula: 1 2 3 → 0 1 2 3 0
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: To reach a size that halves evenly, such as 32 from 28.
    """

    family = Family.RESIZING
    stem = "pad"

    padding: int = setting(1, "Padding", PADDING, limits=(0, 255))

    def _most(self, side: int) -> int:
        return self.padding

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        extent = self.extent(x)
        if self.padding > (most := self._most(min(extent))):
            fix = Become(replace(self, padding=most), f"Set Padding to {most}")
            raise Misfit(f"can add at most {most} to {x}.", fix)
        return self.joined(x.features, tuple(size + 2 * self.padding for size in extent))

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call(self.kind, (self.padding,))


class ReflectionPad2d(ZeroPad2d):
    """Surrounds an image with its own mirror image.

    Formula: 1 2 3 → 2 1 2 3 2
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: Where a dark border would show in the result.
    """

    def _most(self, side: int) -> int:
        return side - 1


class ReplicationPad2d(ZeroPad2d):
    """Surrounds an image with copies of its edge.

    Formula: 1 2 3 → 1 1 2 3 3
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: Where the background should carry on past the edge.
    """


class CircularPad2d(ZeroPad2d):
    """Surrounds an image with its opposite edges.

    Formula: 1 2 3 → 3 1 2 3 1
    Shapes: C×H×W → C×(H + 2·padding)×(W + 2·padding)
    Use: For pictures that wrap around, such as a panorama.
    """

    def _most(self, side: int) -> int:
        return side
