"""Checking derivatives against finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import engine
from engine import backend
from engine.autograd.walk import grad
from engine.backend import Array

if TYPE_CHECKING:
    from engine import Tensor


class GradcheckError(RuntimeError):
    """A derivative from autograd differs from its finite-difference estimate."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Return whether autograd's Jacobian of `func` matches (f(x + eps) − f(x − eps)) / (2 · eps).

    Args:
        func: A function that returns a tensor or several.
        inputs: Its arguments. Each one that requires grad is checked, and should be float64.
        eps: The step of the finite differences.
        atol, rtol: An entry may differ from its estimate by atol + rtol · |estimate|.
        raise_exception: Whether a mismatch raises instead of returning False.
    """
    args = _tupled(inputs)
    variables = {at: each for at, each in enumerate(args) if _differentiable(each)}
    if not variables:
        raise ValueError("gradcheck needs at least one input that requires grad.")
    for at, variable in variables.items():
        if variable.dtype is not engine.float64:
            warnings.warn(
                f"Input {at} is not float64, so gradcheck will likely fail.", stacklevel=2
            )
        exact = _by_autograd(_outputs(func, args), variable)
        estimate = _by_differences(lambda: _outputs(func, args), variable, eps).reshape(exact.shape)
        wrong = np.argwhere(~np.isclose(exact, estimate, rtol, atol))
        if wrong.size and raise_exception:
            row, column = wrong[0]
            raise GradcheckError(
                f"Jacobian mismatch for element {column} of the outputs with respect to element "
                f"{row} of input {at}: autograd gives {exact[row, column]:.8g}, but finite "
                f"differences give {estimate[row, column]:.8g}."
            )
        if wrong.size:
            return False
    return True


def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **settings: Any
) -> bool:
    """Check the second derivatives of `func`, by running `gradcheck` on its backward pass.

    Args:
        func, inputs, settings: As for `gradcheck`.
        grad_outputs: The gradients to feed to the backward pass. By default, random ones.
    """
    args = _tupled(inputs)
    if grad_outputs is None:
        random = engine.Generator()
        outputs = filter(_differentiable, _outputs(func, args))
        grad_outputs = [engine.randn_like(y, generator=random).requires_grad_() for y in outputs]

    def backward(*values: Any) -> tuple[Tensor, ...]:
        given, seeds = values[: len(args)], values[len(args) :]
        outputs = list(filter(_differentiable, _outputs(func, given)))
        variables = list(filter(_differentiable, given))
        return grad(outputs, variables, seeds, create_graph=True, materialize_grads=True)

    return gradcheck(backward, args + _tupled(grad_outputs), **settings)


def _tupled(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _differentiable(value: Any) -> bool:
    return isinstance(value, engine.Tensor) and value.requires_grad


def _outputs(func: Callable[..., Any], args: Sequence[Any]) -> list[Tensor]:
    results = _tupled(func(*args))
    return [
        each for each in results if isinstance(each, engine.Tensor) and each.is_floating_point()
    ]


def _flat(tensors: Sequence[Tensor]) -> Array:
    return np.concatenate([[], *(backend.to_host(each._array).ravel() for each in tensors)])


def _by_autograd(outputs: Sequence[Tensor], variable: Tensor) -> Array:
    """A row for each element of the variable, and a column for each element of the outputs."""
    columns = []
    for output in outputs:
        for element in output.flatten():
            found = [engine.zeros_like(variable)]
            if element.requires_grad:
                found = list(grad(element, variable, retain_graph=True, materialize_grads=True))
            columns.append(_flat(found))
    return np.array(columns).reshape(len(columns), variable.numel()).T


def _by_differences(run: Callable[[], Sequence[Tensor]], variable: Tensor, eps: float) -> Array:
    # Nudged in place, so that a function which reads the tensor from elsewhere sees it too.
    values, rows = variable._shared_array(), []
    for position in np.ndindex(values.shape):
        original = values[position].copy()
        try:
            values[position] = original + eps
            above = _flat(run())
            values[position] = original - eps
            rows.append((above - _flat(run())) / (2 * eps))
        finally:
            values[position] = original
    return np.array(rows)
