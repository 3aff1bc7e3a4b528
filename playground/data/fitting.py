"""Measuring a training set, and the memory that it would take."""

from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from playground.errors import UserError


def mean_and_std(values: NDArray[Any]) -> tuple[float, float]:
    """The mean and the standard deviation of the finite values. Without any spread, that is 1."""
    known = values[np.isfinite(values)].astype(np.float64, copy=False)
    if not known.size:
        return 0.0, 1.0
    unit = max(known.max(), -known.min()) or 1.0  # So that squares of huge values cannot overflow.
    known /= unit
    return float(known.mean() * unit), float(known.std() * unit) or 1.0


def pixel_mean_and_std(images: NDArray[Any]) -> tuple[float, float]:
    """`scale_of` for bytes, without a copy of them as floats, and to two decimals."""
    flat, levels = images.reshape(-1), np.arange(256)
    parts = (np.bincount(flat[at : at + 2**22], minlength=256) for at in range(0, flat.size, 2**22))
    shares = sum(parts, np.zeros(256)) / flat.size
    mean = float(shares @ levels)
    return round(mean, 2), round(float(shares @ (levels - mean) ** 2) ** 0.5, 2) or 1.0


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse beforehand what would take more bytes than the machine can spare."""
    if size > (free := psutil.virtual_memory().available):
        raise UserError(
            f"{what} would take about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {advice}"
        )


def pixel_span(images: NDArray[Any]) -> tuple[float, ...]:
    """Black and white: a usual pair that the values mostly fill, or else their own extremes."""
    if images.dtype == np.uint8:
        return ()
    low, high = float(images.min()), float(images.max())
    usual = (0.0, 1.0), (-1.0, 1.0), (0.0, 255.0)
    filled = (x for x in usual if x[0] <= low and high <= x[1] and 2 * (high - low) > x[1] - x[0])
    return next(filled, (low, high))
