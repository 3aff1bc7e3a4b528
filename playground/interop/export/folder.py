"""Writing an export's files: all of them or none, and over nobody's work."""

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
from playground.errors import UserError
from playground.interop import onnx
from playground.interop.export import predict_code
from playground.interop.export.notebook import build_notebook
from playground.interop.export.options import (
    DATA_FILE,
    DATA_INFO_FILE,
    IMAGE_READER_FILE,
    LICENCE_FILE,
    NOTEBOOK_FILE,
    ONNX,
    ONNX_FILE,
    SCRIPT_FILE,
    TABLE_READER_FILE,
    WEIGHTS_FILE,
    ExportOptions,
)
from playground.interop.export.script import TrainingScript
from playground.model.planning.plan import Plan
from playground.training.state import Arrays
from playground.training.work import Work, run_to_end

MANIFEST_FILE = ".exported.json"
"""The SHA-256 of each file that an export wrote, which shows whether it has been edited since.

The folder may have come from anyone, so only the entries for `_NAMES` count.
"""
_NAMES = (
    SCRIPT_FILE, NOTEBOOK_FILE, ONNX_FILE, WEIGHTS_FILE, DATA_FILE, DATA_INFO_FILE, LICENCE_FILE,
    TABLE_READER_FILE, IMAGE_READER_FILE,
)  # fmt: skip
_MAX_MANIFEST_BYTES = 2**16
_CHUNK_BYTES = 2**21
_FileBuilder = Callable[[], bytes | Work[bytes]]


@dataclass(frozen=True)
class CleanupReport:
    """What became of the files of an earlier export that the new one has no use for."""

    removed: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    """Left, because they are not as they were written."""
    undeletable: tuple[str, ...] = ()

    def messages(self) -> list[str]:
        parts = {
            "Removed from an earlier export": self.removed,
            "Left from an earlier export, because edited": self.edited,
            "Could not remove from an earlier export": self.undeletable,
        }
        return [f"{words}: {', '.join(names)}." for words, names in parts.items() if names]


def export_project(
    folder: Path, plan: Plan, weights: Arrays, options: ExportOptions
) -> CleanupReport:
    """Write over whatever is in the way, and then remove what is left of an earlier export.

    `weights` are keyed as in `state_dict`.
    """
    return run_to_end(export_in_steps(folder, plan, weights, options))


def export_in_steps(
    folder: Path, plan: Plan, weights: Arrays, options: ExportOptions
) -> Work[CleanupReport]:
    """`export_project`, a little at a time. Only its last part touches the folder."""
    shown, folder, contents = folder, _real_path(folder), {}
    for name, make in _file_builders(plan, weights, options).items():
        contents[name] = made if isinstance(made := make(), bytes) else (yield from made)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    stale = {
        name: digest
        for name, digest in _read_manifest(folder).items()
        if name not in contents and os.path.lexists(folder / name)
    }
    created = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Stale files stay in the ledger until they are gone, so a kill cannot make them strangers.
        _write(folder, contents | {MANIFEST_FILE: _encode(stale | hashes)})
    except OSError as error:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise UserError(f"Cannot export to {shown}. {error.strerror}.") from None
    cleanup = _remove_unedited(folder, stale)
    if cleanup.removed:
        left = {name: digest for name, digest in stale.items() if name not in cleanup.removed}
        with suppress(OSError):  # The export is whole, and entries for absent files do no harm.
            _write(folder, {MANIFEST_FILE: _encode(left | hashes)})
    return cleanup


def _write(folder: Path, contents: Mapping[str, bytes]) -> None:
    """A link is itself replaced, since `write_files` would follow it out of the folder."""
    drafts = {name: files.draft_in(folder) for name in contents if (folder / name).is_symlink()}
    files.write_files(
        {drafts.get(name, folder / name): _writer(content) for name, content in contents.items()}
    )
    for name, draft in drafts.items():
        draft.replace(folder / name)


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
    """The files that an export would replace, but for those that are just as one left them.

    Raises `UserError` if it would replace or remove the file of the `project` itself.
    """
    real = _real_path(folder)
    ledger, written = _read_manifest(real), _file_builders(plan, {}, options)
    unedited = [name for name, digest in ledger.items() if _is_unedited(real / name, digest)]
    for name in (*written, MANIFEST_FILE, *unedited):
        if files.same_file(real / name, project):
            raise UserError(
                f"{folder / name} is the project that is being exported. Choose another folder."
            )
    return [folder / x for x in written if os.path.lexists(real / x) and x not in unedited]


def is_exported(folder: Path, name: str) -> bool:
    """Whether the last export into a folder wrote this file, and it is still as it was then."""
    return _is_unedited(folder / name, _read_manifest(folder).get(name))


def _real_path(folder: Path) -> Path:
    """Otherwise "new/../old" would seem empty, until writing made "new" and so reached "old"."""
    return Path(os.path.realpath(folder))


def _is_plain_file(path: Path) -> bool:
    """Not a link, which may lead anywhere, nor a pipe, which may never end."""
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
        if readable and isinstance(found := json.loads(path.read_bytes()), dict):
            return {name: found[name] for name in _NAMES if isinstance(found.get(name), str)}
    return {}


def _encode(ledger: Mapping[str, str]) -> bytes:
    return json.dumps(ledger, indent=1).encode()


def _file_builders(plan: Plan, weights: Arrays, options: ExportOptions) -> dict[str, _FileBuilder]:
    plan.require_program()
    if options.target == ONNX:
        return {ONNX_FILE: lambda: onnx.build_model(plan, weights)}
    makers: dict[str, _FileBuilder] = {
        SCRIPT_FILE: lambda: TrainingScript(plan, options).text.encode(),
        WEIGHTS_FILE: lambda: cache.encode(weights),
        DATA_FILE: lambda: _encode_data(plan),
    }
    if options.notebook:
        makers[NOTEBOOK_FILE] = lambda: build_notebook(plan, options)
    if reader := predict_code.sample_reader(plan):
        makers[DATA_INFO_FILE] = lambda: predict_code.data_info(plan, reader)
        makers[predict_code.reader_file(reader)] = lambda: predict_code.reader_source(reader)
    if licence := plan.document.data.licence():
        makers[LICENCE_FILE] = licence.encode
    return makers


def _encode_data(plan: Plan) -> Work[bytes]:
    """As `numpy.savez_compressed` writes it, which for large data is too long to wait for."""
    found, file, done = validation.load(plan.document.data).arrays(), io.BytesIO(), 0
    arrays = {name: each for name, each in found.items() if name.startswith(("x_", "y_"))}
    total = sum(each.nbytes for each in arrays.values())
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for part in np.array_split(array, 1 + array.nbytes // _CHUNK_BYTES):
                    done += member.write(part.tobytes())
                    yield done / total
    return file.getvalue()
