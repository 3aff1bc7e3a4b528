"""Loading what `torch.save` wrote. `test_refused_files.py` has what is not loaded."""

import io
import pickle
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import torch

import engine
from tests.engine.oracle import assert_same
from tests.engine.torch_files import (
    LAYOUTS,
    Reduced,
    Stored,
    forged,
    forged_tensor,
    load,
    members_of,
    plain_values,
    written,
    zipped,
)

each_layout = pytest.mark.parametrize("layout", LAYOUTS)
each_protocol = pytest.mark.parametrize("protocol", range(1, pickle.HIGHEST_PROTOCOL + 1))
NARROW_FLOATS = [torch.float16, torch.bfloat16, torch.float8_e5m2, torch.float8_e4m3fn]


@each_layout
@each_protocol
def test_plain_values_come_back_as_they_were(layout, protocol):
    assert repr(load(written(plain_values(torch), layout, protocol))) == repr(plain_values(engine))


@each_layout
@each_protocol
def test_views_keep_their_values_their_strides_and_their_shared_memory(layout, protocol):
    grid = torch.arange(12.0).view(3, 4)
    views = [grid[1:, ::2], grid.t(), grid[2].expand(2, 4), grid[1, 2], grid, grid]
    loaded = load(written(views, layout, protocol))
    loaded[0].neg_(), views[0].neg_()
    for ours, theirs in zip(loaded, views, strict=True):
        assert_same(ours, theirs)
        assert (ours.stride(), ours.is_contiguous()) == (theirs.stride(), theirs.is_contiguous())
    assert loaded[-1] is loaded[-2]


def test_a_write_through_one_loaded_view_cannot_silently_spoil_the_gradient_of_another():
    whole, part = load(written([x := torch.ones(2), x[:1]]))
    loss = (part * engine.ones(1, requires_grad=True)).sum()
    whole += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@each_layout
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"]
)
def test_a_tensor_keeps_its_dtype(layout, dtype):
    values = torch.tensor([[0, 1], [100, -3]]).to(getattr(torch, dtype))
    tensors = [values, values[:0], values.new_zeros(2, 0, 3)]
    for ours, theirs in zip(load(written(tensors, layout)), tensors, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=str)
@pytest.mark.parametrize("layout", [*LAYOUTS, "safetensors"])
def test_every_narrow_float_becomes_the_same_float32(layout, dtype):
    bits = torch.arange(256**dtype.itemsize).to({1: torch.uint8, 2: torch.int16}[dtype.itemsize])
    state = {"x": bits.view(dtype)}
    content = written(state, layout) if layout in LAYOUTS else safetensors.torch.save(state)
    assert_same(load(content)["x"], state["x"].float(), rtol=0)


def test_widened_tensors_still_share_memory():
    half, unsigned = torch.arange(4.0).half(), torch.tensor([1, 2**32 - 1], dtype=torch.uint32)
    whole, part, wide, dtype = load(written([half, half[1::2], unsigned[1:], torch.bfloat16]))
    part.zero_()
    assert (whole.tolist(), wide.tolist(), dtype) == ([0, 0, 2, 0], [2**32 - 1], engine.float32)


@each_layout
def test_parameters_gradient_flags_and_attributes_are_kept(layout):
    marked, plain = torch.nn.Parameter(torch.ones(1), False), torch.ones(1, requires_grad=True)
    marked.note, plain.note = "frozen", [1]
    loaded = load(written([torch.nn.Parameter(torch.ones(1)), marked, plain], layout))
    assert [(type(x).__name__, x.requires_grad, vars(x)) for x in loaded] == [
        ("Parameter", True, {}),
        ("Parameter", False, {"note": "frozen"}),
        ("Tensor", True, {"note": [1]}),
    ]


@each_layout
def test_training_goes_on_from_a_pytorch_checkpoint(layout, tmp_path):
    def parts(t):
        net = t.nn.Sequential(t.nn.Linear(3, 2), t.nn.BatchNorm1d(2, affine=False), t.nn.Tanh())
        net[0].bias.requires_grad_(False)
        optimizer = t.optim.Adam(net.parameters(), lr=0.1)
        return net, optimizer, t.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3, 3])

    def train(t, net, optimizer, scheduler):
        for _ in range(2):
            optimizer.zero_grad()
            net(t.arange(12.0).view(4, 3).sin())[0].sum().backward()
            optimizer.step(), scheduler.step()

    torch.manual_seed(0)
    theirs, ours = parts(torch), parts(engine)
    train(torch, *theirs)
    (path := tmp_path / "x.pth").write_bytes(written([x.state_dict() for x in theirs], layout))
    states = engine.load(path)
    assert states[0]._metadata == theirs[0].state_dict()._metadata
    for part, state in zip(ours, states, strict=True):
        part.load_state_dict(state)
    for _ in range(2):
        train(torch, *theirs), train(engine, *ours)
    assert ours[2].get_last_lr() == pytest.approx([1e-4])
    for name, expected in theirs[0].state_dict().items():
        assert_same(ours[0].state_dict()[name], expected, name)


def saved_from(device, layout, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: device)
    return written([x := torch.arange(3.0), x[1:]], layout)


@each_layout
@pytest.mark.parametrize(
    "where", ["cpu", engine.device("cpu"), {"cuda:1": "cpu"}, lambda storage, location: storage]
)
def test_map_location_brings_a_gpus_tensors_to_the_cpu(layout, where, monkeypatch):
    whole, part = load(saved_from("cuda:1", layout, monkeypatch), map_location=where)
    part.zero_()
    assert (whole.tolist(), whole.is_cuda) == ([0, 0, 0], False)


@pytest.mark.parametrize("device", ["cuda:0", "mps:0"])
def test_tensors_for_a_missing_device_need_map_location(device, monkeypatch):
    monkeypatch.setattr(engine.backend, "gpu_problem", lambda: "No driver.")
    with pytest.raises(RuntimeError, match=f"for {device}. Load it with map_location='cpu'"):
        load(saved_from(device, "zip", monkeypatch))


def test_a_big_endian_archive_is_read_as_pytorch_reads_it():
    tensors = [torch.tensor([1.5, -300]).to(x) for x in (torch.float32, torch.bfloat16, torch.long)]
    members = members_of(written([*tensors, np.array([1, 2], ">i4")])) | {"byteorder": b"big"}
    for key, tensor in enumerate(tensors):
        elements = np.frombuffer(members[f"data/{key}"], f"u{tensor.itemsize}")
        members[f"data/{key}"] = elements.byteswap().tobytes()
    expected = torch.load(io.BytesIO(zipped(members)), weights_only=False)
    values = [[1.5, -300], [1.5, -300], [1, -300], [1, 2]]
    assert [x.tolist() for x in load(zipped(members))] == [x.tolist() for x in expected] == values


def test_an_archive_may_be_deflated_or_lack_checksums():
    members = members_of(written(torch.arange(50)))
    assert_same(load(zipped(members, zipfile.ZIP_DEFLATED)), torch.arange(50))
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        assert_same(load(written(torch.arange(50))), torch.arange(50))


def test_what_early_versions_of_pytorch_wrote_is_read():
    part = Stored(("storage", torch.FloatStorage, "0", "cpu", 4, ("view", 1, 3)))
    tensor = Reduced(torch._utils._rebuild_tensor, part, 1, (2,), (1,))
    state = Reduced(OrderedDict, [["weight", Reduced(torch.nn.Parameter, tensor, True)]])
    weight = load(forged(state, np.arange(4, dtype="<f4").tobytes()))["weight"]
    assert (type(weight), weight.tolist()) == (engine.nn.Parameter, [2, 3])


def test_python_2s_strings_are_text_or_an_arrays_bytes():
    scalar = (
        b"cnumpy.core.multiarray\nscalar\ncnumpy\ndtype\nU\x02u2K\0K\x01\x87R"
        b"(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tbU\x02\xff\x80\x86R"
    )
    program = b"\x80\x02U\x02\xc3\xa9q\x01" + scalar + b"\x86."
    assert load(zipped({"data.pkl": program})) == ("é", 0x80FF)


def test_an_expanded_half_tensor_is_widened_without_being_filled():
    tensor = load(written(torch.ones(1).half().expand(2**15, 2**15)))
    assert (tensor.shape, tensor.stride(), tensor[-1, -1].item()) == ((2**15, 2**15), (0, 0), 1)


def test_any_byte_but_zero_is_true():
    flags = load(forged(forged_tensor(kind=torch.BoolStorage), b"\0\1\2\xff"))
    assert flags.numpy().view("uint8").tolist() == [0, 1, 1, 1]
