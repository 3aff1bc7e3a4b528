"""NumPy's kernels are chosen by size, and the op table's tensors are small. Here are the rest."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import engine
from benchmarks.workloads import WORKLOADS
from engine.kernels import convolution, primitives, rowwise, sets
from tests.engine.oracle import assert_same, compare, weighted_sum
from tests.engine.table import NETWORK_CASES

# Limits under which the smallest tensor is treated as a large one is.
IN_PARTS = {
    primitives: {"_SMALL_PRODUCT": 0, "_MIN_BRANCHLESS_SIZE": 0, "_BLOCK_BYTES": 8, "LONG_SUM": 6},
    convolution: {"_BAND_BYTES": 1},
}
ROW_BY_ROW = {
    rowwise: {
        "_MIN_ROW_LENGTH": 1,
        "_BAND_BYTES": 1,
        "_MIN_TILE_WIDTH": 1,
        "_UNPACKED_WORK": 500,
        "_UNPACKED_RESULTS": 50,
    }
}


@pytest.fixture(scope="module", autouse=True)
def numpy_on_three_threads():
    before = engine.get_num_threads()
    engine.set_num_threads(3)
    with sets.using("numpy"):
        yield
    engine.set_num_threads(before)


@pytest.fixture(scope="class", params=[IN_PARTS, ROW_BY_ROW], ids=["in parts", "row by row"])
def lowered_limits(request):
    with pytest.MonkeyPatch.context() as patch:
        for module, limits in request.param.items():
            for name, value in limits.items():
                patch.setattr(module, name, value)
        yield


def pairs(minimum, maximum):
    return st.tuples(st.integers(minimum, maximum), st.integers(minimum, maximum))


@pytest.mark.usefixtures("lowered_limits")
class TestAsIfLarge:
    @pytest.mark.slow
    @pytest.mark.parametrize("expression", NETWORK_CASES)
    def test_the_table_agrees_with_pytorch(self, expression):
        compare(expression, "float32")
        compare(expression, "float64", transposed=True)

    @pytest.mark.slow
    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(pairs(1, 24), pairs(1, 4), pairs(1, 4), pairs(0, 5), pairs(1, 2), st.booleans())
    def test_any_convolution_agrees_with_pytorch(self, size, kernel, stride, pad, dilation, nan):
        assume(all(size[dim] + 2 * pad[dim] > dilation[dim] * (kernel[dim] - 1) for dim in (0, 1)))
        random = np.random.default_rng(0)
        arrays = [random.standard_normal(item) for item in ((2, 3, *size), (4, 3, *kernel), (4,))]
        if nan:
            arrays[0][0, 1, -1, 0] = np.nan

        def run(t):
            x, weight, bias = (t.tensor(item, requires_grad=True) for item in arrays)
            y = t.nn.functional.conv2d(x, weight, bias, stride, pad, dilation)
            weighted_sum(t, [y]).backward()
            return y, x.grad, weight.grad, bias.grad

        for ours, theirs in zip(run(engine), run(torch), strict=True):
            assert_same(ours, theirs)


def gradients(t, net, shape):
    x = t.tensor(np.random.default_rng(0).standard_normal(shape), requires_grad=True)
    output = net(x)
    t.nn.functional.cross_entropy(output, t.arange(len(x)) % 2).backward()
    return [output, x.grad, *(item.grad for item in net.parameters()), *net.buffers()]


@pytest.mark.slow
@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda item: f"{item.name} {item.shape}")
def test_the_benchmarked_networks_agree_with_pytorch(workload):
    torch.manual_seed(0)
    ours, theirs = workload.build(engine.nn).double(), workload.build(torch.nn).double()
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    results = gradients(engine, ours, workload.shape), gradients(torch, theirs, workload.shape)
    for mine, other in zip(*results, strict=True):
        assert_same(mine, other)


def test_a_batch_last_result_looks_contiguous_and_aliases_as_usual():
    x = engine.randn(64, 2, 9, 9)
    y = engine.nn.functional.max_pool2d(engine.nn.Conv2d(2, 3, 2)(x).relu(), 2).detach()
    expected = y.tolist()
    assert y.is_contiguous()
    assert y.stride() == (48, 16, 4, 1)
    y.view(-1)[5] = expected[0][0][1][1] = 7.0
    assert y.tolist() == expected


@pytest.mark.parametrize(
    "expression",
    [
        "F.cross_entropy(t.eye(8, 10_000).to(x) * 17, t.arange(8))",
        "F.batch_norm(x.view(-1, 2) + 10, None, None, training=True)",
        "F.layer_norm(x.view(2, -1) + 10, [500_000])",
        "t.autograd.grad(F.conv2d(x.view(25, 1, -1, 200), b.view(1, 1, 1, 1), b).mean(), b)[0]",
        "t.autograd.grad(F.linear(x[:, None], x[:1, None], b).mean(), b)[0]",
    ],
)
def test_long_float32_sums_stay_close_to_float64(expression):
    def run(t, dtype):
        x = t.tensor(np.random.default_rng(0).random(1_000_000, "float32"), dtype=dtype)
        scope = {"t": t, "F": t.nn.functional, "x": x, "b": x[:1].clone().requires_grad_()}
        return eval(expression, scope).float()

    assert_same(run(engine, engine.float32), run(torch, torch.float64), rtol=1e-4, atol=2e-5)


def unbatched_layer_norm(t):
    first, second, seed = t.nn.LayerNorm(4), t.nn.LayerNorm(4), t.arange(4.0)
    for _ in range(2):
        (first(seed) + second(seed)).backward(seed)
    return seed, first.bias.grad, second.bias.grad


def infinite_gradient_at_a_dead_unit(t):
    rnn, x = t.nn.RNN(1, 1, nonlinearity="relu", bias=False), t.tensor([[[-1.0]], [[1.0]]])
    for parameter in rnn.parameters():
        t.nn.init.ones_(parameter)
    return t.autograd.grad(rnn(x.requires_grad_())[0].sqrt().sum(), [x, rnn.weight_ih_l0])


def empty_batch_norm(t):
    layer = t.nn.BatchNorm2d(2)
    return t.autograd.grad(layer(t.ones(0, 2, 3, 3)).sum(), layer.weight)


def lstm_output_is_no_view(t):
    return [t.nn.LSTM(2, 3)(t.ones(4, 2, 2))[0].detach_().zero_()]


def input_changed_after_a_frozen_layer(t):
    x = t.ones(2, 3, requires_grad=True)
    y = t.nn.functional.linear(h := x * 2, t.arange(6.0).view(2, 3))
    h.add_(1)
    return t.autograd.grad((y * y).sum(), x, create_graph=True)


def huge_attention_scores(t):
    q = t.full((2, 3, 64), 3e18)
    return [t.nn.functional.scaled_dot_product_attention(q, q, t.ones(2, 3, 4))]


def order_of_hooks(t):
    layer, grads = t.nn.Linear(3, 2), []
    for parameter in layer.parameters():
        parameter.register_hook(grads.append)
    layer(t.ones(1, 3)).sum().backward()
    return grads


@pytest.mark.parametrize(
    "program",
    [
        unbatched_layer_norm, infinite_gradient_at_a_dead_unit, empty_batch_norm,
        lstm_output_is_no_view, input_changed_after_a_frozen_layer, huge_attention_scores,
        order_of_hooks,
    ],
)  # fmt: skip
def test_fused_ops_behave_like_pytorchs_in_edge_cases(program):
    for ours, theirs in zip(program(engine), program(torch), strict=True):
        assert_same(ours, theirs)
