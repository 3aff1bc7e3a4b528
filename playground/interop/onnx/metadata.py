"""What a model's user must know to prepare its input and to read its output."""

import json
from dataclasses import asdict

from playground.data import DataDescription


def metadata(data: DataDescription) -> dict[str, str]:
    """The model's metadata entries. Each is JSON, and is left out if it does not apply.

    input:   {"mean", "std"}. The model takes (x − mean) / std.
    tokens:  The token of each id, in place of `input`, if the model takes ids.
    classes: The name of each class, by index.
    targets: [{"name", "mean", "std"}, …]. The model gives (value − mean) / std.
    """
    entries = {
        "input": None if data.tokens else {"mean": data.mean, "std": data.std},
        "tokens": data.tokens,
        "classes": data.classes,
        "targets": [asdict(target) for target in data.target_scales],
    }
    return {key: json.dumps(entry) for key, entry in entries.items() if entry}
