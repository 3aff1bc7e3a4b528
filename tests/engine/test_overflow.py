"""Numbers that do not fit a dtype, on every way into a tensor."""

import warnings
from math import inf, nan

import numpy as np
import pytest
import torch

import engine

NUMBERS = [
    -1, 255, 256, -255, -256, 2**31, -(2**31) - 1, 2**53 + 1, 2**63, -(2**63) - 1, 2**64, 10**40,
    -1.0, 0.5, 255.5, 2.0**31, 1e19, 1e39, inf, nan, np.int64(300),
]  # fmt: skip
DTYPES = ["bool", "uint8", "int32", "int64", "float32", "float64"]
REFUSED = "refused"


def outcome(library, expression, number, dtype="float32"):
    kind = getattr(library, dtype)
    scope = {"t": library, "np": np, "v": number, "d": kind, "x": library.ones(2, dtype=kind)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = eval(expression, scope)
    except (RuntimeError, ValueError, OverflowError):
        return REFUSED
    return str(result.dtype).split(".")[1], repr(result.tolist())


def differences(expression, dtypes, numbers=NUMBERS):
    cases = ((expression, number, dtype) for number in numbers for dtype in dtypes)
    both = {case[1:]: (outcome(engine, *case), outcome(torch, *case)) for case in cases}
    return {case: pair for case, pair in both.items() if pair[0] != pair[1]}


@pytest.mark.parametrize(
    "expression",
    [
        "t.tensor(v)", "t.tensor([v])", "t.tensor([[v], [-1]])", "t.tensor([1.0, v])",
        "t.as_tensor((1, v))", "t.Tensor([v])", "t.LongTensor([v])", "t.ByteTensor([v])",
        "t.full((1,), v)", "t.utils.data.default_collate([v])",
    ],
)  # fmt: skip
def test_a_number_of_its_own_dtype_is_kept_or_refused_as_in_pytorch(expression):
    assert differences(expression, ["float32"]) == {}


@pytest.mark.parametrize("data", ["v", "[v]", "[1.0, v]", "[[-1], [v]]"])
def test_data_of_a_chosen_dtype_is_kept_or_refused_as_in_pytorch(data):
    assert differences(f"t.tensor({data}, dtype=d)", DTYPES) == {}


@pytest.mark.parametrize(
    "expression",
    [
        "t.full((1,), v, dtype=d)", "x.new_full((1,), v)", "x.fill_(v)", "x.masked_fill(x > 0, v)",
        "(x.__setitem__(0, v), x)[1]", "(x.__setitem__([0], v), x)[1]", "t.where(x < 0, x, v)",
        "x.scatter(0, t.tensor([0]), v)", "x.clamp(min=v)", "x.clamp(max=v)", "x.add(x, alpha=v)",
        "t.nn.functional.pad(x, (1, 0), value=v)", "t.linspace(0, v, 2, dtype=d)[0]",
        "x + v", "x * v", "x < v", "x.add_(v)",
    ],
)  # fmt: skip
def test_an_argument_is_kept_or_refused_as_in_pytorch(expression):
    # PyTorch takes no integer beyond 64 bits even for a floating-point tensor. The engine does.
    usual = [number for number in NUMBERS if isinstance(number, float) or abs(number) < 2**63]
    numbers = (
        [number for number in usual if np.isfinite(number)] if "linspace" in expression else usual
    )
    assert differences(expression, DTYPES[1:], numbers) == {}
    assert differences(expression, ["int64"], [2**64, 10**40]) == {}


@pytest.mark.parametrize(
    "expression",
    [
        "t.arange(2**63 - 1, 2**63 + 1)", "t.arange(0, 2**64 - 2, 2**63 - 1)",
        "t.randint(257, (1,), dtype=t.uint8)", "t.randint(-1, 1, (1,), dtype=t.uint8)",
        "t.randint(2**32, (1,), dtype=t.int32)", "t.randint(3, (1,), dtype=t.bool)",
        "x.byte().random_(300)", "t.randperm(300, dtype=t.uint8)", "x.uniform_(0, 1e39)",
        "x.byte() ** 256", "x.bool() + 2**63", "x.long().clamp(max=2**63)",
    ],
)  # fmt: skip
def test_what_would_wrap_round_is_refused(expression):
    assert outcome(engine, expression, None) == outcome(torch, expression, None) == REFUSED


def test_the_message_names_the_number_and_a_fix():
    with pytest.raises(ValueError, match=r"9223372036854775808 does not fit.*float64"):
        engine.tensor([2**63])
    with pytest.raises(RuntimeError, match=r"fill_: the value 1e\+39 does not fit.*float32"):
        engine.ones(1).fill_(1e39)


def test_an_unsigned_64_bit_array_is_converted_only_if_it_fits():
    large = np.array([2**64 - 1], np.uint64)
    assert engine.tensor(large // 2, dtype=engine.int64).item() == 2**63 - 1
    assert engine.tensor(large, dtype=engine.float64).item() == 2.0**64
    with pytest.raises(ValueError, match="does not fit"):
        engine.as_tensor(large, dtype=engine.int64)
    with pytest.raises(ValueError, match="does not fit"):
        engine.ones(3)[large]  # Wrapped round, it would be the last element.
