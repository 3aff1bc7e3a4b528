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
from playground.data import DigitPairs, Penguins
from playground.project import save_project
from playground.training.replay.log import SavedRun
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


def test_a_tables_samples_have_its_names_and_units(run):
    data = Penguins().fit()
    (width,) = data.describe().input_shape
    zero = document(
        data,
        w=L.Parameter(str(width), init="zeros"),
        loss=L.MSELoss("input"),
        out=(L.Generate(), "w"),
    )
    save_project(Path("mean.playground"), SavedRun(zero))
    run("sample mean.playground -n 1 -o new.csv")
    row = dict(zip(*read_csv("new.csv"), strict=True))
    assert float(next(x for name, x in row.items() if "mass" in name)) == pytest.approx(
        4200, abs=80
    )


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
