"""`train --set` and `--history`, and the `sweep` command with real processes."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from playground.api.project import Project
from playground.cli import main
from playground.errors import UserError
from playground.project import examples, open_project
from playground.training.work import run_to_end
from tests.playground.data.noise import noise
from tests.playground.pytorch_reference import trained

pytestmark = pytest.mark.slow
SETTINGS = "--vary optimizer.lr=0.003,0.03 --vary fc1.out_features=4,8"
LONG = (
    "sweep xor --vary optimizer.lr=0.001,0.002,0.003,0.004 --seeds 2 --steps 1000 --jobs 2 --json"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETWORK_PLAYGROUND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("engine.threads._count", 1)


@pytest.fixture
def project(run):
    """A trained project on a table, which has a validation set and stops early."""
    noise(150).to_csv("a.csv", index=False)
    run("train --data a.csv --set training.epochs=12 --save a.playground")
    Path("a.csv").unlink()
    return "a.playground"


def same_training(trial):
    flags = " ".join(f"--set {name}={value}" for name, value in trial["settings"].items())
    return f"{flags} --seed {trial['seed']} --json"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def launch(line):
    command = [sys.executable, "-m", "playground", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return psutil.Popen(command, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}, **pipes)


def test_set_changes_settings_and_alone_continues_the_run(run, project):
    step = open_project(project).state.position.step
    line = f"train {project} --set optimizer.lr=0.5 --set fc1.out_features=3 --steps 2"
    assert run(f"{line} --set training.batch_size=9 --save b --json")["step"] == step + 2
    settings = run("summary b --settings --json")["settings"]
    assert [settings[x] for x in ("optimizer.lr", "fc1.out_features", "training.batch_size")] == [
        0.5,
        3,
        9,
    ]
    assert run(f"{line} --seed 0 --save {project} --json")["step"] == 2
    assert [x.state.position.step for x in open_project(project).runs] == [2, step]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train xor --set optimizer.rate=1", "Did you mean optimizer."),
        ("train xor --set optimizer.lr=1 --set optimizer.lr=2", "given twice"),
        ("train penguins --set data.window=3", "data.window has no effect"),
        ("train xor --history no/h.csv", "no/h.csv"),
        ("train xor --history a --save a", "different files"),
        ("sweep xor --vary fc1.width=1,2", "Did you mean fc1."),
        ("sweep xor --vary optimizer=Adam,SGD --vary optimizer.beta1=0,0.5", "optimizer.beta1"),
        ("sweep xor --vary optimizer.lr=1,2 --jobs 0", "--jobs must be from 1"),
        ("sweep spiral --vary fc3.out_features=5,6", "No trial could train. The network is not"),
    ],
)
def test_mistakes_are_refused_with_their_cause(refusal, line, message):
    assert message in refusal(line)


def test_the_history_has_every_step_even_of_a_long_run(run, refusal):
    report = run("train xor --steps 4205 --history h.csv --json")
    with Path("h.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["step"] for row in rows] == list(map(str, range(4206)))
    expected = trained(examples.load("xor"), 30).monitor.history["loss/train"].table[:, 3]
    assert [float(row["train_loss"]) for row in rows[1:31]] == pytest.approx(expected, 1e-12)
    assert float(rows[-1]["test_loss"]) == pytest.approx(report["test_loss"], 1e-12)
    run("train xor --steps 1 --history h.csv")
    Path("mine.csv").write_text("step,height\n")
    assert "already exists" in refusal("train xor --history mine.csv")


def test_a_run_that_diverges_still_leaves_its_history(refusal):
    line = "train spiral --set optimizer=SGD --set optimizer.lr=1000 --history h.csv"
    assert "diverged" in refusal(line)
    assert len(Path("h.csv").read_text().splitlines()) > 2


@pytest.mark.parametrize("length", ["", "--steps 7"])
def test_every_trial_equals_the_same_train_command(run, project, length):
    report = run(f"sweep {project} {SETTINGS} --seeds 2 --jobs 2 {length} --save best --json")
    assert [trial["seed"] for trial in report["runs"]] == [0, 1] * 4
    means = {}
    for trial in report["runs"]:
        alone = run(f"train {project} {length} {same_training(trial)}")
        keys = "validation_loss", "test_loss", "step"
        assert [trial[key] for key in keys] == [alone[key] for key in keys]
        means.setdefault(json.dumps(trial["settings"]), []).append(trial["validation_loss"])
    assert json.dumps(report["best"]["settings"]) == min(means, key=lambda key: sum(means[key]))
    saved = run("train best --steps 0 --json")["validation_loss"]
    assert saved == min(means[json.dumps(report["best"]["settings"])])


def test_trials_that_diverge_or_cannot_train_are_rows(run):
    line = "sweep spiral --set optimizer=SGD --vary optimizer.lr=0.1,1000 --steps 30"
    report = run(f"{line} --vary fc3.out_features=2,5 --json")
    assert [x["status"] for x in report["runs"]] == ["finished", "failed", "diverged", "failed"]
    assert [x["validation_loss"] is None for x in report["runs"]] == [False, True, True, True]
    assert report["best"]["settings"] == report["runs"][0]["settings"]


def test_a_saved_sweep_is_extended_but_never_replaced_by_accident(run, refusal, capsys, project):
    line = f"sweep {project} --steps 3 --jobs 1 --vary optimizer.lr=0.1,0.2"
    run(f"{line} --save s")
    assert main(f"{line},0.3 --save s".split()) == 0
    assert "2 of the 3 trials are done already" in capsys.readouterr().err
    assert "holds another sweep" in refusal(f"{line} --save s")
    assert "already exists" in refusal(f"sweep xor --save {project}")
    trained_step = open_project(project).state.position.step
    run(f"{line} --set fc1.out_features=2 --save {project}")
    best, old = open_project(project).runs
    assert (best.state.position.step, old.state.position.step) == (3, trained_step)
    assert old.state.weights["2.weight"].shape[0] == 64


@pytest.mark.parametrize(("save", "ending"), [("--save s", signal.SIGKILL), ("", signal.SIGINT)])
def test_an_interrupted_sweep_resumes_and_leaves_no_process(run, capsys, save, ending):
    process = launch(f"{LONG} {save}")
    wait_until(lambda: Path("s").exists() or list(Path("cache").glob("sweeps/*.json")))
    children = process.children()
    process.send_signal(ending)
    output, _ = process.communicate()  # The pipes close only when the children have ended too.
    wait_until(lambda: not any(x.is_running() and x.status() != "zombie" for x in children))
    if ending == signal.SIGINT:
        assert process.returncode == 130
        assert {"finished", "unfinished"} == {x["status"] for x in json.loads(output)["runs"]}
    assert main(f"{LONG} {save}".split()) == 0
    output, notices = capsys.readouterr()
    assert "of the 8 trials are done already" in notices
    assert not list(Path("cache").glob("sweeps/*"))
    assert json.loads(output)["runs"] == run(LONG)["runs"]


@pytest.fixture
def cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as local,
        Client(local) as client,
    ):
        yield client


def test_a_dask_cluster_gives_the_same_bits_though_a_worker_is_killed(run, project, cluster):
    line = f"sweep {project} {SETTINGS} --seeds 2 --steps 600 --json"
    pids, scheduler = cluster.run(os.getpid), cluster.cluster.scheduler
    process = launch(f"{line} --jobs 3 --scheduler {scheduler.address}")
    victim = next(iter(pids))
    wait_until(lambda: scheduler.n_tasks > 6 and scheduler.workers[victim].processing)
    assert process.poll() is None
    psutil.Process(pids[victim]).kill()
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    assert victim not in scheduler.workers
    assert json.loads(output)["runs"] == run(line)["runs"]


def test_a_scheduler_that_goes_away_ends_the_sweep_with_its_trials_kept(cluster):
    process = launch(f"{LONG} --save s --scheduler {cluster.scheduler.address}")
    wait_until(Path("s").exists)
    cluster.cluster.close()
    _, errors = process.communicate()
    assert process.returncode == 2
    assert "connection to the scheduler was lost" in errors
    statuses = {result.status.value for result in open_project("s").sweep.record.results}
    assert statuses == {"finished", "unfinished"}


def test_a_choice_that_the_data_refuses_stays_a_failed_row(run):
    line = "sweep forecasting --vary data.window=13,900 --steps 2 --jobs 1 --save s --json"
    for report in (run(line), run(line)):
        fits, refused = report["runs"]
        assert (fits["status"], refused["status"]) == ("finished", "failed")
        assert "choose a shorter window" in refused["error"]
    with pytest.raises(UserError, match="choose a shorter window"):
        run_to_end(Project.open("s").open_trial(1))


def test_a_sweep_on_other_data_goes_to_a_file_that_has_only_that(run, refusal, project):
    noise(150).to_csv("a.csv", index=False)
    line = (
        f"sweep {project} --data a.csv --ignore x3 --vary optimizer.lr=0.1,0.2 --steps 1 --jobs 1"
    )
    assert "Save it as a new file" in refusal(f"{line} --save {project} --force")
    run(f"{line} --save s")
    (best,) = open_project("s").runs
    assert [x.name for x in best.document.data.columns() if not x.is_stored] == ["x3"]


def test_a_project_that_is_its_own_sweeps_file_can_be_swept_further(run, capsys, project):
    line = f"sweep {project} --vary optimizer.lr=0.1,0.2 --steps 2 --jobs 1 --save {project}"
    run(f"{line} --seeds 2")
    assert main(f"{line} --seeds 3".split()) == 0
    assert "4 of the 6 trials are done already" in capsys.readouterr().err


def test_set_makes_an_exception_to_freeze(run):
    run("train spiral --steps 1 --save a")
    run("train a --freeze --set fc1.frozen=false --steps 1 --save a")
    settings = run("summary a --settings --json")["settings"]
    assert (settings["fc1.frozen"], settings["fc2.frozen"]) == (False, True)
