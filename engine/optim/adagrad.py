"""Adagrad: a weight's steps shrink as its gradients add up."""

from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.optim.optimizer import Group, Optimizer, Params, State
from engine.optim.rules import (
    add_weight_decay,
    check_not_negative,
    count_step,
    host_number,
    optional_setting,
    signed_gradient,
    state_buffer,
)


class Adagrad(Optimizer):
    """Adagrad: a weight's steps shrink as its squared gradients add up.

    At step t, with g = gradient + weight_decay · w:

        s ← s + g²
        w ← w − lr / (1 + (t − 1) · lr_decay) · g / (√s + eps)

    Args:
        params: The tensors to optimize, or parameter groups. See `Optimizer`.
        lr: The learning rate.
        lr_decay: How quickly the learning rate falls with t.
        weight_decay: The strength of an L2 penalty.
        initial_accumulator_value: The value of s before the first step.
        eps: Added to the denominator, to avoid dividing by zero.
        maximize: Whether to follow the gradient upward instead of downward.
        foreach, fused: Accepted and ignored. They choose among PyTorch's implementations.
        differentiable: Must be False.
    """

    _buffers = ("sum",)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        numbers = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
        }
        check_not_negative(**numbers)
        flags = {
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, numbers | flags)
        # As in PyTorch, this optimizer alone has its state before the first step.
        for parameter in self._parameters():
            host_number(self.state[parameter], "step")
            self._square_sum(self.state[parameter], parameter._array)

    def _square_sum(self, state: State, weight: Array) -> Array:
        return state_buffer(state, "sum", weight, float(self.defaults["initial_accumulator_value"]))

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        lr = float(group["lr"]) / (1 + (count_step(state) - 1) * float(group["lr_decay"]))
        square_sum, decay = self._square_sum(state, weight), optional_setting(group, "weight_decay")
        _adagrad(weight, signed_gradient(grad, group), square_sum, decay, lr, float(group["eps"]))


@one_kernel
def _adagrad(
    xp: ArrayModule, weight: Array, grad: Array, square_sum: Array,
    decay: float | None, lr: float, eps: float,
) -> None:  # fmt: skip
    grad = add_weight_decay(grad, weight, decay)
    square_sum += grad * grad
    denominator = xp.sqrt(square_sum)
    denominator += eps
    weight -= lr * grad / denominator
