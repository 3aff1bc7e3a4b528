"""The optimizers' base class: parameter groups, per-parameter state, the step and its hooks."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

from engine._tensor import Tensor
from engine.autograd.graph import RemovableHandle
from engine.autograd.mode import enable_grad, mode
from engine.backend import Array
from engine.kernels.fusion import batched
from engine.naming import type_name

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
StepHook: TypeAlias = "Callable[[Optimizer, tuple[Any, ...], dict[str, Any]], Any]"

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

_NEWER_SWITCHES = {
    "maximize": False, "foreach": None, "capturable": False, "differentiable": False, "fused": None,
    "decoupled_weight_decay": False,
}  # fmt: skip
"""Settings that the state dicts of an older PyTorch lack, with the values that they then have."""

_global_pre_hooks: dict[object, StepHook] = {}
_global_post_hooks: dict[object, StepHook] = {}


def register_optimizer_step_pre_hook(hook: StepHook) -> RemovableHandle:
    """Like `Optimizer.register_step_pre_hook`, for all optimizers. It runs before their own."""
    return RemovableHandle(_global_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: StepHook) -> RemovableHandle:
    """Like `Optimizer.register_step_post_hook`, for all optimizers. It runs after their own."""
    return RemovableHandle(_global_post_hooks, hook)


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    """Make an optimizer class's `step` call the hooks: once, even if it calls `super().step()`."""

    @functools.wraps(step)
    def hooked(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        self._has_stepped = True
        has_hooks = _global_pre_hooks or _global_post_hooks or self._pre_hooks or self._post_hooks
        if not has_hooks or self._is_in_hooked_step:
            return step(self, *args, **kwargs)
        self._is_in_hooked_step = True
        try:
            return self._call_with_hooks(step, (self, *args), kwargs)
        finally:
            self._is_in_hooked_step = False

    vars(hooked)["_calls_hooks"] = hooked
    return hooked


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
    _has_stepped = _is_in_hooked_step = False
    # Empty and shared until a hook is registered: a subclass need not call this `__init__`.
    _pre_hooks: Mapping[object, StepHook] = {}
    _post_hooks: Mapping[object, StepHook] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if getattr(cls.step, "_calls_hooks", None) is not cls.step:
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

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
                    f"An optimizer can only optimize tensors, not {type_name(parameter)}."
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
        mode.run_without_warnings(batched, self._update_all)
        return loss

    def _update_all(self) -> None:
        for group in self.param_groups:
            self._update_group([x for x in group["params"] if x._grad is not None], group)

    def _update_group(self, parameters: list[Any], group: Group) -> None:
        """Update parameters that have gradients, and count that as a write to each."""
        for parameter in parameters:
            self._update(parameter._array, parameter._grad._array, self.state[parameter], group)
            parameter._version.count += 1

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        """Change `weight` and `state` in place, and leave `grad` as it is.

        Read settings through `float`: a NumPy scalar would widen float32 arithmetic to float64.
        End with one call of a `one_kernel` rule, which a GPU makes for all parameters at once.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step().")

    # Hooks

    def register_step_pre_hook(self, hook: StepHook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new (args, kwargs).

        `args` begins with the optimizer itself. The result's `remove()` unregisters the hook.
        """
        return RemovableHandle(vars(self).setdefault("_pre_hooks", {}), hook)

    def register_step_post_hook(self, hook: StepHook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step, until the result's `remove()`."""
        return RemovableHandle(vars(self).setdefault("_post_hooks", {}), hook)

    def _call_with_hooks(
        self, step: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        for hook in [*_global_pre_hooks.values(), *self._pre_hooks.values()]:
            if (changed := hook(self, args, kwargs)) is not None:
                if not isinstance(changed, tuple) or len(changed) != 2:
                    raise RuntimeError(
                        f"A step's pre-hook must return None or (args, kwargs), not {changed!r}."
                    )
                args, kwargs = changed
        loss = step(*args, **kwargs)
        for hook in [*self._post_hooks.values(), *_global_post_hooks.values()]:
            hook(self, args, kwargs)
        return loss

    # Saving and restoring

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the state and the groups, with each parameter replaced by its index."""
        indices = {parameter: index for index, parameter in enumerate(self._parameters())}
        state = {indices.get(key, key): values for key, values in self.state.items() if values}
        groups = [
            group | {"params": [indices[parameter] for parameter in group["params"]]}
            for group in self.param_groups
        ]
        return {"state": deep_copy(state), "param_groups": deep_copy(groups)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restore the state and the settings from a `state_dict`. On an error, nothing changes."""
        if mismatch := self._find_mismatch(state_dict):
            raise ValueError(f"{type(self).__name__} cannot load this state dict: {mismatch}")
        owners: dict[Any, Tensor] = {}
        groups = []
        for own, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            owners |= dict(zip(saved["params"], own["params"], strict=True))
            names = {"param_names": own["param_names"]} if "param_names" in own else {}
            switches = {name: off for name, off in _NEWER_SWITCHES.items() if name in self.defaults}
            groups.append(names | switches | deep_copy(saved) | {"params": own["params"]})
        state: defaultdict[Tensor, State] = defaultdict(dict)
        for key, values in state_dict["state"].items():
            state[owners.get(key, key)] = deep_copy(values, like=owners.get(key))
        self.__setstate__({"state": state, "param_groups": groups})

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
        required = [name for name in self.defaults if name not in _NEWER_SWITCHES]
        for group in groups:
            if missing := [name for name in required if name not in group]:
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

    def __getstate__(self) -> dict[str, Any]:
        # As in PyTorch, a copy has no hooks.
        hook_state = ("_pre_hooks", "_post_hooks", "_is_in_hooked_step")
        return {name: value for name, value in vars(self).items() if name not in hook_state}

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


def deep_copy(value: Any, like: Tensor | None = None) -> Any:
    """Copy a value. Its tensors, except step counts, take the device and precision of `like`."""
    if isinstance(value, Tensor):
        if like is not None:
            value = value.to(like if value.is_floating_point() else like.device)
        return value.detach().clone()
    if isinstance(value, dict):
        return {
            key: deep_copy(item, None if key == "step" else like) for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(deep_copy(item, like) for item in value)
    return copy.deepcopy(value)
