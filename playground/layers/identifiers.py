"""Turning the names that users give into names that Python and `nn.Module` accept."""

import keyword
import unicodedata
from collections.abc import Collection
from functools import lru_cache

# The public attributes of PyTorch's nn.Module, which a layer must not shadow in an export.
_MODULE_ATTRIBUTES = frozenset({
    "T_destination", "add_module", "apply", "bfloat16", "buffers", "call_super_init", "children",
    "compile", "cpu", "cuda", "double", "dump_patches", "eval", "extra_repr", "float", "forward",
    "get_buffer", "get_extra_state", "get_parameter", "get_submodule", "half", "ipu",
    "load_state_dict", "modules", "mtia", "named_buffers", "named_children", "named_modules",
    "named_parameters", "parameters", "requires_grad_", "set_extra_state", "set_submodule",
    "share_memory", "state_dict", "to", "to_empty", "train", "training", "type", "xpu",
    "zero_grad",
})  # fmt: skip


def to_identifier(name: str, taken: Collection[str] = ()) -> str:
    """Make an attribute name for a layer called `name`, changing it as little as possible."""
    result = _sanitize(name)
    while keyword.iskeyword(result) or result in _MODULE_ATTRIBUTES or result in taken:
        result += "_"
    return result


@lru_cache(maxsize=16_384)
def _sanitize(name: str) -> str:
    # Python applies NFKC to identifiers in source, and state_dict keys have to match them.
    letters = (c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
    result = "".join(letters).strip("_")
    if not result.isidentifier() or result.startswith("register_"):
        result = f"layer_{result}"
    return result
