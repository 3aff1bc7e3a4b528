"""`Function`: a differentiable operation written by the user, in PyTorch's `ctx` style."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

import engine
from engine import dtypes, shapes
from engine.autograd import anomaly
from engine.autograd.graph import AutogradNode, Gradients, Saved, freed_graph_error, restore, save
from engine.autograd.mode import mode, no_grad
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """The `ctx` of a `Function`, which carries values from `forward` to `backward`.

    Any attribute may be set on it. `needs_input_grad` says which arguments need a gradient.
    """

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Tensor | None, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which reads them as `saved_tensors`."""
        if not all(tensor is None or isinstance(tensor, engine.Tensor) for tensor in tensors):
            raise TypeError("save_for_backward takes tensors. Keep other values as ctx.name = ….")
        self.saved_tensors = tensors

    @property
    def saved_variables(self) -> tuple[Tensor | None, ...]:
        """The name for `saved_tensors` in older tutorials."""
        return self.saved_tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Declare that these outputs have no gradient."""
        self._non_differentiable = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """Set whether an output that received no gradient is given zeros (the default) or None."""
        self._materialize = value


class Function:
    """The base class for an operation with a hand-written derivative.

    A subclass defines two static methods, and is used through `apply`. `forward(ctx, *args)`
    computes the outputs. `backward(ctx, *grads)` takes a gradient for each output, and returns one
    for each argument. If it also defines `setup_context(ctx, args, output)`, `forward` takes no
    `ctx`.
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]
    setup_context: ClassVar[Callable[..., None] | None] = None

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward` on the arguments, and record the call if any of them requires grad."""
        edges = [arg._edge() if isinstance(arg, engine.Tensor) else None for arg in args]
        ctx = FunctionCtx(tuple(edge is not None for edge in edges))
        versions = [arg._version.count for arg in args if isinstance(arg, engine.Tensor)]
        with no_grad():
            if cls.setup_context is None:
                returned = cls.forward(ctx, *args)
            else:
                returned = cls.forward(*args)
                cls.setup_context(ctx, args, returned)
        if not (mode.recording and any(edges)):
            return returned
        tensors = (arg for arg in args if isinstance(arg, engine.Tensor))
        if any(t._edge() and t._version.count != v for t, v in zip(tensors, versions, strict=True)):
            raise RuntimeError(f"{cls.__name__}.forward changed an input in place. clone() it.")
        outputs = returned if isinstance(returned, tuple) else (returned,)
        results = _CallNode(cls, ctx, edges).record(args, outputs)
        return results if isinstance(returned, tuple) else results[0]


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `Function`'s `backward` as one that autograd cannot follow, such as NumPy code.

    It then runs under `no_grad`, and a backward pass through its results raises.
    """

    @functools.wraps(backward)
    def wrapper(ctx: FunctionCtx, *grads: Tensor | None) -> Any:
        with no_grad():
            returned = backward(ctx, *grads)
        return _NotTwice.apply(returned, *grads)

    return wrapper


class _NotTwice(Function):
    """Ties the results of a `once_differentiable` backward to its arguments, in order to raise."""

    @staticmethod
    def forward(ctx: FunctionCtx, returned: Any, *grads: Tensor | None) -> Any:
        return tuple(returned) if isinstance(returned, list) else returned

    @staticmethod
    def backward(ctx: FunctionCtx, *grads: Tensor) -> None:
        raise RuntimeError(
            "Trying to differentiate twice a function that was marked with @once_differentiable."
        )


@dataclass
class _OutputGradients:
    """The gradients of some of a call's outputs, which travel to its node as one value."""

    grads: dict[int, Tensor]
    _array: ClassVar[Array] = np.empty(0)
    """A stand-in, which the backward pass compares with the call node's shape and dtype."""

    def __add__(self, other: _OutputGradients) -> _OutputGradients:
        grads = dict(self.grads)
        for index, grad in other.grads.items():
            grads[index] = grads[index] + grad if index in grads else grad
        return _OutputGradients(grads)


class _OutputNode(AutogradNode):
    """The node of one output. Every node has a single result, so an edge can be just a node."""

    def __init__(self, call: _CallNode, index: int, tensor: Tensor) -> None:
        self.edges, self.index, self._name = (call,), index, call.name()
        self.record_metadata(tensor._array)

    def backward(self, grad: Tensor) -> Any:
        return _OutputGradients({self.index: grad})

    def name(self) -> str:
        return self._name

    @property
    def next_functions(self) -> tuple[tuple[AutogradNode | None, int], ...]:
        assert self.edges[0] is not None
        return self.edges[0].next_functions


class _CallNode(AutogradNode):
    """The node of one `Function.apply`. It runs the user's `backward`."""

    def __init__(
        self, function: type[Function], ctx: FunctionCtx, edges: list[AutogradNode | None]
    ):
        self.function, self.ctx, self.edges = function, ctx, edges
        self.record_metadata(_OutputGradients._array)
        self.output_specs: list[dict[str, Any] | None] = []
        self.results: dict[int, weakref.ref[AutogradNode]] = {}
        self.saved: list[Saved | None] | None = None
        self.origins: list[AutogradNode | int | None] = []
        """The node of each saved tensor, or its index if it is one of the outputs."""

    def record(self, args: tuple[Any, ...], outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        results, output_indices = list(outputs), {}
        for index, output in enumerate(outputs):
            if not isinstance(output, engine.Tensor):
                self.output_specs.append(None)
                continue
            self.output_specs.append(
                {"size": output.shape, "dtype": output.dtype, "device": output.device}
            )
            # An output may alias an input. A write to it could not be traced to that input.
            aliased = any(
                isinstance(a, engine.Tensor) and a._version is output._version for a in args
            )
            results[index] = result = output.detach().clone() if aliased else output.detach()
            if output.is_floating_point() and not any(
                output is c for c in self.ctx._non_differentiable
            ):
                result._node = _OutputNode(self, index, output)
                self.results[index] = weakref.ref(result._node)
                if not any(output is arg for arg in args):
                    output_indices[id(output)] = index
        kept = self.ctx.saved_tensors
        self.saved = [None if x is None else save(x) for x in kept]
        self.origins = [None if x is None else output_indices.get(id(x), x._edge()) for x in kept]
        self.ctx.saved_tensors = self.ctx._non_differentiable = ()
        if anomaly.enabled:
            arrays = ([getattr(x, "_array", None) for x in values] for values in (args, outputs))
            anomaly.record_origin(self, self.function.__name__, *arrays)
        return tuple(results)

    def backward(self, grad: Any) -> Gradients:
        if self.saved is None:
            raise freed_graph_error(self)
        grads = [grad.grads.get(index) for index in range(len(self.output_specs))]
        if self.ctx._materialize:
            pairs = zip(grads, self.output_specs, strict=True)
            grads = [engine.zeros(**spec) if g is None and spec else g for g, spec in pairs]
        self.ctx.saved_tensors = tuple(map(self._restore, self.saved, self.origins))
        try:
            returned = self.function.backward(self.ctx, *grads)
        finally:
            self.ctx.saved_tensors = ()
        return self._check_gradients(
            tuple(returned) if isinstance(returned, tuple | list) else (returned,)
        )

    def _restore(self, saved: Saved | None, origin: AutogradNode | int | None) -> Tensor | None:
        if saved is None:
            return None
        if not isinstance(origin, int):
            return restore(saved, origin, self)
        tensor = restore(saved, self.results[origin](), self)
        tensor._node = tensor._node or _OutputNode(self, origin, tensor)
        return tensor

    def _check_gradients(self, grads: tuple[Any, ...]) -> tuple[Tensor | None, ...]:
        name, count = f"{self.function.__name__}.backward", len(self.edges)
        if len(grads) < count or any(extra is not None for extra in grads[count:]):
            raise RuntimeError(
                f"{name} returned {len(grads)} gradients for {count} inputs. Return one for each "
                "argument of forward, with None for those that need none."
            )
        for index, (edge, grad) in enumerate(zip(self.edges, grads, strict=False)):
            if edge is None or grad is None:
                continue
            if not isinstance(grad, engine.Tensor):
                raise TypeError(f"{name} must return tensors, not {type(grad).__name__}.")
            if not shapes.broadcasts_to(edge.shape, grad.shape):
                raise RuntimeError(
                    f"{name} returned a gradient of shape {tuple(grad.shape)} for input {index}, "
                    f"which is {dtypes.from_numpy(edge.dtype)} of shape {edge.shape}."
                )
        return grads

    def release(self) -> None:
        self.saved = None if self.saved else self.saved

    def name(self) -> str:
        return f"{self.function.__name__}Backward"
