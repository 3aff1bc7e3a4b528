"""The text of every formula that is shown is evaluated, and compared with the engine."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from playground import layers as L
from playground.explain import formulas
from playground.explain.stepping import CurrentNodeProbe
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.layers.formulas import Formulas
from playground.model import edits
from playground.model import optimizers as O
from playground.model.document import TrainingSettings
from playground.model.planning.planner import make_plan
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS
from playground.model.schedules import CosineAnnealingLR
from playground.probes.base import ProbeContext
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.log import LoadedWeights
from playground.training.replay.recorded_step import NodeStop, list_stops
from playground.training.work import run_to_end
from tests.playground.explain.notation import RankError, Scope, is_words
from tests.playground.explain.symbols import FormulaChecker, array, assert_close
from tests.playground.explain.test_terms import OPTIMIZERS, assert_adds_up, start_session
from tests.playground.general_cases import GRAPHS
from tests.playground.layer_cases import CASES, DIGITS, around, flat, image, sequence

_ONLY_WORDS = {
    L.Input,
    L.Output,
    L.Block,
    L.TransformerEncoder,
    L.TransformerDecoder,
    L.Noise,
    L.AddNoise,
    L.ShiftRight,
    L.Generate,
    L.Split,
    L.ClassToken,
    L.Rearrange,
    L.ConstantTensor,
    L.CausalMask,
    L.IndexSelect,
    L.Buffer,
}
_MORE_CASES = [
    flat(L.Tanh(), L.Concat(), skip=3),
    image(L.AdaptiveAvgPool2d(), L.Add(), skip=2),
    image(L.Conv2d(2, 3, padding=2, padding_mode="replicate")),
    image(L.Conv2d(2, 3, padding=2, padding_mode="circular")),
    image(L.ConvTranspose2d(2, padding=0)),
    flat(L.Dropout(1.0)),
    sequence(L.BatchNorm1d()),
    sequence(loss=L.SmoothL1Loss(beta=0.0)),
    GRAPHS["siamese"],
    GRAPHS["formula loss"],
    GRAPHS["gan"],
    GRAPHS["sources"],
    around(DIGITS, L.Reshape("2, 2"), L.Embedding(3), L.Reshape("4, 3")),
]


@cache
def _uses():
    """For each layer with its settings and inputs, a document that holds it, and its id there."""
    uses = {}
    for document in (*CASES.values(), *_MORE_CASES):
        for path, node in make_plan(document).nodes.items():
            if len(path) == 1:
                uses.setdefault((node.node.layer, node.inputs), (document, path[0]))
    return uses


def _variants(layer):
    """The layer and its default, and each of the two with one of the other's settings."""
    default = type(layer)()
    yield from (layer, default)
    for name in sorted(layer.values().keys() - {"init", "frozen", "initial_weights"}):
        yield replace(layer, **{name: getattr(default, name)})
        yield replace(default, **{name: getattr(layer, name)})


def cases_of(kind):
    """Documents with each variant of a kind, for one input of each rank. The default gets L1."""
    done = set()
    for (layer, inputs), (document, id) in _uses().items():
        frozen = getattr(layer, "frozen", False)
        for variant in () if type(layer) is not kind else [layer] if frozen else _variants(layer):
            ranks = tuple((len(x.shape), x.vocab_size, x.shape == inputs[0].shape) for x in inputs)
            if (variant, ranks) not in done:
                changed = replace(document, graph=edits.set_layer(document.graph, id, variant))
                if changed := _repaired_after(changed, id):
                    done.add((variant, ranks))
                    l1 = 0.01 if variant == kind() else 0.0
                    yield replace(changed, training=replace(changed.training, l1=l1)), (id,)


def _repaired_after(document, id):
    """Repair the layers after a node. Returns None if the node's own settings do not fit."""
    while problems := [x for x in make_plan(document).problems if x.blocking]:
        if problems[0].repair is None or (id,) not in make_plan(document).nodes:
            return None
        document = problems[0].repair.apply(document)
    return document


def perturbed_session(document):
    """A session with no weight at 1 and no bias at 0, where leaving one out would not show."""
    session, rng = start_session(document), np.random.default_rng(0)
    weights = {
        name: x + rng.uniform(-0.2, 0.2, x.shape).astype(x.dtype)
        for name, x in session.trainer.runtime.weights().items()
    }
    session.perform(LoadedWeights(weights))
    return session


def formula_at(session, phase, path):
    session.stop_at(NodeStop(phase, path))
    return CurrentNodeProbe().compute(ProbeContext(session.shown_trainer, session)).formula


def check_step(session, path):
    """Check a node's formulas in the Step panel. Returns whether the forward one has equations."""
    recorded = run_to_end(session.record_step(session.position))
    gradients = {
        spec.key: x.parameter.grad for spec, x in recorded.before_update.runtime.slots.items()
    }
    checker = FormulaChecker(recorded.trace, recorded.plan.nodes[path], gradients)
    has_equations = checker.check_forward(formula_at(session, Phase.FORWARD, path))
    if NodeStop(Phase.BACKWARD, path) in list_stops(recorded.plan):
        checker.check_backward(formula_at(session, Phase.BACKWARD, path))
    return has_equations


def check_explain(session, path):
    """Check a node's formulas in Explain, for a test sample, where some layers work differently."""
    node = session.trainer.plan.nodes[path]
    checker = FormulaChecker(ProbeContext(session.trainer).trace_sample(0).trace, node)
    last = [tuple(size - 1 for size in values.shape) for values in (checker.y, checker.x)]
    value = assert_adds_up(session, ActivationSubject(path, last[0], sample=0))
    checker.check_forward(value.derivation.formula)
    if (path, 0) in checker.trace.gradients.wires:
        gradient = assert_adds_up(session, ActivationSubject(path, last[1], True, 0, sample=0))
        checker.check_backward(gradient.derivation.formula)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", sorted(set(L.CATALOGUE.values()) - {L.Input, L.Output, L.Block}, key=str)
)
def test_a_layers_formulas_in_help_step_and_explain_are_true_for_every_setting(kind):
    in_step = in_help = False
    to_explain = {layer for layer, _ in _uses()} | {kind()}
    for document, path in cases_of(kind):
        node = make_plan(document).nodes[path]
        if is_words(formulas.forward_formula(node) + formulas.backward_formula(node)):
            continue
        session = perturbed_session(document)
        if node.layer in to_explain and not getattr(node.layer, "frozen", False):
            to_explain.remove(node.layer)
            check_explain(session, path)
        in_step |= check_step(session, path)
        if node.layer == kind() and len(node.sources) == len(kind().required_inputs) + issubclass(
            kind, L.Loss
        ):
            with suppress(RankError):  # Help is written for the usual input.
                in_help |= FormulaChecker(session.cursor.recorded.trace, node).check_forward(
                    kind.help().formula
                )
    assert in_step == in_help == (kind not in _ONLY_WORDS)


@pytest.mark.parametrize("kind", sorted(_ONLY_WORDS, key=str))
def test_a_layer_without_a_formula_has_only_words(kind):
    assert is_words(kind.help().formula)


@pytest.mark.parametrize("block", BUILTIN_BLOCKS, ids=lambda block: block.name)
def test_a_builtin_blocks_formula_is_true(block):
    session = perturbed_session(
        (image if block.name == "Residual" else sequence)(L.Block(block.name))
    )
    (node,) = (node for node in session.trainer.plan.nodes.values() if node.bodies)
    trace = run_to_end(session.record_step(session.position)).trace
    assert FormulaChecker(trace, node).check_forward(block.help.formula)


@pytest.mark.parametrize(
    ("layer", "true", "false"),
    [
        (L.RMSNorm(), "(g − x_hat", "(g − mean(g) − x_hat"),
        (L.LayerNorm(), "γ · ∂L/∂y", "∂L/∂y"),
        (L.Linear(3), "; ∂L/∂b = Σ ∂L/∂y", ""),
        (L.Linear(3, bias=False), "(∂L/∂y) W", "(∂L/∂y) W; ∂L/∂b = Σ ∂L/∂y"),
        (L.Tanh(), "(1 − tanh²(x))", "f′(x)"),
    ],
)
def test_a_false_formula_is_caught(monkeypatch, layer, true, false):
    session, true_formulas = perturbed_session(flat(layer)), formulas._formulas
    assert check_step(session, (5,))

    def false_formulas(node, training):
        return Formulas(*(text.replace(true, false) for text in true_formulas(node, training)))

    monkeypatch.setattr(formulas, "_formulas", false_formulas)
    with pytest.raises((AssertionError, KeyError)):
        check_step(session, (5,))


@pytest.mark.slow
@pytest.mark.parametrize(
    "optimizer",
    [*OPTIMIZERS, O.SGD(0.1, 0, nesterov=True), O.AdamW(weight_decay=0), O.RMSprop(momentum=0.5)],
    ids=repr,
)
@pytest.mark.parametrize(
    "training", [TrainingSettings(8), TrainingSettings(8, clip_value=0.03, clip_norm=0.02)]
)
def test_the_update_formula_gives_the_new_weight_and_all_the_optimizers_state(optimizer, training):
    training, schedule = replace(training, epochs=1), CosineAnnealingLR()
    circle = examples.load("circle")
    session = start_session(
        replace(circle, optimizer=optimizer, training=training, schedule=schedule), 3
    )
    lines = formula_at(session, Phase.UPDATE, (2,)).splitlines()
    recorded = session.cursor.recorded
    spec = recorded.plan.parameters[0]
    before, after = (
        {name: array(x) for name, x in trainer.runtime.slots[spec].tensors().items()}
        for trainer in (recorded.before_update, recorded.after_update)
    )
    kept = after.keys() - {"gradient", "update"}
    scope = Scope({name: before[name] for name in kept} | {"∂L/∂weight": before["gradient"]})
    scope.values["ε"] = getattr(optimizer, "eps", None)
    if "t counts the weight's updates, with this one" in lines:
        scope.values["t"] = 4
    if "norm is that of every parameter's g" in lines:
        gradients = [
            array(x.parameter.grad).ravel() for x in recorded.before_update.runtime.slots.values()
        ]
        scope.values["norm"] = np.linalg.norm(np.concatenate(gradients).clip(-0.03, 0.03))
    for line in lines:
        if not is_words(line):
            scope.run(line)
    assert scope.unread <= kept <= scope.assigned
    assert_close(scope.values["weight"] - before["weight"], after["update"], floor=0.01)
    for name in kept:
        assert_close(scope.values[name], after[name])


def test_a_parameters_gradient_is_explained_with_the_step_panels_formula():
    session = perturbed_session(replace(flat(L.RMSNorm()), training=TrainingSettings(8, l1=0.01)))
    explanation = assert_adds_up(session, ParameterSubject(Pin("5.weight", (0,)), "gradient"))
    lines = explanation.derivation.formula.split("; ")
    assert lines == formula_at(session, Phase.BACKWARD, (5,)).splitlines()
