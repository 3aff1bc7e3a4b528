"""What can be added to a network, and finding it by name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from playground.layers import PALETTE, Block, Family, LayerHelp, TensorSpec
from playground.model.document import Document
from playground.model.fragments import Fragment
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS


@dataclass(frozen=True)
class PaletteEntry:
    title: str
    family: Family
    help: LayerHelp
    fragment: Fragment
    """One node."""


_LAYERS = [PaletteEntry(k.__name__, k.family, k.help(), Fragment.from_layer(k())) for k in PALETTE]
_BLOCKS = [
    PaletteEntry(each.name, Family.BLOCK, each.help, each.fragment) for each in BUILTIN_BLOCKS
]
_OTHER_NAMES = {
    "Linear": ("dense", "fully connected"),
    "Conv": ("convolution", "convolutional"),
    "ConvTranspose": ("transposed convolution", "deconvolution"),
    "AvgPool": ("average pool", "average pooling"),
    "AdaptiveAvgPool": (
        "gap", "global", "global average pool", "global average pooling", "global avg pooling",
    ),
    "BatchNorm": ("batch normalization", "batch normalisation"),
    "LayerNorm": ("layer normalization", "layer normalisation"),
    "GroupNorm": ("group normalization", "group normalisation"),
    "Add": ("sum", "plus", "skip"),
    "Concat": ("concatenate",),
    "Reshape": ("view",),
    "Permute": ("transpose",),
    "MultiheadAttention": ("mha", "self attention"),
    "LearnedPositions": ("positional embedding",),
    "SinusoidalPositions": ("positional encoding",),
    "SiLU": ("swish",),
    "L1Loss": ("mae",),
}  # fmt: skip
"""What papers and other libraries call them. A layer's 1-D and 2-D forms share an entry."""


def entries(document: Document, kept: Iterable[Fragment] = ()) -> list[PaletteEntry]:
    """Layers, ready-made blocks, the user's `kept` blocks and the document's own, by family.

    Of blocks with one name, the document's is offered.
    """
    blocks = {entry.title: entry for entry in _BLOCKS}
    for fragment in (
        *kept,
        *(Fragment.from_layer(Block(name), document.blocks) for name in document.blocks),
    ):
        name = fragment.graph.nodes[0].layer.caption()
        help = blocks[name].help if name in blocks else Block.help()
        blocks[name] = PaletteEntry(name, Family.BLOCK, help, fragment)
    return sorted([*_LAYERS, *blocks.values()], key=lambda entry: list(Family).index(entry.family))


def search(entries: Sequence[PaletteEntry], query: str) -> list[PaletteEntry]:
    """Those that have every word: by name, then by abbreviation, and last by their help."""
    words = query.casefold().removeprefix("torch.").removeprefix("nn.").replace("_", " ").split()
    whole = "".join(words)

    def rank(entry: PaletteEntry) -> int | None:
        title, parts = entry.title.casefold(), _parts(entry.title)
        layer = entry.fragment.graph.nodes[0].layer
        about = f"{title} {entry.family.value} {entry.help.summary} {entry.help.use}".casefold()
        others = _other_names(entry.title)
        tests = (
            title == whole,
            whole in others,
            title.startswith(whole),
            whole == layer.stem,
            len(whole) > 1 and "".join(part[0] for part in parts).startswith(whole),
            all(any(part.startswith(word) for part in parts) for word in words),
            any(name.startswith(whole) for name in others),
            all(word in title for word in words),
            all(word in about for word in words),
        )
        return tests.index(True) if any(tests) else None

    ranks = {id(entry): found for entry in entries if (found := rank(entry)) is not None}
    return sorted((e for e in entries if id(e) in ranks), key=lambda entry: ranks[id(entry)])


@lru_cache(maxsize=1024)
def _other_names(title: str) -> tuple[str, ...]:
    return tuple(name.replace(" ", "") for name in _OTHER_NAMES.get(re.sub(r"\dd$", "", title), ()))


@lru_cache(maxsize=1024)
def _parts(title: str) -> tuple[str, ...]:
    """LSTMCell gives lstm and cell."""
    return tuple(part.casefold() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", title))


def prefer_matching_dims(entries: Sequence[PaletteEntry], x: TensorSpec) -> list[PaletteEntry]:
    """Unless `x` is an image, each layer for images changes places with its 1-D twin."""
    found = list(entries)
    places = {entry.title: index for index, entry in enumerate(entries)}
    for title, here in places.items() if len(x.shape) < 3 else ():
        if title.endswith("2d") and (there := places.get(f"{title[:-2]}1d", -1)) > here:
            found[here], found[there] = found[there], found[here]
    return found
