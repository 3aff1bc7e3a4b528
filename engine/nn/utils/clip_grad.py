"""Gradient clipping."""

from collections.abc import Iterable

from engine import dtypes
from engine._tensor import Tensor
from engine.autograd import no_grad
from engine.foreach import are_on_gpu, clamp_, mul_, squared_distances
from engine.ops.assembly import stack
from engine.ops.creation import zeros


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [parameter.grad for parameter in listed if parameter.grad is not None]


def _total_norm(grads: list[Tensor], order: float) -> Tensor:
    if order == 2 and are_on_gpu(grads):
        squares = squared_distances([(grad, None) for grad in grads]).sum()
        return squares.to(dtypes.promote([grad.dtype for grad in grads])).sqrt()
    return stack([grad.norm(order).to(grads[0].device) for grad in grads]).norm(order)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients down, in place, so that together their norm is at most `max_norm`.

        grad ← grad · min(1, max_norm / (norm + 1e-6))

    Args:
        parameters: The tensors whose `.grad` is clipped. Those without one are skipped.
        max_norm: The limit on the norm of all gradients, taken as one long vector.
        norm_type: The p of the p-norm. It may be "inf".
        error_if_nonfinite: Whether an infinite or NaN norm raises, before anything is changed.
        foreach: Accepted and ignored.

    Returns:
        The norm before clipping.
    """
    grads, order = _gradients(parameters), float(norm_type)
    if not grads:
        return zeros(())
    with no_grad():
        total = _total_norm(grads, order)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(
                f"clip_grad_norm_ cannot clip gradients whose norm is non-finite ({total.item()}). "
                "Find its cause with autograd.detect_anomaly()."
            )
        # Multiplying by 1 costs less than waiting to learn from a GPU that no clipping is needed.
        mul_(grads, (max_norm / (total + 1e-6)).clamp(max=1))
    return total


clip_grad_norm = clip_grad_norm_  # Its name in early PyTorch.


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp every element of the parameters' gradients to ±`clip_value`, in place."""
    clamp_(_gradients(parameters), -clip_value, clip_value)
