"""Moving between devices, and what happens when they are mixed or missing."""

import copy
import io
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

import engine
from benchmarks.timing import make_step
from benchmarks.workloads import WORKLOADS
from engine import nn
from engine.nn import functional as F
from tests.engine.oracle import assert_same, twins
from tests.engine.table import MODULES
from tests.gpu import standin


def test_gradients_flow_across_transfers(gpu):
    x, scale = engine.tensor([1.0, 2.0], requires_grad=True), engine.tensor(3.0, requires_grad=True)
    ((x.cuda() ** 2 * scale).cpu() * x).sum().backward()
    assert (x.grad.tolist(), x.grad.is_cuda) == ([9, 36], False)
    assert (scale.grad.item(), scale.grad.is_cuda) == (9, False)


@pytest.mark.parametrize(
    "expression",
    [
        "t.tensor([1, 2], §)", "t.as_tensor(np.ones(2), §)", "t.zeros(2, §)", "t.ones(2, §)",
        "t.empty(2, §)", "t.full((2,), 7, §)", "t.arange(3, §)", "t.linspace(0, 1, 3, §)",
        "t.eye(2, §)", "t.rand(2, §)", "t.randn(2, §)", "t.randint(5, (2,), §)", "t.randperm(4, §)",
        "t.normal(0, 1, (2,), §)", "t.randn_like(t.ones(2), §)", "t.ones(2, §).new_zeros(3)",
        "t.ones(2, §).uniform_()",
    ],
)  # fmt: skip
def test_constructors_take_a_device_and_give_the_cpus_values(gpu, expression):
    def make(device):
        engine.manual_seed(0)
        return eval(expression.replace("§", f"device={device!r}"), {"t": engine, "np": np})

    assert make(gpu).device == engine.device("cuda:0")
    assert make(gpu).tolist() == make("cpu").tolist()


@pytest.mark.slow
def test_layers_take_a_device_and_are_initialized_as_on_the_cpu(gpu):
    def state(constructor, device):
        engine.manual_seed(0)
        layer = eval(f"nn.{constructor[:-1]}, device={device!r})", {"nn": nn, "t": engine})
        return list(layer.state_dict().values())

    checked = set()
    for constructor in (case.split("<-")[0].strip() for case in MODULES):
        name = constructor.partition("(")[0]
        whole = constructor.count("(") == 1 and not constructor.endswith("()")
        if whole and twins(constructor)[1].state_dict():
            for ours, host in zip(state(constructor, gpu), state(constructor, "cpu"), strict=True):
                assert ours.is_cuda, constructor
                assert_same(ours, host, constructor)
            checked.add(name)
    assert checked >= {"Linear", "Conv2d", "BatchNorm2d", "Embedding", "LSTM", "Transformer"}


def test_an_optimizer_follows_its_module_there_and_back(gpu):
    def train(devices):
        engine.manual_seed(0)
        net, x = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)), engine.randn(5, 3)
        parameters, optimizer = list(net.parameters()), engine.optim.SGD(net.parameters(), 0.1, 0.9)
        for device in devices:
            (net.to(device)(x.to(device)) * x[:, :2].to(device)).sum().backward()
            optimizer.step()
        assert all(a is b for a, b in zip(parameters, net.parameters(), strict=True))
        return net.state_dict().values()

    for moved, stayed in zip(train(["cpu", gpu, gpu, "cpu"]), train(["cpu"] * 4), strict=True):
        assert_same(moved, stayed)


def test_state_saved_on_one_device_loads_on_the_other(gpu, tmp_path):
    pytest.importorskip("safetensors")
    on_gpu, on_cpu = nn.Linear(2, 3).cuda(), nn.Linear(2, 3)
    engine.save(on_gpu.state_dict(), tmp_path / "state")
    assert engine.load(tmp_path / "state")["bias"].is_cuda
    on_cpu.load_state_dict(engine.load(tmp_path / "state", map_location="cpu"))
    assert (on_cpu.bias.tolist(), on_cpu.bias.is_cuda) == (on_gpu.bias.tolist(), False)
    on_gpu.load_state_dict({name: tensor + 1 for name, tensor in on_cpu.state_dict().items()})
    assert (on_gpu.bias.tolist(), on_gpu.bias.is_cuda) == ((on_cpu.bias + 1).tolist(), True)
    assert copy.deepcopy(on_gpu).weight.is_cuda


@pytest.mark.parametrize(
    "expression",
    [
        "a + b", "b.add_(a)", "a @ b", "t.cat([a, b])", "t.where(b > 0, a, a)", "b[a.long()]",
        "nn.Linear(2, 2)(a)", "F.cross_entropy(a, b[0].long())", "F.embedding(b.long(), a)",
        "nn.BatchNorm1d(2)(a)", "nn.BatchNorm1d(2, affine=False)(a)", "F.mse_loss(a, b)",
        "nn.Conv1d(2, 2, 1)(a)", "nn.LSTM(2, 2)(a)", "a.gather(0, b.long())", "a.sum() + b",
        "b.sum().add_(a.sum())", "t.add(a, 1, out=b)",
    ],
)  # fmt: skip
def test_mixing_devices_names_both(gpu, expression):
    scope = {"t": engine, "nn": nn, "F": F, "a": engine.eye(2).cuda(), "b": engine.eye(2)}
    with pytest.raises(RuntimeError, match="both cpu and cuda:0"):
        eval(expression, scope)


def test_numpy_says_to_call_cpu(gpu):
    for leave in (engine.Tensor.numpy, np.asarray):
        with pytest.raises(TypeError, match=r"\.cpu\(\)"):
            leave(engine.ones(2, device=gpu))
    assert repr(engine.ones(1, device=gpu)) == "tensor([1.], device='cuda:0')"


def test_a_bad_probability_gives_nan(gpu):
    p, target = engine.tensor([[0.5, 2, 0.5], [1, 1, 2]], device=gpu)
    assert F.binary_cross_entropy(p, target, reduction="none").isnan().tolist() == [0, 1, 1]


USES = [
    partial(F.cross_entropy, ignore_index=-100),
    partial(F.cross_entropy, label_smoothing=0.1),
    lambda table, ids: F.embedding(ids, table),
    lambda table, ids: table[ids],
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "corrupt",
    [
        "ids = t.tensor([0, 4, 1]).cuda()", "ids = t.tensor([0, -5, -100], device='cuda')",
        "ids = ids + 2", "ids += 2", "ids[1:][0] = 4", "ids.data[0] = 4", "ids.data = ids * 2",
        "ids.copy_(t.tensor([0, 0, 4]))", "ids = t.cat([ids[:2], t.full((1,), 4, device='cuda')])",
        "t.from_dlpack(Foreign(ids))[0] = 4",
    ],
)  # fmt: skip
def test_a_bad_id_raises_however_it_came_about(gpu, use, corrupt):
    scope = {"t": engine, "ids": engine.tensor([0, 2, 1]).cuda(), "Foreign": Foreign}
    exec(corrupt, scope)
    with pytest.raises(IndexError, match="out of bounds for size 4"):
        use(engine.ones(3 if isinstance(use, partial) else 4, 4, device=gpu), scope["ids"])


class Foreign:
    """Another library's handle on a tensor."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize(
    "ids",
    [
        "up[:3]", "up[t.tensor([2, 0, 1])]", "up.view(2, 2).T.reshape(-1)[1:]", "up.clone()[1:]",
        "t.cat([up[:1], up[2:]])", "t.arange(3, device='cuda')",
        "t.tensor([0, 1, 2]).int().cuda().long()",
        "t.tensor([0, -100, 3]).cuda()", "t.utils.data.default_collate(list(up[:3]))",
    ],
)  # fmt: skip
def test_uploaded_ids_are_checked_without_waiting(card, ids):
    up, before = engine.tensor([3, 0, 2, 1]).cuda(), card.waits
    loss = F.cross_entropy(engine.zeros(3, 4).cuda(), eval(ids, {"t": engine, "up": up}))
    assert card.waits == before
    assert loss.item() == pytest.approx(np.log(4))


@pytest.mark.parametrize(
    "make", [lambda x: x.argmax(1), lambda x: x.argmin(-1), lambda x: x[0].long().clamp(0, 2)]
)
def test_ids_from_an_op_with_bounds_are_checked_without_waiting(card, make):
    ids, before = make(9 * engine.eye(3).cuda() - 1), card.waits
    F.embedding(ids, engine.eye(3).cuda())
    assert card.waits == before
    with pytest.raises(IndexError):
        F.embedding(ids, engine.eye(1).cuda())


def test_good_ids_among_bad_ones_are_accepted(gpu):
    ids = engine.tensor([1, 0, 99]).cuda()[:2]
    assert F.embedding(ids, engine.eye(2).cuda()).tolist() == [[0, 1], [1, 0]]


def test_a_buffer_of_ids_keeps_its_range_when_moved_and_loaded(card):
    layer = nn.Embedding(3, 2)
    layer.register_buffer("positions", engine.arange(3))
    state, before = copy.deepcopy(layer.state_dict()), card.waits
    layer.cuda().load_state_dict(state)
    assert layer.float()(layer.positions).shape == (3, 2)
    assert card.waits == before


@pytest.mark.parametrize(("number", "launches"), [(0, 28), (3, 54)])
def test_a_small_step_takes_few_launches(card, number, launches):
    workload = WORKLOADS[number]
    step = make_step(engine, workload.build(nn), workload.shape, "cuda")
    step()
    before = copy.copy(card)
    step()
    assert card.launches - before.launches <= launches
    assert (card.waits, card.uploads) == (before.waits, before.uploads)


def test_memory_is_counted_and_given_back(gpu, no_collector):
    before = engine.cuda.memory_allocated()
    block = engine.zeros(1024, 1024, device=gpu)
    assert engine.cuda.memory_allocated() - before == 4 * block.numel()
    del block
    engine.cuda.synchronize()
    engine.cuda.empty_cache()
    assert engine.cuda.memory_allocated() <= before
    assert (engine.cuda.device_count(), engine.cuda.current_device()) == (1, 0)
    assert engine.cuda.get_device_name(0).isprintable()
    with pytest.raises(RuntimeError, match="one GPU"):
        engine.ones(1, device="cuda:1")


def test_dlpack_shares_memory_on_the_gpu(gpu):
    x = engine.arange(6.0, device=gpu).view(2, 3).t()
    shared = engine.from_dlpack(Foreign(x))
    shared[2, 1] = 9
    assert (shared.is_cuda, shared.stride(), x[2, 1].item()) == (True, (1, 3), 9)


def test_dlpack_shares_memory_with_pytorch_and_numpy():
    x = engine.arange(6.0).view(2, 3).t()
    theirs = torch.from_dlpack(x)
    engine.from_dlpack(theirs)[0, 1] = np.from_dlpack(x)[1, 0] = 9
    assert x.tolist() == theirs.tolist() == [[0, 9], [9, 4], [2, 5]]
    assert torch.from_dlpack(engine.utils.dlpack.to_dlpack(x)).tolist() == x.tolist()
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(engine.ones(1, requires_grad=True))
    with pytest.raises(TypeError, match="not a capsule"):
        engine.from_dlpack(theirs.__dlpack__())


def test_importing_the_engine_does_not_import_cupy():
    program = "import sys, engine; engine.ones(2).sum(); assert 'cupy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def assert_no_gpu(message):
    assert (engine.cuda.is_available(), engine.cuda.device_count()) == (False, 0)
    for attempt in (engine.ones(1).cuda, nn.Linear(1, 1).cuda, engine.cuda.get_device_name):
        with pytest.raises(RuntimeError, match=message):
            attempt()


def test_without_cupy_the_extras_are_named(fresh_gpu_check, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert_no_gpu("CuPy is not installed.*cuda12 or cuda13")
    assert_no_gpu(r"cuda13 only if .*compute_cap.* 7\.5 or more")


@pytest.mark.parametrize(
    ("driver", "status", "message"),
    [
        (0, 35, "No NVIDIA driver.*install its driver"),
        (11040, 35, r"too old: it supports CUDA 11\.4.*CUDA 12\.9\. Update"),
        (12090, 100, "sees no GPU.*CUDA_VISIBLE_DEVICES"),
        (12090, 2, "memory is full"),
        (12090, 999, r"cannot use the GPU \(cudaErrorUnknown"),
    ],
)
def test_each_error_has_its_own_fix(fresh_gpu_check, monkeypatch, driver, status, message):
    error = pytest.importorskip("cupy").cuda.runtime.CUDARuntimeError(status)

    def fail(*args, **kwargs):
        raise error

    monkeypatch.setitem(sys.modules, "cupy", standin)
    monkeypatch.setattr(standin, "ones", fail)
    monkeypatch.setattr(standin.cuda.runtime, "driverGetVersion", lambda: driver)
    assert_no_gpu(message)


def test_a_gpu_is_found_once_its_problem_has_gone(fresh_gpu_check, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert_no_gpu("CuPy is not installed")
    monkeypatch.setitem(sys.modules, "cupy", standin)
    with monkeypatch.context() as patch:
        patch.setattr(standin, "card", standin.Card(capacity=0))
        assert_no_gpu("memory is full")
    assert engine.ones(1).cuda().is_cuda
    before = standin.card.waits
    assert (engine.cuda.is_available(), standin.card.waits) == (True, before)


@pytest.mark.parametrize(
    ("capability", "status", "message"),
    [
        ((6, 1), 209, r"too old for CUDA 13: its compute capability is 6\.1.*cuda12 extra"),
        ((7, 0), 222, r"too old for CUDA 13: its compute capability is 7\.0.*cuda12 extra"),
        ((7, 5), 999, "cannot use the GPU"),
        (None, 35, r"Update the driver\. If .* below 7\.5: .*cuda12 extra"),
    ],
)
def test_an_old_card_is_sent_to_cuda_12(fresh_gpu_check, monkeypatch, capability, status, message):
    def fail(*args, **kwargs):
        raise error

    def properties(device):
        return dict(zip(("major", "minor"), capability, strict=True))

    error = pytest.importorskip("cupy").cuda.runtime.CUDARuntimeError(status)
    runtime = standin.cuda.runtime
    monkeypatch.setitem(sys.modules, "cupy", standin)
    monkeypatch.setattr(standin, "ones", fail)
    monkeypatch.setattr(runtime, "runtimeGetVersion", lambda: 13000)
    monkeypatch.setattr(runtime, "getDeviceProperties", properties if capability else fail)
    assert_no_gpu(message)


@pytest.mark.parametrize("join", ["cat([s, s])", "cat([v, s])", "cat([s, v], -1)", "concat([s])"])
def test_joining_tensors_without_dimensions_is_refused_as_on_the_cpu(gpu, join):
    for device in (gpu, "cpu"):
        scope = {"s": engine.ones((), device=device), "v": engine.ones(2, device=device)}
        with pytest.raises(RuntimeError, match=r"without dimensions.*Use stack"):
            eval(f"t.{join}", scope | {"t": engine})


@pytest.mark.slow
def test_real_cupy_that_sees_no_gpu_is_explained():
    pytest.importorskip("cupy")
    program = "import engine; engine.ones(1).cuda()"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run([sys.executable, "-c", program], env=hidden, capture_output=True)
    assert b"No NVIDIA driver was found" in process.stderr or b"sees no GPU" in process.stderr


def test_a_recorded_write_to_a_slice_never_waits(card):
    x, before = engine.ones(4, device="cuda", requires_grad=True), card.waits
    y = x * 2
    y[1:3] *= 5
    y.sum().backward()
    assert card.waits == before
    assert x.grad.tolist() == [2, 10, 10, 2]


def test_a_pickled_tensor_returns_to_the_gpu_or_says_why_not(card, monkeypatch):
    stored = pickle.dumps(engine.ones(2, device="cuda"))
    assert pickle.loads(stored).is_cuda
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(engine.backend, "cupy", None)
    with pytest.raises(RuntimeError, match="CuPy is not installed"):
        pickle.loads(stored)


def test_copies_of_views_share_memory_on_the_gpu_too(gpu):
    x = engine.arange(6.0, device="cuda").reshape(2, 3)
    engine.save([x, x[:, 1]], file := io.BytesIO())
    for whole, column in (copy.deepcopy([x, x[:, 1]]), engine.load(io.BytesIO(file.getvalue()))):
        column.fill_(9)
        assert whole.is_cuda
        assert (whole.tolist(), x[0].tolist()) == ([[0, 9, 2], [3, 9, 5]], [0, 1, 2])


def test_the_default_device_applies_to_new_tensors_and_layers_but_not_to_those_on_the_cpu(gpu):
    on_cpu = engine.zeros(3)
    engine.set_default_device("cuda")
    try:
        made = engine.ones(2), engine.randn(2), engine.tensor([1]), engine.as_tensor(np.ones(2))
        net = engine.nn.Sequential(engine.nn.Linear(2, 2), engine.nn.Dropout())
        assert all(x.is_cuda for x in (*made, net(made[0])))
        on_cpu[[0, 2]] = 1
        assert (on_cpu.masked_fill(on_cpu == 0, 5) + np.ones(3)).tolist() == [2, 6, 2]
        with engine.device("cpu"):
            assert not engine.ones(2).is_cuda
        assert engine.get_default_device() == made[0].device
    finally:
        engine.set_default_device(None)
    assert not engine.ones(2).is_cuda
