import pytest
import torch

import engine
from tests.engine.oracle import check_by_differences, compare, evaluate, is_smooth, make_inputs
from tests.engine.table import CASES, MISTAKES


@pytest.mark.parametrize("expression", CASES)
def test_agrees_with_pytorch(expression):
    compare(expression, "float32")
    compare(expression, "float64")
    compare(expression, "float64", transposed=True)


@pytest.mark.slow
@pytest.mark.parametrize("expression", [case for case in CASES if is_smooth(case)])
def test_first_and_second_derivatives_match_finite_differences(expression):
    inputs = make_inputs(engine, expression, "float64")
    variables = [tensor for tensor in inputs.values() if tensor.requires_grad]
    check_by_differences(lambda: evaluate(engine, expression, inputs), variables)


@pytest.mark.parametrize(("expression", "message"), MISTAKES.items())
def test_refuses_what_pytorch_refuses_and_says_why(expression, message):
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError, AssertionError)):
        evaluate(torch, expression, make_inputs(torch, expression, "float32"))
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError), match=message):
        evaluate(engine, expression, make_inputs(engine, expression, "float32"))
