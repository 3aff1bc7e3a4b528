"""A sweep's trials: one for each choice and seed, all from step 0."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

from playground.data import validation
from playground.errors import UserError
from playground.experiments.experiment import CONTEST_NOTE, Experiment
from playground.experiments.sweeps.spec import SweepSpec
from playground.experiments.trials import Status, Trial, TrialResult
from playground.layers import Loss
from playground.layers.class_weights import BALANCED
from playground.model.edits import MAX_NAME_LENGTH
from playground.model.named_settings import find_setting, with_fitted_settings
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.schema import Value
from playground.text import elide
from playground.training import changes
from playground.training.pretrained import follow_edits, have_equal_weights
from playground.training.replay.log import SavedRun
from playground.training.replay.run import Run
from playground.training.work import Work

_SEED_COUNT = 2**31


@dataclass(frozen=True)
class SweepRecord:
    """A sweep's choices and results. It has no weights, since any trial can be trained again."""

    spec: SweepSpec
    threads: int
    results: tuple[TrialResult, ...]
    """One for each choice with the first seed, then for each with the second, and so on."""

    def __post_init__(self) -> None:
        if len(self.results) != self.spec.seeds * len(self.spec.choices):
            raise UserError("A sweep needs one result for each choice and seed.")

    def by_trial(self) -> dict[object, TrialResult]:
        """The results, by all that sets their trials apart from others of the same document."""
        spec, results = self.spec, iter(self.results)
        return {
            (frozenset(spec.settings(choice).items()), offset, spec.steps, self.threads): next(
                results
            )
            for offset in range(spec.seeds)
            for choice in range(len(spec.choices))
        }


@dataclass(frozen=True)
class SavedSweep:
    """A sweep as a project file holds it."""

    start: SavedRun
    """An untrained run, with the document and any pretrained weights that the trials vary."""
    record: SweepRecord


class Sweep(Experiment[Trial]):
    """Until `prepare` has run, every trial has the document that the sweep began with."""

    def __init__(self, start: Trial, spec: SweepSpec) -> None:
        self.start, self.spec = replace(start, steps=spec.steps), spec
        self.is_running = False
        self.refusals: dict[int, str] = {}
        """Why the data does not suit a choice, for each choice that it does not."""
        self.plans: list[Plan] = []
        """The plan of each choice that has been prepared."""
        self._documents = spec.documents(start.document)
        super().__init__([self.start] * (spec.seeds * len(spec.choices)))

    @classmethod
    def from_saved(cls, saved: SavedSweep, device: str) -> Self:
        start = Trial(
            saved.start.document, saved.start.pretrained, None, saved.record.threads, device
        )
        sweep = cls(start, saved.record.spec)
        sweep.take_results(saved.record)
        return sweep

    def to_saved(self) -> SavedSweep:
        return SavedSweep(
            SavedRun(self.start.document, pretrained=self.start.pretrained), self.record
        )

    @property
    def record(self) -> SweepRecord:
        results = (x.result if x.is_done else TrialResult() for x in self.trials)
        return SweepRecord(self.spec, self.start.threads, tuple(results))

    def choice_of(self, index: int) -> int:
        return index % len(self.spec.choices)

    def seed_of(self, index: int) -> int:
        offset, choice = divmod(index, len(self.spec.choices))
        return (self._documents[choice].training.seed + offset) % _SEED_COUNT

    def title_of(self, index: int) -> str:
        title = f"{self.spec.describe(self.choice_of(index))}, seed {self.seed_of(index)}"
        return elide(title, MAX_NAME_LENGTH)

    def is_trial(self, run: Run, index: int) -> bool:
        """Whether a run is a trial that was opened, and has been left as it was."""
        trial = self.trials[index]
        if (run.name, run.end.step) != (self.title_of(index), trial.result.step):
            return False
        is_changed = changes.affects_training(run.trainer.plan, make_plan(trial.document))
        return not (is_changed or run.has_user_weights)

    # Earlier results

    def has_same_start(self, earlier: SavedSweep) -> bool:
        ours, theirs = self.start, earlier.start
        if not have_equal_weights(ours.pretrained, theirs.pretrained):
            return False
        return not changes.affects_training(make_plan(ours.document), make_plan(theirs.document))

    def includes(self, earlier: SweepRecord) -> bool:
        """Whether every trial of a sweep that had the same start is one of this one's."""
        return earlier.by_trial().keys() <= self.record.by_trial().keys()

    def take_results(self, earlier: SweepRecord) -> None:
        """Take over the results of the same trials in a sweep that had the same start."""
        known = earlier.by_trial()
        for index, key in enumerate(self.record.by_trial()):
            if key in known and not self.trials[index].is_done:
                self.trials[index] = replace(self.trials[index], result=known[key])

    def retry_failed(self) -> None:
        for index, trial in enumerate(self.trials):
            if trial.result.status is Status.FAILED and self.choice_of(index) not in self.refusals:
                self.trials[index] = trial.restarted()

    # The trials' documents

    def prepare(self) -> Work[None]:
        """Give each trial its own document. That is slow if the data has to be fitted again."""
        base, count = self.start.document, len(self.spec.choices)

        fit = cache(lambda source: source.fit())
        for choice in range(len(self.plans), count):
            yield 0.0
            document, judge, error, settings = base, None, "", self.spec.settings(choice)
            try:
                document = with_fitted_settings(base, settings, fit)
                if self._loss_names:
                    others = {k: x for k, x in settings.items() if k not in self._loss_names}
                    judge = with_fitted_settings(base, others | self._balanced_weights, fit)
            except UserError as refusal:
                error = self.refusals[choice] = str(refusal)
            pretrained = follow_edits(self.start.pretrained, [base, document])
            for index in range(choice, len(self.trials), count):
                training = replace(document.training, seed=self.seed_of(index))
                trial = replace(
                    self.trials[index], document=replace(document, training=training),
                    pretrained=pretrained, judge=judge and replace(judge, training=training),
                )  # fmt: skip
                self.trials[index] = trial.failed(error) if error else trial
            self.plans.append(make_plan(document))

    @cached_property
    def _balanced_weights(self) -> dict[str, Value]:
        """Balanced class weights, if they are tried. A plain loss would always rank them last."""
        tried = (self.spec.settings(i).items() for i in range(len(self.spec.choices)))
        return {
            k: x for items in tried for k, x in items if k in self._loss_names and x == BALANCED
        }

    @cached_property
    def _loss_names(self) -> list[str]:
        settings = {name: find_setting(self._documents[0], name) for name in self.spec.varied_names}
        return [name for name, x in settings.items() if isinstance(x.record, Loss)]

    def caveats(self) -> list[str]:
        """What has to be known to compare the choices' losses."""
        notes = []
        held_out = validation.describe(validation.with_validation(data := self.start.document.data))
        if held_out.train_size < data.describe().train_size:
            notes.append(
                f"{held_out.validation_size:,} training samples are held out for validation."
            )
        if self._loss_names:
            loss = (
                "one with balanced class weights" if self._balanced_weights else "the project's own"
            )
            notes.append(f"Trials differ in their loss, so all are ranked by {loss}.")
        if any(x.data != self._documents[0].data for x in self._documents):
            notes.append("Trials differ in their data, so their losses are of different samples.")
        if len(self.start.document.objectives) > 1:
            notes.append(CONTEST_NOTE)
        return notes
