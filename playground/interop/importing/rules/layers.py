"""The functions that have weights, apart from convolutions: Linear, Embedding and the norms.

The weights' names give the card's. Where those are not a module's `weight` and `bias`, the function
is put together from plain arithmetic and Parameter cards.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, Weight, make_layer, sizes_text
from playground.interop.importing.cards import UnsupportedError
from playground.interop.importing.rules import products, shaping
from playground.interop.importing.rules.elementwise import add, formula, mul
from playground.interop.importing.rules.registry import require_defaults, rule
from playground.interop.importing.trace import FLOAT32_EPS
from playground.interop.importing.views import MAX_RANK, BatchAxis, Groups, View

NOT_A_MODULES = "gets weights that are not a submodule's own weight and bias, used in no other way"


def by_features(x: View) -> Groups:
    """Steps and features, or features alone, for a layer that works along the last axis."""
    last = x.own_axis(-1)
    steps = [axis for axis in x.sample_axes if axis != last]
    return [steps, [last]] if steps else [[last]]


def by_channels(x: View) -> Groups:
    """The axes of a wire for (N, C), (N, C, T) or (N, C, H, W)."""
    if x.batch != BatchAxis(0) or x.sizes[0] > 1 or not 1 < x.rank <= 1 + MAX_RANK:
        raise UnsupportedError(
            "needs the batch alone on its first axis, and at most 3 further axes"
        )
    return [[2], [1]] if x.rank == 3 else [[axis] for axis in range(1, x.rank)]


def _scale_and_shift(b: Builder, x: View, weight: Any, bias: Any, trailing: int = 0) -> View:
    """Apply weights that no card owns. `trailing` counts the axes after those that they span."""
    for combine, operand in ((mul, weight), (add, bias)):
        if operand is not None:
            x = combine(b, x, b.view(operand).unsqueeze(*[-1] * trailing))
    return x


@rule("linear")
def linear(b: Builder, input: Operand, weight: Any, bias: Any = None) -> View:
    x, first = b.view(input), b.owners.get(weight) if isinstance(weight, Weight) else None
    if first and isinstance(first.layer, L.Embedding):
        for card in (card for card in b.cards if card.owner == first.owner):
            card.layer = replace(first.layer, decodes=True)
        result = b.apply(first.layer, x, by_features(x))
        b.own(result.value, first.owner, weight)
        others = (x.removesuffix(".weight") for x in weight.names if x != f"{first.owner}.weight")
        result.value.card.label = next(others, "decode")
        return _scale_and_shift(b, result, None, bias)
    if not (owner := b.owner_of(weight=weight, bias=bias)):
        leading = "ABCDEFGH"[: x.rank - 1]
        result = products.contract(b, x, leading + "k", b.view(weight), "jk", leading + "j")
        return _scale_and_shift(b, result, None, bias)
    layer = make_layer(L.Linear, out_features=weight.shape[0], bias=bias is not None)
    result = b.apply(layer, x, by_features(x))
    b.own(result.value, owner, weight, bias)
    return result


@rule("embedding")
def embedding(
    b: Builder, input: Any, weight: Any, padding_idx: int | None = None, max_norm: Any = None,
    norm_type: float = 2, scale_grad_by_freq: bool = False, sparse: bool = False,
) -> View:  # fmt: skip
    require_defaults(max_norm=max_norm, scale_grad_by_freq=scale_grad_by_freq)
    owner = b.owner_of(weight=weight)
    if isinstance(input, np.ndarray):
        if not (owner and input.size > 1 and np.array_equal(input.ravel(), range(input.size))):
            rows = shaping.index_select(b, weight, 0, input)
            return rows.repeat(*b.extents[0])
        zeros = b.add(L.Constant(0.0, sizes_text((input.size, weight.shape[1]))))
        value = b.add(make_layer(L.LearnedPositions, max_length=weight.shape[0]), zeros)
        b.own(value, owner, weight)
        sizes = (*input.shape, weight.shape[1])
        return View.of(value, [range(len(sizes))], sizes, None).repeat(*b.extents[0])
    if not owner:
        require_defaults(padding_idx=padding_idx)
        return shaping.index_select(b, weight, 0, input)
    ids, (rows, width) = b.view(input), weight.shape
    padding_idx = None if padding_idx is None else padding_idx % rows
    layer = make_layer(
        L.Embedding, embedding_dim=width, padding_idx=padding_idx, num_embeddings=rows
    )
    if (first := b.owners.get(weight)) and isinstance(first.layer, L.Embedding):
        layer = replace(layer, decodes=first.layer.decodes)  # type: ignore[call-arg]
    if not ids.value.shape:  # A single id cannot be laid out, so its row is what repeats.
        value, ones = b.add(layer, ids.value), (1,) * ids.rank
        b.own(value, owner, weight)
        return View.of(value, [[ids.rank]], (*ones, width), ids.batch).repeat((*ids.sizes, width))
    groups = ids.groups()
    value = b.add(layer, b.arrange(ids, groups))
    b.own(value, owner, weight)
    return View.of(value, [*groups, [ids.rank]], (*ids.sizes, width), ids.batch)


@rule("one_hot")
def one_hot(b: Builder, tensor: Operand, num_classes: int = -1) -> View:
    require_defaults(**{"no num_classes": num_classes < 0})
    ids, classes = b.view(tensor).unsqueeze(-1), np.arange(num_classes)
    return formula(b, "where(abs(x - classes) > 0, 0, 1)", x=ids, classes=classes)


@rule("batch_norm")
def batch_norm(
    b: Builder, input: Operand, running_mean: Any, running_var: Any, weight: Any = None,
    bias: Any = None, training: bool = False, momentum: float = 0.1, eps: float = 1e-5,
) -> View:  # fmt: skip
    if running_mean is None:
        raise UnsupportedError("keeps no running statistics, as a BatchNorm card does")
    x, members = b.view(input), {"running_mean": running_mean, "running_var": running_var}
    members |= {"weight": weight, "bias": bias}
    owner = b.owner_of(**members)
    has_count = f"{owner}.num_batches_tracked" in b.state_names
    if not (owner and has_count and (weight is None) == (bias is None)):
        if training:
            raise UnsupportedError(NOT_A_MODULES)
        mean, var = (b.view(y).unsqueeze(*[-1] * (x.rank - 2)) for y in (running_mean, running_var))
        x = formula(b, "(x - mu) / sqrt(var + eps)", x=x, mu=mean, var=var, eps=eps)
        return _scale_and_shift(b, x, weight, bias, x.rank - 2)
    is_frozen = weight is not None and not any(b.trainable.get(y.names[0]) for y in (weight, bias))
    updates = "unless frozen" if training != is_frozen else "always" if training else "never"
    layer = make_layer(
        L.BatchNorm2d if x.rank == 4 else L.BatchNorm1d,
        eps=eps, momentum=momentum, affine=weight is not None, update_statistics=updates,
    )  # fmt: skip
    result = b.apply(layer, x, by_features(x) if x.rank == 2 else by_channels(x))
    b.own(result.value, owner, *members.values())
    return result


@rule("group_norm")
def group_norm(
    b: Builder, input: Operand, num_groups: int, weight: Any = None, bias: Any = None,
    eps: float = 1e-5,
) -> View:  # fmt: skip
    x, owner = b.view(input), b.owner_of(weight=weight, bias=bias)
    affine = bool(owner) and weight is not None and bias is not None
    layer = make_layer(L.GroupNorm, num_groups=num_groups, eps=eps, affine=affine)
    result = b.apply(layer, x, by_channels(x))
    if not (affine and owner):
        return _scale_and_shift(b, result, weight, bias, x.rank - 2)
    b.own(result.value, owner, weight, bias)
    return result


@rule("instance_norm")
def instance_norm(
    b: Builder, input: Operand, running_mean: Any = None, running_var: Any = None,
    weight: Any = None, bias: Any = None, use_input_stats: bool = True, momentum: Any = 0.1,
    eps: float = 1e-5,
) -> View:  # fmt: skip
    require_defaults(track_running_stats=running_mean)
    return group_norm(b, x := b.view(input), x.sizes[1], weight, bias, eps)


def _sample_norm(
    b: Builder, kind: type[L.Layer], x: View, count: int, weight: Any, bias: Any, /, **settings: Any
) -> View:
    """Normalize over the last `count` axes."""
    normalized = [x.own_axis(dim) for dim in range(-count, 0)]
    steps = [axis for axis in x.sample_axes if axis not in normalized]
    is_image = count == MAX_RANK and not steps
    owner = b.owner_of(weight=weight, bias=bias) if count == 1 or is_image else None
    affine = bool(owner) and weight is not None
    layer = make_layer(kind, elementwise_affine=affine, **settings)
    groups = [steps, normalized] if steps else [normalized]
    result = b.apply(layer, x, [[axis] for axis in normalized] if is_image else groups)
    if not (affine and owner):
        return _scale_and_shift(b, result, weight, bias)
    b.own(result.value, owner, weight, bias)
    return result


@rule("layer_norm")
def layer_norm(
    b: Builder, input: Operand, normalized_shape: Sequence[int] | int, weight: Any = None,
    bias: Any = None, eps: float = 1e-5,
) -> View:  # fmt: skip
    count, has_bias = np.size(normalized_shape), weight is None or bias is not None
    return _sample_norm(b, L.LayerNorm, b.view(input), count, weight, bias, eps=eps, bias=has_bias)


@rule("rms_norm")
def rms_norm(
    b: Builder, input: Operand, normalized_shape: Sequence[int] | int, weight: Any = None,
    eps: float | None = None,
) -> View:  # fmt: skip
    eps = FLOAT32_EPS if eps is None else eps
    return _sample_norm(
        b, L.RMSNorm, b.view(input), np.size(normalized_shape), weight, None, eps=eps
    )


@rule("local_response_norm")
def local_response_norm(
    b: Builder, input: Operand, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> View:
    x = b.view(input)
    near = np.tri(x.sizes[1], k=(size - 1) // 2) - np.tri(x.sizes[1], k=-1 - size // 2)
    sums = products.einsum(b, "nc...,dc->nd...", formula(b, "x ** 2", x=x), near)
    return formula(b, "x / (k + a * sums) ** beta", x=x, k=k, a=alpha / size, sums=sums, beta=beta)


@rule("prelu")
def prelu(b: Builder, input: Operand, weight: Any) -> View:
    x = b.view(input)
    if not (owner := b.owner_of(weight=weight)):
        slope = b.view(weight).unsqueeze(*[-1] * (x.rank - 2))
        return formula(b, "where(x > 0, x, slope * x)", x=x, slope=slope)
    shared = weight.shape == (1,)
    result = b.apply(L.PReLU(shared=shared), x, None if shared else by_channels(x))
    b.own(result.value, owner, weight)
    return result
