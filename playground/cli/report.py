"""What commands print."""

import errno
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TextIO

from tqdm import tqdm

from playground.data.readers.files import Progress


@dataclass(frozen=True)
class Report:
    """A command's result: lines for a person, and the object that `--json` prints instead."""

    lines: Sequence[str]
    content: Mapping[str, object]
    status: int = 0

    def show(self, as_json: bool) -> None:
        text = (
            json.dumps(self.content, allow_nan=False)
            if as_json
            else "\n".join(map(printable, self.lines))
        )
        encoding = sys.stdout.encoding or "utf-8"
        _print(text.encode(encoding, "backslashreplace").decode(encoding), sys.stdout)


def print_notice(*messages: str, prefix: str = "playground: ") -> None:
    for message in messages:
        _print(prefix + printable(message), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        # The reader has seen enough, or the terminal has closed. Python would flush again on its
        # way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def format_table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Lay out rows in aligned columns. `alignments` has "<" or ">" for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, specs)).rstrip() for row in rows]


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def make_bar(total: int, delay: float, **options: Any) -> Any:
    """A tqdm bar that appears after `delay` seconds, and only if standard error is a terminal."""
    return tqdm(total=total, delay=delay, leave=False, disable=None, **options)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A progress bar on standard error, which appears once the wait is noticeable."""
    with make_bar(100, delay=1, bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def report(activity: str, fraction: float) -> None:
            bar.set_description_str(f"{activity} ", refresh=False)
            bar.update(min(100, round(100 * fraction)) - bar.n)

        yield report
