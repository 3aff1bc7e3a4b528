"""The library's modules that are traced as one call, because one card stands for all they do."""

from typing import Any

_CELLS = "RNNCell", "GRUCell", "LSTMCell"
_RECURRENT = "RNN", "GRU", "LSTM"
_LAYERS = "TransformerEncoderLayer", "TransformerDecoderLayer"
_STACKS = "TransformerEncoder", "TransformerDecoder"
_KINDS = (*_CELLS, *_RECURRENT, "MultiheadAttention", *_LAYERS, *_STACKS)
_RECURRENT_SETTINGS = (
    "hidden_size", "bias", "nonlinearity", "num_layers", "dropout", "bidirectional",
    "batch_first", "proj_size",
)  # fmt: skip


def whole_kind(module: Any, nn: Any) -> str | None:
    """The class in `nn` whose own `forward` the module has, if that is traced as one call."""
    for kind in _KINDS:
        if isinstance(module, base := getattr(nn, kind)) and type(module).forward is base.forward:
            is_plain = kind not in _STACKS or all(whole_kind(x, nn) for x in module.layers)
            return kind if is_plain and (kind not in _LAYERS or _has_one_rate(module, nn)) else None
    return None


def _has_one_rate(layer: Any, nn: Any) -> bool:
    """Whether a transformer layer drops at the same rate everywhere, as its card does."""
    attentions = (x for x in layer.children() if isinstance(x, nn.MultiheadAttention))
    others = (x for name, x in layer.named_children() if name.startswith("dropout"))
    rates = {x.dropout for x in attentions} | {getattr(x, "p", None) for x in others}
    return len(rates) == 1 and all(x.training == layer.training for x in layer.children())


def read_settings(module: Any, kind: str) -> dict[str, Any]:
    """A module's settings, under the names that its layer has for them."""
    if kind in _STACKS:
        norm = module.norm
        return {
            "layers": [read_settings(layer, f"{kind}Layer") for layer in module.layers],
            "norm": norm and (type(norm).__name__, getattr(norm, "eps", None)),
        }
    if kind in _LAYERS:
        attention, activation = module.self_attn, module.activation
        name = getattr(activation, "__name__", type(activation).__name__).lower()
        return {
            "nhead": attention.num_heads,
            "dim_feedforward": module.linear1.out_features,
            "dropout": float(module.dropout.p * module.training),
            "activation": name + getattr(activation, "approximate", "none").removesuffix("none"),
            "layer_norm_eps": module.norm1.eps,
            "norm_first": module.norm_first,
            "bias": module.linear1.bias is not None,
            "batch_first": attention.batch_first,
        }
    if kind == "MultiheadAttention":
        return {
            "num_heads": module.num_heads,
            "dropout": float(module.dropout * module.training),
            "bias": module.in_proj_bias is not None,
            "batch_first": module.batch_first,
            "add_zero_attn": module.add_zero_attn,
        }
    settings = {x: getattr(module, x) for x in _RECURRENT_SETTINGS if hasattr(module, x)}
    return settings | ({"dropout": 0.0} if kind in _RECURRENT and not module.training else {})


def modules_with_inner_dropout(model: Any, nn: Any) -> list[Any]:
    """The modules whose `dropout` is a number that they apply where no tracer sees it."""
    kinds = tuple(getattr(nn, kind) for kind in (*_RECURRENT, "MultiheadAttention"))
    return [module for module in model.modules() if isinstance(module, kinds)]
