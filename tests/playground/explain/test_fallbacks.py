"""A layer that supplies no explanation of its own is explained by the general fallbacks."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from playground import layers as L
from playground.explain.gradient_check import CheckVerdict
from playground.explain.queries import check_gradient
from playground.explain.subjects import ActivationSubject
from playground.model import edits
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.replay.log import WeightEdit
from playground.training.work import run_to_end
from tests.playground.explain.notation import is_words
from tests.playground.explain.test_terms import assert_adds_up, start_session
from tests.playground.layer_cases import flat, sequence

ACTIVATIONS = [kind for kind in L.PALETTE if issubclass(kind, L.Activation)]


# Being abstract keeps these out of the catalogue, which other tests go through.
class Cube(L.Activation, abstract=True):
    """Cubes each value.

    Formula: y = x³
    Shapes: any → the same
    Use: In tests.
    """

    stem = "cube"
    has_module = False

    def forward(self, ctx, x):
        return x**3


class TimesSum(L.Layer, abstract=True):
    """Multiplies each value by the sum of its sample's values.

    Formula: y = x · Σ x; Σ is over the features
    Shapes: any → the same
    Use: In tests.
    """

    family = L.Family.ACTIVATION
    stem = "times"
    has_module = False

    def forward(self, ctx, x):
        return x * x.sum(-1, keepdim=True)


class QuarticLoss(L.Loss, abstract=True):
    """The mean of the errors' fourth powers.

    Formula: L = mean((x − target)^4)
    Shapes: the target's shape → one number
    Use: In tests.
    """

    has_module = False

    def forward(self, ctx, x, target):
        return ((x - target) ** 4).mean()


def value_and_gradient(session, path, index):
    """The explanations of a node's output, and of the gradient of its input, at one index."""
    subjects = ActivationSubject(path, index), ActivationSubject(path, index, True, port=0)
    return [assert_adds_up(session, subject).derivation for subject in subjects]


def test_an_activation_with_only_a_docstring_shows_its_formula_and_autograds_derivative():
    value, gradient = value_and_gradient(start_session(flat(Cube())), (5,), (2, 3))
    (term,), (chain,) = value.equations[0].terms, gradient.equations[0].terms
    x = term.factors[0].value
    assert (term.pattern, term.value) == ("{0}³", pytest.approx(x**3, rel=1e-12))
    derivatives = [factor.value for factor in chain.factors if factor.label == "∂y/∂x"]
    assert derivatives == [pytest.approx(3 * x**2, rel=1e-12)]
    assert is_words(gradient.formula)


def test_any_other_layer_shows_its_sensitivities_and_no_backward_formula():
    session = start_session(flat(TimesSum()))
    value, gradient = value_and_gradient(session, (5,), (2, 3))
    x = {term.factors[0].link.index[1]: term.factors[0].value for term in value.sensitivities}
    expected = {i: x[3] + (sum(x.values()) if i == 3 else 0) for i in range(8)}
    actual = {term.factors[0].link.index[1]: term.value for term in value.sensitivities}
    assert actual == pytest.approx(expected, rel=1e-4)
    assert len(gradient.equations[0].terms) == 8
    assert is_words(gradient.formula)


def test_a_loss_with_no_term_of_its_own_shows_its_sensitivities_and_autograds_gradient():
    session = start_session(sequence(loss=QuarticLoss()))
    path = session.trainer.plan.head.loss.path
    assert assert_adds_up(session, ActivationSubject(path, ())).derivation.sensitivities
    gradient = assert_adds_up(session, ActivationSubject(path, (0, 0), True, port=0)).derivation
    assert gradient.equations
    assert is_words(gradient.formula)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_an_activation_is_explained_and_checked_on_every_part_of_its_curve(kind):
    """Whole numbers include every kink that an activation has."""
    example = examples.load("backprop-by-hand")
    document = replace(example, graph=edits.set_layer(example.graph, 3, kind()))
    function = getattr(torch.nn, kind.__name__)().double()
    for x in range(-7, 8):
        session = start_session(document)
        # The example's only input is (1, 2), so the first unit's input to the activation is x.
        session.perform(WeightEdit(Pin("2.weight", (0, 0)), float(x)))
        session.perform(WeightEdit(Pin("2.weight", (0, 1)), 0.0))
        below, y, above = function(x + torch.tensor([-1e-6, 0, 1e-6], dtype=torch.float64)).tolist()
        value, _ = value_and_gradient(session, (3,), (0, 0))
        assert value.total == pytest.approx(y, abs=1e-9)

        check = run_to_end(check_gradient(session, ActivationSubject((2,), (0, 0), gradient=True)))
        upstream = assert_adds_up(session, ActivationSubject((3,), (0, 0), gradient=True)).value
        has_kink = not np.isclose(above - y, y - below, rtol=0, atol=1e-8)
        expected = (
            (CheckVerdict.KINK, "relu1") if has_kink and upstream else (CheckVerdict.AGREES, "")
        )
        assert (check.verdict, check.kink_layer) == expected, x
