"""For every layer and optimizer, an explanation's terms add up to the engine's own number."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from playground import layers as L
from playground.errors import UserError
from playground.explain.gradient_check import CheckVerdict
from playground.explain.queries import check_gradient, explain
from playground.explain.stepping import CurrentNodeProbe
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.model import optimizers as O
from playground.model.document import TrainingSettings
from playground.model.schedules import CosineAnnealingLR
from playground.probes.base import ProbeContext
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay.log import SavedRun, WeightEdit
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.documents import nested
from tests.playground.explain.notation import Scope, is_words
from tests.playground.general_cases import GRAPHS
from tests.playground.interop.scripts import constructions, load_script
from tests.playground.layer_cases import CASES
from tests.playground.layers.test_catalogue import without_dropout
from tests.playground.pytorch_reference import assert_close, to_torch

DOCUMENTS = CASES | {"nested": replace(nested(), training=TrainingSettings(2))}
each_case = pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
each_case_or_graph = pytest.mark.parametrize(
    "document", (DOCUMENTS | GRAPHS).values(), ids=DOCUMENTS | GRAPHS
)


def start_session(document, steps=0):
    session = Session([SavedRun(document)])
    for _ in range(steps):
        session.step()
    return session


def explained(session, subject):
    return run_to_end(explain(session, subject))


def gradient_of(key, index):
    return ParameterSubject(Pin(key, index), "gradient")


def links(derivation):
    """The factors that lead to an explanation of their own."""
    terms = [term for equation in derivation.equations for term in equation.terms]
    return [x for term in (*terms, *derivation.sensitivities) for x in term.factors if x.link]


def evaluate_term(term):
    """Evaluate the text that a term shows. A reason, and what is left as "…", add nothing."""
    values = {f"v{i}": np.float64(factor.value) for i, factor in enumerate(term.factors)}
    text = term.pattern.format(*values).partition(", since ")[0].replace(", …", "")
    return Scope(values).evaluate(text)


def assert_adds_up(session, subject, floor=1e-7):
    explanation = explained(session, subject)
    derivation = explanation.derivation
    for equation in derivation.equations:
        assert is_words(equation.caption), equation.caption
        for term in equation.terms:
            assert evaluate_term(term) == pytest.approx(term.value, rel=1e-4, abs=1e-14), term
    assert is_words(derivation.note), derivation.note
    if derivation.equations:
        sizes = [abs(term.value) for term in derivation.equations[-1].terms]
        scale = sum(sizes) + abs(derivation.equations[-1].remainder)
        expected = pytest.approx(explanation.value, rel=1e-3, abs=1e-4 * scale + floor)
        assert derivation.total == expected, explanation.title
    else:
        assert derivation.note
    assert links(derivation) or explanation.related
    return explanation


def random_index(rng, shape):
    return tuple(int(rng.integers(size)) for size in shape)


@pytest.mark.slow
@each_case_or_graph
def test_every_activation_and_gradient_adds_up_and_links_to_true_numbers(document):
    session, rng = start_session(document, 1), np.random.default_rng(0)
    step, plan, subjects = (
        run_to_end(session.record_step(session.position)),
        session.trainer.plan,
        [],
    )
    for turn in range(len(plan.program.objectives)):
        trace = step.turn(turn).trace
        for (path, output), values in trace.outputs.items():
            index = random_index(rng, values.shape)
            for gradient in (False, True):
                subject = ActivationSubject(path, index, gradient, output=output, objective=turn)
                subjects += subject, replace(subject, index=index and (0, *index[1:]), sample=0)
        subjects += [
            ActivationSubject(path, random_index(rng, wire.shape), True, port, objective=turn)
            for (path, port), wire in trace.gradients.wires.items()
        ]
    subjects += [
        ParameterSubject(Pin(spec.key, random_index(rng, spec.shape)), "gradient", session.position)
        for spec in (*plan.parameters[:8], plan.parameters[-1])
    ]
    for subject in subjects:
        explanation = assert_adds_up(session, subject)
        is_value = isinstance(subject, ActivationSubject) and not subject.gradient
        if is_value and not explanation.derivation.equations and plan.nodes[subject.path].ports:
            layer = plan.nodes[subject.path].layer
            if not isinstance(layer, L.AddNoise | L.ShiftRight):  # A draw, or the start token.
                is_product = isinstance(layer, L.MatMul | L.FormulaLayer | L.CausalMask)
                is_product |= isinstance(layer, L.WindowNorm | L.WindowDenorm)
                assert layer.has_attention_maps or layer.family is L.Family.RECURRENT or is_product
                assert explanation.derivation.sensitivities
        for factor in links(explanation.derivation)[:2]:
            # The weights' own explanations are tested below. x_hat and g only lead to their source.
            if isinstance(factor.link, ActivationSubject) and factor.label not in ("x_hat", "g"):
                assert explained(session, factor.link).value == pytest.approx(
                    factor.value, rel=1e-6
                )


@pytest.mark.slow
@each_case_or_graph
def test_a_finite_difference_agrees_with_the_first_layers_gradient(document):
    session = start_session(document)
    for updater in session.trainer.runtime.updaters:
        spec = next(iter(updater.slots))
        index = random_index(np.random.default_rng(1), spec.shape)
        check = run_to_end(check_gradient(session, gradient_of(spec.key, index)))
        assert check.verdict is CheckVerdict.AGREES


@pytest.mark.slow
@each_case
def test_the_stepped_gradients_are_pytorchs(document):
    session = start_session(without_dropout(document))
    script, net = load_script(session.trainer, torch)
    x, y = to_torch(*session.trainer.batch().values())
    x.requires_grad_(x.is_floating_point())
    head = session.trainer.plan.head
    ctx = head.loss.context(constructions(script, net)[0], script_library())
    loss = head.criterion.forward(ctx, net(x), x.detach() if head.reconstructs else y)
    (head.criterion.coefficient * loss).backward()
    expected, compared = dict(net.named_parameters()), 0
    names = {spec.key: spec.name for spec in session.trainer.plan.parameters}
    largest = max(x.grad.abs().max() for x in expected.values() if x.grad is not None)
    for _ in iter(lambda: run_to_end(session.next_stop()) or session.cursor, None):
        details = CurrentNodeProbe().compute(ProbeContext(session.shown_trainer, session))
        assert details.formula
        for preview in details.outputs if details.stop.phase is Phase.BACKWARD else ():
            if isinstance(preview.subject, ParameterSubject):
                image, grad = preview.image, expected[names[preview.subject.element.key]].grad
                cells = image.index >= 0
                np.testing.assert_allclose(
                    image.values[cells], grad.flatten()[image.index[cells]], 1e-3, 1e-4 * largest
                )
                compared += 1
    assert compared
    assert session.position.step == 1


def script_library():
    return type("Library", (), {"nn": torch.nn, "engine": torch})


OPTIMIZERS = [
    *(kind() for kind in O.OPTIMIZERS.values()),
    O.SGD(0.1, 0, 0.1), O.SGD(0.1, 0.5, 0.1, True), O.Adam(0.1, 0.5, 0.6, 1e-3, 0.1, True),
    O.AdamW(0.1, weight_decay=0.5, amsgrad=True), O.RMSprop(0.01, 0.5, 1e-3, 0.1, 0.5, True),
    O.Adagrad(0.1, 0.2, 0.1, 1e-3),
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
@pytest.mark.parametrize(
    "training", [TrainingSettings(8), TrainingSettings(8, l1=0.01, clip_value=0.03, clip_norm=0.02)]
)
@pytest.mark.parametrize("steps", [1, 5])
def test_an_update_adds_up_to_the_new_weight(optimizer, training, steps):
    schedule = CosineAnnealingLR()
    document = replace(
        examples.load("circle"),
        optimizer=optimizer,
        training=replace(training, epochs=1),
        schedule=schedule,
    )
    session = start_session(document, steps)
    slot = next(iter(session.trainer.runtime.slots.values()))
    for index in np.ndindex(4, 2):
        for part, values in slot.tensors().items():
            explanation = assert_adds_up(
                session,
                ParameterSubject(Pin("2.weight", index), part),
                1e-7 if part == "update" else 1e-12,
            )
            assert explanation.value == values[index].item()
            assert explanation.derivation.total == pytest.approx(
                explanation.value, rel=2e-3, abs=1e-7
            )


def test_backprop_by_hand_gives_the_numbers_on_paper():
    session = start_session(examples.load("backprop-by-hand"))
    assert explained(session, ActivationSubject((5,), ())).value == 1
    first = [explained(session, gradient_of("2.weight", index)) for index in np.ndindex(2, 2)]
    assert [gradient.derivation.total for gradient in first] == [2, 4, 0, 0]
    assert [explained(session, gradient_of("4.weight", (0, i))).value for i in (0, 1)] == [4, 0]
    chain, explanation = [], first[1]
    while gradients := [
        x for x in links(explanation.derivation) if getattr(x.link, "gradient", False)
    ]:
        explanation = explained(session, gradients[0].link)
        chain.append((explanation.title, explanation.value))
    assert chain == [("∂L/∂fc1[0]", 2), ("∂L/∂relu1[0]", 2), ("∂L/∂fc2[0]", 2)]


def test_a_check_on_a_relus_kink_says_that_it_is_unfair():
    session = start_session(examples.load("backprop-by-hand"))
    session.perform(WeightEdit(Pin("2.weight", (1, 1)), 0.5))
    check = run_to_end(check_gradient(session, gradient_of("2.weight", (1, 0))))
    assert (check.verdict, check.kink_layer) == (CheckVerdict.KINK, "relu1")
    assert_close([check.left, check.right], np.array([0, 4]))


def test_a_check_catches_a_wrong_derivative(monkeypatch):
    session = start_session(examples.load("circle"))
    op = type(run_to_end(session.record_step(session.position)).trace.outputs[(3,), 0].grad_fn)
    monkeypatch.setattr(op, "backward", lambda self, grad: 2 * grad)
    check = run_to_end(check_gradient(session, ActivationSubject((2,), (0, 0), gradient=True)))
    assert check.verdict is CheckVerdict.DIFFERS


def test_gradients_that_were_accumulated_by_hand_say_so():
    session = start_session(examples.load("backprop-by-hand"))
    for phase in (Phase.BACKWARD, Phase.BACKWARD, Phase.UPDATE):
        session.perform(phase)
        explanation = assert_adds_up(session, gradient_of("2.weight", (0, 1)))
    assert [term.value for term in explanation.derivation.equations[0].terms] == [4, 4]


def test_a_convolution_highlights_its_receptive_field_and_names_the_samples_that_count_most():
    session = start_session(examples.load("lenet-fashion"), 1)
    value = explained(session, ActivationSubject((2,), (0, 3, 10, 0), sample=0))
    window = [28 * row + column for row in range(8, 13) for column in range(3)]
    assert sorted(value.derivation.receptive_field.highlighted) == window
    explanation = explained(session, gradient_of("2.weight", (0, 0, 2, 2)))
    (equation,), contributions = (
        explanation.derivation.equations,
        explanation.derivation.contributions,
    )
    assert len(equation.terms) + equation.omitted == 64 * 28 * 28
    assert [abs(x.value) for x in contributions] == sorted(
        (abs(x.value) for x in contributions), reverse=True
    )
    assert len(contributions) == 4


@pytest.mark.parametrize(
    "subject",
    [
        ActivationSubject((9,), (0, 0)),
        ActivationSubject((2,), (0, 7)),
        ParameterSubject(Pin("2.weight", (0, 5))),
    ],
)
def test_a_number_that_no_longer_exists_is_refused(subject):
    with pytest.raises(UserError, match="no part of the network"):
        explained(start_session(examples.load("backprop-by-hand")), subject)
