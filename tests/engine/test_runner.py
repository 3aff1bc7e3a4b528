"""`python -m engine script.py`. PyTorch is installed here, and must stay hidden."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

import engine

ROOT = str(Path(engine.__file__).parent.parent)


@pytest.fixture
def run(tmp_path):
    """Write `program/main.py` and other files beside it, and run it from the folder above."""

    def run(source, *arguments, runner=("-m", "engine"), **others):
        (tmp_path / "program").mkdir(exist_ok=True)
        for name, text in {"main": source, **others}.items():
            (tmp_path / "program" / f"{name}.py").write_text(dedent(text), "utf-8")
        command = [sys.executable, *runner, str(Path("program", "main.py")), *arguments]
        environment = os.environ | {"PYTHONPATH": ROOT}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


TRAINING = """
    import sys
    import torch
    import torch.nn.functional as F
    from torch.optim.lr_scheduler import StepLR
    from torch.utils.data import DataLoader, TensorDataset, random_split
    from model import Net

    torch.backends.cudnn.benchmark = True
    torch.manual_seed(int(sys.argv[1]))
    data = TensorDataset(torch.randn(100, 1, 6, 6), torch.randint(3, (100,)))
    loader = DataLoader(random_split(data, [80, 20])[0], 16, shuffle=True)
    net = Net()
    optimizer = torch.optim.AdamW(net.parameters(), 0.01)
    schedule = StepLR(optimizer, 1, 0.5)
    for epoch in range(2):
        for x, y in loader:
            optimizer.zero_grad()
            loss = F.cross_entropy(net(x), y)
            loss.backward()
            optimizer.step()
            print(loss.item())
        schedule.step()
    print(x.shape, y.dtype, x.type(), torch.ones(2).double(), __name__)
"""
MODEL = """
    from torch import nn

    def Net():
        layers = nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Dropout(0.3), nn.Flatten(), nn.Linear(64, 3)
        return nn.Sequential(*layers)
"""


@pytest.mark.slow
def test_a_seeded_script_prints_what_it_prints_on_pytorch(run):
    (*ours, our_names), (*theirs, their_names) = (
        run(TRAINING, "3", runner=runner, model=MODEL).stdout.splitlines()
        for runner in (("-m", "engine"), ())
    )
    assert len(ours) == 10
    np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-5)
    assert our_names == their_names


def test_every_way_of_importing_gives_the_engines_own_modules(run):
    result = run("""
        import importlib.util, engine, torch.utils.data.dataloader
        import torchvision.transforms.v2 as v2
        from torch.nn.functional import relu
        from torchvision import datasets
        assert torch is engine and relu is engine.relu and datasets is engine.vision.datasets
        assert v2 is engine.vision.transforms.v2 and torch.nn.__name__ == "engine.nn"
        assert importlib.import_module("torch.linalg") is engine.linalg
        assert importlib.util.find_spec("torch.fft") is None and not hasattr(torch, "fft")
        import importlib.metadata, multiprocessing, torch.multiprocessing as mp
        assert importlib.metadata.version("torch") == torch.__version__
        assert importlib.metadata.version("torchvision").endswith("+engine")
        assert mp.Process is multiprocessing.Process
    """)
    assert (result.returncode, result.stderr) == (0, "")


def test_importing_the_engine_aliases_nothing_and_leaves_the_rare_parts_unloaded(run):
    source = "import sys, engine; print(engine.float32, *sys.modules)"
    name, *loaded = run(source, runner=()).stdout.split()
    rare = {"engine.vision", "engine.linalg", "engine.distributions", "engine.runner"}
    rare |= {"engine.utils.checkpoint", "engine.utils.tensorboard"}
    assert name == "engine.float32"
    assert {"torch", "torchvision", "PIL", "scipy", *rare}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("torch.fft.rfft(1)", "torch.fft. Check the spelling"),
        ("import torch.fft", "torch.fft. Check the spelling"),
        ("from torch.nn import Gone", "torch.nn.Gone. Check the spelling"),
        ("from torchvision.ops import nms", "torchvision.ops. Check the spelling"),
        ("import torchvision.models as m; m.gone()", "torchvision.models.gone. Check the spelling"),
        ("torch.ones(1).to_sparse()", "Tensor.to_sparse. Check the spelling"),
        ("torch.nn.Conv2D", "torch.nn.Conv2D. Did you mean Conv2d?"),
        ("torch.linalg.eig", "torch.linalg.eig. Check the spelling"),
    ],
)
def test_a_missing_name_gets_one_message_with_its_file_and_line(run, line, message):
    result = run("import helper", helper=f"import torch\n{line}")
    where, what = result.stderr.splitlines()
    assert result.returncode == 1
    assert where.endswith(f"helper.py, line 2: {line}")
    assert what.startswith(f"The engine has no {message}")


@pytest.mark.parametrize(
    "line", ["1 / 0", "import absent", "torch.nn.Sequential().fc", "None.shape"]
)
def test_the_scripts_own_mistake_gets_pythons_traceback(run, line):
    result = run(f"import torch\n{line}")
    first, second, *_ = result.stderr.splitlines()
    assert (result.returncode, first) == (1, "Traceback (most recent call last):")
    assert second.endswith('main.py", line 2, in <module>')


def test_the_script_gets_its_arguments_and_sets_the_exit_status(run, tmp_path):
    result = run("import sys; print(sys.argv[1:], __file__); sys.exit(7)", "--help", "-m")
    script = tmp_path.resolve() / "program" / "main.py"
    assert (result.returncode, result.stdout) == (7, f"['--help', '-m'] {script}\n")


def test_a_program_keeps_its_own_engine_module(run):
    own = "import torch\ndef train(): return torch.linalg.det(torch.eye(2) * 3).item()"
    result = run(
        "import engine\nfrom engine import train\nprint(engine.train(), train())", engine=own
    )
    assert (result.stdout, result.stderr) == ("9.0 9.0\n", "")


@pytest.mark.slow
def test_a_spawned_process_runs_on_the_engine_too(run):
    result = run("""
        import multiprocessing, torch

        def work(n):
            return torch.__name__, torch.ones(n)

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(work, [2]))
    """)
    assert result.stdout == "[('engine', tensor([1., 1.]))]\n"


def test_a_script_that_is_not_there_is_named(run):
    result = run("", runner=("-m", "engine", "absent.py"))
    assert result.returncode == 2
    assert result.stderr.startswith("Cannot read absent.py: No such file")
