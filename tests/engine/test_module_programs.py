"""Short programs that use modules as real ones do, each run from one seed on both libraries."""

import copy
import importlib
import pickle
import textwrap
import warnings
from collections import OrderedDict

import pytest
import torch

import engine
from engine import nn
from tests.engine.oracle import assert_same, flattened
from tests.engine.table.notation import lines


def run(t, program):
    """Run the statements of a program, and return the value of its last line."""
    scope = {"t": t, "nn": t.nn, "F": t.nn.functional, "copy": copy, "pickle": pickle}
    scope |= {"OrderedDict": OrderedDict, "load": lambda x: importlib.import_module(t.__name__ + x)}
    *statements, result = textwrap.dedent(program).strip().splitlines()
    t.manual_seed(0)
    with warnings.catch_warnings(action="ignore" if t is torch else None):
        exec("\n".join(statements), scope)
        return flattened(eval(result, scope))


def assert_runs_alike(program):
    for ours, theirs in zip(run(engine, program), run(torch, program), strict=True):
        if isinstance(theirs, torch.Tensor):
            assert_same(ours, theirs)
        else:
            assert str(ours) == str(theirs).replace("torch.", "engine.")


@pytest.mark.parametrize(
    "layer",
    lines("""
    Conv3d(2, 4, 2, groups=2); ConvTranspose3d(2, 3, (1, 2, 3)); Bilinear(3, 4, 5)
    EmbeddingBag(9, 4, padding_idx=2); InstanceNorm2d(3, affine=True); BatchNorm3d(2)
    """),
)
def test_a_seed_gives_pytorchs_starting_weights(layer):
    assert_runs_alike(f"list(nn.{layer}.state_dict().items()), t.rand(1)")


@pytest.mark.parametrize(
    "call",
    lines("""
    F.gumbel_softmax(x); F.gumbel_softmax(x, 0.5, True, dim=1); nn.RReLU()(x); nn.Dropout1d()(x)
    nn.Dropout3d()(x[..., None]); nn.AlphaDropout(0.3)(x); nn.FeatureAlphaDropout()(x)
    nn.LSTM(5, 3, 2, dropout=0.5)(nn.utils.rnn.pack_padded_sequence(x, [3, 3, 2, 1]))[0].data
    """),
)
def test_a_seed_gives_pytorchs_noise(call):
    assert_runs_alike(f"""
        x = t.randn(3, 4, 5, requires_grad=True)
        y = {call}
        y, t.autograd.grad((y * t.rand(y.shape)).sum(), x)
    """)


LAZY = lines("""
    LazyLinear(3) <- 2, 5; LazyLinear(2, bias=False) <- 4,; LazyConv1d(4, 2, groups=2) <- 6, 5
    LazyConv2d(3, kernel_size=2, padding=1) <- 2, 4, 3, 3; LazyConv3d(2, 1) <- 1, 3, 2, 2, 2
    LazyConvTranspose1d(2, 2) <- 2, 3, 4; LazyConvTranspose2d(4, 2, 2, groups=2) <- 1, 6, 2, 2
    LazyConvTranspose3d(1, 2) <- 2, 2, 2, 2; LazyBatchNorm1d() <- 5, 3
    LazyBatchNorm2d(affine=False) <- 2, 3, 2, 2; LazyBatchNorm3d(momentum=0.5) <- 2, 3, 2, 1, 2
""")


@pytest.mark.parametrize("case", LAZY)
def test_a_lazy_layer_trains_with_an_optimizer_made_before_its_first_call(case):
    layer, shape = case.split("<-")
    duplicate = "" if "Norm" in layer else "copy.deepcopy"  # PyTorch cannot copy a lazy buffer.
    assert_runs_alike(f"""
        net = {duplicate}(nn.Sequential(nn.{layer}, nn.PReLU())).double()
        before, optimizer = list(net.state_dict()), t.optim.SGD(net.parameters(), 0.1)
        for _ in range(2):
            optimizer.zero_grad()
            net(t.randn([{shape}], dtype=t.float64)).sin().sum().backward()
            optimizer.step()
        before, net, list(net.state_dict().items()), [type(x).__name__ for x in net.parameters()]
    """)


@pytest.mark.parametrize("case", LAZY)
def test_a_lazy_layer_takes_its_shapes_from_a_state_dict(case):
    layer, shape = case.split("<-")
    assert_runs_alike(f"""
        trained, fresh, x = nn.{layer}, pickle.loads(pickle.dumps(nn.{layer})), t.randn({shape})
        trained(x)
        fresh.load_state_dict(trained.state_dict())
        fresh.eval()(x), type(fresh).__name__, t.rand(1)
    """)


@pytest.mark.parametrize("use", ["w.numel()", "w.shape", "w * 2", "nn.init.xavier_uniform_(w)"])
def test_a_lazy_weight_cannot_be_used_before_the_first_call(use):
    with pytest.raises(ValueError, match="Call the model on a sample batch first"):
        eval(use, {"w": nn.LazyLinear(2).weight, "nn": nn})


@pytest.mark.parametrize(
    "case",
    lines("""
    weight_norm(nn.Conv1d(3, 2, 2)); weight_norm(nn.Linear(4, 2), dim=None)
    weight_norm(nn.ConvTranspose1d(3, 2, 2), dim=1); spectral_norm(nn.ConvTranspose1d(3, 2, 2))
    spectral_norm(nn.Linear(4, 3), n_power_iterations=2)
    """),
)
def test_a_normalized_weight_trains_and_can_be_made_plain_again(case):
    assert_runs_alike(f"""
        layer, x = nn.utils.{case}, t.randn(2, 3, 4)
        optimizer = t.optim.SGD(layer.parameters(), 0.1)
        (layer(x) * layer(x + 1)).mean().backward()
        optimizer.step()
        results = [layer.eval()(x), list(layer.state_dict().items())]
        nn.utils.remove_{case.partition("(")[0]}(layer)
        results, layer(x), list(layer.state_dict().items())
    """)


PROGRAMS = {
    "buffers": """
        net = nn.Module()
        net.kept, net.scratch = nn.Buffer(t.ones(2)), nn.Buffer(t.zeros(1), persistent=False)
        net.scratch += 1
        net = copy.deepcopy(net).type(t.float64)
        list(net.state_dict()), list(net.named_buffers()), net.get_buffer("kept")
    """,
    "parameter dict": """
        x = nn.ParameterDict({"b": t.ones(2, 3), "a": nn.Parameter(t.zeros(1))})
        x.update([("z", t.ones(1)), ("c", t.ones(2))])
        x, x.pop("z"), list(x.items()), x.get("y"), "a" in x, list(x.state_dict()), x.b is x["b"]
    """,
    "swapping a layer through the table": """
        class Net(nn.Module):
            def forward(self, x):
                return self.last(self.first(x))
        net = Net()
        net.register_module("first", nn.Linear(2, 2))
        net._modules["last"] = nn.Tanh()
        net._modules["first"], net._hooks = nn.Linear(2, 3), [1]
        del net.first._parameters["bias"]
        net.first.bias = t.ones(3)
        net(t.ones(2)), list(net.state_dict()), net.get_parameter("first.weight")
    """,
    "finding the last layer": """
        net = nn.Sequential(nn.Linear(1, 1), nn.Tanh())
        [(name, layer._get_name()) for name, layer in reversed(net._modules.items())]
    """,
    "assigning a state dict": """
        net = nn.BatchNorm1d(2)
        net.bias.requires_grad = False
        state = nn.BatchNorm1d(2).double().state_dict(destination={"extra": t.ones(1)})
        keys = net.load_state_dict(state, strict=False, assign=True)
        state["weight"].fill_(3)
        keys, list(net.state_dict().items()), [x.requires_grad for x in net.parameters()]
    """,
    "an old checkpoint": """
        net = nn.Sequential(nn.BatchNorm1d(2))
        state = {key: x + 1 for key, x in net.state_dict().items() if "tracked" not in key}
        repr(net.load_state_dict(state)), list(net.state_dict().items())
    """,
    "vectors": """
        net = nn.Linear(2, 2)
        nn.utils.vector_to_parameters(t.arange(6.0), net.parameters())
        net(t.ones(2)).sum().backward()
        nn.utils.clip_grad_norm(net.parameters(), 1), net.weight, net.bias, net.bias.grad
    """,
    "data parallel": """
        net, x = nn.DataParallel(nn.Linear(2, 3)), t.ones(2, 2)
        state = net.state_dict()
        keys = list(state)
        nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
        net, keys, list(state), net(x), net(input=x), net.module(x)
    """,
    "private base classes": """
        pair = load(".nn.modules.utils")._pair
        class Conv(load(".nn.modules.conv")._ConvNd):
            def __init__(self):
                window = pair(2), pair(1), pair([0, 1]), pair(1)
                super().__init__(2, 3, *window, False, pair(0), 1, True, "zeros")
        class Norm(nn.modules.batchnorm._BatchNorm):
            def _check_input_dim(self, input):
                pass
        class Loss(nn.modules.loss._Loss):
            pass
        conv, Base = Conv(), load(".nn.modules.module").Module
        conv, conv.weight, Norm(2)(t.randn(3, 2)), Loss(False).reduction, Base is nn.Module
    """,
    "a transformer with another decoder": """
        class Model(nn.Transformer):
            def __init__(self):
                super().__init__(d_model=4, nhead=2, dim_feedforward=8, num_encoder_layers=1)
                self.decoder = nn.Linear(4, 5)
            def forward(self, x):
                return self.decoder(self.encoder(x, mask=t.ones(3, 3).tril().log()))
        model = Model()
        model(t.randn(3, 2, 4)), list(model.state_dict())
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_pytorchs_results(name):
    assert_runs_alike(PROGRAMS[name])


def test_an_embedding_bag_can_scale_each_rows_gradient_by_its_frequency():
    """By hand, since PyTorch's CPU kernel divides some rows by the count of another."""
    bag = nn.EmbeddingBag(3, 1, mode="sum", scale_grad_by_freq=True)
    bag(engine.tensor([[0, 0, 1], [0, 1, 1]])).backward(engine.tensor([[3.0], [6.0]]))
    assert bag.weight.grad.tolist() == [[4], [5], [0]]


def test_hints_change_nothing():
    layer, x = nn.Conv2d(1, 1, 1), engine.ones(1, 2, 2)
    expected = layer(x)
    layer.to(memory_format=engine.contiguous_format).compile(mode="max-autotune")
    assert engine.equal(layer(x), expected)


@pytest.mark.parametrize(
    ("use", "message"),
    {
        "layer.half()": "no float16 or bfloat16",
        "nn.parallel.DistributedDataParallel(layer)": "trains in one",
        "layer.get_parameter('scale')": "Linear has no parameter called 'scale'",
        "nn.utils.remove_weight_norm(layer)": "no WeightNorm on 'weight'",
        "layer.load_state_dict(torch.nn.Linear(1, 1).state_dict())": "not a PyTorch tensor",
        "layer.register_buffer('x', torch.ones(1))": "not a PyTorch tensor",
        "layer.add_module('x', torch.nn.Tanh())": "not a PyTorch Tanh",
        "nn.Parameter(torch.ones(1))": "got a PyTorch tensor",
    }.items(),
)
def test_a_refusal_names_its_cause(use, message):
    with pytest.raises((RuntimeError, TypeError, ValueError, AttributeError), match=message):
        eval(use, {"layer": nn.Linear(1, 1), "nn": nn, "torch": torch})
