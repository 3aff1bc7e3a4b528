"""Writes an export's files, all or none, and finds the user's files that it would overwrite."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from engine.utils import files
from playground.data import cache, validation
from playground.data.source import SUBSETS
from playground.errors import UserError
from playground.interop import onnx
from playground.interop.export import predict_code
from playground.interop.export.notebook import build_notebook
from playground.interop.export.objectives_loop import field_names
from playground.interop.export.options import (
    DATA_FILE,
    DATA_INFO_FILE,
    LICENCE_FILE,
    NOTEBOOK_FILE,
    ONNX,
    ONNX_FILE,
    READER_FILES,
    SCRIPT_FILE,
    WEIGHTS_FILE,
    ExportOptions,
)
from playground.interop.export.script import TrainingScript
from playground.model.planning.plan import Plan
from playground.training.state import Arrays
from playground.training.work import Work

MANIFEST_FILE = ".exported.json"
"""The SHA-256 of each file that an export wrote, which shows whether it has been edited since.

The folder may have come from anyone, so only the entries for `_FILES` count.
"""
_FILES = (
    SCRIPT_FILE, NOTEBOOK_FILE, ONNX_FILE, WEIGHTS_FILE, DATA_FILE, DATA_INFO_FILE, LICENCE_FILE,
    *READER_FILES.values(),
)  # fmt: skip
_MAX_MANIFEST_BYTES = 2**16
_CHUNK_BYTES = 2**21
_FileBuilder = Callable[[], bytes | Work[bytes]]


@dataclass(frozen=True)
class CleanupReport:
    """What happened to the files of an earlier export that the new one does not write."""

    removed: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    """The files that were kept because they have changed since they were written."""
    undeletable: tuple[str, ...] = ()

    def messages(self) -> list[str]:
        parts = {
            "Removed from an earlier export": self.removed,
            "Left from an earlier export, because edited": self.edited,
            "Could not remove from an earlier export": self.undeletable,
        }
        return [f"{label}: {', '.join(names)}." for label, names in parts.items() if names]


def export_in_steps(
    folder: Path, plan: Plan, weights: Arrays, options: ExportOptions
) -> Work[CleanupReport]:
    """Write an export over any existing files, and then remove those of an earlier export.

    `weights` are keyed as in `state_dict`. Only the last piece of the work touches the folder.
    """
    given_path, folder, contents = folder, _real_path(folder), {}
    for name, build in _file_builders(plan, weights, options).items():
        contents[name] = result if isinstance(result := build(), bytes) else (yield from result)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    stale = {
        name: digest
        for name, digest in _read_manifest(folder).items()
        if name not in contents and os.path.lexists(folder / name)
    }
    created = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Stale files stay in the manifest until removed, so that a crash cannot lose track of them.
        _write(folder, contents | {MANIFEST_FILE: _encode(stale | hashes)})
    except OSError as error:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise UserError(f"Cannot export to {given_path}. {error.strerror}.") from None
    cleanup = _remove_unedited(folder, stale)
    if cleanup.removed:
        remaining = {name: digest for name, digest in stale.items() if name not in cleanup.removed}
        with suppress(OSError):  # The export is complete, and stale entries do no harm.
            _write(folder, {MANIFEST_FILE: _encode(remaining | hashes)})
    return cleanup


def _write(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files, replacing symlinks, which `write_files` would follow out of the folder."""
    links = [name for name in contents if (folder / name).is_symlink()]
    temporary = {name: files.temporary_path_in(folder) for name in links}
    paths = {name: folder / name for name in contents} | temporary
    files.write_files({paths[name]: _writer(content) for name, content in contents.items()})
    for name, path in temporary.items():
        path.replace(folder / name)


def _writer(content: bytes) -> files.Writer:
    return lambda file: file.write(content)


def _remove_unedited(folder: Path, digests: Mapping[str, str]) -> CleanupReport:
    removed, edited, undeletable = list[str](), list[str](), list[str]()
    for name, digest in digests.items():
        if not _is_unedited(folder / name, digest):
            edited.append(name)
            continue
        try:
            (folder / name).unlink()
        except OSError:
            undeletable.append(name)
        else:
            removed.append(name)
    return CleanupReport(tuple(removed), tuple(edited), tuple(undeletable))


def conflicting_files(
    folder: Path, plan: Plan, options: ExportOptions, project: Path | None = None
) -> list[Path]:
    """The files that an export would overwrite, except the unedited ones of an earlier export.

    Raises `UserError` if it would replace or remove the file of the `project` itself.
    """
    real = _real_path(folder)
    manifest, written = _read_manifest(real), _file_builders(plan, {}, options)
    unedited = [name for name, digest in manifest.items() if _is_unedited(real / name, digest)]
    for name in (*written, MANIFEST_FILE, *unedited):
        if files.same_file(real / name, project):
            raise UserError(
                f"{folder / name} is the project that is being exported. Choose another folder."
            )
    existing = (name for name in written if os.path.lexists(real / name))
    return [folder / name for name in existing if name not in unedited]


def is_exported(folder: Path, name: str) -> bool:
    """Whether the last export into a folder wrote this file, and it has not changed since."""
    return _is_unedited(folder / name, _read_manifest(folder).get(name))


def _real_path(folder: Path) -> Path:
    """Resolve a path: "new/../old" would seem empty until writing had created "new"."""
    return Path(os.path.realpath(folder))


def _is_plain_file(path: Path) -> bool:
    """Whether a path is a regular file. A symlink may lead anywhere, and a pipe may never end."""
    return path.is_file() and not path.is_symlink()


def _is_unedited(path: Path, digest: str | None) -> bool:
    with suppress(OSError):
        if digest and _is_plain_file(path):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == digest
    return False


def _read_manifest(folder: Path) -> dict[str, str]:
    path = folder / MANIFEST_FILE
    with suppress(OSError, ValueError, RecursionError):
        readable = _is_plain_file(path) and path.stat().st_size <= _MAX_MANIFEST_BYTES
        if readable and isinstance(entries := json.loads(path.read_bytes()), dict):
            return {name: entries[name] for name in _FILES if isinstance(entries.get(name), str)}
    return {}


def _encode(manifest: Mapping[str, str]) -> bytes:
    return json.dumps(manifest, indent=1).encode()


def _file_builders(plan: Plan, weights: Arrays, options: ExportOptions) -> dict[str, _FileBuilder]:
    """For each file of an export, a function that builds its contents."""
    plan.require_program()
    if options.target == ONNX:
        return {ONNX_FILE: lambda: onnx.build_model(plan, weights)}
    builders: dict[str, _FileBuilder] = {
        SCRIPT_FILE: lambda: TrainingScript(plan, options).text.encode(),
        WEIGHTS_FILE: lambda: cache.encode(weights),
        DATA_FILE: lambda: _encode_data(plan),
    }
    if options.notebook:
        builders[NOTEBOOK_FILE] = lambda: build_notebook(plan, options)
    if reader := predict_code.sample_reader(plan):
        builders[DATA_INFO_FILE] = lambda: predict_code.data_info(plan, reader)
        builders[predict_code.reader_file(reader)] = lambda: predict_code.reader_source(reader)
    if licence := plan.document.data.licence():
        builders[LICENCE_FILE] = licence.encode
    return builders


def _encode_data(plan: Plan) -> Work[bytes]:
    """The data in the format of `numpy.savez_compressed`, in chunks so as to report progress."""
    stored, file, done = validation.load(plan.document.data), io.BytesIO(), 0
    arrays = {
        f"{name}_{subset}": array
        for subset in SUBSETS
        for field, name in field_names(plan.require_program()).items()
        if len(array := stored.subset(subset).get(field, np.empty(0)))
    }
    total = sum(array.nbytes for array in arrays.values())
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for part in np.array_split(array, 1 + array.nbytes // _CHUNK_BYTES):
                    done += member.write(part.tobytes())
                    yield done / total
    return file.getvalue()
