"""Cards, colour keys and links show values that are correct for the displayed step."""

import re
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QUrl

from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.layers import Linear
from playground.model import edits
from playground.probes.layer_statistics import GradientFlowProbe
from playground.probes.tensor_images import Histogram
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.ui.canvas import thumbnail
from playground.ui.plots import key, scales
from playground.ui.plots.histogram import describe_bin
from playground.ui.theme.schemes import DARK
from playground.ui.views import scatter
from tests.playground.ui.panels import select
from tests.playground.ui.test_debugger import explained, follow, press, rest


def loss_card(user):
    return user.item("loss").thumbnail.content


def test_the_loss_card_matches_the_weights_that_are_shown(launch):
    """The one sample is both the batch and the test set, so its loss can be worked out on paper."""
    user = launch("backprop-by-hand")
    run = user.window.run
    run.run_phase(Phase.BACKWARD)
    run.run_phase(Phase.UPDATE)
    rest(user)
    assert float(loss_card(user).value) == pytest.approx(user.snapshot.scores.loss, rel=5e-3)
    assert user.snapshot.scores.loss < 0.5
    press(user, "Alt+Left")
    assert loss_card(user).value == "1.00"
    user.window.focus.explain(ParameterSubject(Pin("4.weight", (0, 0))))
    explained(user, "fc2.weight[0, 0]")
    user.fill("Set the weight", "2")
    rest(user)
    assert loss_card(user).value == "9.00"  # (2 × 2 − 1)²


def test_stepping_shows_no_values_for_a_node_before_it_has_run(launch):
    user = launch("backprop-by-hand")
    press(user, "F10", "F10")
    assert user.item("fc1").thumbnail.content.image.values.max() == 2
    assert user.window.statusBar().scores.text() == ""
    assert user.snapshot.result_of(GradientFlowProbe) is None
    for name in ("relu1", "fc2", "loss"):
        assert user.item(name).thumbnail.content == thumbnail.NotRunYet()
    press(user, "F10", "F10", "F10")
    assert loss_card(user) == thumbnail.LossReadout("1.00", "this batch")
    press(user, "F10", "F10")
    assert (user.item("fc1").thumbnail.gradient, user.item("fc2").thumbnail.gradient) == (0, 1)


def test_a_layers_help_has_the_formula_for_its_own_settings(launch):
    user = launch("backprop-by-hand")
    editor = user.window.editor
    graph = edits.set_layer(editor.document.graph, 4, Linear(1, bias=False))
    editor.commit(replace(editor.document, graph=graph))
    select(user, "fc2")
    assert user.window.inspector.layer.help.details["Formula"].text() == "y = x Wᵀ"


def test_a_link_that_is_no_longer_shown_leads_nowhere(launch):
    user = launch("backprop-by-hand")
    panel, focus = user.window.explain, user.window.focus
    focus.explain(ActivationSubject((2,), (0, 0)))
    explained(user, "fc1[0]")
    old = re.findall(r'href="(\d+)"', panel.text.toHtml())
    follow(user, "The loss")
    explanation = explained(user, "loss")
    for address in old:
        panel.text.anchorClicked.emit(QUrl(address))
    rest(user)
    assert panel.explanation is explanation

    follow(user, "fc2[0]")
    explained(user, "fc2[0]")
    panel.text.setTextCursor(panel.text.document().find("The loss"))
    focus.explain(ActivationSubject((9,), (0, 0)))
    user.wait_until(lambda: "no part of the network" in panel.text.toPlainText())
    assert "href" not in panel.text.toHtml()


def test_resetting_the_run_discards_its_explanation(launch):
    user = launch("backprop-by-hand")
    panel, run = user.window.explain, user.window.run
    run.run_phase(Phase.BACKWARD)
    run.run_phase(Phase.UPDATE)
    rest(user)
    user.window.focus.explain(ActivationSubject((2,), (0, 0)))
    explained(user, "fc1[0]")
    follow(user, "The loss")
    explained(user, "loss")
    run.reset()
    user.wait_until(lambda: user.snapshot.step == 0)
    assert panel.explanation is None or panel.explanation.subject.position.step == 0
    assert panel.back.isHidden()


@pytest.mark.parametrize(
    ("values", "text", "ends"),
    [
        ([1, 1], "all 1.0", None),
        ([1, 1 + 1e-7], "all 1.0", None),
        ([1, 1.004], "from 1.000 to 1.004", ("1.000", "1.004")),
        ([0.5, 2], "from 0.50 to 2.0", ("0.50", "2.0")),
    ],
)
def test_the_two_ends_of_a_scale_differ(values, text, ends):
    assert scales.format_range(*values, 2) == text
    content = scatter.regression_key(np.array(values), DARK)
    assert (content.low, content.high) == ends if ends else content == "all 1.0"


@pytest.mark.parametrize(
    ("values", "text"),
    [([0, 0], "all 0"), ([0, np.inf], "0 or not finite"), ([np.nan], "not finite")],
)
def test_a_scale_without_a_range_describes_the_values(values, text):
    assert key.signed_ramp(0, DARK, np.array(values)) == text


def test_the_bins_of_a_histogram_of_zeros_have_a_width():
    assert describe_bin(Histogram(np.array([0, 4, 0]), 0, 0), 1) == "4 values from -0.333 to +0.333"


def test_the_axis_of_a_single_value_has_round_ticks():
    assert [label for _, label in scales.padded(1, 1, 4).ticks] == [
        "0.6",
        "0.8",
        "1",
        "1.2",
        "1.4",
    ]


@pytest.mark.parametrize("spread", [0, 1e-9, 6e-4, 1.1e-3, 3e-3, 0.1])
def test_no_two_ticks_of_an_axis_read_the_same(spread):
    for low in np.geomspace(1e-7, 1e13, 401):
        labels = [label for _, label in scales.padded(low, low * (1 + spread), 4).ticks]
        assert len(set(labels)) == len(labels) > 1, low
