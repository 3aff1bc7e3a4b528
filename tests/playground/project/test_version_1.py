"""Projects that release 0.1.0 wrote give the results that they gave in that release.

Beside each project in `version-1/` are its predictions for the samples below, and its weights at
some steps of each run, keyed "run/step/name". The last of those steps is four past the run's end.
The text project has seed 1. With seed 0, one of its first gradients is as small as Adam's epsilon,
and the release itself gives other weights with AVX-512 than with AVX2.
"""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from playground.cli import main
from playground.project import open_project
from playground.training.replay.session import Session
from playground.training.work import run_to_end

FOLDER = Path(__file__).with_name("version-1")
NEW_SAMPLES = {
    "table": "new.csv",
    "text": "prompts.txt",
    "arrays": "new.npz",
    "images": "pets/light/3.png",
}


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETWORK_PLAYGROUND_CACHE", str(tmp_path / "cache"))
    Path("new.csv").write_text("age,plan,spend\n30,plus,20\n70,client-basic,65.5\n")
    Path("prompts.txt").write_text("the c\n")
    np.savez("new.npz", x=np.arange(6.0).reshape(2, 3) - 3)
    for label, name in enumerate(("dark", "light")):
        Path("pets", name).mkdir(parents=True)
        for n in range(8):
            pixels = np.arange(16).reshape(4, 4) * n + 100 * label
            Image.fromarray(pixels.astype(np.uint8)).save(f"pets/{name}/{n}.png")


@pytest.fixture(params=["as released", "saved again"])
def project(request, name):
    shutil.copy(FOLDER / f"{name}.playground", "p.playground")
    if name == "images":  # The images have moved, but reading them fills the cache.
        images = open_project("p.playground").document.data
        assert images.relocate(Path("pets")).identity() == images.identity()
    if request.param == "saved again":
        assert main(["train", "p.playground", "--steps=0", "--save=p.playground"]) == 0
    return "p.playground"


@pytest.mark.parametrize("name", NEW_SAMPLES)
def test_a_project_rewinds_to_the_same_weights_and_trains_on(project, name):
    session, recorded = Session(open_project(project).runs), {}

    def record_weights():
        weights, prefix = (
            session.trainer.runtime.weights(),
            f"{session.run.number}/{session.position.step}",
        )
        recorded.update({f"{prefix}/{key}": array for key, array in weights.items()})

    for run in list(session.runs):
        session.switch(run.number)
        for step in (0, 3, 7, run.end.step - 1):
            run_to_end(session.seek(step))
            record_weights()
        run_to_end(session.seek(run.end.step))
        for _ in range(4):
            session.step()
        record_weights()
    expected = safetensors.numpy.load_file(FOLDER / f"{name}.safetensors")
    assert recorded.keys() == expected.keys()
    # Another processor rounds differently, and Adam makes whole steps of a gradient that is only
    # rounding: that of a bias before BatchNorm, which the running mean then follows.
    noise = ("fc1.bias", "running_mean") if name == "table" else ()
    for key in [key for key in expected if not key.endswith(noise)]:
        np.testing.assert_allclose(recorded[key], expected[key], 1e-4, 1e-5, err_msg=key)


@pytest.mark.parametrize("name", NEW_SAMPLES)
def test_a_project_predicts_the_same(project, name):
    def cells(path):
        rows = csv.reader(path.read_text("utf-8").splitlines())
        return [float(x) if x.startswith("0.") else x for row in rows for x in row]

    assert main(["predict", project, NEW_SAMPLES[name], "-o", "out.csv"]) == 0
    assert cells(Path("out.csv")) == pytest.approx(cells(FOLDER / f"{name}.csv"), abs=1e-5)
