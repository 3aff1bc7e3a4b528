import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def test_the_engine_tour_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "engine.md").read_text("utf-8"), re.DOTALL)
    scope = {}
    for block in blocks:
        exec(block, scope)
    assert {"curvature", "net", "Cube"} <= scope.keys()
