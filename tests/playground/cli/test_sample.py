"""The `sample` command, and what `train` and `predict` give for the networks that it serves."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from playground import layers as L
from playground.cli import main
from playground.data import DigitPairs
from playground.data.new_samples import parse_inputs
from playground.data.opening import OpenDataRequest, open_data
from playground.model.presets.starter import adapt_to_data
from playground.probes.inputs import preview_input
from playground.project import examples, save_project
from playground.training.replay.log import SavedRun
from playground.training.trainer import Trainer
from tests.playground.general_cases import GRAPHS, document


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples(run, project, count, *options):
    run(f"sample {project} -n {count} -o new.npz --force {' '.join(options)}")
    with np.load("new.npz") as file:
        return dict(file)


def read_csv(name):
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["vae", "gan", "diffusion", "seq2seq-sort", "counting"])
def test_the_seed_alone_decides_the_samples(name, run):
    files = (samples(run, name, 3, f"--seed {seed}") for seed in (0, 0, 1))
    first, again, other = (np.hstack([x.reshape(3, -1) for x in file.values()]) for file in files)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_no_two_batches_of_samples_are_the_same(run):
    assert len(np.unique(samples(run, "gan", 600)["x"], axis=0)) == 600


def test_images_are_in_the_datas_units_and_laid_out_in_a_square(run):
    x = samples(run, "vae", 5)["x"]
    assert x.shape == (5, 1, 28, 28)
    assert x.mean() == pytest.approx(255 / 2, abs=3)  # The sigmoid of almost 0.
    assert run("sample vae -n 5 -o new.png --json") == {
        "samples": 5, "output": "new.png", "notes": ["The network has not been trained."],
    }  # fmt: skip
    pixels = np.array(Image.open("new.png"))
    assert pixels.shape == (58, 88)
    np.testing.assert_allclose(pixels[30:, 30:58], x[4, 0], atol=0.51)


def test_points_are_the_same_in_a_table_and_are_drawn_over_the_data(run):
    run("sample gan -n 4 -o new.csv")
    header, *rows = read_csv("new.csv")
    assert header == ["x", "y"]
    np.testing.assert_allclose(np.array(rows, float), samples(run, "gan", 4)["x"], 1e-6)
    run("sample gan -o new.png")
    assert len(Image.open("new.png").getcolors()) == 3


def save_constant(data, **nodes):
    """Save a generator that always gives 0, which is the data's mean, unless `nodes` differ."""
    shape = L.format_shape(data.describe().input_shape)
    nodes = {"w": L.Parameter(shape, init="zeros")} | nodes
    made = document(data, **nodes, loss=L.MSELoss("input"), out=(L.Generate(), list(nodes)[-1]))
    save_project(Path("mean.playground"), SavedRun(made))
    return made


def opened(path, **choices):
    return open_data(OpenDataRequest(Path(path), **choices)).source.fit()


@pytest.fixture
def table():
    days = (np.datetime64("2020-01-01") + np.random.default_rng(0).permutation(200)).astype(str)
    rows = [f"{'ab'[i % 2]},{1000.5 + i},{day},{i % 7},{500 + 2 * i}" for i, day in enumerate(days)]
    Path("rows.csv").write_text("\n".join(["kind,mass,day,legs,price", *rows]))
    return opened("rows.csv", targets=("price",))


def test_a_tables_samples_are_rows_of_that_table(table, run):
    save_constant(table, one=L.Constant(1e-3), sum=(L.Formula("a + b"), "w", "one"))
    run("sample mean.playground -n 1 -o new.csv")
    row = dict(zip(*read_csv("new.csv"), strict=True))
    assert list(row) == ["kind", "mass", "day", "legs"] and row["kind"] == "a"
    assert float(row["mass"]) == pytest.approx(1100, abs=15)
    assert "2020-03-25" < row["day"] < "2020-04-25"


def test_a_tables_picture_is_of_numbers_and_not_of_a_category(table, run):
    save_constant(table)
    run("sample mean.playground -o new.png")
    columns = (np.array(Image.open("new.png").convert("L")) < 255).any(0)
    assert columns.sum() > 300


def test_a_given_target_is_in_its_own_units(table, run, refusal):
    save_constant(table, y=L.Input("y"), sum=(L.Formula("a + b"), "w", "y"))
    given = samples(run, "mean.playground", 20)["given_y"]
    assert set(given.round(2).ravel()) <= set(range(500, 900, 2))
    run("sample mean.playground -n 20 -o new.csv")
    header, *rows = read_csv("new.csv")
    assert header[-1] == "given_price"
    np.testing.assert_allclose([float(row[-1]) for row in rows], given[:, 0], atol=1e-3)
    assert "also reads the target" in refusal("predict mean.playground rows.csv -o out.csv")


@pytest.fixture
def arrays():
    rng, number = np.random.default_rng(0), np.arange(100)
    np.savez(
        "own.npz", x=rng.normal(size=(100, 2)), y=number % 2, age=1000.5 + number,
        site=10 + 7 * (number % 3), track=rng.normal([5, -300], [1, 10], (100, 4, 2)),
    )  # fmt: skip
    return opened("own.npz")


def test_given_fields_are_as_the_file_had_them(arrays, run):
    save_constant(
        arrays, age=L.Input("age"), site=L.Input("site"),
        sum=(L.Formula("a + b + c"), "w", "age", "site"),
    )  # fmt: skip
    written = samples(run, "mean.playground", 20)
    number = (written["given_age"][:, 0] - 1000.5).round(3)
    np.testing.assert_array_equal(written["given_site"], 10 + 7 * (number % 3))


@pytest.mark.parametrize(
    ("field", "shape", "mean"), [("age", "1", [1050]), ("track", "4×2", [5, -300] * 4)]
)
def test_a_further_field_is_predicted_in_its_own_units(field, shape, mean, arrays, run):
    made = document(
        arrays, w=L.Parameter(shape, init="zeros"), target=L.Input(field),
        loss=(L.MSELoss(), "w", "target"),
    )  # fmt: skip
    save_project(Path("mean.playground"), SavedRun(made))
    run("predict mean.playground own.npz -o new.csv")
    np.testing.assert_allclose(np.array(read_csv("new.csv")[1][1:], float), mean, 0.03)


def test_a_preview_names_a_category_and_shows_zero_as_zero(table):
    trainer = Trainer(save_constant(table))
    x = parse_inputs(table, {"kind": "b", "mass": "1010", "day": "2020-02-03", "legs": "0"}).x[0]
    assert preview_input(trainer, x).text == "kind: b, mass 1010, day: 2020-02-03, legs 0"
    x[:2] = 0.3, 0.2
    assert preview_input(trainer, x).text.startswith("kind: a, ")


def test_the_vae_takes_a_folder_of_images_either_way(run):
    for number in range(20):
        Path(f"own/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (28, 28), 200 + number).save(f"own/{number % 2}/{number}.png")
    vae, images = examples.load("vae"), opened("own")
    repaired, labels = adapt_to_data(replace(vae, data=images))
    assert labels == ["Use MSELoss", "Remove pixels"]
    for made in (repaired, replace(vae, data=replace(images, pixels="0 to 1"))):
        save_project(Path("own.playground"), SavedRun(made))
        run("train own.playground --steps 200 --save trained.playground --force")
        assert 190 < samples(run, "trained.playground", 64)["x"].mean() < 225


def test_what_samples_were_conditioned_on_is_written_beside_them(run):
    save_project(Path("wgan.playground"), SavedRun(GRAPHS["conditional wgan"]))
    assert {key: x.shape for key, x in samples(run, "wgan.playground", 3).items()} == {
        "x": (3, 2),
        "given_y": (3,),
    }


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("sample xor -o new.npz", "generates nothing"),
        ("sample gan -o new.jpg", "must end in .png, .csv, .npz"),
        ("sample gan -n 0 -o new.npz", "must be from 1 to"),
        ("sample vae -n 1000000000 -o new.npz", "must be from 1 to"),
        ("sample seq2seq-sort -n 1 -o new.png", "Only images and points"),
        ("sample gan -o missing/new.npz", "Cannot write"),
        ("sample gan -o mine.csv", "already exists"),
        ("predict gan mine.csv -o new.csv", "Use sample"),
        ("predict siamese mine.png -o new.csv", "x2"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(line, reason, refusal):
    Path("mine.csv").write_text("x,y\n1,2\n")
    Image.new("L", (28, 28)).save("mine.png")
    assert reason in refusal(line)
    assert sorted(path.name for path in Path().iterdir()) == ["mine.csv", "mine.png"]
    assert Path("mine.csv").read_text() == "x,y\n1,2\n"


def test_a_pair_is_predicted_from_both_of_its_arrays(run):
    data = replace(DigitPairs(), size=2).load()
    np.savez(
        "pairs.npz", x=data.x_test[[0, 0]], x2=np.stack([data.x_test[0], 255 - data.x_test[0]])
    )
    run("predict siamese pairs.npz -o new.csv")
    same, inverted = (float(row[-1]) for row in read_csv("new.csv")[1:])
    assert same == pytest.approx(0.999) and inverted < 0.9


def test_train_reports_each_loss_and_an_object_of_metrics(run):
    report = run("train vae --steps 2 --json")
    assert report["metrics"] == {}
    assert list(report["test_losses"]) == ["reconstruction", "kl"]
    assert report["test_loss"] == pytest.approx(sum(report["test_losses"].values()))


def ring_scores(x):
    angles = np.arange(8) * np.pi / 4
    near = np.hypot(x[:, :1] - 1.4 * np.cos(angles), x[:, 1:] - 1.4 * np.sin(angles)) < 0.3
    return near.any(1).mean(), (near.mean(0) >= 0.02).sum()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "fraction"), [("gan", 0.75), ("diffusion", 0.6)])
def test_a_generator_finds_the_ring_with_no_false_alarm(name, fraction, run, capsys):
    assert main(["train", name, "--save", "trained.playground", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["findings"] == [] and "Step" not in printed.err
    near, centres = ring_scores(samples(run, "trained.playground", 2000)["x"])
    assert near >= fraction and centres == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "is_good"),
    [
        ("vae --steps 500", lambda report: report["test_loss"] < 180),  # The mean image gives 208.
        ("siamese --steps 700", lambda report: report["test_accuracy"] >= 0.9),
        ("seq2seq-sort --steps 500", lambda report: report["metrics"]["exact_match"] >= 0.9),
        ("unet-shapes --steps 200", lambda report: report["metrics"]["mean_iou"] >= 0.7),
        ("vit-fashion --steps 300", lambda report: report["test_accuracy"] >= 0.73),
    ],
)
def test_an_example_learns(arguments, is_good, run):
    report = run(f"train {arguments} --json")
    assert is_good(report) and report["findings"] == []
