"""RMSprop: each weight's step is scaled by the recent size of its own gradients."""

from engine import backend
from engine.backend import Array
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import buffer, check_not_negative, count_step, decayed, downhill


class RMSprop(Optimizer):
    """With g = gradient + weight_decay · w:

        v ← alpha · v + (1 − alpha) · g²
        b ← momentum · b + g / (√v + eps)
        w ← w − lr · b

    `centered` also averages g itself, as m, and uses the variance v − m² in place of v.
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
        lr, alpha = float(group["lr"]), float(group["alpha"])
        grad = decayed(downhill(grad, group), weight, group)

        square = buffer(state, "square_avg", weight)
        square *= alpha
        square += (1 - alpha) * grad * grad
        if group["centered"]:
            mean = buffer(state, "grad_avg", weight)
            mean += (grad - mean) * (1 - alpha)
            square = square - mean * mean

        size = backend.module_of(weight).sqrt(square)
        size += float(group["eps"])
        if momentum := float(group["momentum"]):
            velocity = buffer(state, "momentum_buffer", weight)
            velocity *= momentum
            velocity += grad / size
            weight -= lr * velocity
        else:
            weight -= lr * grad / size
