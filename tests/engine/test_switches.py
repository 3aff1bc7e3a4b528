"""What scripts set in passing, and PyTorch's objects given to the engine by mistake."""

import pytest
import torch

import engine
from engine import nn


def test_compile_and_script_give_back_what_they_are_given():
    net = nn.Linear(2, 2)
    assert engine.compile(net, mode="max-autotune") is net
    assert engine.compile(dynamic=True)(net) is net
    assert engine.jit.script(net) is net


def test_a_mixed_precision_loop_that_is_switched_off_takes_the_plain_step():
    weight = engine.ones(2, requires_grad=True)
    optimizer, scaler = engine.optim.SGD([weight], 0.25), engine.cuda.amp.GradScaler()
    with engine.autocast("cpu", engine.bfloat16, enabled=False), engine.cuda.amp.autocast(False):
        loss = (weight * 3).sum()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer), scaler.step(optimizer), scaler.update()
    assert weight.tolist() == [0.25, 0.25]


@pytest.mark.parametrize(
    "expression",
    ["t.autocast('cpu')", "t.ones(1).half()", "t.zeros(1, dtype=t.bfloat16)", "t.finfo(t.half)"],
)
def test_half_precision_is_refused_not_imitated(expression):
    with pytest.raises((TypeError, NotImplementedError), match=r"no half.precision"):
        eval(expression, {"t": engine})


def test_the_version_is_pytorchs_and_compares_by_its_numbers():
    version = engine.__version__
    assert version.partition("+")[0] == torch.__version__.partition("+")[0]
    assert version >= "2.4" and version > (2, 9) and version < "10.0" and version <= "2.13"
    assert not version < "2.4"


@pytest.mark.parametrize(
    "expression",
    [
        "net.load_state_dict({'weight': x, 'bias': x})", "nn.Parameter(x)", "net(x)",
        "t.ones(1).add(x)", "t.optim.SGD([x], 1)", "t.utils.data.TensorDataset(x)",
        "setattr(net.bias, 'data', x)", "setattr(net.bias, 'grad', x)", "nn.Embedding(2, 2)(x)",
        "nn.LSTM(1, 1)(x)", "net.register_buffer('b', x)", "t.cat([x, x])", "t.ones(1)[x]",
        "t.ones(1) + x", "x * t.ones(1)", "t.ones(1) == x",
    ],
)  # fmt: skip
def test_a_pytorch_tensor_is_called_one_and_the_message_says_how_to_convert_it(expression):
    scope = {"t": engine, "nn": nn, "net": nn.Linear(1, 1), "x": torch.ones(1)}
    with pytest.raises((TypeError, RuntimeError, IndexError), match=r"a PyTorch tensor \(convert"):
        eval(expression, scope)
    assert engine.tensor(scope["x"].numpy(force=True)).tolist() == [1]


@pytest.mark.parametrize(
    "arguments",
    [
        "t.ones(2), t.ones(2) + 1e-6", "t.ones(2), t.ones(2) + 1e-4", "t.ones(2), t.ones(3)",
        "t.ones(2), t.ones(2).double()", "t.ones(2), t.ones(2).double(), check_dtype=False",
        "t.ones(2), t.ones(2) * 1.05, rtol=0.1, atol=0", "1.0, 1", "[t.ones(1)], [t.zeros(1)]",
        "{'a': 1.0}, {'b': 1.0}", "{'a': t.ones(1)}, {'a': t.ones(1)}", "t.arange(2), t.arange(2)",
        "t.tensor(t.nan), t.tensor(t.nan)", "t.tensor(t.nan), t.tensor(t.nan), equal_nan=True",
    ],
)  # fmt: skip
def test_assert_close_passes_and_fails_where_pytorchs_does(arguments):
    def passes(t):
        try:
            eval(f"t.testing.assert_close({arguments})", {"t": t})
        except AssertionError:
            return False
        return True

    assert passes(engine) == passes(torch)
