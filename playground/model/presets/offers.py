"""The networks that are offered when a project's data is replaced."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from playground.data import Source
from playground.model.document import Document
from playground.model.presets.fine_tuning import FittedNetwork, fit_pretrained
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
    fitted: FittedNetwork | None = None
    """Set for a pretrained network, whose other layers can then be frozen."""

    def frozen(self) -> "NetworkOffer":
        """This offer with only its head left to learn, if it has pretrained weights."""
        return replace(self, document=self.fitted.frozen()) if self.fitted else self


def make_offers(
    document: Document, source: Source, *, keep: bool, is_pretrained: bool = False
) -> list[NetworkOffer]:
    """List the offers, best first. With `keep`, that is the present network, if it can train."""
    starter = NetworkOffer(OfferKind.STARTER, make_starter(source))
    if not document.graph.nodes:
        return [starter]
    swapped = replace(document, data=source)
    if is_pretrained:
        if (fitted := fit_pretrained(document, source)) is None:
            return [starter, NetworkOffer(OfferKind.UNCHANGED, swapped, can_train=False)]
        kind = OfferKind.REPAIRED if fitted.changes else OfferKind.UNCHANGED
        return [NetworkOffer(kind, fitted.document, True, fitted.changes, fitted), starter]
    repaired, labels = adapt_to_data(swapped) or (None, [])
    kept = [NetworkOffer(OfferKind.UNCHANGED, swapped, can_train=bool(repaired) and not labels)]
    if repaired and labels:
        kept.insert(0, NetworkOffer(OfferKind.REPAIRED, repaired, repairs=tuple(labels)))
    return [kept[0], starter, *kept[1:]] if keep and repaired else [starter, *kept]


def is_starter(document: Document) -> bool:
    """Whether a document's network is still the unedited starter for its data."""
    return document.graph == make_starter(document.data).graph
