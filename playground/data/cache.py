"""Users' data, once it is read: arrays, named by the hash of their content.

A document names a holding, and so stays small and immutable. A command keeps its holdings in
memory. A window keeps them in a folder beside its autosave, where its child processes find them.
The user's cache, which may go at any moment, gets only what can be read again.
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

_FOLDER_VARIABLE = "NETWORK_PLAYGROUND_HOLDINGS"
_MAX_AGE_SECONDS = 30 * 24 * 3600
_in_memory: dict[str, bytes] = {}


class MissingDataError(UserError):
    """This process has no such holding."""


def user_cache_folder() -> Path:
    chosen = os.environ.get("NETWORK_PLAYGROUND_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("network-playground", appauthor=False))


def set_folder(folder: Path | None) -> None:
    """Keep holdings in this folder, as will the processes that this one starts; or in memory."""
    if folder is None:
        os.environ.pop(_FOLDER_VARIABLE, None)
        return
    os.environ[_FOLDER_VARIABLE] = str(folder)
    for name in list(_in_memory):
        with suppress(UserError):  # Whoever needs it will meet the same error, and report it.
            put_bytes(_in_memory[name])
            del _in_memory[name]


def _active_folder() -> Path | None:
    return Path(chosen) if (chosen := os.environ.get(_FOLDER_VARIABLE)) else None


def _file_name(name: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", name):
        raise UserError("The project's data is damaged: it has no valid name.")
    return f"{name}.safetensors"


def _user_cache_path(name: str) -> Path:
    return user_cache_folder() / "holdings" / _file_name(name)


def path_of(name: str) -> Path:
    """Where a holding lies, unless it is in memory or missing."""
    folder = _active_folder()
    return (
        own if folder and (own := folder / _file_name(name)).is_file() else _user_cache_path(name)
    )


def exists(name: str) -> bool:
    return name in _in_memory or os.path.isfile(path_of(name))  # noqa: PTH113 - It never raises.


def size_of(name: str) -> int:
    """In bytes, or 0 if it is missing."""
    with suppress(OSError, UserError):
        return len(_in_memory[name]) if name in _in_memory else path_of(name).stat().st_size
    return 0


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encode(arrays: Arrays) -> bytes:
    # safetensors writes memory as it lies, and so would scramble a transposed array.
    return safetensors.numpy.save({key: np.asarray(x, order="C") for key, x in arrays.items()})


def put(arrays: Arrays) -> str:
    return put_bytes(encode(arrays))


def put_bytes(content: bytes) -> str:
    name = content_hash(content)
    if (folder := _active_folder()) is None:
        _in_memory[name] = content
        return name
    try:
        _write(folder / _file_name(name), content)
    except OSError as error:
        raise UserError(f"Cannot keep the data in {folder}. {error.strerror}.") from None
    return name


def put_in_user_cache(arrays: Arrays) -> str:
    """For arrays that can be made again. If the cache does not take them, they will have to be."""
    path = _user_cache_path(name := content_hash(content := encode(arrays)))
    with suppress(OSError):
        _write(path, content)
        for old in path.parent.glob("*.safetensors"):
            if old.stat().st_mtime < time.time() - _MAX_AGE_SECONDS:
                old.unlink()
    return name


def copy_from_user_cache(name: str) -> None:
    """An autosave of format 1 has its data there."""
    with suppress(OSError):
        put_bytes(_user_cache_path(name).read_bytes())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_files({path: lambda file: file.write(content)})


def get_bytes(name: str) -> bytes:
    if name in _in_memory:
        return _in_memory[name]
    try:
        content = (path := path_of(name)).read_bytes()
    except OSError:
        raise MissingDataError("The project's data is missing. Open its file again.") from None
    with suppress(OSError):
        os.utime(path)
    return content


def get(name: str) -> Arrays:
    try:
        return safetensors.numpy.load(get_bytes(name))
    except (SafetensorError, KeyError):
        raise corrupt_data_error() from None


def corrupt_data_error() -> UserError:
    return UserError("The project's data is damaged, or is not what it describes. Load it again.")


def pack_json(value: object) -> NDArray[Any]:
    """JSON as an array of bytes."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
