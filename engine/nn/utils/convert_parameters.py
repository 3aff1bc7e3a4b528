"""All of a model's parameters as one vector, and back."""

from collections.abc import Iterable

from engine._tensor import Tensor
from engine.ops.assembly import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Flatten the parameters and join them into one vector. Gradients flow back through it."""
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Undo `parameters_to_vector`: give each parameter its stretch of `vec`, on the same memory."""
    listed = list(parameters)
    if len(vec) < (count := sum(parameter.numel() for parameter in listed)):
        raise RuntimeError(f"vector_to_parameters needs {count} values but got {len(vec)}.")
    start = 0
    for parameter in listed:
        parameter.data = vec[start : start + parameter.numel()].view_as(parameter).data
        start += parameter.numel()
