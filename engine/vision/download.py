"""Fetching a file whose hash is known. The modules for that are slow to load, so they load late."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

from engine.utils.files import write_file

Progress: TypeAlias = Callable[[int, int | None], object]
"""A callback that gets the bytes received so far, and the total if the server gave one."""

_TIMEOUT = 30
"""Seconds of silence after which a mirror is given up."""


class _MirrorError(Exception):
    """One mirror failed to deliver the file, so the next should be tried."""


def download(
    path: Path, mirrors: Sequence[str], sha256: str, progress: Progress | None = None
) -> None:
    """Download `path.name` from the first mirror whose copy has the right SHA-256.

    `sha256` may be only its first digits. `path` appears whole or not at all. Without `progress`, a
    bar is drawn on standard error.
    """
    import shutil
    import tempfile

    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in (mirror + path.name for mirror in mirrors):
        # This file has no name, so it vanishes even if the process is killed.
        with tempfile.TemporaryFile(dir=path.parent) as received:
            try:
                with nullcontext(progress) if progress else _bar(path.name) as report:
                    _receive(url, sha256, received, report)
            except _MirrorError as failure:
                failures.append(f"\n  {url}: {failure}")
                continue
            received.seek(0)
            write_file(path, partial(shutil.copyfileobj, received))
            return
    raise RuntimeError(
        f"Could not download {path.name}.{''.join(failures)}\nCheck the internet connection and "
        f"try again, or get the file another way and put it in {path.parent}."
    )


def _receive(url: str, sha256: str, file: IO[bytes], report: Progress) -> None:
    import hashlib

    digest = hashlib.sha256()
    for chunk, total in _chunks(url):
        file.write(chunk)
        digest.update(chunk)
        report(file.tell(), total)
    if not digest.hexdigest().startswith(sha256):
        raise _MirrorError("what arrived is incomplete or another file (its SHA-256 differs)")


def _chunks(url: str) -> Iterator[tuple[bytes, int | None]]:
    """Yield the file in pieces, each with the total size. Network errors become `_MirrorError`."""
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT) as response:
            total = response.length
            while chunk := response.read1(1 << 16):
                yield chunk, total
    except (OSError, HTTPException) as error:
        raise _MirrorError(getattr(error, "reason", None) or error) from None


@contextmanager
def _bar(name: str) -> Iterator[Progress]:
    from tqdm import tqdm

    with tqdm(desc=name, unit="B", unit_scale=True, disable=None) as bar:

        def report(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
