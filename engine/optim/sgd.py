"""Stochastic gradient descent."""

from functools import lru_cache
from typing import Any

import numpy as np

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.choice import one_pass
from engine.optim.optimizer import Group, Optimizer, Params
from engine.optim.rules import (
    add_weight_decay,
    check_not_negative,
    optional_setting,
    state_buffer,
)


class SGD(Optimizer):
    """Stochastic gradient descent, optionally with momentum.

        g = gradient + weight_decay · w
        v ← momentum · v + (1 − dampening) · g
        w ← w − lr · v

    On the first step, and without momentum, v = g.

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        momentum: The fraction of the velocity v that carries over to the next step.
        dampening: The fraction of each gradient that is left out of v.
        weight_decay: The strength of an L2 penalty.
        nesterov: Whether to look ahead, and step by g + momentum · v instead of v.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach, fused: Accepted and ignored. They choose among PyTorch's implementations.
        differentiable: Must be False.
    """

    _buffers = ("momentum_buffer",)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        check_not_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum needs a momentum above 0 and no dampening.")
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _update_group(self, parameters: list[Any], group: Group) -> None:
        # The settings are read once, since for a small parameter that is most of the work.
        lr, momentum = float(group["lr"]), float(group["momentum"])
        decay, dampening = optional_setting(group, "weight_decay"), float(group["dampening"])
        lookahead, maximize = momentum if group["nesterov"] else None, group["maximize"]
        on_cpu = backend.cupy is None
        for parameter in parameters:
            weight, grad, state = parameter._array, parameter._grad._array, self.state[parameter]
            velocity = grad_scale = None
            if momentum:
                # The velocity starts as the whole of the first gradient.
                if dampening and state.get("momentum_buffer") is not None:
                    grad_scale = 1 - dampening
                velocity = state_buffer(state, "momentum_buffer", weight)
            grad = -grad if maximize else grad
            factors = _as_arrays(weight.dtype, lr, momentum) if on_cpu else (lr, momentum)
            _sgd(weight, grad, velocity, factors[0], decay, factors[1], grad_scale, lookahead)
            parameter._version.count += 1


@lru_cache(maxsize=8)
def _as_arrays(dtype: np.dtype[Any], lr: float, momentum: float) -> tuple[Array, Array]:
    """NumPy multiplies a small array by these twice as fast as by Python's numbers."""
    return np.array(lr, dtype), np.array(momentum, dtype)


@one_pass
def _sgd(
    xp: ArrayModule, weight: Array, grad: Array, velocity: Array, lr: float,
    decay: float | None, momentum: float, grad_scale: float | None, lookahead: float | None,
) -> None:  # fmt: skip
    grad = add_weight_decay(grad, weight, decay)
    if velocity is not None:
        velocity *= momentum
        velocity += grad if grad_scale is None else grad_scale * grad
        grad = velocity if lookahead is None else lookahead * velocity + grad
    weight -= lr * grad
