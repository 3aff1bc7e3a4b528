"""A table as people really save it reads like a clean one, or is refused with the cause."""

import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground.data import TableSource, TextSource, opening
from playground.data.readers import delimited, grid
from playground.data.readers.grid import ReadOptions
from playground.errors import UserError
from tests.playground.documents import MUTATIONS

ROWS = [
    ["size", "count", "kind"],
    *([f"{size}", f"{count}", kind] for size, count, kind in [
        (1.5, 3, "red cat"), (-2.25, 1200, "dög"), (1234.5, 7, "red cat"), (4.25, 9, "dög"),
        (2.0, 1, "red cat"), (8.0, 4, "dög"),
    ]),
]  # fmt: skip
EXPECTED = [("number", 0, 208.0), ("number", 0, 204.0), ("category", 0, None)]


def to_csv(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


CLEAN = to_csv()
HEADER, _, BODY = CLEAN.partition("\n")
SEMICOLONS = to_csv(delimiter=";")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return opening.open_data(opening.OpenDataRequest(tmp_path / name, ReadOptions(**options)))

    return read


def column_stats(result):
    return [
        (profile.kind, profile.missing, profile.mean and pytest.approx(profile.mean))
        for profile in result.profiles
    ]


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": to_csv(delimiter="\t"),
    "bars": to_csv(delimiter="|"),
    "aligned": to_csv(delimiter=" ").replace(" ", "   ").replace("red   cat", "red cat"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": to_csv(delimiter="\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "all quoted": to_csv(quoting=csv.QUOTE_ALL),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": to_csv([[cell.replace(".", ",") for cell in row] for row in ROWS]),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1234", "1.234")
    .replace("1200", "1.200"),
    "accountants": CLEAN.replace("-2.25", "($2.25)").replace("1.5", "$1.50"),
    "typographic minus": CLEAN.replace("-", "−"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308", 1),
    "title": "Pets, as measured in 2024\n\n" + CLEAN,
    "spreadsheet title": "Pets,,\nExported,2024-01-05,\n,,\n" + CLEAN,
    "comments": "# Pets\n# one, two, three\n" + CLEAN + "# the end\n",
    "commented header": "# " + CLEAN,
    "declared separator": "sep=;\n" + SEMICOLONS,
    "units": f"{HEADER}\nmm,pieces,\n{BODY}",
    "empty rows": f"\n{HEADER}\n\n{BODY},,\n\n,,\n",
    "empty columns": to_csv([["", *row[:2], "", row[2], ""] for row in ROWS]),
    "pandas index": to_csv([[i - 1 if i else "", *row] for i, row in enumerate(ROWS)]),
    "R index": to_csv([[f"r{i}"] * (i > 0) + row for i, row in enumerate(ROWS)]),
    "total": CLEAN.replace(BODY, BODY + "Total,1224,\n"),
    "footnote": CLEAN + "\nSource: our own measurements\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_csv_variant_reads_like_the_clean_file(read, content):
    result = read(content)
    assert ([profile.name for profile in result.profiles], result.rows) == (ROWS[0], 6)
    assert column_stats(result) == EXPECTED
    assert result.profiles[2].histogram == (("red cat", 3), ("dög", 3))


@pytest.mark.parametrize("separator", ",;\t ")
def test_without_a_header_no_row_is_lost(read, separator):
    result = read(to_csv(ROWS[1:], delimiter=separator))
    assert (column_stats(result), result.profiles[0].name) == (EXPECTED, "column 1")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a;b\n1,5;-2,25\n", ["a", "b"], 1),
        ("colour,size\nred,big\nblue,small\nred,small\n", ["colour", "size"], 3),
        ("red,big\nblue,small\nred,small\nblue,big\n", ["column 1", "column 2"], 4),
        ("land,2020,2021\nA,1.5,2.5\nB,3.5,1.5\n", ["land", "2020", "2021"], 2),
        (",0,1\n0,0.5,0.25\n1,0.75,0.5\n", ["0", "1"], 2),
        ("0,1,2\n1,0,2\n2,2,0\n", ["column 1", "column 2", "column 3"], 3),
        ("a,a,A\n1,2,3\n", ["a", "a (2)", "A"], 1),
        ("a,b\n?,NA\n1,2\n3,4\n", ["a", "b"], 2),
        ('"two\nlines",b\n1,"x\ny"\n2,z\n', ["two lines", "b"], 2),
    ],
)
def test_the_header_is_distinguished_from_the_data(read, content, names, rows):
    result = read(content)
    assert ([profile.name for profile in result.profiles], result.rows) == (names, rows)


@pytest.mark.parametrize("row", [1, 3])
@pytest.mark.parametrize(
    "spelling",
    ["", "NA", "n/a", "NaN", "null", "None", "?", "-", "#N/A", "#DIV/0!", "inf", "about 3"],
)
def test_a_missing_number_is_counted_and_keeps_its_row(read, spelling, row):
    result = read(to_csv([[spelling, *x[1:]] if i == row else x for i, x in enumerate(ROWS)]))
    assert column_stats(result) == [("number", 1, (1248 - float(ROWS[row][0])) / 5), *EXPECTED[1:]]
    assert any(spelling in note for note in result.source.notes) == (spelling in ("inf", "about 3"))


def test_a_dash_or_none_may_be_a_category(read):
    assert read("x,y\n1,+\n2,-\n3,None\n4,-\n").profiles[1].missing == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "It is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.encode("cp1252"), "not UTF-8 text.*--encoding"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff", "not UTF-8 text"),
        ('<?xml version="1.0"?><a/>', "XML"),
        (CLEAN + "1,2,dög,4\n" + BODY, "Line 8 has 4 cells, but the table has 3"),
        (CLEAN + BODY * 100 + "1,2,dög,4\n", "Line 608 has 4 cells"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "Line 3 has 2 cells"),
        (CLEAN + '1,2,"open\n' + BODY, "never closed"),
        ("a;b\n1,234;1\n5,678;2\n", "1,234 could have a decimal comma or a thousands comma"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_malformed_or_ambiguous_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(UserError, match=f"Cannot read table.csv. .*{cause}"):
        read(content)


def test_every_detected_option_can_be_overridden(read):
    assert column_stats(read(CLEAN.encode("cp1252"), encoding="cp1252")) == EXPECTED
    assert column_stats(read(to_csv(delimiter=":"), separator=":")) == EXPECTED
    means = [read("a;b\n1,234;1\n", decimal=mark).profiles[0].mean for mark in ",."]
    assert means == [1.234, 1234]
    assert [read(BODY, header=line).rows for line in (0, 1, 2)] == [6, 5, 4]


def test_a_table_past_the_limit_is_refused_from_its_first_lines(read, monkeypatch):
    monkeypatch.setattr(grid, "MAX_CELLS", 1000)
    monkeypatch.setattr(delimited, "_read_chunks", lambda *_: pytest.fail("it was read"))
    with pytest.raises(UserError, match="the limit is 1,000 cells"):
        read(CLEAN + BODY * 100)


def test_ids_free_text_and_constants_start_unused_with_their_reasons(read):
    rows = [["Id", "code", "remark", "site", "day", "unsure", "x", "y"]] + [
        [n + 1, f"A{n}", f"seen near the {n}th tree", "north", f"{n + 1}.03.2024",
         f"{n % 9 + 1}/2/2024", n * n % 7 / 2, n % 2]
        for n in range(24)
    ]  # fmt: skip
    result = read(to_csv(rows))
    assert [(profile.kind, (profile.unused_reason or "")[:18]) for profile in result.profiles] == [
        ("number", "It looks like an i"), ("text", "It looks like an i"),
        ("text", "It is free text."), ("category", "It is constant."), ("date", ""),
        ("date", "Its days and month"), ("number", ""), ("number", ""),
    ]  # fmt: skip
    roles = [field.role for field in result.source.fields]
    assert roles == ["unused"] * 4 + ["input", "unused", "input", "target"]
    assert result.source.task == "classification"


def test_a_workbook_reads_like_the_clean_file(tmp_path, read):
    book = openpyxl.Workbook()
    sheet, other = book.create_sheet("Pets"), book.create_sheet("Days")
    sheet["B2"] = "Pets, as measured"
    for i, (size, count, kind) in enumerate(ROWS):
        typed = (float(size), int(count), kind) if i else (size, count, kind)
        for column, value in enumerate(typed, 2):
            sheet.cell(i + 4, column, value)
    sheet["H40"] = ""
    for row in (
        ["day", "ok", "n"],
        *([datetime.date(2024, 1, n), n > 1, "#N/A" if n == 2 else n] for n in (1, 2, 3)),
    ):
        other.append(row)
    book.save(content := io.BytesIO())
    result = read(content.getvalue(), "book.xlsx")
    assert (column_stats(result), result.sheets) == (EXPECTED, ("Sheet", "Pets", "Days"))
    days = read(content.getvalue(), "book.xlsx", sheet="Days")
    assert column_stats(days) == [("date", 0, None), ("category", 0, None), ("number", 1, 2)]
    with pytest.raises(UserError, match="no sheet called 'Cats', only Sheet, Pets, Days"):
        read(content.getvalue(), "book.xlsx", sheet="Cats")
    with pytest.raises(UserError, match="not a workbook"):
        read(CLEAN, "book.xlsx")


@pytest.mark.parametrize("repeats", [1, 10])
@pytest.mark.parametrize("notes", [[["A line of notes."]] * 30, [["By", "us"], ["In", 2024]]])
def test_a_sheet_of_notes_before_the_data_is_skipped(read, notes, repeats):
    book = openpyxl.Workbook()
    for name, rows in (("Read me", notes), ("Pets", [ROWS[0], *ROWS[1:] * repeats])):
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    result = read(content.getvalue(), "book.xlsx")
    assert (result.source.options.sheet, result.rows) == ("Pets", 6 * repeats)


def test_a_txt_file_is_a_table_or_a_text_by_its_content(read):
    prose = "It was late, and the rain had stopped.\nNobody spoke.\nThen, at 9, a bell rang.\n" * 5
    assert isinstance(read(prose, "a.txt").source, TextSource)
    assert isinstance(read(to_csv(delimiter=" "), "a.txt").source, TableSource)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=MUTATIONS)
@given(
    st.lists(
        st.tuples(st.integers(0, 120), st.integers(0, 9), st.text('",;\t \n#-1.e\0é', max_size=3)),
        max_size=4,
    )
)
def test_a_mangled_table_either_trains_or_is_refused_clearly(tmp_path_factory, edits):
    text, path = CLEAN, tmp_path_factory.getbasetemp() / "mangled.csv"
    for i, cut, new in edits:
        text = text[:i] + new + text[i + cut :]
    path.write_text(text, encoding="utf-8")
    try:
        source = opening.open_data(opening.OpenDataRequest(path)).source.fit()
    except UserError as error:
        assert str(error).endswith(".")
    else:
        assert source.load().x_train.shape == (source.train_size, *source.describe().input_shape)


def test_a_large_file_is_read_in_parts_with_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_QUICK_BYTES", 0)
    monkeypatch.setattr(delimited, "_CHUNK_CELLS", 300)
    (path := tmp_path / "a.csv").write_text(
        CLEAN + BODY * 98 + BODY.replace(",3,", ",$3,"), "utf-8"
    )
    fractions = []
    result = opening.open_data(
        opening.OpenDataRequest(path), lambda _, fraction: fractions.append(fraction)
    )
    assert (column_stats(result), result.rows, len(fractions)) == (EXPECTED, 600, 6)
    assert fractions == sorted(fractions)
