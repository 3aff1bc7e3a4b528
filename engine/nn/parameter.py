"""The tensors that a module registers: parameters, which it learns, and buffers."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar

from engine import backend, dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.naming import type_name
from engine.ops.creation import empty

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter"]


def _detached(owner: str, data: Tensor | None) -> Tensor:
    if not isinstance(data, Tensor | None):
        raise TypeError(f"{owner} needs a tensor but got {type_name(data)}.")
    return Tensor() if data is None else data.detach()


class Parameter(Tensor):
    """A learned tensor. Assigning it to an attribute of a `Module` registers it there.

    Args:
        data: The values, whose memory it shares. By default, an empty tensor.
        requires_grad: Whether gradients are computed for it.
    """

    __slots__ = ()

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        self._take_over(_detached("Parameter", data))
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


class Buffer(Tensor):
    """State that is not learned. Assigning it to an attribute of a `Module` registers it there.

    Args:
        data: The values, whose memory it shares. By default, an empty tensor.
        persistent: Whether it is part of the module's `state_dict`.
    """

    __slots__ = ()

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        self._take_over(_detached("Buffer", data))
        self._grad, self.persistent = None, persistent
        self.requires_grad = data is not None and data.requires_grad


class Uninitialized(Tensor):
    """A tensor of a lazy layer. It has a dtype and a device, but no shape and no values yet."""

    __slots__ = ()
    cls_to_become: ClassVar[type[Tensor]]
    requires_grad = False  # A plain attribute, as there is no graph node yet.

    def __init__(self, requires_grad: bool, device: DeviceLike, dtype: dtypes.dtype | None) -> None:
        self._node = self._view = self._grad = None
        self._template = empty(0, device=device, dtype=dtype)
        self.requires_grad = requires_grad

    @property
    def _array(self) -> Any:
        raise ValueError(
            "A lazy layer's parameters have no values until it has seen an input. Call the model "
            "on a sample batch first."
        )

    @property
    def dtype(self) -> dtypes.dtype:
        return self._template.dtype

    @property
    def device(self) -> backend.device:
        return self._template.device

    def is_floating_point(self) -> bool:
        return self._template.is_floating_point()

    def materialize(
        self, shape: Sequence[int], device: DeviceLike = None, dtype: dtypes.dtype | None = None
    ) -> None:
        """Become an ordinary parameter or buffer of this shape, while staying the same object."""
        values = self._template.new_empty(tuple(shape)).to(device=device, dtype=dtype)
        requires_grad = self.requires_grad
        del self._template, self.requires_grad
        self.__class__ = self.cls_to_become  # type: ignore[assignment]
        self._take_over(values)
        self.requires_grad = requires_grad

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), vars(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        duplicate = type(self)(self.requires_grad, self.device, self.dtype)
        vars(duplicate).update(copy.deepcopy(vars(self), memo))
        return duplicate

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(Uninitialized, Parameter):
    """A `Parameter` whose shape is not known yet. Reading it raises until `materialize`."""

    __slots__ = ()
    cls_to_become = Parameter

    def __init__(
        self,
        requires_grad: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(requires_grad, device, dtype)


class UninitializedBuffer(Uninitialized, Buffer):
    """A `Buffer` whose shape is not known yet. Reading it raises until `materialize`."""

    __slots__ = ()
    cls_to_become = Buffer

    def __init__(
        self,
        requires_grad: bool = False,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
        persistent: bool = True,
    ) -> None:
        super().__init__(requires_grad, device, dtype)
        self.persistent = persistent
