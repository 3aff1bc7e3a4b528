"""The networks that are offered when a project's data is replaced."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from playground.data import Source
from playground.model.document import Document
from playground.model.presets.starter import adapt_to_data, make_starter


class OfferKind(Enum):
    """Whether an offer is a new starter network, or the present one, repaired or unchanged."""

    STARTER = auto()
    REPAIRED = auto()
    UNCHANGED = auto()


@dataclass(frozen=True)
class NetworkOffer:
    """A document with the new data, and the labels of any repairs that made it fit."""

    kind: OfferKind
    document: Document
    can_train: bool = True
    repairs: tuple[str, ...] = ()


def make_offers(document: Document, source: Source, *, keep: bool) -> list[NetworkOffer]:
    """List the offers, best first. With `keep`, that is the present network, if it can train."""
    starter = NetworkOffer(OfferKind.STARTER, make_starter(source))
    if not document.graph.nodes:
        return [starter]
    swapped = replace(document, data=source)
    repaired, labels = adapt_to_data(swapped) or (None, [])
    kept = [NetworkOffer(OfferKind.UNCHANGED, swapped, can_train=bool(repaired) and not labels)]
    if repaired and labels:
        kept.insert(0, NetworkOffer(OfferKind.REPAIRED, repaired, repairs=tuple(labels)))
    return [kept[0], starter, *kept[1:]] if keep and repaired else [starter, *kept]


def is_starter(document: Document) -> bool:
    """Whether a document's network is still the unedited starter for its data."""
    return document.graph == make_starter(document.data).graph
