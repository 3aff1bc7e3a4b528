"""The two layouts of a file that `torch.save` wrote: where its pickle and its storages are.

Since PyTorch 1.6 it is a zip archive of one folder, with the pickle in `data.pkl` and each storage
in `data/KEY`. Before, it was five pickles in a row: a magic number, a version, facts about the
machine, the value and the storages' keys. Each storage then follows, after its number of elements.
"""

from __future__ import annotations

import re
import struct
import zlib
from functools import partial
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from engine.serialization import pickles
from engine.serialization.errors import LoadError
from engine.serialization.locations import MapLocation
from engine.serialization.torch_objects import ALLOWED_NAMES, Builder, Storage

MAX_INFLATION, INFLATION_ALLOWANCE = 10, 2**20
"""An archive's members may together be this many times its size, and this many bytes more."""

_ZIP_ERRORS = BadZipFile, EOFError, RuntimeError, struct.error, zlib.error
_OLD_VERSION = 1001
_RESAVE = "If you trust the file, open it in PyTorch with torch.load(path, weights_only=False), and"
_UNSUPPORTED_TENSORS = {
    r"sparse": "a sparse tensor. In PyTorch, save its to_dense() instead.",
    r"qtensor|\.q(u?int)": "a quantized tensor. In PyTorch, save its dequantize() instead.",
    r"complex": "complex values. In PyTorch, save torch.view_as_real() of them instead.",
    r"nested": "a nested tensor. In PyTorch, save its unbind() instead.",
    r"meta_tensor": "a tensor on the meta device, which has no values. Save real weights instead.",
    r"device_tensor": "a tensor of another kind of device. In PyTorch, save its cpu() instead.",
    r"^torch\.(float|bits|u?int)\d": "a rare dtype. In PyTorch, convert it to float32 or int64.",
}
"""For patterns of PyTorch's names that are not allowed: what the file holds, and what to do."""


def read_zip(content: bytes, map_location: MapLocation) -> Any:
    """The value in a file of the zip layout."""
    archive = _Archive(content)
    if archive.has("constants.pkl"):
        raise LoadError(
            "is a TorchScript archive, which is a program. In PyTorch, take out its weights with "
            "torch.save(torch.jit.load(path).state_dict(), new_path)."
        )
    if not archive.has("data.pkl"):
        raise LoadError(
            "is a zip archive, but torch.save did not write it. If the weights are inside, unpack "
            "it first. NumPy's .npz files are read by numpy.load."
        )
    byte_order = archive.read("byteorder") if archive.has("byteorder") else b"little"
    if byte_order not in (b"little", b"big"):
        raise ValueError("its byte order is unknown")
    pickle = archive.read("data.pkl")
    tree, _ = pickles.parse(BytesIO(pickle), partial(_check_name, pickle))
    return Builder(archive.read_storage, byte_order == b"big", map_location).build(tree)


class _Archive:
    """The members of a zip archive's folder, whose sizes are checked before any is read."""

    def __init__(self, content: bytes) -> None:
        try:
            self.zip = ZipFile(BytesIO(content))
        except _ZIP_ERRORS as error:
            raise ValueError("the list of contents at its end is missing or broken") from error
        members = self.zip.infolist()
        folder = members[0].filename.partition("/")[0] + "/"
        self.members = {x.filename.removeprefix(folder): x for x in members if "/" in x.filename}
        self.room = MAX_INFLATION * len(content) + INFLATION_ALLOWANCE
        self.size = sum(member.file_size for member in members)

    def has(self, name: str) -> bool:
        return name in self.members

    def read(self, name: str) -> bytes:
        member = self.members[name]
        if self.size > self.room or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise LoadError(
                f"is damaged, or is compressed over {MAX_INFLATION} times or other than by deflate."
                " Use the file as torch.save wrote it, without compression."
            )
        if not member.CRC:  # PyTorch can be told to compute none. Then zipfile must check none.
            member.CRC = None  # type: ignore[assignment]
        try:
            with self.zip.open(member) as stream:
                # Without a size, it would inflate all that there is, whatever the archive declares.
                data = stream.read(member.file_size)
        except _ZIP_ERRORS as error:
            raise ValueError(str(error) or f"{name} ends early") from error
        if len(data) != member.file_size:
            raise ValueError(f"{name} ends early")
        return data

    def read_storage(self, storage: Storage) -> bytes:
        name = f"data/{storage.key}"
        if not self.has(name) or self.members[name].file_size != storage.nbytes:
            raise ValueError(f"{name} is missing, or is not the size that the pickle gives")
        return self.read(name)


def read_old_layout(content: bytes, map_location: MapLocation) -> Any:
    """The value in a file of the layout before PyTorch 1.6."""
    stream, stored = BytesIO(content), dict[str, memoryview]()
    parse = partial(pickles.parse, stream, partial(_check_name, content))
    (_, _), (version, _), (machine, _), (tree, references), (keys, _) = (parse() for _ in range(5))
    if version != _OLD_VERSION:
        raise ValueError("its version is unknown")
    builder = Builder(lambda storage: stored[storage.key], False, map_location)
    if builder.build(machine)["little_endian"] is not True:
        raise LoadError(
            "was saved on a big-endian machine in the format before PyTorch 1.6, which does not "
            "say the order of its bytes. Load it there, and save it with a later PyTorch."
        )
    storages = {storage.key: storage for storage in map(Storage.of, references)}
    rest = memoryview(content)[stream.tell() :]
    for key in keys:
        size, end = int.from_bytes(rest[:8], "little"), 8 + storages[key].nbytes
        if size != storages[key].size or end > len(rest):
            raise ValueError("a storage ends early, or is not the size that the pickle gives")
        stored[key], rest = rest[8:end], rest[end:]
    return builder.build(tree)


def _check_name(pickle: bytes, name: str) -> None:
    """Refuse a name that is not on the allow-list, saying what kind of thing it belongs to."""
    if name in ALLOWED_NAMES:
        return
    shown = name[:100]
    if b"_forward_hooks" in pickle:  # Every module has this attribute, whatever its class is.
        raise LoadError(
            f"holds a whole pickled model, and loading that would run code. {_RESAVE} "
            "save only the weights: torch.save(model.state_dict(), new_path). A program loads "
            "those with model.load_state_dict(torch.load(new_path))."
        )
    for pattern, problem in _UNSUPPORTED_TENSORS.items():
        if name.startswith("torch.") and re.search(pattern, shown, re.IGNORECASE):
            raise LoadError(f"holds {problem}")
    raise LoadError(
        f"holds {shown}, and loading that would run code. Only tensors and plain data are loaded, "
        f"whatever weights_only and safe_globals say. {_RESAVE} save it without that object."
    )
