"""Vision transformers (Dosovitskiy et al., 2021), which read an image as a sequence of patches."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import engine
from engine import nn
from engine._tensor import Tensor
from engine.vision.models.initialization import initialize_with
from engine.vision.models.mobilenetv2 import Conv2dNormActivation
from engine.vision.models.weights import Builder, RenamedLayers, builder, published

_LAYER_NORM = partial(nn.LayerNorm, eps=1e-6)


class ConvStemConfig(NamedTuple):
    """One of the convolutions that may take the place of cutting an image into patches."""

    out_channels: int
    kernel_size: int
    stride: int
    norm_layer: Callable[..., nn.Module] | None = nn.BatchNorm2d
    activation_layer: Callable[..., nn.Module] | None = nn.ReLU


class MLPBlock(nn.Sequential):
    """Two linear layers with a GELU between them, from `in_dim` features to `mlp_dim` and back."""

    def __init__(self, in_dim: int, mlp_dim: int, dropout: float) -> None:
        first, second = nn.Linear(in_dim, mlp_dim), nn.Linear(mlp_dim, in_dim)
        super().__init__(first, nn.GELU(), nn.Dropout(dropout), second, nn.Dropout(dropout))
        for layer in (first, second):
            nn.init.xavier_uniform_(layer.weight)
            assert layer.bias is not None
            nn.init.normal_(layer.bias, std=1e-6)


class EncoderBlock(nn.Module):
    """Adds to each token what self-attention gives, and then what an MLP gives, each after a norm.

    The arguments are as for `VisionTransformer`.
    """

    def __init__(
        self,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float,
        attention_dropout: float,
        norm_layer: Callable[..., nn.Module] = _LAYER_NORM,
    ) -> None:
        super().__init__()
        self.num_heads, self.ln_1 = num_heads, norm_layer(hidden_dim)
        self.self_attention = nn.MultiheadAttention(
            hidden_dim, num_heads, attention_dropout, batch_first=True
        )
        self.dropout = nn.Dropout(dropout)
        self.ln_2, self.mlp = norm_layer(hidden_dim), MLPBlock(hidden_dim, mlp_dim, dropout)

    def forward(self, input: Tensor) -> Any:
        normed = self.ln_1(input)
        attended, _ = self.self_attention(normed, normed, normed, need_weights=False)
        x = self.dropout(attended) + input
        return x + self.mlp(self.ln_2(x))


class Encoder(nn.Module):
    """Adds a learned vector for each of `seq_length` positions, and applies `EncoderBlock`s.

    The other arguments are as for `VisionTransformer`.
    """

    def __init__(
        self,
        seq_length: int,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float,
        attention_dropout: float,
        norm_layer: Callable[..., nn.Module] = _LAYER_NORM,
    ) -> None:
        super().__init__()
        self.pos_embedding = nn.Parameter(engine.empty(1, seq_length, hidden_dim).normal_(std=0.02))
        self.dropout, self.layers = nn.Dropout(dropout), nn.Sequential()
        for index in range(num_layers):
            block = EncoderBlock(
                num_heads, hidden_dim, mlp_dim, dropout, attention_dropout, norm_layer
            )
            self.layers.add_module(f"encoder_layer_{index}", block)
        self.ln = norm_layer(hidden_dim)

    def forward(self, input: Tensor) -> Any:
        return self.ln(self.layers(self.dropout(input + self.pos_embedding)))


def _stem(configs: Sequence[ConvStemConfig], hidden_dim: int) -> nn.Sequential:
    stem, inputs = nn.Sequential(), 3
    for index, (outputs, size, stride, norm, activation) in enumerate(configs):
        conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=norm is None)
        norms = [norm(outputs)] if norm else []
        activations = [activation(inplace=True)] if activation else []
        stem.add_module(f"conv_bn_relu_{index}", Conv2dNormActivation(conv, *norms, *activations))
        inputs = outputs
    stem.add_module("conv_last", nn.Conv2d(inputs, hidden_dim, 1))
    return stem


def _heads(features: int, representation_size: int | None, num_classes: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    if representation_size is not None:
        layers.update(pre_logits=nn.Linear(features, representation_size), act=nn.Tanh())
        features = representation_size
    layers["head"] = nn.Linear(features, num_classes)
    return nn.Sequential(layers)


def _lecun_normal(weight: Tensor) -> None:
    nn.init.trunc_normal_(weight, std=math.sqrt(1 / math.prod(weight.shape[1:])))


class VisionTransformer(RenamedLayers):
    """Turns patches into tokens, `conv_proj`, and applies a transformer, `encoder`, and `heads`.

    A learned `class_token` is put before the patches, and `heads` reads only what becomes of it.
    The last layer starts at zero, and so do the logits.

    Args:
        image_size: The side of the square images.
        patch_size: The side of a patch, which must divide `image_size`.
        num_layers: The number of `EncoderBlock`s.
        num_heads: The number of attention heads.
        hidden_dim: The number of features of a token.
        mlp_dim: The number of features in the middle of each MLP.
        dropout, attention_dropout: The probabilities for tokens and for attention weights.
        num_classes: The number of outputs.
        representation_size: The width of a tanh layer before the last one, if there is to be one.
        norm_layer: Makes a norm from a number of features. By default, `LayerNorm`.
        conv_stem_configs: Convolutions that make the tokens, with a total stride of `patch_size`.

    Shape:
        Input: (N, 3, image_size, image_size). Output: (N, num_classes).
    """

    _old_names = ((".mlp.linear_1.", ".mlp.0."), (".mlp.linear_2.", ".mlp.3."))

    def __init__(
        self,
        image_size: int,
        patch_size: int,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        mlp_dim: int,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        num_classes: int = 1000,
        representation_size: int | None = None,
        norm_layer: Callable[..., nn.Module] = _LAYER_NORM,
        conv_stem_configs: Sequence[ConvStemConfig] | None = None,
    ) -> None:
        super().__init__()
        if image_size % patch_size:
            raise ValueError(f"patch_size, {patch_size}, must divide image_size, {image_size}.")
        self.image_size, self.patch_size = image_size, patch_size
        self.hidden_dim, self.mlp_dim, self.norm_layer = hidden_dim, mlp_dim, norm_layer
        self.dropout, self.attention_dropout = dropout, attention_dropout
        self.num_classes, self.representation_size = num_classes, representation_size
        self.seq_length = (image_size // patch_size) ** 2 + 1
        self.conv_proj: nn.Module = (
            nn.Conv2d(3, hidden_dim, patch_size, stride=patch_size)
            if conv_stem_configs is None
            else _stem(conv_stem_configs, hidden_dim)
        )
        self.class_token = nn.Parameter(engine.zeros(1, 1, hidden_dim))
        self.encoder = Encoder(
            self.seq_length, num_layers, num_heads, hidden_dim, mlp_dim, dropout,
            attention_dropout, norm_layer,
        )  # fmt: skip
        self.heads = _heads(hidden_dim, representation_size, num_classes)
        self._initialize()

    def _initialize(self) -> None:
        if isinstance(self.conv_proj, nn.Sequential):
            std = math.sqrt(2 / self.hidden_dim)
            initialize_with(self.conv_proj[-1], partial(nn.init.normal_, std=std))
        else:
            initialize_with(self.conv_proj, _lecun_normal)
        initialize_with(self.heads[:-1], _lecun_normal)
        initialize_with(self.heads[-1], nn.init.zeros_)

    def _process_input(self, x: Tensor) -> Any:
        """Turn images into tokens, (N, patches, hidden_dim). Programs call it by this name."""
        side = self.image_size
        if x.dim() != 4 or x.shape[2:] != (side, side):
            raise ValueError(
                f"This VisionTransformer needs images of shape (N, 3, {side}, {side}) but got "
                f"{tuple(x.shape)}. Resize them, or build it with another image_size."
            )
        return self.conv_proj(x).flatten(2).transpose(1, 2)

    def forward(self, x: Tensor) -> Any:
        patches = self._process_input(x)
        tokens = engine.cat([self.class_token.expand(x.shape[0], -1, -1), patches], 1)
        return self.heads(self.encoder(tokens)[:, 0])


_BASE, _LARGE = (12, 12, 768, 3072), (24, 16, 1024, 4096)
"""The paper's `num_layers`, `num_heads`, `hidden_dim` and `mlp_dim`."""


def _variant(
    weights: Any, sizes: tuple[int, int, int, int], patch_size: int
) -> Builder[VisionTransformer]:
    def construct(image_size: int = 224, **kwargs: Any) -> VisionTransformer:
        return VisionTransformer(image_size, patch_size, *sizes, **kwargs)

    return builder(weights, construct)


ViT_B_16_Weights = published("ViT_B_16_Weights", "vit_b_16-c867db91")
ViT_B_32_Weights = published("ViT_B_32_Weights", "vit_b_32-d86f8d99")
ViT_L_16_Weights = published("ViT_L_16_Weights", "vit_l_16-852ce7e3", resize_size=242)
ViT_L_32_Weights = published("ViT_L_32_Weights", "vit_l_32-c7638314")

vit_b_16, vit_b_32 = _variant(ViT_B_16_Weights, _BASE, 16), _variant(ViT_B_32_Weights, _BASE, 32)
vit_l_16, vit_l_32 = _variant(ViT_L_16_Weights, _LARGE, 16), _variant(ViT_L_32_Weights, _LARGE, 32)
