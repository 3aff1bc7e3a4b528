"""The recorded graph: nodes, the edges between them, and the values that they keep.

Note [No cycles]. A tensor points at its node, and a node at the nodes of its inputs. Nothing
points back at a tensor: a node keeps arrays (`Saved`), and a leaf's node only a weak reference.
So dropping a result frees its whole graph at once, without the cycle collector.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import engine
from engine import dtypes
from engine.backend import Array
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor

Gradients: TypeAlias = "Tensor | tuple[Tensor | None, ...]"
"""What `backward` returns: a gradient for each input, or the only input's."""

_new = object.__new__
ranks = itertools.count(0, -1)


class Version:
    """The version counter of one block of memory: it counts writes. All aliases share one."""

    count = 0
    extremes: tuple[int, tuple[int, ...]] | None = None
    """A count, and the range of the values at that count. See Note [Known ranges]."""


def wrap(array: Array, version: Version | None = None) -> Tensor:
    """A tensor that has no history and looks contiguous. See Note [Private layouts]."""
    tensor = _new(engine.Tensor)
    tensor._array = array
    tensor._version = version or Version()
    tensor._node = tensor._view = tensor._grad = None
    tensor._contiguous = True
    return tensor


def tensors_in(value: Any) -> Iterator[Tensor]:
    """The tensors in a function's arguments or result, however deep in lists, tuples and dicts."""
    if isinstance(value, engine.Tensor):
        yield value
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


class AutogradNode:
    """One recorded operation, seen as `tensor.grad_fn`. It maps its gradient to its inputs'."""

    edges: Sequence[AutogradNode | None] = ()
    """For each input, the node that its gradient goes to, or None if it needs none."""
    hooks: dict[object, Callable[[Tensor], Tensor | None]] | None = None
    """Called with this node's finished gradient, which they may replace."""
    retained_by: weakref.ref[Tensor] | None = None
    """The tensor whose `.grad` keeps this node's gradient, after `retain_grad`."""
    owns_gradients: ClassVar[bool] = False
    """Whether `backward` returns only new, separate arrays, which a leaf may keep uncopied."""

    def record_metadata(self, result: Array) -> None:
        """Record the shape and dtype of this node's gradient, and when the node was made."""
        self.shape: Shape = result.shape
        self.dtype = result.dtype
        # Later nodes have lower ranks, so the backward pass visits nodes by rising rank.
        self.rank = next(ranks)

    def backward(self, grad: Tensor) -> Gradients:
        """Turn the gradient of this node's result into a gradient for each input."""
        raise NotImplementedError

    def needs(self, index: int) -> bool:
        """Whether input `index` needs a gradient."""
        return self.edges[index] is not None

    def match_gradient(self, grad: Tensor) -> Tensor:
        """Undo broadcasting and promotion, so that no op's `backward` has to."""
        if grad._array.shape != self.shape:
            grad = grad.sum_to_size(self.shape)
        if grad._array.dtype != self.dtype:
            grad = grad.to(dtypes.from_numpy(self.dtype))
        return grad

    def release(self) -> None:
        """Drop what was kept for `backward`."""

    def name(self) -> str:
        return f"{type(self).__name__}Backward0"

    @property
    def next_functions(self) -> tuple[tuple[AutogradNode | None, int], ...]:
        return tuple((edge, 0) for edge in self.edges)

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


class Leaf(AutogradNode):
    """Where gradients end: the node of a tensor that requires grad but was not computed."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = weakref.ref(tensor)
        self.record_metadata(tensor._array)

    @property
    def variable(self) -> Tensor | None:
        return self.tensor()

    def name(self) -> str:
        return "AccumulateGrad"


def ancestors(nodes: Iterable[AutogradNode]) -> list[AutogradNode]:
    """These nodes and all that they depend on, oldest first."""
    visited = set(frontier := list(nodes))
    while frontier:
        new = {edge for edge in frontier.pop().edges if edge is not None} - visited
        visited |= new
        frontier += new
    return sorted(visited, key=lambda node: -node.rank)


Saved: TypeAlias = tuple[Array, Version, int]
"""An array kept for `backward`, its memory's version counter, and the count when it was kept."""


def save(tensor: Tensor) -> Saved:
    version = tensor._version
    return tensor._array, version, version.count


def unpack_array(saved: Saved, consumer: AutogradNode) -> Array:
    """Return a saved array, or raise if it has been written to since it was saved."""
    array, version, count = saved
    if version.count != count:
        raise RuntimeError(
            f"A tensor of shape {array.shape} that {consumer.name()} needs was modified by an "
            f"inplace operation (it is at version {version.count}, not {count}). Use the form "
            "without an underscore, clone() the tensor before changing it, or call backward() "
            "first."
        )
    return array


def restore(saved: Saved, node: AutogradNode | None, consumer: AutogradNode) -> Tensor:
    """Rebuild a saved tensor, with `node` as its graph node."""
    tensor = wrap(unpack_array(saved, consumer), saved[1])
    tensor._node = node
    return tensor


def freed_graph_error(node: AutogradNode) -> RuntimeError:
    return RuntimeError(
        f"Trying to backward through the graph a second time: {node.name()} has freed its saved "
        "values. Run the forward pass again, or pass retain_graph=True to the first backward()."
    )


class RemovableHandle:
    """The handle of a registered hook. `remove()` unregisters it, as does leaving a `with`."""

    def __init__(self, hooks: dict[object, Any], hook: object) -> None:
        self._hooks, self._key = hooks, object()
        hooks[self._key] = hook

    def remove(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
