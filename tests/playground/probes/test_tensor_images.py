"""Tensors as small images and histograms."""

from math import inf, nan, prod

import numpy as np
import pytest

import engine
from playground.probes import tensor_images


def summarize(array):
    return tensor_images.summarize_parameter(engine.from_numpy(array))


def thumbnail(array):
    return tensor_images.thumbnail(engine.from_numpy(array))


@pytest.mark.parametrize(
    "shape", [(1,), (7,), (120, 400), (6, 1, 5, 5), (16, 6, 5, 5), (1, 1, 1, 1)]
)
def test_a_parameter_shows_every_value_once(shape):
    image = summarize(np.arange(prod(shape), dtype="float32").reshape(shape)).image
    cells = image.index >= 0
    assert image.is_complete
    assert sorted(image.index[cells]) == list(range(prod(shape)))
    assert (image.values[cells] == image.index[cells]).all()


def test_kernels_are_tiles_with_a_row_for_each_filter():
    index = summarize(np.zeros((2, 2, 1, 2))).image.index
    assert index.tolist() == [[0, 1, -1, 2, 3], [-1] * 5, [4, 5, -1, 6, 7]]


@pytest.mark.parametrize("shape", [(2000, 1500), (512, 512, 3, 3), (2, 1, 255, 255)])
def test_a_large_parameter_is_sampled_and_says_so(shape):
    view = summarize(np.ones(shape, "float32"))
    assert not view.image.is_complete
    assert view.image.index.size <= 256 * 512
    assert view.histogram.counts.sum() == prod(shape)


@pytest.mark.parametrize(
    ("values", "bins", "non_finite"),
    [
        ([0, 0], {15: 2}, 0),
        ([1e8, 1e8], {30: 2}, 0),
        ([1, 1.0000001], {30: 2}, 0),
        ([-3e38, 0, 3e38], {0: 1, 15: 1, 30: 1}, 0),
        ([1, nan, inf], {30: 1}, 2),
        ([nan, nan], {}, 2),
    ],
)
def test_histograms_of_extreme_values_are_right(values, bins, non_finite):
    histogram = summarize(np.array(values, "float32")).histogram
    assert {i: count for i, count in enumerate(histogram.counts) if count} == bins
    assert histogram.non_finite == non_finite


def test_a_thumbnail_shows_the_first_six_maps():
    image = thumbnail(np.arange(8.0).repeat(4).reshape(8, 2, 2))
    assert image.values[::3, ::3].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert image.limit == 7
