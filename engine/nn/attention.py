"""Attention with several heads."""

from engine import dtypes, layout
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn import init
from engine.nn.linear import Linear
from engine.nn.module import Module
from engine.nn.parameter import Parameter
from engine.ops.assembly import cat
from engine.ops.creation import empty
from engine.ops.layers.attention import SelfAttention, additive_mask, attend, causal_mask
from engine.ops.layers.dropout import check_probability
from engine.random import stream_of
from engine.shapes import Shape

_NAME = "MultiheadAttention"


class NonDynamicallyQuantizableLinear(Linear):
    """An ordinary `Linear`, under the name that PyTorch prints for attention's last projection."""


class MultiheadAttention(Module):
    """Scaled dot-product attention with several heads.

    Queries, keys and values are projected, and each head takes its own slice of the projections:

        head = softmax(q kᵀ / √head_dim + mask) v
        output = out_proj(the heads side by side)

    Args:
        embed_dim: The width E of the queries and the output. `num_heads` must divide it.
        num_heads: The number of heads. Each has the width head_dim = E / num_heads.
        dropout: The dropout probability for the attention weights, in training.
        bias: Whether the projections have biases.
        add_bias_kv: Whether to append a learned key and value to every sequence.
        add_zero_attn: Whether to append a key and a value of zeros to every sequence.
        kdim, vdim: The widths of the keys and the values. By default, E.
        batch_first: Whether N is the first dimension instead of the second.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Query: (L, N, E). Key: (S, N, kdim). Value: (S, N, vdim). N may be left out.
        Output: the query's shape. `forward` also returns the attention weights.
    """

    in_proj_weight: Parameter | None
    """The query, key and value projections, stacked; or None if their widths differ."""
    q_proj_weight: Parameter
    k_proj_weight: Parameter
    v_proj_weight: Parameter
    in_proj_bias: Parameter | None
    bias_k: Parameter | None
    bias_v: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"{_NAME} cannot split embed_dim {embed_dim} into {num_heads} heads.")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.dropout, self.batch_first = check_probability(_NAME, dropout), batch_first
        self.add_zero_attn = add_zero_attn

        def add(name: str, is_used: bool, *shape: int) -> None:
            parameter = Parameter(empty(shape, device=device, dtype=dtype)) if is_used else None
            self.register_parameter(name, parameter)

        packed = self.kdim == self.vdim == embed_dim
        add("in_proj_weight", packed, 3 * embed_dim, embed_dim)
        add("q_proj_weight", not packed, embed_dim, embed_dim)
        add("k_proj_weight", not packed, embed_dim, self.kdim)
        add("v_proj_weight", not packed, embed_dim, self.vdim)
        add("in_proj_bias", bias, 3 * embed_dim)
        add("bias_k", add_bias_kv, 1, 1, embed_dim)
        add("bias_v", add_bias_kv, 1, 1, embed_dim)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name, parameter in self.named_parameters():
            if name.endswith("proj_weight"):
                init.xavier_uniform_(parameter)
            elif name in ("bias_k", "bias_v"):
                init.xavier_normal_(parameter)
            elif name.endswith("bias"):
                init.zeros_(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output and the attention weights. See Note [Masks], with the ops.

        As in PyTorch, a query that can see no key gives NaN if `need_weights` is true.

        Args:
            query, key, value: The sequences. For self-attention, pass one tensor three times.
            key_padding_mask: (N, S). True or −inf hides a key from all queries.
            need_weights: Whether to return the weights, (N, L, S), rather than None.
            attn_mask: (L, S) or (N · num_heads, L, S). True or −inf hides a key from one query.
            average_attn_weights: If false, the weights are per head: (N, num_heads, L, S).
            is_causal: A promise that `attn_mask` is the causal mask, which must still be given.
        """
        self._check_inputs(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError(
                f"{_NAME}'s is_causal only describes a mask, so it needs the mask too. Make one "
                "with nn.Transformer.generate_square_subsequent_mask."
            )
        is_causal = is_causal and key_padding_mask is None and not need_weights
        p = self.dropout if self.training else 0.0
        if query is key is value and not (need_weights or p) and self._can_use_fast_path(query):
            output = self._fast_self_attention(query, attn_mask, key_padding_mask, is_causal)
            return self._laid_out(output), None
        q, k, v = map(self._split_heads, self._project(query, key, value))
        scores_shape = (*q.shape[:-1], k.shape[-2])
        mask = _merge_masks(
            None if is_causal else attn_mask, key_padding_mask, scores_shape, q.dtype
        )
        k, v, mask = self._with_extra_keys(k, v, mask)
        if need_weights:
            heads, weights = attend(q, k, v, mask, self.head_dim**-0.5, p)
            returned_weights = weights.mean(-3) if average_attn_weights else weights
        else:
            heads, returned_weights = (
                F.scaled_dot_product_attention(q, k, v, mask, p, is_causal),
                None,
            )
        return self._laid_out(self.out_proj(self._join_heads(heads))), returned_weights

    def _laid_out(self, output: Tensor) -> Tensor:
        """PyTorch's output is (L, N, E) in memory, which decides what a dropout after it drops."""
        matters = self.training and stream_of(None).follows_memory_order
        if matters and self.batch_first and output.ndim == 3:
            return layout.match_strides(output.clone(), [(2, 3, 1)])
        return output

    def _can_use_fast_path(self, x: Tensor) -> bool:
        extra_keys = self.bias_k is not None or self.add_zero_attn
        return self.batch_first and x.ndim == 3 and x.numel() > 0 and not extra_keys

    def _fast_self_attention(
        self, x: Tensor, attn_mask: Tensor | None, padding: Tensor | None, is_causal: bool
    ) -> Tensor:
        """Self-attention in three ops, for the usual case inside a transformer."""
        assert self.in_proj_weight is not None
        count, length, _ = x.shape
        if is_causal:
            attn_mask = causal_mask(length, length, x.device, x.dtype)
        mask = _merge_masks(attn_mask, padding, (count, self.num_heads, length, length), x.dtype)
        packed = F.linear(x, self.in_proj_weight, self.in_proj_bias)
        heads = SelfAttention(self.num_heads, self.head_dim**-0.5)(packed, mask)
        output: Tensor = self.out_proj(heads)
        return output

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        q, k, v = (tuple(x.shape) for x in (query, key, value))
        batch = 0 if self.batch_first else 1
        if not (
            len(q) == len(k) == len(v) in (2, 3)
            and (q[-1], k[-1], v[-1]) == (self.embed_dim, self.kdim, self.vdim)
            and k[:-1] == v[:-1]
            and (len(q) == 2 or q[batch] == k[batch])
        ):
            queries, keys = ("N, L", "N, S") if self.batch_first else ("L, N", "S, N")
            raise RuntimeError(
                f"{_NAME} needs a query ({queries}, {self.embed_dim}), a key ({keys}, {self.kdim}) "
                f"and a value ({keys}, {self.vdim}), or all without N, but got {q}, {k} and {v}."
            )

    def _project(self, *inputs: Tensor) -> list[Tensor]:
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weights = separate if self.in_proj_weight is None else self.in_proj_weight.chunk(3)
        biases = (None,) * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return list(map(F.linear, inputs, weights, biases))

    def _length_dim(self, batched: bool) -> int:
        return 1 if batched and self.batch_first else 0

    def _split_heads(self, x: Tensor) -> Tensor:
        """From the caller's layout to (N, heads, length, head_dim), or that without N."""
        split = x.unflatten(-1, (self.num_heads, self.head_dim))
        return split.movedim(self._length_dim(batched=x.ndim == 3), -2)

    def _join_heads(self, heads: Tensor) -> Tensor:
        return heads.movedim(-2, self._length_dim(batched=heads.ndim == 4)).flatten(-2)

    def _with_extra_keys(
        self, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """`add_bias_kv` and `add_zero_attn` each add a key and a value that no mask hides."""
        shape, extras = (self.num_heads, 1, self.head_dim), []
        if self.bias_k is not None and self.bias_v is not None:
            extras.append((self.bias_k.view(shape), self.bias_v.view(shape)))
        if self.add_zero_attn:
            extras.append((k.new_zeros(shape), v.new_zeros(shape)))
        for key, value in extras:
            k = cat([k, key.expand(*k.shape[:-3], *shape)], -2)
            v = cat([v, value.expand(*v.shape[:-3], *shape)], -2)
            mask = None if mask is None else cat([mask, mask.new_zeros(*mask.shape[:-1], 1)], -1)
        return k, v, mask


def _merge_masks(
    attn_mask: Tensor | None, padding: Tensor | None, scores: Shape, dtype: dtypes.dtype
) -> Tensor | None:
    """Combine both masks into one, to be added to scores (N, heads, L, S) or (heads, L, S)."""
    *batch, heads, queries, keys = scores
    mask = None
    if attn_mask is not None:
        for_each_head = (heads * (batch[0] if batch else 1), queries, keys)
        _check_mask("attn_mask", attn_mask, (queries, keys), for_each_head)
        mask = additive_mask(_NAME, attn_mask, dtype)
        mask = mask.reshape(scores) if mask.ndim == 3 else mask
    if padding is not None:
        _check_mask("key_padding_mask", padding, (*batch, keys))
        padding = additive_mask(_NAME, padding, dtype).reshape(*batch, 1, 1, keys)
        mask = padding if mask is None else mask + padding
    return mask


def _check_mask(name: str, mask: Tensor, *allowed: Shape) -> None:
    if mask.shape not in allowed:
        raise RuntimeError(
            f"{_NAME} needs {name} to have shape {' or '.join(map(str, allowed))} for these "
            f"inputs but got {tuple(mask.shape)}. Check batch_first."
        )
