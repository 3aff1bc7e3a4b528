"""The derivatives of a function at a point: Jacobians, Hessians, and their products with vectors.

All of them come from the backward pass, which multiplies a vector by the Jacobian from the left.
A Hessian is the Jacobian of the gradient.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import engine
from engine._tensor import Tensor
from engine.autograd import backprop
from engine.autograd.mode import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Func: TypeAlias = Callable[..., Any]
Tensors: TypeAlias = Tensor | tuple[Tensor, ...]
Strategy: TypeAlias = Literal["reverse-mode", "forward-mode"]


def jacobian(
    func: Func,
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: Strategy = "reverse-mode",
) -> Any:
    """Return the derivative of each element of `func(*inputs)` by each element of the inputs.

    It takes one backward pass for each element of the output.

    Args:
        func: A function from tensors to a tensor or a tuple of tensors.
        inputs: The point: a tensor, or a tuple of them.
        create_graph: Whether the result can be differentiated in turn.
        strict: Whether an output that does not depend on an input raises, instead of giving zeros.
        vectorize, strategy: Accepted and ignored. They choose among PyTorch's implementations.

    Shape:
        (*output.shape, *input.shape). With tuples, `result[i][j]` is for output i and input j.
    """
    return _Call("jacobian", func, inputs, create_graph, strict).jacobian()


def hessian(
    func: Func,
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: Strategy = "reverse-mode",
) -> Any:
    """Return the second derivatives of a function that gives one number. See `jacobian`.

    Shape:
        (*input.shape, *input.shape). With a tuple, `result[i][j]` is for inputs i and j.
    """
    return _Call("hessian", func, inputs, create_graph, strict, of_gradient=True).jacobian()


def vjp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and vᵀ · J, where J is the Jacobian there. See `jacobian`.

    `v` is shaped like the output, and may be left out if that is one number. The product is shaped
    like the inputs.
    """
    return _Call("vjp", func, inputs, create_graph, strict).vector_times_jacobian(v)


def jvp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and J · v, its derivative along `v`. See `jacobian`.

    `v` is shaped like the inputs, and may be left out if they are one number. The product is shaped
    like the output.
    """
    return _Call("jvp", func, inputs, create_graph, strict).jacobian_times_vector(v)


def vhp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return `func(*inputs)`, which is one number, and vᵀ · H, where H is the `hessian` there.

    `v` and the product are shaped like the inputs.
    """
    call = _Call("vhp", func, inputs, create_graph, strict, of_gradient=True)
    return call.vector_times_jacobian(v)


def hvp(
    func: Func,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return `func(*inputs)`, which is one number, and H · v, where H is the `hessian` there.

    `v` and the product are shaped like the inputs. For a smooth function, H is symmetric, and `vhp`
    gives the same with one backward pass fewer.
    """
    call = _Call("hvp", func, inputs, create_graph, strict, of_gradient=True)
    return call.jacobian_times_vector(v)


class _Call:
    """One recorded call of a function. With `of_gradient`, its outputs are the gradients."""

    @enable_grad()
    def __init__(
        self,
        name: str,
        func: Func,
        inputs: Tensors,
        create_graph: bool,
        strict: bool,
        of_gradient: bool = False,
    ) -> None:
        self.name, self.create_graph, self.strict = name, create_graph, strict
        # New tensors, so that an input that is given twice, or that `func` also reaches by itself,
        # counts only in its own place.
        self.inputs = [
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in self._as_tuple(inputs, "the inputs")
        ]
        returned = func(*self.inputs)
        self.outputs: Sequence[Tensor] = self._as_tuple(returned, "the function's result")
        self.like_inputs = functools.partial(self._pack, isinstance(inputs, tuple))
        self.like_outputs = functools.partial(self._pack, isinstance(returned, tuple))
        self.value = self.like_outputs(self.outputs)
        if of_gradient:
            if isinstance(returned, tuple) or returned.numel() != 1:
                raise RuntimeError(f"{name} needs a function that gives one number. Use sum().")
            self.outputs = self._backward([returned], self.inputs, [None], record=True)
            self.like_outputs = self.like_inputs

    @enable_grad()
    def jacobian(self) -> Any:
        blocks = []
        for output in self.outputs:
            rows = [self._backward([y], self.inputs, [None]) for y in output.reshape(-1)]
            blocks.append([
                (engine.stack([row[j] for row in rows]) if rows else x.new_zeros(0)).reshape(
                    (*output.shape, *x.shape)
                )
                for j, x in enumerate(self.inputs)
            ])  # fmt: skip
        return self.like_outputs([self.like_inputs(block) for block in blocks])

    def vector_times_jacobian(self, v: Tensors | None) -> tuple[Any, Any]:
        product = self._backward(self.outputs, self.inputs, self._vector(v, self.outputs))
        return self.value, self.like_inputs(product)

    def jacobian_times_vector(self, v: Tensors | None) -> tuple[Any, Any]:
        # uᵀ · J is linear in u, with Jᵀ as its Jacobian. So a backward pass through it gives J · v.
        u = [engine.zeros_like(y, requires_grad=y.is_floating_point()) for y in self.outputs]
        pulled_back = self._backward(self.outputs, self.inputs, u, record=True)
        product = self._backward(pulled_back, u, self._vector(v, self.inputs))
        return self.value, self.like_outputs(product)

    def _backward(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        weights: Sequence[Tensor | None],
        record: bool = False,
    ) -> list[Tensor]:
        """One backward pass, which gives zeros for an input that no output depends on."""
        pairs = [(y, w) for y, w in zip(outputs, weights, strict=True) if y.requires_grad]
        wanted = [x for x in inputs if x.requires_grad]
        record = record or self.create_graph
        found = backprop.grad(
            [y for y, _ in pairs], wanted, [w for _, w in pairs], True, record, allow_unused=True
        )
        grads = {x: grad for x, grad in zip(wanted, found, strict=True) if grad is not None}
        is_constant = record and not all(grad.requires_grad for grad in grads.values())
        if self.strict and (len(pairs) < len(outputs) or len(grads) < len(inputs) or is_constant):
            raise RuntimeError(
                f"{self.name} found an output or a derivative that is independent of an input. "
                "Pass strict=False to allow that."
            )
        return [grads[x] if x in grads else engine.zeros_like(x) for x in inputs]

    def _vector(self, v: Tensors | None, like: Sequence[Tensor]) -> Sequence[Tensor]:
        expected = [tuple(x.shape) for x in like]
        if v is None and len(like) == 1 and like[0].numel() == 1:
            return [engine.ones_like(like[0])]
        parts = () if v is None else self._as_tuple(v, "v")
        if (got := [tuple(part.shape) for part in parts]) != expected:
            raise RuntimeError(f"{self.name} needs v with shapes {expected} but got {got or None}.")
        return parts

    def _as_tuple(self, value: Any, what: str) -> tuple[Tensor, ...]:
        parts = value if isinstance(value, tuple) else (value,)
        for part in parts:
            if not isinstance(part, Tensor):
                raise TypeError(
                    f"{self.name} needs a tensor or a tuple of tensors as {what}, but got "
                    f"{type(part).__name__}."
                )
        return parts

    def _pack(self, is_tuple: bool, parts: Sequence[Any]) -> Any:
        """Give results the form that the user's own values had."""
        if not self.create_graph:
            parts = [part.detach() if isinstance(part, Tensor) else part for part in parts]
        return tuple(parts) if is_tuple else parts[0]
