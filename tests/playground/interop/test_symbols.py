"""Any expression that a layer writes is printed as code that computes the same."""

import pytest

import engine
from playground.interop.export.symbols import code_of, named

EXPRESSIONS = """
(x + y) * x; x - (y - x); x / (y * 2); (x * y).tanh(); -(x + y); (-x) ** 2; (-2) ** (x > 0).float()
1 - x; 2 / y; x // 0.3; x % y; x @ y.mT; abs(x - y); (x + y)[:, 1:]; x[..., ::2]; x[None, :-1]
x * (x >= y); ~(x < y) & (x != y) | (x == y) ^ (x <= 0); x.sum((1,)); x.clamp(min=-1).sum(dim=0)
"""


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().replace("\n", "; ").split("; "))
def test_the_printed_code_gives_the_expressions_value(expression):
    tensors = {"x": engine.tensor([[0.5, -1.5], [2.0, 1.0]]), "y": engine.tensor([[3.0, 1.0]])}
    code = str(code_of(eval(expression, {name: named(name) for name in tensors})))
    assert eval(code, dict(tensors)).tolist() == eval(expression, dict(tensors)).tolist()


@pytest.mark.parametrize("use", [bool, list])
def test_what_cannot_be_printed_is_refused(use):
    with pytest.raises(TypeError):
        use(named("x"))
