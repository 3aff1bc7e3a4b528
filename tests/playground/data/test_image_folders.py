"""Folder layouts and pixel formats of users' images."""

import shutil
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from playground.data.new_samples import read_inputs
from playground.data.readers import image_files
from tests.playground.data.test_images import load, sizes

pillow_heif.register_heif_opener()


def stripes(name, rng):
    """Return an 8×8 image of noisy stripes, with values from 0 to 1."""
    image = np.tile([[0.15], [0.85]], (4, 8)) + rng.uniform(-0.1, 0.1, (8, 8))
    return image if name == "across" else image.T


def as_bytes(image, path):
    Image.fromarray((255 * image).astype(np.uint8)).save(path)


def make(root, suffix="png", save=as_bytes, count=8):
    rng = np.random.default_rng(list(str(root).encode()))
    for name in ("across", "down"):
        Path(root, name).mkdir(parents=True)
        for i in range(count):
            save(stripes(name, rng), Path(root, name, f"{i}.{suffix}"))
    return Path(root)


def deep(factor, dtype, offset=0):
    return lambda x, path: Image.fromarray((offset + factor * x).astype(dtype)).save(path)


def deep_colour(image, path):
    """Write a 16-bit colour PNG by hand, because Pillow cannot."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    values = (np.dstack([image, image, image / 2]) * 250).astype(">u2")
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in values))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 16, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


def white_on_clear(image, path):
    Image.fromarray(np.dstack([np.full((8, 8), 255), 255 * image]).astype(np.uint8)).save(path)


KINDS = {
    "float": ("tif", deep(1, np.float32)),
    "large float": ("tif", deep(1e6, np.float32, -5e5)),
    "12-bit": ("tif", deep(4095, np.uint16)),
    "integer": ("tif", deep(10**7, np.int32, -(10**6))),
    "dim 16-bit": ("png", deep(250, np.uint16)),
    "dim 16-bit colour": ("png", deep_colour),
    "white on clear": ("png", white_on_clear),
    "jfif": ("jfif", as_bytes),
    "avif": ("avif", as_bytes),
    "heic": ("heic", as_bytes),
}


@pytest.mark.parametrize(("suffix", "save"), KINDS.values(), ids=KINDS)
def test_every_pixel_format_keeps_its_contrast(app, suffix, save):
    data = load(make("a", suffix, save)).load()
    across = data.x_train[data.y_train == 0][:, 0].astype(float)
    assert (across[:, 1::2] - across[:, ::2]).mean() > 150


@pytest.mark.slow
def test_high_bit_depth_images_share_one_scale_with_each_other_and_with_new_ones(app):
    root = make("a", "tif", deep(1000, np.uint16))
    for name, level in (("dark", 0), ("half", 1000), ("bright", 2000)):
        deep(0, np.uint16, level)(np.zeros((8, 8)), root / "down" / f"{name}.tif")
    images = load(root)
    assert images.levels == (0, 2000)
    assert np.unique(read_inputs(images, root / "down" / "half.tif").x).tolist() == [128]
    app.train_and_export("a")
    result = app.predict(make("new", "tif", deep(1000, np.uint16), 1))
    assert [(x["file"], x["prediction"]) for x in result] == [
        ("across/0.tif", "across"),
        ("down/0.tif", "down"),
    ]


@pytest.mark.parametrize(("value", "dtype"), [(65535, np.uint16), (-3.4e38, np.float32)])
def test_a_hot_pixel_or_a_mark_for_no_data_does_not_flatten_the_rest(app, value, dtype):
    def save(image, path):
        image = 1000 * np.tile(image, (2, 2))
        image[0, 0] = value
        Image.fromarray(image.astype(dtype)).save(path)

    data = load(make("a", "tif", save)).load()
    across = data.x_train[data.y_train == 0][:, 0].astype(float)
    assert (across[:, 1::2] - across[:, ::2]).mean() > 80


def test_reading_heic_without_pillow_heif_names_the_extra(app, monkeypatch):
    make("a", "heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.setattr(image_files, "_formats", lambda: ["PNG"])
    assert "the extra called heic" in app.error("data a")


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "outer/", "outer/again/"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "parts", [[""], ["train", "test"], ["Training", "val", "seg_test/seg_test"]]
)
def test_folders_may_be_wrapped_and_zipped(app, prefix, packed, parts):
    for part in parts:
        make(f"a/{prefix}{part}")
    Path("a/README.txt").write_text("x"), Path("a/docs").mkdir(), Path("a/docs/x.md").touch()
    result = app(f"data {shutil.make_archive('b', 'zip', 'a') if packed else 'a'}")
    assert (result["classes"], result["rows"]) == (["across", "down"], 16 * len(parts))
    assert result["split"] == ("given" if parts[1:] else "random")
    if len(parts) == 3:
        assert result["sizes"] == {"train": 16, "validation": 16, "test": 16}


def test_the_data_is_found_beside_a_folder_of_illustrations(app):
    make("a/data/TrainImages"), make("a/data/TestImages"), Path("a/docs").mkdir()
    shutil.copy("a/data/TestImages/down/0.png", "a/docs/figure.png")
    result = app("data a")
    assert (result["classes"], result["split"], result["rows"]) == (["across", "down"], "given", 32)


def test_val_and_test_folders_alone_are_not_taken_for_classes(app):
    make("a/val"), make("a/test")
    assert "none called train" in app.error("data a")


def test_a_val_folder_is_the_validation_set_even_without_a_test_folder(app):
    make("a/train"), make("a/val", count=3)
    train, validation, test = sizes(load(Path("a")))
    assert (train + test, validation) == (16, 6) and test > 0


def test_linked_folders_are_followed_but_not_in_circles(app):
    make("a"), make("more")
    Path("a/across/linked").symlink_to(Path("more/across").absolute())
    Path("a/down/loop").symlink_to(Path("a").absolute())
    assert app("data a")["rows"] == 24


def test_class_names_are_text(app):
    for name in ("NA", "3.1", "3.10"):
        (make(f"made/{name}") / "across").rename(Path("made", name + ".d"))
        Path("a").mkdir(exist_ok=True), Path("made", name + ".d").rename(Path("a", name))
    assert app("data a")["classes"] == ["3.1", "3.10", "NA"]
    app.train_and_export("a --steps 1")
    assert list(app.predict("a/NA/0.png")[0])[2:] == [
        f"probability {x}" for x in app("data a")["classes"]
    ]


@pytest.mark.parametrize("copies", [2, 3])
def test_test_images_that_are_copies_of_training_ones_are_not_scored(app, copies):
    make("a/train"), make("a/test", count=3)
    copied = []
    for name in ("across", "down"):
        for i in range(copies):
            with Image.open(f"a/train/{name}/{i}.png") as image:
                copied.append(np.asarray(image))
                image.save(f"a/test/{name}/{i}.png", compress_level=0)
    report = app("train --data a --steps 1")
    assert (
        f"{2 * copies} of the 6 test samples are copies of training samples" in report["notes"][0]
    )
    tested = load(Path("a")).load().x_test[:, 0]
    assert len(tested) and not any(np.array_equal(x, y) for x in tested for y in copied)
