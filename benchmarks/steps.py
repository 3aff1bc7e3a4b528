"""The time of a training step, over PyTorch's."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch

import engine
from benchmarks.timing import PairedTiming, Step, format_target, make_step, time_against, time_pair
from benchmarks.workloads import Workload
from engine.kernels import sets
from engine.threads import core_count

_GPU_BATCH, _GPU_STEPS = 512, 20
_MAX_SLOWDOWN = 2
_NOISE = 1.1, 1.2
"""How far a ratio moves from run to run, at one thread and at two."""


def _torch_network(workload: Workload) -> Any:
    torch.manual_seed(0)
    return workload.build(torch.nn)


def _our_step(workload: Workload, device: str = "cpu", kernels: str = "") -> Step:
    net, weights = workload.build(engine.nn), _torch_network(workload).state_dict()
    net.load_state_dict({name: engine.tensor(each.numpy()) for name, each in weights.items()})
    step = make_step(engine, net, workload.shape, device)

    def with_kernels() -> Any:
        with sets.using(kernels):
            return step()

    return with_kernels if kernels else step


def _torch_step_that_agrees(workload: Workload, device: str, *others: Step) -> Step:
    """PyTorch's step, once its first losses are seen to be those of the other steps."""
    theirs = make_step(torch, _torch_network(workload), workload.shape, device)
    expected = [theirs().item() for _ in range(5)]
    for step in others:
        losses, message = [step().item() for _ in expected], f"{workload.name}: losses differ"
        np.testing.assert_allclose(losses, expected, rtol=1e-3, err_msg=message)
    return theirs


class Result(NamedTuple):
    """What was timed and where, and for each column, the timing and its target."""

    workload: Workload
    where: str
    columns: dict[str, tuple[PairedTiming, float | None]]


def on_the_cpu(workloads: Iterable[Workload]) -> Iterator[Result]:
    for workload in workloads:
        their_times: list[float] = []
        for i, threads in enumerate((1, 2)):
            engine.set_num_threads(threads)
            torch.set_num_threads(threads)
            steps = {"Ours": _our_step(workload), "NumPy": _our_step(workload, kernels=sets.NUMPY)}
            targets = {}
            if workload.targets and workload.numpy_ratios:
                limit = round(workload.numpy_ratios[i] * _NOISE[i], 2)
                targets = {"Ours": workload.targets[i], "NumPy": limit}
                if threads == core_count() and find_spec("jax"):  # It always takes every core.
                    from benchmarks import jax_steps

                    steps["JAX"] = jax_steps.make_step(_torch_network(workload), workload.shape)
            theirs = _torch_step_that_agrees(workload, "cpu", *steps.values())
            timings = dict(zip(steps, time_against(theirs, *steps.values()), strict=True))
            # When its threads have to share a core, PyTorch slows many times, and we would "win".
            their_times.append(timings["Ours"].theirs)
            if targets and their_times[-1] > _MAX_SLOWDOWN * their_times[0]:
                sys.exit(f"{workload.name}: PyTorch was far slower on two threads. Is a core busy?")
            columns = {name: (each, targets.get(name)) for name, each in timings.items()}
            yield Result(workload, f"{threads}", columns)


def on_the_gpu(workloads: Iterable[Workload]) -> Iterator[Result]:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    sized = {
        (each.name, batch): replace(each, shape=(batch, *each.shape[1:]))
        for each in workloads
        if each.targets
        for batch in (each.shape[0], _GPU_BATCH)
    }
    for workload in sized.values():
        theirs = _torch_step_that_agrees(workload, "cuda", ours := _our_step(workload, "cuda"))
        result = time_pair(_synchronised(engine, ours), _synchronised(torch, theirs))
        one = replace(result, ours=result.ours / _GPU_STEPS, theirs=result.theirs / _GPU_STEPS)
        yield Result(workload, "GPU", {"Ours": (one, workload.gpu_target)})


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
    times = "Ours, ms | PyTorch, ms | Ratio (quartiles) | Target"
    print(f"| Workload | Input | Threads | {times} | NumPy alone | Limit | jax.jit |")
    print("|---" * 10 + "|")
    passed = True
    for workload, where, columns in results:
        passed &= all(limit is None or each.ratio <= limit for each, limit in columns.values())
        ours, target = columns["Ours"]
        cells = [workload.name, "×".join(map(str, workload.shape)), where]
        cells += f"{ours.ours * 1e3:.3g}", f"{ours.theirs * 1e3:.3g}", f"{ours}"
        alone, limit = columns.get("NumPy", (None, None))
        cells += format_target(ours.ratio, target), f"{alone.ratio:.2f}" if alone else ""
        cells.append(format_target(alone.ratio, limit) if alone else "")
        cells.append(f"{columns['JAX'][0].ratio:.2f}" if "JAX" in columns else "")
        print(f"| {' | '.join(cells)} |", flush=True)
    return passed
