"""The pieces that update rules are made of. They work on arrays, NumPy's or CuPy's."""

import numpy as np

from engine import backend, dtypes
from engine.autograd.graph import wrap
from engine.backend import Array
from engine.optim.optimizer import Group, State


def downhill(grad: Array, group: Group) -> Array:
    """The gradient of what is being minimised: with `maximize`, that is minus the objective."""
    return -grad if group["maximize"] else grad


def setting(group: Group, name: str) -> float | None:
    """A setting for a rule. Where 0 switches it off, it is None: see `one_kernel`."""
    return float(group[name]) or None


def decayed(grad: Array, weight: Array, decay: float | None) -> Array:
    """grad + decay · w, as if ½ · decay · w² were part of the loss."""
    return grad if decay is None else decay * weight + grad


def buffer(state: State, name: str, weight: Array, start: float = 0) -> Array:
    """The array that `state` keeps under `name`, with one number for each element of `weight`."""
    kept = state.get(name)
    if kept is not None and kept._array.dtype == weight.dtype and type(kept._array) is type(weight):
        return kept._array
    xp = backend.module_of(weight)
    if kept is None:
        kept = state[name] = wrap(xp.full(weight.shape, start, weight.dtype))
    else:
        # The parameter has been cast or moved since the last step.
        kept = state[name] = wrap(backend.transfer(kept._array, xp).astype(weight.dtype))
    return kept._array


def counter(state: State) -> Array:
    """The number of steps so far. It stays on the host, so reading it never waits for a GPU."""
    if "step" not in state:
        state["step"] = wrap(np.zeros((), dtypes.get_default_dtype()._numpy))
    elif state["step"].is_cuda:
        state["step"] = wrap(backend.to_host(state["step"]._array))
    return state["step"]._array


def count_step(state: State) -> float:
    """Count this step and return its number, from 1."""
    steps = counter(state)
    steps[()] = number = steps.item() + 1
    return float(number)


def check_not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not value >= 0:
            raise ValueError(f"{name} must be at least 0, not {value}.")
