from importlib.resources import files

import pytest

from playground.errors import UserError
from playground.model.planning.planner import make_plan
from playground.project import codec, examples, open_project, save_project
from playground.training.replay.log import SavedRun
from playground.training.state import RunState
from playground.training.trainer import Trainer
from tests.playground.documents import classifier


def test_the_course_has_every_example_once():
    stored = [
        x.name.removesuffix(".json") for x in (files("playground.assets") / "examples").iterdir()
    ]
    listed = [example.name for chapter in examples.chapters() for example in chapter.examples]
    assert sorted(listed) == sorted(stored)
    assert listed[:2] == ["neuron", "xor"]


@pytest.mark.parametrize("name", examples.names())
def test_an_example_is_described_untrained_and_without_problems(name):
    project = open_project(name)
    assert (project.path, project.state) == (None, RunState())
    assert project.document.description
    assert make_plan(project.document).problems == ()


@pytest.mark.parametrize("name", examples.names())
def test_an_example_is_in_the_current_format(name):
    content = (files("playground.assets") / "examples" / f"{name}.json").read_bytes()
    assert codec.read_version(content) == codec.VERSION


@pytest.mark.parametrize("name", ["lenet-fashion", "lenet-mnist", "lenet-walkthrough"])
def test_the_lenets_have_the_tutorials_ten_parameters(name):
    assert [(spec.name, spec.shape) for spec in make_plan(examples.load(name)).parameters] == [
        ("conv1.weight", (6, 1, 5, 5)),
        ("conv1.bias", (6,)),
        ("conv2.weight", (16, 6, 5, 5)),
        ("conv2.bias", (16,)),
        ("fc1.weight", (120, 400)),
        ("fc1.bias", (120,)),
        ("fc2.weight", (84, 120)),
        ("fc2.bias", (84,)),
        ("fc3.weight", (10, 84)),
        ("fc3.bias", (10,)),
    ]


@pytest.mark.parametrize("name", ["lenet", ""])
@pytest.mark.parametrize("opener", [open_project, examples.load])
def test_an_unknown_name_lists_the_examples(opener, name):
    with pytest.raises(UserError, match=r"Examples: neuron, xor, .*lenet-mnist"):
        opener(name)


def test_a_file_needs_no_suffix_and_does_not_hide_an_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "lenet-mnist"):
        save_project(tmp_path / name, SavedRun(classifier(), RunState()))
    assert open_project("mine").path == tmp_path / "mine"
    assert open_project("./lenet-mnist").path == tmp_path / "lenet-mnist"
    assert open_project("lenet-mnist").path is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps", "is_good"),
    [
        ("transformer-reverse", None, lambda scores: scores.accuracy >= 0.98),
        ("lstm-adding", None, lambda scores: scores.loss < 0.01),  # The baseline is 0.17.
        ("autoencoder", 80, lambda scores: scores.loss < 0.45),  # The mean image gives 0.7.
        ("resnet-fashion", 60, lambda scores: scores.accuracy > 0.4),
    ],
)
def test_an_example_learns(name, steps, is_good):
    trainer = Trainer(examples.load(name))
    for _ in range(steps or trainer.plan.document.training.epochs * trainer.plan.steps_per_epoch):
        trainer.step()
    assert is_good(trainer.evaluator.evaluate())
