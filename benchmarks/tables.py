"""Loading a table, beside `pandas.read_csv`. Exits with status 1 if a target is missed."""

import os
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Step, format_target, time_pair
from playground.data import opening

_ROWS = 100_000


def write_table(path: Path, rows: int) -> Path:
    """Twenty columns: an id, 13 measurements with gaps, 3 counts, 2 categories and a label."""
    random = np.random.default_rng(0)
    measured = random.normal(50, 20, (13, rows)).round(4)
    measured[random.random(measured.shape) < 0.01] = np.nan
    words = random.choice(["north", "south", "east", "west"], (3, rows))
    columns = [np.arange(rows), *measured, *random.integers(0, 1000, (3, rows)), *words]
    names = ["id", *(f"c{number}" for number in range(18)), "label"]
    pd.DataFrame(dict(zip(names, columns, strict=True))).to_csv(path, index=False)
    return path


def write_log(path: Path, rows: int) -> Path:
    """Six columns, of which an id and a time have another text in every row."""
    random = np.random.default_rng(0)
    columns = {
        "id": [f"u{row}" for row in range(rows)],
        "time": pd.date_range("2020-01-01", periods=rows, freq="min"),
        **dict(zip("abc", random.normal(size=(3, rows)).round(3), strict=True)),
        "label": random.choice(["yes", "no"], rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def loading(path: Path) -> Step:
    """All that happens between a drop and its preview: parsing, typing, summing up and storing."""
    return lambda: opening.open_data(opening.OpenDataRequest(path))


def preparing(path: Path) -> Step:
    """Loading, and then fitting and encoding into arrays that are ready for training."""
    return lambda: loading(path)().source.fit().load()


def peak_bytes(step: Step) -> int:
    tracemalloc.start()
    try:
        step()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NETWORK_PLAYGROUND_CACHE"] = folder
        small, large = (write_table(Path(folder, f"{n}.csv"), n) for n in (_ROWS, 10 * _ROWS))
        log = write_log(Path(folder, "log.csv"), _ROWS)
        times = {
            "Load 100,000 rows: ours, read_csv": (loading(small), lambda: pd.read_csv(small), 3),
            "Load as many with ids and times": (loading(log), lambda: pd.read_csv(log), 3),
            "Load, fit and encode: ours, read_csv": (
                preparing(small),
                lambda: pd.read_csv(small),
                None,
            ),
            "Load: 1,000,000 rows, 100,000": (loading(large), loading(small), 12),
            "Load, fit and encode: 1,000,000 rows, 100,000": (
                preparing(large),
                preparing(small),
                12,
            ),
        }
        rows = []
        for what, (first, second, target) in times.items():
            result = time_pair(first, second, rounds=5)
            rows.append(
                (what, f"{result.ours:.3g} s | {result.theirs:.3g} s", result.ratio, target)
            )
        more, less = peak_bytes(preparing(large)) / 1e6, peak_bytes(preparing(small)) / 1e6
        rows.append(("Peak memory of the same", f"{more:.0f} MB | {less:.0f} MB", more / less, 12))
    print("| Measure | First | Second | Ratio | Target |\n|---|---|---|---|---|")
    for what, figures, ratio, target in rows:
        print(f"| {what} | {figures} | {ratio:.2f} | {format_target(ratio, target)} |")
    return int(any(target is not None and ratio > target for *_, ratio, target in rows))


if __name__ == "__main__":
    sys.exit(main())
