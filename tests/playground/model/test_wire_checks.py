import pytest

from playground import layers as L
from playground.model.document import Document, Port
from playground.model.editing.wire_checks import WireChecker, WireVerdict, rank_sources
from playground.model.planning.planner import make_plan
from playground.project import examples
from tests.playground.documents import chain


@pytest.mark.slow
@pytest.mark.parametrize("name", examples.names())
def test_checking_all_ports_at_once_agrees_with_planning_each_wire(name):
    plan = make_plan(examples.load(name))
    verdicts = set()
    for node in plan.document.graph.nodes:
        for port_name in (*node.layer.inputs, *node.layer.outputs):
            checker = WireChecker(plan, (), Port(node.id, port_name))
            for port, verdict in checker.check_all().items():
                assert verdict is checker.explain(port)[0], checker.wire(port)
                verdicts.add(verdict)
    # Every value of those examples has the same size, so any wire has the right shape.
    impossible = {WireVerdict.SHAPE_ERROR} if name in ("loss-landscape", "chain-rule") else set()
    assert verdicts == set(WireVerdict) - impossible


def test_sources_that_fit_are_offered_first_and_loops_never():
    graph = chain(L.Input(), L.Conv2d(4), L.ReLU(), L.Conv2d(8), L.ReLU(), L.Add(), L.ReLU())
    choices = rank_sources(make_plan(Document(graph)), (), Port(6, "second"))
    fits, error = WireVerdict.FITS, WireVerdict.SHAPE_ERROR
    expected = [(4, fits), (5, fits), (3, error), (2, error), (1, error)]
    assert [(port.node, verdict) for port, verdict in choices] == expected
