"""Imports an .onnx file. The `onnx` and `onnxruntime` packages are imported only on first use.

The file becomes an engine module, which is then traced like any other:

    files → translation → fusion → naming → modules → checking
"""

from dataclasses import replace
from pathlib import Path

from playground.data.readers.files import Progress, ignore_progress
from playground.errors import UserError
from playground.interop.importing.conversion import convert
from playground.interop.importing.observation import observe
from playground.interop.importing.records import ImportedModel, ImportRequest
from playground.interop.onnx import require_package


def import_onnx(request: ImportRequest, progress: Progress = ignore_progress) -> ImportedModel:
    """Import a file, and check it against ONNX Runtime. None of it is run as code."""
    if request.weights:
        raise UserError(
            "An ONNX file has its own weights. To use others, import it and then use Load Weights."
        )
    progress("Reading the file", 0.05)
    for package in ("onnx", "onnxruntime"):
        require_package(package, "Importing an ONNX file")
    from playground.interop.importing.onnx.reader import read_model

    model = read_model(Path(request.source), request.inputs)
    progress("Tracing the model", 0.3)
    observation = observe(model.module, model.inputs, locate=model.locate)
    progress("Checking the import", 0.65)
    imported = convert(observation)
    return replace(imported, notes=(*model.notes, *imported.notes))
