"""Opening users' files, with errors that name the file and the cause."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from playground.errors import UserError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"Cannot read {path.name or path}. {error}") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}. {error.strerror or error}.") from None


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """UTF-8, or whatever a byte-order mark says, unless an encoding is named."""
    with path.open("rb") as start:
        chosen = encoding or json.detect_encoding(start.read(4))
    try:
        file = path.open(encoding=chosen)
    except LookupError:
        raise UserError(f"There is no encoding called {encoding!r}. Try utf-8 or cp1252.") from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise UserError(
            f"It is not {chosen.removesuffix('-sig').upper()} text. If it is text, save it as "
            "UTF-8, or give its encoding (--encoding); from Windows that is often cp1252."
        ) from None
