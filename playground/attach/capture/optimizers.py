"""A script's optimizer as a project's, with its settings and its state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playground.attach.library import Library, to_array
from playground.errors import UserError
from playground.model.optimizers import OPTIMIZERS, SGD, Optimizer

_UNSUPPORTED = "dampening", "maximize"


@dataclass(frozen=True)
class OptimizerCopy:
    """An optimizer's settings, its state by parameter and buffer, and what could not be kept."""

    settings: Optimizer
    state: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def copy_optimizer(
    library: Library, module: Any, optimizers: Sequence[Any], implied_lr: float | None
) -> OptimizerCopy:
    """Copy the settings under which most of a module's weights are trained."""
    if not optimizers:
        if implied_lr:
            return OptimizerCopy(SGD(implied_lr, momentum=0.0))
        note = "The script's own update rule is not known, so the project has plain SGD."
        return OptimizerCopy(SGD(momentum=0.0), notes=(note,))
    names = {id(x): name for name, x in module.named_parameters()}
    groups = [(each, group) for each in optimizers for group in each.param_groups]
    sizes = [sum(x.numel() for x in group["params"] if id(x) in names) for _, group in groups]
    optimizer, group = groups[sizes.index(max(sizes))]
    try:
        settings = _settings_of(optimizer, group)
    except UserError as error:
        note = f"{error} The project has plain SGD, so its updates differ from the script's."
        return OptimizerCopy(SGD(momentum=0.0), notes=(note,))
    wanted = ("step", *settings.buffers)
    state = {
        names[id(tensor)]: {
            name: np.array(to_array(x) if isinstance(x, library.Tensor) else x, np.float32)
            for name, x in values.items()
            if name in wanted and x is not None
        }
        for each in optimizers
        if type(each) is type(optimizer)
        for tensor, values in each.state.items()
        if id(tensor) in names
    }
    others = [pair for pair, size in zip(groups, sizes, strict=True) if size]
    notes = dict.fromkeys(_differences(settings, group, others, names))
    return OptimizerCopy(settings, state, tuple(notes))


def _values_of(group: Mapping[str, Any]) -> dict[str, Any]:
    return {**group, **dict(zip(("beta1", "beta2"), group.get("betas", ()), strict=False))}


def _settings_of(optimizer: Any, group: Mapping[str, Any]) -> Optimizer:
    name, library = type(optimizer).__name__, type(optimizer).__module__.partition(".")[0]
    if name not in OPTIMIZERS or library not in ("torch", "engine"):
        raise UserError(f"A project cannot have the script's optimizer, {name}.")
    kind = OPTIMIZERS["AdamW" if name == "Adam" and group.get("decoupled_weight_decay") else name]
    values = _values_of(group)
    return kind.from_values({x.name: x.type(values[x.name]) for x in kind.settings()})


def _differences(
    settings: Optimizer,
    main: Mapping[str, Any],
    groups: Sequence[tuple[Any, Mapping[str, Any]]],
    names: Mapping[int, str],
) -> Iterator[str]:
    kind = next(type(optimizer) for optimizer, group in groups if group is main)
    for optimizer, group in groups:
        first, *others = [names[id(x)] for x in group["params"] if id(x) in names]
        whose = f"{first} and {len(others)} more" if others else first
        values, ours = _values_of(group), settings.values()
        if type(optimizer) is not kind:
            theirs, ours_text = type(optimizer).__name__, settings.kind
        else:
            changed = [name for name, value in ours.items() if values[name] != value]
            theirs = ", ".join(f"{name}={values[name]}" for name in changed)
            ours_text = ", ".join(f"{name}={ours[name]}" for name in changed)
        if theirs:
            yield (
                f"The script trains {whose} with {theirs}. A project has one optimizer, so here "
                f"they have {ours_text}."
            )
        for name in (name for name in _UNSUPPORTED if group.get(name)):
            yield f"A project's optimizer has no {name}, so its updates differ from the script's."
        if "initial_lr" in group:
            yield f"The script's schedule is not kept: the learning rate stays {settings.lr:g}."
