"""New samples for a trained network to predict, from a file or typed in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from playground.data import npz
from playground.data.readers.fields import match_labels
from playground.data.readers.files import Progress, ignore_progress, report_read_errors
from playground.data.readers.grid import ReadOptions
from playground.data.readers.image_files import is_image
from playground.data.readers.new_rows import TableReader
from playground.data.readers.predictions import NewSamples
from playground.data.source import INPUT_FIELD, TARGET_FIELD, DataDescription, DataField, Source
from playground.data.split_source import format_names, standardize
from playground.errors import UserError

NO_IMAGES_MESSAGE = (
    "This project's data does not say how an image is to be scaled. First give the network a "
    "folder of images as its data."
)
_SUBSET_WORDS = "", "test"
"""New samples are the array `x` of an .npz file, or else `x_test`."""


def read_inputs(
    source: Source,
    path: Path,
    progress: Progress = ignore_progress,
    options: ReadOptions | None = None,
) -> NewSamples:
    """Read a table, an image, a folder of images or an .npz file, whichever suits `source`."""
    has_images = is_image(path.name) or (path.is_dir() and not source.describe().has_texts)
    if has_images and not source.can_scale_images:
        raise UserError(NO_IMAGES_MESSAGE)
    reader = (has_images and source.image_reader()) or source.reader()
    if isinstance(reader, TableReader):
        if has_images:
            raise UserError(f"This network was trained on a table, and {path.name} is not one.")
        samples = reader.read(path, progress, options)
    elif reader is None or path.suffix.lower() == ".npz":
        samples = _read_input_array(path, source.describe())
    else:
        samples = reader.read(path, progress)
    return replace(samples, x=source.to_stored_form(samples.x))


def parse_inputs(source: Source, cells: Mapping[str, str]) -> NewSamples:
    """Make one sample from the text that was typed for each of the source's `input_names`."""
    if not isinstance(reader := source.reader(), TableReader):
        raise UserError(f"{source.describe().title} has no columns to type.")
    samples = reader.encode([np.array([cells.get(f.name, "")], object) for f in reader.inputs])
    return replace(samples, x=source.to_stored_form(samples.x))


def read_fields(source: Source, path: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Read the named fields of the samples that `read_inputs` reads, in their stored form.

    The target may be among them. The input is skipped, and the file too if that leaves none.
    """
    data = source.describe()
    if not (wanted := [name for name in dict.fromkeys(names) if name != INPUT_FIELD]):
        return {}
    if unknown := [name for name in wanted if name not in data.fields]:
        raise UserError(f"{data.title} has no field {unknown[0]}, only {', '.join(data.fields)}.")
    if isinstance(source.reader(), TableReader):
        raise UserError(
            f"This network also reads the target, {TARGET_FIELD}, but new rows give only inputs, "
            "so it cannot predict for them."
        )
    if path.suffix.lower() != ".npz" or path.is_dir():
        raise UserError(
            f"This network also reads {', '.join(wanted)}, which {path.name} cannot give. Use an "
            f".npz file with the arrays {', '.join([INPUT_FIELD, *wanted])}."
        )
    with report_read_errors(path):
        arrays, fields = npz.read_arrays(path), {}
        word = next((w for w in _SUBSET_WORDS if npz.find_name(arrays, npz.INPUT_NAMES, [w])), "")
        x = _find_array(arrays, npz.INPUT_NAMES, word)
        for name in wanted:
            values = _find_array(arrays, npz.TARGET_NAMES if name == TARGET_FIELD else [name], word)
            if not values.ndim or values.shape[:1] != x.shape[:1]:
                raise UserError(
                    f"It needs an entry of {name} for each input, but has {values.shape} for "
                    f"{x.shape}."
                )
            fields[name] = _to_stored_form(source, data.fields[name], values)
    return fields


def convert_arrays(source: Source, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Check a batch for each of some fields, and convert them to their stored form."""
    data, fields = source.describe(), {}
    for name, values in arrays.items():
        try:
            if name == INPUT_FIELD:
                fields[name] = source.to_stored_form(_as_inputs(values, data))
            else:
                fields[name] = _to_stored_form(source, data.fields[name], values)
        except UserError as error:
            raise UserError(f"The batch for {name} does not fit. {error}") from None
    if len(set(sizes := [len(values) for values in fields.values()])) > 1:
        raise UserError(f"The batches must have the same number of samples, not {sizes}.")
    return fields


def _find_array(arrays: Mapping[str, np.ndarray], stems: Sequence[str], word: str) -> np.ndarray:
    if (name := npz.find_name(arrays, stems, [word])) is None:
        name = f"{stems[0]}_{word}" if word else stems[0]
        raise UserError(f"It needs an array called {name}, but has {npz.list_names(arrays)}.")
    return npz.get_array(arrays, name)


def _read_input_array(path: Path, data: DataDescription) -> NewSamples:
    """Read the inputs from an .npz file, and check that they fit `data`."""
    with report_read_errors(path):
        arrays = npz.read_arrays(path)
        only = next(iter(arrays)) if len(arrays) == 1 else INPUT_FIELD
        name = npz.find_name(arrays, npz.INPUT_NAMES, _SUBSET_WORDS) or only
        x = _as_inputs(_find_array(arrays, [name], ""), data)
    return NewSamples(x, {"sample": range(1, len(x) + 1)})


def _as_inputs(values: np.ndarray, data: DataDescription) -> np.ndarray:
    """Check that a batch fits `data`. Images are rearranged only if they do not fit as they are."""
    x = npz.as_samples(values, _sides(data.input_shape))
    x = x.reshape(values.shape) if values.shape[1:] == data.input_shape != x.shape[1:] else x
    if (shape := x.shape[1:]) != data.input_shape:
        advice = " The first axis counts the samples." if values.shape == data.input_shape else ""
        shape = values.shape[1:] if advice else shape
        raise UserError(
            f"Its samples are {shape}, but the network takes {data.input_shape}.{advice}"
        )
    tokens = len(data.tokens)
    if tokens and not (x.dtype.kind in "iu" and 0 <= x.min() <= x.max() < tokens):
        raise UserError(f"Its values must be whole numbers from 0 to {tokens - 1}.")
    return x


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The height and width of an image's shape. Empty for any other shape."""
    return shape[1:] if len(shape) == 3 else ()


def _to_stored_form(source: Source, field: DataField, values: np.ndarray) -> np.ndarray:
    """Check the values of one field, and convert them to the form that `load` returns."""
    if field.name == TARGET_FIELD and field.labels:
        values = npz.as_targets(values)
    elif not (field.labels and npz.is_text(values)):
        values = npz.as_samples(values, _sides(field.shape), f"The entries of {field.name}")
    if not field.shape and values.shape[1:] == (1,):
        values = values[:, 0]
    if (shape := values.shape[1:]) != field.shape:
        takes = field.shape or "one label"
        raise UserError(f"Each entry of {field.name} is {shape}, but the network takes {takes}.")
    if field.labels:
        return _to_ids(field, values)
    if field.name == TARGET_FIELD:
        scales = source.describe().target_scales
        return standardize(values, scales) if scales else values.astype(np.float32)
    return source.extra_to_stored_form(field.name, values)


def _to_ids(field: DataField, values: np.ndarray) -> np.ndarray:
    """Look up labels. Where no label is a number, numbers are taken as the ids themselves."""
    codes, labels = npz.find_labels(values)
    known = field.labels
    ids = match_labels(labels, known)
    if not npz.is_text(values) and max(ids) < 0 and not any(x[-1:].isdecimal() for x in known):
        ids = match_labels(labels, [str(id) for id in range(len(known))])
    if unknown := [label for label, id in zip(labels, ids, strict=True) if id < 0]:
        raise UserError(
            f"Its {field.name} has {format_names(unknown)}, but the network knows only "
            f"{format_names(known)}."
        )
    return np.array(ids, np.int64).take(codes)
