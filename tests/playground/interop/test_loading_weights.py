"""Weights that PyTorch saved, brought back into a project or given to an exported script."""

import argparse
import runpy

import numpy as np
import pytest
import safetensors.torch
import torch

from playground.cli import main
from playground.errors import UserError
from playground.interop.weights import read_weights
from playground.project import open_project
from playground.training.replay.session import Session

SHAPES = {"fc1.weight": (4, 2), "fc1.bias": (4,), "fc2.weight": (2, 4), "fc2.bias": (2,)}
STATE = {
    name: torch.arange(np.prod(shape)).view(shape[::-1]).t() / 8 for name, shape in SHAPES.items()
}
"""Weights for the example "circle". They are not contiguous, and bfloat16 holds them exactly."""
OPTIMIZER = {"state": {0: {"step": torch.tensor(1.0)}}, "param_groups": [{"lr": 0.1}]}


def prefixed(prefix):
    return {prefix + name: x for name, x in STATE.items()}


def assert_is_the_state(arrays):
    assert arrays.keys() == STATE.keys()
    for name, expected in STATE.items():
        np.testing.assert_array_equal(np.asarray(arrays[name]), expected.numpy(), strict=True)


CONTENTS = {
    "bare": STATE,
    "parameters": {name: torch.nn.Parameter(x.bfloat16()) for name, x in STATE.items()},
    "arrays": {name: x.double().numpy() for name, x in STATE.items()},
    "beside a number": STATE | {"epoch": 3},
    "checkpoint": {"model_state_dict": STATE, "optimizer": OPTIMIZER, "loss": torch.tensor(0.5)},
    "beside an average": {"ema": prefixed("ema."), "model": STATE, "best": np.float64(0.9)},
    "twice wrapped": {"model": {"state_dict": STATE}},
    "unusual entry": {"classifier": STATE, "optimizer": OPTIMIZER, "config": {"width": 4}},
    "parallel": {"state_dict": prefixed("module.")},
    "compiled and parallel": prefixed("_orig_mod.module."),
    "compiled in part": {name.replace("fc1.", "fc1._orig_mod."): x for name, x in STATE.items()},
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_the_weights_are_found_in_a_checkpoint(kind, tmp_path):
    torch.save(CONTENTS[kind], path := tmp_path / "x.pt")
    assert_is_the_state(read_weights(path).weights)


def test_a_layer_may_be_called_module(tmp_path):
    torch.save({"module.weight": torch.ones(1)}, path := tmp_path / "x.pt")
    assert list(read_weights(path, ["module.weight"]).weights) == ["module.weight"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (torch.nn.Linear(1, 1), r"holds a whole pickled model.*state_dict\(\)"),
        ({"model": STATE, "args": argparse.Namespace()}, "holds argparse.Namespace"),
        ({"G": STATE, "D": STATE}, "holds several sets of weights: 'G', 'D'"),
        (OPTIMIZER, "holds no weights"),
        ({}, "holds no weights"),
        (torch.ones(2), "holds no weights"),
        ({"x": torch.ones(1).expand(2**30)}, "describes 1,073,741,824 numbers in only"),
    ],
    ids=range(7),
)
def test_a_file_without_one_set_of_weights_is_explained(content, message, tmp_path):
    torch.save(content, path := tmp_path / "x.pt")
    with pytest.raises(UserError, match=rf"^x\.pt {message}"):
        read_weights(path)


def test_train_starts_from_a_checkpoint_that_was_saved_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    torch.save(CONTENTS["parallel"], "x.pth", _use_new_zipfile_serialization=False)
    assert main(["train", "circle", "--weights", "x.pth", "--steps", "0", "--save", "back"]) == 0
    assert_is_the_state(Session(open_project("./back").runs).trainer.runtime.weights())


@pytest.mark.parametrize("target", ["engine", "torch"])
def test_a_script_takes_either_kind_of_file_whatever_its_name(target, tmp_path):
    assert main(["export", "circle", "--to", target, "-o", str(tmp_path)]) == 0
    script = runpy.run_path(str(tmp_path / "model.py"))
    narrow = {name: x.bfloat16().contiguous() for name, x in STATE.items()}
    for save in (torch.save, safetensors.torch.save_file):
        save(narrow, tmp_path / "x.pt")
        script["load_weights"](net := script["Net"](), str(tmp_path / "x.pt"))
        assert_is_the_state(net.state_dict())
