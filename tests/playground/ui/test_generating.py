"""The views of networks that generate, or that have several inputs, outputs or losses."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest

from playground import layers as L
from playground.explain.gradient_check import CheckVerdict
from playground.project import examples, save_project
from playground.training.records import Phase
from playground.training.replay.log import SavedRun
from playground.ui.panels.output.points import PointsView
from tests.playground import generators
from tests.playground.documents import id_of
from tests.playground.pytorch_reference import trained
from tests.playground.ui.panels import cells, command, rest, select, start, train_to
from tests.playground.ui.test_debugger import press
from tests.playground.ui.test_docks import clipped
from tests.playground.ui.test_views import global_position, visit_all_views


def shown(user, view):
    """Wait for the result of a view's present probe."""
    user.settle()
    user.wait_until(lambda: view.watch.probe in user.snapshot.results and view.result is not None)
    return view.result


def sections(output):
    names = "scores", "losses", "drawing", "row", "generation", "sample_files", "files"
    return {name for name in names if getattr(output, name).isVisible()}


@pytest.mark.parametrize(
    ("example", "headings", "expected"),
    [
        ("vae", ["Latent plane", "Decoded grid"], "losses scores drawing sample_files files"),
        ("gan", ["Generated points"], "losses sample_files"),
        ("diffusion", ["Denoising"], "losses sample_files"),
        ("siamese", ["Test samples"], "scores files"),
        ("seq2seq-sort", ["Greedy decoding"], "scores files"),
        ("unet-shapes", ["Masks"], "scores drawing files"),
    ],
)
def test_an_example_opens_on_its_point_and_offers_only_what_applies(
    launch, example, headings, expected
):
    user = launch(example)
    user.window.resize(1366, 748)
    user.settle()
    output = user.window.output
    assert [view.heading() for view in output.showcase.views] == headings
    assert sections(output) == set(expected.split())
    for view in output.showcase.views:
        shown(user, view)
        assert view.visibleRegion().boundingRect() == view.rect()
    assert clipped(user.window) == []


def test_a_plain_network_has_none_of_it(launch):
    user = launch("vit-fashion")
    user.settle()
    assert user.window.inspector.isVisible()
    press(user, "Ctrl+8")
    assert sections(user.window.output) == {"scores", "drawing", "files"}
    assert not (user.window.output.showcase.isVisible() or user.window.plots.losses.isVisible())


@pytest.mark.parametrize("example", generators.EXAMPLES)
def test_every_view_works_with_any_node_and_stepping_explains(launch, example):
    user = launch(example)
    user.train(1)
    user.window.docks[user.window.inspector].bring_forward()
    results = visit_all_views(user, [node.name for node in user.graph.nodes])
    assert {"Activations", "Projection"} <= set(results)
    assert ("Worst mistakes" in results) == (example not in ("gan", "diffusion"))
    view = user.window.step.tensors
    for _ in range(3):
        press(user, "F10")
        user.click(global_position(view, view.tiles(shown(user, view))[-1][3].area.center()))
        rest(user)
        assert user.window.explain.explanation.value is not None


@pytest.mark.parametrize(
    ("document", "titles"),
    [
        (generators.image_gan(), {"Samples"}),
        (generators.image_diffusion(10), {"Samples"}),
        (generators.point_autoencoder(1), {"Latent plane", "Generated points"}),
        (generators.point_gan(L.MSELoss(), latent=["noise"]), {"Latent plane", "Generated points"}),
    ],
)
def test_other_generators_get_the_views_that_suit_them(launch, document, titles):
    user = launch("gan")
    user.settle()
    start(user, document)
    user.train(1)
    assert {view.title for view in user.window.output.showcase.views} == titles
    assert titles <= set(visit_all_views(user))


@pytest.mark.parametrize("example", ["vae", "gan", "diffusion", "seq2seq-sort"])
@pytest.mark.parametrize("value", [1e8, np.nan])
def test_extreme_and_non_finite_weights_are_drawn(launch, tmp_path, example, value):
    document = examples.load(example)
    state = trained(document, 1).state()
    state = replace(state, weights={k: np.full_like(x, value) for k, x in state.weights.items()})
    save_project(tmp_path / "odd.playground", SavedRun(document, state))
    user = launch(str(tmp_path / "odd.playground"))
    user.wait_until(lambda: user.window.output.showcase.views)
    for view in user.window.output.showcase.views:
        result = shown(user, view)
        view.grab()
        view.describe(result, view.plot_rect.center())
        assert view.csv_columns(result)
        if np.isnan(value) and example in ("vae", "seq2seq-sort"):
            assert view.key.content.endswith("not finite")


def test_the_decoded_sample_follows_a_drag_the_keys_and_the_grid(launch):
    user = launch("vae")
    views = user.window.output.showcase.sampler
    plane, seen = views.latent, set()
    axes = plane.axes(shown(user, plane))
    plane.decoded_changed.connect(lambda sample: seen.add(sample.point))
    begin, end = (global_position(plane, QPointF(axes.x(x), axes.y(1))) for x in (-2, 2))
    with user.dragging(begin, end):
        x = begin.x()
        while len(seen) < 4:  # The pointer never rests, and yet samples arrive.
            x = x + 1 if x < end.x() else begin.x()
            user.hover(QPoint(x, begin.y()))
            QTest.qWait(1)
    assert plane.point == pytest.approx((2, 1), abs=0.05)
    x, y = plane.point
    user.press("Left", "Shift+Down")
    user.wait_until(lambda: plane.decoded.value.point == pytest.approx((x - 0.1, y - 0.5)))
    sheet = shown(user, views.grid)
    user.click(global_position(views.grid, views.grid.area(sheet).topLeft() + QPointF(5, 5)))
    user.wait_until(lambda: plane.decoded.value.point == (-2, 2))
    np.testing.assert_allclose(plane.decoded.value.preview.image, sheet.rows[0][0].image, atol=1)


def test_two_values_of_a_wide_latent_are_chosen(launch):
    user = launch("gan")
    user.settle()
    start(user, generators.point_autoencoder(4))
    plane = user.window.output.showcase.sampler.latent
    before = shown(user, plane).points
    user.fill("Horizontal latent value", 1)
    assert shown(user, plane).points.tolist() == before[:, ::-1].tolist()
    user.fill("Vertical latent value", 3)
    assert shown(user, plane).axes == (1, 3)


def test_rewinding_shows_the_samples_of_that_step_and_stepping_keeps_them(launch):
    user = launch("gan")
    view = user.window.output.showcase.sampler.points
    train_to(user, 5)
    early = shown(user, view).stages
    train_to(user, 30)
    assert not np.allclose(shown(user, view).stages, early)
    user.window.run.seek(5)
    rest(user)
    assert shown(user, view).stages.tolist() == early.tolist()
    press(user, "F10")
    press(user, "Ctrl+8")
    assert shown(user, view).stages.tolist() == early.tolist()


def test_the_slider_goes_through_the_levels_of_noise(launch):
    user = launch("diffusion")
    view = user.window.output.showcase.sampler.paths
    result = shown(user, view)
    assert (view.level.text(), view.stage(result)) == ("noise level 0", 50)
    view.slider.setFocus()
    user.press("Left", "Left")
    assert (view.level.text(), view.stage(result)) == ("noise level 2", 48)
    assert view.csv_columns(result)["x (x axis)"][500:] == result.stages[48, :, 0].tolist()


def test_a_typed_sequence_is_decoded_beside_its_answer(launch):
    user = launch("seq2seq-sort")
    view = user.window.output.showcase.decoding
    shown(user, view)
    user.fill("Sequence to decode", "314", enter=False)
    assert (view.problem.text(), shown(user, view).index) == (
        "The network takes 8 tokens, not 3.",
        0,
    )
    user.type("15926")
    columns = view.csv_columns(shown(user, view))
    assert "".join(columns["answer"]) == "11234569" and not view.problem.isVisible()
    mistakes = sum(a != b for a, b in zip(columns["chosen"], "11234569", strict=True))
    assert view.key.content == f"{mistakes} mistakes"


@pytest.mark.parametrize(
    ("example", "name", "metric", "form"),
    [
        ("seq2seq-sort", "Exact match", "exact_match", ".1%"),
        ("unet-shapes", "Mean IoU", "mean_iou", ".3f"),
    ],
)
def test_a_metric_is_among_the_scores(launch, example, name, metric, form):
    user = launch(example)
    user.train(1)
    bar = user.window.output.scores.bars.bars[-1]
    assert (bar.name, bar.text) == (name, format(user.snapshot.scores.metrics[metric], form))


def test_each_loss_has_a_row_and_a_curve_also_beside_another_run(launch):
    user = launch("gan")
    plots = user.window.plots
    train_to(user, 20)
    bars = user.window.output.losses.bars.bars
    assert [x.name for x in bars] == [
        "Discriminator: real",
        "Discriminator: fake",
        "Generator: fool",
    ]
    fool = user.snapshot.scores.losses[(id_of(user.window.editor.document, "fool"),)]
    assert float(bars[2].text) == pytest.approx(fool, rel=1e-3)
    assert list(plots.losses.legend.colours) == ["real", "fake", "fool"]
    assert not (plots.loss.isVisible() or plots.losses.legend.is_compact)
    user.click(plots.test_losses)
    assert plots.losses.csv_columns()["mean"][-1] == pytest.approx(fool)
    command(user, "Branch Here")
    user.wait_until(lambda: "Run 1, fool" in plots.losses.lines)


def test_samples_are_saved_from_the_panel(launch, tmp_path):
    user = launch("gan")
    user.settle()
    section = user.window.output.sample_files
    user.fill("Number of samples", 7)
    section.format.select(".npz")
    user.click_button("Save…", within=section)
    user.give_path(tmp_path / "made.npz")
    user.wait_until(lambda: section.outcome.text().startswith("Wrote 7 samples to made.npz."))
    assert np.load(tmp_path / "made.npz")["x"].shape == (7, 2)


@pytest.mark.parametrize("output", [1, 2])
def test_a_click_on_a_further_output_explains_that_output(launch, output):
    user = launch("diffusion")
    user.settle()
    press(user, "Ctrl+3")
    select(user, "diffuse")
    view, panel = user.window.inspector.maps, user.window.explain
    view.output.select(output)
    view.output.activated.emit(output)
    values = shown(user, view).images[0].values
    user.click(global_position(view, QPointF(view.plot_rect.center().x() + 8, 8)))
    user.wait_until(lambda: panel.explanation)
    assert panel.explanation.subject.output == output
    assert panel.explanation.value == pytest.approx(values[0, -1])


def test_a_gradient_in_the_second_turn_is_explained_and_checked(launch):
    user = launch("gan")
    user.settle()
    select(user, "critic3")
    press(user, "Ctrl+Shift+B")
    form = user.window.breakpoints
    form.kind.select(Phase.BACKWARD)
    assert "critic3" in layers_of(form) and not {"samples", "noise", "one"} & layers_of(form)
    form.layer.select(user.window.context.selected_layer)
    user.click(form.add)
    user.press("F5")
    user.wait_until(lambda: user.snapshot.location.stop)
    view, panel = user.window.step.tensors, user.window.explain
    tiles = {tensor.title: cells for _, tensor, _, cells in view.tiles(shown(user, view))}
    assert user.window.step.node.text().endswith("turn of Generator")
    user.click(global_position(view, tiles["∂L/∂x"].cell_rect((0, 0)).center()))
    user.wait_until(lambda: panel.explanation)
    assert panel.explanation.value == pytest.approx(tiles["∂L/∂x"].tensor.values[0, 0])
    user.click(panel.check)
    user.wait_until(lambda: panel.gradient_check)
    assert panel.gradient_check.verdict is CheckVerdict.AGREES


def layers_of(form):
    return {form.layer.itemText(index) for index in range(form.layer.count())}


def test_the_suggested_learning_rate_reaches_every_objective(launch):
    user = launch("gan")
    user.settle()
    document = examples.load("gan")
    own = replace(document.objectives[1], optimizer=replace(document.optimizer, lr=0.5))
    start(user, replace(document, objectives=(document.objectives[0], own)))
    user.window.fixes.use_learning_rate(0.03)
    assert [x.optimizer.lr for x in user.window.editor.plan.program.objectives] == [0.03, 0.03]


def test_costs_count_tied_parameters_once(launch):
    user = launch("siamese")
    user.settle()
    press(user, "Ctrl+6")
    parameters = {row[0]: row[1] for row in cells(user.window.costs.table)}
    assert (parameters["tower"], parameters["tower2"]) == (
        user.window.costs.totals[0].text(),
        "tied",
    )


def test_each_of_eight_classes_has_a_brush(launch):
    user = launch("gan")
    user.settle()
    press(user, "Ctrl+9")
    points = user.window.findChild(PointsView)
    user.click_button("315°", within=points)
    assert points.plot.brush == 7 and clipped(user.window) == []
