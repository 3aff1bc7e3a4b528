"""Reading a teacher's lesson file, and judging what a student types."""

import json
import random
from pathlib import Path

import pytest

from playground.cli import main
from playground.errors import UserError
from playground.lessons.checks import Condition, Derivative, read_number
from playground.lessons.format import MAX_BYTES, built_in, fill_in, read_lesson
from playground.lessons.quantities import words

HEAD = 'title = "Größe"\nproject = "xor"\n[[step]]\ntitle = "One"\n[[step]]\ntitle = "Two"\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "mine.lesson"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lesson(path)

    return read


def test_there_are_eight_lessons_and_each_passes_the_checks_that_a_teachers_would():
    assert len(built_in()) == 8
    for lesson in built_in():
        assert read_lesson(lesson.path) == lesson
        assert any(step.choices and step.do for step in lesson.steps)


def test_a_file_from_windows_reads_like_a_clean_one(read):
    text = HEAD + 'text = """\nA\n\nB\n"""\n'
    assert read(text.replace("\n", "\r\n").encode("utf-8-sig")) == read(text)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('txet = "a"', "In step 2: .*unknown field `txet`"),
        ("text = 3", "In step 2: Expected `str`, got `int` - at `text`"),
        ('page = "Nuerons"', "Nuerons"),
        (
            'text = "{test_acuracy}"',
            "no quantity called 'test_acuracy'. Did you mean test_accuracy",
        ),
        ('text = "{fc1.weight[6, 0]}"', "has the shape 6×2"),
        ('text = "{__import__(1)}"', "no quantity"),
        ('do = "Train"', "go together"),
        ('do = "a"\ncheck = "step => 3"', "not a comparison"),
        ('do = "a"\ncheck = "step >= many"', "step is a number"),
        ('do = "a"\ncheck = "phase > 1"', "compare it with == or !="),
        ('do = "a"\ncheck = "finding == overfit"', "is one of .*overfitting"),
        ('do = "a"\ncheck = "optimizer == Adma"', "is one of SGD"),
        ('do = "a"\ncheck = "test_accuracy >= 95"', "from 0 to 1"),
        ('question = "?"', "go together"),
        ('question = "?"\nchoices = ["a", "b"]\nanswer = "c"', "is one of them"),
        ('question = "?"\nanswer = "fc1.bias[0]"', "quantities in braces"),
        ('question = "?"\nanswer = nan', "no number"),
        ('question = "?"\nderivative = "x^2"\nanswer = "x"', "own answer is not the derivative"),
        ('question = "?"\nderivative = "a^2"\nanswer = "2*a"', "has no 'x'"),
        ('select = "fc9"', "no layer called 'fc9'"),
        ("set = { optimizer.lr = -1 }", "optimizer.lr: Learning rate must be"),
        ("set = { optimizer.lr = [1] }", "optimizer.lr: Learning rate must be"),
        ("set = { lr = 1 }", "Did you mean optimizer.lr"),
        ("text = a", "not valid TOML.*line 7"),
        ("set = " + "[" * 5000, "nested too deeply|not valid TOML"),
        ("#" * MAX_BYTES, "over 256 KB"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_when_the_file_is_opened(read, lines, message):
    with pytest.raises(
        UserError, match=rf"^mine.lesson cannot be opened as a lesson\. .*({message})"
    ):
        read(HEAD + lines + "\n")


@pytest.mark.parametrize(
    "name", ["../a.playground", "/a.playground", r"\\host\a.playground", "a.py"]
)
def test_a_lesson_can_name_no_project_outside_its_folder(read, name):
    with pytest.raises(UserError, match="in the same folder, not"):
        read(HEAD.replace('"xor"', f"'{name}'"))


def test_a_mutated_lesson_opens_or_is_refused_with_a_message(read):
    text, generator, refused = built_in()[1].path.read_text("utf-8"), random.Random(0), 0
    for _ in range(150):
        at, other = generator.randrange(len(text)), generator.randrange(len(text))
        try:
            read(text[:at] + text[other : other + generator.randrange(9)] + text[at + 2 :])
        except UserError:
            refused += 1
    assert 20 < refused < 130


def test_the_command_checks_a_file(tmp_path, capsys):
    (path := tmp_path / "a.lesson").write_text(HEAD, "utf-8")
    assert main(["lessons", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["lessons"][0]["steps"] == ["One", "Two"]
    path.write_text(HEAD, "utf-16")
    assert main([str(path)]) == 2
    assert "not UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "value", "holds"),
    [
        ("a >= 0.5", 0.5, True), ("a > 0.5", 0.5, False), ("a == 0.3", 0.1 + 0.2, True),
        ("a < 1", None, False), ("a < 1", float("nan"), False), ("a != none", 1.0, True),
        ("a == fc1.Weight[0,1]", words("fc1", "fc1.weight[0, 1]"), True),
        ("a != dead", words("dead"), False), ("a == dead", words(), False),
        ("a < 1", words("none"), False),
    ],
)  # fmt: skip
def test_conditions(text, value, holds):
    assert Condition.parse(text).holds(value) is holds


def test_braces_are_filled_in_unless_doubled():
    assert fill_in("{{1, 2}} and { step }", str.upper) == "{1, 2} and STEP"


def test_a_number_may_be_typed_as_it_is_shown():
    assert [read_number(x) for x in (" −2.5", "2 · (0.75 − 1)", "1.5×10^−7")] == pytest.approx(
        [-2.5, -0.5, 1.5e-7]
    )
    written = "2(0.75-1)", "z = -2 x 0.25", "-50%", "-5e-1", "-2²/8"
    assert [read_number(x) for x in written] == [-0.5] * 5
    for text in ("0,5", "1 250", "x", "open('a')", ""):
        with pytest.raises(UserError):
            read_number(text)


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [
        (
            "tanh(x)",
            [
                "1 - y^2",
                "1 − tanh(x)²",
                "4 / (e^x + e^-x)^2",
                "sech²(x)",
                "1/cosh(x)^2",
                "y' = 1 - tanh^2(x)",
                "(1-y)(1+y)",
            ],
            ["1 - x^2", "y", "1"],
        ),
        (
            "sigmoid(x)",
            ["y*(1-y)", "y(1-y)", "σ(x)[1 - σ(x)]", "exp(-x) / (1 + exp(-x))^2"],
            ["x*(1-x)", "0.25"],
        ),
        ("ln(x)", ["1/x"], ["1/x + 0.001", "sqrt(-1-x^2)"]),
        ("relu(x)", ["where(x > 0, 1, 0)"], ["1", "y"]),
        ("(w*x - t)^2", ["2*(w*x - t)*w", "2w(w x - t)"], ["2*(w*x - t)*x"]),
        ("3*x", ["3"], ["x"]),
    ],
)
def test_any_form_of_a_derivative_is_right_and_a_wrong_one_is_told_where(formula, right, wrong):
    derivative = Derivative(formula, "x")
    assert [derivative.find_mistake(x) for x in right] == [None] * len(right)
    for text in wrong:
        assert "x = " in derivative.find_mistake(text)
    with pytest.raises(UserError, match="'q' means nothing here"):
        derivative.find_mistake("q + 1")


def test_the_manuals_lesson_opens(read):
    page = (Path(__file__).parents[3] / "docs" / "teaching.md").read_text("utf-8")
    assert len(read(page.partition("```toml")[2].partition("```")[0]).steps) == 3
