"""Tables in the formats that people have, and what is made of their columns."""

import bz2
import datetime
import gzip
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from playground.data import opening
from playground.data.readers import files
from tests.playground.data.tables import rows_of, write

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({
    "w": RNG.uniform(1, 9, 40).round(2),
    "h": [np.nan, *RNG.uniform(1, 9, 39).round(2)],
    "size": RNG.choice(["big", "très small"], 40),
})  # fmt: skip
CSV = FRAME.to_csv(index=False).encode()
RECORDS = json.loads(FRAME.to_json(orient="records"))
ARFF = (
    "% By Ann, Bob, and Cy\n@RELATION boxes\n\n@attribute w REAL\n@attribute 'h'\tnumeric\n"
    "@attribute size {big, 'très small'}\n@data\n% first\n"
    + "".join(f"{w},{h},'{size}'\n" for w, h, size in FRAME.values).replace("nan", "?")
).encode()


def zipped(members):
    with zipfile.ZipFile("made.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path("made.zip").read_bytes()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


FILES = {
    "a.csv.gz": lambda: gzip.compress(CSV),
    "a.gz": lambda: gzip.compress(CSV),
    "a.tsv.bz2": lambda: bz2.compress(CSV.replace(b",", b"\t")),
    "a.zip": lambda: zipped({"d/a.csv": CSV, "README.txt": "x", "__MACOSX/d/._a.csv": "x"}),
    "extras.zip": lambda: zipped({"a.csv": CSV, "codebook.txt": "x", "load.py": "x"}),
    "a.jsonl": lambda: lines(RECORDS),
    "a.jsonl.gz": lambda: gzip.compress(lines(RECORDS)),
    "a.json": lambda: json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "lines.json": lambda: lines(RECORDS),
    "wrapped.json": lambda: json.dumps({"count": 40, "data": RECORDS}).encode(),
    "json.txt": lambda: lines(RECORDS),
    "a.arff": lambda: ARFF,
    "arff.txt": lambda: ARFF.replace(b"\n", b"\r\n"),
    "integer.arff": lambda: ARFF.replace(b"REAL", b"integer"),
    "a.parquet": FRAME.to_parquet,
    "a.parquet.gzip": lambda: FRAME.to_parquet(compression="gzip"),
    "single.parquet": FRAME.astype({"w": "float32", "size": "category"}).to_parquet,
    "indexed.parquet": FRAME.set_axis([f"r{i}" for i in range(40)]).to_parquet,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_every_format_is_read_and_split_like_the_csv_file(app, name):
    Path("a.csv").write_bytes(CSV), Path(name).write_bytes(FILES[name]())
    result = app(f"data {name}")
    assert result == app("data a.csv")
    assert (result["rows"], result["classes"]) == (40, ["big", "très small"])
    assert [x["mean"] for x in result["columns"][:2]] == pytest.approx(FRAME[["w", "h"]].mean())
    assert sum(result["sizes"].values()) == 40 and min(result["sizes"].values()) > 0


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv.gz", lambda: gzip.compress(CSV)[:-20], "damaged or incomplete"),
        ("a.csv.bz2", lambda: CSV, "not a .bz2 file"),
        ("a.zip", lambda: zipped({"a.csv": CSV, "b.csv": CSV}), "holds 2 files (a.csv, b.csv)"),
        ("a.zip", lambda: CSV, "not a zip file"),
        ("a.tar.gz", lambda: gzip.compress(bytes(600)), "an archive"),
        ("a.csv", lambda: gzip.compress(CSV), "ends in .gz"),
        ("a.csv", lambda: zipped({"a.csv": CSV}), "zip file or a workbook"),
        ("a.json", lambda: b'{"a": [1, 2], "b": [3, 4]}', "not a list of records"),
        ("a.jsonl", lambda: lines(RECORDS[:2]) + b'{"w": }', "line 3"),
        ("a.arff", lambda: ARFF + b"1,2,huge\n", "huge not found"),
        ("a.parquet", lambda: CSV, "not a Parquet file"),
        ("a.pkl", lambda: b"\x80\x04", "a pickle"),
        ("a.sav", lambda: b"$FL2\xff", "statistics program"),
        ("a.csv", lambda: b"a;b\n37.000;1\n950;2\n", "37.000 could have a decimal point"),
    ],
)
def test_the_error_for_an_unreadable_file_names_the_cause(app, name, content, cause):
    Path(name).write_bytes(content())
    assert cause in app.error(f"data {name}")


def test_reading_parquet_without_pyarrow_names_the_extra(app, monkeypatch):
    FRAME.to_parquet("a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "network-playground[parquet]" in app.error("data a.parquet")


def test_a_file_that_unpacks_past_the_limit_is_refused(app, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    Path("a.csv.gz").write_bytes(gzip.compress(CSV * 50))
    assert "the limit for a table is 1,000" in app.error("data a.csv.gz")


def test_a_text_may_be_one_long_line_or_be_compressed(app):
    Path("a.txt.gz").write_bytes(gzip.compress(b"no line ever ends here " * 100_000))
    assert app("data a.txt.gz")["classes"] == sorted(set("no line ever ends here "))


def test_arff_declares_categories_dates_and_text_and_json_may_nest(app):
    head = "@relation r\n@attribute d date 'yyyy-MM-dd'\n@attribute s string\n@attribute k {1,2}\n"
    body = "".join(f"2024-01-{n + 10},'name {n}',{n % 2 + 1}\n" for n in range(12))
    Path("a.arff").write_text(f"{head}@data\n{body}")
    assert [x["kind"] for x in app("data a.arff")["columns"]] == ["date", "text", "category"]
    Path("a.jsonl").write_bytes(lines({"box": {"w": n / 2}, "ok": n > 4} for n in range(12)))
    result = app("data a.jsonl")
    assert (result["columns"][0]["name"], result["classes"]) == ("box.w", ["false", "true"])


def test_a_value_that_arff_declares_is_not_missing(app):
    head = "@relation r\n@attribute x real\n@attribute y {north,NA}\n@data\n"
    Path("a.arff").write_text(head + "1,north\n2,NA\n" * 5)
    assert app("data a.arff")["classes"] == ["NA", "north"]


def test_a_hidden_sheet_is_never_chosen_and_times_are_seconds(app):
    book = openpyxl.Workbook()
    for row in (["old", "older"], *([n, n % 2] for n in range(50))):
        book.active.append(row)
    (sheet := book.create_sheet("Shown")).append(["start", "took", "share", "y"])
    for n in range(10):
        sheet.append(
            [datetime.time(8, 30, n), datetime.timedelta(hours=26, seconds=n), n / 8, n % 2]
        )
        sheet.cell(n + 2, 3).number_format = "0.0%"
    book["Sheet"].sheet_state, book.active = "hidden", 1
    book.save("a.xlsx")
    means = {x["name"]: x["mean"] for x in app("data a.xlsx")["columns"]}
    assert means == pytest.approx({"start": 30_604.5, "took": 93_604.5, "share": 56.25, "y": 0.5})
    assert app("data a.xlsx --sheet Sheet")["rows"] == 50


@pytest.mark.parametrize(
    "form",
    ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%YM%m", "%G-W%V", "%A, %B %d, %Y"],
)
def test_a_month_a_week_or_a_named_day_is_a_date(app, form):
    months = pd.date_range("2015-01", periods=30, freq="MS").strftime(form)
    result = app(f"data {write('a.csv', ['month', 'n'], zip(months, FRAME.w, strict=False))}")
    assert (result["columns"][0]["kind"], result["split"]) == ("date", "time")


@pytest.mark.parametrize(
    ("name", "form"), [("a.csv", "csv"), ("a.xlsx", "excel"), ("a.parquet", "parquet")]
)
def test_an_unnamed_index_of_dates_is_kept(app, name, form):
    getattr(FRAME.set_axis(pd.date_range("2024-01-01", periods=40)), f"to_{form}")(name)
    result = app(f"data {name}")
    assert "date" in [column["kind"] for column in result["columns"]]
    assert (result["split"], result["targets"]) == ("time", ["size"])


def test_a_duration_may_have_days(app):
    FRAME.assign(w=pd.to_timedelta(np.arange(40) * 2 - 1, "h")).to_csv("a.csv", index=False)
    assert app("data a.csv")["columns"][0]["mean"] == pytest.approx(38 * 3600)


@pytest.mark.parametrize(
    ("labels", "flags", "classes"),
    [
        (["AS", "EU", "NA"], "", ["AS", "EU", "NA"]),
        (["APAC", "NA", "EMEA", ""], "", ["APAC", "EMEA", "NA"]),
        (["Cl", "K", "Na"], "", ["Cl", "K", "Na"]),
        (["AS", "EU", "NA"], "--missing NA", ["AS", "EU"]),
        (["YES", "NO", "NA"], "", ["NO", "YES"]),
        (["M", "F", "NA"], "", ["F", "M"]),
        (["red", "blue", "NA"], "", ["blue", "red"]),
        (["3.1", "3.10", "3.9"], "", ["3.1", "3.10", "3.9"]),
        (["3.1", "3.10", "NA"], "", ["3.1", "3.10", "NA"]),
        (["TRUE", "true", "False"], "", ["False", "TRUE"]),
    ],
)
def test_class_names_that_look_like_missing_values_or_numbers_are_kept(app, labels, flags, classes):
    write("a.csv", ["w", "y"], [[w, labels[i % len(labels)]] for i, w in enumerate(FRAME.w)])
    assert app(f"data a.csv {flags}")["classes"] == classes


@pytest.mark.slow
@pytest.mark.parametrize("tick", ["yes", "1", "x"])
def test_a_column_that_is_ticked_or_blank_is_an_input(app, tick):
    rows = [[w, tick * (i % 2), "ab"[i % 2]] for i, w in enumerate(FRAME.w)]
    assert app(f"train --data {write('a.csv', ['w', 't', 'y'], rows)}")["test_accuracy"] == 1


@pytest.mark.parametrize(
    ("values", "code", "repeats", "flags", "missing"),
    [
        (FRAME.w, -200, 4, "", 4),
        (FRAME.w, 9999, 4, "", 4),
        (FRAME.w, -999.9, 2, "", 2),
        (FRAME.w * 9000, -999, 4, "", 4),
        (FRAME.w * 15, -200, 4, "", 4),
        (FRAME.w * 400, 9999, 4, "", 4),
        (FRAME.w * 4, 99, 4, "", 0),
        (FRAME.w, -200, 1, "", 0),
        (FRAME.w, -201, 4, "", 0),
        (FRAME.w * 1000, 9999, 4, "", 0),
        (FRAME.w * 100 - 290, -200, 4, "", 0),
        (FRAME.w * 100, -200, 4, "", 0),
        (FRAME.w, -200, 4, "--missing none", 0),
        (FRAME.w, -200, 4, "--missing 7", 0),
        (FRAME.w, -1, 4, "--missing -1", 4),
    ],
)
def test_a_code_for_missing_is_found_and_reported(app, values, code, repeats, flags, missing):
    cells = [code] * repeats + values.tolist()
    result = app(f"data {write('a.csv', ['x', 'y'], [[cell, cell > 5] for cell in cells])} {flags}")
    column = result["columns"][0]
    assert (column["missing"], column["mean"]) == (missing, pytest.approx(np.mean(cells[missing:])))
    assert (f"x: {code} is taken as missing." in result["notes"]) == bool(missing)


def test_a_missing_code_found_in_one_column_applies_to_others_and_to_new_rows(app):
    rows = [[-200, -200, 1]] * 3 + [[w, 100 * w, w] for w in FRAME.w]
    write("a.csv", ["near", "wide", "y"], rows)
    assert [x["missing"] for x in app("data a.csv")["columns"]] == [3, 3, 0]
    app.train_and_export("a.csv")
    first, second = app.predict(write("new.csv", ["near", "wide"], [["-200.0", -200], ["", ""]]))
    assert first["prediction"] == second["prediction"]


def test_overflow_cells_are_not_taken_for_the_target(app):
    rows = [["ab"[n % 2], f"some words for {n}", f"spill {n}" * (n < 4), ""] for n in range(40)]
    assert app(f"data {write('a.csv', ['kind', 'text', '', ''], rows)}")["targets"] == ["kind"]


def test_each_column_may_have_its_own_decimal_mark(app):
    Path("a.csv").write_text("a;b;c;y\n" + "1,5;2,5;3.5;a\n2,5;3,5;4.5;b\n" * 3)
    assert [x["mean"] for x in app("data a.csv")["columns"][:3]] == pytest.approx([2, 3, 4])


@pytest.mark.slow
@pytest.mark.parametrize(
    "header", [None, *(["label", *(f"{x}{i}" for i in range(64))] for x in ("pixel", "V"))]
)
@pytest.mark.parametrize("label_last", [False, True])
def test_a_table_of_pixels_is_read_as_images(app, header, label_last):
    pixels = np.random.default_rng(0).integers(0, 100, (60, 8, 8))
    pixels[:, 0, 0] = 0
    pixels[::2, :, 3] = pixels[1::2, 3, :] = 255
    rows = [[i % 2, *column.ravel()] for i, column in enumerate(pixels)]
    if label_last:
        header, *rows = (row and [*row[1:], row[0]] for row in (header, *rows))
    result = app(f"data {write('a.csv', header, rows)}")
    target = "label" if header else f"column {65 if label_last else 1}"
    assert (result["targets"], result["input_shape"]) == ([target], [1, 8, 8])
    table = opening.open_data(opening.OpenDataRequest(Path("a.csv"))).source.fit()
    unscaled = table.load().x_test[0, 0] * table.fields[1].std + table.fields[1].mean
    assert np.abs(pixels - unscaled).max((1, 2)).min() < 0.01
    assert app.train_and_export("a.csv")["test_accuracy"] == 1
    assert [row["prediction"] for row in app.predict("a.csv")[:2]] == ["0", "1"]
    assert "input_shape" not in app("data a.csv --as table")


@pytest.mark.slow
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 16), (0, 255)])
@pytest.mark.parametrize("name", ["a.npz", "a.csv --as images"])
def test_an_image_file_gets_the_range_of_the_pixels_that_were_trained_on(app, low, high, name):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)
    x, y = low + pixels / 255 * (high - low), np.arange(40) % 2
    np.savez("a.npz", x=x, y=y)
    write("a.csv", None, np.column_stack([y, x.reshape(40, -1)]))
    Image.fromarray(pixels[0]).save("first.png")
    app.train_and_export(f"{name} --steps 20")
    app(f"predict p.playground {name.split()[0]} -o all.csv")
    app("predict p.playground first.png -o o.csv")
    expected, result = (rows_of(Path(x).read_text("utf-8"))[0] for x in ("all.csv", "o.csv"))
    assert float(result["probability 0"]) == pytest.approx(
        float(expected["probability 0"]), abs=1e-5
    )
    if name == "a.npz":
        assert app.predict("first.png") == [result]


def test_a_wide_table_of_other_numbers_is_read_as_images_only_on_request(app):
    rows = [[i % 2, *RNG.normal(size=64).round(2)] for i in range(30)]
    assert "input_shape" not in app(f"data {write('a.csv', None, rows)}")
    assert app("data a.csv --as images")["input_shape"] == [1, 8, 8]
