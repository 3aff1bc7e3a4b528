"""Images with the size, channels and normalization that given weights expect."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

from playground import layers as L
from playground.data import ImageSource, Mnist, Plane
from playground.data.preparation import prepared_like, unprepared
from playground.errors import UserError
from playground.model.document import Document
from playground.probes.inputs import preview_input
from playground.probes.sample import PredictionProbe
from playground.project import codec
from playground.training.records import InputFile
from playground.training.trainer import Trainer
from tests.playground.data.test_images import make_folder
from tests.playground.documents import chain, network
from tests.playground.interop.test_verification import assert_verifies
from tests.playground.probing import probe_result

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CLASSIFIER = chain(L.Input(), L.Conv2d(2, 3), L.Flatten(), L.Linear(2), L.CrossEntropyLoss())


@pytest.fixture
def images(tmp_path):
    path = str(make_folder(tmp_path / "pets"))
    return ImageSource(6, 8, "colour", "ImageNet", path=path).fit()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"pixels": "ImageNet"}, (0.2 - MEAN) / STD),
        ({"pixels": "ImageNet", "channels": "grey"}, [(0.2 - 0.449) / 0.226]),
        ({"pixels": "custom"}, [-0.6] * 3),
        ({"pixels": "custom", "pixel_mean": "0.1, .2 0.3", "pixel_std": "2"}, [0.05, 0, -0.05]),
    ],
)
def test_each_channel_is_normalized_on_a_scale_of_0_to_1(settings, expected):
    data = replace(Mnist(4, channels="colour"), **settings).describe()
    prepared = data.prepare(np.full((1, *data.input_shape), 51, np.uint8))
    assert prepared.dtype == np.float32
    np.testing.assert_allclose(prepared[0, :, 0, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pixel_std": "0.2, 0, 0.2"}, "must be above 0"),
        ({"pixel_mean": "123.7, 116.3, 103.5"}, "Divide it and the deviation by 255"),
        ({"pixel_mean": "0.5, 0.5"}, "one number, or three"),
    ],
)
def test_an_impossible_normalization_is_explained(settings, message):
    with pytest.raises(UserError, match=message):
        Mnist(**settings)


def test_built_in_images_can_be_resized_and_coloured():
    own, changed = Mnist().load(), Mnist(14, channels="colour").load()
    assert changed.x_test.shape == (1000, 3, 14, 14)
    halved = own.x_test.reshape(-1, 1, 14, 2, 14, 2).mean((3, 5))
    assert np.abs(changed.x_test - halved).mean() < 5


def test_a_prediction_and_its_preview_use_the_same_preparation(images, tmp_path):
    Image.new("RGB", (30, 20), colour := (200, 100, 50)).save(path := tmp_path / "new.png")
    trainer = Trainer(Document(CLASSIFIER, data=images))
    x = np.ones((1, 3, 6, 8), np.float32)
    x *= ((np.array(colour) / 255 - MEAN) / STD)[:, None, None]
    odds = np.exp(trainer.runtime.predict(x)[0])
    prediction = probe_result(trainer, PredictionProbe(InputFile(path)))
    np.testing.assert_allclose(prediction.values, odds / odds.sum(), atol=1e-5)
    assert (preview_input(trainer, x[0]).image == colour).all()


def test_exports_prepare_images_as_the_app_does(images, tmp_path):
    assert_verifies(Document(CLASSIFIER, data=images), tmp_path / "out")
    entries = {x.key: x.value for x in onnx.load(tmp_path / "out" / "model.onnx").metadata_props}
    scale = json.loads(entries["input"])
    np.testing.assert_allclose([scale["mean"], scale["std"]], [255 * MEAN, 255 * STD])


def test_an_exported_sampler_undoes_the_normalization_of_each_channel(images, tmp_path):
    graph = network(
        x=L.Input(), encode=L.Conv2d(2, 1), decode=L.Conv2d(3, 1), loss=L.MSELoss(target="input"),
        generate=(L.Generate(), "decode", "encode"),
    )  # fmt: skip
    assert_verifies(Document(graph, data=images), tmp_path / "out", targets=["engine"])


def test_new_images_take_the_preparation_of_the_old(images):
    digits = prepared_like(Mnist(), images)
    assert digits == Mnist(6, 8, "colour", "ImageNet")
    assert codec.decode(codec.encode(Document(data=digits), None)).data == digits
    assert unprepared(digits) == prepared_like(Mnist(), Plane()) == Mnist()
