"""What the two forms of a script's training loop share."""

from abc import ABC, abstractmethod

from playground.data import DataField
from playground.interop.export import symbols, syntax, templates
from playground.interop.export.classes import LineOwners, Method
from playground.interop.export.options import ENGINE, WEIGHTS_FILE, ExportOptions
from playground.interop.export.symbols import Symbol
from playground.model.optimizers import Optimizer
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedGraph
from playground.model.planning.program import Head


class TrainingLoop(ABC):
    """Writes the parts of a script that load the data, train the network and score it."""

    def __init__(self, plan: Plan, options: ExportOptions, lib: Symbol, owners: LineOwners) -> None:
        self._plan, self._program, self._owners = plan, plan.require_program(), owners
        self._lib, self._globals, self._distributed = options.target, lib, options.distributed

    @property
    @abstractmethod
    def modules(self) -> PlannedGraph:
        """The nodes whose modules `Net` holds."""

    @abstractmethod
    def methods(self) -> list[Method]: ...

    @abstractmethod
    def loading(self) -> str: ...

    @abstractmethod
    def training(self) -> list[str]: ...

    def sampling(self) -> list[str]:
        return []

    @property
    def has_scheduler(self) -> bool:
        return len(self._optimizer_lines(self._plan.document.optimizer, "")) > 1

    @property
    def _and_scheduler(self) -> str:
        """What follows the optimizer in a list of variables."""
        return ", scheduler" if self.has_scheduler else ""

    def _batches_code(self) -> list[str]:
        """The function that keeps a batch from having only one sample, if that could matter."""
        plan, size = self._plan, self._plan.document.training.batch_size
        if any(x.layer.min_batch_size(x.inputs[0]) > 1 for x in plan.nodes.values() if x.inputs):
            reason = "BatchNorm needs two."
        elif plan.data.train_size > size and plan.data.train_size % size == 1:
            reason = "As the app does."
        else:
            return []
        return [templates.BATCHES.format(lib=self._lib, reason=reason)]

    def _shuffled_batches(self, data: str) -> str:
        """The expression for an epoch's batches of indices into the tensor `data`."""
        generator = ", generator=shuffler" if self._distributed else ""
        order = f"{self._lib}.randperm(len({data}){generator})"
        return f"batches({order})" if self._batches_code() else f"{order}.split(BATCH_SIZE)"

    def _optimizer_lines(self, optimizer: Optimizer, parameters: str) -> list[str]:
        """The statements that make an optimizer, and its scheduler if it has one."""
        calls = {"optimizer": syntax.constructor_call(optimizer.call(), parameters)}
        if scheduler := self._plan.document.schedule.call(optimizer.lr, self._plan.schedule_length):
            calls["scheduler"] = syntax.constructor_call(scheduler, "optimizer")
        return [syntax.assignment(f"{name} = ", code, 1) for name, code in calls.items()]

    def _backward_lines(self, parameters: str, argument: str = "") -> list[str]:
        training, lines = self._plan.document.training, []
        total = "scale * loss" if self._distributed else "loss"
        if training.l1:
            lines.append(f"penalty = sum(p.abs().sum() for p in {parameters} if p.requires_grad)")
            total += f" + {training.l1!r} * penalty"
        return [*lines, f"{total if total == 'loss' else f'({total})'}.backward({argument})"]

    def _update_lines(self, parameters: str) -> list[str]:
        training, lines = self._plan.document.training, []
        for name, limit in (("value", training.clip_value), ("norm", training.clip_norm)):
            if limit is not None:
                lines.append(f"nn.utils.clip_grad_{name}_({parameters}, {limit!r})")
        lines.append("optimizer.step()")
        if self.has_scheduler:
            lines += ["if scheduler.last_epoch + 1 < SCHEDULE_STEPS:", "    scheduler.step()"]
        return lines

    def _weights_code(self) -> str:
        read = templates.READ_WITH_ENGINE if self._lib == ENGINE else templates.READ_WITH_TORCH
        code = templates.WEIGHTS.format(read=read, weights=WEIGHTS_FILE)
        if names := sorted(self._plan.fixed_tensors):
            items = syntax.indent((f"{syntax.literal(name)}," for name in names), 2)
            code += "\n\n\n" + templates.LOAD_FIXED.format(names=items)
        return code

    @property
    def _fixed_branch(self) -> str:
        """What `fit` does when it loads no weights."""
        return templates.FIXED_BRANCH if self._plan.fixed_tensors else ""

    def _prepare_lines(self, field: DataField) -> list[str]:
        """The body of a function that turns a field's stored array, `x`, into its tensor."""
        if (field.mean, field.std) == (0, 1):
            dtype = "int64" if field.labels else "float32"
            return [f"return {self._lib}.from_numpy(x.astype(np.{dtype}))"]
        # The same arithmetic as `DataField.prepare`, so that they agree to the last bit.
        scaled = f"return {self._lib}.from_numpy((x.astype(np.float32) - mean) / std)"
        if not any(isinstance(x, tuple) for x in (field.mean, field.std)):
            return [f"mean, std = {field.mean!r}, {field.std!r}", scaled]
        scales = {"mean": field.mean, "std": field.std}.items()
        return [*(f"{k} = np.float32({x!r}).reshape(-1, 1, 1)" for k, x in scales), scaled]

    def _augment_call(self, inputs: str) -> str:
        """The call that augments a batch's inputs. It is empty if the data has no augmentation."""
        if not ((data := self._plan.data).flip or data.shift):
            return ""
        call = self._globals.augment(symbols.named(inputs), flip=data.flip, shift=data.shift)
        return str(symbols.code_of(call))

    def _sample_weights(self, criterion: str, labels: str) -> str:
        """The line that gives each label its weight, for a loss that is a weighted mean."""
        return "\n" + syntax.indent([f"weights = {criterion}.weight.cpu()[{labels}]"], 1)

    def _predicted_classes(self, head: Head) -> str:
        """The classes that a head's `outputs` stand for."""
        ctx, criterion = head.loss.context(None, self._globals), head.criterion
        scores = criterion.classes_last(ctx, symbols.named("outputs"))
        return str(symbols.code_of(criterion.predict_class(ctx, scores)))
