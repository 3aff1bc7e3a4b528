"""Planning and editing graphs with ties, several losses, objectives and a sampler."""

from dataclasses import replace

import pytest

from playground import layers as L
from playground.data import Mnist
from playground.errors import UserError
from playground.model import blocks, edits, fragments, objectives
from playground.model.differences import describe_differences
from playground.model.document import Port, Wire
from playground.model.editing import insertion
from playground.model.planning.planner import make_plan
from playground.project import codec
from playground.project.validation import CorruptFileError
from tests.playground.documents import id_of
from tests.playground.general_cases import DIGITS, GRAPHS, RING, document, with_objectives
from tests.playground.project.test_codec import altered

GAN, VAE, TIED = GRAPHS["gan"], GRAPHS["vae"], GRAPHS["tied in a row"]


def changed(document, edit, *names, **options):
    ids = (id_of(document, name) for name in names)
    return blocks.edit(document, None, lambda graph: edit(graph, *ids, **options))


def without(document, *names):
    return insertion.delete(document, None, [id_of(document, name) for name in names])


def trained_layers(document):
    plan = make_plan(document)
    return [
        {spec.layer.split(".")[0] for spec in plan.parameters if spec.weights_path in x.trains}
        for x in plan.require_program().objectives
    ]


def messages(document):
    return [(problem.message, problem.blocking) for problem in make_plan(document).problems]


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_survives_its_file(name):
    assert codec.decode(codec.encode(replace(GRAPHS[name], data=RING))) == replace(
        GRAPHS[name], data=RING
    )


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (("graph", "nodes", 7, "tie"), 99, "not tied itself"),
        (("graph", "nodes", 7, "tie"), 8, "not tied itself"),
        (("graph", "nodes", 7, "tie"), 11, "not tied itself"),
        (("graph", "nodes", 7, "tie"), 6, "must have the same layer"),
        (("objectives", 1, "losses"), [4], "repeats 4"),
        (("objectives", 1, "name"), "critic", "repeats 'critic'"),
        (("objectives",), [{"name": "only"}], "at least two"),
        (("objectives", 1, "optimizer", "kind"), "Best", "does not have"),
    ],
)
def test_a_file_with_an_impossible_tie_or_objective_is_refused(path, value, complaint):
    with pytest.raises(CorruptFileError, match=complaint):
        codec.decode(altered(GAN, path, value))


@pytest.mark.parametrize("order", [1, -1])
def test_each_half_of_a_gan_finds_its_objective_in_either_order(order):
    swapped = replace(GAN, objectives=GAN.objectives[::order])
    assert trained_layers(swapped) == [{"critic"}, {"generator"}][::order]


def test_a_layer_that_two_objectives_reach_alike_is_not_given_to_either_in_silence():
    undetached = without(GAN, "detach")
    assert (
        "generator could be trained by critic or by generator. "
        "Choose its objective, or put a Detach in the way of one.",
        True,
    ) in messages(undetached)
    for name, index in (("critic3", 0), ("generator", 1)):
        undetached = objectives.assign(undetached, id_of(GAN, name), index)
    assert trained_layers(undetached) == [{"critic"}, {"generator"}]


def test_grouping_and_ungrouping_keep_layers_in_their_objective():
    wgan = GRAPHS["conditional wgan"]
    grouped = blocks.group(
        wgan, None, [id_of(wgan, x) for x in ("embed", "noise", "join", "generator")], "G"
    )
    assert trained_layers(grouped) == [{"critic"}, {"block1"}]
    assert trained_layers(
        blocks.ungroup(grouped, None, id_of(grouped, "block1"))
    ) == trained_layers(wgan)


def test_adding_an_objective_gives_it_the_last_loss_and_removing_it_undoes_that():
    single = replace(GAN, objectives=())
    added = objectives.add(single)
    assert trained_layers(added) == [{"critic"}, {"generator"}]
    assert describe_differences(single, added) == ["objectives 1 → 2"]
    assert objectives.remove(added, 1) == single


@pytest.mark.parametrize(
    ("document", "message", "blocking"),
    [
        (without(GAN, "fool"), "generator has no loss.", True),
        (
            with_objectives(VAE, ("a", "error", "fc decoder"), ("b", "kl", "")),
            "b has nothing to train",
            True,
        ),
        (
            document(
                RING,
                x=L.Input(),
                fc=L.Linear(4),
                cut=L.Detach(),
                fc2=L.Linear(8),
                loss=L.CrossEntropyLoss(),
            ),
            "fc gets no gradient from any loss",
            False,
        ),
        (
            document(RING, x=L.Input(), fc=L.Linear(8), cut=L.Detach(), loss=L.CrossEntropyLoss()),
            "loss has nothing to train",
            True,
        ),
        (
            document(
                RING, x=L.Input(), fc=L.Linear(8), act=L.Tanh(), fc2="fc", loss=L.CrossEntropyLoss()
            ),
            "fc2 is tied to fc, which gets 2 from x, but gets 8 from act.",
            True,
        ),
        (
            document(
                RING, y=L.Input("y"), flat=L.Flatten(), fc=L.Linear(2), loss=L.MSELoss("input")
            ),
            "flat needs numbers but gets an id from y. Insert Embedding.",
            True,
        ),
        (
            document(RING, y=L.Input("y"), embed=L.Embedding(8), loss=L.CrossEntropyLoss()),
            "loss scores an output that reads its own target",
            False,
        ),
        (
            document(DIGITS, y=L.Input("y"), embed=L.Embedding(10), loss=L.CrossEntropyLoss()),
            "Put ShiftRight before",
            False,
        ),
        (
            changed(
                GRAPHS["padded layers"],
                edits.set_layer,
                "decoder",
                layer=L.TransformerDecoderLayer(),
            ),
            "decoder sees the tokens that it is to predict. Make it causal.",
            False,
        ),
        (
            changed(
                VAE,
                lambda g, z, s: edits.remove(g, wires=[Wire(Port(z, "output"), Port(s, "latent"))]),
                "z",
                "samples",
            ),
            "Wire its latent port.",
            False,
        ),
        (
            changed(GRAPHS["diffusion"], edits.set_layer, "samples", layer=L.Generate()),
            "follows diffuse, and so should denoise",
            False,
        ),
        (
            document(
                Mnist(pixels="0 to 1"),
                x=L.Input(),
                z=L.Conv2d(1, 1),
                logits=L.Conv2d(1, 1),
                loss=L.BCEWithLogitsLoss("input"),
                samples=(L.Generate(), "logits", "z"),
            ),
            "gets logits, since loss has its own Sigmoid. Insert Sigmoid.",
            False,
        ),
        (
            document(
                Mnist(),
                x=L.Input(),
                z=L.Conv2d(1, 1),
                values=L.Conv2d(1, 1),
                loss=L.MSELoss("input"),
                squash=(L.Sigmoid(), "values"),
                samples=(L.Generate(), "squash", "z"),
            ),
            "gets the Sigmoid of the values that loss fits. Remove squash.",
            False,
        ),
        (
            document(Mnist(), x=L.Input(), conv=L.Conv2d(1, 1), loss=L.BCEWithLogitsLoss("input")),
            "set Pixels in the Data panel",
            True,
        ),
        (
            changed(GAN, edits.set_layer, "samples", layer=L.Generate("denoising")),
            "only denoise after an AddNoise",
            False,
        ),
        (
            changed(
                GAN,
                lambda g, a, b: edits.connect(g, Port(a, "output"), Port(b, "input")),
                "noise",
                "samples",
            ),
            "needs 2 numbers, as in Ring, but gets 3",
            False,
        ),
    ],
)
def test_a_mistake_is_named(document, message, blocking):
    assert [kind for text, kind in messages(document) if message in text] == [blocking]


def test_a_head_is_found_for_each_loss_whose_target_is_a_field():
    heads = make_plan(GRAPHS["three tasks"]).program.heads
    assert [(x.loss.node.name, x.field) for x in heads] == [
        ("first", "y"),
        ("second", "age"),
        ("third", "class"),
    ]
    assert make_plan(GAN).head is None is make_plan(GRAPHS["diffusion"]).head


def test_tied_nodes_have_one_set_of_parameters_and_change_together():
    assert [spec.name for spec in make_plan(TIED).parameters] == ["fc.weight", "fc.bias"]
    assert make_plan(TIED).parameter_count == 6
    graph = changed(TIED, edits.set_layer, "fc3", layer=L.Linear(2, bias=False)).graph
    assert {node.layer for node in graph.nodes if node.name.startswith("fc")} == {
        L.Linear(2, False)
    }


def test_the_weights_keep_their_key_when_their_owner_is_deleted():
    rest = without(TIED, "fc", "act")
    assert [(x.name, x.key) for x in make_plan(rest).parameters] == [
        ("fc2.weight", "2.weight"),
        ("fc2.bias", "2.bias"),
    ]
    assert codec.decode(codec.encode(rest)) == rest


def test_untying_gives_a_node_its_own_parameters():
    untied = changed(TIED, edits.untie, "fc2")
    assert [spec.layer for spec in make_plan(untied).parameters][::2] == ["fc", "fc2"]
    assert describe_differences(TIED, untied) == ["fc2 untied"]
    assert changed(untied, edits.tie, "fc2", "fc3") == TIED


def test_a_copy_keeps_the_ties_within_it_and_drops_those_to_its_original():
    fragment = fragments.copy(TIED, None, [id_of(TIED, name) for name in ("fc2", "fc3")])
    first, second = fragments.paste(TIED, None, fragment, 0, 0)[0].graph.nodes[-2:]
    assert (first.tie, second.tie) == (None, first.id)


def test_a_tie_never_crosses_the_edge_of_a_block():
    with pytest.raises(UserError, match="fc is tied to fc2"):
        blocks.group(TIED, None, [2, 3], "part")
    with pytest.raises(UserError, match="critic is tied to critic2"):
        blocks.ungroup(GAN, None, id_of(GAN, "critic"))
    assert make_plan(blocks.group(TIED, None, range(2, 7), "whole")).parameter_count == 6
