"""One sample on its way through the network, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor, nn
from playground.layers import GRU, LSTM, RNN, Embedding, Family
from playground.model.document import NodePath
from playground.model.planning.plan import PlannedNode
from playground.probes import inputs, tensor_images
from playground.probes.base import Probe, ProbeContext, SampleChoice
from playground.probes.inputs import InputPreview
from playground.probes.tensor_images import TensorImage
from playground.training import prediction
from playground.training.records import Phase, Prediction, UserSample
from playground.training.replay.recorded_step import StepCursor
from playground.training.runtime import ForwardMode
from playground.training.tracing import Trace
from playground.training.weights import to_numpy

MAX_MAPS = 64
_MOST_STEPS, _MOST_HEADS = 128, 16


@dataclass(frozen=True)
class SampleActivations:
    images: Mapping[NodePath, TensorImage]
    """Each node's output, or the gradient of this sample's loss with respect to that."""
    result: NDArray[Any]
    """The network's output, flattened; for a classifier, as probabilities."""
    label: int | None
    """The true class; or for a sample of the user's own, the predicted one."""
    index: int | None
    """Its place in the test set."""
    gradients: bool
    preview: InputPreview | None
    """Of an input that is an image."""
    row: int | None = None
    """In a walk, its place in the step's batch, and then it is no test sample."""
    backward: frozenset[NodePath] = frozenset()
    """In a walk, the nodes that show their gradients."""


@dataclass(frozen=True)
class ThumbnailsProbe(Probe[SampleActivations]):
    time_weight = 2

    pick: SampleChoice = 0
    gradients: bool = False
    within: NodePath | None = None
    """The block whose nodes are wanted, () for the main graph, or None for every node."""

    def compute(self, scene: ProbeContext) -> SampleActivations:
        if scene.cursor:
            return self._so_far(scene.cursor)
        followed = scene.trace_sample(self.pick)
        trace, plan = followed.trace, scene.plan
        tensors = trace.gradients.outputs if self.gradients else trace.outputs
        shown = {
            path: tensor_images.thumbnail(each.detach()[0].float())
            for path, each in tensors.items()
            if self.within in (None, path[:-1])
        }
        result, x = to_numpy(trace.result), trace.x[0]
        about = (
            followed.index,
            self.gradients,
            inputs.preview_input(scene.trainer, to_numpy(x)) if x.ndim == 3 else None,
        )
        if not plan.is_classification or result.ndim != 2:
            return SampleActivations(shown, result.ravel(), None, *about)
        chances = prediction.probabilities(plan, result)[0]
        return SampleActivations(shown, chances, trace.target.item(), *about)

    def _so_far(self, walk: StepCursor) -> SampleActivations:
        """What each node has given, or once the backward pass has reached it, its gradient."""
        trace = walk.recorded.trace
        row = (self.pick if isinstance(self.pick, int) else 0) % len(trace.x)
        shown, backward = {}, set()
        for path, output in trace.outputs.items():
            maker = trace.producer(output) if self.within in (None, path[:-1]) else None
            if maker and walk.has_reached(Phase.BACKWARD, maker):
                backward.add(path)
                shown[path] = tensor_images.thumbnail(trace.gradients.outputs[path][row])
            elif maker and (
                walk.has_reached(Phase.FORWARD, maker)
                or not walk.recorded.plan.nodes[maker].sources
            ):
                shown[path] = tensor_images.thumbnail(output.detach()[row].float())
        return SampleActivations(
            shown, np.empty(0), None, None, False, None, row, frozenset(backward)
        )


@dataclass(frozen=True)
class BatchLossProbe(Probe[float]):
    """The loss of the weights as they are on the coming step's batch, which Explain works out.

    A walk has none until its forward pass reaches the loss.
    """

    def compute(self, scene: ProbeContext) -> float | None:
        if walk := scene.cursor:
            reached = walk.has_reached(Phase.FORWARD, scene.plan.require_program().loss.path)
            return walk.recorded.trace.loss.item() if reached else None
        ready, (x, y) = scene.trainer.runtime, scene.trainer.batch()
        with ready.inspecting(ForwardMode.TRAIN) as net:
            return float(ready.loss(net(x), ready.target(x, y)).item())


@dataclass(frozen=True)
class PredictionProbe(Probe[Prediction]):
    query: UserSample

    def compute(self, scene: ProbeContext) -> Prediction:
        followed = scene.trace_sample(self.query)
        if followed.index is not None:
            return Prediction((), (), False, followed.notes)
        return prediction.to_prediction(scene.plan, to_numpy(followed.trace.result), followed.notes)


@dataclass(frozen=True)
class ImageStack:
    """Pictures that share one colour scale. Their `index` counts within the whole of `shape`."""

    titles: tuple[str, ...]
    images: tuple[TensorImage, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class FeatureMapsProbe(Probe[ImageStack]):
    """A node's output: a map for each channel of an image from `first` on, or else one picture."""

    path: NodePath
    pick: SampleChoice = 0
    gradients: bool = False
    first: int = 0

    def compute(self, scene: ProbeContext) -> ImageStack | None:
        trace = scene.trace_sample(self.pick).trace
        found = (trace.gradients.outputs if self.gradients else trace.outputs).get(self.path)
        if found is None:
            return None
        values = found.detach()[0].float()
        if values.ndim < 3:
            return ImageStack(("",), (tensor_images.full_image(values),), tuple(values.shape))
        channels = range(len(values))[self.first : self.first + MAX_MAPS]
        titles = tuple(f"channel {each}" for each in channels)
        return ImageStack(
            titles, tensor_images.channel_images(values, channels, 64), tuple(values.shape)
        )


def is_attention(step: PlannedNode) -> bool:
    return step.layer.family is Family.ATTENTION and hasattr(step.layer, "nhead")


@dataclass(frozen=True)
class AttentionMaps:
    heads: Mapping[str, ImageStack]
    """For each attention inside the node, by name. A row is a query, and a column a key."""
    tokens: tuple[str, ...]
    """What each step of the input says, if it is text."""


@dataclass(frozen=True)
class AttentionProbe(Probe[AttentionMaps]):
    path: NodePath
    pick: SampleChoice = 0

    def compute(self, scene: ProbeContext) -> AttentionMaps | None:
        step, ready = scene.plan.nodes.get(self.path), scene.trainer.runtime
        trace = scene.trace_sample(self.pick).trace
        if step is None or not is_attention(step) or self.path not in trace.outputs:
            return None
        use, heads = ready.net.uses()[self.path], {}
        names = {
            m: n for n, m in use.module.named_modules() if isinstance(m, nn.MultiheadAttention)
        }

        def note(module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
            asked = kwargs | {"need_weights": True, "average_attn_weights": False}
            weights = module.forward(*args, **asked)[1][0]
            shown = range(min(len(weights), _MOST_HEADS))
            heads[names[module] or step.attribute] = ImageStack(  # type: ignore[index]
                tuple(f"head {each}" for each in shown),
                tensor_images.channel_images(weights, shown, _MOST_STEPS),
                tuple(weights.shape),
            )

        hooks = [module.register_forward_hook(note, with_kwargs=True) for module in names]
        try:
            with ready.inspecting():
                step.layer.forward(use, *trace.inputs(step))
        finally:
            for hook in hooks:
                hook.remove()
        words = scene.plan.data.tokens
        return AttentionMaps(heads, tuple(words[id] for id in trace.x[0].tolist()) if words else ())


def is_recurrent(step: PlannedNode) -> bool:
    return isinstance(step.layer, RNN | GRU | LSTM)


@dataclass(frozen=True)
class RecurrentStatesProbe(Probe[Mapping[str, TensorImage]]):
    """A recurrent layer over time, by title. Each picture has a column for each step."""

    path: NodePath
    pick: SampleChoice = 0

    def compute(self, scene: ProbeContext) -> Mapping[str, TensorImage] | None:
        step, ready = scene.plan.nodes.get(self.path), scene.trainer.runtime
        trace = scene.trace_sample(self.pick).trace
        if step is None or not is_recurrent(step) or self.path not in trace.outputs:
            return None
        (x,) = trace.inputs(step)
        found = {"Input": x[0], "State": trace.outputs[self.path][0]}
        if isinstance(step.layer, LSTM) and not step.layer.bidirectional:
            module, state, cells = ready.net.uses()[self.path].module, None, []
            with ready.inspecting():
                for at in range(x.size(1)):
                    state = module(x[:, at : at + 1], state)[1]
                    cells.append(state[1][-1, 0])
            found["Cell"] = engine.stack(cells)
        found["Gradient at the input"] = trace.gradients.wires[self.path, 0][0]
        return {title: tensor_images.full_image(each.detach()) for title, each in found.items()}


@dataclass(frozen=True)
class SaliencyMap:
    preview: InputPreview
    magnitudes: NDArray[Any]
    """For each pixel of the portrait, step of a sequence, or column: the gradient's length."""
    labels: tuple[str, ...]
    """For each token or column."""
    output_name: str
    """What was differentiated."""
    is_sequence: bool


@dataclass(frozen=True)
class SaliencyProbe(Probe[SaliencyMap]):
    """How much a small change in each part of the input would move the network's answer."""

    pick: SampleChoice = 0

    def compute(self, scene: ProbeContext) -> SaliencyMap | None:
        plan, trace = scene.plan, scene.trace_sample(self.pick).trace
        entry = next((x.path for x in plan.nodes.values() if _takes_over(x, trace)), None)
        if entry is None:
            return None
        x, (answer, of) = to_numpy(trace.x)[0], _answer(scene, trace)
        gradient = trace.gradients_of(answer).outputs[entry][0].double()
        axis = {1: None, 2: 1, 3: 0}[gradient.ndim]
        strengths = gradient.abs() if axis is None else gradient.square().sum(axis).sqrt()
        shown = inputs.preview_input(scene.trainer, x)
        if shown.image is not None:
            stride = ceil(x.shape[1] / len(shown.image))
            strengths = nn.functional.max_pool2d(strengths[None], stride, ceil_mode=True)[0]
        words = plan.data.tokens
        labels = [words[id] for id in x] if words else [each.name for each in inputs.features(plan)]
        return SaliencyMap(shown, to_numpy(strengths), tuple(labels), of, gradient.ndim == 2)


def _takes_over(step: PlannedNode, trace: Trace) -> bool:
    """Ids have no gradient, so their embedding stands for them."""
    ids = not trace.x.is_floating_point()
    return step.path in trace.outputs and (isinstance(step.layer, Embedding) or not ids)


def _answer(scene: ProbeContext, trace: Trace) -> tuple[Tensor, str]:
    plan, result = scene.plan, trace.result[0]
    with engine.enable_grad():
        if not plan.is_classification:
            return result.sum(), "the output" if result.numel() == 1 else "the sum of the outputs"
        scores, where = (result[-1], " at the last step") if result.ndim == 2 else (result, "")
        chances = prediction.probabilities(plan, to_numpy(scores))
        name = prediction.class_names(plan)[best := int(np.argmax(chances))]
        return scores[min(best, len(scores) - 1)], f"the score of {name!r}{where}"
