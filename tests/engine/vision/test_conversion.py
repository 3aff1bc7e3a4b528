import numpy as np
import pytest
import torch
from PIL import Image

import engine
from engine.vision.transforms import (
    Compose,
    ConvertImageDtype,
    Lambda,
    Normalize,
    PILToTensor,
    ToPILImage,
    ToTensor,
)
from tests.engine.oracle import assert_same


def test_to_tensor_scales_only_bytes():
    pixels = np.array([[[0, 51, 255]], [[102, 0, 0]]], "uint8")
    expected = torch.tensor([[[0], [0.4]], [[0.2], [0]], [[1], [0]]])
    assert_same(ToTensor()(pixels), expected)
    assert_same(ToTensor()(Image.fromarray(pixels)), expected)
    assert_same(
        ToTensor()(Image.fromarray(np.array([[True, False]]))), torch.tensor([[[1.0, 0.0]]])
    )
    assert_same(ToTensor()(np.array([[7.0, 300.0]])), torch.tensor([[[7, 300]]]).double())


@pytest.mark.parametrize("inplace", [False, True])
def test_normalize_works_by_channel(inplace):
    x = engine.full((2, 1, 1), 5.0)
    y = Normalize(engine.tensor([1.0, 2.0]), np.array([2.0, 6.0]), inplace)(x)
    assert_same(y, torch.tensor([[[2]], [[0.5]]]))
    assert x.flatten().tolist() == ([2, 0.5] if inplace else [5, 5])


@pytest.mark.parametrize(
    ("transform", "image", "message"),
    [
        (ToTensor(), engine.ones(2, 2), "NumPy or PIL image but got Tensor"),
        (ToTensor(), np.zeros((1, 7, 28, 28)), r"\(1, 7, 28, 28\)"),
        (Normalize(0, 1), np.zeros((3, 2, 2)), r"Put ToTensor\(\) before it"),
        (Normalize(0, 1), engine.ones(2, 2), r"C, H, W\) but got \(2, 2\)"),
        (Normalize([0, 0, 0], 1), engine.ones(1, 2, 2), r"3 values of mean .* \(1, 2, 2\)"),
        (Normalize(0, [1, 0]), engine.ones(2, 2, 2), "std of zero"),
    ],
)
def test_unsuitable_images_are_named(transform, image, message):
    with pytest.raises((TypeError, ValueError), match=message):
        transform(image)


def test_lambda_makes_a_function_a_transform():
    assert Compose([Lambda(abs), Lambda(str)])(-2) == "2"
    with pytest.raises(TypeError, match="Lambda needs a function"):
        Lambda(3)


@pytest.mark.parametrize(("channels", "mode"), [(1, "L"), (2, "LA"), (3, "RGB"), (4, "RGBA")])
def test_bytes_become_a_pil_image_and_come_back(channels, mode):
    pixels = np.arange(6 * channels, dtype="uint8").reshape(2, 3, channels)
    expected = torch.tensor(pixels).permute(2, 0, 1)
    for source in (pixels, engine.tensor(expected.numpy())):
        image = ToPILImage()(source)
        assert (image.mode, image.size) == (mode, (3, 2))
        assert_same(PILToTensor()(image), expected)


def test_floats_become_a_pil_image_by_rounding_down():
    values = engine.tensor([[0, 0.5, 1]], requires_grad=True)
    assert np.array(ToPILImage()(values)).tolist() == [[0, 127, 255]]
    assert np.array(ToPILImage("F")(values)).tolist() == [[0, 0.5, 1]]
    with pytest.raises(ValueError, match=r"8 channels .* \(C, H, W\)"):
        ToPILImage()(engine.ones(8, 8, 3))


@pytest.mark.parametrize(
    ("values", "old", "new", "expected"),
    [
        ([0, 51, 255], "uint8", "float64", [0, 0.2, 1]),
        ([0, 0.5, 1], "float32", "uint8", [0, 127, 255]),
        ([0, 1, 255], "uint8", "int32", [0, 2**23, 255 * 2**23]),
        ([0, 2**23, 2**31 - 1], "int32", "uint8", [0, 1, 255]),
    ],
)
def test_white_stays_white_in_another_dtype(values, old, new, expected):
    converted = ConvertImageDtype(getattr(engine, new))(engine.tensor(np.array(values, old)))
    assert_same(converted, torch.tensor(np.array(expected, new)))
