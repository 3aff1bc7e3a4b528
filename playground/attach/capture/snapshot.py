"""A copy of all that a capture needs, taken quickly so that the script can go on."""

import inspect
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from playground.attach.capture.copying import copy_to_cpu
from playground.attach.capture.losses import ScoredBatch
from playground.attach.capture.optimizers import OptimizerCopy, copy_optimizer
from playground.attach.inventory import uncompiled
from playground.attach.library import Library, find_optimizers, to_array
from playground.attach.passes import ModuleCall, Pass
from playground.attach.scene import Scene
from playground.errors import UserError
from playground.interop.importing.records import InputSpec


@dataclass(frozen=True)
class ModelCopy:
    """A model with its batch and its optimizer, none of which the script can change."""

    module: Any
    inputs: Sequence[tuple[InputSpec, np.ndarray]]
    batches: Sequence[ScoredBatch]
    """What the loss was given in each pass of the step."""
    optimizer: OptimizerCopy
    clipping: Mapping[str, float]
    originals: Mapping[str, int]
    """The id of the script's own module or parameter behind each name."""
    key: object
    """Equal for snapshots that differ only in their values."""
    notes: tuple[str, ...]


def take_snapshot(scene: Scene, passes: Sequence[Pass], *, to_train: bool = True) -> ModelCopy:
    """Copy the model that the last of a step's passes went through. Raises `UserError` if none.

    In a copy `to_train`, what the optimizers lack is frozen. In one to show, it is as it was.
    """
    if not (chain := _chain(passes[-1])):
        raise UserError(
            "No call of a module was seen to lead to the loss. Make the model an nn.Module, and "
            "call it as model(x), outside any compiled function."
        )
    library, notes = scene.library, []
    alike = [x for x in passes if _signature(x) == _signature(passes[-1])]
    if len(alike) < len(passes) or len(chain) < len(passes[-1].calls):
        names = " and ".join(scene.inventory.name_of(call.module) for call in chain)
        notes.append(f"The script's loss also depends on other calls than the last of {names}.")
    if len(alike) > 1:
        notes.append(f"The step's {len(alike)} batches are joined into one.")
    live = _as_one_module(scene, chain)
    optimizers, clipping, lr = _optimizers(scene, passes[-1], live)
    module, had_hooks = copy_to_cpu(library, live)
    if had_hooks:
        notes.append("The modules' hooks are left out, with any changes that they make.")
    specs, constants = _split_arguments(library, chain[0])
    inputs = [
        (spec, np.concatenate([to_array(_chain(x)[0].arguments[key]) for x in alike]))
        for key, spec in specs.items()
    ]
    if constants:
        first = module if len(chain) == 1 else next(module.children())
        first.forward = partial(first.forward, **constants)
    resting = _hold_modes(scene, chain, live, module)
    if resting:
        notes.append(f"{resting[0] or 'The model'} was in evaluation mode, and stays so.")
    frozen = _freeze_others(live, module, optimizers if to_train else ())
    named = (*live.named_modules(), *live.named_parameters(remove_duplicate=False))
    key = _signature(passes[-1]), resting, frozen, repr(constants), _shapes(live)
    return ModelCopy(
        module, inputs, [batch for x in alike if (batch := scored_batch(x))],
        copy_optimizer(library, live, optimizers, lr), clipping,
        {name: id(each) for name, each in named}, key, tuple(notes),
    )  # fmt: skip


def scored_batch(done: Pass) -> ScoredBatch | None:
    return ScoredBatch.of(done, chain) if (chain := _chain(done)) else None


def _chain(done: Pass) -> list[ModuleCall]:
    """The last model's call, after those whose outputs were handed straight on to it."""
    chain = [x for x in done.calls if x.outputs[0].shape or x.has_parameters][-1:]
    while chain and chain[0].feeder and (feeder := chain[0].feeder()):
        if feeder not in done.calls or len(chain[0].arguments) > 1 or len(feeder.outputs) > 1:
            break
        chain.insert(0, feeder)
    return chain if any(x.has_parameters for x in chain) else []


def _signature(done: Pass) -> object:
    chain = _chain(done)
    arguments = chain[0].arguments.items() if chain else ()
    shapes = [(key, tuple(getattr(x, "shape", ()))[1:]) for key, x in arguments]
    return [id(x.module) if x.has_parameters else type(x.module) for x in chain], shapes


def _shapes(module: Any) -> list[tuple[str, tuple[int, ...]]]:
    return [(name, tuple(x.shape)) for name, x in module.named_parameters()]


def _unwrapped(library: Library, module: Any) -> Any:
    parallel = library.module.nn.parallel
    module = uncompiled(module)
    is_parallel = isinstance(module, parallel.DataParallel | parallel.DistributedDataParallel)
    return uncompiled(module.module) if is_parallel else module


def _as_one_module(scene: Scene, chain: Sequence[ModuleCall]) -> Any:
    modules = [_unwrapped(scene.library, call.module) for call in chain]
    if len(chain) == 1:
        return modules[0]
    named: OrderedDict[str, Any] = OrderedDict()
    for call, module in zip(chain, modules, strict=True):
        name = scene.inventory.name_of(call.module).replace(".", "_")
        named[f"{name}_{len(named)}" if name in named else name] = module
    return scene.library.module.nn.Sequential(named)


def _split_arguments(
    library: Library, call: ModuleCall
) -> tuple[dict[int | str, InputSpec], dict[str, object]]:
    """Tell a call's batches, by position or keyword, from its other arguments, by name."""
    parameters = inspect.signature(_unwrapped(library, call.module).forward).parameters
    names, specs, constants = list(parameters), dict[int | str, InputSpec](), dict[str, object]()
    batch = next((len(x) for x in library.tensors_in(call.arguments) if x.ndim), None)
    for key, value in call.arguments.items():
        name = key if isinstance(key, str) else names[min(key, len(names) - 1)]
        if isinstance(value, library.Tensor) and value.ndim and len(value) == batch:
            dtype = "float32" if value.is_floating_point() else "int64"
            specs[key] = InputSpec(tuple(value.shape[1:]), dtype, "" if key == len(specs) else name)
        elif next(library.tensors_in(value), None) is None:
            constants[name] = value
        else:
            raise UserError(f"The model's argument {name} is not one tensor with the batch first.")
    if not specs:
        raise UserError("The model is not given a batch.")
    return specs, constants


def _hold_modes(scene: Scene, chain: Sequence[ModuleCall], live: Any, module: Any) -> list[str]:
    """Keep in evaluation mode whatever was in it for the step, and return the modules' names."""
    resting = set(scene.resting)
    for call in chain:
        resting |= set() if call.is_training else set(map(id, call.module.modules()))
    names = []
    for (name, original), each in zip(live.named_modules(), module.modules(), strict=True):
        if id(original) in resting and all(id(x) in resting for x in original.modules()):
            each.training, each.train = False, _stay
            names.append(name)
    return names


def _stay(mode: bool = True) -> None:
    """Stands in for `Module.train`."""


def _optimizers(
    scene: Scene, done: Pass, module: Any
) -> tuple[list[Any], dict[str, float], float | None]:
    """The optimizers that apply a pass, its clipping, and the learning rate of a loop without."""
    ours = set(map(id, module.parameters()))
    updaters = [x for x in scene.all_updaters if any(id(p.tensor) in ours for p in x.parameters)]
    updaters = [x for x in updaters if any(y.line == done.line for y in x.applied)] or updaters
    clipping = updaters[-1].clipping if updaters else {}
    if scene.by_hand and scene.by_hand.applied:
        return [], clipping, scene.by_hand.implied_lr
    # Before their first step, optimizers can only be searched for.
    found = find_optimizers(scene.library) if scene.by_hand else [x.optimizer for x in updaters]
    return [x for x in found if not ours.isdisjoint(_ids_in([x]))], clipping, None


def _ids_in(optimizers: Collection[Any]) -> set[int]:
    return {id(x) for each in optimizers for group in each.param_groups for x in group["params"]}


def _freeze_others(live: Any, module: Any, optimizers: Collection[Any]) -> list[str]:
    """Freeze the parameters that the optimizers lack, and return the names of all frozen ones."""
    trained, names = _ids_in(optimizers), []
    for (name, original), each in zip(live.named_parameters(), module.parameters(), strict=True):
        if (trained and id(original) not in trained) or not original.requires_grad:
            names.append(name)
            each.requires_grad_(False)
    return names
