"""Users' data, once it is read: arrays in the user's cache, named by the hash of their content.

A document names a holding, and so stays small and immutable. Every process can find the arrays,
and a project file carries a copy of those that it cannot do without.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from engine.utils import files
from playground.errors import UserError

Arrays = Mapping[str, NDArray[Any]]

_KEPT_SECONDS = 30 * 24 * 3600


class Missing(UserError):
    """The cache has been cleared, or this is another machine."""


def cache_folder() -> Path:
    chosen = os.environ.get("NETWORK_PLAYGROUND_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("network-playground", appauthor=False))


def path_of(name: str) -> Path:
    if not re.fullmatch("[0-9a-f]{64}", name):
        raise UserError("The project's data is damaged: it has no valid name.")
    return cache_folder() / "holdings" / f"{name}.safetensors"


def name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def put(arrays: Arrays) -> str:
    # safetensors writes memory as it lies, and so would scramble a transposed array.
    return put_bytes(
        safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    )


def put_bytes(content: bytes) -> str:
    path = path_of(name := name_of(content))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_files({path: lambda file: file.write(content)})
    except OSError as error:
        raise UserError(f"Cannot keep the data in {path.parent}. {error.strerror}.") from None
    _forget_unused(path.parent)
    return name


def get_bytes(name: str) -> bytes:
    try:
        content = path_of(name).read_bytes()
    except OSError as error:
        raise Missing(
            f"The data is no longer in {cache_folder()} ({error.strerror}). "
            "Open the project or the data again."
        ) from None
    with suppress(OSError):
        path_of(name).touch()
    return content


def get(name: str) -> Arrays:
    try:
        return safetensors.numpy.load(get_bytes(name))
    except (SafetensorError, KeyError):
        raise damaged() from None


def damaged() -> UserError:
    return UserError("The project's data is damaged, or is not what it describes. Load it again.")


def _forget_unused(folder: Path) -> None:
    for path in folder.glob("*.safetensors"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()


def pack(value: object) -> NDArray[Any]:
    """JSON as an array of bytes."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
