"""For every layer and optimizer, an explanation's terms add up to the engine's own number."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from playground.debugging.session import Session
from playground.errors import UserError
from playground.explain.answers import check_gradient, explain
from playground.explain.checking import Verdict
from playground.explain.stepping import Here
from playground.explain.subjects import Activation, Weight
from playground.model import layers as L
from playground.model import optimizers as O
from playground.model.document import Training
from playground.model.schedules import CosineAnnealingLR
from playground.probes.base import Scene
from playground.project import examples
from playground.training.history import Pin
from playground.training.log import Stored, Typed
from playground.training.views import Phase
from playground.training.work import completed
from tests.playground.documents import nested
from tests.playground.explain.notation import Scope, is_words
from tests.playground.export.scripts import constructions, load_script
from tests.playground.layer_cases import CASES
from tests.playground.model.test_catalogue import without_dropout
from tests.playground.twins import close, theirs

DOCUMENTS = CASES | {"nested": replace(nested(), training=Training(2))}
each_case = pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)


def started(document, steps=0):
    session = Session([Stored(document)])
    for _ in range(steps):
        session.step()
    return session


def told(session, subject):
    return completed(explain(session, subject))


def links(account):
    terms = [term for working in account.workings for term in working.terms]
    return [x for term in (*terms, *account.sensitivities) for x in term.factors if x.link]


def worked_out(term):
    """The value of the text that is shown. A reason, and what is left as "…", add nothing."""
    values = {f"v{at}": np.float64(each.value) for at, each in enumerate(term.factors)}
    text = term.pattern.format(*values).partition(", since ")[0].replace(", …", "")
    return Scope(values).evaluate(text)


def assert_adds_up(session, subject, floor=1e-7):
    found = told(session, subject)
    account = found.account
    for working in account.workings:
        assert is_words(working.caption), working.caption
        for term in working.terms:
            assert worked_out(term) == pytest.approx(term.value, rel=1e-4, abs=1e-14), term
    assert is_words(account.note), account.note
    if account.workings:
        sizes = [abs(term.value) for term in account.workings[-1].terms]
        scale = sum(sizes) + abs(account.workings[-1].remainder)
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
    trace, plan = completed(session.record(session.moment)).trace, session.trainer.plan
    subjects = [Activation(plan.program.loss.path, ())]
    for path, output in trace.outputs.items():
        index = anywhere(rng, output.shape)
        subjects += [Activation(path, index, gradient) for gradient in (False, True)]
        subjects += [
            Activation(path, (0, *index[1:]), gradient, pick=0) for gradient in (False, True)
        ]
    subjects += [
        Activation(path, anywhere(rng, each.shape), True, port)
        for (path, port), each in trace.gradients.wires.items()
    ]
    subjects += [
        Weight(Pin(spec.key, anywhere(rng, spec.shape)), "gradient", session.moment)
        for spec in plan.parameters[:8]
    ]
    for subject in subjects:
        found = assert_adds_up(session, subject)
        is_value = isinstance(subject, Activation) and not subject.gradient
        if is_value and not found.account.workings and plan.steps[subject.path].sources:
            family = plan.steps[subject.path].layer.family
            assert family in (L.Family.RECURRENT, L.Family.ATTENTION)
            assert found.account.sensitivities
        for factor in links(found.account)[:2]:
            # The weights' own explanations are tested below. x_hat and g only lead to their source.
            if isinstance(factor.link, Activation) and factor.label not in ("x_hat", "g"):
                assert told(session, factor.link).value == pytest.approx(factor.value, rel=1e-6)


@each_case
def test_a_finite_difference_agrees_with_the_first_layers_gradient(document):
    session = started(document)
    spec = next(each for each in session.trainer.plan.parameters if not each.frozen)
    index = anywhere(np.random.default_rng(1), spec.shape)
    found = completed(check_gradient(session, Weight(Pin(spec.key, index), "gradient")))
    assert found.verdict is Verdict.AGREES


@each_case
def test_the_stepped_gradients_are_pytorchs(document):
    session = started(without_dropout(document))
    script, net = load_script(session.trainer, torch)
    x, y = theirs(*session.trainer.batch())
    x.requires_grad_(x.is_floating_point())
    program = session.trainer.plan.program
    use = L.Use(constructions(script, net)[0], script_library(), program.loss.inputs)
    program.criterion.apply(use, net(x), x.detach() if program.reconstructs else y).backward()
    expected, compared = dict(net.named_parameters()), 0
    names = {spec.key: spec.name for spec in session.trainer.plan.parameters}
    largest = max(each.grad.abs().max() for each in expected.values() if each.grad is not None)
    for _ in iter(lambda: completed(session.advance()) or session.walk, None):
        here = Here().take(Scene(session.shown, session))
        assert here.rule
        for shown in here.made if here.stop.phase is Phase.BACKWARD else ():
            if isinstance(shown.whole, Weight):
                cells, true = (
                    shown.picture.index >= 0,
                    expected[names[shown.whole.element.key]].grad,
                )
                ours, true = shown.picture.values[cells], true.flatten()[shown.picture.index[cells]]
                np.testing.assert_allclose(ours, true, rtol=1e-3, atol=1e-4 * largest)
                compared += 1
    assert compared
    assert session.moment.step == 1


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
    "training", [Training(8), Training(8, l1=0.01, clip_value=0.03, clip_norm=0.02)]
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
    slot = next(iter(session.trainer.ready.slots.values()))
    for index in np.ndindex(4, 2):
        for part, values in slot.parts().items():
            found = assert_adds_up(
                session, Weight(Pin("2.weight", index), part), 1e-7 if part == "update" else 1e-12
            )
            assert found.value == values[index].item()
            assert found.account.total == pytest.approx(found.value, rel=2e-3, abs=1e-7)


def test_backprop_by_hand_gives_the_numbers_on_paper():
    session = started(examples.load("backprop-by-hand"))
    assert told(session, Activation((5,), ())).value == 1
    first = [told(session, Weight(Pin("2.weight", at), "gradient")) for at in np.ndindex(2, 2)]
    assert [each.account.total for each in first] == [2, 4, 0, 0]
    assert [told(session, Weight(Pin("4.weight", (0, at)), "gradient")).value for at in (0, 1)] == [
        4,
        0,
    ]
    chain, found = [], first[1]
    while gradients := [x for x in links(found.account) if getattr(x.link, "gradient", False)]:
        found = told(session, gradients[0].link)
        chain.append((found.title, found.value))
    assert chain == [("∂L/∂fc1[0]", 2), ("∂L/∂relu1[0]", 2), ("∂L/∂fc2[0]", 2)]


def test_a_check_on_a_relus_kink_says_that_it_is_unfair():
    session = started(examples.load("backprop-by-hand"))
    session.act(Typed(Pin("2.weight", (1, 1)), 0.5))
    found = completed(check_gradient(session, Weight(Pin("2.weight", (1, 0)), "gradient")))
    assert (found.verdict, found.culprit) == (Verdict.KINK, "relu1")
    close([found.left, found.right], np.array([0, 4]))


def test_a_check_catches_a_wrong_derivative(monkeypatch):
    session = started(examples.load("circle"))
    op = type(completed(session.record(session.moment)).trace.outputs[3,].grad_fn)
    monkeypatch.setattr(op, "backward", lambda self, grad: 2 * grad)
    found = completed(check_gradient(session, Activation((2,), (0, 0), gradient=True)))
    assert found.verdict is Verdict.DIFFERS


def test_gradients_that_were_piled_up_by_hand_say_so():
    session = started(examples.load("backprop-by-hand"))
    for phase in (Phase.BACKWARD, Phase.BACKWARD, Phase.UPDATE):
        found = session.act(phase) or assert_adds_up(
            session, Weight(Pin("2.weight", (0, 1)), "gradient")
        )
    assert [term.value for term in found.account.workings[0].terms] == [4, 4]


def test_a_convolution_lights_up_its_receptive_field_and_names_the_samples_that_count_most():
    session = started(examples.load("lenet-fashion"), 1)
    field = told(session, Activation((2,), (0, 3, 10, 0), pick=0)).account.field
    assert sorted(field.lit) == [28 * row + column for row in range(8, 13) for column in range(3)]
    found = told(session, Weight(Pin("2.weight", (0, 0, 2, 2)), "gradient"))
    (working,), shares = found.account.workings, found.account.shares
    assert len(working.terms) + working.others == 64 * 28 * 28
    assert [abs(x.value) for x in shares] == sorted((abs(x.value) for x in shares), reverse=True)
    assert len(shares) == 4


@pytest.mark.parametrize(
    "subject",
    [Activation((9,), (0, 0)), Activation((2,), (0, 7)), Weight(Pin("2.weight", (0, 5)))],
)
def test_a_number_that_has_gone_is_refused(subject):
    with pytest.raises(UserError, match="no part of the network"):
        told(started(examples.load("backprop-by-hand")), subject)
