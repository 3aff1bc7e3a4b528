"""The time of a training step, over PyTorch's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

import engine
from benchmarks.timing import PairedTiming, Step, format_target, make_step, time_pair
from benchmarks.workloads import Workload

_GPU_BATCH, _GPU_STEPS = 512, 20


def paired_steps(workload: Workload, device: str = "cpu") -> tuple[Step, Step]:
    """Our step and PyTorch's, from the same weights, once their losses are seen to agree."""
    torch.manual_seed(0)
    ours, theirs = workload.build(engine.nn), workload.build(torch.nn)
    ours.load_state_dict({k: engine.tensor(v.numpy()) for k, v in theirs.state_dict().items()})
    shape = workload.shape
    steps = make_step(engine, ours, shape, device), make_step(torch, theirs, shape, device)
    our_side, their_side = ([step().item() for _ in range(5)] for step in steps)
    np.testing.assert_allclose(
        our_side, their_side, rtol=1e-3, err_msg=f"{workload.name}: losses differ"
    )
    return steps


Result = tuple[Workload, str, PairedTiming, float | None]
"""What was timed, on what, how it went, and its target."""


def on_the_cpu(workloads: Iterable[Workload]) -> Iterator[Result]:
    for workload in workloads:
        for threads, target in enumerate(workload.targets or (None, None), start=1):
            engine.set_num_threads(threads)
            torch.set_num_threads(threads)
            yield workload, f"{threads}", time_pair(*paired_steps(workload)), target


def on_the_gpu(workloads: Iterable[Workload]) -> Iterator[Result]:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    sized = {
        (each.name, batch): replace(each, shape=(batch, *each.shape[1:]))
        for each in workloads
        if each.targets
        for batch in (each.shape[0], _GPU_BATCH)
    }
    for workload in sized.values():
        ours, theirs = paired_steps(workload, "cuda")
        result = time_pair(_synchronised(engine, ours), _synchronised(torch, theirs))
        one = replace(result, ours=result.ours / _GPU_STEPS, theirs=result.theirs / _GPU_STEPS)
        yield workload, "GPU", one, workload.gpu_target


def _synchronised(t: Any, step: Step) -> Step:
    """Several steps and then a wait, so that the host runs ahead as it does in training."""

    def run() -> None:
        for _ in range(_GPU_STEPS):
            step()
        t.cuda.synchronize()

    t.cuda.synchronize()
    return run


def report(results: Iterable[Result]) -> bool:
    """Print a table, and return whether every target holds."""
    print("| Workload | Input | Threads | Ours, ms | PyTorch, ms | Ratio (quartiles) | Target |")
    print("|---|---|---|---|---|---|---|")
    passed = True
    for workload, where, result, target in results:
        passed &= target is None or result.ratio <= target
        shape = "×".join(map(str, workload.shape))
        times = f"{result.ours * 1e3:.3g} | {result.theirs * 1e3:.3g}"
        outcome = f"{result} | {format_target(result.ratio, target)}"
        print(f"| {workload.name} | {shape} | {where} | {times} | {outcome} |", flush=True)
    return passed
