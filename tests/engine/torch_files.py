"""Files that PyTorch writes, and ways to change them or to write what PyTorch never would."""

import io
import pickle
import zipfile
from collections import Counter, OrderedDict

import numpy as np
import torch

import engine

LAYOUTS = {"zip": True, "old": False}


def written(value, layout="zip", protocol=2):
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": LAYOUTS[layout]}
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def load(content, **options):
    return engine.load(io.BytesIO(content), **options)


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content, compression)
    return file.getvalue()


class Reduced:
    """Pickles as a call of any function, and optionally a state to set."""

    def __init__(self, function, *args, state=None):
        self.reduced = function, args, state

    def __reduce__(self):
        return self.reduced


class Stored(tuple):
    """Pickles as a reference to a storage."""


def forged(value, data=bytes(16)):
    """An archive of a value that may hold `Reduced` and `Stored`, with one storage."""
    pickler = type("Pickler", (pickle.Pickler,), {"persistent_id": _reference})
    pickler(file := io.BytesIO(), 2).dump(value)
    return zipped({"data.pkl": file.getvalue(), "data/0": data})


def _reference(_, value):
    return tuple(value) if isinstance(value, Stored) else None


def forged_tensor(offset=0, shape=(4,), strides=(1,), size=4, kind=torch.FloatStorage, **options):
    storage = Stored(("storage", kind, "0", options.pop("location", "cpu"), size))
    rebuild = torch._utils._rebuild_tensor_v2
    return Reduced(rebuild, storage, offset, shape, strides, False, OrderedDict(), **options)


def plain_values(t):
    """One of everything but tensors, for the engine or for PyTorch."""
    grid = np.arange(6).reshape(2, 3)
    return {
        "numbers": [0, -1, 300, 70_000, -(2**70), 0.1, float("inf"), True, None, 1 - 2j],
        "text": ("", "é\n€", b"", b"\0\xff", bytearray(b"ab"), bytearray()),
        "containers": [(), (1,), {2, 3}, frozenset([(4, 5)]), Counter([30, 80, 80]), set()],
        (1, "key"): OrderedDict([(2, {}), (1, [])]),
        "torch": [t.Size([2, 3]), t.float64, t.bool, t.device("cpu"), t.device("cuda", 1)],
        "arrays": [grid, grid.T, grid[:, ::2] > 1, np.ones((0, 2), "f2"), np.array(["cat", "é"])],
        "permuted": np.arange(24, dtype="u2").reshape(2, 3, 4).transpose(1, 2, 0),
        "scalars": [np.float64(0.1), np.float32(2), np.int8(-3), np.True_, np.str_(""), grid.dtype],
    }
