"""Probes of one sample's forward and backward passes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil

import numpy as np

import engine
from engine import Tensor, nn
from playground.data.source import INPUT_FIELD
from playground.layers import LSTM, Embedding, Input
from playground.model.document import NodePath
from playground.model.planning.planned import OutputPort, PlannedGraph, ValueRef
from playground.probes import inputs, tensor_images
from playground.probes.base import Probe, ProbeContext, ProbeSource, SampleChoice, SourceProbe
from playground.probes.inputs import InputPreview
from playground.probes.tensor_images import TensorImage
from playground.training import prediction
from playground.training.records import Phase, Prediction, UserSample
from playground.training.replay.recorded_step import StepCursor
from playground.training.tracing import Trace
from playground.training.weights import to_numpy

MAX_MAPS = 64


@dataclass(frozen=True)
class SampleActivations:
    """A thumbnail of every node for one sample, and the network's output for it."""

    images: Mapping[NodePath, TensorImage]
    """Each node's output, or the gradient of this sample's loss with respect to that."""
    result: np.ndarray
    """The network's output, flattened, with classes as probabilities. Empty for many labels."""
    label: int | None = None
    """The actual class; or for a user's own sample, the predicted one."""
    index: int | None = None
    """The sample's index in the test set."""
    gradients: bool = False
    pictures: Mapping[ValueRef, np.ndarray] = field(default_factory=dict)
    """The pixels of each field that the network reads and that is an image, by its name."""
    row: int | None = None
    """When stepping, the sample's index in the step's batch. It is then not a test sample."""
    backward: frozenset[NodePath] = frozenset()
    """When stepping, the nodes whose images are gradients."""
    text: str = ""
    """The words that the network reads, if the input is a labelled text."""


def _sample_values(
    source: ProbeSource, sample: SampleChoice, *, gradients: bool
) -> dict[OutputPort, Tensor]:
    """Each output or its gradient: for a trainer's test sample, or one of a script's batch."""
    if isinstance(source, ProbeContext):
        trace, row = source.trace_sample(sample).trace, 0
        batches = trace.gradients.outputs if gradients else trace.outputs
    else:
        row = sample if isinstance(sample, int) else 0
        batches = source.activation_gradients if gradients else source.activations
    return {port: x.detach()[row % len(x)] for port, x in batches.items() if x.ndim}


@dataclass(frozen=True)
class ThumbnailsProbe(SourceProbe[SampleActivations]):
    """Makes the thumbnails that the canvas shows on its cards."""

    reads_activations, time_weight = True, 2

    sample: SampleChoice = 0
    gradients: bool = False
    within: NodePath | None = None
    """The block whose nodes are wanted, () for the main graph, or None for every node."""

    def compute(self, context: ProbeSource) -> SampleActivations:
        if isinstance(context, ProbeContext) and context.cursor:
            return self._up_to_cursor(context.cursor)
        values = _sample_values(context, self.sample, gradients=self.gradients)
        images = {
            path: tensor_images.thumbnail(tensor.float())
            for (path, index), tensor in values.items()
            if self.within in (None, path[:-1]) and not index
        }
        if not isinstance(context, ProbeContext):
            return SampleActivations(images, np.empty(0), gradients=self.gradients)
        traced = context.trace_sample(self.sample)
        trace, plan = traced.trace, context.plan
        has_result = plan.head is not None and not (plan.head.classes and plan.head.target.shape)
        result = to_numpy(trace.prediction) if has_result else np.empty(0)
        fields = {name: trace.batch[name][0] for name in plan.require_program().fields}
        pictures: dict[ValueRef, np.ndarray] = {
            name: image
            for name, x in fields.items()
            if x.ndim == 3
            and (image := inputs.preview_input(context.trainer, to_numpy(x), name).image)
            is not None
        }
        label = None
        if plan.head and plan.is_classification and result.ndim == 2:
            result, label = (
                prediction.probabilities(plan, result),
                trace.batch[plan.head.field].item(),
            )
        text = ""
        if plan.data.has_texts:
            text = inputs.preview_input(context.trainer, to_numpy(fields[INPUT_FIELD])).text
        return SampleActivations(
            images, result.ravel(), label, traced.index, self.gradients, pictures, text=text
        )

    def _up_to_cursor(self, cursor: StepCursor) -> SampleActivations:
        """Show each node's output once the cursor passes it, and on the way back its gradient."""
        trace = cursor.recorded.trace
        row = (self.sample if isinstance(self.sample, int) else 0) % trace.size
        images, backward = {}, set()
        for (path, index), output in trace.outputs.items():
            if self.within not in (None, path[:-1]) or index or not output.ndim:
                continue
            producer, _ = trace.producer(output) or (path, 0)
            is_input = isinstance(cursor.recorded.plan.nodes[producer].layer, Input)
            gradient = cursor.has_reached(Phase.BACKWARD, producer) and output.is_floating_point()
            if gradient:
                backward.add(path)
                images[path] = tensor_images.thumbnail(trace.gradients.outputs[path, 0][row])
            elif is_input or cursor.has_reached(Phase.FORWARD, producer):
                images[path] = tensor_images.thumbnail(output.detach()[row].float())
        return SampleActivations(images, np.empty(0), row=row, backward=frozenset(backward))


class BatchLossProbe(Probe[Mapping[NodePath, float]]):
    """Computes each loss of the current weights on the next step's batch, which Explain uses.

    When stepping, a loss is missing until the forward pass has reached it.
    """

    def compute(self, context: ProbeContext) -> Mapping[NodePath, float]:
        cursor, values = context.cursor, dict[NodePath, Tensor]()
        for objective in context.plan.require_program().objectives:
            index, paths = objective.index, [loss.path for loss in objective.losses]
            if cursor is None:
                values |= dict(zip(paths, context.trainer.next_losses(index), strict=True))
                continue
            for path in paths:
                if cursor.has_reached(Phase.FORWARD, path, index):
                    values[path] = cursor.step.turn(index).trace.outputs[path, 0]
        return {path: float(value.item()) for path, value in values.items()}


@dataclass(frozen=True)
class PredictionProbe(Probe[Prediction]):
    """Predicts a user's own sample."""

    sample: UserSample

    def compute(self, context: ProbeContext) -> Prediction:
        traced = context.trace_sample(self.sample)
        if traced.index is not None:
            return Prediction((), (), False, traced.notes)
        return prediction.to_prediction(
            context.plan, to_numpy(traced.trace.prediction), traced.notes
        )


@dataclass(frozen=True)
class PredictedMaskProbe(Probe[tuple[InputPreview, np.ndarray]]):
    """Gives a user's own image as the network sees it, and the class predicted for each pixel."""

    sample: UserSample

    def compute(self, context: ProbeContext) -> tuple[InputPreview, np.ndarray] | None:
        traced, head = context.trace_sample(self.sample), context.plan.head
        if head is None or not head.has_masks or traced.index is not None:
            return None
        x, mask = (to_numpy(traced.trace.batch[name])[0] for name in (INPUT_FIELD, head.field))
        return inputs.preview_input(context.trainer, x), inputs.mask_preview(mask)


@dataclass(frozen=True)
class ImageStack:
    """Images that share one colour scale. Their `index` counts within the whole of `shape`."""

    images: tuple[TensorImage, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class FeatureMapsProbe(SourceProbe[ImageStack]):
    """Shows a node's output: a map per channel from `first` on, or if it has none, one image."""

    reads_activations = True

    path: NodePath
    sample: SampleChoice = 0
    gradients: bool = False
    first: int = 0
    output: int = 0
    """Which of the node's outputs to show."""

    def compute(self, context: ProbeSource) -> ImageStack | None:
        outputs = _sample_values(context, self.sample, gradients=self.gradients)
        if (values := outputs.get((self.path, self.output))) is None:
            return None
        values = values.float() if values.ndim else values.float()[None]
        if values.ndim > 3:  # Only a script's own modules give so many axes.
            values = values.flatten(0, -3)
        if values.ndim < 3:
            return ImageStack((tensor_images.full_image(values),), tuple(values.shape))
        channels = range(len(values))[self.first : self.first + MAX_MAPS]
        images = tensor_images.channel_images(values, channels, 64)
        return ImageStack(images, tuple(values.shape))


@dataclass(frozen=True)
class RecurrentStatesProbe(Probe[Mapping[str, TensorImage]]):
    """Shows a recurrent layer's input and states, by title, with a column per time step."""

    path: NodePath
    sample: SampleChoice = 0

    def compute(self, context: ProbeContext) -> Mapping[str, TensorImage] | None:
        planned, runtime = context.plan.nodes.get(self.path), context.trainer.runtime
        trace = context.trace_sample(self.sample).trace
        if planned is None or not planned.layer.is_recurrent or (self.path, 0) not in trace.outputs:
            return None
        x, *initial_state = trace.inputs(planned)
        tensors = {"Input": x[0], "State": trace.outputs[self.path, 0][0]}
        if isinstance(planned.layer, LSTM) and not (planned.layer.bidirectional or initial_state):
            module, state, cells = runtime.net.forward_context(self.path).module, None, []
            with runtime.inspecting():
                for t in range(x.size(1)):
                    state = module(x[:, t : t + 1], state)[1]
                    cells.append(state[1][-1, 0])
            tensors["Cell"] = engine.stack(cells)
        tensors["Gradient at the input"] = trace.gradients.wires[self.path, 0][0]
        return {title: tensor_images.full_image(tensor) for title, tensor in tensors.items()}


@dataclass(frozen=True)
class SaliencyMap:
    """The gradient of one output with respect to the input."""

    preview: InputPreview
    magnitudes: np.ndarray
    """The gradient's norm for each pixel of the preview, time step, or column."""
    labels: tuple[str, ...]
    """The name of each token or column, or how many steps of a series ago each value is."""
    output_name: str
    """The output that was differentiated, in words."""
    is_sequence: bool


@dataclass(frozen=True)
class SaliencyProbe(Probe[SaliencyMap]):
    """Computes how much a small change in each part of the input would move the prediction."""

    sample: SampleChoice = 0

    def compute(self, context: ProbeContext) -> SaliencyMap | None:
        plan, trace = context.plan, context.trace_sample(self.sample).trace
        if (path := _stand_in_for_input(plan.head.graph) if plan.head else None) is None:
            return None
        x, (output, output_name) = to_numpy(trace.x)[0], _choose_output(context, trace)
        gradient = trace.gradients_of(output).outputs[path, 0][0].double()
        axis = {1: None, 2: 1, 3: 0}[gradient.ndim]
        magnitudes = gradient.abs() if axis is None else gradient.square().sum(axis).sqrt()
        preview = inputs.preview_input(context.trainer, x)
        if preview.image is not None:
            stride = ceil(x.shape[1] / len(preview.image))
            magnitudes = nn.functional.max_pool2d(magnitudes[None], stride, ceil_mode=True)[0]
        labels = preview.tokens or tuple(feature.name for feature in inputs.features(plan))
        if preview.series is not None:
            labels = tuple(f"−{steps}" for steps in range(len(x), 0, -1))
        magnitudes = magnitudes[: len(preview.tokens)] if plan.data.has_texts else magnitudes
        return SaliencyMap(preview, to_numpy(magnitudes), labels, output_name, gradient.ndim == 2)


def _stand_in_for_input(graph: PlannedGraph) -> NodePath | None:
    """The node whose output stands for the input. Ids have no gradient, but embeddings do."""
    start = next((x for x in graph.nodes if x.sources == (INPUT_FIELD,)), None)
    if start is None or not start.output.vocab_size:
        return start.path if start else None
    readers = (x for x in graph.nodes if graph.part([(x.node.id, 0)]).fields == (INPUT_FIELD,))
    nodes = PlannedGraph(tuple(readers), ()).walk()
    return next((x.path for x in nodes if isinstance(x.layer, Embedding)), None)


def _choose_output(context: ProbeContext, trace: Trace) -> tuple[Tensor, str]:
    """Choose and name the scalar to differentiate: the top class's score, or the summed output."""
    plan = context.plan
    with engine.enable_grad():
        result = trace.prediction[0]
        if result.ndim == 3 and plan.is_classification:
            return result.amax(-1).sum(), "the best score of every pixel"
        if not plan.is_classification:
            return result.sum(), "the output" if result.numel() == 1 else "the sum of the outputs"
        scores, suffix = (result[-1], " at the last step") if result.ndim == 2 else (result, "")
        probabilities = prediction.probabilities(plan, to_numpy(scores))
        name = prediction.class_names(plan)[best := int(np.argmax(probabilities))]
        return scores[min(best, len(scores) - 1)], f"the score of {name!r}{suffix}"
