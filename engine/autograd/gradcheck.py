"""Checking derivatives against finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import engine
from engine import backend
from engine.autograd.backprop import grad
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
    args = _as_tuple(inputs)
    variables = {index: arg for index, arg in enumerate(args) if _is_differentiable(arg)}
    if not variables:
        raise ValueError("gradcheck needs at least one input that requires grad.")
    for index, variable in variables.items():
        if variable.dtype is not engine.float64:
            warnings.warn(
                f"Input {index} is not float64, so gradcheck will likely fail.", stacklevel=2
            )
        analytical = _analytical_jacobian(_outputs(func, args), variable)
        numerical = _numerical_jacobian(lambda: _outputs(func, args), variable, eps).reshape(
            analytical.shape
        )
        mismatches = np.argwhere(~np.isclose(analytical, numerical, rtol, atol))
        if mismatches.size and raise_exception:
            row, column = mismatches[0]
            raise GradcheckError(
                f"Jacobian mismatch for element {column} of the outputs with respect to element "
                f"{row} of input {index}: autograd gives {analytical[row, column]:.8g}, but finite "
                f"differences give {numerical[row, column]:.8g}."
            )
        if mismatches.size:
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
    args = _as_tuple(inputs)
    if grad_outputs is None:
        generator = engine.Generator()
        outputs = filter(_is_differentiable, _outputs(func, args))
        grad_outputs = [engine.randn_like(y, generator=generator).requires_grad_() for y in outputs]

    def backward(*values: Any) -> tuple[Tensor, ...]:
        given, output_grads = values[: len(args)], values[len(args) :]
        outputs = list(filter(_is_differentiable, _outputs(func, given)))
        variables = list(filter(_is_differentiable, given))
        return grad(outputs, variables, output_grads, create_graph=True, materialize_grads=True)

    return gradcheck(backward, args + _as_tuple(grad_outputs), **settings)


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _is_differentiable(value: Any) -> bool:
    return isinstance(value, engine.Tensor) and value.requires_grad


def _outputs(func: Callable[..., Any], args: Sequence[Any]) -> list[Tensor]:
    results = _as_tuple(func(*args))
    return [
        result
        for result in results
        if isinstance(result, engine.Tensor) and result.is_floating_point()
    ]


def _flatten(tensors: Sequence[Tensor]) -> Array:
    return np.concatenate([[], *(backend.to_host(tensor._array).ravel() for tensor in tensors)])


def _analytical_jacobian(outputs: Sequence[Tensor], variable: Tensor) -> Array:
    """Autograd's Jacobian: a row per element of the variable, a column per output element."""
    columns = []
    for output in outputs:
        for element in output.flatten():
            grads = [engine.zeros_like(variable)]
            if element.requires_grad:
                grads = list(grad(element, variable, retain_graph=True, materialize_grads=True))
            columns.append(_flatten(grads))
    return np.array(columns).reshape(len(columns), variable.numel()).T


def _numerical_jacobian(run: Callable[[], Sequence[Tensor]], variable: Tensor, eps: float) -> Array:
    # Perturbed in place, so that a function which reads the tensor from elsewhere sees it too.
    values, rows = variable._shared_array(), []
    for position in np.ndindex(values.shape):
        original = values[position].copy()
        try:
            values[position] = original + eps
            above = _flatten(run())
            values[position] = original - eps
            rows.append((above - _flatten(run())) / (2 * eps))
        finally:
            values[position] = original
    return np.array(rows)
