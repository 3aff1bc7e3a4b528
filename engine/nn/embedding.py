"""The layers that turn ids into vectors."""

from typing import Self

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn import init
from engine.nn.module import Module, changed_settings
from engine.nn.parameter import Parameter
from engine.ops.creation import empty
from engine.ops.layers.embedding import check_not_sparse, padding_row
from engine.shapes import Shape


def _table_shape(layer: type, table: Tensor) -> Shape:
    if table.ndim != 2:
        raise ValueError(f"{layer.__name__} needs a 2-D table but got {tuple(table.shape)}.")
    return table.shape


class _Table(Module):
    """The table and the settings that `Embedding` and `EmbeddingBag` share."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        check_not_sparse(name := type(self).__name__, sparse)
        shape = self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_row(name, padding_idx, num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        table = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        if table.shape != shape:
            raise ValueError(f"{name} needs a weight of {shape} but got {tuple(table.shape)}.")
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the table from the standard normal distribution, and zero the padding row."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight[self.padding_idx])


class Embedding(_Table):
    """A learned lookup table from integer ids to vectors: y = weight[ids].

    Args:
        num_embeddings: The number of rows. Ids run from 0 to num_embeddings − 1.
        embedding_dim: The width of a row.
        padding_idx: A row that gets no gradient.
        max_norm: Rows that are looked up are first scaled down to this norm, in the table itself.
        norm_type: The p of the p-norm for `max_norm`.
        scale_grad_by_freq: Whether a row gets the mean of its gradients instead of their sum.
        sparse: Must be False.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (*), of integers. Output: (*, embedding_dim).
    """

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """Make a layer whose weight shares memory with the table `embeddings`.

        The table is not trained unless `freeze` is False. The other arguments are the class's.
        """
        rows, width = _table_shape(cls, embeddings)
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        return cls(rows, width, *settings, _weight=embeddings, _freeze=freeze)

    def forward(self, input: Tensor) -> Tensor:
        settings = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        return F.embedding(input, self.weight, *settings, self.sparse)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}" + changed_settings(
            self, padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False
        )


class EmbeddingBag(_Table):
    """A learned lookup table that reduces each bag of ids to one vector, such as its rows' mean.

    Args:
        num_embeddings, embedding_dim, max_norm, norm_type, scale_grad_by_freq, sparse: As in
            `Embedding`.
        mode: "sum", "mean" or "max". An empty bag gives zeros.
        include_last_offset: Whether `offsets` also has the position at which the last bag ends.
        padding_idx: An id that is left out of every bag.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (bags, length), of integers; or 1-D, with `offsets`. Output: (bags, embedding_dim).
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        super().__init__(num_embeddings, embedding_dim, *settings, _weight, False, device, dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """Make a layer on the memory of the table `embeddings`. With `freeze` it is not trained."""
        rows, width = _table_shape(cls, embeddings)
        settings = max_norm, norm_type, scale_grad_by_freq, mode, sparse
        layer = cls(rows, width, *settings, embeddings, include_last_offset, padding_idx)
        return layer.requires_grad_(not freeze)

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        """Reduce each bag. `offsets` are their starts. With "sum", each id may have a weight."""
        settings = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        bags = per_sample_weights, self.include_last_offset, self.padding_idx
        return F.embedding_bag(input, self.weight, offsets, *settings, *bags)

    def extra_repr(self) -> str:
        table = changed_settings(self, max_norm=None, norm_type=2, scale_grad_by_freq=False)
        bags = f", mode={self.mode!r}" + changed_settings(self, padding_idx=None)
        return f"{self.num_embeddings}, {self.embedding_dim}{table}{bags}"
