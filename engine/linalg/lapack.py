"""Calling NumPy's LAPACK on tensors. Matrices on a GPU are copied to the host and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine._tensor import Tensor
from engine.ops.creation import eye, from_new_array
from engine.ops.products import check_same_dtype
from engine.ops.reduction import require_floating


class LinAlgError(RuntimeError):
    """Raised for a matrix that is singular, not positive definite, or cannot be decomposed."""


def require_matrices(op: str, a: Tensor, square: bool = True) -> Tensor:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise RuntimeError(f"linalg.{op} needs {kind} but got shape {tuple(a.shape)}.")
    return require_floating(f"linalg.{op}", a)


def identity_like(a: Tensor) -> Tensor:
    return eye(a.shape[-1], dtype=a.dtype, device=a.device)


def run(op: str, routine: Callable[..., Any], *inputs: Tensor, **settings: Any) -> Any:
    """The result of a NumPy routine as a tensor like the first input, or a tuple of them."""
    arrays, first = [x.numpy(force=True) for x in inputs], inputs[0]
    try:
        with np.errstate(all="ignore"):
            check_same_dtype(*arrays)
            result = routine(*arrays, **settings)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg has no result: {str(error).lower()}.") from None
    except ValueError as error:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise RuntimeError(f"linalg.{op} cannot take {shapes}: {error}") from None

    def convert(array: Any) -> Tensor:
        return from_new_array(np.array(array, order="C"), first.dtype, device=first.device)

    return tuple(map(convert, result)) if isinstance(result, tuple) else convert(result)
