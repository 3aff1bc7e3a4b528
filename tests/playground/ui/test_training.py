import numpy as np
import pytest

from playground.probes.curves import CurvesProbe
from playground.probes.flow import ManualPhaseProbe
from playground.probes.layer_statistics import GradientFlowProbe
from playground.probes.parameters import ParameterDetailProbe, ParameterRowsProbe
from playground.probes.runs import EventsProbe, RunOverlaysProbe
from playground.probes.sample import BatchLossProbe, ThumbnailsProbe
from playground.ui.panels.parameter_table import GRADIENT, UPDATE
from playground.worker.server import Server
from tests.playground.ui.panels import cells, click_cell


def record_polls(user, monkeypatch):
    """Notes each request on its way to the real worker."""
    polls, client = [], user.window.worker
    send = client.send

    def recording(request):
        if request.method is Server.poll:
            polls.append({type(probe) for probe in request.args[0]})
        send(request)

    monkeypatch.setattr(client, "send", recording)
    return polls


def test_every_plotted_and_tabled_number_is_the_snapshots(user):
    user.window.plots.smoothing.setValue(0)
    user.train(30)
    plots, curves = user.window.plots, user.snapshot.result_of(CurvesProbe)
    for chart, expected, scale in (
        (plots.loss, {"train": curves.train_loss, "test": curves.test_loss}, np.asarray),
        (plots.gradients, curves.gradient_norm, np.log10),
        (plots.updates, curves.update_ratio, np.log10),
    ):
        assert list(chart.legend.colours) == list(expected)
        for name, curve in expected.items():
            line = chart.lines[name].mean
            assert len(curve.steps)
            np.testing.assert_array_equal(line.getData(), (curve.steps, scale(curve.mean)))
            assert line.opts["pen"].color().name() == chart.legend.colours[name]
    assert list(plots.gradients.lines) == ["conv1", "conv2", "fc1", "fc2", "fc3"]

    assert len(user.snapshot.result_of(ParameterRowsProbe)) == 10
    table = user.window.inspector.table
    for row in user.snapshot.result_of(ParameterRowsProbe):
        shown = cells(table)[table.rows[row.spec.key]]
        assert float(shown[GRADIENT]) == pytest.approx(row.gradient_norm, rel=0.006)
        assert float(shown[UPDATE]) == pytest.approx(row.update_ratio, rel=0.06)


def test_two_backwards_double_the_gradient_and_zero_grad_clears_it(launch):
    user = launch("lenet-walkthrough")

    def gradient_after(*keys):
        user.press(*keys)
        user.settle()
        return cells(user.window.inspector.table)[0][GRADIENT]

    once = float(gradient_after("F7", "F8"))
    assert float(gradient_after("F8")) == pytest.approx(2 * once, rel=0.01)
    assert gradient_after("F6") == "–"


def test_the_values_under_a_resting_pointer_follow_training(user):
    table, detail = user.window.inspector.table, user.window.inspector.detail
    click_cell(user, table, 9)
    user.train(1)
    cell = tuple(
        np.argwhere(user.snapshot.result_of(ParameterDetailProbe).views["weight"].image.index == 7)[
            0
        ].tolist()
    )
    place = detail.gradient_column.map.cells.cell_rect(cell).center().toPoint()
    user.hover(detail.gradient_column.map.mapToGlobal(place))

    def read():
        assert detail.readout.text() == "fc3.bias[7]"
        views = user.snapshot.result_of(ParameterDetailProbe).views
        expected = [view.image.values[cell] for view in views.values()]
        shown = [
            float(c.value.text())
            for c in (detail.weight_column, detail.gradient_column, detail.update_column)
        ]
        assert shown == pytest.approx(expected, rel=1e-4)
        return shown

    before = read()
    user.train(5)
    assert all(old != new for old, new in zip(before, read(), strict=True))


def test_a_picture_that_leaves_values_out_says_so(user):
    note = user.window.inspector.detail.note
    user.click(user.card("fc1"))
    user.settle()
    assert note.text() == "step 0"
    user.fill("Output features", 1000)
    user.settle()
    assert "values drawn" in note.text()


def test_nodes_show_their_outputs_and_the_last_two_show_the_verdict(user):
    user.train(1)
    sample, scores = user.snapshot.result_of(ThumbnailsProbe), user.snapshot.scores
    assert all(item.thumbnail.content for item in user.window.canvas.graph.nodes.values())
    assert user.item("fc3").thumbnail.content.values == tuple(sample.result)
    assert user.item("loss").thumbnail.content.caption == f"test {scores.accuracy:.1%}"
    assert user.item("relu1").thumbnail.gradient is None
    layers = ("conv1", "conv2", "fc1", "fc2", "fc3")
    assert max(user.item(name).thumbnail.gradient for name in layers) == 1


def test_changing_the_rate_keeps_the_run_and_takes_effect_without_enter(user):
    user.train(10)
    before = user.snapshot
    user.fill("Learning rate", 0, enter=False)
    user.train(3)
    after = user.snapshot
    assert after.step > before.step
    assert after.result_of(CurvesProbe).train_loss.steps[0] < before.step
    np.testing.assert_array_equal(
        after.result_of(ParameterDetailProbe).views["weight"].image.values,
        before.result_of(ParameterDetailProbe).views["weight"].image.values,
    )


def test_training_again_after_an_edit_draws_new_curves_from_the_same_worker(user):
    user.train(5)
    pid, step = user.window.worker.pid, user.snapshot.step
    user.click(user.card("fc2"))
    user.fill("Output features", 32)
    user.fill("Name", "hidden")
    user.train(20)
    assert user.window.plots.gradients.lines["hidden"].mean.getData()[0][-1] > step
    assert user.snapshot.result_of(ParameterDetailProbe).spec.shape == (32, 120)
    assert user.window.worker.pid == pid


def test_a_run_waits_while_the_graph_is_broken_and_then_goes_on(user):
    user.press("F5")
    user.wait_until(lambda: user.snapshot.step)
    user.click(user.card("loss"))
    user.press("Del")
    user.settle()
    assert user.window.status.progress.text().startswith("Waiting")
    step = user.snapshot.step
    user.press("Ctrl+Z")
    user.wait_until(lambda: user.snapshot.step > step + 5)


def test_reset_goes_back_to_the_starting_weights_and_empty_plots(user):
    user.settle()
    start = user.snapshot.result_of(ParameterDetailProbe).views["weight"].image.values
    user.train(3)
    user.click_button("Reset")
    user.wait_until(lambda: user.snapshot.step == 0)
    np.testing.assert_array_equal(
        user.snapshot.result_of(ParameterDetailProbe).views["weight"].image.values, start
    )
    assert not len(user.window.plots.loss.lines["train"].mean.getData()[0])


def test_a_paused_window_asks_for_nothing(user, monkeypatch, qtbot):
    user.train(1)
    polls = record_polls(user, monkeypatch)
    # An autosave follows a pause by up to a second. This makes sure that one falls in the wait.
    user.window.files.about_to_save.emit()
    qtbot.wait(200)
    assert not polls


def test_hidden_views_are_not_asked_for(user, monkeypatch):
    polls = record_polls(user, monkeypatch)
    user.settle()
    assert polls[-1] == {
        CurvesProbe,
        RunOverlaysProbe,
        ParameterDetailProbe,
        ParameterRowsProbe,
        ThumbnailsProbe,
        BatchLossProbe,
        GradientFlowProbe,
        EventsProbe,
        ManualPhaseProbe,
    }
    user.press("Ctrl+2")
    user.press("Ctrl+4")
    user.settle()
    assert polls[-1] == {
        ParameterRowsProbe,
        ThumbnailsProbe,
        BatchLossProbe,
        GradientFlowProbe,
        EventsProbe,
        ManualPhaseProbe,
    }


def test_a_run_that_diverges_pauses_says_why_and_still_draws(launch):
    user = launch("lenet-walkthrough")
    user.fill("Learning rate", 1000)
    user.press("F5")
    assert "rate" in user.answer("OK").lower()
    user.settle()
    assert user.window.status.progress.text().startswith("Paused")
    user.window.grab()
