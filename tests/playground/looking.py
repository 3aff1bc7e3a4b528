"""Looking at a trainer, as the worker does for a window."""

from playground.probes import curves, layer_statistics, parameters, plane, results, sample
from playground.probes.base import ProbeContext
from playground.probes.snapshot import run_probe


def look(trainer, probe):
    return run_probe(probe, ProbeContext(trainer))


def every_probe(plan):
    """One of each kind; and of those that are about a node or a parameter, one for each."""
    found = [
        curves.CurvesProbe(100),
        curves.PinnedProbe(100),
        parameters.ParameterRowsProbe(trends=True),
    ]
    found += [
        sample.ThumbnailsProbe(),
        sample.ThumbnailsProbe(3, gradients=True),
        sample.SaliencyProbe(1),
    ]
    found += [
        layer_statistics.GradientFlowProbe(),
        layer_statistics.LayerProfilesProbe(),
        plane.BoundaryProbe(resolution=8),
        plane.NeuronsProbe(resolution=4),
    ]
    found += [
        results.ConfusionProbe(),
        results.ConfusionCellProbe(0, 0),
        results.MistakesProbe(3),
        results.RegressionFitProbe(),
    ]
    found += [results.FirstSamplesProbe(3), sample.BatchLossProbe()]
    for path in plan.nodes:
        found += [
            kind(path)
            for kind in (
                sample.FeatureMapsProbe,
                sample.AttentionProbe,
                sample.RecurrentStatesProbe,
            )
        ]
    found += [layer_statistics.ProjectionProbe(path) for path in list(plan.nodes)[-3:]]
    for key in (spec.key for spec in plan.parameters):
        found += [parameters.ParameterDetailProbe(key, ("weight", "gradient", "update", "exp_avg"))]
        found += [parameters.NumberBlockProbe(key, "weight", range(9), range(0, 40, 3))]
        found += [parameters.QuantileBandsProbe(key, "gradient")]
    return found


def look_at_everything(trainer):
    scene = ProbeContext(trainer)
    return {probe: run_probe(probe, scene) for probe in every_probe(trainer.plan)}
