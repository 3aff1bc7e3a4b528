import io

import numpy as np
import pytest
import torch
from PIL import Image

import engine
from engine.vision.io import ImageReadMode, decode_image, read_file, read_image
from engine.vision.utils import make_grid, save_image
from tests.engine.oracle import assert_same

PIXELS = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype="uint8")


def test_a_grid_fills_rows_and_borders_each_image():
    images = engine.tensor([1.0, 2.0, 3.0], requires_grad=True).view(3, 1, 1, 1)
    grid = make_grid(images, nrow=2, padding=1, pad_value=9)
    border = [9] * 5
    assert grid.numpy().tolist() == [[border, [9, 1, 9, 2, 9], border, [9, 3, 9, 9, 9], border]] * 3
    assert make_grid(engine.ones(4, 5)).shape == (3, 4, 5)
    with pytest.raises(ValueError, match=r"make_grid .* \(4,\)"):
        make_grid(engine.ones(4))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.25, 0.5, 1]),
        ({"scale_each": True}, [0, 1, 0, 1]),
        ({"value_range": (0, 2)}, [0, 0, 0.5, 1]),
    ],
)
def test_a_grid_stretches_its_values(options, expected):
    images = [engine.tensor([[[-1.0, 0.0]]]), engine.tensor([[[1.0, 3.0]]])]
    assert make_grid(images, padding=0, normalize=True, **options)[0, 0].tolist() == expected


def test_a_saved_image_has_the_nearest_levels(tmp_path):
    images = engine.tensor([-1, 0.5, 0.999, 3]).view(4, 1, 1, 1)
    save_image(images, tmp_path / "grid.png", nrow=2, padding=0)
    save_image(images, buffer := io.BytesIO(), "png", padding=0, normalize=True)
    with Image.open(tmp_path / "grid.png") as grid, Image.open(buffer) as row:
        assert np.array(grid).tolist() == [[[0] * 3, [128] * 3], [[255] * 3, [255] * 3]]
        assert np.array(row)[0, :, 0].tolist() == [0, 96, 127, 255]


@pytest.mark.parametrize(
    ("stored", "mode", "expected"),
    [
        ("RGB", ImageReadMode.UNCHANGED, "RGB"), ("L", ImageReadMode.UNCHANGED, "L"),
        ("P", "unchanged", "P"), ("1", "unchanged", "L"), ("P", "RGB", "RGB"), ("L", "rgb", "RGB"),
        ("RGB", ImageReadMode.GRAY, "L"), ("RGB", "GRAY_ALPHA", "LA"), ("RGB", "RGBA", "RGBA"),
    ],
)  # fmt: skip
def test_an_image_is_read_with_the_channels_asked_for(tmp_path, stored, mode, expected):
    (image := Image.fromarray(PIXELS).convert(stored)).save(path := tmp_path / "image.png")
    pixels = torch.tensor(np.atleast_3d(image.convert(expected))).permute(2, 0, 1)
    for tensor in read_image(path, mode), decode_image(read_file(path), mode):
        assert_same(tensor, pixels)


def test_a_photograph_is_turned_upright_only_on_request(tmp_path):
    (exif := Image.Exif())[0x0112] = 6  # The camera was held on its side.
    Image.fromarray(PIXELS).save(path := str(tmp_path / "photo.jpg"), exif=exif)
    stored = torch.tensor(decode_image(path).numpy())
    assert stored.shape == (3, 4, 6)
    assert_same(decode_image(path, apply_exif_orientation=True), stored.rot90(-1, (1, 2)))


def test_files_that_cannot_be_read_are_named(tmp_path):
    (tmp_path / "text.png").write_text("Not found")
    Image.fromarray(np.zeros((2, 2), "uint16")).save(tmp_path / "deep.png")
    with pytest.raises(RuntimeError, match=r"text\.png as JPEG, PNG"):
        read_image(tmp_path / "text.png")
    with pytest.raises(NotImplementedError, match=r"deep\.png, which has 16 bits"):
        read_image(tmp_path / "deep.png")
    with pytest.raises(TypeError, match="a file's bytes"):
        decode_image(engine.ones(3, 2, 2))
