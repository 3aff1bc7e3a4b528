"""Files that `load` refuses: by mistake the wrong kind, damaged, or made to do harm."""

import argparse
import codecs
import gzip
import io
import os
import pickle
import struct
import tarfile
import tracemalloc
import warnings
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import torch

import engine
from engine.serialization import pickles
from tests.engine.torch_files import (
    LAYOUTS,
    Reduced,
    forged,
    forged_tensor,
    load,
    members_of,
    written,
    zipped,
)


def assert_refused(content, message):
    """The refusal must also come before anything large is allocated."""
    load(written(0))  # The reader's imports are not to be counted.
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match=message) as caught:
            load(content, weights_only=False)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()
    assert isinstance(caught.value, pickle.UnpicklingError)
    assert str(caught.value).isprintable()


def program(opcodes):
    return zipped({"data.pkl": b"\x80\x04" + opcodes + b"."})


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("protocol", [1, 2, 5])
def test_a_whole_model_is_refused_with_the_way_to_save_its_weights(layout, protocol):
    content = written({"model": torch.nn.Linear(1, 1)}, layout, protocol)
    assert_refused(content, r"whole pickled model.*torch\.save\(model\.state_dict\(\)")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("torch.eye(2).to_sparse()", r"sparse tensor.*to_dense\(\)"),
        ("torch.eye(2).to_sparse_csr()", "sparse tensor"),
        ("torch.quantize_per_tensor(torch.ones(1), 1, 0, torch.qint8)", r"dequantize\(\)"),
        ("torch.ones(1, dtype=torch.cfloat)", "complex values"),
        ("torch.ones(1, device='meta')", "meta device"),
        ("torch.ones(1, dtype=torch.uint64)", "uint64 values"),
        ("torch.ones(1).to(torch.float8_e5m2fnuz)", "rare dtype"),
        ("torch.ones(1)._neg_view()", r"resolve_neg\(\)"),
        ("torch.ones(1).untyped_storage()", "storage without a tensor"),
        ("torch.device('xpu')", "the device 'xpu'"),
        ("torch.Tensor", "torch.Tensor itself"),
        ("np.array([{}])", "array of Python objects"),
        ("np.zeros(1, 'i4,O')", "array of the dtype 'V"),
        ("argparse.Namespace(lr=1)", "holds argparse.Namespace, and loading that would run code"),
    ],
)
def test_what_is_not_plain_data_is_named(expression, message):
    with warnings.catch_warnings(action="ignore"):
        content = written([eval(expression, {"torch": torch, "np": np, "argparse": argparse})])
    assert_refused(content, message)


def test_files_of_other_kinds_are_named():
    with warnings.catch_warnings(action="ignore"):
        torch.jit.save(torch.jit.trace(torch.nn.Tanh(), torch.ones(1)), script := io.BytesIO())
    np.savez(arrays := io.BytesIO(), x=np.ones(1))
    np.save(array := io.BytesIO(), np.ones(1))
    files = {
        "TorchScript archive.*torch.jit.load": script.getvalue(),
        "Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:",
        "web page.*raw file": b"\n\n<!DOCTYPE html>\n<html>",
        "zip archive, but": arrays.getvalue(),
        "NumPy file": array.getvalue(),
        "pickle that torch.save did not write": pickle.dumps({"a": 1}),
        "pickle_protocol=0": written(torch.ones(1), "old", 0),
        "tar archive": tarfile.TarInfo("pickle").tobuf(),
        "compressed. Unpack": gzip.compress(written(1)),
        "neither a safetensors file nor": b"epoch,loss\n1,0.5\n",
        "big-endian": written(1, "old").replace(b"endianq\x02\x88", b"endianq\x02\x89"),
    }
    for message, content in files.items():
        assert_refused(content, message)


@pytest.mark.parametrize("layout", [*LAYOUTS, "safetensors"])
def test_a_file_that_is_cut_short_anywhere_says_so(layout, tmp_path):
    state = OrderedDict(x=torch.ones(3), y=torch.arange(2))
    content = written(state, layout) if layout in LAYOUTS else safetensors.torch.save(state)
    for size in range(16, len(content)):
        with pytest.raises(RuntimeError, match=r"is damaged or incomplete.*cut short"):
            load(content[:size])
    (tmp_path / "x.pt").touch()
    with pytest.raises(RuntimeError, match=r"x\.pt is empty"):
        engine.load(tmp_path / "x.pt")


def test_a_changed_weight_fails_its_checksum():
    content = written(torch.full([4], 1.5))
    assert_refused(content.replace(struct.pack("<f", 1.5), bytes(4), 1), "damaged.*CRC")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("protocol", [2, 4])
def test_no_code_runs_whatever_the_caller_allows(layout, protocol, tmp_path):
    content = written(Reduced(os.mkdir, str(tmp_path / "made")), layout, protocol)
    engine.serialization.add_safe_globals([os.mkdir])
    with engine.serialization.safe_globals([os.mkdir]):
        assert_refused(content, "mkdir, and loading that would run code")
    assert not list(tmp_path.iterdir())


def array_of(shape, dtype, data):
    function, args, _ = np.ones(1).__reduce__()
    return Reduced(function, *args, state=(1, shape, dtype, False, data))


def with_attribute(name):
    function, args, _ = forged_tensor().reduced
    rebuild = torch._tensor._rebuild_from_type_v2
    return Reduced(rebuild, function, torch.Tensor, args, {name: 0})


ABUSES = {
    "storage larger than its member": (forged_tensor(size=2**40), "not the size"),
    "storage of negative size": (forged_tensor(size=-4), "not the size"),
    "offset past the end": (forged_tensor(offset=1), "outside"),
    "negative offset": (forged_tensor(offset=-1, shape=(1,)), "impossible"),
    "negative stride": (forged_tensor(offset=3, strides=(-1,)), "impossible"),
    "stride that overflows": (forged_tensor(shape=(5,), strides=(2**62,)), "outside"),
    "too few strides": (forged_tensor(shape=(2, 2)), "damaged"),
    "too many dimensions": (forged_tensor(shape=(1,) * 99, strides=(1,) * 99), "impossible"),
    "enormous expansion": (forged_tensor(shape=(2**40,), strides=(0,)), "more elements than data"),
    "enormous empty tensor": (forged_tensor(shape=(2**40, 0), strides=(1, 1)), "more elements"),
    "state of a tensor": (forged_tensor(state={"_array": 0}), "damaged"),
    "private field of a tensor": (with_attribute("_array"), "attribute '_array'"),
    "raw address": (with_attribute("__array_interface__"), "sets the attribute"),
    "method of a dict": (Reduced(OrderedDict, state={"items": 0}), "attribute 'items'"),
    "constructor of tensors": (Reduced(torch.Tensor, 2**40), "not data"),
    "constructor of storages": (Reduced(torch.FloatStorage, 2**40), "not data"),
    "constructor of arrays": (Reduced(np.ndarray, (2**40,)), "not data"),
    "bytes of a length": (Reduced(bytes, 2**40), "damaged"),
    "bytearray of a length": (Reduced(bytearray, 2**40), "damaged"),
    "another codec": (Reduced(codecs.encode, "text", "punycode"), "damaged"),
    "set of a tensor's rows": (Reduced(set, forged_tensor(0, (2**30,), (0,))), "damaged"),
    "size of a tensor's rows": (Reduced(torch.Size, forged_tensor(0, (2**30,), (0,))), "damaged"),
    "array larger than its data": (array_of((2**40,), np.dtype("f4"), bytes(4)), "size of its"),
    "array of addresses": (array_of((1,), np.dtype("O"), bytes(8)), "Python objects"),
    "array of no characters": (array_of((1,), np.dtype("U1"), b"\xff" * 4), "characters"),
    "keys with one hash": ({n * (2**61 - 1): 0 for n in range(200)}, "same hash"),
}


@pytest.mark.parametrize("abuse", ABUSES)
def test_an_allowed_name_cannot_be_put_to_other_uses(abuse):
    value, message = ABUSES[abuse]
    assert_refused(forged(value), message)


LONG_TEXT = b"X" + struct.pack("<I", 100_000) + bytes(100_000)
PROGRAMS = {
    "huge memo index": (b"Nr\xff\xff\xff\x7f", "memo skips"),
    "huge bytes": (b"\x8e" + struct.pack("<Q", 2**40), "damaged"),
    "huge bytearray": (b"\x96" + struct.pack("<Q", 2**40), "damaged"),
    "huge integer": (b"\x8b\xff\xff\xff\x7f", "damaged"),
    "new object": (b"ccollections\nOrderedDict\n)\x81", "no NEWOBJ"),
    "instance": (b"(ios\ngetcwd\n", "would run code"),
    "extension": (b"\x82\x01", "no EXT1"),
    "call of a result": (b"ccollections\nOrderedDict\n)R)R", "damaged"),
    "state of a class": (b"ccollections\nOrderedDict\n}b", "damaged"),
    "dotted name": (b"ctorch\nSize.__init__\n", "would run code"),
    "name with escapes": (b"\x8c\x04\x1b[2J\x8c\x01x\x93", "would run code"),
    "list in itself": (b"]\x94h\0a", "contains itself"),
    "deep key": (b"})" + b"\x85" * 20_000 + b"Ns", "nested more than 100"),
    "deep only through the memo": (b"(Nq\0" + b"h\0\x85q\0" * 200 + b"l", "nested more than 100"),
    "key that doubles": (b"})" + b"q\0h\0\x86" * 60 + b"Ns", "shared parts repeat"),
    "text copied often": (
        b"(c_codecs\nencode\n\x94"
        + LONG_TEXT
        + b"\x8c\x06latin1\x86\x94"
        + b"h\0h\1R" * 999
        + b"l",
        "shared parts repeat",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_harmful_pickle_is_refused(name):
    opcodes, message = PROGRAMS[name]
    assert_refused(program(opcodes), message)


def test_nesting_is_allowed_up_to_its_limit():
    assert str(load(program(b"N" + b"\x85" * 100))).count("(") == 100
    assert_refused(program(b"N" + b"\x85" * 101), "nested")


def test_a_pickle_with_too_many_instructions_or_containers_is_refused(monkeypatch):
    monkeypatch.setattr(pickles, "MAX_CONTAINERS", 100)
    assert_refused(written([{} for _ in range(200)]), "more than 100 containers")
    monkeypatch.setattr(pickles, "MAX_OPCODES", 1000)
    assert_refused(written(list(range(2000))), "more than 1,000 instructions")


def test_a_member_is_not_inflated_far_beyond_the_file():
    size = 20_000_000
    members = members_of(forged(forged_tensor(size=size // 4), bytes(size)))
    assert_refused(zipped(members, zipfile.ZIP_DEFLATED), "compressed over 10 times")
    understated = members_of(forged(forged_tensor(), bytes(size)))
    content = zipped(understated, zipfile.ZIP_DEFLATED)
    assert_refused(content.replace(struct.pack("<I", size), struct.pack("<I", 16)), "CRC")
    assert_refused(zipped(members_of(written(1)), zipfile.ZIP_BZIP2), "other than by deflate")


def test_an_old_files_storage_must_be_in_the_file():
    content = written(torch.ones(70_000), "old")
    content = content.replace(struct.pack("<i", 70_000), struct.pack("<i", 2**31 - 1))
    assert_refused(content, "ends early")
