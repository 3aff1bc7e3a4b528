"""Layers that shrink an image or a sequence, and have nothing to learn."""

from dataclasses import dataclass, replace

from playground.layers.base import Family
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, ShapeError
from playground.layers.spatial import KERNEL, PADDING, STRIDE, SpatialLayer
from playground.layers.tensor_spec import Shape, TensorSpec
from playground.schema import setting


@dataclass(frozen=True)
class Pool(SpatialLayer):
    family = Family.POOLING
    stem = "pool"

    kernel_size: int = setting(2, "Kernel", KERNEL, limits=(1, 255))
    stride: int | None = setting(None, "Stride", STRIDE, limits=(1, 255), automatic="kernel")
    padding: int = setting(0, "Padding", PADDING, limits=(0, 127))

    def caption(self) -> str:
        return f"{self.kind} {self.kernel_size}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        if self.padding > (most := self.kernel_size // 2):
            raise ShapeError(
                f"can be padded by at most half its kernel. Set Padding to {most}.",
                ReplaceLayer(replace(self, padding=most), f"Set Padding to {most}"),
            )
        extent = self.slide(
            x, self.kernel_size, self.stride or self.kernel_size, self.padding, most
        )
        return self.joined(x.features, extent)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        stride = None if self.stride == self.kernel_size else self.stride
        return ConstructorCall.of(self.kind, self.kernel_size, stride=stride, padding=self.padding)


class MaxPool2d(Pool):
    """Shrinks an image by keeping the largest value in each window.

    Formula: y[c, i, j] = max of x[c, i·stride + p, j·stride + q]; p and q run over the kernel
    Shapes: C×H×W → C×H′×W′; a kernel of 2 halves both
    Use: After a convolution, to keep whether a pattern is there and forget exactly where.
    """


class AvgPool2d(Pool):
    """Shrinks an image by keeping the mean of each window.

    Formula: y[c, i, j] = mean of x[c, i·stride + p, j·stride + q]; p and q run over the kernel
    Shapes: C×H×W → C×H′×W′; a kernel of 2 halves both
    Use: To shrink smoothly, with a gradient for every pixel.
    """


class MaxPool1d(Pool):
    """Shortens a sequence by keeping the largest value in each window.

    Formula: y[t, c] = max of x[t·stride + p, c]; p runs over the kernel
    Shapes: T×C → T′×C; a kernel of 2 halves T
    Use: After Conv1d.
    """

    dims = 1


class AvgPool1d(Pool):
    """Shortens a sequence by keeping the mean of each window.

    Formula: y[t, c] = mean of x[t·stride + p, c]; p runs over the kernel
    Shapes: T×C → T′×C; a kernel of 2 halves T
    Use: To smooth a signal while shortening it.
    """

    dims = 1


@dataclass(frozen=True)
class AdaptiveAvgPool2d(SpatialLayer):
    """Averages an image down to a given size, whatever its own.

    Formula: y[c, 0, 0] = mean of x[c, i, j]
    Shapes: C×H×W → C×size×size
    Use: With size 1, at the end of a ResNet, so that the last Linear layer is small.
    """

    family = Family.POOLING
    stem = "average"

    output_size: int = setting(1, "Size", "The side of the output.", limits=(1, 4096))

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        return self.joined(x.features, (self.output_size,) * len(self.spatial_shape(x)))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall(self.kind, (self.output_size,))


class AdaptiveAvgPool1d(AdaptiveAvgPool2d):
    """Averages a sequence down to a given length, whatever its own.

    Formula: y[0, c] = mean of x[t, c]
    Shapes: T×C → size×C
    Use: To sum up a sequence before a Linear layer.
    """

    dims = 1
