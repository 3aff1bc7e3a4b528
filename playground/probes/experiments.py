"""Probes of the work beside the open run: fixes, the range test, a sweep and the landscape."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from playground.experiments.fix_trials import FixTrials
from playground.experiments.landscape import PlanePath, parameters_of
from playground.experiments.lr_range import LRRangeTest
from playground.experiments.sweeps import comparison
from playground.experiments.sweeps.comparison import ChoiceSummary
from playground.experiments.sweeps.spec import SweepSpec
from playground.experiments.trials import TrialResult
from playground.model.document import Document
from playground.probes.base import Probe, ProbeContext
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics.history import Pin
from playground.training.records import Curve

MAX_BANDS = 12


@dataclass(frozen=True)
class FixResult:
    """How one fix has done so far."""

    title: str
    document: Document
    result: TrialResult


@dataclass(frozen=True)
class TrialsReport:
    """The results so far of trying fixes for a diagnosis."""

    diagnosis: Diagnosis
    steps: int
    fixes: tuple[FixResult, ...]
    best: int | None
    """The index of the best fix, or None until the trials are finished."""


@dataclass(frozen=True)
class LRRangeReport:
    """The results so far of the learning-rate range test."""

    lrs: tuple[float, ...]
    losses: tuple[float, ...]
    suggestion: float | None
    finished: bool
    error: str


class ExperimentProbe(Probe[TrialsReport | LRRangeReport]):
    """Reports on the project's experiment, if it has one."""

    runs_network = False

    def cache_key(self, context: ProbeContext) -> object:
        return context.experiment and context.experiment.revision

    def compute(self, context: ProbeContext) -> TrialsReport | LRRangeReport | None:
        match context.experiment:
            case FixTrials() as fixes:
                each = enumerate(fixes.trials)
                results = (FixResult(fixes.title_of(i), x.document, x.result) for i, x in each)
                return TrialsReport(fixes.diagnosis, fixes.steps, tuple(results), fixes.best)
            case LRRangeTest() as test:
                error = test.results[0].error
                return LRRangeReport(
                    test.lrs, test.losses, test.suggestion, test.is_finished, error
                )
        return None


@dataclass(frozen=True)
class SweepReport:
    """The results so far of a sweep."""

    spec: SweepSpec
    seeds: tuple[int, ...]
    results: tuple[TrialResult, ...]
    """Each trial's, without its curve."""
    summaries: tuple[ChoiceSummary, ...]
    bands: Mapping[int, Curve]
    """The validation loss over the seeds of some choices, by index."""
    notes: tuple[str, ...]
    is_running: bool


@dataclass(frozen=True)
class SweepProbe(Probe[SweepReport]):
    """Reports on the project's sweep, with curves for the best choices and a selected one."""

    runs_network = False

    selected: int | None = None

    def cache_key(self, context: ProbeContext) -> object:
        return context.sweep and (context.sweep.revision, context.sweep.is_running)

    def compute(self, context: ProbeContext) -> SweepReport | None:
        if (sweep := context.sweep) is None:
            return None
        spec, results, count = sweep.spec, sweep.results, len(sweep.spec.choices)
        summaries = comparison.summarize(spec, results)

        def priority(choice: int) -> tuple[bool, bool, float]:
            latest = [x.losses[-1] for x in results[choice::count] if x.losses]
            is_bad = bool(summaries[choice].problem)
            return choice != self.selected, is_bad, fmean(latest) if latest else np.inf

        shown = sorted(sorted(range(count), key=priority)[:MAX_BANDS])
        return SweepReport(
            spec,
            tuple(map(sweep.seed_of, range(len(results)))),
            tuple(result.without_curve() for result in results),
            tuple(summaries),
            {choice: comparison.band(results[choice::count]) for choice in shown},
            tuple(sweep.caveats()),
            sweep.is_running,
        )


@dataclass(frozen=True)
class LandscapeReport:
    """The loss over a plane, and the paths across it. See `Landscape`."""

    losses: np.ndarray | None
    bounds: np.ndarray
    path: PlanePath
    racers: Mapping[str, PlanePath]
    step: int
    point: np.ndarray | None
    """Where the weights that are shown lie, if they are of the same network."""
    axes: Mapping[str, Pin]
    """The two weights by name, if the plane is exact."""
    explained: float | None
    samples: int
    problem: str


@dataclass(frozen=True)
class LandscapeProbe(Probe[LandscapeReport]):
    """Reports on the open run's landscape, which the worker keeps up to date while it is shown."""

    race: bool = False

    def cache_key(self, context: ProbeContext) -> object:
        landscape = context.landscape
        return landscape and (context.step, landscape.revision)

    def compute(self, context: ProbeContext) -> LandscapeReport | None:
        if (landscape := context.landscape) is None or context.session is None:
            return None
        point, axes = landscape.follow(context.session.run, context.trainer), dict[str, Pin]()
        for spec in parameters_of(landscape.plan) if landscape.is_exact else ():
            axes |= {spec.element_name(i): Pin(spec.key, i) for i in np.ndindex(spec.shape)}
        explained = landscape.plane.explained if landscape.plane else None
        return LandscapeReport(
            landscape.losses, landscape.bounds, landscape.path, landscape.racers, context.step,
            point, axes, explained, landscape.samples,
            landscape.problem,
        )  # fmt: skip
