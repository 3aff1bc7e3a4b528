"""Batches of sequences that differ in length: padded to one length, or packed without padding.

Packing lists the first step of every sequence, then every second step, and so on, longest sequence
first. "abc", "de" and "f" become "adf be c", with the batch sizes 3, 2 and 1.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from engine import dtypes
from engine._tensor import Tensor
from engine.naming import type_name
from engine.ops.assembly import stack
from engine.ops.creation import arange, as_tensor
from engine.ops.layers.padding import pad

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences of different lengths without padding, as `RNN`, `LSTM` and `GRU` take them.

    Make one with `pack_padded_sequence` or `pack_sequence`.

    Args:
        data: Every step of every sequence, (total length, *), ordered by step.
        batch_sizes: How many sequences last until each step. It is on the CPU.
        sorted_indices: The order that sorted the batch, longest first; or None if it came sorted.
        unsorted_indices: The order that undoes that. By default, it is worked out.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    @property
    def is_cuda(self) -> bool:
        """Whether the data is on the GPU."""
        return self.data.is_cuda

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move or cast the data, as `Tensor.to` does. The batch sizes stay on the CPU."""
        data = self.data.to(*args, **kwargs)
        orders = [None if order is None else order.to(data.device) for order in self[2:]]
        return self if data is self.data else type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> Self:
        """Return the sequences on the CPU."""
        return self.to("cpu")

    def cuda(self) -> Self:
        """Return the sequences on the GPU."""
        return self.to("cuda")

    def float(self) -> Self:
        """Return the sequences as float32."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """Return the sequences as float64."""
        return self.to(dtypes.float64)

    def long(self) -> Self:
        """Return the sequences as int64."""
        return self.to(dtypes.int64)


def _host_lengths(lengths: Tensor | Sequence[int]) -> Tensor:
    return as_tensor(lengths, dtype=dtypes.int64, device="cpu")


def _below(counts: Tensor) -> Tensor:
    """A mask with a row for each count, whose first `count` elements are true."""
    return arange(int(counts.max()), device="cpu") < counts[:, None]


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack a padded batch, so that a recurrent layer stops at the end of each sequence.

    Args:
        input: (T, N, *), or (N, T, *) with `batch_first`.
        lengths: The length of each sequence, from 1 to T.
        enforce_sorted: Whether the batch must come longest first. If false, it is sorted here, and
            recurrent layers and `pad_packed_sequence` restore its order.
    """
    steps, sizes = input.transpose(0, 1) if batch_first else input, _host_lengths(lengths)
    if sizes.shape != steps.shape[1:2] or not sizes.numel():
        raise RuntimeError(
            f"pack_padded_sequence needs a length for each sequence of {tuple(input.shape)}, and "
            f"at least one, but got {sizes.tolist()}. Check batch_first."
        )
    if sizes.min() < 1 or sizes.max() > len(steps):
        raise RuntimeError(
            f"pack_padded_sequence needs lengths from 1 to {len(steps)} but got {sizes.tolist()}."
        )
    order = None
    if not enforce_sorted:
        sizes, order = sizes.sort(descending=True)
        order = order.to(input.device)
        steps = steps[:, order]
    elif (sizes[1:] > sizes[:-1]).any():
        raise RuntimeError(
            f"pack_padded_sequence needs the longest sequence first but got {sizes.tolist()}. "
            "Pass enforce_sorted=False."
        )
    is_present = _below(sizes).T
    data = steps[: len(is_present)][is_present].contiguous()
    return PackedSequence(data, is_present.sum(1), order)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`, and return the padded batch and the lengths.

    Args:
        batch_first: Whether the batch is (N, T, *) instead of (T, N, *).
        padding_value: What follows the end of each sequence.
        total_length: T. By default, the length of the longest sequence.
    """
    if not isinstance(sequence, PackedSequence):
        raise TypeError(f"pad_packed_sequence needs a PackedSequence, not {type_name(sequence)}.")
    data, is_present = sequence.data, _below(sequence.batch_sizes)
    longest, count = is_present.shape
    if total_length is not None and total_length < longest:
        raise ValueError(f"A total_length of {total_length} cannot hold {longest} steps.")
    padded = data.new_full((total_length or longest, count, *data.shape[1:]), padding_value)
    padded[:longest][is_present] = data
    lengths = is_present.sum(0)
    if batch_first:
        padded = padded.transpose(0, 1)
    if (order := sequence.unsorted_indices) is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order.cpu()]


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Pad sequences, each (length, *), to the length T of the longest, and stack them.

    Args:
        batch_first: Whether the result is (N, T, *) instead of (T, N, *).
        padding_value: What fills the gaps.
        padding_side: "right" to pad at the end, or "left" at the start.
    """
    if padding_side not in ("left", "right"):
        raise ValueError(f"pad_sequence pads on the 'left' or the 'right', not {padding_side!r}.")
    if not (listed := list(sequences)):
        raise RuntimeError("pad_sequence needs at least one sequence.")
    longest, padded = max(map(len, listed)), []
    for sequence in listed:
        if not isinstance(sequence, Tensor):
            raise TypeError(f"pad_sequence needs tensors but got {type_name(sequence)}.")
        gap = longest - len(sequence)
        ends = (0, gap) if padding_side == "right" else (gap, 0)
        amounts = (0, 0) * (sequence.ndim - 1) + ends
        padded.append(pad(sequence.to(listed[0].dtype), amounts, value=padding_value))
    return stack(padded, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`: cut each sequence of (T, N, *), or (N, T, *), to its length."""
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    pairs = zip(sequences, _host_lengths(lengths).tolist(), strict=True)
    return [sequence[:length].clone().contiguous() for sequence, length in pairs]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack sequences, each (length, *). With `enforce_sorted`, the longest must come first."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`, and return the list of sequences."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
