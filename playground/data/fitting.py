"""Statistics of a training set, and a check that data fits in memory."""

import numpy as np
import psutil

from playground.errors import UserError


def mean_and_std(values: np.ndarray) -> tuple[float, float]:
    """Return the mean and standard deviation of the finite values. A std of 0 becomes 1."""
    finite = values[np.isfinite(values)].astype(np.float64, copy=False)
    if not finite.size:
        return 0.0, 1.0
    unit = max(finite.max(), -finite.min()) or 1.0  # Keeps squares of huge values finite.
    finite /= unit
    return float(finite.mean() * unit), float(finite.std() * unit) or 1.0


def pixel_mean_and_std(images: np.ndarray) -> tuple[float, float]:
    """Return `mean_and_std` of uint8 pixels, to two decimals, without making a float copy."""
    flat, levels = images.reshape(-1), np.arange(256)
    counts = (np.bincount(flat[i : i + 2**22], minlength=256) for i in range(0, flat.size, 2**22))
    fractions = sum(counts, np.zeros(256)) / flat.size
    mean = float(fractions @ levels)
    return round(mean, 2), round(float(fractions @ (levels - mean) ** 2) ** 0.5, 2) or 1.0


def require_memory(size: int, what: str, advice: str) -> None:
    """Raise a UserError, ending in `advice`, if fewer than `size` bytes of memory are free."""
    if size > (free := psutil.virtual_memory().available):
        raise UserError(
            f"{what} would take about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {advice}"
        )


def pixel_span(images: np.ndarray) -> tuple[float, ...]:
    """Return the values of black and white in these images, or () if they are uint8.

    That is a common range such as 0 to 1 if the values fill most of it, and otherwise their minimum
    and maximum.
    """
    if images.dtype == np.uint8:
        return ()
    low, high = float(images.min()), float(images.max())
    for black, white in ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0)):
        if black <= low and high <= white and 2 * (high - low) > white - black:
            return black, white
    return low, high
