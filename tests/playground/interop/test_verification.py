import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
import safetensors.numpy

from playground import layers as L
from playground.data import RandomImage
from playground.interop.export.options import ONNX, TARGETS, TORCH, ExportOptions
from playground.interop.verification import verify_runner
from playground.interop.verification.compare import VerificationStatus, verify
from playground.model.document import Document, TrainingSettings
from playground.model.optimizers import SGD
from playground.project import examples
from tests.playground.documents import chain, nested, wire
from tests.playground.general_cases import GRAPHS
from tests.playground.interop.random_graphs import random_document
from tests.playground.interop.scripts import export_project
from tests.playground.layer_cases import CASES
from tests.playground.pytorch_reference import trained
from tests.playground.training.test_settings import OPTIMIZERS, SCHEDULES

RANDOM_GRAPHS = int(os.environ.get("RANDOM_GRAPHS", "20"))


def run_in_process(*arguments):
    """Run an export in this process. A new one for each test would be slow to import PyTorch."""
    with warnings.catch_warnings(action="ignore"):
        return verify_runner.run_export(*arguments)


def assert_verifies(document, folder, steps=1, targets=TARGETS):
    trainer = trained(document, steps)
    for target in targets:
        export_project(folder, trainer.plan, trainer.runtime.weights(), ExportOptions(target))
        result = verify(folder, trainer.plan, trainer.runtime.weights(), target, run_in_process)
        assert result.outcome is VerificationStatus.VERIFIED, (target, result)
        program, predicts = trainer.plan.program, (folder / "data.json").exists()
        functions = bool(program.sampler) + (
            trainer.plan.is_classification and not program.is_plain
        )
        assert len(result.differences) == (1 if target == ONNX else 5 + predicts + functions)


@pytest.mark.slow
@pytest.mark.parametrize("name", examples.names())
def test_every_example_verifies_on_every_target(name, tmp_path):
    assert_verifies(examples.load(name), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "document", [*CASES.values(), *GRAPHS.values(), nested()], ids=[*CASES, *GRAPHS, "nested"]
)
def test_every_layer_verifies_on_every_target(document, tmp_path):
    assert_verifies(document, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(RANDOM_GRAPHS))
def test_a_random_graph_verifies_on_every_target(seed, tmp_path):
    assert_verifies(random_document(seed), tmp_path, steps=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [*({"optimizer": x} for x in OPTIMIZERS), *({"schedule": x} for x in SCHEDULES)],
    ids=repr,
)
def test_every_optimizer_and_schedule_verifies(settings, tmp_path):
    training = TrainingSettings(8, epochs=1, l1=1e-3, clip_value=0.05, clip_norm=0.1)
    assert_verifies(
        replace(examples.load("circle"), training=training, **settings), tmp_path, targets=[TORCH]
    )


_LAYERS = L.Conv2d(2, 4, 2), L.Tanh(), L.Concat(), L.MaxPool2d(), L.Flatten(), L.Linear(10)
FORKED = Document(
    wire(chain(L.Input(), *_LAYERS, L.MSELoss()), 2, 4, "second"),
    data=RandomImage(),
    optimizer=SGD(1e-4),
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "layer"),
    [
        ("vae", "torch.exp(0.5 * ", "torch.exp(0.4 * ", "z"),
        ("vae", "(0.5 * kl)", "(0.6 * kl)", "the sum after kl"),
        ("vae", "self.decoder(latent)", "self.decoder(-latent)", "samples"),
        ("vae", "self.eps = NoiseSource(2)", "self.eps = NoiseSource(2, uniform=True)", "eps"),
        ("gan", "RMSprop(parameters, lr=0.02)", "RMSprop(parameters, lr=0.03)", "critic.fc1"),
        ("diffusion", "x - beta /", "x + beta /", "samples"),
        ("lstm states", "scores[-1].argmax", "scores[-1].argmin", "loss"),
    ],
)
def test_a_fault_in_the_script_of_a_general_graph_is_found(name, old, new, layer, tmp_path):
    trainer = trained(GRAPHS[name], 30)
    export_project(tmp_path, trainer.plan, trainer.runtime.weights(), ExportOptions(TORCH))
    text = (tmp_path / "model.py").read_text("utf-8")
    assert old in text
    (tmp_path / "model.py").write_text(text.replace(old, new), "utf-8")
    result = verify(tmp_path, trainer.plan, trainer.runtime.weights(), TORCH, run_in_process)
    assert (result.outcome, result.layer) == (VerificationStatus.DIFFERS, layer)


def exported(folder, target):
    """Export a small network, and return a function that verifies the export."""
    trainer = trained(FORKED, 0)
    export_project(folder, trainer.plan, trainer.runtime.weights(), ExportOptions(target))
    return lambda *runner: verify(folder, trainer.plan, trainer.runtime.weights(), target, *runner)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["engine", "torch"])
@pytest.mark.parametrize(
    ("old", "new", "what", "layer"),
    [
        (r"stride=2", "stride=1", "Layers", "conv1"),
        (r"cat\(\[(\w), (\w)\]", r"cat([\2, \1]", "Layers", "concat1"),
        (r"nn.MaxPool2d", "nn.AvgPool2d", "Layers", "pool1"),
        (r"MSELoss\(", "L1Loss(", "Loss", "loss"),
        (r"loss.backward", "(1.01 * loss).backward", "Gradients", "fc1"),
        (r"momentum=0.9", "momentum=0.89", "Weights after 3 steps", "conv1"),
        (r"x.astype\(np.float32\)", "x.astype(np.float32) + 0.01", "Data", "the data"),
    ],
)
def test_a_corrupted_script_is_caught_where_it_differs(tmp_path, target, old, new, what, layer):
    check, script = exported(tmp_path, target), tmp_path / "model.py"
    text, count = re.subn(old, new, script.read_text("utf-8"))
    assert count == 1
    script.write_text(text, "utf-8")
    result = check(run_in_process)
    first = next(item for item in result.differences if item.layer)
    assert (result.outcome, first.what, result.layer) == (VerificationStatus.DIFFERS, what, layer)


def test_one_changed_weight_is_caught(tmp_path):
    check, file = exported(tmp_path, TORCH), tmp_path / "weights.safetensors"
    weights = safetensors.numpy.load_file(file)
    weights["fc1.weight"][3, 5] += 0.01
    safetensors.numpy.save_file(weights, file)
    assert check(run_in_process).layer == "fc1"


@pytest.mark.parametrize(
    ("op", "layer"), [("Conv", "conv1"), ("Concat", "concat1"), ("Gemm", "fc1")]
)
def test_a_corrupted_onnx_model_is_caught_where_it_differs(tmp_path, op, layer):
    check, model = exported(tmp_path, ONNX), onnx.load(tmp_path / "model.onnx")
    node = next(item for item in model.graph.node if item.op_type == op)
    if op == "Conv":
        next(item for item in node.attribute if item.name == "strides").ints[:] = [1, 1]
    elif op == "Concat":
        node.input.reverse()
    else:
        weight = next(item for item in model.graph.initializer if item.name == "fc1.bias")
        weight.raw_data = weight.raw_data[4:] + weight.raw_data[:4]
    onnx.save(model, tmp_path / "model.onnx")
    assert check(run_in_process).layer == layer


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_the_files_are_run_in_a_fresh_process_which_leaves_nothing_behind(tmp_path, target):
    check = exported(tmp_path, target)
    before = sorted(tmp_path.iterdir())
    assert check().outcome is VerificationStatus.VERIFIED
    assert sorted(tmp_path.iterdir()) == before


def test_a_script_that_exits_is_blamed(tmp_path):
    check = exported(tmp_path, "engine")
    (tmp_path / "model.py").write_text("raise SystemExit('gone')")
    result = check()
    assert (result.outcome, "gone" in result.message) == (VerificationStatus.DIFFERS, True)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        (TORCH, "model.py"),
        (TORCH, "data.npz"),
        (TORCH, "weights.safetensors"),
        (ONNX, "model.onnx"),
    ],
)
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("?")])
def test_an_export_with_a_file_absent_or_damaged_is_blamed(tmp_path, target, name, damage):
    check = exported(tmp_path, target)
    damage(tmp_path / name)
    assert check(run_in_process).outcome is VerificationStatus.DIFFERS
