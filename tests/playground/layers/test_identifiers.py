import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from engine import nn
from playground.layers.identifiers import to_identifier


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("conv1", "conv1"),
        ("größe", "größe"),
        ("my layer", "my_layer"),
        ("2 fc", "layer_2_fc"),
        ("class", "class_"),
        ("forward", "forward_"),
        ("a.b", "a_b"),
        ("__dict__", "dict"),
        ("ﬁrst", "first"),
    ],
)
def test_a_name_is_changed_no_more_than_it_must_be(name, expected):
    assert to_identifier(name) == expected


def test_names_that_differ_only_in_punctuation_stay_apart():
    assert to_identifier("a-b", taken={"a_b", "a_b_"}) == "a_b__"


@pytest.mark.parametrize("library", [torch.nn, nn], ids=["torch", "engine"])
def test_no_name_shadows_an_attribute_of_a_module(library):
    attributes = set(dir(library.Module()))
    assert not attributes & {to_identifier(name) for name in attributes}


@given(st.text(max_size=12))
@example("?!")
@example("\u0301a")
def test_python_reads_any_identifier_back_as_it_was_written(name):
    attribute = to_identifier(name)
    assert compile(f"net.{attribute}", "model.py", "eval").co_names[-1] == attribute
