import colorsys

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance
from scipy import ndimage

import engine
from engine.vision.transforms import InterpolationMode
from engine.vision.transforms import functional as F
from engine.vision.transforms.v2 import functional as F2
from tests.engine.oracle import assert_same

PIXELS = np.random.default_rng(0).integers(256, size=(12, 18, 3), dtype="uint8")
PHOTO = Image.fromarray(PIXELS)
BYTES = engine.tensor(PIXELS).permute(2, 0, 1)
FLOATS = BYTES.double() / 255


def as_array(image):
    return image.permute(1, 2, 0).numpy() if engine.is_tensor(image) else np.array(image)


@pytest.fixture(params=[PHOTO, BYTES], ids=["PIL", "tensor"])
def image(request):
    return request.param


@pytest.mark.parametrize(
    ("size", "max_size", "expected"),
    [(8, None, [8, 12]), ([7], None, [7, 10]), ((5, 4), None, [5, 4]), (8, 9, [6, 9]),
     (None, 36, [24, 36])],
)  # fmt: skip
def test_one_size_is_for_the_shorter_side(image, size, max_size, expected):
    assert F.get_dimensions(F.resize(image, size, max_size=max_size)) == [3, *expected]
    assert F2.get_size(F.resize(PHOTO.transpose(Image.TRANSPOSE), 8)) == [12, 8]


@pytest.mark.parametrize("interpolation", [InterpolationMode.LANCZOS, "lanczos", Image.LANCZOS])
def test_pil_resizes_a_pil_image(interpolation):
    assert F.resize(PHOTO, 4, interpolation) == PHOTO.resize((6, 4), Image.LANCZOS)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [True, False])
def test_the_two_versions_round_resized_bytes_as_torchvision_does(mode, antialias):
    def theirs(x):
        return torch.nn.functional.interpolate(x[None], (7, 25), mode=mode, antialias=antialias)[0]

    options, pixels = ((7, 25), mode, None, antialias), torch.tensor(BYTES.numpy())
    assert_same(F.resize(FLOATS, *options), theirs(pixels.double() / 255))
    assert_same(F2.resize(BYTES, *options), theirs(pixels))
    exact = theirs(pixels.double()).clamp(0, 255).numpy()
    assert np.abs(F.resize(BYTES, *options).numpy() - exact).max() < 0.501


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_padding_agrees_with_numpy(image, mode):
    for padding, widths in [(2, [(2, 2)] * 2), ((1, 3), [(3, 3), (1, 1)]),
                            ((1, 2, 3, 4), [(2, 4), (1, 3)])]:  # fmt: skip
        expected = np.pad(PIXELS, [*widths, (0, 0)], mode)
        np.testing.assert_array_equal(as_array(F.pad(image, padding, 0, mode)), expected)
    expected = np.pad(PIXELS[:, 2:-2], [(1, 1), (0, 0), (0, 0)], mode)
    np.testing.assert_array_equal(as_array(F.pad(image, (-2, 1), 0, mode)), expected)


def test_a_border_takes_a_colour(image):
    assert as_array(F.pad(image, 1, (1, 2, 3)))[0, 0].tolist() == [1, 2, 3]
    assert as_array(F.pad(image, 1, 9))[-1, -1].tolist() == [9, 9, 9]


def test_crops_and_flips_move_the_pixels(image):
    framed = np.pad(PIXELS, [(9, 9), (9, 9), (0, 0)])
    for result, expected in [
        (F.crop(image, 1, 2, 3, 4), PIXELS[1:4, 2:6]),
        (F.crop(image, -2, 15, 5, 6), framed[7:12, 24:30]),
        (F.center_crop(image, (7, 11)), PIXELS[2:9, 4:15]),  # Halves round to even.
        (F.center_crop(image, 15), framed[8:23, 11:26]),
        (F.resized_crop(image, 0, 0, 4, 4, 2, "nearest-exact"), PIXELS[1:4:2, 1:4:2]),
        (F.hflip(image), PIXELS[:, ::-1]),
        (F.vflip(image), PIXELS[::-1]),
        (F.rotate(image, 90, expand=True), np.rot90(PIXELS)),
        (F.rotate(F.crop(image, 0, 0, 3, 4), -90, expand=True), np.rot90(PIXELS[:3, :4], -1)),
        (F.affine(image, 180, (0, 0), 1, 0), PIXELS[::-1, ::-1]),
        (F.affine(image, 0, (3, -2), 1, 0), framed[11:23, 6:24]),
        (F.affine(image, 0, (0, 0), 3, 0, center=(0, 0)), PIXELS[:4, :6].repeat(3, 0).repeat(3, 1)),
    ]:
        np.testing.assert_array_equal(as_array(result), expected, strict=True)


def test_a_tensor_is_warped_as_pil_warps_a_picture():
    rotated = PHOTO.rotate(31, expand=True, fillcolor=(1, 2, 3))
    np.testing.assert_array_equal(as_array(F.rotate(BYTES, 31, 0, True, None, (1, 2, 3))), rotated)
    slant = np.tan(np.radians(20))
    sheared = PHOTO.transform(PHOTO.size, Image.AFFINE, (1, slant, -6 * slant, 0, 1, 0))
    for image in PHOTO, BYTES:
        np.testing.assert_array_equal(as_array(F.affine(image, 0, (0, 0), 1, 20)), sheared)


def test_a_bilinear_rotation_agrees_with_scipy():
    expected = ndimage.rotate(FLOATS.numpy(), 25, (1, 2), False, order=1, mode="grid-constant")
    np.testing.assert_allclose(F.rotate(FLOATS, 25, "bilinear").numpy(), expected, atol=1e-12)


@pytest.mark.parametrize("factor", [0, 0.6, 1.7])
@pytest.mark.parametrize(
    ("adjust", "enhancer"),
    [(F.adjust_brightness, ImageEnhance.Brightness), (F.adjust_contrast, ImageEnhance.Contrast),
     (F.adjust_saturation, ImageEnhance.Color)],
)  # fmt: skip
def test_colours_are_adjusted_as_by_pil(adjust, enhancer, factor):
    expected = enhancer(PHOTO).enhance(factor)
    assert adjust(PHOTO, factor) == expected
    # PIL rounds its grey to a whole level, and then the result.
    np.testing.assert_allclose(as_array(adjust(FLOATS, factor)) * 255, expected, atol=1.5)


def test_grey_is_a_weighted_sum(image):
    grey = as_array(F.rgb_to_grayscale(image, 3))
    expected = (PIXELS @ [0.299, 0.587, 0.114])[..., None].repeat(3, -1)
    np.testing.assert_allclose(grey, expected, atol=1.03)
    assert F.get_image_num_channels(F.rgb_to_grayscale(image)) == 1


@pytest.mark.parametrize("turn", [-0.5, -0.1, 0.3])
def test_a_turn_of_hue_agrees_with_colorsys(turn):
    def turned(rgb):
        hue, *rest = colorsys.rgb_to_hsv(*rgb)
        return colorsys.hsv_to_rgb((hue + turn) % 1, *rest)

    expected = np.apply_along_axis(turned, -1, PIXELS / 255)
    np.testing.assert_allclose(as_array(F.adjust_hue(FLOATS, turn)), expected, atol=1e-6)
    # PIL rounds a hue three times, by up to 1/255 of a turn. A channel fades over a sixth of one.
    np.testing.assert_allclose(as_array(F.adjust_hue(PHOTO, turn)) / 255, expected, atol=18 / 255)
    assert F.adjust_hue(engine.full((3, 1, 1), 0.5), turn).flatten().tolist() == [0.5] * 3


def test_a_blur_agrees_with_scipy(image):
    expected = ndimage.gaussian_filter(PIXELS / 1, (2, 0.7, 0), mode="mirror", radius=(3, 1, 0))
    blurred = as_array(F.gaussian_blur(image, (3, 7), (0.7, 2)))
    np.testing.assert_allclose(blurred, expected, atol=0.501)


def test_erasing_paints_a_copy(image):
    (expected := PIXELS.copy())[1:4, 2:6] = 7
    np.testing.assert_array_equal(as_array(F.erase(image, 1, 2, 3, 4, 7)), expected)
    np.testing.assert_array_equal(as_array(image), PIXELS)


def test_gradients_flow_through_a_batch():
    def vary(x):
        x = F.rotate(F.pad(F.resize(x, 5), 1, 0.5), 20, "bilinear", fill=0)
        return F.gaussian_blur(F.adjust_contrast(F.hflip(x), 0.5), 3)

    batch = engine.stack([FLOATS[:, :3, :3], FLOATS[:, 3:6, :3]]).requires_grad_()
    assert engine.allclose(vary(batch)[1], vary(batch[1]))
    assert engine.autograd.gradcheck(lambda x: vary(x).square().sum(), batch)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("F.hflip(PIXELS)", "PIL image or a tensor .* ndarray"),
        ("F.resize(BYTES, (4, 4), max_size=9)", "two without max_size"),
        ("F.resize(BYTES, 4, max_size=4)", "max_size above"),
        ("F.resize(BYTES, 4, 'lanczos')", "only on PIL images"),
        ("F.pad(BYTES, (1, 2, 3))", "one, two or four"),
        ("F.pad(PHOTO, 1, (1, 2))", "2 values for an image of 3"),
        ("F.pad(PHOTO, 1, {'others': 0})", "masks and boxes"),
        ("F.pad(PHOTO, 1, 0, 'wrap')", "not 'wrap'"),
        ("F.rotate(BYTES, 9, 'bicubic')", "nearest or bilinear"),
        ("F.adjust_contrast(BYTES[:2], 1)", "1 or 3"),
        ("F.adjust_hue(PHOTO, 0.6)", "-0.5 to 0.5"),
        ("F.gaussian_blur(BYTES, 4)", "odd kernel_size"),
        ("F.convert_image_dtype(FLOATS.float(), engine.int32)", "too coarse"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        eval(call)
