"""Normalization. Batch, layer and group norm are one formula, taken over different dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import add
from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes, shapes
from engine.autograd.fused import Fused
from engine.autograd.op import with_settings
from engine.autograd.tracing import traceable
from engine.autograd.views import check_writable
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.kernels import normalization as kernels
from engine.ops.elementwise import write_out
from engine.ops.layers.padding import pad
from engine.ops.reduction import require_floating
from engine.shapes import Dims, Shape

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Normalization(Fused):
    """y = (x − mean) / √(variance + eps) × weight + bias, with the statistics taken over `dims`."""

    dims: Shape
    eps: float
    features: Shape
    """The shape in which the weight and the bias broadcast against x."""
    is_grouped: bool = False
    """Whether x is first seen as (N, groups, channels in each, positions), as in group norm."""

    def grouped(self, x: Any) -> Any:
        """A tensor or an array in the shape that `dims` and `features` refer to."""
        if not self.is_grouped:
            return x
        return x.reshape(x.shape[0], *self.features[1:3], prod(x.shape[2:]))

    def definition(self, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        x = self.grouped(input)
        centred = x - x.mean(self.dims, keepdim=True)
        variance = (centred * centred).mean(self.dims, keepdim=True)
        weight, bias = _reshaped(weight, self.features), _reshaped(bias, self.features)
        y = _rescale(centred, variance, weight, bias, self.eps)
        return y.view(input.shape) if self.is_grouped else y

    def forward(self, xp: ArrayModule, input: Array, weight: Array, bias: Array) -> Array:
        x, weight, bias = (
            self.grouped(input),
            self._broadcastable(weight),
            self._broadcastable(bias),
        )
        self.kernels = choice.normalization(x, self.dims, self.features)
        y, self.memo = self.kernels.normalize(x, self.dims, weight, bias, self.eps)
        return y.reshape(input.shape)

    def gradients(self, dy: Array) -> Sequence[Array]:
        dy, x = self.grouped(dy), self.grouped(self.array(0))
        weight, statistics = self._broadcastable(self.array(1)), self.saved_memo()
        grads = self.kernels.gradients(dy, x, statistics, self.dims, weight, self.features)
        pairs = zip(grads, self.edges, strict=True)
        return [grad.reshape(edge.shape) if edge else None for grad, edge in pairs]

    def _broadcastable(self, array: Array) -> Array:
        return None if array is None else array.reshape(self.features)


def _rescale(
    centred: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    y = centred * (variance + eps).rsqrt()
    if weight is not None:
        y = y * weight
    return (y if bias is None else y + bias).contiguous()


def _check_features(op: str, input: Tensor, shape: Shape, **tensors: Tensor | None) -> None:
    """Check that each of `tensors` holds one value per feature, in the input's dtype."""
    require_floating(op, input)
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        if tensor._array.shape != shape:
            raise RuntimeError(
                f"{op} got an input of shape {tuple(input.shape)}, which needs a {name} of shape "
                f"{tuple(shape)}, not {tuple(tensor.shape)}. Give the layer the input's size."
            )
        if type(tensor._array) is not type(input._array) and tensor.device != input.device:
            raise backend.device_mismatch_error(op)
        if tensor._array.dtype != input._array.dtype:
            raise RuntimeError(
                f"{op} got an input of {input.dtype} but a {name} of {tensor.dtype}. Convert one "
                "with .float() or .double()."
            )


def _channels(op: str, input: Tensor) -> int:
    if input.ndim < 2:
        raise RuntimeError(f"{op} needs an input of (N, C, *) but got {tuple(input.shape)}.")
    return input.shape[1]


def _reshaped(features: Tensor | None, shape: Shape) -> Tensor | None:
    return features if features is None or features.shape == shape else features.reshape(shape)


@traceable
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Batch normalization: standardize each channel over the batch and all positions.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        running_mean, running_var: The running statistics, (C,). In training both may be None.
        weight, bias: (C,), or None.
        training: Whether to use the batch's statistics and update the running ones in place, rather
            than use the running ones.
        momentum: running ← (1 − momentum) · running + momentum · batch.
        eps: Added to the variance, to avoid dividing by zero.

    Shape:
        Input: (N, C, *). Output: the same.
    """
    channels = _channels("batch_norm", input)
    running = {"running_mean": running_mean, "running_var": running_var}
    _check_features("batch_norm", input, (channels,), **running, weight=weight, bias=bias)
    _check_running("batch_norm", running_mean, running_var, training)
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm needs a positive eps but got {eps}.")
    features = (1, channels, *[1] * (input.ndim - 2))
    if not training:
        assert running_mean is not None and running_var is not None
        centred, variance = input - running_mean.view(features), running_var.view(features)
        return _rescale(
            centred,
            variance,
            _reshaped(weight, features),
            _reshaped(bias, features),
            eps,
        )
    count = len(input) * prod(input.shape[2:])
    if count == 1:
        raise ValueError(
            "batch_norm needs more than 1 value per channel when training but got shape "
            f"{tuple(input.shape)}. Use a larger batch, drop_last=True, or eval()."
        )
    op = Normalization((0, *range(2, input.ndim)), eps, features)
    output = op(input, weight, bias)
    if running_mean is not None and running_var is not None and count:
        fraction = (
            momentum.to(input)._array if isinstance(momentum, engine.Tensor) else float(momentum)
        )
        _update_running(running_mean, running_var, op.memo, count, fraction)
    return output


def _update_running(
    mean: Tensor, variance: Tensor, batch: kernels.Statistics, count: int, momentum: Array
) -> None:
    for tensor in (mean, variance):
        check_writable("batch_norm", tensor, recorded=False)
    new = batch.mean.reshape(-1), batch.variance.reshape(-1)
    # The running variance estimates the whole population's, so it is the unbiased one.
    kernels.update_running(mean._array, variance._array, *new, count / (count - 1), momentum)
    for tensor in (mean, variance):
        tensor._version.count += 1


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Instance normalization: standardize each channel of each sample over all positions.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        running_mean, running_var: The running statistics, (C,), or None.
        weight, bias: (C,), or None.
        use_input_stats: Whether to use each sample's statistics, and move the running ones toward
            their average, rather than use the running ones.
        momentum: running ← (1 − momentum) · running + momentum · average.
        eps: Added to the variance, to avoid dividing by zero.

    Shape:
        Input: (N, C, *). Output: the same.
    """
    op, channels = "instance_norm", _channels("instance_norm", input)
    running = {"running_mean": running_mean, "running_var": running_var}
    _check_features(op, input, (channels,), **running, weight=weight, bias=bias)
    _check_running(op, running_mean, running_var, use_input_stats)
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    if prod(input.shape[2:]) == 1:
        raise ValueError(f"{op} needs more than 1 value per channel but got {tuple(input.shape)}.")
    if running_mean is not None and running_var is not None:
        values = input.detach().flatten(2)
        running_mean.lerp_(values.mean(2).mean(0), momentum)
        running_var.lerp_(values.var(2).mean(0), momentum)
    return group_norm(input, channels, weight, bias, eps)


def _check_running(op: str, mean: Tensor | None, variance: Tensor | None, training: bool) -> None:
    given = [tensor for tensor in (mean, variance) if tensor is not None]
    if len(given) != 2 and (given or not training):
        raise ValueError(
            f"{op} needs both running_mean and running_var. Both may be None only if it uses the "
            "input's own statistics, as in training."
        )
    if any(tensor.requires_grad for tensor in given):
        raise RuntimeError(f"{op} cannot differentiate its running statistics. detach() them.")


def _last_dims(op: str, input: Tensor, normalized_shape: Sequence[int]) -> Shape:
    shape = shapes.as_ints(op, (normalized_shape,))
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"{op} needs an input whose last sizes are its normalized_shape, {shape}, but got "
            f"{tuple(input.shape)}."
        )
    return tuple(range(input.ndim - len(shape), input.ndim))


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Layer normalization: standardize each sample over its last dimensions.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        normalized_shape: The sizes of the last dimensions, over which the statistics are taken.
        weight, bias: Tensors of `normalized_shape`, or None.
        eps: Added to the variance, to avoid dividing by zero.

    Shape:
        Input: (*, *normalized_shape). Output: the same.
    """
    dims = _last_dims("layer_norm", input, normalized_shape)
    _check_features("layer_norm", input, input.shape[dims[0] :], weight=weight, bias=bias)
    return Normalization(dims, eps, (1,) * dims[0] + input.shape[dims[0] :])(input, weight, bias)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Group normalization: standardize each sample over each group of channels and all positions.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        num_groups: The number of groups. It must divide C.
        weight, bias: (C,), or None.
        eps: Added to the variance, to avoid dividing by zero.

    Shape:
        Input: (N, C, *). Output: the same.
    """
    channels = _channels("group_norm", input)
    if num_groups < 1 or channels % num_groups:
        raise RuntimeError(
            f"group_norm cannot split the {channels} channels of shape {tuple(input.shape)} into "
            f"{num_groups} groups."
        )
    _check_features("group_norm", input, (channels,), weight=weight, bias=bias)
    features = (1, num_groups, channels // num_groups, 1)
    if (array := input._array).ndim == 4 and array.strides[2] != array.shape[3] * array.strides[3]:
        input._shared_array()  # Or else joining its rows would copy it in each pass.
    return Normalization((2, 3), eps, features, is_grouped=True)(input, weight, bias)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Root mean square normalization: y = x / √(mean(x²) + eps) · weight.

    Args:
        normalized_shape: The sizes of the last dimensions, over which the statistics are taken.
        weight: A tensor of `normalized_shape`, or None.
        eps: Added to the mean square. By default, the machine epsilon of the input's dtype.

    Shape:
        Input: (*, *normalized_shape). Output: the same.
    """
    dims = _last_dims("rms_norm", input, normalized_shape)
    weight = None if weight is None else weight.to(input.dtype)
    _check_features("rms_norm", input, input.shape[dims[0] :], weight=weight)
    eps = dtypes.finfo(input.dtype).eps if eps is None else eps
    return _rescale(input, (input * input).mean(dims, keepdim=True), weight, None, eps)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """AlexNet's normalization: y = x / (k + alpha · mean(x²))^beta, over neighbouring channels.

    Args:
        size: The number of channels in the mean. Those beyond the first and the last count as zero.

    Shape:
        Input: (N, C, *), with at least one dimension in *. Output: the same.
    """
    if require_floating("local_response_norm", input).ndim < 3 or size < 1:
        raise ValueError(
            "local_response_norm needs an input of (N, C, L, *) and a size of at least 1, but got "
            f"{tuple(input.shape)} and {size}."
        )
    squares = pad((input * input).flatten(2), (0, 0, size // 2, (size - 1) // 2))
    total = reduce(add, (squares.narrow(1, start, input.shape[1]) for start in range(size)))
    return input / (k + alpha / size * total).reshape(input.shape) ** beta


def normalize(
    input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Scale the vectors along `dim` to a p-norm of 1: x / max(‖x‖ₚ, eps)."""
    length = require_floating("normalize", input).norm(p, dim, keepdim=True)
    return write_out(input / length.clamp_min(eps), out)
