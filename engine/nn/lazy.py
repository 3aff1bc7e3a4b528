"""Lazy layers, which take the size of their input from the first input that they are given."""

from typing import Any, ClassVar

from engine._tensor import Tensor
from engine.nn.batchnorm import BatchNorm1d, BatchNorm2d, BatchNorm3d
from engine.nn.convolution import (
    Conv1d,
    Conv2d,
    Conv3d,
    ConvTranspose1d,
    ConvTranspose2d,
    ConvTranspose3d,
)
from engine.nn.linear import Linear
from engine.nn.module import Module
from engine.nn.parameter import Uninitialized, UninitializedBuffer, UninitializedParameter
from engine.ops.layers.images import check_input
from engine.shapes import Shape


class LazyModuleMixin(Module):
    """The base of layers that create their parameters at the first call.

    Until then, each is an `UninitializedParameter`, which an optimizer can already be given.
    """

    cls_to_become: ClassVar[type[Module] | None] = None
    """The class that the layer has from its first call on."""
    _is_initialized = False

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Materialize the parameters and buffers, given the arguments of the first call."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize_parameters.")

    def has_uninitialized_params(self) -> bool:
        """Return whether any parameter or buffer is still waiting for its shape."""
        tensors = *self.parameters(recurse=False), *self.buffers(recurse=False)
        return any(isinstance(tensor, Uninitialized) for tensor in tensors)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._is_initialized:
            self.initialize_parameters(*args, **kwargs)
            self._is_initialized = True
            self.__class__ = self.cls_to_become or type(self)  # type: ignore[assignment]
        return Module.__call__(self, *args, **kwargs)


class _LazyLayer(LazyModuleMixin):
    """An ordinary layer, built for an input of size 0. The first input's size then replaces 0."""

    _shapes: dict[str, Shape] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)  # type: ignore[call-arg]
        tensors = dict(self.named_parameters()) | dict(self.named_buffers())
        self._shapes = {name: tensor.shape for name, tensor in tensors.items() if tensor.ndim}
        for name in self._shapes:
            kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
            setattr(self, name, kind(device=tensors[name].device, dtype=tensors[name].dtype))

    def reset_parameters(self) -> None:
        """Draw the starting weights, once their shapes are known."""
        if self._shapes is not None and not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def _adopt_size(self, input: Tensor) -> int:
        """Record the input's size as the layer's setting, and return what replaces 0 in shapes."""
        raise NotImplementedError

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        size = self._adopt_size(input)
        if self._shapes and self.has_uninitialized_params():  # Unless a state dict was loaded.
            for name, shape in self._shapes.items():
                getattr(self, name).materialize([length or size for length in shape])
            self.reset_parameters()


class LazyLinear(_LazyLayer, Linear):
    """A `Linear` without `in_features`, which it takes from its first input."""

    cls_to_become = Linear

    def _adopt_size(self, input: Tensor) -> int:
        self.in_features = input.shape[-1]
        return self.in_features


class _LazyConv(_LazyLayer):
    """The base of lazy convolutions, plain and transposed."""

    kernel_size: Shape
    groups: int
    transposed: bool

    def _adopt_size(self, input: Tensor) -> int:
        name, dims = type(self).__name__, len(self.kernel_size)
        check_input(name, dims, input)
        if (channels := input.shape[-dims - 1]) % self.groups:
            raise ValueError(f"{name} cannot split {channels} channels into {self.groups} groups.")
        self.in_channels = channels
        return channels if self.transposed else channels // self.groups


class LazyConv1d(_LazyConv, Conv1d):
    """A `Conv1d` without `in_channels`, which it takes from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConv, Conv2d):
    """A `Conv2d` without `in_channels`, which it takes from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConv, Conv3d):
    """A `Conv3d` without `in_channels`, which it takes from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConv, ConvTranspose1d):
    """A `ConvTranspose1d` without `in_channels`, which it takes from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConv, ConvTranspose2d):
    """A `ConvTranspose2d` without `in_channels`, which it takes from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConv, ConvTranspose3d):
    """A `ConvTranspose3d` without `in_channels`, which it takes from its first input."""

    cls_to_become = ConvTranspose3d


class _LazyBatchNorm(_LazyLayer):
    """The base of lazy batch norms."""

    def _adopt_size(self, input: Tensor) -> int:
        self.num_features = input.shape[1]
        return self.num_features


class LazyBatchNorm1d(_LazyBatchNorm, BatchNorm1d):
    """A `BatchNorm1d` without `num_features`, which it takes from its first input."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyBatchNorm, BatchNorm2d):
    """A `BatchNorm2d` without `num_features`, which it takes from its first input."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyBatchNorm, BatchNorm3d):
    """A `BatchNorm3d` without `num_features`, which it takes from its first input."""

    cls_to_become = BatchNorm3d
