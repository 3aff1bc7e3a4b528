"""The optimizers' base class: parameter groups, per-parameter state, and the step loop."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

from engine._tensor import Tensor
from engine.autograd.mode import enable_grad, mode
from engine.backend import Array

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]


class Optimizer:
    """The base class of all optimizers.

    A subclass defines `_update`, the rule for one parameter; or, as in PyTorch, `step`.

    Args:
        params: Tensors, (name, tensor) pairs, or parameter groups: dicts that have tensors under
            "params" and any settings of their own.
        defaults: The settings for groups that do not give their own.
    """

    _buffers: ClassVar[tuple[str, ...]] = ()
    """The names in a parameter's state that hold one number for each of its elements."""
    _has_stepped = False

    def __init__(self, params: Params, defaults: Group) -> None:
        if isinstance(params, Tensor):
            raise TypeError("An optimizer needs an iterable of tensors. Put this one in a list.")
        self.defaults = defaults
        self.state: defaultdict[Tensor, State] = defaultdict(dict)
        self.param_groups: list[Group] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError("The optimizer got an empty parameter list.")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, under "params", with any settings that differ from the defaults."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError('A parameter group must be a dict with its tensors under "params".')
        members = _parse_params(param_group["params"])
        known = set(self._parameters())
        for parameter in members["params"]:
            if not isinstance(parameter, Tensor):
                raise TypeError(
                    f"An optimizer can only optimize tensors, not {type(parameter).__name__}."
                )
            if not parameter.is_leaf:
                raise ValueError("An optimizer cannot optimize a computed (non-leaf) tensor.")
            if parameter in known:
                raise ValueError("A parameter is listed twice, so it would be updated twice.")
            known.add(parameter)
        group = members | self.defaults | param_group | members
        for flag in ("capturable", "differentiable"):
            if group.get(flag):
                raise NotImplementedError(
                    f"{type(self).__name__} does not support {flag}=True. Leave it out."
                )
        self.param_groups.append(group)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    # Training

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear every parameter's gradient: to None, or to zeros if `set_to_none` is false."""
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter._clear_grad(set_to_none)

    def step(self, closure: Callable[[], Tensor] | None = None) -> Tensor | None:
        """Update every parameter that has a gradient.

        Args:
            closure: A function that computes the loss and its gradients. If given, it is called
                first, and its result is returned.
        """
        loss = None if closure is None else enable_grad()(closure)()
        mode.run_without_warnings(self._update_all)
        self._has_stepped = True
        return loss

    def _update_all(self) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter._grad is not None:
                    state = self.state[parameter]
                    self._update(parameter._array, parameter._grad._array, state, group)
                    parameter._version.count += 1

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        """Change `weight` and `state` in place, and leave `grad` as it is.

        Read settings through `float`: a NumPy scalar would widen float32 arithmetic to float64.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step().")

    # Saving and restoring

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the state and the groups, with each parameter replaced by its index."""
        indices = {parameter: index for index, parameter in enumerate(self._parameters())}
        state = {indices.get(key, key): values for key, values in self.state.items() if values}
        groups = [
            group | {"params": [indices[parameter] for parameter in group["params"]]}
            for group in self.param_groups
        ]
        return {"state": _deep_copy(state), "param_groups": _deep_copy(groups)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore the state and the settings from a `state_dict`. On an error, nothing changes."""
        if mismatch := self._find_mismatch(state_dict):
            raise ValueError(f"{type(self).__name__} cannot load this state dict: {mismatch}")
        owners: dict[Any, Tensor] = {}
        groups = []
        for own, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            owners |= dict(zip(saved["params"], own["params"], strict=True))
            names = {"param_names": own["param_names"]} if "param_names" in own else {}
            groups.append(names | _deep_copy(saved) | {"params": own["params"]})
        state: defaultdict[Tensor, State] = defaultdict(dict)
        for key, values in state_dict["state"].items():
            state[owners.get(key, key)] = _deep_copy(values, like=owners.get(key))
        self.state, self.param_groups = state, groups

    def _find_mismatch(self, state_dict: Mapping[str, Any]) -> str | None:
        """Return why a state dict does not fit this optimizer, or None if it does."""
        if not isinstance(state_dict, Mapping) or {"state", "param_groups"} - state_dict.keys():
            return 'it lacks "state" or "param_groups". Pass what optimizer.state_dict() returned.'
        groups = state_dict["param_groups"]
        saved_sizes, own_sizes = (
            [len(g["params"]) for g in source] for source in (groups, self.param_groups)
        )
        if saved_sizes != own_sizes:
            return (
                f"its groups hold {saved_sizes} parameters, but the optimizer's hold {own_sizes}."
            )
        for group in groups:
            if missing := [name for name in self.defaults if name not in group]:
                return f"it has no {', '.join(missing)}. Is it from another kind of optimizer?"
        indices = [index for group in groups for index in group["params"]]
        for index, parameter in zip(indices, self._parameters(), strict=True):
            for name, value in state_dict["state"].get(index, {}).items():
                if name not in self._buffers or value is None:
                    continue
                got = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
                if got != parameter.shape:
                    return (
                        f"{name} of parameter {index} must be a tensor of shape "
                        f"{tuple(parameter.shape)}, not {got}. Is it from another model?"
                    )
        return None

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Subclasses written for PyTorch extend this.
        self.__dict__.update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for index, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {index}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _parse_params(params: Any) -> Group:
    """A group's "params", and its "param_names" if they come from `named_parameters()`."""
    if isinstance(params, set):
        raise TypeError(
            "An optimizer needs its parameters in a fixed order. Use a list, not a set."
        )
    params = [params] if isinstance(params, Tensor) else list(params)
    if params and all(isinstance(item, tuple) for item in params):
        return {"params": [item[1] for item in params], "param_names": [item[0] for item in params]}
    return {"params": params}


def _deep_copy(value: Any, like: Tensor | None = None) -> Any:
    """Copy a value. Its tensors, except step counts, take the device and precision of `like`."""
    if isinstance(value, Tensor):
        if like is not None:
            value = value.to(like if value.is_floating_point() else like.device)
        return value.detach().clone()
    if isinstance(value, dict):
        return {
            key: _deep_copy(item, None if key == "step" else like) for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(_deep_copy(item, like) for item in value)
    return copy.deepcopy(value)
