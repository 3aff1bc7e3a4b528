"""Start-up time, memory, growth with size, and loading data."""

import compileall
import gzip
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import engine
from benchmarks.timing import format_target, time_pair
from benchmarks.workloads import WORKLOADS
from engine.vision import datasets, transforms


class Row(NamedTuple):
    what: str
    first: str
    second: str
    ratio: float
    target: float | None


def _measure(
    library: str, workload: int | str, factor: int = 1, kernels: str = "", runs: int = 3
) -> dict[str, float]:
    """The medians of `fresh_process.py`'s measurements over several runs, on one thread."""
    # Linux counts a parent's memory towards its child's peak, so a small process goes between.
    between = [sys.executable, "-c", "import subprocess, sys; subprocess.check_call(sys.argv[1:])"]
    module = [sys.executable, "-m", "benchmarks.fresh_process"]
    command = [*between, *module, library, str(workload), str(factor)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "ENGINE_KERNELS": kernels}
    results = [json.loads(subprocess.check_output(command, env=environment)) for _ in range(runs)]
    return {key: statistics.median(each[key] for each in results) for key in results[0]}


def _row(what: str, key: str, a: dict[str, float], b: dict[str, float], target: float) -> Row:
    unit, scale = ("MB", 1e-6) if key == "peak" else ("ms", 1e3)
    first, second = (f"{each[key] * scale:.4g} {unit}" for each in (a, b))
    return Row(what, first, second, a[key] / b[key], target)


def _processes() -> Iterator[Row]:
    compileall.compile_dir(Path(engine.__file__).parent, quiet=1)  # As pip did for PyTorch.
    lenet = next(i for i, x in enumerate(WORKLOADS) if (x.name, x.shape[0]) == ("LeNet", 64))
    alone, theirs = _measure("engine", lenet, kernels="numpy"), _measure("torch", lenet)
    yield _row("Import: ours, PyTorch's", "importing", alone, theirs, 0.2)
    yield _row("Peak memory, LeNet: NumPy alone, PyTorch", "peak", alone, theirs, 0.5)
    tenfold = _measure("engine", lenet, 10, kernels="numpy")
    # "About tenfold": a larger problem also falls out of the cache.
    yield _row("Step time, LeNet on NumPy alone: 10 batches, 1", "step", tenfold, alone, 12)
    deep, shallow = _measure("engine", "deep", 10), _measure("engine", "deep")
    yield _row("Step time: 40 convolutions, 4", "step", deep, shallow, 12)
    for i, workload in enumerate(WORKLOADS):
        if workload.targets:
            name, ours = f"{workload.name} at {workload.shape[0]}", _measure("engine", i)
            theirs, tenfold = _measure("torch", i, runs=1), _measure("engine", i, 10)
            yield _row(f"Peak memory, {name}: ours, PyTorch's", "peak", ours, theirs, 1)
            yield _row(f"Step time, {name}: 10 batches, 1", "step", tenfold, ours, 12)


def _fashion_sized(root: Path) -> Any:
    """Files of Fashion-MNIST's format and size. Speed does not depend on what the pictures show."""
    random, folder = np.random.default_rng(0), root / "FashionMNIST" / "raw"
    folder.mkdir(parents=True)
    for part, count in (("train", 60_000), ("t10k", 1)):
        for name, shape in (("images-idx3", (count, 28, 28)), ("labels-idx1", (count,))):
            header = struct.pack(f">2xBB{len(shape)}I", 0x08, len(shape), *shape)
            content = header + random.integers(0, 10, shape, np.uint8).tobytes()
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(content, 0))
    steps: list[Any] = [transforms.ToTensor(), transforms.Normalize((0.5,), (0.5,))]
    return datasets.FashionMNIST(root, transform=transforms.Compose(steps))


class _ImageDataset:
    """A dataset as users write one: it indexes two tensors, and prepares the image."""

    def __init__(self, images: Any, labels: Any) -> None:
        self.images, self.labels = images, labels

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return (self.images[index].float().div(255) - 0.5) / 0.5, self.labels[index]


def _loading() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as root:
        fashion = _fashion_sized(Path(root))
    arrays = fashion.data.numpy()[:, None], fashion.targets.numpy()
    ours, theirs = ([library.from_numpy(each) for each in arrays] for library in (engine, torch))

    def epoch(t: Any, dataset: Any) -> Any:
        return lambda: sum(1 for _ in t.utils.data.DataLoader(dataset, 64, shuffle=True))

    pairs = {
        "FashionMNIST with transforms": (fashion, _ImageDataset(*theirs)),
        "TensorDataset": (
            engine.utils.data.TensorDataset(*ours),
            torch.utils.data.TensorDataset(*theirs),
        ),
        "a user's own Dataset": (_ImageDataset(*ours), _ImageDataset(*theirs)),
    }
    for name, (our_side, other) in pairs.items():
        result = time_pair(epoch(engine, our_side), epoch(torch, other), rounds=3)
        first, second = (f"{seconds * 1e3:.4g} ms" for seconds in (result.ours, result.theirs))
        # A user's own `__getitem__` times five small ops for each sample, not the loader.
        target = None if isinstance(our_side, _ImageDataset) else 1.0
        yield Row(f"Epoch of {name}: ours, PyTorch's", first, second, result.ratio, target)


def report() -> bool:
    """Print a table, and return whether every target holds."""
    engine.set_num_threads(1)
    torch.set_num_threads(1)
    print("\n| Measure | First | Second | Ratio | Target |\n|---|---|---|---|---|")
    passed = True
    for what, first, second, ratio, target in (*_processes(), *_loading()):
        print(f"| {what} | {first} | {second} | {ratio:.2f} | {format_target(ratio, target)} |")
        passed &= target is None or ratio <= target
    return passed
