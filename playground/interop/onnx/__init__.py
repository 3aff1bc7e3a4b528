"""Exports a network as an ONNX model. The `onnx` package is imported only on first use."""

from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.training.state import Arrays


def build_model(plan: Plan, weights: Arrays) -> bytes:
    """The contents of an .onnx file. `weights` is the `state_dict`, as arrays.

    The model takes prepared inputs as "input", and gives what the loss would get as "output".
    Any further ones are "input2", "output2" and so on.
    """
    plan.require_program()
    try:
        import onnx  # noqa: F401
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "onnx":
            raise UserError(
                "Exporting to ONNX needs the onnx package. "
                "Install it with: pip install 'network-playground[onnx]'"
            ) from error
        raise UserError(
            "Exporting to ONNX needs the onnx package, which does not work here. "
            f"Importing it failed with {type(error).__name__}: {error}"
        ) from error
    from playground.interop.onnx.serialization import serialize
    from playground.interop.onnx.tracing import trace

    return serialize(trace(plan, weights), plan)
