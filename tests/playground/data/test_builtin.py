"""The built-in data sets."""

import numpy as np
import pytest

from playground.data import (
    BUILT_IN,
    DigitPairs,
    DiscsAndSquares,
    FashionMnist,
    Mnist,
    RandomImage,
    SortingTask,
)
from playground.data.source import SUBSETS

IMAGE_SETS = [FashionMnist(), Mnist()]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_description_matches_the_loaded_data(name):
    source = BUILT_IN[name].fit()
    description, data = source.describe(), source.load()
    assert data.x_train.shape == (description.train_size, *description.input_shape)
    assert data.x_test.shape == (description.test_size, *description.input_shape)
    assert data.y_train.shape == (description.train_size, *description.target_shape)
    assert data.y_test.shape == (description.test_size, *description.target_shape)
    assert (
        data.y_train.dtype == data.y_test.dtype == ("int64" if description.classes else "float32")
    )


@pytest.mark.parametrize("source", IMAGE_SETS, ids=lambda source: source.kind)
class TestBundledImages:
    def test_prepared_inputs_are_standardised_float32(self, source):
        data = source.load()
        x = source.describe().prepare(data.x_train)
        assert x.dtype == np.float32
        assert x.mean(dtype=np.float64) == pytest.approx(0, abs=1e-4)
        assert x.std(dtype=np.float64) == pytest.approx(1, abs=1e-4)

    def test_the_classes_are_balanced_in_both_subsets(self, source):
        data = source.load()
        for labels in (data.y_train, data.y_test):
            assert np.bincount(labels) / len(labels) == pytest.approx([0.1] * 10, abs=0.02)

    def test_no_test_image_is_also_a_training_image(self, source):
        data = source.load()
        assert not {x.tobytes() for x in data.x_train} & {x.tobytes() for x in data.x_test}

    def test_labels_belong_to_their_images(self, source):
        data = source.load()
        means = np.stack([data.x_train[data.y_train == k].mean(axis=0) for k in range(10)])
        nearest = ((data.x_test[:, None] - means) ** 2).sum(axis=(2, 3, 4)).argmin(axis=1)
        assert (nearest == data.y_test).mean() > 0.6


def test_fashion_mnist_starts_as_the_published_set_does():
    data, classes = FashionMnist().load(), FashionMnist().describe().classes
    assert data.y_train[:5].tolist() == [9, 0, 0, 3, 0]
    assert [classes[k] for k in data.y_test[:3]] == ["Ankle boot", "Pullover", "Trouser"]


def test_licences_name_their_holders():
    assert "2017 Zalando SE" in FashionMnist().licence()
    assert "LeCun" in Mnist().licence()


def test_the_random_image_is_deterministic_and_has_targets_0_to_9():
    first, second = RandomImage().load(), RandomImage().load()
    np.testing.assert_array_equal(first.x_train, second.x_train)
    assert first.y_train.tolist() == [list(range(10))]


def test_digit_pairs_are_labelled_rightly_and_subsets_share_no_image():
    mnist, data = Mnist().load(), DigitPairs(size=500, validating=True).load()
    images, labels = [*mnist.x_train, *mnist.x_test], [*mnist.y_train, *mnist.y_test]
    digit = {image.tobytes(): label for image, label in zip(images, labels, strict=True)}
    seen = set()
    for name in SUBSETS:
        subset = data.subset(name)
        pairs = [(a.tobytes(), b.tobytes()) for a, b in zip(subset["x"], subset["x2"], strict=True)]
        assert [digit[a] == digit[b] for a, b in pairs] == subset["y"].tolist()
        assert subset["y"].mean() == 0.5 and all(a != b for a, b in pairs)
        used = {image for pair in pairs for image in pair}
        assert seen.isdisjoint(used)
        seen |= used


def test_the_ring_has_eight_equal_modes_at_the_angles_that_name_them():
    ring = BUILT_IN["ring"]
    points = ring.points()
    for label, name in enumerate(ring.classes):
        mode, angle = points.coordinates[points.values == label], np.radians(int(name[:-1]))
        assert len(mode) == 500
        assert mode.mean(0) == pytest.approx([1.4 * np.cos(angle), 1.4 * np.sin(angle)], abs=0.02)
        assert mode.std(0) == pytest.approx([0.1, 0.1], abs=0.015)
    assert len(ring.classes) == 8


def test_the_targets_of_sorting_are_its_inputs_in_order():
    data = SortingTask(size=200).load()
    for x, y in ((data.x_train, data.y_train), (data.x_test, data.y_test)):
        assert y.tolist() == [sorted(row) for row in x.tolist()] != x.tolist()


def test_the_masks_of_shapes_match_their_images():
    data = DiscsAndSquares(size=200, noise=0).load()
    images, masks = data.x_train[:, 0], data.y_train
    np.testing.assert_array_equal(images > 100, masks > 0)
    filled = {1: [], 2: []}
    for image, mask in zip(images, masks, strict=True):
        shapes = [np.argwhere(image == shade) for shade in np.unique(image)[1:]]
        boxes = [(pixels.min(0), pixels.max(0) + 1) for pixels in shapes]
        if len(boxes) == 2 and ((boxes[0][1] < boxes[1][0]) | (boxes[1][1] < boxes[0][0])).any():
            for pixels, (low, high) in zip(shapes, boxes, strict=True):
                (label,) = set(mask[tuple(pixels.T)])
                filled[label].append(len(pixels) / np.prod(high - low))
    assert set(filled[2]) == {1} and max(filled[1]) < 1
    assert np.mean(filled[1]) == pytest.approx(np.pi / 4, abs=0.05)
    assert not {x.tobytes() for x in data.x_train} & {x.tobytes() for x in data.x_test}
