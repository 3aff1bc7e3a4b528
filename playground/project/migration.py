"""What a project of format 1 lacks, or meant differently."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from playground.data import ArraySource, Penguins, Source, TableSource
from playground.data.fitting import pixel_span
from playground.data.readers.cells import CURRENCIES
from playground.data.readers.columns import Column
from playground.data.readers.fields import NUMBER, TableField
from playground.data.source import EmbeddedSource
from playground.data.split_source import SplitSource
from playground.errors import UserError
from playground.model.document import Document


def upgrade_document(document: Document) -> Document:
    """As far as can be done without its data."""
    # A starter's description named its data, and went on doing so when that had been replaced.
    description = re.sub(r"\A(A starter network) for .*\.\Z", r"\1.", document.description)
    data = document.data
    if isinstance(data, SplitSource) and not isinstance(data, Penguins):
        data = replace(data, legacy_split=data.split_signature(data.train_size + data.test_size))
    if isinstance(data, EmbeddedSource) and data.embedded_key():
        # Its holding has all that was read, and nobody has agreed yet to lose any of it.
        data = replace(data, keep_all=True)
        data = replace(data, digest=data.cache_key) if isinstance(data, TableSource) else data
    return replace(document, data=data, description=description)


def infer_notation(source: Source) -> Source:
    """How a table's numbers and an array's pixels are written, which format 1 did not keep."""
    with suppress(UserError):  # Whoever needs its data will find that it is not there.
        if isinstance(source, ArraySource) and len(source.shape) == 3:
            return replace(source, span=pixel_span(source.load().x_train))
        if isinstance(source, TableSource) and source.embedded_key():
            pairs = zip(source.fields, source.columns(), strict=True)
            return replace(
                source,
                fields=tuple(_infer_field_notation(field, column) for field, column in pairs),
            )
    return source


def _infer_field_notation(field: TableField, column: Column) -> TableField:
    """Format 1 took any currency, and counted an amount as having no unit."""
    units = [each[1] for each in column.parsed_levels if each]
    signs = [sign for sign in CURRENCIES if sign in units]
    others = ["" if unit in signs else unit for unit in units]
    usual = Counter(others).most_common(1)[0][0] if others else ""
    known = tuple(dict.fromkeys(filter(None, (usual, *signs)))) or ("",)
    return replace(field, decimal=column.decimal, units=known if field.kind == NUMBER else ())


_RENAMED: dict[str, dict[str, str]] = {
    "Linear": {"start": "init", "features": "out_features", "typed": "initial_weights"},
    "Embedding": {"start": "init", "features": "embedding_dim", "padding_id": "padding_idx"},
    "Conv2d": {
        "start": "init",
        "channels": "out_channels",
        "kernel": "kernel_size",
        "border": "padding_mode",
    },
    "Conv1d": {
        "start": "init",
        "channels": "out_channels",
        "kernel": "kernel_size",
        "border": "padding_mode",
    },
    "ConvTranspose2d": {
        "start": "init",
        "channels": "out_channels",
        "kernel": "kernel_size",
        "extra": "output_padding",
    },
    "ConvTranspose1d": {
        "start": "init",
        "channels": "out_channels",
        "kernel": "kernel_size",
        "extra": "output_padding",
    },
    "LeakyReLU": {"slope": "negative_slope"},
    "PReLU": {"start": "init", "slope": "initial_slope"},
    "Softmax": {"axis": "dim"},
    "LogSoftmax": {"axis": "dim"},
    "MaxPool2d": {"kernel": "kernel_size"},
    "AvgPool2d": {"kernel": "kernel_size"},
    "AdaptiveAvgPool2d": {"size": "output_size"},
    "MaxPool1d": {"kernel": "kernel_size"},
    "AvgPool1d": {"kernel": "kernel_size"},
    "AdaptiveAvgPool1d": {"size": "output_size"},
    "BatchNorm2d": {"start": "init"},
    "BatchNorm1d": {"start": "init"},
    "LayerNorm": {"start": "init"},
    "RMSNorm": {"start": "init"},
    "GroupNorm": {"start": "init", "groups": "num_groups"},
    "Dropout": {"probability": "p"},
    "Dropout2d": {"probability": "p"},
    "Concat": {"axis": "dim"},
    "Reshape": {"sizes": "shape"},
    "Unflatten": {"sizes": "unflattened_size"},
    "Permute": {"order": "dims"},
    "Mean": {"axis": "dim"},
    "LSTM": {"start": "init", "hidden": "hidden_size", "layers": "num_layers"},
    "GRU": {"start": "init", "hidden": "hidden_size", "layers": "num_layers"},
    "RNN": {
        "start": "init",
        "hidden": "hidden_size",
        "activation": "nonlinearity",
        "layers": "num_layers",
    },
    "LSTMCell": {"start": "init", "hidden": "hidden_size"},
    "GRUCell": {"start": "init", "hidden": "hidden_size"},
    "RNNCell": {"start": "init", "hidden": "hidden_size", "activation": "nonlinearity"},
    "LearnedPositions": {"start": "init"},
    "MultiheadAttention": {"start": "init", "heads": "nhead"},
    "TransformerEncoderLayer": {
        "start": "init",
        "heads": "nhead",
        "feed_forward": "dim_feedforward",
    },
    "TransformerDecoderLayer": {
        "start": "init",
        "heads": "nhead",
        "feed_forward": "dim_feedforward",
    },
    "TransformerEncoder": {
        "start": "init",
        "heads": "nhead",
        "feed_forward": "dim_feedforward",
        "layers": "num_layers",
    },
    "TransformerDecoder": {
        "start": "init",
        "heads": "nhead",
        "feed_forward": "dim_feedforward",
        "layers": "num_layers",
    },
    "Transformer": {
        "start": "init",
        "heads": "nhead",
        "feed_forward": "dim_feedforward",
        "layers": "num_layers",
    },
    "Upsample": {"factor": "scale_factor"},
    "CrossEntropyLoss": {"smoothing": "label_smoothing"},
    "SGD": {"rate": "lr"},
    "Adam": {"rate": "lr"},
    "AdamW": {"rate": "lr"},
    "RMSprop": {"rate": "lr"},
    "Adagrad": {"rate": "lr"},
    "StepLR": {"length": "total_steps", "every": "step_size"},
    "MultiStepLR": {"length": "total_steps"},
    "ExponentialLR": {"length": "total_steps"},
    "CosineAnnealingLR": {"length": "total_steps", "floor": "final_fraction"},
    "OneCycleLR": {"length": "total_steps", "rise": "pct_start"},
    "LambdaLR": {"length": "total_steps", "warm_up": "warmup_steps"},
    "plane": {"test_share": "test_fraction"},
    "penguins": {"test_share": "test_fraction", "holding": "cache_key", "shuffled": "legacy_split"},
    "counting": {"test_share": "test_fraction"},
    "table": {"test_share": "test_fraction", "holding": "cache_key", "shuffled": "legacy_split"},
    "images": {
        "test_share": "test_fraction",
        "holding": "cache_key",
        "side": "image_size",
        "shuffled": "legacy_split",
    },
    "arrays": {"test_share": "test_fraction", "holding": "cache_key", "shuffled": "legacy_split"},
    "text": {"test_share": "test_fraction", "holding": "cache_key"},
}
"""For each kind of layer, optimizer, schedule and data: format 1's names, and today's."""


def rename_settings(value: object) -> None:
    """Give every record in a format-1 document's JSON today's names, in place."""
    if isinstance(value, dict):
        names = _RENAMED.get(kind, {}) if isinstance(kind := value.get("kind"), str) else {}
        for part in ("settings", "found"):
            if isinstance(fields := value.get(part), dict):
                value[part] = {names.get(name, name): each for name, each in fields.items()}
    for child in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        rename_settings(child)
