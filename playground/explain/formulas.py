"""A node's forward and backward formulas, as the window shows them.

Layers supply the text. See Note [Formulas] in `layers/formulas.py`.
"""

import re

from playground.layers import TrainableLayer
from playground.layers.formulas import Formulas, join_lines
from playground.model.planning.planned import PlannedNode

_NO_BACKWARD_FORMULA = "Autograd differentiates each op of the forward pass in turn."


def forward_formula(node: PlannedNode, *, training: bool = True) -> str:
    formulas = _formulas(node, training)
    return join_lines(formulas.forward or node.layer.help().formula, formulas.notes)


def backward_formula(node: PlannedNode, *, training: bool = True, l1: float = 0) -> str:
    """The gradients of a node's inputs and parameters. `l1` is the strength of the L1 penalty."""
    layer, formulas = node.layer, _formulas(node, training)
    parameters = "" if isinstance(layer, TrainableLayer) and layer.frozen else formulas.parameters
    names = re.findall(r"(?:^|; )∂L/∂(\w+)", parameters) if l1 else ()
    penalties = (f"∂L/∂{name} += {l1:g} · sign({name})" for name in names)
    inputs = "token ids have no gradient" if node.arguments[0].vocab_size else formulas.backward
    inputs = inputs if node.ports else "it has no input"
    return join_lines(inputs or _NO_BACKWARD_FORMULA, parameters, *penalties, formulas.notes)


def _formulas(node: PlannedNode, training: bool) -> Formulas:
    formulas = (node.layer.formulas if training else node.layer.eval_formulas)(*node.arguments)
    notes = join_lines(formulas.notes, node.layer.keyword_note if node.keywords else "")
    return formulas._replace(notes=notes)
