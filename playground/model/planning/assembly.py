"""Making a program of a main graph whose shapes fit: its objectives, its heads and its sampler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from playground import layers as L
from playground.data import DataDescription
from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.layers.fixes import InsertLayers, RemoveProducer, change_setting
from playground.layers.generative import DENOISING, DIRECT
from playground.model import objectives
from playground.model.document import Document, NodePath, Objective
from playground.model.planning.plan import Problem
from playground.model.planning.planned import PlannedGraph, PlannedNode
from playground.model.planning.program import Head, PlannedObjective, Sampler, criterion_of

Report = Callable[[Problem], object]


def plan_objectives(
    document: Document, network: PlannedGraph, losses: Sequence[PlannedNode], report: Report
) -> tuple[PlannedObjective, ...]:
    """Share the losses and the layers out among the objectives."""
    planned = []
    for index, objective in enumerate(document.objectives or [Objective("")]):
        own = tuple(x for x in losses if objectives.index_of(document, x.node.id) == index)
        if not own:
            advice = "Give it one in the Training panel, or remove it."
            report(Problem((), f"{objective.name} has no loss. {advice}"))
        graph = network.part((loss.node.id, 0) for loss in own)
        optimizer = objective.optimizer or document.optimizer
        planned.append(PlannedObjective(index, objective.name, own, graph, optimizer, frozenset()))
    reaches = [{x.weights_path for x in each.backward_nodes if x.learns} for each in planned]
    trains: list[set[NodePath]] = [set() for _ in planned]
    for node in network.layers:
        inside = (*(x for body in node.bodies for x in body.walk()), node)
        weights = {x.weights_path for x in inside if x.learns}
        if weights and not node.tied_to:
            index = _choose_objective(document, node, weights, reaches, report)
            trains[index] |= weights & reaches[index]
    for each, paths in zip(planned, trains, strict=True):
        if not paths and each.losses and any(x.learns for x in network.walk()):
            name = each.name or each.losses[0].node.name
            message = f"{name} has nothing to train: its gradient reaches no layer of its own."
            report(Problem(each.losses[0].path, message))
    return tuple(replace(x, trains=frozenset(trains[x.index])) for x in planned)


def _choose_objective(
    document: Document,
    node: PlannedNode,
    weights: set[NodePath],
    reaches: Sequence[set[NodePath]],
    report: Report,
) -> int:
    """The user's choice, or else the objective with the shortest reach that includes the layer.

    A GAN's generator is trained through its discriminator, and so reaches further.
    """
    name, reaching = node.node.name, [i for i, x in enumerate(reaches) if not x.isdisjoint(weights)]
    named = (objectives.index_of(document, x.id) for x in document.graph.tie_group(node.node.id))
    index = next((i for i in named if i is not None), None) if document.objectives else None
    if index is None and reaching:
        index, *others = sorted(reaching, key=lambda i: len(reaches[i]))
        if others and len(reaches[others[0]]) == len(reaches[index]):
            names = " or by ".join(document.objectives[i].name for i in (index, others[0]))
            advice = "Choose its objective, or put a Detach in the way of one."
            report(Problem(node.path, f"{name} could be trained by {names}. {advice}"))
    if index not in reaching:
        source = "any loss" if index is None else document.objectives[index].name
        report(
            Problem(node.path, f"{name} gets no gradient from {source}, so cannot learn.", False)
        )
    return index or 0


def find_heads(
    data: DataDescription, network: PlannedGraph, losses: Sequence[PlannedNode], report: Report
) -> tuple[Head, ...]:
    """Find the losses that compare an output with a field. Those for the data's target lead."""
    heads = _heads(data, network, losses, report)
    return tuple(sorted(heads, key=lambda head: head.field != TARGET_FIELD))


def _heads(
    data: DataDescription, network: PlannedGraph, losses: Sequence[PlannedNode], report: Report
) -> Iterator[Head]:
    for loss in losses:
        if not criterion_of(loss).predicts_target(*loss.inputs):
            continue
        output, target = loss.wired[0], loss.sources[1]
        if not isinstance(target, str) and isinstance(network.by_id[target[0]].layer, L.Input):
            (target,) = network.by_id[target[0]].sources
        if not isinstance(target, str):
            continue
        field = data.fields[target]
        scales = field.scales if target in (INPUT_FIELD, TARGET_FIELD) else field.units
        head = Head(loss, network.part([output]), target, field.labels, scales)
        if not head.decodes:
            yield head
        elif field.labels and len(field.shape) == 1:
            if leak := _find_leak(head):
                report(leak)
            yield head
        else:
            message = (
                f"scores an output that reads its own target, {target}, so it has no accuracy."
            )
            report(Problem(loss.path, f"{loss.node.name} {message}", blocking=False))


def _find_leak(head: Head) -> Problem | None:
    """Find a way in which a decoder sees the token that it is to predict."""
    reading: set[int] = set()
    for node in head.graph.nodes:
        reads = [x == head.field if isinstance(x, str) else x[0] in reading for x in node.sources]
        if not any(reads):
            continue
        reading.add(node.node.id)
        settings, name = node.layer.values(), node.node.name
        sees_later = settings.get("causal") is False
        if (reads[0] and sees_later and "context" not in node.ports) or settings.get(
            "bidirectional"
        ):
            advice = "Make it causal." if sees_later else "Switch Bidirectional off."
            return Problem(
                node.path, f"{name} sees the tokens that it is to predict. {advice}", False
            )
    if not any(isinstance(x.layer, L.ShiftRight) for x in head.graph.walk()):
        message = (
            "scores a decoder that is given each token to predict. Put ShiftRight before that."
        )
        return Problem(head.loss.path, f"{head.loss.node.name} {message}", blocking=False)
    return None


def _check_scale(node: PlannedNode, nodes: Mapping[int, PlannedNode]) -> None:
    """Raise `ShapeError` unless a Generate node has a Sigmoid just where a loss includes one."""
    sample, last = node.wired[0], nodes[node.wired[0][0]]
    losses = [each for each in nodes.values() if isinstance(each.layer, L.Loss)]
    for loss in losses:
        if type(loss.layer) is L.BCEWithLogitsLoss and loss.wired[0] == sample:
            message = f"gets logits, since {loss.node.name} has its own Sigmoid. Insert Sigmoid."
            raise L.ShapeError(message, InsertLayers((L.Sigmoid(),)))
    if isinstance(last.layer, L.Sigmoid) and all(sample not in loss.wired for loss in losses):
        for loss in losses:
            criterion = criterion_of(loss)
            takes_values = not isinstance(criterion, L.BCEWithLogitsLoss)
            is_compared = loss.wired[0] == last.wired[0] and criterion.predicts_target(*loss.inputs)
            if takes_values and is_compared:
                message = f"gets the Sigmoid of the values that {loss.node.name} fits."
                raise L.ShapeError(f"{message} Remove {last.node.name}.", RemoveProducer())


def plan_sampler(
    node: PlannedNode, nodes: Mapping[int, PlannedNode], data: DataDescription
) -> Sampler:
    """Work out how a Generate node makes samples. Raises `ShapeError` if it cannot."""
    layer, known = node.layer, PlannedGraph(tuple(nodes.values()), ())
    assert isinstance(layer, L.Generate)
    (sample, *latent), x = node.wired, node.inputs[0]
    if x.shape != data.input_shape or data.tokens or x.vocab_size:
        wanted = f"{L.format_shape(data.input_shape)} numbers, as in {data.title},"
        raise L.ShapeError(f"needs {wanted} but gets {x}.")
    _check_scale(node, nodes)
    whole = known.part([sample])
    diffusion = next((each for each in whole.nodes if isinstance(each.layer, L.AddNoise)), None)
    if layer.sampler == DENOISING and (latent or diffusion is None):
        fix = change_setting(layer, "sampler", DIRECT)
        raise L.ShapeError("can only denoise after an AddNoise, and with no latent.", fix)
    if layer.sampler == DENOISING and diffusion and diffusion.output.shape != x.shape:
        raise L.ShapeError(f"needs the noise in {diffusion.output} but gets {x}.")
    sampler = Sampler(node, whole, diffusion if layer.sampler == DENOISING else None)
    given = sampler.given
    graph = known.part([sample], {id for id, _ in given})
    if sampler.latent and (sampler.latent.vocab_size or given[0] not in graph.arguments):
        raise L.ShapeError("needs a latent of numbers from which its input is computed.")
    if others := [ref for ref in graph.arguments if not isinstance(ref, str) and ref not in given]:
        name = nodes[others[0][0]].node.name
        raise L.ShapeError(f"depends on an output of {name} that a new sample does not have.")
    if INPUT_FIELD in graph.fields and diffusion and not sampler.given:
        fix = change_setting(layer, "sampler", DENOISING)
        raise L.ShapeError(f"follows {diffusion.node.name}, and so should denoise.", fix)
    if INPUT_FIELD in graph.fields:
        block = next((x.node.name for x in graph.nodes if x.bodies and x.outputs[1:]), None)
        advice = f"Wire its latent port{f', or ungroup {block}' if block else ''}."
        raise L.ShapeError(f"depends on the data, so it makes nothing new. {advice}")
    return replace(sampler, graph=graph)
