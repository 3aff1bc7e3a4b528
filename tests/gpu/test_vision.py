"""Transforms give on the GPU what they give on the CPU."""

import numpy as np
import pytest

import engine
from engine.vision.transforms import v2
from engine.vision.utils import make_grid

PIXELS = np.random.default_rng(0).integers(256, size=(2, 3, 12, 18), dtype="uint8")

TRANSFORMS = [
    v2.RandomResizedCrop(7), v2.RandomCrop(9, 2, fill=(1, 0, 1)), v2.CenterCrop(15),
    v2.Pad(2, padding_mode="symmetric"), v2.RandomHorizontalFlip(1), v2.Grayscale(3),
    v2.ColorJitter(0.4, 0.4, 0.4, 0.2), v2.RandomRotation(40, "bilinear", expand=True),
    v2.RandomAffine(20, shear=9, interpolation="bilinear"), v2.GaussianBlur(3),
    v2.RandomErasing(1, value="random"), v2.Normalize([0.1, 0.2, 0.3], [0.5]), make_grid,
]  # fmt: skip


@pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda each: type(each).__name__)
def test_a_transform_leaves_its_result_on_the_gpu(gpu, transform):
    steps, results = v2.Compose([v2.ToImage(), v2.ToDtype(engine.float32, True), transform]), []
    for device in ("cpu", gpu):
        engine.manual_seed(0)
        results.append(steps(engine.tensor(PIXELS, device=device)))
    assert results[1].is_cuda
    np.testing.assert_allclose(results[1].cpu().numpy(), results[0].numpy(), atol=1e-5)
