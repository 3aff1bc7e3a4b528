"""Ops that do the work of many in a few passes over memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from engine.autograd import walk
from engine.autograd.graph import Gradients, Version, freed, restore, unchanged, wrap
from engine.autograd.mode import mode
from engine.autograd.op import Op
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor


class Fused(Op):
    """An op with a plain definition, and faster code for its value and its first derivative.

    `definition(*tensors)` says what the op means, in simpler ops. `forward` computes the same on
    arrays, and `gradients(dy)` gives a new array for each input that needs one. When the
    backward pass is itself being recorded, the definition is differentiated instead, so higher
    derivatives need no code of their own.
    """

    keeps_inputs = owns_gradients = True

    definition: Callable[..., Tensor]
    gradients: Callable[..., Sequence[Array]]

    def backward(self, grad: Tensor) -> Gradients:
        if mode.recording:
            return self._differentiate_definition(grad)
        arrays = mode.quietly(self.gradients, grad._array)
        return tuple([None if array is None else wrap(array) for array in arrays])

    def array(self, index: int) -> Array:
        """An input's array, for `gradients`."""
        if self._inputs is None:
            raise freed(self)
        saved = self._inputs[index]
        return None if saved is None else unchanged(saved, self)

    def reads(self, index: int) -> bool:
        """Whether the gradients depend on an input's values, which then must not have changed."""
        return True

    def _restored(self, index: int) -> Tensor | None:
        if (saved := self.kept(index)) is None:
            return None
        if not self.reads(index):
            saved = saved[0], Version(), 0
        tensor = restore(saved, self.edges[index], self)
        # A view, so that inputs which are one tensor, or depend on each other, stay apart.
        return tensor.view_as(tensor)

    def _differentiate_definition(self, grad: Tensor) -> Gradients:
        inputs = [self._restored(at) for at in range(len(self.edges))]
        wanted = [each for at, each in enumerate(inputs) if each is not None and self.needs(at)]
        result = self.definition(*inputs)
        found = iter(walk.grad(result, wanted, grad, create_graph=True, materialize_grads=True))
        return tuple(next(found).clone() if self.needs(at) else None for at in range(len(inputs)))
