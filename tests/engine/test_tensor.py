import copy
import pickle

import numpy as np
import pytest
import torch

import engine as t
from engine.nn import functional as F
from tests.engine.oracle import evaluate, make_inputs
from tests.engine.table.notation import lines


@pytest.mark.parametrize(
    "expression",
    lines("""
    m; s; cube.detach(); ints; mask; bytes; wild; huge; ties; edge; none; none.t().detach(); double
    m * 1e-6; m * 1e4; ties * 1e9; t.zeros(2, 2); t.tensor([]); t.tensor([], dtype=t.int64); int0
    t.arange(2000); t.arange(40.0); t.arange(3000).view(30, 100) / 7; t.ones(10, 10, 11); m + m
    t.arange(12.0).double() / 3; nn.Parameter(m); m.size(); m.dtype; m.device; t.device("cuda:0")
    """),
)
def test_prints_as_pytorch_does(expression):
    ours, theirs = (
        evaluate(library, f"repr({expression})", make_inputs(library, expression, "float32"))[0]
        for library in (t, torch)
    )
    assert ours == theirs.replace("torch.", "engine.")


def test_formats_a_scalar_as_a_number():
    assert f"{t.tensor(0.125):.2f} {t.tensor(3)} {t.tensor([3])}" == "0.12 3 tensor([3])"


def test_numpy_shares_memory_in_both_directions():
    tensor, array = t.ones(3), np.ones((2, 3))
    as_array, shared = tensor.numpy(), t.from_numpy(array.T)
    tensor.add_(1)
    as_array[0] = 5
    array += 1
    shared[0, 1] = 7
    assert tensor.tolist() == as_array.tolist() == [5, 2, 2]
    assert shared.t().tolist() == array.tolist() == [[2, 2, 2], [7, 2, 2]]


def test_numpy_values_mix_in_on_either_side():
    x, array = t.tensor([1.0, 2.0], requires_grad=True), np.array([3, 4], "float32")
    total = (array * x + x * array + np.float64(2) * x).sum() + array @ x
    total.backward()
    assert total.dtype is t.float32
    assert x.grad.tolist() == [11, 14]


def test_in_place_forms_return_their_own_tensor_and_show_through_aliases():
    x = t.arange(6.0).view(2, 3)
    row, data, detached = x[1], x.data, x.detach()
    assert x.add_(1) is x
    assert x.copy_(x * 2) is x
    assert x.t_() is x
    assert (x.shape, data.shape, detached.shape, row.shape) == ((3, 2), (2, 3), (2, 3), (3,))
    x[0, 1] = -1
    assert row.tolist() == data[1].tolist() == detached[1].tolist() == [-1, 10, 12]


def test_a_convolution_looks_contiguous_and_its_aliases_share_memory():
    y = F.conv2d(t.randn(3, 2, 5, 5), t.randn(4, 2, 2, 2)).relu()
    expected = y.tolist()
    assert y.is_contiguous()
    assert y.stride() == (64, 16, 4, 1)
    flat, array = y.view(-1), y.numpy()
    assert array.flags.c_contiguous
    assert array.tolist() == expected
    flat[1] = 9
    assert y[0, 0, 0, 1].item() == array[0, 0, 0, 1] == 9


def test_a_seed_repeats_random_numbers():
    draws = []
    for seed in (1, 1, 2):
        t.manual_seed(seed)
        draws.append((t.rand(3).tolist(), t.randn(3).tolist(), t.randperm(9).tolist()))
    assert draws[0] == draws[1] != draws[2]


def test_random_numbers_have_their_distributions():
    t.manual_seed(0)
    uniform, normal = t.rand(20000).numpy(), t.randn(20000).numpy()
    assert uniform.dtype == normal.dtype == np.float32
    assert 0 <= uniform.min() <= uniform.max() < 1
    actual = uniform.mean(), uniform.var(), normal.mean(), normal.var()
    assert actual == pytest.approx((0.5, 1 / 12, 0, 1), abs=0.02)
    assert sorted(t.randperm(50).tolist()) == list(range(50))


def test_other_samplers_have_their_distributions():
    random, weights = t.Generator().manual_seed(0), t.tensor([1.0, 0, 3]).expand(20000, 3)
    normal = t.normal(t.full((20000,), 2.0), 3, generator=random)
    assert (normal.mean().item(), normal.std().item()) == pytest.approx((2, 3), abs=0.06)
    draws = {
        0.3: t.bernoulli(t.full((20000,), 0.3), generator=random),
        3.0: t.randint(2, 5, (20000,), generator=random),
        1.5: t.multinomial(weights, 2, generator=random)[:, 0],
        1.50001: t.multinomial(weights[0], 20000, replacement=True, generator=random),
    }
    for mean, values in draws.items():
        assert values.float().mean().item() == pytest.approx(mean, abs=0.02)


def test_a_generator_is_its_own_stream_and_can_be_rewound():
    random, outside = t.Generator().manual_seed(5), t.get_rng_state()
    state = random.get_state()
    first = t.randn(3, generator=random)
    assert t.equal(t.randn(3, generator=random.set_state(state)), first)
    assert t.equal(t.get_rng_state(), outside)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_duplicate_is_an_independent_leaf(duplicate):
    original = t.nn.Parameter(t.tensor([1.0, 2.0]))
    clone = duplicate(original)
    clone.data.mul_(2)
    (clone * clone).sum().backward()
    assert type(clone) is t.nn.Parameter
    assert (original.tolist(), original.grad, clone.grad.tolist()) == ([1, 2], None, [4, 8])


@pytest.mark.skipif(t.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_cuda_raises_instead_of_falling_back():
    x = t.ones(2)
    assert x.cpu() is x.to("cpu") is x
    with pytest.raises(RuntimeError, match="Cannot use cuda"):
        x.cuda()


@pytest.mark.parametrize(("problem", "expected"), [(None, t.device("cuda")), ("No GPU.", None)])
def test_the_usual_ways_to_choose_a_device_agree(monkeypatch, problem, expected):
    monkeypatch.setattr("engine.backend.gpu_problem", lambda: problem)
    assert t.accelerator.current_accelerator() == expected
    assert t.accelerator.is_available() == t.cuda.device_count() == (expected is not None)
    assert not t.backends.mps.is_available()


def test_to_names_itself_and_the_keyword_that_it_refuses():
    with pytest.raises(TypeError, match=r"to takes .* not layout"):
        t.ones(2).to(layout=None)
