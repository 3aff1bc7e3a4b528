"""Paths to a user's data, written so that a shared file does not reveal whose machine it was."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

_HOME, _USER = "~", "~user"


def encode(path: str, folder: Path) -> list[str]:
    """Write a path relative to the project's folder, and to the home folder if it lies there.

    The first form stays valid when project and data move together, and the second when the project
    moves alone.
    """
    if not Path(path).is_absolute():  # It is empty, or in the form of another system.
        return []
    home, candidates = _home(), []
    with suppress(ValueError):  # On Windows, another drive cannot be reached from a folder.
        parts = Path(os.path.relpath(path, folder)).parts
        # A user's name is also in such places as /media/NAME.
        candidates.append(
            "/".join([".", *(_USER if part == home.name else part for part in parts)])
        )
    if home.name and Path(path).is_relative_to(home):
        candidates.append("/".join([_HOME, *Path(path).relative_to(home).parts]))
    return candidates or [Path(path).as_posix().replace(f"/{home.name}/", f"/{_USER}/")]


def decode(candidates: Sequence[str], folder: Path) -> str:
    """Resolve the paths that `encode` wrote. Returns the first that exists, or else the last."""
    home, path = _home(), ""
    for candidate in candidates:
        parts = [home.name if part == _USER else part for part in PurePosixPath(candidate).parts]
        start, rest = (home, parts[1:]) if candidate.split("/")[0] == _HOME else (folder, parts)
        path = os.path.normpath(os.path.join(start, "/".join(rest)))  # noqa: PTH118
        if os.path.exists(path):  # noqa: PTH110 - It never raises.
            break
    return path


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser(_HOME)))  # noqa: PTH111 - It never raises.
