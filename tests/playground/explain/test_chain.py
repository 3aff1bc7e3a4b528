"""The chain rule's paths add up to the gradient, and are those that one finds on paper."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import engine
from engine.kernels import sets
from playground.errors import UserError
from playground.explain import chain, traced_pass
from playground.explain.derivation import Equation, Factor, product
from playground.explain.handout import make_handout
from playground.explain.notation import to_latex, write_number
from playground.explain.queries import chain_rule
from playground.explain.subjects import ParameterSubject
from playground.model.named_settings import with_settings
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.work import run_to_end
from tests.playground.explain.test_terms import each_case_or_graph, explained, start_session


def chain_of(session, name, index, part="gradient"):
    (spec,) = (x for x in session.trainer.plan.parameters if x.name == name)
    return run_to_end(chain_rule(session, ParameterSubject(Pin(spec.key, index), part)))


def test_both_paths_of_the_example_are_those_found_by_hand_and_no_two_factors_are_alike():
    rule = chain_of(start_session(examples.load("chain-rule")), "fc1.weight", (0, 0))
    h = math.tanh(0.6 * 0.5 + 0.4 * 0.8), math.tanh(-0.7 * 0.5 + 0.9 * 0.8)
    y = 1.5 * h[0] - 1.1 * h[1], -0.3 * h[0] + 1.9 * h[1]
    by_hand = [
        [2 * (y[0] - 1.7), 1.5, 1 - h[0] ** 2, 0.5],
        [2 * (y[1] + 1), -0.3, 1 - h[0] ** 2, 0.5],
    ]
    terms = rule.equation.terms
    np.testing.assert_allclose([[x.value for x in t.factors] for t in terms], by_hand, rtol=1e-5)
    assert [(x.label, x.rule) for x in terms[1].factors] == [
        ("∂L/∂fc2[1]", "2 × (fc2[1] − target[1])"),
        ("∂fc2[1]/∂tanh1[0]", "fc2.weight[1, 0]"),
        ("∂tanh1[0]/∂fc1[0]", "(1 − tanh²(fc1[0]))"),
        ("∂fc1[0]/∂fc1.weight[0, 0]", "input[0]"),
    ]
    sizes = sorted({1.0, *(abs(x) for path in by_hand for x in path)})
    assert len(sizes) == 7
    assert min(np.diff(sizes)) > 0.1
    assert rule.highlight.nodes == {(2,), (3,), (4,), (5,)}
    assert rule.highlight.units == {((1,), 0), ((2,), 0), ((3,), 0), ((4,), 0), ((4,), 1)}


def test_a_closed_relu_is_shown_as_a_factor_of_zero():
    rule = chain_of(start_session(examples.load("backprop-by-hand")), "fc1.weight", (1, 0))
    assert [[x.value for x in term.factors] for term in rule.equation.terms] == [[2, 2, 0, 1]]


@pytest.mark.slow
@each_case_or_graph
def test_at_every_turn_of_a_path_the_ways_onward_add_up_to_autograds_gradient(
    document, monkeypatch
):
    """So no path is missed or counted twice, and "all other paths" is what it says."""
    session, turns = start_session(document), []
    find = chain.ChainFinder._find_links

    def find_all(self, output, index):
        with monkeypatch.context() as patch:
            patch.setattr(chain, "MAX_PATHS", 10**6)
            links = list(find(self, output, index))
        parts = [x.derivative * x.onward for x in links]
        turns.append((sum(parts), self.traced.gradients(output)[index], sum(map(abs, parts))))
        return links[: chain.MAX_PATHS + 1]

    monkeypatch.setattr(chain.ChainFinder, "_find_links", find_all)
    trained = [x for x in session.trainer.plan.parameters if not x.frozen]
    for spec in {*trained[:1], *trained[-1:]}:
        subject = ParameterSubject(Pin(spec.key, (0,) * len(spec.shape)), "gradient")
        if rule := run_to_end(chain_rule(session, subject)):
            weight = explained(session, replace(subject, part="weight")).value
            value = explained(session, subject).value - document.training.l1 * np.sign(weight)
            assert rule.equation.total == pytest.approx(value, rel=1e-3, abs=1e-6)
            for term in rule.equation.terms:
                if term.factors[0].label != chain.OTHER_PATHS:
                    names = [x.label.split("/") for x in term.factors]
                    assert [top for top, _ in names] == ["∂L", *(low for _, low in names[:-1])]
    for total, gradient, scale in turns:
        assert total == pytest.approx(gradient, abs=1e-3 * scale + 1e-7)


def test_a_large_network_shows_three_paths_and_the_sum_of_the_rest():
    session = start_session(examples.load("spiral"), steps=3)
    rule = chain_of(session, "fc1.weight", (1, 1))
    *paths, rest = rule.equation.terms
    assert (len(paths), rest.factors[0].label) == (3, "all other paths")
    assert all(re.fullmatch(r"sample \d+", path.note) for path in paths)
    slot = session.trainer.runtime.slots[session.trainer.plan.parameters[0]]
    assert rule.equation.total == pytest.approx(slot.parameter.grad[1, 1].item(), rel=1e-5)
    assert (rule.when, chain_of(session, "fc1.weight", (1, 1), "weight").when) == (
        "in step 3",
        "in step 4",
    )


def test_a_frozen_weight_has_no_chain_rule():
    document = with_settings(examples.load("chain-rule"), {"fc1.frozen": True})
    assert chain_of(start_session(document), "fc1.weight", (0, 0)) is None


def test_latex_has_symbols_then_numbers_and_a_users_name_stays_text():
    factors = Factor("∂L/∂y[0]", -2.5), Factor("∂y[0]/∂a_b%\\x{}$[1, 2]", 1.5e-7)
    assert to_latex([Equation("∂L/∂w", "", (product(*factors),))]).splitlines() == [
        r"\begin{align*}",
        r"  \frac{\partial L}{\partial w} &= \frac{\partial L}{\partial y_{0}} \cdot  "
        r"\frac{\partial y_{0}}{\partial \text{a\_b}\text{\%}\text{\textbackslash{}}x\text{\{}"
        r"\text{\}}\text{\$}_{1,2}} \\",
        r"  &= (-2.5) \cdot  (1.5\times 10^{-7}) \\",
        r"  &= -3.75\times 10^{-7}",
        r"\end{align*}",
    ]
    assert [write_number(x) for x in (-0.0, math.nan, -math.inf, 12345.6)] == [
        "0",
        "NaN",
        "−∞",
        "1.235×10^4",
    ]


def test_a_handout_has_the_whole_step_as_pytorch_takes_it_and_leaves_the_run_alone():
    session = start_session(examples.load("chain-rule"))
    handout = run_to_end(make_handout(session, None))
    w1 = torch.tensor([[0.6, 0.4], [-0.7, 0.9]], requires_grad=True)
    w2 = torch.tensor([[1.5, -1.1], [-0.3, 1.9]], requires_grad=True)
    hidden = (w1 @ torch.tensor([0.5, 0.8])).tanh()
    hidden.retain_grad()
    (loss := (w2 @ hidden - torch.tensor([1.7, -1])).square().sum()).backward()
    expected = {"L": loss, "tanh1[1]": hidden[1], "∂L/∂tanh1[1]": hidden.grad[1]}
    for name, weight in (("fc1", w1), ("fc2", w2)):
        for i, j in np.ndindex(2, 2):
            expected[f"∂L/∂{name}.weight[{i}, {j}]"] = weight.grad[i, j]
            expected[f"new {name}.weight[{i}, {j}]"] = weight[i, j] - 0.01 * weight.grad[i, j]
    found = {x.name: x.total for section in handout.sections for x in section.equations}
    assert {x: found[x] for x in expected} == pytest.approx(
        {x: y.item() for x, y in expected.items()}, rel=1e-5
    )
    given = {x.label: x.value for x in handout.given}
    assert (len(given), given["input[1]"], given["target[0]"]) == pytest.approx((16, 0.8, 1.7))
    assert (session.position.step, len(session.runs), session.cursor) == (0, 1, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [("lenet-mnist", "room for 60 weights"), ("xor", "batch size to 1"), ("gan", "one objective")],
)
def test_a_step_that_cannot_be_done_on_paper_is_refused(name, message):
    with pytest.raises(UserError, match=message):
        run_to_end(make_handout(start_session(examples.load(name)), None))


def test_a_handout_of_a_classifier_with_momentum_continues_a_trained_run():
    document = examples.load("xor")
    session = start_session(replace(document, training=replace(document.training, batch_size=1)), 5)
    handout = run_to_end(make_handout(session, None))
    session.step()
    new = session.trainer.runtime.slots[session.trainer.plan.parameters[0]].parameter[2, 1].item()
    found = {x.name: x.total for x in handout.sections[-1].equations}
    assert (handout.step, found["new fc1.weight[2, 1]"]) == (6, pytest.approx(new, rel=1e-5))


def test_a_chain_rule_says_what_else_the_gradient_holds():
    session = start_session(examples.load("chain-rule"))
    for phase in (Phase.FORWARD, Phase.BACKWARD) * 2:
        assert (
            "also holds" not in chain_of(session, "fc1.weight", (0, 0), "weight").equation.caption
        )
        session.perform(phase)
    assert "also holds -1.634" in chain_of(session, "fc1.weight", (0, 0), "weight").equation.caption


@pytest.mark.slow
def test_a_jacobian_has_exact_zeros_where_winograds_method_would_round():
    x = engine.randn(1, 16, 32, 32, requires_grad=True)
    with sets.using("numba"):
        output = engine.nn.Conv2d(16, 16, 3, padding=1)(x)[0, 0, 10, 10]
        assert np.count_nonzero(traced_pass._grad(output, x)) == 16 * 3 * 3
        assert engine.autograd.grad(output, x)[0].count_nonzero() > 16 * 3 * 3
