"""A fix that changes the kind of some layers leaves their names true."""

from dataclasses import replace

from playground.experiments.fixes import suggest_fixes
from playground.model import edits
from playground.model.differences import describe_differences
from playground.model.optimizers import Adam
from playground.probes.base import ProbeContext
from playground.probes.runs import RunSummariesProbe
from playground.project import examples
from playground.training.diagnostics.health import Diagnosis
from tests.playground.training.sessions import started

DOCUMENT = examples.load("vanishing-gradients")


def test_automatic_names_follow_the_kind_and_chosen_names_and_ids_stay():
    ids = [node.id for node in DOCUMENT.graph.nodes if node.layer.kind == "Sigmoid"]
    document = replace(DOCUMENT, graph=edits.rename(DOCUMENT.graph, ids[1], "squash"))
    fixed = suggest_fixes(document, Diagnosis.VANISHING)["ReLU, with Kaiming initialization"].graph
    assert [fixed.by_id[id].name for id in ids] == ["relu1", "squash", "relu3", "relu4", "relu5"]
    assert {fixed.by_id[id].layer.kind for id in ids} == {"ReLU"}
    assert (fixed.by_id.keys(), fixed.wires) == (document.graph.by_id.keys(), document.graph.wires)


def test_one_change_to_many_layers_is_described_once():
    fixed = suggest_fixes(DOCUMENT, Diagnosis.VANISHING)["Tanh for Sigmoid"]
    assert describe_differences(DOCUMENT, fixed) == [
        "sigmoid1, sigmoid2, sigmoid3, sigmoid4 and sigmoid5 Sigmoid → Tanh"
    ]


def test_several_changes_between_two_runs_have_a_line_each():
    session = started(DOCUMENT, 2)
    session.reset()
    session.edit(replace(DOCUMENT, optimizer=Adam(0.5)))
    old, _ = RunSummariesProbe().compute(ProbeContext(session.shown_trainer, session))
    assert old.difference.splitlines() == [
        "From Run 1 to Run 2:", "• SGD → Adam", "• learning rate 0.1 → 0.5",
        "They differ from the start.",
    ]  # fmt: skip
