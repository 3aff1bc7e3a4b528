"""What can be added to a network, and finding it by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from playground.model.document import Document
from playground.model.fragments import Fragment
from playground.model.layers import PALETTE, Block, Family, Help
from playground.model.ready_made import READY_MADE


@dataclass(frozen=True)
class Entry:
    title: str
    family: Family
    help: Help
    fragment: Fragment
    """One node."""


_LAYERS = [Entry(k.__name__, k.family, k.help(), Fragment.of(k())) for k in PALETTE]
_BLOCKS = [Entry(each.name, Family.BLOCK, each.help, each.fragment) for each in READY_MADE]


def entries(document: Document, kept: Iterable[Fragment] = ()) -> list[Entry]:
    """Layers, ready-made blocks, the user's `kept` blocks and the document's own, by family.

    Of blocks with one name, the document's is offered.
    """
    blocks = {entry.title: entry for entry in _BLOCKS}
    for fragment in (
        *kept,
        *(Fragment.of(Block(name), document.blocks) for name in document.blocks),
    ):
        name = fragment.graph.nodes[0].layer.caption()
        help = blocks[name].help if name in blocks else Block.help()
        blocks[name] = Entry(name, Family.BLOCK, help, fragment)
    return sorted([*_LAYERS, *blocks.values()], key=lambda entry: list(Family).index(entry.family))


def search(entries: Sequence[Entry], query: str) -> list[Entry]:
    """Those that have every word: the exact name first, then beginnings, names, and the rest."""
    words, whole = query.casefold().split(), "".join(query.casefold().split())

    def rank(entry: Entry) -> int | None:
        title = entry.title.casefold()
        about = f"{title} {entry.family.value} {entry.help.summary} {entry.help.use}".casefold()
        named = all(word in title for word in words)
        tests = (title == whole, title.startswith(whole), named, all(w in about for w in words))
        return tests.index(True) if any(tests) else None

    ranks = {id(entry): found for entry in entries if (found := rank(entry)) is not None}
    return sorted((e for e in entries if id(e) in ranks), key=lambda entry: ranks[id(entry)])
