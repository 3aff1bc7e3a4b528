"""Adadelta: each weight's step is scaled by the ratio of its recent steps to its gradients."""

from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    add_weight_decay,
    check_not_negative,
    count_step,
    optional_setting,
    signed_gradient,
    state_buffer,
    switches,
)


class Adadelta(Optimizer):
    """Adadelta: a weight's step is scaled by the size of its recent steps over its gradients'.

        g = gradient + weight_decay · w
        v ← rho · v + (1 − rho) · g²
        Δ = g · √(u + eps) / √(v + eps)
        u ← rho · u + (1 − rho) · Δ²
        w ← w − lr · Δ

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        rho: The decay factor of the moving averages u and v.
        eps: Added under both roots. It sets the size of the first steps.
        weight_decay: The strength of an L2 penalty.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach: Accepted and ignored. It chooses among PyTorch's implementations.
        capturable, differentiable: Must be False.
    """

    _buffers = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        numbers = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        check_not_negative(**numbers)
        if rho > 1:
            raise ValueError(f"rho must be between 0 and 1, not {rho}.")
        super().__init__(params, numbers | switches(foreach, maximize, capturable, differentiable))

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        count_step(state)
        averages = (state_buffer(state, name, weight) for name in ("square_avg", "acc_delta"))
        numbers = (float(group[name]) for name in ("lr", "rho", "eps"))
        decay = optional_setting(group, "weight_decay")
        _adadelta(weight, signed_gradient(grad, group), *averages, decay, *numbers)


@one_kernel
def _adadelta(
    xp: ArrayModule, weight: Array, grad: Array, square_avg: Array, acc_delta: Array,
    decay: float | None, lr: float, rho: float, eps: float,
) -> None:  # fmt: skip
    grad = add_weight_decay(grad, weight, decay)
    square_avg *= rho
    square_avg += (1 - rho) * grad * grad
    delta = xp.sqrt(acc_delta + eps)
    delta /= xp.sqrt(square_avg + eps)
    delta *= grad
    acc_delta *= rho
    acc_delta += (1 - rho) * delta * delta
    weight -= lr * delta
