"""New rows are read as the training table was, by the app and by its script alike."""

import ast
import datetime
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import safetensors.numpy

from playground.data import opening
from playground.data.new_samples import parse_inputs, read_inputs
from playground.data.readers.fields import match_labels
from playground.data.readers.image_files import ImageReader
from playground.data.readers.new_rows import TableReader
from playground.errors import UserError
from playground.interop.export.predict_code import reader_source
from tests.playground.data.tables import rows_of, write

VALUES = np.random.default_rng(0).permutation(60) + 20
DAY = datetime.date(2023, 1, 1)


def day(number, form="%Y-%m-%d"):
    return (DAY + datetime.timedelta(int(number))).strftime(form)


def fit_table(spelling, separator=","):
    """Fit a table whose input is `VALUES`, written in some way."""
    write("a.csv", ["x", "y"], [[spelling(x), f"{x % 2}"] for x in VALUES], separator)
    return opening.open_data(opening.OpenDataRequest(Path("a.csv"))).source.fit()


def read_back(table, text):
    """Return the numbers that the network is given for a file, with their scaling undone."""
    Path("new.csv").write_text(text, "utf-8")
    field = table.fields[0]
    return (read_inputs(table, Path("new.csv")).x[:, 0] * field.std + field.mean).tolist()


@pytest.mark.parametrize(
    ("spelling", "separator", "new", "expected"),
    [
        (lambda x: f"{x}.250,5", ";", "x\n30.000\n70.500\n", [30_000, 70_500]),
        (lambda x: f"{x},250.5", ",", 'x\n"30,000"\n"70,500"\n', [30_000, 70_500]),
        (lambda x: f"{x}.25", ",", "x;z\n30,5;1\n70,125;2\n", [30.5, 70.125]),
        (lambda x: f"{x},25", ";", "x,z\n30.5,1\n70.125,2\n", [30.5, 70.125]),
        (lambda x: f"{x},25", ";", "x\n30,5\n", [30.5]),
        (lambda x: f"{x} kg", ",", "x\n30 kg\n31\n32kg\n33 KG\n", [30, 31, 32, 33]),
        (lambda x: f"${x}", ",", "x\n$30\n31 $\nUSD 32\n33\n", [30, 31, 32, 33]),
        (lambda x: f"{x}%", ",", "x\n30%\n31\n", [30, 31]),
        (lambda x: x / 100, ",", "x\n30%\n0.4\n", [0.3, 0.4]),
        (lambda x: x, ",", "X \n30 m\n", [30]),
        (lambda x: f"{x // 10}:{x % 6}5", ",", "x\n3:30\n4:00:30\n", [12_600, 14_430]),
    ],
)
def test_a_number_means_what_it_did_in_training(app, spelling, separator, new, expected):
    assert read_back(fit_table(spelling, separator), new) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("trained", "new", "numbers"),
    [
        ("%Y-%m-%d", "22/01/2023\n05/02/2023", [21, 35]),
        ("%Y-%m-%d", "01/22/2023\n02/05/2023", [21, 35]),
        ("%Y-%m-%d", "22 Jan 2023", [21]),
        ("%d/%m/%Y", "05/02/2023\n2023-01-22", [35, 21]),
        ("%m/%d/%Y", "02/05/2023", [35]),
        ("%d/%m/%Y", "05-02-2023", [35]),
        ("%d/%m/%Y", "02/05/2023\n01/22/2023", [35, 21]),
    ],
)
def test_a_date_means_what_it_did_in_training(app, trained, new, numbers):
    result = read_back(fit_table(lambda x: day(x, trained)), f"x\n{new}\n")
    assert np.subtract(result, (DAY - datetime.date(1970, 1, 1)).days) == pytest.approx(
        numbers, 1e-3
    )


@pytest.mark.parametrize(
    ("spelling", "cells", "cause"),
    [
        (lambda x: f"{x} kg", ["30 kg", "70 lb"], "x: '70 lb' in row 2 is in lb, but .* on kg"),
        (lambda x: f"{x} kg", ["2000g"], "x: '2000g' in row 1 is in g"),
        (lambda x: f"{x} mW", ["30 MW"], "in MW, but .* on mW"),
        (lambda x: f"${x}", ["$30", "€31"], r"row 2 is in €, but .* on \$"),
        (lambda x: f"{x} €", ["CHF 30"], "row 1 is in chf, but .* on €"),
        (lambda x: f"${x}", ["CA$30"], r"row 1 is in ca\$, but .* on \$"),
        (lambda x: f"${x}", ["$30"] * 30 + ["₩30"], "row 31 is in ₩"),
        (lambda x: f"{x / 20}%", ["0.03"], "may be a fraction or a percentage"),
        (lambda x: f"{x}%", ["0.3", "0.8"], "'0.8' in row 2 may be a fraction or a percentage"),
        (lambda x: x, ["3 kg", "4 g"], "row 2 is in g, but others are in kg"),
        (lambda x: x, ["3x4", "5"], "'3x4' in row 1 cannot be read as a number"),
        (lambda x: x, ["30,125"], "x, row 1: 30,125 could have a decimal comma"),
        (day, ["2023-01-22", "05/02/2023"], "row 2 could have its day or its month first"),
        (day, ["44958"], "row 1 cannot be read as a date"),
    ],
)
def test_an_incompatible_cell_is_refused_with_its_column_and_row(app, spelling, cells, cause):
    with pytest.raises(UserError, match=cause):
        read_inputs(
            fit_table(spelling), Path(write("new.csv", ["x", "z"], [[cell, 1] for cell in cells]))
        )


def test_one_columns_decimal_mark_does_not_make_another_a_thousand_times_too_small(app):
    write("a.csv", ["km", "z", "y"], [[f"{x}.250,5", f"{x},5", x % 2] for x in VALUES], ";")
    app.train_and_export("a.csv --steps 1")
    new = write("new.csv", ["km", "z"], [["30.000", "30.5"]], ";")
    assert "km, row 1: 30.000 could have" in app.predict_error(new)


def test_a_missing_code_unseen_in_training_counts_as_missing_and_is_reported(app):
    table = fit_table(str)
    mean = table.fields[0].mean
    assert read_back(table, "x\n-9999\n99\n5000\n") == pytest.approx([mean, 99, 5000])
    assert "'-9999' in row 1 looks like a code" in read_inputs(table, Path("new.csv")).notes[0]


def test_a_typed_row_is_read_like_a_row_of_a_file(app):
    table = fit_table(lambda x: f"{x},5 kg", ";")
    field = table.fields[0]
    assert parse_inputs(table, {"x": "30,5"}).x * field.std + field.mean == pytest.approx(30.5)
    with pytest.raises(UserError, match="is in lb"):
        parse_inputs(table, {"x": "30 lb"})


@pytest.mark.parametrize(
    ("labels", "known", "indices"),
    [
        (["true", "FALSE", "1", "no"], ["False", "True"], [1, 0, 1, 0]),
        (["True", "maybe"], ["false", "true", "unknown"], [1, -1]),
        (["RED", "3.0", "03"], ["3", "red"], [1, 0, 0]),
        (["false", "0", "f"], ["F", "M"], [-1, -1, 0]),
        (["Ab", "ab"], ["AB", "ab"], [-1, 1]),
        (["No", "FALSE", "true"], ["", "yes"], [0, 0, 1]),
        (["3.10", "3.1"], ["3.1", "3.10"], [1, 0]),
    ],
)
def test_a_category_may_be_spelt_another_way_only_if_that_is_clear(labels, known, indices):
    assert match_labels(labels, known) == indices


@pytest.mark.slow
def test_a_spreadsheets_percentages_and_currencies_are_as_shown(app):
    def book(value, form):
        (workbook := openpyxl.Workbook()).active.append(["x"])
        workbook.active.cell(2, 1, value).number_format = form
        workbook.save("new.xlsx")
        return "new.xlsx"

    write("a.csv", ["x", "y"], [[f"{x}%", x + 0.5] for x in VALUES])
    app.train_and_export("a.csv")
    for value, form in ((0.3, "0%"), (30, '0"%"'), (30, "General")):
        [row] = app.predict(book(value, form))
        assert float(row["prediction"]) == pytest.approx(30.5, abs=1)
    assert "in row 1 is in lb" in app.predict_error(book(30, '0" lb"'))
    assert "'30€' in row 1 is in €" in app.predict_error(book(30, "#,##0.00 [$€-407]"))


@pytest.fixture
def boxes(app):
    sizes = np.random.default_rng(0).uniform(1, 9, (80, 2)).round(2)
    rows = [[w, h, ("FALSE", "TRUE")[int(w > 5)], "bs"[int(w < 5)]] for w, h in sizes]
    app.train_and_export(write("a.csv", ["w", "h", "paid", "size"], rows))
    return app


def test_every_row_gets_a_prediction_and_keeps_its_cells_as_they_were_typed(boxes):
    header = ["Id", "paid", "H", "w", "phone", "", "note"]
    rows = [
        ["007", "true", "2", "8.50", "+44 20 7946 0958", "0", "NA"],
        ["", "", "", "", "", "", ""],
        ["12345678901234567890", "False", "inf", "1e0", "-5,5", "1", "ﬁ ½ "],
        ["A17", "", "", "", "", "", ""],
    ]
    result = boxes.predict(write("new.csv", header, rows))
    assert [list(row.values())[:7] for row in result] == rows
    assert [result[i]["prediction"] for i in (0, 2)] == ["b", "s"]
    probs = [row["probability b"] for row in result]
    assert all(0 <= float(prob) <= 1 and len(prob) <= 8 for prob in probs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("w,h,paid\n,,\n8,2,TRUE\n", 2),
        ("w,h,paid\n8,2,TRUE\n,,\n", 2),
        ("w,h,paid\nNA,NA,NA\n8,2,TRUE\n8,2,TRUE\n", 3),
        ("Boxes\n\nw,h,paid\ncm,cm,\n8,2,TRUE\n\n8,3,TRUE\n,,\n,,\n", 2),
        ("w;h;paid\n8;2;TRUE\n8;3;TRUE\nTotal;5;\n", 2),
        ("id,w,h,paid\n# 101,8,2,TRUE\nA2,8,3,TRUE\n", 2),
        ("id,w,h,paid\n# 101,8,2,TRUE\n# 102,8,3,TRUE\n", 2),
        ("id,w,h,paid\nA1,8,2,TRUE\n# Measured twice\nA2,8,3,TRUE\n", 2),
        ("id,w,h,paid\nShell,8,2,TRUE\nBP,7,3,TRUE\nTotal,4,9,TRUE\n", 3),
        ("id,w,h,paid\nShell,8,2,TRUE\nBP,7,3,TRUE\nMean,7.5,2.5,\n", 2),
        ("id,w,h,paid\nThe first,unknown,unknown,\nb,8,2,TRUE\nc,8,3,TRUE\n", 3),
        ("w,h,paid\n1,8,2,TRUE\n2,8,3,TRUE\n", 2),
        ("8,2,TRUE\n", 1),
        ("8,2,TRUE,b\n", 1),
    ],
)
def test_only_rows_that_are_not_data_are_skipped(boxes, text, count):
    Path("new.csv").write_text(text)
    assert len(boxes.predict("new.csv")) == count


@pytest.mark.slow
@pytest.mark.parametrize(
    "rows", ["8,5,2,TRUE\n", "8,5,2,TRUE\n7,5,3,TRUE\n", "8,2,TRUE\n7,5,3,TRUE\n"]
)
def test_a_cell_too_many_is_refused_since_it_may_have_shifted_the_inputs(boxes, rows):
    Path("new.csv").write_text(f"w,h,paid\n{rows}")
    assert "has 4 cells" in boxes.predict_error("new.csv")


@pytest.mark.slow
def test_a_postcode_keeps_the_zeros_that_a_spreadsheet_shows(boxes):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["postcode", "w", "h", "paid"]), sheet.append([2134, 8, 2, True])
    sheet["A2"].number_format = "00000"
    book.save("new.xlsx")
    assert boxes.predict("new.xlsx")[0]["postcode"] == "02134"


def test_in_a_single_column_an_empty_line_is_a_row(app):
    table = fit_table(str)
    assert read_back(table, "x\n30\n\n40\n\n") == pytest.approx([30, table.fields[0].mean, 40])


def test_new_rows_may_come_in_any_format(boxes):
    frame = pd.DataFrame({"id": [2**60, 5], "w": [8.5, 1], "h": [2, 3], "paid": [True, False]})
    frame.to_csv("new.csv.gz", index=False), frame.to_parquet("new.parquet")
    frame.to_json("new.jsonl", orient="records", lines=True)
    for name in ("new.csv.gz", "new.parquet", "new.jsonl"):
        result = [(row["id"], row["prediction"]) for row in boxes.predict(name)]
        assert result == [(str(2**60), "b"), ("5", "s")]


@pytest.mark.slow
def test_columns_without_a_header_are_lined_up_around_the_target(app):
    rows = [[i % 3, *(200 * (x == i % 3) + i for x in range(3))] for i in range(60)]
    app.train_and_export(f"{write('a.csv', None, rows)} --target 1")
    for new in ([row[1:] for row in rows[:3]], rows[:3]):
        assert [x["prediction"] for x in app.predict(write("new.csv", None, new))] == list("012")
    assert "has 2 columns, and no names" in app.predict_error(write("new.csv", None, [[1, 2]]))


def test_a_predicted_number_is_rounded_according_to_the_targets_std(app):
    app.train_and_export(write("a.csv", ["x", "y"], [[x, 1e9 + 1000 * x + 0.5] for x in VALUES]))
    [row] = app.predict(write("new.csv", ["x"], [[50]]))
    assert float(row["prediction"]) == pytest.approx(1e9 + 50_000, abs=1000)
    assert len(row["prediction"].partition(".")[2]) <= 1


def test_the_script_takes_other_weights_reading_options_and_several_files(boxes):
    weights = safetensors.numpy.load_file("out/weights.safetensors")
    safetensors.numpy.save_file({x: 0 * y for x, y in weights.items()}, "zero.safetensors")
    Path("new.csv").write_bytes("w,h,paid,ort\n8,2,TRUE,Köln\n".encode("cp1252"))
    line = "--predict new.csv new.csv --encoding cp1252 --weights zero.safetensors"
    result = [(row["ort"], row["probability b"]) for row in rows_of(boxes.script(line))]
    assert result == [("Köln", "0.5")] * 2


@pytest.mark.slow
def test_the_script_predicts_without_this_project(boxes):
    expected = boxes.predict("a.csv")
    boxes("export p.playground -o alone --to torch")
    code = (
        "import runpy, sys; sys.modules.update(engine=None, playground=None, psutil=None); "
        "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", code, "alone/model.py", "--predict", "a.csv"]
    result = rows_of(subprocess.check_output(command, text=True))
    assert [row["prediction"] for row in result] == [row["prediction"] for row in expected]


@pytest.mark.parametrize("reader", [TableReader(()), ImageReader((1, 4, 4))])
def test_the_readers_make_one_module_in_which_no_name_is_defined_twice(reader):
    names = Counter()
    for node in ast.parse(code := reader_source(reader)).body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (x for x in ast.walk(node) if isinstance(getattr(x, "ctx", 0), ast.Store))
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            own = {id(x) for target in targets for x in ast.walk(target)}
            names.update(x.id for x in stored if isinstance(x, ast.Name) and id(x) in own)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names.update(name.asname or name.name for name in node.names)
        elif hasattr(node, "name"):
            names[node.name] += 1
    assert [name for name, count in names.items() if count > 1] == []
    assert "write_table" in names and b"playground." not in code


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "what"),
    [
        ("table_reader.py", "values - self.mean", "values + self.mean", "--predict"),
        ("model.py", ".softmax(dim=-1)", ".sigmoid()", "--predict"),
        ("data.json", '"b"', '"c"', "--predict"),
    ],
)
def test_verification_covers_predictions(boxes, file, old, new, what):
    from playground.interop.verification.compare import VerificationStatus, verify
    from playground.project import open_project
    from playground.training.trainer import Trainer

    project = open_project("p.playground")
    trainer, path = Trainer(project.document, project.state), Path("out", file)
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    result = verify(Path("out"), trainer.plan, trainer.runtime.weights(), "engine")
    assert (result.outcome, result.layer) == (VerificationStatus.DIFFERS, what)


@pytest.mark.slow
def test_verification_covers_the_notebook(boxes, monkeypatch):
    from playground.interop.export import notebook

    line = "export p.playground -o out --to torch --notebook --verify"
    checked = [item["what"] for item in boxes(line)["verification"]["differences"]]
    assert checked[-2:] == ["Predictions", "Notebook"]
    assert not Path("out/__pycache__").exists()
    monkeypatch.setattr(notebook, "_RUN", "net = fit(epochs=0)")
    with pytest.raises(AssertionError):
        boxes(line)


def test_an_export_names_no_column_that_is_not_an_input(app):
    app.train_and_export(
        write("a.csv", ["secret", "x", "y"], [[f"A{x}", x, x % 2] for x in VALUES])
    )
    fields = json.loads(Path("out/data.json").read_text())["inputs"]["fields"]
    assert [field["name"] for field in fields] == ["", "x", ""]
