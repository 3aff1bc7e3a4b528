"""The estimate of memory, beside the peak resident memory of a real `playground train`.

Exits with status 1 if an estimate is more than 30% over or 20% under. No run takes over 3 GB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from playground import layers as L
from playground.data import AddingTask, ArraySource, CountingText, FashionMnist, Source, TextSource
from playground.model import edits
from playground.model.document import Document, Graph, Port, TrainingSettings
from playground.model.optimizers import Adam
from playground.model.presets.builtin_blocks import BUILTIN_BLOCKS
from playground.project import examples, save_project
from playground.training.replay.log import SavedRun

_MIN_RATIO, _MAX_RATIO = 0.8, 1.3
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
"""A child's peak starts from its parent's size, so a small process has to stand between."""


def _network(data: Source, batch: int, *layers: L.Layer) -> Document:
    loss = L.CrossEntropyLoss() if data.describe().classes else L.MSELoss()
    graph = Graph()
    for id, layer in enumerate((L.Input(), *layers, loss), 1):
        graph = edits.add(graph, layer)
        if id > 1:
            graph = edits.connect(graph, Port(id - 1, "output"), Port(id, layer.inputs[0]))
    blocks = {each.name: each.body for each in BUILTIN_BLOCKS}
    return Document(graph, blocks, data, Adam(1e-4), TrainingSettings(batch_size=batch))


def _classifier(batch: int, *layers: L.Layer, data: Source | None = None) -> Document:
    return _network(data or FashionMnist(), batch, *layers, L.Flatten(), L.Linear(10))


def _conv(channels: int, kernel: int = 3, **settings: int) -> list[L.Layer]:
    layer = L.Conv2d(channels, kernel, padding=None)
    return [replace(layer, **settings), L.ReLU()]  # type: ignore[arg-type]


def _convolutions() -> Iterator[tuple[str, Document]]:
    pool, average = L.MaxPool2d(), L.AdaptiveAvgPool2d()
    normed = L.Conv2d(64, 3, padding=None), L.BatchNorm2d(), L.ReLU()
    yield "Conv 256, 3×3, batch 1,024", _classifier(1024, *_conv(256))
    yield "Conv 512, 1×1, averaged, batch 512", _classifier(512, *_conv(512, 1), average)
    yield "2 conv 128, 3×3, batch 512", _classifier(512, *_conv(128) * 2, pool)
    yield "2 conv 64, 5×5, averaged, batch 1,024", _classifier(1024, *_conv(64, 5) * 2, average)
    yield "2 conv 32, 11×11, batch 1,024", _classifier(1024, *_conv(32, 11, padding=0) * 2)
    yield "3 conv 256, stride 2, batch 1,024", _classifier(1024, *_conv(256, stride=2) * 3)
    yield "2 conv 512, 7×7, stride 3, batch 128", _classifier(128, *_conv(512, 7, stride=3) * 2)
    yield (
        "Conv 128, depthwise, batch 512",
        _classifier(512, *_conv(128), *_conv(128, 5, groups=128)),
    )
    yield "Conv 64, dilated, batch 512", _classifier(512, *_conv(64), *_conv(64, dilation=2), pool)
    yield "4 conv 64, BatchNorm, batch 512", _classifier(512, *(*normed, *normed, pool) * 2)
    yield "3 residual blocks of 32, batch 512", _classifier(512, *_conv(32), L.Block("Residual", 3))
    yield "Conv 128, transposed, batch 256", _classifier(256, *_conv(128), L.ConvTranspose2d(32))
    yield "Conv 1,024, batch 4", _classifier(4, *_conv(1024), average)


def _others() -> Iterator[tuple[str, Document]]:
    for width, depth, batch in ((1024, 3, 256), (2048, 3, 256), (4096, 4, 256), (2048, 2, 6000)):
        layers = [L.Linear(width), L.ReLU()] * depth
        yield f"MLP {depth} × {width:,}, batch {batch:,}", _classifier(batch, L.Flatten(), *layers)
    tokens = L.Linear(len(CountingText().describe().classes))
    for context, batch, count, dropout in ((1024, 16, 1, 0), (512, 32, 4, 0), (256, 64, 2, 0.1)):
        stack = L.TransformerEncoder(4, dropout, True, dim_feedforward=256, num_layers=count)
        document = _network(CountingText(context), batch, L.Embedding(64), stack, tokens)
        yield f"Transformer × {count}, context {context:,}, dropout {dropout}", document
    for layer in (L.LSTM(256), L.LSTM(128, num_layers=2, bidirectional=True), L.GRU(256)):
        document = _network(AddingTask(200), 256, layer, L.LastStep(), L.Linear(1))
        yield f"{layer.kind} {layer.num_layers} × {layer.hidden_size}, 200 steps", document


def _large_data(folder: Path) -> Iterator[tuple[str, Document]]:
    random = np.random.default_rng(0)
    for name, shape in (("images", (20_000, 3, 32, 32)), ("vectors", (200_000, 200))):
        x, y = random.random(shape, np.float32), random.integers(10, size=shape[0])
        np.savez(path := folder / f"{name}.npz", x=x, y=y)
        data = ArraySource.read(path).fit()
        yield f"{x.nbytes / 1e6:.0f} MB of {name}", _classifier(64, data=data)
    (path := folder / "text.txt").write_bytes(random.integers(97, 107, 10**7, np.uint8).tobytes())
    yield "10 MB of text", _network(TextSource.read(path, None), 64, L.Embedding(), L.Linear(10))


def _projects(folder: Path, only: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each project's title, its name for the command, and options for `train`."""
    yield from ((name, name, []) for name in examples.names() if only in name)
    for title, document in (*_convolutions(), *_others(), *_large_data(folder)):
        if only in title:
            save_project(path := folder / "network.playground", SavedRun(document))
            yield title, str(path), ["--steps", "60" if "MLP 3" in title else "3"]


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the titles to run")
    only, ratios = parser.parse_args().only, []
    playground = sys.executable, "-m", "playground"
    print("| Network | Estimate, MB | Peak, MB | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NETWORK_PLAYGROUND_CACHE"] = folder
        for title, project, options in _projects(Path(folder), only):
            estimate = json.loads(_output(*playground, "summary", project, "--json"))["memory"]
            used = _output(sys.executable, "-c", _MEASURE, *playground, "train", project, *options)
            peak = int(used) * (1 if sys.platform == "darwin" else 1024)
            ratios.append(estimate / peak)
            figures = f"{estimate / 1e6:,.0f} | {peak / 1e6:,.0f} | {ratios[-1]:.2f}"
            print(f"| {title} | {figures} |", flush=True)
    return int(not all(_MIN_RATIO <= each <= _MAX_RATIO for each in ratios))


if __name__ == "__main__":
    sys.exit(main())
