"""Layers that cut or shuffle a tensor, multiply two as matrices, or stop the gradient."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from playground.layers.base import (
    MAX_PORTS,
    Family,
    ForwardContext,
    ShapeError,
    TensorSpec,
    numbered_ports,
)
from playground.layers.fixes import ReplaceLayer, change_setting
from playground.layers.footprints import BatchBytes, Footprint, batch_bytes
from playground.layers.formulas import Formulas, axis_letters, brackets, gather_formulas
from playground.layers.shapes import Shape, format_shape, nearest_divisor, parse_ints
from playground.layers.shaping import (
    AXES_PATTERN,
    AXIS_HELP,
    SIZES_HELP,
    MergeLayer,
    RearrangingLayer,
    infer_shape,
    require_axis,
    sizes_pattern,
)
from playground.schema import setting

_BOUND = r"\s*(-?\d{1,9})?\s*"
_INDEX = rf"-?\d{{1,9}}|{_BOUND}:{_BOUND}(:\s*[1-9]\d{{0,8}})?", "an index or a range, such as 1:5"
_SIZES = (
    rf"[1-9]\d{{0,8}}((\s*,\s*|\s+)[1-9]\d{{0,8}}){{1,{MAX_PORTS - 1}}}",
    f"2 to {MAX_PORTS} sizes, such as 4, 12",
)
_INDICES = r"\d{1,9}(?:(?:\s*,\s*|\s+)\d{1,9}){0,65535}+", "up to 65,536 indices, such as 2, 0, 1"


class _PartLayer(RearrangingLayer, abstract=True):
    has_module = False

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(0, backward=2 * size.input)


@dataclass(frozen=True)
class Slice(_PartLayer):
    """Keeps one index or a range along an axis, as in Python. One index drops the axis.

    Formula: y[c] = x[0, c]
    Shapes: any → the part that is kept
    Use: To take a class token back out, or to crop.
    """

    aliases = ("index", "select", "crop", "narrow")

    index: str = setting("0", "Index", "Such as 0, -1, 1: or 2:6.", pattern=_INDEX)
    dim: int = setting(1, "Axis", AXIS_HELP, limits=(1, 3))

    def caption(self) -> str:
        return f"Slice [{', '.join([':'] * (self.dim - 1) + [self.index])}]"

    def _kept(self, x: TensorSpec) -> int | range:
        indices = range(x.shape[require_axis(self, self.dim, x) - 1])
        if ":" in self.index:
            bounds = (int(text) if text.strip() else None for text in self.index.split(":"))
            if kept := indices[slice(*bounds)]:
                return kept
        elif -len(indices) <= int(self.index) < len(indices):
            index = indices[int(self.index)]
            return index if len(x.shape) > 1 else range(index, index + 1)
        message = f"keeps nothing of {x}, whose indices end at {indices[-1]} along that axis."
        raise ShapeError(message, change_setting(self, "index", "0"))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        kept = self._kept(x)
        sizes = (len(kept),) if isinstance(kept, range) else ()
        return (*x.shape[: self.dim - 1], *sizes, *x.shape[self.dim :])

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        kept: Any = self._kept(ctx.inputs[0])
        if isinstance(kept, range):
            kept = slice(kept.start or None, kept.stop, kept.step if kept.step > 1 else None)
        return x[(*[slice(None)] * self.dim, kept)]

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        kept, letters = self._kept(x), axis_letters(x.shape)
        picked, letter = letters.copy(), letters[self.dim - 1]
        if isinstance(kept, range):
            times = f"{kept.step} · " if kept.step > 1 else ""
            picked[self.dim - 1] = times + letter + (f" + {kept.start}" if kept.start else "")
        else:
            picked[self.dim - 1] = str(kept)
            letters.remove(letter)
        return gather_formulas(brackets(*letters), brackets(*picked))


@dataclass(frozen=True)
class Split(_PartLayer):
    """Cuts a tensor into parts along an axis, with an output for each.

    Formula: each output is the next part of the input
    Shapes: any → parts whose sizes add up along the axis
    Use: To get two things from one layer, such as a VAE's mean and log-variance.
    """

    aliases = ("chunk",)

    chunks: int = setting(2, "Parts", "How many equal parts to make.", limits=(2, MAX_PORTS))
    sizes: str | None = setting(
        None, "Sizes", "The size of each part, if they differ.", automatic="equal", pattern=_SIZES
    )
    dim: int | None = setting(None, "Axis", AXIS_HELP, limits=(1, 3), automatic="features")

    @property
    def outputs(self) -> tuple[str, ...]:
        return numbered_ports("output", len(parse_ints(self.sizes)) if self.sizes else self.chunks)

    def _sizes(self, x: TensorSpec) -> tuple[int, ...]:
        size = x.shape[require_axis(self, self.dim, x) - 1]
        sizes = parse_ints(self.sizes) if self.sizes else (size // self.chunks,) * self.chunks
        if sum(sizes) == size:
            return sizes
        what = f"parts of {self.sizes}" if self.sizes else f"{self.chunks} equal parts"
        chunks, fix = nearest_divisor(size, len(sizes)), None
        if chunks > 1:
            fix = ReplaceLayer(
                replace(self, chunks=chunks, sizes=None), f"Make {chunks} equal parts"
            )
        raise ShapeError(f"cannot cut {size:,} values from {x.origin} into {what}.", fix)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return self.output_specs(x)[0].shape

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        axis = require_axis(self, self.dim, x)
        shapes = ((*x.shape[: axis - 1], size, *x.shape[axis:]) for size in self._sizes(x))
        return tuple(replace(x, shape=shape) for shape in shapes)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        spec = ctx.inputs[0]
        return x.split(list(self._sizes(spec)), dim=require_axis(self, self.dim, spec))


@dataclass(frozen=True)
class Rearrange(RearrangingLayer):
    """Splits a sample into several axes, puts them in another order, and joins them again.

    Formula: the input is reshaped to the split sizes; those axes are put in the order given;
        the result is reshaped to the shape given
    Shapes: any → the shape given
    Use: To shuffle channels or pixels, or to cut an image into patches.
    """

    aliases = ("einops", "patchify", "channel shuffle", "pixel shuffle")
    is_rare = True
    has_module = False

    split: str = setting("2, -1", "Split into", SIZES_HELP, pattern=sizes_pattern(8))
    order: str = setting("2, 1", "Order", "The first split size is axis 1.", pattern=AXES_PATTERN)
    shape: str = setting("-1", "Shape", SIZES_HELP, pattern=sizes_pattern())

    def caption(self) -> str:
        return f"Rearrange {format_shape(parse_ints(self.shape))}"

    def _split(self, x: TensorSpec) -> Shape:
        return infer_shape(parse_ints(self.split), prod(x.shape), x)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        axes = list(range(1, len(self._split(x)) + 1))
        if sorted(parse_ints(self.order)) != axes:
            reverse = replace(self, order=", ".join(map(str, reversed(axes))))
            raise ShapeError(
                f"splits its input into {format_shape(self._split(x))}, so its order must name "
                f"each axis from 1 to {len(axes)} once.",
                ReplaceLayer(reverse, "Reverse the axes"),
            )
        return infer_shape(parse_ints(self.shape), prod(x.shape), x)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(size.output, backward=size.input, keeps_inputs=False)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        split, shape = self._split(ctx.inputs[0]), self.output_shape(ctx.inputs[0])
        return ctx.lib.rearrange(x, split, parse_ints(self.order), shape)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        split, order, shape = (
            ", ".join(map(str, numbers))
            for numbers in (self._split(x), parse_ints(self.order), self.output_shape(x))
        )
        return Formulas(
            f"the input is reshaped to {split}; those axes are put in the order {order}; "
            f"the result is reshaped to {shape}",
            "each output's gradient goes back to the place that its value came from",
        )


@dataclass(frozen=True)
class MatMul(MergeLayer):
    """The matrix product of two inputs, for each sample and any first axis of three.

    Formula: y = first second
    Shapes: a×b and b×c → a×c. A flat first input is a row, and a flat second one a column.
    Use: To build attention by hand, or for the dot product of two vectors.
    """

    aliases = ("bmm", "dot", "matrix product")

    transpose: bool = setting(
        False, "Transpose second", "Swap its last two axes first, as in Q Kᵀ."
    )

    def _matrices(self, x: TensorSpec, y: TensorSpec) -> tuple[Shape, Shape]:
        first, second = x.shape if len(x.shape) > 1 else (1, *x.shape), y.shape
        if len(second) == 1:
            return first, (*second, 1)
        return first, (*second[:-2], second[-1], second[-2]) if self.transpose else second

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        (y,) = others
        first, second = self._matrices(x, y)
        if first[:-2] != second[:-2] or first[-1] != second[-2]:
            fits_swapped = first[:-2] == second[:-2] and first[-1] == second[-1] and y.shape[1:]
            swap = ReplaceLayer(MatMul(not self.transpose), "Swap the second's axes")
            message = f"needs shapes a×b and b×c but gets {x} and {y}."
            raise ShapeError(message, swap if fits_swapped else None)
        return (*x.shape[:-1], *(second[-1:] if len(y.shape) > 1 else ())) or (1,)

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return prod(self.output_shape(x, *others)) * x.shape[-1]

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(
            size.output, backward=size.input + batch_bytes(size.samples, others[0].shape)
        )

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        (y,), is_row, is_column = others, *(len(spec.shape) == 1 for spec in ctx.inputs)
        y = y.unsqueeze(2) if is_column else y.mT if self.transpose else y
        if is_row:
            return (x.unsqueeze(1) @ y).squeeze(1)
        return (x @ y).squeeze(2) if is_column else x @ y

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if 1 in (len(x.shape), len(others[0].shape)):
            return Formulas(
                "each output is the dot product of a row of first and a column of second"
            )
        if self.transpose:
            backward = "∂L/∂first = (∂L/∂y) second; ∂L/∂second = (∂L/∂y)ᵀ first"
            return Formulas("y = first secondᵀ", backward)
        return Formulas(backward="∂L/∂first = (∂L/∂y) secondᵀ; ∂L/∂second = firstᵀ ∂L/∂y")


class Detach(RearrangingLayer):
    """Passes its input on, and lets no gradient back.

    Formula: y = x
    Shapes: any → the same
    Use: To keep a loss from training what comes before, such as a GAN's generator.
    """

    family = Family.CUSTOM
    aliases = ("stop gradient",)
    has_module = False
    keeps_units = True
    passes_gradient = False
    is_weighted_sum = False
    fixed_formulas = Formulas(backward="∂L/∂x = 0")

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(0, keeps_inputs=False)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x.detach()


@dataclass(frozen=True)
class IndexSelect(_PartLayer):
    """Takes the listed indices along an axis, in their order. One may be listed several times.

    Formula: each place along the axis gets the values at the index that is listed for it
    Shapes: any → the same, with as many along the axis as there are indices
    Use: To reverse or reorder values, or to look up a table of relative positions.
    """

    stem = "select"
    aliases = ("gather", "flip")
    is_rare = True

    indices: str = setting("1, 0", "Indices", "Counted from 0.", pattern=_INDICES)
    dim: int = setting(1, "Axis", AXIS_HELP, limits=(1, 3))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        indices, size = parse_ints(self.indices), x.shape[require_axis(self, self.dim, x) - 1]
        if max(indices) >= size:
            message = (
                f"takes index {max(indices)} of {x}, whose last is {size - 1} along that axis."
            )
            raise ShapeError(message, change_setting(self, "indices", "0"))
        return (*x.shape[: self.dim - 1], len(indices), *x.shape[self.dim :])

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(size.output, backward=2 * size.input, keeps_inputs=False)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x[(*[slice(None)] * self.dim, list(parse_ints(self.indices)))]
