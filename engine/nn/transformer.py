"""Transformers: stacks of layers that alternate attention with a small feed-forward network.

Inputs are (T, N, d_model), or (N, T, d_model) with `batch_first`, or one sequence (T, d_model).
Masks are those of `MultiheadAttention`.
"""

import copy
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, ClassVar, TypeAlias

from engine import dtypes
from engine._tensor import Tensor
from engine.autograd.mode import is_grad_enabled
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn import init
from engine.nn.activation import GELU, ReLU
from engine.nn.attention import MultiheadAttention
from engine.nn.container import ModuleList
from engine.nn.dropout import Dropout
from engine.nn.linear import Linear
from engine.nn.module import Module
from engine.nn.normalization import LayerNorm
from engine.ops.layers.attention import additive_mask, causal_mask

Block: TypeAlias = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Block] = {"relu": F.relu, "gelu": F.gelu}


class _TransformerLayer(Module):
    """The base of encoder and decoder layers: attention blocks, then a feed-forward block."""

    _attentions: ClassVar[tuple[str, ...]]
    self_attn: MultiheadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        if isinstance(activation, str) and activation not in _ACTIVATIONS:
            raise ValueError(
                f"{type(self).__name__} needs 'relu', 'gelu' or a function, not {activation!r}."
            )
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            layer = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **shared)
            self.add_module(name, layer)
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        blocks = range(1, len(self._attentions) + 2)
        for number in blocks:
            self.add_module(f"norm{number}", LayerNorm(d_model, layer_norm_eps, **shared))
        for number in blocks:
            self.add_module(f"dropout{number}", Dropout(dropout))
        self.norm_first = norm_first
        self.activation = _ACTIVATIONS[activation] if isinstance(activation, str) else activation

    def _residual(self, x: Tensor, block: Block, norm: Block, dropout: Block) -> Tensor:
        """norm(x + block(x)), or x + block(norm(x)) with `norm_first`."""
        if self.norm_first:
            return x + dropout(block(norm(x)))
        return norm(x + dropout(block(x)))

    def _feed_forward(self, x: Tensor) -> Any:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attention_block(
    attention: Module,
    memory: Tensor | None,
    mask: Tensor | None,
    padding: Tensor | None,
    is_causal: bool,
) -> Block:
    """The block in which a sequence attends to `memory`, or to itself if that is None."""

    def block(x: Tensor) -> Any:
        source = x if memory is None else memory
        masks = {"attn_mask": mask, "key_padding_mask": padding}
        return attention(x, source, source, **masks, need_weights=False, is_causal=is_causal)[0]

    return block


class TransformerEncoderLayer(_TransformerLayer):
    """One layer of a transformer's encoder: self-attention, then a feed-forward network.

        x = norm1(x + self_attn(x))
        y = norm2(x + linear2(activation(linear1(x))))

    Args:
        d_model: The number of features at each position. `nhead` must divide it.
        nhead: The number of attention heads.
        dim_feedforward: The hidden size of the feed-forward network.
        dropout: The dropout probability, used throughout.
        activation: The feed-forward network's activation: "relu", "gelu" or a function.
        layer_norm_eps: The `eps` of the layer norms.
        batch_first: Whether N is the first dimension instead of the second.
        norm_first: Whether each block is x + block(norm(x)) instead of norm(x + block(x)).
        bias: Whether the linear layers and the norms have biases.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (S, N, d_model), or (S, d_model) for one sequence. Output: the same.
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        """Encode `src`. The masks and `is_causal` work as in `MultiheadAttention.forward`."""
        self_attention = _attention_block(
            self.self_attn, None, src_mask, src_key_padding_mask, is_causal
        )
        x = self._residual(src, self_attention, self.norm1, self.dropout1)
        return self._residual(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_TransformerLayer):
    """One layer of a transformer's decoder, which also attends to `memory`, the encoder's output.

        x = norm1(x + self_attn(x))
        x = norm2(x + multihead_attn(x, memory))
        y = norm3(x + linear2(activation(linear1(x))))

    Args:
        d_model: The number of features at each position. `nhead` must divide it.
        nhead: The number of attention heads.
        dim_feedforward: The hidden size of the feed-forward network.
        dropout: The dropout probability, used throughout.
        activation: The feed-forward network's activation: "relu", "gelu" or a function.
        layer_norm_eps: The `eps` of the layer norms.
        batch_first: Whether N is the first dimension instead of the second.
        norm_first: Whether each block is x + block(norm(x)) instead of norm(x + block(x)).
        bias: Whether the linear layers and the norms have biases.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: `tgt` is (T, N, d_model) and `memory` is (S, N, d_model). N may be left out.
        Output: the shape of `tgt`.
    """

    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: MultiheadAttention
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """Decode `tgt`, attending to `memory`.

        The `tgt_…` masks apply to self-attention, and the `memory_…` masks to attention over
        `memory`. They work as in `MultiheadAttention.forward`.
        """
        self_attention = _attention_block(
            self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal
        )
        cross_attention = _attention_block(
            self.multihead_attn, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        x = self._residual(tgt, self_attention, self.norm1, self.dropout1)
        x = self._residual(x, cross_attention, self.norm2, self.dropout2)
        return self._residual(x, self._feed_forward, self.norm3, self.dropout3)


class _TransformerStack(Module):
    """The base of encoders and decoders: copies of one layer, and an optional final norm."""

    def __init__(self, layer: Module, num_layers: int, norm: Block | None) -> None:
        super().__init__()
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm


class TransformerEncoder(_TransformerStack):
    """A stack of encoder layers.

    Args:
        encoder_layer: The `TransformerEncoderLayer` to copy.
        num_layers: The number of copies. They all start with the same weights.
        norm: A layer to apply at the end, if any.
        enable_nested_tensor: Whether trailing padding comes out of the layers as zeros in
            inference, wherever PyTorch's fast path would make it so.
        mask_check: Accepted and ignored.

    Shape:
        Input: (S, N, d_model), or (S, d_model) for one sequence. Output: the same.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Block | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        self.use_nested_tensor = enable_nested_tensor and _can_skip_padding(encoder_layer)

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        """Run `src` through every layer, each with the same masks, and then through `norm`."""
        x, padding = src, src_key_padding_mask
        for layer in self.layers:
            x = layer(x, src_mask=mask, src_key_padding_mask=padding, is_causal=bool(is_causal))
        if (
            self.use_nested_tensor
            and padding is not None
            and mask is None
            and self._is_inference(src)
        ):
            x = _zero_padding(x, padding)
        return x if self.norm is None else self.norm(x)

    def _is_inference(self, src: Tensor) -> bool:
        first = self.layers[0]
        if first.training or src.ndim != 3:
            return False
        return not (is_grad_enabled() and any(x.requires_grad for x in (src, *first.parameters())))


def _can_skip_padding(layer: Module) -> bool:
    """Whether PyTorch leaves padding out of this layer's work when no gradient is wanted.

    It then returns zeros there. A model that averages over positions notices, so we do the same.
    """
    return (
        isinstance(layer, TransformerEncoderLayer)
        and layer.self_attn.batch_first
        and layer.self_attn.num_heads % 2 == 0
        and layer.self_attn.in_proj_bias is not None
        and not layer.norm_first
        and (layer.activation in _ACTIVATIONS.values() or isinstance(layer.activation, ReLU | GELU))
    )


def _zero_padding(x: Tensor, mask: Tensor) -> Tensor:
    """Zero the padding of (N, T, C), provided that in every sequence it is all at the end."""
    padding = additive_mask("TransformerEncoder", mask, x.dtype) == -inf
    at_the_end = (padding[:, :-1] <= padding[:, 1:]).all()
    return x.masked_fill((padding & at_the_end).unsqueeze(-1), 0)


class TransformerDecoder(_TransformerStack):
    """A stack of decoder layers.

    Args:
        decoder_layer: The `TransformerDecoderLayer` to copy.
        num_layers: The number of copies. They all start with the same weights.
        norm: A layer to apply at the end, if any.

    Shape:
        Input: `tgt` is (T, N, d_model) and `memory` is (S, N, d_model). N may be left out.
        Output: the shape of `tgt`.
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Block | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """Run `tgt` through every layer, each with the same `memory` and masks, then `norm`."""
        x, masks = tgt, (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        for layer in self.layers:
            x = layer(x, memory, *masks, bool(tgt_is_causal), memory_is_causal)
        return x if self.norm is None else self.norm(x)


class Transformer(Module):
    """An encoder–decoder transformer: y = decoder(tgt, encoder(src)).

    It has no embeddings and no positional encoding.

    Args:
        d_model: The number of features at each position. `nhead` must divide it.
        nhead: The number of attention heads.
        num_encoder_layers, num_decoder_layers: The depths of the two stacks.
        custom_encoder, custom_decoder: Modules to use instead of the standard stacks.
        dim_feedforward: The hidden size of the feed-forward network.
        dropout: The dropout probability, used throughout.
        activation: The feed-forward network's activation: "relu", "gelu" or a function.
        layer_norm_eps: The `eps` of the layer norms.
        batch_first: Whether N is the first dimension instead of the second.
        norm_first: Whether each block is x + block(norm(x)) instead of norm(x + block(x)).
        bias: Whether the linear layers and the norms have biases.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: `src` is (S, N, d_model) and `tgt` is (T, N, d_model). N may be left out.
        Output: the shape of `tgt`.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = F.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        settings: list[Any] = [d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps]
        settings += [batch_first, norm_first, bias, device, dtype]
        norm = partial(LayerNorm, d_model, layer_norm_eps, True, bias, device, dtype)
        encoder, decoder = custom_encoder, custom_decoder
        if encoder is None:
            encoder_layer = TransformerEncoderLayer(*settings)
            encoder = TransformerEncoder(encoder_layer, num_encoder_layers, norm())
        if decoder is None:
            decoder_layer = TransformerDecoderLayer(*settings)
            decoder = TransformerDecoder(decoder_layer, num_decoder_layers, norm())
        self.encoder, self.decoder = encoder, decoder
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        """Encode `src`, and decode `tgt` with the result as its memory.

        The `src_…` masks go to the encoder, and the `tgt_…` and `memory_…` masks to the decoder.
        """
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: DeviceLike = None, dtype: dtypes.dtype | None = None
    ) -> Tensor:
        """Return the (sz, sz) causal mask: −inf above the diagonal, and 0 elsewhere."""
        return causal_mask(sz, sz, device, dtype)
