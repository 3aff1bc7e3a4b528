"""The edits that are likely to fix each diagnosis. Trials find out which of them do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from playground import layers as L
from playground.layers import Layer
from playground.model.document import Document, Graph
from playground.model.editing.replacement import replace_layers
from playground.model.optimizers import Adam, Optimizer
from playground.model.planning.planner import make_plan
from playground.training.diagnostics.health import Diagnosis

MAX_FIXES = 4

_Fix = tuple[str, Callable[[Document], Document]]
"""A title, and the edit that it describes."""


def _map_layers(change: Callable[[Layer], Layer], document: Document) -> Document:
    """Change every layer but those before a loss, which have to suit the data."""
    last = [path[0] for path in make_plan(document).require_program().output_paths]

    def map_graph(graph: Graph, skipped: Sequence[int] = ()) -> Graph:
        kept = {graph.by_id[id].weights_id for id in skipped}
        layers = {x.id: change(x.layer) for x in graph.nodes if x.weights_id not in kept}
        return replace_layers(graph, layers)

    blocks = {name: map_graph(graph) for name, graph in document.blocks.items()}
    return replace(document, graph=map_graph(document.graph, last), blocks=blocks)


def _layer_fix(title: str, change: Callable[[Layer], Layer]) -> _Fix:
    return title, partial(_map_layers, change)


def _training_fix(title: str, **settings: Any) -> _Fix:
    return title, lambda x: replace(x, training=replace(x.training, **settings))


def _optimizer_fix(title: str, change: Callable[[Any], Optimizer]) -> _Fix:
    return title, lambda document: document.map_optimizers(change)


def _lr_fix(title: str, factor: float) -> _Fix:
    def scale(optimizer: Optimizer) -> Optimizer:
        return replace(optimizer, lr=float(f"{min(10**6, optimizer.lr * factor):.3g}"))

    return _optimizer_fix(f"{title} the learning rate", scale)


def _decay_fix(weight_decay: float) -> _Fix:
    change = partial(replace, weight_decay=weight_decay)
    return _optimizer_fix(f"Weight decay of {weight_decay}", change)


def _with_kaiming_init(layer: Layer) -> Layer:
    if isinstance(layer, L.Linear | L.ConvolutionLayer):
        return replace(layer, init="Kaiming normal")
    return layer


def _scale_width(factor: float, layer: Layer) -> Layer:
    if isinstance(layer, L.Linear) and layer.out_features:
        return replace(layer, out_features=min(10**6, max(2, round(layer.out_features * factor))))
    return layer


_LOWER_LR = _lr_fix("A tenth of", 0.1), _lr_fix("A hundredth of", 0.01)
_LOWEST_LR = _lr_fix("A thousandth of", 0.001)
_HIGHER_LR = _lr_fix("Ten times", 10), _lr_fix("A hundred times", 100)
_ADAM = _optimizer_fix("Adam at 0.01", lambda _: Adam(0.01))
_CLIP = _training_fix("Clip the norm at 1", clip_norm=1.0)
_L1 = _training_fix("L1 of 0.001", l1=0.001)
_LEAKY = _layer_fix("LeakyReLU for ReLU", lambda x: L.LeakyReLU() if x.can_die else x)
_TANH = _layer_fix("Tanh for Sigmoid", lambda x: L.Tanh() if isinstance(x, L.Sigmoid) else x)
_KAIMING = _layer_fix("Kaiming initialization", _with_kaiming_init)
_RELU = _layer_fix(
    "ReLU, with Kaiming initialization",
    lambda layer: L.ReLU() if layer.can_saturate else _with_kaiming_init(layer),
)
_WIDER = _layer_fix("Twice the neurons", partial(_scale_width, 2))
_NARROWER = _layer_fix("An eighth of the neurons", partial(_scale_width, 1 / 8))

_LIKELY_FIXES = {
    Diagnosis.NOT_FINITE: [*_LOWER_LR, _LOWEST_LR, _ADAM, _CLIP],
    Diagnosis.DEAD: [*_LOWER_LR, _LEAKY, _KAIMING],
    Diagnosis.EXPLODING: [*_LOWER_LR, _CLIP, _LOWEST_LR],
    Diagnosis.RATE_TOO_HIGH: [*_LOWER_LR, _LOWEST_LR, _CLIP],
    Diagnosis.SATURATED: [*_LOWER_LR, _RELU, _decay_fix(0.01)],
    Diagnosis.VANISHING: [_TANH, _RELU, _KAIMING, _ADAM],
    Diagnosis.RATE_TOO_LOW: [*_HIGHER_LR, _ADAM],
    Diagnosis.STALLED: [_WIDER, _ADAM, _HIGHER_LR[0], _LOWER_LR[0]],
    Diagnosis.OVERFITTING: [_decay_fix(0.003), _decay_fix(0.03), _L1, _NARROWER],
    Diagnosis.IGNORED_CLASS: [_WIDER, _ADAM, _HIGHER_LR[0], _LOWER_LR[0]],
}


def suggest_fixes(document: Document, diagnosis: Diagnosis) -> dict[str, Document]:
    """Return the fixed documents by title: those that differ, and that can still train.

    Class weights are not among them, because they change what the validation loss means.
    """
    fixes: dict[str, Document] = {}
    for title, edit in _LIKELY_FIXES[diagnosis]:
        fixed = edit(document)
        is_new = fixed not in (document, *fixes.values())
        if is_new and len(fixes) < MAX_FIXES and make_plan(fixed).program:
            fixes[title] = fixed
    return fixes
