"""Stochastic gradient descent."""

from engine.backend import Array
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import buffer, check_not_negative, decayed, downhill


class SGD(Optimizer):
    """g = gradient + weight_decay · w;  v ← momentum · v + (1 − dampening) · g;  w ← w − lr · v.

    Nesterov's variant looks ahead, and steps by g + momentum · v instead.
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

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        if group["maximize"] or group["weight_decay"]:
            grad = decayed(downhill(grad, group), weight, group)
        if momentum := float(group["momentum"]):
            # The velocity starts as the whole of the first gradient.
            dampening = 0 if state.get("momentum_buffer") is None else float(group["dampening"])
            velocity = buffer(state, "momentum_buffer", weight)
            velocity *= momentum
            velocity += (1 - dampening) * grad if dampening else grad
            grad = momentum * velocity + grad if group["nesterov"] else velocity
        weight -= float(group["lr"]) * grad
