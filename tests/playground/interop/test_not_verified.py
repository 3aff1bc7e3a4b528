"""When verification is impossible, the result says why, and does not blame the export."""

import importlib
import json
import subprocess

import numpy as np
import onnxruntime
import pytest
import torch

from playground import layers as L
from playground.cli import main
from playground.data import RandomImage
from playground.interop.export.options import ENGINE, ONNX, TARGETS, TORCH, ExportOptions
from playground.interop.verification import process
from playground.interop.verification.compare import VerificationStatus, verify
from playground.model.document import Document
from playground.project import examples
from tests.playground.documents import chain
from tests.playground.interop.scripts import export_project, shadow
from tests.playground.interop.test_verification import exported, run_in_process
from tests.playground.pytorch_reference import trained

NOT_INSTALLED = "raise ModuleNotFoundError('No module', name=__name__)"
KILL_SELF = """
import os, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
os.kill(os.getpid(), {})
"""


def raising(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


def reason_not_verified(result):
    assert (result.outcome, result.layer, result.differences) == (
        VerificationStatus.NOT_VERIFIED,
        "",
        (),
    )
    return result.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "package", "code", "message"),
    [
        (TORCH, "torch", NOT_INSTALLED, "PyTorch is not installed. Run: pip install torch"),
        (TORCH, "torch", "import sympy_of_its_own", "No module named 'sympy_of_its_own'"),
        (TORCH, "torch", "raise OSError('no libcudnn')", "failed with OSError: no libcudnn"),
        (TORCH, "torch", "raise SystemExit('no AVX')", "failed with SystemExit: no AVX"),
        (TORCH, "torch", "", "PyTorch does not work here. Testing it failed with AttributeError"),
        (TORCH, "torch", KILL_SELF.format(11), "was ended by SIGSEGV while importing PyTorch"),
        (TORCH, "torch", KILL_SELF.format(9), "was killed, perhaps for lack of memory"),
        (TORCH, "torch", "import os; os._exit(0)", "exited with status 0 while importing PyTorch"),
        (ENGINE, "safetensors", NOT_INSTALLED, "safetensors is not installed"),
        (ONNX, "onnxruntime", NOT_INSTALLED, "not installed. Run: pip install onnxruntime"),
        (ONNX, "onnxruntime", "raise ImportError('DLL')", "ONNX Runtime does not work here"),
    ],
)
def test_an_absent_or_broken_library_is_named_and_the_status_is_3(
    tmp_path, monkeypatch, capsys, target, package, code, message
):
    shadow(monkeypatch, tmp_path / "libraries", package, code)
    status = main(["export", "circle", "-o", str(tmp_path), "--to", target, "--verify", "--json"])
    result = json.loads(capsys.readouterr().out)["verification"]
    assert (status, result["outcome"], result["layer"]) == (3, "not verified", None)
    assert message in result["message"]
    assert (tmp_path / ExportOptions(target).main_file).is_file()


def test_a_check_that_hangs_is_stopped(tmp_path, monkeypatch):
    shadow(monkeypatch, tmp_path / "libraries", "torch", "import time; time.sleep(60)")
    monkeypatch.setattr(process, "TIMEOUT", 0.2)
    assert "was stopped after 0.2 seconds" in reason_not_verified(exported(tmp_path, TORCH)())


def test_a_check_that_is_killed_half_way_does_not_blame_the_export(tmp_path):
    check = exported(tmp_path, ENGINE)
    (tmp_path / "model.py").write_text(KILL_SELF.format(15))
    assert "was ended by SIGTERM while running model.py" in reason_not_verified(check())


def test_a_crash_after_the_check_does_not_spoil_it(tmp_path):
    check = exported(tmp_path, ENGINE)
    with (tmp_path / "model.py").open("a") as script:
        script.write("import atexit, os; atexit.register(os._exit, 1)")
    assert check().outcome is VerificationStatus.VERIFIED


@pytest.mark.parametrize(
    ("target", "owner", "name", "fake", "message"),
    [
        (TORCH, torch.Tensor, "numpy", raising(RuntimeError("Numpy is not")), "Numpy is not"),
        (TORCH, torch.nn.functional, "conv2d", lambda x, w: (x + w).sum((2, 3)), "gave 24.0"),
        (TORCH, torch.nn.functional, "max_pool2d", raising(OSError("no libmkl")), "no libmkl"),
        (TORCH, torch, "cat", raising(RuntimeError("can't allocate memory")), "not enough memory"),
        (ONNX, onnxruntime, "InferenceSession", raising(RuntimeError("IR 9")), "ONNX Runtime does"),
    ],
)
def test_a_library_that_breaks_at_first_use_is_named(
    tmp_path, monkeypatch, target, owner, name, fake, message
):
    check = exported(tmp_path, target)
    monkeypatch.setattr(owner, name, fake)
    assert message in reason_not_verified(check(run_in_process))


def test_a_pytorch_that_is_too_old_for_a_layer_is_named(tmp_path, monkeypatch):
    check = exported(tmp_path, TORCH)
    monkeypatch.delattr(torch.nn, "MaxPool2d")
    assert "this version of PyTorch lacks MaxPool2d" in reason_not_verified(check(run_in_process))


@pytest.mark.parametrize(
    ("error", "message"),
    [(MemoryError(), "not enough memory"), (OSError(28, "No space"), "No space")],
)
def test_a_check_that_cannot_start_says_why(tmp_path, monkeypatch, error, message):
    monkeypatch.setattr(subprocess, "Popen", raising(error))
    assert message in reason_not_verified(exported(tmp_path, ENGINE)())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_verify_nothing(tmp_path, target, value):
    trainer = trained(examples.load("circle"), 0)
    weights = trainer.runtime.weights() | {"fc2.bias": np.full(2, value, np.float32)}
    export_project(tmp_path, trainer.plan, weights, ExportOptions(target))
    result = verify(tmp_path, trainer.plan, weights, target, run_in_process)
    assert "fc2.bias holds NaN or infinity" in reason_not_verified(result)


def test_outputs_that_overflow_verify_nothing(tmp_path):
    trainer = trained(examples.load("lenet-walkthrough"), 0)
    weights = {name: np.full_like(array, 1e20) for name, array in trainer.runtime.weights().items()}
    export_project(tmp_path, trainer.plan, weights, ExportOptions(ONNX))
    assert "NaN or infinity" in reason_not_verified(
        verify(tmp_path, trainer.plan, weights, ONNX, run_in_process)
    )


def test_steps_that_diverge_verify_nothing(tmp_path):
    graph = chain(L.Input(), L.Flatten(), *[L.Linear(10)] * 4, L.MSELoss())
    trainer = trained(Document(graph, data=RandomImage()), 0)
    weights = {name: np.full_like(array, 1e20) for name, array in trainer.runtime.weights().items()}
    export_project(tmp_path, trainer.plan, weights, ExportOptions())
    result = verify(tmp_path, trainer.plan, weights, ENGINE, run_in_process)
    assert "NaN or infinity in its weights after 3 steps" in reason_not_verified(result)


def test_a_broken_onnx_package_is_not_called_absent(tmp_path, monkeypatch, capsys):
    def fake_import(name, *rest, real=importlib.import_module):
        return raising(OSError("no libprotobuf"))() if name == "onnx" else real(name, *rest)

    monkeypatch.setattr(importlib, "import_module", fake_import)
    assert main(["export", "circle", "-o", str(tmp_path), "--to", "onnx"]) == 2
    assert "OSError: no libprotobuf" in capsys.readouterr().err
