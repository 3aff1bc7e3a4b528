import pytest
import torch

import engine
from tests.engine.op_table import CASES, MISTAKES
from tests.engine.oracle import compare, evaluate, make_inputs


@pytest.mark.parametrize("expression", CASES)
def test_agrees_with_pytorch(expression):
    compare(expression, "float32")
    compare(expression, "float64")
    compare(expression, "float64", transposed=True)


@pytest.mark.parametrize(("expression", "message"), MISTAKES.items())
def test_refuses_what_pytorch_refuses_and_says_why(expression, message):
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError)):
        evaluate(torch, expression, make_inputs(torch, expression, "float32"))
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError), match=message):
        evaluate(engine, expression, make_inputs(engine, expression, "float32"))
