"""Writing an export's files: all of them or none."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
import safetensors.numpy

from engine.utils import files
from playground.errors import UserError
from playground.export import script
from playground.model.plan import Plan
from playground.training.state import Arrays


def export_project(folder: Path, plan: Plan, weights: Arrays) -> None:
    """Write the script, `weights` (keyed as in `state_dict`) and the data, over any old export."""
    writers = {folder / name: write for name, write in _contents(plan, weights).items()}
    created = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        files.write_files(writers)
    except OSError as error:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise UserError(f"Cannot export to {folder}. {error.strerror}.") from None


def overwrites_script(folder: Path, plan: Plan) -> bool:
    """Whether exporting would replace a script that differs, and so may hold someone's edits."""
    path = folder / script.SCRIPT_FILE
    try:
        return path.is_file() and path.read_bytes() != script.generate(plan).encode()
    except OSError as error:
        raise UserError(f"Cannot read {path}. {error.strerror}.") from None


def occupant(folder: Path) -> Path | None:
    """The first file in the folder that an export would replace."""
    names = (script.SCRIPT_FILE, script.WEIGHTS_FILE, script.DATA_FILE)
    return next((folder / name for name in names if os.path.lexists(folder / name)), None)


def _contents(plan: Plan, weights: Arrays) -> dict[str, files.Writer]:
    source, licence = script.generate(plan), plan.document.data.licence()
    data = plan.document.data.load()
    # safetensors writes memory as it lies, and so would scramble a transposed array.
    ordered = {name: np.asarray(array, order="C") for name, array in weights.items()}
    contents: dict[str, files.Writer] = {
        script.SCRIPT_FILE: lambda file: file.write(source.encode()),
        script.WEIGHTS_FILE: lambda file: file.write(safetensors.numpy.save(ordered)),
        script.DATA_FILE: lambda file: np.savez_compressed(
            file, x_train=data.x_train, y_train=data.y_train, x_test=data.x_test, y_test=data.y_test
        ),
    }
    if licence:
        contents["data.LICENSE.txt"] = lambda file: file.write(licence.encode())
    return contents
