"""Building networks with many ports, ties, formulas and objectives, by mouse and keyboard."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from playground import layers as L
from playground.data import Mnist, Plane
from playground.model.document import Document
from playground.model.layout import placement
from playground.probes.sample import ThumbnailsProbe
from playground.ui.canvas.thumbnail import thumbnail_contents
from tests.playground.ui.panels import network, pick_from_popup, select, start


def shown_ports(user, name):
    return [port.name for port in user.item(name).shown_ports()]


def layer_of(user, name):
    return user.item(name).summary.layer


def add(user, *lines):
    for line in lines:
        user.enter("A", line)


def answer(user, text):
    user.type(text)
    user.press("Return")


def focus(user, name):
    select(user, name)
    user.window.canvas.setFocus()


def form_fields(user):
    fields = user.window.inspector.layer.fields.findChildren(QWidget)
    return {each.accessibleName() for each in fields if each.isVisible()} - {""}


def test_a_vae_is_built_by_keyboard_alone(user):
    start(user, Document(data=Mnist(pixels="0 to 1")))
    add(user, "input", "flatten", "linear 32", "relu", "linear 2")
    user.enter("F2", "mu")
    user.press("Left")
    user.enter("B", "linear 2")
    user.enter("F2", "logvar")
    user.press("Up")
    add(user, "formula mu + exp(0.5*logvar)*eps")
    user.press("Return")  # The layer that is named as the port is offered first.
    answer(user, "noise 2")
    add(user, "linear 784", "reshape 1 28 28", "bcewithlogits summed target=input")
    user.press("Left")
    user.enter("B", "sigmoid")
    add(user, "generate")
    user.enter("W", "latent formula1")
    focus(user, "mu")
    add(user, "formula loss 0.5*(mu**2 + exp(logvar) - 1 - logvar) summed")
    user.press("Return")
    plan = user.window.editor.plan
    assert user.feeders("formula1") == ["mu", "logvar", "noise1"]
    assert user.feeders("loss2") == ["mu", "logvar"]
    assert (plan.problems, len(plan.program.losses)) == ((), 2)
    assert plan.program.sampler.latent.shape == (2,)
    assert placement.tidy_origin(user.graph) is not None


def test_a_gan_is_built_from_an_empty_canvas(user):
    start(user, Document(data=Plane(pattern="ring")))
    add(user, "input", "linear 1", "bcewithlogits", "constant 1")
    add(user, "noise 8", "linear 2", "detach")
    for source, target in (("detach1", 0), ("fc2", 1)):
        focus(user, "fc1")
        user.press("U")
        user.enter("W", source)
        add(user, "bcewithlogits", f"constant {target}")
    user.press("Ctrl+5")
    user.click_button("Add Objective", within=user.window.training)
    sections = user.window.training.objectives.sections
    assert [(each.losses.text(), each.layers.text()) for each in sections] == [
        ("Losses: loss, loss2", "Trains: fc1"),
        ("Losses: loss3", "Trains: fc2"),
    ]
    assert user.feeders("loss2") == ["fc3", "constant2"]
    assert {user.item(name).summary.owner for name in ("fc1", "fc3", "fc4")} == {"fc1"}
    assert user.item("fc4").summary.objective == (0, "Objective 1")
    user.train(2)


def test_a_target_port_shows_only_when_it_matters(user):
    assert shown_ports(user, "loss") == ["input"]
    with user.dragging(user.port("fc2", "output"), user.port("loss", "target")):
        assert shown_ports(user, "loss") == ["input", "target"]
    assert user.feeders("loss") == ["fc3", "fc2"]
    assert shown_ports(user, "loss") == ["input", "target"]
    user.press("Ctrl+Z")
    assert shown_ports(user, "loss") == ["input"]
    user.click(user.card("loss"))
    assert shown_ports(user, "loss") == ["input", "target"]


def test_the_first_port_can_be_named_like_any_other(user):
    focus(user, "loss")
    user.enter("W", "input fc2")
    assert user.feeders("loss") == ["fc2"]


def test_lenet_offers_no_ties_since_no_weights_would_fit(user):
    for name in ("conv2", "fc2"):
        select(user, name)
        assert not user.window.inspector.layer.choices.isVisible()


def test_output_gives_way_to_the_first_selected_layer_only(launch):
    user = launch("gan")
    assert user.window.output.isVisible()
    select(user, "noise")
    assert user.window.inspector.isVisible()
    user.press("Ctrl+8")
    select(user, "generator")
    assert user.window.output.isVisible()


def test_a_wire_dropped_low_on_a_loss_still_wires_its_input(user):
    user.drag(user.port("fc2", "output"), user.port("loss", "target") + QPoint(50, 0))
    assert user.feeders("loss") == ["fc2"]


def test_a_source_replaces_a_wire_only_after_saying_so(user):
    user.drag(user.port("fc3", "input"), user.grid(14))
    user.type("noise 84")
    assert user.window.canvas.prompts.picker.options[0].text == "Noise 84, in place of relu4"
    user.press("Return")
    assert user.feeders("fc3") == ["noise1"]


def test_a_branch_starts_from_any_output_and_each_wire_has_its_own_shape(launch):
    user = launch("diffusion")
    assert user.wire_into("time").label.text() == "id"
    focus(user, "diffuse")
    user.enter("B", "noise")
    answer(user, "tanh")
    assert user.graph.sources[user.graph.nodes[-1].input_port].name == "noise"


def test_a_selected_card_does_not_cover_the_labels_of_its_wires(user):
    user.click(user.card("pool2"))
    labels = (user.wire_into(name).label for name in ("pool2", "flatten"))
    assert min(label.zValue() for label in labels) > user.item("pool2").zValue()


def test_a_tie_is_shown_on_its_group_and_ended_in_the_inspector(launch):
    user = launch("siamese")
    user.click(user.card("tower2"))
    assert user.item("tower").is_tied_to_selection
    assert user.window.inspector.layer.cost.text().startswith("109,256 shared parameters")
    assert user.window.inspector.table.isVisible()
    user.choose("Tied to", "Nothing")
    assert user.window.editor.plan.parameter_count == 2 * 109_256
    assert (user.item("tower").summary.owner, user.item("tower").is_tied_to_selection) == (
        "",
        False,
    )


def test_a_mistake_in_a_formula_is_marked_and_its_text_is_kept(launch):
    user = launch("vae")
    select(user, "z")
    editor, before = user.window.inspector.layer.formula, user.graph
    user.fill("Formula", "mu + exq(logvar) * <b>", enter=False)
    assert editor.field.span == (19, 20)
    user.fill("Formula", "mu + exq(logvar) * eps")
    assert (editor.field.text(), editor.field.span) == ("mu + exq(logvar) * eps", (5, 8))
    assert "Try exp" in editor.message.text()
    assert user.graph is before
    user.fill("Formula", "mu + logvar**2 * eps")
    assert (editor.message.text(), editor.field.span) == ("mu + logvar² · eps", None)
    assert layer_of(user, "z").expression == "mu + logvar**2 * eps"


def test_refused_text_does_not_follow_the_selection(launch):
    user = launch("vae")
    select(user, "z")
    user.fill("Formula", "mu +")
    select(user, "kl")
    assert user.field("Formula").text() == layer_of(user, "kl").expression


def test_a_form_leaves_out_the_settings_that_do_nothing(launch):
    user = launch("vae")
    select(user, "kl")
    assert form_fields(user) == {"Learned", "Weight", "Sum per sample"}
    user.fill("Formula", "a * (mu - target)**2")
    user.fill("Learned", "a=2")
    assert "Frozen" in form_fields(user)


def test_an_input_takes_a_field_and_in_a_block_names_a_port(launch):
    user = launch("siamese")
    select(user, "first")
    user.choose("Field", "x2")
    assert layer_of(user, "first") == L.Input("x2")
    assert user.item("first").summary.caption == "x2 · Digit pairs"
    assert "Output" not in user.window.layer_palette.entries
    user.window.editor.open_block(user.item("tower").id)
    assert "Output" in user.window.layer_palette.entries
    select(user, "input")
    user.fill("Port", "x")
    user.window.editor.close_block()
    assert (layer_of(user, "tower2").inputs, user.feeders("tower2")) == (("x",), ["second"])


def test_objectives_are_offered_only_with_two_losses(user):
    user.press("Ctrl+5")
    assert not user.window.training.objectives.isVisible()
    start(user, network(L.Flatten(), L.Linear(10), L.MSELoss()))
    focus(user, "fc1")
    user.enter("B", "l1loss")
    assert user.window.training.objectives.add.isVisible()


def test_losses_and_layers_are_moved_between_objectives(launch):
    user = launch("gan")
    select(user, "fake")
    user.choose("Objective", "Generator")
    user.press("Ctrl+5")
    first, second = user.window.training.objectives.sections
    assert second.losses.text() == "Losses: fake, fool"
    user.click(first.choose_losses)
    pick_from_popup(user, "fake")
    user.click(first.choose_layers)
    pick_from_popup(user, "critic")
    assert (first.losses.text(), first.layers.text()) == (
        "Losses: real, fake",
        "Trains: critic (chosen)",
    )
    user.click(second.remove)
    assert (user.window.editor.document.objectives, first.isVisible()) == ((), False)
    assert user.item("critic").summary.objective is None


@pytest.mark.parametrize("count", [1, 2])
def test_the_toolbar_says_when_objectives_keep_their_own_optimizers(launch, count):
    user = launch("gan")
    user.press("Ctrl+5")
    toolbar = user.window.toolbar
    for section in user.window.training.objectives.sections[:count]:
        user.click(section.is_own)
    assert toolbar.lr.isEnabled() == toolbar.optimizer.isEnabled() == (count == 1)
    assert "own optimizer" in toolbar.lr.toolTip()
    if count == 1:
        user.click(toolbar.lr)
        user.press("Ctrl+A")
        answer(user, "0.5")
        assert user.toast() == "Discriminator keeps its own optimizer."
        assert [x.optimizer.lr for x in user.window.editor.plan.program.objectives] == [0.002, 0.5]


def test_each_input_of_a_pair_shows_its_own_picture(launch):
    user = launch("siamese")
    user.settle()
    sample = user.window.run.snapshot.result_of(ThumbnailsProbe)
    contents = thumbnail_contents(user.window.editor.plan, (), sample)
    first, second = (contents[user.item(name).id] for name in ("first", "second"))
    assert isinstance(first, QImage) and isinstance(second, QImage) and first != second
