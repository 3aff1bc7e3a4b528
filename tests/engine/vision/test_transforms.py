import copy
import pickle
import random
from collections import namedtuple

import numpy as np
import pytest
from PIL import Image

import engine
from engine.vision import transforms, tv_tensors
from engine.vision.transforms import v2

PIXELS = np.random.default_rng(0).integers(256, size=(12, 18, 3), dtype="uint8")
PHOTO = Image.fromarray(PIXELS)
TENSOR = transforms.ToTensor()(PIXELS)

# What `checksum` gives with the first and second versions in torchvision 0.29.
SEEDED = {
    "RandomCrop(8, padding=2)": (206846.27, 206846.27),
    "RandomCrop((12, 5))": (242409.08, 243359.52),
    "RandomCrop(15, 1, True, padding_mode='reflect')": (882375.6, 879655.83),
    "RandomResizedCrop(6)": (143605.93, 143605.93),
    "RandomResizedCrop(6, (0.9, 1), (3, 4))": (142423.29, 142423.29),
    "RandomHorizontalFlip()": (835287.33, 835287.33),
    "RandomVerticalFlip(0.3)": (832404.81, 832404.81),
    "RandomGrayscale(0.5)": (815000.96, 815000.96),
    "ColorJitter(0.4, 0.4, (0.5, 1), 0.1)": (902362.61, 902362.61),
    "RandomRotation(40, expand=True)": (847720.81, 847720.81),
    "RandomAffine(20, (0.2, 0.1), (0.7, 1.3), (-9, 9, 0, 20))": (579254.88, 579254.88),
    "GaussianBlur(3)": (3260.58, 3260.58),
    "RandomErasing(value='random')": (3047.28, 3047.28),
    "RandomErasing(1, value=(1, 0, 1))": (3521.81, 3521.81),
    "RandomApply([T.RandomCrop(9), T.Pad(1)])": (398293.01, 398293.01),
    "RandomChoice([T.Pad(1), T.Pad(2)], [1, 3])": (831322.08, 831263.44),
    "RandomOrder([T.Pad(3), T.RandomCrop(9)])": (257312.86, 286966.33),
}


def checksum(transform, image):
    """A weighted sum of six results, which any other crop, flip or colour would change."""
    total = 0
    for weight in range(1, 7):
        result = transform(image)
        pixels = result.permute(1, 2, 0).numpy() if engine.is_tensor(result) else np.array(result)
        total += weight * (pixels * np.random.default_rng(1).random(pixels.shape)).sum()
    return total


@pytest.mark.parametrize("case", SEEDED)
def test_a_seed_gives_torchvisions_results(case):
    image = TENSOR if case.startswith(("GaussianBlur", "RandomErasing")) else PHOTO
    for module, expected in zip((transforms, v2), SEEDED[case], strict=True):
        engine.manual_seed(0)
        random.seed(0)
        transform = pickle.loads(pickle.dumps(eval(f"T.{case}", {"T": module})))
        assert checksum(transform, image) == pytest.approx(expected, abs=0.01)


def test_fixed_transforms_pass_on_their_settings():
    steps = [transforms.Resize((6, 9), Image.NEAREST), transforms.CenterCrop((2, 3)),
             transforms.Grayscale(), transforms.Pad((1, 0), fill=7)]  # fmt: skip
    grey = np.array(PHOTO.convert("L"))[5:9:2, 7:13:2]
    expected = np.pad(grey, [(0, 0), (1, 1)], constant_values=7)
    np.testing.assert_array_equal(transforms.Compose(steps)(PHOTO), expected)


def test_a_pipeline_shows_its_settings():
    assert repr(transforms.Compose([transforms.Resize(8), transforms.ToTensor()])) == (
        "Compose(\n    Resize(size=8, interpolation=bilinear, max_size=None, antialias=True)\n"
        "    ToTensor()\n)"
    )


def test_all_images_of_a_sample_are_varied_alike_and_labels_are_passed_on():
    Pair = namedtuple("Pair", "image label")
    steps = [v2.ToImage(), v2.RandomCrop(5), v2.RandomHorizontalFlip(1), v2.ToDtype(engine.float32)]
    label = engine.tensor([[1, 2]])
    first, rest = v2.Compose(steps)(PHOTO, {"pair": Pair(PIXELS, label), "name": "bee"})
    assert (type(first), first.shape, first.dtype) == (tv_tensors.Image, (3, 5, 5), engine.float32)
    assert engine.equal(rest["pair"].image, first)
    assert rest["pair"].label is label and rest["name"] == "bee"


def test_of_plain_tensors_only_the_first_is_an_image():
    image, other = v2.RandomVerticalFlip(1)(TENSOR, TENSOR)
    assert engine.equal(image, TENSOR.flip(1)) and other is TENSOR


def test_an_image_keeps_its_mark_through_copies_and_transforms_only():
    image = tv_tensors.Image(source := TENSOR.clone().requires_grad_())
    kept = [image.to(engine.float64), image.clone(), image.detach(), v2.functional.hflip(image),
            copy.deepcopy(image.detach()), tv_tensors.Image(PHOTO)]  # fmt: skip
    assert {type(each) for each in kept} == {tv_tensors.Image}
    assert {type(image * 2), type(image[0]), type(v2.ToPureTensor()(image))} == {engine.Tensor}
    kept[0].sum().backward()
    assert engine.equal(source.grad, engine.ones(3, 12, 18))


def test_conversions_of_the_second_version_take_only_what_they_can_convert():
    assert v2.ToPILImage()(PHOTO) is PHOTO and v2.Identity()(PHOTO) is PHOTO
    assert v2.ToTensor()(TENSOR) is TENSOR and v2.PILToTensor()(TENSOR) is TENSOR
    assert v2.ToPILImage()(v2.PILToTensor()(PHOTO), 3) == (PHOTO, 3)
    assert v2.Lambda(str, int)(3, 0.5) == ("3", 0.5)
    by_type = v2.ToDtype({tv_tensors.Image: engine.float64, "others": None}, scale=True)
    assert by_type(v2.ToImage()(PHOTO))[:, 0, 0].tolist() == pytest.approx(PIXELS[0, 0] / 255)
    assert by_type(TENSOR) is TENSOR


def test_a_transform_of_ones_own_draws_once_for_a_sample():
    class Shift(v2.Transform):
        def make_params(self, flat_inputs):
            return {"by": len(flat_inputs)}

        def transform(self, inpt, params):
            return inpt + params["by"]

    black = tv_tensors.Image([[0]])
    assert [part.item() for part in Shift()(black, black, engine.tensor(7))] == [2, 2, 7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("transforms.Resize(4)(PIXELS)", "Resize needs a PIL image or a tensor but got ndarray"),
        ("transforms.RandomCrop(13)(PHOTO)", r"cannot cut \(13, 13\) out of .* \(12, 18\)"),
        ("v2.RandomCrop(2)(PHOTO, PHOTO.resize((4, 4)))", "must have one size"),
        ("transforms.RandomHorizontalFlip(2)", "from 0 to 1"),
        ("transforms.RandomRotation(-5)", "degrees must be"),
        ("transforms.RandomAffine(0, translate=(4, 4))", "two fractions"),
        ("transforms.ColorJitter(hue=0.6)", "-0.5 to 0.5"),
        ("transforms.RandomErasing(value='noise')", "numbers or 'random'"),
        ("v2.ToDtype('float32')", "needs a dtype"),
        ("tv_tensors.Mask", "only images"),
        ("tv_tensors.BoundingBoxes", "only images"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        eval(call)
