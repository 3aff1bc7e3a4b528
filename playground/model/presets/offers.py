"""What can become of the network when its data is replaced."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from playground.data import Source
from playground.model.document import Document
from playground.model.presets.starter import adapt_to_data, make_starter


class OfferKind(Enum):
    STARTER = auto()
    REPAIRED = auto()
    UNCHANGED = auto()


@dataclass(frozen=True)
class NetworkOffer:
    kind: OfferKind
    document: Document
    can_train: bool = True
    repairs: tuple[str, ...] = ()


def make_offers(document: Document, source: Source, *, keep: bool) -> list[NetworkOffer]:
    """The best comes first: with `keep`, the present network if it can be made to train."""
    fresh = NetworkOffer(OfferKind.STARTER, make_starter(source))
    if not document.graph.nodes:
        return [fresh]
    swapped = replace(document, data=source)
    repaired, labels = adapt_to_data(swapped) or (None, [])
    unchanged = NetworkOffer(
        OfferKind.UNCHANGED, swapped, can_train=repaired is not None and not labels
    )
    if repaired is None:
        return [fresh, unchanged]
    kept = [NetworkOffer(OfferKind.REPAIRED, repaired, repairs=tuple(labels))] * bool(labels) + [
        unchanged
    ]
    return [kept[0], fresh, *kept[1:]] if keep else [fresh, *kept]


def is_starter(document: Document) -> bool:
    """Whether nobody has put any work into its network."""
    return document.graph == make_starter(document.data).graph
