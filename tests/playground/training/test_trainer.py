"""The training step against PyTorch, and what edits do to a trainer."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

from playground.data import AddingTask, Mnist, RandomImage
from playground.errors import UserError
from playground.layers import Linear, ReLU
from playground.model import edits
from playground.model.document import Document, Port, TrainingSettings
from playground.model.optimizers import SGD
from playground.model.planning.planner import make_plan
from playground.probes.curves import CurvesProbe
from playground.probes.parameters import ParameterDetailProbe, ParameterRowsProbe
from playground.probes.sample import ThumbnailsProbe
from playground.project import examples
from playground.training import batches, live_edits
from playground.training.metrics import history
from playground.training.state import Position
from playground.training.trainer import Trainer
from tests.playground.probing import all_probe_results, probe_result


def trained(steps, example="lenet-walkthrough", **changes):
    trainer = Trainer(replace(examples.load(example), **changes))
    for _ in range(steps):
        trainer.step()
    return trainer


def node(trainer, name):
    return next(x for x in trainer.plan.document.graph.nodes if x.name == name)


def edit(trainer, change, *args):
    document = trainer.plan.document
    live_edits.set_document(trainer, replace(document, graph=change(document.graph, *args)))


def are_equal(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


def in_pytorch(trainer):
    net = torch.nn.Sequential()
    for planned in trainer.plan.top_level_nodes:
        layer = getattr(torch.nn, planned.call.name)(*planned.call.args, **planned.call.kwargs)
        net.add_module(planned.attribute, layer)
    net.load_state_dict(
        {name: torch.tensor(array) for name, array in trainer.runtime.weights().items()}
    )
    return net


def test_every_number_shown_equals_pytorchs():
    trainer = trained(0, "lenet-fashion")
    net = in_pytorch(trainer)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.02, momentum=0.9)
    for _ in range(3):
        x, y = trainer.data.batch_at(trainer.position, trainer.plan.document.training).values()
        before = {name: p.detach().clone() for name, p in net.named_parameters()}
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            net(torch.tensor(x.numpy())), torch.tensor(y.numpy())
        )
        loss.backward()
        optimizer.step()
        trainer.step()
    scores, curves, rows = (
        trainer.evaluator.evaluate(),
        probe_result(trainer, CurvesProbe(500)),
        probe_result(trainer, ParameterRowsProbe()),
    )
    now = {name: p.detach() for name, p in net.named_parameters()}
    grads = {name: p.grad for name, p in net.named_parameters()}
    updates = {name: now[name] - before[name] for name in now}

    def norm(table, prefix):
        return torch.cat([v.flatten() for k, v in table.items() if k.startswith(prefix)]).norm()

    def close(value):
        return pytest.approx(value.item(), rel=1e-3)

    assert trainer.monitor.loss == curves.train_loss.mean[-1] == close(loss)
    assert [row.spec.name for row in rows] == list(now)
    for row in rows:
        assert row.gradient_norm == close(norm(grads, row.spec.name))
        assert row.update_ratio == close(norm(updates, row.spec.name) / norm(before, row.spec.name))
    assert list(curves.gradient_norm) == ["conv1", "conv2", "fc1", "fc2", "fc3"]
    for layer, curve in curves.gradient_norm.items():
        assert curve.mean[-1] == close(norm(grads, layer))
        ratio = norm(updates, layer) / norm(before, layer)
        assert curves.update_ratio[layer].mean[-1] == close(ratio)
    detail = probe_result(trainer, ParameterDetailProbe("2.weight"))
    for view, table in zip(detail.views.values(), (now, grads, updates), strict=True):
        cells = view.image.index >= 0
        expected = table["conv1.weight"].flatten()[view.image.index[cells]]
        np.testing.assert_allclose(view.image.values[cells], expected, rtol=1e-3, atol=1e-7)
    outputs = net(torch.tensor(trainer.data.test()["x"].numpy())).detach()
    labels = torch.tensor(trainer.data.test()["y"].numpy())
    assert scores.loss == close(torch.nn.functional.cross_entropy(outputs, labels))
    assert scores.loss == curves.test_loss.mean[-1]
    assert scores.accuracy == pytest.approx((outputs.argmax(1) == labels).numpy().mean(), abs=2e-3)
    np.testing.assert_allclose(
        probe_result(trainer, ThumbnailsProbe()).result, outputs[0].softmax(0), rtol=1e-4
    )


def test_phases_run_alone_equal_whole_steps():
    by_hand = trained(0)
    for phase in ("zero_grad", "forward", "backward", "update") * 2:
        getattr(by_hand, phase)()
    whole = trained(2)
    assert are_equal(by_hand.runtime.weights(), whole.runtime.weights())
    assert are_equal(by_hand.state().history, whole.state().history)


def test_two_backwards_accumulate_until_zero_grad():
    trainer = trained(0)
    trainer.backward()
    once = trainer.state().gradients
    trainer.backward()
    assert are_equal(trainer.state().gradients, {key: 2 * grad for key, grad in once.items()})
    assert len(once) == 10
    trainer.zero_grad()
    assert trainer.state().gradients == {}
    with pytest.raises(UserError, match="Run Backward first"):
        trainer.update()


@pytest.mark.slow
def test_probing_and_resuming_change_nothing():
    watched = trained(0, "lenet-mnist")
    for _ in range(6):
        watched.step()
        watched.evaluator.evaluate()
        all_probe_results(watched)
        watched = Trainer(watched.plan.document, watched.state())
    unwatched = trained(6, "lenet-mnist").state()
    for table in ("weights", "gradients", "updates", "optimizer", "history"):
        assert are_equal(getattr(watched.state(), table), getattr(unwatched, table)), table


def test_changing_the_learning_rate_keeps_the_run_and_takes_effect():
    trainer = trained(3, optimizer=SGD(0.001, 0.5))
    before = trainer.state()
    live_edits.set_document(trainer, replace(trainer.plan.document, optimizer=SGD(0, 0.5)))
    assert are_equal(trainer.state().optimizer, before.optimizer)
    trainer.step()
    assert are_equal(trainer.state().weights, before.weights)
    assert len(trainer.monitor.history[history.TRAIN_LOSS].table) == 4


def test_an_edit_keeps_what_fits_and_undoing_it_restores_the_rest():
    trainer = trained(3)
    document, before = trainer.plan.document, trainer.runtime.weights()
    edit(trainer, edits.set_layer, node(trainer, "fc2").id, Linear(50))
    edit(trainer, edits.rename, node(trainer, "fc1").id, "hidden")
    assert np.array_equal(trainer.runtime.weights()["hidden.weight"], before["fc1.weight"])
    assert trainer.runtime.weights()["fc2.weight"].shape == (50, 120)
    live_edits.set_document(trainer, document)
    assert are_equal(trainer.runtime.weights(), before)


def test_an_unfinished_graph_waits_and_loses_nothing_even_if_it_is_stored():
    trainer = trained(3)
    document, before = trainer.plan.document, trainer.runtime.weights()
    edit(trainer, edits.remove, [node(trainer, "pool1").id])
    with pytest.raises(UserError, match="conv2 has no input"):
        trainer.step()
    assert probe_result(trainer, ThumbnailsProbe()) is None
    trainer = Trainer(trainer.plan.document, trainer.state())
    live_edits.set_document(trainer, document)
    assert are_equal(trainer.runtime.weights(), before)


def test_initial_weights_depend_on_the_seed_and_the_node_alone():
    trainer = trained(0)
    before, loss, last = (
        trainer.runtime.weights(),
        node(trainer, "loss").id,
        node(trainer, "fc3").id,
    )
    graph = edits.add(trainer.plan.document.graph, ReLU())
    graph = edits.connect(graph, Port(last, "output"), Port(graph.nodes[-1].id, "input"))
    graph = edits.connect(graph, Port(graph.nodes[-1].id, "output"), Port(loss, "input"))
    assert are_equal(trained(0, graph=graph).runtime.weights(), before)
    live_edits.set_document(
        trainer, replace(trainer.plan.document, training=TrainingSettings(1, seed=7))
    )
    assert not np.array_equal(trainer.runtime.weights()["fc1.weight"], before["fc1.weight"])


def test_restoring_no_state_returns_to_the_start():
    trainer = trained(3)
    trainer.restore()
    assert are_equal(trainer.runtime.weights(), trained(0).runtime.weights())
    assert (trainer.position, trainer.state().history) == (Position(), {})


def test_a_dropped_trainer_is_freed_without_the_garbage_collector(no_collector):
    trainer = trained(2)
    trainer.evaluator.evaluate()
    runtime = weakref.ref(trainer.runtime)
    del trainer
    assert runtime() is None


def test_divergence_stops_training_and_says_why():
    with pytest.raises(UserError, match=r"diverged.*lower learning rate"):
        trained(50, optimizer=SGD(1000, 0))


def test_a_blow_up_between_scheduled_steps_reaches_the_layers_curves():
    trainer = trained(100)
    live_edits.set_document(trainer, replace(trainer.plan.document, optimizer=SGD(100, 0)))
    trainer.step()
    trainer.step()
    assert trainer.monitor.loss > 100
    rows = trainer.monitor.history[
        history.layer_key(history.GRADIENT, trainer.plan.parameters[-1].path)
    ].table
    assert rows[-2:, 0].tolist() == [100, 102]


def test_other_data_of_the_same_shape_keeps_the_weights():
    trainer = trained(2, "lenet-fashion")
    before = trainer.runtime.weights()
    trainer.context.position = Position(2, 0, 5000)
    live_edits.set_document(trainer, replace(trainer.plan.document, data=Mnist()))
    assert are_equal(trainer.runtime.weights(), before)
    trainer.step()
    assert trainer.position == Position(3, 1, 64)
    live_edits.set_document(trainer, replace(trainer.plan.document, data=RandomImage()))
    assert trainer.plan.program is None


@pytest.mark.parametrize(
    ("count", "size", "expected"),
    [(33, 16, [16, 17]), (34, 16, [16, 16, 2]), (3, 1, [1, 1, 1]), (1, 64, [1]), (4, 2, [2, 2])],
)
def test_an_epoch_covers_every_sample_and_leaves_none_alone(count, size, expected):
    training, position, sizes = TrainingSettings(batch_size=size), Position(), []
    while position.epoch == 0:
        start, position = position.offset, batches.next_position(position, training, count)
        sizes.append((position.offset or count) - start)
    assert sizes == expected
    plan = make_plan(Document(data=AddingTask(size=count), training=training))
    assert plan.steps_per_epoch == len(expected)
