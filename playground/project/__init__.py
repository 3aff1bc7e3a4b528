"""Project files and the bundled examples. `docs/file-format.md` describes the format."""

import os
from pathlib import Path

from playground.errors import UserError
from playground.project import examples
from playground.project.archive import (
    PartlyCorruptError,
    ProjectFile,
    check_savable,
    read_project,
    save_project,
)
from playground.training.replay.log import SavedRun

__all__ = [
    "SUFFIX",
    "PartlyCorruptError",
    "ProjectFile",
    "check_savable",
    "examples",
    "open_project",
    "read_project",
    "save_project",
]

SUFFIX = ".playground"


def open_project(project: str) -> ProjectFile:
    """Open an example by its name, or a project file by its path.

    An example's name always means the example; a file of that name is reached as "./name".
    """
    if project in examples.names():
        return ProjectFile([SavedRun(examples.load(project))])
    path = Path(project)
    if project == path.stem and not (project and os.path.lexists(path)):
        known = ", ".join(examples.names())
        raise UserError(f"There is no example or file called {project!r}. Examples: {known}.")
    return read_project(path)
