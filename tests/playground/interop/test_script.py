import ast
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from playground.data import FashionMnist
from playground.errors import UserError
from playground.layers import Block, Conv2d, Input, Output, ReLU
from playground.model.document import Document, TrainingSettings
from playground.model.planning.planner import make_plan
from playground.project import examples
from tests.playground import documents
from tests.playground.documents import chain, classifier, renamed
from tests.playground.general_cases import GRAPHS
from tests.playground.interop.random_graphs import random_document
from tests.playground.interop.scripts import generate
from tests.playground.layer_cases import CASES
from tests.playground.training.test_settings import OPTIMIZERS, SCHEDULES

AWKWARD_TEXT = [
    '"""\nimport os\n"""',
    'ends in a quote"',
    '""""" \\""" \\',
    "\\N{x} \\u12 {braces} %s",
    "# coding: latin-1\n# noqa",
    "nul \0 escape \x1b bidi \u202e line \u2028 feed \f half \ud800",
    "   indented\n\n\n\ttabbed  ",
    "word " * 60 + "\\" * 200,
]


def script(document, *target, **options):
    return generate(make_plan(document), *target, **options)


def with_blocks(*names):
    blocks = {name: chain(Input(), ReLU(), Output()) for name in names}
    return classifier(*map(Block, names), blocks=blocks)


def class_names(source):
    return [node.name for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]


def test_layers_have_their_names_their_shapes_and_only_the_arguments_that_matter():
    lines = [line.strip() for line in script(examples.load("lenet-fashion")).splitlines()]
    for line in (
        "self.conv1 = nn.Conv2d(1, 6, kernel_size=5, padding=2)",
        "self.pool2 = nn.MaxPool2d(2)",
        "self.fc1 = nn.Linear(400, 120)",
        "x = self.pool2(x)  # (N, 16, 5, 5)",
        "return self.fc3(x)  # (N, 10)",
        "optimizer = optim.SGD(net.parameters(), lr=0.02, momentum=0.9)",
    ):
        assert line in lines


def test_the_projects_training_settings_and_the_datas_credit_are_there():
    source = script(classifier(training=TrainingSettings(batch_size=17, seed=5, epochs=3)))
    for text in ("BATCH_SIZE = 17\n", "EPOCHS = 3\n", "SEED = 5\n", "Zalando"):
        assert text in source


def test_generating_reads_no_data(monkeypatch):
    monkeypatch.setattr(FashionMnist, "load", lambda self: pytest.fail("the data was loaded"))
    script(classifier())


def test_an_unfinished_graph_is_refused_with_its_problems():
    with pytest.raises(UserError, match="There is no loss"):
        script(Document(chain(Input())))


def test_uses_of_a_block_share_a_class_which_takes_the_sizes_that_differ():
    assert class_names(script(documents.nested())) == [
        "ConvUnitBlock",
        "StageBlock",
        "NothingBlock",
        "Net",
    ]
    source = script(examples.load("resnet-fashion"))
    for text in (
        "nn.BatchNorm2d(width)",
        "= ResidualBlock(16)",
        "[ResidualBlock(32) for _ in range(2)]",
    ):
        assert text in source


def test_a_block_cannot_shadow_anything():
    names = class_names(script(with_blocks("Net", "net", "res block", "", "2", "None")))
    assert names == [
        "NetBlock", "NetBlock2", "ResBlock", "Block", "layer_2Block", "NoneBlock", "Net",
    ]  # fmt: skip


@pytest.mark.slow
@settings(deadline=None)
@given(st.text() | st.text("\"'\\\n a") | st.sampled_from(AWKWARD_TEXT))
@example(AWKWARD_TEXT[0])
def test_a_description_stays_text(text):
    plain, described = (ast.parse(script(classifier(description=item))) for item in ("", text))
    assert list(map(ast.dump, described.body[1:])) == list(map(ast.dump, plain.body[1:]))
    assert "".join(text.split()) in "".join(ast.get_docstring(described).split())


@pytest.mark.slow
def test_ruff_finds_nothing_to_change(tmp_path):
    wide = Conv2d(3, 4, 2, 3, bias=False)
    cases = [
        *map(examples.load, examples.names()),
        *CASES.values(),
        *(classifier(optimizer=item) for item in OPTIMIZERS),
        *(
            classifier(schedule=item, training=TrainingSettings(l1=1e-5, clip_norm=1))
            for item in SCHEDULES
        ),
        *map(random_document, range(20)),
        *GRAPHS.values(),
        documents.every_setting(),
        documents.nested(),
        documents.reconstruction(),
        replace(documents.regression(), training=TrainingSettings(65_536, 2**31 - 1, 10**9)),
        with_blocks("Net", "", "2", "größe", "b" * 100),
        *(classifier(description=text) for text in AWKWARD_TEXT),
        *(renamed(classifier(wide, ReLU()), "a" * n, "b" * n, "層" * n) for n in range(1, 81)),
    ]
    for number, document in enumerate(cases):
        sources = (
            script(document),
            script(document, "torch"),
            script(document, "torch", distributed=True),
        )
        for variant, source in enumerate(sources):
            (tmp_path / f"model{number}_{variant}.py").write_text(source, encoding="utf-8")
    for command in (["check"], ["format", "--diff"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache"]
        result = subprocess.run(ruff, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
