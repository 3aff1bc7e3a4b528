"""The probes of generating networks give on a GPU what they give on the CPU."""

import numpy as np
import pytest

from playground.probes import decoding, generated, latent, results
from playground.project import examples
from playground.training.trainer import Trainer
from tests.playground.probing import probe_result


@pytest.mark.parametrize(
    ("example", "probe", "numbers"),
    [
        ("vae", latent.LatentPointsProbe(), lambda x: x.points),
        ("vae", latent.DecodedSampleProbe(point=(1, 2)), lambda x: x.preview.image / 2550),
        ("gan", generated.GeneratedPointsProbe(), lambda x: np.append(x.stages, x.field)),
        ("diffusion", generated.GeneratedPointsProbe(), lambda x: x.stages),
        ("diffusion", generated.SampleSheetProbe(2, 3), lambda x: x.levels),
        (
            "seq2seq-sort",
            decoding.DecodingProbe(0, (1,) * 8),
            lambda x: x.steps[7].candidates[0][1],
        ),
        ("unet-shapes", results.FirstSamplesProbe(2), lambda x: x.samples[1].score),
        ("siamese", results.FirstSamplesProbe(2), lambda x: x.samples[1].score),
    ],
)
def test_a_probe_agrees_with_the_cpu(gpu, example, probe, numbers):
    trainers = (Trainer(examples.load(example), device=device) for device in (gpu, "cpu"))
    ours, theirs = (numbers(probe_result(trainer, probe)) for trainer in trainers)
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)
