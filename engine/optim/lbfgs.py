"""L-BFGS: Newton's method, with the curvature estimated from the last few steps."""

from collections.abc import Callable
from typing import Any, Literal

from engine._tensor import Tensor
from engine.autograd.mode import enable_grad, no_grad
from engine.ops.assembly import cat
from engine.optim.line_search import StrongWolfeSearch, Trial
from engine.optim.optimizer import Group, Optimizer, Params, State, deep_copy
from engine.optim.rules import check_not_negative


class LBFGS(Optimizer):
    """Limited-memory BFGS: Newton's method, with curvature estimated from the last few steps.

        w ← w − t · H · gradient

    H stands for the inverse of the Hessian. It is never formed: its product with the gradient
    follows from the recent steps s and the changes y that they made to the gradient. All the
    parameters count as one vector, so they must be in one group and on one device.

    `step` needs a closure, and calls it many times. It suits a loss over all of the data.

    Args:
        params: The tensors to optimize.
        lr: The step length t, or the first that a line search tries. The very first is shorter.
        max_iter: The most iterations in one `step`.
        max_eval: The number of closure calls that ends a `step`. By default, 1.25 · `max_iter`.
        tolerance_grad: A `step` ends when no element of the gradient is larger than this.
        tolerance_change: A `step` ends when the loss or the weights change by less than this.
        history_size: The number of pairs (s, y) that are kept.
        line_search_fn: None, or "strong_wolfe" to search for a good t in each iteration.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: Literal["strong_wolfe"] | None = None,
    ) -> None:
        check_not_negative(lr=lr)
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(
                f"line_search_fn must be None or 'strong_wolfe', not {line_search_fn!r}."
            )
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS treats all parameters as one vector, so it takes one group.")
        super().add_param_group(param_group)

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Take up to `max_iter` iterations, and return the loss from before them.

        Args:
            closure: A function that clears the gradients, computes them anew and returns the loss.
        """
        group, state = self.param_groups[0], self.state[self._parameters()[0]]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        max_evals = state["func_evals"] + group["max_eval"]
        first_loss, grad = self._evaluate(closure, state)
        loss, tolerance = float(first_loss), group["tolerance_change"]
        if "d" in state and (state["d"].dtype, state["d"].device) != (grad.dtype, grad.device):
            state.update(deep_copy(state, like=grad))  # The parameters have been cast or moved.
        for iteration in range(1, group["max_iter"] + 1):
            if _largest(grad) <= group["tolerance_grad"]:
                break
            _plan_iteration(state, group, loss, grad)
            start = Trial(0, loss, grad.dot(state["d"]).item(), grad)
            if start.slope > -tolerance:
                break
            if group["line_search_fn"]:
                state["t"], loss, _, grad = self._search(closure, state, start, max_evals)
            self._move(state["t"], state["d"])
            if iteration == group["max_iter"]:
                break
            if not group["line_search_fn"]:
                returned, grad = self._evaluate(closure, state)
                loss = float(returned)
            has_stalled = _largest(state["d"] * state["t"]) <= tolerance
            if (
                has_stalled
                or abs(loss - start.loss) < tolerance
                or state["func_evals"] >= max_evals
            ):
                break
        return first_loss

    def _evaluate(self, closure: Callable[[], Any], state: State) -> tuple[Any, Tensor]:
        """Call the closure, and return its loss and all the gradients as one vector."""
        with enable_grad():
            loss = closure()
        if loss is None:
            raise TypeError("LBFGS needs the loss, but the closure returned None. Return the loss.")
        state["func_evals"] += 1
        grads = [p.new_zeros(p.shape) if p.grad is None else p.grad for p in self._parameters()]
        return loss, cat([grad.reshape(-1) for grad in grads])

    def _move(self, t: float, direction: Tensor) -> None:
        parameters = self._parameters()
        parts = direction.split([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.add_(part.view_as(parameter), alpha=t)

    def _search(
        self, closure: Callable[[], Any], state: State, start: Trial, max_evals: int
    ) -> Trial:
        """Find a step length along the planned direction, and leave the parameters as they were."""
        origins = [(parameter, parameter.clone()) for parameter in self._parameters()]

        def evaluate(t: float) -> Trial:
            self._move(t, state["d"])
            loss, grad = self._evaluate(closure, state)
            trial = Trial(t, float(loss), grad.dot(state["d"]).item(), grad)
            for parameter, origin in origins:
                parameter.copy_(origin)
            return trial

        max_trials = max_evals - state["func_evals"]
        return StrongWolfeSearch(evaluate, start, max_trials, _largest(state["d"])).run(state["t"])


def _plan_iteration(state: State, group: Group, loss: float, grad: Tensor) -> None:
    """Learn from the last iteration, and choose the next one's direction "d" and length "t"."""
    t = float(group["lr"])
    if state["n_iter"] == 0:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        t *= min(1.0, grad.abs().sum().reciprocal().item())
    else:
        s, y = state["d"] * state["t"], grad - state["prev_flat_grad"]
        curvature = y.dot(s)
        if curvature > 1e-10:  # Any other pair could make H point uphill.
            for name, newest in {"old_stps": s, "old_dirs": y, "ro": 1 / curvature}.items():
                state[name].append(newest)
                if len(state[name]) > group["history_size"]:
                    del state[name][0]
            state["H_diag"] = curvature / y.dot(y)
    state["n_iter"] += 1
    state.update(d=_times_inverse_hessian(state, -grad), t=t, prev_flat_grad=grad, prev_loss=loss)


def _times_inverse_hessian(state: State, vector: Tensor) -> Tensor:
    """Return H · vector by the two-loop recursion: back through the history, and forward again."""
    history: list[tuple[Tensor, ...]]
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    alphas: list[Tensor] = []
    for s, y, rho in reversed(history):
        alphas.append(rho * s.dot(vector))
        vector = vector - alphas[-1] * y
    vector = vector.mul(state["H_diag"])
    for s, y, rho in history:
        vector = vector + (alphas.pop() - rho * y.dot(vector)) * s
    return vector


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())
