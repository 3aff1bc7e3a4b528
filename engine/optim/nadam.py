"""NAdam: Adam with Nesterov's momentum."""

import math

from engine.backend import Array
from engine.optim.adam import adam_update
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    check_not_negative,
    checked_betas,
    count_step,
    host_number,
    switches,
)


class NAdam(Optimizer):
    """NAdam: Adam with Nesterov's momentum, which looks one step ahead.

    At step t, with g, m and v̂ as in `Adam`:

        μₜ = β₁ · (1 − ½ · 0.96^(t · momentum_decay))
        m̂ = μₜ₊₁ · m / (1 − μ₁ ⋯ μₜ₊₁) + (1 − μₜ) · g / (1 − μ₁ ⋯ μₜ)
        w ← w − lr · m̂ / (√v̂ + eps)

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        betas: (β₁, β₂), the decay factors of the two moving averages.
        eps: Added to the denominator, to avoid dividing by zero.
        weight_decay: The strength of an L2 penalty.
        momentum_decay: How quickly μ rises from β₁ / 2 to β₁.
        decoupled_weight_decay: Whether to apply the decay as `AdamW` does.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach: Accepted and ignored. It chooses among PyTorch's implementations.
        capturable, differentiable: Must be False.
    """

    _buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        numbers = {
            "lr": lr,
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum_decay": momentum_decay,
        }
        check_not_negative(**numbers)
        rest = {"betas": checked_betas(betas), "decoupled_weight_decay": decoupled_weight_decay}
        flags = switches(foreach, maximize, capturable, differentiable)
        super().__init__(params, numbers | rest | flags)

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        step, (beta1, beta2) = count_step(state), map(float, group["betas"])
        lr, rate = float(group["lr"]), float(group["momentum_decay"])
        mu, next_mu = (beta1 * (1 - 0.5 * 0.96 ** (t * rate)) for t in (step, step + 1))
        mu_product = host_number(state, "mu_product", 1)
        mu_product *= mu
        step_size = lr * next_mu / (1 - mu_product.item() * next_mu)
        grad_step_size = lr * (1 - mu) / (1 - mu_product.item())
        bias_correction = math.sqrt(1 - beta2**step)
        adam_update(weight, grad, state, group, step_size, bias_correction, grad_step_size)
