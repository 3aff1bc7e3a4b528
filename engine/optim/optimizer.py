"""What all optimizers share: parameter groups, per-parameter state, and the step loop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from engine._tensor import Tensor
from engine.autograd.mode import enable_grad, mode
from engine.backend import Array

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group]


class Optimizer:
    """A subclass defines `_update`, the rule for one parameter; or, as in PyTorch, `step`."""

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
        params = param_group["params"]
        params = [params] if isinstance(params, Tensor) else list(params)
        known = {id(each) for group in self.param_groups for each in group["params"]}
        for each in params:
            if not isinstance(each, Tensor):
                raise TypeError(
                    f"An optimizer can only optimize tensors, not {type(each).__name__}."
                )
            if not each.is_leaf:
                raise ValueError("An optimizer cannot optimize a computed (non-leaf) tensor.")
            if id(each) in known:
                raise ValueError("A parameter is listed twice, so it would be updated twice.")
            known.add(id(each))
        self.param_groups.append(
            {"params": params} | self.defaults | param_group | {"params": params}
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter._clear_grad(set_to_none)

    def step(self, closure: Callable[[], Tensor] | None = None) -> Tensor | None:
        """Update every parameter that has a gradient."""
        loss = None if closure is None else enable_grad()(closure)()
        mode.quietly(self._update_all)
        return loss

    def _update_all(self) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter._grad is not None:
                    state = self.state[parameter]
                    self._update(parameter._array, parameter._grad._array, state, group)
                    parameter._version.count += 1

    def _update(self, weight: Array, grad: Array, state: State, group: Group) -> None:
        """Change `weight` and `state` in place, and leave `grad` as it is."""
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def check_not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not value >= 0:
            raise ValueError(f"{name} must be at least 0, not {value}.")
