import gzip
import hashlib
import io
import pickle
import socket
import struct
import tarfile

import numpy as np
import pytest
import torch
from PIL import Image

import engine
from engine.utils.data import DataLoader, default_collate
from engine.vision.datasets import CIFAR10, CIFAR100, KMNIST, MNIST, FashionMNIST
from engine.vision.download import download
from engine.vision.transforms import Compose, Normalize, ToTensor, v2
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


def text(value):
    return b"T" + struct.pack("<I", len(value)) + value


def python_2_batch(rows, key=b"labels"):
    """A pickle in the form of CIFAR's own, where text and bytes are one type."""
    labels = b"".join(b"K" + LABELS[row].tobytes() for row in rows)
    return b"".join([
        b"\x80\x02}q\x01(", text(b"data"), b"cnumpy.core.multiarray\n_reconstruct\n",
        b"cnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K", bytes([len(rows)]), b"M\x00\x0c\x86",
        b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xff",
        b"K\x00tb\x89", text(COLOUR[rows].tobytes()), b"tb", text(key), b"](", labels, b"eu.",
    ])  # fmt: skip


PICKLES = {
    name.replace("-bin", "-py").removesuffix(".bin"): python_2_batch([2 * index, 2 * index + 1])
    for index, name in enumerate(BATCHES)
} | {"cifar-10-batches-py/batches.meta": pickle.dumps({"label_names": CIFAR10.classes})}
SERVED["cifar-100-python.tar.gz"] = archive_of({
    "cifar-100-python/train": python_2_batch([0, 1, 2], b"fine_labels"),
    "cifar-100-python/test": pickle.dumps({"data": COLOUR[3:4], "fine_labels": [99]}),
    "cifar-100-python/meta": pickle.dumps({"fine_label_names": [f"kind {n}" for n in range(100)]}),
})  # fmt: skip
HASHES = {name: hashlib.sha256(content).hexdigest() for name, content in SERVED.items()}


def files_in(folder):
    return sorted(str(item.relative_to(folder)) for item in folder.rglob("*") if item.is_file())


@pytest.fixture(autouse=True)
def no_real_addresses(monkeypatch):
    for kind in (MNIST, FashionMNIST, KMNIST, CIFAR10, CIFAR100):
        monkeypatch.setattr(kind, "mirrors", ())
        monkeypatch.setattr(kind, "resources", [(n, HASHES[n]) for n, _ in kind.resources])


@pytest.fixture
def root(tmp_path):
    for name, content in ({f"MNIST/raw/{n}": item for n, item in IDX.items()} | BATCHES).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.fixture
def server(server):
    server.files.update(SERVED)
    return server


def test_mnist_has_torchvisions_attributes(root):
    train, test = MNIST(root), MNIST(str(root), train=False, target_transform=str)
    assert_same(train.data, torch.tensor(GREY[:5]))
    assert_same(train.targets, torch.tensor([9, 0, 3, 3, 1]))
    assert train.train_labels is train.targets and train.test_data is train.data
    assert (len(train), len(test), train.class_to_idx["3 - three"]) == (5, 2, 3)
    assert (type(train[0][1]), test[-1][1]) == (int, "2")
    assert (type(test[0][0]), test[0][0].mode) == (Image.Image, "L")
    test[0][0].paste(0, (0, 0, 28, 28))
    np.testing.assert_array_equal(np.array(test[0][0]), GREY[5], strict=True)
    assert "Number of datapoints: 2" in repr(test)


def test_cifar_has_torchvisions_attributes(root):
    train, test = CIFAR10(root, download=True), CIFAR10(root, False)
    np.testing.assert_array_equal(train.data, np.moveaxis(COLOUR[:10], 1, -1), strict=True)
    assert (train.targets, test.targets) == (LABELS[:10].tolist(), [6, 0])
    assert test.classes[test[0][1]] == "frog"


@pytest.mark.parametrize(
    ("kind", "images", "mean"), [(MNIST, GREY[:5, None], [0.3]), (CIFAR10, COLOUR, [0.2, 0.5, 0.6])]
)
@pytest.mark.parametrize("version", [1, 2])
def test_whole_batches_equal_single_samples(root, monkeypatch, kind, images, mean, version):
    steps = [ToTensor()] if version == 1 else [v2.ToImage(), v2.ToDtype(engine.float32, scale=True)]
    dataset = kind(root, transform=Compose([*steps, Normalize(mean, 0.25)]))
    keys = [3, 0, 3, 4]
    singly = default_collate([dataset[key] for key in keys])
    monkeypatch.setattr(engine.utils.data.dataloader, "fetch_samples", None)
    (whole,) = DataLoader(dataset, batch_sampler=[keys])
    pixels = torch.tensor(images[keys])
    scaled = pixels / 255 if version == 1 else pixels * (1 / 255)
    expected = (scaled - torch.tensor(mean).view(-1, 1, 1)) / 0.25
    for x, y in (singly, whole):
        assert_same(x, expected, rtol=0, atol=0)
        assert_same(y, torch.tensor(LABELS[keys]).long())
        assert x.is_contiguous() and type(x) is engine.Tensor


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


@pytest.mark.parametrize("kind", [MNIST, FashionMNIST, KMNIST, CIFAR10])
def test_downloads_once_for_both_splits(tmp_path, server, capsys, kind, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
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


@pytest.mark.parametrize("packed", [False, True])
def test_torchvisions_copy_of_cifar_needs_no_second_download(tmp_path, packed):
    first = pickle.loads(PICKLES["cifar-10-batches-py/data_batch_1"], encoding="latin1")
    np.testing.assert_array_equal(first["data"], COLOUR[:2].reshape(2, -1))
    files = {"cifar-10-python.tar.gz": archive_of(PICKLES)} if packed else PICKLES
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    train, test = CIFAR10(tmp_path, download=True), CIFAR10(tmp_path, train=False)
    np.testing.assert_array_equal(train.data, np.moveaxis(COLOUR[:10], 1, -1), strict=True)
    assert (train.targets, test.targets, test.classes[6]) == (LABELS[:10].tolist(), [6, 0], "frog")
    assert files_in(tmp_path) == sorted(files)


def test_cifar_100_takes_its_classes_from_its_files(tmp_path, server):
    CIFAR100.mirrors = server.at("good")
    train, test = CIFAR100(tmp_path, download=True), CIFAR100(tmp_path, train=False)
    assert (train.targets, test[0][1], test.class_to_idx["kind 99"]) == ([9, 0, 3], 99, 99)
    np.testing.assert_array_equal(np.array(test[0][0]), np.moveaxis(COLOUR[3], 0, -1))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\x80\x02}(" + text(b"data") + b"cos\nmkdir\n" + text(b"ran") + b"\x85RU\x06labels]u.",
        python_2_batch([0, 1])[:-99],
        pickle.dumps([1, 2]),
        pickle.dumps({"data": COLOUR[:2]}),
        pickle.dumps({"data": COLOUR[:2], "labels": [1]}),
        pickle.dumps({"data": COLOUR[:1], "labels": [10]}),
        pickle.dumps({"data": COLOUR[:1] / 255, "labels": [1]}),
        pickle.dumps({"data": np.array([None]), "labels": [1]}),
    ],
    ids=["empty", "code", "short", "list", "no labels", "few labels", "label", "floats", "objects"],
)
def test_a_damaged_pickle_is_reported_and_never_run(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    files = PICKLES | {"cifar-10-batches-py/test_batch": content}
    (tmp_path / "cifar-10-python.tar.gz").write_bytes(archive_of(files))
    with pytest.raises(RuntimeError, match=r"tar\.gz is damaged"):
        CIFAR10(tmp_path, train=False)
    assert not (tmp_path / "ran").exists()


def test_a_download_draws_no_bar_on_a_redirected_stream(tmp_path, server, capsys):
    MNIST.mirrors = server.at("good")
    assert (len(MNIST(tmp_path, download=True)), capsys.readouterr().err) == (5, "")
