"""`load`: telling what kind of file it has been given, and passing it to the reader for that."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from engine.serialization.errors import LoadError
from engine.serialization.locations import MapLocation
from engine.serialization.safetensors_files import read_safetensors
from engine.serialization.saving import File

_PARSE_ERRORS = (
    AttributeError, DeprecationWarning, LookupError, OverflowError, RecursionError, TypeError,
    ValueError,
)  # fmt: skip
"""What a reader raises when a file is not as it expects. A warning is raised under `-W error`."""
_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
"""The first pickle of a PyTorch file in the older layout."""
_OTHER_FILES = {
    rb"\Z": "is empty. Save or download it again.",
    rb"version https://git-lfs": "is a Git LFS pointer, which only names the real file. Run "
    "`git lfs pull` in its repository, or download the file from the repository's web page.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)": "is a web page, not weights. A "
    "download probably saved a preview, a sign-in page or an error. Use the link to the raw file.",
    rb"\x80[\x02-\x05]": "is damaged, or is a pickle that torch.save did not write. If you trust "
    "it, read it with pickle.load, which can run code.",
    rb"(?s).{257}ustar": "is a tar archive. If the weights are inside, unpack it first. If PyTorch "
    "0.1 wrote it, load it in PyTorch and save it again.",
    rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!": "is compressed. Unpack it first.",
    rb"\x93NUMPY": "is a NumPy file. Read it with numpy.load.",
    rb"\x89HDF": "is an HDF5 file, as Keras writes. Convert its weights to a PyTorch state dict.",
}
"""How files that are mistaken for weights begin, and what to say about each."""


def load(
    f: File,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
) -> Any:
    """Read a file of `save`, of PyTorch's `torch.save`, or any safetensors file.

    It never runs code from the file, so it reads only tensors, NumPy arrays and plain data such as
    dicts, lists, numbers and text. Anything else, or a damaged file, raises a `RuntimeError`.
    Floats of 16 and 8 bits become float32.

    Args:
        f: A path or a binary file.
        map_location: Where tensors go, by default the device that they were saved from: a device, a
            dict from old device names to new, or a function of a CPU tensor and its old device's
            name.
        pickle_module, weights_only, mmap: Accepted and ignored. Only data is loaded, and a file is
            read whole.
        encoding: Accepted and ignored, but for "bytes". Python 2's text is read as UTF-8, and its
            arrays load without help.
    """
    if encoding == "bytes":
        raise ValueError("load does not support encoding='bytes'. Leave the argument out.")
    name, content = _read(f)
    try:
        try:
            return _parse(content, map_location)
        except _PARSE_ERRORS as error:
            raise _damage_error(error) from error
    except LoadError as error:
        error.file = name
        raise


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Do nothing. In PyTorch this lets `load` run more classes; here it never runs any."""


def safe_globals(safe_globals: Iterable[Any]) -> AbstractContextManager[None]:
    """Return a context that does nothing. In PyTorch it lets `load` run more classes."""
    return nullcontext()


def _read(f: File) -> tuple[str, bytes]:
    """Return a name for the file in messages, and its content."""
    if isinstance(f, str | os.PathLike):
        return str(Path(f)), Path(f).read_bytes()
    if not hasattr(f, "read") or not isinstance(f.read(0), bytes):
        raise TypeError(f"load needs a path or a file opened with 'rb', not {type(f).__name__}.")
    name, content = str(getattr(f, "name", "The file")), f.read()
    if not content:
        raise LoadError("has nothing left to read. After writing it, call seek(0).", name)
    return name, content


def _parse(content: bytes, map_location: MapLocation) -> Any:
    # A safetensors file begins with the length of its JSON, which can look like any signature.
    if content[7:9] == b"\0{":
        return read_safetensors(content, map_location)
    from engine.serialization import torch_files  # It needs zipfile, which is slow to import.

    if content.startswith(b"PK\x03\x04"):
        return torch_files.read_zip(content, map_location)
    if any(
        x in content[:32] for x in (_MAGIC_NUMBER.to_bytes(10, "little"), b"%d" % _MAGIC_NUMBER)
    ):
        return torch_files.read_old_layout(content, map_location)
    for pattern, problem in _OTHER_FILES.items():
        if re.match(pattern, content[:1024]):
            raise LoadError(problem)
    raise LoadError(
        "is damaged, or is neither a safetensors file nor one that torch.save wrote. Check that it "
        "is the right file."
    )


def _damage_error(error: Exception) -> LoadError:
    reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return LoadError(
        f"is damaged or incomplete ({reason:.200}). If a download, a copy or a save was cut short, "
        "repeat it."
    )
