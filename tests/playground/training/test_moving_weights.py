"""Trained weights follow their layers into blocks, out of them, and out of ties."""

import random
from contextlib import suppress

import numpy as np
import pytest

from playground import layers as L
from playground.errors import UserError
from playground.model import blocks, edits
from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.training import live_edits
from tests.playground.documents import id_of
from tests.playground.general_cases import GRAPHS, RING, document
from tests.playground.interop.random_graphs import random_document
from tests.playground.pytorch_reference import trained


def by_layer(trainer):
    """The weights by their layer's own name, which grouping keeps."""
    weights = trainer.runtime.weights()
    return {".".join(name.split(".")[-2:]): x for name, x in weights.items()}


def values(trainer):
    return sorted(x.tobytes() for x in trainer.runtime.weights().values())


def group_and_ungroup(start, ids):
    """Group, ungroup, and undo both."""
    grouped = blocks.group(start, None, ids, "part")
    return grouped, blocks.ungroup(grouped, None, grouped.graph.nodes[-1].id), grouped, start


def test_equal_layers_that_run_in_another_order_keep_their_own_weights():
    start = document(
        RING, x=L.Input(), a=L.Linear(2), b=(L.Linear(2), "x"), tanh=L.Tanh(),
        merge=(L.Formula("u - 2 * v"), "tanh", "a"), loss=L.MSELoss("input"),
    )  # fmt: skip
    trainer = trained(start, 2)
    before = by_layer(trainer)
    for edited in group_and_ungroup(start, [id_of(start, name) for name in "ab"]):
        live_edits.set_document(trainer, edited)
        np.testing.assert_equal(by_layer(trainer), before)


def test_a_layer_that_only_runs_in_the_block_costs_the_others_nothing():
    start = document(
        RING, x=L.Input(), a=L.Linear(2), loss=L.MSELoss("input"), idle=(L.Linear(2), "x"),
        end=L.Tanh(),
    )  # fmt: skip
    trainer = trained(start, 2)
    before = by_layer(trainer)["a.weight"]
    for edited in group_and_ungroup(start, [id_of(start, name) for name in ("a", "idle")]):
        live_edits.set_document(trainer, edited)
        np.testing.assert_equal(by_layer(trainer)["a.weight"], before)


@pytest.mark.parametrize("name", ["seq2seq-sort", *GRAPHS, 1, 2, 3, 5, 6, 7])
def test_no_selection_loses_a_weight(name):
    start = random_document(name) if isinstance(name, int) else GRAPHS.get(name)
    start = start or examples.load(name)
    rng, trainer, moves = random.Random(0), trained(start, 1), 0
    ids, before = list(start.graph.by_id), values(trainer)
    for _ in range(60):
        with suppress(UserError):  # Not every selection can be grouped.
            steps = group_and_ungroup(start, rng.sample(ids, rng.randint(1, min(5, len(ids)))))
            if moves < 8 and all(make_plan(x).program for x in steps):
                moves += 1
                for edited in steps:
                    live_edits.set_document(trainer, edited)
                    assert values(trainer) == before
    assert moves


def test_an_untied_layer_goes_on_from_a_copy():
    start = GRAPHS["tied in a row"]
    untied = start.with_graph(None, edits.untie(start.graph, id_of(start, "fc2")))
    trainer = trained(start, 2)
    shared = trainer.runtime.weights()["fc.weight"]
    live_edits.set_document(trainer, untied)
    for name in ("fc.weight", "fc2.weight"):
        np.testing.assert_array_equal(trainer.runtime.weights()[name], shared)
    trainer.step()
    own = trainer.runtime.weights()
    assert not np.array_equal(own["fc.weight"], own["fc2.weight"])
    live_edits.set_document(trainer, start)
    live_edits.set_document(trainer, untied)  # As undoing a tie does.
    np.testing.assert_equal(trainer.runtime.weights(), own)


def test_a_block_without_inputs_can_be_grouped_again():
    start = GRAPHS["gan"]
    once = blocks.group(start, None, [id_of(start, x) for x in ("noise", "generator")], "inner")
    twice = blocks.group(once, None, [once.graph.nodes[-1].id], "outer")
    assert make_plan(twice).problems == ()
