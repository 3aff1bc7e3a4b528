"""Looking at a trainer, as the worker does for a window."""

from playground.probes import curves, depth, parameters, plane, results, sample
from playground.probes.base import Scene
from playground.probes.snapshot import take


def look(trainer, probe):
    return take(probe, Scene(trainer))


def every_probe(plan):
    """One of each kind; and of those that are about a node or a parameter, one for each."""
    found = [curves.Curves(100), curves.Pinned(100), parameters.Rows(trends=True)]
    found += [sample.Thumbnails(), sample.Thumbnails(3, gradients=True), sample.Saliency(1)]
    found += [depth.Flow(), depth.Depth(), plane.Boundary(side=8), plane.Neurons(side=4)]
    found += [results.Confusion(), results.Confused(0, 0), results.Mistakes(3), results.Fit()]
    found += [results.FirstCases(3), sample.BatchLoss()]
    for path in plan.steps:
        found += [kind(path) for kind in (sample.FeatureMaps, sample.Attention, sample.States)]
    found += [depth.Projection(path) for path in list(plan.steps)[-3:]]
    for key in (spec.key for spec in plan.parameters):
        found += [parameters.Detail(key, ("weight", "gradient", "update", "exp_avg"))]
        found += [parameters.Numbers(key, "weight", range(9), range(0, 40, 3))]
        found += [parameters.OverTime(key, "gradient")]
    return found


def look_at_everything(trainer):
    scene = Scene(trainer)
    return {probe: take(probe, scene) for probe in every_probe(trainer.plan)}
