import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from playground.cli import main
from playground.project import examples
from playground.scripting import window

DOCS = Path(__file__).parent.parent / "docs"


def test_the_engine_tour_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "engine.md").read_text("utf-8"), re.DOTALL)
    scope = {}
    for block in blocks:
        exec(block, scope)
    assert {"curvature", "net", "Cube"} <= scope.keys()


@pytest.mark.slow
def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = []
    monkeypatch.setattr(window, "show_copy", lambda project, name, wait: shown.append(name))
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.DOTALL)
    scope = {}
    for block in blocks:
        exec(block, scope)
    assert scope["result"].test_accuracy > 0.9
    assert scope["watched"].steps == 20
    assert shown and Path("penguins.playground").exists()


@pytest.mark.parametrize("page", ["guide.md", "../README.md"])
def test_every_example_is_listed(page):
    text = (DOCS / page).read_text("utf-8")
    assert [name for name in examples.names() if f"`{name}`" not in text] == []


_MODEL = """
from engine import nn

def Net():
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 2))
"""
_SCRIPT = """
import engine
from model import Net

net = Net()
net(engine.rand(2, 3, 32, 32)).sum().backward()
engine.optim.SGD(net.parameters(), lr=0.1).step()
"""


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", ["../README.md", "data.md", "experiments.md", "export.md", "networks.md"]
)
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    houses = "".join(f"{20 + n * 7 % 90},{1 + n % 4},{900.5 + n * 31}\n" for n in range(60))
    for name in ("houses.csv", "new.csv"):
        Path(name).write_text(f"area,rooms,price\n{houses}", "utf-8")
    Path("model.py").write_text(_MODEL, "utf-8")
    Path("train.py").write_text(_SCRIPT, "utf-8")
    ours = [words for words in commands(page) if words[0] in ("playground", "python")]
    for program, *words in ours:
        if program == "python":
            subprocess.run([sys.executable, *words], check=True)
        elif words[0] == "watch":
            line = [sys.executable, "-m", program, "watch", "--no-window", *words[1:]]
            subprocess.run(line, check=True)
        else:
            assert main(words) == 0
    assert len(ours) >= 3


@pytest.mark.parametrize("page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))])
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", x.lower().replace(" ", "-")) for x in titles]
