"""RAdam: Adam with a warm-up built in."""

import math

from engine.backend import Array
from engine.optim.adam import adam_update
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    check_not_negative,
    checked_betas,
    count_step,
    switches,
)


class RAdam(Optimizer):
    """Rectified Adam: it trusts the average of squared gradients only as that gathers samples.

    At step t, with m̂ and v as in `Adam`, ρ is the number of samples that v in effect holds:

        ρ∞ = 2 / (1 − β₂) − 1       ρ = ρ∞ − 2 · t · β₂ᵗ / (1 − β₂ᵗ)
        r² = (ρ − 4) · (ρ − 2) · ρ∞ / ((ρ∞ − 4) · (ρ∞ − 2) · ρ)
        w ← w − lr · m̂                                   while ρ ≤ 5
        w ← w − lr · m̂ · r · √(1 − β₂ᵗ) / (√v + eps)     afterwards

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        betas: (β₁, β₂), the decay factors of the two moving averages.
        eps: Added to the denominator, to avoid dividing by zero.
        weight_decay: The strength of an L2 penalty.
        decoupled_weight_decay: Whether to apply the decay as `AdamW` does.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach: Accepted and ignored. It chooses among PyTorch's implementations.
        capturable, differentiable: Must be False.
    """

    _buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        numbers = {"lr": lr, "eps": eps, "weight_decay": weight_decay}
        check_not_negative(**numbers)
        rest = {"betas": checked_betas(betas), "decoupled_weight_decay": decoupled_weight_decay}
        flags = switches(foreach, maximize, capturable, differentiable)
        super().__init__(params, numbers | rest | flags)

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        step, (beta1, beta2) = count_step(state), map(float, group["betas"])
        step_size = float(group["lr"]) / (1 - beta1**step)
        limit = 2 / (1 - beta2) - 1
        rho = limit - 2 * step * beta2**step / (1 - beta2**step)
        if rho > 5:
            r_squared = (rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho)
            step_size *= math.sqrt(r_squared * (1 - beta2**step))
        adam_update(weight, grad, state, group, step_size, 1.0 if rho > 5 else None)
