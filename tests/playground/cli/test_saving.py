"""What commands write over, and what `train --save` keeps when things go wrong."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from playground.cli import main, saving
from playground.data import cache
from playground.model.optimizers import SGD
from playground.project import examples, open_project, save_project
from playground.training.replay.log import LoadedWeights, SavedRun
from playground.training.replay.run import Run
from playground.training.runtime import Runtime
from playground.training.trainer import Trainer
from tests.playground import documents
from tests.playground.data.test_images import make_folder
from tests.playground.data.test_masks import write_pairs
from tests.playground.pytorch_reference import trained

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, SIGHUP or a terminal")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with a table and a project that was trained on it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETWORK_PLAYGROUND_CACHE", str(tmp_path / "cache"))
    rows = "".join(f"{n * 7 % 11},{n * 3 % 5},{'ab'[n % 2]}\n" for n in range(40))
    for name in ("a.csv", "new.csv"):
        Path(name).write_text(f"x,z,kind\n{rows}")
    run("train --data a.csv --steps 3 --save p.playground")
    return tmp_path


def run(line, status=0):
    assert main(line.split()) == status


def step_of(name):
    return open_project(name).state.position.step


def contents():
    return {each: each.read_bytes() for each in Path().rglob("*") if each.is_file()}


@pytest.fixture
def refused(monkeypatch, capsys):
    """Before any work, with status 2, and with every file as it was."""

    def refused(line):
        before = contents()
        with monkeypatch.context() as patch:
            for owner, name in ((Trainer, "step"), (Runtime, "predict")):
                patch.setattr(owner, name, lambda *_: pytest.fail("the work began"))
            run(line, 2)
        assert contents() == before
        return capsys.readouterr().err

    return refused


def at_step(monkeypatch, step, act):
    """Do something once, just before a step."""
    usual, done = Run.step, []

    def stepping(self, recorder):
        if self.end.step == step and not done:
            done.append(True)
            act()
        usual(self, recorder)

    monkeypatch.setattr(Run, "step", stepping)


@pytest.mark.slow
@posix
@pytest.mark.parametrize("force", ["", "--force"])
@pytest.mark.parametrize("spelling", ["{}", "./sub/../{}", "soft", "hard"])
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("train --data a.csv --save", "a.csv"),
        ("train p.playground --weights out/weights.safetensors --save", "out/weights.safetensors"),
        ("train --data pets --save", "pets/rot/0.png"),
        ("predict p.playground new.csv -o", "p.playground"),
        ("predict p.playground new.csv -o", "new.csv"),
    ],
)
def test_an_input_is_never_replaced(refused, line, name, spelling, force):
    run("export p.playground -o out") if "weights" in line else make_folder(Path("pets"), 2)
    Path("sub").mkdir()
    Path("soft").symlink_to(name)
    Path("hard").hardlink_to(name)
    assert "which this command reads" in refused(f"{line} {spelling.format(name)} {force}")


def test_nor_is_one_of_the_projects_own_images(refused):
    make_folder(Path("pets"), 2)
    run("train --data pets --steps 0 --save q.playground")
    assert "which this command reads" in refused("train q.playground --save pets/rot/0.png --force")


@pytest.mark.parametrize("source", ["spiral", "--data a.csv", "other.playground"])
def test_saving_over_another_file_needs_force(refused, source):
    run("train xor --steps 0 --save other.playground")
    assert "--force" in refused(f"train {source} --steps 1 --save p.playground")
    run(f"train {source} --steps 1 --save p.playground --force")
    assert step_of("p.playground") == 1


def test_an_example_is_not_the_file_that_has_its_name(refused):
    shutil.copy("p.playground", "spiral")
    assert "--force" in refused("train spiral --save spiral")


@posix
def test_a_project_is_continued_under_any_of_its_names():
    Path("soft.playground").symlink_to("p.playground")
    run("train p.playground --steps 1 --save ./soft.playground")
    assert step_of("p.playground") == 4


@pytest.mark.parametrize(
    "theirs",
    [
        b"x,z,kind\r\n1,2,a\r\n",
        b"x,prediction\n1,2\n",
        b"x,prediction,checked\r\n1,a,yes\r\n",
        b"match,home,prediction\r\n1,Rome,win\r\n",
        b"match,prediction,probability\r\n1,win,0.6\r\n",
        b"soil,fraction of sand,fraction of clay\r\nloam,0.4,0.2\r\n",
        b"",
    ],
)
def test_predicting_over_any_other_file_needs_force(refused, theirs):
    Path("out.csv").write_bytes(theirs)
    assert "--force" in refused("predict p.playground new.csv -o out.csv")
    run("predict p.playground new.csv -o out.csv --force")
    assert Path("out.csv").read_text().startswith("x,z,kind,prediction,")


@pytest.mark.parametrize("targets", ["", "--target x --task regression", "--target x --target z"])
def test_earlier_predictions_are_replaced(targets):
    run(f"train --data a.csv {targets} --steps 1 --save q.playground")
    run("predict q.playground new.csv -o out.csv")
    run("predict p.playground new.csv -o out.csv")
    assert "probability b" in Path("out.csv").read_text()


def test_earlier_predictions_of_masks_are_replaced():
    write_pairs()
    run("train --data a --steps 1 --save q.playground")
    run("predict q.playground a/images -o out.csv")
    run("predict p.playground new.csv -o out.csv")
    assert "probability b" in Path("out.csv").read_text()


def test_a_place_that_predictions_cannot_go_to_is_found_first(refused):
    assert "Cannot write" in refused("predict p.playground new.csv -o absent/out.csv")


@pytest.mark.slow
@pytest.mark.parametrize("data", ["a.csv", "a.txt", "a.npz", "pets"])
def test_the_cache_can_go_at_any_moment(data, monkeypatch):
    Path("a.txt").write_text("to be or not to be " * 20)
    np.savez("a.npz", x=np.arange(60.0).reshape(20, 3), y=np.arange(20) % 2)
    make_folder(Path("pets"))
    usual = Path.replace

    def clearing(self, target):
        shutil.rmtree(cache.user_cache_folder(), ignore_errors=True)
        return usual(self, target)

    monkeypatch.setattr(Path, "replace", clearing)
    at_step(monkeypatch, 1, lambda: shutil.rmtree(cache.user_cache_folder(), ignore_errors=True))
    run(f"train --data {data} --steps 2 --save q.playground")
    monkeypatch.setattr(cache, "_in_memory", {})
    run("train q.playground --steps 1 --save q.playground")
    assert step_of("q.playground") == 3


def test_a_users_table_is_not_left_in_the_cache(folder):
    assert not (folder / "cache").exists()


@pytest.mark.slow
@posix
def test_closing_the_terminal_saves(folder):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    # Opening a terminal makes it that of a new session, which gets SIGHUP when it closes.
    script = (
        "import os, sys; from playground.cli import main; os.open(os.ttyname(0), os.O_RDWR); "
        "sys.exit(main('train xor --steps 999999999 --save q.playground'.split()))"
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **streams)
    os.close(theirs)
    try:
        while b"Training" not in os.read(ours, 4096):
            pass
        os.close(ours)
        assert process.wait(60) == 130
    finally:
        process.kill()
    assert step_of("q.playground") > 0


@posix
@pytest.mark.parametrize(("usual", "status", "step"), [("SIG_DFL", 130, 3), ("SIG_IGN", 0, 9)])
def test_hanging_up_twice_saves_and_under_nohup_training_goes_on(monkeypatch, usual, status, step):
    before = signal.signal(signal.SIGHUP, getattr(signal, usual))
    at_step(monkeypatch, 2, lambda: [signal.raise_signal(signal.SIGHUP) for _ in range(2)])
    try:
        run("train xor --steps 9 --save q.playground", status)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert step_of("q.playground") == step


@pytest.mark.slow
def test_a_kill_loses_less_than_a_minute_and_saving_changes_no_number(monkeypatch):
    now, usual, on_disk = [0.0], Run.step, []

    def ten_seconds_long(self, recorder):
        on_disk.append(step_of("q.playground") if Path("q.playground").exists() else 0)
        now[0] += 10
        usual(self, recorder)

    monkeypatch.setattr(saving, "monotonic", lambda: now[0])
    monkeypatch.setattr(Run, "step", ten_seconds_long)
    run("train resnet-fashion --steps 8 --save q.playground")
    assert on_disk == [0, 0, 0, 3, 3, 3, 6, 6]
    straight = trained(examples.load("resnet-fashion"), 8).state()
    np.testing.assert_equal(vars(open_project("q.playground").state), vars(straight))


@pytest.mark.parametrize("interval", [0, 30])
def test_a_run_that_diverges_saves_its_last_finite_weights(interval, monkeypatch, capsys):
    monkeypatch.setattr(saving, "INTERVAL_SECONDS", interval)
    document = replace(documents.regression(), optimizer=SGD(1000))
    save_project(Path("wild.playground"), SavedRun(document))
    run("train wild.playground --epochs 99 --save q.playground", 2)
    project = open_project("q.playground")
    step, said = project.state.position.step, capsys.readouterr().err
    assert "diverged" in said and f"Saved q.playground, at step {step}." in said
    trainer = Trainer(project.document, project.state)
    np.testing.assert_equal(trainer.runtime.weights(), trained(document, step).runtime.weights())
    trainer.step()
    assert step > 0 and np.isfinite(trainer.monitor.loss)
    trainer.forward()
    assert not np.isfinite(trainer.monitor.loss)


def test_running_out_of_memory_saves_what_was_trained(monkeypatch, capsys):
    def fail():
        raise MemoryError

    at_step(monkeypatch, 5, fail)
    run("train xor --steps 9 --save q.playground", 2)
    assert "Saved q.playground, at step 5." in capsys.readouterr().err
    assert step_of("q.playground") == 5


def test_a_last_save_that_fails_goes_elsewhere_and_earlier_ones_stop_nothing(
    monkeypatch, capsys, folder
):
    monkeypatch.setattr(saving, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(saving.tempfile, "tempdir", str(folder))
    Path("stick").mkdir()
    at_step(monkeypatch, 2, lambda: shutil.rmtree("stick"))
    run("train xor --steps 4 --save stick/q.playground", 2)
    [rescued] = folder.glob("playground-*/q.playground")
    assert f"saved as {rescued} instead" in capsys.readouterr().err
    assert step_of(str(rescued)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("interval", [0, 30])
@pytest.mark.parametrize("name", ["p", "fresh"])
def test_the_later_of_two_commands_saves_beside_the_file(name, interval, monkeypatch, capsys):
    monkeypatch.setattr(saving, "INTERVAL_SECONDS", interval)
    Path(f"{name}-2.playground").write_text("in the way")
    line = f"train p.playground --save {name}.playground --json --steps"
    at_step(monkeypatch, 3, lambda: run(f"{line} 2"))
    run(f"{line} 4")
    said = capsys.readouterr()
    assert json.loads(said.out.splitlines()[-1])["saved"] == f"{name}-3.playground"
    assert f"saved as {name}-3.playground" in said.err
    assert [step_of(f"{name}{end}.playground") for end in ("", "-3")] == [5, 7]
    assert Path(f"{name}-2.playground").read_text() == "in the way"
    assert not Path(f"{name}-4.playground").exists()


def test_the_train_loss_is_only_of_batches_that_these_weights_led_up_to(capsys):
    def report(line):
        capsys.readouterr()
        run(f"train {line} --json")
        return json.loads(capsys.readouterr().out)

    run("export dead-relu -o untrained")
    before = report("dead-relu --steps 200 --save q.playground")
    assert report("q.playground --steps 0 --seed 5")["train_loss"] == before["train_loss"]
    assert before["findings"]
    loading = "q.playground --weights untrained/weights.safetensors"
    loaded = report(f"{loading} --steps 0 --save loaded.playground")
    assert (loaded["train_loss"], loaded["findings"]) == (None, [])
    assert report("loaded.playground --steps 0")["train_loss"] is None
    assert report("q.playground --data xor --steps 0")["train_loss"] is None
    project = open_project("loaded.playground")
    (trainer := Trainer(project.document, project.state)).forward()
    assert report(f"{loading} --steps 1")["train_loss"] == trainer.monitor.loss


def test_loaded_weights_are_not_called_untrained(capsys):
    run("export p.playground -o out")
    for name, more in (("fresh", ""), ("loaded", "--weights out/weights.safetensors")):
        run(f"train --data a.csv --steps 0 {more} --save {name}.playground")
        run(f"predict {name}.playground new.csv -o out.csv")
        assert ("not been trained" in capsys.readouterr().err) == (name == "fresh")


def huge_weights():
    """They are finite, and what they compute is not."""
    project = open_project("p.playground")
    weights = Trainer(project.document, project.state).runtime.weights()
    return {name: np.full_like(each, 1e20) for name, each in weights.items()}


def test_weights_that_never_had_a_finite_loss_do_not_replace_the_project():
    safetensors.numpy.save_file(huge_weights(), "huge.safetensors")
    before = contents()
    run("train p.playground --weights huge.safetensors --steps 5 --save p.playground", 2)
    assert contents() == before


def test_an_output_that_is_not_finite_predicts_no_class(capsys):
    (bad := Run(open_project("p.playground").runs[0])).perform(LoadedWeights(huge_weights()))
    save_project(Path("q.playground"), bad.to_saved())
    run("predict q.playground new.csv -o out.csv")
    assert {line.split(",")[3] for line in Path("out.csv").read_text().split("\n")[1:-1]} == {""}
    assert "not finite for 40 of the samples" in capsys.readouterr().err
