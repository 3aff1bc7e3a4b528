"""Writing pictures as an animated GIF."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from engine.utils.files import write_file
from playground.errors import UserError

_PALETTE_FRAMES, _PALETTE_SIZE = 6, 255


def write_gif(file: Path, frames: Sequence[Image.Image], frame_ms: int, last_ms: int = 0) -> None:
    """Write frames of one size as a looping GIF, atomically. Raises `UserError` if that fails.

    The last frame stays for `last_ms`, if that is longer than `frame_ms`.
    """
    frames = [frame.convert("RGB") for frame in frames]
    # With one palette and no dithering, only what moves is stored again.
    indices = np.unique(np.linspace(0, len(frames) - 1, _PALETTE_FRAMES).round().astype(int))
    sample = Image.fromarray(np.concatenate([np.asarray(frames[index]) for index in indices]))
    palette = sample.quantize(_PALETTE_SIZE, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [frame_ms] * len(rest) + [max(frame_ms, last_ms)]
    options = {"save_all": True, "append_images": rest, "duration": durations, "loop": 0}
    try:
        write_file(file, lambda stream: first.save(stream, "GIF", **options))
    except OSError as error:
        raise UserError(f"Cannot save {file.name}: {error.strerror}.") from None
