"""Adamax: Adam with the largest recent gradient in place of the root mean square."""

from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    add_weight_decay,
    check_not_negative,
    checked_betas,
    count_step,
    optional_setting,
    signed_gradient,
    state_buffer,
    switches,
)


class Adamax(Optimizer):
    """Adamax: momentum, with each weight's step scaled by its largest recent gradient.

    At step t, with g = gradient + weight_decay · w:

        m ← β₁ · m + (1 − β₁) · g
        u ← max(β₂ · u, |g| + eps)
        w ← w − lr · m / ((1 − β₁ᵗ) · u)

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        betas: (β₁, β₂), the decay factors of m and u.
        eps: Added to the denominator, to avoid dividing by zero.
        weight_decay: The strength of an L2 penalty.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach: Accepted and ignored. It chooses among PyTorch's implementations.
        capturable, differentiable: Must be False.
    """

    _buffers = ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        numbers = {"lr": lr, "eps": eps, "weight_decay": weight_decay}
        check_not_negative(**numbers)
        flags = switches(foreach, maximize, capturable, differentiable)
        super().__init__(params, numbers | {"betas": checked_betas(betas)} | flags)

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        step, (beta1, beta2) = count_step(state), map(float, group["betas"])
        _adamax(
            weight, signed_gradient(grad, group),
            state_buffer(state, "exp_avg", weight), state_buffer(state, "exp_inf", weight),
            optional_setting(group, "weight_decay"), beta1, beta2,
            float(group["lr"]) / (1 - beta1**step), float(group["eps"]),
        )  # fmt: skip


@one_kernel
def _adamax(
    xp: ArrayModule, weight: Array, grad: Array, exp_avg: Array, exp_inf: Array,
    decay: float | None, beta1: float, beta2: float, step_size: float, eps: float,
) -> None:  # fmt: skip
    grad = add_weight_decay(grad, weight, decay)
    exp_avg += (1 - beta1) * (grad - exp_avg)
    xp.maximum(beta2 * exp_inf, xp.abs(grad) + eps, out=exp_inf)
    weight -= step_size * exp_avg / exp_inf
