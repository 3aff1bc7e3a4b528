"""Texts with labels: words, the vocabulary, padding, the split, folders, and predicting."""

import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from playground.api.project import Project
from playground.data import new_samples, opening
from playground.data.readers.grid import ReadOptions
from playground.data.readers.texts import PADDING_ID, UNKNOWN_ID, look_up_words, split_words
from playground.data.tables import edits
from playground.errors import UserError
from playground.model.presets.starter import make_starter
from playground.training.trainer import Trainer
from tests.playground.data.tables import write

pytestmark = pytest.mark.usefixtures("app")

FILLERS = "the a we it was is then so and but very today here there".split()  # noqa: SIM905


def messages(count=120, keys=("lunch", "prize"), fillers=FILLERS, space=" "):
    """Rows of a label and a text, in which one word gives the label away."""
    rng = np.random.default_rng(0)
    words = ([keys[n % 2], *rng.choice(fillers, rng.integers(6, 10))] for n in range(count))
    return [(("ham", "spam")[n % 2], space.join(rng.permutation(x))) for n, x in enumerate(words)]


def preview(name, like=None):
    return opening.open_data(opening.OpenDataRequest(Path(name), like=like))


def read(rows, header=("label", "text"), **settings):
    return replace(preview(write("a.csv", header, rows)).source, **settings).fit()


def write_folders(root, rows):
    for number, (label, text) in enumerate(rows):
        Path(root, label).mkdir(parents=True, exist_ok=True)
        Path(root, label, f"{number}.txt").write_text(text, "utf-8")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't stop, it’s £5!", ["Don't", "stop", ",", "it’s", "£", "5", "!"]),
        ("我爱Python编程。", ["我", "爱", "Python", "编", "程", "。"]),
        ("これはﾃｽﾄ", ["こ", "れ", "は", "テ", "ス", "ト"]),
        ("यह अच्छा है", ["यह", "अच्छा", "है"]),
        ("<pad> cafe\u0301", ["<", "pad", ">", "café"]),
    ],
)
def test_a_text_splits_into_words_signs_and_chinese_characters(text, words):
    assert split_words(text) == words


def test_words_are_looked_up_in_any_case_and_long_numbers_by_their_length():
    vocabulary = "<pad>", "<unk>", "call", "000000", "42"
    words = look_up_words("CALL 871234 or 42", vocabulary)
    assert words == [("CALL", 2), ("871234", 3), ("or", UNKNOWN_ID), ("42", 4)]


def test_a_typed_sentence_is_its_ids_and_then_padding():
    source = read(messages(), max_length=4)
    prize, the = map(source.vocabulary.index, ("prize", "the"))
    short = new_samples.parse_inputs(source, {"text": "Prize zebra"})
    assert (short.x.tolist(), short.notes) == ([[prize, UNKNOWN_ID, PADDING_ID, PADDING_ID]], ())
    long = new_samples.parse_inputs(source, {"text": "the " * 9})
    assert long.x.tolist() == [[the] * 4] and "cut after 4 words" in long.notes[0]
    assert "no word that" in new_samples.parse_inputs(source, {"text": "zebra"}).notes[0]


def test_the_vocabulary_and_the_length_come_from_the_training_rows():
    rows = [(label, f"{text} pair{n // 2}") for n, (label, text) in enumerate(messages())]
    rows += [("ham", f"long{n} " * (40 + n)) for n in range(20)]
    source = read(rows, seed=3)
    train = source.split_rows().train.tolist()
    pairs = {f"pair{n}" for n in range(60) if 2 * n in train and 2 * n + 1 in train}
    assert set(source.vocabulary) == {"<pad>", "<unk>", "lunch", "prize", *FILLERS, *pairs}
    assert 10 < len(pairs) < 50
    assert source.length == max(len(rows[row][1].split()) for row in train)


def test_padding_does_not_change_the_answer():
    outputs = []
    for length in (12, 200):
        trainer = Trainer(make_starter(read(messages(), max_length=length)))
        for _ in range(5):
            trainer.step()
        outputs.append(trainer.runtime.predict(trainer.data.dataset.x_test))
    np.testing.assert_allclose(*outputs, atol=1e-6)
    weights, x = trainer.runtime.weights(), trainer.data.dataset.x_test[0]
    embedding, matrix, bias = weights.values()
    assert outputs[1][0] == pytest.approx(matrix @ embedding[x[x > 0]].mean(0) + bias, abs=1e-6)
    assert trainer.runtime.predict(np.zeros((1, 200), np.int64))[0] == pytest.approx(bias)


@pytest.mark.parametrize("split", ["random", "time"])
def test_copies_of_a_text_never_straddle_the_split(split):
    rows = messages(60)
    rows = [*rows, *((label, f"  {text.upper()}!!") for label, text in rows), *messages(90)[60:]]
    result = read(rows, split=split).split_rows()
    train, validation, test = (
        {rows[row][1].strip(" !").lower() for row in part}
        for part in (result.train, result.validation, result.test)
    )
    assert test and train.isdisjoint(validation | test) and validation.isdisjoint(test)


def test_quotes_in_tab_separated_lines_without_a_header_are_text():
    rows = messages(40)
    rows[3] = "spam", '"An opening quote is all that this has'
    rows[9] = "spam", 'she said "no" and left'
    Path("Collection").write_text("".join(f"{label}\t{text}\n" for label, text in rows))
    labels, texts = preview("Collection").source.fit().columns()
    assert [(labels.text(row), texts.text(row)) for row in range(len(texts))] == rows


def test_quotes_that_follow_the_rules_still_enclose_cells():
    rows = [*messages(40), ("ham", 'two\nlines with a\ttab and a "quote"')]
    texts = preview(write("a.tsv", ("label", "text"), rows, "\t")).source.columns()[1]
    assert (len(texts), texts.text(40)) == (41, rows[40][1])


def test_a_first_row_with_a_label_of_its_own_is_not_a_row_of_units():
    assert (
        preview(
            write("a.csv", ("label", "text"), [("rare", "one of a kind, this is"), *messages()])
        ).rows
        == 121
    )


def test_stray_cells_beside_the_text_are_not_used(app):
    rows = [(*row, "", "") for row in messages()]
    rows[4], rows[7] = (*rows[4][:2], "café", "x"), (*rows[7][:2], "more", "x")
    lines = ["v1,v2,Unnamed: 2,", *map(",".join, rows)]
    Path("a.csv").write_bytes("\r\n".join(lines).encode("latin-1"))
    assert "--encoding" in app.error("data a.csv")
    roles = [column["role"] for column in app("data a.csv --encoding latin-1")["columns"]]
    assert roles == ["target", "input", "unused", "unused"]


def test_texts_that_repeat_often_are_still_texts():
    source = read([row[::-1] for row in messages(20)] * 15, ("said", "kind"))
    assert source.describe().has_texts and source.classes == ("ham", "spam")


@pytest.mark.parametrize(
    ("numbers", "flags", "inputs"),
    [
        (1, "", ["text"]), (1, "--ignore text", ["n0"]),
        (4, "", ["n0", "n1", "n2", "n3"]), (4, "--text text", ["text"]),
    ],
)  # fmt: skip
def test_text_is_read_beside_few_columns_and_a_remark_says_so(app, numbers, flags, inputs):
    rng = np.random.default_rng(0)
    header = "label", "text", *(f"n{i}" for i in range(numbers))
    write("a.csv", header, [(*row, *rng.normal(size=numbers)) for row in messages()])
    report = app(f"data a.csv {flags}")
    assert [column["name"] for column in report["columns"] if column["role"] == "input"] == inputs
    assert report["sizes"] and "reads either the text in 'text' or 'n0'" in " ".join(
        report["notes"]
    )


def test_the_latest_choice_of_input_decides_between_text_and_columns():
    rows = [(*row, n % 7 + 0.5) for n, row in enumerate(messages())]
    opened = preview(write("a.csv", ("label", "text", "size"), rows))
    numbers = edits.with_role(opened.source, opened.profiles, [2], "input")
    assert numbers.fit().describe().input_shape == (1,)
    assert edits.with_role(numbers, opened.profiles, [1], "input").fit() == opened.source.fit()


def test_texts_with_no_word_in_common_are_refused():
    with pytest.raises(UserError, match="No word is in two"):
        read([("ab"[n % 2], f"u{n} v{n} w{n} x{n}") for n in range(40)])


@pytest.mark.parametrize("name", ["mail", "mail.zip"])
def test_a_folder_for_each_class_is_the_same_as_a_table(name):
    write_folders("mail/all", messages())
    Path("mail/README.md").write_text("About this data")
    Path("mail/all/ham/empty.txt").touch()
    shutil.make_archive("mail", "zip", "mail")
    source = preview(name).source.fit()
    np.testing.assert_equal(source.load().arrays(), read(messages()).load().arrays())
    assert "empty.txt: empty" in " ".join(source.remarks())


def test_train_and_test_folders_are_kept_but_for_copies():
    write_folders("mail/train", messages()[:80])
    write_folders("mail/test", messages()[78:])
    data = preview("mail").source.fit().describe()
    assert (data.split, data.train_size + data.validation_size, data.test_size) == ("given", 80, 40)


def test_a_file_in_another_encoding_is_named(app):
    write_folders("mail", messages(20))
    Path("mail/ham/odd.txt").write_bytes("café au lait".encode("cp1252"))
    assert "odd.txt. It is not UTF-8" in app.error("data mail")
    assert app("data mail --encoding cp1252")["rows"] == 21


def test_more_texts_keep_the_vocabulary():
    first = read(messages())
    more = preview(write("b.csv", ("label", "text"), messages(keys=("tea", "cash"))), like=first)
    assert more.source.fit().vocabulary == first.vocabulary


@pytest.mark.parametrize("header", [("label", "text"), None])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new.txt", 'we, "prize\nlunch, then\n'),
        ("new.csv", 'text\n"we, ""prize"\n"lunch, then"\n'),
        ("new.csv", 'label,text\nspam,"we, ""prize"\nham,"lunch, then"\n'),
        ("new.tsv", 'spam\twe, "prize\nham\tlunch, then\n'),
    ],
)
def test_new_texts_come_as_lines_or_as_a_table(header, name, content):
    source = preview(write("a.tsv", header, messages(), "\t")).source.fit()
    Path(name).write_text(content)
    options = ReadOptions(header=0 if header and name == "new.tsv" else None)
    x = new_samples.read_inputs(source, Path(name), options=options).x
    words = [" ".join(source.vocabulary[id] for id in row if id) for row in x]
    assert words == ["we <unk> <unk> prize", "lunch <unk> then"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "language",
    [
        {},
        {"keys": ("午饭", "中奖"), "fillers": list("我们今天这里很是的了あのはです"), "space": ""},
    ],
)
def test_the_starter_learns_and_predicts_without_its_file(app, language):
    rows = messages(240, **language)
    write(
        "a.csv",
        ("id", "label", "text"),
        [(f"secret-{n}", *row) for n, row in enumerate(rows[:200])],
    )
    assert app.train_and_export("a.csv")["test_accuracy"] == 1
    Path("a.csv").unlink()
    Path("new.txt").write_text("\n".join(text for _, text in rows[200:]), "utf-8")
    assert [(row["prediction"], row["text"]) for row in app.predict("new.txt")] == rows[200:]
    write_folders("new", rows[200:204])
    assert [row["file"].split("/")[0] == row["prediction"] for row in app.predict("new")] == [
        True
    ] * 4
    assert app("train p.playground --steps 1")["test_accuracy"] == 1
    with zipfile.ZipFile("p.playground") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())


@pytest.mark.slow
@pytest.mark.parametrize("target", ["engine", "torch", "onnx"])
def test_a_classifier_of_a_folder_exports_and_verifies(app, target):
    write_folders("mail/train", messages()[:80])
    write_folders("mail/test", messages()[80:])
    app("train --data mail --steps 3 --save p.playground")
    shutil.rmtree("mail")
    report = app(f"export p.playground -o out --to {target} --verify")
    assert report["verification"]["outcome"] == "verified"


def test_sentences_that_are_not_the_subject_leave_the_other_columns_as_inputs():
    rows = [(*row, n % 7 + 0.5) for n, row in enumerate(messages())]
    source = preview(write("a.csv", ("label", "address", "size"), rows)).source
    assert [field.name for field in source.inputs] == ["size"]


def test_a_vocabulary_with_other_ids_starts_a_new_run():
    (project := Project.open("text-classification")).train(2)
    document = project.plan.document
    longer, refitted = (
        replace(document.data, **x).fit() for x in ({"max_length": 40}, {"test_fraction": 0.1})
    )
    assert project.edit(replace(document, data=longer)) is None
    assert refitted.vocabulary != longer.vocabulary
    assert "vocabulary has changed" in project.edit(replace(document, data=refitted))
    assert [run.end.step for run in project.session.runs] == [2, 0]
