"""Further arrays and masks in .npz files, and the fields of new samples."""

import json
import zipfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from playground import layers as L
from playground.api.project import Project
from playground.data import ArraySource, DigitPairs, DiscsAndSquares, FashionMnist, cache
from playground.data.new_samples import read_fields, read_inputs
from playground.data.source import SUBSETS
from playground.errors import UserError
from playground.model import edits
from playground.model.optimizers import SGD
from playground.model.presets.starter import adapt_to_data, make_starter
from playground.project import codec, open_project
from playground.training.work import run_to_end
from tests.playground.documents import id_of
from tests.playground.general_cases import document
from tests.playground.pytorch_reference import trained

pytestmark = pytest.mark.usefixtures("app")

ROW = np.arange(60)
LABELS = ROW % 2
SITES = np.array(["north", "east", "south"])[ROW % 3]
IMAGES = np.random.default_rng(0).integers(0, 256, (60, 6, 10, 3), np.uint8)
IMAGES[:, 0, 0, 0] = ROW
MASKS = (IMAGES[..., 1] > 200).astype(np.int64)


def write(name="a.npz", **arrays):
    np.savez(name, **arrays)
    return Path(name)


def read(**arrays):
    return ArraySource.read(write(**arrays)).fit()


def subsets(source):
    """Yield each subset's fields, and its rows in the file, which the first pixel of x holds."""
    data = source.load()
    for name in SUBSETS:
        yield data.subset(name), data.subset(name)["x"][:, 0, 0, 0]


def test_further_arrays_follow_their_samples_and_are_scaled_on_training_rows():
    size = np.column_stack([ROW**2, -0.5 * ROW])
    source = read(x=IMAGES, y=LABELS, Site=SITES, grade=ROW % 4 * 10, size=size, x2=IMAGES // 2)
    fields = source.describe().fields
    assert {name: (field.shape, field.labels) for name, field in list(fields.items())[2:]} == {
        "grade": ((), ("0", "10", "20", "30")),
        "site": ((), ("east", "north", "south")),
        "size": ((2,), ()),
        "x2": ((3, 6, 10), ()),
    }
    train_rows = next(subsets(source))[1]
    for arrays, rows in subsets(source):
        assert [fields["site"].labels[id] for id in arrays["site"]] == SITES[rows].tolist()
        assert arrays["grade"].tolist() == (rows % 4).tolist()
        scaled = (size[rows] - size[train_rows].mean(0)) / size[train_rows].std(0)
        np.testing.assert_allclose(fields["size"].prepare(arrays["size"]), scaled, atol=1e-5)
        np.testing.assert_array_equal(arrays["x2"], IMAGES[rows].transpose(0, 3, 1, 2) // 2)
    assert fields["x2"].mean == pytest.approx((IMAGES[train_rows] // 2).mean(), abs=0.006)


def test_further_arrays_change_neither_the_split_nor_the_key_of_plain_data():
    x = np.arange(120.0).reshape(40, 3)
    plain = read(x=x, y=LABELS[:40])
    assert plain.cache_key == "4e3b9bf7992cde66202257a21a0520a28781ceb18f9760c2b940795eb06a7727"
    assert read(x=x, y=LABELS[:40], names=["a", "b"]).cache_key == plain.cache_key
    more = read(x=x, y=LABELS[:40], age=ROW[:40])
    assert more.describe().fields["age"].shape == (1,)
    np.testing.assert_array_equal(more.load().x_test, plain.load().x_test)


def test_further_arrays_may_come_in_subsets():
    parts = {"train": slice(40), "test": slice(40, 52), "val": slice(52, 60)}
    arrays = {f"x_{k}": IMAGES[v] for k, v in parts.items()}
    arrays |= {f"y_{k}": LABELS[v] for k, v in parts.items()}
    arrays |= {f"{k}_site": SITES[v] for k, v in parts.items()}
    source = read(**arrays, weight_train=ROW[:40])
    assert [field.name for field in source.describe().extra_fields] == ["site"]
    assert "weight_train. A field needs one entry for each sample, in an array" in source.notes[0]
    for (arrays, rows), part in zip(subsets(source), parts.values(), strict=True):
        assert sorted(rows) == ROW[part].tolist()
        assert arrays["site"].tolist() == [[1, 0, 2][row % 3] for row in rows]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array(["cat", "dog"]), "does not have one entry for each sample"),
        (np.array(3), "does not have one entry for each sample"),
        (np.array({"lr": 1}), "Python objects"),
        (np.array([f"{n}.png" for n in ROW]), "at most 30 values"),
        (np.full(60, np.nan), "NaN"),
        (ROW.astype("datetime64[D]"), "must be numbers"),
        (np.zeros((60, 0)), "must be numbers"),
    ],
)
def test_an_array_that_cannot_be_a_field_is_named_and_left_out(array, cause):
    source = read(x=IMAGES, y=LABELS, other=array)
    (remark,) = source.remarks()
    assert remark.startswith("Left out the array other. ") and cause in remark
    assert source.describe().extra_fields == ()


def test_an_array_that_no_input_could_name_is_left_out():
    source = read(x=IMAGES, y=LABELS, **{"age, years": ROW})
    assert source.describe().extra_fields == () and "without commas" in source.remarks()[0]


def saved_bytes(project):
    project.save(Path("p.playground"))
    with zipfile.ZipFile("p.playground") as archive:
        return b"".join(map(archive.read, archive.namelist()))


def reading_the_site():
    clinic = np.array(["cancer", "births"])[ROW % 2]
    source = read(x=IMAGES, y=LABELS, site=SITES, clinic=clinic, patients=[f"Ann {n}" for n in ROW])
    return document(
        source,
        input=L.Input(),
        flat=L.Flatten(),
        fc=L.Linear(2),
        place=L.Input("site"),
        embed=L.Embedding(2),
        add=(L.Add(), "fc", "embed"),
        loss=L.CrossEntropyLoss(),
    )


def rewinds_to(step, expected):
    project = Project.open("p.playground")
    run_to_end(project.seek(step))
    np.testing.assert_equal(project.session.trainer.runtime.weights(), expected)
    return project


def test_a_project_holds_only_the_fields_that_an_input_picks():
    project = Project.new(reading_the_site())
    project.train(3)
    content = saved_bytes(project)
    assert b"north" in content
    assert not any(text in content for text in (b"clinic", b"cancer", b"Ann ", b"patients"))
    assert "clinic" in project.plan.data.fields
    data = rewinds_to(2, trained(reading_the_site(), 2).runtime.weights()).plan.document.data
    assert "choose the file again" in data.remarks()[-1]
    for arrays, rows in subsets(data):
        assert arrays["site"].tolist() == [[1, 0, 2][row % 3] for row in rows]
    again = ArraySource.read(Path("a.npz")).aligned_with(data).fit()
    assert [field.name for field in again.describe().extra_fields] == ["clinic", "site"]
    assert not any("choose the file again" in remark for remark in again.remarks())


def test_a_field_leaves_the_file_with_its_input_and_the_later_steps_still_rewind():
    project = Project.new(start := reading_the_site())
    project.train(2)
    gone = [id_of(start, name) for name in ("place", "embed", "add")]
    graph = edits.remove(start.graph, gone)
    fc, loss = (graph.by_id[id_of(start, name)] for name in ("fc", "loss"))
    project.edit(replace(start, graph=edits.connect(graph, fc.output_port, loss.input_port)))
    project.train(1)
    expected = deepcopy(project.session.trainer.runtime.weights())
    project.train(2)
    assert b"north" not in saved_bytes(project)
    rewinds_to(3, expected)


def test_an_input_that_never_fed_a_loss_costs_no_history():
    start = reading_the_site()
    project = Project.new(replace(start, graph=edits.add(start.graph, L.Input("clinic"))))
    project.train(2)
    project.edit(replace(project.plan.document, optimizer=SGD(0.1)))
    project.train(1)
    assert b"cancer" in saved_bytes(project)
    project.edit(replace(project.plan.document, graph=start.graph))
    assert b"cancer" not in saved_bytes(project)
    rewinds_to(1, trained(start, 1).runtime.weights())


def test_a_network_is_not_adapted_to_data_that_lacks_one_of_its_fields():
    siamese = open_project("siamese").document
    assert adapt_to_data(replace(siamese, data=FashionMnist())) is None


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (MASKS, ("0", "1")),
        (MASKS > 0, ("0", "1")),
        (255 * MASKS[:, None].astype(np.uint8), ("0", "255")),
        (MASKS[..., None].astype(np.float32), ("0", "1")),
        (np.eye(2)[MASKS], ("0", "1")),
    ],
)
def test_masks_are_a_segmentation_task(y, classes):
    source = read(x=IMAGES, y=y)
    data = source.describe()
    assert (data.task, data.classes, data.target_shape) == ("segmentation", classes, (6, 10))
    for arrays, rows in subsets(source):
        assert arrays["y"].dtype == np.int64
        np.testing.assert_array_equal(arrays["y"], MASKS[rows])


@pytest.mark.parametrize(("x", "channels"), [(IMAGES[..., 0], 1), (np.tile(IMAGES, 2), 6)])
def test_masks_tell_which_axes_of_the_inputs_are_the_sides(app, x, channels):
    source = read(images=x / 255, masks=MASKS)
    assert read_inputs(source, Path("a.npz")).x.shape == (60, channels, 6, 10)
    report = app("data a.npz")
    assert (report["task"], report["input_shape"]) == ("segmentation", [channels, 6, 10])
    assert report["class_fractions"] == pytest.approx({"0": 1 - MASKS.mean(), "1": MASKS.mean()})


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (MASKS[:, :5], "a mask with an image's height and width"),
        (MASKS / 3, "whole number for each pixel"),
        (IMAGES[..., 0], "2 to 64 different values, one for each class, but have 256"),
        (0 * MASKS, "but have 1"),
    ],
)
def test_unusable_masks_are_refused(y, cause):
    with pytest.raises(UserError, match=cause):
        read(x=IMAGES, y=y)


def test_masks_cannot_be_a_regression(app):
    write(x=IMAGES, y=MASKS)
    assert "classify each pixel" in app.error("data a.npz --task regression")


def test_the_advice_for_a_file_without_targets_works(app):
    write(x=IMAGES)
    assert "any labels will do: y=np.arange(len(x)) % 2" in app.error("data a.npz")
    assert read(x=IMAGES, y=np.arange(len(IMAGES)) % 2).describe().input_shape == (3, 6, 10)


def test_new_data_keeps_the_scales_and_ids_of_known_fields():
    known = read(x=IMAGES, y=LABELS, site=SITES, size=ROW / 2, gone=ROW, grade=ROW % 5, wide=ROW)
    sites = np.array(["south", "alps"])[ROW % 2]
    more = {"size": ROW + 100, "grade": ROW % 2 + 3, "wide": np.ones((60, 2)), "new": ROW}
    path = write("b.npz", x=IMAGES, y=LABELS + (ROW > 55) * 7, site=sites, **more)
    source = ArraySource.read(path).aligned_with(known).fit()
    fields, trained = source.describe().fields, next(subsets(known))[1] / 2
    assert list(fields) == ["x", "y", "grade", "new", "site", "size", "wide"]
    assert fields["site"].labels == ("east", "north", "south", "alps")
    assert fields["wide"].shape == (2,)
    for arrays, rows in subsets(source):
        assert rows.max() <= 55
        assert arrays["site"].tolist() == (2 + rows % 2).tolist()
        assert arrays["grade"].tolist() == (3 + rows % 2).tolist()
        scaled = (rows + 100.0 - trained.mean()) / trained.std()
        np.testing.assert_allclose(arrays["size"][:, 0], scaled, rtol=1e-5)
    remarks = " ".join(source.remarks())
    assert all(x in remarks for x in ("no array gone", "new labels: 'alps'", "wide has another"))


def test_new_masks_keep_the_known_classes():
    known = read(x=IMAGES, y=MASKS)
    source = ArraySource.read(write("b.npz", x=IMAGES // 2, y=255 * MASKS)).aligned_with(known)
    assert source.classes == ("0", "255") and source.frozen
    assert not ArraySource.read(write("c.npz", x=IMAGES, y=LABELS)).aligned_with(known).frozen


def test_a_project_of_format_1_keeps_its_split_when_its_file_has_further_arrays():
    known = read(x=IMAGES, y=LABELS)
    known = replace(known, legacy_split=known.split_signature(60)).fit()
    source = ArraySource.read(write(x=IMAGES, y=LABELS, site=SITES)).aligned_with(known).fit()
    assert source.describe().sizes == (48, 12, 0)
    np.testing.assert_array_equal(source.load().x_test, known.load().x_test)


def test_fields_that_do_not_match_the_cache_are_reported_as_damage():
    source = read(x=IMAGES, y=LABELS, site=SITES)
    for arrays in ({}, {"site": ROW}, {"site": np.ones((60, 2))}):
        other = read(x=IMAGES, y=LABELS, **arrays)
        with pytest.raises(UserError, match=str(cache.corrupt_data_error())):
            replace(source, cache_key=other.cache_key).load()
    stored = json.loads(codec.encode(make_starter(source)))
    stored["data"]["found"]["extras"][0]["labels"] = []
    with pytest.raises(UserError, match="site needs labels"):
        codec.decode(json.dumps(stored).encode())


def test_the_fields_of_new_samples_are_read_as_those_of_training_were():
    arrays = {"site": SITES, "grade": ROW % 4 * 10, "size": ROW**2, "x2": IMAGES // 2}
    source = read(x=IMAGES, y=ROW / 7, **arrays)
    stored, rows = next(subsets(source))
    new = {f"{name}_test": values[rows] for name, values in arrays.items()}
    path = write("new.npz", x_test=IMAGES[rows], y_test=rows / 7, **new)
    fields = read_fields(source, path, ["x", "y", *arrays])
    assert list(fields) == ["y", *arrays]
    for name, values in fields.items():
        np.testing.assert_array_equal(values, stored[name], strict=True)
    assert read_fields(source, Path("absent.csv"), ["x"]) == {}


def test_the_fields_of_built_in_data_are_read():
    digits = np.resize(IMAGES, (3, 28, 28))
    for y in ([1, 0, 1], ["same", "different", "Same"]):
        fields = read_fields(DigitPairs(), write(x=digits, x2=digits[::-1], y=y), ["x2", "y"])
        assert fields["y"].tolist() == [1, 0, 1]
        np.testing.assert_array_equal(fields["x2"], digits[::-1, None])
    masks = np.resize(ROW % 3, (2, 24, 24))
    path = write(x=masks, y=masks)
    np.testing.assert_array_equal(read_fields(DiscsAndSquares(), path, ["y"])["y"], masks)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"size": [1, 2]}, "needs an array called site, but has x, size"),
        ({"site": ["east"], "size": [1, 2]}, r"an entry of site for each input, but has \(1,\)"),
        ({"site": ["east", "west"]}, "has 'west', but the network knows only 'east', 'north'"),
        ({"site": np.ones((2, 3))}, r"site is \(3,\), but the network takes one label"),
        ({"site": SITES[:2], "size": np.ones((2, 2))}, r"\(2,\), but the network takes \(1,\)"),
        ({"site": SITES[:2], "size": [1, np.nan]}, "entries of size have NaN"),
        ({"site": SITES[:2], "size": ["1", "2"]}, "entries of size must be numbers"),
    ],
)
def test_unusable_fields_of_new_samples_are_refused(arrays, cause):
    source = read(x=IMAGES, y=LABELS, site=SITES, size=ROW)
    with pytest.raises(UserError, match=rf"Cannot read new\.npz\. .*{cause}"):
        read_fields(source, write("new.npz", x=IMAGES[:2], **arrays), ["site", "size"])


def test_fields_come_only_from_an_npz_file():
    with pytest.raises(UserError, match=r"7\.png cannot give\. Use an \.npz file .* x, x2"):
        read_fields(DigitPairs(), Path("7.png"), ["x2"])
    Path("new.npz").write_text("x,x2")
    with pytest.raises(UserError, match=r"not an \.npz file"):
        read_fields(DigitPairs(), Path("new.npz"), ["x2"])
