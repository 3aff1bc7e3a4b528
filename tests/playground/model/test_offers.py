from dataclasses import replace

import pytest

from playground.data import Counting, Plane
from playground.model.document import Document
from playground.model.offers import Way, is_starter, offers
from playground.model.starter import starter

CIRCLE = starter(Plane("circle"))


@pytest.mark.parametrize(
    ("document", "source", "keep", "ways"),
    [
        (Document(), Plane("moons"), True, [Way.STARTER]),
        (CIRCLE, Plane("moons"), True, [Way.UNCHANGED, Way.STARTER]),
        (CIRCLE, Plane("moons"), False, [Way.STARTER, Way.UNCHANGED]),
        (CIRCLE, Plane("blobs"), True, [Way.REPAIRED, Way.STARTER, Way.UNCHANGED]),
        (starter(Counting()), Plane("blobs"), True, [Way.STARTER, Way.UNCHANGED]),
    ],
)
def test_the_first_offer_trains_and_all_have_the_new_data(document, source, keep, ways):
    found = offers(document, source, keep=keep)
    assert [each.way for each in found] == ways
    assert found[0].trains and all(each.document.data == source for each in found)


def test_a_starter_is_known_by_its_network():
    assert is_starter(replace(CIRCLE, description="Mine."))
    assert not is_starter(replace(CIRCLE, graph=starter(Counting()).graph))
