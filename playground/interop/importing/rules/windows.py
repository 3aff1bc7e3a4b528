"""Convolutions, pooling, padding and resizing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, make_layer, sizes_text
from playground.interop.importing.cards import UnsupportedError
from playground.interop.importing.rules.layers import NOT_A_MODULES, by_channels
from playground.interop.importing.rules.registry import RULES, require_defaults, rule
from playground.interop.importing.views import Groups, View

Sizes = int | Sequence[int]


def _each(value: Any, dims: int) -> list[Any]:
    return np.broadcast_to(value, dims).tolist()  # type: ignore[no-any-return]


def _one(name: str, value: Sizes) -> int:
    if len(distinct := set(np.ravel(value).tolist())) > 1:
        raise UnsupportedError(f"has a {name} that differs between height and width")
    return int(distinct.pop())


def _window(dims: int, **sizes: Sizes) -> dict[str, int]:
    """Settings for a window: its height's, and its width's where that differs."""
    settings = {}
    for name, value in sizes.items():
        height, width = _each(value, dims)[0], _each(value, dims)[-1]
        settings[name] = height
        if width != height:
            settings[f"{name.removesuffix('_size')}_width"] = width
    return settings


def _spatial(x: View, dims: int) -> Groups:
    if x.rank != dims + 2:
        raise UnsupportedError(f"needs the batch, the channels and {dims} more axes")
    return by_channels(x)


def _convolve(
    b: Builder, kind: str, x: View, weight: Any, bias: Any, stride: Sizes, padding: Sizes,
    dilation: Sizes, groups: int, **settings: Any,
) -> View:  # fmt: skip
    if not (owner := b.owner_of(weight=weight, bias=bias)):
        raise UnsupportedError(NOT_A_MODULES)
    dims, is_transposed = len(weight.shape) - 2, "Transpose" in kind
    layer = make_layer(
        L.CATALOGUE[f"{kind}{dims}d"],
        out_channels=weight.shape[1] * groups if is_transposed else weight.shape[0],
        bias=bias is not None, dilation=_one("dilation", dilation), groups=groups, **settings,
        **_window(dims, kernel_size=weight.shape[2:], stride=stride, padding=padding),
    )  # fmt: skip
    result = b.apply(layer, x, _spatial(x, dims))
    b.own(result.value, owner, weight, bias)
    return result


@rule("conv1d conv2d")
def conv(
    b: Builder, input: Operand, weight: Any, bias: Any = None, stride: Sizes = 1,
    padding: Any = 0, dilation: Sizes = 1, groups: int = 1,
) -> View:  # fmt: skip
    x, padding = b.view(input), 0 if padding == "valid" else padding
    if padding == "same":
        kernel = getattr(weight, "shape", (0, 0, 1))[2:]
        totals = [_one("dilation", dilation) * (size - 1) for size in kernel]
        padding = [total // 2 for total in totals]
        x = pad(b, x, [n for total in reversed(totals) for n in (0, total % 2)])
    return _convolve(b, "Conv", x, weight, bias, stride, padding, dilation, groups)


@rule("conv_transpose1d conv_transpose2d")
def conv_transpose(
    b: Builder, input: Operand, weight: Any, bias: Any = None, stride: Sizes = 1,
    padding: Sizes = 0, output_padding: Sizes = 0, groups: int = 1, dilation: Sizes = 1,
) -> View:  # fmt: skip
    window, extra = (stride, padding, dilation, groups), _one("output_padding", output_padding)
    return _convolve(b, "ConvTranspose", b.view(input), weight, bias, *window, output_padding=extra)


def _pool(
    b: Builder, kind: str, dims: int, input: Operand, kernel: Sizes, stride: Any, padding: Sizes,
    **settings: bool,
) -> View:  # fmt: skip
    x, stride = b.view(input), stride if np.size(stride) and stride else kernel
    window = _window(dims, kernel_size=kernel, padding=padding)
    if _each(stride, dims) != _each(kernel, dims):
        window |= _window(dims, stride=stride)
    layer = make_layer(L.CATALOGUE[f"{kind}Pool{dims}d"], **window, **settings)
    return b.apply(layer, x, _spatial(x, dims))


def _max_pool(
    dims: int, b: Builder, input: Operand, kernel_size: Sizes, stride: Any = None,
    padding: Sizes = 0, dilation: Sizes = 1, ceil_mode: bool = False, return_indices: bool = False,
) -> Any:  # fmt: skip
    require_defaults(dilation=_one("dilation", dilation) != 1)
    result = _pool(b, "Max", dims, input, kernel_size, stride, padding, ceil_mode=bool(ceil_mode))
    return (result, None) if len(b.extents) > 1 else result


def _avg_pool(
    dims: int, b: Builder, input: Operand, kernel_size: Sizes, stride: Any = None,
    padding: Sizes = 0, ceil_mode: bool = False, count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> View:  # fmt: skip
    require_defaults(divisor_override=divisor_override)
    settings = {"ceil_mode": bool(ceil_mode), "count_include_pad": bool(count_include_pad)}
    return _pool(b, "Avg", dims, input, kernel_size, stride, padding, **settings)


def _adaptive_pool(kind: str, dims: int, b: Builder, input: Operand, *_: Any, **__: Any) -> Any:
    x, window = b.view(input), _window(dims, output_size=b.extents[0].sizes[-dims:])
    layer = make_layer(L.CATALOGUE[f"Adaptive{kind}Pool{dims}d"], **window)
    result = b.apply(layer, x, _spatial(x, dims))
    return (result, None) if len(b.extents) > 1 else result


for _dims in (1, 2):
    RULES |= {
        f"max_pool{_dims}d": partial(_max_pool, _dims),
        f"max_pool{_dims}d_with_indices": partial(_max_pool, _dims),
        f"avg_pool{_dims}d": partial(_avg_pool, _dims),
        f"adaptive_avg_pool{_dims}d": partial(_adaptive_pool, "Avg", _dims),
        f"adaptive_max_pool{_dims}d": partial(_adaptive_pool, "Max", _dims),
    }

_EVEN_PADS = {
    "constant": L.ZeroPad2d, "reflect": L.ReflectionPad2d,
    "replicate": L.ReplicationPad2d, "circular": L.CircularPad2d,
}  # fmt: skip


@rule("pad")
def pad(
    b: Builder, input: Operand, pad: Sequence[int], mode: str = "constant", value: Any = None
) -> View:
    x, pairs = b.view(input), zip(pad[::2], pad[1::2], strict=True)
    amounts = {x.own_axis(-1 - index): pair for index, pair in enumerate(pairs) if any(pair)}
    for axis, (before, after) in amounts.items():
        if min(before, after) < 0:
            kept = slice(max(0, -before), min(0, after) or None)
            x = RULES["getitem"](b, x, (*[slice(None)] * axis, kept))
    if not any(n > 0 for n in pad):
        return x
    if x.rank == len(pad) == 4 and len(set(pad)) == 1 and not value:
        return b.apply(make_layer(_EVEN_PADS[mode], padding=pad[0]), x, by_channels(x))
    groups = x.groups(amounts) if mode == "constant" else by_channels(x)
    ends = [amounts.get(group[0], (0, 0)) if group else (0, 0) for group in reversed(groups)]
    padding = sizes_text([max(0, n) for pair in ends for n in pair])
    settings = {"mode": mode.replace("constant", "zeros"), "value": float(value or 0)}
    return b.apply(make_layer(L.Pad, padding=padding, **settings), x, groups)


@rule("interpolate")
def interpolate(
    b: Builder, input: Operand, size: Any = None, scale_factor: Any = None, mode: str = "nearest",
    align_corners: bool | None = None, recompute_scale_factor: Any = None, antialias: bool = False,
) -> View:  # fmt: skip
    require_defaults(antialias=antialias)
    x, sizes = b.view(input), b.extents[0].sizes[2:]
    groups: Groups = _spatial(x, 2) if x.rank != 3 else [[1], [], [2]]
    factor = sizes[0] // x.sizes[2]
    is_whole = sizes == tuple(factor * side for side in x.sizes[2:]) and x.rank != 3
    layer = make_layer(
        L.Upsample,
        mode="bilinear" if mode == "linear" else mode,
        align_corners=bool(align_corners),
        **({"scale_factor": factor} if is_whole else {"size": sizes_text((1, *sizes)[-2:])}),
    )
    return b.apply(layer, x, groups)
