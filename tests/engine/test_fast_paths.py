"""Kernels are chosen by size, and the op table's tensors are small. These tests reach the rest."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import engine
from benchmarks.workloads import WORKLOADS
from engine.kernels import convolution, primitives, rowwise
from tests.engine.oracle import assert_same, compare, project
from tests.engine.table import NETWORK_CASES

# Limits under which the smallest tensor is treated as a large one is.
IN_PARTS = {
    primitives: {"_SMALL_PRODUCT": 0, "_FEW": 0, "_BLOCK_BYTES": 8, "_SHARED_BYTES": 0},
    convolution: {"_CPU_BAND_BYTES": 1},
}
ROW_BY_ROW = {
    rowwise: {
        "_SHORTEST_ROW": 1,
        "_BAND_BYTES": 1,
        "_NARROWEST_TILE": 1,
        "_UNPACKED_WORK": 500,
        "_UNPACKED_RESULTS": 50,
    }
}


@pytest.fixture(scope="module", autouse=True)
def three_threads():
    before = engine.get_num_threads()
    engine.set_num_threads(3)
    yield
    engine.set_num_threads(before)


@pytest.fixture(scope="class", params=[IN_PARTS, ROW_BY_ROW], ids=["in parts", "row by row"])
def lowered_limits(request):
    with pytest.MonkeyPatch.context() as patch:
        for module, limits in request.param.items():
            for name, value in limits.items():
                patch.setattr(module, name, value)
        yield


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@pytest.mark.usefixtures("lowered_limits")
class TestAsIfLarge:
    @pytest.mark.parametrize("expression", NETWORK_CASES)
    def test_the_table_agrees_with_pytorch(self, expression):
        compare(expression, "float32")
        compare(expression, "float64", transposed=True)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(pairs(1, 24), pairs(1, 4), pairs(1, 4), pairs(0, 5), pairs(1, 2), st.booleans())
    def test_any_convolution_agrees_with_pytorch(self, size, kernel, stride, pad, dilation, nan):
        assume(all(size[at] + 2 * pad[at] > dilation[at] * (kernel[at] - 1) for at in (0, 1)))
        random = np.random.default_rng(0)
        arrays = [random.standard_normal(each) for each in ((2, 3, *size), (4, 3, *kernel), (4,))]
        if nan:
            arrays[0][0, 1, -1, 0] = np.nan

        def run(t):
            x, weight, bias = (t.tensor(each, requires_grad=True) for each in arrays)
            y = t.nn.functional.conv2d(x, weight, bias, stride, pad, dilation)
            project(t, [y]).backward()
            return y, x.grad, weight.grad, bias.grad

        for ours, theirs in zip(run(engine), run(torch), strict=True):
            assert_same(ours, theirs)


def gradients(t, net, shape):
    x = t.tensor(np.random.default_rng(0).standard_normal(shape), requires_grad=True)
    output = net(x)
    t.nn.functional.cross_entropy(output, t.arange(len(x)) % 2).backward()
    return [output, x.grad, *(each.grad for each in net.parameters()), *net.buffers()]


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: f"{each.name} {each.shape}")
def test_the_benchmarked_networks_agree_with_pytorch(workload):
    torch.manual_seed(0)
    ours, theirs = workload.build(engine.nn).double(), workload.build(torch.nn).double()
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    found = gradients(engine, ours, workload.shape), gradients(torch, theirs, workload.shape)
    for mine, other in zip(*found, strict=True):
        assert_same(mine, other)


def test_a_batch_last_result_looks_contiguous_and_aliases_as_usual():
    x = engine.randn(64, 2, 9, 9)
    y = engine.nn.functional.max_pool2d(engine.nn.Conv2d(2, 3, 2)(x).relu(), 2).detach()
    expected = y.tolist()
    assert y.is_contiguous()
    assert y.stride() == (48, 16, 4, 1)
    y.view(-1)[5] = expected[0][0][1][1] = 7.0
    assert y.tolist() == expected
