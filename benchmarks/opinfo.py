"""How many of the ops in PyTorch's own OpInfo table give PyTorch's results on the engine.

An op passes if every sample of every variant does, in float32, float64, int64 and bool, with
gradients in float64. Usage: `python -m benchmarks.opinfo [PATTERN]`.
"""

import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import engine

_LEFT_OUT = re.compile(
    r"_(?!_)|fft\.|sparse|masked\.|special\.|signal\.|jiterator|torch\.ops"
    r"|(i?stft|complex|polar|view_as_(real|complex)|imag|cfloat|cdouble|chalf|to_sparse)$"
)
"""Private ops, those on complex or sparse tensors, and the specialists' namespaces."""
_DTYPES = {torch.float32, torch.float64, torch.int64, torch.bool}
_IN_PLACE = ("uniform", "cauchy", "exponential", "geometric", "log_normal")
_SWAPPED = ("einsum", "polygamma", "nn.functional.embedding", "nn.functional.embedding_bag")
"""The table gives these their first two arguments the other way round."""
_WITH_TIES = ("sort", "topk", "kthvalue", "mode")
"""Which of several equal elements these name is unspecified."""
_VERDICTS = ("wrong", "missing", "refused", "passed")
"""From worst to best. An op has the worst verdict of its samples."""


def look_up(owner: Any, name: str) -> Any:
    for part in name.split("."):
        owner = getattr(owner, part, None)
    return owner


def find(library: Any, op: Any) -> Callable[..., Any] | None:
    """The library's function for an entry of the table, taking the table's arguments."""
    name = op.name + "_" * (op.name in _IN_PLACE or op.variant_test_name == "in_place")
    is_function = callable(look_up(torch, name)) and not name.startswith("__")
    function = look_up(library if is_function else library.Tensor, name)
    if function is None:
        return None
    if not callable(function):
        return function.__get__  # type: ignore[no-any-return]
    if op.name in _SWAPPED:
        return lambda a, b, *rest, **keywords: function(b, a, *rest, **keywords)
    return (lambda a, b: function(a @ b.mT)) if op.variant_test_name == "singular" else function


def convert(value: Any, pairs: dict[torch.Tensor, Any]) -> Any:
    """The engine's form of an argument. `pairs` gathers the engine's twin of each tensor."""
    if isinstance(value, torch.Tensor):
        twin = engine.from_numpy(value.numpy(force=True).copy(order="K"))
        return pairs.setdefault(value, twin.requires_grad_(value.requires_grad))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(convert(x, pairs) for x in value)
    if isinstance(value, dict):
        return {key: convert(x, pairs) for key, x in value.items()}
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return getattr(engine, str(value).removeprefix("torch."))
    if isinstance(value, torch.nn.Module):
        return getattr(engine.nn, type(value).__name__)()
    return str(value) if isinstance(value, torch.device) else value


def flatten(value: Any) -> list[Any]:
    return [y for x in value for y in flatten(x)] if isinstance(value, list | tuple) else [value]


def is_complex(value: Any) -> bool:
    return isinstance(value, complex) or (isinstance(value, torch.dtype) and value.is_complex)


def specified(name: str, result: Any) -> list[Any]:
    """The parts of a result that PyTorch's docs determine."""
    if name in ("svd", "linalg.svd"):
        u, s, v = result if name == "svd" else (*result[:2], result[2].mT)
        return [s, *(vectors[..., : s.shape[-1]].abs() for vectors in (u, v))]
    if name == "linalg.eigh":
        return [result[0], result[1].abs()]
    if "empty" in name:
        return [tuple(result.shape)]
    if name in (*_WITH_TIES, "argsort") and not flatten(result)[0].is_floating_point():
        return [tuple(result.shape) if name == "argsort" else result[0]]
    return flatten(result)


def assert_same(ours: Any, theirs: Any, single: bool) -> None:
    if not isinstance(theirs, torch.Tensor):
        assert ours == theirs
        return
    a, b = ours.numpy(force=True), theirs.numpy(force=True)
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    tolerance = (b.dtype.kind == "f") * (1e-4 if single else 1e-7)
    # In float32, a small element beside large ones carries their rounding errors.
    floor = np.abs(b[np.isfinite(b)]).max(initial=0) * 1e-6 if single and tolerance else 0
    np.testing.assert_allclose(a, b, rtol=10 * tolerance, atol=tolerance + floor)


def check_gradients(ours: list[Any], theirs: list[Any], pairs: dict[torch.Tensor, Any]) -> None:
    results = [(a, b) for a, b in zip(ours, theirs, strict=True) if getattr(b, "requires_grad", 0)]
    weights = [torch.rand_like(b) + 0.5 for _, b in results]
    leaves = [x for x in pairs if x.requires_grad]
    try:
        expected = torch.autograd.grad(
            [b for _, b in results], leaves, weights, materialize_grads=True
        )
    except (RuntimeError, ValueError):  # PyTorch has no gradient here.
        return
    total: Any = sum((a * convert(w, {})).sum() for (a, _), w in zip(results, weights, strict=True))
    total = total + engine.zeros((), requires_grad=True)  # No gradient counts as one of zeros.
    found = engine.autograd.grad(total, [pairs[x] for x in leaves], materialize_grads=True)
    for a, b in zip(found, expected, strict=True):
        assert_same(a, b, torch.float32 in (b.dtype, *(x.dtype for _, x in results)))


def judge(op: Any) -> Iterator[str]:
    """Yield a verdict for each sample that PyTorch itself accepts and that has no complex part."""
    ours, theirs = find(engine, op), find(torch, op)
    if ours is None or theirs is None:
        yield "missing"
        return
    for dtype in op.supported_dtypes("cpu") & _DTYPES:
        tracked = dtype is torch.float64 and op.supports_autograd
        torch.manual_seed(0)
        for sample in list(op.sample_inputs("cpu", dtype, requires_grad=tracked)):
            given = (sample.input, *sample.args), sample.kwargs
            if not any(map(is_complex, (*given[0], *given[1].values()))):
                yield from judge_sample(op.name, ours, theirs, given)


def judge_sample(name: str, ours: Any, theirs: Any, given: Any) -> Iterator[str]:
    pairs: dict[torch.Tensor, Any] = {}
    try:
        args, kwargs = convert(given, pairs)  # First, since an op may write to its input.
        engine.manual_seed(1)
        found: Any = specified(name, ours(*args, **kwargs))
    except Exception:
        found = None
    try:
        torch.manual_seed(1)
        expected = specified(name, theirs(*given[0], **given[1]))
    except Exception:
        return
    try:
        for a, b in zip(found, expected, strict=True):
            assert_same(a, b, getattr(b, "dtype", None) is torch.float32)
        check_gradients(found, expected, pairs)
    except Exception:
        yield "refused" if found is None else "wrong"
    else:
        yield "passed"


def main(pattern: str = "") -> int:
    warnings.simplefilter("ignore")
    from torch.testing._internal.common_methods_invocations import op_db

    verdicts: dict[str, list[str]] = defaultdict(list)
    table: list[Any] = op_db
    for op in table:
        is_real = torch.float32 in op.supported_dtypes("cpu") and not _LEFT_OUT.match(op.name)
        if is_real and re.search(pattern, op.name):
            verdicts[op.name] += judge(op)
    worst = {x: min(found, key=_VERDICTS.index, default="refused") for x, found in verdicts.items()}
    for verdict in _VERDICTS:
        names = sorted(name for name in worst if worst[name] == verdict)
        print(f"{len(names)} of {len(worst)} {verdict}", *names if verdict != "passed" else ())
    return int("wrong" in worst.values())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
