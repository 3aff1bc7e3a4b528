"""Migration from format 1: the fields that it named otherwise, lacked, or meant differently."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from typing import Any

from playground.data import ArraySource, Penguins, Source, TableSource
from playground.data.fitting import pixel_span
from playground.data.readers.cells import CURRENCIES
from playground.data.readers.columns import Column
from playground.data.readers.fields import NUMBER, TableField
from playground.data.source import EmbeddedSource
from playground.data.split_source import SplitSource
from playground.errors import UserError
from playground.layers.identifiers import is_attribute_path, to_identifier
from playground.model.document import Document, Graph
from playground.model.edits import MAX_NAME_LENGTH

_RENAMED_IN_ALL = {
    "start": "init", "typed": "initial_weights", "padding_id": "padding_idx", "axis": "dim",
    "kernel": "kernel_size", "border": "padding_mode", "extra": "output_padding", "order": "dims",
    "probability": "p", "hidden": "hidden_size", "layers": "num_layers", "heads": "nhead",
    "feed_forward": "dim_feedforward", "factor": "scale_factor", "smoothing": "label_smoothing",
    "rate": "lr", "every": "step_size", "floor": "final_fraction", "rise": "pct_start",
    "warm_up": "warmup_steps", "test_share": "test_fraction", "holding": "cache_key",
    "side": "image_size",
}  # fmt: skip
"""The current name for each field of format 1 that was renamed wherever it occurs."""

_RENAMED_BY_KIND = {
    "Linear": {"features": "out_features"},
    "Embedding": {"features": "embedding_dim"},
    "Conv.*": {"channels": "out_channels"},
    "AdaptiveAvgPool.*": {"size": "output_size"},
    "LeakyReLU": {"slope": "negative_slope"},
    "PReLU": {"slope": "initial_slope"},
    "GroupNorm": {"groups": "num_groups"},
    "LayerNorm|RMSNorm": {"affine": "elementwise_affine"},
    "MultiheadAttention": {"heads": "num_heads"},
    "Reshape": {"sizes": "shape"},
    "Unflatten": {"sizes": "unflattened_size"},
    "RNN|RNNCell": {"activation": "nonlinearity"},
    "CosineAnnealingLR": {"length": "T_max"},
    ".*LR": {"length": "total_steps"},
}
"""Renamings for the kinds that match a pattern. The first match overrides `_RENAMED_IN_ALL`."""


def rename_fields(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Give the fields of a format-1 layer, optimizer, schedule or source their current names."""
    matches = (names for pattern, names in _RENAMED_BY_KIND.items() if re.fullmatch(pattern, kind))
    names = _RENAMED_IN_ALL | next(matches, {})
    renamed = {names.get(name, name): value for name, value in fields.items()}
    if kind.startswith("BatchNorm") and fields.get("frozen"):  # Its statistics went on moving.
        renamed["update_statistics"] = "always"
    return renamed


def upgrade_document(document: Document) -> Document:
    """Fill in what a format-1 document lacks, as far as is possible without its data."""
    # A starter's description named its first data, even after that had been replaced.
    description = re.sub(r"\A(A starter network) for .*\.\Z", r"\1.", document.description)
    data = document.data
    if isinstance(data, SplitSource) and not isinstance(data, Penguins):
        data = replace(data, legacy_split=data.split_signature(data.train_size + data.test_size))
    if isinstance(data, EmbeddedSource) and data.embedded_key():
        # Format 1 embedded the whole file, and the user has not yet agreed to trim it.
        data = replace(data, keep_all=True)
        data = replace(data, digest=data.cache_key) if isinstance(data, TableSource) else data
    graph = _keep_parameter_names(document.graph)
    blocks = {name: _keep_parameter_names(body) for name, body in document.blocks.items()}
    return replace(document, graph=graph, blocks=blocks, data=data, description=description)


def _keep_parameter_names(graph: Graph) -> Graph:
    """Format 1 called the module of "fc.1" fc_1. The node takes that name, so saved weights fit."""
    nodes, taken = [], set(graph.names)
    for node in graph.nodes:
        if is_attribute_path(node.name) and to_identifier(node.name) != node.name:
            taken.remove(node.name)
            node = replace(node, name=to_identifier(node.name[: MAX_NAME_LENGTH - 8], taken))
            taken.add(node.name)
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def infer_notation(source: Source) -> Source:
    """Infer from the data what format 1 did not store: number notation and the range of pixels."""
    with suppress(UserError):  # Missing data is reported when it is loaded.
        if isinstance(source, ArraySource) and len(source.shape) == 3:
            return replace(source, span=pixel_span(source.load().x_train))
        if isinstance(source, TableSource) and source.embedded_key():
            pairs = zip(source.fields, source.columns(), strict=True)
            return replace(source, fields=tuple(starmap(_infer_field_notation, pairs)))
    return source


def _infer_field_notation(field: TableField, column: Column) -> TableField:
    """Infer a column's decimal mark and units. Format 1 accepted and ignored any currency."""
    units = [parsed[1] for parsed in column.parsed_levels if parsed]
    currencies = [sign for sign in CURRENCIES if sign in units]
    other_units = ["" if unit in currencies else unit for unit in units]
    commonest = Counter(other_units).most_common(1)[0][0] if other_units else ""
    known = tuple(dict.fromkeys(filter(None, (commonest, *currencies)))) or ("",)
    return replace(field, decimal=column.decimal, units=known if field.kind == NUMBER else ())
