"""What an imported network needs of the layout and of the palette."""

from playground import layers as L
from playground.model.document import Document
from playground.model.editing import palette
from playground.model.layout import grid, placement
from tests.playground.documents import chain, network
from tests.playground.graphs import places


def test_a_parameter_hangs_below_the_main_chain_and_does_not_keep_it_from_wrapping():
    tail = {f"fc{n}": L.Linear() for n in range(4)}
    graph = network(
        input=L.Input(), embed=L.Linear(), token=L.Parameter(), join=(L.Concat(), "token", "embed"),
        **tail, loss=L.MSELoss(),
    )  # fmt: skip
    at = places(placement.tidy(graph))
    assert at["input"][1] == at["embed"][1] == at["join"][1] < at["token"][1]
    assert len({x for x, _ in at.values()}) == grid.COLUMNS


def test_many_blocks_are_listed_after_the_layers():
    def families(count):
        blocks = {f"block {n}": chain(L.Input(), L.Output()) for n in range(count)}
        return list(dict.fromkeys(x.family for x in palette.entries(Document(blocks=blocks))))

    assert families(2)[1] is families(12)[-1] is L.Family.BLOCK
