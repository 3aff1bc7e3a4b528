"""The edits that are likely to cure each ailment. Which of them do is found by trying."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from playground import layers as L
from playground.layers import Family, Layer
from playground.model import optimizers
from playground.model.document import Document, Graph
from playground.model.planning.planner import make_plan
from playground.training.diagnostics.health import Diagnosis

MAX_FIXES = 4

Change = Callable[[Document], Document]


@dataclass(frozen=True)
class CandidateFix:
    title: str
    document: Document


def _layers(change: Callable[[Layer], Layer], document: Document) -> Document:
    """Every layer but the one before the loss, which has to suit the data."""
    last = make_plan(document).require_program().network.output

    def changed(graph: Graph, spared: int | None = None) -> Graph:
        nodes = (x if x.id == spared else replace(x, layer=change(x.layer)) for x in graph.nodes)
        return replace(graph, nodes=tuple(nodes))

    blocks = {name: changed(graph) for name, graph in document.blocks.items()}
    return replace(document, graph=changed(document.graph, last), blocks=blocks)


def _activations(old: tuple[type[Layer], ...], new: Layer) -> Change:
    return partial(_layers, lambda layer: new if isinstance(layer, old) else layer)


def _kaiming(layer: Layer) -> Layer:
    suits = isinstance(layer, L.Linear) or layer.family is Family.CONVOLUTION
    return replace(layer, start="Kaiming normal") if suits else layer  # type: ignore[call-arg]


def _widths(factor: float) -> Change:
    def resize(layer: Layer) -> Layer:
        if isinstance(layer, L.Linear) and layer.out_features:
            return replace(
                layer, out_features=min(10**6, max(2, round(layer.out_features * factor)))
            )
        return layer

    return partial(_layers, resize)


def _rate(factor: float) -> Change:
    def scale(document: Document) -> Document:
        rate = float(f"{min(10**6, document.optimizer.lr * factor):.3g}")
        return replace(document, optimizer=replace(document.optimizer, lr=rate))

    return scale


def _optimizer(optimizer: optimizers.Optimizer) -> Change:
    return lambda document: replace(document, optimizer=optimizer)


def _decay(strength: float) -> Change:
    return lambda x: replace(x, optimizer=replace(x.optimizer, weight_decay=strength))  # type: ignore[call-arg]


def _both(first: Change, second: Change) -> Change:
    return lambda document: second(first(document))


_FLATTENING = L.Sigmoid, L.Tanh
_CHANGES: dict[str, Change] = {
    "A tenth of the rate": _rate(0.1),
    "A hundredth of the rate": _rate(0.01),
    "A thousandth of the rate": _rate(0.001),
    "Ten times the rate": _rate(10),
    "A hundred times the rate": _rate(100),
    "Adam at 0.01": _optimizer(optimizers.Adam(0.01)),
    "Clip the norm at 1": lambda x: replace(x, training=replace(x.training, clip_norm=1.0)),
    "LeakyReLU for ReLU": _activations((L.ReLU,), L.LeakyReLU()),
    "Tanh for Sigmoid": _activations((L.Sigmoid,), L.Tanh()),
    "ReLU, with a Kaiming start": _both(
        _activations(_FLATTENING, L.ReLU()), partial(_layers, _kaiming)
    ),
    "A Kaiming start": partial(_layers, _kaiming),
    "Twice the neurons": _widths(2),
    "An eighth of the neurons": _widths(1 / 8),
    "Weight decay of 0.01": _decay(0.01),
    "Weight decay of 0.1": _decay(0.1),
    "L1 of 0.001": lambda x: replace(x, training=replace(x.training, l1=0.001)),
}
_SLOWER = "A tenth of the rate", "A hundredth of the rate"
_FASTER = "Ten times the rate", "A hundred times the rate"
_LIKELY = {
    Diagnosis.NOT_FINITE: (
        *_SLOWER,
        "A thousandth of the rate",
        "Adam at 0.01",
        "Clip the norm at 1",
    ),
    Diagnosis.DEAD: (*_SLOWER, "LeakyReLU for ReLU", "A Kaiming start"),
    Diagnosis.EXPLODING: (*_SLOWER, "Clip the norm at 1", "A thousandth of the rate"),
    Diagnosis.RATE_TOO_HIGH: (*_SLOWER, "A thousandth of the rate", "Clip the norm at 1"),
    Diagnosis.SATURATED: (*_SLOWER, "ReLU, with a Kaiming start", "Weight decay of 0.01"),
    Diagnosis.VANISHING: (
        "Tanh for Sigmoid",
        "ReLU, with a Kaiming start",
        "A Kaiming start",
        "Adam at 0.01",
    ),
    Diagnosis.RATE_TOO_LOW: (*_FASTER, "Adam at 0.01"),
    Diagnosis.STALLED: ("Twice the neurons", "Adam at 0.01", _FASTER[0], _SLOWER[0]),
    Diagnosis.OVERFITTING: (
        "Weight decay of 0.01",
        "Weight decay of 0.1",
        "L1 of 0.001",
        "An eighth of the neurons",
    ),
}


def suggest_fixes(document: Document, ailment: Diagnosis) -> list[CandidateFix]:
    """Those that change something, and leave a network that can train."""
    found: list[CandidateFix] = []
    for title in _LIKELY[ailment]:
        changed = _CHANGES[title](document)
        if changed not in (document, *(x.document for x in found)) and make_plan(changed).program:
            found.append(CandidateFix(title, changed))
    return found[:MAX_FIXES]
