"""Finding the part of a network that tells real samples from generated ones."""

from dataclasses import dataclass
from math import prod

from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.layers import BCEWithLogitsLoss, Constant, helpers
from playground.model.planning.planned import PlannedGraph, PlannedNode
from playground.model.planning.program import Program, criterion_of
from playground.training.batches import Batch
from playground.training.runtime import Runtime


@dataclass(frozen=True)
class Discriminator:
    """A graph from the data's input to one score, and the loss that the score feeds."""

    graph: PlannedGraph
    loss: PlannedNode
    is_reversed: bool
    """Whether real samples are trained towards the lower label."""

    @property
    def gives_probabilities(self) -> bool:
        return isinstance(self.loss.layer, BCEWithLogitsLoss)

    def realness(self, runtime: Runtime, batch: Batch) -> Tensor:
        """Give each sample its probability of being real, or else a score that rises with that."""
        with runtime.inspecting():
            score: Tensor = runtime.run(self.graph, batch)[0].reshape(-1)
        if not self.gives_probabilities:
            return -score if self.is_reversed else score
        ctx = self.loss.context(None, helpers)
        probability: Tensor = criterion_of(self.loss).probabilities(ctx, score)
        return 1 - probability if self.is_reversed else probability


def find_discriminator(program: Program) -> Discriminator | None:
    """Find a score of the input alone, which feeds a loss whose target is not data.

    Its weights must also be used elsewhere, on the generated samples. That sets it apart from an
    encoder, whose output may feed such a loss too.
    """
    network, of_heads = program.network, {head.loss.path for head in program.heads}
    for loss in (x for x in program.losses if x.path not in of_heads):
        for score in loss.wired:
            graph = network.part([score])
            is_score = graph.fields == (INPUT_FIELD,) and prod(network.spec_of(score).shape) == 1
            if is_score and _is_used_again(graph, network):
                labels = (network.by_id[id].layer for id, _ in loss.wired)
                is_reversed = any(isinstance(x, Constant) and x.value < 0.5 for x in labels)
                return Discriminator(graph, loss, is_reversed)
    return None


def _is_used_again(part: PlannedGraph, network: PlannedGraph) -> bool:
    weights = {node.weights_path for node in part.walk() if node.parameter_shapes}
    others = (node for node in network.walk() if node.path[0] not in part.by_id)
    return any(node.weights_path in weights for node in others)
