"""The functions that give a project."""

from collections.abc import Mapping, Sequence
from os import fspath
from pathlib import Path
from typing import Any

from playground.api.project import Project
from playground.cli.projects import warn_of_unused_data
from playground.cli.report import print_notice
from playground.interop.importing.observation import library_of
from playground.scripting.handle import PathText, ProjectHandle
from playground.scripting.importing import ModelInput, import_with_data
from playground.training.devices import CPU


def open(project: PathText, *, device: str = CPU) -> ProjectHandle:
    """Open a project file or an example. No code is run.

    Args:
        project: The path of a .playground file, or the name of an example, such as "xor".
        device: Where to train and predict: "cpu" or "cuda".
    """
    opened = Project.open(fspath(project), device)
    warn_of_unused_data(opened.unused_data)
    # A notebook may change its folder before it saves.
    opened.path = opened.path and opened.path.absolute()
    return ProjectHandle(opened, Path(project).stem)


def from_module(
    module: Any,
    input: ModelInput | Sequence[ModelInput] | Mapping[str, ModelInput] | None = None,
    data: PathText | tuple[Any, ...] | None = None,
    *,
    device: str = CPU,
) -> ProjectHandle:
    """Make a project from a module of PyTorch or of the engine, with a copy of its weights.

    The module is traced, and the project is checked against it. The module is left as it was. If it
    cannot be followed, `playground.UserError` gives the file and the line.

    Args:
        module: The model.
        input: One sample's shape, such as `(3, 32, 32)`, "3x32x32" or "64:int64" for ids; or an
            example batch. For several inputs, a list of those, or a dict by keyword. By default,
            the shape of the data's samples.
        data: What to train on: a path or a name, as `playground train --data` takes, or `(x, y)` as
            arrays or tensors that are ready for the module: one for each input, and then the
            targets. By default, random samples.
        device: Where to train and predict: "cpu" or "cuda".
    """
    library = library_of(module)
    imported = import_with_data(module, input, data)
    print_notice(*imported.notes)
    return ProjectHandle(Project.from_import(imported, device), type(module).__name__, library)
