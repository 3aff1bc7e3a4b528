"""The benchmark's training step as one function that `jax.jit` compiles, from a PyTorch network."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import lax

from benchmarks.timing import LR, MOMENTUM, Step, batches

Weights = dict[str, Any]


def _linear(w: Weights, x: Any, name: str = "") -> Any:
    return x @ w[f"{name}weight"].T + w[f"{name}bias"]


def _convolution(layer: Any, w: Weights, x: Any) -> Any:
    padding = [(n, n) for n in layer.padding]
    y = lax.conv_general_dilated(
        x, w["weight"], layer.stride, padding, feature_group_count=layer.groups
    )
    return y + w["bias"][:, None, None] if "bias" in w else y


def _pool(layer: Any, x: Any, initial: float, combine: Any) -> Any:
    size, stride = ((1, 1, n, n) for n in (layer.kernel_size, layer.stride))
    padding = [(0, 0)] * 2 + [(layer.padding, layer.padding)] * 2
    return lax.reduce_window(x, initial, combine, size, stride, padding)


def _standardize(x: Any, axis: Any) -> Any:
    return jax.nn.standardize(x, axis, epsilon=1e-5)


def _per_channel(w: Weights, x: Any) -> Any:
    return x * w["weight"][:, None, None] + w["bias"][:, None, None]


def _encoder(layer: Any, w: Weights, x: Any) -> Any:
    def attend(x: Any) -> Any:
        packed = _linear(w, x, "self_attn.in_proj_")
        heads = packed.reshape(*x.shape[:2], 3, layer.self_attn.num_heads, -1)
        attended = jax.nn.dot_product_attention(*jnp.moveaxis(heads, 2, 0))
        return _linear(w, attended.reshape(x.shape), "self_attn.out_proj.")

    def feed_forward(x: Any) -> Any:
        z, is_relu = _linear(w, x, "linear1."), layer.activation is torch.nn.functional.relu
        return _linear(w, jax.nn.relu(z) if is_relu else jax.nn.gelu(z, False), "linear2.")

    def norm(name: str, x: Any) -> Any:
        return _standardize(x, -1) * w[f"{name}.weight"] + w[f"{name}.bias"]

    for name, block in (("norm1", attend), ("norm2", feed_forward)):
        x = x + block(norm(name, x)) if layer.norm_first else norm(name, x + block(x))
    return x


def _lstm(layer: Any, w: Weights, x: Any) -> Any:
    def advance(state: Any, from_input: Any) -> Any:
        i, f, g, o = jnp.split(from_input + state[0] @ w["weight_hh_l0"].T, 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (h := jax.nn.sigmoid(o) * jnp.tanh(c), c), h

    gates = x.swapaxes(0, 1) @ w["weight_ih_l0"].T + w["bias_ih_l0"] + w["bias_hh_l0"]
    state, outputs = lax.scan(advance, (jnp.zeros((len(x), layer.hidden_size)),) * 2, gates)
    return outputs.swapaxes(0, 1), state


_LAYERS: dict[str, Callable[[Any, Weights, Any], Any]] = {
    "Linear": lambda layer, w, x: _linear(w, x),
    "Conv2d": _convolution,
    "ReLU": lambda layer, w, x: jax.nn.relu(x),
    "LeakyReLU": lambda layer, w, x: jax.nn.leaky_relu(x),
    "SiLU": lambda layer, w, x: jax.nn.silu(x),
    "Tanh": lambda layer, w, x: jnp.tanh(x),
    "Flatten": lambda layer, w, x: x.reshape(len(x), -1),
    "MaxPool2d": lambda layer, w, x: _pool(layer, x, -jnp.inf, lax.max),
    "AvgPool2d": lambda layer, w, x: _pool(layer, x, 0.0, lax.add) / layer.kernel_size**2,
    "AdaptiveAvgPool2d": lambda layer, w, x: x.mean((2, 3), keepdims=True),
    # It keeps no running statistics, which spares it a little work.
    "BatchNorm2d": lambda layer, w, x: _per_channel(w, _standardize(x, (0, 2, 3))),
    "GroupNorm": lambda layer, w, x: _per_channel(
        w, _standardize(x.reshape(len(x), layer.num_groups, -1), 2).reshape(x.shape)
    ),
    "TransformerEncoderLayer": _encoder,
    "LSTM": _lstm,
}


def _forward(graph: torch.fx.GraphModule, weights: Weights, x: Any) -> Any:
    class Translator(torch.fx.Interpreter):
        def call_module(self, target: Any, args: Any, kwargs: Any) -> Any:
            layer = graph.get_submodule(target)
            own = {name: weights[f"{target}.{name}"] for name, _ in layer.named_parameters()}
            return _LAYERS[type(layer).__name__](layer, own, *args)

    return Translator(graph).run(x)


def make_step(net: Any, shape: tuple[int, ...]) -> Step:
    """`timing.make_step`, from the present weights of a PyTorch network."""
    graph, data = torch.fx.symbolic_trace(net), cycle(jax.device_put(batches(shape)))
    weights = {name: jnp.array(each.detach().numpy()) for name, each in net.named_parameters()}
    state = weights, jax.tree.map(jnp.zeros_like, weights)

    def loss_of(weights: Weights, x: Any, y: Any) -> Any:
        log_p = jax.nn.log_softmax(_forward(graph, weights, x))
        return -jnp.take_along_axis(log_p, y[:, None], 1).mean()

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, x: Any, y: Any) -> Any:
        loss, grads = jax.value_and_grad(loss_of)(state[0], x, y)
        velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, state[1], grads)
        return (jax.tree.map(lambda w, v: w - LR * v, state[0], velocity), velocity), loss

    def step() -> Any:
        nonlocal state
        state, loss = update(state, *next(data))
        return loss.block_until_ready()

    return step
