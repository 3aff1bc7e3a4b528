import io
import math
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import engine
from engine import nn
from engine.utils.tensorboard import SummaryWriter
from engine.utils.tensorboard.events import crc32c
from tests.engine.event_files import read_embeddings, read_events, read_values


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "a/b/logs"


@pytest.fixture
def writer(logs):
    return SummaryWriter(logs)


def pixels(value):
    picture = np.array(Image.open(io.BytesIO(value.image.encoded_image_string)))
    assert picture.shape == (value.image.height, value.image.width, value.image.colorspace)
    return picture


@pytest.mark.parametrize(
    ("data", "expected"),
    [  # The check value of CRC-32C, and the examples in RFC 3720, B.4.
        (b"123456789", 0xE3069283),
        (bytes(32), 0x8A9136AA),
        (b"\xff" * 32, 0x62A8AB43),
        (bytes(range(32)), 0x46DD794E),
        (bytes(range(31, -1, -1)), 0x113FDB5C),
    ],
)
def test_crc32c_gives_the_published_values(data, expected):
    assert crc32c(data) == expected


def test_scalars_keep_their_tag_step_and_time(writer, logs):
    writer.add_scalar("Loss/é", engine.tensor([0.5], requires_grad=True), engine.tensor(300), 7.25)
    writer.add_scalar("diverged", 1e300, -1, 8)
    writer.add_scalar("single", np.float64(0.25), new_style=True)
    writer.add_scalar("double", 0.1, new_style=True, double_precision=True)
    assert [(x.step, x.wall_time) for x in read_events(logs)[:2]] == [(300, 7.25), (-1, 8)]
    loss, diverged, single, double = read_values(logs)
    assert (loss.tag, loss.simple_value, diverged.simple_value) == ("Loss/é", 0.5, math.inf)
    assert (single.tensor.dtype, single.tensor.float_val) == (1, [0.25])
    assert (double.tensor.dtype, double.tensor.double_val) == (2, [0.1])
    assert double.metadata.plugin_data.plugin_name == "scalars"


def test_each_of_several_scalars_is_a_run(writer, logs):
    writer.add_scalars("Loss/all (%)", {"train": 1, "test/a": 2}, 3)
    for run, number in ("Loss_all (%)_train", 1), ("Loss_all (%)_test/a", 2):
        assert [(x.tag, x.simple_value) for x in read_values(logs / run)] == [
            ("Loss/all (%)", number)
        ]


def test_the_default_folder_is_named_by_date_and_host_and_stays_put(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SummaryWriter(comment="_lr") as writer:
        monkeypatch.chdir("runs")
        writer.add_scalar("x", 1)
    pattern = rf"runs/\w+\d\d_\d\d-\d\d-\d\d_{re.escape(platform.node())}_lr"
    assert re.fullmatch(pattern, Path(writer.get_logdir()).as_posix())
    assert len(read_values(tmp_path / writer.get_logdir())) == 1


def test_logging_goes_on_after_closing_and_after_the_folder_is_deleted(logs):
    writer = SummaryWriter(logs, purge_step=5, filename_suffix=".mine")
    writer.close()
    writer.add_scalar("x", 1, 6)
    assert [(x.step, x.session_log.status) for x in read_events(logs)] == [(5, 1), (6, 0)]
    assert len(list(logs.glob("*.mine"))) == 2
    shutil.rmtree(logs)
    writer.flush()
    writer.add_scalar("x", 2)
    assert [x.simple_value for x in read_values(logs)] == [2]


def test_the_writer_loads_lazily_needs_no_protobuf_and_loses_nothing_in_a_crash(logs):
    script = """if True:
        import os, sys, engine
        assert not {"engine.utils.tensorboard", "engine.autograd.profiler"} & set(sys.modules)
        engine.utils.tensorboard.SummaryWriter(sys.argv[1]).add_scalar("x", 4)
        os._exit(len({"google.protobuf", "tensorboard", "PIL"} & set(sys.modules)))
    """
    root = Path(engine.__file__).parents[1]
    subprocess.run([sys.executable, "-c", script, logs], check=True, cwd=root)
    assert [x.simple_value for x in read_values(logs)] == [4]


def test_text_is_a_string_tensor_for_the_text_dashboard(writer, logs):
    writer.add_text("note", "é\n" * 100)
    (value,) = read_values(logs)
    assert (value.tag, value.metadata.plugin_data.plugin_name) == ("note/text_summary", "text")
    assert (value.tensor.dtype, [x.size for x in value.tensor.tensor_shape.dim]) == (7, [1])
    assert value.tensor.string_val == [("é\n" * 100).encode()]


def test_a_histogram_keeps_the_bins_in_use_and_one_before(writer, logs):
    values = engine.tensor([2.5, 2.5, 4.5])
    writer.add_histogram("given", values, bins=range(8))
    writer.add_histogram("merged", values, bins=range(8), max_bins=3)
    writer.add_histogram("default", engine.ones(2, 2))
    given, merged, default = (value.histo for value in read_values(logs))
    assert (given.min, given.max, given.num, given.sum) == (2.5, 4.5, 3, 9.5)
    assert given.sum_squares == 32.75
    assert (given.bucket_limit, given.bucket) == ([2, 3, 4, 5], [0, 2, 0, 1])
    assert (merged.bucket_limit, merged.bucket) == ([2, 4, 6], [0, 2, 1])
    assert list(default.bucket_limit) == pytest.approx([1e-12 * 1.1**289, 1e-12 * 1.1**290])
    assert default.bucket == [0, 4]


def test_images_are_scaled_clipped_and_tiled(writer, logs):
    colour = np.arange(24, dtype=np.uint8).reshape(3, 2, 4)
    writer.add_image("grey", engine.tensor([[-1, 0.5, 2, math.nan]]), dataformats="HW")
    writer.add_image("colour", colour)
    writer.add_images("batch", engine.arange(1, 10).to(engine.uint8).view(9, 1, 1, 1))
    grey, coloured, batch = map(pixels, read_values(logs))
    assert grey.tolist() == [[[level] * 3 for level in (0, 127, 255, 0)]]
    assert coloured.tolist() == colour.transpose(1, 2, 0).tolist()
    assert batch[:, :, 1].tolist() == [[1, 2, 3, 4, 5, 6, 7, 8], [9, 0, 0, 0, 0, 0, 0, 0]]


def test_figures_are_drawn_side_by_side_and_closed(writer, logs, monkeypatch):
    def canvas(figure):
        drawn = np.zeros((1, 1, 4), np.uint8)
        return SimpleNamespace(draw=lambda: drawn.fill(figure), buffer_rgba=lambda: drawn.data)

    closed = []
    agg, pyplot = SimpleNamespace(FigureCanvasAgg=canvas), SimpleNamespace(close=closed.append)
    monkeypatch.setitem(sys.modules, "matplotlib.backends.backend_agg", agg)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", pyplot)
    writer.add_figure("two", [1, 2])
    writer.add_figure("one", 3, close=False)
    assert [pixels(x).tolist() for x in read_values(logs)] == [[[[1] * 3, [2] * 3]], [[[3] * 3]]]
    assert closed == [1, 2]


def test_an_embedding_has_vectors_labels_and_a_sprite(writer, logs):
    vectors = engine.tensor([[0.5, 1], [2, 3], [4, 5]], requires_grad=True)
    pictures = engine.tensor([10, 20, 30], dtype=engine.uint8).view(3, 1, 1, 1).expand(3, 1, 1, 2)
    writer.add_embedding(vectors * 0, global_step=7)
    writer.add_embedding(vectors, [(1, 2), (3, 4), (5, 6)], pictures, 7, metadata_header=["a", "b"])
    writer.add_embedding(vectors > 2, [["x"], ["y"], ["z"]], metadata_header=["only"])
    first, second = read_embeddings(logs)
    assert (first.tensor_name, second.tensor_name) == ("default:00007", "default:00000")
    assert np.loadtxt(logs / first.tensor_path).tolist() == vectors.tolist()
    assert np.loadtxt(logs / second.tensor_path).tolist() == [[0, 0], [0, 1], [1, 1]]
    assert (logs / first.metadata_path).read_text() == "a\tb\n1\t2\n3\t4\n5\t6\n"
    assert (logs / second.metadata_path).read_text() == "x\ny\nz\n"
    assert first.sprite.single_image_dim == [2, 1]
    sprite = np.array(Image.open(logs / first.sprite.image_path))
    assert sprite[:, :, 0].tolist() == [[10, 10, 20, 20], [30, 30, 0, 0]]


def test_each_label_fills_one_cell(writer, logs):
    writer.add_embedding(np.eye(5), ["a\tb", "\r\n", " ", "", 'é"'])
    lines = (logs / read_embeddings(logs)[0].metadata_path).read_text("utf-8").splitlines()
    assert lines == [r"a\tb", r"\r\n", "' '", "''", 'é"']


@pytest.mark.parametrize("tag", ["..", "../../x", "a/../../..", "..\\..", ".", "", 'é" }\n\0\\'])
def test_any_tag_stays_text_and_inside_the_folder(tag, writer, logs, tmp_path):
    writer.add_embedding(np.eye(2), tag=tag)
    writer.add_scalars(tag, {tag: 1, f"/{tag}": 2})
    (embedding,) = read_embeddings(logs)
    assert embedding.tensor_name == f"{tag}:00000"
    assert (logs / embedding.tensor_path).resolve().is_relative_to(logs / "00000")
    assert {x for x in tmp_path.rglob("*") if not x.is_relative_to(logs)} == set(logs.parents[:2])
    runs = [x for x in logs.rglob("*") if x.is_dir()]
    found = sorted((x.tag, x.simple_value) for run in runs for x in read_values(run))
    assert found == [(tag, 1), (tag, 2)]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("add_scalar", ("x", engine.ones(2)), "one number"),
        ("add_scalar", ("x", "1"), "a number but got str"),
        ("add_scalar", (1, 1), "tag must be a string"),
        ("add_text", ("x", 1), "needs a string"),
        ("add_histogram", ("x", [math.nan]), "0 of 1"),
        ("add_image", ("x", engine.ones(8, 8)), "layout CHW"),
        ("add_image", ("x", engine.ones(8, 8, 3)), "1 to 4 channels"),
        ("add_image", ("x", engine.ones(8, 8), 0, 0, "HH"), "dataformats must"),
        ("add_embedding", (engine.ones(2),), "a matrix"),
        ("add_embedding", (engine.ones(2, 2), ["a"]), "1 items for 2 vectors"),
        ("add_embedding", (engine.ones(1, 2), [["a"]], None, 0, "x", ["p", "q"]), "2 labels"),
        ("add_graph", (nn.ReLU(),), "example input"),
    ],
)
def test_a_bad_call_is_explained_and_writes_nothing(method, arguments, message, writer, logs):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(writer, method)(*arguments)
    assert (read_events(logs), len(list(logs.iterdir()))) == ([], 1)


def formulas(logs):
    """Each output of the logged graph as a nested call, and the graph's nodes by name."""
    (event,) = read_events(logs)
    nodes = {node.name: node for node in event.graph_def.node}
    assert len(nodes) == len(event.graph_def.node)

    def formula(node):
        inputs = ", ".join(formula(nodes[name]) for name in node.input)
        return f"{node.op}({inputs})" if inputs else node.name.rpartition("/")[2]

    return [formula(nodes[x.input[0]]) for x in nodes.values() if x.op == "output"], nodes


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 3), nn.Dropout(), nn.Tanh())

    def forward(self, x):
        x.exp()
        y = self.body(x).neg()
        y += x
        return y


@pytest.mark.parametrize("trainable", [True, False])
def test_a_graph_follows_the_data_through_modules_and_writes(trainable, writer, logs, capsys):
    model = Residual().requires_grad_(trainable)
    model.body[0].eval()
    with engine.no_grad():
        writer.add_graph(model, engine.ones(2, 3), verbose=True)
    outputs, nodes = formulas(logs)
    # An in-place op runs on a clone, so that its derivative can still read the old values.
    assert outputs == ["add(clone(neg(tanh(linear(input, weight, bias)))), input)"]
    assert "exp" not in {node.op for node in nodes.values()}
    (attribute,) = nodes["Residual/Sequential[body]/Linear[0]/linear"].attr
    assert attribute.key == "_output_shapes"
    assert [dim.size for dim in attribute.value.list.shape[0].dim] == [2, 3]
    assert "Residual/neg: (2, 3) = neg(" in capsys.readouterr().out
    assert [module.training for module in model.modules()] == [True, True, False, True, True]
    assert not any(module._registered_hooks for module in model.modules())


def test_a_graph_shows_integers_buffers_functions_and_partial_writes(writer, logs):
    class Double(engine.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)

    class Model(nn.Module):
        def forward(self, x, ids):
            y = engine.zeros(2, 2)
            y[0] = x.sin()
            return {"a": Double.apply(x), "b": [ids + self.offset.view(2), y, x.detach().cos()]}

    model = Model()
    model.register_buffer("offset", engine.arange(2).add_(1))
    writer.add_graph(model, (engine.ones(2), engine.arange(2)))
    assert formulas(logs)[0] == [
        "Double(input)",
        "add(input#2, view(offset))",
        "Write(sin(input))",
        "cos(detach(input))",
    ]
