"""Readers for the files that the standard image sets come in."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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
        if path.is_dir():
            files = {name: (path / name).read_bytes() for name in names}
        else:
            files = _read_members(path, names)
        for name in names:
            if not files.get(name) or len(files[name]) % _CIFAR_RECORD.itemsize:
                raise ValueError(f"{name} is missing or cut short")
        records = np.concatenate([np.frombuffer(files.pop(name), _CIFAR_RECORD) for name in names])
        if records["label"].max() > 9:
            raise ValueError("it has labels above 9")
        return records["image"].transpose(0, 2, 3, 1).copy(order="C"), records["label"]


def _read_members(path: Path, names: Sequence[str]) -> dict[str, bytes]:
    """Read members of an archive into memory. Nothing is unpacked, so it cannot write any file."""
    import gzip
    import tarfile

    wanted, files = {f"{CIFAR_FOLDER}/{name}": name for name in names}, {}
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.name in wanted and member.isfile() and (file := archive.extractfile(member)):
                files[wanted[member.name]] = file.read()
        stream.read()  # gzip compares its checksum only at the very end.
    return files
