import unicodedata
from pathlib import Path

import playground


def test_no_text_has_a_combining_mark():
    """In DejaVu Sans, Qt draws one a line too high, which changes what a formula says."""
    sources = list(Path(playground.__file__).parent.rglob("*.py"))
    marked = [x.name for x in sources if any(map(unicodedata.combining, x.read_text("utf-8")))]
    assert sources and marked == []
