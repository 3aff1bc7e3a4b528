"""What the app computes for one batch, under the keys that `verify_runner.py` gives an export's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

import engine
from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.interop.export.members import is_chain
from playground.interop.onnx.names import model_arguments
from playground.interop.verification import verify_runner
from playground.interop.verification.verify_runner import STEPS, to_float64
from playground.layers import Block
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, PlannedGraph, ValueRef
from playground.training import sampling
from playground.training.batches import batch_size
from playground.training.network import OutputRecorder
from playground.training.state import Arrays
from playground.training.trainer import Trainer
from playground.training.weights import to_numpy

Expected = dict[str, tuple[str, np.ndarray]]
"""For each key of the runner's results, the layer to blame and the app's value."""

_MAX_SAMPLES = 16


def max_abs(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _numbered(prefix: str, values: Iterable[tuple[str, Tensor]]) -> Expected:
    return {f"{prefix}/{i}": (name, to_numpy(x)) for i, (name, x) in enumerate(values)}


def _statement_ports(graph: PlannedGraph, in_sequential: bool = False) -> Iterator[OutputPort]:
    """The values that a script gives in turn: one for each output of each statement.

    An `nn.Sequential` gives one for each of its modules, so also for each repeat that is one.
    """
    for planned in graph.layers:
        block = planned.layer
        for body in planned.bodies:
            assert isinstance(block, Block)
            yield from _statement_ports(body, is_chain(body, block))
            if (
                in_sequential
                and block.has_siblings(planned.attribute)
                and body is not planned.bodies[-1]
            ):
                yield from ((body.by_id[id].path, index) for id, index in body.results)
        yield from ((planned.path, index) for index in range(planned.output_count))


class Reference:
    """The app's side of a verification. Some methods change the network: call them in order."""

    def __init__(self, plan: Plan, weights: Arrays) -> None:
        self.trainer = Trainer(plan, recording=False)
        self._plan, self._program, self._runtime = (
            plan,
            plan.require_program(),
            self.trainer.runtime,
        )
        self._runtime.net.load_state_dict({key: engine.from_numpy(x) for key, x in weights.items()})
        rows = slice(max(2, min(_MAX_SAMPLES, plan.document.training.batch_size)))
        self._batch = self.trainer.data.train(rows)
        self.rows = batch_size(self._batch)
        self._draws = verify_runner.fix_noise(self._runtime.net, engine)
        self._values: dict[ValueRef, Tensor] = dict(self._batch.items())
        """The batch's fields and, for a sampler, values that it could be given."""
        if sampler := self._program.sampler:
            outputs = self._runtime.node_outputs(self._batch)
            self._values |= {(id, index): outputs[(id,), index] for id, index in sampler.given}

    def script_arguments(self) -> list[np.ndarray]:
        return [to_numpy(self._values[ref]) for ref in self._program.inference_arguments]

    def onnx_inputs(self) -> list[np.ndarray]:
        self._forward()
        return [to_numpy(self._values[ref]) for ref in model_arguments(self._program)] + self._draws

    def data(self) -> Expected:
        names, head = self._program.fields, self._program.head
        if self._program.is_plain and head:
            names = INPUT_FIELD, head.field
        return _numbered("data", (("the data", self._batch[name]) for name in names))

    def _run(self, graph: PlannedGraph) -> Mapping[OutputPort, Tensor]:
        with self._runtime.inspecting():
            self._runtime.run(graph, self._values, None, recorder := OutputRecorder())
        return recorder.outputs

    def _forward(self) -> tuple[Mapping[OutputPort, Tensor], list[tuple[str, Tensor]]]:
        """Every value of the exported graph, and its results."""
        self._draws.clear()
        values = self._run(graph := self._program.inference)
        return values, self._named(values, [((id,), index) for id, index in graph.results])

    def _named(
        self, values: Mapping[OutputPort, Tensor], ports: Iterable[OutputPort]
    ) -> list[tuple[str, Tensor]]:
        return [(self._plan.output_name(port), values[port]) for port in ports]

    def onnx_forward(self, ports: Sequence[OutputPort]) -> tuple[Expected, Expected]:
        """The values of some layers, and the model's outputs for the batch and for one sample."""
        values, outputs = self._forward()
        single = _numbered("single_sample", ((name, x[:1]) for name, x in outputs))
        return _numbered("layer", self._named(values, ports)), _numbered("output", outputs) | single

    def script_forward(self) -> tuple[Expected, Expected]:
        """In float64: the value of each statement of the methods of `Net`, and its outputs."""
        self._runtime.net.double()
        self._values = {ref: to_float64(x) for ref, x in self._values.items()}
        values, outputs = self._forward()
        layers = self._statements(self._program.inference, values)
        for objective in () if self._program.is_plain else self._program.objectives:
            layers += self._statements(objective.graph, values := self._run(objective.graph))
            losses = [values[loss.path, 0] for loss in objective.losses]
            total = self._runtime.updaters[objective.index].total(losses)
            if total is not losses[0]:
                layers.append((f"the sum after {objective.losses[-1].node.name}", total))
        return _numbered("layer", layers), _numbered("output", outputs)

    def _statements(
        self, graph: PlannedGraph, values: Mapping[OutputPort, Tensor]
    ) -> list[tuple[str, Tensor]]:
        return self._named(values, _statement_ports(graph))

    def script_functions(self) -> dict[str, Expected]:
        """The results of the script's functions that sample and classify, by title."""
        program, runtime, data, results = self._program, self._runtime, self._plan.data, {}
        batch = {name: self._values[name] for name in self._batch}
        if sampler := program.sampler:
            self._draws.clear()
            prepared = to_numpy(sampling.run_sampler(runtime, batch, ())[-1])
            samples = data.fields[INPUT_FIELD].restore(prepared)
            results["Samples"] = {"sample": (sampler.node.node.name, samples)}
        if program.head and program.head.is_classification and not program.is_plain:
            self._draws.clear()
            scores = runtime.head_output(batch)
            scores = scores.movedim(-1, 1) if program.head.has_masks else scores
            results["Scores"] = {"predict_scores": (program.head.loss.node.name, to_numpy(scores))}
        return results

    def train(self) -> tuple[Expected, Expected, Expected, float]:
        """The first losses and gradients, the weights after `STEPS`, and their largest change."""
        plan, runtime = self._plan, self._runtime
        net, specs = verify_runner.disable_dropout(runtime.net), (*plan.parameters, *plan.buffers)
        layers = {spec.name: plan.qualified_name(spec.path) for spec in specs}
        before = {name: to_numpy(value) for name, value in net.named_parameters()}
        losses, gradients = list[tuple[str, Tensor]](), Expected()
        self._draws.clear()
        for step in range(STEPS):
            for updater in runtime.updaters:
                updater.optimizer.zero_grad()
                with updater.others_frozen():
                    total = updater.total(runtime.run(updater.objective.graph, self._values))
                updater.with_penalty(total).backward()
                if step == 0:
                    losses.append((updater.objective.losses[0].node.name, total))
                    gradients |= {
                        f"gradient/{spec.name}": (layers[spec.name], to_numpy(slot.parameter.grad))
                        for spec, slot in reversed(updater.slots.items())
                        if slot.parameter.grad is not None
                    }
                updater.update(plan.lr_at(step, updater.objective.optimizer))
            verify_runner.zero_tiny_weights(net)
        after = {name: to_numpy(value) for name, value in net.state_dict().items()}
        change = max(max_abs(after[name] - value) for name, value in before.items())
        # Fixed tensors may be infinite. The layers' values have shown that they were loaded.
        weights = {
            f"weight/{name}": (layers.get(name, name), value)
            for name, value in after.items()
            if name not in plan.fixed_tensors
        }
        return _numbered("loss", losses), gradients, weights, change
