"""The loss landscape: the training loss over a plane through a run's weights.

With two parameters the plane is the whole space. With more, it goes through the run's last weights,
along the two directions in which its path moved most (Li et al., 2018).
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, isfinite, prod
from time import perf_counter

import numpy as np

import engine
from playground.errors import UserError
from playground.model.document import Document
from playground.model.optimizers import SGD, Adagrad, Adam, Optimizer, RMSprop
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.training.replay.log import LogPosition
from playground.training.replay.run import Run
from playground.training.runtime import ForwardMode
from playground.training.state import RunState
from playground.training.trainer import Trainer
from playground.training.weights import to_numpy
from playground.training.work import Work

MAX_RACE_STEPS = 1000
_MAX_EXACT_SAMPLES = 20_000
_MAX_PATH_POINTS, _MAX_EXACT_POINTS, _PATH_BYTES = 100, 2000, 256 * 2**20
_REPLAY_SECONDS, _MIN_CHECKPOINTS = 20, 12
"""A run that took longer is not replayed, if it has enough checkpoints to draw its path."""
_GRID_SIZES = 5, 9, 17, 33, 65
"""The points along each side. Each grid has every point of the one before."""
_REFINING_SECONDS = 10
_MARGIN = 0.3
_revisions = itertools.count()


def parameters_of(plan: Plan) -> list[ParameterSpec]:
    """The parameters that a landscape varies: those that the first objective trains."""
    trains = plan.program.objectives[0].trains if plan.program else ()
    return [spec for spec in plan.parameters if not spec.frozen and spec.weights_path in trains]


def is_exact(plan: Plan) -> bool:
    """Whether a network has two parameters, so that a plane shows all there is."""
    return sum(prod(spec.shape) for spec in parameters_of(plan)) == 2


def racers(lr: float) -> dict[str, Optimizer]:
    return {
        "SGD": SGD(lr, momentum=0.0),
        "Momentum": SGD(lr, momentum=0.9),
        "Adagrad": Adagrad(lr),
        "RMSprop": RMSprop(lr),
        "Adam": Adam(lr),
    }


def flat_weights(trainer: Trainer) -> np.ndarray:
    slots = trainer.runtime.updaters[0].slots.values()
    return np.concatenate([to_numpy(slot.parameter).ravel() for slot in slots])


@dataclass(frozen=True)
class PlanePath:
    """An optimizer's way: its coordinates in the plane, as rows, at some steps."""

    steps: np.ndarray
    points: np.ndarray


@dataclass(frozen=True)
class WeightPlane:
    """The weights `origin + a × directions[0] + b × directions[1]`, with orthonormal directions."""

    origin: np.ndarray
    directions: np.ndarray
    explained: float | None = None
    """The fraction of the path's squared distance from the origin that lies in the plane."""

    def coordinates(self, weights: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray((weights - self.origin) @ self.directions.T, np.float64)

    def weights_at(self, a: float, b: float) -> np.ndarray:
        return np.asarray(self.origin + np.array([a, b], np.float32) @ self.directions)


def plane_through(path: np.ndarray) -> WeightPlane:
    """Fit a plane through a path's last row. Directions that the path does not give are random."""
    origin = path[-1].copy()
    offsets = path - origin
    offsets /= np.abs(offsets).max() or 1  # The squares of a run that blew up would overflow.
    # The path has far fewer rows than columns, so this is the small side of its SVD.
    squares, mixes = np.linalg.eigh((offsets @ offsets.T).astype(np.float64))
    useful = [i for i in np.argsort(-squares)[:2] if squares[i] > 1e-6 * squares.max()]
    found = [mixes[:, i].astype(np.float32) @ offsets for i in useful]
    spare = np.random.default_rng(0).standard_normal((2 - len(found), len(origin)), np.float32)
    directions = np.linalg.qr(np.array([*found, *spare]).T)[0].T
    directions *= np.where(directions @ offsets[0] > 0, -1, 1)[:, None]  # It starts lower left.
    explained = float(squares[useful].sum() / squares.sum()) if useful else None
    return WeightPlane(origin, directions, explained)


class Landscape:
    """The landscape of a run as it is now. `work` fills it in, from coarse to fine."""

    def __init__(self, run: Run, *, race: bool = False) -> None:
        self.plan, self.race = run.trainer.plan, race
        self._number, self._end, self._log = run.number, run.end, run.log
        self.is_exact = is_exact(self.plan)
        self.plane: WeightPlane | None = None
        self.path = PlanePath(np.empty(0), np.empty((0, 2)))
        self.racers: Mapping[str, PlanePath] = {}
        self.bounds = np.zeros((2, 2))
        """The lowest and the highest value of each coordinate."""
        self.losses: np.ndarray | None = None
        """The loss on an even grid over `bounds`, with a row for each value of the second."""
        self.samples = 0
        self.problem = ""
        self.revision = next(_revisions)
        """Changes whenever there is something new to show."""

    def is_of(self, run: Run) -> bool:
        return (self._number, self._end) == (run.number, run.end) and self._log is run.log

    def work(self, run: Run) -> Work[None]:
        """Stops if the run changes meanwhile."""
        try:
            for fraction in self._work(run):
                yield fraction
                if not self.is_of(run):
                    return
        except UserError as error:
            self.problem, self.revision = str(error), next(_revisions)

    def follow(self, run: Run, trainer: Trainer) -> np.ndarray | None:
        """Locate a trainer's weights in the plane. As the run goes on, they extend the path."""
        specs = (
            [(x.key, x.shape) for x in parameters_of(plan)] for plan in (self.plan, trainer.plan)
        )
        if self.plane is None or run.number != self._number or next(specs) != next(specs):
            return None
        point, step, path = (
            self.plane.coordinates(flat_weights(trainer)),
            trainer.position.step,
            self.path,
        )
        if step > path.steps[-1] and len(path.steps) < 2 * _MAX_EXACT_POINTS:
            self.path = PlanePath(np.append(path.steps, step), np.vstack([path.points, point]))
        return point

    def _work(self, run: Run) -> Work[None]:
        trainer, first = run.trainer.copy(), run.last_change()
        if (size := len(flat_weights(trainer))) < 2:
            raise UserError("A landscape needs at least two parameters that learn.")
        count = (
            _MAX_EXACT_POINTS if self.is_exact else min(_MAX_PATH_POINTS, _PATH_BYTES // 4 // size)
        )
        rows, start = dict[int, np.ndarray](), RunState()
        for fraction, kept in _visit(run, first, max(3, count)):
            if kept and np.isfinite(weights := flat_weights(kept)).all():
                if self.is_exact and not rows:
                    start = kept.state(with_history=False)
                rows[kept.position.step] = weights
            yield 0.3 * fraction
        if not rows:
            raise UserError("The weights are not finite.")
        path = np.array(list(rows.values()))
        plane = (
            WeightPlane(np.zeros(2, np.float32), np.eye(2, dtype=np.float32))
            if self.is_exact
            else plane_through(path)
        )
        self.path = PlanePath(np.array(list(rows)), plane.coordinates(path))
        shown = [self.path.points]
        if self.is_exact:
            shown += yield from self._look_ahead(start, trainer.device)
        reach = max(float(np.linalg.norm(path[-1].astype(np.float64))), 1) / 2
        self.plane, self.bounds = plane, _bounds(np.concatenate(shown), reach)
        yield from self._measure(trainer, plane)

    def _look_ahead(self, start: RunState, device: str) -> Work[list[np.ndarray]]:
        """Run any race. Returns the points to keep in view, so that it holds still in training."""
        document = self.plan.document
        own = self.plan.require_program().objectives[0].optimizer
        optimizers = {"": own} | (racers(own.lr) if self.race else {})
        steps = min(
            MAX_RACE_STEPS, max(self.plan.total_steps, self._end.step - start.position.step)
        )
        paths, shown = {}, []
        for name, optimizer in optimizers.items():
            state = replace(start, optimizer={}) if name else start
            racer = Trainer(_with_optimizer(document, optimizer), state, device, recording=False)
            points, losses = [flat_weights(racer)], list[float]()
            while len(losses) < steps and np.isfinite(points[-1]).all():
                racer.step()
                racer.monitor.flush()
                losses.append(racer.monitor.loss or 0)
                points.append(flat_weights(racer))
                yield 0.3
            path = np.array(points, np.float64)
            paths[name] = PlanePath(start.position.step + np.arange(len(path)), path)
            # One that blows up may leave the view.
            shown.append(path[:-1][np.array(losses) <= losses[0] + abs(losses[0])])
        self.racers = {name: path for name, path in paths.items() if name}
        return shown

    def _measure(self, trainer: Trainer, plane: WeightPlane) -> Work[None]:
        """Measure ever finer grids, until the next would take too long."""
        plan, known = self.plan, dict[tuple[float, float], float]()
        wanted = _MAX_EXACT_SAMPLES if self.is_exact else plan.statistics_batch_size
        self.samples = min(wanted, plan.data.train_size)
        sample = trainer.data.train_sample(self.samples)
        parts = np.array_split(
            np.arange(self.samples), ceil(self.samples / max(3, plan.inspection_batch_size))
        )
        batches = [
            {name: x[rows[0] : rows[-1] + 1] for name, x in sample.items()} for rows in parts
        ]
        seconds, updater = 0.0, trainer.runtime.updaters[0]
        for size in _GRID_SIZES:
            if (
                known
                and seconds * size**2 / len(known) > _REFINING_SECONDS
                and size > _GRID_SIZES[1]
            ):
                return
            fractions = np.linspace(0, 1, size).tolist()
            for y, x in product(fractions, fractions):
                if (y, x) not in known:
                    started = perf_counter()
                    low, high = self.bounds.T
                    _set_weights(trainer, plane.weights_at(*(low + (high - low) * (x, y))))
                    with trainer.runtime.inspecting(ForwardMode.TRAIN_NO_DROPOUT):
                        runs = (trainer.runtime.run(updater.objective.graph, x) for x in batches)
                        means = [updater.total(losses).item() for losses in runs]
                    total = sum(mean * len(rows) for mean, rows in zip(means, parts, strict=True))
                    known[y, x] = total / self.samples if isfinite(total) else np.nan
                    seconds += perf_counter() - started
                    yield 0.3 + 0.7 * max(
                        len(known) / _GRID_SIZES[-1] ** 2, min(1, seconds / _REFINING_SECONDS)
                    )
            self.losses = np.array([[known[y, x] for x in fractions] for y in fractions])
            self.revision = next(_revisions)


def _with_optimizer(document: Document, optimizer: Optimizer) -> Document:
    return document.map_optimizers(lambda _: optimizer)


def _set_weights(trainer: Trainer, values: np.ndarray) -> None:
    start = 0
    for slot in trainer.runtime.updaters[0].slots.values():
        own = values[start : (start := start + slot.parameter.numel())]
        slot.parameter.data.copy_(engine.from_numpy(own.reshape(slot.parameter.shape)))


def _visit(run: Run, first: LogPosition, count: int) -> Iterator[tuple[float, Trainer | None]]:
    """Go through a run, yielding the fraction done, and a trainer at about `count` of its steps."""
    end, length = run.end, max(1, run.end.step - first.step)
    stored = [x for x in run.checkpoints.positions if first <= x < end]
    if run.seconds > _REPLAY_SECONDS and len(stored) >= _MIN_CHECKPOINTS:
        for goal in (first, *stored[:: ceil(len(stored) / (count - 2))], end):
            for position, trainer in run.replay(goal):
                yield (
                    max(0, position.step - first.step) / length,
                    trainer if position == goal else None,
                )
        return
    # Most of the way is covered early, so the points are closest there.
    wanted = set((first.step + length * np.linspace(0, 1, count) ** 2).round().tolist())
    for position, trainer in run.replay(end, since=first):
        is_kept = position >= first and (length < count or position.step in wanted)
        yield max(0, position.step - first.step) / length, trainer if is_kept else None


def _bounds(points: np.ndarray, reach: float) -> np.ndarray:
    """A box around points, with a margin. Around a single point, it extends by `reach`."""
    low, high = points.min(0), points.max(0)
    longest = float((high - low).max())
    half = np.maximum((high - low) * (0.5 + _MARGIN), 0.3 * longest) if longest else reach
    return np.column_stack([(low + high) / 2 - half, (low + high) / 2 + half])
