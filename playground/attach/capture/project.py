"""Importing a snapshot's model, and making a project that takes the script's next step."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace

import numpy as np

import engine
from playground import layers as L
from playground.attach.capture.losses import FittedLoss, ScoredBatch, fit_loss, weigh_own_loss
from playground.attach.capture.snapshot import ModelCopy
from playground.attach.library import to_array
from playground.data.captured import CapturedBatch, CapturedField
from playground.data.source import TARGET_FIELD
from playground.interop.importing.conversion import convert
from playground.interop.importing.observation import observe
from playground.interop.importing.records import ImportedModel
from playground.model import edits
from playground.model.document import Document, TrainingSettings
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode
from playground.model.planning.planner import make_plan
from playground.project import ProjectFile
from playground.training import live_edits
from playground.training.replay.log import SavedRun
from playground.training.state import Arrays, Position

_MAX_TAME_WEIGHT = 100.0
_EPOCHS = 100


@contextmanager
def isolated() -> Iterator[None]:
    """Use the engine, and run the model's code, without the script's noticing."""
    dtype, unseen = engine.get_default_dtype(), io.StringIO()
    with engine.random.fork_rng(), engine.enable_grad(), np.errstate(all="ignore"):
        engine.set_default_dtype(engine.float32)
        try:
            with redirect_stdout(unseen), redirect_stderr(unseen):
                yield
        finally:
            engine.set_default_dtype(dtype)


def _weights_of(snapshot: ModelCopy) -> Arrays:
    return {name: np.array(to_array(x)) for name, x in snapshot.module.state_dict().items()}


def import_model(snapshot: ModelCopy) -> ImportedModel:
    """Import a snapshot's model. For its check, any weights that have blown up are replaced."""
    rng = np.random.default_rng(0)
    names = {name for name, _ in snapshot.module.named_parameters(remove_duplicate=False)}
    changed = [
        (x, x.clone())
        for name, x in snapshot.module.state_dict().items()
        if (name in names or "running_" in name) and not (x.abs() <= _MAX_TAME_WEIGHT).all()
    ]
    try:
        for tensor, _ in changed:
            tensor.copy_(tensor.new_tensor(rng.uniform(0.001, 0.1, tuple(tensor.shape))))
        return convert(observe(snapshot.module, [spec for spec, _ in snapshot.inputs]))
    finally:
        for tensor, values in changed:
            tensor.copy_(values)


def make_document(
    snapshot: ModelCopy, imported: ImportedModel, earlier: ScoredBatch | None, title: str, step: int
) -> Document:
    """Give a model the script's batch, loss and optimizer. The description lists what differs."""
    plan, notes = make_plan(imported.document), list(snapshot.notes)
    loss, *others = plan.require_program().losses
    fitted = _find_loss(snapshot, imported, loss, earlier)
    fields = _fields(snapshot, imported, plan, fitted, notes)
    graph = edits.set_layer(imported.document.graph, loss.node.id, fitted.layer)
    guessed = [x for x in others if _target_field(plan, x) not in imported.fields]
    graph = edits.remove(graph, {x.node.id for x in guessed} | _inputs_of(plan, guessed))
    data = CapturedBatch.of(title, fields)
    settings = {"batch_size": data.size, "epochs": _EPOCHS, **snapshot.clipping}
    document = replace(
        imported.document, graph=graph, data=data, optimizer=snapshot.optimizer.settings,
        training=TrainingSettings.from_values(settings),
    )  # fmt: skip
    (plan := make_plan(document)).require_program()
    notes += [*fitted.notes, *snapshot.optimizer.notes, *_remarks(snapshot, plan)]
    description = "\n".join([f"Captured from {title} after step {step:,}.", *notes])
    return replace(document, description=description)


def make_project(
    snapshot: ModelCopy, document: Document, step: int, history: Arrays
) -> ProjectFile:
    """A project of a snapshot's document, with its weights and its optimizer's state."""
    plan, weights = make_plan(document), _weights_of(snapshot)
    if [name for name, values in weights.items() if _reset_statistic(name, values)]:
        note = "Running statistics that were not finite have been reset."
        document = replace(document, description=f"{document.description}\n{note}")
    start = live_edits.as_pretrained(document, weights)
    aliases = {x.alias_of: x.name for x in document.extra_state if x.alias_of}
    state = snapshot.optimizer.state
    optimizer = {
        f"{spec.key}/{name}": values
        for spec in plan.parameters
        for name, values in (
            state.get(spec.name) or state.get(aliases.get(spec.name, ""), {})
        ).items()
    }
    now = replace(start, position=Position(step), optimizer=optimizer, history=history)
    return ProjectFile([SavedRun(document, now, pretrained=start)])


def _find_loss(
    snapshot: ModelCopy, imported: ImportedModel, node: PlannedNode, earlier: ScoredBatch | None
) -> FittedLoss:
    assert isinstance(node.layer, L.Loss)
    if TARGET_FIELD in imported.fields:
        return weigh_own_loss(node.layer, snapshot.batches)
    note = (
        f"The script's loss is none that a project can have. This has {node.layer.kind} and "
        "made-up targets, so only its forward pass is the script's."
    )
    return fit_loss(node.inputs[0], snapshot.batches, earlier) or FittedLoss(
        node.layer, None, (note,)
    )


def _target_field(plan: Plan, loss: PlannedNode) -> object:
    source = loss.sources[-1]
    return source if isinstance(source, str) else plan.nodes[source[:1]].sources[0]


def _inputs_of(plan: Plan, losses: list[PlannedNode]) -> set[int]:
    return {x.wired[-1][0] for x in losses if len(x.wired) > 1}


def _fields(
    snapshot: ModelCopy, imported: ImportedModel, plan: Plan, fitted: FittedLoss, notes: list[str]
) -> Mapping[CapturedField, np.ndarray]:
    """The batch, under the names and in the shapes that the imported document gave its fields."""
    fields, described = {}, plan.data.fields
    for name, (_, values) in zip(imported.fields, snapshot.inputs, strict=True):
        shape, count = described[name].shape, len(described[name].labels)
        if count and ((values < 0) | (values >= count)).any():
            notes.append(
                f"A project cannot ignore labels, so those in {name} count as the nearest class."
            )
        values = values.clip(0, count - 1) if count else values
        fields[CapturedField(name, shape, count)] = values.reshape(len(values), *shape)
    if fitted.target:
        fields[fitted.target[0]] = fitted.target[1]
    elif TARGET_FIELD not in imported.fields:
        y = described[TARGET_FIELD]
        fields[CapturedField(y.name, y.shape, len(y.labels))] = np.zeros((len(values), *y.shape))
    return fields


def _remarks(snapshot: ModelCopy, plan: Plan) -> Iterator[str]:
    nodes = list(plan.require_program().network.walk())
    if any(x.layer.is_random or (x.layer.is_mask and x.layer.values().get("p")) for x in nodes):
        yield "Dropout and noise draw other random numbers than the script's."
    if len(snapshot.batches) > 1 and any(x.buffer_shapes for x in nodes):
        yield "BatchNorm now takes its statistics over all of them."
    if any(x.is_half for x in snapshot.batches):
        yield "The script computes in half precision, and the project in float32."


def _reset_statistic(name: str, values: np.ndarray) -> bool:
    """Undo what a forward pass that failed has done to a running statistic."""
    is_spoilt = name.endswith(("running_mean", "running_var")) and not np.isfinite(values).all()
    if is_spoilt:
        values.fill(name.endswith("running_var"))
    return is_spoilt
