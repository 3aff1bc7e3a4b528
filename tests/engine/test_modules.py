from collections import OrderedDict

import numpy as np
import pytest
import torch

import engine
from engine import nn
from tests.engine.oracle import assert_same, check_by_differences, evaluate, make_inputs, project
from tests.engine.table import MODULES


def twins(constructor):
    torch.manual_seed(0)
    ours, theirs = (eval(f"nn.{constructor}", {"nn": t.nn, "t": t}) for t in (engine, torch))
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    return ours, theirs


@pytest.mark.parametrize("case", MODULES)
def test_agrees_with_pytorch(case):
    constructor, arguments = case.split("<-")
    modules, call = twins(constructor), f"module({arguments})"
    assert repr(modules[0]) == repr(modules[1])
    assert list(modules[0].state_dict()) == list(modules[1].state_dict())
    seen = []
    for library, module in zip((engine, torch), modules, strict=True):
        inputs = make_inputs(library, call, "float32")
        results = evaluate(library, call, inputs | {"module": module})
        project(library, results).backward()
        grads = [each.grad for each in (*inputs.values(), *module.parameters())]
        seen.append([each for each in (*results, *grads, *module.buffers()) if each is not None])
    for ours, theirs in zip(*seen, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("case", MODULES)
def test_first_and_second_derivatives_match_finite_differences(case):
    constructor, arguments = case.split("<-")
    module, call = twins(constructor)[0].double(), f"module({arguments})"
    inputs = make_inputs(engine, call, "float64")
    variables = [each for each in (*inputs.values(), *module.parameters()) if each.requires_grad]
    check_by_differences(lambda: evaluate(engine, call, inputs | {"module": module}), variables)


@pytest.mark.parametrize("constructor", ["Linear(300, 200)", "Conv2d(20, 200, 3, groups=2)"])
def test_starts_from_pytorchs_distribution(constructor):
    engine.manual_seed(0)
    ours, theirs = eval(f"nn.{constructor}"), twins(constructor)[1]
    for mine, reference in zip(ours.parameters(), theirs.parameters(), strict=True):
        a, b = (each.detach().numpy() for each in (mine, reference))
        np.testing.assert_allclose([a.std(), abs(a).max()], [b.std(), abs(b).max()], rtol=0.15)


def test_members_register_replace_and_leave():
    net = nn.Module()
    net.late = None
    net.first, net.scale, net.note = nn.Linear(1, 1), nn.Parameter(engine.ones(1)), engine.ones(1)
    net.late = net.first
    net.register_buffer("count", engine.zeros(1))
    assert [name for name, _ in net.named_parameters()] == ["scale", "first.weight", "first.bias"]
    assert list(net.state_dict())[:2] == ["scale", "count"]
    assert list(net.state_dict())[-1] == "late.bias"
    with pytest.raises(TypeError, match="'scale' must be a Parameter"):
        net.scale = engine.ones(1)
    del net.first
    net.scale = None
    assert [name for name, _ in net.named_parameters()] == ["late.weight", "late.bias"]


def test_forgetting_to_call_init_is_explained():
    class Forgetful(nn.Module):
        def __init__(self):
            self.fc = nn.Linear(1, 1)

    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Forgetful()


def test_a_state_dict_that_does_not_fit_changes_nothing():
    layer = nn.Linear(2, 1)
    before = layer.bias.tolist()
    state = {"bias": engine.ones(1), "weight": engine.ones(2, 2), "extra": engine.ones(1)}
    with pytest.raises(RuntimeError, match=r"(?s)Unexpected.*extra.*weight: it is \(2, 2\)"):
        layer.load_state_dict(state)
    assert layer.bias.tolist() == before
    assert layer.load_state_dict({"bias": state["bias"]}, strict=False).missing_keys == ["weight"]
    assert layer.bias.tolist() == [1]


def test_sequential_names_and_slices_its_layers():
    net = nn.Sequential(OrderedDict(a=nn.Linear(1, 2), b=nn.ReLU())).append(nn.Tanh())
    assert (len(net), net[0], net[-2]) == (3, net.a, net.b)
    assert [name for name, _ in net[1:].named_children()] == ["b", "2"]
