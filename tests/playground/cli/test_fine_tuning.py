"""Fine-tuning with `train`."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

import playground
from engine import nn
from playground.api.project import Project
from playground.cli import main
from playground.data import Mnist
from tests.playground.data.test_images import make_folder
from tests.playground.model.test_fine_tuning import PLAIN, changed, pretrained
from tests.playground.training.test_pretrained import given_weights, weights_of

COLOURED = replace(PLAIN, data=Mnist(8, channels="colour", pixels="ImageNet"))
GIVEN = given_weights(COLOURED)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_folder(tmp_path / "pets")
    pretrained(COLOURED).save(tmp_path / "imported.p")
    Project.new(COLOURED).save(tmp_path / "drawn.p")
    save_file(GIVEN, "given.safetensors")


def test_new_images_are_prepared_as_the_old_and_only_a_new_head_learns(run):
    run("train imported.p --data pets --freeze --lr 0.02 --steps 2 --save tuned.p")
    tuned = Project.open("tuned.p")
    assert tuned.plan.document.optimizer.lr == 0.02
    data = tuned.plan.document.data
    assert (data.shape, data.pixels) == ((3, 8, 8), "ImageNet")
    assert changed(GIVEN, weights_of(tuned)) == {"fc1"}


def test_more_classes_than_the_head_has_replace_it_and_none_is_left_out(run, tmp_path):
    run("train imported.p --data pets --steps 1 --save tuned.p")
    make_folder(tmp_path / "more")
    (make_folder(tmp_path / "other") / "rot").rename(tmp_path / "more" / "blau")
    run("train tuned.p --data more --steps 0 --save tuned.p --remove-unused-data")
    (project := Project.open("tuned.p")).reset()
    assert changed(GIVEN, weights_of(project)) == {"fc1"}
    plan = project.plan
    assert plan.data.classes == ("blau", "grün", "rot")
    assert (plan.data.input_shape, plan.document.data.pixels) == ((3, 8, 8), "ImageNet")


@pytest.mark.parametrize("data", ["", "--data pets", "--data fashion-mnist"])
def test_flags_choose_the_size_and_the_normalization(run, data):
    flags = "--image-size 6x10 --mean 0.2,0.4,0.6 --std 0.2 --steps 0 --save tuned.p"
    run(f"train imported.p {data} {flags}")
    found = Project.open("tuned.p").plan.data
    assert (found.input_shape, found.mean, found.std) == ((3, 6, 10), (51, 102, 153), 51)


def test_part_of_a_file_is_loaded_only_on_request_and_the_rest_is_listed(refusal, capsys):
    weights = {name: x for name, x in GIVEN.items() if name != "bn1.bias"} | {"aux": np.ones(2)}
    save_file(weights, "part.safetensors")
    line = "train drawn.p --data pets --weights part.safetensors --steps 0 --save tuned.p"
    assert main(f"{line} --partial --freeze".split()) == 0
    listed = capsys.readouterr().err
    for problem in ("fc1.weight is 10×4, not 2×4", "bn1.bias (4) is missing", "aux (2) is not in"):
        assert problem in listed
    tuned = Project.open("tuned.p")
    tuned.train(1)
    tuned.reset()
    assert changed(GIVEN, weights_of(tuned)) == {"fc1", "bn1"}
    error = refusal("train drawn.p --weights part.safetensors")
    assert "none was loaded" in error
    assert "Add --partial to load the 8 that fit" in error


def test_a_run_from_scratch_has_none_of_the_pretrained_weights(run):
    run("train imported.p --from-scratch --steps 0 --save scratch.p")
    np.testing.assert_equal(*(weights_of(Project.open(x)) for x in ("scratch.p", "drawn.p")))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("drawn.p --freeze", "--freeze needs trained weights"),
        ("drawn.p --lr nan", "Learning rate must be"),
        ("drawn.p --partial", "--partial goes with --weights"),
        ("imported.p --from-scratch --freeze", "goes with neither"),
        ("imported.p --mean 0.5", "both --mean and --std"),
        ("imported.p --image-size 2", "Image size must be"),
        ("imported.p --data moons", "cannot be fitted to"),
        ("xor --pixels imagenet", "are for folders of images"),
        ("xor --weights given.safetensors --partial", "none was loaded"),
    ],
)
def test_what_cannot_be_done_is_explained(refusal, arguments, message):
    assert message in refusal(f"train {arguments}")


def test_import_prepares_images_for_the_model_and_gives_it_a_new_head(run, tmp_path):
    layers = "nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(48, 1000)"
    (tmp_path / "net.py").write_text(f"from engine import nn\nnet = nn.Sequential({layers})")
    report = run("import net.py:net --input 3x6x8 --data pets --freeze -o tuned.p")
    assert "Replace 2 with a new head of 2 outputs" in report
    assert "random samples" not in report
    plan = Project.open("tuned.p").plan
    assert (plan.data.input_shape, plan.document.data.pixels) == ((3, 6, 8), "ImageNet")
    assert {x.name: x.shape for x in plan.parameters if not x.frozen} == {
        "2.weight": (2, 48),
        "2.bias": (2,),
    }


def test_from_module_prepares_images_for_the_model_too():
    net = nn.Sequential(nn.Flatten(), nn.Linear(30, 7))
    project = playground.from_module(net, (1, 5, 6), data="pets")
    assert project.predict(np.zeros((1, 1, 5, 6))).shape == (1, 2)
