"""Matrix products. Each is written as an einsum of two operands, which one MatMul card does."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from playground import layers as L
from playground.interop.importing.builder import Builder, Operand, Transposed
from playground.interop.importing.cards import UnsupportedError
from playground.interop.importing.rules import reductions
from playground.interop.importing.rules.elementwise import add, mul
from playground.interop.importing.rules.registry import RULES, rule
from playground.interop.importing.views import MIXES_SAMPLES, BatchAxis, View


def contract(b: Builder, x: View, xs: str, y: View, ys: str, out: str) -> View:
    """Multiply two views whose axes have these letters, and sum over those not in `out`."""
    sizes: dict[str, int] = {}
    for letter, size in zip(xs + ys, x.sizes + y.sizes, strict=True):
        sizes[letter] = max(size, sizes.get(letter, 1))
    batches = {(s[v.batch.axis], v.batch.outer) for v, s in ((x, xs), (y, ys)) if v.batch}
    if len(batches) > 1 or any(letter not in out for letter, _ in batches):
        raise UnsupportedError(MIXES_SAMPLES)
    if any(c not in out and (c in xs) != (c in ys) for c in sizes):
        raise UnsupportedError("sums over an axis of only one operand")
    # An axis of size 1 in one operand is broadcast, so it counts as the other's alone.
    in_x, in_y = (
        {c for c, n in zip(s, v.sizes, strict=True) if n > 1} for v, s in ((x, xs), (y, ys))
    )
    shared = [c for c in out if c in in_x & in_y]
    rows, columns = (
        [c for c in out if c in own - other] for own, other in ((in_x, in_y), (in_y, in_x))
    )
    inner = [c for c in xs if c not in out]

    def groups(letters: str, *parts: list[str]) -> list[list[int]]:
        return [
            [letters.index(c) for c in part] for part in ([shared, *parts] if shared else parts)
        ]

    def smallest_step(letters: list[str]) -> int:
        return min((factor.stride for factor in y.factors(map(ys.index, letters))), default=0)

    is_transposed = smallest_step(inner) < smallest_step(columns)
    first = b.arrange(x, groups(xs, rows, inner) if rows or shared else groups(xs, inner))
    second = b.arrange(y, groups(ys, *((columns, inner) if is_transposed else (inner, columns))))
    value = b.add(L.MatMul(is_transposed), first, second)
    batch = next((BatchAxis(out.index(letter), outer) for letter, outer in batches), None)
    return View.of(value, groups(out, rows, columns), tuple(sizes[c] for c in out), batch)


@rule("matmul mm bmm mv")
def matmul(b: Builder, input: Operand, other: Any = None, *, mat2: Any = None) -> View:
    if isinstance(other, Transposed):
        return RULES["linear"](b, input, other.weight)  # type: ignore[no-any-return]
    x, y = b.view(input), b.view(mat2 if other is None else other)
    leading = ascii_uppercase[: max(x.rank, y.rank, 2) - 2]
    xs, ys = (leading + "ik")[-x.rank :], "k" if y.rank == 1 else (leading + "kj")[-y.rank :]
    return contract(b, x, xs, y, ys, leading + "i" * (x.rank > 1) + "j" * (y.rank > 1))


@rule("addmm baddbmm")
def addmm(
    b: Builder,
    input: Operand,
    first: Operand,
    second: Operand,
    *,
    beta: float = 1,
    alpha: float = 1,
) -> View:
    if isinstance(second, Transposed) and alpha == beta == 1:
        return RULES["linear"](b, first, second.weight, input)  # type: ignore[no-any-return]
    product = mul(b, matmul(b, first, second), alpha)
    return add(b, product, input, alpha=beta) if beta else product


@rule("einsum")
def einsum(b: Builder, equation: str, *operands: Any) -> View:
    given: Sequence[Operand] = operands[0] if isinstance(operands[0], list | tuple) else operands
    views = [b.view(x) for x in given]
    left, arrow, out = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    spare = "".join(c for c in ascii_uppercase if c not in equation)
    counts = [
        view.rank - len(term) + 3 if "..." in term else 0
        for view, term in zip(views, terms, strict=True)
    ]
    terms = [
        t.replace("...", spare[max(counts) - n : max(counts)])
        for t, n in zip(terms, counts, strict=True)
    ]
    if not arrow:
        out = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    out = out.replace("...", spare[: max(counts)])
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("takes a diagonal")
    x, letters = views[0], terms[0]
    for index in range(1, len(views)):
        later = out + "".join(terms[index + 1 :])
        kept = "".join(c for c in dict.fromkeys(later) if c in letters + terms[index])
        x, letters = contract(b, x, letters, views[index], terms[index], kept), kept
    if summed := [axis for axis, c in enumerate(letters) if c not in out]:
        x, letters = reductions.sum_(b, x, summed), "".join(c for c in letters if c in out)
    return x.permute(map(letters.index, out))
