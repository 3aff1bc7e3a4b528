import copy
import pickle
import weakref
from collections import OrderedDict

import numpy as np
import pytest
import torch

import engine
from engine import nn
from engine.autograd.graph import ancestors
from tests.engine.oracle import (
    assert_same,
    check_by_differences,
    compare_modules,
    evaluate,
    forward_and_backward,
    make_inputs,
    twins,
    weighted_sum,
)
from tests.engine.table import MODULES
from tests.engine.table.inputs import AWKWARD
from tests.engine.table.notation import lines


def pickled(module):
    return pickle.loads(pickle.dumps(module))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", MODULES)
def test_agrees_with_pytorch(case, dtype):
    compare_modules(case, dtype)


def is_smooth(case):
    """Whether finite differences are a fair test, judged on PyTorch's results."""
    constructor, arguments = case.split("<-")
    call = f"module({arguments})"
    inputs = make_inputs(torch, call, "float32") | {"module": twins(constructor)[1]}
    finite = all(x is None or x.isfinite().all() for x in evaluate(torch, call, inputs))
    return finite and AWKWARD.keys().isdisjoint(inputs)


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in MODULES if is_smooth(case)])
def test_first_and_second_derivatives_match_finite_differences(case):
    constructor, arguments = case.split("<-")
    module, call = twins(constructor)[0].double(), f"module({arguments})"
    inputs = make_inputs(engine, call, "float64")
    variables = [item for item in (*inputs.values(), *module.parameters()) if item.requires_grad]
    for training in (True, False):
        module.train(training)
        check_by_differences(lambda: evaluate(engine, call, inputs | {"module": module}), variables)


@pytest.mark.slow
@pytest.mark.parametrize("case", MODULES)
def test_a_step_leaves_nothing_for_the_cycle_collector(case, no_collector):
    constructor, arguments = case.split("<-")
    module, call = twins(constructor)[0], f"module({arguments})"
    results = evaluate(engine, call, make_inputs(engine, call, "float32") | {"module": module})
    graph = ancestors([weighted_sum(engine, results).grad_fn])
    nodes = [weakref.ref(node) for node in graph if node.edges]
    del results, graph
    assert not any(node() for node in nodes)


@pytest.mark.slow
@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
@pytest.mark.parametrize("case", MODULES)
def test_a_copy_works_alike_and_shares_nothing(case, duplicate):
    constructor, arguments = case.split("<-")
    original, call = twins(constructor)[0], f"module({arguments})"
    clone = duplicate(original)
    expected = copy.deepcopy(
        [
            x if x is None else x.detach()
            for x in forward_and_backward(engine, original, call, "float32")
        ]
    )
    for tensor in original.state_dict().values():
        tensor.fill_(7)
    for ours, theirs in zip(
        forward_and_backward(engine, clone, call, "float32"), expected, strict=True
    ):
        if theirs is not None:
            assert_same(ours, theirs)


@pytest.mark.parametrize(
    "constructor",
    lines("""
    Linear(300, 200); Conv2d(20, 200, 3, groups=2); Embedding(300, 200, 0); BatchNorm2d(3)
    LayerNorm(3); GroupNorm(1, 3); RMSNorm(3); LSTM(50, 100, 2, proj_size=20); GRUCell(50, 100)
    MultiheadAttention(300, 2, add_bias_kv=True, kdim=30); TransformerEncoderLayer(200, 2, 300)
    Transformer(200, 2, 1, 1, 300)
    """),
)
def test_starts_from_pytorchs_distribution(constructor):
    engine.manual_seed(0)
    ours, theirs = eval(f"nn.{constructor}"), twins(constructor, noise=0)[1]
    for mine, reference in zip(ours.parameters(), theirs.parameters(), strict=True):
        a, b = (abs(item.detach().numpy()) for item in (mine, reference))
        summaries = [[x.mean(), x.std(), np.quantile(x, 0.95), (x == 0).mean()] for x in (a, b)]
        np.testing.assert_allclose(*summaries, rtol=0.15)


def test_batch_norm_resets_and_does_not_count_a_refused_batch():
    norm = nn.BatchNorm1d(2)
    fresh = copy.deepcopy(norm.state_dict())
    with pytest.raises(ValueError, match="more than 1 value"):
        norm(engine.ones(1, 2))
    assert norm.num_batches_tracked.item() == 0
    norm(engine.randn(3, 2))
    norm.reset_parameters()
    assert all(engine.equal(item, fresh[name]) for name, item in norm.state_dict().items())


@pytest.mark.parametrize(
    "layer",
    lines("""
    4, 2, 6, batch_first=True; 4, 2, 6, 0.1, "gelu", batch_first=True; 4, 1, 6, batch_first=True
    4, 2, 6, batch_first=True, norm_first=True; 4, 2, 6, batch_first=True, bias=False
    4, 2, 6, 0.1, t.tanh, batch_first=True
    """),
)
@pytest.mark.parametrize("padding", ["padding", "padding.flip(1)", "None"])
def test_an_encoder_treats_padding_as_pytorch_does_without_gradients(layer, padding):
    encoder = f"TransformerEncoder(nn.TransformerEncoderLayer({layer}), 2, nn.LayerNorm(4)).eval()"
    call, results = f"module(memory, None, {padding})", []
    for library, module in zip((engine, torch), twins(encoder), strict=True):
        with library.no_grad():
            inputs = make_inputs(library, call, "float32") | {"module": module}
            results += evaluate(library, call, inputs)
    assert_same(*results)


def test_members_can_be_registered_replaced_and_deleted():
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


@pytest.mark.parametrize(
    "program",
    lines("""
    x = nn.Sequential(a, b, c) | x[1] = a | x.insert(-1, c) | del x[0] | x.extend([b])
    x = nn.Sequential(a, b) | x = 2 * (x + x[1:]) | x.pop(0) | del x[::3] | x += x[:1] | x *= 2
    x = nn.Sequential(OrderedDict(one=a, two=b, three=c)) | x[-1] = a | del x[1] | x.append(b)
    x = nn.ModuleList([a, a, b, c, c, c]); x = nn.ModuleList() | x += [a, b] | x = x[1:] + x
    x = nn.ModuleList([a, b]) | x.insert(1, c) | x[0] = c | x.append(x.pop(1)) | del x[:1]
    x = nn.ModuleDict({"z": a, "y": b}) | x["w"] = x.pop("z") | x.update([("y", c), ("v", b)])
    x = nn.ModuleDict({"z": a}) | y = nn.ModuleDict(x) | x.clear() | x["n"] = y | del y["z"]
    x = nn.ParameterList([a.weight, t.ones(2)]) | x.append(c.bias) | x[0] = t.ones(1) | x = x[::2]
    """),
)
def test_containers_change_as_pytorchs_do(program):
    results = []
    for t in (engine, torch):
        scope = {"a": t.nn.Linear(1, 2), "b": t.nn.Tanh(), "c": t.nn.Linear(2, 3)}
        exec(program.replace(" | ", "\n"), {"t": t, "nn": t.nn, "OrderedDict": OrderedDict}, scope)
        x = scope["x"]
        text = repr(x).replace("torch.", "engine.")
        results.append((text, len(x), list(x.state_dict()), [type(item).__name__ for item in x]))
        assert all(getattr(x, name) is child for name, child in x.named_children())
    assert results[0] == results[1]


def test_a_copy_keeps_shared_weights_shared():
    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    net[1].weight = net[0].weight
    for clone in (copy.deepcopy(net), pickled(net)):
        assert clone[0].weight is clone[1].weight is next(clone.parameters()) is not net[0].weight


def test_sparse_embeddings_are_refused():
    with pytest.raises(NotImplementedError, match="sparse=False"):
        nn.Embedding(2, 2, sparse=True)


def test_dropout_in_a_single_recurrent_layer_is_pointed_out():
    with pytest.warns(UserWarning, match="between layers"):
        nn.GRU(2, 2, dropout=0.5)
