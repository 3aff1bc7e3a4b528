"""Writing an export's files: all of them or none, and over nobody's work."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
import safetensors.numpy

from engine.utils import files
from playground.errors import UserError
from playground.export import onnx, raw_inputs
from playground.export.notebook import notebook
from playground.export.options import (
    ABOUT_FILE,
    DATA_FILE,
    NOTEBOOK_FILE,
    ONNX,
    ONNX_FILE,
    SCRIPT_FILE,
    WEIGHTS_FILE,
    Options,
)
from playground.export.script import Script
from playground.model.plan import Plan
from playground.training.state import Arrays

LEDGER_FILE = ".exported.json"
"""The SHA-256 of each file that an export wrote, which shows whether it has been edited since."""


def export_project(folder: Path, plan: Plan, weights: Arrays, options: Options) -> None:
    """Write over whatever is in the way. `weights` are keyed as in `state_dict`."""
    contents = {name: make() for name, make in _makers(plan, weights, options).items()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    contents[LEDGER_FILE] = json.dumps(_ledger(folder) | hashes, indent=1).encode()
    created = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        files.write_files({folder / name: _writer(content) for name, content in contents.items()})
    except OSError as error:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise UserError(f"Cannot export to {folder}. {error.strerror}.") from None


def _writer(content: bytes) -> files.Writer:
    return lambda file: file.write(content)


def in_the_way(folder: Path, plan: Plan, options: Options) -> list[Path]:
    """The files that an export would replace, but for those that are just as one left them."""
    ledger = _ledger(folder)

    def untouched(name: str) -> bool:
        with suppress(OSError):
            if name in ledger and (folder / name).is_file():
                with (folder / name).open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest() == ledger[name]
        return not os.path.lexists(folder / name)

    return [folder / name for name in _makers(plan, {}, options) if not untouched(name)]


def _ledger(folder: Path) -> dict[str, object]:
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads((folder / LEDGER_FILE).read_bytes()), dict):
            return found
    return {}


def _makers(plan: Plan, weights: Arrays, options: Options) -> dict[str, Callable[[], bytes]]:
    plan.finished()
    if options.target == ONNX:
        return {ONNX_FILE: lambda: onnx.build(plan, weights)}
    # safetensors writes memory as it lies, and so would scramble a transposed array.
    ordered = {name: np.asarray(array, order="C") for name, array in weights.items()}
    makers = {
        SCRIPT_FILE: lambda: Script(plan, options).text.encode(),
        WEIGHTS_FILE: lambda: safetensors.numpy.save(ordered),
        DATA_FILE: lambda: _data(plan),
    }
    if options.notebook:
        makers[NOTEBOOK_FILE] = lambda: notebook(plan, options)
    if raw_inputs.reader_of(plan):
        makers[ABOUT_FILE] = lambda: raw_inputs.about(plan)
    if licence := plan.document.data.licence():
        makers["data.LICENSE.txt"] = licence.encode
    return makers


def _data(plan: Plan) -> bytes:
    np.savez_compressed(file := io.BytesIO(), **vars(plan.document.data.load()))
    return file.getvalue()
