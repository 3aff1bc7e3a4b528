import unicodedata
from pathlib import Path

import playground


def test_no_text_has_a_combining_mark():
    """In DejaVu Sans, Qt draws one a line too high, which changes what a formula says."""
    sources = list(Path(playground.__file__).parent.rglob("*.py"))
    marked = [
        source.name
        for source in sources
        if any(map(unicodedata.combining, source.read_text("utf-8")))
    ]
    assert sources and marked == []
