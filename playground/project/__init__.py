"""Project files and the bundled examples. `docs/file-format.md` describes the format."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from playground.errors import UserError
from playground.model.document import Document
from playground.project import examples
from playground.project.archive import OnlyGraphLeft, check_savable, read_project, save_project
from playground.training.log import Stored
from playground.training.state import RunState

__all__ = [
    "SUFFIX",
    "OnlyGraphLeft",
    "Project",
    "check_savable",
    "examples",
    "open_project",
    "save_project",
]

SUFFIX = ".playground"


@dataclass(frozen=True)
class Project:
    runs: Sequence[Stored]
    """The current one first."""
    path: Path | None = None
    """None for an example."""

    @property
    def document(self) -> Document:
        return self.runs[0].document

    @property
    def state(self) -> RunState:
        return self.runs[0].state


def open_project(project: str) -> Project:
    """Open an example by its name, or a project file by its path.

    An example's name always means the example; a file of that name is reached as "./name".
    """
    if project in examples.names():
        return Project([Stored(examples.load(project))])
    path = Path(project)
    if project == path.stem and not (project and os.path.lexists(path)):
        known = ", ".join(examples.names())
        raise UserError(f"There is no example or file called {project!r}. Examples: {known}.")
    return Project(read_project(path), path.absolute())
