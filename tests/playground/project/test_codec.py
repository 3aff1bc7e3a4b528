import json
import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground.data import Mnist, Plane
from playground.errors import UserError
from playground.layers import Block, Input, Linear, Output, ReLU
from playground.model import edits
from playground.model.blocks import MAX_NESTING
from playground.model.document import Document, Graph, TrainingSettings
from playground.model.planning.planner import make_plan
from playground.model.schedules import StepLR
from playground.project import breakpoints, codec
from playground.project.validation import CorruptFileError
from tests.playground import documents
from tests.playground.documents import chain, classifier
from tests.playground.layer_cases import CASES

DELETED = object()


def altered(document, path, value):
    """Encode a document, with the JSON value at `path` replaced or deleted."""
    content = parent = json.loads(codec.encode(document))
    for key in path[:-1]:
        parent = parent[key]
    if value is DELETED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return json.dumps(content).encode()


def json_paths(value):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (key,)
            yield from ((key, *rest) for rest in json_paths(inner))


def tower(depth, width):
    """A document of nested blocks, each of which uses the one below `width` times."""
    blocks = {"0": chain(Input(), Output())}
    for level in range(1, depth):
        blocks[str(level)] = chain(Input(), *[Block(str(level - 1))] * width, Output())
    return classifier(Block(str(depth - 1)), blocks=blocks)


@pytest.mark.parametrize(
    "document",
    [
        Document(),
        Document(chain(Linear(), ReLU())),
        documents.every_setting(),
        documents.nested(),
        documents.reconstruction(),
        documents.regression(),
        documents.renamed(classifier(description='"a"\n\\ 𝛂'), "größe <b>", "層"),
        classifier(Block("missing"), data=Mnist(), training=TrainingSettings(3, 4, 5)),
        tower(MAX_NESTING, 1),
        Document(edits.add_note(chain(ReLU()), "<b>a\nnote", 1, 2), schedule=StepLR(total_steps=5)),
        *(case for case in CASES.values() if case.data.kind != "yes-or-no"),
    ],
)
def test_a_document_comes_back_equal(document):
    assert codec.decode(codec.encode(document)) == document


NODE, WIRE = ("graph", "nodes", 1), ("graph", "wires", 0)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("format",), "other", "format must be 'network-playground'."),
        (("version",), "1", 'version must be a whole number, not "1".'),
        (("graph",), DELETED, "document.json has no 'graph'."),
        (("grpah",), {}, "document.json has an unknown key, 'grpah'."),
        (("description",), None, "description must be text, not null."),
        (("description",), "\ud800", "document.json is not valid JSON"),
        (("data", "kind"), "cifar", "data.kind is 'cifar', which this release does not have."),
        (
            ("optimizer", "settings", "lr"),
            -1,
            "optimizer.settings is not valid: Learning rate must",
        ),
        (("training",), [], "training must be an object, not []."),
        (("graph", "nodes"), {}, "graph.nodes must be a list, not {}."),
        (("graph", "next_id"), 6, "graph.nodes[5].id is 6, but must be below next_id, 6."),
        ((*NODE, "id"), 1, "graph.nodes[1] repeats the id 1."),
        ((*NODE, "id"), True, "graph.nodes[1].id must be a whole number, not true."),
        ((*NODE, "name"), "input", "graph.nodes[1] repeats the name 'input'."),
        ((*NODE, "name"), "", 'graph.nodes[1].name must be 1 to 80 characters long, not "".'),
        ((*NODE, "x"), math.nan, "x must be from -1,000,000,000 to 1,000,000,000, not NaN."),
        ((*NODE, "y"), 10**400, "graph.nodes[1].y must be from"),
        ((*NODE, "layer", "kind"), "Lambda", "graph.nodes[1].layer.kind is 'Lambda', which"),
        ((*NODE, "layer", "settings", "leak"), 1, "ReLU has no setting called 'leak'."),
        ((*WIRE, "source", "node"), 9, "wires[0].source is on node 9, which does not exist."),
        ((*WIRE, "source", "port"), "input", "'input' has no output called 'input'."),
        ((*WIRE, "target", "node"), 1, "'input' has no input called 'input'."),
        ((*WIRE, "target", "node"), 3, "wires[1] is a second wire into one port of 'relu2'."),
        ((*WIRE, "source", "node"), 2, "graph has a loop through 'relu1'."),
        ((*WIRE, "source", "node"), 3, "graph has a loop through 'relu"),
        ((*NODE, "x"), True, "graph.nodes[1].x must be a number, not true."),
        ((*NODE, "x"), math.inf, "x must be from -1,000,000,000 to 1,000,000,000, not Infinity."),
        ((*NODE, "id"), 2.0, "graph.nodes[1].id must be a whole number, not 2.0."),
        ((*NODE, "id"), 2**70, "graph.nodes[1].id must be from 1 to 9,007,199,254,740,992, not 11"),
        ((*NODE, "layer", "kind"), DELETED, "graph.nodes[1].layer has no 'kind'."),
        (("a` - at `$.graph.b",), 1, "document.json has an unknown key, 'a` - at `$.graph.b'."),
        (("data", "found"), {"pixels": "x"}, "data.found has an unknown key, 'pixels'."),
        (("data", "found"), {"validating": 1}, "found.validating must be true or false, not 1."),
        (("blocks", "b"), {"next_id": 0}, "blocks.b.next_id must be from 1 to"),
        (("blocks", "my block"), 3, "blocks['my block'] must be an object, not 3."),
    ],
)
def test_an_error_is_reported_with_its_location(path, value, message):
    with pytest.raises(CorruptFileError) as error:
        codec.decode(altered(classifier(ReLU(), ReLU()), path, value))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"a": "\xff"}', "not valid JSON"),
        (b'{"a": 1, "a": 2}', "the key 'a' appears twice"),
        (b"[]", "must be an object"),
        (b"[" * 1_000_000, "nested too deeply"),
        (codec.encode(tower(MAX_NESTING + 1, 1)), "nested more than 16 deep"),
        (codec.encode(tower(12, 10)), "more than 10,000 nodes"),
        (
            codec.encode(Document(blocks={"b": chain(Block("b"))})),
            "block 'b' cannot contain itself",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_or_oversized_json_is_refused(content, message):
    with pytest.raises(CorruptFileError, match=message):
        codec.decode(content)


@pytest.mark.parametrize("path", [("description",), ("training", "seed"), ("data", "found")])
def test_nesting_near_the_parsers_limit_is_refused(path):
    template, limit = altered(Document(), path, "HOLE"), sys.getrecursionlimit()
    for depth in range(limit - 150, limit):
        with pytest.raises(CorruptFileError):
            codec.decode(template.replace(b'"HOLE"', b"[" * depth + b"]" * depth))


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"painted": [{"x": 0, "y": 0}]}, "data.found.painted[0] has no 'value'."),
        ({"painted": [{"x": 0, "y": 0, "value": 1, "z": 0}]}, "[0] has an unknown key, 'z'."),
        (
            {"painted": [{"x": math.nan, "y": 0, "value": 1}]},
            "painted[0].x must be a finite number",
        ),
        ({"erased": [1, -1]}, "data.found.erased[1] must be from 0 to"),
    ],
)
def test_an_error_deep_in_the_data_is_reported_with_its_location(found, message):
    with pytest.raises(CorruptFileError) as error:
        codec.decode(altered(Document(data=Plane()), ("data", "found"), found))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        (3, "[0] must be an object, not 3."),
        ({}, "[0] has no 'kind'."),
        ({"kind": []}, "[0].kind must be one of step, layer, threshold, finding, not []."),
        ({"kind": "step"}, "[0] has no 'step'."),
        ({"kind": "finding", "step": 1}, "[0] has an unknown key, 'step'."),
        (
            {"kind": "layer", "phase": "up", "path": []},
            '[0].phase must be one of zero grad, forward, backward, update, not "up".',
        ),
        (
            {"kind": "threshold", "quantity": "loss", "above": True, "value": 1, "path": ["2"]},
            '[0].path[0] must be a whole number, not "2".',
        ),
    ],
)
def test_an_error_in_a_breakpoint_is_reported_with_its_location(point, message):
    with pytest.raises(CorruptFileError) as error:
        breakpoints.decode(json.dumps([point]).encode())
    assert str(error.value) == f"In breakpoints.json, {message}"


def test_numpys_scalars_are_saved_as_numbers():
    document = Document(edits.add(Graph(), ReLU(), np.float64(1.5), np.float32(2)))
    assert codec.decode(codec.encode(document)) == document


def test_the_manuals_example_is_a_finished_network():
    manual = (Path(__file__).parents[3] / "docs" / "file-format.md").read_text(encoding="utf-8")
    example = manual.partition("```json")[2].partition("```")[0]
    assert make_plan(codec.decode(example.encode())).head.loss.inputs[0].shape == (10,)


def test_a_newer_version_is_not_called_corrupt_whatever_it_holds():
    with pytest.raises(codec.NewerFormatError, match=r"version 2.*Update"):
        codec.decode(b'{"format": "network-playground", "version": 3, "graph": "new"}')


def test_a_setting_that_is_left_out_takes_its_default():
    path = ("graph", "nodes", 2, "layer", "settings", "bias")
    assert codec.decode(altered(classifier(), path, DELETED)) == classifier()


def test_a_lone_surrogate_does_not_stop_a_save():
    document = replace(classifier(), description="a\ud800")
    assert codec.decode(codec.encode(document)).description == "a?"


@pytest.mark.slow
@settings(max_examples=300, deadline=None)
@given(
    st.sampled_from(list(json_paths(json.loads(codec.encode(documents.nested()))))),
    st.sampled_from([DELETED, None, True, -1, 0, 1, 3, 2.5, 10**30, "", "stage", "Output", [], {}]),
)
def test_any_one_change_is_refused_or_gives_a_document_that_plans_and_saves(path, value):
    try:
        document = codec.decode(altered(documents.nested(), path, value))
    except UserError:
        return
    make_plan(document)
    assert codec.decode(codec.encode(document)) == document
