"""`playground watch` runs a script as Python would, and reports whatever becomes of it."""

import json
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

from playground.cli import main
from playground.project import read_project

TRAINING = """\
import torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
def step(x):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), torch.ones(len(x), 1)).backward()
    optimizer.step()
for _ in range(3):
    step(torch.ones(4, 2))
"""
ON_ENGINE = TRAINING.replace("import torch", "import engine as torch")


def python(folder, *arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, input="typed\n", capture_output=True, text=True
    )


def watch(folder, source, *options, script="train.py", arguments=()):
    (folder / script).write_text(dedent(source))
    return python(folder, "-m", "playground", "watch", "--no-window", *options, script, *arguments)


@pytest.mark.slow
def test_a_script_on_pytorch_sees_and_does_all_that_it_would_under_python(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/engine.py").write_text("NAME = 'its own engine'")
    source = "import os; os.environ['OMP_NUM_THREADS'] = '1'\n" + TRAINING + dedent("""
        import atexit, sys, engine
        print(__name__, __file__, __spec__, sys.argv, sys.path[0], input(), engine.NAME)
        print(torch.get_num_threads(), torch.rand(1), model[0].weight.tolist())
        atexit.register(print, "at exit")
        sys.exit(7)
    """)  # fmt: skip
    arguments = "--json", "--", "--sa", "-h"
    ours = watch(
        tmp_path, source, "--save", "saved.playground", script="code/train.py", arguments=arguments
    )
    theirs = python(tmp_path, "code/train.py", *arguments)
    assert (ours.returncode, ours.stdout) == (7, theirs.stdout) and "at exit" in ours.stdout
    assert "Watched 3 steps of train.py" in ours.stderr
    assert read_project(tmp_path / "saved.playground").state.position.step == 3


@pytest.mark.slow
def test_with_json_all_output_goes_to_standard_error_and_a_failure_is_the_scripts_own(tmp_path):
    source = TRAINING + dedent("""
        import os, subprocess, sys
        print("from Python")
        os.write(1, b"from C\\n")
        subprocess.run([sys.executable, "-c", "print('from a child')"])
        step(torch.ones(4, 5))
    """)  # fmt: skip
    result = watch(tmp_path, source, "--json", "--engine")
    report, lines = json.loads(result.stdout), result.stderr.splitlines()
    assert (result.returncode, lines[:3]) == (1, ["from Python", "from C", "from a child"])
    assert lines[3:] == python(tmp_path, "-m", "engine", "train.py").stderr.splitlines()
    assert (report["steps"], report["library"], report["findings"]) == (3, "engine", [])
    assert [(x["name"], x["shape"]) for x in report["parameters"]] == [
        ("0.weight", [1, 2]), ("0.bias", [1]),
    ]  # fmt: skip
    # With one output, the bias's gradient is twice the error.
    assert report["parameters"][1]["grad_norm"] == pytest.approx(2 * report["loss"] ** 0.5)


@pytest.mark.slow
def test_an_interrupt_ends_it_as_it_ends_python_and_a_nan_is_saved_beside_any_earlier(tmp_path):
    (earlier := tmp_path / "train-nan.playground").write_text("earlier")
    source = ON_ENGINE + "step(torch.full((4, 2), float('nan')))\nraise KeyboardInterrupt"
    result = watch(tmp_path, source, "--json")
    assert result.returncode in (-signal.SIGINT, 0xC000013A)
    assert result.stderr.count("Traceback") == 1
    report = json.loads(result.stdout)
    assert (report["loss"], report["findings"][0]["title"]) == (None, "Not a finite number")
    assert report["saved"].endswith("train-nan-2.playground") and earlier.read_text() == "earlier"
    assert read_project(tmp_path / "train-nan-2.playground").state.position.step == 3


@pytest.mark.slow
def test_children_are_not_watched_and_a_thread_that_outlasts_the_script_is(tmp_path):
    source = ON_ENGINE + dedent("""
        import multiprocessing, threading
        def work():
            threading.main_thread().join()
            step(torch.ones(4, 2))
        if __name__ == "__main__":
            context = multiprocessing.get_context("spawn")
            child = context.Process(target=step, args=[torch.ones(4, 2)])
            child.start(); child.join(); print(child.exitcode)
            threading.Thread(target=work).start()
    """)  # fmt: skip
    result = watch(tmp_path, source, "--json")
    assert (result.stderr, json.loads(result.stdout)["steps"]) == ("0\n", 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name the script"),
        ("absent.py", "Cannot read absent.py"),
        ("--save taken.playground train.py", "already exists"),
        ("--force --save train.py train.py", "which this command reads"),
        ("--save no/folder.playground train.py", "Cannot save"),
    ],
)
def test_a_mistake_is_refused_before_the_script_starts(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("raise SystemExit('it ran')")
    (tmp_path / "taken.playground").write_text("mine")
    assert main(["watch", "--no-window", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_script_with_an_engine_module_of_its_own_runs_on_the_engine(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/engine.py").write_text("NAME = 'its own engine'")
    source = f"{TRAINING}import engine; print(engine.NAME)"
    result = watch(tmp_path, source, "--engine", script="code/train.py")
    assert (result.returncode, result.stdout) == (0, "its own engine\n")
    assert "Watched 3 steps" in result.stderr
