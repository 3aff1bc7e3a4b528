import subprocess
import sys
from itertools import pairwise

import numpy as np

from playground import layers as L
from playground.probes.parameters import ParameterDetailProbe
from playground.probes.sample import ThumbnailsProbe
from playground.training.records import Phase

LENET = [
    (L.Input, {}),
    (L.Conv2d, {"Output channels": 6, "Kernel size": 5, "Padding": 2}),
    (L.ReLU, {}),
    (L.MaxPool2d, {}),
    (L.Conv2d, {"Output channels": 16, "Kernel size": 5}),
    (L.ReLU, {}),
    (L.MaxPool2d, {}),
    (L.Flatten, {}),
    (L.Linear, {"Output features": 120}),
    (L.ReLU, {}),
    (L.Linear, {"Output features": 84}),
    (L.ReLU, {}),
    (L.Linear, {}),
    (L.CrossEntropyLoss, {}),
]


def build_lenet(user):
    user.press("Ctrl+N")
    assert not user.graph.nodes
    for index, (kind, settings) in enumerate(LENET):
        user.drop_layer(kind, user.grid(index))
        for label, value in settings.items():
            user.fill(label, value)
    for source, target in pairwise(user.graph.nodes):
        user.wire(source.name, target.name)


def test_lenet_is_built_stepped_trained_saved_reopened_and_exported(user, tmp_path):
    build_lenet(user)
    assert "61,706 parameters" in user.window.status.progress.text()
    assert user.window.status.problems.text() == "no problems"
    assert {"1×28×28", "6×14×14", "16×5×5", "400", "84"} < set(user.wire_labels())

    for button in ("Zero grad", "Forward", "Backward", "Update"):
        user.click_button(button)
        user.wait_until(lambda button=button: user.snapshot.phase is Phase(button.lower()))
    assert user.snapshot.step == 1
    first_loss = user.snapshot.loss

    user.train(120)
    assert user.snapshot.loss < 0.7 * first_loss
    trained = user.snapshot

    path = tmp_path / "mine.playground"
    user.save_as(path)
    user.press("Ctrl+N")
    assert not user.graph.nodes
    user.press("Ctrl+O")
    user.give_path(path)
    user.wait_until(
        lambda: user.snapshot.result_of(ParameterDetailProbe) and user.snapshot.step == trained.step
    )
    assert len(user.graph.nodes) == len(LENET)
    assert user.window.windowTitle().startswith("mine")
    np.testing.assert_array_equal(
        user.snapshot.result_of(ThumbnailsProbe).result, trained.result_of(ThumbnailsProbe).result
    )

    (tmp_path / "out").mkdir()
    user.window.dialogs.export_dialog.targets["engine"].click()
    user.export(tmp_path / "out")
    user.wait_until(lambda: user.toast().startswith("Exported"))
    user.press("Ctrl+4")
    assert user.window.code.text.toPlainText() == (tmp_path / "out" / "model.py").read_text("utf-8")
    count = "import model; print(sum(p.numel() for p in model.Net().parameters()))"
    printed = subprocess.check_output([sys.executable, "-c", count], cwd=tmp_path / "out")
    assert int(printed) == 61_706
