"""Arrays, text and points in a plane; and the networks that new data gets."""

from dataclasses import replace

import numpy as np
import pytest

from playground.data import BUILT_IN, CountingText, Plane, opening
from playground.data.builtin.plane import PaintedPoint
from playground.errors import UserError
from playground.model.planning.planner import make_plan
from playground.model.presets.starter import adapt_to_data, make_starter
from playground.project import codec, examples, open_project, save_project
from playground.training import prediction
from playground.training.records import TextPrompt
from playground.training.replay.log import SavedRun
from playground.training.trainer import Trainer
from tests.playground.interop.scripts import predict_file

RNG = np.random.default_rng(0)
LABELS = np.arange(40) % 2


def trained(document, steps=None):
    trainer = Trainer(document)
    for _ in range(steps or document.training.epochs * trainer.plan.steps_per_epoch):
        trainer.step()
    return trainer


def load(path):
    return opening.open_data(opening.OpenDataRequest(path)).source.fit()


@pytest.mark.parametrize(
    ("arrays", "shape", "classes"),
    [
        ({"X": RNG.normal(9, 3, (40, 3)), "y": LABELS * 5}, (3,), ("0", "5")),
        ({"x": RNG.random((40, 6, 2)), "y": np.eye(2)[LABELS]}, (6, 2), ("0", "1")),
        (
            {
                "images": RNG.integers(0, 255, (40, 8, 9, 3), "uint8"),
                "labels": np.array(["b", "a"])[LABELS],
            },
            (3, 8, 9),
            ("a", "b"),
        ),
        ({"x": RNG.random(40), "y": RNG.random((40, 2))}, (1,), ()),
        (
            {
                "x_train": np.ones((30, 5, 4), "uint8"),
                "y_train": LABELS[:30],
                "x_test": np.ones((8, 5, 4), "uint8"),
                "y_test": LABELS[:8],
            },
            (1, 5, 4),
            ("0", "1"),
        ),
    ],
)
def test_arrays_train_travel_with_the_project_and_predict(tmp_path, arrays, shape, classes):
    np.savez(tmp_path / "a.npz", **arrays)
    document = make_starter(load(tmp_path / "a.npz"))
    trainer = trained(document, 2)
    data = trainer.plan.data
    assert (data.input_shape, data.classes) == (shape, classes)
    count = data.train_size + data.validation_size + data.test_size
    assert (count, data.split) == ((38, "given") if "x_test" in arrays else (40, "random"))
    assert abs(trainer.data.train()["x"].mean()) < 1e-3
    save_project(tmp_path / "a.playground", SavedRun(document, trainer.state()))
    assert open_project(str(tmp_path / "a.playground")).document == document
    assert predict_file(trainer, tmp_path / "a.npz", tmp_path / "out.csv").rows in (8, 40)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": LABELS}, "arrays called x and y.*but has a"),
        ({"x": np.ones((3, 2)), "y": LABELS}, "a target for each input"),
        ({"x": np.full((40, 2), np.nan), "y": LABELS}, "NaN"),
        ({"x": np.array([{}, {}]), "y": LABELS[:2]}, "Python objects"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=cause):
        load(tmp_path / "a.npz")


@pytest.mark.slow
def test_a_text_is_learned_causally_and_continued(tmp_path):
    (tmp_path / "song.txt").write_text(
        "größer, ärger\r\n" * 60 + "-" * 100, encoding="utf-16", newline=""
    )
    text = replace(load(tmp_path / "song.txt"), context=8)
    data, tokens = text.load(), text.describe().tokens
    assert ["".join(tokens[id] for id in ids[0]) for ids in (data.x_train, data.y_train)] == [
        "größer, ",
        "rößer, ä",
    ]
    assert set(data.x_test[-1]) == {tokens.index("-")}
    trainer = trained(make_starter(text), 40)
    changed = data.x_train[:1].copy()
    changed[0, -1] = 0
    np.testing.assert_array_equal(
        *(trainer.runtime.predict(x)[0, :-1] for x in (changed, data.x_train[:1].copy()))
    )
    assert (
        prediction.generate_text(trainer, TextPrompt("ЖgrÖö", 14, temperature=0))
        == "ßer, ärger\ngrö"
    )
    assert (
        len({prediction.generate_text(trainer, TextPrompt("g", 20, 3, seed)) for seed in range(3)})
        == 3
    )


def test_counting_is_english():
    assert "nineteen, twenty, twenty-one" in CountingText()._text()


def test_points_can_be_painted_and_erased():
    plane = Plane("xor", size=100, product=True, squares=True, sines=True)
    painted = plane.paint(PaintedPoint(0.5, -2, 1), PaintedPoint(9, 9, 0))
    data = painted.load()
    assert data.x_train[-2].tolist() == pytest.approx([0.5, -2, 0.25, 4, -1, np.sin(1), np.sin(-4)])
    assert (data.y_train[-2:].tolist(), len(data.x_test)) == ([1, 0], 30)
    erased = painted.erase(0.5, -2, 1)
    distances = [
        np.hypot(*(source.points().coordinates - (0.5, -2)).T) for source in (painted, erased)
    ]
    assert distances[1].tolist() == distances[0][distances[0] > 1].tolist() != distances[0].tolist()
    document = make_starter(erased)
    assert codec.decode(codec.encode(document)) == document
    assert trained(make_starter(plane.erase(0, 0, 99)), 1).evaluator.evaluate().accuracy in (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_any_data_gets_a_starter_without_problems(name):
    assert trained(make_starter(BUILT_IN[name].fit()), 1).plan.problems == ()


def test_a_network_is_offered_the_repairs_that_fit_it_to_new_data():
    document, labels = adapt_to_data(replace(make_starter(Plane("blobs")), data=Plane("ripples")))
    assert (labels, make_plan(document).problems) == (["Use MSELoss", "Set fc3 to 1 output"], ())
    assert adapt_to_data(replace(document, data=Plane()))[1] == [
        "Set fc3 to 2 outputs",
        "Use CrossEntropyLoss",
    ]
    assert adapt_to_data(replace(examples.load("lenet-mnist"), data=Plane())) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["circle", "xor", "spiral", "penguins"])
def test_an_example_is_solved_at_its_own_length(name):
    assert trained(examples.load(name)).evaluator.evaluate().accuracy >= 0.95
