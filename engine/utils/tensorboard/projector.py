"""The files of the embedding projector: tables of vectors and labels, a sprite and an index."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from engine.backend import Array
from engine.utils.files import write_file
from engine.utils.tensorboard import images
from engine.utils.tensorboard.events import folder_name
from engine.utils.tensorboard.protobuf import utf8

_SEPARATORS = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")


class Projector:
    """The embeddings in one log folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, str] = {}

    def add(
        self, tag: str, step: int, vectors: Array, labels: list[str] | None, pictures: Array | None
    ) -> None:
        """Write an embedding, in place of any with the same tag and step."""
        if vectors.ndim != 2:
            raise ValueError(f"An embedding is a matrix (N, D), not of the shape {vectors.shape}.")
        name, place = f"{tag}:{step:05}", Path(f"{step:05}", folder_name(tag))
        rows = ("\t".join(map(str, (row * 1).tolist())) for row in vectors)  # True becomes 1.
        files = {place / "tensors.tsv": _lines(rows)}
        fields = [f"tensor_name: {_quoted(name)}", _path("tensor", place / "tensors.tsv")]
        if labels is not None:
            files[place / "metadata.tsv"] = _lines(labels)
            fields.append(_path("metadata", place / "metadata.tsv"))
        if pictures is not None:
            batch = images.to_batch(pictures, "NCHW")
            count, height, width, _ = batch.shape
            side = math.ceil(math.sqrt(count))
            files[place / "sprite.png"] = images.to_png(images.tile(batch, side, side))
            size = f"single_image_dim: {width} single_image_dim: {height}"
            fields.append(f"sprite {{ {_path('image', place / 'sprite.png')} {size} }}")
        (self._folder / place).mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            self._write(path, content)
        self._entries[name] = "\n  ".join(["embeddings {", *fields]) + "\n}"
        self._write(Path("projector_config.pbtxt"), _lines(self._entries.values()))

    def _write(self, path: Path, content: bytes) -> None:
        write_file(self._folder / path, lambda file: file.write(content))


def label_lines(metadata: Iterable[Any], header: Sequence[str] | None) -> list[str]:
    """The lines of the table of labels. With a header, each item is a row of several labels."""
    if not header:
        return [_cell(label) for label in metadata]
    rows = [header, *metadata]
    if any(len(row) != len(header) for row in rows):
        raise ValueError(f"Each row of metadata needs {len(header)} labels, as its header has.")
    # The projector takes the first line for a header only if it has several columns.
    return ["\t".join(map(_cell, row)) for row in (rows if len(header) > 1 else rows[1:])]


def _cell(label: object) -> str:
    """A label that fills exactly one cell. The format has no quoting, and skips blank lines."""
    text = _SEPARATORS.sub(lambda found: repr(found[0])[1:-1], str(label))
    return text if text.strip() else repr(text)


def _lines(lines: Iterable[str]) -> bytes:
    return utf8("".join(f"{line}\n" for line in lines))


def _path(kind: str, path: Path) -> str:
    return f"{kind}_path: {_quoted(path.as_posix())}"


def _quoted(text: str) -> str:
    """A string in protobuf's text format, with octal escapes for all but plain ASCII."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], utf8(text))
    return f'"{escaped.decode()}"'
