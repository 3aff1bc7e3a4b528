"""What can become of the network when its data is replaced."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from playground.data import Source
from playground.model.document import Document
from playground.model.starter import adapted, starter


class Way(Enum):
    STARTER = auto()
    REPAIRED = auto()
    UNCHANGED = auto()


@dataclass(frozen=True)
class Offer:
    way: Way
    document: Document
    trains: bool = True
    repairs: tuple[str, ...] = ()


def offers(document: Document, source: Source, *, keep: bool) -> list[Offer]:
    """The best comes first: with `keep`, the present network if it can be made to train."""
    fresh = Offer(Way.STARTER, starter(source))
    if not document.graph.nodes:
        return [fresh]
    swapped = replace(document, data=source)
    repaired, labels = adapted(swapped) or (None, [])
    unchanged = Offer(Way.UNCHANGED, swapped, trains=repaired is not None and not labels)
    if repaired is None:
        return [fresh, unchanged]
    kept = [Offer(Way.REPAIRED, repaired, repairs=tuple(labels))] * bool(labels) + [unchanged]
    return [kept[0], fresh, *kept[1:]] if keep else [fresh, *kept]


def is_starter(document: Document) -> bool:
    """Whether nobody has put any work into its network."""
    return document.graph == starter(document.data).graph
