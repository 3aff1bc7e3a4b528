"""Einstein summation, as transposes, sums and matrix products, which bring their derivatives."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import engine

if TYPE_CHECKING:
    from engine import Tensor

_SUBSCRIPTS = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")

Labels = list[str | int]
"""A label for each dimension: its letter, or inside an ellipsis its negative index there."""


class _Term(NamedTuple):
    """An operand of `einsum`, with a label for each of its dimensions."""

    tensor: Tensor
    labels: Labels

    def sizes(self, labels: Labels) -> list[int]:
        return [self.tensor.shape[self.labels.index(label)] for label in labels]

    def permuted(self, labels: Labels) -> Tensor:
        return self.tensor.permute([self.labels.index(label) for label in labels])

    def sum_except(self, needed: Labels) -> _Term:
        """Sum over the dimensions whose labels are not `needed`."""
        unneeded = [dim for dim, label in enumerate(self.labels) if label not in needed]
        tensor = self.tensor.sum(unneeded) if unneeded else self.tensor
        return _Term(tensor, [label for label in self.labels if label in needed])


def einsum(equation: str, *operands: Any) -> Tensor:
    """Einstein summation: multiply the operands, and sum over the letters that the result lacks.

    Args:
        equation: A letter for each dimension of each operand and of the result: "ij,jk->ik" is a
            matrix product. "..." stands for any other dimensions. Without "->", the result has the
            letters that occur once, in alphabetical order.
        operands: The tensors, or one list of them.
    """
    tensors = operands[0] if len(operands) == 1 and isinstance(operands[0], Sequence) else operands
    try:
        terms, result = _parse(equation.replace(" ", ""), tensors)
    except ValueError as error:
        listed = " and ".join(str(tuple(tensor.shape)) for tensor in tensors)
        raise RuntimeError(f"einsum cannot apply {equation!r} to {listed}: {error}") from None
    total = terms.pop(0)
    while terms:
        term = terms.pop(0)
        total = _contract(
            total, term, result + [label for later in terms for label in later.labels]
        )
    output = total.sum_except(result).permuted(result)
    return output.contiguous() if len(tensors) > 1 else output


def _parse(equation: str, tensors: Sequence[Tensor]) -> tuple[list[_Term], Labels]:
    """Terms in which every label occurs once and has its full size; and the result's labels."""
    left, arrow, right = equation.partition("->")
    if left.count(",") + 1 != len(tensors):
        raise ValueError("it needs one group of subscripts for each tensor.")
    terms = []
    for text, tensor in zip(left.split(","), tensors, strict=True):
        labels = _labels(text, tensor.ndim - len(text.replace("...", "")))
        if len(labels) != tensor.ndim:
            raise ValueError(f"{text!r} does not describe {tensor.ndim} dimensions.")
        terms.append(_take_diagonals(_Term(tensor, labels)))
    sizes: dict[str | int, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor.shape, strict=True):
            if size != 1 and sizes.get(label, 1) not in (1, size):
                raise ValueError(f"the sizes {sizes[label]} and {size} stand for one subscript.")
            sizes[label] = sizes.get(label, 1) if size == 1 else size
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    result = _labels(right, sum(isinstance(label, int) for label in sizes))
    if len(set(result)) < len(result) or not set(result) <= sizes.keys():
        raise ValueError("each subscript of the result must stand once there, and in an input.")
    return [
        _Term(t.expand([sizes[label] for label in labels]), labels) for t, labels in terms
    ], result


def _labels(text: str, ellipsis_dims: int) -> Labels:
    if not (match := _SUBSCRIPTS.fullmatch(text)):
        raise ValueError(f"{text!r} is not letters with at most one '...'.")
    return [*match[1], *(range(-ellipsis_dims, 0) if match[2] else ()), *match[3]]


def _take_diagonals(term: _Term) -> _Term:
    """A letter that occurs twice in one term picks the diagonal of those dimensions."""
    tensor, labels = term
    while repeated := next((label for label in labels if labels.count(label) > 1), None):
        dims = [dim for dim, label in enumerate(labels) if label == repeated]
        if len({tensor.shape[dim] for dim in dims}) > 1:
            raise ValueError(f"the dimensions that share the subscript {repeated} differ in size.")
        steps = engine.arange(tensor.shape[dims[0]], device=tensor.device)
        tensor = tensor.movedim(dims, list(range(len(dims))))[(steps,) * len(dims)]
        labels = [repeated, *(label for label in labels if label != repeated)]
    return _Term(tensor, labels)


def _contract(a: _Term, b: _Term, needed: Labels) -> _Term:
    """The product of two terms, as one batched matrix product."""
    a, b = a.sum_except(needed + b.labels), b.sum_except(needed + a.labels)
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]

    def matrices(term: _Term, *groups: Labels) -> Tensor:
        permuted = term.permuted([label for group in groups for label in group])
        return permuted.reshape([prod(term.sizes(group)) for group in groups])

    left, right = matrices(a, batch, rows, inner), matrices(b, batch, inner, columns)
    product = left @ right if inner else left * right
    return _Term(product.reshape(a.sizes(batch + rows) + b.sizes(columns)), batch + rows + columns)
