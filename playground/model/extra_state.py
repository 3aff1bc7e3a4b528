"""What an imported model's `state_dict` holds besides the tensors of its layers."""

from dataclasses import dataclass
from urllib.parse import quote

EXTRA_DTYPES = "float32", "int64", "bool"
EXTRA_PREFIX = "0."
"""How the stored key of an extra entry starts. No node has the id 0."""


@dataclass(frozen=True)
class ExtraEntry:
    """An entry of an imported model's `state_dict` that no node computes with."""

    name: str
    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    alias_of: str | None = None
    """The key of which this is a second name. Without one, it is a tensor of its own."""

    @property
    def key(self) -> str:
        """The key among a run's buffers."""
        return EXTRA_PREFIX + quote(self.name, safe="")
