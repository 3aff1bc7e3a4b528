"""Pretrained weights: those that a run begins with, in place of the ones that its seed would give.

They are a `RunState` at step 0 that may cover only some layers; the seed initializes the others.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import changes
from playground.training.state import Arrays, RunState


def pretrained_state(weights: Arrays, buffers: Arrays) -> RunState:
    """The state at step 0 with these arrays, keyed as in `RunState`."""
    # An update marks a weight as one that the seed cannot recreate. These take no memory.
    updates = {key: np.broadcast_to(np.float32(0), x.shape) for key, x in weights.items()}
    return RunState(weights=weights, updates=updates, buffers=buffers)


def given_part(state: RunState) -> RunState:
    """Keep a state's buffers, and those of its weights that are not as the seed made them."""
    weights = {key: array for key, array in state.weights.items() if key in state.updates}
    return pretrained_state(weights, state.buffers)


def fixed_part(state: RunState | None, plan: Plan) -> RunState | None:
    """Keep only the tensors that no training changes, such as an imported network's masks."""
    keys = {x.key for x in plan.stored_tensors if x.name in plan.fixed_tensors}
    buffers = {key: x for key, x in state.buffers.items() if key in keys} if state else {}
    return pretrained_state({}, buffers) if buffers else None


def is_part_of(state: RunState | None, other: RunState | None) -> bool:
    """Whether a state has no weights but those of another. Runs share their arrays."""
    known = set(map(id, other.weights.values())) if other else set()
    return state is None or known.issuperset(map(id, state.weights.values()))


def have_equal_weights(first: RunState | None, second: RunState | None) -> bool:
    ours, theirs = (x.weights | x.buffers if x else {} for x in (first, second))
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[x], theirs[x]) for x in ours)


def follow_edits(state: RunState | None, documents: Sequence[Document]) -> RunState | None:
    """Key the first document's pretrained weights for the last, as layers move between blocks."""
    if state is None:
        return None
    weights, buffers = dict(state.weights), dict(state.buffers)
    for before, after in pairwise(documents):
        if (before.graph, before.blocks) == (after.graph, after.blocks):
            continue
        old, new = make_plan(before), make_plan(after)
        moves, copies = changes.moved_parameters(old, new), changes.untied_parameters(old, new)
        for table in (weights, buffers):
            table |= {b.key: table.pop(a.key) for a, b in moves if a.key in table}
            table |= {b: table[a] for b, a in copies.items() if a in table and b not in table}
    return pretrained_state(weights, buffers)
