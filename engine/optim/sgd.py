"""Stochastic gradient descent."""

from engine.autograd.graph import wrap
from engine.backend import Array
from engine.optim.optimizer import Group, Optimizer, Params, State, check_not_negative


class SGD(Optimizer):
    """g = gradient + weight_decay · w;  v ← momentum · v + (1 − dampening) · g;  w ← w − lr · v.

    Nesterov's variant looks ahead, and steps by g + momentum · v instead.
    """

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
    ) -> None:
        check_not_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum needs a momentum above 0 and no dampening.")
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        rest = {"weight_decay": weight_decay, "nesterov": nesterov, "maximize": maximize}
        super().__init__(params, settings | rest)

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        if group["maximize"]:
            grad = -grad
        if group["weight_decay"]:
            grad = grad + float(group["weight_decay"]) * weight
        if momentum := float(group["momentum"]):
            if state.get("momentum_buffer") is None:
                state["momentum_buffer"] = wrap(velocity := weight.copy(order="C"))
                velocity[...] = grad
            else:
                velocity = state["momentum_buffer"]._array
                velocity *= momentum
                velocity += (1 - group["dampening"]) * grad if group["dampening"] else grad
            grad = grad + momentum * velocity if group["nesterov"] else velocity
        weight -= float(group["lr"]) * grad
