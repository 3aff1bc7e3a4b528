"""The formulas of a layer with its own settings, forward and backward.

Note [Formulas]
A formula is lines joined by "; ". Each is an equation, or words with no arithmetic in them.
Subscripts leave out the sample, unless they start with n. Σ, "mean of" and "max of" run over the
subscripts that the left side lacks. `tests/playground/explain/test_formulas.py` evaluates this text
and compares it with the engine. So a layer is looked up by its exact class: what is true of its
base class need not be true of it.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from playground import layers as L
from playground.explain.functions import function_of
from playground.layers import Layer, TensorSpec
from playground.layers.convolution import Convolution
from playground.layers.shaping import parse_ints
from playground.model.planning.plan import PlannedNode

_BY_AUTOGRAD = "autograd goes back through each op of the forward pass"
_ONE_HOT = "target is 1 at the label and 0 elsewhere"
_LEFT_OUT = "places beyond the edges are left out"
_BORDERS = {
    "zeros": "beyond its edges x is 0",
    "reflect": "beyond its edges x is mirrored",
    "replicate": "beyond its edges x repeats them",
    "circular": "beyond its edges x wraps round",
}
_PADS = {
    L.ZeroPad2d: "zeros",
    L.ReflectionPad2d: "reflect",
    L.ReplicationPad2d: "replicate",
    L.CircularPad2d: "circular",
}


class Rule(NamedTuple):
    forward: str = ""
    """Left empty, it is the formula in the layer's help."""
    backward: str = _BY_AUTOGRAD
    """The gradients of the inputs."""
    parameters: str = ""
    """The gradients of the parameters."""
    terms: str = ""
    """Words that define the symbols of both passes."""


def forward_formula(step: PlannedNode, *, training: bool = True) -> str:
    rule = _rule(step, training)
    return _joined(rule.forward or step.layer.help().formula, rule.terms)


def backward_formula(step: PlannedNode, *, training: bool = True, l1: float = 0) -> str:
    """`l1` is the strength of the L1 penalty, whose slope is part of each parameter's gradient."""
    rule = _rule(step, training)
    parameters = "" if getattr(step.layer, "frozen", False) else rule.parameters
    names = dict.fromkeys(re.findall(r"(?:^|; )∂L/∂(\w+)", parameters) if l1 else ())
    penalties = (f"∂L/∂{name} += {l1:g} · sign({name})" for name in names)
    inputs = "token ids have no gradient" if step.inputs[0].vocab_size else rule.backward
    return _joined(inputs, parameters, *penalties, rule.terms)


def _rule(step: PlannedNode, training: bool) -> Rule:
    layer = step.layer
    if not training and isinstance(layer, L.Dropout):
        return Rule("y = x", "∂L/∂x = ∂L/∂y", terms="nothing is dropped in tests")
    if not training and isinstance(layer, L.BatchNorm2d):
        return _norm(layer, step, running=True)
    if make := _RULES.get(type(layer)):
        return make(layer, step)
    return _elementwise(layer, step) if function_of(layer) else Rule()


def _joined(*lines: str) -> str:
    """Without empty lines, and with each line once."""
    return "; ".join(dict.fromkeys(x for line in lines for x in line.split("; ") if x))


def _letters(signal: TensorSpec) -> list[str]:
    return list(("c", "tc", "cij")[len(signal.shape) - 1])


def _at(*subscripts: str) -> str:
    return f"[{', '.join(subscripts)}]"


def _without_biases(layer: Any) -> str:
    formula: str = layer.help().formula
    return formula if layer.bias else re.sub(r" \+ b′?", "", formula)


# Dense layers and activations.


def _linear(layer: L.Linear, step: PlannedNode) -> Rule:
    flat = len(step.output.shape) == 1
    weight = "∂L/∂W = (∂L/∂y)ᵀ x" if flat else "∂L/∂W[o, c] = Σ ∂L/∂y[n, t, o] · x[n, t, c]"
    bias = "∂L/∂b = Σ ∂L/∂y" if layer.bias else ""
    return Rule(_without_biases(layer), "∂L/∂x = (∂L/∂y) W", _joined(weight, bias))


def _embedding(layer: L.Embedding, step: PlannedNode) -> Rule:
    place = ["t"] if len(step.inputs[0].shape) == 1 else ["t", "u"]
    weight = f"∂L/∂W[x{_at('n', *place)}, c] += ∂L/∂y{_at('n', *place, 'c')}"
    padding = "" if layer.padding_idx is None else f"∂L/∂W[{layer.padding_idx}, c] = 0"
    return Rule(f"y{_at(*place, 'c')} = W[x{_at(*place)}, c]", "", _joined(weight, padding))


def _elementwise(layer: Layer, step: PlannedNode) -> Rule:
    function = function_of(layer)
    assert function
    value, slope = (
        each.format(x="x", y="target").replace("×", "·")
        for each in (function.pattern, function.slope_pattern)
    )
    if not isinstance(layer, L.Loss):
        approximates = isinstance(layer, L.GELU) and layer.approximate != "none"
        return Rule(f"y = {value}" if approximates else "", f"∂L/∂x = ∂L/∂y · {slope}")
    x, target = step.inputs
    count = {"NLLLoss": "labels", "KLDivLoss": "samples"}.get(layer.kind, "values of x")
    backward = f"∂L/∂x = {slope} / N; N counts the {count} in the batch"
    return Rule("", backward, terms=_ONE_HOT if target.vocab_size == x.shape[-1] else "")


def _softmax(layer: L.Softmax, step: PlannedNode) -> Rule:
    logarithmic = isinstance(layer, L.LogSoftmax)
    backward = "∂L/∂y − exp(y) · Σ ∂L/∂y" if logarithmic else "y · (∂L/∂y − Σ y · ∂L/∂y)"
    forward, over = layer.help().formula.split("; ")
    over = f"Σ is over axis {layer.dim}" if layer.dim else over
    return Rule(forward, f"∂L/∂x = {backward}", terms=over)


def _cross_entropy(layer: L.CrossEntropyLoss, step: PlannedNode) -> Rule:
    share, classes = layer.label_smoothing, step.inputs[1].vocab_size
    target = f"({1 - share:g} · target + {share:g} / {classes})" if share else "target"
    return Rule(
        f"L = −Σ {target} · ln(softmax(x)) / N",
        f"∂L/∂x = (softmax(x) − {target}) / N",
        terms=f"{_ONE_HOT}; N counts the labels in the batch",
    )


# Layers that slide a window.


def _window(
    layer: Any, stride: int, padding: int, dilation: int = 1
) -> tuple[Callable[..., str], Callable[..., str]]:
    """The subscripts of a window's own place, and of a cell in it. Each is given the channel."""
    places = ("i", "j") if layer.dims == 2 else ("t",)

    def times(letter: str, factor: int) -> str:
        return letter if factor == 1 else f"{factor}·{letter}"

    shift = f" − {padding}" if padding else ""
    cells = [
        f"{times(place, stride)} + {times(offset, dilation)}{shift}"
        for place, offset in zip(places, "pq", strict=False)
    ]
    return (
        lambda channel, *sample: _at(*sample, *layer.joined(channel, places)),
        lambda channel, *sample: _at(*sample, *layer.joined(channel, cells)),
    )


def _convolution(layer: Convolution, step: PlannedNode) -> Rule:
    place, cell = _window(layer, layer.stride, layer.effective_padding, layer.dilation)
    ins, outs = (each.features // layer.groups for each in (step.inputs[0], step.output))
    offsets = "pq"[: layer.dims]
    bias = f"∂L/∂b[o] = Σ ∂L/∂y{place('o', 'n')}" if layer.bias else ""
    if isinstance(layer, L.Conv2d):
        c = f"c + {ins}·⌊o / {outs}⌋" if layer.groups > 1 else "c"
        w = "W" + _at("o", "c", *offsets)
        return Rule(
            f"y{place('o')} = {'b[o] + ' if layer.bias else ''}Σ {w} · x{cell(c)}",
            f"∂L/∂x{cell(c)} += ∂L/∂y{place('o')} · {w}",
            _joined(f"∂L/∂{w} = Σ ∂L/∂y{place('o', 'n')} · x{cell(c, 'n')}", bias),
            _BORDERS[layer.padding_mode] if layer.effective_padding else "",
        )
    o = f"o + {outs}·⌊c / {ins}⌋" if layer.groups > 1 else "o"
    w = "W" + _at("c", "o", *offsets)
    return Rule(
        _joined(
            f"y{place('o')} = b[o]" if layer.bias else "", f"y{cell(o)} += {w} · x{place('c')}"
        ),
        f"∂L/∂x{place('c')} = Σ ∂L/∂y{cell(o)} · {w}",
        _joined(f"∂L/∂{w} = Σ ∂L/∂y{cell(o, 'n')} · x{place('c', 'n')}", bias),
        _LEFT_OUT if layer.effective_padding else "",
    )


def _pool(layer: Any, step: PlannedNode) -> Rule:
    place, cell = _window(layer, layer.stride or layer.kernel_size, layer.padding)
    offsets = "p and q run over the kernel" if layer.dims == 2 else "p runs over the kernel"
    if isinstance(layer, L.MaxPool1d | L.MaxPool2d):
        return Rule(
            _joined(
                f"y{place('c')} = max of x{cell('c')}", offsets, _LEFT_OUT if layer.padding else ""
            ),
            "each output's gradient goes back to the largest input of its window",
        )
    return Rule(
        f"y{place('c')} = mean of x{cell('c')}",
        f"∂L/∂x{cell('c')} += ∂L/∂y{place('c')} / {layer.kernel_size**layer.dims}",
        terms=_joined(offsets, _BORDERS["zeros"] if layer.padding else ""),
    )


def _adaptive_pool(layer: L.AdaptiveAvgPool2d, step: PlannedNode) -> Rule:
    x = step.inputs[0]
    if layer.output_size > 1:
        return Rule(
            "each output is the mean of its own window, and windows may overlap",
            "each output's gradient is shared out evenly over its window",
        )
    only = "[c, 0, 0]" if layer.dims == 2 else "[0, c]"
    return Rule("", f"∂L/∂x{_at(*_letters(x))} = ∂L/∂y{only} / {layer.positions(x)}")


# Norms and dropout.


def _norm(layer: Any, step: PlannedNode, *, running: bool = False) -> Rule:
    centres, g = not isinstance(layer, L.RMSNorm), "g" if layer.affine else "∂L/∂y"
    if running:
        forward, backward = "σ = √(running_var + ε); x_hat = (x − running_mean) / σ", f"{g} / σ"
    elif centres:
        forward = "μ = mean(x); σ = √(mean((x − μ)²) + ε); x_hat = (x − μ) / σ"
        backward = f"({g} − mean({g}) − x_hat · mean({g} · x_hat)) / σ"
    else:
        forward, backward = (
            "σ = √(mean(x²) + ε); x_hat = x / σ",
            f"({g} − x_hat · mean({g} · x_hat)) / σ",
        )
    over = "" if running else layer.help().formula.split("; ")[-1]
    backward = f"∂L/∂x = {backward}"
    if not layer.affine:
        return Rule(f"{forward}; y = x_hat", backward, terms=over)
    return Rule(
        f"{forward}; y = γ · x_hat" + (" + β" if centres else ""),
        f"g = γ · ∂L/∂y; {backward}",
        "∂L/∂γ = Σ ∂L/∂y · x_hat" + ("; ∂L/∂β = Σ ∂L/∂y" if centres else ""),
        over,
    )


def _masked(layer: Layer, step: PlannedNode) -> Rule:
    if isinstance(layer, L.Dropout) and layer.p == 1:
        return Rule("y = 0", "∂L/∂x = 0")
    forward, mask = layer.help().formula.split("; ")
    return Rule(forward, forward.replace("y = x", "∂L/∂x = ∂L/∂y"), terms=mask)


# Layers that move values.


def _gathered(y: str, x: str, terms: str = "") -> Rule:
    """For an output that is a copy of one input, given the subscripts of both."""
    return Rule(f"y{y} = x{x}", f"∂L/∂x{x} += ∂L/∂y{y}", terms=terms)


def _pad(layer: L.ZeroPad2d, step: PlannedNode) -> Rule:
    source = f"[c, i − {layer.padding}, j − {layer.padding}]"
    return _gathered("[c, i, j]", source, _BORDERS[_PADS[type(layer)]])


def _upsample(layer: L.Upsample, step: PlannedNode) -> Rule:
    if layer.mode == "nearest":
        return _gathered(
            "[c, i, j]", f"[c, ⌊i / {layer.scale_factor}⌋, ⌊j / {layer.scale_factor}⌋]"
        )
    return Rule(
        "each output blends up to four of the nearest pixels",
        "each output's gradient goes back to the pixels that it blends, in the same proportions",
    )


def _permute(layer: L.Permute, step: PlannedNode) -> Rule:
    letters = _letters(step.inputs[0])
    axes = parse_ints(layer.dims) if layer.dims else range(len(letters), 0, -1)
    return _gathered(_at(*(letters[axis - 1] for axis in axes)), _at(*letters))


def _mean(layer: L.Mean, step: PlannedNode) -> Rule:
    letters, count = _letters(step.inputs[0]), step.inputs[0].shape[layer.dim - 1]
    x, y = _at(*letters), _at(*letters[: layer.dim - 1] + letters[layer.dim :] or "0")
    return Rule(f"y{y} = mean of x{x}", f"∂L/∂x{x} = ∂L/∂y{y} / {count}")


def _add_or_multiply(layer: Layer, step: PlannedNode) -> Rule:
    letters, shape = _letters(step.output), step.output.shape
    stretched = any(each.shape != shape for each in step.inputs)

    def at(own: tuple[int, ...]) -> str:
        subscripts = (x if a == b else "0" for x, a, b in zip(letters, own, shape, strict=True))
        return _at(*subscripts) if stretched else ""

    named = [name + at(each.shape) for name, each in zip(layer.inputs, step.inputs, strict=True)]
    lines = (
        f"∂L/∂{own} = {'' if signal.shape == shape else 'Σ '}∂L/∂y{at(shape)}"
        + (f" · {other}" if isinstance(layer, L.Multiply) else "")
        for own, other, signal in zip(named, named[::-1], step.inputs, strict=True)
    )
    return Rule("", _joined(*lines))


def _concat(layer: L.Concat, step: PlannedNode) -> Rule:
    first = step.inputs[0]
    moved, axis = _letters(first), (layer.dim or first.feature_axis) - 1
    moved[axis] += f" + {first.shape[axis]}"
    own, later = _at(*_letters(first)), _at(*moved)
    return Rule(
        f"y{own} = first{own}; y{later} = second{own}",
        f"∂L/∂first{own} = ∂L/∂y{own}; ∂L/∂second{own} = ∂L/∂y{later}",
    )


# Recurrent and attention layers.


def _recurrent(layer: Any, step: PlannedNode) -> Rule:
    if getattr(layer, "num_layers", 1) > 1:
        return Rule("each layer reads the states of the one before")
    if getattr(layer, "bidirectional", False):
        return Rule("the states of a pass forwards and a pass backwards are joined at each step")
    return Rule(_without_biases(layer).replace("tanh", getattr(layer, "nonlinearity", "tanh")))


def _attention(layer: L.MultiheadAttention, step: PlannedNode) -> Rule:
    if layer.dropout:
        return Rule("each step takes a weighted sum of steps, with dropout on the weights")
    formula = layer.help().formula
    if len(step.inputs) > 1:
        formula += " for Q and in the context for K and V"
    if layer.causal:
        formula = (
            formula.replace("√d)", "√d + M)") + "; M is minus infinity for later steps, else 0"
        )
    return Rule(formula)


def _transformer_layer(layer: L.TransformerEncoderLayer, step: PlannedNode) -> Rule:
    if layer.dropout:
        return Rule("attention and then a small network, each with dropout, a skip and a norm")
    formula = layer.help().formula.replace("relu", layer.activation)
    if layer.norm_first:
        parts = ["self_attn({})", "multihead_attn({}, memory)"][: len(step.inputs)]
        parts.append(f"linear2({layer.activation}(linear1({{}})))")
        names = [*"xzu"[: len(parts)], "y"]
        formula = "; ".join(
            f"{names[at + 1]} = {names[at]} + {part.format(f'norm{at + 1}({names[at]})')}"
            for at, part in enumerate(parts)
        )
    return Rule(formula)


def _transformer(layer: L.Transformer, step: PlannedNode) -> Rule:
    return Rule(
        "the decoder reads the encoder's output, both with dropout" if layer.dropout else ""
    )


def _fixed(backward: str, parameters: str = "") -> Callable[[Any, PlannedNode], Rule]:
    return lambda layer, step: Rule("", backward, parameters)


_RULES: dict[type[Layer], Callable[[Any, PlannedNode], Rule]] = {
    L.Linear: _linear,
    L.Embedding: _embedding,
    L.PReLU: _fixed("∂L/∂x = ∂L/∂y · (1 if x > 0, else a)", "∂L/∂a = Σ ∂L/∂y · min(x, 0)"),
    **dict.fromkeys((L.Softmax, L.LogSoftmax), _softmax),
    L.CrossEntropyLoss: _cross_entropy,
    **dict.fromkeys((L.Conv1d, L.Conv2d, L.ConvTranspose1d, L.ConvTranspose2d), _convolution),
    **dict.fromkeys((L.MaxPool1d, L.MaxPool2d, L.AvgPool1d, L.AvgPool2d), _pool),
    **dict.fromkeys((L.AdaptiveAvgPool1d, L.AdaptiveAvgPool2d), _adaptive_pool),
    **dict.fromkeys((L.BatchNorm1d, L.BatchNorm2d, L.LayerNorm, L.RMSNorm, L.GroupNorm), _norm),
    **dict.fromkeys((L.Dropout, L.Dropout2d, L.Silence), _masked),
    **dict.fromkeys(_PADS, _pad),
    L.Upsample: _upsample,
    L.Identity: _fixed("∂L/∂x = ∂L/∂y"),
    **dict.fromkeys((L.Flatten, L.Unflatten, L.Reshape), _fixed("flatten(∂L/∂x) = flatten(∂L/∂y)")),
    L.Permute: _permute,
    L.LastStep: _fixed("∂L/∂x[t, c] = ∂L/∂y[c] if t = T − 1, else 0"),
    L.Mean: _mean,
    **dict.fromkeys((L.Add, L.Multiply), _add_or_multiply),
    L.Concat: _concat,
    **dict.fromkeys((L.RNN, L.GRU, L.LSTM, L.RNNCell, L.GRUCell, L.LSTMCell), _recurrent),
    L.LearnedPositions: _fixed("∂L/∂x = ∂L/∂y", "∂L/∂W = Σ ∂L/∂y"),
    L.SinusoidalPositions: _fixed("∂L/∂x = ∂L/∂y"),
    L.MultiheadAttention: _attention,
    **dict.fromkeys((L.TransformerEncoderLayer, L.TransformerDecoderLayer), _transformer_layer),
    L.Transformer: _transformer,
}
