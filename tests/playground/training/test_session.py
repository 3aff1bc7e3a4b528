"""Rewinding, branching, stepping and live edits reproduce a run bit for bit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import engine
from engine.kernels import sets
from playground import layers as L
from playground.api.project import Project
from playground.data.builtin.plane import PaintedPoint
from playground.errors import UserError
from playground.model import edits
from playground.model.differences import describe_differences
from playground.model.editing import insertion, silencing
from playground.model.optimizers import SGD, Adam
from playground.probes.base import ProbeContext
from playground.probes.runs import RunSummariesProbe
from playground.project import examples, open_project, save_project
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.replay import run as runs
from playground.training.replay.log import SavedRun, WeightEdit
from playground.training.replay.recorded_step import list_stops
from playground.training.replay.session import Session
from playground.training.work import run_to_end
from tests.playground.documents import classifier, nested
from tests.playground.pytorch_reference import trained
from tests.playground.training.sessions import STATEFUL, started, state_bytes


def with_layer(document, id, layer):
    return replace(document, graph=edits.set_layer(document.graph, id, layer))


EDITS = [
    lambda x: replace(x, optimizer=replace(x.optimizer, lr=x.optimizer.lr / 2)),
    lambda x: replace(x, optimizer=SGD() if isinstance(x.optimizer, Adam) else Adam()),
    lambda x: replace(x, training=replace(x.training, batch_size=13 - x.training.batch_size)),
    lambda x: replace(x, training=replace(x.training, seed=1 - x.training.seed)),
    lambda x: replace(x, data=x.data.paint(PaintedPoint(0.1, 0.2, 1))),
    lambda x: with_layer(x, 2, L.Linear(4)),
    lambda x: with_layer(x, 2, L.Linear(9)),
    lambda x: with_layer(x, 2, L.Linear(6, frozen=True)),
    lambda x: with_layer(x, 6, L.Linear(5 - x.graph.by_id[6].layer.out_features)),  # Or unfinished.
    lambda x: silencing.toggle(x, (4,), 1),
    lambda x: replace(x, graph=edits.move(x.graph, {2: (7.0, x.graph.by_id[2].y + 1)})),
]


class RandomSession(RuleBasedStateMachine):
    """Acts at random, and remembers each run's state at each step and at its end."""

    def __init__(self):
        super().__init__()
        self.session, self.step_states, self.end_states = started(STATEFUL), {1: {}}, {}

    def do_and_record(self, action):
        session = self.session
        before, step = session.run.number, session.position.step
        try:
            action()
        except UserError as error:
            refused = "not finished" in str(error) or "no gradient" in str(error)
            assert refused, error
        earlier = {i: state for i, state in self.step_states[before].items() if i <= step}
        states = self.step_states.setdefault(session.run.number, earlier)
        if session.position.step > step and not session.is_rewound:
            states[session.position.step] = state_bytes(session.trainer)
        self.end_states[session.run.number] = state_bytes(session.run.trainer)

    @rule(count=st.integers(1, 6))
    def train(self, count):
        for _ in range(count):
            self.do_and_record(self.session.step)

    @rule(change=st.sampled_from(EDITS))
    def edit(self, change):
        self.do_and_record(lambda: self.session.edit(change(self.session.trainer.plan.document)))

    @rule(action=st.sampled_from([*Phase, WeightEdit(Pin("2.weight", (1, 1)), 0.75)]))
    def perform(self, action):
        self.do_and_record(lambda: self.session.perform(action))

    @rule(count=st.integers(1, 30))
    def step_through_nodes(self, count):
        for _ in range(count):
            self.do_and_record(lambda: run_to_end(self.session.next_stop()))

    @rule(data=st.data())
    def rewind(self, data):
        session = self.session
        if earlier := [x for x in self.step_states[session.run.number] if x < session.run.end.step]:
            run_to_end(session.seek(step := data.draw(st.sampled_from(earlier))))
            np.testing.assert_equal(
                state_bytes(session.trainer), self.step_states[session.run.number][step]
            )

    @rule(data=st.data())
    def switch(self, data):
        self.session.switch(data.draw(st.sampled_from(sorted(self.step_states))))

    @rule()
    def save_and_reopen(self):
        save_project(self.path, *self.session.to_saved())
        self.session = Session(open_project(str(self.path)).runs)

    @invariant()
    def no_run_has_changed_unnoticed(self):
        for run in self.session.runs:
            if run.number in self.end_states:
                np.testing.assert_equal(state_bytes(run.trainer), self.end_states[run.number])

    def teardown(self):
        """Replay each run from the seed alone, with no checkpoint."""
        for saved in self.session.to_saved():
            replayed = Session([SavedRun(saved.log.document)])
            for event in (*saved.log.events, None):
                while replayed.position.step < (event.step if event else saved.state.position.step):
                    replayed.step()
                if event:
                    runs.apply_action(replayed.trainer, event.action)
            np.testing.assert_equal(
                state_bytes(replayed.trainer), state_bytes(self.session.find(saved.number).trainer)
            )


@pytest.mark.slow
@pytest.mark.parametrize("seconds_apart", [0, 0.25])
def test_any_mix_of_training_edits_rewinds_and_saves_is_reproduced(
    tmp_path, monkeypatch, seconds_apart
):
    monkeypatch.setattr(runs, "_SECONDS_APART", seconds_apart)
    monkeypatch.setattr(runs, "_MAX_TIME_FRACTION", 0.5)
    monkeypatch.setattr(RandomSession, "path", tmp_path / "run.playground", raising=False)
    options = settings(max_examples=25, stateful_step_count=30, derandomize=True, deadline=None)
    run_state_machine_as_test(RandomSession, settings=options)


def test_a_change_in_the_past_branches_and_the_list_says_what_differs():
    session = started(STATEFUL, 12)
    run_to_end(session.seek(5))
    session.edit(replace(STATEFUL, graph=edits.move(STATEFUL.graph, {2: (1.0, 2.0)})))
    assert (len(session.runs), session.is_rewound) == (1, True)
    session.edit(replace(session.trainer.plan.document, optimizer=Adam(0.5)))
    session.step()
    old, new = RunSummariesProbe().compute(ProbeContext(session.shown_trainer, session))
    assert (old.steps, new.steps, new.name) == (12, 6, "Run 2")
    assert (
        old.difference == "From Run 1 to Run 2: learning rate 0.01 → 0.5.\nThey part after step 5."
    )
    session.switch(1)
    _, new = RunSummariesProbe().compute(ProbeContext(session.shown_trainer, session))
    assert new.difference == old.difference
    assert old.scores == trained(STATEFUL, 12).evaluator.evaluate()


def test_differences_name_layers_wires_and_settings():
    after = insertion.delete(with_layer(STATEFUL, 4, L.Tanh()), None, [5])
    after = replace(with_layer(after, 2, L.Linear(3, frozen=True)), optimizer=SGD(0.01, 0.9, 0.1))
    assert describe_differences(STATEFUL, after) == [
        "without drop1", "fc1 output features 6 → 3", "fc1 frozen off → on",
        "relu1 ReLU → Tanh", "Adam → SGD", "weight decay 0 → 0.1",
    ]  # fmt: skip


@pytest.mark.slow
def test_checkpoints_keep_to_their_budget_however_long_and_many_the_runs(monkeypatch):
    monkeypatch.setattr(runs, "_SECONDS_APART", 0)
    monkeypatch.setattr(runs, "_MAX_TIME_FRACTION", 1e9)
    session = started(STATEFUL)
    session.set_budget(20_000)
    for step in range(300):
        session.step()
        if step % 100 == 50:
            session.branch()
        assert sum(run.checkpoints.size for run in session.runs) <= 20_000
    assert session.run.checkpoints.size > 5_000
    run_to_end(session.seek(123))
    np.testing.assert_equal(state_bytes(session.trainer), state_bytes(trained(STATEFUL, 123)))


def test_a_run_keeps_its_kernel_set_and_replays_exactly_on_it(kernel_set, tmp_path):
    other = "numba" if kernel_set == "numpy" else "numpy"
    document = classifier(L.Conv2d(8, 3), L.Tanh(), L.MaxPool2d(), L.Flatten(), L.Linear(10))
    early, late = (state_bytes(trained(document, steps)) for steps in (3, 6))
    save_project(path := tmp_path / "a.playground", started(document, 5).to_saved()[0])
    with sets.using(other):
        with pytest.raises(AssertionError):  # So the sets can be told apart.
            np.testing.assert_equal(state_bytes(trained(document, 3)), early)
        session = Project.open(str(path)).session
        session.step()
        np.testing.assert_equal(state_bytes(session.trainer), late)
        run_to_end(session.seek(3))
        np.testing.assert_equal(state_bytes(session.trainer), early)
        assert (session.run.log.kernels, session.run.is_exact) == (kernel_set, True)
        assert engine.get_kernel_set() == other


@pytest.mark.parametrize("state", [("_is_broken", True), ("_default", "numpy")])
def test_without_its_kernel_set_a_run_goes_on_but_replays_approximately(monkeypatch, state):
    with sets.using("numba"):
        saved = started(STATEFUL, 2).to_saved()
    monkeypatch.setattr(sets, *state)
    session = Session(saved)
    assert not session.run.is_exact
    session.step()
    assert session.position.step == 3


def test_a_run_from_before_kernel_sets_does_not_claim_to_replay_exactly():
    with sets.using("numpy"):
        (saved,) = started(STATEFUL, 2).to_saved()
    assert Session([saved]).run.is_exact
    older = replace(saved.log, arithmetic=saved.log.arithmetic.removesuffix(" numpy"))
    assert not Session([replace(saved, log=older)]).run.is_exact


def test_a_run_keeps_its_thread_count_and_says_when_replay_is_approximate(monkeypatch):
    monkeypatch.setattr(engine.threads, "_count", 3)
    (saved,) = started(STATEFUL, 2).to_saved()
    engine.set_num_threads(1)
    session = Session([saved])
    session.step()
    assert (engine.get_num_threads(), session.run.is_exact) == (3, True)
    session = Session([replace(saved, log=replace(saved.log, arithmetic="another machine"))])
    session.step()
    assert not session.run.is_exact


def test_a_resized_layer_keeps_its_overlap_with_its_statistics_and_optimizer_state():
    session = started(STATEFUL, 5)
    before, moments = session.trainer.runtime.weights(), session.trainer.state().optimizer
    session.edit(with_layer(STATEFUL, 2, L.Linear(9)))
    after = session.trainer.runtime.weights()
    for name in ("fc1.weight", "bn1.weight", "bn1.running_var"):
        np.testing.assert_equal(after[name][:6], before[name])
    np.testing.assert_equal(after["fc2.weight"][:, :6], before["fc2.weight"])
    grown = session.trainer.state().optimizer["2.weight/exp_avg"]
    np.testing.assert_equal(grown, np.vstack([moments["2.weight/exp_avg"], np.zeros((3, 2))]))
    session.edit(with_layer(STATEFUL, 2, L.Linear(2)))
    session.edit(STATEFUL)
    np.testing.assert_equal(session.trainer.runtime.weights(), before)


def test_a_resized_lstm_keeps_each_gate_and_a_kernel_its_middle():
    document = examples.load("lstm-adding")
    session = started(document, 1)
    before = session.trainer.runtime.weights()["lstm1.weight_hh_l0"].reshape(4, 32, 32)
    session.edit(with_layer(document, 2, L.LSTM(8)))
    np.testing.assert_equal(
        session.trainer.runtime.weights()["lstm1.weight_hh_l0"].reshape(4, 8, 8), before[:, :8, :8]
    )
    session = started(document := examples.load("lenet-fashion"), 1)
    before = session.trainer.runtime.weights()["conv1.weight"]
    session.edit(with_layer(document, 2, L.Conv2d(6, 3, padding=1)))
    np.testing.assert_equal(
        session.trainer.runtime.weights()["conv1.weight"], before[..., 1:4, 1:4]
    )


def test_a_silenced_neuron_outputs_zero_until_it_is_restored():
    silent = silencing.toggle(silencing.toggle(STATEFUL, (2,), 4), (2,), 0)
    trace = started(silent).trainer.trace_step()
    assert (trace.wires[(3,), 0] == 0).all(0).tolist() == [True, False, False, False, True, False]
    restored = silencing.toggle(silencing.toggle(silent, (2,), 0), (2,), 4)
    assert describe_differences(STATEFUL, restored) == []


@pytest.mark.parametrize("value", [np.nan, 1e39])
def test_a_weight_that_is_not_a_finite_float32_is_refused_and_leaves_no_branch(value):
    session = started(STATEFUL, 3)
    run_to_end(session.seek(1))
    with pytest.raises(UserError, match="finite"):
        session.perform(WeightEdit(Pin("2.weight", (0, 0)), value))
    assert len(session.runs) == 1


def test_stepping_enters_blocks_is_reversible_and_ends_where_a_whole_step_does():
    session, visited = started(document := nested()), []
    for _ in list_stops(plan := session.trainer.plan):
        run_to_end(session.next_stop())
        visited.append((session.cursor.stop.phase, plan.qualified_name(session.cursor.stop.path)))
    forward, backward = (
        [name for phase, name in visited if phase is x] for x in (Phase.FORWARD, Phase.BACKWARD)
    )
    assert forward[:3] == ["input", "block1.block1.conv1", "block1.block1.relu1"]
    assert backward == forward[:0:-1]
    run_to_end(session.next_stop())
    np.testing.assert_equal(state_bytes(session.trainer), state_bytes(trained(document, 1)))
    run_to_end(session.previous_stop())
    assert (session.position.step, session.cursor.index, len(session.runs)) == (
        0,
        len(visited) - 1,
        1,
    )
    run_to_end(session.next_stop())
    assert (session.position.step, session.is_rewound) == (1, False)


def test_rewinding_to_where_an_interrupted_rewind_stopped_gives_complete_curves(monkeypatch):
    monkeypatch.setattr(runs, "_SECONDS_APART", 1e9)
    session = started(STATEFUL, 20)
    for _ in session.seek(15):
        if session.position.step == 7:
            break
    run_to_end(session.seek(7))
    assert len(session.trainer.monitor.history["loss/train"].table) == 7
