"""Readers for the files that the standard image sets come in."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np

from engine.backend import Array

CIFAR_FOLDER = "cifar-10-batches-bin"
_CIFAR_RECORD = np.dtype([("label", "u1"), ("image", "u1", (3, 32, 32))])


@contextmanager
def _report_corruption(path: Path) -> Iterator[None]:
    """Turn every error from reading a corrupt file into one RuntimeError."""
    import gzip
    import tarfile

    try:
        yield
    except UnpicklingError:
        raise RuntimeError(
            f"{path} is damaged: a pickle in it holds more than images and labels. Delete it and "
            "get it again."
        ) from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
        raise RuntimeError(f"{path} is damaged: {error}. Delete it and get it again.") from None


def read_idx(path: Path, ndim: int) -> Array:
    """An IDX file of bytes, gzipped or not.

    It holds 0, 0, 8 (for "bytes") and `ndim`; a big-endian 32-bit size for each dimension; and then
    the values in C order.
    """
    import gzip

    with _report_corruption(path):
        content, start = path.read_bytes(), 4 + 4 * ndim
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if content[:4] != bytes([0, 0, 8, ndim]) or len(content) < start:
            raise ValueError(f"it is not a {ndim}-dimensional IDX file of bytes")
        shape = tuple(np.frombuffer(content, ">u4", ndim, offset=4).tolist())
        if len(content) - start != math.prod(shape):
            raise ValueError(f"it has {len(content) - start} values for the shape {shape}")
        return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()


def read_cifar(path: Path, names: Sequence[str]) -> tuple[Array, Array]:
    """Images (N, 32, 32, 3) and labels from CIFAR-10's binary files, in a folder or an archive."""
    with _report_corruption(path):
        files = _read_files(path, CIFAR_FOLDER, names)
        for name in names:
            if not files.get(name) or len(files[name]) % _CIFAR_RECORD.itemsize:
                raise ValueError(f"{name} is missing or cut short")
        records = np.concatenate([np.frombuffer(files.pop(name), _CIFAR_RECORD) for name in names])
        if records["label"].max() > 9:
            raise ValueError("it has labels above 9")
        return records["image"].transpose(0, 2, 3, 1).copy(order="C"), records["label"]


def read_pickled_cifar(
    path: Path, folder: str, names: Sequence[str], label_key: str, meta: tuple[str, str]
) -> tuple[Array, list[int], list[str]]:
    """Images (N, 32, 32, 3), labels and classes from the Python edition of a CIFAR set.

    Args:
        path: The `folder`, or an archive of it.
        names, label_key: The files that hold the images, and the key of the labels in each.
        meta: The file that holds the names of the classes, and their key in it.
    """
    from engine.serialization.numpy_objects import build_array, build_bytes
    from engine.serialization.pickles import Call

    with _report_corruption(path):
        files, images, labels = _read_files(path, folder, [*names, meta[0]]), [], []
        listed = _pickled_dict(files, meta[0]).get(meta[1])
        classes = [build_bytes(name).decode() for name in listed or ()]
        for name in names:
            batch = _pickled_dict(files, name)
            match batch.get("data"), batch.get(label_key):
                case Call() as array, list(given):
                    images.append(build_array(array).reshape(len(given), 3, 32, 32))
                    labels += given
                case _:
                    raise ValueError(f"{name} lacks its images or its labels")
        if any(part.dtype != np.uint8 for part in images):
            raise ValueError("its images are not bytes")
        if not all(type(label) is int and 0 <= label < len(classes) for label in labels):
            raise ValueError(f"it has labels that are none of its {len(classes)} classes")
        return np.concatenate(images).transpose(0, 2, 3, 1).copy(order="C"), labels, classes


def _pickled_dict(files: dict[str, bytes], name: str) -> dict[str, Any]:
    """Take a file out of `files`, and give its entries. See Note [Pickles are only described]."""
    from engine.serialization import pickles
    from engine.serialization.numpy_objects import build_bytes

    try:
        tree, _ = pickles.parse(BytesIO(files.pop(name)), check_name=lambda name: None)
    except (LookupError, ValueError):
        tree = None
    if not isinstance(tree, pickles.Call) or tree.name != "builtins.dict":
        raise ValueError(f"{name} is missing, cut short or no pickled dict")
    keys = (build_bytes(key).decode() for key in tree.items[::2])
    return dict(zip(keys, tree.items[1::2], strict=True))


def _read_files(path: Path, folder: str, names: Sequence[str]) -> dict[str, bytes]:
    """Read files of a folder, or of an archive of it. Nothing is unpacked, so none is written."""
    import gzip
    import tarfile

    if path.is_dir():
        return {name: (path / name).read_bytes() for name in names}
    wanted, files = {f"{folder}/{name}": name for name in names}, {}
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.name in wanted and member.isfile() and (file := archive.extractfile(member)):
                files[wanted[member.name]] = file.read()
        stream.read()  # gzip compares its checksum only at the very end.
    return files
