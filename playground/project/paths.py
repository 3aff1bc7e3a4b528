"""Where a user's data lies, written so that a shared file does not tell whose machine it was."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

_HOME, _USER = "~", "~user"


def encode(path: str, folder: Path) -> list[str]:
    """Ways to reach it: from the project's folder, and from the home folder if it lies there.

    The first holds when the two are moved together, and the second when the project is moved alone.
    """
    if not Path(path).is_absolute():  # It is empty, or in the form of another system.
        return []
    home, ways = _home(), []
    with suppress(ValueError):  # On Windows, another drive cannot be reached from a folder.
        parts = Path(os.path.relpath(path, folder)).parts
        # A user's name is also in such places as /media/NAME.
        ways.append("/".join([".", *(_USER if each == home.name else each for each in parts)]))
    if home.name and Path(path).is_relative_to(home):
        ways.append("/".join([_HOME, *Path(path).relative_to(home).parts]))
    return ways or [Path(path).as_posix().replace(f"/{home.name}/", f"/{_USER}/")]


def decode(ways: Sequence[str], folder: Path) -> str:
    """The first that exists, or else the last."""
    home, found = _home(), ""
    for way in ways:
        parts = [home.name if each == _USER else each for each in PurePosixPath(way).parts]
        start, rest = (home, parts[1:]) if way.split("/")[0] == _HOME else (folder, parts)
        found = os.path.normpath(os.path.join(start, "/".join(rest)))  # noqa: PTH118
        if os.path.exists(found):  # noqa: PTH110 - It never raises.
            break
    return found


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser(_HOME)))  # noqa: PTH111 - Nor does this.
