"""Turning the names that users give into names that Python and `nn.Module` accept."""

import keyword
import re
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
# The private attributes of nn.Module in either library, and what the app's own networks add.
_RESERVED = re.compile(
    r"_(\w*hook\w*|\w*state_dict|\w*call_impl|register\w*|non_persistent\w*|apply|buffers"
    r"|child_lines|get_member|get_name|members|modules|named_members|no_forward|parameters"
    r"|replicate_for_data_parallel|set_persistent|slow_forward|version"
    r"|contexts|run_block|tensor_names)|extra_state|forward_context|seed_noise"
)


@lru_cache(maxsize=16_384)
def is_attribute_path(name: str) -> bool:
    """Whether a module can have a member at this dotted name, such as "layers.3.fc".

    After a dot, a part may have hyphens, as RegNet's "block1.block1-0" does.
    """
    first, *others = name.split(".")
    parts = first, *(re.sub(r"(?<=\w)-(?=\w)", "_", part) for part in others)
    return all(is_index(part) or _is_safe(part) for part in parts)


def is_index(part: str) -> bool:
    return part.isascii() and part.isdigit()


def _is_safe(part: str) -> bool:
    return (
        part.isidentifier()
        and unicodedata.is_normalized("NFKC", part)
        and not part.startswith(("__", "register_"))
        and not _is_reserved(part)
    )


def _is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or name in _MODULE_ATTRIBUTES or bool(_RESERVED.fullmatch(name))


def to_identifier(name: str, taken: Collection[str] = ()) -> str:
    """Make an attribute name for a layer called `name`, changing it as little as possible."""
    result = _sanitize(name)
    while _is_reserved(result) or result in taken:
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
