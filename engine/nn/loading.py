"""Loading a state dict into a module: everything is checked before anything is changed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from engine._tensor import Tensor
from engine.autograd import no_grad
from engine.naming import type_name
from engine.nn.parameter import Parameter, Uninitialized

if TYPE_CHECKING:
    from engine.nn.module import Module


class IncompatibleKeys(NamedTuple):
    """The keys that `load_state_dict` could not match."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if self.missing_keys or self.unexpected_keys:
            return f"IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"
        return "<All keys matched successfully>"


def load_state(
    module: Module,
    own: Mapping[str, Tensor],
    state: Mapping[str, Tensor],
    strict: bool,
    assign: bool,
) -> IncompatibleKeys:
    """Copy `state` into `own`, which are the module's parameters and buffers by name."""
    if not isinstance(state, Mapping):
        raise TypeError(f"load_state_dict needs a dict of tensors but got {type_name(state)}.")
    keys = IncompatibleKeys(
        [key for key in own if key not in state and not _is_optional(key)],
        [key for key in state if key not in own],
    )
    shared = {key: value for key, value in state.items() if key in own}
    errors = [
        f"{label} key(s) in state_dict: {', '.join(names)}."
        for label, names in zip(("Missing", "Unexpected"), keys, strict=True)
        if strict and names
    ]
    errors += filter(None, (_mismatch(key, value, own[key]) for key, value in shared.items()))
    if errors:
        heading = f"Error(s) in loading state_dict for {type(module).__name__}:"
        raise RuntimeError("\n\t".join([heading, *errors]))
    with no_grad():
        for key, value in shared.items():
            if isinstance(value, Uninitialized):
                continue
            if isinstance(target := own[key], Uninitialized):
                target.materialize(value.shape)
            if assign:
                _assign(module, key, value, target)
            else:
                target.copy_(value)
    return keys


def _is_optional(key: str) -> bool:
    """Batch norm's count is newer than many published weights, which therefore lack it."""
    return key.rpartition(".")[2] == "num_batches_tracked"


def _mismatch(key: str, value: object, target: Tensor) -> str | None:
    if not isinstance(value, Tensor):
        return f"{key} must be a tensor, not {type_name(value)}."
    if isinstance(target, Uninitialized) or value.shape == target.shape:
        return None
    actual, expected = tuple(value.shape), tuple(target.shape)
    return f"size mismatch for {key}: it is {actual}, but the model has {expected}."


def _assign(module: Module, key: str, value: Tensor, old: Tensor) -> None:
    if isinstance(old, Parameter):
        value = value if isinstance(value, Parameter) else Parameter(value, old.requires_grad)
        value.requires_grad = old.requires_grad
    path, _, name = key.rpartition(".")
    owner = module.get_submodule(path)
    (owner._parameters if isinstance(old, Parameter) else owner._buffers)[name] = value
