"""The tensor: an array, the node that made it, and its place among its aliases.

The mathematical methods are listed in `ops/methods.py` and `ops/operators.py`, and defined, with
their derivatives, in the other files of `ops/`.
"""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

import engine
from engine import backend, dtypes, layout, printing, shapes, storage
from engine.autograd import backprop
from engine.autograd.graph import AutogradNode, Leaf, RemovableHandle, Version, wrap
from engine.autograd.mode import mode
from engine.autograd.tracing import traceable
from engine.autograd.views import ViewInfo
from engine.backend import Array
from engine.kernels import choice
from engine.naming import type_name
from engine.ops import creation
from engine.ops.methods import Methods
from engine.shapes import Size


class Tensor(Methods):
    """An n-dimensional array that can record the operations on it, in order to differentiate them.

    `Tensor(3, 4)` is a 3×4 tensor of zeros and `Tensor([3, 4])` holds those two numbers, both in
    the default floating-point type. Usually, make tensors with `tensor()` or another creation
    function.
    """

    __slots__ = (
        "__dict__", "__weakref__", "_array", "_contiguous", "_grad", "_node", "_version", "_view",
    )  # fmt: skip
    _array: Array
    _version: Version
    _node: AutogradNode | None
    """The tensor's graph node, or None unless it requires grad. Read it through `_edge`."""
    _view: ViewInfo | None
    _contiguous: bool
    """Whether users see the tensor as contiguous. See Note [Private layouts]."""
    _grad: Tensor | None

    def __init__(self, *data_or_sizes: Any) -> None:
        self._take_over(creation.legacy_constructor(dtypes.get_default_dtype(), data_or_sizes))
        self._grad = None

    def _take_over(self, other: Tensor) -> None:
        """Take over the array and the history of `other`, while staying the same Python object."""
        self._array, self._contiguous = other._array, other._contiguous
        self._version, self._view, self._node = other._version, other._view, other._node

    def _edge(self) -> AutogradNode | None:
        """The node that this tensor's gradient goes to. See Note [Views and writes]."""
        view = self._view
        if view is not None and view.built_on is not view.base.node:
            self._set_node(view.rebuild())
        return self._node

    def _set_node(self, node: AutogradNode | None) -> None:
        """Replace the node after a write. Hooks stay with the old one, but `retain_grad` moves."""
        if self._node is not None and node is not None:
            self._node.retained_by, node.retained_by = None, self._node.retained_by
        self._node = node

    def _shared_array(self) -> Array:
        """The array in its public layout, ready to be aliased. See Note [Private layouts]."""
        if self._contiguous and not self._array.flags.c_contiguous:
            self._array = choice.copies(self._array).contiguous(self._array)
        return self._array

    def _alias(self, version: Version) -> Tensor:
        alias = wrap(self._shared_array(), version)
        alias._contiguous = self._contiguous
        return alias

    # Shape and type

    is_sparse = is_meta = is_mps = is_xpu = is_quantized = is_nested = False

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._array.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.from_numpy(self._array.dtype)

    @property
    def device(self) -> backend.device:
        """The device that holds the elements."""
        return backend.device_of(self._array)

    @property
    def is_cuda(self) -> bool:
        """Whether the tensor is on the GPU."""
        return self.device is not backend.CPU

    def size(self, dim: int | None = None) -> Any:
        """Return the shape, or the size of dimension `dim`."""
        return self.shape if dim is None else self._at_dim("size", self._array.shape, dim)

    def stride(self, dim: int | None = None) -> Any:
        """Return the step in memory, in elements, along each dimension or along `dim`."""
        strides = layout.strides_of(self)
        return strides if dim is None else self._at_dim("stride", strides, dim)

    @staticmethod
    def _at_dim(op: str, values: shapes.Shape, dim: int) -> int:
        if not values:
            raise IndexError(f"{op} got dim {dim}, but the tensor has no dimensions.")
        return values[shapes.wrap_dim(op, dim, len(values))]

    def dim(self) -> int:
        """Return the number of dimensions."""
        return self.ndim

    def numel(self) -> int:
        """Return the number of elements."""
        return int(self._array.size)

    ndimension, nelement = dim, numel

    def element_size(self) -> int:
        """Return the number of bytes in one element."""
        return self.dtype.itemsize

    def data_ptr(self) -> int:
        """Return the address of the first element. Tensors with the same one share memory."""
        return int(backend.metadata_view(self._shared_array()).ctypes.data)

    def is_floating_point(self) -> bool:
        """Return whether the dtype is float32 or float64."""
        return bool(self._array.dtype.kind == "f")

    # Autograd

    @property
    def requires_grad(self) -> bool:
        """Whether gradients are computed for this tensor. It can be changed only on a leaf."""
        return self._edge() is not None

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        if requires_grad == self.requires_grad:
            return
        if not self.is_leaf:
            raise RuntimeError("Only a leaf's requires_grad can be changed. Use detach().")
        if not self.is_floating_point():
            raise RuntimeError(f"Only floating-point tensors can require grad, not {self.dtype}.")
        self._view, self._node = None, Leaf(self) if requires_grad else None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor itself."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> AutogradNode | None:
        """The graph node of the op that made this tensor, or None for a leaf."""
        node = self._edge()
        return None if isinstance(node, Leaf) else node

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor, as is true of parameters and inputs."""
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        """The gradient that `backward` has accumulated for this tensor, or None."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise TypeError(f"grad must be a tensor or None, not {type_name(grad)}.")
            actual, expected = ((tuple(t.shape), t.dtype, str(t.device)) for t in (grad, self))
            if actual != expected:
                raise RuntimeError(f"grad must be like its tensor, {expected}, but is {actual}.")
        self._grad = grad

    def _clear_grad(self, set_to_none: bool) -> None:
        if set_to_none:
            self._grad = None
        elif self._grad is not None:
            self._grad = self._grad.detach() if self._grad.requires_grad else self._grad
            self._grad.zero_()

    @property
    def data(self) -> Tensor:
        """A tensor on the same memory that is hidden from autograd, even when it is written to."""
        self._version.extremes = None
        return self._alias(Version())

    @data.setter
    def data(self, values: Tensor) -> None:
        if not isinstance(values, Tensor):
            raise TypeError(f"data must be a tensor, not {type_name(values)}.")
        node = self._edge()
        if node is not None and not values.is_floating_point():
            raise RuntimeError(f"A tensor that requires grad cannot hold {values.dtype} data.")
        self._array, self._contiguous, self._view = values._shared_array(), values._contiguous, None
        self._version.extremes = values._version.extremes = None
        if isinstance(node, Leaf):
            node.shape, node.dtype = self._array.shape, self._array.dtype

    @traceable
    def detach(self) -> Tensor:
        """Return a tensor on the same memory, outside the graph. Autograd still notices writes."""
        return self._alias(self._version)

    def detach_(self) -> Self:
        """Cut this tensor off from the graph, which makes it a leaf that needs no gradient."""
        if self._view is not None and self._view.steps:
            raise RuntimeError("A view cannot be detached in place. Use detach().")
        self._view = self._node = None
        return self

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: backprop.Tensors | None = None,
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it depends on.

        Args:
            gradient: The weight of each element of this tensor. A single element needs none.
            retain_graph: Whether to keep the graph for another pass. By default, `create_graph`.
            create_graph: Whether to record the backward pass, for higher derivatives.
            inputs: If given, only these tensors receive gradients.
        """
        # By its public name, as in PyTorch, where tools wrap that to see each backward pass.
        engine.autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(grad)` whenever this tensor's gradient is computed. It may return a new one.

        Returns:
            A handle whose `remove()` unregisters the hook.
        """
        node = self._require_node("register_hook")
        if node.hooks is None:
            node.hooks = {}
        return RemovableHandle(node.hooks, hook)

    def retain_grad(self) -> None:
        """Make `backward` fill this tensor's `.grad`, even though it is not a leaf."""
        node = self._require_node("retain_grad")
        if not isinstance(node, Leaf):
            node.retained_by = weakref.ref(self)

    @property
    def retains_grad(self) -> bool:
        """Whether this tensor is not a leaf but keeps its gradient, after `retain_grad`."""
        node = self._edge()
        return node is not None and node.retained_by is not None

    def _require_node(self, op: str) -> AutogradNode:
        if (node := self._edge()) is None:
            raise RuntimeError(f"{op} needs a tensor that requires grad.")
        return node

    # Conversion to NumPy, DLPack and Python

    def numpy(self, *, force: bool = False) -> Array:
        """Return a NumPy array on the same memory. `force` first applies `detach().cpu()`."""
        if force:
            return self.detach().cpu().numpy()
        if self.is_cuda:
            raise TypeError(
                f"A tensor on {self.device} cannot be converted to NumPy. Call .cpu() first."
            )
        if self.requires_grad and mode.recording:
            raise RuntimeError(
                "Can't call numpy() on a tensor that requires grad. Use .detach().numpy()."
            )
        return self._shared_array().view()

    # NumPy hands `array * tensor` over to the operand with the higher priority.
    __array_priority__ = 1000

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype=dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if self.requires_grad:
            raise BufferError("A tensor that requires grad cannot be shared. Use detach().")
        self._version.extremes = None  # The other library's writes will go unnoticed.
        return self._shared_array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()  # type: ignore[no-any-return]

    def item(self) -> Any:
        """Return the tensor's only element as a Python number."""
        if self._array.size != 1:
            raise RuntimeError(
                f"A tensor with {self.numel()} elements cannot be converted to one number."
            )
        return self._array.item()

    def tolist(self) -> Any:
        """Return the elements as nested Python lists, or as a number if there are no dimensions."""
        return self._array.tolist()

    def __bool__(self) -> bool:
        if self._array.size != 1:
            raise RuntimeError(
                f"The truth of a tensor with {self.numel()} elements is ambiguous. "
                "Use .any() or .all()."
            )
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.is_floating_point() or self._array.size != 1:
            raise TypeError("Only an integer tensor with one element can be used as an index.")
        return int(self.item())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A 0-d tensor has no len().")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return printing.format_tensor(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.ndim == 0 else object.__format__(self, spec)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the host, so that unpickling checks for a GPU like any other use of one.
        array = backend.to_host(self._shared_array()).view()  # As in PyTorch, sharing is lost.
        stored = type(self), array, self.requires_grad, self.device
        return _rebuild, stored, self.__dict__ or None

    def __copy__(self) -> Tensor:
        duplicate = _rebuild(type(self), self.data._array, self.requires_grad, self.device)
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        if not self.is_leaf:
            raise RuntimeError("Only a leaf tensor can be deep-copied. Use detach().clone().")
        duplicate = _rebuild(type(self), self._copy_array(memo), self.requires_grad, self.device)
        duplicate._contiguous = self._contiguous
        duplicate._version = memo.setdefault(id(self._version), duplicate._version)
        memo[id(self)] = duplicate
        duplicate.__dict__.update(copy.deepcopy(self.__dict__, memo))
        duplicate._grad = copy.deepcopy(self._grad, memo)
        return duplicate

    def _copy_array(self, memo: dict[int, Any]) -> Array:
        if self._contiguous and not self._array.flags.c_contiguous:  # So it has no alias.
            return self._array.copy(order="K")
        return storage.deep_copy(self._array, memo)


def _rebuild(
    tensor_class: type[Tensor], array: Array, requires_grad: bool, device: backend.device
) -> Tensor:
    tensor = object.__new__(tensor_class)
    tensor._take_over(creation.wrap_strided(array).to(device))
    tensor._grad = None
    return tensor.requires_grad_(requires_grad)
