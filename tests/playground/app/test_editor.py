"""Edits that need the plan as well as the document."""

import pytest

from playground import layers as L
from playground.app.editor import Editor
from playground.model.presets.builtin_blocks import RESIDUAL
from playground.training.metrics.history import Pin
from tests.playground.documents import classifier


def editing(*layers, **fields):
    editor = Editor()
    editor.load(classifier(*layers, **fields))
    return editor


def test_ungrouping_keeps_the_sizes_that_followed_the_blocks_input():
    editor = editing(L.Conv2d(6), L.Block("b"), blocks={"b": RESIDUAL.body})
    before = editor.plan.cost.parameters
    editor.ungroup(3)
    assert [n.layer.out_channels for n in editor.graph.nodes if type(n.layer) is L.Conv2d] == [
        6
    ] * 3
    assert editor.plan.cost.parameters == before
    assert editor.document.blocks["b"] == RESIDUAL.body


def test_grouping_fixes_only_the_sizes_that_would_change():
    editor = editing(L.Conv2d(6), L.Conv2d(None), L.Conv2d(None))
    before = editor.plan.cost.parameters
    editor.group([3], "wider")
    editor.group([4], "alike")
    channels = {
        name: graph.nodes[0].layer.out_channels for name, graph in editor.document.blocks.items()
    }
    assert channels == {"wider": 1, "alike": None}
    assert editor.plan.cost.parameters == before


@pytest.mark.parametrize(
    "leave", [lambda run: run.reset(), lambda run: run.seek(1)], ids=["reset", "rewind"]
)
def test_a_typed_weight_is_not_undone_into_another_run_or_an_earlier_step(app, leave):
    pin = Pin(app.editor.plan.parameters[0].key, (0, 0))
    app.train(3)
    app.focus.type_weight(pin, "w", 1.25, "5")
    app.settle()
    assert app.editor.history.can_undo
    leave(app.run)
    app.settle()
    assert not app.editor.history.can_undo


def test_a_weight_that_is_typed_in_the_past_can_be_undone_in_its_new_run(app):
    app.train(3)
    app.run.seek(1)
    app.settle()
    app.focus.type_weight(Pin(app.editor.plan.parameters[0].key, (0, 0)), "w", 1.25, "5")
    app.settle()
    assert (app.run.snapshot.location.run, app.editor.history.can_undo) == (2, True)
