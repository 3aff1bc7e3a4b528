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
from tests.playground.export.scripts import constructions, load_script
from tests.playground.layer_cases import CASES
from tests.playground.model.test_catalogue import without_dropout
from tests.playground.twins import close, theirs

DOCUMENTS = CASES | {"nested": replace(nested(), training=TrainingSettings(2))}
each_case = pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)


def started(document, steps=0):
    session = Session([SavedRun(document)])
    for _ in range(steps):
        session.step()
    return session


def told(session, subject):
    return run_to_end(explain(session, subject))


def links(account):
    terms = [term for working in account.equations for term in working.terms]
    return [x for term in (*terms, *account.sensitivities) for x in term.factors if x.link]


def worked_out(term):
    """The value of the text that is shown. A reason, and what is left as "…", add nothing."""
    values = {f"v{at}": np.float64(each.value) for at, each in enumerate(term.factors)}
    text = term.pattern.format(*values).partition(", since ")[0].replace(", …", "")
    return Scope(values).evaluate(text)


def assert_adds_up(session, subject, floor=1e-7):
    found = told(session, subject)
    account = found.derivation
    for working in account.equations:
        assert is_words(working.caption), working.caption
        for term in working.terms:
            assert worked_out(term) == pytest.approx(term.value, rel=1e-4, abs=1e-14), term
    assert is_words(account.note), account.note
    if account.equations:
        sizes = [abs(term.value) for term in account.equations[-1].terms]
        scale = sum(sizes) + abs(account.equations[-1].remainder)
        assert account.total == pytest.approx(found.value, rel=1e-3, abs=1e-4 * scale + floor), (
            found.title
        )
    else:
        assert account.note
    assert links(account) or found.related
    return found


def anywhere(rng, shape):
    return tuple(int(rng.integers(size)) for size in shape)


@each_case
def test_every_activation_and_gradient_adds_up_and_links_to_true_numbers(document):
    session, rng = started(document, 1), np.random.default_rng(0)
    trace, plan = run_to_end(session.record_step(session.position)).trace, session.trainer.plan
    subjects = [ActivationSubject(plan.program.loss.path, ())]
    for path, output in trace.outputs.items():
        index = anywhere(rng, output.shape)
        subjects += [ActivationSubject(path, index, gradient) for gradient in (False, True)]
        subjects += [
            ActivationSubject(path, (0, *index[1:]), gradient, sample=0)
            for gradient in (False, True)
        ]
    subjects += [
        ActivationSubject(path, anywhere(rng, each.shape), True, port)
        for (path, port), each in trace.gradients.wires.items()
    ]
    subjects += [
        ParameterSubject(Pin(spec.key, anywhere(rng, spec.shape)), "gradient", session.position)
        for spec in plan.parameters[:8]
    ]
    for subject in subjects:
        found = assert_adds_up(session, subject)
        is_value = isinstance(subject, ActivationSubject) and not subject.gradient
        if is_value and not found.derivation.equations and plan.nodes[subject.path].sources:
            family = plan.nodes[subject.path].layer.family
            assert family in (L.Family.RECURRENT, L.Family.ATTENTION)
            assert found.derivation.sensitivities
        for factor in links(found.derivation)[:2]:
            # The weights' own explanations are tested below. x_hat and g only lead to their source.
            if isinstance(factor.link, ActivationSubject) and factor.label not in ("x_hat", "g"):
                assert told(session, factor.link).value == pytest.approx(factor.value, rel=1e-6)


@each_case
def test_a_finite_difference_agrees_with_the_first_layers_gradient(document):
    session = started(document)
    spec = next(each for each in session.trainer.plan.parameters if not each.frozen)
    index = anywhere(np.random.default_rng(1), spec.shape)
    found = run_to_end(check_gradient(session, ParameterSubject(Pin(spec.key, index), "gradient")))
    assert found.verdict is CheckVerdict.AGREES


@each_case
def test_the_stepped_gradients_are_pytorchs(document):
    session = started(without_dropout(document))
    script, net = load_script(session.trainer, torch)
    x, y = theirs(*session.trainer.batch())
    x.requires_grad_(x.is_floating_point())
    program = session.trainer.plan.program
    use = L.ForwardContext(constructions(script, net)[0], script_library(), program.loss.inputs)
    program.criterion.forward(use, net(x), x.detach() if program.reconstructs else y).backward()
    expected, compared = dict(net.named_parameters()), 0
    names = {spec.key: spec.name for spec in session.trainer.plan.parameters}
    largest = max(each.grad.abs().max() for each in expected.values() if each.grad is not None)
    for _ in iter(lambda: run_to_end(session.next_stop()) or session.cursor, None):
        here = CurrentNodeProbe().compute(ProbeContext(session.shown_trainer, session))
        assert here.formula
        for shown in here.outputs if here.stop.phase is Phase.BACKWARD else ():
            if isinstance(shown.subject, ParameterSubject):
                cells, true = (
                    shown.picture.index >= 0,
                    expected[names[shown.subject.element.key]].grad,
                )
                ours, true = shown.picture.values[cells], true.flatten()[shown.picture.index[cells]]
                np.testing.assert_allclose(ours, true, rtol=1e-3, atol=1e-4 * largest)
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
    session = started(document, steps)
    slot = next(iter(session.trainer.runtime.slots.values()))
    for index in np.ndindex(4, 2):
        for part, values in slot.tensors().items():
            found = assert_adds_up(
                session,
                ParameterSubject(Pin("2.weight", index), part),
                1e-7 if part == "update" else 1e-12,
            )
            assert found.value == values[index].item()
            assert found.derivation.total == pytest.approx(found.value, rel=2e-3, abs=1e-7)


def test_backprop_by_hand_gives_the_numbers_on_paper():
    session = started(examples.load("backprop-by-hand"))
    assert told(session, ActivationSubject((5,), ())).value == 1
    first = [
        told(session, ParameterSubject(Pin("2.weight", at), "gradient")) for at in np.ndindex(2, 2)
    ]
    assert [each.derivation.total for each in first] == [2, 4, 0, 0]
    assert [
        told(session, ParameterSubject(Pin("4.weight", (0, at)), "gradient")).value for at in (0, 1)
    ] == [
        4,
        0,
    ]
    chain, found = [], first[1]
    while gradients := [x for x in links(found.derivation) if getattr(x.link, "gradient", False)]:
        found = told(session, gradients[0].link)
        chain.append((found.title, found.value))
    assert chain == [("∂L/∂fc1[0]", 2), ("∂L/∂relu1[0]", 2), ("∂L/∂fc2[0]", 2)]


def test_a_check_on_a_relus_kink_says_that_it_is_unfair():
    session = started(examples.load("backprop-by-hand"))
    session.perform(WeightEdit(Pin("2.weight", (1, 1)), 0.5))
    found = run_to_end(
        check_gradient(session, ParameterSubject(Pin("2.weight", (1, 0)), "gradient"))
    )
    assert (found.verdict, found.kink_layer) == (CheckVerdict.KINK, "relu1")
    close([found.left, found.right], np.array([0, 4]))


def test_a_check_catches_a_wrong_derivative(monkeypatch):
    session = started(examples.load("circle"))
    op = type(run_to_end(session.record_step(session.position)).trace.outputs[3,].grad_fn)
    monkeypatch.setattr(op, "backward", lambda self, grad: 2 * grad)
    found = run_to_end(check_gradient(session, ActivationSubject((2,), (0, 0), gradient=True)))
    assert found.verdict is CheckVerdict.DIFFERS


def test_gradients_that_were_piled_up_by_hand_say_so():
    session = started(examples.load("backprop-by-hand"))
    for phase in (Phase.BACKWARD, Phase.BACKWARD, Phase.UPDATE):
        found = session.perform(phase) or assert_adds_up(
            session, ParameterSubject(Pin("2.weight", (0, 1)), "gradient")
        )
    assert [term.value for term in found.derivation.equations[0].terms] == [4, 4]


def test_a_convolution_lights_up_its_receptive_field_and_names_the_samples_that_count_most():
    session = started(examples.load("lenet-fashion"), 1)
    field = told(
        session, ActivationSubject((2,), (0, 3, 10, 0), sample=0)
    ).derivation.receptive_field
    assert sorted(field.highlighted) == [
        28 * row + column for row in range(8, 13) for column in range(3)
    ]
    found = told(session, ParameterSubject(Pin("2.weight", (0, 0, 2, 2)), "gradient"))
    (working,), shares = found.derivation.equations, found.derivation.contributions
    assert len(working.terms) + working.omitted == 64 * 28 * 28
    assert [abs(x.value) for x in shares] == sorted((abs(x.value) for x in shares), reverse=True)
    assert len(shares) == 4


@pytest.mark.parametrize(
    "subject",
    [
        ActivationSubject((9,), (0, 0)),
        ActivationSubject((2,), (0, 7)),
        ParameterSubject(Pin("2.weight", (0, 5))),
    ],
)
def test_a_number_that_has_gone_is_refused(subject):
    with pytest.raises(UserError, match="no part of the network"):
        told(started(examples.load("backprop-by-hand")), subject)
