"""New samples for a trained network to predict, from a file or typed in."""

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
    """Read a table, an image, a folder of images or an .npz file, whichever suits `source`."""
    has_images = is_image(path.name) or path.is_dir()
    reader = (has_images and source.image_reader()) or source.reader()
    if isinstance(reader, TableReader):
        if has_images:
            raise UserError(f"This network was trained on a table, and {path.name} is not one.")
        samples = reader.read(path, progress, options)
    elif reader is None or path.suffix.lower() == ".npz":
        samples = arrays.read_inputs(path, source.describe())
    else:
        samples = reader.read(path, progress)
    return replace(samples, x=source.to_stored_form(samples.x))


def parse_inputs(source: Source, cells: Mapping[str, str]) -> NewSamples:
    """Make one sample from the text that was typed for each of the source's `input_names`."""
    if not isinstance(reader := source.reader(), TableReader):
        raise UserError(f"{source.describe().title} has no columns to type.")
    samples = reader.encode([np.array([cells.get(f.name, "")], object) for f in reader.inputs])
    return replace(samples, x=source.to_stored_form(samples.x))
