"""A content-addressed store for the arrays that are read from users' files.

Each entry's key is the SHA-256 of its bytes. A document stores only the key, and so stays small and
immutable. A command keeps its entries in memory. A window keeps them in a folder beside its
autosave, where its child processes find them. The user's cache folder may be cleared at any time,
so it gets only entries that can be rebuilt from their original files.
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
from safetensors import SafetensorError

from engine.utils import files
from playground.errors import UserError

Arrays = Mapping[str, np.ndarray]

_FOLDER_VARIABLE = "NETWORK_PLAYGROUND_DATA_FOLDER"
_MAX_AGE_SECONDS = 30 * 24 * 3600
_in_memory: dict[str, bytes] = {}


def user_cache_folder() -> Path:
    override = os.environ.get("NETWORK_PLAYGROUND_CACHE")
    return Path(override or platformdirs.user_cache_dir("network-playground", appauthor=False))


def set_folder(folder: Path | None) -> None:
    """Store entries in `folder`, in this process and its children. None means in memory."""
    if folder is None:
        os.environ.pop(_FOLDER_VARIABLE, None)
        return
    os.environ[_FOLDER_VARIABLE] = str(folder)
    for key in list(_in_memory):
        with suppress(UserError):  # Any code that needs it meets and reports the same error.
            put_bytes(_in_memory[key])
            del _in_memory[key]


def _active_folder() -> Path | None:
    return Path(folder) if (folder := os.environ.get(_FOLDER_VARIABLE)) else None


def _file_name(key: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", key):
        raise UserError("The project's data is damaged: it has no valid name.")
    return f"{key}.safetensors"


def _user_cache_path(key: str) -> Path:
    # Release 0.1.0 chose this folder name, and its autosaves still have their data there.
    return user_cache_folder() / "holdings" / _file_name(key)


def path_of(key: str) -> Path:
    """Return the path of an entry. No file is there if the entry is in memory or missing."""
    if (folder := _active_folder()) and (path := folder / _file_name(key)).is_file():
        return path
    return _user_cache_path(key)


def exists(key: str) -> bool:
    return key in _in_memory or os.path.isfile(path_of(key))  # noqa: PTH113 - It never raises.


def size_of(key: str) -> int:
    """Return an entry's size in bytes, or 0 if it is missing."""
    with suppress(OSError, UserError):
        return len(_in_memory[key]) if key in _in_memory else path_of(key).stat().st_size
    return 0


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encode(arrays: Arrays) -> bytes:
    # safetensors writes the raw buffer, which would scramble a transposed array.
    return safetensors.numpy.save({key: np.asarray(x, order="C") for key, x in arrays.items()})


def put(arrays: Arrays) -> str:
    """Store arrays, and return their key."""
    return put_bytes(encode(arrays))


def put_bytes(content: bytes) -> str:
    key = content_hash(content)
    if (folder := _active_folder()) is None:
        _in_memory[key] = content
        return key
    try:
        _write(folder / _file_name(key), content)
    except OSError as error:
        raise UserError(f"Cannot keep the data in {folder}. {error.strerror}.") from None
    return key


def put_in_user_cache(arrays: Arrays) -> str:
    """Store arrays that can be rebuilt, and evict old entries. A failure to write is ignored."""
    path = _user_cache_path(key := content_hash(content := encode(arrays)))
    with suppress(OSError):
        _write(path, content)
        evict_old(path.parent, "*.safetensors")
    return key


def evict_old(folder: Path, pattern: str) -> None:
    """Delete the matching files that have gone unused for 30 days."""
    for old in folder.glob(pattern):
        if old.stat().st_mtime < time.time() - _MAX_AGE_SECONDS:
            old.unlink()


def copy_from_user_cache(key: str) -> None:
    """Copy an entry out of the user's cache folder, where a format-1 autosave has its data."""
    with suppress(OSError):
        put_bytes(_user_cache_path(key).read_bytes())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_files({path: lambda file: file.write(content)})


def get_bytes(key: str) -> bytes:
    if key in _in_memory:
        return _in_memory[key]
    try:
        content = (path := path_of(key)).read_bytes()
    except OSError:
        raise UserError("The project's data is missing. Open its file again.") from None
    with suppress(OSError):
        os.utime(path)
    return content


def get(key: str) -> Arrays:
    try:
        return safetensors.numpy.load(get_bytes(key))
    except (SafetensorError, KeyError):
        raise corrupt_data_error() from None


def corrupt_data_error() -> UserError:
    return UserError("The project's data is damaged, or is not what it describes. Load it again.")


def pack_json(value: object) -> np.ndarray:
    """Encode a value as JSON in a uint8 array, so that it can be stored beside other arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
