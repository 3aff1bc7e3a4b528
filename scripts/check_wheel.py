"""Build the wheel, install it outside the checkout, and do the main job with that copy alone.

The new environment borrows this one's libraries, which saves downloading them again. It borrows
them by a plain path, so the hook that makes an editable install of the checkout is never run.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {
    "engine": "engine",
    "playground": "playground",
    "assets": "playground/assets",
    "docs": "playground/docs",
}
"""Each folder in the checkout, and its place in the wheel."""


def run(*command: str | Path, cwd: Path) -> str:
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "PYTHONPATH": ""}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )
    if result.returncode:
        sys.exit(f"{result.stdout}{result.stderr}\nFailed: {' '.join(map(str, command))}")
    return result.stdout


def build(scratch: Path) -> Path:
    # From a copy, since setuptools adds whatever an earlier build left in the checkout's build/.
    source = scratch / "source"
    for folder in PACKAGES:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{place}/{path.relative_to(source / folder).as_posix()}"
        for folder, place in PACKAGES.items()
        for path in (source / folder).rglob("[!.]*")
        if path.is_file() and path.parent != source / "docs" / "pictures"
    }
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--quiet", cwd=source)
    (wheel,) = (source / "dist").glob("*.whl")
    with ZipFile(wheel) as archive:
        if absent := expected - set(archive.namelist()):
            sys.exit(f"The wheel lacks {', '.join(sorted(absent))}. Add them in pyproject.toml.")
    return wheel


def install(wheel: Path, home: Path) -> Path:
    """Returns the new environment's folder of commands."""
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": str(home), "platbase": str(home)})
    commands = Path(paths["scripts"])
    pip = (sys.executable, "-m", "pip", "--python", commands / "python")
    run(*pip, "install", "--quiet", "--no-deps", "--no-index", wheel, cwd=home)
    (Path(paths["purelib"]) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return commands


def do_main_job(commands: Path, folder: Path) -> None:
    python, playground = commands / "python", commands / "playground"
    where = "import engine, playground.assets as a; print(engine.__file__); print(a.__file__)"
    for module in run(python, "-c", where, cwd=folder).splitlines():
        assert Path(module).is_relative_to(commands.parent), f"{module} is not the wheel's"

    summary = json.loads(run(playground, "summary", "lenet-fashion", "--json", cwd=folder))
    assert summary["parameter_count"] == 61_706, summary
    train = ("train", "lenet-mnist", "--epochs", "2", "--save", "digits.playground", "--json")
    accuracy = json.loads(run(playground, *train, cwd=folder))["test_accuracy"]
    assert accuracy > 0.7, accuracy
    run(playground, "export", "digits.playground", "-o", "export", cwd=folder)
    log = run(python, "export/model.py", "--trained", "--epochs", "1", cwd=folder).splitlines()
    assert f"accuracy {accuracy:.1%}" in log[0] and log[1].startswith("epoch 1"), log
    run(python, ROOT / "scripts" / "open_window.py", "digits.playground", cwd=folder)


def main() -> None:
    with TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        do_main_job(install(build(scratch), scratch / "environment"), scratch)
    print("The wheel does the main job outside the checkout.")


if __name__ == "__main__":
    main()
