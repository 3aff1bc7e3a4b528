"""The layer that turns ids into vectors."""

from typing import Self

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn import init
from engine.nn.module import Module, changed_settings
from engine.nn.parameter import Parameter
from engine.ops.creation import empty
from engine.ops.embedding import check_not_sparse, padding_row


class Embedding(Module):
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
        check_not_sparse("Embedding", sparse)
        shape = self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_row("Embedding", padding_idx, num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        table = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        if table.shape != shape:
            raise ValueError(f"Embedding needs a weight of {shape} but got {tuple(table.shape)}.")
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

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
        if embeddings.ndim != 2:
            raise ValueError(f"Embedding needs a 2-D table but got {tuple(embeddings.shape)}.")
        rows, width = embeddings.shape
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        return cls(rows, width, *settings, _weight=embeddings, _freeze=freeze)

    def reset_parameters(self) -> None:
        """Draw the table from the standard normal distribution, and zero the padding row."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight[self.padding_idx])

    def forward(self, input: Tensor) -> Tensor:
        settings = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        return F.embedding(input, self.weight, *settings, self.sparse)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}" + changed_settings(
            self, padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False
        )
