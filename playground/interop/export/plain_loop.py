"""The usual training loop: inputs and targets, `net(inputs)`, one criterion and one optimizer."""

from playground.data.source import INPUT_FIELD
from playground.interop.export import symbols, syntax, templates
from playground.interop.export.classes import Method
from playground.interop.export.loop import TrainingLoop
from playground.interop.export.options import DATA_FILE
from playground.model.planning.planned import PlannedGraph
from playground.model.planning.program import Head, weighted_sum


class PlainLoop(TrainingLoop):
    """The loop of a program that `is_plain`."""

    @property
    def _head(self) -> Head:
        return self._program.heads[0]

    @property
    def modules(self) -> PlannedGraph:
        return self._head.graph

    def methods(self) -> list[Method]:
        return [Method("forward", self._head.graph, {INPUT_FIELD: "x"})]

    def loading(self) -> str:
        lib = self._lib
        targets = [f'{y} = {lib}.from_numpy(data["{y}"])' for y in ("y_train", "y_test")]
        if self._head.reconstructs:
            targets = ["y_train, y_test = x_train, x_test  # The target is the input itself."]
        prepare = syntax.indent(self._prepare_lines(self._plan.data.fields[INPUT_FIELD]), 1)
        parts = (
            templates.LOAD_DATA.format(data=DATA_FILE, targets=syntax.indent(targets, 2)),
            templates.PREPARE.format(name="prepare", what="inputs", body=prepare),
            self._weights_code(),
        )
        return "\n\n\n".join(parts)

    def training(self) -> list[str]:
        train, fit, augment = templates.TRAIN, templates.FIT, ""
        if self._distributed:
            train, fit = templates.TRAIN_DISTRIBUTED, templates.FIT_DISTRIBUTED
        if call := self._augment_call("inputs"):
            assigned = "inputs = targets" if self._head.reconstructs else "inputs"
            augment = "\n" + syntax.indent([f"{assigned} = {call}"], 2)
        train = train.format(batches=self._shuffled_batches("x"), augment=augment)
        fit = fit.format(lib=self._lib, fixed=self._fixed_branch)
        return [self._set_up_code(), *self._batches_code(), train, self._evaluate_code(), fit]

    def _loss_line(self, depth: int) -> str:
        loss, values = self._head.loss, [symbols.named("outputs"), symbols.named("targets")]
        value = loss.apply(loss.context(symbols.named("criterion"), self._globals), values)
        code = symbols.code_of(weighted_sum([loss], [value]))
        return self._mark_as_loss(syntax.assignment("loss = ", code, depth))

    def _mark_as_loss(self, text: str) -> str:
        return self._owners.mark(text, (None, self._head.loss.node.id))

    def _set_up_code(self) -> str:
        call = self._head.loss.call
        assert call is not None
        if not call.module:
            getattr(self._globals, call.name)  # This has the helper copied into the script.
        criterion = syntax.assignment("criterion = ", syntax.constructor_call(call), 1)
        optimizer = self._optimizer_lines(self._plan.document.optimizer, "net.parameters()")
        step = self._backward_lines("net.parameters()") + self._update_lines("net.parameters()")
        return templates.SET_UP.format(
            constructions="\n".join([self._mark_as_loss(criterion), *optimizer]),
            returned="the loss, the optimizer and the learning-rate scheduler"
            if self.has_scheduler
            else "the loss and the optimizer",
            scheduler=self._and_scheduler,
            scale=", scale=1" if self._distributed else "",
            step=f"{self._loss_line(1)}\n{syntax.indent(step, 1)}",
        )

    def _evaluate_code(self) -> str:
        parts = dict.fromkeys(("start", "count", "accuracy"), "")
        if self._head.is_classification:
            count = f"correct += ({self._predicted_classes(self._head)} == targets).sum().item()"
            parts = {
                "start": "\n    correct = 0",
                "count": "\n" + syntax.indent([count], 3),
                "accuracy": ", accuracy {correct / y.numel():.1%}",
            }
        parts |= {"part": "len(batch)", "whole": "len(x)"}
        if self._head.criterion.label_weights(*self._head.loss.inputs):
            parts["start"] += self._sample_weights("criterion", "y")
            parts |= {"part": "weights[batch].sum().item()", "whole": "weights.sum().item()"}
        return templates.EVALUATE.format(lib=self._lib, loss=self._loss_line(3), **parts)
