"""Running probes on a trainer, as the worker does for a window."""

from math import prod

from playground.probes import (
    attention,
    class_scores,
    curves,
    decoding,
    flow,
    forecast,
    generated,
    latent,
    layer_statistics,
    neurons,
    parameters,
    plane,
    results,
    sample,
    words,
)
from playground.probes.base import ProbeContext
from playground.probes.snapshot import run_probe
from playground.training.records import Drawing


def probe_result(trainer, probe):
    """Run one probe on a trainer, and return its result."""
    return run_probe(probe, ProbeContext(trainer))


def every_probe(plan):
    """List a probe of each class, and of those about a node or a parameter, one for each."""
    probes = [
        curves.CurvesProbe(100),
        curves.PinnedProbe(100),
        parameters.ParameterRowsProbe(trends=True),
        sample.ThumbnailsProbe(),
        sample.ThumbnailsProbe(3, gradients=True),
        sample.SaliencyProbe(1),
        layer_statistics.GradientFlowProbe(),
        layer_statistics.LayerProfilesProbe(),
        plane.BoundaryProbe(resolution=8),
        neurons.NeuronsProbe(resolution=4),
        results.ConfusionProbe(),
        class_scores.ClassScoresProbe(),
        results.ConfusionCellProbe(0, 0),
        results.MistakesProbe(3),
        results.RegressionFitProbe(),
        results.FirstSamplesProbe(3),
        sample.BatchLossProbe(),
        flow.WireNumbersProbe(1),
        flow.ManualPhaseProbe(),
        generated.SampleSheetProbe(2, 3),
        generated.GeneratedPointsProbe(resolution=4),
        latent.LatentPointsProbe(),
        latent.DecodedSampleProbe(point=(0.5, -1)),
        latent.LatentGridProbe(rows=2, columns=3),
        decoding.DecodingProbe(1),
        forecast.ForecastProbe(2),
        words.WordEffectsProbe(1),
    ]
    if plan.head and plan.head.has_masks:
        probes.append(sample.PredictedMaskProbe(Drawing(bytes(prod(plan.data.input_shape[1:])))))
    for kind in (sample.FeatureMapsProbe, attention.AttentionProbe, sample.RecurrentStatesProbe):
        probes += [kind(path) for path in plan.nodes]
    probes += [layer_statistics.ProjectionProbe(path) for path in list(plan.nodes)[-3:]]
    for key in (spec.key for spec in plan.parameters):
        probes += [
            parameters.ParameterDetailProbe(key, ("weight", "gradient", "update", "exp_avg"))
        ]
        probes += [parameters.NumberBlockProbe(key, "weight", range(9), range(0, 40, 3))]
        probes += [parameters.QuantileBandsProbe(key, "gradient")]
    return probes


def all_probe_results(trainer):
    """Run `every_probe`, and return the results by probe."""
    context = ProbeContext(trainer)
    return {probe: run_probe(probe, context) for probe in every_probe(trainer.plan)}
