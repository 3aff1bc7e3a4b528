import io
import json
import math
import os
import pickle
from collections import OrderedDict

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
    written |= {str(k): narrow.to(k) for k in (torch.float16, torch.bfloat16, torch.int8)}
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
    ],
    ids=range(9),
)
def test_a_checkpoint_comes_back_as_it_was(value):
    assert repr(engine.load(saved(value))) == repr(value)


def test_numpy_scalars_come_back_as_numbers():
    assert repr(engine.load(saved([np.float32(0.5), np.int64(2), np.True_]))) == "[0.5, 2, True]"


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
        (engine.nn.Linear(1, 1), r"cannot store Linear\. Save its state_dict\(\)"),
        ({"a": [0, len]}, r"at \['a'\]\[1\]"),
        (np.array(["text"]), "an array of <U4"),
    ],
)
def test_only_data_is_saved(tmp_path, value, message):
    with pytest.raises(TypeError, match=message):
        engine.save(value, tmp_path / "x.pt")
    assert not list(tmp_path.iterdir())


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


@pytest.mark.parametrize("zipped", [True, False, None])
def test_a_pickle_is_recognised_and_refused(tmp_path, zipped):
    path = tmp_path / "x.pt"
    if zipped is None:
        path.write_bytes(pickle.dumps({"a": 1}))
    else:
        torch.save({"a": torch.ones(1)}, path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(RuntimeError, match=r"x\.pt looks like a PyTorch pickle"):
        engine.load(path, weights_only=False)


def test_a_damaged_file_is_called_damaged():
    whole = saved({"x": engine.ones(3)}).getvalue()
    files = [io.BytesIO(whole[:size]) for size in (1, 8, 20, len(whole) - 1)]
    values = ['{"tensor": ["gone", "cpu", false]}', '{"what": 1}', '{"dict": [1]}', "["]
    for file in files + [with_structure(f'{{"version": 1, "value": {item}}}') for item in values]:
        with pytest.raises(RuntimeError, match="is damaged"):
            engine.load(file)
    with pytest.raises(RuntimeError, match="newer release"):
        engine.load(with_structure('{"version": 2}'))
