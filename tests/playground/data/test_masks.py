"""Folders of images and masks: their layouts, the kinds of mask, and their geometry."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from playground.data import ImageSource, MaskSource, cache, opening
from playground.data.preview import preview_samples
from playground.errors import UserError
from playground.model.presets.starter import make_starter
from playground.project import codec
from tests.playground.data.test_image_folders import make
from tests.playground.data.test_images import load, sizes

pytestmark = pytest.mark.usefixtures("app")

SHADES = np.array([30, 130, 230])
"""The brightness that an image has where its mask has each class."""
COLOURS = np.array([(0, 0, 0), (0, 128, 0), (255, 0, 0)], np.uint8)


def scene(rng, classes=2, shape=(16, 16)):
    """Return an image with an 8×6 box for each class but the first, and its class indices."""
    mask = np.zeros(shape, np.uint8)
    for label in range(1, classes):
        top, left = rng.integers(shape[0] - 8), (label - 1) * 8 + rng.integers(2)
        mask[top : top + 8, left : left + 6] = label
    return (SHADES[mask] + rng.integers(-9, 9, shape)).astype(np.uint8), mask


def save(path, image, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def write_pairs(
    image="a/images/{}.png", mask="a/masks/{}.png", encode=lambda x: 255 * x, count=8, **options
):
    rng = np.random.default_rng(list(image.encode()))
    for n in range(count):
        pixels, labels = scene(rng, **options)
        save(image.format(n), pixels), save(mask.format(n), encode(labels))
    return Path(Path(image).parts[0])


def agreement(source):
    """Return the fraction of pixels whose class is the one that their brightness stands for."""
    data = source.load()
    x = np.concatenate([data.x_train, data.x_validation, data.x_test])[:, 0]
    y = np.concatenate([data.y_train, data.y_validation, data.y_test])
    assert y.dtype == np.int64
    return (abs(x[..., None] - SHADES[: len(source.classes)]).argmin(-1) == y).mean()


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a/images/{}.png", "a/masks/{}.png"),
        ("a/IMGS/{}.bmp", "a/Labels/{}_mask.PNG"),
        ("a/img/Img_{}.png", "a/ground_truth/mask00{}.tif"),
        ("a/Images/cell {}.tif", "a/GroundTruth/Cell {}-GT.bmp"),
        ("a/images/{}.tif", "a/annotations/trimaps/{}.tif.png"),
        ("a/VOCdevkit/VOC2012/JPEGImages/{}.png", "a/VOCdevkit/VOC2012/SegmentationClass/{}.png"),
        ("a/test masks/v2/images/{}.png", "a/test masks/v2/masks/{}_seg.png"),
        ("a/PNGImages/Ped{}.png", "a/PedMasks/Ped{}_mask.png"),
        ("a/photos/{}.png", "a/masks/{}.png"),
        ("a/train/{}.png", "a/train_masks/{}.png"),
        ("a/case {}/images/0.png", "a/case {}/masks/0.png"),
        ("a/images/town {}/0.png", "a/masks/town {}/0.png"),
    ],
)
def test_images_are_paired_with_their_masks(image, mask):
    source = load(write_pairs(image, mask))
    assert (source.describe().task, source.classes) == ("segmentation", ("0", "255"))
    assert (sum(sizes(source)), agreement(source), source.remarks()) == (8, 1, ())


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a/data/#/images/{}.png", "a/data/#/masks/{}.png"),
        ("a/images/#/{}.png", "a/annotations/#/{}.png"),
        ("a/#_images/{}.png", "a/#_masks/{}.png"),
        ("a/#/{}.png", "a/#annot/{}_L.png"),
        ("a/images/#/#{}.png", "a/masks/#{}.png"),
    ],
)
def test_train_val_and_test_folders_are_kept(image, mask):
    for subset, count in (("train", 6), ("val", 2), ("test", 3)):
        write_pairs(image.replace("#", subset), mask.replace("#", subset), count=count)
    source = load(Path("a"))
    assert (sizes(source), source.method, agreement(source)) == ((6, 2, 3), "given", 1)


def test_the_command_reports_the_classes_and_their_pixels_of_a_zip(app):
    write_pairs(encode=lambda x: x, classes=3)
    report = app(f"data {shutil.make_archive('b', 'zip', '.', 'a')}")
    assert (report["task"], report["rows"], report["extra_fields"]) == ("segmentation", 8, [])
    assert report["class_fractions"] == {"0": 160 / 256, "1": 48 / 256, "2": 48 / 256}


def test_files_without_a_usable_partner_are_skipped_and_named():
    write_pairs(), write_pairs("a/images/{}.png", "a/SegmentationObject/{}.png", count=1)
    Path("a/masks/1.png").rename("a/masks/x.png"), Path("a/masks/2.png").write_text("?")
    (
        save("a/masks/3.png", np.zeros((16, 24), np.uint8)),
        shutil.copy("a/masks/4.png", "a/masks/4.bmp"),
    )
    source = load(Path("a"))
    assert (sum(sizes(source)), agreement(source)) == (4, 1)
    assert set(source.notes) == {
        "Skipped images/1.png: an image without a mask.",
        "Skipped masks/x.png: a mask without an image.",
        "Skipped SegmentationObject/0.png: a mask without an image.",
        "Skipped masks/2.png: damaged, or of an unusual kind.",
        "Skipped masks/3.png: of other proportions than its image.",
        *(
            f"Skipped {name}: one of several images or masks of that name."
            for name in ("images/4.png", "masks/4.png", "masks/4.bmp")
        ),
    }
    assert source.shareable().notes == ()


def test_a_stray_image_does_not_get_the_stray_mask_of_another_folder():
    for case in "pq":
        write_pairs(f"a/{case}/images/{{}}.png", f"a/{case}/masks/{{}}.png")
    Path("a/p/masks/5.png").unlink(), Path("a/q/images/5.png").unlink()
    assert sum(sizes(load(Path("a")))) == 14


@pytest.mark.parametrize(
    "classes",
    [
        ("masks", "no_masks"),
        ("with_mask", "face_images"),
        ("masks", "photos"),
        ("mask", "train"),
        ("images", "labels", "logos"),
    ],
)
@pytest.mark.parametrize("parent", ["a", "a/train"])
def test_classes_with_such_names_are_still_classes(classes, parent):
    Path(parent).mkdir(parents=True)
    for name in classes:
        (make(f"made/{name}") / "across").rename(Path(parent, name))
    source = load(Path("a"))
    assert (source.describe().task, set(source.classes)) == ("classification", set(classes))


def with_palette(mask, colours=COLOURS):
    image = Image.fromarray(mask)
    image.putpalette(colours.ravel().tolist())
    return image


def with_own_palette(mask):
    order = np.random.default_rng(mask.ravel()).permutation(3)
    return with_palette(order.argsort().astype(np.uint8)[mask], COLOURS[order])


HEX = "#000000", "#008000", "#ff0000"
KINDS = {
    "0 and 1": (lambda x: x, ("0", "1")),
    "one bit": (lambda x: x > 0, ("0", "255")),
    "indices": (lambda x: x, ("0", "1", "2")),
    "greys": (lambda x: np.dstack([100 * x] * 3), ("0", "100", "200")),
    "16 bits": (lambda x: 1000 * x.astype(np.uint16), ("0", "1000", "2000")),
    "palette": (with_palette, ("0", "1", "2")),
    "a palette each": (with_own_palette, HEX),
    "colours": (lambda x: COLOURS[x], HEX),
    "colours on clear": (lambda x: np.dstack([COLOURS[x], 255 * x.clip(0, 1)]), HEX),
    "black on clear": (lambda x: np.dstack([0 * x, 255 * x]), ("0", "255")),
}


@pytest.mark.parametrize(("encode", "classes"), KINDS.values(), ids=KINDS)
def test_every_kind_of_mask_gives_its_classes(encode, classes):
    source = load(write_pairs(encode=encode, classes=len(classes)))
    assert (source.classes, agreement(source), source.remarks()) == (classes, 1, ())


def blurred(mask):
    return Image.fromarray(255 * mask).filter(ImageFilter.GaussianBlur(0.6))


@pytest.mark.parametrize(
    ("suffix", "encode", "classes"),
    [
        ("jpg", lambda x: 255 * x, ("0", "255")),
        ("jpg", lambda x: np.dstack([255 * x] * 3), ("0", "255")),
        ("png", blurred, ("0", "255")),
        ("png", lambda x: np.dstack([blurred(x), 0 * x, 0 * x]), ("#000000", "#ff0000")),
    ],
)
def test_two_levels_with_blurred_edges_are_two_classes(suffix, encode, classes):
    source = load(write_pairs(mask="a/masks/{}." + suffix, encode=encode))
    assert (source.classes, agreement(source)) == (classes, 1)
    assert "blurred edges" in source.remarks()[0]


@pytest.mark.parametrize("values", [(1, 2, 3, 4, 5, 255), (50, 100, 150, 200, 250)])
def test_thin_classes_are_not_taken_for_blurred_edges(values):
    def encode(mask):
        mask = 0 * mask
        mask[1 : 2 * len(values) : 2] = np.array(values)[:, None]
        return np.pad(mask, ((0, 16), (0, 16)))

    source = load(write_pairs(encode=encode), image_size=32)
    assert source.classes == ("0", *map(str, values))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encode": lambda x: np.arange(256, dtype=np.uint8).reshape(16, 16)}, "256 different"),
        ({"mask": "a/masks/{}.jpg", "encode": lambda x: 120 * x, "classes": 3}, "not JPEG"),
        ({"encode": lambda x: 0 * x}, "every pixel is 0"),
        ({"encode": lambda x: x[:8]}, "masks/0.png, like 7 more, is of other proportions"),
        ({"mask": "a/masks/{}.tif", "encode": lambda x: x / np.float32(3)}, "whole numbers"),
        ({"mask": "a/masks/other{}.png"}, "images/0.png is an image without a mask"),
    ],
)
def test_unusable_masks_are_refused(app, options, cause):
    assert cause in app.error(f"data {write_pairs(**options)}")


@pytest.mark.parametrize(("shape", "scale"), [((16, 40), 1), ((40, 16), 3), ((48, 72), 1)])
def test_a_mask_is_cropped_and_resized_as_its_image_is(shape, scale):
    rng = np.random.default_rng(0)
    for n in range(8):
        blocks = rng.integers(0, 3, (shape[0] // 2, shape[1] // 2), np.uint8)
        step = min(shape) // 16
        mask = np.kron(blocks, np.ones((2 * step,) * 2, np.uint8))[: shape[0], : shape[1]]
        save(f"a/images/{n}.png", SHADES[mask].astype(np.uint8))
        save(f"a/masks/{n}.png", np.kron(mask, np.ones((scale, scale), np.uint8)))
    source = load(Path("a"), image_size=16)
    assert source.classes == ("0", "1", "2") and agreement(source) == 1


def write_turned(n, orientation, drawn, suffix="png", shape=(16, 20)):
    """Write an image that EXIF turns, with a mask as it is stored, as it is shown, or with EXIF."""
    image, mask = scene(np.random.default_rng(n), 3, shape)
    quarter_turns, exif = {1: 0, 3: 2, 6: 1, 8: 3}[orientation], Image.Exif()
    exif[0x0112] = orientation
    save(f"a/images/{n}.{suffix}", np.rot90(image, quarter_turns), exif=exif, quality=100)
    mask = mask if drawn == "shown" else np.rot90(mask, quarter_turns)
    save(f"a/masks/{n}.png", mask, **({"exif": exif} if drawn == "tagged" else {}))


@pytest.mark.parametrize("drawn", ["stored", "shown", "tagged"])
@pytest.mark.parametrize("suffix", ["jpg", "tiff"])
def test_a_mask_is_turned_as_its_image_needs(drawn, suffix):
    for n in range(8):
        write_turned(n, (1, 3, 6, 8)[n % 4], drawn, suffix)
    source = load(Path("a"))
    assert (sum(sizes(source)), agreement(source), source.remarks()) == (8, 1, ())


def test_a_turn_that_cannot_be_checked_is_reported():
    for n in range(8):
        write_turned(n, 6, "stored", shape=(16, 16))
    source = load(Path("a"))
    assert agreement(source) == 1 and "EXIF data turns 8 images" in source.remarks()[0]


def test_sides_are_a_multiple_of_four_unless_chosen_and_nothing_is_augmented():
    source = load(write_pairs(shape=(19, 23)))
    assert source.describe().target_shape == (16, 16)
    assert replace(source, image_size=10).fit().describe().target_shape == (10, 10)
    assert list(source.values()) == [
        "image_size", "image_width", "channels", "pixels", "pixel_mean", "pixel_std",
        "test_fraction", "seed",
    ]  # fmt: skip
    with pytest.raises(UserError, match="no flip"):
        replace(source, flip=True)


def test_masks_are_reopened_found_again_and_refreshed():
    source = load(write_pairs(count=20))
    document = replace(make_starter(ImageSource()), data=source)
    assert codec.decode(codec.encode(document)).data == source
    before = source.load()
    cache.path_of(source.cache_key).unlink()
    np.testing.assert_array_equal(source.load().y_train, before.y_train, strict=True)
    moved = source.relocate(Path("a").rename("b"))
    assert moved.identity() == source.identity() and moved.refresh() is moved
    save("b/masks/0.png", np.zeros((16, 16), np.uint8))
    edited = moved.refresh()
    assert edited.digest != source.digest
    np.testing.assert_array_equal(edited.load().x_test, before.x_test)
    save("b/masks/1.png", np.full((16, 16), 7, np.uint8))
    further = edited.refresh()
    assert (further.classes, sum(sizes(further))) == (("0", "255"), 19)
    assert "no output for '7'" in further.notes[0]


def test_a_folder_of_the_other_task_is_read_afresh():
    masks, classes = load(write_pairs()), load(make("b"))
    for path, like, kind in (("b", masks, ImageSource), ("a", classes, MaskSource)):
        source = opening.open_data(opening.OpenDataRequest(Path(path), like=like)).source
        assert type(source) is kind and not source.frozen


def test_the_preview_has_images_with_their_masks():
    masked = preview_samples(load(write_pairs(count=20))).masked
    assert [((x[0] > 80) == mask).all() for x, mask in masked] == [True] * 6
