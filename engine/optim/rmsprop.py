"""RMSprop: each weight's step is scaled by the recent size of its own gradients."""

from engine.backend import Array, ArrayModule
from engine.kernels.choice import one_pass
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    add_weight_decay,
    check_not_negative,
    count_step,
    optional_setting,
    signed_gradient,
    state_buffer,
)


class RMSprop(Optimizer):
    """RMSprop: each weight's step is scaled by the root mean square of its recent gradients.

        g = gradient + weight_decay · w
        v ← alpha · v + (1 − alpha) · g²
        b ← momentum · b + g / (√v + eps)
        w ← w − lr · b

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        alpha: The decay factor of the moving average v.
        eps: Added to the denominator, to avoid dividing by zero.
        weight_decay: The strength of an L2 penalty.
        momentum: The fraction of b that carries over to the next step.
        centered: Whether to also average g itself, as m, and use the variance v − m² in place of v.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach: Accepted and ignored. It chooses among PyTorch's implementations.
        capturable, differentiable: Must be False.
    """

    _buffers = ("square_avg", "momentum_buffer", "grad_avg")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_not_negative(
            lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum
        )
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        count_step(state)
        square_avg = state_buffer(state, "square_avg", weight)
        grad_avg = state_buffer(state, "grad_avg", weight) if group["centered"] else None
        velocity = state_buffer(state, "momentum_buffer", weight) if group["momentum"] else None
        numbers = (float(group[name]) for name in ("lr", "alpha", "momentum", "eps"))
        decay = optional_setting(group, "weight_decay")
        _rmsprop(
            weight, signed_gradient(grad, group), square_avg, grad_avg, velocity, decay, *numbers
        )


@one_pass
def _rmsprop(
    xp: ArrayModule, weight: Array, grad: Array, square_avg: Array, grad_avg: Array,
    velocity: Array, decay: float | None, lr: float, alpha: float, momentum: float, eps: float,
) -> None:  # fmt: skip
    grad = add_weight_decay(grad, weight, decay)
    square_avg *= alpha
    square_avg += (1 - alpha) * grad * grad
    if grad_avg is not None:
        grad_avg += (grad - grad_avg) * (1 - alpha)
        square_avg = square_avg - grad_avg * grad_avg
    denominator = xp.sqrt(square_avg)
    denominator += eps
    if velocity is None:
        weight -= lr * grad / denominator
    else:
        velocity *= momentum
        velocity += grad / denominator
        weight -= lr * velocity
