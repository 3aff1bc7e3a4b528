"""Every quantity that a view draws, worked out again in PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from playground import layers as L
from playground.data import Plane
from playground.model.document import Document, TrainingSettings
from playground.model.optimizers import OPTIMIZERS
from playground.probes import curves, layer_statistics, parameters, plane, results, sample
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.metrics.statistics import QUANTILES
from playground.training.trainer import Trainer
from tests.playground.documents import chain, wire
from tests.playground.export.scripts import constructions, load_script
from tests.playground.looking import look
from tests.playground.twins import close, path_of, theirs, trained, twin, unfolded


@pytest.fixture(scope="module")
def forked():
    """fc1's output goes both through a ReLU and a Tanh, and around them."""
    layers = L.Linear(6), L.ReLU(), L.Linear(6), L.Tanh(), L.Add(), L.Linear(3)
    graph = chain(L.Input(), *layers, L.CrossEntropyLoss())
    graph = wire(graph, 2, 6, "second")
    trainer = trained(Document(graph, data=Plane("blobs", 0.6), training=TrainingSettings(16)), 5)
    trainer.runtime.net.fc1.bias.data[0] = -50
    trainer.runtime.net.fc2.bias.data[:2] = 9
    return trainer


def by_hand(trainer, x, y):
    """Every node's output by name, with its gradient; and the gradient of the skip alone."""
    net, found = twin(trainer), {"input": x.requires_grad_()}
    found["fc1"] = net.fc1(x)
    skip, main = found["fc1"].clone(), found["fc1"].clone()
    found["relu1"] = main.relu()
    found["fc2"] = net.fc2(found["relu1"])
    found["tanh1"] = found["fc2"].tanh()
    found["add1"] = found["tanh1"] + skip
    found["fc3"] = net.fc3(found["add1"])
    for each in (*found.values(), skip, main):
        each.retain_grad()
    F.cross_entropy(found["fc3"], y).backward()
    return found, skip.grad, main.grad


def surveyed(trainer):
    return by_hand(trainer, *theirs(*trainer.data.train_sample(trainer.plan.statistics_batch_size)))


def quantiles(values):
    return values.detach().flatten().quantile(torch.tensor(QUANTILES), interpolation="nearest")


def test_thumbnails_show_the_followed_samples_outputs_or_gradients(forked):
    found, *_ = by_hand(forked, *theirs(*forked.data.test([7])))
    outputs, gradients = (look(forked, sample.ThumbnailsProbe(7, each)) for each in (False, True))
    for name, value in found.items():
        close(unfolded(outputs.images[path_of(forked, name)]), value[0])
        close(unfolded(gradients.images[path_of(forked, name)]), value.grad[0])
    close(outputs.result, found["fc3"][0].softmax(0))


def test_each_wire_of_a_fork_carries_its_own_gradient(forked):
    (found, skip, main), flow = surveyed(forked), look(forked, layer_statistics.GradientFlowProbe())
    close(flow.wires[path_of(forked, "add1"), 1], skip.norm())
    close(flow.wires[path_of(forked, "relu1"), 0], main.norm())
    for name, value in found.items():
        close(flow.outputs[path_of(forked, name)], value.grad.norm())


def test_distributions_by_depth_and_idle_shares(forked):
    found, layers = (
        surveyed(forked)[0],
        {x.name: x for x in look(forked, layer_statistics.LayerProfilesProbe()).layers},
    )
    assert list(layers) == list(found)
    for name, value in found.items():
        for ours, values in (
            (layers[name].activations, value),
            (layers[name].gradients, value.grad),
        ):
            close(ours.quantiles, quantiles(values))
            close(ours.rms, values.square().mean().sqrt())
    assert layers["relu1"].dead == pytest.approx((found["relu1"] == 0).all(0).float().mean())
    slope = 1 - found["tanh1"].detach() ** 2
    assert layers["tanh1"].saturated == pytest.approx((slope < 0.0396).float().mean())
    assert min(layers["relu1"].dead, layers["tanh1"].saturated) > 0.15


def test_the_projection_is_the_first_two_principal_components(forked):
    x, y = theirs(*forked.data.test())
    rows = by_hand(forked, x, y)[0]["add1"].detach().double()
    left, singular, _ = torch.linalg.svd(rows - rows.mean(0), full_matrices=False)
    cloud = look(forked, layer_statistics.ProjectionProbe(path_of(forked, "add1")))
    close(np.abs(cloud.places), (left * singular)[:, :2].abs())
    close(cloud.explained_variance, (singular**2 / (singular**2).sum())[:2])
    assert cloud.values.tolist() == y.tolist()


def cell_centres(area, side):
    shares = (torch.arange(side) + 0.5) / side
    across, down = (a + shares * (b - a) for a, b in (area.x_range, area.y_range[::-1]))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)


def test_the_boundary_is_the_networks_answer_in_each_cell(forked):
    regions = look(forked, plane.BoundaryProbe(resolution=9))
    certainty, chosen = twin(forked)(cell_centres(regions.area, 9)).softmax(-1).max(-1)
    assert regions.values.tolist() == chosen.tolist()
    close(regions.confidence, certainty)
    close(regions.places[regions.samples >= 0], forked.data.test()[0].numpy())


@pytest.mark.parametrize("part", ["weight", "gradient"])
def test_neurons_on_two_columns_of_a_table_hold_the_others_at_their_mean(part):
    trainer = trained(examples.load("penguins"), 3)
    features = plane.inputs.features(trainer.plan)
    axes = tuple(list(plane.inputs.axes(trainer.plan))[i] for i in (3, 1))
    wiring, net = look(trainer, plane.NeuronsProbe(axes, part, 5)), twin(trainer)
    assert wiring.area.names == ("body_mass_g", "bill_depth_mm")
    x = torch.tensor(trainer.data.dataset.x_train).mean(0).repeat(5, 5, 1)
    for side, axis in enumerate(axes):
        x[..., axis] = (cell_centres(wiring.area, 5)[..., side] - features[axis].mean) / features[
            axis
        ].std
    close(wiring.layers[1].maps, net.fc1(x).relu().permute(2, 0, 1))
    close(wiring.layers[2].maps, net(x).permute(2, 0, 1))
    own = trainer.runtime.net.fc2.weight
    close(wiring.layers[2].connections, (own.grad if part == "gradient" else own.detach()).numpy())


def test_the_confusion_matrix_its_cells_and_the_worst_mistakes(forked):
    x, y = theirs(*forked.data.test())
    chances = twin(forked)(x).softmax(1).detach()
    chosen, tally, ours = (
        chances.argmax(1),
        look(forked, results.ConfusionProbe()),
        np.zeros((3, 3)),
    )
    ours[tally.truths, tally.choices] = tally.counts
    assert ours.tolist() == torch.bincount(3 * y + chosen, minlength=9).reshape(3, 3).tolist()
    given, wrong = chances[range(len(y)), y], chosen != y
    worst = [at for at in given.argsort().tolist() if wrong[at]][:5]
    mistakes = look(forked, results.MistakesProbe(5))
    assert ([x.index for x in mistakes.samples], mistakes.total) == (worst, wrong.sum())
    close([x.figure for x in mistakes.samples], given[worst])
    cell = y[worst[0]].item(), chosen[worst[0]].item()
    inside = ((y == cell[0]) & (chosen == cell[1])).nonzero().flatten().tolist()
    assert [
        x.index for x in look(forked, results.ConfusionCellProbe(*cell, 1000)).samples
    ] == inside


def test_predicted_against_actual_and_the_state_of_an_lstm():
    trainer = trained(examples.load("lstm-adding"), 2)
    (x, y), net = theirs(*trainer.data.test()), twin(trainer)
    (pairs,) = look(trainer, results.RegressionFitProbe()).values()
    close(pairs, torch.cat([y, net(x)], 1))
    states, one = (
        look(trainer, sample.RecurrentStatesProbe(path_of(trainer, "lstm1"), 4)),
        x[4:5].requires_grad_(),
    )
    close(unfolded(states["State"]), net.lstm1(one)[0][0])
    cells = [net.lstm1(one[:, : at + 1])[1][1][0, 0] for at in range(one.size(1))]
    close(unfolded(states["Cell"]), torch.stack(cells))
    F.mse_loss(net(one), y[4:5]).backward()
    close(unfolded(states["Gradient at the input"]), one.grad[0])


def test_attention_maps_predicted_sequences_and_the_saliency_of_tokens():
    trainer = trained(examples.load("transformer-reverse"), 10)
    (x, y), net, entering = theirs(*trainer.data.test([2])), twin(trainer).train(), {}
    net.encoder1.register_forward_pre_hook(lambda _, inputs: entering.update(x=inputs[0]))
    output, h = net(x), entering["x"]
    maps = look(trainer, sample.AttentionProbe(path_of(trainer, "encoder1"), 2)).heads["self_attn"]
    expected = net.encoder1.self_attn(h, h, h, average_attn_weights=False)[1][0]
    close([each.values for each in maps.images], expected)
    (case,) = look(trainer, results.FirstSamplesProbe(1, 2)).samples
    assert case.predicted == tuple(map(str, output[0].argmax(1).tolist()))
    assert case.actual == tuple(map(str, y[0].tolist()))
    (gradient,) = torch.autograd.grad(output[0, -1].max(), h)
    close(look(trainer, sample.SaliencyProbe(2)).magnitudes, gradient[0].norm(dim=1))


def test_feature_maps_and_the_saliency_of_pixels():
    trainer = trained(examples.load("lenet-fashion"), 2)
    x, net = theirs(*trainer.data.test([5]))[0].requires_grad_(), twin(trainer)
    maps = look(trainer, sample.FeatureMapsProbe(path_of(trainer, "conv1"), 5, first=2))
    close([each.values for each in maps.images], net.conv1(x)[0, 2:])
    net(x).max().backward()
    close(look(trainer, sample.SaliencyProbe(5)).magnitudes, x.grad[0, 0].abs())


def test_a_reconstruction_is_the_networks_output_in_the_images_own_shades():
    trainer = trained(examples.load("autoencoder"), 2)
    x, data = theirs(*trainer.data.test([0]))[0], trainer.plan.data
    (case,), output = look(trainer, results.FirstSamplesProbe(1)).samples, twin(trainer)(x).detach()
    shades = (output[0, 0] * data.std + data.mean).clamp(0, 255)
    np.testing.assert_allclose(case.reconstruction.image[..., 0], shades, atol=0.51)
    close(case.score, F.mse_loss(output, x).sqrt())


@pytest.mark.parametrize("kind", OPTIMIZERS.values())
def test_pins_numbers_histograms_and_spreads_follow_pytorchs_optimizer(kind):
    trainer = Trainer(replace(examples.load("circle"), optimizer=kind()))
    script, net = load_script(trainer, torch)
    criterion, optimizer = constructions(script, net)
    pin, weight, trail = Pin("2.weight", (3, 1)), net.fc1.weight, []
    trainer.monitor.history.set_pins([pin])
    for _ in range(10):
        x, y = theirs(*trainer.data.batch_at(trainer.position, trainer.plan.document.training))
        before = weight.detach().clone()
        optimizer.zero_grad()
        criterion(net(x), y).backward()
        optimizer.step()
        trainer.step()
        trail.append(torch.stack([weight, weight.grad, weight - before]).detach())
    trail, pinned = torch.stack(trail), look(trainer, curves.PinnedProbe(50))[pin]
    for at, part in enumerate(("weight", "gradient", "update")):
        close((pinned.value, pinned.gradient, pinned.update)[at].mean, trail[:, at, 3, 1], 1e-3)
        bands = look(trainer, parameters.QuantileBandsProbe(pin.key, part))
        close(bands.quantiles, torch.stack([quantiles(each) for each in trail[:, at]]), 1e-3)
    ratios = trail[:, 2].flatten(1).norm(dim=1) / (trail[:, 0] - trail[:, 2]).flatten(1).norm(dim=1)
    close(look(trainer, parameters.ParameterRowsProbe(trends=True))[0].trend, ratios, 1e-3)
    state = {name: x for name, x in optimizer.state[weight].items() if name != "step"}
    assert set(state) == set(kind().buffers)
    for name, values in state.items():
        block = look(trainer, parameters.NumberBlockProbe(pin.key, name, range(1, 4), range(9)))
        close(block.values, values[1:4], 1e-3)
        histogram = (
            look(trainer, parameters.ParameterDetailProbe(pin.key, (name,))).views[name].histogram
        )
        limit = values.abs().max().item()
        assert histogram.counts.tolist() == values.histc(31, -limit, limit).tolist()


def test_smoothing_is_a_mean_whose_weights_fade_with_age():
    steps, values = np.array([1.0, 2, 4, 5, 9]), np.array([3, 1, np.nan, 4, -2.0])
    weights = np.tril(np.exp((steps - steps[:, None]) / 2)) * np.isfinite(values)
    expected = weights @ np.nan_to_num(values) / weights.sum(1)
    np.testing.assert_allclose(curves.moving_average(steps, values, 2), expected + 0 * values)
