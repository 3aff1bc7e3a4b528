from pathlib import Path

import pytest

from playground.app.import_form import ImportForm
from playground.errors import UserError


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my net.py", "net.onnx", "w.pt"):
        Path(name).touch()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3x32x32", ["3x32x32"]),
        ("3 x 32 × 32", ["3x32x32"]),
        ("(3, 32, 32)", ["3x32x32"]),
        ("(8,)", ["8"]),
        ("64:int64 64:int64", ["64:int64", "64:int64"]),
        ("3x8x8, 10; scalar:int64", ["3x8x8", "10", "scalar:int64"]),
        ("4 x=5 mask=6", ["4", "5", "6"]),
    ],
)
def test_inputs_are_read_as_people_write_them(text, expected):
    assert list(map(str, ImportForm("a.b:Net", inputs=text).to_request().inputs)) == expected


def test_the_name_is_in_the_source_or_beside_it_and_paths_are_absolute(tmp_path):
    for form in (
        ImportForm('"my net.py"', "Net", "4", "w.pt"),
        ImportForm("my net.py:Net", "", "4"),
    ):
        assert form.to_request().source == f"{tmp_path / 'my net.py'}:Net"
    assert ImportForm("a.b", "c", "4", "w.pt").to_request().weights == tmp_path / "w.pt"
    assert ImportForm("net.onnx").to_request().source == str(tmp_path / "net.onnx")
    assert ImportForm(r"C:\models\net.py").needs_name


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (ImportForm(), "Choose a .py or .onnx"),
        (ImportForm("gone.py", "Net", "4"), "no file .*gone.py"),
        (ImportForm("my net.py", "", "4"), "Name the model"),
        (ImportForm("my net.py", "Net"), "shape of one sample"),
        (ImportForm("my net.py", "Net", "1x3x8x8"), "without the batch"),
        (ImportForm("net.onnx", weights="gone.pt"), "no file .*gone.pt"),
    ],
)
def test_a_missing_or_wrong_entry_is_named(form, message):
    with pytest.raises(UserError, match=message):
        form.to_request()
