"""Helpers for the optimizers' update rules. They work on arrays, NumPy's or CuPy's."""

import numpy as np

from engine import backend, dtypes
from engine.autograd.graph import wrap
from engine.backend import Array
from engine.optim.optimizer import Group, State


def signed_gradient(grad: Array, group: Group) -> Array:
    """The gradient of what is being minimised: with `maximize`, that is minus the objective."""
    return -grad if group["maximize"] else grad


def optional_setting(group: Group, name: str) -> float | None:
    """Read a setting that 0 switches off. It is then None, which `one_kernel` can branch on."""
    return float(group[name]) or None


def add_weight_decay(grad: Array, weight: Array, decay: float | None) -> Array:
    """Return grad + decay · w, as if ½ · decay · w² were part of the loss."""
    return grad if decay is None else decay * weight + grad


def state_buffer(state: State, name: str, weight: Array, initial: float = 0) -> Array:
    """The array that `state` keeps under `name`, with one number for each element of `weight`."""
    tensor = state.get(name)
    if (
        tensor is not None
        and tensor._array.dtype == weight.dtype
        and type(tensor._array) is type(weight)
    ):
        return tensor._array
    xp = backend.module_of(weight)
    if tensor is None:
        tensor = state[name] = wrap(xp.full(weight.shape, initial, weight.dtype))
    else:
        # The parameter has been cast or moved since the last step.
        tensor = state[name] = wrap(backend.transfer(tensor._array, xp).astype(weight.dtype))
    return tensor._array


def host_number(state: State, name: str, initial: float = 0) -> Array:
    """The one number that `state` keeps under `name`. Reading it never waits for a GPU."""
    number = state.get(name, initial)
    if isinstance(number, int | float):  # Older PyTorch saved plain numbers.
        state[name] = wrap(np.array(number, dtypes.get_default_dtype()._numpy))
    elif number.is_cuda:
        state[name] = wrap(backend.to_host(number._array))
    return state[name]._array


def count_step(state: State) -> float:
    """Count this step and return its number, from 1."""
    steps = host_number(state, "step")
    steps[()] = number = steps.item() + 1
    return float(number)


def check_not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not value >= 0:
            raise ValueError(f"{name} must be at least 0, not {value}.")


def checked_betas(betas: tuple[float, float]) -> tuple[float, ...]:
    if isinstance(betas, int | float) or len(betas) != 2 or not all(0 <= b < 1 for b in betas):
        raise ValueError(f"betas must be two numbers, at least 0 and below 1, not {betas}.")
    return tuple(betas)


def switches(foreach: bool | None, maximize: bool, capturable: bool, differentiable: bool) -> Group:
    """The on/off settings that most optimizers have, for their `defaults`."""
    return {
        "maximize": maximize,
        "foreach": foreach,
        "capturable": capturable,
        "differentiable": differentiable,
    }
