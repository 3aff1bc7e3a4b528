"""The op table and the six models, on the GPU, against PyTorch on the CPU."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import engine
from tests.engine.models import MODELS, steps
from tests.engine.oracle import (
    assert_same,
    check_by_differences,
    compare,
    compare_modules,
    evaluate,
    is_smooth,
    make_inputs,
)
from tests.engine.table import CASES, MISTAKES, MODULES, NETWORK_CASES

_CONSTRUCTORS = """arange empty eye full linspace logspace ones rand randint randn randperm tensor
tril_indices triu_indices zeros"""


def _on_the_gpu(member):
    if not (isinstance(member, type) and issubclass(member, engine.nn.Module)):
        return member

    def construct(*args, **kwargs):
        return member(*args, **kwargs).cuda()

    for name in {"from_pretrained", "generate_square_subsequent_mask"} & vars(member).keys():
        setattr(construct, name, lambda *a, _name=name, **k: getattr(member, _name)(*a, **k).cuda())
    return construct


# The engine, as if every expression in the table said `device="cuda"` wherever it could.
ON_THE_GPU = SimpleNamespace(
    **{name: getattr(engine, name) for name in engine.__all__}
    | {name: partial(getattr(engine, name), device="cuda") for name in _CONSTRUCTORS.split()}
    | {
        "from_numpy": lambda array: engine.from_numpy(array).cuda(),
        "nn": SimpleNamespace(
            **{name: _on_the_gpu(getattr(engine.nn, name)) for name in engine.nn.__all__}
        ),
    }
)


@pytest.mark.slow
@pytest.mark.parametrize("expression", CASES)
def test_op_agrees_with_pytorch(gpu, expression):
    compare(expression, "float32", library=ON_THE_GPU)
    compare(expression, "float64", transposed=True, library=ON_THE_GPU)


@pytest.mark.slow
@pytest.mark.parametrize("expression", [case for case in NETWORK_CASES if is_smooth(case)][::5])
def test_second_derivatives_match_finite_differences(gpu, expression):
    inputs = make_inputs(ON_THE_GPU, expression, "float64")
    variables = [item for item in inputs.values() if item.requires_grad]
    check_by_differences(lambda: evaluate(ON_THE_GPU, expression, inputs), variables)


@pytest.mark.slow
@pytest.mark.parametrize("case", MODULES)
def test_module_agrees_with_pytorch(gpu, case):
    compare_modules(case, "float32", ON_THE_GPU, gpu)


# These have their own results on a GPU: see `test_devices.py`.
_DIFFERENT_ON_GPU = (
    "m.numpy()",
    "F.binary_cross_entropy(m, unit)",
    "F.binary_cross_entropy(unit, pos)",
)


@pytest.mark.parametrize(
    ("expression", "message"),
    [item for item in MISTAKES.items() if item[0] not in _DIFFERENT_ON_GPU],
)
def test_mistakes_are_refused_as_on_the_cpu(gpu, expression, message):
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError), match=message):
        evaluate(ON_THE_GPU, expression, make_inputs(ON_THE_GPU, expression, "float32"))


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_model_agrees_with_pytorch_after_20_steps(gpu, model):
    torch.manual_seed(0)
    (ours, *our_rest), (theirs, *their_rest) = model(engine), model(torch)
    state = {k: engine.tensor(v.numpy()) for k, v in theirs.double().state_dict().items()}
    ours.double().cuda().load_state_dict(state)
    runs = steps(ON_THE_GPU, ours, *our_rest), steps(torch, theirs, *their_rest)
    losses = [[next(run).item() for _ in range(20)] for run in runs]
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-8)
    for name, tensor in theirs.state_dict().items():
        assert ours.state_dict()[name].is_cuda
        assert_same(ours.state_dict()[name], tensor, name, rtol=0, atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_a_training_step_never_waits(card, model):
    net, *rest = model(engine)
    run, before = steps(ON_THE_GPU, net.double().cuda(), *rest), card.waits
    next(run), next(run)
    assert card.waits == before
    assert next(run).item() > 0
    assert card.waits == before + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "constructor",
    [
        "SGD(p, 0.1)", "SGD(p, 0.1, 0.9, 0.2, 0.1)", "SGD(p, 0.1, 0.9, nesterov=True)", "Adam(p)",
        "Adam(p, weight_decay=0.1, amsgrad=True, maximize=True)", "AdamW(p)", "RMSprop(p)",
        "RMSprop(p, weight_decay=0.1, momentum=0.5, centered=True)", "Adagrad(p, 0.1, 0.1, 0.1)",
    ],
)  # fmt: skip
def test_optimizer_agrees_with_pytorch(gpu, constructor):
    def train(t):
        p = [t.tensor(values, requires_grad=True) for values in ([1.0, -2.0, 3.0], 0.5)]
        optimizer = eval(constructor, vars(t.optim) | {"p": p})
        for _ in range(4):
            optimizer.zero_grad()
            (p[0] * p[1]).sin().sum().backward()
            optimizer.step()
        return p

    for ours, theirs in zip(train(ON_THE_GPU), train(torch), strict=True):
        assert_same(ours, theirs)
