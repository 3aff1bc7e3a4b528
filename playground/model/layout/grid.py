"""The tidy grid: which cell each node of a graph gets.

A node's rank is its index along a line that wraps like text. Its lane is its place across it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from math import ceil, sqrt

from playground.layers import Buffer, ConstantTensor, Input, Loss, Parameter
from playground.layers.loss_base import TARGET_PORT
from playground.model.document import Graph, Port
from playground.model.layout.ports import HEIGHT, card_height

PITCH_X, PITCH_Y = 196.0, 178.0
"""The spacing of cards in the tidy grid. Wires run in the gutters that this leaves."""
COLUMNS = 5
"""The columns in a small graph's grid. A large graph has more, to keep a screen's proportions."""

Point = tuple[float, float]

_EXTRA_COLUMNS = 3
_STORED_TENSORS = Parameter, Buffer, ConstantTensor
_TARGET_DROP = PITCH_Y / 2


def positions(graph: Graph, origin: Point) -> dict[int, Point]:
    """The top left corner of each node's card. A row is as tall as its tallest card."""
    # A stored tensor hangs beside the node that reads it, and starts no branch.
    layers = [x.layer for x in graph.nodes if not isinstance(x.layer, _STORED_TENSORS)]
    starts, ends = (sum(not getattr(x, side) for x in layers) for side in ("inputs", "outputs"))
    is_branched = max(starts, ends) > 1
    ranks = _ranks(graph)
    ranks, targets = _give_targets_a_column(graph, ranks)
    lanes = _lanes(graph, {id: rank for id, rank in ranks.items() if id not in targets})
    lanes |= {id: lanes[loss] for id, loss in targets.items()}
    columns = _columns(graph, ranks, is_branched)
    rows = {id: (rank // columns, lanes[id]) for id, rank in ranks.items()}
    heights: dict[tuple[int, int], float] = defaultdict(float)
    for node in graph.nodes:
        heights[rows[node.id]] = max(heights[rows[node.id]], card_height(node.layer))
    for line, lane in {rows[id] for id in targets}:
        if (line, lane + 1) not in heights:
            heights[line, lane] += _TARGET_DROP
    order, (left, top) = sorted(heights), origin
    pitches = (heights[row] + PITCH_Y - HEIGHT for row in order)
    tops = dict(zip(order, accumulate(pitches, initial=0.0), strict=False))
    return {
        id: (left + ranks[id] % columns * PITCH_X, top + tops[row] + (id in targets) * _TARGET_DROP)
        for id, row in rows.items()
    }


def _give_targets_a_column(
    graph: Graph, ranks: dict[int, int]
) -> tuple[dict[int, int], dict[int, int]]:
    """Open a column before the last losses for the nodes that only give them their targets.

    Those lie half a row down, between the wires, where each would otherwise need a lane of its own.
    Returns the new ranks, and for each such node its first loss.
    """
    losses = {x.id for x in graph.nodes if isinstance(x.layer, Loss) and graph.predecessors(x.id)}
    last = max((ranks[id] for id in losses), default=0)
    ports = {Port(id, TARGET_PORT) for id in losses if ranks[id] == last}
    wires = (graph.wires_from(node.id) for node in graph.nodes if not node.layer.inputs)
    targets = {
        leaving[0].source.node: leaving[0].target.node
        for leaving in wires
        if leaving and ports.issuperset(wire.target for wire in leaving)
    }
    if not targets or len(losses) < 2:
        return ranks, {}
    moved = {id: rank + (rank >= last or id in targets) for id, rank in ranks.items()}
    return moved, targets


def _columns(graph: Graph, ranks: Mapping[int, int], is_branched: bool) -> int:
    """Where the line wraps. With several starts or ends, that is where it cuts the fewest wires."""
    least = max(COLUMNS, ceil(sqrt(1.25 * (max(ranks.values(), default=0) + 1))))
    if not is_branched:
        return least
    spans = [(ranks[wire.source.node], ranks[wire.target.node]) for wire in graph.wires]
    choices = range(least, least + _EXTRA_COLUMNS + 1)
    return min(choices, key=lambda n: sum(start // n != end // n for start, end in spans))


def _ranks(graph: Graph) -> dict[int, int]:
    """Each node's rank. Components follow each other, but those with losses end side by side."""
    ranks: dict[int, int] = {}
    parts = [_component_ranks(graph, component) for component in _connected_components(graph)]
    scored = [x for x in parts if any(isinstance(graph.by_id[id].layer, Loss) for id in x)]
    scored = [part for part in scored if len(part) > 1]
    start, last = 0, max((max(part.values()) for part in scored), default=0)
    shared: int | None = None
    for part in parts:
        length = max(part.values())
        if any(part is each for each in scored):
            if shared is None:
                shared, start = start, start + last + 1
            offset = shared + last - length
        else:
            offset, start = start, start + length + 1
        ranks |= {id: rank + offset for id, rank in part.items()}
    return ranks


def _component_ranks(graph: Graph, order: list[int]) -> dict[int, int]:
    """Rank nodes as early as they can run, but a tributary just before the node that it joins."""
    ranks: dict[int, int] = {}
    tributaries: dict[int, None] = {}
    for id in order:
        sources = graph.predecessors(id)
        ranks[id] = max([ranks[source] + 1 for source in sources], default=0)
        if all(x in tributaries and len(graph.wires_from(x)) == 1 for x in sources):
            tributaries[id] = None
    _align_losses(graph, ranks)
    for id in reversed(tributaries):
        if successors := graph.successors(id):
            ranks[id] = min(ranks[successor] for successor in successors) - 1
    return ranks


def _align_losses(graph: Graph, ranks: dict[int, int]) -> None:
    """Move each loss that ends a chain of its own, with that chain, to the last loss's rank."""
    losses = [id for id in ranks if isinstance(graph.by_id[id].layer, Loss)]
    last = max((ranks[id] for id in losses), default=0)
    for loss in losses:
        chain = [loss]
        while len(sources := [x for x in graph.predecessors(chain[-1]) if ranks[x]]) == 1:
            if len(graph.wires_from(sources[0])) > 1:
                break
            chain.append(sources[0])
        if len(chain) > 1 and len(sources) < 2:
            ranks.update({id: last - index for index, id in enumerate(chain)})


def _connected_components(graph: Graph) -> Iterator[list[int]]:
    """The graph's components, each in topological order. The one with the Input is first."""
    order = {id: index for index, id in enumerate(graph.topological_order())}
    visited: set[int] = set()
    for node in sorted(graph.nodes, key=lambda node: not isinstance(node.layer, Input)):
        if node.id not in visited:
            visited |= (component := graph.component(node.id))
            yield sorted(component, key=order.__getitem__)


def _lanes(graph: Graph, ranks: Mapping[int, int]) -> dict[int, int]:
    """From the deepest node back, give each chain the free lane nearest to those that it joins."""
    lanes: dict[int, int] = {}
    taken: dict[int, set[int]] = defaultdict(set)
    for last in sorted(ranks, key=lambda id: (-ranks[id], id)):
        if last in lanes:
            continue
        chain = [last]
        while sources := [
            x for x in graph.predecessors(chain[-1]) if x in ranks and x not in lanes
        ]:
            computed = [x for x in sources if not isinstance(graph.by_id[x].layer, _STORED_TENSORS)]
            chain.append(max(computed or sources, key=ranks.__getitem__))
        span = range(ranks[chain[-1]], ranks[last] + 1)
        neighbours = (*graph.predecessors(chain[-1]), *graph.successors(last))
        joined = [lanes[id] for id in neighbours if id in lanes]
        busy = {lane for rank in span for lane in taken[rank]}
        free = (n for n in range(max([*busy, *joined], default=0) + 2) if n not in busy)
        lane = min(free, key=lambda n: sum(abs(n - other) for other in joined))
        for rank in span:
            taken[rank].add(lane)
        lanes.update(dict.fromkeys(chain, lane))
    return lanes
