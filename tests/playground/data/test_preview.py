"""The preview of a few images or lines of text."""

from dataclasses import replace

import pytest
from PIL import Image

from playground.data import ImageSource, Plane, TextSource, cache
from playground.data.preview import SamplePreview, preview_samples


@pytest.fixture(autouse=True)
def cache_in_a_folder(tmp_path_factory):
    cache.set_folder(tmp_path_factory.mktemp("cache"))
    yield
    cache.set_folder(None)


def test_the_preview_alternates_classes_even_if_they_are_stored_in_order(tmp_path):
    for part, count in (("train", 20), ("test", 1)):
        for name in ("blue", "red"):
            (folder := tmp_path / part / name).mkdir(parents=True)
            for n in range(count):
                Image.new("RGB", (8, 8), name).save(folder / f"{n}.png")
    images = preview_samples(ImageSource(path=str(tmp_path)).fit()).images
    result = [(image.label, image.pixels[:, 0, 0].tolist()) for image in images]
    assert result == [("blue", [0, 0, 255]), ("red", [255, 0, 0])] * 6


def test_a_text_is_cut_between_characters(tmp_path):
    (tmp_path / "a.txt").write_text("a" + "語" * 500, "utf-8")
    assert preview_samples(TextSource.read(tmp_path / "a.txt", None)).text == "a" + "語" * 119 + "…"


def test_the_preview_is_empty_for_missing_corrupt_or_other_data(tmp_path):
    (tmp_path / "a.txt").write_text("ab" * 60)
    text = TextSource.read(tmp_path / "a.txt", None)
    assert preview_samples(text).text == "ab" * 60 + "…"
    unusable = "", "0" * 64, cache.put_bytes(b"no arrays")
    others = (
        Plane(),
        ImageSource(cache_key=text.cache_key),
        *(replace(text, cache_key=x) for x in unusable),
    )
    assert [*map(preview_samples, others)] == [SamplePreview()] * 5
