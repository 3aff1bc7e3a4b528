"""The built-in data sets."""

import numpy as np
import pytest

from playground.data import BUILT_IN, FashionMnist, Mnist, RandomImage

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
