"""A run's curves under the names that users see: in Python, and in `train --history`."""

from collections import defaultdict
from math import inf

from playground.data.readers.predictions import Columns
from playground.training.diagnostics.sharpness import SHARPNESS
from playground.training.metrics import history
from playground.training.replay.run import Run

CURVES = {
    "train_loss": history.TRAIN_LOSS,
    "validation_loss": history.VALIDATION_LOSS,
    "test_loss": history.TEST_LOSS,
    "train_accuracy": history.TRAIN_ACCURACY,
    "test_accuracy": history.TEST_ACCURACY,
    "test_balanced_accuracy": history.BALANCED_ACCURACY,
    "sharpness": SHARPNESS,
}
"""The key in the history of each curve."""
_COLLECTING_STEPS = 500
"""Fewer than the latest steps that a history keeps apart."""


class CurveTable:
    """Collects a run's curves at every step as it trains, before the history averages old ones."""

    def __init__(self, run: Run) -> None:
        self._run, self._collected = run, -1
        self._values: dict[str, dict[float, float]] = defaultdict(dict)
        self._collect()

    def after_step(self) -> None:
        if self._run.end.step >= self._collected + _COLLECTING_STEPS:
            self._collect()

    def _collect(self) -> None:
        trainer = self._run.trainer
        trainer.monitor.flush()
        keys, losses = dict(CURVES), trainer.runtime.program.losses
        for loss in losses if len(losses) > 1 else ():
            for name in ("train_loss", "test_loss"):
                key = history.layer_key(CURVES[name], loss.path)
                keys[f"{name} {trainer.plan.qualified_name(loss.path)}"] = key
        for name, key in keys.items():
            rows = trainer.monitor.history[key].between(self._collected - 1, inf)
            curve = history.Series(rows).curve(len(rows))
            self._values[name] |= zip(curve.steps.tolist(), curve.mean.tolist(), strict=True)
        self._collected = self._run.end.step

    def columns(self) -> Columns:
        """A row for each step up to the run's end. A cell is empty where nothing was measured."""
        self._collect()
        end, scores = self._run.end.step, self._run.trainer.evaluator.scores
        if scores and scores.step == end:
            last = {"validation_loss": scores.validation_loss, "test_loss": scores.loss}
            last |= {"train_accuracy": scores.train_accuracy, "test_accuracy": scores.accuracy}
            if self._values["test_balanced_accuracy"] and scores.headline:
                last["test_balanced_accuracy"] = scores.headline[1]
            for name, value in last.items():
                self._values[name] |= {} if value is None else {end: value}
        curves = {
            name: values for name, values in self._values.items() if values or name == "train_loss"
        }
        steps = sorted({step for values in curves.values() for step in values if step <= end})
        cells = {name: [values.get(step, "") for step in steps] for name, values in curves.items()}
        return {"step": steps, **cells}
