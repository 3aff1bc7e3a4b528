"""Typed formulas: their values against Python's, their mistakes, and that they run no code."""

import math
import random

import numpy as np
import pytest
import torch

import engine
from playground import layers as L
from playground.errors import TextError, UserError
from playground.layers import expressions, helpers
from playground.layers.expressions import FUNCTIONS
from playground.model import edits
from playground.model.planning.planner import make_plan
from tests.playground.documents import id_of
from tests.playground.explain.notation import Scope
from tests.playground.general_cases import GRAPHS

_TORCH = {name: getattr(torch, name) for name in FUNCTIONS if hasattr(torch, name)} | {
    "softplus": torch.nn.functional.softplus,
    "sum": lambda x: x.flatten(1).sum(1).reshape(-1, *[1] * (x.ndim - 1)),
    "mean": lambda x: x.flatten(1).mean(1).reshape(-1, *[1] * (x.ndim - 1)),
}


def run(layer, **arrays):
    specs = tuple(L.TensorSpec(arrays[name].shape[1:]) for name in layer.inputs)
    inputs = [engine.tensor(arrays[name]) for name in layer.inputs]
    output = layer.forward(L.ForwardContext(None, helpers, specs), *inputs).numpy()
    assert output.shape[1:] == layer.output_shape(*specs)
    return output


def random_text(rng, depth):
    """A formula that Python can evaluate on PyTorch's tensors. Every part of it holds a name."""
    if depth == 0:
        return rng.choice("abc")
    a, b, c = (random_text(rng, rng.randrange(depth)) for _ in range(3))
    number, sign = rng.choice(["2", "0.5", "-1.5", "(1 + 2)"]), rng.choice("+-*")
    function = rng.choice(
        ["sin", "cos", "erf", "tanh", "sigmoid", "relu", "softplus", "abs", "sign"]
    )
    return rng.choice(
        [
            f"{a} {sign} {b}",
            f"({a} {sign} {b})",
            f"{number} {sign} {a}",
            f"{a} {sign} {number}",
            f"-{a}",
            f"({a}) ** 2",
            f"2 ** -tanh({a})",
            f"{a} / (1 + exp({b}))",
            f"{function}({a})",
            f"log(1 + sqrt(abs({a})))",
            f"min({a}, {b})",
            f"max({a}, {b})",
            f"where({a} > {b}, {c}, {number})",
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_formula_and_its_typeset_form_give_what_python_does(seed):
    text, rng = random_text(random.Random(seed), 4), np.random.default_rng(seed)
    arrays = {
        "a": rng.normal(size=(3, 2, 4)),
        "b": rng.normal(size=(3, 1, 4)),
        "c": rng.normal(size=(3, 2, 4)),
    }
    expected = eval(text, _TORCH | {name: torch.tensor(x) for name, x in arrays.items()}).numpy()
    np.testing.assert_allclose(run(L.Formula(text), **arrays), expected, 1e-6, 1e-7)
    typeset = Scope(arrays).evaluate(L.Formula(text).caption())
    np.testing.assert_allclose(typeset, expected, 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "sum(image) + mean(row)",
            lambda image, row: image.sum((1, 2, 3))[:, None] + row.mean(1, keepdims=True),
        ),
        ("image - mean(image)", lambda image, row: image - image.mean((1, 2, 3), keepdims=True)),
        ("image * sum(row)", lambda image, row: image * row.sum(1).reshape(-1, 1, 1, 1)),
        ("where(0 <= row, 1, -1)", lambda image, row: np.sign(row)),
        ("min(2, max(row, -0.1))", lambda image, row: row.clip(-0.1, 2)),
        (" row^2 − 2·row² × pi\n", lambda image, row: row**2 - 2 * row**2 * math.pi),
        (
            "-row^2 + ln(2) * σ(row)",
            lambda image, row: -(row**2) + math.log(2) / (1 + np.exp(-row)),
        ),
    ],
)
def test_reductions_broadcasting_and_other_spellings(text, expected):
    rng = np.random.default_rng(0)
    arrays = {"image": rng.normal(size=(2, 3, 4, 4)), "row": rng.normal(size=(2, 5))}
    np.testing.assert_allclose(run(L.Formula(text), **arrays), expected(**arrays), strict=True)


@pytest.mark.parametrize(
    ("text", "marked", "complaint"),
    [
        ("x * sigmod(x)", "sigmod", "Try sigmoid"),
        ("μ² + exq(σ)", "exq", "no function"),
        ("x + * 2", "*", "does not belong"),
        ("2 * (x + 1", "(", "never closed"),
        ("x +", "+", "not finished"),
        ("", "", "not finished"),
        ("2 * lambda * x", "lambda", "is reserved"),
        ("x + exp", "exp", "is a function"),
        ("1 + max(x)", "max(x)", "needs 2 arguments"),
        ("torch.exp(x)", "torch.exp", "has a dot"),
        ("1 + (x > 0)", "x > 0", "where"),
        ("where(x, 1, 2)", "x", "must compare"),
        ("x + 9 ** 9 ** 9", "9 ** 9 ** 9", "too large"),
        ("x + log(-1)", "log(-1)", "no value"),
        ("x / (1 - 1)", "x / (1 - 1)", "divides by zero"),
        ("x # + 1", "#", "no part"),
        ("x\0", "\0", "no part"),
        ("2 * output", "output", "Choose another name"),
        ("1 + 2", "1 + 2", "names for its ports"),
        ("-" * 41 + "x", "x", "operations deep"),
        ("x" + " + x" * 75, "x", "at most 300"),
    ],
)
def test_a_mistake_is_marked_where_it_stands(text, marked, complaint):
    with pytest.raises(TextError, match=complaint) as error:
        L.Formula(text)
    assert text[slice(*error.value.span)] == marked


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').mkdir('ran')",
        "open('ran', 'w')",
        "x.__class__",
        "x[0]",
        "[x]",
        "'x'",
        "(lambda: x)()",
        "exp(*x)",
        "exp(x=x)",
        "(y := x)",
        "f'{x}'",
        "x if x else x",
        "x; x",
        "[x for x in x]",
        "x @ x",
        "x % 2",
        "not x",
        "True * x",
        "1j * x",
        "await x",
        "x\nimport os",
    ],
)
def test_nothing_but_arithmetic_is_accepted(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TextError):
        L.Formula(text)
    assert list(tmp_path.iterdir()) == []


def test_random_text_is_a_formula_or_a_marked_mistake():
    rng, accepted = random.Random(0), 0
    pieces = [
        *"xy12.,()+-*/<>=^²·−#'\"\\[]:;_ \t\né層\u202e\ud800",
        "**",
        "exp(",
        "where(",
        "1e99",
        "sum(",
    ]
    for _ in range(5000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        try:
            accepted += bool(L.Formula(text).caption())
        except TextError as error:
            assert 0 <= error.span[0] <= error.span[1] <= len(text), text
    assert 50 < accepted < 1000


def test_names_become_ports_in_order_unless_they_are_learned():
    layer = L.Formula("gain * b + a + b + shift", "shift, gain = -0.5, unused=3")
    assert (layer.inputs, layer.scalars) == (("b", "a"), {"gain": -0.5, "shift": 1.0})
    assert L.FormulaLoss("(target - guess) ** 2").inputs == ("guess", "target")
    assert expressions.names_in(expressions.parse("pi * r")) == ("r",)


@pytest.mark.parametrize("learned", ["a=", "a=1 b=2", "training=1", "_a", "a=nan"])
def test_a_learned_name_that_a_module_cannot_hold_is_refused(learned):
    with pytest.raises(UserError):
        L.Formula("a * x", learned)


def test_wires_stay_with_their_names_and_follow_one_that_is_changed():
    document = GRAPHS["vae"]
    z, before = id_of(document, "z"), document.graph.wired_inputs(id_of(document, "z"))
    graph = edits.set_layer(document.graph, z, L.Formula("eps * exp(logstd) + mu"))
    assert graph.wired_inputs(z) == {
        "eps": before["eps"],
        "logstd": before["logvar"],
        "mu": before["mu"],
    }
    assert edits.set_layer(graph, z, L.Formula("mu")).wired_inputs(z) == {"mu": before["mu"]}


def test_noise_of_the_wrong_size_is_repaired_by_resizing_it():
    document = GRAPHS["vae"]
    graph = edits.set_layer(document.graph, id_of(document, "eps"), L.Noise("5"))
    (problem,) = make_plan(document.with_graph(None, graph)).problems
    assert (
        problem.message == "z cannot combine exp(0.5 · logvar), which is 2, with eps, which is 5."
    )
    assert problem.repair.apply(document.with_graph(None, graph)) == document
