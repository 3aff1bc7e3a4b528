"""What a network does all over a plane of two of its inputs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from playground.data import Plane
from playground.layers import Dropout, Family, Identity, Linear
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec, Plan, PlannedNode
from playground.probes import inputs, tensor_images
from playground.probes.base import Probe, ProbeContext
from playground.training import prediction
from playground.training.network import OutputRecorder
from playground.training.weights import WEIGHT, to_numpy

MAX_NEURONS, MAX_DENSE_LAYERS = 32, 12
_MOST_POINTS = 1000
_MARGIN = 0.06

AxisPair = tuple[int, int] | None
"""Two of `inputs.axes`, across and up."""


@dataclass(frozen=True)
class PlaneArea:
    """In the inputs' own units. In a map of it, row 0 is the top, and cells tile it exactly."""

    axes: tuple[int, int]
    names: tuple[str, str]
    x_range: tuple[float, float]
    y_range: tuple[float, float]


class _Grid:
    def __init__(self, scene: ProbeContext, wanted: AxisPair, side: int) -> None:
        plan, self.axes = scene.plan, list(inputs.plane_axes(scene.plan, wanted))
        every, source = inputs.features(plan), plan.document.data
        self._features = [every[axis] for axis in self.axes]
        self.train = tuple(each.numpy() for each in scene.trainer.data.train_sample(_MOST_POINTS))
        known = self.train[0][:, self.axes].astype(np.float64)
        low, high = known.min(0), known.max(0)
        if isinstance(source, Plane):
            high = np.full(2, np.abs(known).max())
            low = -high
        margin = np.where(high > low, _MARGIN * (high - low), 1)
        ends = np.array([low - margin, high + margin])
        centres = ends[0] + (np.arange(side)[:, None] + 0.5) / side * (ends[1] - ends[0])
        places = np.stack(np.meshgrid(centres[:, 0], centres[::-1, 1]), -1).reshape(-1, 2)
        x = np.tile(self.train[0].mean(0), (len(places), 1))
        x[:, self.axes] = places
        self.x = engine.from_numpy(source.features(x[:, :2]) if isinstance(source, Plane) else x)
        across, up = map(tuple, self._in_own_units(ends).T.tolist())
        first, second = (each.name for each in self._features)
        self.area = PlaneArea((self.axes[0], self.axes[1]), (first, second), across, up)

    def _in_own_units(self, places: NDArray[Any]) -> NDArray[Any]:
        stds, means = np.array([(each.std, each.mean) for each in self._features]).T
        return np.asarray(places * stds + means)

    def places(self, x: NDArray[Any]) -> NDArray[Any]:
        return self._in_own_units(x[:, self.axes])


def has_plane(plan: Plan) -> bool:
    return len(inputs.axes(plan)) > 1


@dataclass(frozen=True)
class DecisionRegions:
    """`values` are class numbers; or without `classes`, the last target in its own units."""

    area: PlaneArea
    values: NDArray[Any]
    """The prediction in each cell. NaN where the output is not finite."""
    confidence: NDArray[Any] | None
    """The probability of each cell's class."""
    classes: tuple[str, ...]
    points: NDArray[Any]
    """Up to a thousand training points and as many test points, across and up."""
    targets: NDArray[Any]
    samples: NDArray[Any]
    """Each point's place in the test set, or −1 for a training point."""


@dataclass(frozen=True)
class BoundaryProbe(Probe[DecisionRegions]):
    axes: AxisPair = None
    resolution: int = 64

    def compute(self, scene: ProbeContext) -> DecisionRegions | None:
        plan, ready = scene.plan, scene.trainer.runtime
        if not has_plane(plan) or ready.program.reconstructs:
            return None
        grid, shape, certainty = (
            _Grid(scene, self.axes, self.resolution),
            (self.resolution, self.resolution),
            None,
        )
        with ready.inspecting() as net:
            output = np.concatenate([to_numpy(net(x)) for _, x in scene.batches(grid.x)])
        if plan.is_classification:
            chances = prediction.probabilities(plan, output)
            values, certainty = chances.argmax(-1), chances.max(-1).reshape(shape)
        else:
            values = prediction.unscale_last_target(plan, output[:, -1])
        values = np.where(np.isfinite(output).all(1), values, np.nan).reshape(shape)
        test = tuple(each.numpy() for each in scene.trainer.data.test(slice(_MOST_POINTS)))
        x, y = (np.concatenate(pair) for pair in zip(grid.train, test, strict=True))
        samples = np.arange(-len(grid.train[0]), len(test[0])).clip(min=-1)
        truths = prediction.unscale_last_target(plan, y.reshape(len(y), -1)[:, -1])
        classes = plan.data.classes
        return DecisionRegions(
            grid.area, values, certainty, classes, grid.places(x), truths, samples
        )


@dataclass(frozen=True)
class NeuronLayer:
    """The inputs; or a Linear together with the activations and norms that follow it."""

    name: str
    path: NodePath
    """The last of those nodes, whose output the maps show."""
    total: int
    """How many neurons it has. Only the first `MOST_NEURONS` are shown."""
    labels: tuple[str, ...]
    maps: NDArray[Any]
    """Neurons × rows × columns."""
    weight: ParameterSpec | None = None
    connections: NDArray[Any] | None = None
    """Neurons × those of the layer before: the part of `weight` asked for, if it exists."""
    biases: NDArray[Any] | None = None
    limit: float = 0.0
    """The largest finite magnitude in the whole of that part."""

    @cached_property
    def peak(self) -> float:
        """The largest finite magnitude in the maps."""
        return float(np.abs(self.maps[np.isfinite(self.maps)]).max(initial=0))


@dataclass(frozen=True)
class NeuronDiagram:
    area: PlaneArea
    layers: tuple[NeuronLayer, ...]
    part: str


def dense_groups(plan: Plan) -> list[list[PlannedNode]] | str:
    """The network as its input and runs that each start with a Linear; or why it is not so."""
    if plan.program is None:
        return "The network is not finished."
    if not has_plane(plan):
        return (
            "Neurons are drawn for points in a plane, and for tables with two columns of numbers."
        )
    network = plan.program.network
    groups = [[network.input]]
    for before, step in pairwise((network.input, *network.nodes)):
        layer = step.layer
        gentle = layer.family in (Family.ACTIVATION, Family.NORM) or isinstance(layer, Identity)
        if step.sources != (before.node.id,) or not (gentle or isinstance(layer, Linear | Dropout)):
            return (
                "Neurons are drawn for a chain of Linear layers and activations. "
                f"{step.node.name} does not fit."
            )
        if isinstance(layer, Linear):
            groups.append([])
        groups[-1].append(step)
    if len(groups) > MAX_DENSE_LAYERS + 1:
        return f"Neurons are drawn for up to {MAX_DENSE_LAYERS} Linear layers."
    return groups


@dataclass(frozen=True)
class NeuronsProbe(Probe[NeuronDiagram]):
    axes: AxisPair = None
    part: str = WEIGHT
    """What connections are drawn by."""
    resolution: int = 32

    def compute(self, scene: ProbeContext) -> NeuronDiagram | None:
        if isinstance(groups := dense_groups(scene.plan), str):
            return None
        grid, parts = _Grid(scene, self.axes, self.resolution), []
        for _, x in scene.batches(grid.x):
            with scene.trainer.runtime.inspecting() as net:
                net(x, recorder := OutputRecorder())
            parts.append([to_numpy(recorder.outputs[g[-1].path][:, :MAX_NEURONS]) for g in groups])
        maps = (np.concatenate(each).T for each in zip(*parts, strict=True))
        layers = (
            self._layer(scene, group, each.reshape(-1, self.resolution, self.resolution))
            for group, each in zip(groups, maps, strict=True)
        )
        return NeuronDiagram(grid.area, tuple(layers), self.part)

    def _layer(
        self, scene: ProbeContext, group: list[PlannedNode], maps: NDArray[Any]
    ) -> NeuronLayer:
        plan, first, last = scene.plan, group[0], group[-1]
        names = [each.name for each in inputs.features(plan)] if not first.sources else []
        if first.sources and last.node.id == plan.require_program().network.output:
            names = list(plan.data.classes) or [each.name for each in plan.data.target_scales]
        total = last.output.features
        labels = names[: len(maps)] if len(names) == total else map(str, range(len(maps)))
        about = " → ".join(step.node.name for step in group), last.path, total, tuple(labels), maps
        if not first.sources:
            return NeuronLayer(*about)
        specs = list(first.parameter_specs())
        weight, bias = ([scene.tensors(spec).get(self.part) for spec in specs] + [None])[:2]
        if weight is None:
            return NeuronLayer(*about, specs[0])
        biases = None if bias is None else to_numpy(bias[:MAX_NEURONS])
        links = to_numpy(weight[:MAX_NEURONS, :MAX_NEURONS])
        return NeuronLayer(*about, specs[0], links, biases, tensor_images.max_magnitude(weight))
