"""Adam: momentum, with each weight's step scaled by the recent size of its own gradients."""

import math
from collections.abc import Mapping
from typing import Any

from engine.backend import Array, ArrayModule
from engine.kernels.choice import one_pass
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    add_weight_decay,
    check_not_negative,
    checked_betas,
    count_step,
    optional_setting,
    signed_gradient,
    state_buffer,
)


class Adam(Optimizer):
    """Adam: momentum, with each weight's step scaled by the recent size of its gradients.

    At step t, with g = gradient + weight_decay · w:

        m ← β₁ · m + (1 − β₁) · g       m̂ = m / (1 − β₁ᵗ)
        v ← β₂ · v + (1 − β₂) · g²      v̂ = v / (1 − β₂ᵗ)
        w ← w − lr · m̂ / (√v̂ + eps)

    The bias corrections, m̂ and v̂, make up for both averages having started at zero.

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        betas: (β₁, β₂), the decay factors of the two moving averages.
        eps: Added to the denominator, to avoid dividing by zero.
        weight_decay: The strength of an L2 penalty.
        amsgrad: Whether to divide by the largest v so far instead of the current one.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach, fused: Accepted and ignored. They choose among PyTorch's implementations.
        capturable, differentiable: Must be False.
        decoupled_weight_decay: Whether to apply the decay as `AdamW` does.
    """

    _buffers = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        check_not_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        defaults = {
            "lr": lr,
            "betas": checked_betas(betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        step, (beta1, beta2) = count_step(state), map(float, group["betas"])
        step_size = float(group["lr"]) / (1 - beta1**step)
        adam_update(weight, grad, state, group, step_size, math.sqrt(1 - beta2**step))


def adam_update(
    weight: Array, grad: Array, state: State, group: Group,
    step_size: float, bias_correction: float | None, grad_step_size: float | None = None,
) -> None:  # fmt: skip
    """Update m and v, and take the step that Adam shares with its variants.

        w ← w − (step_size · m + grad_step_size · g) / (√v / bias_correction + eps)

    Without a `bias_correction`, nothing is divided.
    """
    exp_avg = state_buffer(state, "exp_avg", weight)
    exp_avg_sq = state_buffer(state, "exp_avg_sq", weight)
    max_exp_avg_sq = state_buffer(state, "max_exp_avg_sq", weight) if group.get("amsgrad") else None
    decay = optional_setting(group, "weight_decay")
    decay_factor: float | None = None
    if decay and group["decoupled_weight_decay"]:
        decay_factor, decay = 1 - float(group["lr"]) * decay, None
    _adam(
        weight, signed_gradient(grad, group), exp_avg, exp_avg_sq, max_exp_avg_sq,
        decay, decay_factor, *map(float, group["betas"]),
        step_size, bias_correction, grad_step_size, float(group["eps"]),
    )  # fmt: skip


@one_pass
def _adam(
    xp: ArrayModule, weight: Array, grad: Array,
    exp_avg: Array, exp_avg_sq: Array, max_exp_avg_sq: Array,
    decay: float | None, decay_factor: float | None, beta1: float, beta2: float,
    step_size: float, bias_correction: float | None, grad_step_size: float | None, eps: float,
) -> None:  # fmt: skip
    grad = add_weight_decay(grad, weight, decay)
    if decay_factor is not None:
        weight *= decay_factor
    exp_avg *= beta1
    exp_avg += (1 - beta1) * grad
    exp_avg_sq *= beta2
    exp_avg_sq += (1 - beta2) * grad * grad
    if max_exp_avg_sq is not None:
        exp_avg_sq = xp.maximum(max_exp_avg_sq, exp_avg_sq, out=max_exp_avg_sq)
    change = step_size * exp_avg
    if grad_step_size is not None:
        change += grad_step_size * grad
    if bias_correction is not None:
        denominator = xp.sqrt(exp_avg_sq)
        denominator /= bias_correction
        denominator += eps
        change /= denominator
    weight -= change


class AdamW(Adam):
    """Adam with decoupled weight decay: before each step, w ← w · (1 − lr · weight_decay).

    In `Adam` the decay joins the gradient, and so is divided by √v̂ with the rest.

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        betas: (β₁, β₂), the decay factors of the two moving averages.
        eps: Added to the denominator, to avoid dividing by zero.
        weight_decay: The strength of the decay.
        amsgrad: Whether to divide by the largest v so far instead of the current one.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach, fused: Accepted and ignored. They choose among PyTorch's implementations.
        capturable, differentiable: Must be False.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True  # Even if the state was plain Adam's.
