"""Attention, and the modules that are traced whole: recurrent layers and transformers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, make_layer
from playground.interop.importing.cards import UnsupportedError, Value
from playground.interop.importing.rules import layers
from playground.interop.importing.rules.elementwise import (
    IsPadding,
    add,
    formula,
    hides_later_steps,
)
from playground.interop.importing.rules.registry import RULES, require_defaults, rule
from playground.interop.importing.rules.shaping import split_into
from playground.interop.importing.views import BATCH, BatchAxis, Groups, View

Settings = Mapping[str, Any]
"""What `whole_modules.read_settings` gives, and the module's `name`."""


@rule("scaled_dot_product_attention")
def scaled_dot_product_attention(
    b: Builder, query: Operand, key: Operand, value: Operand, attn_mask: Any = None,
    dropout_p: float = 0.0, is_causal: bool = False, scale: float | None = None,
    enable_gqa: bool = False,
) -> View:  # fmt: skip
    q, k, v = (b.view(x) for x in (query, key, value))
    if enable_gqa:
        k, v = (RULES["repeat_interleave"](b, x, q.sizes[-3] // x.sizes[-3], -3) for x in (k, v))
    k, v = (x.repeat((*q.sizes[:-2], *x.sizes[-2:])) for x in (k, v))
    last = [[q.own_axis(-2)], [q.own_axis(-1)]]
    heads = [axis for axis in q.sample_axes if [axis] not in last]
    groups, ports = [heads, *last] if heads else last, {}
    if isinstance(attn_mask, np.ndarray):
        attn_mask = np.where(attn_mask, 0, -np.inf) if attn_mask.dtype == bool else attn_mask
        if _is_causal(attn_mask) or not attn_mask.any():
            attn_mask, is_causal = None, is_causal or bool(attn_mask.any())
    elif attn_mask is not None and attn_mask in b.booleans:
        attn_mask = formula(b, "where(mask > 0, 0, low)", mask=attn_mask, low=-np.inf)
    if attn_mask is not None:
        mask = b.view(attn_mask).with_rank(q.rank).without_repeats()
        if any(mask.sizes[axis] > 1 for axis in heads):  # On the wire, they are all one axis.
            mask = mask.repeat((*q.sizes[:-2], *mask.sizes[-2:]))
        ports["mask"] = b.arrange(mask, groups)
    layer = make_layer(
        L.ScaledDotProductAttention, causal=bool(is_causal), dropout=dropout_p, scale=scale
    )
    return b.like(q, groups, b.add(layer, *(b.arrange(x, groups) for x in (q, k, v)), ports=ports))


def _is_causal(mask: Any) -> bool:
    """Whether a mask of the kind that `nn.MultiheadAttention` takes hides just the later steps."""
    if not isinstance(mask, np.ndarray):
        return False
    return hides_later_steps(mask != 0) and (mask.dtype == bool or (mask[mask != 0] < -1e8).all())


def _steps(x: View, settings: Settings) -> Groups:
    batch, steps = (0, 1) if settings["batch_first"] else (1, 0)
    if x.rank != 3 or x.axes[batch] != (BATCH,):
        order = "first" if settings["batch_first"] else "second"
        raise UnsupportedError(
            f"needs the batch alone as its {order} axis of three. See batch_first"
        )
    return [[steps], [2]]


def _add_module(b: Builder, kind: str, settings: Settings, *inputs: Value, **ports: Value) -> Value:
    """Add the card for a whole module, with those of the settings that its layer has."""
    known = {setting.name for setting in L.CATALOGUE[kind].settings()}
    layer = make_layer(L.CATALOGUE[kind], **{k: x for k, x in settings.items() if k in known})
    value = b.add(layer, *inputs, ports=ports)
    if not (name := settings["name"]):
        raise UnsupportedError("is the whole model. Put it in an nn.Module of your own")
    shapes = layer.parameter_shapes(*(x.spec for x in inputs))
    weights = [b.weights.get(f"{name}.{member}") for member in shapes]
    if [x and x.shape for x in weights] != list(shapes.values()):
        raise UnsupportedError("has weights of other shapes than its card's")
    b.own(value, name, *weights)
    return value


def _masks(
    b: Builder, settings: Settings, causal: Any, is_causal: Any, **paddings: Any
) -> tuple[Settings, dict[str, Value]]:
    """The settings and the ports that stand for an attention's masks."""
    is_empty = causal is None or (isinstance(causal, np.ndarray) and not causal.any())
    if not (is_empty or _is_causal(causal)):
        raise UnsupportedError("has an attention mask other than the causal one")
    found = {port: b.origins.get(b.view(x)) for port, x in paddings.items() if x is not None}
    ids = {port: x for port, x in found.items() if isinstance(x, IsPadding)}
    if len(padding_ids := {x.id for x in ids.values()}) > 1 or len(ids) < len(found):
        raise UnsupportedError("has a padding mask other than ids == padding_id")
    changed = {
        "causal": not is_empty or bool(is_causal),
        "padding_idx": max(padding_ids, default=0),
    }
    ports = {port: b.arrange(x.ids, [x.ids.sample_axes]) for port, x in ids.items()}
    return {**settings, **changed}, ports


@rule("MultiheadAttention")
def multihead_attention(
    b: Builder, settings: Settings, query: Operand, key: Operand, value: Operand,
    key_padding_mask: Any = None, need_weights: bool = True, attn_mask: Any = None,
    average_attn_weights: bool = True, is_causal: bool = False,
) -> Any:  # fmt: skip
    require_defaults(add_zero_attn=settings["add_zero_attn"])
    q, k, v = (
        b.view(x).repeat(b.view(x).sizes, int(not settings["batch_first"]))
        for x in (query, key, value)
    )
    x, context, values = (b.arrange(y, _steps(y, settings)) for y in (q, k, v))
    if context != values:
        raise UnsupportedError("gets keys that differ from its values")
    settings, ports = _masks(b, settings, attn_mask, is_causal, ids=key_padding_mask)
    kind, inputs = ("MultiheadAttention", [x]) if x == context else ("CrossAttention", [x, context])
    result = b.like(q, _steps(q, settings), _add_module(b, kind, settings, *inputs, **ports))
    return [result, None][: len(b.extents)]


def _transformer(
    b: Builder, kind: str, settings: Settings, inputs: list[Operand], *masks: Any, **paddings: Any
) -> View:
    """A layer, or a stack. A stack with a norm, or of unlike layers, gets a card for each."""
    name, each = settings["name"], settings.get("layers", [settings])
    x, *others = (
        b.view(y).repeat(b.view(y).sizes, int(not each[0]["batch_first"])) for y in inputs
    )
    value, *memory = (b.arrange(y, _steps(y, each[0])) for y in (x, *others))
    if "layers" not in settings:
        cards = [(f"{kind}Layer", settings)]
    elif name and not settings["norm"] and all(layer == each[0] for layer in each):
        cards = [(kind, each[0] | {"name": name, "num_layers": len(each)})]
    else:
        names = (f"{name}.layers.{index}".lstrip(".") for index in range(len(each)))
        cards = [(f"{kind}Layer", y | {"name": n}) for y, n in zip(each, names, strict=True)]
    for card_kind, own in cards:
        own, ports = _masks(b, own, *masks, **paddings)
        value = _add_module(b, card_kind, own, value, *memory, **ports)
    x = b.like(x, _steps(x, each[0]), value)
    if not (norm := settings.get("norm")):
        return x
    require_defaults(**{f"a norm that is a {norm[0]}": norm[0] != "LayerNorm"})
    weight, bias = (b.weights.get(f"{name}.norm.{y}".lstrip(".")) for y in ("weight", "bias"))
    return layers.layer_norm(b, x, 1, weight, bias, norm[1])


@rule("TransformerEncoderLayer TransformerEncoder")
def encoder(
    b: Builder, settings: Settings, src: Operand, mask: Any = None,
    src_key_padding_mask: Any = None, is_causal: Any = False, *, src_mask: Any = None,
) -> View:  # fmt: skip
    masks = src_mask if mask is None else mask, is_causal
    return _transformer(b, "TransformerEncoder", settings, [src], *masks, ids=src_key_padding_mask)


@rule("TransformerDecoderLayer TransformerDecoder")
def decoder(
    b: Builder, settings: Settings, tgt: Operand, memory: Operand, tgt_mask: Any = None,
    memory_mask: Any = None, tgt_key_padding_mask: Any = None, memory_key_padding_mask: Any = None,
    tgt_is_causal: Any = False, memory_is_causal: bool = False,
) -> View:  # fmt: skip
    require_defaults(memory_mask=memory_mask, memory_is_causal=memory_is_causal)
    paddings = {"ids": tgt_key_padding_mask, "memory_ids": memory_key_padding_mask}
    inputs = [tgt, memory]
    return _transformer(
        b, "TransformerDecoder", settings, inputs, tgt_mask, tgt_is_causal, **paddings
    )


def _given_states(hx: Any) -> list[Any]:
    """The parts of a first state, with None for each that is zero."""
    parts = hx if isinstance(hx, tuple | list) else [hx]
    return [None if isinstance(x, np.ndarray) and not x.any() else x for x in parts]


def _recurrent(kind: str, b: Builder, settings: Settings, input: Any, hx: Any = None) -> list[View]:
    require_defaults(proj_size=bool(settings.get("proj_size")), packed=isinstance(input, tuple))
    x, state_groups = b.view(input), [[0, 2]]
    groups, states = _steps(x, settings), zip(("h0", "c0"), _given_states(hx), strict=False)
    ports = {port: b.arrange(b.view(y), state_groups) for port, y in states if y is not None}
    value = _add_module(b, kind, settings, b.arrange(x, groups), **ports)
    last = (
        View.of(Value(value.card, port), state_groups, extent.sizes, BatchAxis(1))
        for port, extent in enumerate(b.extents[1:], 1)
    )
    return [b.like(x, groups, value), *last]


def _cell(kind: str, b: Builder, settings: Settings, input: Operand, hx: Any = None) -> View:
    x, (hidden,) = b.view(input), _given_states(hx)
    views = [x] if hidden is None else [x, b.view(hidden)]
    value = _add_module(b, kind, settings, *(b.arrange(y, layers.by_features(y)) for y in views))
    return b.like(x, layers.by_features(x), value)


@rule("LSTMCell")
def lstm_cell(b: Builder, settings: Settings, input: Operand, hx: Any = None) -> list[View]:
    """The LSTMCell card has no ports for the memory cell, so this spells the gates out."""

    def project(x: Operand, suffix: str) -> View:
        names = (f"{settings['name']}.{y}_{suffix}".lstrip(".") for y in ("weight", "bias"))
        return layers.linear(b, x, *map(b.weights.get, names))

    hidden, cell = hx or (np.zeros((1, settings["hidden_size"])),) * 2
    gates = add(b, project(input, "ih"), project(hidden, "hh"))
    i, f, g, o = split_into(b, gates, gates.own_axis(-1), [settings["hidden_size"]] * 4)
    cell = formula(b, "sigmoid(f) * c + sigmoid(i) * tanh(g)", f=f, c=cell, i=i, g=g)
    return [formula(b, "sigmoid(o) * tanh(c)", o=o, c=cell), cell]


RULES |= {kind: partial(_recurrent, kind) for kind in ("RNN", "GRU", "LSTM")}
RULES |= {kind: partial(_cell, kind) for kind in ("RNNCell", "GRUCell")}
