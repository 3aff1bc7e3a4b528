"""What is typed into the Import dialog, and the request that it stands for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from playground.errors import UserError
from playground.interop.importing.records import ImportRequest, InputSpec, parse_input

PYTHON_SUFFIX, ONNX_SUFFIX = MODEL_SUFFIXES = ".py", ".onnx"

_DOTTED_NAME = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_BETWEEN_INPUTS = re.compile(r"\s*;\s*|(?<=\w)(?<![\d\s][xX]),?\s+(?=\w)(?![xX][\s\d])")
"""A semicolon, or a space that is not beside the x between two sizes."""


@dataclass(frozen=True)
class ImportForm:
    """The text of each of the dialog's fields."""

    source: str = ""
    """A file or a package's module, which may end in ":NAME"."""
    name: str = ""
    inputs: str = ""
    weights: str = ""

    @property
    def _parts(self) -> tuple[str, str]:
        """The file or module, and any name after it. A drive's colon has no name after it."""
        match = re.fullmatch(rf"(..+):({_DOTTED_NAME})", source := _unquote(self.source))
        return (match[1], match[2]) if match else (source, "")

    @property
    def file(self) -> Path | None:
        """The file that the source names, if it is not a package's module."""
        path = _to_path(self._parts[0])
        return path if path.suffix.lower() in MODEL_SUFFIXES else None

    @property
    def is_onnx(self) -> bool:
        return self.file is not None and self.file.suffix.lower() == ONNX_SUFFIX

    @property
    def needs_name(self) -> bool:
        return not (self.is_onnx or self._parts[1])

    @property
    def model_name(self) -> str:
        """What the model is called, and so its project."""
        return self.file.stem if self.file and self.is_onnx else self._parts[1] or self.name.strip()

    @property
    def warning(self) -> str:
        """What the user agrees to by importing."""
        if self.is_onnx:
            return "An ONNX file is only read. No code in it is run."
        what = self.file.name if self.file else "the Python code"
        return (
            f"Importing runs {what}, which can then do anything that you can on this computer. "
            "Import only code that you trust."
        )

    def list_models(self) -> list[str]:
        """The likely models in a Python file, which is read but not run. Raises `UserError`."""
        from playground.interop.importing.sources import list_models

        file = self.file
        return list_models(file) if file and self.needs_name and os.path.isfile(file) else []  # noqa: PTH113 - It never raises.

    def to_request(self) -> ImportRequest:
        """Raises `UserError` for the first field that is missing or wrong."""
        file, module = self.file, self._parts[0]
        if not (file or re.fullmatch(_DOTTED_NAME, module)):
            raise UserError(
                "Choose a .py or .onnx file, or type a module and a name, such as "
                "torchvision.models:resnet18."
            )
        weights = _to_path(self.weights) if self.weights.strip() else None
        for path in filter(None, (file, weights)):
            if not os.path.isfile(path):  # noqa: PTH113 - It never raises.
                raise UserError(f"There is no file {path}.")
        if self.is_onnx:
            return ImportRequest(str(file), self._parse_inputs(), weights)
        if not self.model_name:
            raise UserError("Name the model: a module, or a class or function that makes one.")
        if not (inputs := self._parse_inputs()):
            raise UserError("Give the shape of one sample, such as 3x32x32, or 64:int64 for ids.")
        return ImportRequest(f"{file or module}:{self.model_name}", inputs, weights)

    def _parse_inputs(self) -> tuple[InputSpec, ...]:
        text = self.inputs.strip()
        if re.fullmatch(r"\(?\d+(\s*,\s*\d+)*,?\)?", text):  # One shape, as Python prints it.
            return (parse_input(text.strip("(),")),)
        return tuple(parse_input(part) for part in _BETWEEN_INPUTS.split(text) if part)


def _unquote(text: str) -> str:
    """Windows puts quotes around a path that is copied."""
    return text.strip().strip('"')


def _to_path(text: str) -> Path:
    return Path(os.path.expanduser(_unquote(text))).absolute()  # noqa: PTH111 - It never raises.
