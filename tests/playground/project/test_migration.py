"""Everything that release 0.1.0 stored with settings by name still means the same.

That release wrote the files in `version-1/` with its own code:

- `documents.zip/settings.json`: documents with every setting of every layer, optimizer, schedule
  and built-in source changed from its default, and with every choice that a setting offered.
- `documents.zip/networks.json`: a small network around each layer, and its first two losses.
- `settings.playground`: a branch for each schedule, each with an edit in its log and with a block.
  `settings.safetensors` has the weights of each run at three steps, flattened and keyed "run/step".
- `preferences.ini` with a kept block, `clipboard.json` with copied layers, and `autosave/`.
"""

import json
import shutil
from collections import Counter
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
import safetensors.numpy
from PySide6.QtCore import QSettings

from playground import layers as L
from playground.data import cache
from playground.project import codec, open_project, read_project, save_project
from playground.project.autosave import Autosave
from playground.training.replay.session import Session
from playground.training.trainer import Trainer
from playground.training.work import run_to_end
from tests.playground.project.test_version_1 import FOLDER

with ZipFile(FOLDER / "documents.zip") as archive:
    DOCUMENTS, NETWORKS = (json.loads(archive.read(f"{x}.json")) for x in ("settings", "networks"))

STAGE = [L.Input(), L.Linear(3, bias=False, init="normal"), L.Dropout(p=0.25), L.Output()]


def decode(stored):
    return codec.decode(json.dumps(stored).encode())


def layers_of(graph):
    return [node.layer for node in graph.nodes]


def setting_values(stored):
    """Count the values of each record's settings, whatever they are called."""
    graphs = stored["graph"], *stored["blocks"].values()
    records = [node["layer"] for graph in graphs for node in graph["nodes"]]
    records += [stored["data"], stored["optimizer"], stored["schedule"]]
    records.append({"kind": "training", "settings": stored["training"]})
    return Counter(
        (index, record["kind"], repr(value))
        for index, record in enumerate(records)
        for value in record["settings"].values()
    )


@pytest.mark.parametrize("stored", DOCUMENTS)
def test_every_setting_keeps_its_value(stored):
    assert stored["version"] == 1
    assert setting_values(stored) <= setting_values(json.loads(codec.encode(decode(stored))))


@pytest.mark.slow
@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network["title"])
def test_every_layer_gives_the_losses_that_it_gave(network):
    trainer = Trainer(decode(network["document"]))
    for expected in network["losses"]:
        trainer.step()
        trainer.monitor.flush()
        assert trainer.monitor.loss == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_every_optimizer_and_schedule_replays_and_trains_on_the_same(tmp_path, is_saved_again):
    path = FOLDER / "settings.playground"
    if is_saved_again:
        save_project(tmp_path / path.name, *read_project(path).runs)
        path = tmp_path / path.name
    runs = read_project(path).runs
    assert len({run.document.optimizer.kind for run in runs}) == 5
    assert len({run.document.schedule.kind for run in runs}) == 7
    session, weights = Session(runs), {}

    def record_weights():
        arrays = [array.ravel() for _, array in sorted(session.trainer.runtime.weights().items())]
        weights[f"{session.run.number}/{session.position.step}"] = np.concatenate(arrays)

    for run in runs:
        session.switch(run.number)
        for step in (1, 4):
            run_to_end(session.seek(step))
            record_weights()
        run_to_end(session.seek(session.run.end.step))
        for _ in range(4):
            session.step()
        record_weights()
    expected = safetensors.numpy.load_file(FOLDER / "settings.safetensors")
    assert weights.keys() == expected.keys()
    for key in expected:
        np.testing.assert_allclose(weights[key], expected[key], 1e-4, 1e-5, err_msg=key)


def test_training_goes_on_in_the_curves_that_were_stored():
    session = Session(read_project(FOLDER / "settings.playground").runs[:1])
    before = session.trainer.state()
    for _ in range(200):
        session.step()
    after = session.trainer.state()
    for old, new in ((before.history, after.history), (before.spreads, after.spreads)):
        stopped = {key for key, table in old.items() if new[key][-1, 0] <= table[-1, 0]}
        # The run's edit replaced SGD.
        assert old and all(key.endswith("/momentum_buffer") for key in stopped)


def test_a_kept_block_is_read():
    store = QSettings(str(FOLDER / "preferences.ini"), QSettings.Format.IniFormat)
    document = codec.decode(store.value(f"blocks/{b'Stage'.hex()}").encode())
    assert layers_of(document.graph) == [L.Block("Stage")]
    assert layers_of(document.blocks["Stage"]) == STAGE


def test_copied_layers_are_read():
    document = codec.decode((FOLDER / "clipboard.json").read_bytes())
    expected = [L.Block("Stage"), L.LeakyReLU(negative_slope=0.2), L.LastStep()]
    assert (layers_of(document.graph), layers_of(document.blocks["Stage"])) == (expected, STAGE)


def test_an_autosave_resumes_with_its_last_edit_and_its_tables_notation(tmp_path, monkeypatch):
    """It was made of `table.playground`, and release 0.1.0 left its data in the user's cache."""
    monkeypatch.setenv("NETWORK_PLAYGROUND_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_in_memory", {})
    with ZipFile(FOLDER / "table.playground") as project:
        project.extractall(tmp_path / "unpacked")
    shutil.move(tmp_path / "unpacked" / "data", tmp_path / "holdings")

    autosave = Autosave(FOLDER / "autosave")
    manifest = autosave.read()
    session = Session(read_project(autosave.latest_runs(manifest), autosave=True).runs)
    step = session.position.step
    session.edit(manifest.document)
    session.step()

    assert (len(session.runs), session.position.step) == (1, step + 1)
    saved = open_project(str(FOLDER / "table.playground")).document
    assert manifest.document == replace(saved, optimizer=replace(saved.optimizer, lr=0.125))
