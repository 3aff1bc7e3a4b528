from dataclasses import replace

import pytest
from PIL import Image

from playground.data import ImageSource, Plane, TextSource, cache
from playground.data.preview import SamplePreview, preview_samples


@pytest.fixture(autouse=True)
def as_in_a_window(tmp_path_factory):
    cache.set_folder(tmp_path_factory.mktemp("holdings"))
    yield
    cache.set_folder(None)


def test_classes_take_turns_even_if_they_are_stored_one_after_another(tmp_path):
    for part, count in (("train", 20), ("test", 1)):
        for name in ("blue", "red"):
            (folder := tmp_path / part / name).mkdir(parents=True)
            for n in range(count):
                Image.new("RGB", (8, 8), name).save(folder / f"{n}.png")
    pictures = preview_samples(ImageSource(path=str(tmp_path)).fit()).images
    found = [(each.label, each.pixels[:, 0, 0].tolist()) for each in pictures]
    assert found == [("blue", [0, 0, 255]), ("red", [255, 0, 0])] * 6


def test_a_text_is_cut_between_characters(tmp_path):
    (tmp_path / "a.txt").write_text("a" + "語" * 500, "utf-8")
    assert preview_samples(TextSource.read(tmp_path / "a.txt", None)).text == "a" + "語" * 119 + "…"


def test_there_is_nothing_to_show_of_lost_damaged_or_other_data(tmp_path):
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
