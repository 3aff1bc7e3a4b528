"""The attention weights inside a layer, with the tokens that their rows and columns stand for."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import engine
from engine import Tensor, nn
from playground.layers import ClassToken, Input, ScaledDotProductAttention
from playground.layers.transformer import Transformer
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import InputPort, OutputPort, PlannedNode
from playground.probes.base import Probe, ProbeContext, SampleChoice
from playground.probes.tensor_images import TensorImage, channel_images
from playground.training.tracing import Trace

_MAX_STEPS, _MAX_HEADS = 128, 16
_START_TOKEN, _CLASS_TOKEN = "start", "class"


@dataclass(frozen=True)
class AttentionMap:
    """The weights of one attention module for one sample. A row is a query, and a column a key."""

    heads: tuple[TensorImage, ...]
    """The first heads. Their `index` counts within `shape`."""
    mean: TensorImage
    """The mean over all heads."""
    shape: tuple[int, ...]
    """The numbers of heads, of queries and of keys."""
    queries: tuple[str, ...]
    """The token at each query's position, or "" where the position has none."""
    keys: tuple[str, ...]


def attention_layers(plan: Plan) -> list[NodePath]:
    """The paths of the layers that have attention maps, in running order."""
    nodes = plan.program.network.walk() if plan.program else ()
    return [node.path for node in nodes if node.layer.has_attention_maps]


@dataclass(frozen=True)
class AttentionProbe(Probe[Mapping[str, AttentionMap]]):
    """Computes the weights of each attention module in one node, by the module's name."""

    path: NodePath
    sample: SampleChoice = 0

    def compute(self, context: ProbeContext) -> Mapping[str, AttentionMap] | None:
        trace, plan = context.trace_sample(self.sample).trace, context.plan
        planned = plan.nodes.get(self.path)
        if not (planned and planned.layer.has_attention_maps and (self.path, 0) in trace.outputs):
            return None
        maps = {}
        for name, weights in _weights(trace, planned).items():
            heads = channel_images(weights, range(min(len(weights), _MAX_HEADS)), _MAX_STEPS)
            (mean,) = channel_images(weights.mean(0)[None], [0], _MAX_STEPS)
            queries, keys = (
                _tokens(plan, trace, (self.path, port), count)
                for port, count in zip(_ports(planned, name), weights.shape[1:], strict=True)
            )
            maps[name] = AttentionMap(heads, mean, tuple(weights.shape), queries, keys)
        return maps


def _weights(trace: Trace, planned: PlannedNode) -> dict[str, Tensor]:
    """Run a node again, and return each module's weights as heads × queries × keys."""
    ctx, found = trace.runtime.net.forward_context(planned.path), {}
    modules = ctx.module.named_modules()
    names = {x: name for name, x in modules if isinstance(x, nn.MultiheadAttention)}

    def record_weights(module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        options = kwargs | {"need_weights": True, "average_attn_weights": False}
        name = names[module] or planned.attribute  # type: ignore[index]
        found[name] = module.forward(*args, **options)[1][0]

    with ExitStack() as hooks, trace.runtime.inspecting():
        for module in names:
            hooks.enter_context(module.register_forward_hook(record_weights, with_kwargs=True))
        inputs = list(trace.inputs(planned))
        if is_bare := isinstance(planned.layer, ScaledDotProductAttention):
            # With the identity matrix as its values, attention gives its own weights.
            keys = inputs[1].size(-2)
            identity = engine.eye(keys, device=inputs[1].device)
            inputs[2] = identity.expand(*inputs[1].shape[:-1], keys)
        output = planned.apply(ctx, inputs)[0]
    return {planned.attribute: output.reshape(-1, *output.shape[-2:])} if is_bare else found


def _ports(planned: PlannedNode, module: str) -> tuple[int, int]:
    """Which of a node's inputs a module's queries come from, and which its keys."""
    has_second = len(planned.arguments) > 1
    own = int(isinstance(planned.layer, Transformer) and module.startswith("decoder."))
    is_cross = has_second and not module.endswith("self_attn")
    return own, 1 - own if is_cross else own


def _tokens(plan: Plan, trace: Trace, port: InputPort, count: int) -> tuple[str, ...]:
    """The token at each of a sequence's `count` positions, from the ids that it was made of."""
    lead: tuple[str, ...] = ()
    ids: list[int] = []
    for output in _upstream(plan, trace, port):
        planned, values = plan.nodes[output[0]], trace.outputs[output]
        if isinstance(planned.layer, ClassToken):
            lead = (_CLASS_TOKEN,)
        if not ids and not values.is_floating_point() and values.shape[1:] == (count - len(lead),):
            ids = values[0].tolist()
        if isinstance(planned.layer, Input) and len(planned.path) == 1:
            labels = plan.data.fields[str(planned.sources[0])].labels
            if ids and labels:
                return (*lead, *(labels[id] if id < len(labels) else _START_TOKEN for id in ids))
            break
    return (*lead, *[""] * count)[:count]


def _upstream(plan: Plan, trace: Trace, port: InputPort) -> Iterator[OutputPort]:
    """Yield the outputs that lead to a port, depth first, along the queries' way before others."""
    pending, visited = [port], set()
    while pending:
        source = trace.sources.get(pending.pop())
        if source is None or (output := trace.producer(source)) is None or output in visited:
            continue
        visited.add(output)
        yield output
        planned = plan.nodes[path := output[0]]
        if isinstance(planned.layer, Input) and len(path) > 1:
            block = plan.nodes[path[:-2] if path[-2] < 0 else path[:-1]]
            pending += [(block.path, i) for i, x in enumerate(block.ports) if x in planned.sources]
        else:
            ports = [(path, index) for index in range(len(planned.ports))]
            pending += ports if isinstance(planned.layer, Transformer) else ports[::-1]
