"""Exports a network as an ONNX model. The `onnx` package is imported only on first use."""

import importlib

from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.training.state import Arrays


def build_model(plan: Plan, weights: Arrays) -> bytes:
    """The contents of an .onnx file. `weights` is the `state_dict`, as arrays.

    The model takes prepared inputs as "input", and gives what the loss would get as "output".
    Any further ones are "input2", "output2" and so on.
    """
    plan.require_program()
    require_package("onnx", "Exporting to ONNX")
    from playground.interop.onnx.serialization import serialize
    from playground.interop.onnx.tracing import trace

    return serialize(trace(plan, weights), plan)


def require_package(name: str, purpose: str) -> None:
    """Import a package of the `onnx` extra, or raise `UserError` with what to do about it."""
    try:
        importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            raise UserError(
                f"{purpose} needs the {name} package. "
                "Install it with: pip install 'network-playground[onnx]'"
            ) from error
        raise UserError(
            f"{purpose} needs the {name} package, which does not work here. "
            f"Importing it failed with {type(error).__name__}: {error}"
        ) from error
