import re
from pathlib import Path

import pytest

from playground.project import examples

DOCS = Path(__file__).parent.parent / "docs"


def test_the_engine_tour_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "engine.md").read_text("utf-8"), re.DOTALL)
    scope = {}
    for block in blocks:
        exec(block, scope)
    assert {"curvature", "net", "Cube"} <= scope.keys()


@pytest.mark.parametrize("page", ["guide.md", "../README.md"])
def test_every_example_is_listed(page):
    text = (DOCS / page).read_text("utf-8")
    assert [name for name in examples.names() if f"`{name}`" not in text] == []
