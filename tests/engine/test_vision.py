import gzip
import hashlib
import http.server
import io
import socket
import struct
import tarfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import engine
from engine.utils.data import DataLoader, default_collate
from engine.vision.datasets import CIFAR10, MNIST, FashionMNIST
from engine.vision.download import download
from engine.vision.transforms import Compose, Lambda, Normalize, ToTensor
from engine.vision.utils import make_grid
from tests.engine.oracle import assert_same

GREY = np.random.default_rng(0).integers(256, size=(7, 28, 28), dtype="uint8")
COLOUR = np.random.default_rng(1).integers(256, size=(12, 3, 32, 32), dtype="uint8")
LABELS = np.array([9, 0, 3, 3, 1, 7, 2, 5, 4, 8, 6, 0], "uint8")


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def archive_of(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


IDX = {
    "train-images-idx3-ubyte": idx(GREY[:5]),
    "train-labels-idx1-ubyte": idx(LABELS[:5]),
    "t10k-images-idx3-ubyte": idx(GREY[5:]),
    "t10k-labels-idx1-ubyte": idx(LABELS[5:7]),
}
BATCHES = {
    f"cifar-10-batches-bin/{name}.bin": b"".join(
        LABELS[row].tobytes() + COLOUR[row].tobytes() for row in (2 * index, 2 * index + 1)
    )
    for index, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"])
}
ARCHIVE = "cifar-10-binary.tar.gz"
SERVED = {f"{name}.gz": gzip.compress(content) for name, content in IDX.items()}
SERVED[ARCHIVE] = archive_of(BATCHES | {"readme.html": b"Not needed."})
HASHES = {name: hashlib.sha256(content).hexdigest() for name, content in SERVED.items()}


def files_in(folder):
    return sorted(str(item.relative_to(folder)) for item in folder.rglob("*") if item.is_file())


@pytest.fixture(autouse=True)
def no_real_addresses(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    for kind in (MNIST, FashionMNIST, CIFAR10):
        monkeypatch.setattr(kind, "mirrors", ())
        monkeypatch.setattr(kind, "resources", [(n, HASHES[n]) for n, _ in kind.resources])


@pytest.fixture
def root(tmp_path):
    for name, content in ({f"MNIST/raw/{n}": item for n, item in IDX.items()} | BATCHES).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.fixture
def server():
    """Serves each file under /good/, and in a faulty way under other folders."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            _, behaviour, name = self.path.split("/")
            requests.append(behaviour)
            content = SERVED[name]
            self.send_response({"missing": 404, "moved": 302}.get(behaviour, 200))
            self.send_header("Location", f"/good/{name}")
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write({"short": content[:9], "wrong": content[::-1]}.get(behaviour, content))

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        base = f"http://127.0.0.1:{running.server_port}"
        yield SimpleNamespace(requests=requests, at=lambda *ways: [f"{base}/{w}/" for w in ways])
        running.shutdown()
        thread.join()


def test_mnist_has_torchvisions_attributes(root):
    train, test = MNIST(root), MNIST(str(root), train=False, target_transform=str)
    assert_same(train.data, torch.tensor(GREY[:5]))
    assert_same(train.targets, torch.tensor([9, 0, 3, 3, 1]))
    assert (len(train), len(test), train.class_to_idx["3 - three"]) == (5, 2, 3)
    assert (type(train[0][1]), test[-1][1]) == (int, "2")
    test[0][0][:] = 0
    np.testing.assert_array_equal(test[0][0], GREY[5], strict=True)
    assert "Number of datapoints: 2" in repr(test)


def test_cifar_has_torchvisions_attributes(root):
    train, test = CIFAR10(root, download=True), CIFAR10(root, False)
    np.testing.assert_array_equal(train.data, np.moveaxis(COLOUR[:10], 1, -1), strict=True)
    assert (train.targets, test.targets) == (LABELS[:10].tolist(), [6, 0])
    assert test.classes[test[0][1]] == "frog"


@pytest.mark.parametrize(
    ("kind", "images", "mean"), [(MNIST, GREY[:5, None], [0.3]), (CIFAR10, COLOUR, [0.2, 0.5, 0.6])]
)
def test_whole_batches_equal_single_samples(root, monkeypatch, kind, images, mean):
    dataset = kind(root, transform=Compose([ToTensor(), Normalize(mean, 0.25)]))
    keys = [3, 0, 3, 4]
    singly = default_collate([dataset[key] for key in keys])
    monkeypatch.setattr(engine.utils.data.dataloader, "fetch_samples", None)
    (whole,) = DataLoader(dataset, batch_sampler=[keys])
    expected = (torch.tensor(images[keys]) / 255 - torch.tensor(mean).view(-1, 1, 1)) / 0.25
    for x, y in (singly, whole):
        assert_same(x, expected, rtol=0, atol=0)
        assert_same(y, torch.tensor(LABELS[keys]).long())
        assert x.is_contiguous()


def test_a_users_changes_to_a_dataset_reach_its_batches(root):
    class Unlabelled(MNIST):
        raw_folder = str(root / "MNIST" / "raw")

        def __getitem__(self, index):
            return super().__getitem__(index)[0], -1

    def first(dataset):
        x, y = next(iter(DataLoader(dataset, 2)))
        return tuple(x.shape), y.tolist()

    threes = MNIST(root, transform=ToTensor())
    threes.data, threes.targets = threes.data[threes.targets == 3], [7, 8]
    assert first(threes) == ((2, 1, 28, 28), [7, 8])
    assert first(Unlabelled(root, transform=ToTensor())) == ((2, 1, 28, 28), [-1, -1])
    assert first(MNIST(root, True, ToTensor(), lambda y: y + 1)) == ((2, 1, 28, 28), [10, 1])
    assert first(MNIST(root, True, Compose([ToTensor(), engine.flatten]))) == ((2, 784), [9, 0])


class FakePilImage:
    """As much of a PIL image as NumPy sees."""

    def __init__(self, array):
        self.__array_interface__ = array.__array_interface__ | {"data": array.tobytes()}


def test_to_tensor_scales_only_bytes():
    pixels = np.array([[[0, 51, 255]], [[102, 0, 0]]], "uint8")
    expected = torch.tensor([[[0], [0.4]], [[0.2], [0]], [[1], [0]]])
    assert_same(ToTensor()(pixels), expected)
    assert_same(ToTensor()(FakePilImage(pixels)), expected)
    assert_same(ToTensor()(FakePilImage(np.array([[True, False]]))), torch.tensor([[[1.0, 0.0]]]))
    assert_same(ToTensor()(np.array([[7.0, 300.0]])), torch.tensor([[[7, 300]]]).double())


@pytest.mark.parametrize("inplace", [False, True])
def test_normalize_works_by_channel(inplace):
    x = engine.full((2, 1, 1), 5.0)
    y = Normalize(engine.tensor([1.0, 2.0]), np.array([2.0, 6.0]), inplace)(x)
    assert_same(y, torch.tensor([[[2]], [[0.5]]]))
    assert x.flatten().tolist() == ([2, 0.5] if inplace else [5, 5])


@pytest.mark.parametrize(
    ("transform", "image", "message"),
    [
        (ToTensor(), engine.ones(2, 2), "NumPy or PIL image but got Tensor"),
        (ToTensor(), GREY[None], r"\(1, 7, 28, 28\)"),
        (Normalize(0, 1), GREY, r"Put ToTensor\(\) before it"),
        (Normalize(0, 1), engine.ones(2, 2), r"C, H, W\) but got \(2, 2\)"),
        (Normalize([0, 0, 0], 1), engine.ones(1, 2, 2), r"3 values of mean .* \(1, 2, 2\)"),
        (Normalize(0, [1, 0]), engine.ones(2, 2, 2), "std of zero"),
    ],
)
def test_unsuitable_images_are_named(transform, image, message):
    with pytest.raises((TypeError, ValueError), match=message):
        transform(image)


@pytest.mark.parametrize("kind", [MNIST, FashionMNIST, CIFAR10])
def test_downloads_once_for_both_splits(tmp_path, server, capsys, kind):
    with pytest.raises(RuntimeError, match="Pass download=True"):
        kind(tmp_path)
    kind.mirrors = server.at("good")
    assert len(kind(tmp_path, download=True)) == (10 if kind is CIFAR10 else 5)
    assert "100%" in capsys.readouterr().err
    assert kind(tmp_path, train=False)[0][1] == (6 if kind is CIFAR10 else 7)
    kind(tmp_path, download=True)
    names = [ARCHIVE] if kind is CIFAR10 else [f"{kind.__name__}/raw/{name}.gz" for name in IDX]
    assert files_in(tmp_path) == sorted(names)
    assert len(server.requests) == len(names)


def test_faulty_mirrors_are_skipped(tmp_path, server):
    mirrors, reports = server.at("missing", "short", "wrong", "moved"), []
    download(tmp_path / ARCHIVE, mirrors, HASHES[ARCHIVE], lambda *both: reports.append(both))
    assert (tmp_path / ARCHIVE).read_bytes() == SERVED[ARCHIVE]
    assert server.requests == ["missing", "short", "wrong", "moved", "good"]
    assert reports[-1] == (len(SERVED[ARCHIVE]),) * 2


def test_a_failed_download_explains_itself_and_leaves_nothing(tmp_path, server):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        MNIST.mirrors = [f"http://127.0.0.1:{not_listening.getsockname()[1]}/", *server.at("wrong")]
        with pytest.raises(RuntimeError, match=r"(?s)refused.*SHA-256.*internet connection.*raw"):
            MNIST(tmp_path, download=True)
    assert not files_in(tmp_path)


def test_a_download_has_no_file_until_it_is_whole(tmp_path, server):
    def interrupt(done, total):
        assert not files_in(tmp_path)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download(tmp_path / ARCHIVE, server.at("good"), HASHES[ARCHIVE], interrupt)
    assert not files_in(tmp_path)


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", idx(GREY[:5])[:-1], idx(LABELS), gzip.compress(idx(GREY))[:99], idx(GREY)],
    ids=["empty", "text", "short", "labels", "short gzip", "too many"],
)
def test_a_damaged_idx_file_is_reported(root, content):
    (root / "MNIST/raw/train-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(RuntimeError, match=r"MNIST.raw.* Delete"):
        MNIST(root)


@pytest.mark.parametrize(
    "content",
    [
        b"text",
        SERVED[ARCHIVE][:-500],
        SERVED[ARCHIVE][:999] + b"changed" + SERVED[ARCHIVE][1006:],
        archive_of({}),
        archive_of({name: content[1:] for name, content in BATCHES.items()}),
    ],
    ids=["text", "short", "changed", "empty", "short records"],
)
def test_a_damaged_archive_is_reported(tmp_path, content):
    (tmp_path / ARCHIVE).write_bytes(content)
    with pytest.raises(RuntimeError, match=r"tar\.gz is damaged"):
        CIFAR10(tmp_path)


def test_lambda_makes_a_function_a_transform():
    assert Compose([Lambda(abs), Lambda(str)])(-2) == "2"
    with pytest.raises(TypeError, match="Lambda needs a function"):
        Lambda(3)


def test_a_grid_fills_rows_and_borders_each_image():
    images = engine.tensor([1.0, 2.0, 3.0], requires_grad=True).view(3, 1, 1, 1)
    grid = make_grid(images, nrow=2, padding=1, pad_value=9)
    border = [9] * 5
    assert grid.numpy().tolist() == [[border, [9, 1, 9, 2, 9], border, [9, 3, 9, 9, 9], border]] * 3
    assert make_grid(engine.ones(4, 5)).shape == (3, 4, 5)
    with pytest.raises(ValueError, match=r"make_grid .* \(4,\)"):
        make_grid(engine.ones(4))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.25, 0.5, 1]),
        ({"scale_each": True}, [0, 1, 0, 1]),
        ({"value_range": (0, 2)}, [0, 0, 0.5, 1]),
    ],
)
def test_a_grid_stretches_its_values(options, expected):
    images = [engine.tensor([[[-1.0, 0.0]]]), engine.tensor([[[1.0, 3.0]]])]
    assert make_grid(images, padding=0, normalize=True, **options)[0, 0].tolist() == expected
