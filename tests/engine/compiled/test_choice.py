"""The compiled kernels as ops use them: against PyTorch, and with any number of threads."""

import numpy as np
import pytest
import torch

import engine
from benchmarks.workloads import WORKLOADS
from engine.kernels import choice, sets
from engine.kernels.windows import Window
from tests.engine.oracle import array_of, compare, compare_modules
from tests.engine.table import MODULES, NETWORK_CASES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="class")
def as_if_large():
    with pytest.MonkeyPatch.context() as patch:
        limits = {"MIN_ELEMENTS": 16, "MIN_WORK": 16, "MIN_TILES": 4, "MIN_CHANNELS": 4}
        for name, value in limits.items():
            patch.setattr(choice, name, value)
        choice.compiled_convolution.cache_clear()
        yield
    choice.compiled_convolution.cache_clear()


@pytest.mark.usefixtures("as_if_large")
class TestAsIfLarge:
    @pytest.mark.parametrize("expression", NETWORK_CASES)
    def test_the_table_agrees_with_pytorch(self, expression):
        compare(expression, "float32")
        compare(expression, "float32", transposed=True)

    @pytest.mark.parametrize("case", MODULES)
    def test_the_layers_agree_with_pytorch(self, case):
        compare_modules(case, "float32")


@pytest.mark.parametrize(
    ("images", "outputs", "kernel", "stride", "groups", "method"),
    [
        ((32, 32, 32, 32), 32, 3, 1, 1, "winograd"),
        ((32, 32, 32, 32), 32, 3, 2, 1, "convolution"),
        ((32, 3, 32, 32), 32, 3, 1, 1, "convolution"),
        ((64, 32, 2, 2), 32, 3, 1, 1, "convolution"),
        ((32, 32, 32, 32), 32, 5, 1, 32, "depthwise"),
        ((32, 32, 32, 32), 128, 3, 1, 32, "convolution"),
        ((32, 32, 32, 32), 64, 3, 1, 32, None),
        ((4, 256, 4, 4), 256, 3, 1, 1, "patches"),
        ((1, 1, 4, 4), 2, 3, 1, 1, None),
    ],
)
def test_a_convolutions_shape_chooses_its_method(images, outputs, kernel, stride, groups, method):
    window = Window((kernel, kernel), (stride, stride), (1, 1))
    assert choice.compiled_convolution(images, outputs, window, groups) == method
    in_float64 = choice.convolution(np.ones(1), images, outputs, window, groups)
    assert "compiled" not in in_float64.__name__


def output_and_gradients(t, build, shape, dtype="float32", offset=0):
    torch.manual_seed(0)
    weights = build(torch.nn).state_dict()
    net, random = build(t.nn), np.random.default_rng(0)
    net.load_state_dict({name: t.tensor(each.numpy()) for name, each in weights.items()})
    x = t.tensor((random.standard_normal(shape, "float32") + offset).astype(dtype))
    y = net.to(getattr(t, dtype))(x.requires_grad_())
    y = y[0] if isinstance(y, tuple) else y
    y.backward(t.tensor(random.standard_normal(y.shape, "float32").astype(dtype)))
    return [array_of(each) for each in (y, x.grad, *(p.grad for p in net.parameters()))]


@pytest.mark.parametrize(
    ("layer", "shape", "offset"),
    [
        ("Conv2d(32, 32, 3, padding=1)", (16, 32, 32, 32), 0),
        ("Conv2d(64, 128, 3, padding=1)", (16, 64, 14, 14), 3),
        ("Conv2d(512, 256, 3, padding=1)", (8, 512, 8, 8), 0),
        ("Conv2d(256, 512, 3, 2, 1)", (8, 256, 4, 4), 0),
        ("Conv2d(3, 64, 7, 2, 3)", (16, 3, 64, 64), 0),
        ("Conv2d(64, 64, 3, padding=1, groups=64)", (32, 64, 32, 32), 1),
        ("ConvTranspose2d(32, 16, 4, 2, 1)", (16, 32, 16, 16), 0),
        ("Linear(4096, 300)", (500, 4096), 1),
        ("BatchNorm2d(20)", (64, 20, 40, 40), 100),
        ("GroupNorm(5, 35)", (8, 35, 50, 50), 100),
        ("LayerNorm(1000)", (3000, 1000), 100),
        ("GELU()", (100, 1000), 0),
        ("SiLU()", (100, 1000), 0),
        ("Softmax(1)", (100, 5000), 0),
        ("LSTM(30, 100)", (50, 20, 30), 0),
        ("TransformerEncoderLayer(96, 4, 200, 0.0, 'gelu', batch_first=True)", (4, 150, 96), 0),
    ],
)
def test_errors_are_within_a_few_times_pytorchs_own(layer, shape, offset):
    def build(nn):
        return eval(layer, vars(nn))

    ours, theirs, exact = (
        output_and_gradients(t, build, shape, dtype, offset)
        for t, dtype in ((engine, "float32"), (torch, "float32"), (torch, "float64"))
    )
    for mine, other, truth in zip(ours, theirs, exact, strict=True):
        error, their_error = (np.linalg.norm(each - truth) for each in (mine, other))
        # PyTorch's error counts as at least one rounding of each element.
        assert error < 5 * max(their_error, 2**-23 * np.linalg.norm(truth))


TARGETED = [each for each in WORKLOADS if each.targets]


@pytest.mark.parametrize("workload", TARGETED, ids=lambda item: f"{item.name} {item.shape}")
def test_the_number_of_threads_changes_no_bit(workload, monkeypatch):
    expected = output_and_gradients(engine, workload.build, workload.shape)
    for count in (1, 2, 7):
        monkeypatch.setattr(engine.threads, "_count", count)
        found = output_and_gradients(engine, workload.build, workload.shape)
        np.testing.assert_equal(found, expected)


OPTIMIZERS = [
    "SGD(p, 0.1)",
    "SGD(p, 0.1, 0.9, dampening=0.3, weight_decay=0.1, maximize=True)",
    "SGD(p, 0.1, 0.9, nesterov=True)",
    "Adam(p, 0.1, weight_decay=0.1, amsgrad=True)",
    "AdamW(p, 0.1)",
    "NAdam(p, 0.1)",
    "RAdam(p, 0.1)",
    "RMSprop(p, 0.01, momentum=0.5, centered=True)",
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_compiled_updates_are_numpys(optimizer, monkeypatch):
    def train(kernels):
        engine.manual_seed(0)
        p = [engine.randn(201, 99, requires_grad=True)]
        updater = eval(optimizer, vars(engine.optim) | {"p": p})
        with sets.using(kernels):
            for _ in range(8):
                p[0].grad = engine.randn(201, 99)
                updater.step()
        return array_of(p[0])

    loops, results = sets.compiled_module("elementwise"), []
    apply = loops.apply
    monkeypatch.setattr(loops, "apply", lambda *given: results.append(apply(*given)))
    np.testing.assert_allclose(train("numba"), train("numpy"), rtol=1e-5, atol=1e-5)
    assert results == [None] * 8


def test_an_update_does_not_write_to_memory_that_is_read_only():
    (array := np.ones(20_000, np.float32)).flags.writeable = False
    weight = engine.nn.Parameter(engine.ones(20_000))
    weight._array, weight.grad = array, engine.ones(20_000)
    with pytest.raises(ValueError, match="read-only"):
        engine.optim.SGD([weight], 0.1).step()
    assert (array == 1).all()


@pytest.mark.parametrize(
    "expression",
    [
        "x @ x.T",
        "F.linear(x.contiguous(), x)",
        "F.conv2d(x.view(64, 3, 16, 16), x[:8, :27].reshape(8, 3, 3, 3))",
        "F.scaled_dot_product_attention(x, x, x, scale=1e-3)",
    ],
)
def test_a_field_of_packed_records_has_strides_that_are_not_whole_floats(expression):
    records = np.zeros(64, [("label", "u1"), ("pixels", "f4", 768)])
    records["pixels"] = np.random.default_rng(0).standard_normal((64, 768))
    ours, expected = (
        eval(expression, {"F": t.nn.functional, "x": t.from_numpy(pixels)})
        for t, pixels in ((engine, records["pixels"]), (torch, records["pixels"].copy()))
    )
    np.testing.assert_allclose(array_of(ours), array_of(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("weight_ih", (128, 32)),
        ("weight_ih", (256, 20)),
        ("weight_hh", (64, 256)),
        ("bias_hh", (9,)),
    ],
)
def test_a_recurrent_weight_of_the_wrong_shape_is_refused(name, shape):
    lstm = engine.nn.LSTM(32, 64)
    getattr(lstm, f"{name}_l0").data = engine.randn(shape)
    with pytest.raises(RuntimeError, match=f"{name} must be"):
        lstm(engine.randn(10, 8, 32))


def test_a_norm_of_few_channels_is_compiled_only_if_they_are_innermost():
    innermost = np.ones((64, 32, 32, 3), np.float32).transpose(0, 3, 1, 2)
    layouts = innermost, innermost.copy()
    modules = (choice.normalization(x, (0, 2, 3), (1, 3, 1, 1)) for x in layouts)
    assert ["compiled" in module.__name__ for module in modules] == [True, False]
