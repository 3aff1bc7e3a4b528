"""What a model's user must know to prepare its input and to read its output."""

import json
from dataclasses import asdict

from playground.data import DataDescription


def metadata(data: DataDescription) -> dict[str, str]:
    """Each entry is JSON, and is left out if the data has no such thing.

    input:   {"mean", "std"}. The model takes (x − mean) / std.
    tokens:  In place of that, if the model takes ids: what each stands for.
    classes: Their names, by number.
    targets: [{"name", "mean", "std"}, …]. The model gives (value − mean) / std.
    """
    entries = {
        "input": None if data.tokens else {"mean": data.mean, "std": data.std},
        "tokens": data.tokens,
        "classes": data.classes,
        "targets": [asdict(each) for each in data.target_scales],
    }
    return {key: json.dumps(entry) for key, entry in entries.items() if entry}
