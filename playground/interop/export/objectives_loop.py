"""The training loop of any network: named fields, several losses, and objectives in turn."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from playground.data.source import INPUT_FIELD
from playground.interop.export import objectives_templates as text
from playground.interop.export import symbols, syntax, templates
from playground.interop.export.classes import Method, variable_name
from playground.interop.export.loop import TrainingLoop
from playground.interop.export.members import MemberTree
from playground.interop.export.options import DATA_FILE
from playground.layers.identifiers import to_identifier
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedGraph, ValueRef
from playground.model.planning.program import PlannedObjective, Program

_LOCALS = (
    "batch", "compute_loss", "correct", "data", "device", "loss", "noisy", "level", "latent",
    "objectives", "outputs", "path", "rows", "sample", "total",
)  # fmt: skip
"""The names of variables in the functions that also have one for each field."""


def field_names(program: Program) -> dict[str, str]:
    """The name that each field has in a script, and in its data file."""
    names: dict[str, str] = {}
    for field in program.fields:
        names[field] = variable_name(field, (*names.values(), *_LOCALS))
    return names


def _trained_layers(plan: Plan, objective: PlannedObjective) -> list[str]:
    """The names of what an objective trains: whole blocks, where it trains all that they can."""
    learning = [spec for spec in plan.parameters if not spec.frozen]
    others = {
        x for s in learning if s.weights_path not in objective.trains for x in _starts(s.name)
    }
    names = (
        next(x for x in _starts(spec.name) if x not in others)
        for spec in learning
        if spec.weights_path in objective.trains
    )
    return list(dict.fromkeys(names))


def _starts(name: str) -> Iterator[str]:
    """Yield "a", "a.b" and "a.b.c" for "a.b.c"."""
    return accumulate(name.split("."), "{}.{}".format)


class ObjectivesLoop(TrainingLoop):
    """The loop of any program. `Net` has a method for the loss of each objective."""

    @property
    def modules(self) -> PlannedGraph:
        return self._program.network

    @cached_property
    def _fields(self) -> dict[str, str]:
        return field_names(self._program)

    def _arguments(self, refs: tuple[ValueRef, ...]) -> dict[ValueRef, str]:
        sampler = self._program.sampler
        given = iter(("noisy", "level") if sampler and sampler.diffusion else ("latent",))
        return {ref: self._fields[ref] if isinstance(ref, str) else next(given) for ref in refs}

    @cached_property
    def _methods(self) -> list[Method]:
        """`forward`, then each objective's loss, and last any other that the sampler needs."""
        program = self._program
        taken = {node.attribute.partition(".")[0] for node in self.modules.nodes}
        methods = [
            Method("forward", program.inference, self._arguments(program.inference_arguments))
        ]
        for objective in program.objectives:
            taken.add(name := to_identifier(f"{objective.name.lower() or 'total'}_loss", taken))
            methods.append(
                Method(name, objective.graph, self._arguments(program.fields), objective.losses)
            )
        if (sampler := program.sampler) and program.heads:
            name = to_identifier("generate", taken)
            methods.append(Method(name, sampler.graph, self._arguments(sampler.arguments)))
        return methods

    def methods(self) -> list[Method]:
        return self._methods

    def loading(self) -> str:
        functions, calls = [], []
        for field, name in self._fields.items():
            function = "prepare" if field == INPUT_FIELD else f"prepare_{name}"
            body = syntax.indent(self._prepare_lines(self._plan.data.fields[field]), 1)
            what = "inputs" if field == INPUT_FIELD else "values"
            functions.append(templates.PREPARE.format(name=function, what=what, body=body))
            calls.append(f'{function}(data[f"{name}_{{subset}}"]),')
        load = text.LOAD_DATA.format(data=DATA_FILE, fields=syntax.indent(calls, 3))
        return "\n\n\n".join([load, *functions, self._weights_code()])

    def training(self) -> list[str]:
        lib, call = self._lib, self._augment_call("batch[0]")
        augment = "\n" + syntax.indent([f"batch[0] = {call}"], 2) if call else ""
        train = (text.TRAIN_DISTRIBUTED if self._distributed else text.TRAIN).format(
            batches=self._shuffled_batches("data[0]"), augment=augment
        )
        report = ["print(title, evaluate(net, objectives, test_data, device))"]
        parts = dict.fromkeys(text.DISTRIBUTED_FIT, "")
        if self._distributed:
            parts, report = text.DISTRIBUTED_FIT, ["if RANK == 0:", syntax.INDENT + report[0]]
        fit = text.FIT.format(
            lib=lib, report=syntax.indent(report, 2), fixed=self._fixed_branch, **parts
        )
        return [self._set_up_code(), *self._batches_code(), train, *self._evaluate_code(), fit]

    def _set_up_code(self) -> str:
        lines, scheduler = [], self._and_scheduler
        for objective, method in zip(self._program.objectives, self._methods[1:], strict=False):
            layers = map(syntax.literal, _trained_layers(self._plan, objective))
            lines.append(
                syntax.assignment(
                    "parameters = ", syntax.function_call("parameters_of", ["net", *layers]), 1
                )
            )
            lines += self._optimizer_lines(objective.optimizer, "parameters")
            lines.append(
                syntax.statement(f"objectives.append((net.{method.name}, optimizer{scheduler}))", 1)
            )
        step = self._backward_lines("parameters", "inputs=parameters")
        step += (text.AVERAGE_GRADIENTS if self._distributed else []) + self._update_lines(
            "parameters"
        )
        returned = "loss function" + (
            ", optimizer and scheduler" if scheduler else " and optimizer"
        )
        return text.SET_UP.format(
            objectives="\n".join(lines), scheduler=scheduler, step=syntax.indent(step, 2),
            scale=", scale=1" if self._distributed else "",
            returned=returned,
        )  # fmt: skip

    def _unpack(self, fields: tuple[str, ...]) -> list[str]:
        """The statements that take some fields out of `batch`."""
        return [f"{self._fields[x]} = batch[{self._program.fields.index(x)}]" for x in fields]

    def _evaluate_code(self) -> list[str]:
        head, inference = self._program.head, self._program.inference
        sizes = {"part": "len(rows)", "whole": "len(data[0])"}
        if head is None or not head.is_classification:
            return [text.EVALUATE.format(lib=self._lib, start="", count="", accuracy="", **sizes)]
        call = f"net({', '.join(self._methods[0].arguments.values()) or 'len(batch[0])'})"
        call += "[0]" if inference.results[1:] else ""
        if head.decodes:
            decode, target = self._globals.decode_greedily, self._fields[head.field]
            call = f"{symbols.code_of(decode)}(lambda {target}: {call}, {target})"
        body = [*self._unpack(inference.fields), f"return {call}"]
        index = self._program.fields.index(head.field)
        count = [
            "outputs = predict_scores(net, batch)",
            f"correct += ({self._predicted_classes(head)} == batch[{index}]).sum().item()",
        ]
        accuracy = f"accuracy = correct / data[{index}].numel()"
        start = "\n    correct = 0"
        if len(self._program.losses) == 1 and head.criterion.label_weights(*head.loss.inputs):
            criterion = MemberTree(self.modules).reference(head.loss.attribute, "net")
            start += self._sample_weights(criterion, f"data[{index}]")
            sizes = {"part": "weights[rows].sum().item()", "whole": "weights.sum().item()"}
        evaluate = text.EVALUATE.format(
            lib=self._lib, start=start, accuracy=", accuracy {accuracy:.1%}", **sizes,
            count=f"\n{syntax.indent(count, 3)}\n{syntax.indent([accuracy], 1)}",
        )  # fmt: skip
        return [text.PREDICT_SCORES.format(body=syntax.indent(body, 1)), evaluate]

    def sampling(self) -> list[str]:
        if (sampler := self._program.sampler) is None:
            return []
        method, data = self._methods[-1 if self._program.heads else 0], self._plan.data
        function = "net" if method.name == "forward" else f"net.{method.name}"
        call = f"{function}({', '.join(method.arguments.values()) or 'len(batch[0])'})"
        body = self._unpack(sampler.graph.fields)
        tree = MemberTree(self.modules)
        if diffusion := sampler.diffusion:
            step = f"lambda noisy, level: {call}" if sampler.graph.fields else function
            module = tree.reference(diffusion.attribute, "net")
            body.append(f"*_, x = {module}.denoise({step}, len(batch[0]))")
        else:
            if sampler.latent:
                source = tree.reference(sampler.node.attribute, "net")
                body.append(f"latent = {source}(len(batch[0]))")
            body.append(f"x = {call}")
        unscaled = "x" if (data.mean, data.std) == (0, 1) else f"x * {data.std!r} + {data.mean!r}"
        if any(isinstance(x, tuple) for x in (data.mean, data.std)):
            scales = {"mean": data.mean, "std": data.std}.items()
            body += [f"{k} = x.new_tensor({x!r}).reshape(-1, 1, 1)" for k, x in scales]
            unscaled = "x * std + mean"
        lines = f"{syntax.indent(body, 2)}\n{syntax.indent([f'return {unscaled}'], 1)}"
        return [text.SAMPLE.format(lib=self._lib, body=lines)]
