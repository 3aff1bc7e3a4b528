"""The layers and blocks that can be added to a network, and searching them by name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from playground.layers import PALETTE, Block, Family, Layer, LayerHelp, Output, TensorSpec
from playground.model.document import Document, Scope
from playground.model.fragments import Fragment
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS


@dataclass(frozen=True)
class PaletteEntry:
    """A layer or a block, as the palette offers it."""

    title: str
    family: Family
    help: LayerHelp
    fragment: Fragment
    """The single node that is added, with any block definitions that it needs."""
    is_rare: bool = False
    """Whether it is listed only among the results of a search."""


class Shortlist(Enum):
    """The section that comes before the families, and repeats what a first network needs."""

    COMMON = "Common"


Section = Family | Shortlist

_COMMON = (
    "Input", "Linear", "Conv2d", "MaxPool2d", "Flatten", "ReLU", "Tanh", "Sigmoid",
    "CrossEntropyLoss", "MSELoss", "BCEWithLogitsLoss",
)  # fmt: skip
_MAX_LEADING_BLOCKS = 6
_LAYERS = [
    PaletteEntry(kind.__name__, kind.family, kind.help(), Fragment.from_layer(kind()), kind.is_rare)
    for kind in PALETTE
]
_OUTPUT = PaletteEntry("Output", Output.family, Output.help(), Fragment.from_layer(Output()))
_BLOCKS = {
    block.name: PaletteEntry(block.name, Family.BLOCK, block.help, block.fragment)
    for block in BUILTIN_BLOCKS
}


def entries(
    document: Document, library: Iterable[Fragment] = (), scope: Scope = None
) -> list[PaletteEntry]:
    """Layers, built-in blocks, the user's `library` of blocks and the document's own, by family.

    Where blocks share a name, the document's is offered. Output is offered only inside a block.
    """
    blocks = dict(_BLOCKS)
    own = (Fragment.from_layer(Block(name), document.blocks) for name in document.blocks)
    for fragment in (*library, *own):
        name = fragment.graph.nodes[0].layer.caption()
        help = blocks[name].help if name in blocks else Block.help()
        blocks[name] = PaletteEntry(name, Family.BLOCK, help, fragment)
    layers = _LAYERS if scope is None else [*_LAYERS, _OUTPUT]
    # An imported network's many blocks must not push the layers out of sight.
    is_crowded = len(document.blocks) > _MAX_LEADING_BLOCKS
    families = sorted(Family, key=lambda family: is_crowded and family is Family.BLOCK)
    return sorted([*layers, *blocks.values()], key=lambda entry: families.index(entry.family))


def sections(entries: Sequence[PaletteEntry]) -> dict[Section, list[PaletteEntry]]:
    """Group entries under the palette's headings."""
    layers = {entry.title: entry for entry in _LAYERS}
    grouped: dict[Section, list[PaletteEntry]] = {Shortlist.COMMON: [layers[x] for x in _COMMON]}
    for entry in entries:
        grouped.setdefault(entry.family, []).append(entry)
    return grouped


def search(entries: Sequence[PaletteEntry], query: str) -> list[PaletteEntry]:
    """The entries that match every word: first by name, then by abbreviation, and last by help."""
    words = query.casefold().removeprefix("torch.").removeprefix("nn.").replace("_", " ").split()
    joined = "".join(words)

    def rank(entry: PaletteEntry) -> int | None:
        title, parts = entry.title.casefold(), _title_words(entry.title)
        layer = entry.fragment.graph.nodes[0].layer
        text = f"{title} {entry.family.value} {entry.help.summary} {entry.help.use}".casefold()
        aliases = [alias.replace(" ", "") for alias in layer.aliases]
        matches = (
            title == joined,
            joined in aliases,
            title.startswith(joined),
            joined == layer.stem,
            len(joined) > 1 and "".join(part[0] for part in parts).startswith(joined),
            all(any(part.startswith(word) for part in parts) for word in words),
            any(alias.startswith(joined) for alias in aliases),
            all(word in title for word in words),
            all(word in text for word in words),
        )
        return matches.index(True) if any(matches) else None

    ranked = [(place, entry) for entry in entries if (place := rank(entry)) is not None]
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


@lru_cache(maxsize=1024)
def _title_words(title: str) -> tuple[str, ...]:
    """The lower-case words of a name in camel case: LSTMCell gives lstm and cell."""
    return tuple(part.casefold() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", title))


def prefer_matching_dims(entries: Sequence[PaletteEntry], x: TensorSpec) -> list[PaletteEntry]:
    """Unless `x` is an image, move each 1-D layer ahead of its 2-D form, by swapping the two."""
    result = list(entries)
    indices = {entry.title: index for index, entry in enumerate(entries)}
    for title, index in indices.items():
        other = indices.get(f"{title[:-2]}1d", -1)
        if len(x.shape) < 3 and title.endswith("2d") and other > index:
            result[index], result[other] = result[other], result[index]
    return result


def replacements_for(kind: type[Layer]) -> list[type[Layer]]:
    """The kinds of layer that could take one's place, with those of its own section first."""
    kinds = (x for x in PALETTE if x().inputs)
    return sorted(kinds, key=lambda other: other.family is not kind.family)
