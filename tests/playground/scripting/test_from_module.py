from copy import deepcopy

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import engine
import playground
from playground import UserError
from playground.interop.importing.records import InputSpec
from playground.scripting.importing import to_input_specs


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.fc = nn.Embedding(9, 3), nn.Linear(3, 2)

    def forward(self, x, ids):
        return self.fc(x + self.words(ids).mean(1))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((3, 8, 8), [InputSpec((3, 8, 8))]),
        (torch.Size([5]), [InputSpec((5,))]),
        (5, [InputSpec((5,))]),
        ("64:int64", [InputSpec((64,), "int64")]),
        (np.zeros((2, 4, 5)), [InputSpec((4, 5))]),
        (torch.zeros(2, dtype=torch.int32), [InputSpec((), "int64")]),
        ((engine.zeros(2, 3), "4:int64"), [InputSpec((3,)), InputSpec((4,), "int64")]),
        ({"mask": [7]}, [InputSpec((7,), keyword="mask")]),
    ],
)
def test_inputs_are_shapes_texts_or_example_batches(given, expected):
    assert to_input_specs(given) == expected


@pytest.mark.parametrize("given", [(3, 0), (-1, 4), 2.5, (1, 3, 8, 8), torch.ones(2, 3) > 0, None])
def test_a_wrong_input_is_refused(given):
    with pytest.raises(UserError, match=r"input|shape"):
        playground.from_module(nn.Linear(3, 2), given)


def test_a_project_of_two_inputs_predicts_as_the_module_does_and_says_what_it_has(capsys):
    model, x, ids = Pair(), torch.randn(5, 3), torch.randint(9, (5, 4))
    project = playground.from_module(model, [x, ids])
    np.testing.assert_allclose(project.predict(x, ids), model(x, ids).detach(), atol=1e-6)
    notices = capsys.readouterr().err
    assert "random samples" in notices and "not been trained" not in notices
    with pytest.raises(UserError, match="same number of samples"):
        project.predict(x, ids[:2])


@pytest.mark.parametrize("outputs", [1, 3])
def test_training_on_arrays_leaves_the_module_alone_until_the_weights_go_back(outputs, tmp_path):
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, outputs))
    before, x = deepcopy(model.state_dict()), 5 + 3 * torch.randn(200, 4)
    y = x[:, :3].argmax(1) if outputs > 1 else x[:, 0] / 4
    project = playground.from_module(model, data=(x, y))
    np.testing.assert_allclose(project.predict(x), model.eval()(x).detach(), atol=1e-5)
    assert project.train(0).test_loss > project.train(60).test_loss
    torch.testing.assert_close(model.state_dict(), before)
    again = playground.open(project.save(tmp_path / "mine.playground"))
    model.load_state_dict(again.state_dict())
    np.testing.assert_allclose(again.predict(x), model(x).detach(), atol=1e-5)


def test_an_engine_module_gets_engine_tensors_back():
    model = engine.nn.Sequential(engine.nn.Linear(2, 4), engine.nn.Tanh(), engine.nn.Linear(4, 2))
    project = playground.from_module(model, data="xor")
    project.train(3)
    model.load_state_dict(state := project.state_dict())
    assert all(isinstance(tensor, engine.Tensor) for tensor in state.values())


def test_an_image_is_not_predicted_without_data_that_says_how_to_scale_it(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "cat.png")
    project = playground.from_module(nn.Sequential(nn.Flatten(), nn.Linear(48, 2)), "3x4x4")
    with pytest.raises(UserError, match="folder of images"):
        project.predict(tmp_path / "cat.png")


def flat(*layers, features, outputs):
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, outputs))


CASES = {
    "unused classes": lambda: (
        flat(features=4, outputs=5), torch.randn(60, 4), torch.arange(60) % 3 * 2, "classes",
    ),
    "ids": lambda: (
        flat(nn.Embedding(20, 2), features=12, outputs=2), torch.randint(9, (60, 6)),
        torch.arange(60) % 2, "classes",
    ),
    "square sequence": lambda: (
        flat(nn.Linear(8, 2), features=16, outputs=2), torch.randn(60, 8, 8),
        torch.randn(60, 2), "",
    ),
    "one logit": lambda: (
        flat(features=4, outputs=1), torch.randn(60, 4), torch.arange(60) % 2, "classes",
    ),
    "next token": lambda: (
        nn.Sequential(nn.Embedding(7, 4), nn.Linear(4, 7)), torch.randint(7, (60, 5)),
        torch.randint(7, (60, 5)), "classes",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_arrays_are_taken_as_the_module_takes_them(case, tmp_path):
    model, x, y, has_classes = CASES[case]()
    project = playground.from_module(model, data=(x, y))
    assert (project.train(2).test_accuracy is not None) == bool(has_classes)
    project = playground.open(project.save(tmp_path / "a.playground"))
    model.load_state_dict(project.state_dict())
    np.testing.assert_allclose(project.predict(x), model(x).detach(), atol=1e-5)
    assert project.train(1).step == 3


def test_each_sample_of_several_arrays_is_whole_and_in_one_subset():
    x, ids = torch.randn(50, 3), torch.randint(9, (50, 4))
    project = playground.from_module(Pair(), data=(x, ids, torch.arange(50) % 2))
    data = project._project.plan.document.data.load()
    found = []
    for subset in map(data.subset, ("train", "test")):
        rows = [x[:, 0].tolist().index(value) for value in subset["x"][:, 0].tolist()]
        assert (subset["x2"] == ids[rows].numpy()).all() and (
            subset["y"] == np.array(rows) % 2
        ).all()
        found += rows
    assert sorted(found) == list(range(50)) and len(data.x_test) >= 5


@pytest.mark.parametrize(
    ("y", "message"),
    [(np.zeros(3), "same number"), (np.full(9, -1), "count from 0"), (np.full(9, np.nan), "NaN")],
)
def test_wrong_targets_are_refused(y, message):
    with pytest.raises(UserError, match=message):
        playground.from_module(nn.Linear(3, 2), data=(torch.randn(9, 3), y))
