"""Reading back weights that were trained elsewhere."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

import engine
from engine.serialization.errors import LoadError
from playground.errors import UserError
from playground.training.replay.log import LoadedWeights
from playground.training.state import Arrays

_USUAL_ENTRIES = ("state_dict", "model_state_dict", "model_state", "model", "net", "weights")
"""Where a checkpoint keeps the weights. These win over other entries, such as a moving average."""
_SAVE_ADVICE = "Save the network's weights with torch.save(model.state_dict(), path)."
_MAX_ELEMENTS, _ELEMENTS_PER_BYTE = 2**24, 16
"""A file may have this many elements, and this many more a byte. Views can describe far more."""


def read_weights(path: Path, names: Collection[str] = ()) -> LoadedWeights:
    """Read a state dict, as float32 and int64 arrays. Raises `UserError` if it cannot.

    Args:
        path: A file that `engine.load` reads, with a state dict or a checkpoint that holds one.
        names: The network's own keys, which are never taken for those of a wrapper.
    """
    try:
        content, size = engine.load(path, map_location="cpu"), path.stat().st_size
    except OSError as error:
        raise UserError(f"Cannot read {path}. {error.strerror}.") from None
    except LoadError as error:
        raise UserError(f"{path.name} {error.problem}") from None
    arrays = _without_wrappers(_find_state_dict(content, path.name), names)
    if (total := sum(x.size for x in arrays.values())) > _MAX_ELEMENTS + _ELEMENTS_PER_BYTE * size:
        raise UserError(
            f"{path.name} describes {total:,} numbers in only {size:,} bytes. {_SAVE_ADVICE}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        for name, array in arrays.items():
            arrays[name] = array.astype(np.float32 if array.dtype.kind == "f" else np.int64, "C")
    return LoadedWeights(arrays)


def _find_state_dict(content: Any, file: str) -> Arrays:
    """The arrays of a state dict, or of the one that a checkpoint holds beside other things."""
    entries = content if isinstance(content, dict) else {}
    for key in _USUAL_ENTRIES:
        if isinstance(entries.get(key), dict):
            return _find_state_dict(entries[key], file)
    inner = {key: arrays for key, x in entries.items() if (arrays := _arrays_in(x))}
    inner = {key: arrays for key, arrays in inner.items() if len(arrays) == len(entries[key])}
    if len(inner) > 1:
        listed = ", ".join(f"{key!r:.40}" for key in list(inner)[:5])
        raise UserError(f"{file} holds several sets of weights: {listed}. Save one by itself.")
    if found := next(iter(inner.values()), _arrays_in(entries)):
        return found
    raise UserError(f"{file} holds no weights with names. {_SAVE_ADVICE}")


def _arrays_in(content: Any) -> Arrays:
    """The tensors and arrays of numbers that a dict has under names, without copying them."""
    items = content.items() if isinstance(content, dict) else ()
    return {
        key: x.numpy(force=True) if isinstance(x, engine.Tensor) else x
        for key, x in items
        if isinstance(key, str)
        if isinstance(x, engine.Tensor) or (isinstance(x, np.ndarray) and x.dtype.kind in "biuf")
    }


def _without_wrappers(arrays: Arrays, names: Collection[str]) -> Arrays:
    """Take off what `torch.compile` adds anywhere in a key, and a wrapper before every key.

    That is `DataParallel`'s "module.", or the attribute that holds the network, as in Lightning.
    """
    keys = [key if key in names else key.replace("_orig_mod.", "") for key in arrays]
    prefixes, _, rests = zip(*(key.partition(".") for key in keys), strict=True)
    is_wrapped = prefixes[0] == "module" or any(rest in names for rest in rests)
    if is_wrapped and len({*prefixes}) == 1 and all(rests) and not any(x in names for x in keys):
        keys = list(rests)
    return dict(zip(keys, arrays.values(), strict=True)) if len({*keys}) == len(keys) else arrays
