"""The command line, the worker and a script all get the same run from the one facade."""

from dataclasses import replace

import numpy as np
import pytest

from playground.api.project import Project
from playground.cli import main
from playground.project import examples, open_project
from playground.training.replay.breakpoints import StepBreakpoint
from playground.training.replay.session import MAX_SHORT_RUNS
from playground.training.work import run_to_end
from tests.playground.local_worker import LocalWorker


@pytest.mark.parametrize("name", ["spiral", "penguins"])
def test_every_way_of_driving_a_project_saves_the_same_run(name, tmp_path):
    paths = [tmp_path / f"{way}.playground" for way in ("facade", "worker", "command")]
    (project := Project.open(name)).train(12)
    project.save(paths[0])
    (worker := LocalWorker(examples.load(name))).train(12)
    worker.call(Project.save, paths[1])
    assert main(["train", name, "--steps=12", f"--save={paths[2]}"]) == 0
    first, *others = (open_project(str(path)).state for path in paths)
    assert first.position.step == 12
    for state in others:
        np.testing.assert_equal((state.weights, state.history), (first.weights, first.history))


def test_a_breakpoint_stops_a_step_but_not_a_fixed_number_of_them():
    (project := Project.open("xor")).set_breakpoints((StepBreakpoint(2), StepBreakpoint(4)))
    project.train(3)
    assert (project.step(), project.info().step) == ("Paused at step 4.", 4)


def test_training_from_the_past_branches_and_leaves_the_old_run_whole():
    (project := Project.open("xor")).train(6)
    run_to_end(project.seek(2))
    project.train(1)
    assert [run.end.step for run in project.session.runs] == [6, 3]


def test_the_other_runs_of_a_file_are_saved_again_without_being_built(tmp_path, monkeypatch):
    (project := Project.open("xor")).train(4)
    project.reset()
    project.save(path := tmp_path / "two.playground")
    project = Project.open(str(path))
    monkeypatch.setattr("playground.training.replay.session.Run", None)
    project.train(2)
    assert project.save(path).run_count == 2
    assert [run.state.position.step for run in open_project(str(path)).runs] == [2, 4]


def test_a_new_split_starts_a_run_and_deletes_none():
    project = Project.open("penguins")
    for _ in range(MAX_SHORT_RUNS):
        project.train(1)
        project.reset()
    project.train(1)
    before, document = project.session.run_numbers, project.plan.document
    assert project.edit(replace(document, data=replace(document.data, seed=5).fit()))
    assert project.session.run_numbers > before
