"""Copying a script's model, so that running the copy touches nothing of the script's."""

from collections.abc import Iterator
from typing import Any

from playground.attach.library import ENGINE, Library, detached
from playground.errors import UserError
from playground.interop.importing.user_code import copy_model, describe_error


def copy_to_cpu(library: Library, model: Any) -> tuple[Any, bool]:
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
    kept = dict(_without_hooks(library, model))
    try:
        copied = copy_model(model, memo | kept)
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
