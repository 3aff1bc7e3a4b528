"""Layers that add a border to a signal, an image or a volume."""

from collections.abc import Sequence
from typing import ClassVar

from engine import shapes
from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.layers.images import Sizes


class _Pad(Module):
    """The base of the layers that pad the last `_dims` dimensions."""

    _dims: ClassVar[int]
    _mode: ClassVar[str] = "constant"
    value = 0.0

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        amounts = padding if isinstance(padding, Sequence) else [padding] * 2 * self._dims
        self.padding = shapes.as_ints(type(self).__name__, amounts)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    """The base of the layers that pad with a given value."""

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class ZeroPad1d(_Pad):
    """Pads signals with zeros: the row [1 2 3] becomes [0 1 2 3 0].

    Args:
        padding: One amount for both ends, or (left, right).

    Shape:
        Input: (N, C, L) or (C, L). Output: L grows by left + right.
    """

    _dims = 1


class ZeroPad2d(_Pad):
    """Pads images with zeros: the row [1 2 3] becomes [0 1 2 3 0].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _dims = 2


class ZeroPad3d(_Pad):
    """Pads volumes with zeros: the row [1 2 3] becomes [0 1 2 3 0].

    Args:
        padding: One amount for all six sides, or (left, right, top, bottom, front, back).

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: W, H and D each grow by their two amounts.
    """

    _dims = 3


class ConstantPad1d(_ConstantPad):
    """Pads signals with one value v: the row [1 2 3] becomes [v 1 2 3 v].

    Args:
        padding: One amount for both ends, or (left, right).
        value: v.

    Shape:
        Input: (N, C, L) or (C, L). Output: L grows by left + right.
    """

    _dims = 1


class ConstantPad2d(_ConstantPad):
    """Pads images with one value v: the row [1 2 3] becomes [v 1 2 3 v].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).
        value: v.

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _dims = 2


class ConstantPad3d(_ConstantPad):
    """Pads volumes with one value v: the row [1 2 3] becomes [v 1 2 3 v].

    Args:
        padding: One amount for all six sides, or (left, right, top, bottom, front, back).
        value: v.

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: W, H and D each grow by their two amounts.
    """

    _dims = 3


class ReflectionPad1d(_Pad):
    """Pads signals by mirroring them at their edges: the row [1 2 3] becomes [2 1 2 3 2].

    Args:
        padding: One amount for both ends, or (left, right).

    Shape:
        Input: (N, C, L) or (C, L). Output: L grows by left + right.
    """

    _dims, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads images by mirroring them at their edges: the row [1 2 3] becomes [2 1 2 3 2].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _dims, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pads volumes by mirroring them at their edges: the row [1 2 3] becomes [2 1 2 3 2].

    Args:
        padding: One amount for all six sides, or (left, right, top, bottom, front, back).

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: W, H and D each grow by their two amounts.
    """

    _dims, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pads signals by repeating their outermost values: the row [1 2 3] becomes [1 1 2 3 3].

    Args:
        padding: One amount for both ends, or (left, right).

    Shape:
        Input: (N, C, L) or (C, L). Output: L grows by left + right.
    """

    _dims, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads images by repeating their outermost values: the row [1 2 3] becomes [1 1 2 3 3].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _dims, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pads volumes by repeating their outermost values: the row [1 2 3] becomes [1 1 2 3 3].

    Args:
        padding: One amount for all six sides, or (left, right, top, bottom, front, back).

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: W, H and D each grow by their two amounts.
    """

    _dims, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    """Pads signals by wrapping around to the other side: the row [1 2 3] becomes [3 1 2 3 1].

    Args:
        padding: One amount for both ends, or (left, right).

    Shape:
        Input: (N, C, L) or (C, L). Output: L grows by left + right.
    """

    _dims, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pads images by wrapping around to the other side: the row [1 2 3] becomes [3 1 2 3 1].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _dims, _mode = 2, "circular"


class CircularPad3d(_Pad):
    """Pads volumes by wrapping around to the other side: the row [1 2 3] becomes [3 1 2 3 1].

    Args:
        padding: One amount for all six sides, or (left, right, top, bottom, front, back).

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: W, H and D each grow by their two amounts.
    """

    _dims, _mode = 3, "circular"
