"""The estimate of memory, against what training allocates. `make bench-memory` does so at scale."""

from argparse import Namespace
from dataclasses import dataclass, replace
from math import prod

import numpy as np
import pytest

import engine
from benchmarks.tables import peak_bytes
from playground import layers as L
from playground.cli.projects import summary
from playground.data import DataArrays, DataDescription, RandomImage, Source
from playground.model.document import Document, TrainingSettings
from playground.model.optimizers import Adam
from playground.model.planning import limits
from playground.model.planning.memory import RECENT_CHECKPOINTS
from playground.model.planning.planner import make_plan
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS
from playground.project import save_project
from playground.training.metrics.scoring import sample_size
from playground.training.replay import run as runs
from playground.training.replay.log import SavedRun
from playground.training.trainer import Trainer
from tests.playground.documents import chain, classifier
from tests.playground.layer_cases import CASES, YesOrNo


@dataclass(frozen=True)
class Noise(Source):
    kind = "noise"

    shape: tuple[int, ...] = (1, 16, 16)
    size: int = 64

    def describe(self):
        return DataDescription("Noise", "", self.shape, (10,), (), self.size, min(self.size, 64))

    def load(self):
        x = np.random.default_rng(0).random((self.size, *self.shape), np.float32)
        y = np.zeros((self.size, 10), np.float32)
        return DataArrays(x, y, x[:64], y[:64])


def network(*layers, shape=(1, 16, 16), batch=64, **settings):
    graph = chain(L.Input(), *layers, L.Flatten(), L.Linear(10), L.MSELoss())
    blocks = {block.name: block.body for block in BUILTIN_BLOCKS}
    training = TrainingSettings(batch_size=batch, **settings)
    return Document(graph, blocks, Noise(shape, max(batch, 64)), Adam(1e-5), training)


def conv(*settings, **named):
    return L.Conv2d(*settings, **({"padding": None} | named)), L.ReLU()


def enlarged(document):
    """A document with arrays of 300 kB. Only from 256 kB on does NumPy reuse its temporaries."""
    widest = max(prod(node.output.shape) for node in make_plan(document).nodes.values())
    data, batch = document.data, max(128, 75_000 // widest)
    data = Noise((1, 32, 32), batch) if isinstance(data, RandomImage) else replace(data, size=batch)
    return replace(document, data=data, training=TrainingSettings(batch_size=batch))


def one_case_for_each_layer():
    covered = set()
    for name, document in CASES.items():
        kinds = {type(node.layer) for node in document.graph.nodes}
        if not kinds <= covered and not isinstance(document.data, YesOrNo):
            covered |= kinds
            yield name, enlarged(document)


MEAN, SEQUENCE = L.AdaptiveAvgPool2d(), {"shape": (64, 16), "batch": 16}
NETWORKS = {
    "one wide convolution": network(*conv(64)),
    "pointwise, averaged": network(*conv(64, 1), MEAN),
    "large kernels": network(*conv(16, 7) * 2, L.MaxPool2d()),
    "large filters": network(*conv(96, 5, 2) * 2, MEAN),
    "depthwise": network(*conv(16), *conv(16, 5, groups=16), MEAN),
    "transposed": network(*conv(16), L.ConvTranspose2d(8), MEAN),
    "1-D": network(L.Conv1d(32, 9), L.ReLU(), L.Conv1d(32, 9), shape=(128, 8)),
    "health checks of blocks": network(*conv(8), L.Block("Residual", 3), MEAN),
    "health checks of Tanh": network(*[L.Linear(16), L.Tanh()] * 3, L.Mean(), shape=(128, 4)),
    "scoring, at a tiny batch": network(*conv(64), L.BatchNorm2d(), MEAN, batch=2),
    "a large update": network(L.Linear(512), L.ReLU(), L.Linear(512), shape=(8,)),
    "a clipped update": network(*[L.Linear(256), L.ReLU()] * 6, shape=(8,), clip_norm=1),
    "long attention": network(L.MultiheadAttention(causal=True), shape=(128, 8), batch=16),
    "transformers": network(L.TransformerEncoder(dim_feedforward=128, num_layers=3), **SEQUENCE),
    "transformers with dropout": network(L.TransformerEncoder(dropout=0.1), **SEQUENCE),
    "LSTM": network(L.LSTM(64), L.LastStep(), shape=(32, 4)),
    "frozen LSTM": network(L.LSTM(64, num_layers=3, frozen=True), L.LastStep(), shape=(32, 4)),
    **dict(one_case_for_each_layer()),
}


@pytest.fixture(autouse=True)
def one_thread():
    """How much threads' workspaces overlap depends on timing."""
    before = engine.get_num_threads()
    engine.set_num_threads(1)
    yield
    engine.set_num_threads(before)


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_the_estimate_is_near_what_training_allocates(name, kernel_set):
    plan = make_plan(NETWORKS[name])
    loaded = Trainer(plan)
    loaded.data.baseline(plan.head, sample_size(plan.data))
    loaded.step()  # It loads the kernels.

    def train():
        trainer = Trainer(plan)
        trainer.step()
        trainer.step()
        # A history's tables are reserved whole, and take memory only as they fill.
        train.reserved = sum(
            series.table.base.nbytes for series in trainer.monitor.history.values()
        )

    used = peak_bytes(train) - train.reserved
    assert 0.85 < (plan.memory.parameters + plan.memory.activations) / used < 1.3


def test_planning_allocates_nothing_however_large_the_network():
    document = classifier(*conv(4096, 5) * 2, training=TrainingSettings(batch_size=4096))
    assert peak_bytes(lambda: make_plan(document).memory) < 10**6
    assert make_plan(document).cost.memory > 4 * 4096 * 4096 * 28 * 28


def test_a_network_beyond_counting_is_a_problem_and_no_exception():
    body = chain(L.Input(), L.Upsample(64), L.Conv2d(1, 1), L.Tanh(), L.Output())
    document = classifier(*[L.Block("grow", 50)] * 2, MEAN, blocks={"grow": body})
    assert "Training would take about" in make_plan(document).problems[-1].message


def test_a_run_that_nobody_rewinds_keeps_only_its_latest_checkpoints(monkeypatch):
    monkeypatch.setattr(runs, "_SECONDS_APART", 0)
    monkeypatch.setattr(runs, "_MAX_TIME_FRACTION", float("inf"))
    run = runs.Run(SavedRun(network(L.Linear(64), shape=(64,))))
    run.checkpoints.keep_last = RECENT_CHECKPOINTS
    for _ in range(10):
        run.step()
    assert run.checkpoints.size == pytest.approx(run.trainer.plan.memory.checkpoints, rel=0.01)
    assert run.checkpoints.latest_at(run.log.before_update(10)).position.step == 9


def test_the_summary_adds_up_and_counts_the_state_that_a_trained_file_brings(tmp_path):
    def total_memory(run):
        save_project(path := tmp_path / "a.playground", run.to_saved())
        content = summary(Namespace(project=str(path), settings=False)).content
        assert content["memory"] == sum(content["memory_parts"].values())
        return content["memory"]

    before = total_memory(run := runs.Run(SavedRun(classifier(L.Flatten(), L.Linear(100)))))
    run.step()
    # Weights, gradients, updates and momentum.
    state = 4 * 4 * (785 * 100 + 101 * 10)
    assert total_memory(run) - before == pytest.approx(state, rel=0.3)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        # Three arrays of 1,024 × 512 × 28 × 28 floats: two layers' outputs, and Flatten's copy.
        (
            classifier(*conv(512), training=TrainingSettings(batch_size=1024)),
            "Training would take about 5",
        ),
        # 50 million weights, each with a gradient, an update and two averages, are 1 GB.
        (network(L.Linear(7000), L.Tanh(), L.Linear(7000), shape=(8,)), "Saving the run would"),
        (replace(network(), data=Noise((1, 16, 16), 10**7)), "Use less data"),
    ],
)
def test_what_would_not_fit_is_refused(monkeypatch, document, words):
    monkeypatch.setattr(limits, "machine_memory", lambda: 4 * 10**9)
    plan = make_plan(document)
    assert plan.program is None
    assert words in plan.problems[-1].message
    if words.startswith("Training"):
        assert limits.format_bytes(plan.cost.memory) in plan.problems[-1].message
