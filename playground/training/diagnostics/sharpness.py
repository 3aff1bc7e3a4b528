"""Sharpness: the largest eigenvalue of the Hessian of the training loss.

Gradient descent is stable only while the sharpness stays under 2 / learning rate.
"""

from collections.abc import Callable, Sequence
from math import isfinite, nan, sqrt

import numpy as np

import engine
from engine import Tensor
from playground.model.optimizers import SGD
from playground.model.planning.plan import Plan
from playground.training.batches import Batch
from playground.training.runtime import ForwardMode, Runtime

SHARPNESS = "sharpness"
"""The key of its series in the history."""
_MAX_ITERATIONS, _TOLERANCE = 40, 1e-3

Vector = Sequence[Tensor]
"""A direction in the space of weights: a tensor for each parameter."""


def _dot(first: Vector, second: Vector) -> Tensor:
    return engine.stack([(a * b).sum() for a, b in zip(first, second, strict=True)]).sum()


def sharpness(runtime: Runtime, batch: Batch) -> float:
    """Measure the first objective's sharpness on a batch, as in training but without dropout.

    The Hessian is never formed: its product with a vector is a backward pass through the gradient.
    """
    updater = runtime.updaters[0]
    weights = [slot.parameter for slot in updater.slots.values()]
    with runtime.inspecting(ForwardMode.TRAIN_NO_DROPOUT, gradients=True):
        loss = updater.total(runtime.run(updater.objective.graph, batch))
        gradient = _gradient(loss, weights, create_graph=True)
        rng = np.random.default_rng(0)
        start = [engine.tensor(rng.standard_normal(x.shape, np.float32)).to(x) for x in weights]
        return _largest_eigenvalue(lambda v: _gradient(_dot(gradient, v), weights), start)


def _gradient(value: Tensor, weights: Vector, *, create_graph: bool = False) -> Vector:
    """The gradient of a value, which is zero for any weights that it does not depend on."""
    parts: Sequence[Tensor | None] = [None] * len(weights)
    if value.requires_grad:
        parts = engine.autograd.grad(
            value, weights, retain_graph=True, create_graph=create_graph, allow_unused=True
        )
    return [engine.zeros_like(w) if x is None else x for w, x in zip(weights, parts, strict=True)]


def _largest_eigenvalue(multiply: Callable[[Vector], Vector], start: Vector) -> float:
    """Find a symmetric matrix's largest eigenvalue by Lanczos's method.

    Power iteration would find the one of largest magnitude, which may be negative.
    """
    diagonal, beside = list[float](), list[float]()
    following, norm = start, sqrt(_dot(start, start).item())
    current: Vector = [engine.zeros_like(x) for x in start]
    for _ in range(_MAX_ITERATIONS):
        previous, current = current, [x / norm for x in following]
        product = multiply(current)
        diagonal.append(alpha := _dot(product, current).item())
        triples = zip(product, current, previous, strict=True)
        following = [x - alpha * v - norm * earlier for x, v, earlier in triples]
        if not isfinite(norm := sqrt(_dot(following, following).item())):
            return nan
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        # An eigenvalue of the matrix lies within this distance of the estimate.
        if norm * abs(vectors[-1, -1]) <= _TOLERANCE * abs(values[-1]):
            break
        beside.append(norm)
    return float(values[-1])


def stability_limit(plan: Plan, step: int) -> float | None:
    """The sharpness above which SGD's steps grow on a quadratic. Other optimizers have None."""
    optimizer = plan.program.objectives[0].optimizer if plan.program else None
    if not isinstance(optimizer, SGD) or not (lr := plan.lr_at(step, optimizer)):
        return None
    momentum = optimizer.momentum
    return (2 + 2 * momentum) / (1 + 2 * momentum if optimizer.nesterov else 1) / lr
