"""Copying a script's model, so that running the copy touches nothing of the script's."""

import copy
from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any

from playground.attach.library import ENGINE, Library, detached
from playground.errors import UserError
from playground.interop.importing.failures import describe_error


class _Closure:
    """Stands for a function that uses modules of the model. Unlike that, it is copied with them."""

    def __init__(self, function: FunctionType) -> None:
        self.function, self.modules = function, dict[int, Any]()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        old, cells = self.function, list(self.function.__closure__ or ())
        for index, module in self.modules.items():
            cells[index] = CellType(module)
        new = FunctionType(old.__code__, old.__globals__, None, old.__defaults__, tuple(cells))
        new.__kwdefaults__ = old.__kwdefaults__
        return new(*args, **kwargs)


def copy_model(library: Library, model: Any) -> tuple[Any, bool]:
    """Copy a model to the CPU, where there is room even if a GPU is full.

    It keeps only forward pre-hooks, which may compute its weights. Other hooks usually record what
    they see, and would record the copy's passes. Returns whether any were left out, too.
    """
    memo: dict[int, Any] = {id(x): _on_cpu(x) for x in (*model.parameters(), *model.buffers())}
    for x in model.parameters():
        memo[id(x)] = type(x)(memo[id(x)], requires_grad=x.requires_grad)
    attributes = [value for module in model.modules() for value in vars(module).values()]
    # A module may keep a tensor from its last pass, which cannot be copied with its history.
    memo |= {id(x): _on_cpu(x) for x in attributes if getattr(x, "grad_fn", None) is not None}
    closures = [_Closure(x) for x in attributes if isinstance(x, FunctionType) and x.__closure__]
    memo |= {id(x.function): x for x in closures}
    kept = dict(_without_hooks(library, model))
    try:
        copied = copy.deepcopy(model, memo := memo | kept)
        for closure in closures:
            values = enumerate(cell.cell_contents for cell in closure.function.__closure__ or ())
            closure.modules = {
                i: copy.deepcopy(x, memo) for i, x in values if isinstance(x, library.Module)
            }
    except Exception as error:
        raise UserError(f"The model cannot be copied: {describe_error(error)}") from error
    return copied, bool(kept)


def _on_cpu(tensor: Any) -> Any:
    return detached(tensor).to("cpu", copy=True)


def _without_hooks(library: Library, model: Any) -> Iterator[tuple[int, Any]]:
    """Yield the id of each table that has hooks to leave out, and what the copy gets instead."""
    for module in model.modules():
        if library.name == ENGINE:
            table = module._registered_hooks
            kept = [(k, x) for k, x in table.items() if x.hook_type == "forward_pre"]
            if len(kept) < len(table):
                yield id(table), type(table)(kept)
        else:
            tables = module._forward_hooks, module._backward_hooks, module._backward_pre_hooks
            yield from ((id(table), type(table)()) for table in tables if table)
