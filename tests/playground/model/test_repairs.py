from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import layers as L
from playground.data import RandomImage
from playground.errors import UserError
from playground.model import edits
from playground.model.document import Document, Graph, Port, TrainingSettings
from playground.model.planning import limits
from playground.model.planning.planner import make_plan
from playground.model.presets.builtin_blocks import TRANSFORMER
from playground.training.trainer import Trainer
from tests.playground.documents import chain, classifier
from tests.playground.layer_cases import DIGITS, SEQUENCES, YesOrNo

CE, I = L.CrossEntropyLoss(), L.Input()  # noqa: E741


def row(*layers, **fields):
    return Document(chain(I, *layers), **fields)


def with_skip(*layers):
    """conv1, the layers and an Add, whose second input is conv1's output."""
    document = classifier(L.Conv2d(4, 1), *layers, L.Add())
    graph = edits.connect(document.graph, Port(2, "output"), Port(len(layers) + 3, "second"))
    return replace(document, graph=graph)


@pytest.mark.parametrize(
    ("document", "blocking", "label"),
    [
        (row(L.Conv2d(), L.Linear(), CE), True, "Insert Flatten"),
        (row(L.Flatten(), L.Linear(7), L.Dropout(), CE), True, "Set fc1 to 10 outputs"),
        (row(L.Conv2d(), CE), True, "Insert Flatten and Linear 10"),
        (row(L.LSTM(), L.MSELoss(), data=SEQUENCES), True, "Insert LastStep and Linear 1"),
        (row(L.Flatten(), L.Linear(128), L.ReLU(), CE), True, "Insert Linear 10"),
        (row(L.Flatten(), L.Linear(7), L.LogSoftmax(), L.NLLLoss()), True, "Set fc1 to 10 outputs"),
        (row(L.Conv2d(10), L.AdaptiveAvgPool2d(), CE), True, "Insert Flatten"),
        (row(L.LSTM(), L.Linear(1), L.MSELoss(), data=SEQUENCES), True, "Insert LastStep"),
        (
            row(L.LSTM(), L.Linear(10), L.MSELoss(), data=SEQUENCES),
            True,
            "Set fc1 to 1 output and insert LastStep",
        ),
        (row(L.Flatten(), L.Linear(784), L.MSELoss("input")), True, "Insert Reshape 1×28×28"),
        (
            row(L.Flatten(), L.Linear(), L.Sigmoid(), L.MSELoss("input")),
            True,
            "Set fc1 to 784 outputs and insert Reshape 1×28×28",
        ),
        (
            row(L.Flatten(), L.Linear(), L.Softmax(), L.NLLLoss()),
            False,
            "Make softmax1 a LogSoftmax",
        ),
        (row(L.Conv2d(3, 1), L.MSELoss("input")), True, "Set conv1 to 1 channel"),
        (classifier(L.MaxPool2d(7), L.Conv2d(kernel_size=5)), True, "Set Padding to 2"),
        (classifier(L.Flatten(), L.Conv2d()), True, "Insert Reshape 1×28×28"),
        (classifier(L.LSTM()), True, "Insert Reshape 28×28"),
        (classifier(L.BatchNorm1d()), True, "Use BatchNorm2d"),
        (row(L.Linear(), CE, data=DIGITS), True, "Insert Embedding 32"),
        (row(L.Embedding(10), L.MultiheadAttention(), CE, data=DIGITS), True, "Set Heads to 2"),
        (with_skip(L.Conv2d(4, 3), L.ReLU(), L.Conv2d(4, 5)), True, "Pad conv2 and conv3"),
        (with_skip(L.Conv2d(8, 3, 2, 1)), True, "Project the skip to 8×14×14"),
        (with_skip(L.MaxPool2d(3)), True, "Project the skip to 4×9×9"),
        (with_skip(L.Flatten(), L.Linear(5)), True, "Project the skip to 5"),
        (classifier(data=RandomImage()), True, "Use MSELoss"),
        (row(L.Linear(1), L.BCELoss(), data=YesOrNo()), True, "Insert Sigmoid"),
        (row(L.Flatten(), L.Linear()), True, "Add CrossEntropyLoss"),
        (Document(chain(L.Flatten(), L.Linear(), CE)), True, "Add Input"),
        (row(L.Flatten(), L.Linear(), L.Softmax(), CE), False, "Remove softmax1"),
        (row(L.Flatten(), L.Linear(), L.Softmax(), L.Flatten(), CE), False, "Remove softmax1"),
        (classifier(L.Flatten(), L.Linear()), False, "Insert ReLU"),
        (row(L.Flatten(), L.Linear(), L.MSELoss()), False, "Use CrossEntropyLoss"),
        (row(L.Flatten(), L.Linear(), L.NLLLoss()), False, "Insert LogSoftmax"),
        (
            classifier(L.Block("b", 2), blocks={"b": chain(I, L.BatchNorm1d(), L.Output())}),
            True,
            "Use BatchNorm2d",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_repair_leaves_no_problem(document, blocking, label):
    problem = make_plan(document).problems[0]
    assert (problem.blocking, problem.repair.label) == (blocking, label)
    assert make_plan(problem.repair.apply(document)).problems == ()


@pytest.mark.parametrize(
    ("document", "kind"),
    [
        (row(L.Block("b", 2), L.Linear(), CE, data=DIGITS), L.Embedding),
        (classifier(L.Block("b")), L.Reshape),
    ],
)
def test_a_block_that_lacks_only_the_right_input_is_repaired_from_outside(document, kind):
    document = replace(document, blocks={"b": TRANSFORMER.body})
    repaired = make_plan(document).problems[0].repair.apply(document)
    assert repaired.blocks == document.blocks
    (source,) = repaired.graph.predecessors(2)
    assert isinstance(repaired.graph.by_id[source].layer, kind)
    assert make_plan(repaired).program


def test_an_error_in_the_middle_of_a_block_is_repaired_there():
    body = chain(I, L.Conv2d(1, 1), L.Linear(), L.Output())
    document = row(L.Block("b"), CE, blocks={"b": body})
    repaired = make_plan(document).problems[0].repair.apply(document)
    assert repaired.graph == document.graph
    assert make_plan(repaired).problems == ()


def test_a_network_too_large_for_the_machine_is_refused_unbuilt(monkeypatch, kernel_set):
    monkeypatch.setattr(limits, "machine_memory", lambda: 8 * 10**9)
    document = classifier(L.Conv2d(1000, 1), training=TrainingSettings(batch_size=1000))
    (problem,) = make_plan(document).problems
    assert problem.path == (2,)
    # The output and its flat copy are 3.1 GB each, the weights and their checkpoints 0.4 GB, and
    # Numba 0.1 GB.
    total = {"numpy": 6.7, "numba": 6.8}[kernel_set]
    assert f"would take about {total} GB, and this machine has 8.0 GB" in problem.message
    assert not Trainer(document).state().weights


def test_a_batch_of_one_is_refused_only_where_it_has_no_statistics():
    def problems(*layers):
        return make_plan(classifier(*layers, training=TrainingSettings(batch_size=1))).problems

    assert not problems(L.BatchNorm2d())
    assert "batch of at least 2" in problems(L.Flatten(), L.BatchNorm1d())[0].message


def test_a_wholly_frozen_network_says_so():
    (problem,) = make_plan(row(L.Flatten(), L.Linear(frozen=True), CE)).problems
    assert "frozen" in problem.message


@st.composite
def layers(draw):
    kind, values = draw(st.sampled_from(L.PALETTE[1:])), {}
    for setting in kind.settings():
        if setting.choices or setting.type is bool:
            values[setting.name] = draw(st.sampled_from(setting.choices or [False, False, True]))
        elif setting.type is int:
            low, high = setting.limits
            values[setting.name] = draw(st.integers(low, min(high, 5)))
    return kind.from_values(values)


@pytest.mark.slow
@settings(deadline=None, derandomize=True, max_examples=300, database=None)
@given(
    st.sampled_from([SEQUENCES, DIGITS, YesOrNo(), RandomImage()]),
    st.lists(st.tuples(layers(), st.integers(0, 9)), min_size=1, max_size=4),
)
def test_any_network_that_repairs_finish_can_train(data, picks):
    graph = edits.add(Graph(), I)
    for layer, second in picks:
        last = graph.nodes[-1].id
        graph = edits.add(graph, layer)
        for source, port in zip((last, 1 + second % last), layer.inputs, strict=False):
            with suppress(UserError):
                graph = edits.connect(graph, Port(source, "output"), Port(last + 1, port))
    document = Document(graph, data=data, training=TrainingSettings(batch_size=4))
    for _ in range(8):
        if repair := next((p.repair for p in make_plan(document).problems if p.repair), None):
            document = repair.apply(document)
    if (plan := make_plan(document)).program and plan.cost.memory - plan.memory.runtime < 10**7:
        trainer = Trainer(document)
        trainer.backward()
        assert trainer.monitor.loss is not None
