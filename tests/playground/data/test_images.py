"""Image data sets: reading, relocating, predicting, augmenting and downloading."""

import csv
import gc
import gzip
import hashlib
import shutil
import struct
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from PIL import Image

import engine
from engine.vision import datasets
from playground.api.project import Project
from playground.data import ImageSource, cache, opening
from playground.data.builtin import standard_sets
from playground.data.readers import image_files
from playground.data.readers.files import ignore_progress
from playground.errors import UserError
from playground.layers import helpers
from playground.model.presets.starter import make_starter
from playground.probes.curves import CurvesProbe
from playground.probes.sample import PredictionProbe, ThumbnailsProbe
from playground.project import examples, open_project, save_project
from playground.training.records import Drawing, InputFile
from playground.training.replay.log import SavedRun
from playground.training.trainer import Trainer
from playground.worker.server import Server
from tests.playground.interop.scripts import constructions, load_script, predict_file, train_epoch
from tests.playground.local_worker import LocalWorker
from tests.playground.probing import probe_result

COLOURS = {"rot": (220, 30, 30), "grün": (30, 220, 30)}


def make_folder(root, count=10):
    """Write a folder of red and green images, each of a different shade."""
    rng = np.random.default_rng(list(root.name.encode()))
    for name, colour in COLOURS.items():
        (root / name).mkdir(parents=True)
        for i in range(count):
            shade = tuple((colour + rng.integers(-30, 30, 3)).tolist())
            Image.new("RGB", (12 + i, 20), shade).save(root / name / f"{i}.{('png', 'JPG')[i % 2]}")
    return root


def load(path, **settings):
    return replace(opening.open_data(opening.OpenDataRequest(path)).source, **settings).fit()


def sizes(source):
    return source.train_size, source.validation_size, source.test_size


def trained(document, steps):
    trainer = Trainer(document)
    for _ in range(steps):
        trainer.step()
    return trainer


def test_stray_and_damaged_files_are_skipped_and_listed(tmp_path):
    root = make_folder(tmp_path / "pets")
    (root / "README.txt").write_text("x")
    (root / "rot" / ".DS_Store").write_text("x")
    (root / "rot" / "notes.txt").write_text("x")
    (root / "rot" / "cut.png").write_bytes((root / "rot" / "0.png").read_bytes()[:50])
    images = load(root)
    assert (images.classes, sum(sizes(images))) == (("grün", "rot"), 20)
    assert set(images.remarks()) == {
        "Skipped README.txt: in no class's folder.",
        "Skipped rot/cut.png: damaged.",
        "Skipped rot/notes.txt: not an image.",
    }
    data = images.load()
    assert (data.x_train[:, 0].mean((1, 2)) > 128).tolist() == data.y_train.tolist()
    assert images.describe().prepare(data.x_train).std() == pytest.approx(1, abs=1e-3)


def test_train_and_test_folders_are_kept_and_size_and_channels_chosen(tmp_path):
    make_folder(tmp_path / "Train", 5), make_folder(tmp_path / "test", 2)
    assert load(tmp_path, image_size=9, channels="grey").shape == (1, 9, 9)
    data = load(tmp_path, image_size=9).load()
    assert (len(data.x_train) + len(data.x_validation), data.x_test.shape) == (10, (4, 3, 9, 9))


def test_rotation_transparency_and_deep_greys_look_as_in_a_viewer(tmp_path):
    def read_pixels(image, name, **options):
        image.save(tmp_path / name, **options)
        return image_files.ImageReader((1, 2, 2), (0, 65536)).read(tmp_path / name).x[0, 0].tolist()

    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    corner = Image.fromarray(np.array([[200, 0], [0, 0]], np.uint8))
    assert read_pixels(corner, "a.png", exif=exif) == [[0, 200], [0, 0]]
    assert read_pixels(Image.new("RGBA", (2, 2), (0, 0, 0, 0)), "b.png") == [[255] * 2] * 2
    assert read_pixels(corner.convert("P"), "c.gif", transparency=0) == [[200, 255], [255, 255]]
    assert (
        read_pixels(Image.fromarray(np.full((2, 2), 0x8000, np.uint16)), "d.png") == [[128] * 2] * 2
    )


def test_a_folder_without_classes_or_past_the_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="a folder of images for each class"):
        load(make_folder(tmp_path) / "rot")
    monkeypatch.setattr(image_files, "MAX_IMAGES", 15)
    with pytest.raises(UserError, match="more than 15 files"):
        load(tmp_path)


def test_a_folder_that_has_moved_can_be_pointed_to_again_with_nothing_lost(tmp_path):
    document = make_starter(load(make_folder(tmp_path / "here")))
    trainer = trained(document, 5)
    save_project(tmp_path / "a.playground", SavedRun(document, trainer.state()))
    state, scores = trainer.state(), trainer.evaluator.evaluate()
    del trainer  # Or the next one would share its data.
    gc.collect()
    shutil.rmtree(cache.user_cache_folder())
    assert Trainer(document, state).evaluator.evaluate() == scores
    gc.collect()
    shutil.rmtree(cache.user_cache_folder())
    (tmp_path / "here").rename(tmp_path / "there")

    worker, probes = LocalWorker(), (CurvesProbe(100), ThumbnailsProbe())
    worker.call(Server.open, str(tmp_path / "a.playground"))
    snapshot = worker.poll(*probes).snapshot
    assert (snapshot.step, "no longer in" in snapshot.data_problem) == (5, True)
    worker.call(Project.save, tmp_path / "b.playground")
    assert open_project(str(tmp_path / "b.playground")).state.weights.keys() == state.weights.keys()
    worker.call(Project.edit, replace(document, data=document.data.relocate(tmp_path / "there")))
    assert worker.poll(*probes).snapshot.scores == scores


def test_new_images_are_predicted_as_the_training_ones_were_read(tmp_path):
    trainer = trained(make_starter(load(make_folder(tmp_path / "pets"))), 30)
    done = predict_file(trainer, make_folder(tmp_path / "new", 2), tmp_path / "out.csv")
    with done.path.open(encoding="utf-8") as file:
        pairs = [(row["file"].split("/")[0], row["prediction"]) for row in csv.DictReader(file)]
    assert pairs == [("grün", "grün")] * 2 + [("rot", "rot")] * 2
    predicted = probe_result(trainer, PredictionProbe(InputFile(tmp_path / "new/rot/0.png")))
    assert predicted.values[1] > 0.9
    assert (
        "No such file"
        in probe_result(trainer, PredictionProbe(InputFile(tmp_path / "x.png"))).notes[0]
    )


def test_a_drawing_of_a_test_image_gets_that_images_prediction():
    trainer = trained(examples.load("lenet-mnist"), 2)
    drawn = probe_result(
        trainer, PredictionProbe(Drawing(trainer.data.dataset.x_test[0].tobytes()))
    )
    np.testing.assert_allclose(drawn.values, probe_result(trainer, ThumbnailsProbe()).result, 1e-5)


def test_flips_and_shifts_give_every_placement_and_nothing_else():
    engine.manual_seed(0)
    x = engine.zeros(400, 1, 5, 5)
    x[:, 0, 2, 1] = 1
    positions = {tuple(image[0].nonzero()[0].tolist()) for image in helpers.augment(x, True, 1)}
    assert positions == {(row, column) for row in (1, 2, 3) for column in range(5)}


def test_only_training_images_are_augmented_in_the_app_and_in_its_script(tmp_path):
    plain = load(make_folder(tmp_path), image_size=8)
    trainers = [
        Trainer(make_starter(replace(plain, flip=on, shift=2 * on))) for on in (False, True)
    ]
    assert trainers[0].evaluator.evaluate() == trainers[1].evaluator.evaluate()
    script, net = load_script(trainers[1], torch)
    inputs_seen = []
    net.register_forward_pre_hook(lambda _, inputs: inputs_seen.append(inputs[0]))
    x = torch.rand(1, 3, 8, 8).expand(20, -1, -1, -1)
    train_epoch(script, net, constructions(script, net), x, torch.arange(20) % 2)
    assert len(inputs_seen[0].unique(dim=0)) > 5


def idx_files():
    rng = np.random.default_rng(0)
    for part, count in (("train", 12), ("t10k", 4)):
        for what, shape in (("images-idx3", (count, 6, 6)), ("labels-idx1", (count,))):
            values = rng.integers(0, 10, shape, np.uint8).tobytes()
            header = struct.pack(f">2xBB{len(shape)}I", 8, len(shape), *shape)
            yield f"{part}-{what}-ubyte.gz", gzip.compress(header + values)


def test_a_standard_set_downloads_with_progress_or_loads_from_a_folder(tmp_path, monkeypatch):
    files = dict(idx_files())
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(
        datasets.FashionMNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"]
    )
    try:
        with pytest.raises(UserError, match="SHA-256 differs"):
            standard_sets.download("fashion-mnist-full", ignore_progress)
        hashes = [(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()]
        monkeypatch.setattr(datasets.FashionMNIST, "resources", hashes)
        fractions = []
        folder = standard_sets.download(
            "fashion-mnist-full", lambda _, fraction: fractions.append(fraction)
        )
    finally:
        server.shutdown()
        server.server_close()
    downloaded, local = ImageSource(path=str(folder)).fit(), load(tmp_path)
    assert (fractions[-1], downloaded.classes[1], local.classes[1]) == (1, "Trouser", "1")
    np.testing.assert_array_equal(downloaded.load().x_train, local.load().x_train)
    assert local.load().x_test.shape == (4, 1, 6, 6)


def test_cifar_loads_from_its_folder(tmp_path):
    (folder := tmp_path / "cifar-10-batches-bin").mkdir()
    record = bytes([3]) + bytes([10]) * 1024 + bytes([20]) * 1024 + bytes([30]) * 1024
    for name in (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"):
        (folder / f"{name}.bin").write_bytes(record * 2)
    images = load(tmp_path, image_size=16)
    data = images.load()
    assert (data.x_train.shape, data.x_test[0, :, 0, 0].tolist()) == ((10, 3, 16, 16), [10, 20, 30])
    assert images.classes[data.y_test[0]] == "cat"
