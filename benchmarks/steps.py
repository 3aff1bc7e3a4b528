"""The time of a training step, over PyTorch's."""

from collections.abc import Iterable

import numpy as np
import torch

import engine
from benchmarks.timing import Step, make_step, race, verdict
from benchmarks.workloads import Workload


def twin_steps(workload: Workload) -> tuple[Step, Step]:
    """Our step and PyTorch's, from the same weights, once their losses are seen to agree."""
    torch.manual_seed(0)
    ours, theirs = workload.build(engine.nn), workload.build(torch.nn)
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    steps = make_step(engine, ours, workload.shape), make_step(torch, theirs, workload.shape)
    mine, others = ([step().item() for _ in range(5)] for step in steps)
    np.testing.assert_allclose(mine, others, rtol=1e-3, err_msg=f"{workload.name}: losses differ")
    return steps


def report(workloads: Iterable[Workload]) -> bool:
    """Print a table, and return whether every target holds."""
    print("| Workload | Input | Threads | Ours, ms | PyTorch, ms | Ratio (quartiles) | Target |")
    print("|---|---|---|---|---|---|---|")
    held = True
    for workload in workloads:
        for threads in (1, 2):
            engine.set_num_threads(threads)
            torch.set_num_threads(threads)
            result = race(*twin_steps(workload))
            target = workload.targets[threads - 1] if workload.targets else None
            held &= target is None or result.ratio <= target
            shape = "×".join(map(str, workload.shape))
            times = f"{result.ours * 1e3:.3g} | {result.theirs * 1e3:.3g}"
            outcome = f"{result} | {verdict(result.ratio, target)}"
            print(f"| {workload.name} | {shape} | {threads} | {times} | {outcome} |")
    return held
