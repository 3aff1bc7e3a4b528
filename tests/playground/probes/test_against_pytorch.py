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
from playground.probes import curves, layer_statistics, neurons, parameters, plane, results, sample
from playground.probes.attention import AttentionProbe
from playground.project import examples
from playground.training.metrics.history import Pin
from playground.training.metrics.statistics import QUANTILES
from playground.training.trainer import Trainer
from tests.playground.documents import chain, wire
from tests.playground.interop.scripts import constructions, load_script
from tests.playground.probing import probe_result
from tests.playground.pytorch_reference import (
    assert_close,
    image_values,
    path_of,
    to_torch,
    torch_net,
    trained,
)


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


def pytorch_passes(trainer, x, y):
    """Compute every node's output by name, with its gradient, and the gradients at the fork."""
    net, activations = torch_net(trainer), {"input": x.requires_grad_()}
    activations["fc1"] = net.fc1(x)
    skip, main = activations["fc1"].clone(), activations["fc1"].clone()
    activations["relu1"] = main.relu()
    activations["fc2"] = net.fc2(activations["relu1"])
    activations["tanh1"] = activations["fc2"].tanh()
    activations["add1"] = activations["tanh1"] + skip
    activations["fc3"] = net.fc3(activations["add1"])
    for tensor in (*activations.values(), skip, main):
        tensor.retain_grad()
    F.cross_entropy(activations["fc3"], y).backward()
    return activations, skip.grad, main.grad


def pytorch_batch_passes(trainer):
    return pytorch_passes(
        trainer, *to_torch(*trainer.data.train_sample(trainer.plan.statistics_batch_size).values())
    )


def quantiles(values):
    return values.detach().flatten().quantile(torch.tensor(QUANTILES), interpolation="nearest")


def test_thumbnails_show_the_chosen_samples_outputs_or_gradients(forked):
    activations, *_ = pytorch_passes(forked, *to_torch(*forked.data.test([7]).values()))
    outputs, gradients = (
        probe_result(forked, sample.ThumbnailsProbe(7, flag)) for flag in (False, True)
    )
    for name, value in activations.items():
        assert_close(image_values(outputs.images[path_of(forked, name)]), value[0])
        assert_close(image_values(gradients.images[path_of(forked, name)]), value.grad[0])
    assert_close(outputs.result, activations["fc3"][0].softmax(0))


def test_each_wire_of_a_fork_carries_its_own_gradient(forked):
    (activations, skip, main), flow = (
        pytorch_batch_passes(forked),
        probe_result(forked, layer_statistics.GradientFlowProbe()),
    )
    assert_close(flow.wires[path_of(forked, "add1"), 1], skip.norm())
    assert_close(flow.wires[path_of(forked, "relu1"), 0], main.norm())
    for name, value in activations.items():
        assert_close(flow.outputs[path_of(forked, name), 0], value.grad.norm())


def test_each_layers_distributions_and_dead_and_saturated_fractions(forked):
    activations, layers = (
        pytorch_batch_passes(forked)[0],
        {x.name: x for x in probe_result(forked, layer_statistics.LayerProfilesProbe()).layers},
    )
    assert list(layers) == list(activations)
    for name, value in activations.items():
        for ours, values in (
            (layers[name].activations, value),
            (layers[name].gradients, value.grad),
        ):
            assert_close(ours.quantiles, quantiles(values))
            assert_close(ours.rms, values.square().mean().sqrt())
    assert layers["relu1"].dead == pytest.approx((activations["relu1"] == 0).all(0).float().mean())
    derivative = 1 - activations["tanh1"].detach() ** 2
    assert layers["tanh1"].saturated == pytest.approx((derivative < 0.0396).float().mean())
    assert min(layers["relu1"].dead, layers["tanh1"].saturated) > 0.15


def test_the_projection_is_the_first_two_principal_components(forked):
    x, y = to_torch(*forked.data.test().values())
    rows = pytorch_passes(forked, x, y)[0]["add1"].detach().double()
    left, singular, _ = torch.linalg.svd(rows - rows.mean(0), full_matrices=False)
    cloud = probe_result(forked, layer_statistics.ProjectionProbe(path_of(forked, "add1")))
    assert_close(np.abs(cloud.points), (left * singular)[:, :2].abs())
    assert_close(cloud.explained_variance, (singular**2 / (singular**2).sum())[:2])
    assert cloud.values.tolist() == y.tolist()


def cell_centres(area, resolution):
    fractions = (torch.arange(resolution) + 0.5) / resolution
    x, y = (a + fractions * (b - a) for a, b in (area.x_range, area.y_range[::-1]))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def test_the_boundary_is_the_networks_prediction_in_each_cell(forked):
    regions = probe_result(forked, plane.BoundaryProbe(resolution=9))
    confidence, predicted = torch_net(forked)(cell_centres(regions.area, 9)).softmax(-1).max(-1)
    assert regions.values.tolist() == predicted.tolist()
    assert_close(regions.confidence, confidence)
    assert_close(regions.points[regions.samples >= 0], forked.data.test()["x"].numpy())


@pytest.mark.parametrize("part", ["weight", "gradient"])
def test_neurons_on_two_columns_of_a_table_hold_the_others_at_their_mean(part):
    trainer = trained(examples.load("penguins"), 3)
    features = plane.inputs.features(trainer.plan)
    axes = tuple(list(plane.inputs.axes(trainer.plan))[i] for i in (3, 1))
    diagram, net = probe_result(trainer, neurons.NeuronsProbe(axes, part, 5)), torch_net(trainer)
    assert diagram.area.names == ("body_mass_g", "bill_depth_mm")
    x = torch.tensor(trainer.data.dataset.x_train).mean(0).repeat(5, 5, 1)
    for i, axis in enumerate(axes):
        x[..., axis] = (cell_centres(diagram.area, 5)[..., i] - features[axis].mean) / features[
            axis
        ].std
    assert_close(diagram.layers[1].maps, net.fc1(x).relu().permute(2, 0, 1))
    assert_close(diagram.layers[2].maps, net(x).permute(2, 0, 1))
    weight = trainer.runtime.net.fc2.weight
    assert_close(
        diagram.layers[2].connections,
        (weight.grad if part == "gradient" else weight.detach()).numpy(),
    )


def test_the_confusion_matrix_its_cells_and_the_worst_mistakes(forked):
    x, y = to_torch(*forked.data.test().values())
    probabilities = torch_net(forked)(x).softmax(1).detach()
    predicted, confusion, ours = (
        probabilities.argmax(1),
        probe_result(forked, results.ConfusionProbe()),
        np.zeros((3, 3)),
    )
    ours[confusion.actual, confusion.predicted] = confusion.counts
    assert ours.tolist() == torch.bincount(3 * y + predicted, minlength=9).reshape(3, 3).tolist()
    of_target, wrong = probabilities[range(len(y)), y], predicted != y
    worst = [i for i in of_target.argsort().tolist() if wrong[i]][:5]
    mistakes = probe_result(forked, results.MistakesProbe(5))
    assert ([x.index for x in mistakes.samples], mistakes.total) == (worst, wrong.sum())
    assert_close([x.score for x in mistakes.samples], of_target[worst])
    cell = y[worst[0]].item(), predicted[worst[0]].item()
    inside = ((y == cell[0]) & (predicted == cell[1])).nonzero().flatten().tolist()
    assert [
        x.index for x in probe_result(forked, results.ConfusionCellProbe(*cell, 1000)).samples
    ] == inside


def test_predicted_against_actual_and_the_state_of_an_lstm():
    trainer = trained(examples.load("lstm-adding"), 2)
    (x, y), net = to_torch(*trainer.data.test().values()), torch_net(trainer)
    (pairs,) = probe_result(trainer, results.RegressionFitProbe()).values()
    assert_close(pairs, torch.cat([y, net(x)], 1))
    states, one = (
        probe_result(trainer, sample.RecurrentStatesProbe(path_of(trainer, "lstm1"), 4)),
        x[4:5].requires_grad_(),
    )
    assert_close(image_values(states["State"]), net.lstm1(one)[0][0])
    cells = [net.lstm1(one[:, : i + 1])[1][1][0, 0] for i in range(one.size(1))]
    assert_close(image_values(states["Cell"]), torch.stack(cells))
    F.mse_loss(net(one), y[4:5]).backward()
    assert_close(image_values(states["Gradient at the input"]), one.grad[0])


def test_attention_maps_predicted_sequences_and_the_saliency_of_tokens():
    trainer = trained(examples.load("transformer-reverse"), 10)
    (x, y), net, captured = (
        to_torch(*trainer.data.test([2]).values()),
        torch_net(trainer).train(),
        {},
    )
    net.encoder1.register_forward_pre_hook(lambda _, inputs: captured.update(x=inputs[0]))
    output, h = net(x), captured["x"]
    maps = probe_result(trainer, AttentionProbe(path_of(trainer, "encoder1"), 2))["self_attn"]
    expected = net.encoder1.self_attn(h, h, h, average_attn_weights=False)[1][0]
    assert_close([image.values for image in maps.heads], expected)
    assert_close(maps.mean.values, expected.mean(0))
    _, _, result = probe_result(trainer, results.FirstSamplesProbe(3)).samples
    assert result.predicted == tuple(map(str, output[0].argmax(1).tolist()))
    assert result.actual == tuple(map(str, y[0].tolist()))
    (gradient,) = torch.autograd.grad(output[0, -1].max(), h)
    assert_close(probe_result(trainer, sample.SaliencyProbe(2)).magnitudes, gradient[0].norm(dim=1))


def test_feature_maps_and_the_saliency_of_pixels():
    trainer = trained(examples.load("lenet-fashion"), 2)
    x, net = to_torch(*trainer.data.test([5]).values())[0].requires_grad_(), torch_net(trainer)
    maps = probe_result(trainer, sample.FeatureMapsProbe(path_of(trainer, "conv1"), 5, first=2))
    assert_close([image.values for image in maps.images], net.conv1(x)[0, 2:])
    net(x).max().backward()
    assert_close(probe_result(trainer, sample.SaliencyProbe(5)).magnitudes, x.grad[0, 0].abs())


def test_a_reconstruction_is_the_networks_output_in_the_images_own_shades():
    trainer = trained(examples.load("autoencoder"), 2)
    x, data = to_torch(*trainer.data.test([0]).values())[0], trainer.plan.data
    (result,), output = (
        probe_result(trainer, results.FirstSamplesProbe(1)).samples,
        torch_net(trainer)(x).detach(),
    )
    shades = (output[0, 0] * data.std + data.mean).clamp(0, 255)
    np.testing.assert_allclose(result.reconstruction.image[..., 0], shades, atol=0.51)
    assert_close(result.score, F.mse_loss(output, x).sqrt())


@pytest.mark.parametrize("kind", OPTIMIZERS.values())
def test_pins_numbers_histograms_and_quantiles_follow_pytorchs_optimizer(kind):
    trainer = Trainer(replace(examples.load("circle"), optimizer=kind()))
    script, net = load_script(trainer, torch)
    criterion, optimizer = constructions(script, net)
    pin, weight, steps = Pin("2.weight", (3, 1)), net.fc1.weight, []
    trainer.monitor.history.set_pins([pin])
    for _ in range(10):
        x, y = to_torch(
            *trainer.data.batch_at(trainer.position, trainer.plan.document.training).values()
        )
        before = weight.detach().clone()
        optimizer.zero_grad()
        criterion(net(x), y).backward()
        optimizer.step()
        trainer.step()
        steps.append(torch.stack([weight, weight.grad, weight - before]).detach())
    steps, pinned = torch.stack(steps), probe_result(trainer, curves.PinnedProbe(50))[pin]
    for i, part in enumerate(("weight", "gradient", "update")):
        assert_close(
            (pinned.value, pinned.gradient, pinned.update)[i].mean, steps[:, i, 3, 1], 1e-3
        )
        bands = probe_result(trainer, parameters.QuantileBandsProbe(pin.key, part))
        assert_close(
            bands.quantiles, torch.stack([quantiles(tensor) for tensor in steps[:, i]]), 1e-3
        )
    ratios = steps[:, 2].flatten(1).norm(dim=1) / (steps[:, 0] - steps[:, 2]).flatten(1).norm(dim=1)
    assert_close(
        probe_result(trainer, parameters.ParameterRowsProbe(trends=True))[0].trend, ratios, 1e-3
    )
    state = {name: x for name, x in optimizer.state[weight].items() if name != "step"}
    assert set(state) == set(kind().buffers)
    for name, values in state.items():
        block = probe_result(
            trainer, parameters.NumberBlockProbe(pin.key, name, range(1, 4), range(9))
        )
        assert_close(block.values, values[1:4], 1e-3)
        histogram = (
            probe_result(trainer, parameters.ParameterDetailProbe(pin.key, (name,)))
            .views[name]
            .histogram
        )
        limit = values.abs().max().item()
        assert histogram.counts.tolist() == values.histc(31, -limit, limit).tolist()


def test_smoothing_is_a_mean_whose_weights_fade_with_age():
    steps, values = np.array([1.0, 2, 4, 5, 9]), np.array([3, 1, np.nan, 4, -2.0])
    weights = np.tril(np.exp((steps - steps[:, None]) / 2)) * np.isfinite(values)
    expected = weights @ np.nan_to_num(values) / weights.sum(1)
    np.testing.assert_allclose(curves.moving_average(steps, values, 2), expected + 0 * values)
