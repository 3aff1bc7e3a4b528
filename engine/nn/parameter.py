"""The tensors that a module learns."""

import copy
from typing import Any

from engine._tensor import Tensor


class Parameter(Tensor):
    """A learned tensor. Assigning it to an attribute of a `Module` registers it there.

    Args:
        data: The values, whose memory it shares. By default, an empty tensor.
        requires_grad: Whether gradients are computed for it.
    """

    __slots__ = ()

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Parameter needs a tensor but got {type(data).__name__}.")
        self._take_over(Tensor() if data is None else data.detach())
        self._grad = None
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """As in PyTorch, the copy has memory of its own and no gradient."""
        duplicate = memo[id(self)] = object.__new__(type(self))
        Parameter.__init__(duplicate, self.detach().clone(), self.requires_grad)
        duplicate.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return duplicate

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
