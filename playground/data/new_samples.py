"""New samples for a trained network, from a file or as they are typed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from playground.data import arrays
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.grid import ReadOptions
from playground.data.readers.image_files import is_image
from playground.data.readers.new_rows import TableReader
from playground.data.readers.predictions import NewSamples
from playground.data.source import Source
from playground.errors import UserError


def read_inputs(
    source: Source,
    path: Path,
    progress: Progress = ignore_progress,
    options: ReadOptions | None = None,
) -> NewSamples:
    """A table, an image, a folder of images or an .npz file, whichever suits the data."""
    pictures = is_image(path.name) or path.is_dir()
    reader = (pictures and source.image_reader()) or source.reader()
    if isinstance(reader, TableReader):
        if pictures:
            raise UserError(f"This network was trained on a table, and {path.name} is not one.")
        found = reader.read(path, progress, options)
    elif reader is None or path.suffix.lower() == ".npz":
        found = arrays.read_inputs(path, source.describe())
    else:
        found = reader.read(path, progress)
    return replace(found, x=source.to_stored_form(found.x))


def parse_inputs(source: Source, cells: Mapping[str, str]) -> NewSamples:
    """One sample, from text for each of the data's `input_names`."""
    if not isinstance(reader := source.reader(), TableReader):
        raise UserError(f"{source.describe().title} has no columns to type.")
    found = reader.encode([np.array([cells.get(x.name, "")], object) for x in reader.inputs])
    return replace(found, x=source.to_stored_form(found.x))
