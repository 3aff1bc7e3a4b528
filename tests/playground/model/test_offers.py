from dataclasses import replace

import pytest

from playground.data import CountingText, Plane
from playground.model.document import Document
from playground.model.presets.offers import OfferKind, is_starter, make_offers
from playground.model.presets.starter import make_starter

CIRCLE = make_starter(Plane("circle"))


@pytest.mark.parametrize(
    ("document", "source", "keep", "kinds"),
    [
        (Document(), Plane("moons"), True, [OfferKind.STARTER]),
        (CIRCLE, Plane("moons"), True, [OfferKind.UNCHANGED, OfferKind.STARTER]),
        (CIRCLE, Plane("moons"), False, [OfferKind.STARTER, OfferKind.UNCHANGED]),
        (
            CIRCLE,
            Plane("blobs"),
            True,
            [OfferKind.REPAIRED, OfferKind.STARTER, OfferKind.UNCHANGED],
        ),
        (
            make_starter(CountingText()),
            Plane("blobs"),
            True,
            [OfferKind.STARTER, OfferKind.UNCHANGED],
        ),
    ],
)
def test_the_first_offer_trains_and_all_have_the_new_data(document, source, keep, kinds):
    offers = make_offers(document, source, keep=keep)
    assert [offer.kind for offer in offers] == kinds
    assert offers[0].can_train and all(offer.document.data == source for offer in offers)


def test_a_starter_is_known_by_its_network():
    assert is_starter(replace(CIRCLE, description="Mine."))
    assert not is_starter(replace(CIRCLE, graph=make_starter(CountingText()).graph))
