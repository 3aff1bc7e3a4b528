"""A project can have the very `state_dict` of a PyTorch class that was written by hand."""

import runpy
import subprocess
import sys
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import engine
from playground import layers as L
from playground.api.project import Project
from playground.cli import main
from playground.data import Plane
from playground.errors import UserError
from playground.explain.subjects import ParameterSubject
from playground.interop.export.options import ENGINE, TARGETS, TORCH, ExportOptions
from playground.interop.importing.records import ImportedModel
from playground.interop.verification.compare import VerificationStatus, verify
from playground.layers.identifiers import is_attribute_path
from playground.model import blocks, edits, fragments
from playground.model.document import Document, ExtraEntry
from playground.model.planning.planner import make_plan
from playground.project import codec
from playground.project.validation import CorruptFileError
from playground.training.diagnostics.divergence import locate_in_forward
from playground.training.metrics.history import Pin
from playground.training.work import run_to_end
from tests.playground.documents import chain, id_of, network
from tests.playground.general_cases import document, with_objectives
from tests.playground.interop.scripts import generate
from tests.playground.interop.test_verification import assert_verifies, run_in_process

POINTS = Plane("circle", size=40)


class Unit(nn.Module):
    def __init__(self):
        super().__init__()
        self._fc = nn.Linear(4, 4)
        self._fc.scale = nn.Parameter(torch.rand(()))
        self.register_buffer("mask", torch.rand(2, 2) > 0.5)

    def forward(self, x):
        return x + self._fc(x) * self._fc.scale


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), Unit(), Unit())
        self.token = nn.Parameter(torch.randn(1, 1, 4))
        self.register_buffer("limit", torch.tensor([[0.5, torch.inf], [0.1, 1]]))
        self.body = nn.ModuleDict({"h": nn.ModuleList([Unit(), Unit()])})
        self.body.layers = nn.ModuleList([nn.Linear(4, 4), Unit(), Unit()])
        self.encoder = nn.Sequential(OrderedDict(layer_09=Unit(), layer_10=Unit()))
        self.gaps = nn.Sequential(nn.Identity(), nn.Linear(4, 4))
        self.head = nn.Linear(4, 2)
        self.head.extra = nn.Linear(4, 2, bias=False)
        self.again = self.gaps[1]
        self.spare = nn.BatchNorm1d(3)

    def forward(self, x):
        x = torch.minimum(self.stem(x) + self.token[0], self.limit.flatten())
        for layer in (*self.body.h, *self.body.layers):
            x = layer(x)
        x = self.again(self.gaps(self.encoder(x)))
        return self.head(x) + self.head.extra(x)


def named(graph, **names):
    ids = {node.name: node.id for node in graph.nodes}
    for old, new in names.items():
        graph = edits.rename(graph, ids[old], new)
    return graph


def drawn(model):
    unit = network(
        x=L.Input(), _fc=L.Linear(4), scale=L.Parameter(stored_shape="scalar"),
        add=(L.Formula(expression="x + y * s"), "x", "_fc", "scale"), output=L.Output(),
    )  # fmt: skip
    two = L.Block("Unit", 2, numbered=True)
    stem = network(x=L.Input(), a=L.Linear(4), b=L.BatchNorm1d(), c=two, output=L.Output())
    definitions = {"Unit": named(unit, scale="_fc.scale"), "Stem": named(stem, a="0", b="1", c="2")}
    made = document(
        POINTS, None, definitions, x=L.Input(), stem=L.Block("Stem"),
        token=L.Parameter("4", "1, 1, 4"), limit=L.Buffer("4", "2, 2"),
        low=(L.Formula(expression="minimum(x + t, m)"), "stem", "token", "limit"),
        h=two, first=L.Linear(4), rest=two, encoder=two, gap=L.Linear(4), again="gap",
        head=L.Linear(2), extra=(L.Linear(2, bias=False), "again"),
        add=(L.Add(), "head", "extra"), loss=L.CrossEntropyLoss(),
    )  # fmt: skip
    graph = named(
        made.graph, h="body.h.0", first="body.layers.0", rest="body.layers.1",
        encoder="encoder.layer_09", gap="gaps.1", extra="head.extra",
    )  # fmt: skip
    extras = [ExtraEntry(f"again.{x}", alias_of=f"gaps.1.{x}") for x in ("weight", "bias")]
    extras += [
        ExtraEntry(key, tuple(x.shape), str(x.dtype).removeprefix("torch."))
        for key, x in model.state_dict().items()
        if key.endswith("mask") or key.startswith("spare.")
    ]
    return replace(made, graph=graph, extra_state=tuple(extras))


def arrays(model):
    return {key: x.numpy().copy() for key, x in model.state_dict().items()}


def weights_of(project):
    return project.session.trainer.runtime.weights()


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for key, array in expected.items():
        np.testing.assert_array_equal(actual[key], array, key, strict=True)


def assert_predicts_alike(project, model):
    x = torch.randn(5, 2)
    ours = project.session.trainer.runtime.predict(x.numpy())
    np.testing.assert_allclose(ours, model.eval()(x).detach(), atol=1e-5)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Model()


@pytest.fixture
def project(model):
    return Project.from_import(ImportedModel(drawn(model), arrays(model), (), {}))


def step(project, count=2):
    for _ in range(count):
        project.session.step()


def test_a_project_has_the_models_keys_shapes_dtypes_and_outputs(project, model):
    assert_same(weights_of(project), arrays(model))
    assert_predicts_alike(project, model)
    names = {project.plan.qualified_name(spec.path) for spec in project.plan.parameters}
    assert {"stem.3._fc", "body.layers.2._fc.scale", "encoder.layer_10._fc"} <= names


@pytest.mark.parametrize("target", [ENGINE, TORCH])
def test_exported_weights_load_into_the_model_and_back(project, model, target, tmp_path):
    step(project)
    run_to_end(project.export(tmp_path, ExportOptions(target)))
    model.load_state_dict(load_file(tmp_path / "weights.safetensors"), strict=True)
    assert_predicts_alike(project, model)
    script = runpy.run_path(str(tmp_path / "model.py"))
    torch.save((other := Model()).state_dict(), tmp_path / "other.pt")
    script["load_weights"](net := script["Net"](), tmp_path / "other.pt")
    script["save_weights"](net, tmp_path / "saved.safetensors")
    model.load_state_dict(load_file(tmp_path / "saved.safetensors"), strict=True)
    assert_same(arrays(model), arrays(other))
    project.load_weights(tmp_path / "other.pt")
    assert_same(weights_of(project), arrays(other))


@pytest.mark.parametrize("target", TARGETS)
def test_every_export_verifies(project, target, tmp_path):
    step(project)
    run_to_end(project.export(tmp_path, ExportOptions(target)))
    result = verify(tmp_path, project.plan, weights_of(project), target, run_in_process)
    assert result.outcome is VerificationStatus.VERIFIED, result


def test_a_script_that_trains_from_scratch_still_has_the_buffers(project, model, tmp_path):
    run_to_end(project.export(tmp_path, ExportOptions(TORCH)))
    state = runpy.run_path(str(tmp_path / "model.py"))["fit"](epochs=1).state_dict()
    for key in ("limit", "stem.2.mask"):
        assert torch.equal(state[key], model.state_dict()[key])
    assert not torch.equal(state["token"], model.token)


def test_the_script_reads_like_one_written_by_hand(project):
    source = generate(project.plan, TORCH)
    lines = [line.partition("  #")[0].strip() for line in source.splitlines()]
    for line in (
        "class StemBlock(nn.Sequential):",
        "self.token = nn.Parameter(torch.randn(1, 1, 4))",
        "self.body.h = nn.Sequential(*[UnitBlock() for _ in range(2)])",
        "x = self.body.layers[0](x)",
        "x = run_blocks(self.body.layers[1:3], x)",
        'self.encoder.add_module(f"layer_{i:02}", UnitBlock())',
        '"again.weight": "gaps.1.weight",',
    ):
        assert line in lines
    for command in (["format", "--diff"], ["check", "--select", "E,F,I"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "-"]
        assert not subprocess.run(ruff, input=source, text=True, check=False).returncode


def test_all_entries_survive_saving_and_summary_lists_the_extra_ones(project, tmp_path, capsys):
    step(project)
    project.save(path := tmp_path / "a.playground")
    assert_same(weights_of(Project.open(str(path))), weights_of(project))
    main(["summary", str(path)])
    printed = capsys.readouterr().out
    assert "again.bias is a second name of gaps.1.bias." in printed
    assert "stem.2.mask (2×2) is kept with the weights, but not used." in printed


def test_a_file_needs_no_unused_tensor_and_only_one_name_of_a_tied_one(project, model, tmp_path):
    state = (other := Model()).state_dict()
    absent = "spare.", "gaps.1.weight", "again.bias"
    save_file({k: x for k, x in state.items() if not k.startswith(absent)}, tmp_path / "w")
    project.load_weights(tmp_path / "w")
    assert_predicts_alike(project, other)
    torch.save(state | {"again.bias": torch.ones(4)}, tmp_path / "w")
    with pytest.raises(UserError, match=r"again\.bias differs from gaps\.1\.bias"):
        project.load_weights(tmp_path / "w")


def test_entries_follow_renaming_and_untying(project, model):
    first = project.plan.document
    project.edit(replace(first, graph=named(first.graph, **{"gaps.1": "fc", "limit": "a.0"})))
    weights = weights_of(project)
    assert "again.weight" not in weights
    np.testing.assert_array_equal(weights["a.0"], model.limit)
    project.edit(replace(first, graph=edits.untie(first.graph, id_of(first, "again"))))
    assert not any(entry.alias_of for entry in project.plan.extra_state)
    assert_same(weights_of(project), arrays(model))


def test_values_follow_grouping_and_names_survive_ungrouping(project, model):
    first = project.plan.document
    project.edit(ungrouped := blocks.ungroup(first, None, id_of(first, "stem")))
    assert_same(weights_of(project), arrays(model))
    ids = [id_of(ungrouped, name) for name in ("token", "limit", "low", "body.h.0")]
    project.edit(blocks.group(ungrouped, None, ids, "Middle"))
    assert_predicts_alike(project, model)


@pytest.mark.parametrize(
    ("names", "attributes"),
    [
        (["0", "a.b", "_c", "d_"], ["0", "a.b", "_c", "d_"]),
        (["a..b", "a.if", "__c", "_modules"], ["a__b", "a_if", "c", "modules_"]),
        (["a", "a.b", "a.bias", "a.b.c"], ["a", "a.b", "a_bias", "a.b.c"]),
        (["a.weight", "a", "a b", "a_b"], ["a.weight", "a_", "a_b", "a_b_"]),
        (["0", "1", "2", "3"], ["0", "1", "2", "3"]),
        (["0.1", "0.0", "1.0.0", "seed_noise"], ["0.1", "0.0", "1.0.0", "seed_noise_"]),
    ],
)
def test_a_name_is_a_path_unless_it_is_unsafe_or_clashes(names, attributes, tmp_path):
    layers = {name: L.Linear(2) for name in "pqrs"}
    made = document(POINTS, x=L.Input(), **layers, loss=L.CrossEntropyLoss())
    made = replace(made, graph=named(made.graph, **dict(zip(layers, names, strict=True))))
    assert [spec.layer for spec in make_plan(made).parameters[::2]] == attributes
    assert_verifies(made, tmp_path)


def test_nothing_lies_below_a_block_or_on_one_of_its_repeats():
    made = document(
        POINTS, None, {"b": chain(L.Input(), L.Linear(2, bias=False), L.Output())}, x=L.Input(),
        b1=L.Block("b"), p=L.Linear(2, bias=False), b2=L.Linear(2, bias=False),
        q=L.Linear(2, bias=False), loss=L.CrossEntropyLoss(),
    )  # fmt: skip
    graph = edits.set_layer(named(made.graph, p="b1.p"), 2, L.Block("b", 3, numbered=True))
    layers = [spec.layer for spec in make_plan(replace(made, graph=graph)).parameters]
    assert layers == ["b1.fc1", "b2.fc1", "b3.fc1", "b1_p", "b2_", "q"]
    with pytest.raises(UserError, match="already called b3"):
        named(graph, q="b3")


def test_pasted_repeats_count_on_from_a_free_number(project):
    first = project.plan.document
    copied = fragments.copy(first, None, [id_of(first, f"body.layers.{n}") for n in (0, 1)])
    pasted, ids = fragments.paste(first, None, copied, 0, 0)
    pasted, more = fragments.paste(pasted, None, copied, 0, 0)
    names = [pasted.graph.by_id[id].name for id in (*ids, *more)]
    assert names == [f"body.layers.{n}" for n in (3, 4, 6, 7)]


def test_a_layer_from_format_1_keeps_the_name_that_its_parameters_had():
    graph = named(
        chain(L.Input(), L.Linear(), L.Linear(), L.Linear()), fc1="fc.1", fc2="7", fc3="a b"
    )
    content = codec.encode(Document(graph)).replace(b'"version": 2', b'"version": 1')
    names = [node.name for node in codec.decode(content).graph.nodes[1:]]
    assert names == ["fc_1", "layer_7", "a b"]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([ExtraEntry("a"), ExtraEntry("a")], "repeats the name 'a'"),
        ([ExtraEntry("a", (10**6, 10**6))], "describes more than"),
        ([ExtraEntry("a", dtype="object")], "dtype"),
    ],
)
def test_a_file_with_impossible_extra_entries_is_refused(entries, message):
    with pytest.raises(CorruptFileError, match=message):
        codec.decode(codec.encode(Document(extra_state=tuple(entries))))


def test_objectives_train_only_their_own_layers_when_one_lies_below_another(tmp_path):
    made = document(
        POINTS, x=L.Input(), a=L.Linear(2), first=L.CrossEntropyLoss(), b=(L.Linear(2), "a"),
        second=L.CrossEntropyLoss(),
    )  # fmt: skip
    made = with_objectives(made, ("one", "first", "a"), ("two", "second", "b"))
    assert_verifies(replace(made, graph=named(made.graph, b="a.b")), tmp_path, targets=[TORCH])


def test_a_parameter_without_axes_can_be_set_and_explained(project):
    spec = next(spec for spec in project.plan.parameters if not spec.shape)
    project.set_weight(pin := Pin(spec.key, ()), 0.25)
    step(project, 1)
    gradient = project.session.trainer.runtime.slots[spec].parameter.grad.item()
    explained = run_to_end(project.explain(ParameterSubject(pin, "gradient")))
    assert explained.value == pytest.approx(gradient, rel=1e-4)
    assert weights_of(project)[spec.name] == pytest.approx(0.25 - 0.01 * gradient)


def test_an_infinite_buffer_is_not_blamed_for_a_nan(project):
    first = project.plan.document
    graph = edits.set_layer(first.graph, id_of(first, "add"), L.Formula("sqrt(-1 - x * x) + y"))
    project.edit(replace(first, graph=graph))
    traces = [project.session.trainer.trace_step(0)]
    assert locate_in_forward(traces) == ((id_of(first, "add"),), "in the output")


def test_no_private_attribute_of_a_module_is_a_path():
    assert not list(filter(is_attribute_path, [*dir(nn.Module()), *dir(engine.nn.Module())]))


def test_a_stored_shape_of_another_size_is_a_problem_with_a_repair():
    made = document(POINTS, x=L.Input(), w=L.Parameter("2", "1, 3"), loss=L.CrossEntropyLoss())
    [problem] = [x for x in make_plan(made).problems if x.blocking]
    assert problem.message == "w cannot give 2 from 1×3."
    assert problem.repair is not None
