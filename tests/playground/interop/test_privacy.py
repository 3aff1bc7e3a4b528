"""Exports are handed in and shared, so they hold only what the network uses."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from playground.cli import main
from tests.playground.ui.importing import write_images

HOME = "adalovelace"
UNUSED = "contact_address", "@example.org"
REPLACED = "old_patients", "blood_type", "rhesus", "diagnosis", "measles"


def playground(*words):
    assert main([str(item) for item in words]) == 0


def write_table(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


def found_in(folder, words):
    """The words that occur in any file or archive member, in Python's or NumPy's encodings."""
    contents = []
    for path in filter(Path.is_file, folder.rglob("*")):
        contents.append(path.name.encode() + path.read_bytes())
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
    return {
        word
        for word in words
        for encoding in ("utf-8", "utf-16-le", "utf-32-le")
        if any(word.encode(encoding) in item for item in contents)
    }


def private_project(home):
    """A project trained on one table, and then on another that has a column of addresses."""
    home.mkdir()
    rows = range(60)
    old = {"blood_type": [f"rhesus{n % 3}" for n in rows], "age": [n * 7 % 11 for n in rows]}
    old["diagnosis"] = [("measles", "well")[n % 2] for n in rows]
    new = {"contact_address": [f"person{n}@example.org" for n in rows]}
    new |= {"colour": [f"shade{n % 3}" for n in rows], "height": [n * 5 % 13 for n in rows]}
    new["species"] = [("wombat", "numbat")[n % 2] for n in rows]
    first, second = home / "first.playground", home / "second.playground"
    for start, table, project in (
        ([], write_table(home / "old_patients.csv", old), first),
        ([first], write_table(home / "pets.csv", new), second),
    ):
        playground("train", *start, "--data", table, "--steps", 1, "--save", project)
    return second


@pytest.mark.slow
@pytest.mark.parametrize("target", ["engine", "torch", "onnx"])
def test_no_unused_column_replaced_table_or_home_folder_is_exported(tmp_path, target):
    project = private_project(tmp_path / HOME)
    out = project.parent / "out"
    playground("export", project.with_stem("first"), "-o", out, "--notebook")
    assert found_in(out, REPLACED) == set(REPLACED)
    playground("export", project, "-o", out, "--to", target, *["--verify"] * (target == "engine"))
    assert found_in(out, ("wombat", HOME, *UNUSED, *REPLACED)) == {"wombat"}


@pytest.mark.parametrize("name", ["shades", "song.txt", "arrays.npz"])
def test_an_export_does_not_say_where_its_data_was_stored(tmp_path, name):
    home = tmp_path / HOME
    write_images(home / "shades")
    (home / "song.txt").write_text("Row, row, row your boat. " * 9)
    np.savez(home / "arrays.npz", x=np.eye(20), y=np.arange(20) % 2, contact_address=np.arange(20))
    playground("train", "--data", home / name, "--steps", 0, "--save", home / "p.playground")
    playground("export", home / "p.playground", "-o", home / "out/script", "--notebook")
    playground("export", home / "p.playground", "-o", home / "out/model", "--to", "onnx")
    assert found_in(home / "out", (name, HOME, *UNUSED)) == {name}
