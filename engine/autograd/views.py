"""Tensors that share memory, and what a write to one of them does to the graph.

Note [Views and writes].
1. Edges point at nodes, never at tensors, so a tensor can take a new node without disturbing
   the graph that was recorded before.
2. Aliases, `detach()` included, share one `Version`. Every write bumps it, and a saved value
   checks it when it is used. `.data` shares memory but has its own counter.
3. A view knows its `Base` and the steps from there. When a write has given the base a new node,
   the view rebuilds its own from those steps, the next time that it is needed.
4. `write` is the only way in which the graph learns of a write. Other in-place ops run the
   ordinary op and write its result back.
5. A recorded write gives the base a `Write` node, which sends the written region's gradient to
   the source and the rest to the base's old node.
6. A write that could not be differentiated, or whose target overlaps itself, is refused before
   any data is touched.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engine import backend, layout, ranges
from engine.autograd.graph import AutogradNode, Gradients, Leaf, wrap
from engine.autograd.mode import enable_grad, mode
from engine.autograd.op import Op, with_settings
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor


@dataclass(slots=True)
class Base:
    """The whole array that a family of views shares, and the node of its current values."""

    array: Array
    node: AutogradNode | None


@dataclass(slots=True)
class ViewInfo:
    """How a tensor derives from its base. The tensor first viewed has a record with no steps."""

    base: Base
    steps: tuple[ViewOp, ...]
    built_on: AutogradNode | None
    """The base's node at the time when the tensor's own was built."""
    tracked: bool = True
    """False for a view made under `no_grad`, through which no gradient flows."""

    def rebuild(self) -> AutogradNode | None:
        self.built_on = self.base.node
        if not self.tracked:
            return None
        tensor = wrap(self.base.array)
        tensor._node = self.base.node
        with enable_grad():
            for step in self.steps:
                tensor = Op.__call__(replace(step), tensor)
        return tensor._node


@with_settings
class ViewOp(Op):
    """An op whose `forward` returns a view of its one input."""

    def __call__(self, input: Tensor) -> Tensor:  # type: ignore[override]
        array = input._shared_array()
        result = super().__call__(input)
        if input._view is None:
            input._view = ViewInfo(Base(array, input._node), (), input._node)
        base, tracked = input._view.base, input._view.tracked and mode.recording
        result._view = ViewInfo(base, (*input._view.steps, self), base.node, tracked)
        result._version = input._version
        result._contiguous = result._array.flags.c_contiguous
        return result


class Write(AutogradNode):
    """The base after a write: the source in the region that `steps` select, and the old rest."""

    def __init__(self, base: Base, steps: tuple[ViewOp, ...], source: AutogradNode | None) -> None:
        self.edges, self.steps = (base.node, source), steps
        self.record_metadata(base.array)

    def backward(self, grad: Tensor) -> Gradients:
        if not self.steps:
            return grad.new_zeros(self.shape) if self.needs(0) else None, grad
        xp = backend.module_of(grad._array)
        # Taking the same steps on the elements' indices shows which of them were written.
        region = xp.arange(grad.numel()).reshape(self.shape)
        for step in self.steps:
            region = replace(step).forward(xp, region)
        written = xp.zeros(grad.numel(), dtype=bool)
        written[region] = True
        indices = ranges.record_extremes(wrap(region.copy()), (0, grad.numel() - 1))
        return (
            grad.masked_fill(wrap(written.reshape(self.shape)), 0) if self.needs(0) else None,
            grad.take(indices) if self.needs(1) else None,
        )


def check_writable(op: str, target: Tensor, recorded: bool, may_overlap: bool = False) -> None:
    """Raise if a write breaks rule 6. `recorded` says whether the new values require grad."""
    if not may_overlap and layout.has_internal_overlap(target):
        raise RuntimeError(
            f"{op} cannot write to a tensor in which several elements share one memory location, "
            "as they do after expand(). clone() it first."
        )
    if not mode.recording:
        return
    view = target._view
    base_node = target._node if view is None else view.base.node
    if isinstance(base_node, Leaf):
        description = "a view of a leaf" if view is not None and view.steps else "a leaf"
        raise RuntimeError(
            f"{op} cannot change {description} tensor that requires grad in place. Do it inside "
            "`with no_grad():`, or use the form without an underscore."
        )
    if view is not None and not view.tracked and (recorded or base_node is not None):
        raise RuntimeError(
            f"{op} cannot record a write to a view that was made under no_grad. Make the view "
            "and the write in the same mode."
        )


def write(
    op: str, target: Tensor, values: Array, node: AutogradNode | None,
    fill: bool = False, from_target: bool = False,
) -> None:  # fmt: skip
    """Put `values`, which `node` made, into `target`. They broadcast and are cast to fit it.

    Overwritten values get a gradient of zeros, unless the new ones were computed `from_target`.
    """
    if target._array.dtype.kind != "f" or not mode.recording:
        node = None
    check_writable(op, target, node is not None, may_overlap=fill and node is None)
    try:
        mode.run_without_warnings(target._array.__setitem__, Ellipsis, values)
    except ValueError as error:
        raise RuntimeError(f"{op} cannot write to this tensor: {error}") from None
    target._version.count += 1
    if not mode.recording:
        return
    view = target._view
    if view is not None:
        if node is not None or view.base.node is not None:
            view.base.node = Write(view.base, view.steps, node)
    elif node is not None or target._node is not None:
        old = None if from_target and node is not None else target._node
        target._set_node(Write(Base(target._array, old), (), node))
