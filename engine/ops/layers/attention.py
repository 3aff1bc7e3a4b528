"""Attention: each query takes a weighted mean of the values, by how well it matches their keys.

Note [Masks]. A floating mask is added to the scores, so −inf hides a key from a query. A boolean
mask has opposite meanings in PyTorch, and so here: True *shows* a key in
`scaled_dot_product_attention`, but *hides* it in `MultiheadAttention` and the transformer layers.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

import engine
from engine import backend, dtypes, layout, shapes
from engine.autograd.fused import Fused
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule, DeviceLike
from engine.kernels import choice
from engine.ops.layers.dropout import dropout
from engine.ops.reduction import require_floating

if TYPE_CHECKING:
    from engine import Tensor

_NAME = "scaled_dot_product_attention"


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, dropout_p: float
) -> tuple[Tensor, Tensor]:
    """Return softmax(q kᵀ × scale + mask) v, and the attention weights (*, L, S)."""
    scores = (query * scale) @ key.mT
    weights = dropout((scores if mask is None else scores + mask).softmax(-1), dropout_p)
    return weights @ value, weights


def _attend_safely(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float, dropout_p: float = 0
) -> Tensor:
    """Like `attend`, but a query that can see no key gives zeros."""
    if mask is None:
        return attend(q, k, v, None, scale, dropout_p)[0]
    # The softmax of nothing but −inf is NaN, which would spread to every gradient.
    is_fully_masked = (mask == -inf).all(-1, keepdim=True)
    return attend(q, k, v, mask.masked_fill(is_fully_masked, 0), scale, dropout_p)[0].masked_fill(
        is_fully_masked, 0
    )


@with_settings
class Attention(Fused):
    """Attention without dropout, for queries, keys and values with the same leading dimensions."""

    scale: float

    def definition(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        return _attend_safely(q, k, v, mask, self.scale)

    def forward(self, xp: ArrayModule, q: Array, k: Array, v: Array, mask: Array) -> Array:
        self.kernels = choice.attention(q, v, learns_mask=any(self.edges[3:]))
        y, self.memo = self.kernels.attend(q, k, v, mask, self.scale)
        return y

    def gradients(self, dy: Array) -> Sequence[Array]:
        q, k, v = self.array(0), self.array(1), self.array(2)
        return tuple(self.kernels.gradients(dy, q, k, v, self.saved_memo(), self.scale))


@with_settings
class SelfAttention(Fused):
    """Self-attention for all heads, from q, k and v side by side, (N, L, 3E), to (N, L, E).

    The heads are split and joined by strides alone, so nothing is copied in either direction.
    """

    heads: int
    scale: float

    def definition(self, packed: Tensor, mask: Tensor | None) -> Tensor:
        q, k, v = packed.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return _attend_safely(q, k, v, mask, self.scale).transpose(1, 2).flatten(-2)

    def forward(self, xp: ArrayModule, packed: Array, mask: Array) -> Array:
        y = xp.empty((*packed.shape[:2], packed.shape[2] // 3), packed.dtype)
        q, k, v = self._split(packed, 3)
        self.kernels = choice.attention(q, v, learns_mask=any(self.edges[1:]))
        _, self.memo = self.kernels.attend(q, k, v, mask, self.scale, out=self._split(y, 1)[0])
        return y

    def gradients(self, dy: Array) -> Sequence[Array]:
        q, k, v = self._split(packed := self.array(0), 3)
        dpacked = backend.module_of(dy).empty_like(packed, order="C")
        dy, out = self._split(dy, 1)[0], self._split(dpacked, 3)
        return dpacked, self.kernels.gradients(dy, q, k, v, self.saved_memo(), self.scale, out)[3]

    def _split(self, array: Array, parts: int) -> Array:
        """View (N, L, parts·E) as (parts, N, heads, L, E / heads)."""
        return array.reshape(*array.shape[:2], parts, self.heads, -1).transpose(2, 0, 3, 1, 4)


def additive_mask(op: str, mask: Tensor, dtype: dtypes.dtype, hidden_value: bool = True) -> Tensor:
    """A mask as numbers to add to the scores. `hidden_value` is the boolean that hides a key."""
    if mask.dtype is dtypes.bool:
        return mask.new_zeros((), dtype=dtype).masked_fill(mask if hidden_value else ~mask, -inf)
    if mask.dtype not in (dtype, dtypes.float32):
        raise RuntimeError(
            f"{op} needs a mask of booleans or of {dtype} but got {mask.dtype}. Convert it."
        )
    return mask.to(dtype)


def causal_mask(queries: int, keys: int, device: DeviceLike, dtype: dtypes.dtype | None) -> Tensor:
    """−inf above the diagonal and 0 elsewhere: a position sees only itself and earlier ones."""
    return engine.full((queries, keys), -inf, device=device, dtype=dtype).triu(1)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention: softmax(query keyᵀ · scale + mask) value. A query that sees no key gives zeros.

    Args:
        attn_mask: Booleans, where True *shows* a key, or numbers that are added to the scores.
        dropout_p: The dropout probability for the attention weights. It always applies.
        is_causal: Whether query i sees only the keys up to i.
        scale: The factor on the scores. By default, 1/√E.
        enable_gqa: Whether each head (dim −3) of the keys and values serves a group of query heads.

    Shape:
        Query: (*, L, E). Key: (*, S, E). Value: (*, S, V). Output: (*, L, V).
        The mask broadcasts to (*, L, S).
    """
    if enable_gqa:
        key, value = (_repeat_heads(x, query) for x in (key, value))
    scores_shape = _scores_shape(query, key, value)
    if scale is None:
        scale = max(query.shape[-1], 1) ** -0.5
    queries, keys = scores_shape[-2:]
    mask = causal_mask(queries, keys, query.device, query.dtype) if is_causal else None
    if attn_mask is not None:
        if not shapes.broadcasts_to(attn_mask.shape, scores_shape):
            raise RuntimeError(
                f"{_NAME} needs a mask that broadcasts to (*, queries, keys) = {scores_shape} but "
                f"got {tuple(attn_mask.shape)}."
            )
        given = additive_mask(_NAME, attn_mask, query.dtype, hidden_value=False)
        mask = given if mask is None else given + mask
    same_batch_shape = query.shape[:-2] == key.shape[:-2] == value.shape[:-2]
    if same_batch_shape and not dropout_p and 0 not in scores_shape:
        output = Attention(float(scale))(query, key, value, mask)
        # Where PyTorch uses flash attention, the output is laid out like the query. Programs rely
        # on that to join the heads with `view`.
        is_flash = query.ndim == 4 and output.shape == query.shape and query.stride(-1) == 1
        if is_flash and not query._contiguous and not (mask is not None and mask.requires_grad):
            return layout.match_layout(output, (query,))
        return output
    return _attend_safely(query, key, value, mask, scale, dropout_p)


def _scores_shape(query: Tensor, key: Tensor, value: Tensor) -> tuple[int, ...]:
    """Check that the three fit together, and return the shape of their scores, (*, L, S)."""
    q, k, v = (tuple(x.shape) for x in (query, key, value))
    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(
            f"{_NAME} needs a query (*, L, E), a key (*, S, E) and a value (*, S, V) but got "
            f"{q}, {k} and {v}."
        )
    if not require_floating(_NAME, query).dtype is key.dtype is value.dtype:
        raise RuntimeError(
            f"{_NAME} needs one dtype but got {query.dtype}, {key.dtype} and {value.dtype}. "
            "Convert them with .float() or .double()."
        )
    return (*shapes.broadcast(_NAME, q[:-2], k[:-2], v[:-2]), q[-2], k[-2])


def _repeat_heads(shared: Tensor, query: Tensor) -> Tensor:
    """Keys or values (*, G, S, E), with each head repeated for the queries of its group."""
    if min(shared.ndim, query.ndim) < 3 or query.shape[-3] % shared.shape[-3]:
        raise RuntimeError(
            f"{_NAME} cannot share the heads (dim −3) of {tuple(shared.shape)} evenly among those "
            f"of the query, {tuple(query.shape)}."
        )
    *batch, groups, length, width = shared.shape
    repeated = shared.unsqueeze(-3).expand(*batch, groups, query.shape[-3] // groups, length, width)
    return repeated.flatten(-4, -3)
