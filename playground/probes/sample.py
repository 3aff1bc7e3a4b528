"""One sample on its way through the network, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor, nn
from playground.debugging.record import Walk
from playground.model.document import Path
from playground.model.layers import GRU, LSTM, RNN, Embedding, Family
from playground.model.plan import Step
from playground.probes import inputs, pictures
from playground.probes.base import Pick, Probe, Scene
from playground.probes.inputs import Portrait
from playground.probes.pictures import Picture
from playground.training import prediction
from playground.training.machinery import Mode
from playground.training.tracing import Trace
from playground.training.views import Answer, Phase, Query
from playground.training.weights import host

MOST_MAPS = 64
_MOST_STEPS, _MOST_HEADS = 128, 16


@dataclass(frozen=True)
class Sample:
    pictures: Mapping[Path, Picture]
    """Each node's output, or the gradient of this sample's loss with respect to that."""
    result: NDArray[Any]
    """The network's output, flattened; for a classifier, as probabilities."""
    label: int | None
    """The true class; or for a sample of the user's own, the predicted one."""
    index: int | None
    """Its place in the test set."""
    gradients: bool
    portrait: Portrait | None
    """Of an input that is an image."""
    row: int | None = None
    """In a walk, its place in the step's batch, and then it is no test sample."""
    backward: frozenset[Path] = frozenset()
    """In a walk, the nodes that show their gradients."""


@dataclass(frozen=True)
class Thumbnails(Probe[Sample]):
    claim = 2

    pick: Pick = 0
    gradients: bool = False
    within: Path | None = None
    """The block whose nodes are wanted, () for the main graph, or None for every node."""

    def take(self, scene: Scene) -> Sample:
        if scene.walk:
            return self._so_far(scene.walk)
        followed = scene.follow(self.pick)
        trace, plan = followed.trace, scene.plan
        tensors = trace.gradients.outputs if self.gradients else trace.outputs
        shown = {
            path: pictures.thumbnail(each.detach()[0].float())
            for path, each in tensors.items()
            if self.within in (None, path[:-1])
        }
        result, x = host(trace.result), trace.x[0]
        about = (
            followed.index,
            self.gradients,
            inputs.portrait(scene.trainer, host(x)) if x.ndim == 3 else None,
        )
        if not plan.classifies or result.ndim != 2:
            return Sample(shown, result.ravel(), None, *about)
        chances = prediction.probabilities(plan, result)[0]
        return Sample(shown, chances, trace.target.item(), *about)

    def _so_far(self, walk: Walk) -> Sample:
        """What each node has given, or once the backward pass has reached it, its gradient."""
        trace = walk.record.trace
        row = (self.pick if isinstance(self.pick, int) else 0) % len(trace.x)
        shown, backward = {}, set()
        for path, output in trace.outputs.items():
            maker = trace.maker(output) if self.within in (None, path[:-1]) else None
            if maker and walk.reached(Phase.BACKWARD, maker):
                backward.add(path)
                shown[path] = pictures.thumbnail(trace.gradients.outputs[path][row])
            elif maker and (
                walk.reached(Phase.FORWARD, maker) or not walk.record.plan.steps[maker].sources
            ):
                shown[path] = pictures.thumbnail(output.detach()[row].float())
        return Sample(shown, np.empty(0), None, None, False, None, row, frozenset(backward))


@dataclass(frozen=True)
class BatchLoss(Probe[float]):
    """The loss of the weights as they are on the coming step's batch, which Explain works out.

    A walk has none until its forward pass reaches the loss.
    """

    def take(self, scene: Scene) -> float | None:
        if walk := scene.walk:
            reached = walk.reached(Phase.FORWARD, scene.plan.finished().loss.path)
            return walk.record.trace.loss.item() if reached else None
        ready, (x, y) = scene.trainer.ready, scene.trainer.batch()
        with ready.looking(Mode.TRAINING) as net:
            return float(ready.loss(net(x), ready.target(x, y)).item())


@dataclass(frozen=True)
class Answered(Probe[Answer]):
    query: Query

    def take(self, scene: Scene) -> Answer:
        followed = scene.follow(self.query)
        if followed.index is not None:
            return Answer((), (), False, followed.notes)
        return prediction.answer(scene.plan, host(followed.trace.result), followed.notes)


@dataclass(frozen=True)
class Maps:
    """Pictures that share one colour scale. Their `index` counts within the whole of `shape`."""

    titles: tuple[str, ...]
    pictures: tuple[Picture, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class FeatureMaps(Probe[Maps]):
    """A node's output: a map for each channel of an image from `first` on, or else one picture."""

    path: Path
    pick: Pick = 0
    gradients: bool = False
    first: int = 0

    def take(self, scene: Scene) -> Maps | None:
        trace = scene.follow(self.pick).trace
        found = (trace.gradients.outputs if self.gradients else trace.outputs).get(self.path)
        if found is None:
            return None
        values = found.detach()[0].float()
        if values.ndim < 3:
            return Maps(("",), (pictures.whole(values),), tuple(values.shape))
        channels = range(len(values))[self.first : self.first + MOST_MAPS]
        titles = tuple(f"channel {each}" for each in channels)
        return Maps(titles, pictures.planes(values, channels, 64), tuple(values.shape))


def attends(step: Step) -> bool:
    return step.layer.family is Family.ATTENTION and hasattr(step.layer, "heads")


@dataclass(frozen=True)
class AttentionMaps:
    heads: Mapping[str, Maps]
    """For each attention inside the node, by name. A row is a query, and a column a key."""
    tokens: tuple[str, ...]
    """What each step of the input says, if it is text."""


@dataclass(frozen=True)
class Attention(Probe[AttentionMaps]):
    path: Path
    pick: Pick = 0

    def take(self, scene: Scene) -> AttentionMaps | None:
        step, ready = scene.plan.steps.get(self.path), scene.trainer.ready
        trace = scene.follow(self.pick).trace
        if step is None or not attends(step) or self.path not in trace.outputs:
            return None
        use, heads = ready.net.uses()[self.path], {}
        names = {
            m: n for n, m in use.module.named_modules() if isinstance(m, nn.MultiheadAttention)
        }

        def note(module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
            asked = kwargs | {"need_weights": True, "average_attn_weights": False}
            weights = module.forward(*args, **asked)[1][0]
            shown = range(min(len(weights), _MOST_HEADS))
            heads[names[module] or step.attribute] = Maps(  # type: ignore[index]
                tuple(f"head {each}" for each in shown),
                pictures.planes(weights, shown, _MOST_STEPS),
                tuple(weights.shape),
            )

        hooks = [module.register_forward_hook(note, with_kwargs=True) for module in names]
        try:
            with ready.looking():
                step.layer.apply(use, *trace.inputs(step))
        finally:
            for hook in hooks:
                hook.remove()
        words = scene.plan.data.tokens
        return AttentionMaps(heads, tuple(words[id] for id in trace.x[0].tolist()) if words else ())


def recurs(step: Step) -> bool:
    return isinstance(step.layer, RNN | GRU | LSTM)


@dataclass(frozen=True)
class States(Probe[Mapping[str, Picture]]):
    """A recurrent layer over time, by title. Each picture has a column for each step."""

    path: Path
    pick: Pick = 0

    def take(self, scene: Scene) -> Mapping[str, Picture] | None:
        step, ready = scene.plan.steps.get(self.path), scene.trainer.ready
        trace = scene.follow(self.pick).trace
        if step is None or not recurs(step) or self.path not in trace.outputs:
            return None
        (x,) = trace.inputs(step)
        found = {"Input": x[0], "State": trace.outputs[self.path][0]}
        if isinstance(step.layer, LSTM) and not step.layer.bidirectional:
            module, state, cells = ready.net.uses()[self.path].module, None, []
            with ready.looking():
                for at in range(x.size(1)):
                    state = module(x[:, at : at + 1], state)[1]
                    cells.append(state[1][-1, 0])
            found["Cell"] = engine.stack(cells)
        found["Gradient at the input"] = trace.gradients.wires[self.path, 0][0]
        return {title: pictures.whole(each.detach()) for title, each in found.items()}


@dataclass(frozen=True)
class Salience:
    portrait: Portrait
    strengths: NDArray[Any]
    """For each pixel of the portrait, step of a sequence, or column: the gradient's length."""
    labels: tuple[str, ...]
    """For each token or column."""
    of: str
    """What was differentiated."""
    sequential: bool


@dataclass(frozen=True)
class Saliency(Probe[Salience]):
    """How much a small change in each part of the input would move the network's answer."""

    pick: Pick = 0

    def take(self, scene: Scene) -> Salience | None:
        plan, trace = scene.plan, scene.follow(self.pick).trace
        entry = next((x.path for x in plan.steps.values() if _takes_over(x, trace)), None)
        if entry is None:
            return None
        x, (answer, of) = host(trace.x)[0], _answer(scene, trace)
        gradient = trace.gradients_of(answer).outputs[entry][0].double()
        axis = {1: None, 2: 1, 3: 0}[gradient.ndim]
        strengths = gradient.abs() if axis is None else gradient.square().sum(axis).sqrt()
        shown = inputs.portrait(scene.trainer, x)
        if shown.image is not None:
            stride = ceil(x.shape[1] / len(shown.image))
            strengths = nn.functional.max_pool2d(strengths[None], stride, ceil_mode=True)[0]
        words = plan.data.tokens
        labels = [words[id] for id in x] if words else [each.name for each in inputs.features(plan)]
        return Salience(shown, host(strengths), tuple(labels), of, gradient.ndim == 2)


def _takes_over(step: Step, trace: Trace) -> bool:
    """Ids have no gradient, so their embedding stands for them."""
    ids = not trace.x.is_floating_point()
    return step.path in trace.outputs and (isinstance(step.layer, Embedding) or not ids)


def _answer(scene: Scene, trace: Trace) -> tuple[Tensor, str]:
    plan, result = scene.plan, trace.result[0]
    with engine.enable_grad():
        if not plan.classifies:
            return result.sum(), "the output" if result.numel() == 1 else "the sum of the outputs"
        scores, where = (result[-1], " at the last step") if result.ndim == 2 else (result, "")
        chances = prediction.probabilities(plan, host(scores))
        name = prediction.class_names(plan)[best := int(np.argmax(chances))]
        return scores[min(best, len(scores) - 1)], f"the score of {name!r}{where}"
