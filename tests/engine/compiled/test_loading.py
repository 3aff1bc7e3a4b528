"""Loading, caching and threads, each in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import engine
from engine.kernels import sets

pytestmark = pytest.mark.slow

PRODUCT = """
import numpy as np, engine
a = engine.randn(300, 300)
def is_right():
    return np.allclose((a @ a).numpy(), a.double().numpy() @ a.double().numpy(), atol=1e-3)
"""


def run(*parts, **variables):
    environment = os.environ | {"OMP_NUM_THREADS": "3", "ENGINE_KERNELS": ""} | variables
    command = [sys.executable, "-c", "\n".join(map(textwrap.dedent, parts))]
    root = Path(engine.__file__).parents[1]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split(), done.stderr.decode()


def test_a_small_network_never_loads_numba():
    printed, _ = run("""
        import sys, engine
        from playground.api.project import Project
        for name in ("xor", "spiral", "ripples", "penguins", "dead-relu"):
            Project.open(name).session.step()
        print(engine.get_kernel_set(), "numba" in sys.modules)
        engine.randn(200, 200).relu()
        print("numba" in sys.modules)
    """)
    assert printed == ["numba", "False", "True"]


def test_a_first_compile_is_explained_once_and_the_second_process_reads_the_cache(tmp_path):
    code = "import engine; x = engine.ones(19999); print(x.relu().sum().item(), x.tanh()[0].item())"
    first, second = (run(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first[1] == f"{sets.COMPILING}\n"
    assert second == (first[0], "")
    assert list(map(float, second[0])) == pytest.approx([19999, 0.76159416])


def test_a_change_to_any_source_compiles_again_and_drops_the_old_code(tmp_path):
    code = "import engine; engine.ones(19999).relu()"
    change = "from engine.kernels.compiled import kernel; kernel._digest = lambda folder: b'new'"
    run(code, NUMBA_CACHE_DIR=str(tmp_path))
    before = {*tmp_path.rglob("*.nb?")}
    assert sets.COMPILING in run(change, code, NUMBA_CACHE_DIR=str(tmp_path))[1]
    after = {*tmp_path.rglob("*.nb?")}
    assert len(after) == len(before) > 0
    assert after.isdisjoint(before)


def test_a_damaged_cache_is_deleted_and_compiled_again(tmp_path):
    code = "import engine; print(engine.ones(19999).relu().sum().item())"
    run(code, NUMBA_CACHE_DIR=str(tmp_path))
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == (["19999.0"], f"{sets.COMPILING}\n")
    assert not [*tmp_path.rglob("*.nbc")]


@pytest.mark.parametrize(
    ("before", "variables", "warning"),
    [
        ("import sys; sys.modules['numba'] = None", {}, ""),
        ("", {"ENGINE_KERNELS": "numpy"}, ""),
        ("import sys; sys.modules['llvmlite'] = None", {}, "Numba cannot be used"),
        ("import sys; sys.modules['numba.core.config'] = sys", {}, "Numba cannot be used"),
        ("", {"NUMBA_DISABLE_JIT": "1"}, "NUMBA_DISABLE_JIT is set"),
    ],
    ids=["not installed", "not wanted", "broken", "half imported", "switched off"],
)
def test_without_numba_numpy_does_the_work(before, variables, warning):
    printed, errors = run(
        before, PRODUCT, "print(is_right(), engine.get_kernel_set())", **variables
    )
    assert printed == ["True", "numpy"]
    assert warning in errors if warning else not errors


def test_a_run_records_numpy_if_numba_turns_out_not_to_load():
    printed, _ = run("""
        from playground.api.project import Project
        session = Project.open("lenet-mnist").session
        session.step(), session.step()
        print(session.run.log.kernels, session.run.is_exact)
    """, NUMBA_DISABLE_JIT="1")  # fmt: skip
    assert printed == ["numpy", "True"]


def test_an_unknown_kernel_set_is_refused():
    with pytest.raises(RuntimeError, match="is numpy or numba, not 'fast'"):
        engine.set_kernel_set("fast")


def test_threads_of_the_program_share_the_pool():
    printed, _ = run(PRODUCT, """
        from concurrent.futures import ThreadPoolExecutor
        expected = (a @ a).relu()
        with ThreadPoolExecutor(4) as executor:
            same = executor.map(lambda _: engine.equal((a @ a).relu(), expected), range(400))
        print(all(same), is_right())
    """)  # fmt: skip
    assert printed == ["True", "True"]


def test_helpers_sleep_when_there_is_no_work_and_wake_for_more():
    printed, _ = run(PRODUCT, """
        import time
        from engine.kernels.compiled import kernel
        for _ in range(3):
            print(is_right(), len(kernel.shared_pool()._helpers))
            while kernel.shared_pool()._awake > 1:
                time.sleep(0.01)
    """)  # fmt: skip
    assert printed == ["True", "2"] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_and_an_exit_handler_can_compute():
    printed, _ = run(PRODUCT, """
        import atexit, os
        atexit.register(lambda: print(is_right()))
        is_right()
        if not (child := os.fork()):
            os._exit(0 if is_right() else 1)
        print(os.waitpid(child, 0)[1])
    """)  # fmt: skip
    assert printed == ["0", "True"]


def test_the_command_line_names_a_misspelt_kernel_set():
    code = "from playground.cli import main; print(main(['summary', 'xor']))"
    printed, errors = run(code, ENGINE_KERNELS="nmba")
    assert printed == ["2"]
    assert "is numpy or numba, not 'nmba'" in errors
