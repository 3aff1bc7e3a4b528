"""The script's side of the pipe, against windows that are slow, dead or missing."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
SCRIPT = """
import os, pathlib, signal, sys, threading, time
import engine, psutil
from engine import nn

if hasattr(signal, "SIGPIPE"):
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
pathlib.Path("pids").write_text(" ".join(str(x.pid) for x in psutil.Process().children(True)))
while sys.argv[1:] and not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
model = nn.Sequential(nn.Linear(200, 200), nn.ReLU(), nn.Linear(200, 1))
optimizer = engine.optim.SGD(model.parameters(), lr=0.01)
for step in range(30):
    optimizer.zero_grad()
    nn.functional.mse_loss(model(engine.randn(8, 200)), engine.ones(8, 1)).backward()
    optimizer.step()
    print(step, flush=True)
assert threading.active_count() == 1
sys.exit(3)
"""
STAND_IN = """
import os, pathlib, sys, time
from playground.attach.server import ScriptServer
from playground.worker.protocol import Request, encode, read_messages

os.write(1, b"\\n")
def ask(*requests):
    os.write(1, b"".join(encode(Request(i, *x)) for i, x in enumerate(requests)))
    time.sleep(0.05)
    pathlib.Path("asked").write_text(sys.argv[1])
"""
STEPS = "".join(f"{step}\n" for step in range(30))


@pytest.fixture
def watch(tmp_path):
    """Runs the command to its end, and until every holder of its output has closed it."""
    (tmp_path / "train.py").write_text(SCRIPT)
    folders = ("TMPDIR", "TEMP", "XDG_CONFIG_HOME", "XDG_STATE_HOME")
    environment = os.environ | dict.fromkeys(folders, str(tmp_path)) | {"PYTHONPATH": str(ROOT)}

    def watch(stand_in=None, **variables):
        code, arguments = "import sys; from playground import cli\n", ["watch", "train.py"]
        if stand_in:
            command = sys.executable, "-c", STAND_IN + stand_in
            code += f"from playground.attach import window; window._COMMAND = {command!r}\n"
            arguments.append("asked")
        return subprocess.run(
            [sys.executable, "-c", f"{code}sys.exit(cli.main())", *arguments],
            cwd=tmp_path, env=environment | {"QT_QPA_PLATFORM": "offscreen"} | variables,
            capture_output=True, text=True, timeout=120, check=False,
        )  # fmt: skip

    yield watch
    for window in windows(tmp_path):
        window.kill()


def windows(folder):
    """The script's children that still live."""
    found = []
    for pid in (folder / "pids").read_text().split() if (folder / "pids").exists() else ():
        with suppress(psutil.Error):
            if folder.samefile((process := psutil.Process(int(pid))).cwd()):
                found.append(process)
    return found


def test_a_quick_script_exits_as_it_would_and_leaves_the_window_open(watch, tmp_path):
    done = watch(QT_LOGGING_RULES="qt.*.debug=true", QT_DEBUG_PLUGINS="1")
    assert (done.returncode, done.stdout) == (3, STEPS)
    assert all(line.startswith("playground: ") for line in done.stderr.splitlines())
    assert windows(tmp_path)


def test_a_window_that_never_reads_holds_nothing_up_and_is_left_the_last_state(watch, tmp_path):
    # The first frame alone is several times what a pipe holds.
    done = watch("ask(*[(ScriptServer.poll, ((),))] * 20); time.sleep(120)")
    assert (done.returncode, done.stdout) == (3, STEPS)
    ending = pickle.loads(Path((tmp_path / "asked").read_text()).read_bytes())
    assert ending.outcome == "The script exited with status 3."
    assert pickle.loads(ending.frame.recording).step == 30


def test_a_paused_script_runs_on_when_its_window_dies(watch, tmp_path):
    done = watch(
        "ask((ScriptServer.set_running, (False,)), *[(ScriptServer.poll, ((),))] * 2)\n"
        "replies = read_messages(0); next(replies)\n"
        "frame = next(replies).result\n"
        "pathlib.Path('seen').write_text(f'{frame.is_running} {frame.snapshot.step}'); os._exit(9)"
    )
    assert (tmp_path / "seen").read_text() == "False 1"
    assert (done.returncode, done.stdout) == (3, STEPS)
    assert not list(tmp_path.glob("playground-watch-*"))


@pytest.mark.parametrize("platform", ["nonesuch", *[""] * (sys.platform == "linux")])
def test_without_a_display_the_script_does_not_start(watch, tmp_path, platform):
    done = watch(QT_QPA_PLATFORM=platform, DISPLAY="", WAYLAND_DISPLAY="")
    assert (done.returncode, done.stdout) == (2, "")
    assert platform in done.stderr
    assert done.stderr.endswith("watch with --no-window.\n")
    assert not [*tmp_path.glob("pids"), *tmp_path.glob("playground-watch-*")]
