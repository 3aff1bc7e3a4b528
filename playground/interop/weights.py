"""Reading back weights that were trained elsewhere."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from playground.errors import UserError
from playground.training.replay.log import LoadedWeights


def read_weights(path: Path) -> LoadedWeights:
    """Read a safetensors file, as float32 and int64 arrays. Raises `UserError` if it cannot."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}. {error.strerror}.") from None
    except SafetensorError:
        raise UserError(
            f"{path.name} is not a safetensors file. Save with safetensors.torch.save_file: "
            "the files of torch.save can run code, so they are not read."
        ) from None
    except KeyError as error:
        raise UserError(
            f"{path.name} holds {error.args[0]} numbers. Save them as float32."
        ) from None
    with np.errstate(over="ignore"):
        for name, array in arrays.items():
            arrays[name] = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
    return LoadedWeights(arrays)
