"""What the views of generating networks draw, worked out again in PyTorch."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from playground import layers as L
from playground.data.builtin.sequences import ReversingTask
from playground.errors import UserError
from playground.probes import curves, decoding, generated, latent, results, sample
from playground.probes.discriminator import find_discriminator
from playground.project import examples
from playground.training.records import Drawing
from tests.playground import generators
from tests.playground.probing import all_probe_results, probe_result
from tests.playground.pytorch_reference import assert_close, to_torch, torch_net, trained


@cache
def example(name):
    return trained(examples.load(name), 12)


@contextmanager
def drawn_by(module):
    """Collect the noise that a module draws, for PyTorch to use the same."""
    draws = []
    with module.register_forward_hook(lambda _, args, noise: draws.append(*to_torch(noise))):
        yield draws


def shades(preview):
    return preview.image[..., 0] / 255


def cell_centres(area, count):
    (left, right), (bottom, top) = area.x_range, area.y_range
    fractions = (torch.arange(count) + 0.5) / count
    x, y = left + fractions * (right - left), top + fractions * (bottom - top)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


@pytest.mark.parametrize("name", generators.EXAMPLES)
def test_every_probe_runs_on_an_example_and_leaves_its_run_unchanged(name):
    watched, alone = (trained(examples.load(name), 2) for _ in range(2))
    all_probe_results(watched)
    for trainer in (watched, alone):
        trainer.step()
    np.testing.assert_equal(watched.runtime.weights(), alone.runtime.weights())


def test_test_samples_lie_at_their_latents():
    trainer = example("vae")
    with drawn_by(trainer.runtime.net.eps) as noise:
        result = probe_result(trainer, latent.LatentPointsProbe((1, 0)))
    (x, y), net = to_torch(*trainer.data.test(slice(500)).values()), torch_net(trainer)
    hidden = net.encoder(x)
    z = net.mu(hidden) + (net.logvar(hidden) / 2).exp() * torch.cat(noise)
    assert_close(result.points, z.flip(1))
    assert result.targets.tolist() == y.tolist()
    assert (z.abs() <= result.extent).float().mean() >= 0.99


def test_a_point_and_a_grid_of_the_latent_plane_are_decoded():
    trainer = example("vae")
    decode = lambda *z: torch_net(trainer).generate(torch.tensor([z]))[0, 0].detach()  # noqa: E731
    one = probe_result(trainer, latent.DecodedSampleProbe((0, 1), (0.5, -1.5)))
    np.testing.assert_allclose(shades(one.preview), decode(0.5, -1.5), atol=0.003)
    sheet = probe_result(trainer, latent.LatentGridProbe((0, 1), 3, 5))
    np.testing.assert_allclose(shades(sheet.rows[0][1]), decode(-1.0, 2.0), atol=0.003)
    np.testing.assert_allclose(shades(sheet.rows[2][4]), decode(2.0, -2.0), atol=0.003)


@pytest.mark.parametrize(
    ("width", "axes", "code"), [(4, (3, 1), [0, -1.5, 0, 0.5]), (1, (0, 1), [0.5])]
)
def test_a_latent_of_any_size_is_decoded_with_its_other_values_at_zero(width, axes, code):
    trainer = trained(generators.point_autoencoder(width), 2)
    decoded = probe_result(trainer, latent.DecodedSampleProbe(axes, (0.5, -1.5)))
    assert_close(decoded.values, torch_net(trainer).out(torch.tensor(code)))
    codes = torch_net(trainer).code(to_torch(trainer.data.test()["x"])[0])
    padded = torch.nn.functional.pad(codes, (0, 1))
    assert_close(probe_result(trainer, latent.LatentPointsProbe(axes)).points, padded[:, axes])


def test_a_conditional_decoder_is_given_the_followed_samples_class():
    trainer = trained(generators.conditional_autoencoder(), 1)
    labels, net = to_torch(trainer.data.test()["y"])[0], torch_net(trainer)
    index = int((labels != labels[0]).nonzero()[0])
    decoded = probe_result(trainer, latent.DecodedSampleProbe((0, 1), (1, 2), index))
    assert_close(decoded.values, torch.tensor([1, 2]) + net.embed(labels[index]))


def test_a_latent_that_is_only_noise_places_no_samples():
    trainer = trained(generators.point_gan(L.BCEWithLogitsLoss(), latent=["noise"]), 1)
    assert probe_result(trainer, latent.LatentPointsProbe()).points.shape == (0, 2)


def test_a_gans_points_and_field_come_from_the_same_noise_at_every_step():
    trainer, noises = trained(examples.load("gan"), 5), []
    for _ in range(2):
        trainer.step()
        with drawn_by(trainer.runtime.net.noise) as noise:
            result = probe_result(trainer, generated.GeneratedPointsProbe(resolution=6))
        net = torch_net(trainer)
        noises.append(torch.cat(noise))
        assert_close(result.stages[0], net.generator(noises[-1]))
        assert_close(result.field, net.critic(cell_centres(result.area, 6))[..., 0].sigmoid())
    assert torch.equal(*noises)
    assert len(noises[0].unique(dim=0)) == len(result.real) == 500


@pytest.mark.parametrize(
    ("loss", "real_label", "realness"),
    [
        (L.BCEWithLogitsLoss(), 0, lambda score: 1 - score.sigmoid()),
        (L.MSELoss(), 1, lambda score: score),
        (L.MSELoss(), 0, lambda score: -score),
    ],
)
def test_the_field_rises_towards_real_whatever_the_loss_and_labels(loss, real_label, realness):
    trainer = trained(generators.point_gan(loss, real_label), 2)
    result = probe_result(trainer, generated.GeneratedPointsProbe(resolution=4))
    scores = torch_net(trainer).critic(cell_centres(result.area, 4))[..., 0]
    assert_close(result.field, realness(scores))
    assert result.is_probability == isinstance(loss, L.BCEWithLogitsLoss)


def test_an_encoder_with_one_output_and_a_penalty_is_no_discriminator():
    assert find_discriminator(trained(generators.point_autoencoder(1), 0).plan.program) is None


def test_an_image_gan_fills_a_sheet():
    trainer = trained(generators.image_gan(), 1)
    with drawn_by(trainer.runtime.net.noise) as noise:
        sheet = probe_result(trainer, generated.SampleSheetProbe(2, 3))
    images = torch_net(trainer).fc(noise[0]).detach().reshape(2, 3, 28, 28).clamp(0, 1)
    np.testing.assert_allclose([list(map(shades, x)) for x in sheet.rows], images, atol=0.003)


def ddpm_path(predict, noise, levels):
    """Algorithm 2 of Ho et al., with the variance of the forward process's posterior."""
    beta = torch.linspace(0.001, 0.2, levels)
    kept, path = (1 - beta).cumprod(0), [noise[0]]
    for t, z in zip(reversed(range(levels)), [*noise[1:], 0], strict=True):
        x = path[-1] - beta[t] / (1 - kept[t]).sqrt() * predict(path[-1], t)
        variance = beta[t] * (1 - kept[t] / (1 - beta[t])) / (1 - kept[t]) if t else beta[t]
        path.append(x / (1 - beta[t]).sqrt() + variance.sqrt() * z)
    return torch.stack(path).detach()


def test_points_follow_the_denoising_path():
    trainer = example("diffusion")
    with drawn_by(trainer.runtime.net.diffuse.noise) as noise:
        result = probe_result(trainer, generated.GeneratedPointsProbe())
    net = torch_net(trainer)
    assert_close(result.stages, ddpm_path(lambda x, t: net(x, torch.full((300,), t)), noise, 50))
    assert (result.levels, result.field) == (tuple(range(50, -1, -1)), None)


def test_rows_of_images_are_labelled_with_their_levels_on_a_long_path():
    trainer = trained(generators.image_diffusion(levels=60), 1)
    with drawn_by(trainer.runtime.net.diffuse.noise) as noise:
        sheet = probe_result(trainer, generated.SampleSheetProbe(2, 3))
    net = torch_net(trainer)
    path = ddpm_path(lambda x, t: net.conv(x), noise, 60)
    assert sheet.levels == (60, 30, 0)
    expected = path[[0, 30, 60], 1, 0].clamp(0, 1)
    np.testing.assert_allclose(list(map(shades, sheet.rows[1])), expected, atol=0.01)


@pytest.mark.parametrize("typed", [(), (3, 1, 4, 1, 5, 9, 2, 6)])
def test_each_step_of_decoding_reads_the_tokens_chosen_before_it(typed):
    trainer = example("seq2seq-sort")
    result, net = probe_result(trainer, decoding.DecodingProbe(4, typed)), torch_net(trainer)
    x = torch.tensor([typed]) if typed else to_torch(trainer.data.test([4])["x"])[0]
    chosen, answer = torch.zeros_like(x), sorted(x[0].tolist())
    for t, step in enumerate(result.steps):
        probabilities, ids = net(x, chosen)[0, t].softmax(0).topk(4)
        chosen[0, t] = ids[0]
        assert [token for token, _ in step.candidates] == list(map(str, ids.tolist()))
        assert_close([p for _, p in step.candidates], probabilities)
        assert (step.target, step.is_wrong) == (str(answer[t]), ids[0] != answer[t])
    assert len(result.steps) == 8 and any(step.is_wrong for step in result.steps)


def test_a_typed_sequence_has_the_answer_that_the_data_would():
    trainer = trained(replace(examples.load("seq2seq-sort"), data=ReversingTask()), 0)
    x, y = (values.tolist()[0] for values in trainer.data.test([0]).values())
    result = probe_result(trainer, decoding.DecodingProbe(1, tuple(x)))
    assert [int(step.target) for step in result.steps] == y


def test_typed_tokens_are_checked():
    data = ReversingTask(length=3).describe()
    assert decoding.parse_tokens(data, " 4 07") == (4, 0, 7)
    words = replace(data, tokens=("to", "be"))
    assert decoding.parse_tokens(words, "be to  be") == (1, 0, 1)
    for text, message in (("12", "takes 3 tokens, not 2"), ("1x2", "'x' is not one of")):
        with pytest.raises(UserError, match=message):
            decoding.parse_tokens(data, text)


def test_masks_their_confusion_and_the_samples_of_a_cell():
    trainer = example("unet-shapes")
    x, y = to_torch(*trainer.data.test().values())
    predicted = torch_net(trainer)(x).argmax(1)
    masks = probe_result(trainer, results.FirstSamplesProbe(3)).samples[2].masks
    assert (masks.actual.tolist(), masks.predicted.tolist()) == (
        y[2].tolist(),
        predicted[2].tolist(),
    )
    assert masks.accuracy == pytest.approx((y[2] == predicted[2]).float().mean().item())
    assert probe_result(trainer, results.ConfusionProbe()).counts.sum() == y.numel()
    missed = ((y == 1) & (predicted == 0)).sum((1, 2))
    cell = probe_result(trainer, results.ConfusionCellProbe(1, 0, 5))
    assert [missed[each.index] for each in cell.samples] == missed.topk(5).values.tolist()


def test_a_drawing_gets_a_mask():
    trainer, ink = example("unet-shapes"), np.zeros((24, 24), np.uint8)
    ink[4:14, 6:16] = 255
    preview, mask = probe_result(trainer, sample.PredictedMaskProbe(Drawing(ink.tobytes())))
    x = torch.tensor(trainer.plan.data.prepare(ink[None, None]))
    assert preview.image[..., 0].tolist() == ink.tolist()
    assert mask.tolist() == torch_net(trainer)(x).argmax(1)[0].tolist()


def test_a_pair_shows_both_of_its_images():
    trainer = example("siamese")
    pair = probe_result(trainer, results.FirstSamplesProbe(4)).samples[3]
    stored = trainer.data.dataset.subset("test")
    for preview, name in zip((pair.preview, *pair.others), ("x", "x2"), strict=True):
        assert preview.image[..., 0].tolist() == stored[name][3, 0].tolist()


def test_the_curves_of_the_losses_add_up_to_the_total():
    result = probe_result(example("vae"), curves.CurvesProbe(100))
    trains, tests = zip(*result.losses.values(), strict=True)
    assert list(result.losses) == ["reconstruction", "kl"]
    assert_close(sum(curve.mean for curve in trains), result.train_loss.mean)
    assert_close(sum(curve.mean for curve in tests), result.test_loss.mean)
