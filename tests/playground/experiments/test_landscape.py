"""The loss landscape, the race across it, and sharpness."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from playground import layers as L
from playground.api.project import Project
from playground.data import OneExample, Plane
from playground.experiments.landscape import flat_weights, plane_through
from playground.model.document import Document, TrainingSettings
from playground.model.named_settings import with_settings
from playground.model.optimizers import SGD
from playground.model.planning.planner import make_plan
from playground.probes.experiments import LandscapeProbe
from playground.project import examples
from playground.training.diagnostics.sharpness import SHARPNESS, sharpness, stability_limit
from playground.training.metrics.history import Pin
from playground.training.work import run_to_end
from playground.worker.server import Server
from tests.playground.documents import chain
from tests.playground.local_worker import LocalWorker
from tests.playground.pytorch_reference import to_torch, torch_net, trained

TWO = with_settings(examples.load("loss-landscape"), {"training.epochs": 30})
START = [-1.6, 2.2]


@pytest.fixture(autouse=True)
def coarse(monkeypatch):
    monkeypatch.setattr("playground.experiments.landscape._GRID_SIZES", (3, 5))


def mapped(project, race=False):
    run_to_end(project.map_landscape(race=race))
    return project.landscape


def grid(landscape):
    return np.meshgrid(*(np.linspace(low, high, 5) for low, high in landscape.bounds))


def small(*layers):
    graph = chain(L.Input(), L.Linear(4), *layers, L.Linear(2), L.CrossEntropyLoss())
    return Document(graph, data=Plane("circle", size=90), training=TrainingSettings(16))


def torch_loss(trainer):
    """The loss on the whole training set, as a function of all the weights in one row."""
    net, batch = torch_net(trainer).double().train(), trainer.data.train()
    x, y = to_torch(batch["x"], batch["y"])
    shapes = {name: weight.shape for name, weight in net.named_parameters()}

    def loss(row):
        parts = row.split([shape.numel() for shape in shapes.values()])
        weights = {k: part.view(shapes[k]) for k, part in zip(shapes, parts, strict=True)}
        return torch.nn.functional.cross_entropy(
            torch.func.functional_call(net, weights, x.double()), y
        )

    return loss


def test_two_parameters_give_the_exact_surface():
    landscape = mapped(Project.new(TWO))
    first, second = grid(landscape)
    np.testing.assert_allclose(landscape.losses, (second * np.tanh(first) - 1) ** 2, 1e-4, 1e-6)


def test_racers_take_pytorchs_steps_from_the_same_start():
    landscape, optim = mapped(Project.new(TWO), race=True), torch.optim
    makers = {"SGD": optim.SGD, "Momentum": lambda x, lr: optim.SGD(x, lr, momentum=0.9)}
    makers |= {"Adagrad": optim.Adagrad, "RMSprop": optim.RMSprop, "Adam": optim.Adam}
    assert list(landscape.racers) == list(makers)
    for name, make in makers.items():
        w, expected = torch.tensor(START, requires_grad=True), [START]
        optimizer = make([w], TWO.optimizer.lr)
        for _ in range(30):
            optimizer.zero_grad()
            ((w[1] * w[0].tanh() - 1) ** 2).backward()
            optimizer.step()
            expected.append(w.tolist())
        np.testing.assert_allclose(landscape.racers[name].points, expected, atol=1e-4)


def test_a_racer_that_blows_up_does_not_take_the_view_with_it():
    landscape = mapped(Project.new(with_settings(TWO, {"optimizer.lr": 1e4})), race=True)
    assert not np.isfinite(landscape.racers["SGD"].points).all()
    assert np.isfinite(landscape.bounds).all()
    assert np.isfinite(landscape.losses).any()


def test_a_larger_network_gets_the_loss_on_the_plane_through_its_last_weights():
    (project := Project.new(small(L.BatchNorm1d(), L.Tanh()))).train(20)
    before = project.session.trainer.state()
    landscape, trainer = mapped(project), project.session.trainer
    np.testing.assert_equal(vars(trainer.state()), vars(before))
    loss, plane = torch_loss(trainer), landscape.plane
    points = np.stack(grid(landscape), -1).reshape(-1, 2)
    rows = torch.tensor(flat_weights(trainer) + points @ plane.directions)
    np.testing.assert_allclose(landscape.losses.ravel(), [loss(x).item() for x in rows], 1e-4)
    path = [flat_weights(trained(trainer.plan.document, step)) for step in range(21)]
    np.testing.assert_allclose(
        landscape.path.points, (path - path[-1]) @ plane.directions.T, atol=1e-6
    )


def test_the_plane_has_the_paths_first_two_principal_directions():
    path = np.random.default_rng(0).normal(size=(9, 40)).cumsum(0).astype(np.float32)
    _, sizes, directions = np.linalg.svd(path - path[-1])
    plane = plane_through(path)
    np.testing.assert_allclose(abs(plane.directions @ directions[:2].T), np.eye(2), atol=1e-4)
    assert plane.explained == pytest.approx((sizes[:2] ** 2).sum() / (sizes**2).sum(), 1e-4)
    for short in (path[:1], path[:2]):
        found = plane_through(short).directions
        np.testing.assert_allclose(found @ found.T, np.eye(2), atol=1e-5)


def test_the_path_begins_at_the_last_change_of_the_weights():
    (project := Project.new(TWO)).train(5)
    project.set_weight(Pin("2.weight", (0, 0)), 0.5)
    project.train(3)
    landscape = mapped(project, race=True)
    assert landscape.path.steps.tolist() == [5, 6, 7, 8]
    np.testing.assert_equal(landscape.racers["SGD"].points[:4], landscape.path.points)
    assert landscape.path.points[0, 0] == 0.5


def test_a_long_run_is_drawn_from_its_checkpoints(monkeypatch):
    monkeypatch.setattr("playground.training.replay.run._SECONDS_APART", 0)
    monkeypatch.setattr("playground.training.replay.run._MAX_TIME_FRACTION", np.inf)
    (project := Project.new(small(L.Tanh()))).train(20)
    replayed = mapped(project).path
    project.session.run.seconds = 1000
    monkeypatch.setattr("playground.training.trainer.Trainer.step", pytest.fail)
    np.testing.assert_equal(vars(mapped(project).path), vars(replayed))


def test_the_worker_keeps_a_watched_landscape_up_to_date_and_marks_the_timelines_step():
    worker, probe = LocalWorker(TWO), LandscapeProbe()

    def report():
        worker.poll(probe)
        worker.finish()
        return worker.poll(probe).snapshot.results[probe].value

    assert report().point.tolist() == pytest.approx(START)
    worker.train(6)
    worker.send(Project.seek, 2)
    worker.finish()
    rewound = report()
    assert (rewound.path.steps.tolist(), rewound.step) == (list(range(7)), 2)
    assert rewound.point.tolist() == flat_weights(trained(TWO, 2)).tolist()
    worker.call(Server.new, with_settings(TWO, {"fc1.frozen": True}))
    assert "at least two parameters" in report().problem


def test_mapping_stops_when_the_run_changes_under_it():
    work = (project := Project.new(TWO)).map_landscape()
    next(work)
    project.train(1)
    assert (list(work), project.landscape.losses) == ([], None)


@pytest.mark.parametrize("steps", [0, 60])
@pytest.mark.parametrize("layers", [[L.Tanh()], [L.ReLU()], [L.BatchNorm1d(), L.GELU()]])
def test_sharpness_is_the_largest_eigenvalue_of_the_dense_hessian(layers, steps):
    trainer = trained(small(*layers), steps)
    weights = torch.tensor(flat_weights(trainer), dtype=torch.float64)
    expected = torch.linalg.eigvalsh(
        torch.autograd.functional.hessian(torch_loss(trainer), weights)
    )
    assert sharpness(trainer.runtime, trainer.data.train()) == pytest.approx(
        expected[-1].item(), 1e-3
    )


@pytest.mark.parametrize(("expression", "expected"), [("x * x * target", 1), ("x * target", 0)])
def test_sharpness_is_not_a_larger_negative_eigenvalue_and_a_plane_has_none(expression, expected):
    # The loss is (w₁² − 9 w₂²) / 2, or (w₁ − 9 w₂) / 2.
    graph = chain(L.Input(), L.Linear(2, bias=False), L.FormulaLoss(expression))
    trainer = trained(Document(graph, data=OneExample("1", "1, -9")), 0)
    assert sharpness(trainer.runtime, trainer.data.train()) == pytest.approx(expected, abs=1e-4)


def test_turning_sharpness_on_adds_a_curve_and_changes_nothing_else():
    document = small(L.BatchNorm1d(), L.Dropout(), L.Tanh())
    (project := Project.new(document)).train(10)
    project.edit(with_settings(document, {"training.sharpness": True}))
    project.train(20)
    trainer = project.session.trainer
    assert trainer.monitor.history[SHARPNESS].table[:, 0].tolist() == [20, 30]
    assert project.session.run.log.events == ()
    np.testing.assert_equal(trainer.runtime.weights(), trained(document, 30).runtime.weights())


@pytest.mark.parametrize("optimizer", [SGD(0.1, 0), SGD(0.1, 0.5), SGD(0.1, 0.5, nesterov=True)])
def test_a_quadratic_is_stable_just_under_the_limit_and_not_just_over(optimizer):
    def distance_after_training(curvature):
        w = torch.ones(1, requires_grad=True)
        sgd = torch.optim.SGD([w], 0.1, optimizer.momentum, nesterov=optimizer.nesterov)
        for _ in range(200):
            w.grad = curvature * w.detach()
            sgd.step()
        return abs(w.item())

    limit = stability_limit(make_plan(replace(TWO, optimizer=optimizer)), 0)
    assert distance_after_training(0.98 * limit) < 0.1 < 10 < distance_after_training(1.02 * limit)
