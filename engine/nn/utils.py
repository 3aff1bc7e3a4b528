"""Gradient clipping, under the name that PyTorch gives this module."""

from collections.abc import Iterable

from engine._tensor import Tensor
from engine.autograd import no_grad
from engine.ops.assembly import stack
from engine.ops.creation import zeros

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [each.grad for each in listed if each.grad is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink the gradients, as one long vector, to at most `max_norm`. Returns its norm before."""
    grads, order = _gradients(parameters), float(norm_type)
    if not grads:
        return zeros(())
    with no_grad():
        total = stack([grad.norm(order).to(grads[0].device) for grad in grads]).norm(order)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(
                f"clip_grad_norm_ cannot clip gradients whose norm is non-finite ({total.item()}). "
                "Find its cause with autograd.detect_anomaly()."
            )
        # Multiplying by 1 costs less than waiting for a GPU to say that there is nothing to do.
        factor = (max_norm / (total + 1e-6)).clamp(max=1)
        for grad in grads:
            grad.mul_(factor.to(grad.device))
    return total


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Limit every element of the gradients to ±`clip_value`."""
    with no_grad():
        for grad in _gradients(parameters):
            grad.clamp_(-clip_value, clip_value)
