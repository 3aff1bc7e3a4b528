import argparse
import io
import json
import math
import os
import pickle
from collections import Counter, OrderedDict

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

import engine
from tests.engine.oracle import assert_same


def saved(value):
    engine.save(value, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def with_structure(structure, **arrays):
    return io.BytesIO(safetensors.numpy.save(arrays, {"engine": structure}))


def tensors(t):
    grid = t.arange(6).view(2, 3)
    return OrderedDict(
        z=grid.t(), y=grid[:, 1].float(), x=grid.double()[:1].expand(3, 3), w=grid.int(),
        mask=grid > 2, byte=grid.to(t.uint8), none=t.zeros(0, 3), one=t.tensor(math.nan),
    )  # fmt: skip


def test_a_flat_state_dict_is_a_plain_safetensors_file(tmp_path):
    engine.save(tensors(engine), path := tmp_path / "model.pt")
    ours, theirs = engine.load(str(path), weights_only=True), safetensors.torch.load_file(path)
    assert type(ours) is OrderedDict
    assert list(ours) == list(tensors(torch))
    assert theirs.keys() == ours.keys()
    for name, expected in tensors(torch).items():
        assert_same(ours[name], expected, name)
        assert_same(theirs[name], expected, name)
        ours[name].zero_()
    assert list(tmp_path.iterdir()) == [path]


def test_reads_a_file_written_by_others():
    written = {name: item.contiguous() for name, item in tensors(torch).items()}
    narrow = torch.tensor([[1.5, -3.0, 100.0]])
    written |= {str(k): narrow.to(k) for k in (torch.float16, torch.bfloat16)}
    written["torch.uint16"] = narrow.abs().to(torch.uint16)
    loaded = engine.load(io.BytesIO(safetensors.torch.save(written, {"format": "pt"})))
    assert loaded.keys() == written.keys()
    for name, item in written.items():
        wider = item.float() if item.is_floating_point() else item.int()
        assert_same(loaded[name], wider if name.startswith("torch") else item, name)


@pytest.mark.parametrize(
    "value",
    [
        {
            "epoch": 3,
            "b": None,
            "a": [1.0, (True, "é\n"), ()],
            1: {2: {}},
            "1": 2**70,
            (0, 1): -0.0,
        },
        [math.nan, math.inf, -math.inf, 0.1 + 0.2, "nan", {"tensor": "x"}, {"float": "inf"}],
        (engine.float64, engine.device("cuda:0"), engine.Size([2, 3])),
        {"a.b": engine.tensor(1), "a": {"b": engine.tensor(2)}, "__metadata__": engine.tensor(3)},
        {1: engine.tensor([1]), "1": engine.tensor([2]), "": engine.tensor([3])},
        [engine.nn.Parameter(engine.ones(2)), engine.ones(2, requires_grad=True)],
        [np.arange(6, dtype="uint32").reshape(2, 3).T, np.array(1.5)],
        engine.tensor([1.5]),
        None,
        [np.float32(0.1), np.float64(np.nan), np.int8(-2), np.uint64(2**63), np.True_],
        [{1, 2}, frozenset([(1, "a")]), Counter([30, 80, 80]), b"", b"\0\xff", bytearray(b"x"), 2j],
    ],
    ids=range(11),
)
def test_a_checkpoint_comes_back_as_it_was(value):
    assert repr(engine.load(saved(value))) == repr(value)


def test_an_array_saved_to_a_file_that_is_left_open_can_be_read_back(tmp_path):
    waves = np.sin(np.arange(6.0).reshape(2, 3))
    with (tmp_path / "waves.pt").open("wb") as file:
        engine.save(waves, file)
        loaded = engine.load(tmp_path / "waves.pt", weights_only=False)
    np.testing.assert_array_equal(loaded, waves, strict=True)
    assert loaded.flags.writeable


def test_pytorchs_other_arguments_change_nothing():
    engine.save([1], file := io.BytesIO(), pickle, 4, _use_new_zipfile_serialization=False)
    assert file.getvalue() == saved([1]).getvalue()
    assert engine.load(saved([1]), "cpu", pickle, mmap=True, encoding="latin1") == [1]
    with pytest.raises(ValueError, match="encoding='bytes'"):
        engine.load(saved([1]), encoding="bytes")


def test_half_precision_is_widened_in_a_file_that_has_a_structure_too():
    grid = engine.arange(6.0).view(2, 3)
    content = saved({"grid": grid, "row": grid[1]}).getvalue()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    for dtype in (torch.float16, torch.bfloat16):
        narrow = {name: x.to(dtype) for name, x in safetensors.torch.load(content).items()}
        loaded = engine.load(io.BytesIO(safetensors.torch.save(narrow, header["__metadata__"])))
        loaded["row"] += 10
        assert_same(loaded["grid"], torch.tensor([[0.0, 1, 2], [13, 14, 15]]))


def test_version_2_of_the_format_is_read_and_written():
    packed = [
        {"counter": [[3, 2]]}, {"set": [1]}, {"frozenset": []}, {"bytes": "3"},
        {"complex": [1.0, 2.0]}, {"scalar": ["float32", 0.5]},
    ]  # fmt: skip
    file = with_structure(json.dumps({"version": 2, "value": packed}), **{"3": np.uint8([97])})
    value = [Counter([3, 3]), {1}, frozenset(), b"a", 1 + 2j, np.float32(0.5)]
    assert repr(engine.load(file)) == repr(value)
    assert saved(value).getvalue() == file.getvalue()


def test_version_1_of_the_format_is_read_and_written():
    pairs = [
        ["model", {"ordered_dict": [["fc.weight", {"tensor": ["model.fc.weight", "cpu", False]}]]}],
        [0, {"tuple": [{"float": "inf"}, [None], {"size": [2]}, {"dtype": "int64"}]}],
        ["p", {"parameter": ["p", "cpu", True]}],
        ["rest", [{"array": "rest.0"}, {"device": "cpu"}]],
    ]
    arrays = {"model.fc.weight": np.ones(2, "f4"), "p": np.zeros(1, "f4"), "rest.0": np.arange(2)}
    file = with_structure(json.dumps({"version": 1, "value": {"dict": pairs}}), **arrays)
    value = {
        "model": OrderedDict({"fc.weight": engine.ones(2)}),
        0: (math.inf, [None], engine.Size([2]), engine.int64),
        "p": engine.nn.Parameter(engine.zeros(1)),
        "rest": [np.arange(2), engine.device("cpu")],
    }
    assert repr(engine.load(file)) == repr(value)
    assert saved(value).getvalue() == file.getvalue()


def from_a_gpu():
    structure = {"version": 1, "value": {"tensor": ["x", "cuda:0", False]}}
    return with_structure(json.dumps(structure), x=np.arange(2))


@pytest.mark.parametrize(
    "where", ["cpu", engine.device("cpu"), {"cuda:0": "cpu"}, lambda storage, location: storage]
)
def test_map_location_brings_tensors_to_the_cpu(where):
    assert_same(engine.load(from_a_gpu(), map_location=where), torch.arange(2))


def test_loading_for_a_missing_gpu_raises(monkeypatch):
    monkeypatch.setattr(engine.backend, "gpu_problem", lambda: "No driver.")
    with pytest.raises(RuntimeError, match="map_location='cpu'"):
        engine.load(from_a_gpu())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (engine.nn.Linear(1, 1), r"Linear\. .* torch\.save\(model\.state_dict\(\), path\)"),
        ({"optimizer": engine.optim.SGD([engine.ones(1)])}, r"Save its state_dict\(\)"),
        ({"args": argparse.Namespace(lr=1)}, r"Save vars\(\)"),
        (torch.ones(1), "PyTorch's own"),
        (np.ma.masked_array([1], [True]), "MaskedArray"),
        ({"a": [0, len]}, r"at \['a'\]\[1\]"),
        (np.array(["text"]), "an array of <U4"),
    ],
)
def test_only_data_is_saved(tmp_path, value, message):
    with pytest.raises(TypeError, match=message):
        engine.save(value, tmp_path / "x.pt")
    assert not list(tmp_path.iterdir())
    engine.save("old", tmp_path / "x.pt")
    with pytest.raises(TypeError, match=message):
        engine.save(value, tmp_path / "x.pt")
    assert engine.load(tmp_path / "x.pt") == "old"


def test_a_list_that_contains_itself_is_not_saved():
    (loop := []).append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        saved(loop)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    engine.save("old", path := tmp_path / "x.pt")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        engine.save("new", path)
    assert engine.load(path) == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "x.pt", tmp_path / "latest.pt"
    path.touch(0o600)
    link.symlink_to(path)
    engine.save(1, link)
    assert (link.is_symlink(), engine.load(path), path.stat().st_mode & 0o777) == (True, 1, 0o600)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_saving_to_a_pipe_writes_through_it(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        engine.save(1, path)
        assert engine.load(io.BytesIO(pipe.read())) == 1
    assert path.is_fifo()


def test_a_bad_path_or_file_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.x\.pt"):
        engine.save(1, tmp_path / "nowhere" / "x.pt")
    with pytest.raises(TypeError, match="a path or a file as f, not dict"):
        engine.save("x.pt", {})
    with pytest.raises(TypeError, match="'rb'"):
        engine.load(io.StringIO("text"))
    engine.save(1, file := io.BytesIO())
    with pytest.raises(RuntimeError, match=r"seek\(0\)"):
        engine.load(file)


def test_a_damaged_file_is_called_damaged():
    whole = saved({"x": engine.ones(3)}).getvalue()
    files = [io.BytesIO(whole[:size]) for size in (1, 8, 20, len(whole) - 1)]
    values = ['{"tensor": ["gone", "cpu", false]}', '{"what": 1}', '{"dict": [1]}', "["]
    twice = '{"version": 1, "value": [{"array": "x"}, {"array": "x"}]}'
    files.append(with_structure(twice, x=np.ones(1)))
    for file in files + [with_structure(f'{{"version": 1, "value": {item}}}') for item in values]:
        with pytest.raises(RuntimeError, match="is damaged"):
            engine.load(file)
    with pytest.raises(RuntimeError, match="newer release"):
        engine.load(with_structure('{"version": 3}'))
