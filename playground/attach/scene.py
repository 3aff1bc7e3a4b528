"""The models that a script is training just now, and all that has been measured of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import engine
from engine import Tensor, nn
from engine.kernels import sets
from playground.attach.flow import LOSS, Flow, OutlineCard
from playground.attach.frames import Line
from playground.attach.inventory import Inventory, WatchedParameter
from playground.attach.library import Library, to_engine
from playground.attach.outline import ScriptPlan, draw_outline
from playground.attach.passes import Pass, Survey
from playground.attach.slips import Slip, SlipCheck
from playground.attach.updates import UpdateTracker
from playground.training.diagnostics.health import MILESTONES, diagnose_early
from playground.training.metrics import history as keys
from playground.training.metrics import statistics
from playground.training.metrics.history import History
from playground.training.metrics.measurements import SquaredNorms
from playground.training.weights import ParameterSlot

_FUNCTIONS = {"ReLU": engine.relu, "Tanh": engine.tanh, "Sigmoid": engine.sigmoid}


class Scene:
    """Models that are trained together. Its `history` has the keys of its `outline`."""

    def __init__(self, library: Library, history: History, *, is_shown: bool) -> None:
        self.library, self.history, self.is_shown = library, history, is_shown
        self.inventory = Inventory(library)
        self.flow = Flow(self.inventory)
        self.check = SlipCheck(self.inventory, self.flow)
        self.by_hand: UpdateTracker | None = UpdateTracker(library, None)
        """Follows all parameters until an optimizer takes a step."""
        self.updaters: dict[int, UpdateTracker] = {}
        """By the id of the optimizer."""
        self.first_passes: dict[Line | None, Pass] = {}
        """The first backward pass of each line, which still had finite numbers if any did."""
        self.resting: set[int] = set()
        """The ids of the modules that are in evaluation mode inside a model that is training."""
        self.health: list[Slip] = []
        self._outline: tuple[object, ScriptPlan] | None = None
        self._frozen: tuple[tuple[int, bool], ...] = ()

    def is_part_of(self, survey: Survey) -> bool:
        return not survey.leaves or any(id(x) in self.inventory.parameters for x in survey.leaves)

    def add(self, survey: Survey, line: Line | None, step: int) -> None:
        """Take in what a survey has found."""
        inventory = self.inventory
        for call in survey.calls:
            inventory.add_model_of(call.module)
            if call.is_training and call.module.training:
                modes = {id(x): x.training for x in call.module.modules()}
                self.resting = {x for x in self.resting | modes.keys() if not modes.get(x)}
        if any(id(x) not in inventory.parameters for x in survey.leaves):
            inventory.refresh()
            # Beside a model, a plain tensor that needs a gradient is usually an input.
            kind = self.library.module.nn.Parameter if inventory.models else self.library.Tensor
            inventory.add_tensors((x for x in survey.leaves if isinstance(x, kind)), are_used=True)
        self.flow.add(survey, line)
        self.check.check_graph(survey, step)
        self.flow.end_survey()
        self._note_frozen()
        if self.by_hand:
            self.by_hand.set_parameters(list(inventory.parameters.values()))

    def note_pass(self, done: Pass) -> None:
        self.first_passes.setdefault(done.line, done)

    def _note_frozen(self) -> None:
        parameters = self.inventory.parameters.items()
        self._frozen = tuple((key, x.tensor.requires_grad) for key, x in parameters)

    def updater_for(self, optimizer: Any, *, is_surveyed: bool) -> UpdateTracker:
        groups, updater = optimizer.param_groups, self.updaters.get(id(optimizer))
        size = sum(len(group["params"]) for group in groups)
        if updater and not is_surveyed and size == len(updater.parameters):
            return updater
        tensors = [tensor for group in groups for tensor in group["params"]]
        if not all(map(self.inventory.has, tensors)):
            self.inventory.refresh()
            self.inventory.add_tensors(tensors, are_used=False)
            self._note_frozen()
        parameters = [self.inventory.parameter_of(x) for x in tensors]
        updater = updater or self._add_updater(optimizer, set(parameters))
        updater.set_parameters(parameters)
        return updater

    def _add_updater(self, optimizer: Any, parameters: set[WatchedParameter]) -> UpdateTracker:
        """Follow a new optimizer, in place of any earlier ones that it has taken over from."""
        updater = UpdateTracker(self.library, optimizer)
        if earlier := self.by_hand or next(reversed(self.updaters.values()), None):
            updater.passes.extend(earlier.passes or earlier.applied)
        for key, other in list(self.updaters.items()):
            if parameters.issuperset(other.parameters):
                self.check.forget(self.updaters.pop(key))
        self.by_hand, self.updaters[id(optimizer)] = None, updater
        return updater

    @property
    def all_updaters(self) -> Sequence[UpdateTracker]:
        return [self.by_hand] if self.by_hand else list(self.updaters.values())

    def loss_card(self, line: Line | None) -> OutlineCard:
        """The card of the loss whose backward pass begins at a line."""
        return self.flow.card((LOSS, line), LOSS, name="loss", line=line)

    @property
    def is_contest(self) -> bool:
        """Whether optimizers take turns with losses of their own, as a GAN's do."""
        return len({x.applied[-1].line for x in self.updaters.values() if x.applied}) > 1

    @property
    def outline(self) -> ScriptPlan:
        is_contest = self.is_contest
        if not self._outline or self._outline[0] != (self.flow.version, self._frozen, is_contest):
            drawing = draw_outline(
                self.flow, self.inventory, is_contest=is_contest, is_shown=self.is_shown
            )
            self._outline = (self.flow.version, self._frozen, is_contest), drawing
        return self._outline[1]

    # Measuring

    def record_norms(self, measured: Mapping[WatchedParameter, SquaredNorms], step: int) -> None:
        """Record each layer's gradient norm and update ratio, and each parameter's update ratio."""
        layers = defaultdict(list)
        for spec, parameter in self.outline.parameters.items():
            if (norms := measured.get(parameter)) and not spec.frozen:
                layers[spec.path].append(norms)
                self._append(keys.update_ratio_key(spec), step, norms.update_ratio)
        for path, parts in layers.items():
            total = SquaredNorms.total(parts)
            self._append(keys.layer_key(keys.GRADIENT, path), step, total.gradient_norm)
            self._append(keys.layer_key(keys.UPDATE, path), step, total.update_ratio)

    def _append(self, key: str, step: int, value: float | None) -> None:
        if value is not None:
            self.history[key].append(step, value)

    def record_neglected(self, step: int) -> None:
        """Record the parameters that get a gradient but are in no optimizer, as never moving."""
        if self.is_shown and not self.is_contest and step > 1:
            norms = self.neglected_norms().items()
            self.record_norms({x: SquaredNorms(norm**2, 0.0, 1.0) for x, norm in norms}, step)

    def neglected_norms(self) -> dict[WatchedParameter, float]:
        updated = {x for updater in self.all_updaters for x in updater.parameters}
        everything = self.inventory.parameters.values()
        others = [x for x in everything if x not in updated and x.tensor.grad is not None]
        return dict(zip(others, self.library.norms([x.tensor.grad for x in others]), strict=True))

    def record_quantiles(self, step: int) -> None:
        for spec, parameter in self.outline.parameters.items():
            is_measured = not spec.frozen and parameter.tensor.numel()
            for part, values in self.slot(parameter).tensors().items() if is_measured else ():
                quantiles = statistics.quantiles(statistics.subsample(values).numpy())
                self.history.quantiles[f"{spec.key}/{part}"].append(step, quantiles)

    def slot(self, parameter: WatchedParameter) -> ParameterSlot:
        weight = nn.Parameter(to_engine(parameter.tensor), requires_grad=False)
        gradient, update, state = parameter.tensor.grad, None, dict[str, Any]()
        for updater in self.all_updaters:
            gradient = updater.gradients.get(parameter, gradient)
            update = updater.updates.get(parameter, update)
            state |= getattr(updater.optimizer, "state", {}).get(parameter.tensor, {})
        if gradient is not None:
            weight.grad = to_engine(gradient)
        tensors = {
            name: to_engine(x)
            for name, x in state.items()
            if isinstance(x, self.library.Tensor) and tuple(x.shape) == weight.shape
        }
        update_tensor = None if update is None else engine.from_numpy(update)
        return ParameterSlot(weight, tensors, _update=update_tensor)

    def activation(self, card: OutlineCard) -> Tensor | None:
        """The first samples of a card's output in the last survey."""
        if card.output and card.output.values is not None:
            return to_engine(card.output.values)
        if card.input and card.input.values is not None and card.kind in _FUNCTIONS:
            with sets.using(sets.NUMPY):  # Someone's script must not wait for Numba on our account.
                return _FUNCTIONS[card.kind](to_engine(card.input.values))
        return None

    def activation_gradient(self, card: OutlineCard) -> Tensor | None:
        gradient = card.output.gradient if card.output else None
        return None if gradient is None else to_engine(gradient)

    def check_health(self, step: int) -> None:
        """Measure dead and saturated units in the survey of this step, and diagnose."""
        outline = self.outline
        for kind, path, fraction in self._unit_fractions(outline, step):
            self.history[keys.layer_key(kind, path)].append(step, float(fraction))
        cards = {path: card for card, path in outline.paths.items()}
        self.health = [
            Slip(x.diagnosis, cards[x.path], x.evidence, cards[x.path].line, x.step)
            for x in diagnose_early(outline.plan, self.history, step)
        ]

    def _unit_fractions(
        self, outline: ScriptPlan, step: int
    ) -> Iterator[tuple[str, tuple[int, ...], Tensor]]:
        measures = {
            keys.DEAD: statistics.dead_fraction,
            keys.SATURATED: statistics.saturated_fraction,
        }
        for card, path in outline.paths.items():
            node = outline.plan.nodes[path]
            # A model may rightly give zeros, or be certain.
            is_measured = node.layer.can_die or (node.layer.can_saturate and step >= MILESTONES[0])
            is_measured &= not card.is_output
            output = self.activation(card) if is_measured else None
            if output is not None and output.ndim > 1 and output.shape[1:] == card.shape:
                for kind, measure in measures.items():
                    if (fraction := measure(node, output)) is not None:
                        yield kind, path, fraction
