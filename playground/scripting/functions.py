"""The functions that give a project."""

from os import fspath
from pathlib import Path

from playground.api.project import Project
from playground.cli.projects import warn_of_unused_data
from playground.scripting.handle import PathText, ProjectHandle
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
