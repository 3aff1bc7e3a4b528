"""The name of PyTorch's ONNX exporter, which scripts import whether or not they call it."""

from typing import Any, NoReturn

__all__ = ["export"]


def export(*args: Any, **kwargs: Any) -> NoReturn:
    """Raise an error: only the app's projects export to ONNX."""
    raise NotImplementedError(
        "The engine cannot export a script's model to ONNX. Run this step on PyTorch."
    )
