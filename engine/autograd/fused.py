"""Fused ops, which do the work of many simple ops in a few passes over memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from engine.autograd import backprop
from engine.autograd.graph import Gradients, Version, restore, wrap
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
        arrays = mode.run_without_warnings(self.gradients, grad._array)
        return tuple([None if array is None else wrap(array) for array in arrays])

    def reads(self, index: int) -> bool:
        """Whether the gradients depend on an input's values, which then must not have changed."""
        return True

    def _restore_input(self, index: int) -> Tensor | None:
        if (saved := self.saved_input(index)) is None:
            return None
        if not self.reads(index):
            saved = saved[0], Version(), 0
        tensor = restore(saved, self.edges[index], self)
        # A view, so that inputs which are one tensor, or depend on each other, stay apart.
        return tensor.view_as(tensor)

    def _differentiate_definition(self, grad: Tensor) -> Gradients:
        inputs = [self._restore_input(i) for i in range(len(self.edges))]
        wanted = [tensor for i, tensor in enumerate(inputs) if tensor is not None and self.needs(i)]
        result = self.definition(*inputs)
        grads = iter(backprop.grad(result, wanted, grad, create_graph=True, materialize_grads=True))
        return tuple(next(grads).clone() if self.needs(i) else None for i in range(len(inputs)))
