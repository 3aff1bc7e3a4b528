"""How a tensor of the original relates to the value on a wire.

Note [Lazy views]
A wire holds the batch and then at most three axes, and a sequence as (N, T, C). A model's tensors
have any number of axes, in any order, and the batch may be merged with another. So a reshape or a
transpose makes no card. It only changes a `View`, which says where each axis of the original lies
in the wire's sample, as strides do. A card is made once a layer needs the values in some order
(`Builder.arrange`), and none is if they are in that order already. So the transposes around a
Conv1d vanish, and a split into heads is one card.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from playground.interop.importing.cards import UnsupportedError, Value
from playground.interop.importing.trace import Site
from playground.layers import Shape

Groups = Sequence[Sequence[int]]
"""For each axis of a wire, the axes of the original that it is made of. None makes a size of 1."""
MAX_RANK = 3
MIXES_SAMPLES = (
    "works across the samples of a batch, or does not have the batch as an input's first axis"
)


class AxisFactor(NamedTuple):
    """A part of an axis: its length, and its step through the wire's sample, or 0 to repeat."""

    size: int
    stride: int


BATCH = AxisFactor(1, -1)
"""Marks where the samples are, within an axis."""


class BatchAxis(NamedTuple):
    """The axis that holds the samples, and the size of what comes before them within it."""

    axis: int
    outer: int = 1


@dataclass(frozen=True)
class View:
    """A tensor of the original. One without a batch, such as a weight, is equal for all samples."""

    value: Value
    axes: tuple[tuple[AxisFactor, ...], ...]
    site: Site | None = None
    """Where the user's code last rearranged it."""

    @staticmethod
    def of(value: Value, groups: Groups, sizes: Shape, batch: BatchAxis | None) -> "View":
        """The view of a value whose axes are these groups. `sizes` leaves out the batch."""
        order = [axis for group in groups for axis in group]
        factors = dict(zip(order, row_major([sizes[axis] for axis in order]), strict=True))
        axes: list[tuple[AxisFactor, ...]] = []
        for axis in range(len(sizes)):
            size, stride = factors.get(axis, (1, 0))
            parts = [AxisFactor(size, stride)]
            if batch and batch.axis == axis:
                inner = size // batch.outer
                parts = [AxisFactor(batch.outer, stride * inner), BATCH, AxisFactor(inner, stride)]
            axes.append(tuple(coalesce(parts)))
        return View(value, tuple(axes))

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def sizes(self) -> Shape:
        """The size of each axis, for one sample."""
        return tuple(prod(factor.size for factor in axis) for axis in self.axes)

    @property
    def batch(self) -> BatchAxis | None:
        for index, axis in enumerate(self.axes):
            if BATCH in axis:
                return BatchAxis(index, prod(x.size for x in axis[: axis.index(BATCH)]))
        return None

    @property
    def sample_axes(self) -> list[int]:
        """Every axis but one that holds only the batch."""
        return [index for index, axis in enumerate(self.axes) if axis != (BATCH,)]

    def own_axis(self, dim: int) -> int:
        """Resolve a dimension that an op works along, and that must therefore not be the batch."""
        if not self.axes or BATCH in self.axes[dim]:
            raise UnsupportedError(MIXES_SAMPLES)
        return dim % self.rank

    def factors(self, axes: Iterable[int]) -> list[AxisFactor]:
        return coalesce(x for axis in axes for x in self.axes[axis] if x != BATCH)

    def permute(self, order: Iterable[int]) -> "View":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def unsqueeze(self, *dims: int) -> "View":
        axes = list(self.axes)
        for dim in dims:
            axes.insert(dim % (len(axes) + 1), ())
        return replace(self, axes=tuple(axes))

    def drop(self, *dims: int) -> "View":
        return self.permute(axis for axis in range(self.rank) if axis not in dims)

    def with_rank(self, rank: int) -> "View":
        return self.unsqueeze(*[0] * (rank - self.rank))

    def repeat(self, sizes: Shape, batch_axis: int | None = None) -> "View":
        """Repeat each axis as a whole until it has its size, and for each sample if it must."""
        view = self.with_rank(len(sizes))
        axes = [
            coalesce([AxisFactor(size // own, 0), *axis])
            for size, own, axis in zip(sizes, view.sizes, view.axes, strict=True)
        ]
        if batch_axis is not None and not view.batch:
            axes[batch_axis].insert(0, BATCH)
        return replace(view, axes=tuple(map(tuple, axes)))

    def without_repeats(self) -> "View":
        """The view in which each axis that only repeats has size 1, to be broadcast."""
        axes = (x if any(f.stride > 0 for f in x) else x[: BATCH in x] for x in self.axes)
        return replace(self, axes=tuple(axes))

    def reshape(self, sizes: Shape, batch_axis: int | None) -> "View | None":
        """Regroup the factors. None means that the new sizes do not divide the old ones."""
        if self.batch and batch_axis is None:
            raise UnsupportedError(MIXES_SAMPLES)
        rest, axes = coalesce(x for axis in self.axes for x in axis), []
        for index, wanted in enumerate(sizes):
            axis: list[AxisFactor] = []
            while wanted > 1 or (index == batch_axis and BATCH not in axis):
                size, stride = factor = rest.pop(0) if rest else BATCH
                if (factor == BATCH and index != batch_axis) or (wanted == 1 < size):
                    raise UnsupportedError(MIXES_SAMPLES)
                if wanted % size:
                    if size % wanted:
                        return None
                    rest.insert(0, AxisFactor(size // wanted, stride))
                    factor = AxisFactor(wanted, stride * size // wanted)
                axis.append(factor)
                wanted //= factor.size
            axes.append(tuple(axis))
        return replace(self, axes=tuple(axes))

    def groups(self, needed: Iterable[int] = (), kinds: Sequence[object] | None = None) -> Groups:
        """Axes for a wire that holds this tensor: those that it has now, if they will do.

        Args:
            needed: The axes that must be among them, even if their size is 1.
            kinds: Only neighbours of one kind may be merged. By default, those not needed may.
        """
        needed = set(needed)
        if (present := self._present_groups(needed)) is not None:
            return present
        kinds = kinds or [axis if axis in needed else None for axis in range(self.rank)]
        axes = sorted({*self.sample_axes, *needed})
        if len(axes) > MAX_RANK or not self.batch:
            axes = [axis for axis in axes if self.sizes[axis] > 1 or axis in needed]
        groups = [[axis] for axis in axes]
        for index in reversed(range(1, len(groups))):
            if len(groups) > MAX_RANK and kinds[groups[index - 1][0]] == kinds[groups[index][0]]:
                groups[index - 1] += groups.pop(index)
        if len(groups) > MAX_RANK:
            raise UnsupportedError(f"needs a sample with more than {MAX_RANK} axes")
        return groups or [[]]

    def _present_groups(self, needed: set[int]) -> Groups | None:
        own, sizes = row_major(self.value.shape), self.sizes
        groups: list[list[int]] = [[] for _ in own]
        for axis in (axis for axis in range(self.rank) if sizes[axis] > 1):
            factors = self.factors([axis])
            if len(factors) > 1 or factors[0] not in own:
                return None
            groups[own.index(factors[0])].append(axis)
        free = [group for group in groups if not group]
        units = [axis for axis in self.sample_axes if sizes[axis] == 1]
        chosen = sorted(sorted(units, key=lambda x: (x not in needed, -x))[: len(free)])
        for group, axis in zip(free, chosen, strict=False):
            group.append(axis)
        return groups if needed <= {axis for group in groups for axis in group} else None


def row_major(shape: Sequence[int]) -> list[AxisFactor]:
    return [AxisFactor(size, prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]


def coalesce(factors: Iterable[AxisFactor]) -> list[AxisFactor]:
    """Drop factors of size 1, and merge neighbours that step through the sample as one."""
    merged: list[AxisFactor] = []
    for factor in factors:
        if factor == BATCH:
            merged.append(factor)
        elif merged and factor.size > 1 and merged[-1].stride == factor.size * factor.stride:
            merged[-1] = AxisFactor(merged[-1].size * factor.size, factor.stride)
        elif factor.size > 1:
            merged.append(factor)
    return merged
