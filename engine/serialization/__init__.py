"""Saving tensors, and the dicts and lists around them. Loading a file never runs code from it.

`save` writes safetensors. `load` reads that, and the files of PyTorch's `torch.save`.
"""

from engine.serialization.loading import add_safe_globals, load, safe_globals
from engine.serialization.saving import save

__all__ = ["add_safe_globals", "load", "safe_globals", "save"]
