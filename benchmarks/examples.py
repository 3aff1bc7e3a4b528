"""Train the examples of general graphs on five seeds. Exits with status 1 if a target is missed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

_SEEDS, _MAX_SECONDS = range(5), 60
_SAMPLES, _NEAR, _FOUND = 4000, 0.3, 0.02
"""A centre of the ring is found if the fraction `_FOUND` of the samples lie `_NEAR` it."""


class Target(NamedTuple):
    score: str
    limit: float
    is_maximum: bool = False


TARGETS = {
    "vae": [Target("test_loss", 170, is_maximum=True)],
    "gan": [Target("near_a_centre", 0.75), Target("centres_found", 8)],
    "diffusion": [Target("near_a_centre", 0.60), Target("centres_found", 8)],
    "siamese": [Target("test_accuracy", 0.90)],
    "seq2seq-sort": [Target("exact_match", 0.90)],
    "unet-shapes": [Target("mean_iou", 0.85)],
    "vit-fashion": [Target("test_accuracy", 0.79)],
}


def playground(*arguments: object) -> dict[str, Any]:
    """Run a command on one thread, and return its report."""
    command = [sys.executable, "-m", "playground", *map(str, arguments), "--json"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout))


def score_ring(points: np.ndarray) -> dict[str, float]:
    angles = np.radians(np.arange(0, 360, 45))
    centres = 1.4 * np.column_stack([np.cos(angles), np.sin(angles)])
    is_near = np.linalg.norm(points[:, None] - centres, axis=2) < _NEAR
    found = np.count_nonzero(is_near.mean(0) >= _FOUND)
    return {"near_a_centre": float(is_near.any(1).mean()), "centres_found": float(found)}


def measure(name: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        project, samples = Path(folder, "trained.playground"), Path(folder, "samples.npz")
        start = time.perf_counter()
        report = playground("train", name, "--seed", seed, "--save", project)
        scores = report | report["metrics"] | {"seconds": time.perf_counter() - start}
        if TARGETS[name][0].score == "near_a_centre":
            playground("sample", project, "-n", _SAMPLES, "-o", samples)
            with np.load(samples) as arrays:
                scores |= score_ring(arrays["x"])
    return dict(scores)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TARGETS, help="train one example")
    only, missed = parser.parse_args().only, False
    for name in [only] if only else TARGETS:
        runs = [measure(name, seed) for seed in _SEEDS]
        for target in [*TARGETS[name], Target("seconds", _MAX_SECONDS, is_maximum=True)]:
            values = [run[target.score] for run in runs]
            middle = median(values)
            is_met = middle <= target.limit if target.is_maximum else middle >= target.limit
            missed |= not is_met
            print(
                f"{name:13} {target.score:14} median {middle:.4g}, from {min(values):.4g} to "
                f"{max(values):.4g}; target {target.limit:g}{'' if is_met else ', MISSED'}",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
